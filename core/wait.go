package core

import (
	"fmt"
	"slices"

	"github.com/harness/harness/budgets"
)

// MaxInline is the size in bytes of the longest result that a parent is given
// as text. A longer one is given as a path.
const MaxInline = 32 << 10

// WaitAllowance bounds the text that one wait reads. Results past it are given as paths.
func WaitAllowance() budgets.Allowance {
	return budgets.Allowance{Job: "a wait's result", Counter: budgets.BytesRead, Limit: 128 << 10}
}

// TargetAllowance bounds the agents that one wait names.
func TargetAllowance() budgets.Allowance {
	return budgets.Allowance{Job: "a wait", Counter: budgets.Items, Limit: 2000}
}

// Watch is a wait that has not returned.
type Watch struct {
	Agents []AgentID
	Any    bool
	Cursor int  // the targets before it were settled when last looked at
	Looked bool // no target was held up by a pause then
}

// Watcher is a client's wait.
type Watcher struct {
	ID RequestID
	Watch
}

// Selection is what a wait call asked, and what it was given.
type Selection struct {
	Name   string     `json:"name"`
	Agents []AgentID  `json:"agents"`
	Any    bool       `json:"any,omitzero"`
	Seen   []Sighting `json:"seen"`
}

// Sighting is what a wait saw of one agent. It has results only if it is settled.
type Sighting struct {
	Agent   AgentID  `json:"agent"`
	State   Status   `json:"state"`
	Settled bool     `json:"settled,omitzero"`
	Reason  string   `json:"reason,omitzero"`
	Results []Chosen `json:"results,omitzero"` // oldest first
}

// Chosen is a result that a wait returns.
type Chosen struct {
	Result Result `json:"result"`
	Inline bool   `json:"inline,omitzero"`
}

func (s *State) waitCall(a *Agent, c *Call) {
	fresh := a.Live.Watch.Agents == nil
	if fresh {
		targets, problem := s.targets(a, c.Targets)
		if s.refuseCall(a, c, problem) {
			return
		}
		a.Live.Watch = Watch{Agents: targets, Any: c.Any}
	}
	switch {
	case s.over(&a.Live.Watch):
		s.endWait(a, c, "")
	case slices.ContainsFunc(a.Inbox.Mail, func(in Input) bool { return in.Source != Notice }):
		s.endWait(a, c, "a message arrived for you; the agents are undisturbed")
	case a.Live.Expired:
		s.endWait(a, c, "the timeout passed; the agents are undisturbed")
	case fresh:
		s.notify(a, Effect{Kind: DoRelease})
		if c.Timeout > 0 {
			s.setTimer(a, c.Timeout)
		}
	}
}

func (s *State) targets(a *Agent, names []string) ([]AgentID, string) {
	if len(names) == 0 {
		return nil, "name at least one child to wait for"
	}
	if err := TargetAllowance().Check(int64(len(names))); err != nil {
		return nil, err.Error()
	}
	s.visit(len(names))
	var ids []AgentID
	named := map[AgentID]bool{}
	for _, name := range names {
		child, problem := s.ownChild(a, name)
		if problem != "" {
			return nil, problem
		}
		if !named[child.ID] {
			ids, named[child.ID] = append(ids, child.ID), true
		}
	}
	return ids, ""
}

// over reports whether a wait returns. A wait for all moves a cursor, so that
// N completions cost N visits and not N².
func (s *State) over(w *Watch) bool {
	restless := func(id AgentID) bool { s.visit(1); return !s.Agent(id).rested() }
	if s.stranded(w) {
		return true
	}
	if w.Any {
		return slices.ContainsFunc(w.Agents, func(id AgentID) bool { return !restless(id) })
	}
	if i := slices.IndexFunc(w.Agents[w.Cursor:], restless); i >= 0 {
		w.Cursor += i
		return false
	}
	// An agent behind the cursor may have been given more work since.
	i := slices.IndexFunc(w.Agents[:w.Cursor], restless)
	w.Cursor = max(i, 0)
	return i < 0
}

// stranded reports whether a pause keeps one of a wait's targets from settling.
// The step that brings that about touches the target, so after its first look a
// wide wait need only look at the agents that were touched.
func (s *State) stranded(w *Watch) bool {
	blocked := func(a *Agent) bool { return s.blocker(a) != nil }
	narrow := w.Looked && len(s.step.touched) < len(w.Agents)
	w.Looked = true
	if s.Pauses == 0 || narrow && !slices.ContainsFunc(s.step.touched, blocked) {
		return false
	}
	return slices.ContainsFunc(w.Agents, func(id AgentID) bool { return blocked(s.Agent(id)) })
}

// blocker returns the paused agent that keeps a from settling, or nil.
func (s *State) blocker(a *Agent) *Agent {
	s.visit(1)
	if a.Settled || a.stopping() {
		return nil
	}
	busy := a.Turn.Open || s.due(a)
	if p := s.pauser(a); p != nil && busy {
		return p
	}
	if busy || a.Unsettled == 0 {
		return nil
	}
	for _, id := range a.Children {
		if p := s.blocker(s.Agent(id)); p != nil {
			return p
		}
	}
	return nil
}

// sightings reports on a wait's targets: on the first settled one alone, if it
// is a wait for any and there is one.
func (s *State) sightings(w Watch) []Sighting {
	seen := make([]Sighting, 0, len(w.Agents))
	for _, id := range w.Agents {
		s.visit(1)
		a := s.Agent(id)
		v := s.View(a)
		one := Sighting{Agent: a.ID, State: v.State, Settled: v.Settled, Reason: v.Reason}
		if p := s.blocker(a); p != nil && one.State != StatusPaused {
			one.State, one.Reason = StatusPaused, fmt.Sprintf("%s is paused: %s", p.ID, p.Pause.Reason)
		} else if q := s.approvalUnder(a.ID); q.N != 0 {
			one.State, one.Reason = StatusPaused, q.reason()
		}
		if one.Settled && a.Last.Turn != 0 {
			one.Results = []Chosen{{Result: a.Last}}
		}
		if w.Any && one.Settled {
			return []Sighting{one}
		}
		seen = append(seen, one)
	}
	return seen
}

// endWait stores the selection, so that recovery returns the same one.
func (s *State) endWait(a *Agent, c *Call, early string) {
	w := a.Live.Watch
	s.leaveWait(a)
	unread := map[AgentID][]Chosen{}
	for _, in := range a.Inbox.Reports {
		unread[in.From] = append(unread[in.From], Chosen{Result: in.Result})
	}
	s.visit(len(a.Inbox.Reports))
	seen := s.sightings(w)
	room := WaitAllowance().Limit
	for i := range seen {
		if results := unread[seen[i].Agent]; seen[i].Settled && results != nil {
			seen[i].Results = results
		}
		for j := range seen[i].Results {
			if r := &seen[i].Results[j]; r.Result.Text.Length <= min(room, MaxInline) {
				r.Inline, room = true, room-r.Result.Text.Length
			}
		}
	}
	s.decideCall(a, c, Outcome{
		Kind: Succeeded, Text: early, Wait: Selection{Name: a.callName(c), Agents: w.Agents, Any: w.Any, Seen: seen},
	})
}

func (s *State) leaveWait(a *Agent) {
	s.clearTimer(a)
	a.Live.Watch, a.Live.Expired = Watch{}, false
}

// takeReports moves results out of the inbox once a wait's outcome carries them.
func (s *State) takeReports(a *Agent, seen []Sighting) {
	if len(seen) == 0 {
		return
	}
	a.Waits++
	newest := map[AgentID]int{}
	for _, one := range seen {
		for _, c := range one.Results {
			newest[one.Agent] = c.Result.Turn
		}
	}
	before := len(a.Inbox.Reports)
	s.visit(before)
	kept := slices.DeleteFunc(a.Inbox.Reports, func(in Input) bool { return in.Result.Turn <= newest[in.From] })
	a.Inbox.Reports = rest(kept, 0)
	a.Inbox.Delivered += before - len(kept)
}

// shift notes a change in a that may end a wait: its parent's, a client's, or,
// while anything is paused, any ancestor's.
func (s *State) shift(a *Agent) {
	s.step.shifted = true
	for p := s.parent(a); p != nil; p = s.parent(p) {
		s.touch(p)
		if s.Pauses == 0 {
			return
		}
	}
}

func (ev Await) decide(s *State) {
	Forget{ID: ev.ID}.decide(s)
	w := Watcher{ID: ev.ID, Any: ev.Any}
	for _, id := range ev.Agents {
		a := s.addressee(ev.ID, id)
		if a == nil {
			return
		}
		w.Agents = append(w.Agents, a.ID)
	}
	if len(w.Agents) == 0 {
		s.refused(ev.ID, "name at least one agent to wait for")
		return
	}
	s.Live.Watchers = append(s.Live.Watchers, w)
	s.step.shifted = true
}

func (ev Forget) decide(s *State) {
	s.Live.Watchers = rest(slices.DeleteFunc(s.Live.Watchers, func(w Watcher) bool { return w.ID == ev.ID }), 0)
}

func (s *State) answerWatchers() {
	if !s.step.shifted {
		return
	}
	var waiting []Watcher
	for _, w := range s.Live.Watchers {
		if s.over(&w.Watch) || s.needsPerson(w.Watch) {
			s.reply(Reply{ID: w.ID, Code: OK, Seen: s.sightings(w.Watch)})
		} else {
			waiting = append(waiting, w)
		}
	}
	s.Live.Watchers = waiting
}

// Sight answers a client's wait from the state as it stands, and says whether
// the wait is over. Every agent named must exist.
func (s *State) Sight(agents []AgentID, anyOne bool) (seen []Sighting, over bool) {
	w := Watch{Agents: agents, Any: anyOne}
	return s.sightings(w), s.over(&w) || s.needsPerson(w)
}

// needsPerson ends a client's wait, which may be the one who can answer an
// approval. An agent's wait goes on.
func (s *State) needsPerson(w Watch) bool {
	return len(s.Approvals) > 0 && slices.ContainsFunc(w.Agents, func(id AgentID) bool { return s.approvalUnder(id).N != 0 })
}
