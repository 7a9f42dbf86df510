// Package check holds what the commands of checker share. Each command is a
// package below this one, with the function
//
//	func Run(ctx context.Context, out io.Writer, opts check.Options) error
//
// which prints what it covered. It returns a [*Violation] when a promise is
// broken, and another error when it could not check, or checked nothing.
package check

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Options adjusts one check.
type Options struct {
	Deep bool     // go past the bounds that CI uses
	Only []string // the scenarios to run; all of them when empty
	Off  []string // the invariants to switch off
	Bin  string   // a built harness; if empty, one is built from the source
}

// Selects reports whether a scenario is to be run.
func (o Options) Selects(scenario string) bool {
	return len(o.Only) == 0 || slices.Contains(o.Only, scenario)
}

// Enforces reports whether an invariant is switched on.
func (o Options) Enforces(invariant string) bool {
	return !slices.Contains(o.Off, invariant)
}

// Violation is a broken promise.
type Violation struct {
	Invariant string
	Detail    string
}

func (v *Violation) Error() string {
	return "violated " + v.Invariant + ": " + v.Detail
}

// Each calls do on every item, in order and one on each core at a time, and returns the results.
func Each[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(items); i = int(taken.Add(1)) - 1 {
				results[i] = do(items[i])
			}
		})
	}
	workers.Wait()
	return results
}
