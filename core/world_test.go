package core_test

import (
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/core"
)

// world is the shell of one story: a journal, and the effects in flight.
type world struct {
	t       *testing.T
	line    int
	driver  *core.Driver
	journal []core.Record
	flying  []core.Effect
	manual  []string
	boot    string
	seen    []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t}
	w.reopen(core.Start{})
	return w
}

func (w *world) recovered() *core.State {
	state := &core.State{}
	for _, r := range w.journal {
		if err := state.Apply(r); err != nil {
			w.t.Fatalf("line %d: %v", w.line, err)
		}
	}
	return state
}

func (w *world) reopen(then ...core.Event) {
	w.driver, w.flying = core.NewDriver(w.recovered()), nil
	w.tell(append([]core.Event{core.Open{Boot: w.boot, Tools: strings.Fields("bash read write fs spawn send wait archive")}}, then...)...)
}

// checkRecovery requires that a crash now would lose nothing but what is in flight.
func (w *world) checkRecovery() {
	if !w.driver.Durable() {
		return
	}
	live, _ := json.Marshal(w.driver.State, json.Deterministic(true))
	folded, err := json.Marshal(w.recovered(), json.Deterministic(true))
	if diff := cmp.Diff(string(live), string(folded)); diff != "" || err != nil {
		w.t.Fatalf("line %d: the journal folds to another state: %v\n%s", w.line, err, diff)
	}
}

// tell steps the driver, notes what it releases, and ends the routine effects.
func (w *world) tell(events ...core.Event) {
	var next []core.Event
	for _, e := range w.driver.Step(events...) {
		kind := string(e.Kind)
		hidden := slices.Contains([]string{"sync", "fork", "mark", "drain", "kill"}, kind)
		manual := slices.Contains(w.manual, kind)
		if text := describe(e); text != "" && (manual || !hidden) {
			w.seen = append(w.seen, text)
		}
		if e.Kind == core.DoTimer {
			w.flying = slices.DeleteFunc(w.flying, func(old core.Effect) bool { return old.Kind == e.Kind && old.Op.Agent == e.Op.Agent })
		}
		switch {
		case e.Op.N == 0 && e.Kind != core.DoSync:
		case !manual && (hidden || e.Kind == core.DoPublish):
			next = append(next, w.success(e))
		default:
			w.flying = append(w.flying, e)
		}
	}
	for _, ev := range next {
		w.tell(ev)
	}
}

// success returns the event that ends an effect well.
func (w *world) success(e core.Effect) core.Event {
	switch e.Kind {
	case core.DoSync:
		w.journal = append(w.journal, e.Records...)
		return core.Synced{}
	case core.DoPublish:
		growth := core.Growth{End: e.Seat.End + int64(len(e.Publication.Calls)+len(e.Publication.Inputs)) + 1}
		if e.Publication.Batch.Reset || slices.ContainsFunc(e.Publication.Inputs, func(in core.Input) bool { return in.Reset }) {
			growth.Start = growth.End
		}
		return core.Wrote{Op: e.Op, Growth: growth}
	case core.DoTimer:
		return core.Fired{Op: e.Op}
	default:
		return core.Done{Op: e.Op}
	}
}

// take removes an agent's effect of one kind from those in flight.
func (w *world) take(kind core.EffectKind, agent core.AgentID) core.Effect {
	i := slices.IndexFunc(w.flying, func(e core.Effect) bool { return e.Kind == kind && e.Op.Agent == agent })
	if i < 0 {
		w.t.Fatalf("line %d: %q has no %s in flight", w.line, agent, kind)
	}
	e := w.flying[i]
	w.flying = slices.Delete(w.flying, i, i+1)
	return e
}

func (w *world) crash(c command) {
	if c.has("keep") {
		w.journal = append(w.journal, w.take(core.DoSync, "").Records...)
	}
	if c.has("reboot") {
		w.boot += "again"
	}
	w.manual = slices.DeleteFunc(w.manual, func(kind string) bool { return kind == string(core.DoSync) })
	if c.has("passive") {
		w.reopen()
	} else {
		w.reopen(core.Start{})
	}
}

// do carries out one line, and returns what came of it.
func (w *world) do(c command) []string {
	w.seen = nil
	switch c.verb {
	case "crash", "crash?":
		w.crash(c)
	case "manual":
		w.manual = c.words
	case "state":
		return []string{status(w.driver.State, c.agent())}
	default:
		w.tell(w.event(c))
	}
	return w.seen
}
