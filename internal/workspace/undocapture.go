package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/attribution"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
)

var latestUndoRecord = getLatestRecord("undo")

// maxMidTurnIgnoredSize is the size of the largest ignored file that is copied
// again within a turn. Such files, logs and databases, change at every step.
const maxMidTurnIgnoredSize = 8 << 20

func toValidText(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }

// captureForUndo freezes the project, and reports whether that made a new top layer.
func (s *Store) captureForUndo(ctx context.Context, scan snapshot.Scan) (snap snapshot.Snapshot, isNew bool, err error) {
	if scan.Changed == nil {
		scan.Recheck = rulesNewer(s.cfg.Project, filepath.Join(s.cfg.Shared, latestUndoRecord))
	}
	listing, err := scan.Run(ctx)
	if err != nil {
		return nil, false, err
	}
	base, layer := splitProject(listing)
	if err := s.dropLargeFiles(layer, scan.MidTurn); err != nil {
		return nil, false, err
	}
	if snap = stacked(base, scan.Last, layer); top(snap).ID != "" {
		return snap, false, nil
	}
	return snap, true, s.layers.Freeze(ctx, layer, snapshot.Pack)
}

// dropLargeFiles makes hollow each file of layer that is too large to copy for
// undo, and then the largest of the rest until they fit the allowance and the disk.
func (s *Store) dropLargeFiles(layer *snapshot.Layer, isMidTurn bool) error {
	var sizes []int64
	layer.DropContent(func(f snapshot.File) bool {
		if !f.NeedsCopy() {
			return false
		}
		size := f.GetDataSize()
		if size > snapshot.MaxUndoFileSize || isMidTurn && f.Is(snapshot.Ignored) && size > maxMidTurnIgnoredSize {
			return true
		}
		sizes = append(sizes, size)
		return false
	})
	if len(sizes) == 0 {
		return nil
	}
	return s.in(s.layers.Path, func(layers *dirfd.Dir) error {
		free, err := layers.Free()
		room := min(s.cfg.MaxBytes/8, free/2)
		slices.Sort(sizes)
		for _, size := range sizes {
			if room -= size; room < 0 {
				layer.DropContent(func(f snapshot.File) bool { return f.NeedsCopy() && f.GetDataSize() >= size })
				break
			}
		}
		return err
	})
}

// openTurn takes the first snapshot of a turn, and starts to track it.
func (s *Store) openTurn(ctx context.Context, log *undoLog, turn int) (err error) {
	recorder := s.track(attribution.Start(s.getRecorderConfig(true))).recorder
	defer func() {
		if err != nil {
			s.stopTracking()
		}
	}()
	open := &openTurn{Point: undoPoint{Turn: turn}}
	taken, since := recorder.Take()
	defer recorder.Finish(taken, true)
	open.Since = since
	listed := make(chan refs, 1)
	go func() { listed <- s.listRefs(ctx, nil) }()
	scan := s.scan(Root, snapshot.Undo, s.loadLatest(latestUndoRecord))
	scan.BeforeList = recorder.Watch
	snap, isNew, err := s.captureForUndo(ctx, scan)
	if open.Refs = <-listed; err == nil && isNew {
		err = s.saveLatest(latestUndoRecord, snap)
	}
	if err != nil {
		return err
	}
	open.Current, log.Open = snap.IDs(), open
	return s.save(undoRecord, *log)
}

// observe snapshots the project, and adds the root's part of what has changed
// to log's open turn. Unless isFull, it lists only what the recorder saw touched.
func (s *Store) observe(ctx context.Context, log *undoLog, recorder *attribution.Recorder, isFull bool) (err error) {
	taken, since := recorder.Take()
	defer func() { recorder.Finish(taken, err == nil) }()
	open := log.Open
	last, err := s.layers.Load(open.Current...)
	if err != nil {
		return err
	}
	scan := s.scan(Root, snapshot.Undo, last)
	if scan.MidTurn, scan.BeforeList = true, recorder.Watch; !isFull {
		scan.Changed = taken.GetTouched()
	}
	now, isNew, err := s.captureForUndo(ctx, scan)
	if err != nil {
		return err
	}
	if isNew {
		open.Scratch = append(open.Scratch, top(now).ID)
	}
	refsChanged := s.observeRefs(ctx, open, taken)
	changes, err := snapshot.ListDifferences(last, now)
	if err != nil {
		return err
	}
	if slices.Equal(now.IDs(), open.Current) && !refsChanged {
		return nil
	}
	if err := s.attribute(ctx, open, changes, last, now, func() *attribution.Evidence { return recorder.Extend(taken) }, taken); err != nil {
		return err
	}
	// A pinned file may be older than this snapshot, and must not be folded in again.
	recorder.Unpin(changes)
	open.Current, open.Since, open.Point.IsVersion1 = now.IDs(), since, false
	return s.save(undoRecord, *log)
}

// attribute folds the root's part of changes, from last to now, into open.
// taken is the evidence from before the scan.
func (s *Store) attribute(ctx context.Context, open *openTurn, changes []snapshot.Change, last, now snapshot.Snapshot, getEvidence func() *attribution.Evidence, taken *attribution.Evidence) error {
	if len(changes) == 0 {
		return nil
	}
	// The evidence is taken last, so that it covers every time that is read here.
	times, err := s.getChangeTimes(changes, taken.Since)
	if err != nil {
		return err
	}
	s.waitForWriter(ctx)
	evidence := getEvidence()
	byOtherRun := s.getSharedEdits().FindOverlapping(evidence)
	total, err := s.loadFold(&open.Point)
	if err != nil {
		return err
	}
	for i, c := range changes {
		author := evidence.GetAuthor(c.Path, times[i])
		pinned, isPinned := evidence.GetPinned(c.Path)
		// A file that was pinned during the scan may be newer than the snapshot.
		earlier, isEarlier := taken.GetPinned(c.Path)
		isEditedSince := isEarlier && earlier == pinned && !isSame(c.After(), pinned)
		switch {
		case open.Point.IsVersion1 && c.Old.Is(snapshot.Hollow):
			continue // format version 1 kept nothing of an ignored path
		case author != attribution.User && byOtherRun[c.Path]:
			author = attribution.Unknown
		case isPinned && !c.Old.IsDir() && (author == attribution.Unknown || author == attribution.Exact && isEditedSince):
			pinned.Flags |= c.New.Flags & snapshot.Ignored
			if author, c.New = attribution.Timed, pinned; evidence.IsExact(c.Path) {
				author = attribution.Exact
			}
		case author == attribution.User && s.tracker.hasBackground.Load() && !c.New.Is(snapshot.Ignored):
			author = attribution.Unknown
		}
		if err := total.add(c, author, last, now); err != nil {
			return err
		}
	}
	if !total.isChanged {
		return nil
	}
	open.Point.Edit, _, err = s.freezeFold(ctx, total, snapshot.Pack)
	open.Scratch = append(open.Scratch, open.Point.Edit.layers()...)
	return err
}

// isSame reports whether file is like other, an entry for the same path. After a failure to read it is not.
func isSame(file snapshot.File, other snapshot.Entry) bool {
	same, _ := snapshot.Same(file, snapshot.File{Path: file.Path, Entry: other})
	return same
}

// waitForWriter waits briefly for another run's merge, which then lists its paths.
func (s *Store) waitForWriter(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = s.RecoverProject(ctx) // the root's next tool reports a failure
}

// getChangeTimes returns when each path of changes last changed, after since.
func (s *Store) getChangeTimes(changes []snapshot.Change, since int64) ([]attribution.ChangeTime, error) {
	times := make([]attribution.ChangeTime, len(changes))
	return times, s.in(s.cfg.Project, func(project *dirfd.Dir) error {
		known := map[string]int64{}
		var getTime func(path string) (changeTime int64, isOwn bool)
		getTime = func(path string) (int64, bool) {
			info, err := project.Lstat(path)
			if isRounded := info.CTime%int64(time.Second) == 0; err == nil && (info.CTime >= since || isRounded) || path == "" {
				return info.CTime, !info.Mode.IsDir()
			}
			parent, _ := dirfd.Split(path)
			if _, isKnown := known[parent]; !isKnown {
				known[parent], _ = getTime(parent)
			}
			return known[parent], false
		}
		for i, c := range changes {
			times[i].Time, times[i].IsOwn = getTime(c.Path)
			times[i].IsDeleted = !c.New.Exists()
		}
		return nil
	})
}

// closeTurn durably ends log's open turn, if it has one.
func (s *Store) closeTurn(ctx context.Context, log *undoLog) error {
	if log.Open == nil {
		return nil
	}
	open := log.Open
	if t := s.resumeTracking(log, false); t != nil {
		defer s.stopTracking()
		if err := s.observe(ctx, log, t.recorder, true); err != nil {
			return err
		}
	}
	point := open.Point
	total, err := s.loadFold(&point)
	if err != nil {
		return err
	}
	s.dropRetainedRefs(ctx, &point)
	total.finish()
	// A sealed point needs none of the turn's snapshots.
	if point.Edit, point.Size, err = s.freezeFold(ctx, total, snapshot.SealedPack); err != nil {
		return err
	}
	closed := *log
	if closed.Open, point.Time = nil, time.Now(); point.Edit.After != nil || len(point.Refs)+len(point.Left) > 0 || point.Failure != "" {
		closed.Points = append(closed.Points, point)
	}
	if err := s.save(undoRecord, closed); err != nil {
		return err
	}
	*log = closed
	s.reportTurn(point, total)
	s.releaseScratch(open)
	return nil
}

// releaseScratch makes a closed turn's last snapshot the base for the next, and
// frees its other layers. What it fails to do costs only time, or disk until gc.
func (s *Store) releaseScratch(open *openTurn) {
	if len(open.Scratch) == 0 {
		return
	}
	needed := map[snapshot.ID]bool{}
	current, err := s.layers.Load(open.Current...)
	if err != nil || s.saveLatest(latestUndoRecord, current) != nil || s.tracker.diffCount.Load() > 0 {
		return
	}
	if len(open.Scratch) > 1 && s.layers.Needs(needed, open.Current...) == nil {
		_, _ = s.layers.Remove(slices.DeleteFunc(open.Scratch, func(id snapshot.ID) bool { return needed[id] })...)
	}
}

// reportTurn tells the user what a turn destroyed for good, and which of git's
// files that can run programs it changed.
func (s *Store) reportTurn(point undoPoint, total *fold) {
	var lost, programs []Path
	for _, c := range point.Left {
		if c.Reason == merge.NotSaved {
			lost = append(lost, c.Path)
		}
	}
	if len(lost) > 0 {
		s.cfg.Notify(Root, fmt.Sprintf("turn %d changed or deleted paths that undo cannot restore, since they were too large to save: %s", point.Turn, joinPaths(lost)), false)
	}
	for _, c := range total.list() {
		if c.New.IsLeaf() && snapshot.InGit(c.Path) {
			programs = append(programs, Path(c.Path))
		}
	}
	if len(programs) > 0 {
		s.cfg.Notify(Root, fmt.Sprintf("this turn changed git's config or hooks: %s; harness undo restores them", joinPaths(programs)), false)
	}
}
