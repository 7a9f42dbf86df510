// Package light is the budgets of the core, the journal and the histories. It
// links no network or sandbox code, so a program that needs only these builds fast.
package light

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/budgets/receipts"
	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
)

// Budgets lists this package's budgets.
func Budgets() []judge.Budget {
	return []judge.Budget{
		{Name: "admission", Measure: admission, Bound: "admitting a child takes at most 4 records, and 3 syncs of the two logs"},
		{Name: "siblings", Measure: siblings, Bound: "32 children in one reply take one snapshot, and the syncs of one child"},
		{Name: "staged-inputs", Measure: stagedInputs, Bound: "inputs that arrive together, or during one sync, share one sync"},
		{Name: "delivery", Measure: delivery, Bound: "a request and N messages, with a reopen after each, cost N+1 deliveries"},
		{Name: "completions", Measure: completions, Bound: "a wait folds N completions, one at a time, in work proportional to N"},
		{Name: "scheduled-prompts", Measure: scheduledPrompts, Bound: "only the children that hold a permit have their prompts read"},
		{Name: "wait-result", Measure: waitResult, Bound: "a wait reads at most its allowance of 128 KiB, however many answers it returns"},
		{Name: "step", Measure: step, Bound: "a step costs the same after 1,000 steps as after 10"},
		{Name: "reopen", Measure: reopen, Bound: "reopening reads a checkpoint and at most 256 KiB of journal, however many steps came before"},
		{Name: "archive", Measure: archive, Bound: "Stop, admission, resume and reset cost the same with 1 GiB archived (a sparse file) as with 1 KiB"},
		{Name: "spawn-many", Measure: spawnMany, Bound: "spawning children and running each to its answer is proportional to their number; checkpoints write at most twice what the logs do"},
		{Name: "stop-many", Measure: stopMany, Bound: "a Stop is proportional to the children that it covers, and those that end together share syncs"},
	}
}

// Run is "checker budgets" for this package's budgets alone.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	return judge.Check(ctx, out, opts, Budgets(), receipts.Files())
}

// unlimited is more permits than any budget has agents.
const unlimited = 10_000

// atSizes makes a run for each size, and returns what job gives for each.
func atSizes[T any](dir string, parallel int, small, large int, job func(r *rig.Rig, n int) T) (T, T, error) {
	var errs error
	at := func(n int) T {
		r := rig.New(filepath.Join(dir, fmt.Sprint(n)), parallel)
		result := job(r, n)
		errs = errors.Join(errs, r.Close())
		return result
	}
	first, second := at(small), at(large)
	return first, second, errs
}

// cost is one job as the ledger counts it, and as the runtime does. The second
// shows work that nobody charged for.
type cost struct{ charged, allocations, heap judge.Reading }

func note(s *judge.Sheet, label string, work budgets.Ledger) cost {
	return cost{
		charged:     exact(s, label, work),
		allocations: s.Varying(label, work, budgets.Allocations),
		heap:        s.Varying(label, work, budgets.PeakBytes),
	}
}

func exact(s *judge.Sheet, label string, work budgets.Ledger) judge.Reading {
	return s.Exact(label, work, budgets.Items, budgets.Records, budgets.Syncs, budgets.Reads, budgets.BytesRead, budgets.BytesCopied)
}

// tenfold bounds a job ten times the size. A long list grows in smaller steps
// than a short one, and so allocates up to 2.5 times as much for each element.
func tenfold(s *judge.Sheet, small, large cost) {
	s.Within(10, small.charged, large.charged)
	s.Within(10, small.allocations, large.allocations)
	s.Within(25, small.heap, large.heap)
}
