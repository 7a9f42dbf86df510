package core

import "github.com/harness/harness/budgets"

// Step decides one event, and then everything that follows from it. A refused
// request gets a reply and changes nothing; a stale event is ignored.
func (s *State) Step(ev Event) Output {
	if _, opens := ev.(Open); s.Epoch == 0 && !opens {
		return Output{}
	}
	if p, ok := ev.(petition); ok && p.commission() != nil {
		s.decideCommissioned(p)
	} else {
		ev.decide(s)
	}
	s.advanceAll()
	s.answerWatchers()
	for _, id := range s.step.answered {
		s.reply(Reply{ID: id, Receipt: s.Receipts[id]})
	}
	out := Output{Records: s.step.out.Records, Effects: append(s.shows(), s.step.out.Effects...)}
	s.Work.Charge(budgets.Records, int64(len(out.Records)))
	s.clearScratch()
	return out
}

// Quiet reports whether nothing in the run can advance without a client.
func (s *State) Quiet() bool { return s.Live.Busy == 0 && s.Jobs == 0 }

func (ev Open) decide(s *State) {
	r := Record{Kind: Opened, Epoch: s.Epoch + 1, Boot: ev.Boot}
	if s.Epoch == 0 {
		r.Profile.Grants, r.Limits = ev.Tools, DefaultLimits()
	}
	s.record(r)
}

func (ev Configure) decide(s *State) {
	if ev.Limits == s.Limits && ev.Settings == s.Settings {
		return
	}
	retime := ev.Limits.MaxTime != s.Limits.MaxTime
	s.record(Record{Kind: Configured, Limits: ev.Limits, Settings: ev.Settings})
	if retime {
		s.setDeadline()
	}
}

func (Start) decide(s *State) {
	if s.Live.Working {
		return
	}
	s.Live.Working = true
	s.setDeadline()
	for _, a := range s.subtree(s.Agent(Root)) {
		if !a.Settled || a.Chore.Kind != "" || len(a.Hooks) > 0 {
			s.touch(a)
		}
	}
}

func (ev Broke) decide(s *State) {
	a, op := s.end(ev.Op, DoPublish, DoAsk, DoRun, DoHook, DoFork, DoMark, DoTransfer, DoDrain)
	switch op.Kind {
	case DoPublish, DoAsk, DoRun, DoHook:
		s.charge(a, ev.Usage)
		s.talkBroke(a, op, ev.Error)
	case DoFork:
		s.record(Record{Kind: Admitted, Agent: a.ID, Cut: a.Forks[0].Cut, Error: "its fork could not be made: " + ev.Error})
	case DoTransfer:
		s.endTransfer(a, Receipt{Code: Failed, Text: ev.Error})
	case DoDrain:
		s.drainBroke(a, ev.Error)
	default: // without its mark the turn cannot be undone, but it can run
	}
}

func (ev Done) decide(s *State) {
	a, op := s.end(ev.Op, DoFork, DoMark, DoDrain)
	switch op.Kind {
	case DoFork:
		s.record(Record{Kind: Admitted, Agent: a.ID, Cut: a.Forks[0].Cut})
	case DoDrain:
		a.Live.Drained = !a.late(op)
		a.recovered()
	default:
	}
}

// touch notes that an agent has changed: it is to be advanced, and shown.
func (s *State) touch(a *Agent) {
	if !a.Live.touched {
		a.Live.touched = true
		s.step.touched = append(s.step.touched, a)
	}
	if n := len(s.step.pending); n == 0 || s.step.pending[n-1] != a {
		s.step.pending = append(s.step.pending, a)
	}
}

func (s *State) clearScratch() {
	for _, a := range s.step.touched {
		a.Live.touched = false
	}
	s.step = scratch{}
}

// advanceAll runs until no agent has a move left, handing out permits only
// when nothing else remains, so that the order of the queues is kept.
func (s *State) advanceAll() {
	for {
		var a *Agent
		if len(s.step.pending) > 0 {
			a, s.step.pending = s.step.pending[0], s.step.pending[1:]
		} else if a = s.grant(); a == nil {
			return
		}
		s.visit(1)
		s.advance(a)
		s.step.granted = nil
	}
}

// advance makes an agent's next moves. A move that records something touches
// the agent, which brings it here again.
func (s *State) advance(a *Agent) {
	if !a.Admitted && a.Fate == "" {
		return
	}
	s.loseJobs(a)
	s.tendFiles(a)
	// A reset asks no model and runs nothing, so it needs no Start.
	if (s.Live.Working || a.Chore.Kind == Reset) && a.Live.Talk.N == 0 && !a.stopping() && a.Fate == "" && a.Admitted {
		s.work(a)
	}
	s.parkTimer(a)
	s.settle(a)
}

// work makes the next move of an agent that has nothing in flight.
func (s *State) work(a *Agent) {
	switch {
	case a.backingOff():
	case a.Chore.Kind == Reset:
		s.publish(a, Batch{Calls: a.Decided, Reset: true})
	case s.paused(a):
	case a.Turn.Open:
		s.continueTurn(a)
	case len(a.Hooks) > 0:
		s.runHook(a, a.Hooks[0])
	case a.Chore.Kind == Compact:
		s.compactIdle(a)
	case a.Stop.Lift:
		s.lift(a)
	case a.Locks == 0 && a.Live.Files.Kind != DoDrain && s.due(a):
		s.openTurn(a)
	}
}
