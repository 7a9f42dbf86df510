package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/lines"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Latest stands, in [Store.Undo], for the newest turn that is not undone.
const Latest = 0

// Undo reverses what the root did in one turn, and keeps what anyone else did.
// If a later edit of an unignored file conflicts, the report is Refused. With
// no such turn it gives [ErrNothingToUndo].
func (s *Store) Undo(ctx context.Context, id string, turn int) (Report, error) {
	var children []childState
	defer func() { s.unlockChildren(children) }()
	report, err := s.once(ctx, "undo", id, Root, []string{Root}, func() (operation, error) {
		point, err := s.selectPoint(ctx, turn)
		if err != nil {
			return operation{}, err
		}
		op, err := s.describeUndo(ctx, point)
		if err != nil {
			return op, err
		}
		children, err = s.lockMergedIn(point.Turn)
		op.conclude = func(done *outcome, e edit) {
			done.Report = summarizeUndo(done.Report)
			done.Reversal = &reversal{ID: digest(id), Turn: point.Turn, Time: time.Now(), Edit: e, Children: children}
		}
		return op, err
	})
	if err != nil || report.Refused {
		return report, err
	}
	// Refs come last, since their objects may be among the restored files.
	err = s.withUndoLog(func(log *undoLog) error {
		if point := log.findPoint(report.Turn); point != nil {
			s.restoreRefs(ctx, *point, false, &report)
		}
		return nil
	})
	return report, err
}

// PreviewUndo returns what [Store.Undo] would report, and changes none of the project's files.
func (s *Store) PreviewUndo(ctx context.Context, turn int) (report Report, err error) {
	err = s.run(ctx, "undo", []string{Root}, func() error {
		if err := errors.Join(s.RecoverProject(ctx), s.recover(ctx, Root)); err != nil {
			return err
		}
		point, err := s.selectPoint(ctx, turn)
		if err != nil {
			return err
		}
		op, err := s.describeUndo(ctx, point)
		if err != nil {
			return err
		}
		if report, err = s.preview(ctx, op); err == nil && !report.Refused {
			report = summarizeUndo(report)
			s.restoreRefs(ctx, point, true, &report)
		}
		return err
	})
	return report, err
}

// preview returns what op would do to the project.
func (s *Store) preview(ctx context.Context, op operation) (report Report, err error) {
	err = s.enter(ctx, Root, func(t place) error {
		before, err := op.Observe(s.disk, t.dir)
		if err != nil {
			return err
		}
		after, conflicts, err := op.Plan(before, t.hasPath)
		if report = (Report{Conflicts: conflicts, Refused: true, Turn: op.report.Turn}); err != nil || len(conflicts) > 0 {
			return err
		}
		tx, err := merge.NewTransaction(s.disk, t.dir, t.durable, merge.Staging{}, before, after)
		if err == nil {
			report = op.report.WithChanges(tx.Report())
		}
		return err
	})
	return report, err
}

// selectPoint ends any open turn, and returns the point that an undo of turn reverses.
func (s *Store) selectPoint(ctx context.Context, turn int) (point undoPoint, err error) {
	err = s.withUndoLog(func(log *undoLog) error {
		if open := log.Open; open != nil {
			if err := s.closeTurn(ctx, log); err != nil && (turn == Latest || turn == open.Point.Turn) {
				return fmt.Errorf("turn %d cannot be undone until the project can be read again: %w", open.Point.Turn, err)
			}
		}
		for _, p := range slices.Backward(log.Points) {
			if turn == p.Turn || turn == Latest && !p.IsUndone {
				point = p
				return p.check()
			}
		}
		switch {
		case turn <= log.ExpiredTurn && log.ExpiredTurn > 0:
			return fmt.Errorf("%w: gc has dropped the undo points up to turn %d", ErrNothingToUndo, log.ExpiredTurn)
		case turn != Latest:
			return fmt.Errorf("%w: turn %d changed no file", ErrNothingToUndo, turn)
		}
		return ErrNothingToUndo
	})
	return point, err
}

// check says why p cannot be undone, if so.
func (p undoPoint) check() error {
	const hint = "for an earlier turn use: harness undo --turn N"
	lost := slices.IndexFunc(p.Left, func(c Conflict) bool { return c.Reason == merge.NotSaved })
	switch {
	case p.IsUndone:
		return fmt.Errorf("%w: turn %d is undone already; harness redo reverses the last undo", ErrNothingToUndo, p.Turn)
	case p.Failure != "":
		return fmt.Errorf("turn %d cannot be undone, since its files were not saved: %s; %s", p.Turn, p.Failure, hint)
	case lost >= 0 && len(p.Edit.After) == 0 && len(p.Refs) == 0:
		return fmt.Errorf("turn %d cannot be undone: %v; %s", p.Turn, p.Left[lost], hint)
	}
	return nil
}

// describeUndo describes reversing point. A conflict in an ignored file or in
// git's own leaves that path; any other is left to refuse the operation.
func (s *Store) describeUndo(ctx context.Context, point undoPoint) (op operation, err error) {
	changes, before, err := s.listChanges(point.Edit)
	if err != nil {
		return op, err
	}
	op = operation{Theirs: before, Labels: lines.Labels{Ours: Root, Theirs: "undo"}, report: Report{Turn: point.Turn, Left: point.Left}}
	isOptional := map[Path]bool{}
	var unrestored unrestoredFiles
	err = s.in(s.cfg.Project, func(project *dirfd.Dir) error {
		recreated := findRecreatedRepositories(project, changes)
		for _, c := range changes {
			back := snapshot.Change{Path: c.Path, Old: getLeaf(c.New), New: getLeaf(c.Old)}
			isOptional[Path(c.Path)] = c.Old.Is(snapshot.Ignored) || c.New.Is(snapshot.Ignored) || snapshot.InGit(c.Path)
			switch {
			case strings.HasPrefix(c.Path, unrestoredPrefix):
				unrestored.add(c.Before())
				continue
			case point.IsVersion1 && !isVersion1Reversible(project, c):
				continue
			case isGitData(c.Path) && c.Old.IsLeaf() && (recreated.Covers(c.Path) && !snapshot.IsObject(c.Path) || hasPath(project, c.Path)):
				continue
			case c.New.Is(snapshot.Hollow):
				var reason Reason
				if back.Old, reason = s.findUnsaved(project, c); reason != "" {
					op.report.Left = append(op.report.Left, Conflict{Path: Path(c.Path), Reason: reason})
					unrestored.add(c.Before())
					continue
				}
			}
			if c.Old.IsDir() {
				op.Directories = append(op.Directories, c.Path)
			}
			if back.Old.Exists() || back.New.Exists() {
				op.Changes = append(op.Changes, back)
			}
			if !back.New.Exists() && c.New.IsLeaf() && (c.New.Is(snapshot.Timed) || point.IsVersion1) {
				op.report.ByTiming = append(op.report.ByTiming, Path(c.Path))
			}
		}
		return nil
	})
	if err != nil {
		return op, err
	}
	trial, err := s.preview(ctx, op)
	if err != nil {
		return op, err
	}
	isConflict := map[Path]bool{}
	for _, c := range trial.Conflicts {
		isConflict[c.Path] = true
	}
	leave := func(reason Reason, shouldLeave func(snapshot.Change) bool) (isAnyLeft bool) {
		op.Changes = slices.DeleteFunc(op.Changes, func(c snapshot.Change) bool {
			if !shouldLeave(c) {
				return false
			}
			unrestored.add(c.After())
			op.report.Left, isAnyLeft = append(op.report.Left, Conflict{Path: Path(c.Path), Reason: reason}), true
			return true
		})
		return isAnyLeft
	}
	leave(merge.EditedSince, func(c snapshot.Change) bool { return isConflict[Path(c.Path)] && isOptional[Path(c.Path)] })
	// The destination of a move stays if its source does, all along a chain of moves.
	for isAnyLeft := !unrestored.content.IsEmpty(); isAnyLeft; {
		isAnyLeft = leave(merge.HoldsMovedFile, func(c snapshot.Change) bool {
			isMoved, findErr := unrestored.isHeldBy(c)
			err = errors.Join(err, findErr)
			return isMoved
		})
	}
	return op, err
}

func getLeaf(e snapshot.Entry) snapshot.Entry {
	if e.IsDir() {
		return snapshot.Entry{}
	}
	return e
}

func hasPath(dir *dirfd.Dir, path string) bool {
	_, err := dir.Lstat(path)
	return err == nil
}

// findRecreatedRepositories returns the git directories that changes destroyed
// and that exist again. Old state would not agree with the new.
func findRecreatedRepositories(project *dirfd.Dir, changes []snapshot.Change) (recreated snapshot.PathSet) {
	for _, c := range changes {
		if dir, isHead := snapshot.GetGitDirectory(c.Path); isHead && hasPath(project, c.Path) {
			recreated.Add(dir)
		}
	}
	return recreated
}

// isVersion1Reversible reports whether format version 1 kept enough to reverse
// c. It kept no ignored file, and of .git only the config and hooks.
func isVersion1Reversible(project *dirfd.Dir, c snapshot.Change) bool {
	if c.Old.Is(snapshot.Hollow) || c.New.Is(snapshot.Hollow) {
		return false
	}
	return !snapshot.InGit(c.Path) || hasPath(project, ".git") && (c.Old.Exists() || c.Path != ".git/config")
}

// findUnsaved returns the live file that c's hollow new side stands for, or the reason to leave it.
func (s *Store) findUnsaved(project *dirfd.Dir, c snapshot.Change) (live snapshot.Entry, reason Reason) {
	info, err := project.Lstat(c.Path)
	switch {
	case err != nil || !c.New.Matches(info):
		return live, merge.EditedSince
	case !c.Old.Exists() && info.DataSize > snapshot.MaxUndoFileSize:
		return live, merge.TooLargeToRemove
	}
	return snapshot.Live(s.disk, s.cfg.Project, info), ""
}

// summarizeUndo lists each restored git directory once, and keeps in ByTiming only what is deleted.
func summarizeUndo(r Report) Report {
	var added []Path
	for _, path := range r.Added {
		if repository, _, isInGit := strings.Cut("/"+string(path), "/.git/"); isInGit {
			path = Path(strings.TrimPrefix(repository+"/.git/", "/"))
		}
		added = append(added, path)
	}
	r.Added = slices.Compact(added)
	r.ByTiming = slices.DeleteFunc(slices.Clone(r.ByTiming), func(path Path) bool {
		_, isDeleted := slices.BinarySearch(r.Deleted, path)
		return !isDeleted
	})
	return r
}

// lockMergedIn locks and returns the children whose latest merges the root made in turn.
func (s *Store) lockMergedIn(turn int) (children []childState, err error) {
	err = s.forEachFork(func(child string, f fork) error {
		undone := f.Merged
		for n := len(undone.Landed) - 1; n >= 0 && undone.Landed[n].Turn == turn; n-- {
			undone.Base, undone.Landed = undone.Landed[n].Base, undone.Landed[:n]
		}
		if len(undone.Landed) < len(f.Merged.Landed) && !f.Freed {
			s.lock(child).Lock()
			children = append(children, childState{child, f.Merged, undone})
		}
		return nil
	})
	return children, err
}

func (s *Store) unlockChildren(children []childState) {
	for _, c := range children {
		s.lock(c.Child).Unlock()
	}
}

// Redo reverses the last undo that is still in force, and keeps the edits made
// since. What that undo restored of git's data stays.
func (s *Store) Redo(ctx context.Context, id string) (Report, error) {
	var children []childState
	defer func() { s.unlockChildren(children) }()
	return s.once(ctx, "redo", id, Root, []string{Root}, func() (op operation, err error) {
		var undo reversal
		err = s.withUndoLog(func(log *undoLog) error {
			if len(log.Redo) == 0 {
				return ErrNothingToRedo
			}
			undo = log.Redo[len(log.Redo)-1]
			return s.closeTurn(ctx, log)
		})
		if err != nil {
			return op, err
		}
		if op, err = s.reverse(undo.Edit, Root); err != nil {
			return op, err
		}
		restored := listDestroyedRepositories(op.Changes)
		op.Changes = slices.DeleteFunc(op.Changes, func(c snapshot.Change) bool { return isGitData(c.Path) || restored.Covers(c.Path) })
		// A child that has been merged or synced since keeps its state.
		children = slices.DeleteFunc(undo.Children, func(c childState) bool {
			f, err := s.record(c.Child)
			return err != nil || f.Freed || !slices.Equal(f.Merged.Base, c.Undone.Base)
		})
		for _, c := range children {
			s.lock(c.Child).Lock()
		}
		op.report.Turn, op.conclude = undo.Turn, func(done *outcome, _ edit) {
			done.Reversal = &reversal{ID: digest(id), IsRedo: true, Turn: undo.Turn, Children: children}
		}
		return op, nil
	})
}

// rootDifference returns the sum of what the root has done to unignored files,
// in the turns that are not undone.
func (s *Store) rootDifference(ctx context.Context) (d snapshot.Difference, err error) {
	total := &fold{point: &undoPoint{}, changes: map[string]snapshot.Change{}}
	err = s.withUndoLog(func(log *undoLog) error {
		points := log.Points
		if log.Open != nil {
			wasTracked := s.tracker.active.Load() != nil
			if t := s.resumeTracking(log, false); t != nil {
				if !wasTracked {
					defer s.stopTracking()
				}
				if err := s.observe(ctx, log, t.recorder, false); err != nil {
					return err
				}
			}
			points = append(points, log.Open.Point)
		}
		for _, p := range slices.DeleteFunc(points, func(p undoPoint) bool { return p.IsUndone }) {
			changes, _, err := s.listChanges(p.Edit)
			for i := 0; i < len(changes) && err == nil; i++ {
				err = total.append(changes[i])
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	for _, c := range total.list() {
		isIgnored := (c.Old.Is(snapshot.Ignored) || !c.Old.Exists()) && (c.New.Is(snapshot.Ignored) || !c.New.Exists())
		c.Old, c.New = getLeaf(c.Old), getLeaf(c.New)
		same, sameErr := snapshot.Same(c.Before(), c.After())
		switch err = errors.Join(err, sameErr); {
		case same || snapshot.InGit(c.Path) || strings.HasPrefix(c.Path, unrestoredPrefix):
		case isIgnored || c.Old.Is(snapshot.Hollow) || c.New.Is(snapshot.Hollow):
			d.Ignored = append(d.Ignored, c.Path)
		default:
			d.Changes = append(d.Changes, c)
		}
	}
	return d, err
}
