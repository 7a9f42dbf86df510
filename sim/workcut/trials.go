package workcut

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
)

// trial is one way to disturb a scenario. An error from run is a violation.
type trial struct {
	invariant, story string
	run              func(*world) error
}

// crash is a way for a process to end.
type crash string

const (
	killed    crash = "killed"
	losesData crash = "power lost, with names kept,"
	losesAll  crash = "power lost"
)

// cut is a crash before one step; past the last one, it follows the return.
type cut struct {
	how crash
	at  int
}

func (c cut) String() string { return fmt.Sprintf("%s before step %d", c.how, c.at) }

func (s scenario) trials(clean uncut, deep bool) (list []trial) {
	add := func(invariant, story string, run func(*world) error) {
		list = append(list, trial{invariant, story, run})
	}
	crashes := func(cuts ...cut) {
		invariant := RepeatConverges
		if slices.ContainsFunc(cuts, func(c cut) bool { return c.how != killed }) {
			invariant = SurvivesPowerLoss
		}
		add(invariant, fmt.Sprint(cuts), func(w *world) error { return s.crashAndRepeat(w, clean, cuts) })
	}
	n := len(clean.steps)
	for at := range n + 1 {
		for _, how := range []crash{killed, losesData, losesAll} {
			crashes(cut{how, at})
		}
		// A kill leaves changes visible but not durable, and the repeat must not
		// acknowledge them as they are.
		crashes(cut{killed, at}, cut{losesAll, 4 * n})
		for second := range 2 * n {
			if deep || at%2 == 0 && second == at*7%n {
				crashes(cut{killed, at}, cut{losesAll, second})
				crashes(cut{losesAll, at}, cut{killed, second})
			}
		}
		add(AllOrNothing, fmt.Sprint("EIO at step ", at), func(w *world) error { return s.failAndRepeat(w, clean, at) })
		if s.forks {
			add(CutIsOriginal, fmt.Sprint(cut{losesAll, at}), func(w *world) error { return s.changeParent(w, at) })
		}
		if s.target == workspace.Root && !s.hasNoEdits {
			list = append(list, s.edits(at, deep || at < n && touchesProject(clean.steps[at]))...)
		}
	}
	return list
}

func touchesProject(step dirfd.Step) bool {
	return strings.Contains(step.Path, "/project/") && (step.Op == dirfd.OpRename || step.Op == dirfd.OpExchange)
}

// crash runs the operation up to a cut, and reports whether it returned first.
func (s scenario) crash(w *world, c cut) (acknowledged bool, err error) {
	w.restart(c.at, kill)
	_, failure := s.act(w)
	if failure != nil && !w.disk.dead {
		return false, failure
	}
	if c.how != killed {
		err = w.disk.losePower(c.how == losesAll)
	}
	w.restart(0, nil)
	return failure == nil, err
}

func (s scenario) crashAndRepeat(w *world, clean uncut, cuts []cut) error {
	acknowledged := false
	for _, c := range cuts {
		var err error
		if acknowledged, err = s.crash(w, c); err != nil {
			return err
		}
	}
	if acknowledged && s.target == "" {
		return s.verify(w)
	}
	if acknowledged {
		if err := s.verify(w); err != nil {
			return fmt.Errorf("after it was acknowledged: %w", err)
		}
	}
	return s.repeat(w, clean)
}

func (s scenario) repeat(w *world, clean uncut) error {
	report, err := s.act(w)
	if err != nil {
		return fmt.Errorf("the repeat failed: %w", err)
	}
	if diff := cmp.Diff(clean.report, report); diff != "" {
		return fmt.Errorf("the repeat gave another report (-want +got):\n%s", diff)
	}
	return s.verify(w)
}

func (s scenario) verify(w *world) error {
	got, err := s.observe(w)
	if diff := cmp.Diff(s.want, got); err == nil && diff != "" {
		return fmt.Errorf("the files differ (-want +got):\n%s", diff)
	}
	return err
}

// own returns the target's files, less the slots of an unfinished transaction.
func (s scenario) own(w *world) (tree, error) {
	files, err := w.read(s.target, "")
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasPrefix(path, merge.StagePrefix) })
	return files, err
}

func (s scenario) failAndRepeat(w *world, clean uncut, at int) error {
	w.restart(at, failIO)
	_, failure := s.act(w)
	if s.target != "" {
		files, err := s.own(w)
		if err != nil {
			return err
		}
		if !maps.Equal(files, s.after) && (failure == nil || !maps.Equal(files, s.before)) {
			return fmt.Errorf("it returned %v, and left some of its changes (-before +got):\n%s", fmt.Sprint(failure), cmp.Diff(s.before, files))
		}
	}
	w.disk.arm(0, nil)
	return s.repeat(w, clean)
}

// changeParent crashes a fork, and changes the project before the repeat.
func (s scenario) changeParent(w *world, at int) error {
	w.restart(at, kill)
	_, _ = s.act(w) // whether it was cut off or not, the repeat is judged
	begun := slices.ContainsFunc(w.disk.steps, func(step dirfd.Step) bool { return strings.Contains(step.Path, "/forks/") })
	later := tree{"text": "later\n"}
	err := errors.Join(w.disk.losePower(true), w.become(workspace.Root, later))
	w.restart(0, nil)
	_, errAct := s.act(w)
	got, errObserve := s.observe(w)
	if err := errors.Join(err, errAct, errObserve); err != nil || !begun && maps.Equal(got, twins(later)) {
		return err
	}
	if diff := cmp.Diff(s.want, got); diff != "" {
		return fmt.Errorf("the children have other files (-want +got):\n%s", diff)
	}
	return nil
}

// The operations replace one of these files, delete one and add one.
func editedPaths() []string { return []string{"text", "gone", "new"} }

// edits returns the trials in which the user edits just before a step: one
// file, or if thorough each in turn, also with a crash in the steps after.
func (s scenario) edits(at int, thorough bool) (list []trial) {
	for i, path := range editedPaths() {
		if !thorough && i != at%len(editedPaths()) {
			continue
		}
		delays := []int{-1, 0}
		if thorough {
			delays = []int{-1, 0, 1, 2}
		}
		for _, delay := range delays {
			story := fmt.Sprintf("%s edited before step %d", path, at)
			if delay >= 0 {
				story += fmt.Sprintf(", and %v", cut{killed, at + delay})
			}
			list = append(list, trial{NoUserByteLost, story, func(w *world) error { return s.editAndRepeat(w, path, at, delay) }})
		}
	}
	return list
}

const usersLine = "a line that the user typed\n"

// editAndRepeat appends to a file before one step. Unless delay is negative,
// the process is killed that many steps later.
func (s scenario) editAndRepeat(w *world, path string, at, delay int) error {
	edited, editErr := false, error(nil)
	w.restart(at, func() error {
		edited, editErr = true, appendTo(filepath.Join(w.cfg.Project, path), usersLine)
		if delay == 0 {
			return errKilled
		}
		w.disk.at, w.disk.fault = at+delay, kill
		return nil
	})
	if _, err := s.act(w); err != nil && !w.disk.dead || !edited || editErr != nil {
		return errors.Join(err, editErr)
	}
	w.restart(0, nil)
	report, err := s.act(w)
	if err != nil {
		return fmt.Errorf("the repeat failed: %w", err)
	}
	files, err := w.read(s.target, "")
	if err != nil {
		return err
	}
	if !strings.Contains(files[path], usersLine) {
		return fmt.Errorf("the edit is gone; the files are %q", files)
	}
	want := s.after
	if report.Refused {
		want = s.before
	}
	if diff := cmp.Diff(want.with(tree{path: files[path]}), files); diff != "" {
		return fmt.Errorf("the other files do not match the report %q (-want +got):\n%s", report, diff)
	}
	return nil
}

func appendTo(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
