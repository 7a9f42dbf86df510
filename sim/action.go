package sim

import (
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/spec"
)

// Action is one thing that can happen next. It means something only in the
// world that listed it, and in that world's clones.
type Action struct {
	verb  verb
	index int // of a client, a flight or a place; or the number of records kept
	how   ending
}

type verb uint8

// Those from actFailEffect on are faults, which need not happen.
const (
	actSync verb = iota
	actSend
	actStartProcess
	actHappen
	actReport
	actWake
	actRestart
	actFencedFails
	actStart
	actFailEffect
	actLeave
	actFailSync
	actCrash
	actTakeOver
	actSendFenced
	actNoise
)

// Fault reports whether the action is one that need not ever happen.
func (a Action) Fault() bool { return a.verb >= actFailEffect }

// Owed reports whether the world cannot be at its end while the action is possible.
func (a Action) Owed() bool { return a.verb < actStart }

// Inert reports whether the action is meant to leave the world as it is.
func (a Action) Inert() bool { return a.verb == actNoise }

// Actions appends everything that can happen next, always in the same order.
func (w *World) Actions(list []Action) []Action {
	if w.wrecked() {
		return list
	}
	if len(w.unsynced) > 0 {
		list = append(list, Action{verb: actSync})
	}
	list = w.progress(list)
	for kept := range len(w.unsynced) + 1 {
		if w.left.Crashes > 0 && !w.halted {
			list = append(list, Action{verb: actCrash, index: kept})
		}
		if w.left.Takeovers > 0 && !w.halted && w.fenced == nil {
			list = append(list, Action{verb: actTakeOver, index: kept})
		}
		if len(w.unsynced) > 0 && w.mayBreak(core.DoSync) {
			list = append(list, Action{verb: actFailSync, index: kept})
		}
	}
	if w.scenario.Noise {
		list = append(list, Action{verb: actNoise})
	}
	return list
}

func (w *World) mayBreak(kind core.EffectKind) bool {
	return w.left.Faults > 0 && slices.Contains(w.scenario.Breaks, kind)
}

func (w *World) progress(list []Action) []Action {
	for i := range w.clients {
		if w.ready(i) {
			list = append(list, Action{verb: actSend, index: i})
		} else if w.mayLeave(i) {
			list = append(list, Action{verb: actLeave, index: i})
		}
	}
	if w.halted {
		return append(list, Action{verb: actRestart})
	}
	for i := range w.flights {
		list = w.flightActions(list, i)
	}
	for i := range w.places {
		if len(w.places[i].jobs) > 0 {
			list = append(list, Action{verb: actWake, index: i})
		}
	}
	if !w.working {
		list = append(list, Action{verb: actStart})
	}
	return w.fencedActions(list)
}

// fencedActions wait for the new epoch to be durable: until then the lock is the only fence.
func (w *World) fencedActions(list []Action) []Action {
	switch {
	case w.fenced == nil || w.durable.state.Epoch <= w.fenced.State.Epoch:
	case w.fenced.Syncing:
		list = append(list, Action{verb: actFencedFails})
	default:
		for i := range w.clients {
			if w.ready(i) {
				list = append(list, Action{verb: actSendFenced, index: i})
			}
		}
	}
	return list
}

func (w *World) flightActions(list []Action, i int) []Action {
	f := w.flights[i]
	switch {
	case f.ending != "":
		return append(list, Action{verb: actReport, index: i})
	case f.touchesFiles() && !f.running && !f.killed:
		return append(list, Action{verb: actStartProcess, index: i})
	}
	for _, how := range w.endings(f) {
		list = append(list, Action{actHappen, i, how})
	}
	if w.mayBreak(f.effect.Kind) {
		list = append(list, Action{actFailEffect, i, broke})
	}
	if f.effect.Kind == core.DoAsk && w.left.Faults > 0 && !f.killed {
		for _, class := range w.scenario.Trouble {
			list = append(list, Action{actFailEffect, i, ending(class)})
		}
	}
	return list
}

// Do makes an action happen, and returns what the spec found.
func (w *World) Do(a Action) spec.Findings { return w.judged(func() { w.do(a) }) }

func (w *World) do(a Action) {
	switch a.verb {
	case actSync:
		w.sync()
	case actSend:
		w.send(a.index)
	case actStartProcess:
		w.startProcess(&w.flights[a.index])
	case actHappen, actFailEffect:
		w.end(a)
	case actReport:
		w.report(a.index)
	case actWake:
		w.wake(&w.places[a.index])
	case actRestart:
		w.replaceOwner(0)
	case actFencedFails:
		w.tellFenced(core.Synced{Error: "another process owns the run"})
		w.fenced = nil
	case actStart:
		w.working = true
		w.tell(core.Start{})
	case actLeave:
		w.leave(a.index)
	case actFailSync:
		w.failSync(a.index)
	case actCrash:
		w.left.Crashes--
		w.replaceOwner(a.index)
	case actTakeOver:
		w.takeOver(a.index)
	case actSendFenced:
		w.sendFenced(a.index)
	case actNoise:
		w.noise()
	}
}

func (w *World) end(a Action) {
	if a.Fault() {
		w.left.Faults--
	}
	f := &w.flights[a.index]
	w.happen(f, a.how)
	if f.effect.Kind == core.DoTimer {
		w.report(a.index)
	}
}

func (w *World) wake(p *place) {
	job := p.jobs[0]
	p.jobs = p.jobs[1:]
	w.tell(core.Woke{Agent: p.agent, Job: job, Body: Text(job)})
}

// sendFenced gives a request to the wrong owner. The client will retry with the right one.
func (w *World) sendFenced(i int) {
	if w.tellFenced(w.request(i)); !w.fenced.Syncing {
		w.fenced = nil
	}
}
