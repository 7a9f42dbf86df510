package workspace

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// undoLog is the record of what the root has changed, and of what was undone.
type undoLog struct {
	Open   *openTurn   `json:"open,omitzero"`
	Points []undoPoint `json:"points,omitempty"` // the oldest first
	Redo   []reversal  `json:"redo,omitempty"`   // the undos in force, the newest last
	// ExpiredTurn is the newest turn whose undo point gc has dropped.
	ExpiredTurn int `json:"expired_turn,omitzero"`
	// LastReversal is the id of the newest undo or redo that the log reflects.
	LastReversal string `json:"last_reversal,omitzero"`
}

// undoPoint is what the root did in one turn.
type undoPoint struct {
	Turn int       `json:"turn"`
	Time time.Time `json:"time"`
	// Edit has each path that the root changed. Before is what undo returns it
	// to, which includes the edits that others made between the root's.
	Edit edit               `json:"edit"`
	Size int64              `json:"size,omitzero"` // of the larger side of Edit, in bytes
	Refs map[Path]refChange `json:"refs,omitempty"`
	Left []Conflict         `json:"left,omitempty"` // what undo will leave as it is

	Failure  string `json:"failure,omitzero"` // why the turn's files were not saved
	IsUndone bool   `json:"undone,omitzero"`
	// IsVersion1 says that Edit is two whole snapshots, from the turn's start and end.
	IsVersion1 bool `json:"version_1,omitzero"`
}

// openTurn is a turn that has no end yet.
type openTurn struct {
	Point   undoPoint `json:"point"`
	Current stack     `json:"current,omitempty"` // the project's newest snapshot
	Since   int64     `json:"since,omitzero"`    // when the scan for Current began
	Refs    refs      `json:"refs,omitempty"`    // as of Current
	Scratch stack     `json:"scratch,omitempty"` // layers that only this turn has used
	// IsUntracked says that a tool has run although the first snapshot failed.
	IsUntracked bool `json:"untracked,omitzero"`
}

// reversal is an undo or a redo.
type reversal struct {
	ID       string       `json:"id"`
	IsRedo   bool         `json:"redo,omitzero"`
	Turn     int          `json:"turn,omitzero"`
	Time     time.Time    `json:"time"`
	Edit     edit         `json:"edit"`
	Children []childState `json:"children,omitempty"` // those that the turn had merged
}

// childState is a child's merge state with a turn in force, and with it undone.
type childState struct {
	Child  string `json:"child"`
	Done   merged `json:"done"`
	Undone merged `json:"undone"`
}

// maxLeft is the most paths that an undo point lists as left.
const maxLeft = 200

func (p *undoPoint) leave(path string, reason Reason) {
	if c := (Conflict{Path: Path(path), Reason: reason}); len(p.Left) < maxLeft && !slices.Contains(p.Left, c) {
		p.Left = append(p.Left, c)
	}
}

func (l *undoLog) findPoint(turn int) *undoPoint {
	if i := slices.IndexFunc(l.Points, func(p undoPoint) bool { return p.Turn == turn }); i >= 0 {
		return &l.Points[i]
	}
	return nil
}

// withUndoLog calls do with the log, which nothing else uses meanwhile.
func (s *Store) withUndoLog(do func(*undoLog) error) error {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	log, found, err := load[undoLog](s.cfg.Dir, undoRecord)
	if err == nil && !found {
		log, err = s.migrateTurns()
	}
	if err != nil {
		return err
	}
	return do(&log)
}

// applyReversal brings the log and the children's records into line with r. It can be repeated.
func (s *Store) applyReversal(r reversal) error {
	return s.withUndoLog(func(log *undoLog) error {
		// One of the two records names the children's layers at every instant.
		if !r.IsRedo {
			if err := s.logReversal(log, r); err != nil {
				return err
			}
		}
		for _, c := range r.Children {
			state := c.Undone
			if r.IsRedo {
				state = c.Done
			}
			if err := s.setMerged(c.Child, state); err != nil {
				return err
			}
		}
		return s.logReversal(log, r)
	})
}

func (s *Store) logReversal(log *undoLog, r reversal) error {
	if log.LastReversal == r.ID {
		return nil
	}
	log.add(r)
	return s.save(undoRecord, *log)
}

func (l *undoLog) add(r reversal) {
	if l.LastReversal = r.ID; r.IsRedo {
		l.Redo = l.Redo[:max(len(l.Redo)-1, 0)]
	} else {
		l.Redo = append(l.Redo, r)
	}
	if p := l.findPoint(r.Turn); p != nil {
		p.IsUndone = !r.IsRedo
	}
}

// undoLayers returns the layers that a record of undo names.
func undoLayers(runDirectory, recordName string) (ids stack, err error) {
	if recordName == turnsRecord {
		t, _, err := load[turns](runDirectory, recordName)
		for _, sp := range t.all() {
			ids = append(ids, sp.Edit.layers()...)
		}
		return ids, err
	}
	log, _, err := load[undoLog](runDirectory, recordName)
	if log.Open != nil {
		ids = slices.Concat(log.Open.Current, log.Open.Point.Edit.layers())
	}
	for _, p := range log.Points {
		ids = append(ids, p.Edit.layers()...)
	}
	for _, r := range log.Redo {
		ids = append(ids, r.Edit.layers()...)
		for _, c := range r.Children {
			ids = append(ids, c.Done.layers()...)
		}
	}
	return ids, err
}

// The rule by which gc drops undo points.
const (
	maxUndoAge   = 30 * 24 * time.Hour
	maxUndoBytes = 64 << 20 // in one run, beside its newest point
)

// expireUndoPoints drops the run's undo points, redo entries and merges to take
// back that are older than maxUndoAge, and its oldest undo points past maxUndoBytes.
func (s *Store) expireUndoPoints(_ context.Context, now time.Time) (expiredCount int, err error) {
	isOld := func(t time.Time) bool { return now.Sub(t) > maxUndoAge }
	err = s.withUndoLog(func(log *undoLog) error {
		first, size := len(log.Points), int64(0)
		for ; first > 0 && !isOld(log.Points[first-1].Time); first-- {
			if size += log.Points[first-1].Size; size > maxUndoBytes && first < len(log.Points) {
				break
			}
		}
		redoCount := len(log.Redo)
		log.Redo = slices.DeleteFunc(log.Redo, func(r reversal) bool { return isOld(r.Time) })
		if expiredCount = first + redoCount - len(log.Redo); expiredCount == 0 {
			return nil
		}
		if first > 0 {
			log.ExpiredTurn, log.Points = log.Points[first-1].Turn, log.Points[first:]
		}
		return s.save(undoRecord, *log)
	})
	if err != nil {
		return expiredCount, err
	}
	err = s.forEachFork(func(child string, f fork) error {
		landedCount := len(f.Merged.Landed)
		f.Merged.Landed = slices.DeleteFunc(f.Merged.Landed, func(l landing) bool { return isOld(s.getLandingTime(l)) })
		if len(f.Merged.Landed) == landedCount {
			return nil
		}
		expiredCount += landedCount - len(f.Merged.Landed)
		return s.save(forkPrefix+child, f)
	})
	return expiredCount, err
}

func (s *Store) getLandingTime(l landing) time.Time {
	if l.Time.IsZero() { // format version 1 kept none
		return s.getLayerTime(l.Edit.After)
	}
	return l.Time
}

// forEachFork calls do with the record of each of the run's children.
func (s *Store) forEachFork(do func(child string, f fork) error) error {
	return s.in(s.cfg.Dir, func(dir *dirfd.Dir) error {
		names, err := dir.ReadNames()
		for i := 0; i < len(names) && err == nil; i++ {
			if child, isFork := strings.CutPrefix(names[i], forkPrefix); isFork {
				var f fork
				if f, err = s.record(child); err == nil {
					err = do(child, f)
				}
			}
		}
		return err
	})
}

// listChanges returns every entry that differs between the two sides of e.
func (s *Store) listChanges(e edit) (changes []snapshot.Change, before snapshot.Snapshot, err error) {
	before, after, err := s.sides(e)
	if err == nil {
		changes, err = snapshot.ListDifferences(before, after)
	}
	return changes, before, err
}
