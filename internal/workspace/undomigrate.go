package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/harness/harness/internal/workspace/attribution"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// turns is what format version 1 kept in place of an undoLog.
type turns struct {
	Open  *span  `json:"open,omitzero"` // a turn that has no end yet
	Spans []span `json:"spans,omitempty"`
}

func (t turns) all() []span {
	if t.Open == nil {
		return t.Spans
	}
	return append(slices.Clip(t.Spans), *t.Open)
}

// span is the change made by a turn, or by an undo, in format version 1.
type span struct {
	Turn int    `json:"turn,omitzero"`
	Undo string `json:"undo,omitzero"`
	Edit edit   `json:"edit"`
}

// migrateTurns replaces the record of format version 1, if there is one, by an undoLog.
func (s *Store) migrateTurns() (log undoLog, err error) {
	t, found, err := load[turns](s.cfg.Dir, turnsRecord)
	if err != nil || !found {
		return log, err
	}
	for _, sp := range t.Spans {
		if sp.Undo != "" {
			log.add(s.toReversal(&log, sp))
			continue
		}
		log.Points = append(log.Points, undoPoint{Turn: sp.Turn, Time: s.getLayerTime(sp.Edit.After), Edit: sp.Edit, IsVersion1: true})
	}
	if t.Open != nil {
		began := getModificationTime(filepath.Join(s.cfg.Dir, turnsRecord))
		log.Open = &openTurn{Point: undoPoint{Turn: t.Open.Turn, IsVersion1: true}, Current: t.Open.Edit.Before, Since: began.UnixNano()}
		// It kept no intervals, so the whole turn counts as one command, up to its owner's last sign of life.
		attribution.WriteUnwatchedLog(s.getRecorderConfig(false).LogPath, began, s.cfg.LastWriteTime)
	}
	if err := s.save(undoRecord, log); err != nil {
		return log, err
	}
	return log, s.in(s.cfg.Dir, func(dir *dirfd.Dir) error { return dir.Remove(turnsRecord) })
}

// toReversal converts an undo of format version 1, which did not record what
// it reversed. That was the newest undo, or else the newest turn, which had
// changed all of its paths.
func (s *Store) toReversal(log *undoLog, undo span) reversal {
	r := reversal{ID: undo.Undo, Time: s.getLayerTime(undo.Edit.After), Edit: undo.Edit}
	changes, _, _ := s.listChanges(undo.Edit) // a lost layer fails its own redo
	isReversed := func(e edit) bool {
		earlier, _, _ := s.listChanges(e)
		isChanged := map[string]bool{}
		for _, c := range earlier {
			isChanged[c.Path] = true
		}
		for _, c := range changes {
			if !isChanged[c.Path] && (c.Old.IsLeaf() || c.New.IsLeaf()) {
				return false
			}
		}
		return true
	}
	if n := len(log.Redo); n > 0 && log.LastReversal == log.Redo[n-1].ID && isReversed(log.Redo[n-1].Edit) &&
		(len(log.Points) == 0 || !log.Points[len(log.Points)-1].Time.After(log.Redo[n-1].Time)) {
		r.IsRedo, r.Turn = true, log.Redo[n-1].Turn
		return r
	}
	for _, p := range slices.Backward(log.Points) {
		if !p.IsUndone && isReversed(p.Edit) {
			r.Turn = p.Turn
			break
		}
	}
	return r
}

// applyVersion1Undo completes an undo that format version 1 committed, and may not have listed.
func (s *Store) applyVersion1Undo(undo span) error {
	return s.withUndoLog(func(log *undoLog) error { return s.logReversal(log, s.toReversal(log, undo)) })
}

// getLayerTime returns when the top layer of ids was frozen.
func (s *Store) getLayerTime(ids stack) time.Time {
	if len(ids) == 0 {
		return time.Now()
	}
	return getModificationTime(filepath.Join(s.layers.Path, string(ids[len(ids)-1])))
}

// getModificationTime returns the mtime of path, or now if it has none.
func getModificationTime(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

// NeedsMigration reports whether runDirectory, a [Config.Dir], has undo points of format version 1.
func NeedsMigration(runDirectory string) bool {
	_, err := os.Lstat(filepath.Join(runDirectory, turnsRecord))
	return err == nil
}

// Migrate converts the undo points of format version 1. Any other use of them
// does too, but an open turn needs the Config.LastWriteTime of the first owner after the upgrade.
func (s *Store) Migrate() error { return s.withUndoLog(func(*undoLog) error { return nil }) }
