package wire

import (
	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/gitguard"
	"github.com/harness/harness/internal/tool/filetool"
)

// ID pairs a request with its replies, and names the command that it started.
type ID uint32

// Request asks a helper for one thing; exactly one field beside ID is set.
type Request struct {
	ID ID
	// Setup is the first request. Its reply carries the mounted workspace as
	// an open folder, if that is an overlay.
	Setup *Setup `json:",omitzero"`
	// Spawn comes with stdin, stdout and stderr. It is answered when the
	// process has started and again when it has exited.
	Spawn *Spawn `json:",omitzero"`
	// Kill ends every process of an earlier Spawn.
	Kill ID `json:",omitzero"`
	// File runs a file tool.
	File *filetool.Request `json:",omitzero"`
	// Idle asks whether any process is left.
	Idle bool `json:",omitzero"`
	// ApproveGit accepts the current state of the guarded repositories.
	ApproveGit bool `json:",omitzero"`
	// Create tries to make an empty file from inside the sandbox.
	Create string `json:",omitzero"`
}

// Setup is all that a helper knows. It holds no secret.
type Setup struct {
	Plan confine.Plan
	Env  []string
	Mark uint64
	// Git, if set, guards the user's repository against commands and file tools.
	Git *gitguard.Config `json:",omitzero"`
	// Transient lists the paths to remove when the last process has ended.
	Transient []string `json:",omitzero"`
}

// Spawn describes a process.
type Spawn struct {
	Argv []string
	Env  []string `json:",omitzero"`
	Dir  string   `json:",omitzero"`
	// Guarded marks an agent's command, to which Setup.Git applies.
	Guarded bool `json:",omitzero"`
	// Foreground says that its exit may carry notices.
	Foreground bool `json:",omitzero"`
}

// Reply answers the request with the same ID.
type Reply struct {
	ID    ID
	Error string             `json:",omitzero"`
	Exit  *Exit              `json:",omitzero"`
	File  *filetool.Response `json:",omitzero"`
	Idle  bool               `json:",omitzero"`
	// Notices says what the git guard has refused or reverted.
	Notices []string `json:",omitzero"`
}

// Exit says how a process ended.
type Exit struct {
	Status int  `json:",omitzero"`
	Signal int  `json:",omitzero"`
	Killed bool `json:",omitzero"` // the helper was ending it
}
