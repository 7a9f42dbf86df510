package workspace

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harness/harness/internal/workspace/attribution"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// tracker follows the root's open turn.
type tracker struct {
	mu     sync.Mutex // guards the undo log, and so serialises snapshots for undo
	toolMu sync.Mutex // held while a tool runs
	active atomic.Pointer[trackedTurn]

	isLogRead     atomic.Bool  // this process has looked for an open turn
	hasBackground atomic.Bool  // the root may have a background job
	diffCount     atomic.Int64 // diffs that are reading the open turn's layers
}

// trackedTurn is an open turn's recorder, and its snapshots in the background.
type trackedTurn struct {
	recorder *attribution.Recorder
	wake     chan struct{}
	cancel   context.CancelFunc
}

const undoJob = "snapshot the project for undo"

func (s *Store) getSharedEdits() attribution.SharedEdits {
	return attribution.SharedEdits{Path: filepath.Join(s.cfg.Shared, "edits"), Run: digest(s.cfg.Dir)}
}

func (s *Store) getRecorderConfig(watch bool) attribution.Config {
	return attribution.Config{
		Disk: s.disk, Project: s.cfg.Project, LogPath: filepath.Join(s.cfg.Dir, "activity"),
		Skip: s.getPrivatePaths(false).skips, Watch: watch && !s.cfg.NoWatch,
	}
}

// track makes recorder that of the open turn. The caller holds tracker.mu.
func (s *Store) track(recorder *attribution.Recorder) *trackedTurn {
	if top := enclosing(s.cfg.Project); top != "" {
		if common := snapshot.GetCommonGitDirectory(top); common != "" && common != filepath.Join(physical(s.cfg.Project), ".git") {
			recorder.WatchRefs(common)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &trackedTurn{recorder, make(chan struct{}, 1), cancel}
	s.tracker.active.Store(t)
	go s.snapshotInBackground(ctx, t)
	return t
}

// resumeTracking returns the tracked form of log's open turn, or nil if there
// is none that can be undone.
func (s *Store) resumeTracking(log *undoLog, watch bool) *trackedTurn {
	if t := s.tracker.active.Load(); t != nil || log.Open == nil || log.Open.Point.Failure != "" {
		return t
	}
	return s.track(attribution.Resume(s.getRecorderConfig(watch), log.Open.Since))
}

func (s *Store) stopTracking() {
	if t := s.tracker.active.Swap(nil); t != nil {
		t.cancel()
		t.recorder.Close()
	}
}

// snapshotInBackground snapshots the project after each tool that changed it,
// while the model is thinking. It works for at most a fifth of the time.
func (s *Store) snapshotInBackground(ctx context.Context, t *trackedTurn) {
	const (
		// settleDelay lets the step's own syncs go first.
		settleDelay = 5 * time.Millisecond
		// Without watches, the user's edits are looked for at doubling delays up to this.
		maxPollDelay = time.Minute
	)
	var poll <-chan time.Time
	pause, pollDelay := settleDelay, time.Second
	for {
		isPoll := false
		select {
		case <-t.wake:
			pollDelay = time.Second
		case <-poll:
			isPoll, pollDelay = true, 2*pollDelay
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		if isPoll || t.recorder.HasToolChanges() {
			_ = s.observeTurn(ctx, t) // the evidence is kept for the next snapshot
		}
		if pause, poll = max(settleDelay, 4*time.Since(began)), nil; !t.recorder.IsWatching() && pollDelay < maxPollDelay {
			poll = time.After(pollDelay)
		}
	}
}

// observeTurn snapshots what has changed, unless the turn t has ended.
func (s *Store) observeTurn(ctx context.Context, t *trackedTurn) error {
	return s.run(ctx, undoJob, nil, func() error {
		return s.withUndoLog(func(log *undoLog) error {
			if s.tracker.active.Load() != t {
				return nil
			}
			return s.observe(ctx, log, t.recorder, false)
		})
	})
}

// Mark snapshots the project at the start of a root turn, which is counted
// from 1. It must return before the turn's first tool runs. For a turn that is
// open already, it attributes what has changed since its last snapshot. An
// earlier turn that is still open ends here. After a failure, undo refuses the turn.
func (s *Store) Mark(ctx context.Context, turn int) error {
	recoveryErr := s.RecoverProject(ctx)
	return s.run(ctx, undoJob, []string{Root}, func() error {
		recoveryErr = cmp.Or(recoveryErr, s.recover(ctx, Root))
		return s.withUndoLog(func(log *undoLog) error {
			s.tracker.isLogRead.Store(true)
			if log.Open != nil && log.Open.Point.Turn == turn {
				if t := s.resumeTracking(log, true); t != nil {
					return cmp.Or(s.observe(ctx, log, t.recorder, true), s.settled())
				}
				if log.Open.IsUntracked {
					return errors.New(log.Open.Point.Failure)
				}
				log.Open = nil // no tool has run since the failure
			}
			if err := s.closeTurn(ctx, log); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil && log.Open != nil {
				log.Points = append(log.Points, undoPoint{Turn: log.Open.Point.Turn, Time: time.Now(), Failure: toValidText(err)})
			}
			err := recoveryErr
			if err == nil {
				err = s.openTurn(ctx, log, turn)
			}
			if err == nil || ctx.Err() != nil {
				return err
			}
			s.tracker.isLogRead.Store(false)
			log.Open = &openTurn{Point: undoPoint{Turn: turn, Failure: toValidText(err)}}
			return errors.Join(err, s.save(undoRecord, *log))
		})
	})
}

// MarkEnd snapshots the project when the root settles after a turn, and tells
// the user what undo cannot restore. After a failure the turn stays open, and
// undo tries again.
func (s *Store) MarkEnd(ctx context.Context, turn int) error {
	return s.run(ctx, undoJob, []string{Root}, func() error {
		if err := s.recover(ctx, Root); err != nil {
			s.stopTracking()
			return err
		}
		return s.withUndoLog(func(log *undoLog) error {
			if log.Open == nil || log.Open.Point.Turn > turn {
				return s.settled()
			}
			return s.closeTurn(ctx, log)
		})
	})
}

// ToolResult is what one of the root's tools did to the project.
type ToolResult = attribution.ToolResult

// BeginTool is called before each tool, hook or merge of the root that may
// change the project, and the function that it returns when that has ended.
// target, if known, is the one file that the tool will write.
//
// It scans nothing, unless someone else has just changed the project. It then
// snapshots the directories concerned, so that undo keeps that change.
func (s *Store) BeginTool(ctx context.Context, target string) (end func(ToolResult), err error) {
	if err := s.RecoverProject(ctx); err != nil {
		return nil, err
	}
	if !s.tracker.isLogRead.Swap(true) {
		// Its Mark has failed, or this owner has made none and repeats a merge that a crash cut off.
		_ = s.withUndoLog(func(log *undoLog) error {
			if s.resumeTracking(log, false) != nil || log.Open == nil {
				return nil
			}
			log.Open.IsUntracked = true
			return s.save(undoRecord, *log)
		})
	}
	t := s.tracker.active.Load()
	if t == nil {
		return func(ToolResult) {}, nil
	}
	s.tracker.toolMu.Lock()
	if t.recorder.HasUserChanges() || target != "" && !t.recorder.IsWatching() && s.hasChanged(target) {
		_ = s.observeTurn(ctx, t) // else undo leaves the paths that both touch
	}
	began := time.Now()
	t.recorder.BeginTool()
	return func(result ToolResult) {
		defer s.tracker.toolMu.Unlock()
		t.recorder.EndTool(result)
		if target != "" {
			s.getSharedEdits().Record(began, paths(result.Written))
		}
		if t.recorder.HasToolChanges() {
			select {
			case t.wake <- struct{}{}:
			default:
			}
		}
	}, nil
}

// pinEdit tells the recorder what e, which a tool of the root may have asked for, puts in the project.
func (s *Store) pinEdit(e edit) {
	t := s.tracker.active.Load()
	if t == nil {
		return
	}
	changes, _, _ := s.listChanges(e) // without them, the recorder reads the live files
	content := map[string]snapshot.Entry{}
	for _, c := range changes {
		content[c.Path] = getLeaf(c.New)
	}
	t.recorder.SetContent(content)
}

// hasChanged reports whether the project's file at path differs from the open turn's snapshot.
func (s *Store) hasChanged(path string) (hasChanged bool) {
	_ = s.withUndoLog(func(log *undoLog) error {
		if log.Open == nil {
			return nil
		}
		current, _ := s.layers.Load(log.Open.Current...) // the next snapshot reports a failure
		return s.in(s.cfg.Project, func(project *dirfd.Dir) error {
			info, err := project.Lstat(path)
			old := current.Lookup(path)
			hasChanged = err == nil && !old.Matches(info) || err != nil && old.Exists()
			return nil
		})
	})
	return hasChanged
}

// SetBackground says whether the root may have a background job. While it may,
// undo names each change between tools, since it cannot tell whose that is.
func (s *Store) SetBackground(mayHaveJob bool) { s.tracker.hasBackground.Store(mayHaveJob) }

// Close saves what the root's last tool changed, if its turn is still open, and
// releases the watches. It may still call Config.Git. No other call may be under way.
func (s *Store) Close(ctx context.Context) {
	if t := s.tracker.active.Load(); t != nil && t.recorder.HasToolChanges() {
		_ = s.observeTurn(ctx, t) // else the next owner uses the activity log
	}
	s.stopTracking()
	s.treeWatch.Close()
	s.tracker.mu.Lock() // waits for a snapshot that was under way
	defer s.tracker.mu.Unlock()
}
