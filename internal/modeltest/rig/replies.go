package rig

import "github.com/harness/harness/internal/modeltest"

// Calls is a reply that calls tools.
func Calls(calls ...modeltest.Call) modeltest.Reply { return modeltest.Reply{Calls: calls} }

// Answer is a reply that ends a turn.
func Answer(text string) modeltest.Reply { return modeltest.Reply{Text: text} }

// Bash calls the bash tool.
func Bash(command string) modeltest.Call {
	return modeltest.NewCall("bash", map[string]string{"command": command})
}

// FS calls the fs tool.
func FS(command string) modeltest.Call {
	return modeltest.NewCall("fs", map[string]string{"command": command})
}

// Edit calls the edit tool.
func Edit(path, from, to string) modeltest.Call {
	return modeltest.NewCall("edit", map[string]string{"path": path, "old_string": from, "new_string": to})
}

// Spawn calls the spawn tool.
func Spawn(name, task string) modeltest.Call {
	return modeltest.NewCall("spawn", map[string]string{"name": name, "task": task})
}

// Wait calls the wait tool, for all of the agents.
func Wait(agents ...string) modeltest.Call {
	return modeltest.NewCall("wait", map[string][]string{"agents": agents})
}

// Steps answers each agent from its list, by the number of replies in its
// conversation. Past the end of the list the agent answers "done".
func Steps(replies map[string][]modeltest.Reply) func(*modeltest.Request) modeltest.Reply {
	return func(req *modeltest.Request) modeltest.Reply {
		if list := replies[req.Agent]; req.Step() < len(list) {
			return list[req.Step()]
		}
		return Answer("done")
	}
}
