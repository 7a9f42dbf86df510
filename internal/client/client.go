// Package client is how every interface reaches a run: the command line, the
// terminal UI and the servers.
//
// A request goes to the run's owner. If there is none, the client becomes one
// or starts one, and if the owner dies the same request goes to the next. So a
// handover neither doubles nor strands it.
package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// ErrSilent says that an owner is there but does not answer.
var ErrSilent = errors.New("the run's owner does not answer")

// patience is how long an owner may be silent, or hold the lock without
// listening, before a control gives up on it.
const patience = 3 * time.Second

// Client reaches one run. It is safe for concurrent use.
type Client struct {
	Run     home.Run
	Environ []string // for an owner that this client starts
	// Attended says that a person can answer approvals here. Without one, a
	// machine that has no sandbox starts no work unless it is told to approve all.
	Attended bool
	// Waiting, if set, is called once when a request has found no owner to
	// answer it for some seconds, and goes on trying.
	Waiting func()
}

// Do carries out a request, and gives it an id if it has none. A refusal is a
// response, not an error. update may be nil.
//
// With no owner, a request that starts work gets one in the background, which
// exits when the run is quiet. So do a diff and a command, so that suspending
// this process leaves no lock held. Any other is carried out by this process, and
// starts nothing.
func (c *Client) Do(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	if req.ID == "" {
		req.ID = wire.NewID()
	}
	if update == nil {
		update = func(wire.Update) {}
	}
	if err := owner.Check(req); err != nil {
		return wire.Response{Code: wire.Invalid, Text: err.Error()}, nil
	}
	owner.ReleaseReserve(c.Run, req)
	if req.Op == wire.Control && req.Scope == core.Own {
		return c.control(ctx, req)
	}
	return c.insist(ctx, req, update, c.unowned)
}

// control leaves its word on disk first, so that it holds even if the owner is
// frozen and this process dies.
func (c *Client) control(ctx context.Context, req wire.Request) (wire.Response, error) {
	if !c.hasFolder(req.Agent) || req.Verb == core.VerbResume {
		return c.insist(ctx, req, func(wire.Update) {}, c.unowned)
	}
	// A full disk must not keep a Stop from reaching a live owner.
	unwritten := volume.PutControl(c.Run, req.Agent, req.ID, req.Verb)
	resp, err := c.insist(ctx, req, func(wire.Update) {}, c.unowned)
	if errors.Is(err, ErrSilent) && unwritten == nil {
		err = fmt.Errorf("%s is written, but not yet acknowledged: %w; this owner or the next will carry it out", req.Verb, err)
	}
	return resp, err
}

// fallback serves a request when no owner listens. It returns home.ErrOwned or
// owner.ErrGone to have the request tried again.
type fallback func(context.Context, wire.Request, func(wire.Update)) (wire.Response, error)

func (c *Client) insist(ctx context.Context, req wire.Request, update func(wire.Update), alone fallback) (wire.Response, error) {
	began, warned := time.Now(), false
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		resp, err := c.remote(ctx, req, update)
		switch {
		case errors.Is(err, errNoOwner):
			resp, err = alone(ctx, req, update)
		case errors.Is(err, owner.ErrGone):
			began, pause = time.Now(), time.Millisecond
		}
		if resp.Code == core.NotFound {
			resp.Text += c.LocateAgent(append([]core.AgentID{req.Agent}, req.Agents...)...)
		}
		if !errors.Is(err, home.ErrOwned) && !errors.Is(err, owner.ErrGone) {
			return resp, err
		}
		if time.Since(began) > patience {
			if req.Op == wire.Control && !req.StartsWork() {
				return resp, ErrSilent
			}
			if !warned && c.Waiting != nil {
				c.Waiting()
			}
			warned = true
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return resp, context.Cause(ctx)
		}
	}
}

func (c *Client) unowned(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	switch {
	case !c.Run.Exists() && req.Op != wire.Send && req.Op != wire.Spawn && !req.Stay:
		return wire.Response{}, fmt.Errorf("there is no run %s in %s", c.Run.ID, c.Run.Project.Path)
	case req.Op == wire.List || req.Op == wire.Wait || req.Op == wire.Watch && !req.Stay:
		return c.offline(req)
	case req.StartsWork() || req.Stay || req.Order.Op == core.Lend || req.Op == wire.Diff:
		return c.background(ctx, req, update)
	default:
		return c.errand(ctx, req, update)
	}
}

// errand owns the run for one request, and starts no work.
func (c *Client) errand(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	o, err := owner.Open(owner.Config{Run: c.Run, Environ: c.Environ, Private: true})
	if err != nil {
		return wire.Response{}, err
	}
	resp, err := o.Handle(ctx, req, update)
	if ctx.Err() != nil {
		o.Shutdown()
	}
	o.Leave()
	if failure := o.Wait(); failure != nil && err != nil {
		err = failure
	}
	return resp, err
}
