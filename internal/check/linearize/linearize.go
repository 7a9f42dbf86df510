// Package linearize gathers histories of concurrent clients, from random
// simulations and from a built harness whose owner is killed, and has package
// linearizability judge each.
package linearize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/modeltest/stage"
	lin "github.com/harness/harness/linearizability"
)

// Linearizable is the invariant: one order of the requests, which keeps each
// between its sending and its answer, explains every answer.
const Linearizable = "linearizable"

// Invariants lists the invariants of this check.
func Invariants() []string { return []string{Linearizable} }

const (
	searchLimit = time.Minute // for one history; reaching it is a failure
	deepFactor  = 20
	maxRounds   = 3
)

// source makes histories from seeds.
type source struct {
	name   string
	seeds  int
	least  tally // what those seeds must cover
	record func(seed uint64) (h lin.History, crashes int, err error)
}

// tally is what some histories cover. It counts only those with overlapping operations.
type tally struct {
	histories, completed, overlapping, crashes int
	rarest                                     int // successes of the verb that had fewest
}

func (t tally) covers(least tally) bool {
	return t.histories >= least.histories && t.completed >= least.completed &&
		t.overlapping >= least.overlapping && t.crashes >= least.crashes && t.rarest >= least.rarest
}

// Run judges the histories of each source that opts selects: "simulated" and
// "binary". "sample" is the first few simulated ones, and runs only when named.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	for _, name := range opts.Only {
		if !slices.Contains([]string{"sample", "simulated", "binary"}, name) {
			return fmt.Errorf("there is no source of histories %q; use sample, simulated or binary", name)
		}
	}
	if slices.Contains(opts.Only, "sample") {
		if err := (source{"sample", 150, tally{histories: 100}, simulate}).run(ctx, out, opts); err != nil {
			return err
		}
	}
	if opts.Selects("simulated") {
		least := tally{histories: 2000, completed: 35_000, overlapping: 25_000, crashes: 1000, rarest: 500}
		if err := (source{"simulated", 2100, least, simulate}).run(ctx, out, opts); err != nil {
			return err
		}
	}
	if !opts.Selects("binary") {
		return nil
	}
	bin, remove, err := stage.Binary(opts.Bin)
	if err != nil {
		return err
	}
	defer remove()
	least := tally{histories: 24, completed: 400, overlapping: 250, crashes: 24, rarest: 3}
	record := func(seed uint64) (lin.History, int, error) { return drive(bin, seed) }
	return source{"binary", 24, least, record}.run(ctx, out, opts)
}

type trial struct {
	history lin.History
	crashes int
	err     error
}

func (s source) run(ctx context.Context, out io.Writer, opts check.Options) error {
	if opts.Deep {
		s.seeds *= deepFactor
	}
	var trials []trial
	// On a busy machine more requests end with an unknown outcome, so it may take more seeds.
	for round := 0; round < maxRounds && (round == 0 || !count(trials).covers(s.least)); round++ {
		trials = append(trials, s.try(ctx, len(trials), opts.Enforces(Linearizable))...)
		if err := ctx.Err(); err != nil {
			return err
		}
		if seed := slices.IndexFunc(trials, func(t trial) bool { return t.err != nil }); seed >= 0 {
			return trials[seed].explain(fmt.Sprintf("%s history %d", s.name, seed))
		}
	}
	t := count(trials)
	fmt.Fprintf(out, "linearize %s: %d histories through %d crashes; %d operations, %d overlapping, at least %d of each kind\n",
		s.name, t.histories, t.crashes, t.completed, t.overlapping, t.rarest)
	if !t.covers(s.least) {
		return fmt.Errorf("the %s histories cover too little: %+v, and need %+v", s.name, t, s.least)
	}
	return nil
}

// try takes seeds from first on, in order, until one fails.
func (s source) try(ctx context.Context, first int, judge bool) []trial {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seeds := make([]uint64, s.seeds)
	for i := range seeds {
		seeds[i] = uint64(first + i)
	}
	return check.Each(seeds, func(seed uint64) (t trial) {
		if ctx.Err() != nil {
			return t
		}
		if t.history, t.crashes, t.err = s.record(seed); t.err == nil && judge {
			t.err = t.history.Check(searchLimit)
		}
		if t.err != nil {
			cancel()
		}
		return t
	})
}

func count(trials []trial) (t tally) {
	succeeded := map[lin.Verb]int{}
	for _, one := range trials {
		overlapping := one.history.Overlapping()
		if overlapping == 0 {
			continue
		}
		t.histories, t.overlapping, t.crashes = t.histories+1, t.overlapping+overlapping, t.crashes+one.crashes
		for _, op := range one.history.Completed() {
			if t.completed++; op.Response.Code == lin.OK {
				succeeded[op.Verb]++
			}
		}
	}
	t.rarest = t.completed
	for _, verb := range lin.Verbs() {
		t.rarest = min(t.rarest, succeeded[verb])
	}
	return t
}

// explain writes Porcupine's view of an illegal history, and says where that is.
func (t trial) explain(name string) error {
	if !errors.Is(t.err, lin.ErrIllegal) {
		return fmt.Errorf("%s: %w\n%v", name, t.err, t.history)
	}
	view, err := os.CreateTemp("", "linearize-*.html")
	if err == nil {
		err = errors.Join(t.history.Visualize(view, searchLimit), view.Close())
	}
	where := fmt.Sprint("its view was not written: ", err)
	if err == nil {
		where = "see " + view.Name()
	}
	return &check.Violation{Invariant: Linearizable, Detail: fmt.Sprintf("%s: %v; %s\n%v", name, t.err, where, t.history)}
}
