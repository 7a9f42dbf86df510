package core

// Phase says how far a Stop has got.
type Phase string

// The phases of a Stop.
const (
	Stopping    Phase = "stopping"
	StopSettled Phase = "settled"
)

// Stop is the newest Stop that covers an agent. Once that is retired only its
// Generation remains.
type Stop struct {
	Nonce      string      `json:"nonce,omitzero"`
	Generation int         `json:"generation"`
	Phase      Phase       `json:"phase,omitzero"`
	Retained   bool        `json:"retained,omitzero"`
	Archive    bool        `json:"archive,omitzero"` // the agent is archived when it settles
	Lift       bool        `json:"lift,omitzero"`    // a resume waits for it to settle
	Asked      []RequestID `json:"asked,omitzero"`   // answered when it settles
}

// InForce reports whether there is a Stop that has not been retired.
func (st Stop) InForce() bool { return st.Phase != "" }

func (a *Agent) stopping() bool { return a.Stop.Phase == Stopping }

// rested reports whether observers may take the agent as settled. One that is
// drained is not, until the whole Stop that covers it has settled.
func (a *Agent) rested() bool { return a.Settled && !a.stopping() }

func (a *Agent) retireStop() { a.Stop = Stop{Generation: a.Stop.Generation} }

// stop records a Stop, and kills whatever it covers.
func (s *State) stop(a *Agent, r Record, nonce string) {
	r.Kind, r.Agent = Stopped, a.ID
	r.Stop = Stop{
		Nonce: nonce, Generation: s.Stops + 1, Phase: Stopping,
		Retained: r.Verb != VerbStop || a.ID != Root || a.Stop.Retained,
	}
	s.record(r)
	for _, d := range s.subtree(a) {
		if d.Stop.Generation != s.Stops {
			continue
		}
		s.leaveWait(d)
		d.recovered()
		d.Live.Drained, d.Live.Omit = false, ""
		if d.mayHaveProcesses() || d.Live.Talk.N != 0 || d.Live.Files.N != 0 {
			s.notify(d, Effect{Kind: DoKill})
		}
	}
}

func (s *State) applyStop(a *Agent, r *Record) {
	s.Stops = r.Stop.Generation
	s.cover(a, r, true)
	a.Stop.Archive = a.Stop.Archive || r.Verb == VerbArchive
	s.awaitDrain(a, r.ID)
	if r.Call != 0 {
		s.parent(a).call(r.Call).Begun = true
	}
}

// cover puts a Stop on an agent and its descendants. Those that have already
// ended for good are left as they are.
func (s *State) cover(a *Agent, r *Record, named bool) {
	s.visit(1)
	if !named && a.Fate != "" && a.rested() {
		return
	}
	s.acceptDeferred(a) // what waited on an older Stop came before this one
	a.Inbox.StoppedAt = a.Inbox.Accepted
	a.Stop = Stop{
		Nonce: r.Stop.Nonce, Generation: r.Stop.Generation, Phase: Stopping,
		Retained: a.Stop.Retained || named && r.Stop.Retained, Archive: a.Stop.Archive, Asked: a.Stop.Asked,
	}
	if a.Exec || r.Verb == VerbCancel || r.Verb == VerbArchive || r.Verb == VerbInterrupt && !named {
		s.cancel(a)
	}
	s.closeApproval(a)
	a.discardIdleHooks()
	s.endChore(a, Receipt{Code: Cut, Text: "it was stopped first"})
	s.unsettle(a)
	s.touch(a)
	for _, id := range a.Children {
		s.cover(s.Agent(id), r, false)
	}
}

func (s *State) cancel(a *Agent) {
	if a.Fate == "" {
		a.Fate = StatusCancelled
	}
	a.Stop.Lift = false // nothing can carry out a resume now
	s.setPause(a, Pause{})
}

// applyRepeat answers a second cancel or archive when the first is answered.
func (s *State) applyRepeat(a *Agent, r *Record) {
	if a.stopping() {
		s.awaitDrain(a, r.ID)
	} else {
		s.answer(r.ID, a, Receipt{Code: OK})
	}
}

func (s *State) awaitDrain(a *Agent, id RequestID) {
	if id != "" {
		a.Stop.Asked = append(a.Stop.Asked, id)
		s.promise(id, a)
	}
}

// settleStop ends the stopping phase of a drained subtree, all at once.
func (s *State) settleStop(top *Agent) {
	var covered []*Agent
	for _, a := range s.subtree(top) {
		if a.stopping() {
			covered = append(covered, a)
			a.Stop.Phase, a.Inbox.SettledAt = StopSettled, a.Inbox.Accepted
		}
	}
	for _, a := range covered {
		if a.Stop.Archive {
			a.Fate = StatusArchived
		}
		for _, id := range a.Stop.Asked {
			s.answer(id, a, Receipt{Code: OK})
		}
		a.Stop.Asked = nil
		s.acceptDeferred(a)
		s.rouse(a)
		s.touch(a)
	}
}

func (s *State) acceptDeferred(a *Agent) {
	deferred := a.Inbox.Deferred
	a.Inbox.Deferred = nil
	for _, in := range deferred {
		s.accept(a, in)
	}
}

// lift carries out a resume, once the Stop has settled. It starts a turn only
// if one was cancelled or input is held.
func (s *State) lift(a *Agent) {
	if a.Last.Outcome != TurnCancelled && len(a.Inbox.Mail)+len(a.Inbox.Reports) == 0 {
		s.record(Record{Kind: Lifted, Agent: a.ID})
		return
	}
	s.record(Record{Kind: Accepted, Agent: a.ID, Input: Input{Source: Resume, Origin: Manual}})
}

// archiveCall carries out the archive tool.
func (s *State) archiveCall(a *Agent, c *Call) {
	child, problem := s.ownChild(a, c.Target)
	switch {
	case s.refuseCall(a, c, problem):
	case child.Fate == StatusArchived:
		s.decideCall(a, c, Outcome{Kind: Succeeded, Agent: child.ID})
	case !child.Stop.Archive:
		s.stop(child, Record{Verb: VerbArchive, Call: c.N}, string(a.ID)+"/"+a.callName(c))
	}
}
