// Package userdata checks that a built harness never loses or corrupts a user's files.
//
// It executes seeded random histories in which two runs, their children and a
// simulated user change one project, while processes are killed. Every write is
// made of tokens: lines that are unique in the history. The oracle knows who
// wrote and removed each token, and compares that with the project and the
// forks after each step. It uses only the public interface, and no code of the product.
//
// A seed fixes the steps of a history. The machine decides the timing of the
// steps that race, so a failure of one of those may need several replays.
package userdata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/modeltest/stage"
)

// The invariants.
const (
	// conservation: no operation removes the last copy of the user's bytes or of unmerged work.
	conservation = "conservation"
	// attribution: undo, redo and merge --undo reverse only the change that they name.
	attribution = "attribution"
	// forkIsolation: a fork shows no later change of its parent, and has a consistent repository.
	forkIsolation = "fork-isolation"
	// singleWriter: merges of different runs are serialized, and a killed one is complete or absent.
	singleWriter = "single-writer"
	// wayOut: stop, cancel, discard and rm succeed, and nothing hangs, whatever a child wrote.
	wayOut = "way-out"
	// completeness: an operation does all that it reports, and is refused only for a cause.
	completeness = "completeness"
)

// Invariants lists the names of the invariants.
func Invariants() []string {
	return []string{conservation, attribution, forkIsolation, singleWriter, wayOut, completeness}
}

const (
	// defaultHistoryCount is the count in CI, and the least for which coverage is required.
	defaultHistoryCount = 300
	deepHistoryCount    = 5000
	defaultTimeout      = 90 * time.Second
	// mutantVariable selects a fault in a binary that the mutants check built.
	mutantVariable = "HARNESS_MUTANT"
)

// Config selects the histories. Its zero value is the configuration of CI.
type Config struct {
	HistoryCount int
	FirstSeed    uint64
	Parallelism  int
	Timeout      time.Duration // of one command or tool
	ForkKind     string        // empty for both kinds
	// KeepGoing continues after a violation, and reports the first of each kind.
	KeepGoing bool
	NoShrink  bool
	// ExpectedKinds inverts the check: it passes once each of these is a prefix of the kind of a violation.
	ExpectedKinds []string
}

// failure is a history that violated an invariant.
type failure struct {
	result
	history history
	label   string
	count   int // of the histories with this kind of violation
}

// campaign executes histories, and aggregates their results.
type campaign struct {
	Config
	options check.Options
	environment

	mutex                    sync.Mutex
	executedCount, stepCount int
	markCounts               map[mark]int
	failures                 map[string]*failure // by kind
}

// Run executes the generated histories or, if options.Only is set, the histories that it spells out.
func (config *Config) Run(ctx context.Context, out io.Writer, options check.Options) error {
	histories, labels, err := config.listHistories(options)
	if err != nil {
		return err
	}
	binary, removeBinary, err := stage.Binary(options.Bin)
	if err != nil {
		return err
	}
	defer removeBinary()
	template, err := createTemplate()
	if err != nil {
		return err
	}
	defer template.Close()
	c := &campaign{
		Config: *config, options: options, environment: environment{binary, template.Project, cmp.Or(config.Timeout, defaultTimeout)},
		markCounts: map[mark]int{}, failures: map[string]*failure{},
	}
	if err := c.executeAll(ctx, histories, labels); err != nil {
		return err
	}
	fmt.Fprintf(out, "userdata: %d histories with %d steps; kinds of violation: %d\n", c.executedCount, c.stepCount, len(c.failures))
	if len(c.ExpectedKinds) > 0 {
		return c.reportExpectedKinds(out)
	}
	if len(c.failures) > 0 {
		return c.reportFailures(ctx, out)
	}
	if len(options.Only) > 0 {
		return nil
	}
	return c.reportCoverage(out)
}

func (config *Config) listForkKinds() []string {
	if config.ForkKind == "" {
		return forkKinds
	}
	return []string{config.ForkKind}
}

func (config *Config) listHistories(options check.Options) (histories []history, labels []string, err error) {
	if config.HistoryCount < 0 || config.Parallelism < 0 || config.Timeout < 0 {
		return nil, nil, fmt.Errorf("--histories, --parallel and --timeout must not be negative, got %d, %d and %v",
			config.HistoryCount, config.Parallelism, config.Timeout)
	}
	if config.ForkKind != "" && !slices.Contains(forkKinds, config.ForkKind) {
		return nil, nil, fmt.Errorf("--fork must be one of %q, got %q", forkKinds, config.ForkKind)
	}
	for _, text := range options.Only {
		h, err := parseHistory(text)
		if err != nil {
			return nil, nil, err
		}
		for range max(config.HistoryCount, 1) {
			histories, labels = append(histories, h), append(labels, "the given history")
		}
	}
	if len(histories) > 0 {
		return histories, labels, nil
	}
	count := defaultHistoryCount
	if options.Deep {
		count = deepHistoryCount
	}
	for i := range uint64(cmp.Or(config.HistoryCount, count)) {
		seed := config.FirstSeed + i
		histories, labels = append(histories, generateHistory(seed, config.listForkKinds())), append(labels, fmt.Sprintf("seed %d", seed))
	}
	return histories, labels, nil
}

func (c *campaign) executeAll(ctx context.Context, histories []history, labels []string) error {
	undecided, cancel := context.WithCancel(ctx)
	defer cancel()
	group, groupContext := errgroup.WithContext(undecided)
	// A history often waits for the disk or for a process, so two share each core.
	group.SetLimit(cmp.Or(c.Parallelism, 2*runtime.GOMAXPROCS(0)))
	for i, h := range histories {
		group.Go(func() error {
			if groupContext.Err() != nil {
				return nil
			}
			outcome, err := c.executeHistory(groupContext, h)
			if errors.Is(err, context.Canceled) {
				return nil
			} else if err != nil {
				return fmt.Errorf("%s (%v): %w", labels[i], h, err)
			}
			c.addResult(&failure{result: outcome, history: h, label: labels[i]})
			if c.isDecided() {
				cancel()
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), ctx.Err())
}

// isDecided reports whether further histories cannot change the outcome.
func (c *campaign) isDecided() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.ExpectedKinds) > 0 {
		return len(c.listMissingKinds()) == 0
	}
	return len(c.failures) > 0 && !c.KeepGoing
}

func (c *campaign) listMissingKinds() []string {
	return slices.DeleteFunc(slices.Clone(c.ExpectedKinds), func(prefix string) bool {
		return slices.ContainsFunc(sortKeys(c.failures), func(kind string) bool { return strings.HasPrefix(kind, prefix) })
	})
}

func (c *campaign) addResult(f *failure) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.executedCount++
	c.stepCount += f.stepCount
	for m := range f.marks {
		c.markCounts[m]++
	}
	if f.violation == nil || !c.options.Enforces(f.violation.invariant) {
		return
	}
	f.history.steps = f.history.steps[:f.stepCount]
	kind := f.violation.kind()
	if previous := c.failures[kind]; previous != nil && previous.stepCount <= f.stepCount {
		f = previous
	} else if previous != nil {
		f.count = previous.count
	}
	f.count++
	c.failures[kind] = f
}

func (c *campaign) reportExpectedKinds(out io.Writer) error {
	for _, kind := range sortKeys(c.failures) {
		f := c.failures[kind]
		fmt.Fprintf(out, "%5d  %-48s %s\n", f.count, kind, f.label)
	}
	if missing := c.listMissingKinds(); len(missing) > 0 {
		return fmt.Errorf("%d histories found no violation of the kinds %q", c.executedCount, missing)
	}
	return nil
}

func (c *campaign) reportFailures(ctx context.Context, out io.Writer) error {
	kinds := sortKeys(c.failures)
	if !c.NoShrink && len(c.options.Only) == 0 {
		check.Each(kinds, func(kind string) bool { return c.shrinkFailure(ctx, c.failures[kind]) })
	}
	binaryFlag := ""
	if c.options.Bin != "" {
		binaryFlag = " --bin " + quote(c.options.Bin)
	}
	for _, kind := range kinds {
		f := c.failures[kind]
		fmt.Fprintf(out, "\n%s (histories: %d), in %s:\n%s\n%.2000s\nReplay: go run ./cmd/checker userdata%s --only %s\n",
			kind, f.count, f.label, strings.Join(f.trace, "\n"), f.violation.detail, binaryFlag, quote(f.history.String()))
	}
	first := c.failures[kinds[0]].violation
	return &check.Violation{Invariant: first.invariant, Detail: fmt.Sprintf("%s: %.500s", first.symptom, first.detail)}
}

// shrinkFailure replaces f's history with a minimal one that has the same kind
// of violation, and reports whether it is shorter.
func (c *campaign) shrinkFailure(ctx context.Context, f *failure) bool {
	if f.violation.symptom == "timeout" { // each attempt would take the whole timeout
		return false
	}
	initialCount := len(f.history.steps)
	f.history = shrinkHistory(f.history, func(candidate history) bool {
		if ctx.Err() != nil {
			return false
		}
		outcome, err := c.executeHistory(ctx, candidate)
		if err != nil || outcome.violation == nil || outcome.violation.kind() != f.violation.kind() {
			return false
		}
		f.result = outcome
		return true
	})
	return len(f.history.steps) < initialCount
}

func (c *campaign) reportCoverage(out io.Writer) error {
	var missing []mark
	for _, m := range listRequiredMarks(c.listForkKinds()) {
		fmt.Fprintf(out, "%5d  %s\n", c.markCounts[m], m)
		if c.markCounts[m] == 0 {
			missing = append(missing, m)
		}
	}
	if len(missing) > 0 && c.executedCount >= defaultHistoryCount {
		return fmt.Errorf("none of %d histories reached %q", c.executedCount, missing)
	}
	return nil
}
