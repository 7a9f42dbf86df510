package client

import (
	"fmt"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// offline answers from the journal, and changes nothing. A wait that is not
// over is stalled, since nobody is there to finish the work.
func (c *Client) offline(req wire.Request) (wire.Response, error) {
	if req.Op != wire.List && c.Run.Owned() {
		return wire.Response{}, home.ErrOwned
	}
	view, err := journal.Load(disk.OS{}, c.Run.Dir())
	if err != nil {
		return wire.Response{}, c.Run.Explain(err)
	}
	resp := wire.Response{Code: core.OK}
	if req.Op != wire.Wait {
		resp.Views, req.Agents = view.State.Views(), []core.AgentID{core.Root}
	}
	if req.Op == wire.List {
		return resp, nil
	}
	for _, id := range req.Agents {
		if view.State.Agent(id) == nil {
			return wire.Response{Code: core.NotFound, Text: fmt.Sprintf("there is no agent %.200q in this run", id)}, nil
		}
	}
	seen, over := view.State.Sight(req.Agents, req.Any)
	if !over {
		resp.Code, resp.Text = wire.Stalled, "the work is unfinished and the run has no owner; go on with: harness resume"
	}
	resp.Seen, err = volume.Sightings(view.Read, seen)
	return resp, err
}
