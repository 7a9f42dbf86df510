// Package workcut cuts the production workspace code at every change that it
// makes to the disk: in a fork, a snapshot, a merge, a sync, an undo, a redo
// and a collection. After each cut a new process repeats the call with the same id,
// and what a user would then find is compared with a tree written out here.
//
// The faults are a kill; a power loss that empties every unsynced file, with
// the unsynced changes of names all kept or all lost; an I/O error; and an
// edit by the user. A second crash is tried inside recovery: at a sample of
// the pairs of steps, and with Deep at all of them. Overlays are not mounted,
// and git is not run.
package workcut

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// The invariants.
const (
	// RepeatConverges: after kills, a repeat ends in the files and the report of
	// a call that was never cut.
	RepeatConverges = "workspace-repeat-converges"
	// SurvivesPowerLoss: the same after a power loss, and what a call has
	// acknowledged needs no repeat.
	SurvivesPowerLoss = "workspace-survives-power-loss"
	// AllOrNothing: a call that meets an I/O error leaves the files as they
	// were, or as they were to be, and can be repeated.
	AllOrNothing = "workspace-all-or-nothing"
	// NoUserByteLost: an edit made at any moment, also between a crash and the
	// repeat, is in the user's files afterwards.
	NoUserByteLost = "workspace-no-user-byte-lost"
	// CutIsOriginal: once a fork is begun, its children get the files of that
	// cut, though the parent changes before the repeat.
	CutIsOriginal = "workspace-cut-is-original"
)

// Invariants returns the names that [check.Options] can switch off.
func Invariants() []string {
	return []string{RepeatConverges, SurvivesPowerLoss, AllOrNothing, NoUserByteLost, CutIsOriginal}
}

// Run checks the selected scenarios, and prints what it covered.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	ran := 0
	for _, s := range scenarios() {
		if !opts.Selects(s.name) {
			continue
		}
		steps, trials, err := s.check(ctx, opts)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "workspace %-14s %3d steps, %5d trials\n", s.name, steps, trials)
		ran++
	}
	if ran == 0 {
		return errors.New("no workspace scenario was selected")
	}
	return nil
}

// uncut is what a scenario does with no fault.
type uncut struct {
	steps  []dirfd.Step
	report workspace.Report
}

func (s scenario) check(ctx context.Context, opts check.Options) (steps int, trials int64, err error) {
	var clean uncut
	err = s.inWorld(ctx, func(w *world) (err error) {
		clean.report, err = s.act(w)
		clean.steps = w.disk.steps
		return err
	})
	if err == nil && len(clean.steps) == 0 {
		err = errors.New("it changed nothing")
	}
	if err != nil {
		return 0, 0, fmt.Errorf("workspace scenario %s, with no fault: %w", s.name, err)
	}
	var count atomic.Int64
	err = dirfd.Each(ctx, s.trials(clean, opts.Deep), func(t trial) error {
		if !opts.Enforces(t.invariant) {
			return nil
		}
		count.Add(1)
		return s.inWorld(ctx, func(w *world) error {
			err := t.run(w)
			if err == nil || ctx.Err() != nil {
				return ctx.Err()
			}
			return &check.Violation{Invariant: t.invariant, Detail: fmt.Sprintf("%s, %s: %v", s.name, t.story, err)}
		})
	})
	return len(clean.steps), count.Load(), err
}

// inWorld calls do in a world that has been set up, durably.
func (s scenario) inWorld(ctx context.Context, do func(*world) error) (err error) {
	w, err := newWorld(ctx, s.kind)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	if err := s.setup(w); err != nil {
		return fmt.Errorf("set up %s: %w", s.name, err)
	}
	w.disk.forget()
	w.restart(0, nil)
	return do(w)
}
