// Package crash is the command "checker crash": the production storage code,
// on every image that two crashes can leave.
package crash

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/sim/crashcut"
)

// leastImages is how many distinct images a full run must cover.
const leastImages = 100_000

// Invariants lists the names that [check.Options.Off] takes.
func Invariants() []string { return crashcut.Invariants() }

// Scenarios lists the names that [check.Options.Only] takes.
func Scenarios() []string {
	var names []string
	for _, scenario := range crashcut.Scenarios() {
		names = append(names, scenario.Name)
	}
	return names
}

// Run covers the selected scenarios, and prints a line for each.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	config := crashcut.Config{Depth: crashcut.Standard, Off: opts.Off}
	if opts.Deep {
		config.Depth = crashcut.Deep
	}
	scenarios := slices.DeleteFunc(crashcut.Scenarios(), func(s crashcut.Scenario) bool { return !opts.Selects(s.Name) })
	if len(scenarios) == 0 {
		return fmt.Errorf("crash: no scenario is named %s; there are %s", strings.Join(opts.Only, " or "), strings.Join(Scenarios(), ", "))
	}
	images := map[[16]byte]struct{}{}
	type result struct {
		report crashcut.Report
		err    error
	}
	results := check.Each(scenarios, func(s crashcut.Scenario) (r result) {
		r.report, r.err = s.Run(ctx, config)
		return r
	})
	for i, scenario := range scenarios {
		report, err := results[i].report, results[i].err
		if v, ok := errors.AsType[*crashcut.Violation](err); ok {
			return &check.Violation{Invariant: v.Invariant, Detail: scenario.Name + ": " + v.Detail}
		}
		if err != nil {
			return fmt.Errorf("crash: %w", err)
		}
		fmt.Fprintf(out, "%-23s %7d images %7d recoveries %6d failed calls  (%s)\n",
			scenario.Name, len(report.Images), report.Recoveries, report.Failures, report.Bounds)
		maps.Copy(images, report.Images)
	}
	fmt.Fprintf(out, "crash: %d distinct images in %d scenarios\n", len(images), len(scenarios))
	if len(opts.Only)+len(opts.Off) == 0 && len(images) < leastImages {
		return fmt.Errorf("crash: covered %d images, and a full run must cover %d", len(images), leastImages)
	}
	return nil
}
