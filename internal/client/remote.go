package client

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/wire"
)

var errNoOwner = errors.New("no owner is listening")

// remote makes one attempt over the socket.
func (c *Client) remote(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	conn, err := wire.Dial(c.Run.Dir())
	if err != nil {
		return wire.Response{}, errNoOwner
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// An owner answers a control or a listing at once, or shows that it is alive.
	prompt := req.Op == wire.Control && !req.StartsWork() || req.Op == wire.List
	if !prompt && c.Waiting != nil {
		defer time.AfterFunc(patience/3, func() { c.reportIfFrozen(ctx) }).Stop()
	}
	var patch []wire.Update // held back until it is whole, since another attempt starts it again
	for err = conn.Send(req); err == nil; {
		if prompt {
			_ = conn.SetDeadline(time.Now().Add(patience))
		}
		var frame wire.Frame
		if frame, err = conn.Next(); err != nil {
			break
		}
		switch {
		case frame.Response != nil:
			for _, chunk := range patch {
				update(chunk)
			}
			return *frame.Response, nil
		case frame.Update == nil:
		case req.Op == wire.Diff:
			patch = append(patch, *frame.Update)
		default:
			update(*frame.Update)
		}
	}
	switch {
	case ctx.Err() != nil:
		return wire.Response{}, context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded) && req.Op == wire.List:
		return wire.Response{}, errNoOwner // the journal says the same
	case errors.Is(err, os.ErrDeadlineExceeded):
		return wire.Response{}, ErrSilent
	default:
		return wire.Response{}, owner.ErrGone
	}
}

// reportIfFrozen tells a request that takes long from an owner that is
// suspended, as by Ctrl-Z: only that one does not answer a listing.
func (c *Client) reportIfFrozen(ctx context.Context) {
	_, err := c.remote(ctx, wire.Request{Op: wire.List, ID: wire.NewID()}, func(wire.Update) {})
	if errors.Is(err, errNoOwner) && c.Listening() {
		c.Waiting()
	}
}

// hasFolder reports whether an agent of exactly this name is in the volume.
func (c *Client) hasFolder(agent core.AgentID) bool {
	_, name := agent.Split()
	if agent != core.Root && (core.CheckName(name) != nil || c.Run.Agent(agent) != c.Run.Agents()+"/"+string(agent)) {
		return false
	}
	info, err := os.Stat(c.Run.Agent(agent))
	return err == nil && info.IsDir()
}

// Listening reports whether the run has an owner that takes requests.
func (c *Client) Listening() bool {
	conn, err := wire.Dial(c.Run.Dir())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
