// Package volume keeps the agent volume: one folder of files for each agent.
//
// The journal is the authority, and these files are a view of it that is never
// synced: a [Writer] makes them, and makes them again when they are missing.
// They are also a way in. An [Intake] finds the requests, messages and controls
// that people and scripts put there, and moves a file that is refused to the
// agent's rejected folder, beside a NAME.error that says why.
package volume

// The names in an agent's folder.
const (
	RequestFile   = "request.md"
	InboxDir      = "inbox"
	ControlFile   = "control"
	ControlsDir   = "controls"
	StatusFile    = "status.json"
	StopFile      = "stop.json"
	DeliveredFile = "delivered.json"
	ResultsDir    = "results"
	WaitsDir      = "child-waits"
	RejectedDir   = "rejected"
)
