package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/wire"
)

// PromptID is the id of a run's first prompt, so that sending it again, to a
// run that has it, does nothing.
const PromptID = "prompt"

// Follow carries out requests in order, and then stays until the run is quiet.
// It returns the first refusal, or the response to a Watch.
//
// With no owner, this process becomes it: ending ctx then ends all processes
// and leaves the run to be resumed. If there is one, Follow is its client, and
// takes over if it dies; but with alone set, it fails with home.ErrOwned.
func (c *Client) Follow(ctx context.Context, requests []wire.Request, alone bool, update func(wire.Update)) (wire.Response, error) {
	for i := range requests {
		if requests[i].ID == "" {
			requests[i].ID = wire.NewID()
		}
		if err := owner.Check(requests[i]); err != nil {
			return wire.Response{Code: wire.Invalid, Text: err.Error()}, nil
		}
	}
	if !c.Run.Exists() && (len(requests) == 0 || requests[0].Op == wire.Control) {
		return wire.Response{}, fmt.Errorf("there is no run %s in %s", c.Run.ID, c.Run.Project.Path)
	}
	requests = append(requests, wire.Request{Op: wire.Watch, ID: wire.NewID(), Attend: c.Attended, Drive: true})
	if alone {
		return c.ownAlone(ctx, requests, update)
	}
	for i, req := range requests {
		owned := false
		resp, err := c.insist(ctx, req, update, func(context.Context, wire.Request, func(wire.Update)) (wire.Response, error) {
			resp, err := c.own(ctx, requests[i:], update)
			owned = !errors.Is(err, home.ErrOwned)
			return resp, err
		})
		if err != nil || owned || resp.Code != core.OK || req.Op == wire.Watch {
			return resp, err
		}
	}
	panic("follow-ends-in-watch")
}

// ownAlone waits out a process that only holds the lock for a moment.
func (c *Client) ownAlone(ctx context.Context, requests []wire.Request, update func(wire.Update)) (wire.Response, error) {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		resp, err := c.own(ctx, requests, update)
		if !errors.Is(err, home.ErrOwned) || c.Listening() || time.Since(began) > patience {
			return resp, err
		}
	}
}

func (c *Client) own(ctx context.Context, requests []wire.Request, update func(wire.Update)) (resp wire.Response, err error) {
	o, err := owner.Open(owner.Config{Run: c.Run, Environ: c.Environ, Attended: c.Attended, First: &requests[0], Abort: ctx.Done()})
	if err != nil {
		return resp, err
	}
	defer context.AfterFunc(ctx, o.Shutdown)()
	release := sync.OnceFunc(o.Release)
	for _, req := range requests {
		resp, err = o.Handle(ctx, req, func(u wire.Update) {
			if req.Op == wire.Watch {
				release() // update may block on output, and must not keep a quiet run locked
			}
			update(u)
		})
		if err != nil || resp.Code != core.OK {
			o.Shutdown()
			break
		}
	}
	o.Leave()
	if failure := o.Wait(); failure != nil {
		return resp, failure
	}
	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	return resp, err
}
