package command

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/check/budgets"
	"github.com/harness/harness/internal/check/conform"
	"github.com/harness/harness/internal/check/crash"
	"github.com/harness/harness/internal/check/explore"
	"github.com/harness/harness/internal/check/fuzzing"
	"github.com/harness/harness/internal/check/linearize"
	"github.com/harness/harness/internal/check/mutants"
	"github.com/harness/harness/internal/check/purity"
	"github.com/harness/harness/sim/workcut"
	"github.com/harness/harness/spec"
)

// kind is one kind of check.
type kind struct {
	name, short string
	run         func(context.Context, io.Writer, check.Options) error
	invariants  []string // each must have a mutant
	takesBin    bool
	addFlags    func(*cobra.Command) // nil if it has no flags of its own
}

// kinds lists the checks in the order that "all" runs them: the quickest first.
func kinds() []kind {
	var rules []string
	for _, invariant := range spec.Invariants() {
		rules = append(rules, string(invariant))
	}
	return []kind{
		{name: "purity", short: "Keep I/O, clocks and map order out of the core, and enforce the import table", run: purity.Run},
		{name: "budgets", short: "Compare counted work with its bounds and committed receipts", run: budgets.Run, invariants: budgets.Invariants()},
		{name: "conform", short: "Run end-to-end scenarios against a built harness", run: conform.Run, takesBin: true},
		{name: "crash", short: "Recover the two logs from every crash image", run: crash.Run, invariants: crash.Invariants()},
		{name: "cuts", short: "Cut snapshots, merges and undo at every step, and repeat them", run: workcut.Run, invariants: workcut.Invariants()},
		{name: "linearize", short: "Find one order for what concurrent clients were told", run: linearize.Run, invariants: linearize.Invariants(), takesBin: true},
		{name: "explore", short: "Try every schedule of small scenarios on the core and its driver", run: explore.Run, invariants: rules},
		{name: "fuzz", short: "Fuzz every parser, with two engines", run: fuzzing.Run, invariants: fuzzing.Invariants()},
		newUserdataKind(),
		{name: "mutants", short: "Show that each invariant catches a planted fault", run: runMutants},
	}
}

func runMutants(ctx context.Context, out io.Writer, opts check.Options) error {
	invariants := map[string][]string{}
	for _, k := range kinds() {
		invariants[k.name] = k.invariants
	}
	return mutants.Run(ctx, out, opts, invariants)
}
