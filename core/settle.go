package core

import "fmt"

// settle drains an agent that has nothing left to do, or is being stopped, and
// then records that it is settled. Its children come first.
func (s *State) settle(a *Agent) {
	live := &a.Live
	switch {
	case a.Settled || a.Unsettled > 0 || len(a.Forks)+len(a.Transfers) > 0:
	case !a.Admitted && a.Failure == "":
	case live.Talk.N != 0 || live.Files.N != 0 || live.Timer.N != 0:
	case !a.stopping() && (a.Turn.Open || len(a.Jobs) > 0 || s.due(a)):
	case a.needsDrain() && !live.Drained:
		keep := a.ID == Root && !a.stopping()
		s.begin(a, &live.Files, Effect{Kind: DoDrain, Seat: s.Seat(a), Turn: a.turnNumber(), Keep: keep})
	default:
		live.Drained = false
		r := Record{Kind: Settled, Agent: a.ID}
		if a.Turn.Open {
			r.Result = Result{Turn: a.Turns + 1, Outcome: TurnCancelled}
		}
		s.record(r)
	}
}

// mayHaveProcesses is always true of the root, whose processes outlast its turns.
func (a *Agent) mayHaveProcesses() bool { return a.Worked || a.ID == Root }

func (a *Agent) needsDrain() bool { return a.Worked || a.stopping() && a.mayHaveProcesses() }

// turnNumber is that of the open turn, or else of the latest.
func (a *Agent) turnNumber() int {
	if a.Turn.Open {
		return a.Turns + 1
	}
	return a.Turns
}

// drainBroke tells those who wait for a Stop, and tries again later. That timer
// does not keep the owner from exiting: the next one takes the drain up.
func (s *State) drainBroke(a *Agent, cause string) {
	cause = fmt.Sprintf("the drain of %s is not proven: %s", a.ID, cause)
	for p := a; p != nil; p = s.parent(p) {
		for _, id := range p.Stop.Asked {
			s.reply(Reply{ID: id, Code: Unproven, Agent: p.ID, Text: cause})
		}
	}
	s.backOff(a, a.nextDelay(), cause)
	a.Live.Timer.Idle = true
	s.Live.Busy--
}

// decide lets the agent settle all the same. Only then can it be repaired with
// exec or discarded, and a merge takes its own snapshot.
func (ev SnapshotFailed) decide(s *State) {
	if a, op := s.end(ev.Op, DoDrain); a != nil {
		a.Live.Drained = !a.late(op)
		a.recovered()
		a.Live.Trouble = "its files were not saved: " + ev.Error
	}
}

func (s *State) applySettle(a *Agent, r *Record) {
	if r.Result.Turn != 0 {
		s.closeCalls(a, stoppedFirst)
		s.endTurn(a, r.Result)
	}
	s.Jobs -= len(a.Jobs)
	a.Settled, a.Worked, a.Jobs = true, false, nil
	s.shift(a)
	parent := s.parent(a)
	if parent != nil {
		parent.Unsettled--
		for _, result := range a.Unreported {
			s.accept(parent, Input{Source: Report, Origin: Auto, From: a.ID, Result: result})
		}
		a.Unreported = nil
	}
	if a.stopping() && (parent == nil || !parent.stopping()) {
		s.settleStop(a)
	}
}

// unsettle marks an agent, and so its ancestors, as having work to do.
func (s *State) unsettle(a *Agent) {
	if s.Pauses > 0 {
		s.shift(a) // work that a pause holds back ends the waits that need it
	}
	for a != nil && a.Settled {
		a.Settled = false
		s.touch(a)
		if a = s.parent(a); a != nil {
			a.Unsettled++
		}
	}
}

// rouse unsettles an agent if it has a turn to begin.
func (s *State) rouse(a *Agent) {
	if s.due(a) {
		s.unsettle(a)
	}
}
