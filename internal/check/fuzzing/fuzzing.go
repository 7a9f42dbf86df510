// Package fuzzing runs the targets of package fuzz under two engines: Go's own
// on all of them, and go-fuzz on the files that people type, or with Deep on all.
package fuzzing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/harness/harness/fuzz"
	"github.com/harness/harness/internal/check"
)

// Agrees is the one invariant: each parser agrees with its oracles, and does not panic.
const Agrees = "parser-agrees"

// Invariants lists the invariants of this check.
func Invariants() []string { return []string{Agrees} }

// The engines need the source and take seconds. A run that selects only seedsOnly starts neither.
const seedsOnly = "seeds"

// leastRuns is how many executions a full run must make.
const leastRuns = 100_000

// nativeRuns is how many inputs Go's fuzzer gives each target.
const nativeRuns, deepFactor = 8_000, 50

// Run replays every target's seeds, and then fuzzes the targets that opts selects by name.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	if err := replaySeeds(out, opts); err != nil || slices.Equal(opts.Only, []string{seedsOnly}) {
		return err
	}
	targets := slices.DeleteFunc(fuzz.Targets(), func(t fuzz.Target) bool { return !opts.Selects(t.Name) })
	if len(targets) == 0 || len(targets) < len(opts.Only) {
		return fmt.Errorf("fuzz does not have all of the targets %q", opts.Only)
	}
	scratch, err := os.MkdirTemp("", "checker-fuzz-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	s := &session{scratch: scratch, deep: opts.Deep}

	// go-fuzz spends its first seconds waiting, so the engines run side by side.
	second := make(chan []tally, 1)
	go func() { second <- s.goFuzzAll(ctx, targets) }()
	total, seeds := 0, 0
	for _, t := range slices.Concat(s.nativeAll(ctx, targets), <-second) {
		if t.err == nil && t.runs == 0 {
			t.err = fmt.Errorf("%s ran nothing on %s", t.engine, t.target)
		}
		if err = errors.Join(err, t.err); t.err == nil {
			fmt.Fprintf(out, "%-10s %-8s %8d executions from %d seeds\n", t.target, t.engine, t.runs, t.seeds)
		}
		if total += t.runs; t.engine == native {
			seeds += t.seeds
		}
	}
	fmt.Fprintf(out, "fuzz: %d targets, %d seeds, %d executions\n", len(targets), seeds, total)
	if err == nil && len(opts.Only) == 0 && total < leastRuns {
		err = fmt.Errorf("a full run must make %d executions", leastRuns)
	}
	return err
}

func replaySeeds(out io.Writer, opts check.Options) error {
	replayed := 0
	for _, t := range fuzz.Targets() {
		seeds, err := t.Seeds()
		if err != nil {
			return err
		}
		for _, seed := range seeds {
			if err := replay(t, seed); err != nil && opts.Enforces(Agrees) {
				return err
			}
		}
		replayed += len(seeds)
	}
	fmt.Fprintf(out, "replayed %d seeds\n", replayed)
	return nil
}

func replay(t fuzz.Target, seed []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &check.Violation{Invariant: Agrees, Detail: fmt.Sprintf("%s: %v", t.Name, cause)}
		}
	}()
	t.Check(seed)
	return nil
}

type session struct {
	scratch string
	deep    bool
}

// tally is what one engine did with one target.
type tally struct {
	target, engine string
	seeds, runs    int
	err            error
}

const native = "native"

func (s *session) nativeAll(ctx context.Context, targets []fuzz.Target) []tally {
	bin := filepath.Join(s.scratch, "fuzz.test")
	if _, err := check.Go(ctx, "test", "-c", "-fuzz=.", "-vet=off", "-ldflags=-s -w", "-o", bin, check.Module+"/fuzz"); err != nil {
		return []tally{{err: err}}
	}
	var tallies []tally
	for _, t := range targets {
		tallies = append(tallies, s.native(ctx, bin, t))
	}
	return tallies
}

func (s *session) native(ctx context.Context, bin string, t fuzz.Target) tally {
	runs := nativeRuns
	if s.deep {
		runs *= deepFactor
	}
	cmd := exec.CommandContext(ctx, bin, "-test.run=^$", "-test.fuzz=^Fuzz"+t.Name+"$", fmt.Sprintf("-test.fuzztime=%dx", runs),
		"-test.fuzzminimizetime=20x", "-test.parallel=2", "-test.fuzzcachedir="+filepath.Join(s.scratch, "cache"))
	cmd.Dir, cmd.Env = s.scratch, append(os.Environ(), "TMPDIR="+s.scratch)
	output, runErr := cmd.CombinedOutput()
	seeds, err := t.Seeds()
	if runErr != nil {
		err = errors.Join(ctx.Err(), &check.Violation{Invariant: Agrees, Detail: fmt.Sprintf("%s: %v\n%.3000s", t.Name, runErr, output)})
	}
	return tally{target: t.Name, engine: native, seeds: len(seeds), runs: executions(string(output)), err: err}
}

// executions reads the last count in either engine's output.
func executions(output string) (n int) {
	for _, match := range regexp.MustCompile(`execs: (\d+)`).FindAllStringSubmatch(output, -1) {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}
