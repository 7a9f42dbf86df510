package sim

import "github.com/harness/harness/core"

// Calls is a reply that makes these calls.
func Calls(calls ...core.Call) Reply { return Reply{Calls: calls} }

// Bash is a call that runs a command.
func Bash() core.Call { return core.Call{Tool: "bash", Action: core.Run} }

// Watch is a call that leaves a background job with a wake-up.
func Watch() core.Call { return core.Call{Tool: "bash", Action: core.Run, Target: Background} }

// Read is a call that changes nothing.
func Read() core.Call { return core.Call{Tool: "read", Action: core.Look} }

// Spawn is a call for a child, with only the tools named if any are.
func Spawn(name string, grants ...string) core.Call {
	return core.Call{Tool: "spawn", Action: core.SpawnChild, Brief: brief(name, grants)}
}

func brief(name string, grants []string) core.Brief {
	return core.Brief{Name: name, Task: Text("task of " + name), Grants: grants, Narrowed: grants != nil}
}

// Tell is a call that sends a child a message.
func Tell(child, words string) core.Call {
	return core.Call{Tool: "send", Action: core.SendChild, Target: child, Body: Text(words)}
}

// WaitAll is a call that waits for every child named.
func WaitAll(children ...string) core.Call {
	return core.Call{Tool: "wait", Action: core.WaitChild, Targets: children}
}

// WaitAny is a call that waits for one of the children named.
func WaitAny(children ...string) core.Call {
	return core.Call{Tool: "wait", Action: core.WaitChild, Targets: children, Any: true}
}

// Archive is a call that archives a child.
func Archive(child string) core.Call {
	return core.Call{Tool: "archive", Action: core.ArchiveOne, Target: child}
}

// Files is a call that merges or discards a child's files, say.
func Files(op core.TransferOp, child string) core.Call {
	return core.Call{Tool: "fs", Action: core.MoveFiles, Target: child, Order: core.Order{Op: op}}
}

// Message is a client's message. Its name stands for its words too.
func Message(agent core.AgentID, origin core.Origin, name string) core.Send {
	return core.Send{Agent: agent, Name: name, Origin: origin, Body: Text(name)}
}

// Child is a client's request for a child of the root.
func Child(name string) core.Spawn {
	return core.Spawn{ID: core.RequestID("spawn-" + name), Parent: core.Root, Origin: core.Manual, Brief: brief(name, nil)}
}
