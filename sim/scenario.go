package sim

import (
	"hash/fnv"

	"github.com/harness/harness/core"
	"github.com/harness/harness/spec"
)

// Scenario describes a world: what its models and clients do, and what may go wrong.
type Scenario struct {
	Name    string
	Tune    func(*core.Limits)       // changes the default limits
	Scripts map[core.AgentID][]Reply // past its end, a script answers
	Prelude []core.Event             // requests that are durable when the world begins
	Clients [][]Request              // each client sends its own in order, one at a time
	Bounds

	Breaks        []core.EffectKind // the effects that a fault may fail; DoSync is one
	Trouble       []core.FaultClass // the ways that a fault may fail a model request
	Summary       int64             // tokens in a context just after compaction
	Blocks        bool              // any hook may block
	Doubts        bool              // a hook before a call may ask for a person's approval
	SnapshotsFail bool              // no child's files can be saved
	Halts         bool              // any hook may end its agent's work
	Overrides     bool              // a hook may approve a call, or replace its result
	Leaves        bool              // a client may give up its wait, and go on to its next request
	Reboots       bool              // a crash is a reboot
	Passive       bool              // an owner begins without Start, and gets it at any later point
	Noise         bool              // stale, duplicate and illegal events arrive

	// Commissions makes each message bring settings and a Start, if its agent exists.
	Commissions bool

	Sometimes []string // marks that some schedule must reach
}

// Bounds limit a scenario's schedules.
type Bounds struct {
	Crashes   int
	Takeovers int // by a second owner, while the first still runs
	Faults    int
}

// Reply is one step of a scripted model. With no calls it ends the turn.
type Reply struct {
	Calls  []core.Call
	Tokens int64           // that it adds to the context
	Finish core.Finish     // FinishDone if empty
	Empty  bool            // it has no words; with a rejection, that names no content
	Fault  core.FaultClass // the request fails so, until the context has changed
}

// Request is something that a client sends, and sends again to each new owner
// until it has an answer.
type Request struct {
	Event core.Event
	When  func(*spec.Run) bool // of the durable journal; nil for at any time
}

// Background is the Target of a command's call that leaves a job that wakes its agent.
const Background = "background"

// Tools returns the root's grants in every scenario.
func Tools() []string {
	return []string{"bash", "fs", "read", "write", "spawn", "send", "wait", "archive"}
}

// Text returns a reference that stands for a body with these words.
func Text(words string) core.Ref {
	h := fnv.New32a()
	_, _ = h.Write([]byte(words)) // a hash takes every write
	return core.Ref{Offset: int64(h.Sum32() >> 4), Length: 1}
}

// RequestID returns the id under which a client's event is answered, or "" if it is not.
func RequestID(ev core.Event) core.RequestID {
	switch ev := ev.(type) {
	case core.Send:
		return core.MailID(ev.Agent, ev.Name)
	case core.Spawn:
		return ev.ID
	case core.Control:
		return ev.ID
	case core.Await:
		return ev.ID
	case core.Move:
		return ev.ID
	case core.Tidy:
		return ev.Chore.ID
	case core.Verdict:
		return ev.ID
	case core.Adopt:
		return ev.ID
	default:
		return ""
	}
}

// Limits returns the limits that the scenario's run begins with.
func (s *Scenario) Limits() core.Limits {
	limits := core.DefaultLimits()
	if s.Tune != nil {
		s.Tune(&limits)
	}
	return limits
}
