package workspace

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
)

// The files in the shared directory by which a project has one writer.
const (
	// writerLock is held while any run changes the project or snapshots it for a fork.
	writerLock = "writer.lock"
	// writingMarker lists the staging directories of the transaction under way.
	// It is not synced: a process looks for intents once, whatever it says.
	writingMarker = "writing"
)

// withProjectLock calls do as the project's only writer, after it has completed
// or rolled back the transaction that any crashed run left there.
func (s *Store) withProjectLock(ctx context.Context, do func() error) error {
	lock := flock.New(filepath.Join(s.cfg.Shared, writerLock))
	defer lock.Close()
	isLocked, err := lock.TryLock()
	if err == nil && !isLocked {
		_, err = lock.TryLockContext(ctx, 2*time.Millisecond)
	}
	if err == nil && s.mayBeHalfWritten() {
		err = s.resolveProject(ctx)
	}
	if err != nil {
		return err
	}
	return do()
}

// RecoverProject returns once the project holds no half-applied merge or undo
// of any run. Usually that costs one lstat.
func (s *Store) RecoverProject(ctx context.Context) error {
	if !s.mayBeHalfWritten() {
		return nil
	}
	return s.withProjectLock(ctx, func() error { return nil })
}

func (s *Store) mayBeHalfWritten() bool {
	if _, err := os.Lstat(filepath.Join(s.cfg.Shared, writingMarker)); err == nil {
		return true
	}
	if !s.isProjectChecked.Load() && len(s.listRunsWithIntent()) == 0 {
		s.isProjectChecked.Store(true)
	}
	return !s.isProjectChecked.Load()
}

// listRunsWithIntent returns the workspace directories of the runs that have
// an intent to change the project.
func (s *Store) listRunsWithIntent() (directories []string) {
	entries, _ := os.ReadDir(s.cfg.Shared) // it is missing before the project's first snapshot
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), runPrefix) {
			continue
		}
		run := filepath.Join(s.cfg.Shared, e.Name())
		if _, err := os.Lstat(filepath.Join(run, intentPrefix+Root)); err == nil {
			directories = append(directories, physical(run))
		}
	}
	return directories
}

// resolveProject makes the project's files whole. The caller holds the writer lock.
func (s *Store) resolveProject(ctx context.Context) error {
	return s.enter(ctx, Root, func(t place) error {
		for _, run := range s.listRunsWithIntent() {
			if err := s.resolveRun(t, run); err != nil {
				return fmt.Errorf("the project holds an unfinished merge or undo of run %s, which cannot be completed or rolled back: %w",
					filepath.Base(filepath.Dir(run)), err)
			}
		}
		// These are left only by a crash before the intent, so they hold nothing of the user's.
		stages, _, _ := load[[]Path](s.cfg.Shared, writingMarker)
		for _, stage := range slices.DeleteFunc(stages, func(p Path) bool { return !strings.HasPrefix(filepath.Base(string(p)), merge.StagePrefix) }) {
			if _, err := t.dir.RemoveAll(string(stage)); err != nil {
				return err
			}
		}
		err := s.clearWritingMarker()
		s.isProjectChecked.Store(err == nil)
		return err
	})
}

// resolveRun completes or rolls back the files of the intent in the directory
// run. The intent of a committed transaction stays for that run's own owner,
// which alone writes its other records.
func (s *Store) resolveRun(t place, run string) error {
	pending, found, err := load[intent](run, intentPrefix+Root)
	if err != nil || !found {
		return err
	}
	_, isCommitted, err := load[outcome](run, outcomePrefix+pending.ID)
	if err != nil {
		return err
	}
	tx, err := s.transaction(t, pending)
	if err != nil {
		return err
	}
	return s.in(run, func(dir *dirfd.Dir) error {
		// Whether it has an outcome must be durable before that is acted on.
		err := dir.Sync("")
		if err == nil && !isCommitted {
			err = tx.Rollback()
		}
		if err == nil {
			err = tx.Finish()
		}
		if err != nil || isCommitted {
			return err
		}
		return removeIntent(dir, Root)
	})
}

func (s *Store) setWritingMarker(stages []string) error {
	return s.in(s.cfg.Shared, func(dir *dirfd.Dir) error {
		return dir.Write(writingMarker, 0o600, func(f *os.File) error { return json.MarshalWrite(f, paths(stages)) })
	})
}

func (s *Store) clearWritingMarker() error {
	err := s.in(s.cfg.Shared, func(dir *dirfd.Dir) error { return dir.Remove(writingMarker) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
