package light

import (
	"context"
	"fmt"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
)

func stagedInputs(_ context.Context, dir string, s *judge.Sheet) error {
	_, _, err := atSizes(dir, unlimited, 10, 100, func(r *rig.Rig, n int) judge.Reading {
		together := exact(s, fmt.Sprint(n, " together, and a refused one among them"), r.Measure(func() {
			var events []core.Event
			for i := range n {
				if events = append(events, r.Message(core.Root, i)); i == n/2 {
					events = append(events, r.Message("nobody", i))
				}
			}
			r.Tell(events...)
		}))
		s.AtMost(together, budgets.Syncs, 1)

		r.Hold = rig.Kinds(core.DoSync)
		r.Tell(r.Message(core.Root, n))
		during := exact(s, fmt.Sprint(n, " during a sync, with that sync"), r.Measure(func() {
			for i := range n {
				r.Tell(r.Message(core.Root, n+1+i))
			}
			r.ReleaseEach()
		}))
		s.AtMost(during, budgets.Syncs, 2)
		r.Expect(r.View(core.Root).Inputs == 2*n+1 && len(r.Replies) == 2*n+2, "every input is answered")
		return during
	})
	return err
}

func delivery(_ context.Context, dir string, s *judge.Sheet) error {
	small, large, err := atSizes(dir, unlimited, 10, 100, func(r *rig.Rig, n int) judge.Reading {
		var work budgets.Ledger
		for i := range n + 1 {
			work.Add(r.Measure(func() { r.Tell(core.Start{}, r.Message(core.Root, i)) }))
			r.Reopen()
		}
		r.Tell(core.Start{})
		s.Exact(fmt.Sprint(n, " messages, inputs delivered"), budgets.Ledger{budgets.Items: r.Delivered}, budgets.Items)
		s.Require(r.Delivered == int64(n+1), "%d messages took %d deliveries", n, r.Delivered)
		return s.Exact(fmt.Sprint(n, " messages, without the reopening"), work, budgets.Items, budgets.Records, budgets.Syncs, budgets.BytesCopied)
	})
	s.Within(10, small, large)
	return err
}
