package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// operation brings changes into one workspace: a merge, a sync or an undo.
type operation struct {
	merge.Request
	// report has what is known before planning, such as the paths left out.
	report  Report
	refusal []Conflict // found before any planning
	// conclude fills in what the outcome does to other records. The edit is
	// the zero value if no file changed.
	conclude func(*outcome, edit)
}

// intent is the record of a transaction under way. It is rolled back unless
// its outcome has been recorded.
type intent struct {
	ID   string `json:"id"`
	Edit edit   `json:"edit"`
	// Stage names its staging directories. Format version 1 used ID.
	Stage  string `json:"stage,omitzero"`
	Mounts []Path `json:"mounts,omitempty"` // the mount points in the target that it writes below
}

// outcome is the record that commits an operation.
type outcome struct {
	Report   Report    `json:"report"`
	Child    string    `json:"child,omitzero"`
	Merged   *merged   `json:"merged,omitzero"`   // the child's, from now on
	Reversal *reversal `json:"reversal,omitzero"` // of an undo or a redo
	Undo     *span     `json:"undo,omitzero"`     // format version 1: to add to the root's turns
}

// once carries out the operation that describe returns, unless one with this
// id has been. It changes target, which is one of the agents that it locks.
func (s *Store) once(ctx context.Context, job, id, target string, agents []string, describe func() (operation, error)) (report Report, err error) {
	id = digest(id)
	err = s.run(ctx, job, agents, func() error {
		for _, agent := range agents {
			if err := s.recover(ctx, agent); err != nil {
				return err
			}
		}
		done, found, err := load[outcome](s.cfg.Dir, outcomePrefix+id)
		if report = done.Report; err != nil {
			return err
		} else if found {
			return s.settled()
		}
		op, err := describe()
		if err != nil {
			return err
		}
		return s.enterAsWriter(ctx, target, func(t place) (err error) {
			report, err = s.perform(ctx, t, id, op)
			return err
		})
	})
	return report, err
}

// enterAsWriter is enter, under the writer lock if agent is the root.
func (s *Store) enterAsWriter(ctx context.Context, agent string, do func(place) error) error {
	if agent != Root {
		return s.enter(ctx, agent, do)
	}
	return s.withProjectLock(ctx, func() error { return s.enter(ctx, agent, do) })
}

// place is a workspace that is open for writing.
type place struct {
	agent        string
	dir, durable *dirfd.Dir
}

func (t place) hasPath(path string) bool { return hasPath(t.dir, path) }

func (s *Store) enter(ctx context.Context, agent string, do func(place) error) error {
	path := s.folder(agent)
	if agent != Root {
		f, err := s.usable(agent)
		if err != nil {
			return fmt.Errorf("%s: %w", agent, err)
		}
		if f.Kind == Overlay {
			var release func()
			if path, release, err = s.cfg.View(ctx, agent); err != nil {
				return fmt.Errorf("mount %s: %w", agent, err)
			}
			defer release()
		}
	}
	return s.in(path, func(dir *dirfd.Dir) error {
		return s.in(s.folder(agent), func(durable *dirfd.Dir) error { return do(place{agent, dir, durable}) })
	})
}

func (s *Store) perform(ctx context.Context, t place, id string, op operation) (Report, error) {
	// Two runs give their operations the same ids.
	pending := intent{ID: id, Stage: digest(filepath.Base(filepath.Dir(s.cfg.Dir)) + "/" + filepath.Base(s.cfg.Dir) + id)}
	// An attempt that crashed before its intent may have left staged files.
	for _, stage := range []string{pending.ID, pending.Stage} {
		if _, err := t.dir.RemoveAll(merge.StagePrefix + stage); err != nil {
			return Report{}, err
		}
	}
	e, conflicts, err := s.plan(ctx, t, op)
	if err != nil {
		return Report{}, err
	}
	if len(conflicts) > 0 && !op.Markers {
		return s.refuse(id, conflicts)
	}
	if pending.Edit = e; t.agent == Root {
		pending.Mounts = paths(merge.FindMounts(t.dir, op.Changes))
	}
	tx, err := s.transaction(t, pending)
	if err != nil {
		return Report{}, err
	}
	done := outcome{Report: op.report.WithChanges(tx.Report())}
	if done.Report.Conflicts = conflicts; done.Report.Changed() == 0 {
		e = edit{}
	}
	op.conclude(&done, e)
	err = s.commit(t, tx, pending, done)
	if edited, ok := errors.AsType[*merge.EditedError](err); ok {
		return s.refuse(id, []Conflict{{Path: edited.Path, Reason: merge.Edited}})
	}
	return done.Report, err
}

func paths(names []string) (list []Path) {
	for _, name := range names {
		list = append(list, Path(name))
	}
	return list
}

// joinPaths lists at most ten paths for a message.
func joinPaths(list []Path) string {
	const maxShown = 10
	var shown []string
	for _, path := range list[:min(len(list), maxShown)] {
		shown = append(shown, path.String())
	}
	if len(list) > maxShown {
		shown = append(shown, fmt.Sprintf("and %d more", len(list)-maxShown))
	}
	return strings.Join(shown, ", ")
}

func (s *Store) refuse(id string, conflicts []Conflict) (Report, error) {
	report := Report{Conflicts: conflicts, Refused: true}
	return report, s.save(outcomePrefix+id, outcome{Report: report})
}

// plan freezes what the target has at the changed paths, and what it is to
// have. It leaves no edit if there is nothing to do, or a refusal.
func (s *Store) plan(ctx context.Context, t place, op operation) (edit, []Conflict, error) {
	if len(op.Changes)+len(op.Directories) == 0 || len(op.refusal) > 0 && !op.Markers {
		return edit{}, op.refusal, nil
	}
	before, err := op.Observe(s.disk, t.dir)
	if err != nil {
		return edit{}, nil, err
	}
	if err := s.layers.Freeze(ctx, before, snapshot.SealedPack); err != nil {
		return edit{}, nil, err
	}
	after, conflicts, err := op.Plan(before, t.hasPath)
	conflicts = append(conflicts, op.refusal...)
	if err != nil || len(conflicts) > 0 && !op.Markers {
		_, _ = s.layers.Remove(before.ID) // else gc removes it
		return edit{}, conflicts, err
	}
	err = s.layers.Freeze(ctx, after, snapshot.SealedPack)
	return edit{stack{before.ID}, stack{after.ID}}, conflicts, err
}

func (s *Store) transaction(t place, pending intent) (*merge.Transaction, error) {
	sides, err := s.layers.Load(pending.Edit.layers()...)
	if err != nil {
		return nil, err
	}
	if len(sides) == 0 {
		sides = snapshot.Snapshot{snapshot.NewLayer(nil), snapshot.NewLayer(nil)}
	}
	staging := merge.Staging{Name: cmp.Or(pending.Stage, pending.ID)}
	for _, mount := range pending.Mounts {
		staging.Mounts = append(staging.Mounts, string(mount))
	}
	return merge.NewTransaction(s.disk, t.dir, t.durable, staging, sides[0], sides[1])
}

// commit applies a transaction and records its outcome. It is not cancelled:
// from here on the quickest way out is through.
func (s *Store) commit(t place, tx *merge.Transaction, pending intent, done outcome) error {
	if t.agent == Root {
		if err := s.setWritingMarker(tx.ListStages()); err != nil {
			return err
		}
		s.pinEdit(pending.Edit)
		defer s.getSharedEdits().Record(time.Now(), done.Report.ListChanged())
	}
	if err := tx.Stage(); err != nil {
		_ = tx.Abandon() // else the next writer, or a repeat of the call, removes the slots
		return err
	}
	err := s.save(intentPrefix+t.agent, pending)
	if err == nil {
		err = tx.Apply()
	}
	if err == nil {
		err = s.save(outcomePrefix+pending.ID, done)
	}
	committed, failure := s.resolve(t, tx, pending)
	if failure != nil {
		return fmt.Errorf("it is unfinished, and is completed or rolled back by the next attempt: %w", failure)
	}
	if t.agent == Root {
		_ = s.clearWritingMarker() // else the next writer does
	}
	if committed {
		return nil
	}
	return err
}

// recover resolves a transaction that a crash cut off, if there is one.
func (s *Store) recover(ctx context.Context, agent string) error {
	if agent != Root {
		if err := checkChild(agent); err != nil {
			return err
		}
	}
	if _, found, err := load[intent](s.cfg.Dir, intentPrefix+agent); err != nil || !found {
		return err
	}
	return s.enterAsWriter(ctx, agent, func(t place) error {
		// Whoever took the writer lock first may have rolled it back.
		pending, found, err := load[intent](s.cfg.Dir, intentPrefix+agent)
		if err != nil || !found {
			return err
		}
		tx, err := s.transaction(t, pending)
		if err != nil {
			return err
		}
		// An overlay copies a file up to move it and does not sync the copy,
		// so after a power loss its slots cannot be trusted.
		if t.dir.Path("") != t.durable.Path("") {
			if err := tx.Abandon(); err != nil {
				return err
			}
		}
		_, err = s.resolve(t, tx, pending)
		return err
	})
}

// resolve completes a transaction that has an outcome, and rolls back one that
// has none.
func (s *Store) resolve(t place, tx *merge.Transaction, pending intent) (committed bool, err error) {
	done, committed, err := load[outcome](s.cfg.Dir, outcomePrefix+pending.ID)
	if committed {
		err = s.follow(done)
	} else if err == nil {
		err = tx.Rollback()
	}
	if err == nil {
		err = tx.Finish()
	}
	if err != nil {
		return committed, err
	}
	return committed, s.in(s.cfg.Dir, func(dir *dirfd.Dir) error { return removeIntent(dir, t.agent) })
}

func removeIntent(run *dirfd.Dir, agent string) error {
	if err := run.Remove(intentPrefix + agent); err != nil {
		return err
	}
	return run.Sync("")
}

// follow brings the other records into line with an outcome.
func (s *Store) follow(done outcome) error {
	if err := s.settled(); err != nil {
		return err
	}
	switch {
	case done.Undo != nil:
		return s.applyVersion1Undo(*done.Undo)
	case done.Reversal != nil:
		return s.applyReversal(*done.Reversal)
	case done.Merged != nil:
		return s.setMerged(done.Child, *done.Merged)
	}
	return nil
}

func (s *Store) setMerged(child string, m merged) error {
	f, err := s.record(child)
	if err != nil {
		return err
	}
	f.Merged = m
	return s.save(forkPrefix+child, f)
}
