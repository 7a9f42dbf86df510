package core

import (
	"fmt"
	"slices"
)

// Context is the part of a history that is sent to the model.
type Context struct {
	Start  int64 `json:"start,omitzero"` // its first row; 0 until the first boundary
	End    int64 `json:"end,omitzero"`   // the last committed row
	Tokens int64 `json:"tokens,omitzero"`
	Brief  Ref   `json:"brief,omitzero"`  // the first request since the last reset
	Latest Ref   `json:"latest,omitzero"` // the newest one
}

// Growth describes rows that were appended to a history.
type Growth struct {
	Start  int64 `json:"start,omitzero"`  // set if they hold a boundary: the row after the last one
	End    int64 `json:"end,omitzero"`    // the last of them
	Tokens int64 `json:"tokens,omitzero"` // an estimate for them, or for those from Start on
}

// ChoreKind is a way to shrink a context on request.
type ChoreKind string

// The kinds of chore.
const (
	Compact ChoreKind = "compact"
	Reset   ChoreKind = "reset"
)

// Chore is a client's request to shrink a context.
type Chore struct {
	Kind ChoreKind `json:"kind"`
	ID   RequestID `json:"id"`
}

func (c *Context) grow(g Growth) {
	if g.Start != 0 {
		c.Start, c.Tokens = g.Start, 0
	}
	c.End = max(c.End, g.End)
	c.Tokens += g.Tokens
}

// remember keeps what a summary must be followed by. A reset is a privacy
// floor, so nothing from before one is kept.
func (c *Context) remember(in Input) {
	if in.Blocked && in.Reset {
		c.Brief, c.Latest = Ref{}, Ref{}
	}
	if in.Blocked || in.Source != Request && in.Source != Message {
		return
	}
	if in.Reset || c.Brief == (Ref{}) {
		c.Brief = in.Body
	}
	c.Latest = in.Body
}

func (ev Tidy) decide(s *State) {
	a := s.addressee(ev.Chore.ID, ev.Agent)
	if a != nil && !s.refused(ev.Chore.ID, s.choreProblem(a, ev.Chore.Kind)) {
		s.record(Record{Kind: Assigned, Agent: a.ID, Chore: ev.Chore})
	}
}

func (s *State) choreProblem(a *Agent, kind ChoreKind) string {
	switch {
	case kind != Compact && kind != Reset:
		return fmt.Sprintf("%q is not a way to shrink a context", kind)
	case a.Fate != "" || a.Exec || a.Context.End < max(1, a.Context.Start):
		return fmt.Sprintf("%s has no context to %s", a.ID, kind)
	case a.Chore.Kind != "":
		return fmt.Sprintf("a %s of %s is already under way", a.Chore.Kind, a.ID)
	case a.stopping():
		return fmt.Sprintf("%s is stopping; try again when it has stopped", a.ID)
	case kind == Reset && (a.Turn.Open || a.Live.Talk.N != 0):
		return fmt.Sprintf("%s is in a turn; stop it first, or use send --reset", a.ID)
	case kind == Compact && s.paused(a):
		return fmt.Sprintf("%s is paused; resume it first", a.ID)
	default:
		return ""
	}
}

func (s *State) endChore(a *Agent, r Receipt) {
	s.answer(a.Chore.ID, a, r)
	a.Chore, a.PreCompact = Chore{}, CompactVerdict{}
}

// full reports whether the context leaves too little room for a reply.
func (s *State) full(a *Agent) bool {
	return a.Live.Overflow || a.Context.Tokens > s.Limits.Window-s.Limits.Window/5
}

func (s *State) mustCompact(a *Agent) bool {
	return a.Chore.Kind == Compact || s.full(a) && (!a.PreCompact.Blocked || a.Live.Overflow)
}

// compactTurn compacts in mid-turn, but never twice in a row on its own.
func (s *State) compactTurn(a *Agent) {
	if a.Turn.Compacted && a.Chore.Kind == "" {
		s.pause(a, ByContext, fmt.Sprintf(
			"compaction freed too little: about %d tokens do not fit a window of %d; resume with a larger --context-window, or use send --reset",
			a.Context.Tokens, s.Limits.Window))
		return
	}
	s.requestSummary(a)
}

// compactIdle compacts between turns. Calls that a Stop left open get their results first.
func (s *State) compactIdle(a *Agent) {
	if a.Decided > 0 {
		s.publish(a, Batch{Calls: a.Decided})
	} else {
		s.requestSummary(a)
	}
}

func (s *State) summaryQuestion(a *Agent) *Question {
	q := &Question{
		Summary: true, FollowUp: a.Turn.Open, Brief: a.Context.Brief, Latest: a.Context.Latest,
		Unread: slices.Clone(a.Inbox.Reports), Budget: s.Limits.Window - s.Limits.Window/10, Instructions: a.PreCompact.Instructions,
	}
	if a.Live.Overflow {
		// The provider has shown the window, or our estimate, to be wrong.
		q.Budget = min(q.Budget, a.Context.Tokens) / 2
	}
	for _, id := range a.Children {
		q.Children = append(q.Children, s.View(s.Agent(id)))
	}
	s.visit(len(q.Children) + len(q.Unread))
	return q
}

func (s *State) summarised(a *Agent, ev Replied) {
	if ev.Growth.Start == 0 || ev.Finish != FinishDone {
		s.charge(a, ev.Usage)
		s.summaryFailed(a, Fault{Message: "the model gave no complete summary"})
		return
	}
	a.Live.Overflow = false
	s.record(Record{Kind: Compacted, Agent: a.ID, Growth: ev.Growth, Usage: ev.Usage})
	s.rotate(a, ev.Growth)
}

// summaryFailed leaves the old context in force.
func (s *State) summaryFailed(a *Agent, f Fault) {
	a.recovered()
	switch cause := "compaction failed: " + f.Message; {
	case f.Class == Overflow && !a.Live.Overflow:
		a.Live.Overflow = true // ask once more, with half the budget
	case a.Chore.Kind == Compact:
		s.record(Record{Kind: Dropped, Agent: a.ID, Error: cause})
	case f.Class == Permanent:
		s.fail(a, cause)
	default:
		s.pause(a, ByContext, cause)
	}
}

func (s *State) applyCompact(a *Agent, r *Record) {
	a.Context.grow(r.Growth)
	s.queueCompactHooks(a)
	if a.Turn.Open {
		a.Turn.Steps++
		a.Turn.Compacted = true
	}
	if a.Chore.Kind == Compact {
		s.endChore(a, Receipt{Code: OK})
	}
}

// rotate moves old rows to the archive once a boundary is committed.
func (s *State) rotate(a *Agent, g Growth) {
	if g.Start != 0 {
		a.Live.Overflow = false
		s.notify(a, Effect{Kind: DoRotate, Seat: s.Seat(a)})
	}
}

func (ev Adopt) decide(s *State) {
	a := s.addressee(ev.ID, ev.Agent)
	if a == nil {
		return
	}
	if a.Turn.Open || a.Live.Talk.N != 0 {
		s.refused(ev.ID, fmt.Sprintf("%s is in a turn; stop it first", a.ID))
		return
	}
	s.record(Record{Kind: Adopted, Agent: a.ID, ID: ev.ID, Growth: ev.Growth})
}

func (s *State) applyAdopt(a *Agent, r *Record) {
	// Earlier requests are not recalled: a reset may be among what was lost.
	a.Context = Context{Start: r.Growth.Start, End: r.Growth.End, Tokens: r.Growth.Tokens}
	a.Calls, a.Decided = nil, 0
	s.answer(r.ID, a, Receipt{Code: OK})
}
