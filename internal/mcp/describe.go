package mcp

import (
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/tool"
)

const instructions = `These tools run coding agents in parallel, each in a sandboxed copy of this project that includes uncommitted files.
The usual order is spawn, wait, diff, and then merge or discard. Children go on when this session ends; ls finds them again.`

// describe returns a tool without its schema. Our own agents' descriptions do
// not fit, since they speak of tools and messages that this caller does not get.
func describe(name string) *sdk.Tool {
	t := &sdk.Tool{Name: name, Annotations: &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}}
	hints := t.Annotations
	switch name {
	case tool.Spawn:
		hints.OpenWorldHint = new(true)
		t.Description = "Start a child agent on a task, in its own copy of the project as it is now. It returns the child's name at once. " +
			"The child sees nothing of this conversation, so put all that it needs in `task`. Its changes reach the project only by `merge`. " +
			"Get its answer with `wait`. The tools that `grants` can name are bash, fs, read, write, edit, spawn, send, wait and archive."
	case tool.Send:
		hints.OpenWorldHint = new(true)
		t.Description = "Send a child a message. It steers a child that is working, and gives a finished one a new turn in the same files. " +
			"If it starts nothing, the result has `held` and the reason."
	case tool.Wait:
		t.Description = "Wait for children to finish, and get each one's state, outcome and answer. Mode `any` returns the first that has. " +
			"It returns the current states after 50 seconds at the latest, whatever `timeout` is: call it again while `settled` is false. It merges nothing."
	case tool.Archive:
		hints.DestructiveHint = new(true)
		t.Description = "End a child and its descendants for good. Its changes are kept, and can still be merged or discarded."
	case "ls":
		hints.ReadOnlyHint = true
		t.Description = "List the agents, including those from earlier sessions, with state and tokens. One that is `settled` has nothing left to do."
	case "log":
		hints.ReadOnlyHint = true
		t.Description = "Read the end of an agent's conversation: what it said, the tools that it called, and their results."
	case "diff":
		hints.ReadOnlyHint = true
		t.Description = "Show a child's unmerged changes as a patch. A long patch comes in parts, each of which says how to get the next."
	case "merge":
		hints.DestructiveHint = new(true)
		t.Description = "Bring a finished child's changes into the project's files, three-way. It is all or nothing: " +
			"on a conflict it lists the paths and changes nothing. It makes no commit."
	case "discard":
		hints.DestructiveHint = new(true)
		t.Description = "Drop a finished child's changes, and archive it."
	case "ask_user":
		t.Description = "Show the user a child's call that needs approval. The user allows it once or always, or denies it. You cannot approve a call yourself."
	case "deny":
		t.Description = "Deny a child's call that needs approval, with a reason that the child receives."
	case "stop":
		hints.DestructiveHint = new(true)
		t.Description = "End a child's turn and processes, and its descendants'. Its changes so far can be merged or discarded. " +
			"Only the user can start it again; to redirect a child, use `send` instead."
	}
	return t
}
