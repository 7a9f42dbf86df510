package core

// Event is something that the core is told. It is one of the types in this file.
type Event interface{ decide(*State) }

// Open is the first event of each owner. It takes the next epoch.
type Open struct {
	Boot  string   // differs after a reboot
	Tools []string // the root's grants, if the run is new
}

// Configure sets the limits, and the shell's own settings, kept with the run.
type Configure struct {
	Limits   Limits
	Settings Ref
}

// Start lets agents work. An owner that never sends it only carries out
// controls, drains, forks, transfers and resets.
type Start struct{}

// Exiting says that the owner is about to exit. If the core starts a SessionEnd
// hook, the owner waits until the run is quiet again.
type Exiting struct{}

// Send gives an agent a message. Its request id is MailID(Agent, Name).
type Send struct {
	Agent  AgentID
	Name   string
	Origin Origin
	Body   Ref
	Reset  bool
	*Commission
}

// Spawn is a client's request for a child. The reply comes once it is admitted.
type Spawn struct {
	ID     RequestID
	Parent AgentID
	Origin Origin
	Brief  Brief
	*Commission
}

// Control pauses, resumes or stops an agent. ID is a Stop's nonce.
type Control struct {
	ID    RequestID
	Agent AgentID
	Verb  Verb
	Scope Scope // of a resume
	*Commission
}

// Await is a client's wait. It records and consumes nothing.
type Await struct {
	ID     RequestID
	Agents []AgentID
	Any    bool
}

// Forget withdraws an Await whose client has gone.
type Forget struct{ ID RequestID }

// Move is a client's request for a transfer on Agent: a child to merge, say.
type Move struct {
	ID    RequestID
	Agent AgentID
	Order Order
}

// Tidy is a client's request to compact or reset an agent's context.
type Tidy struct {
	Agent AgentID
	Chore Chore
	*Commission
}

// Verdict is a person's answer to an approval.
type Verdict struct {
	ID       RequestID
	Approval int
	Allow    bool
	Always   bool // with Allow: the shell adds the approval's suggested rules
	Reason   Ref  // without Allow: the person's text for the model
	*Commission
}

// Adopt says that an import or a repair has written an idle agent's history.
type Adopt struct {
	ID     RequestID
	Agent  AgentID
	Growth Growth
}

// Wrote ends a DoPublish, or a DoRun of a tool: the rows are durable.
type Wrote struct {
	Op     OpID
	Growth Growth
	Job    string // a background job that will send Woke
}

// Staged ends a DoRun that succeeded, if its call has After set. The result is
// in Body and not yet in the history, since the hook may replace it.
type Staged struct {
	Op   OpID
	Body Ref
	Job  string // as in [Wrote]
}

// Replied ends a DoAsk. Growth is zero if the reply was empty, and for a
// summary it covers the boundary and the new context.
type Replied struct {
	Op     OpID
	Growth Growth
	Usage  Usage
	Finish Finish
	Calls  []Call
	Text   Ref // the reply's words, if it has no calls
}

// Faulted ends a DoAsk that gave no reply.
type Faulted struct {
	Op    OpID
	Fault Fault
	Usage Usage
}

// Exited ends the DoRun of an exec child.
type Exited struct {
	Op    OpID
	Text  Ref
	Error string // empty if the command exited with 0
}

// Hooked ends a DoHook.
type Hooked struct {
	Op      OpID
	Blocked bool
	Ask     bool // a PreToolUse hook wants a person to approve the call
	Halt    bool // the hook wants the agent's work to end
	Body    Ref  // words for the model; a block needs some
	Allow   bool // a PermissionRequest hook approves the call
	Output  Ref  // a PostToolUse hook replaces the call's result
}

// Withdrawn ends a DoAsk, DoRun, DoHook or Lend that a kill reached before it started.
type Withdrawn struct{ Op OpID }

// Done ends a DoFork, DoMark or DoDrain.
type Done struct{ Op OpID }

// SnapshotFailed ends a DoDrain that proved the agent's processes gone, but
// could not save its files.
type SnapshotFailed struct {
	Op    OpID
	Error string
}

// Moved ends a DoTransfer. Body is its report.
type Moved struct {
	Op   OpID
	Code Code
	Body Ref
}

// Broke ends any effect that our own I/O failed, and a drain that is not proven.
type Broke struct {
	Op    OpID
	Error string
	Usage Usage // of a reply that could not be stored
}

// Fired ends a DoTimer.
type Fired struct{ Op OpID }

// Woke is the one wake-up of a background job.
type Woke struct {
	Agent AgentID
	Job   string
	Body  Ref
}

// Synced ends a DoSync. It is for the [Driver]; a State ignores it.
type Synced struct{ Error string }

func (Synced) decide(*State) {}
