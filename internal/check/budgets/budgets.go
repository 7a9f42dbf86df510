// Package budgets is the command "checker budgets": it counts the work of
// production code, at a small size and a large one, and holds each count to a
// bound and to a committed receipt.
//
// Some budgets start an owner, so a program that runs them calls sandbox.Main
// first. Allocations are counted for the whole process, so nothing else may
// run in it meanwhile.
//
// After a change in cost that is meant, write the receipts again with
//
//	go test ./internal/check/budgets -run TestBudgets -record
package budgets

import (
	"context"
	"io"

	"github.com/harness/harness/budgets/receipts"
	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/light"
)

func all() []judge.Budget {
	return append(light.Budgets(), []judge.Budget{
		{Name: "listing", Measure: listing, Bound: "an owner's listing reads nothing, and is as long for 8 KiB prompts as for 1-byte ones"},
		{Name: "lifecycle-read", Measure: lifecycleRead, Bound: "asking an owner how an agent stands reads its latest result alone, after 32 turns as after one"},
		{Name: "owner-steps", Measure: ownerSteps, Bound: "an owner never reads back a history that it has in memory, and syncs it twice a step"},
		{Name: "owner-archive", Measure: ownerArchive, Bound: "an owner's Stop, admission and resume never touch an archive, of 1 GiB (a sparse file) or 1 KiB"},
		{Name: "request", Measure: request, Bound: "a step encodes its new rows alone, on each API, after 1,000 steps as after 10"},
		{Name: "edit", Measure: edit, Bound: "an edit reads and writes its file once, hashes it twice, and takes 2 syncs"},
		{Name: "fork-syncs", Measure: forkSyncs, Bound: "32 overlay forks of one snapshot take the syncs of one"},
		{Name: "diff-and-merge", Measure: diffAndMerge, Bound: "diff and merge of an overlay fork cost by the size of the change, not of the project"},
		{Name: "allowances", Measure: allowances, Bound: "a job past its allowance is refused by the counter's name, before it does the work"},
	}...)
}

// Invariants lists the budgets: the names that [check.Options.Off] takes.
func Invariants() []string { return judge.Names(all()) }

// Scenarios lists the names that [check.Options.Only] takes, which are the same.
func Scenarios() []string { return Invariants() }

// Run measures the selected budgets, and prints their readings.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	return judge.Check(ctx, out, opts, all(), receipts.Files())
}

// Record writes every receipt again into a folder, which in a checkout is
// [receipts.Dir]. It is for a person who means to change a cost, never for CI.
func Record(ctx context.Context, out io.Writer, dir string) error {
	return judge.Record(ctx, out, all(), dir)
}
