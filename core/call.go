package core

import (
	"fmt"
	"slices"
	"strings"
)

// Action says how a call is carried out.
type Action string

// The actions of calls.
const (
	Run         Action = "run"     // by the shell, at most once
	Look        Action = "look"    // by the shell; it changes nothing, so it may be repeated
	Execute     Action = "execute" // an exec child's one command, in Body
	SpawnChild  Action = "spawn"   // Brief
	SendChild   Action = "send"    // Target, Body
	WaitChild   Action = "wait"    // Targets, Any, Timeout
	ArchiveOne  Action = "archive" // Target
	MoveFiles   Action = "move"    // Target, Order
	InvalidCall Action = "invalid" // Problem
)

// Call is one tool call, as far as the core needs to understand it.
type Call struct {
	N      int    `json:"n"` // its place in the reply, from 1; the core sets it
	Tool   string `json:"tool,omitzero"`
	Action Action `json:"action"`

	Problem string   `json:"problem,omitzero"`
	Brief   Brief    `json:"brief,omitzero"`
	Target  string   `json:"target,omitzero"` // a child's name
	Body    Ref      `json:"body,omitzero"`
	Targets []string `json:"targets,omitzero"`
	Any     bool     `json:"any,omitzero"`
	Timeout Millis   `json:"timeout,omitzero"`
	Order   Order    `json:"order,omitzero"`

	Outside bool `json:"outside,omitzero"` // it asks to run without the sandbox
	Before  bool `json:"before,omitzero"`  // a PreToolUse hook is yet to see it
	After   bool `json:"after,omitzero"`   // a PostToolUse hook is to see its result
	Doubted bool `json:"doubted,omitzero"` // a hook wants it approved, whatever the policy

	Rules          RuleMatches `json:"rules,omitzero"`
	PermissionHook bool        `json:"permission_hook,omitzero"` // a PermissionRequest hook is to see it before a person does

	Approved bool    `json:"approved,omitzero"`
	Begun    bool    `json:"begun,omitzero"`
	Outcome  Outcome `json:"outcome,omitzero"`
}

// OutcomeKind says how a call ended that the shell gave no result for.
type OutcomeKind string

// The kinds of outcome.
const (
	Succeeded OutcomeKind = "succeeded"
	Declined  OutcomeKind = "declined" // it failed or was refused, as Text or Body says
	Unknown   OutcomeKind = "unknown"  // it started, and its end was not recorded
	NotRun    OutcomeKind = "not_run"
)

// Outcome is the core's answer to a call.
type Outcome struct {
	Kind  OutcomeKind `json:"kind"`
	Text  string      `json:"text,omitzero"` // the cause; after a send, why it is held; after a wait, why it ended early
	Body  Ref         `json:"body,omitzero"`
	Agent AgentID     `json:"agent,omitzero"`
	Wait  Selection   `json:"wait,omitzero"`

	Replacement Ref  `json:"replacement,omitzero"` // the result that a PostToolUse hook gave instead
	Withheld    bool `json:"withheld,omitzero"`    // Body is output that its PostToolUse hook has not seen
}

// call finds an uncommitted call by its number, or returns nil.
func (a *Agent) call(n int) *Call {
	if len(a.Calls) == 0 {
		return nil
	}
	if i := n - a.Calls[0].N; 0 <= i && i < len(a.Calls) {
		return &a.Calls[i]
	}
	return nil
}

// callName is unique among an agent's calls, and the same after a crash.
func (a *Agent) callName(c *Call) string { return fmt.Sprintf("%d-%d", a.CallRow, c.N) }

// advanceCall moves on the first call that has no outcome.
func (s *State) advanceCall(a *Agent, c *Call) {
	if !c.Begun && s.refuseCall(a, c, a.callProblem(c)) {
		return
	}
	if c.Action != Run && c.Action != Look && !c.Begun && s.awaitsApproval(a, c) {
		s.seekApproval(a, c)
		return
	}
	switch c.Action {
	case Run, Look, Execute:
		s.runCall(a, c)
	case SpawnChild:
		s.spawnCalls(a)
	case SendChild:
		s.sendCall(a, c)
	case WaitChild:
		s.waitCall(a, c)
	case ArchiveOne:
		s.archiveCall(a, c)
	case MoveFiles:
		s.moveCall(a, c)
	default:
		s.refuseCall(a, c, "this call is not understood")
	}
}

func (a *Agent) callProblem(c *Call) string {
	switch {
	case c.Action == Execute:
		return ""
	case !slices.Contains(a.Grants, c.Tool):
		return fmt.Sprintf("you have no tool %.64q; yours are: %s", c.Tool, strings.Join(a.Grants, ", "))
	case c.Rules.Deny != "":
		return FormatDenial(c.Rules.Deny)
	case c.Action == MoveFiles && !slices.Contains(a.Grants, "write"):
		return fmt.Sprintf("fs %s changes files, which needs the write tool; say in your answer what should be done", c.Order.Op)
	default:
		return c.Problem
	}
}

// runCall hands a call to the shell, after the results before it are published
// and the workspace is free.
func (s *State) runCall(a *Agent, c *Call) {
	switch {
	case c.Begun && c.Action == Execute:
		s.fail(a, "outcome unknown: the command was started, but its end was not recorded; it is not run again")
	case c.Begun:
		s.decideCall(a, c, Outcome{Kind: Unknown})
	case a.Decided > 0:
		s.publish(a, Batch{Calls: a.Decided})
	case s.awaitsApproval(a, c):
		s.seekApproval(a, c)
	case s.filesBusy(a, c.Action == Look):
	default:
		if c.Action != Look {
			s.record(Record{Kind: Started, Agent: a.ID, Call: c.N})
		}
		s.begin(a, &a.Live.Talk, Effect{Kind: DoRun, Seat: s.Seat(a), Errand: &Errand{Call: *c, Job: a.callName(c)}})
	}
}

func (ev Exited) decide(s *State) {
	if a := s.Agent(ev.Op.Agent); a == nil || !a.Exec {
		return
	}
	if a, op := s.end(ev.Op, DoRun); a != nil && !a.late(op) {
		s.record(Record{Kind: Ended, Agent: a.ID, Result: a.result(ev.Text, ev.Error)})
	}
}

func (ev Withdrawn) decide(s *State) {
	switch a, op := s.end(ev.Op, DoAsk, DoRun, DoHook, DoTransfer); op.Kind {
	case DoRun:
		s.decideCall(a, &a.Calls[0], Outcome{Kind: NotRun, Text: stoppedFirst})
	case DoTransfer:
		s.endTransfer(a, Receipt{Code: Cut, Text: "it was stopped first"})
	default:
	}
}

const stoppedFirst = "the turn was stopped"

func (s *State) decideCall(a *Agent, c *Call, o Outcome) {
	s.record(Record{Kind: Decided, Agent: a.ID, Call: c.N, Outcome: o})
}

// refuseCall gives a call the problem as its outcome, if there is one.
func (s *State) refuseCall(a *Agent, c *Call, problem string) bool {
	if problem != "" {
		s.decideCall(a, c, Outcome{Kind: Declined, Text: problem})
	}
	return problem != ""
}

func (s *State) applyOutcome(a *Agent, r *Record) {
	s.takeReports(a, r.Outcome.Wait.Seen)
	s.closeApproval(a)
	s.answer(r.ID, a, Receipt{Code: OK})
	s.conclude(a, r.Call, r.Outcome)
	s.addJob(a, r)
	if r.Outcome.Kind == Unknown {
		// The later calls were planned on a result that nobody has.
		s.closeCalls(a, "an earlier call in this reply was cut off")
	}
}

// conclude gives a call its outcome, which the next batch publishes.
func (s *State) conclude(a *Agent, n int, o Outcome) {
	if c := a.call(n); c != nil {
		c.Outcome = o
		a.skipDecided()
		s.touch(a)
	}
}

func (a *Agent) skipDecided() {
	for a.Decided < len(a.Calls) && a.Calls[a.Decided].Outcome.Kind != "" {
		a.Decided++
	}
}

// closeCalls ends every call that is still open. Spawns and transfers that had
// begun are not among them: they always finish first.
func (s *State) closeCalls(a *Agent, cause string) {
	for a.Decided < len(a.Calls) {
		c := &a.Calls[a.Decided]
		switch {
		case !c.Begun:
			c.Outcome = Outcome{Kind: NotRun, Text: cause}
		case c.Action == ArchiveOne:
			c.Outcome = Outcome{Kind: Succeeded, Agent: a.ID.Child(c.Target)}
		default:
			c.Outcome = Outcome{Kind: Unknown}
		}
		a.skipDecided()
	}
}

// ownChild finds one of an agent's children by its name or its full id, or
// says why not. An agent controls no one else.
func (s *State) ownChild(a *Agent, name string) (*Agent, string) {
	for _, id := range []AgentID{a.ID.Child(name), AgentID(name)} {
		if c := s.Agent(id); c != nil && s.parent(c) == a {
			return c, ""
		}
	}
	const shown = 20
	names := make([]string, 0, shown)
	for _, id := range a.Children[max(0, len(a.Children)-shown):] {
		_, own := id.Split()
		names = append(names, own)
	}
	if len(names) == 0 {
		return nil, fmt.Sprintf("you have no child %.64q; you have not spawned any", name)
	}
	return nil, fmt.Sprintf("you have no child %.64q; your newest children are: %s", name, strings.Join(names, ", "))
}
