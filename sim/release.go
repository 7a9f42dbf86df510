package sim

import (
	"cmp"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/sim/translate"
	"github.com/harness/harness/spec"
)

// carryOut judges the effects that the owner releases, and puts them in flight.
func (w *World) carryOut(scene spec.Scene, effects []core.Effect) {
	for i := range effects {
		e := &effects[i]
		if w.observer.Released != nil {
			w.observer.Released(*e)
		}
		if w.halted && e.Kind != core.DoKill && e.Kind != core.DoHalt {
			w.found.Breach(spec.DurableFirst, "the journal has failed, and the owner goes on to %s", e.Kind)
			continue
		}
		switch e.Kind {
		case core.DoSync:
			w.found.MarkIf(len(e.Records) > 1, "records share a sync")
			w.unsynced = with(w.unsynced, e.Records...)
		case core.DoHalt, core.DoRelease:
		case core.DoKill:
			w.kill(e.Op.Agent)
		case core.DoReply:
			w.answer(scene, e.Reply)
		case core.DoTimer:
			w.setTimer(e)
		default:
			if a := scene.Agent(string(e.Op.Agent)); a != nil {
				w.release(scene, a, e)
			}
		}
	}
}

func (w *World) release(scene spec.Scene, a *spec.Agent, e *core.Effect) {
	p := w.place(e.Op.Agent)
	if e.Starts() {
		w.judgeStart(scene, a, e, p)
	}
	switch e.Kind {
	case core.DoShow:
		if p.shown = e.View; e.View.Turns > a.Last.Turn || e.View.Rows > a.Context.Last {
			w.found.Breach(spec.DurableFirst, "%s is shown with a result or rows that are not durable", a.Name)
		}
		return
	case core.DoRotate:
		scene.Rotates(a, e.Seat.Start)
		p.archived = e.Seat.Start
		return
	case core.DoUnmark:
		w.cancel(p.agent, func(f *flight) bool { return f.effect.Kind == core.DoMark })
		return
	case core.DoPublish:
		scene.Writes(a, e.Seat.End)
	case core.DoAsk:
		w.judgeAsk(scene, a, e, p)
	case core.DoRun:
		scene.Writes(a, e.Seat.End)
		scene.Runs(a, e.Errand.Call.N)
	case core.DoHook:
		scene.Hooks(a, translate.Moment(*e.Hook))
	case core.DoFork:
		w.judgeFork(scene, a, e.Forking, p)
	case core.DoTransfer:
		scene.Moves(a, e.Moving.Transfer.N)
	default:
	}
	w.launch(e)
}

func (w *World) judgeStart(scene spec.Scene, a *spec.Agent, e *core.Effect, p *place) {
	if p.killed {
		w.found.Breach(spec.StopHalts, "a %s of %s starts after the kill that was to end it", e.Kind, a.Name)
	}
	if e.Kind == core.DoTransfer {
		return // a person's command needs no turn
	}
	outsideTurn := e.Hook != nil && !a.InTurn && translate.Moment(*e.Hook).RunsOutsideTurn()
	scene.Starts(a, outsideTurn)
	if !w.working {
		w.found.Breach(spec.PassiveOwner, "an owner that was not told to work starts a %s for %s", e.Kind, a.Name)
	}
	changes := e.Kind == core.DoHook && !outsideTurn || e.Kind == core.DoRun && e.Errand.Call.Action == core.Run
	if changes && a.Name == spec.Root && p.marked != a.Last.Turn+1 {
		w.found.Breach(spec.UndoPoint, "the root changes files before they are saved for undo")
	}
}

func (w *World) judgeAsk(scene spec.Scene, a *spec.Agent, e *core.Effect, p *place) {
	inFlight := 1
	for _, f := range w.flights {
		if f.effect.Kind == core.DoAsk {
			inFlight++
		}
	}
	scene.Writes(a, e.Seat.End)
	scene.Asks(a, p.history[:min(e.Seat.End, int64(len(p.history)))], e.Seat.Start, inFlight)
	if e.Seat.Start < p.archived {
		w.found.Breach(spec.InputOnce, "a request of %s needs rows that were archived", a.Name)
	}
}

func (w *World) judgeFork(scene spec.Scene, a *spec.Agent, f *core.Forking, p *place) {
	var children []string
	for _, id := range f.Children {
		children = append(children, string(id))
	}
	scene.Forks(a, f.Cut, children)
	if f.Cut < p.snapshot || f.Cut == p.snapshot && len(children) != p.forked {
		w.found.Breach(spec.SameFork, "%q get snapshot %d of %s, which was taken for others", children, f.Cut, a.Name)
	}
}

func (w *World) launch(e *core.Effect) {
	f := flight{effect: e}
	if e.Kind == core.DoTimer && e.Op.Agent != "" {
		p := w.place(e.Op.Agent)
		f.retries, p.unproven = p.unproven, false
	}
	for _, other := range w.flights {
		if other.effect.Op.Agent == e.Op.Agent && f.clashes(other) {
			w.found.Breach(spec.MergeAlone, "a %s and a %s of %s overlap", f.name(), other.name(), e.Op.Agent)
		}
	}
	i, _ := slices.BinarySearchFunc(w.flights, f, func(a, b flight) int {
		return cmp.Or(cmp.Compare(a.effect.Op.Agent, b.effect.Op.Agent), cmp.Compare(a.effect.Kind, b.effect.Kind))
	})
	w.flights = slices.Insert(w.flights, i, f)
}

func (w *World) setTimer(e *core.Effect) {
	w.flights = slices.DeleteFunc(w.flights, func(f flight) bool {
		return f.effect.Kind == core.DoTimer && f.effect.Op.Agent == e.Op.Agent
	})
	if e.After > 0 {
		w.launch(e)
	}
}

func (w *World) kill(agent core.AgentID) {
	w.found.MarkIf(w.halted, "kill after the journal failed")
	w.place(agent).killed = true
	w.cancel(agent, func(f *flight) bool {
		w.found.Mark("Stop during " + f.name())
		return f.effect.Starts() || f.effect.Kind == core.DoMark
	})
}

func (w *World) cancel(agent core.AgentID, which func(*flight) bool) {
	for i := range w.flights {
		if f := &w.flights[i]; f.effect.Op.Agent == agent && which(f) {
			f.killed = true
		}
	}
}
