package sim

import (
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/sim/translate"
	"github.com/harness/harness/spec"
)

// client is a position in a list of requests.
type client struct {
	next    int
	sent    bool // to some owner, so it will be retried
	waiting bool // for this owner
}

func (w *World) request(i int) core.Event { return w.scenario.Clients[i][w.clients[i].next].Event }

func (w *World) ready(i int) bool {
	c, script := w.clients[i], w.scenario.Clients[i]
	if c.waiting || c.next == len(script) {
		return false
	}
	when := script[c.next].When
	return c.sent || when == nil || when(w.durable.model)
}

func (w *World) send(i int) {
	c, ev := &w.clients[i], w.request(i)
	if _, known := w.durable.model.Requests[string(RequestID(ev))]; known {
		w.found.Mark("recorded request retried")
	}
	if adopt, ok := ev.(core.Adopt); ok {
		ev = w.rewrite(adopt)
	}
	if c.sent, c.waiting = true, true; RequestID(ev) == "" {
		*c = client{next: c.next + 1}
	}
	if w.observer.Invoked != nil {
		w.observer.Invoked(i, ev)
	}
	held := w.heldStarts()
	w.tell(w.commissioned(ev))
	w.found.MarkIf(w.heldStarts() < held, "start withdrawn before its sync")
}

// commissioned lets a message set a passive owner working, as the real one does.
func (w *World) commissioned(ev core.Event) core.Event {
	send, ok := ev.(core.Send)
	if !ok || !w.scenario.Commissions {
		return ev
	}
	if w.durable.model.Agents[string(send.Agent)] != nil {
		w.found.MarkIf(!w.working, "message sets the owner working")
		w.working = true
	}
	send.Commission = &core.Commission{Configure: &core.Configure{Limits: w.scenario.Limits(), Settings: Text(send.Name)}}
	return send
}

// rewrite gives an idle agent's history a new context, as a repair does before it
// tells the core. Its boundary is a privacy floor, since a reset may be among the rows lost.
func (w *World) rewrite(ev core.Adopt) core.Adopt {
	state := w.owner.State
	_, repeated := state.Receipts[ev.ID]
	if a := state.Agent(ev.Agent); a != nil && a.Live.Talk.N == 0 && !repeated {
		ev.Growth = w.place(a.ID).write(state.Seat(a), []spec.Row{{Kind: spec.ResetRow}, {}})
	}
	return ev
}

func (w *World) mayLeave(i int) bool {
	if !w.scenario.Leaves || !w.clients[i].waiting || w.halted {
		return false
	}
	_, waits := w.request(i).(core.Await)
	return waits
}

func (w *World) leave(i int) {
	w.found.Mark("client left")
	id := RequestID(w.request(i))
	w.clients[i] = client{next: w.clients[i].next + 1}
	w.tell(core.Forget{ID: id})
}

func (w *World) awaited(id core.RequestID) bool {
	for i, c := range w.clients {
		if c.waiting && RequestID(w.request(i)) == id {
			return true
		}
	}
	return false
}

func (w *World) heldStarts() (n int) {
	for _, list := range [][]core.Effect{w.owner.Held, w.owner.Next.Effects} {
		for i := range list {
			if list[i].Starts() {
				n++
			}
		}
	}
	return n
}

// answer judges a reply, and gives it to the client that waits for it.
func (w *World) answer(scene spec.Scene, r *core.Reply) {
	for i := range w.clients {
		c := &w.clients[i]
		if !c.waiting || RequestID(w.request(i)) != r.ID {
			continue
		}
		w.judgeReply(scene, w.request(i), r)
		*c = client{next: c.next + 1}
		if w.observer.Returned != nil {
			w.observer.Returned(i, *r)
		}
	}
}

func (w *World) judgeReply(scene spec.Scene, request core.Event, r *core.Reply) {
	w.found.Mark("reply " + string(r.Code))
	control, isControl := request.(core.Control)
	_, recorded := scene.Now.Requests[string(r.ID)]
	switch {
	case r.Code == core.Refused || r.Code == core.NotFound:
		if recorded {
			w.found.Breach(spec.InputOnce, "%s is in the journal, and its client is told: %s", r.ID, r.Text)
		}
	case r.Seen != nil:
		w.found.Mark("client's wait returned")
		scene.Returns(translate.Sightings(r.Seen))
	case r.Code == core.Unproven && !slices.Contains(w.scenario.Breaks, core.DoDrain):
		w.found.Breach(spec.WayOut, "every drain ends its processes, and %s is told: %s", r.ID, r.Text)
	case r.Code == core.Unproven, control.Scope == core.Outages && !recorded:
	default:
		w.found.MarkIf(isControl && !w.working, "control acknowledged by a passive owner")
		scene.Acknowledges(string(r.ID), isControl)
	}
}

// JudgeEnd judges a world that has no actions but faults. Whatever is
// unfinished must be waiting for a person.
func (w *World) JudgeEnd() spec.Findings {
	w.found = spec.Findings{}
	if w.wrecked() {
		return w.found
	}
	model := w.durable.model
	model.JudgeQuiet(!w.working, &w.found)
	if !w.owner.Quiet() {
		w.found.Breach(spec.Finishes, "nothing more happens, and the owner does not know that the run is quiet")
	}
	for i, c := range w.clients {
		if c.waiting && w.owed(w.request(i)) {
			w.found.Breach(spec.Finishes, "nothing more happens, and %s has no answer", RequestID(w.request(i)))
		}
	}
	return w.found
}

func (w *World) owed(request core.Event) bool {
	model := w.durable.model
	switch ev := request.(type) {
	case core.Await:
		var names []string
		for _, id := range ev.Agents {
			names = append(names, string(id))
		}
		return model.Answerable(names, ev.Any)
	case core.Tidy:
		a := model.Agents[string(ev.Agent)]
		return ev.Chore.Kind == core.Reset || w.working && !model.Held(a) && !a.InTurn
	default:
		return true
	}
}

// noise sends a copy of the owner events that must change nothing.
func (w *World) noise() {
	probe := w.owner.Clone()
	for _, ev := range slices.Concat(w.staleEvents(), w.illegalEvents(), w.retries()) {
		out := probe.State.Step(ev)
		acts := slices.ContainsFunc(out.Effects, func(e core.Effect) bool { return e.Kind != core.DoReply })
		if acts || len(out.Records) > 0 {
			w.found.Breach(spec.StaleIgnored, "%T%+v leads to %d records and %d effects", ev, ev, len(out.Records), len(out.Effects))
			return
		}
	}
	w.found.Mark("noise ignored")
	heard := *w
	if heard.owner = probe; heard.Key() != w.Key() {
		w.found.Breach(spec.StaleIgnored, "stale, duplicate or illegal events change the owner's state")
	}
}

func completions(op core.OpID) []core.Event {
	g := core.Growth{End: 99}
	return []core.Event{
		core.Wrote{Op: op, Growth: g}, core.Replied{Op: op, Growth: g, Finish: core.FinishDone, Text: Text("stale")},
		core.Faulted{Op: op}, core.Exited{Op: op}, core.Staged{Op: op}, core.Hooked{Op: op}, core.Withdrawn{Op: op}, core.Done{Op: op},
		core.Moved{Op: op, Code: core.OK}, core.Broke{Op: op}, core.Fired{Op: op},
	}
}

// staleEvents end effects that are over, or an earlier owner's, or of another kind.
func (w *World) staleEvents() (events []core.Event) {
	epoch := w.owner.State.Epoch
	for _, a := range w.owner.State.Tree() {
		for n := range a.Live.Ops + 2 {
			op := core.OpID{Agent: a.ID, Epoch: epoch, N: n}
			if n != 0 && (n == a.Live.Talk.N || n == a.Live.Files.N || n == a.Live.Timer.N) {
				op.Epoch--
			}
			events = append(events, completions(op)...)
		}
		talk, files := core.OpID{Agent: a.ID, Epoch: epoch, N: a.Live.Talk.N}, core.OpID{Agent: a.ID, Epoch: epoch, N: a.Live.Files.N}
		events = append(events, core.Done{Op: talk}, core.Fired{Op: talk}, core.Wrote{Op: files}, core.Woke{Agent: a.ID, Job: "none"})
	}
	return append(events, completions(core.OpID{Agent: "nobody", Epoch: epoch, N: 1})...)
}

func (w *World) illegalEvents() []core.Event {
	childless := &core.Configure{Limits: w.owner.State.Limits, Settings: Text("wider")}
	childless.Limits.MaxAgents = 0
	events := []core.Event{
		core.Await{ID: "x"},
		core.Forget{ID: "x"},
		core.Adopt{ID: "x", Agent: "nobody"},
		core.Move{ID: "x", Agent: core.Root, Order: core.Order{Op: core.Merge}},
		core.Spawn{ID: "x", Parent: core.Root, Commission: &core.Commission{Configure: childless}},
	}
	for _, c := range []*core.Commission{nil, {}, {Configure: childless}} {
		events = append(events,
			core.Send{Agent: "nobody", Name: "x", Origin: core.Manual, Commission: c},
			core.Control{ID: "x", Agent: core.Root, Verb: "halt", Commission: c},
			core.Control{ID: "x", Agent: "nobody", Verb: core.VerbStop, Commission: c},
			core.Spawn{ID: "x", Parent: core.Root, Brief: core.Brief{Name: "../up"}, Commission: c},
			core.Spawn{ID: "x", Parent: core.Root, Brief: core.Brief{Grants: []string{"sudo"}, Narrowed: true}, Commission: c},
			core.Tidy{Agent: core.Root, Chore: core.Chore{ID: "x", Kind: "burn"}, Commission: c},
			core.Verdict{ID: "x", Approval: 99, Allow: true, Commission: c},
		)
	}
	return events
}

// retries repeat every request that the journal holds.
func (w *World) retries() (events []core.Event) {
	all := slices.Clone(w.scenario.Prelude)
	for _, r := range slices.Concat(w.scenario.Clients...) {
		all = append(all, r.Event)
	}
	for _, ev := range all {
		if _, known := w.durable.model.Requests[string(RequestID(ev))]; known {
			events = append(events, ev)
		}
	}
	return events
}
