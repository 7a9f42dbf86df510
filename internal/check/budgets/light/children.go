package light

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
)

// delegate scripts a root that spawns n children in one reply and waits for
// all of them in the next, and children that each run one command.
func delegate(r *rig.Rig, n int) {
	r.Calls = func(agent core.AgentID, replies int) (calls []core.Call) {
		switch {
		case agent != core.Root && replies == 0:
			calls = append(calls, core.Call{Tool: "bash", Action: core.Run})
		case agent == core.Root && replies == 0:
			for _, name := range rig.Names(n) {
				calls = append(calls, core.Call{Tool: "spawn", Action: core.SpawnChild, Brief: core.Brief{Name: name, Task: r.Stage("work")}})
			}
		case agent == core.Root && replies == 1:
			calls = append(calls, core.Call{Tool: "wait", Action: core.WaitChild, Targets: rig.Names(n)})
		}
		return calls
	}
}

// park takes a delegating run to where each child has one effect of a kind in flight.
func park(r *rig.Rig, n int, kind core.EffectKind) {
	delegate(r, n)
	r.Hold = func(e core.Effect) bool { return e.Kind == kind && e.Op.Agent != core.Root }
	r.Tell(core.Start{}, r.Message(core.Root, 0))
	r.Expect(len(r.Held) == n && r.View(core.Root).Doing == "wait", "the root waits for all its children")
}

// admitByCalls measures from a reply with n spawn calls until their results can be published.
func admitByCalls(r *rig.Rig, n int) (work budgets.Ledger, snapshots int) {
	delegate(r, n)
	r.Hold = rig.Kinds(core.DoAsk)
	r.Tell(core.Start{}, r.Message(core.Root, 0))
	r.Hold = func(e core.Effect) bool {
		if e.Kind == core.DoFork {
			snapshots++
		}
		return e.Kind == core.DoPublish
	}
	work = r.Measure(func() { r.Release(1) })
	r.Expect(len(r.Held) == n+1, "every child is admitted")
	return work, snapshots
}

func admission(_ context.Context, dir string, s *judge.Sheet) error {
	model, client := rig.New(filepath.Join(dir, "model"), unlimited), rig.New(filepath.Join(dir, "client"), unlimited)
	byCall, _ := admitByCalls(model, 1)
	byClient := client.Measure(func() { client.Tell(client.Spawns(1, "work")...) })
	client.Expect(client.Replies["c0000"].Code == core.OK, "the child is admitted")
	for _, r := range []judge.Reading{exact(s, "by a model, with its reply", byCall), exact(s, "by a client", byClient)} {
		s.AtMost(r, budgets.Records, 4)
		s.AtMost(r, budgets.Syncs, 3)
	}
	return errors.Join(model.Close(), client.Close())
}

func siblings(_ context.Context, dir string, s *judge.Sheet) error {
	_, _, err := atSizes(dir, unlimited, 32, 320, func(r *rig.Rig, n int) judge.Reading {
		work, snapshots := admitByCalls(r, n)
		reading := exact(s, fmt.Sprint(n, " children"), work)
		s.AtMost(reading, budgets.Syncs, 3)
		s.AtMost(reading, budgets.Records, int64(4*n))
		s.Require(snapshots == 1, "%d children took %d snapshots", n, snapshots)
		return reading
	})
	return err
}

func completions(_ context.Context, dir string, s *judge.Sheet) error {
	var errs error
	for _, label := range []string{"completions", "completions beside a paused agent"} {
		small, large, err := atSizes(filepath.Join(dir, label), unlimited, 32, 320, func(r *rig.Rig, n int) cost {
			if label != "completions" {
				r.Tell(core.Spawn{ID: "spawn", Parent: core.Root, Origin: core.Manual, Brief: core.Brief{Name: "other"}})
				r.Tell(core.Control{ID: "pause", Agent: "other", Verb: core.VerbPause})
				r.Expect(r.View("other").State == core.StatusPaused, "an agent is paused")
			}
			return note(s, fmt.Sprint(n, " ", label), fold(r, n))
		})
		tenfold(s, small, large)
		errs = errors.Join(errs, err)
	}
	return errs
}

// fold measures n children settling one at a time under their parent's wait.
func fold(r *rig.Rig, n int) budgets.Ledger {
	park(r, n, core.DoDrain)
	r.Hold = rig.Kinds(core.DoPublish)
	work := r.Measure(func() {
		for range n {
			r.Release(1)
		}
	})
	r.Expect(len(r.Held) == 1, "the wait has returned")
	return work
}

func scheduledPrompts(_ context.Context, dir string, s *judge.Sheet) error {
	const permits = 2
	_, _, err := atSizes(dir, permits, 10, 100, func(r *rig.Rig, n int) judge.Reading {
		r.Tell(r.Spawns(n, strings.Repeat("p", 8<<10))...)
		r.Reopen()
		r.Hold = rig.Kinds(core.DoAsk)
		reading := s.Exact(fmt.Sprint(n, " children, 2 permits"), r.Measure(func() { r.Tell(core.Start{}) }), budgets.Reads, budgets.BytesRead)
		r.Expect(len(r.Held) == permits, "every permit is in use")
		s.AtMost(reading, budgets.Reads, permits)
		return reading
	})
	return err
}

func waitResult(_ context.Context, dir string, s *judge.Sheet) error {
	_, _, err := atSizes(dir, unlimited, 10, 100, func(r *rig.Rig, n int) judge.Reading {
		r.Answer = strings.Repeat("a", 16<<10)
		park(r, n, core.DoDrain)
		r.Hold = rig.Kinds(core.DoAsk)
		work := r.Measure(func() { r.Release(n) })
		r.Expect(work[budgets.Reads] > 0, "the wait returns some answers inline")
		reading := s.Exact(fmt.Sprint(n, " answers of 16 KiB"), work, budgets.Reads, budgets.BytesRead)
		s.AtMost(reading, budgets.BytesRead, 128<<10)
		return reading
	})
	return err
}

func spawnMany(_ context.Context, dir string, s *judge.Sheet) error {
	small, large, err := atSizes(dir, 10, 100, 1000, func(r *rig.Rig, n int) cost {
		delegate(r, n)
		work := r.Measure(func() { r.Tell(core.Start{}, r.Message(core.Root, 0)) })
		root := r.View(core.Root)
		r.Expect(root.Settled && root.Delivered == n+1, "the root has every child's answer")
		checkpoints := s.Exact(fmt.Sprint(n, " children, checkpoints"), work, budgets.BytesEncoded)
		s.AtMost(checkpoints, budgets.BytesEncoded, 2*work[budgets.BytesCopied])
		return note(s, fmt.Sprint(n, " children"), work)
	})
	tenfold(s, small, large)
	return err
}

func stopMany(_ context.Context, dir string, s *judge.Sheet) error {
	stop := func(r *rig.Rig, n int, drain func()) budgets.Ledger {
		park(r, n, core.DoRun)
		work := r.Measure(func() {
			r.Hold = rig.Kinds(core.DoDrain)
			r.Tell(core.Control{ID: "stop", Agent: core.Root, Verb: core.VerbStop})
			r.Release(n)
			drain()
		})
		r.Expect(r.Replies["stop"].Code == core.OK, "the Stop has settled")
		return work
	}
	small, large, err := atSizes(filepath.Join(dir, "apart"), unlimited, 100, 1000, func(r *rig.Rig, n int) cost {
		return note(s, fmt.Sprint(n, " children, drained one at a time"), stop(r, n, r.ReleaseEach))
	})
	tenfold(s, small, large)
	r := rig.New(filepath.Join(dir, "together"), unlimited)
	work := stop(r, 100, func() { r.Release(100); r.ReleaseEach() })
	// Each command's result is a sync of its own history.
	s.AtMost(exact(s, "100 children, drained together", work), budgets.Syncs, 100+4)
	return errors.Join(err, r.Close())
}
