// Package mutants shows that the other checks can fail. It plants faults in the
// production code, and requires four things of each:
//
//  1. Its scenario passes without it.
//  2. It compiles.
//  3. It trips one of the invariants that it names. A crash or another error is no catch.
//  4. With those invariants switched off, its scenario passes.
package mutants

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harness/harness/internal/check"
)

// timeout ends a mutant that never finishes, which is not a catch.
const timeout = 10 * time.Minute

// binaryCheck is the check whose mutants take effect in harness, not in checker.
const binaryCheck = "userdata"

// Run tries the mutants that opts selects by name. invariants lists those of
// each check, every one of which needs a mutant.
func Run(ctx context.Context, out io.Writer, opts check.Options, invariants map[string][]string) error {
	all, err := load(catalogue)
	if err = errors.Join(err, unguarded(all, invariants)); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(m mutant) bool { return !opts.Selects(m.name) })
	if len(chosen) == 0 || len(chosen) < len(opts.Only) {
		return fmt.Errorf("the catalogue does not have all of the mutants %q", opts.Only)
	}
	scratch, err := os.MkdirTemp("", "checker-mutants-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	t := trial{scratch: scratch, bin: filepath.Join(scratch, "checker"), sound: map[string]func() error{}}
	if err := t.build(ctx, all); err != nil {
		return err
	}
	var failures []error
	for i, v := range t.tryAll(ctx, chosen) {
		if m := chosen[i]; v.err != nil {
			failures = append(failures, fmt.Errorf("mutant %s: %w", m.name, v.err))
		} else {
			fmt.Fprintf(out, "%-44s %5.1f s  caught by %s in %s %s\n", m.name, v.cpu.Seconds(), v.caughtBy, m.check, m.scenario)
		}
	}
	fmt.Fprintf(out, "mutants: %d of %d caught by their named invariants, and passing with those off\n", len(chosen)-len(failures), len(chosen))
	return errors.Join(failures...)
}

// unguarded reports the invariants that no mutant names, and the names that are no invariant's.
func unguarded(all []mutant, invariants map[string][]string) (err error) {
	named := map[[2]string]bool{}
	for _, m := range all {
		for _, name := range m.invariants {
			named[[2]string{m.check, name}] = true
			if !slices.Contains(invariants[m.check], name) {
				err = errors.Join(err, fmt.Errorf("mutant %s: %s has no invariant %s", m.name, m.check, name))
			}
		}
	}
	for command, names := range invariants {
		for _, name := range names {
			if !named[[2]string{command, name}] {
				err = errors.Join(err, fmt.Errorf("the invariant %s of %s has no mutant", name, command))
			}
		}
	}
	return err
}

// trial is a checker and a harness that were built with every mutant in them.
type trial struct {
	scratch, bin string
	sound        map[string]func() error // runs a scenario with no mutant, once
}

type verdict struct {
	caughtBy string
	cpu      time.Duration // of the two runs with the mutant
	err      error
}

func (t *trial) build(ctx context.Context, all []mutant) error {
	source, err := check.Source(ctx)
	if err != nil {
		return err
	}
	overlay, err := plant(source, t.scratch, all)
	if err == nil {
		// Coverage would make the compiler read the files on disk.
		_, err = check.Go(ctx, "build", "-cover=false", "-overlay", overlay, "-ldflags=-s -w", "-o", t.scratch,
			check.Module+"/cmd/checker", check.Module+"/cmd/harness")
	}
	return err
}

func (t *trial) tryAll(ctx context.Context, list []mutant) []verdict {
	for _, m := range list {
		t.sound[m.check+" "+m.scenario] = sync.OnceValue(func() error { return t.run(ctx, m, "", nil).err })
	}
	return check.Each(list, func(m mutant) verdict { return t.try(ctx, m) })
}

func (t *trial) try(ctx context.Context, m mutant) verdict {
	if err := t.sound[m.check+" "+m.scenario](); err != nil {
		return verdict{err: fmt.Errorf("its scenario fails without it: %w", err)}
	}
	on := t.run(ctx, m, m.name, nil)
	switch {
	case on.err == nil:
		return verdict{err: errors.New("it survived")}
	case !slices.Contains(m.invariants, on.caughtBy):
		return verdict{err: fmt.Errorf("it did not trip %s: %w", strings.Join(m.invariants, " or "), on.err)}
	}
	off := t.run(ctx, m, m.name, m.invariants)
	if off.err != nil {
		return verdict{err: fmt.Errorf("it still fails with %s off: %w", strings.Join(m.invariants, " and "), off.err)}
	}
	return verdict{caughtBy: on.caughtBy, cpu: on.cpu + off.cpu}
}

// run runs a mutant's scenario once.
func (t *trial) run(ctx context.Context, m mutant, planted string, off []string) (v verdict) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.bin, m.check, "--only", m.scenario, "--off", strings.Join(off, ","))
	if m.check == binaryCheck {
		cmd.Args = append(cmd.Args, "--bin", filepath.Join(t.scratch, "harness"))
	}
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), selector+"="+planted, "TMPDIR="+t.scratch), &stderr
	if err := cmd.Run(); err != nil {
		v.err = fmt.Errorf("%w: %.400s", err, strings.TrimSpace(stderr.String()))
	}
	if cmd.ProcessState != nil {
		v.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	if rest, isViolation := strings.CutPrefix(stderr.String(), "checker: violated "); isViolation {
		v.caughtBy, _, _ = strings.Cut(rest, ":")
	}
	return v
}
