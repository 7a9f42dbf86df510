package owner

import (
	"context"
	"sync"

	"github.com/harness/harness/core"
)

// desk is what the owner keeps at hand for one agent. All of it can be made
// again from the two logs.
type desk struct {
	owner   *Owner
	id      core.AgentID
	profile core.Profile

	// The loop's own: ctx is for the effects that a kill cancels.
	ctx        context.Context
	cancel     context.CancelFunc
	cancelMark context.CancelFunc

	talk talk
	hand hand
}

type desks struct {
	mu   sync.Mutex
	byID map[core.AgentID]*desk
}

// desk returns an agent's desk, on the loop, and makes it if need be.
func (o *Owner) desk(id core.AgentID) *desk {
	if d := o.desks.find(id); d != nil {
		return d
	}
	d := &desk{owner: o, id: id, profile: o.driver.State.Agent(id).Profile}
	d.ctx, d.cancel = context.WithCancel(o.ctx)
	o.desks.mu.Lock()
	defer o.desks.mu.Unlock()
	if o.desks.byID == nil {
		o.desks.byID = map[core.AgentID]*desk{}
	}
	o.desks.byID[id] = d
	return d
}

// find returns the desk of an agent that has been shown, or nil.
func (ds *desks) find(id core.AgentID) *desk {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	return ds.byID[id]
}

func (ds *desks) all() []*desk {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	list := make([]*desk, 0, len(ds.byID))
	for _, d := range ds.byID {
		list = append(list, d)
	}
	return list
}

// endAll ends every process, when the owner exits.
func (ds *desks) endAll() {
	var closing sync.WaitGroup
	for _, d := range ds.all() {
		if h := d.takeHelper(always); h != nil {
			closing.Go(func() { _ = h.Close(context.Background()) })
		}
	}
	closing.Wait()
}

// kill cancels the agent's effects, and begins to end its processes. A helper
// that a merge is using is left to the drain.
func (d *desk) kill() {
	d.cancel()
	d.ctx, d.cancel = context.WithCancel(d.owner.ctx)
	if h := d.takeHelper(unpinned); h != nil {
		d.owner.effects.Go(func() { _ = h.Close(context.Background()) })
	}
}

func (d *desk) markContext() context.Context {
	var ctx context.Context
	ctx, d.cancelMark = context.WithCancel(d.ctx)
	return ctx
}

func (d *desk) unmark() {
	if d.cancelMark != nil {
		d.cancelMark()
	}
}
