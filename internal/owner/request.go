package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// Handle carries out a client's request. It calls update on the caller's
// goroutine. The only errors are [ErrGone] and the end of ctx, which ends the
// waiting and not the request.
func (o *Owner) Handle(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	if err := Check(req); err != nil {
		return wire.Response{Code: wire.Invalid, Text: err.Error()}, nil
	}
	if o.commissions(req) {
		// The probe runs here, so that the loop need not wait for it.
		if _, err := o.propose(req); err != nil {
			return failure(err), nil
		}
	}
	if req.Op == wire.Spawn && update != nil {
		return o.spawn(ctx, req, update)
	}
	if refusal := o.checkRequestRules(ctx, req); refusal != "" {
		return wire.Response{Code: core.Refused, Text: refusal}, nil
	}
	switch req.Op {
	case wire.List:
		return await(ctx, o, func(tell func(wire.Response)) { tell(wire.Response{Code: core.OK, Views: o.listingOf(req.Agent)}) })
	case wire.Watch:
		return o.watch(ctx, req, update)
	case wire.GC:
		return o.collect(ctx, req)
	case wire.Diff:
		return o.diff(ctx, req, update)
	default:
		return o.decide(ctx, req)
	}
}

func failure(err error) wire.Response {
	if errors.Is(err, settings.ErrInvalid) {
		return wire.Response{Code: wire.Invalid, Text: err.Error()}
	}
	return wire.Response{Code: core.Failed, Text: err.Error()}
}

// await runs ask on the loop, and returns what it tells, then or later.
func await[T wire.Response | core.Reply | *desk](ctx context.Context, o *Owner, ask func(tell func(T))) (T, error) {
	told := make(chan T, 1)
	o.do(func() { ask(func(v T) { told <- v }) })
	var none T
	select {
	case v := <-told:
		return v, nil
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case <-o.told:
		select {
		case v := <-told:
			return v, nil
		default:
			return none, ErrGone
		}
	}
}

// listing describes every agent as last shown, which is what is durable.
func (o *Owner) listing() []core.View {
	var views []core.View
	for _, a := range o.driver.State.Tree() {
		if v, shown := o.shown[a.ID]; shown {
			views = append(views, v)
		} else if a.ID == core.Root {
			views = append(views, o.driver.State.View(a))
		}
	}
	return views
}

// listingOf describes one agent if it is named and shown, and otherwise all.
func (o *Owner) listingOf(id core.AgentID) []core.View {
	if v, shown := o.shown[id]; shown {
		return []core.View{v}
	}
	return o.listing()
}

// decide puts a request to the core, and returns its reply.
func (o *Owner) decide(ctx context.Context, req wire.Request) (wire.Response, error) {
	if req.Op == wire.Wait {
		defer o.post(core.Forget{ID: core.RequestID(req.ID)})
	}
	var lent *loan
	if req.Order.Op == core.Lend {
		lent = o.forks.lend(ctx, req)
		defer o.forks.take(core.RequestID(req.ID))
	}
	var resp wire.Response
	_, err := await(ctx, o, func(tell func(core.Reply)) {
		respond := func(r core.Reply) {
			resp = o.response(req, r)
			tell(r)
		}
		if o.commissions(req) {
			o.commission(req, respond)
		} else {
			o.submit(req, nil, respond)
		}
	})
	if err != nil {
		return wire.Response{}, err
	}
	if lent != nil {
		resp.Exit = lent.status
	}
	return resp, nil
}

func (o *Owner) response(req wire.Request, r core.Reply) wire.Response {
	resp := wire.Response{Code: r.Code, Agent: r.Agent, Text: r.Text}
	var err error
	if resp.Seen, err = volume.Sightings(o.journal.Read, r.Seen); err == nil && req.Op == wire.Move {
		var report journal.Body
		report, err = o.journal.Read(r.Body)
		resp.Text += report.Text
	}
	if err != nil {
		return failure(err)
	}
	return resp
}

// commissions reports whether a client's request brings settings and a Start.
func (o *Owner) commissions(req wire.Request) bool { return req.StartsWork() && !o.config.Private }

// commission is submit for such a request.
func (o *Owner) commission(req wire.Request, tell func(core.Reply)) {
	var next terms
	req, err := o.saveSuggestedRules(req)
	if err == nil {
		next, err = o.propose(req)
	}
	if err == nil {
		err = o.stageSettings(&next)
	}
	switch {
	case err != nil:
		tell(core.Reply{Code: failure(err).Code, Text: err.Error()})
	case next.Configure == o.setup.pinned().Configure:
		o.submit(req, &core.Commission{}, tell)
	default:
		o.submit(req, &core.Commission{Configure: &next.Configure}, tell)
		o.step() // its effects wait for the sync, and so find the settings in force
		if state := o.driver.State; state.Settings == next.Settings && state.Limits == next.Limits {
			o.setup.adopt(next)
		}
	}
}

// submit queues a request's event, on the loop. tell gets the reply, off it.
func (o *Owner) submit(req wire.Request, c *core.Commission, tell func(core.Reply)) {
	req.Agent = cmp.Or(req.Agent, core.Root)
	if a := o.driver.State.Agent(req.Agent); a != nil {
		req.Agent = a.ID
	}
	id := core.RequestID(req.ID)
	switch req.Op {
	case wire.Send:
		id = core.MailID(req.Agent, req.ID)
	case wire.Control:
		id = volume.ControlID(req.Agent, req.ID)
		if o.driver.State.Agent(req.Agent) != nil {
			o.takeControls(req.Agent) // those that were written before it
			o.beforeControl(req.Agent, req.Verb)
		}
	}
	o.expect(id, o.withHoldReason(req, c, tell))
	ev, err := o.event(id, req, c)
	if err != nil {
		o.answer(core.Reply{ID: id, Code: failure(err).Code, Text: err.Error()})
		return
	}
	o.batch = append(o.batch, ev)
}

func (o *Owner) expect(id core.RequestID, tell func(core.Reply)) {
	o.pending[id] = append(o.pending[id], tell)
}

func (o *Owner) event(id core.RequestID, req wire.Request, c *core.Commission) (core.Event, error) {
	origin := core.Manual
	if req.Auto {
		origin = core.Auto
	}
	switch req.Op {
	case wire.Send:
		body, err := o.stageOnce(id, journal.Body{Text: req.Text, Images: req.Images})
		return core.Send{Agent: req.Agent, Name: req.ID, Origin: origin, Body: body, Reset: req.Reset, Commission: c}, err
	case wire.Spawn:
		brief, err := o.brief(id, req)
		return core.Spawn{ID: id, Parent: req.Agent, Origin: origin, Brief: brief, Commission: c}, err
	case wire.Control:
		return core.Control{ID: id, Agent: req.Agent, Verb: req.Verb, Scope: req.Scope, Commission: c}, nil
	case wire.Wait:
		return core.Await{ID: id, Agents: req.Agents, Any: req.Any}, nil
	case wire.Move:
		return core.Move{ID: id, Agent: req.Agent, Order: req.Order}, nil
	case wire.Tidy:
		return core.Tidy{Agent: req.Agent, Chore: core.Chore{Kind: req.Chore, ID: id}, Commission: c}, nil
	case wire.Verdict:
		verdict := core.Verdict{ID: id, Approval: req.Approval, Allow: req.Allow, Always: req.Always, Commission: c}
		var err error
		if reason := strings.TrimSpace(req.Text); reason != "" && !req.Allow {
			verdict.Reason, err = o.stageOnce(id, journal.Body{Text: reason})
		}
		return verdict, err
	default:
		return nil, fmt.Errorf("this owner does not know the request %.64q", req.Op)
	}
}

func (o *Owner) brief(id core.RequestID, req wire.Request) (core.Brief, error) {
	b := core.Brief{Name: req.Name, Grants: req.Grants, Narrowed: req.Grants != nil, Exec: req.Exec}
	var err error
	if req.Model != "" {
		if b.Model, err = o.setup.modelName(req.Model); err != nil {
			return b, err
		}
	}
	if req.Exec {
		own, err := settings.Settings{Access: req.Access}.Encode()
		if err == nil {
			b.Settings, err = o.stageOnce(id, journal.Body{Text: own})
		}
		if err != nil {
			return b, err
		}
	}
	b.Task, err = o.stageOnce(id, journal.Body{Text: req.Text, Images: req.Images})
	return b, err
}

// stageOnce stages a request's body, unless the request is a retry.
func (o *Owner) stageOnce(id core.RequestID, body journal.Body) (core.Ref, error) {
	if _, seen := o.driver.State.Receipts[id]; seen {
		return core.Ref{}, nil
	}
	return o.journal.Stage(body)
}

// stage stages text of our own, a model's or a command's, with secrets redacted.
// Empty text has no body.
func (o *Owner) stage(text string) (core.Ref, error) {
	if text == "" {
		return core.Ref{}, nil
	}
	return o.journal.Stage(journal.Body{Text: o.redactText(text)})
}
