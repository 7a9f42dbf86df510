package owner

import (
	"context"
	"encoding/json/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

// collect frees disk. Forks with nothing unmerged go only if the request says
// that the run is over, and it is settled with no one else at work on it.
// The client collects the project's shared layers, once for all its runs.
func (o *Owner) collect(ctx context.Context, req wire.Request) (wire.Response, error) {
	finished := false
	_, done, err := o.visit(ctx, core.Root, func() {
		finished = req.Over && o.config.Private && o.driver.State.Agent(core.Root).Settled
	})
	if err != nil {
		return wire.Response{}, err
	}
	defer done()
	// A merge that cannot be resolved keeps its own fork and layers, and must not keep gc from freeing the rest.
	_ = o.workspaces().RecoverProject(ctx)
	collected, err := o.workspaces().GC(ctx, workspace.GCOptions{Finished: finished, KeepLayers: true, ReleaseSandbox: o.releaseSandbox})
	if err != nil {
		return failure(err), nil
	}
	text, err := json.Marshal(collected)
	if err != nil {
		return failure(err), nil
	}
	return wire.Response{Code: core.OK, Text: string(text)}, nil
}

func (o *Owner) releaseSandbox(child string) { o.giveBack(core.AgentID(child)) }

// ListUnmergedWork returns the forks whose deletion would lose work.
func (o *Owner) ListUnmergedWork(ctx context.Context) ([]workspace.Kept, error) {
	_, done, err := o.visit(ctx, core.Root, func() {})
	if err != nil {
		return nil, err
	}
	defer done()
	return o.workspaces().ListUnmergedWork(ctx, workspace.GCOptions{ReleaseSandbox: o.releaseSandbox})
}

// visit returns an agent's desk, or nil, for work outside the core. The owner's
// exit waits for done, since the work may use helpers. look runs on the loop.
func (o *Owner) visit(ctx context.Context, agent core.AgentID, look func()) (d *desk, done func(), err error) {
	over := make(chan struct{})
	d, err = await(ctx, o, func(tell func(*desk)) {
		look()
		o.effects.Go(func() { <-over })
		if a := o.driver.State.Agent(agent); a != nil {
			tell(o.desk(a.ID))
		} else {
			tell(nil)
		}
	})
	if err != nil {
		close(over)
		return nil, nil, err
	}
	return d, func() { close(over) }, nil
}
