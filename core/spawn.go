package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Brief asks for a child.
type Brief struct {
	Name     string   `json:"name,omitzero"` // made from its ordinal if empty
	Task     Ref      `json:"task"`
	Grants   []string `json:"grants,omitzero"`
	Narrowed bool     `json:"narrowed,omitzero"` // Grants is given, even if empty; otherwise the parent's are inherited
	Model    string   `json:"model,omitzero"`
	Exec     bool     `json:"exec,omitzero"`
	Settings Ref      `json:"settings,omitzero"`
}

// Fork is a child that waits for its copy of one snapshot of its parent.
type Fork struct {
	Cut   int       `json:"cut"`
	Child AgentID   `json:"child"`
	ID    RequestID `json:"id,omitzero"`
	Call  int       `json:"call,omitzero"`
}

func (ev Spawn) decide(s *State) {
	parent := s.addressee(ev.ID, ev.Parent)
	if parent == nil || s.refused(ev.ID, s.spawnProblem(parent, ev.Brief)) {
		return
	}
	r := s.spawnRecord(parent, ev.Brief, ev.Origin)
	r.ID, r.Input.Unchecked = ev.ID, !ev.Brief.Exec && s.needsPromptCheck(r.Agent, ev.Origin)
	s.record(r)
}

// spawnCalls records a run of spawn calls at once, so that they share a
// snapshot and their syncs.
func (s *State) spawnCalls(a *Agent) {
	if a.Calls[a.Decided].Begun {
		return
	}
	for i := a.Decided; i < len(a.Calls) && a.Calls[i].Action == SpawnChild && !a.Calls[i].Before; i++ {
		s.visit(1)
		c := &a.Calls[i]
		if c.Outcome.Kind != "" || s.refuseCall(a, c, cmp.Or(a.callProblem(c), s.spawnProblem(a, c.Brief))) {
			continue
		}
		if s.needsApproval(c) {
			return
		}
		r := s.spawnRecord(a, c.Brief, Auto)
		r.Call, r.Input.From = c.N, a.ID
		s.record(r)
	}
}

func (s *State) spawnProblem(parent *Agent, b Brief) string {
	const instead = "; do this work yourself"
	switch {
	case parent.Fate != "" && parent.ID == Root:
		return fmt.Sprintf("root is %s and can have no new children; name a new run with --run", parent.Fate)
	case parent.Fate != "":
		return fmt.Sprintf("%s is %s and can have no new children", parent.ID, parent.Fate)
	case parent.stopping():
		return fmt.Sprintf("%s is stopping; try again when it has stopped", parent.ID)
	case !parent.Admitted || parent.Exec || !slices.Contains(parent.Grants, "spawn"):
		return fmt.Sprintf("%s may not have children", parent.ID)
	case parent.ID.Depth() >= s.Limits.MaxDepth:
		return fmt.Sprintf("the tree may be only %d deep (--max-depth)", s.Limits.MaxDepth) + instead
	case len(s.Agents) > s.Limits.MaxAgents:
		return fmt.Sprintf("the run has had its %d children (--max-agents)", s.Limits.MaxAgents) + instead
	}
	for _, tool := range b.Grants {
		if !slices.Contains(parent.Grants, tool) {
			return fmt.Sprintf("cannot grant %.64q: grants must be among %s", tool, strings.Join(parent.Grants, ", "))
		}
	}
	if b.Name == "" {
		return ""
	}
	if err := CheckName(b.Name); err != nil {
		return err.Error()
	}
	if taken := s.Agent(parent.ID.Child(b.Name)); taken != nil {
		return fmt.Sprintf("there is already an agent %s; choose another name, or send it a message", taken.ID)
	}
	return ""
}

func (s *State) spawnRecord(parent *Agent, b Brief, origin Origin) Record {
	name := b.Name
	for n := len(parent.Children) + 1; name == "" || s.Agent(parent.ID.Child(name)) != nil; n++ {
		name = fmt.Sprintf("agent-%d", n)
	}
	if parent.Live.Joinable == 0 {
		parent.Live.Joinable = parent.Cuts + 1
	}
	return Record{
		Kind: Spawned, Agent: parent.ID.Child(name), Cut: parent.Live.Joinable,
		Input: Input{Source: Request, Origin: origin, Body: b.Task},
		Profile: Profile{
			Number: len(s.Agents), Grants: narrow(parent.Grants, b), Model: cmp.Or(b.Model, parent.Model),
			Exec: b.Exec, Settings: b.Settings,
		},
	}
}

// narrow picks a child's tools from its parent's. Those for handling children
// go with spawn.
func narrow(tools []string, b Brief) []string {
	if !b.Narrowed {
		return tools
	}
	delegates := slices.Contains(b.Grants, "spawn")
	var kept []string
	for _, tool := range tools {
		handlesChildren := tool == "send" || tool == "wait" || tool == "archive"
		if slices.Contains(b.Grants, tool) && (delegates || !handlesChildren) {
			kept = append(kept, tool)
		}
	}
	return kept
}

func (s *State) applySpawn(r *Record) {
	child := &Agent{ID: r.Agent, Profile: r.Profile, ByClient: r.Call == 0, Settled: true}
	s.Agents[child.ID.key()] = child
	parent := s.parent(child)
	parent.Children = append(parent.Children, child.ID)
	parent.Forks = append(parent.Forks, Fork{Cut: r.Cut, Child: child.ID, ID: r.ID, Call: r.Call})
	parent.Cuts = r.Cut
	if r.Call != 0 {
		parent.call(r.Call).Begun = true
	}
	s.promise(r.ID, child)
	s.accept(child, r.Input)
	s.touch(parent)
}

// nextForks returns the forks of the oldest cut.
func (a *Agent) nextForks() []Fork {
	n := 0
	for n < len(a.Forks) && a.Forks[n].Cut == a.Forks[0].Cut {
		n++
	}
	return a.Forks[:n]
}

func (s *State) fork(a *Agent) {
	f := &Forking{Cut: a.Forks[0].Cut}
	for _, next := range a.nextForks() {
		f.Children = append(f.Children, next.Child)
	}
	s.visit(len(f.Children))
	if a.Live.Joinable == f.Cut {
		a.Live.Joinable = 0
	}
	s.begin(a, &a.Live.Files, Effect{Kind: DoFork, Seat: s.Seat(a), Forking: f})
}

func (s *State) applyAdmit(parent *Agent, r *Record) {
	forks := parent.nextForks()
	s.visit(len(forks))
	for _, f := range forks {
		child := s.Agent(f.Child)
		s.touch(child)
		if r.Error == "" {
			child.Admitted = true
			s.answer(f.ID, child, Receipt{Code: OK})
			s.conclude(parent, f.Call, Outcome{Kind: Succeeded, Agent: child.ID})
			continue
		}
		child.Failure = r.Error
		s.cancel(child)
		cause := fmt.Sprintf("%s was not started: %s", child.ID, r.Error)
		s.answer(f.ID, child, Receipt{Code: Failed, Text: cause})
		s.conclude(parent, f.Call, Outcome{Kind: Declined, Text: cause})
	}
	parent.Forks = rest(parent.Forks, len(forks))
}
