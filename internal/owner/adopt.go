package owner

import (
	"context"
	"errors"
	"iter"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/wire"
)

// Adopt gives an idle agent a new context, for an import or a repair. The older
// rows, which may be nil, go to the archive after those that it has. The owner
// must be passive and private, so that nothing else writes the history.
func (o *Owner) Adopt(ctx context.Context, agent core.AgentID, older iter.Seq2[history.Row, error], rows []history.Row) error {
	var seat *core.Seat
	d, err := await(ctx, o, func(tell func(*desk)) {
		seat = o.driver.State.Seat(o.driver.State.Agent(agent))
		tell(o.desk(agent))
	})
	if err != nil {
		return err
	}
	growth, err := d.rewrite(seat, older, rows)
	if err != nil {
		return err
	}
	id := core.RequestID(wire.NewID())
	reply, err := await(ctx, o, func(tell func(core.Reply)) {
		o.expect(id, tell)
		o.batch = append(o.batch, core.Adopt{ID: id, Agent: agent, Growth: growth})
	})
	if err == nil && reply.Code != core.OK {
		err = errors.New(reply.Text)
	}
	if err == nil {
		d.rotate(&core.Seat{Start: growth.Start})
	}
	return err
}

func (d *desk) rewrite(seat *core.Seat, older iter.Seq2[history.Row, error], rows []history.Row) (core.Growth, error) {
	t, err := d.seatAt(seat)
	if err != nil {
		return core.Growth{}, err
	}
	defer t.Unlock()
	archive := t.store.Batches(seat.End)
	if older != nil {
		for row, err := range older {
			if err = errors.Join(err, archive.Add(row)); err != nil {
				return core.Growth{}, err
			}
		}
	}
	if err := archive.Flush(); err != nil {
		return core.Growth{}, err
	}
	fresh := []history.Row{{Kind: history.Boundary, Cause: history.Compaction}}
	if len(rows) > 0 {
		fresh = append(append(fresh, d.setupRow(seat)), rows...)
	}
	return d.write(t, &core.Seat{End: archive.End()}, fresh...)
}
