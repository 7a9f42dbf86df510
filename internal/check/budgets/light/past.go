package light

import (
	"context"
	"errors"
	"fmt"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
)

// takeSteps has the root run one command a reply, and leaves its next request held.
func takeSteps(r *rig.Rig, n int) {
	r.Calls = func(core.AgentID, int) []core.Call { return []core.Call{{Tool: "bash", Action: core.Run}} }
	r.Hold = rig.Kinds(core.DoAsk)
	r.Tell(core.Start{}, r.Message(core.Root, 0))
	for range n {
		r.Release(1)
	}
}

func step(_ context.Context, dir string, s *judge.Sheet) error {
	early, late, err := atSizes(dir, unlimited, 10, 1000, func(r *rig.Rig, n int) cost {
		all := exact(s, fmt.Sprint("the first ", n, " steps"), r.Measure(func() { takeSteps(r, n) }))
		s.AtMost(all, budgets.Syncs, int64(4*n+n/100+10))
		// The least of several, since any one step may pay for a checkpoint,
		// or for a buffer that the collector took.
		least := r.Measure(func() { r.Release(1) })
		for range 20 {
			for c, count := range r.Measure(func() { r.Release(1) }) {
				least[c] = min(least[c], count)
			}
		}
		return note(s, fmt.Sprint("one step after ", n), least)
	})
	s.Within(1, early.charged, late.charged)
	s.Within(1, early.allocations, late.allocations)
	s.Within(1, early.heap, late.heap)
	return err
}

func reopen(_ context.Context, dir string, s *judge.Sheet) error {
	_, _, err := atSizes(dir, unlimited, 600, 6000, func(r *rig.Rig, n int) judge.Reading {
		takeSteps(r, n)
		reading := exact(s, fmt.Sprint("after ", n, " steps"), r.Measure(r.Reopen))
		r.Expect(r.View(core.Root).Rows == int64(1+2*n), "every step is recovered")
		s.AtMost(reading, budgets.BytesRead, (256+4)<<10)
		return reading
	})
	return err
}

func archive(_ context.Context, dir string, s *judge.Sheet) error {
	var errs error
	small, large, err := atSizes(dir, unlimited, 1<<10, 1<<30, func(r *rig.Rig, size int) (readings []judge.Reading) {
		reset := func(n int) {
			message := r.Message(core.Root, n)
			message.Reset = true
			r.Tell(message)
		}
		r.Tell(core.Start{}, r.Message(core.Root, 0))
		reset(1)
		errs = errors.Join(errs, rig.Age(r.AgentDir(core.Root), int64(size)))
		measure := func(job string, events ...core.Event) {
			readings = append(readings, exact(s, fmt.Sprintf("%s, %d bytes archived", job, size), r.Measure(func() {
				r.Reopen()
				r.Tell(events...)
			})))
		}
		measure("Stop", core.Control{ID: "stop", Agent: core.Root, Verb: core.VerbStop})
		measure("admission", core.Spawn{ID: "spawn", Parent: core.Root, Origin: core.Manual, Brief: core.Brief{Name: "a"}})
		measure("a message", core.Send{Agent: core.Root, Name: "held", Origin: core.Manual})
		measure("resume", core.Control{ID: "resume", Agent: core.Root, Verb: core.VerbResume}, core.Start{})
		readings = append(readings, exact(s, fmt.Sprintf("reset, %d bytes archived", size), r.Measure(func() { reset(2) })))
		root := r.View(core.Root)
		r.Expect(root.Turns == 4 && root.State == core.StatusRunning, "the root has worked again after its Stop")
		return readings
	})
	for i := range small {
		s.Within(1, small[i], large[i])
	}
	return errors.Join(errs, err)
}
