package sim

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/sim/canon"
	"github.com/harness/harness/spec"
)

type keys struct {
	world   canon.Encoder[World]
	durable canon.Encoder[core.State] // the part that a journal holds
	model   canon.Encoder[spec.Run]
}

// compileKeys lists everything that a key leaves out.
//
// Counts of work decide nothing. The numbers of effects only tell effects
// apart, and an agent has at most one of each kind in flight, so worlds that
// differ in those numbers alone have the same futures. A journal stands in the
// key by its own.
func compileKeys() keys {
	work := canon.Skip[core.State]("Work")
	return keys{
		world: canon.For[World](
			work, canon.Skip[core.Activity]("Ops"), canon.Presence[core.Op]("N"), canon.Presence[core.OpID]("N"),
			canon.Skip[World]("setting"), canon.Skip[journal]("state"), canon.Skip[journal]("model"),
		),
		durable: canon.For[core.State](work, canon.Skip[core.State]("Live"), canon.Skip[core.Agent]("Live")),
		model:   canon.For[spec.Run](),
	}
}

// Key identifies the world's state, whatever schedule led to it.
func (w *World) Key() canon.Key {
	w.buffer = w.keys.world.Append(w.buffer[:0], w)
	return canon.Sum(w.buffer)
}

func (s *setting) durableKey(state *core.State) canon.Key {
	s.buffer = s.keys.durable.Append(s.buffer[:0], state)
	return canon.Sum(s.buffer)
}

func (s *setting) modelKey(model *spec.Run) canon.Key {
	s.buffer = s.keys.model.Append(s.buffer[:0], model)
	return canon.Sum(s.buffer)
}
