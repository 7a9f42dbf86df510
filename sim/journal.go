package sim

import (
	"cmp"
	"encoding/json/v2"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/sim/canon"
	"github.com/harness/harness/sim/translate"
	"github.com/harness/harness/spec"
)

// journal is the durable records, kept as their two folds. It never changes.
type journal struct {
	state              *core.State // what recovery builds
	model              *spec.Run
	stateKey, modelKey canon.Key
}

// keep makes records durable, and has each judged.
func (w *World) keep(records []core.Record) {
	if len(records) == 0 {
		return
	}
	next := &journal{state: w.durable.state.Clone(), model: w.durable.model.Clone()}
	for i := range records {
		r := &records[i]
		w.judge(next.model, r)
		if err := next.state.Apply(*r); err != nil {
			w.found.Breach(spec.RecoveryAgrees, "recovery refuses the journal: %v", err)
		}
		if w.observer.Durable != nil {
			w.observer.Durable(*r)
		}
	}
	next.stateKey, next.modelKey = w.durableKey(next.state), w.modelKey(next.model)
	if w.durable = next; !w.verified[next.stateKey] {
		w.verified[next.stateKey] = w.checkpoint()
	}
}

// judge shows a record to the model, with the truth that the journal does not hold.
func (w *World) judge(model *spec.Run, r *core.Record) {
	e, a := translate.Entry(r), model.Agents[string(r.Agent)]
	if a == nil {
		model.Judge(e, &w.found)
		return
	}
	p := w.place(r.Agent)
	if r.Growth.End > int64(len(p.history)) {
		w.found.Breach(spec.DurableFirst, "row %d of %s is committed, and only %d are written", r.Growth.End, r.Agent, len(p.history))
	} else if pub, ok := e.Fact.(spec.Publication); ok && a.Context.Last < pub.Last {
		pub.Rows = p.history[a.Context.Last:pub.Last]
		e.Fact = pub
	}
	if r.Result.Outcome == core.TurnAnswered && r.Result.Text == Text(unfinished) {
		w.found.Breach(spec.HonestResults, "a reply of %s that was cut off counts as an answer", r.Agent)
	}
	if v, ok := e.Fact.(spec.HookVerdict); ok && canBlock(core.HookPoint(v.Point)) {
		w.judgeVerdict(v, p)
	}
	if r.Kind == core.Settled {
		w.judgeRest(a, p)
	}
	model.Judge(e, &w.found)
}

// judgeVerdict requires that the journal allows no more than the hook did. One
// that broke, or whose answer a crash hid, has allowed nothing.
func (w *World) judgeVerdict(v spec.HookVerdict, p *place) {
	if allowed := p.verdict == well || p.verdict == doubts && v.Doubts; !allowed && !v.Blocked {
		w.found.Breach(spec.HooksObeyed, "the %s hook of %s %s, and the journal records no block", v.Point, p.agent, cmp.Or(p.verdict, "is lost"))
	}
	p.verdict = ""
}

func (w *World) judgeRest(a *spec.Agent, p *place) {
	rule := spec.TrulySettled
	if a.Stopping() {
		rule = spec.DrainFirst
	}
	idleRoot := a.Name == spec.Root && !a.Stopping()
	if !idleRoot && (p.processes || p.unsaved) {
		w.found.Breach(rule, "%s settles with processes (%t) or unsaved files (%t)", a.Name, p.processes, p.unsaved)
	}
	if slices.ContainsFunc(w.flights, func(f flight) bool { return f.effect.Op.Agent == p.agent && f.touchesFiles() }) {
		w.found.Breach(rule, "%s settles while a command of it runs", a.Name)
	}
	p.killed = false
}

// checkpoint reports whether the recovered state survives its stored form.
func (w *World) checkpoint() bool {
	var back core.State
	data, err := json.Marshal(w.durable.state)
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err != nil || w.durableKey(&back) != w.durable.stateKey {
		w.found.Breach(spec.CheckpointLossless, "the state differs after a round trip (error: %v): %s", err, data)
		return false
	}
	return true
}

// sync ends the sync in flight well.
func (w *World) sync() {
	before, records := w.durable.model, w.unsynced
	w.unsynced = nil
	w.keep(records)
	w.carryOut(spec.Scene{Before: before, Now: w.durable.model, Findings: &w.found}, w.owner.Step(core.Synced{}))
}

// failSync ends it with an error. The disk may hold some of the records all the same.
func (w *World) failSync(kept int) {
	w.found.Mark("sync failed")
	w.left.Faults--
	w.cutSync(kept)
	w.halted = true
	w.tell(core.Synced{Error: "input/output error"})
}

func (w *World) cutSync(kept int) {
	w.found.MarkIf(0 < kept && kept < len(w.unsynced), "group of records torn")
	records := w.unsynced[:kept]
	w.unsynced = nil
	w.keep(records)
}

// replaceOwner starts a new owner from the durable journal alone. Processes
// and unsaved files outlive the old one, until a drain.
func (w *World) replaceOwner(kept int) {
	w.cutSync(kept)
	w.markCrash()
	if w.observer.Crashed != nil {
		w.observer.Crashed()
	}
	w.owner, w.flights, w.halted = core.NewDriver(w.durable.state.Clone()), nil, false
	for i := range w.places {
		p := &w.places[i]
		p.killed, p.unproven, p.jobs, p.verdict, p.shown = false, false, nil, "", nil
		if a := w.owner.State.Agent(p.agent); a != nil && a.Context.End < int64(len(p.history)) {
			w.found.Mark("crash cuts uncommitted rows")
			p.history = p.history[:a.Context.End]
		}
	}
	for i := range w.clients {
		w.clients[i].waiting = false
	}
	w.open()
	if w.observer.Recovered != nil {
		w.observer.Recovered()
	}
}

func (w *World) markCrash() {
	w.found.MarkIf(w.scenario.Crashes-w.left.Crashes == 2, "second crash")
	for _, f := range w.flights {
		w.found.Mark("crash during " + f.name())
	}
	for _, a := range w.durable.model.Subtree(spec.Root) {
		w.found.MarkIf(a.Stopping(), "crash while stopping")
		w.found.MarkIf(a.Stop.Phase == spec.Drained, "crash after a Stop settled")
		w.found.MarkIf(len(a.Deferred) > 0, "crash with deferred input")
		w.found.MarkIf(a.Asking(), "crash with an approval open")
		w.found.MarkIf(slices.ContainsFunc(a.Calls, func(c spec.Call) bool { return c.Seen != nil }), "crash after a wait chose")
	}
}

// takeOver fences the owner, which goes on running beside the new one.
func (w *World) takeOver(kept int) {
	w.left.Takeovers--
	w.fenced = w.owner
	w.replaceOwner(kept)
}

// tellFenced gives the fenced owner an event. The journal offers its records to
// the production fold, whose refusal is the fence, and that fails the sync.
func (w *World) tellFenced(ev core.Event) {
	control, _ := ev.(core.Control)
	_, waits := ev.(core.Await)
	onlyReads := waits || control.Scope == core.Outages
	for _, e := range w.fenced.Step(ev) {
		switch {
		case e.Kind == core.DoHalt:
			w.found.Mark("fenced owner halts")
		case e.Kind == core.DoSync:
			w.found.Mark("fenced owner writes")
			if w.durable.state.Clone().Apply(e.Records[0]) == nil {
				w.keep(e.Records)
			}
		case e.Kind == core.DoReply && e.Reply.Code == core.OK && !onlyReads:
			if !w.durable.model.Requests[string(e.Reply.ID)] {
				w.found.Breach(spec.FencedOwner, "the fenced owner acknowledges %s, which the journal does not hold", e.Reply.ID)
			}
		case e.Kind != core.DoKill && w.fenced.Failure != "":
			w.found.Breach(spec.FencedOwner, "the fenced owner goes on to %s for %s", e.Kind, e.Op.Agent)
		}
	}
}

// quiet reports whether nothing is in flight but timers that no owner need stay
// for: the run's time limit, a paused agent's, and that of a drain that failed.
func (w *World) quiet() bool {
	model := w.durable.model
	for _, f := range w.flights {
		a := model.Agents[string(f.effect.Op.Agent)]
		switch {
		case f.effect.Kind != core.DoTimer:
			return false
		case a == nil || f.retries:
		case model.Held(a) && !a.Chore.Reset:
			w.found.Mark("paused with a timer")
		default:
			return false
		}
	}
	return !slices.ContainsFunc(model.Subtree(spec.Root), func(a *spec.Agent) bool { return len(a.Jobs) > 0 })
}

// inspect checks what must hold after every action.
func (w *World) inspect() {
	for _, f := range w.flights {
		if a := w.owner.State.Agent(f.effect.Op.Agent); f.effect.Starts() && !f.killed && a.Stop.Phase == core.Stopping {
			w.found.Breach(spec.StopHalts, "%s is stopping, and its %s has not been killed", a.ID, f.name())
		}
	}
	for _, watcher := range w.owner.State.Live.Watchers {
		if !w.awaited(watcher.ID) {
			w.found.Breach(spec.StaleIgnored, "the owner keeps the wait %s, and no client waits for it", watcher.ID)
		}
	}
	if !w.owner.Durable() {
		return
	}
	if quiet := w.quiet(); quiet != w.owner.Quiet() {
		w.found.Breach(spec.StatusTrue, "the run is quiet: %t; its owner says the opposite", quiet)
	}
	if w.durableKey(w.owner.State) != w.durable.stateKey {
		w.found.Breach(spec.RecoveryAgrees, "all is synced, and the journal folds to another state than the live one")
	}
	for _, a := range w.owner.State.Tree() {
		view, shown := w.owner.State.View(a), w.place(a.ID).shown
		if shown == nil || *shown != view {
			w.found.Breach(spec.StatusTrue, "the status of %s is left as %+v, and should be %+v", a.ID, shown, view)
		}
		if truth := w.scene().Agent(string(a.ID)); truth != nil {
			w.scene().Shows(truth, translate.Status(&view))
		}
	}
}
