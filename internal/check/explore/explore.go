// Package explore tries every schedule of small scenarios on the real core and
// the real driver, and has package spec judge each step.
//
// A scenario passes when all its states were visited without a breach, no
// schedule goes on for ever, it reached each situation that it is for, and it
// has as many states as counts.txt says. A changed count means that behaviour
// changed: look at why, and then record it with
//
//	go test ./internal/check/explore -run TestCounts -update
package explore

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/spec"
)

// committed has a line for each scenario: its name and its number of states.
//
//go:embed counts.txt
var committed string

// committedStates returns a scenario's recorded number of states, or 0.
func committedStates(name string) (states int) {
	for line := range strings.Lines(committed) {
		if count, ok := strings.CutPrefix(line, name+" "); ok {
			_, _ = fmt.Sscan(count, &states) // a bad line leaves 0, which no scenario has
		}
	}
	return states
}

// outcome is what one search came to.
type outcome struct {
	states, transitions, ends int
	missed                    []string // required marks that no schedule reached
	broken                    *counterexample
	err                       error
}

// Run explores the scenarios that opts selects, and prints a line for each. It
// writes the first counterexample to a file that [Replay] takes.
//
// With opts.Deep each scenario has one more crash. State counts are compared
// only under the zero Options, and required marks only with every invariant on.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	scenarios, err := selected(opts)
	if err != nil {
		return err
	}
	var total outcome
	var failures []error
	for i, o := range exploreAll(ctx, scenarios, opts) {
		s := scenarios[i]
		if o.broken != nil {
			return report(out, s, opts, o.broken)
		}
		if errors.Is(o.err, errOvertaken) {
			continue
		}
		if o.err != nil {
			return o.err
		}
		fmt.Fprintf(out, "%-28s %8d states %9d transitions %5d ends  %s\n", s.Name, o.states, o.transitions, o.ends, bounds(s))
		total.states, total.transitions = total.states+o.states, total.transitions+o.transitions
		failures = append(failures, o.vacuous(s, opts))
	}
	fmt.Fprintf(out, "explore: %d scenarios exhausted: %d states, %d transitions\n", len(scenarios), total.states, total.transitions)
	return errors.Join(failures...)
}

func selected(opts check.Options) ([]*sim.Scenario, error) {
	all := Scenarios()
	for _, name := range opts.Only {
		if !slices.ContainsFunc(all, func(s *sim.Scenario) bool { return s.Name == name }) {
			return nil, fmt.Errorf("there is no scenario %q to explore", name)
		}
	}
	all = slices.DeleteFunc(all, func(s *sim.Scenario) bool { return !opts.Selects(s.Name) })
	for _, s := range all {
		if opts.Deep {
			s.Crashes++
		}
	}
	return all, nil
}

var errOvertaken = errors.New("another scenario has a counterexample")

// exploreAll gives each core one scenario at a time, the largest first.
func exploreAll(ctx context.Context, scenarios []*sim.Scenario, opts check.Options) []outcome {
	// Nearly every world is garbage at once, and the live heap is small.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	order := bySize(scenarios)
	slices.Reverse(order)
	found := check.Each(order, func(s *sim.Scenario) outcome {
		o := exploreOne(ctx, s, opts)
		if o.broken != nil {
			cancel(errOvertaken)
		}
		return o
	})
	outcomes := make([]outcome, len(scenarios))
	for i, s := range scenarios {
		outcomes[i] = found[slices.Index(order, s)]
	}
	return outcomes
}

// bySize returns the scenarios in order of their committed counts.
func bySize(scenarios []*sim.Scenario) []*sim.Scenario {
	return slices.SortedStableFunc(slices.Values(scenarios), func(a, b *sim.Scenario) int {
		return committedStates(a.Name) - committedStates(b.Name)
	})
}

func exploreOne(ctx context.Context, scenario *sim.Scenario, opts check.Options) outcome {
	s := search{scenario: scenario, opts: opts}
	broken, err := s.explore(ctx)
	missed := slices.DeleteFunc(slices.Clone(scenario.Sometimes), func(mark string) bool { return s.marks[mark] })
	return outcome{len(s.nodes), len(s.edges), s.ends, missed, broken, err}
}

// vacuous says why a search without a breach proves less than it is meant to.
func (o outcome) vacuous(s *sim.Scenario, opts check.Options) error {
	switch want := committedStates(s.Name); {
	case len(opts.Off) > 0:
		return nil
	case len(o.missed) > 0:
		return fmt.Errorf("%s never reached: %s", s.Name, strings.Join(o.missed, "; "))
	case o.states != want && len(opts.Only) == 0 && !opts.Deep:
		return fmt.Errorf("%s has %d states, and counts.txt says %d", s.Name, o.states, want)
	default:
		return nil
	}
}

func bounds(s *sim.Scenario) string {
	requests := 0
	for _, client := range s.Clients {
		requests += len(client)
	}
	return fmt.Sprintf("crashes=%d takeovers=%d faults=%d clients=%d requests=%d",
		s.Crashes, s.Takeovers, s.Faults, len(s.Clients), requests)
}

func violation(b *spec.Breach) error {
	return &check.Violation{Invariant: string(b.Invariant), Detail: b.Detail}
}
