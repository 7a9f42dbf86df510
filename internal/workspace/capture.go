package workspace

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

func (k Kind) form() snapshot.Form {
	if k == Overlay {
		return snapshot.Mountable
	}
	return snapshot.Tree
}

func (s *Store) scan(agent string, kind snapshot.Kind, last snapshot.Snapshot) snapshot.Scan {
	private := s.getPrivatePaths(agent == Root)
	scan := snapshot.Scan{
		Disk: s.disk, Path: s.folder(agent), Kind: kind, Last: last, Skip: private.skips, IsHidden: private.isHidden,
		Ignore: s.rules(agent).ignored, Limit: budgets.Allowance{Job: "a snapshot", Counter: budgets.Items, Limit: s.cfg.MaxNames},
	}
	if kind != snapshot.Undo && len(s.cfg.Share) > 0 {
		scan.IsShared = func(path string) bool { return matchesAny(s.cfg.Share, path) }
	}
	return scan
}

func matchesAny(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == path || doublestar.MatchUnvalidated(pattern, path)
	})
}

func allowCopy(job string, bytes, limit int64) error {
	return budgets.Allowance{Job: job, Counter: budgets.BytesCopied, Limit: limit}.Check(bytes)
}

// stacked returns below under a new layer. If the layer adds nothing to below,
// or to last, it returns that frozen snapshot instead.
func stacked(below, last snapshot.Snapshot, layer *snapshot.Layer) snapshot.Snapshot {
	switch {
	case layer.Len() == 0 && len(below) > 0:
		return below
	case len(last) == len(below)+1 && layer.Equal(last[len(below)]):
		return last
	}
	return below.With(layer)
}

func top(snap snapshot.Snapshot) *snapshot.Layer { return snap[len(snap)-1] }

// latestPrefix starts the name of a record in the shared directory that names
// the project's newest snapshot of one form. All runs build on it.
const latestPrefix = "latest-"

// Format version 1 hard-linked ignored files, so its snapshots are no base for ours.
func getLatestRecord(form string) string { return latestPrefix + "2-" + form }

// loadLatest returns the snapshot that record names. It is only a cache:
// without it, all is copied afresh.
func (s *Store) loadLatest(record string) snapshot.Snapshot {
	ids, _, _ := load[stack](s.cfg.Shared, record)
	last, _ := s.layers.Load(ids...)
	return last
}

func (s *Store) saveLatest(record string, snap snapshot.Snapshot) error {
	return s.in(s.cfg.Shared, func(dir *dirfd.Dir) error {
		temporary, err := draft(dir, snap.IDs())
		if err != nil {
			return err
		}
		return dir.Rename(temporary, record)
	})
}

// splitProject divides a listing of the project into the base of its last
// snapshot and a layer of changes. If those are many, the layer is a new base.
func splitProject(listing *snapshot.Listing) (base snapshot.Snapshot, layer *snapshot.Layer) {
	base = listing.Last[:min(len(listing.Last), 1)]
	layer = listing.Over(base)
	if len(base) > 0 && listing.Changed == nil && layer.Len() > max(512, base[0].Len()/8) {
		return nil, listing.Over(nil)
	}
	return base, layer
}

// source is a frozen snapshot that children can be forked from.
type source struct {
	files   snapshot.Snapshot
	kind    Kind   // that its children must have
	omitted []Path // ignored, and too large to copy
}

// The default size past which an ignored directory is left out of a fork.
const (
	DefaultMaxIgnoredNames = 500_000
	DefaultMaxIgnoredBytes = 4 << 30
)

// freezeForFork runs scan, and freezes the layer that split makes of its
// listing. It leaves out ignored directories, the largest first, until the rest
// fits, and starts again if git removed objects meanwhile.
func (s *Store) freezeForFork(ctx context.Context, scan snapshot.Scan, kind Kind,
	split func(*snapshot.Listing) (snapshot.Snapshot, *snapshot.Layer),
) (source, error) {
	layers, err := s.disk.Open(s.layers.Path)
	if err != nil {
		return source{}, err
	}
	defer layers.Close()
	clones := layers.Clones()
	if scan.ForFork, scan.MaxIgnored = true, s.cfg.MaxIgnored; clones && isSameDevice(scan.Path, s.layers.Path) {
		scan.MaxIgnored.Bytes = math.MaxInt64
	}
	for range snapshot.MaxGitAttempts {
		listing, err := scan.Run(ctx)
		if err != nil {
			return source{}, err
		}
		var snap snapshot.Snapshot
		for {
			base, layer := split(listing)
			snap = stacked(base, scan.Last, layer)
			if err = s.checkRoom(layers, snap, kind == Copy && !clones); err == nil {
				break
			} else if !listing.OmitLargest() {
				return source{}, err
			}
		}
		if top(snap).ID == "" {
			if err := s.layers.Freeze(ctx, top(snap), kind.form()); err != nil {
				return source{}, err
			}
			if top(snap).LostObjects() {
				scan.Last = snap
				continue
			}
		}
		scan.TreeWatch.Commit(listing, snap)
		return source{snap, kind, paths(listing.GetOmitted())}, nil
	}
	return source{}, snapshot.ErrGitBusy
}

// checkRoom refuses a snapshot whose freezing would pass the allowance or fill
// the disk of layers. If isCopied, a whole copy of it must fit too.
func (s *Store) checkRoom(layers *dirfd.Dir, snap snapshot.Snapshot, isCopied bool) error {
	var fresh, all int64
	if top(snap).ID == "" {
		_, fresh = top(snap).Size()
	}
	if isCopied {
		all, _ = snap.Flatten().Size()
	}
	if fresh+all == 0 {
		return nil
	}
	if err := allowCopy("a snapshot", max(fresh, all), s.cfg.MaxBytes); err != nil {
		return err
	}
	return snapshot.CheckSpace(layers, fresh+all)
}

// captureProject freezes the project for forks of the given kind. No other run
// merges into the project meanwhile.
func (s *Store) captureProject(ctx context.Context, kind Kind) (src source, err error) {
	err = s.withProjectLock(ctx, func() error {
		record := getLatestRecord(string(kind))
		scan := s.scan(Root, snapshot.Project, s.loadLatest(record))
		scan.Recheck = rulesNewer(s.cfg.Project, filepath.Join(s.cfg.Shared, record))
		if !s.cfg.NoWatch {
			scan.TreeWatch = &s.treeWatch
		}
		if skip := scan.Skip; len(s.cfg.Exclude) > 0 {
			scan.Skip = func(dir, name string) bool {
				path := dirfd.Join(dir, name)
				return skip(dir, name) || matchesAny(s.cfg.Exclude, path) && !snapshot.InGit(path)
			}
		}
		if scan.Mounted = kind == Overlay; scan.Mounted {
			if scan.Enclosing, err = s.trackedFrom(ctx); err != nil {
				return err
			}
		}
		if src, err = s.freezeForFork(ctx, scan, kind, splitProject); err != nil || slices.Equal(src.files.IDs(), scan.Last.IDs()) {
			return err
		}
		return s.saveLatest(record, src.files)
	})
	return src, err
}

func (s *Store) prepareForkScan(child string, f fork) (scan snapshot.Scan, err error) {
	last, err := s.layers.Load(f.Last...)
	if err != nil {
		return scan, err
	}
	scan = s.scan(child, snapshot.Upper, last)
	scan.Birth = last[:len(f.Birth)]
	if f.Kind == Copy {
		scan.Kind, scan.Relocation = snapshot.Copy, f.Relocation.toMapping()
		scan.Stamps, err = s.layers.Load(f.Stamps)
	}
	return scan, err
}

// lookAtFork returns a fork as it is, with any changed files live, and its
// newest frozen snapshot.
func (s *Store) lookAtFork(ctx context.Context, child string, f fork) (now, last snapshot.Snapshot, err error) {
	scan, err := s.prepareForkScan(child, f)
	if err != nil {
		return nil, nil, err
	}
	listing, err := scan.Run(ctx)
	if err != nil {
		return nil, nil, err
	}
	return stacked(scan.Birth, scan.Last, listing.Over(scan.Birth)), scan.Last, nil
}

// captureFork makes a fork's changed files durable, freezes those that a merge
// would carry, and returns its record as that leaves it. The other ignored
// files, such as build output, are hollow in the snapshot.
func (s *Store) captureFork(ctx context.Context, child string) (snapshot.Snapshot, fork, error) {
	f, err := s.usable(child)
	if err != nil {
		return nil, f, err
	}
	scan, err := s.prepareForkScan(child, f)
	if err != nil {
		return nil, f, err
	}
	listing, err := scan.Run(ctx)
	if err != nil {
		return nil, f, err
	}
	layer := listing.Over(scan.Birth)
	touched := layer.Touched()
	if err := s.dropIgnored(f, scan.Birth, layer); err != nil {
		return nil, f, err
	}
	now := stacked(scan.Birth, scan.Last, layer)
	if slices.Equal(now.IDs(), f.Last) {
		return now, f, nil
	}
	if err := s.syncFork(child, touched, scan.Last[len(f.Birth):]); err != nil {
		return nil, f, err
	}
	if top(now).ID == "" {
		if err := s.layers.Freeze(ctx, layer, f.Kind.form()); err != nil {
			return nil, f, err
		}
	}
	f.Last = now.IDs()
	return now, f, s.save(forkPrefix+child, f)
}

// dropIgnored makes hollow the ignored files of layer, a fork's changes to
// birth, that a merge would leave out.
func (s *Store) dropIgnored(f fork, birth snapshot.Snapshot, layer *snapshot.Layer) (err error) {
	var isCarried map[string]bool
	layer.DropContent(func(file snapshot.File) bool {
		if !file.Is(snapshot.Ignored) {
			return false
		}
		if isCarried == nil {
			isCarried = map[string]bool{}
			base, loadErr := s.layers.Load(f.Merged.Base...)
			d, compareErr := compareForMerge(base, birth.With(layer))
			for _, c := range d.Changes {
				isCarried[c.Path] = true
			}
			err = errors.Join(loadErr, compareErr)
		}
		return !isCarried[file.Path]
	})
	return err
}

// syncFork syncs the touched paths of a fork, and the directories that its
// earlier changes touched. Its commands need not have, and a volatile overlay
// ignores those that did.
func (s *Store) syncFork(child string, touched []string, earlier snapshot.Snapshot) error {
	for _, layer := range earlier {
		touched = append(touched, layer.Touched()...)
	}
	return s.in(s.folder(child), func(dir *dirfd.Dir) error {
		var batch dirfd.Batch
		for _, path := range touched {
			batch.Add(dir, path)
		}
		return batch.Sync()
	})
}

// captureWholeFork is captureFork with the ignored files too, for a fork's own children.
func (s *Store) captureWholeFork(ctx context.Context, child string) (source, error) {
	f, err := s.usable(child)
	if err != nil {
		return source{}, err
	}
	scan, err := s.prepareForkScan(child, f)
	if err != nil {
		return source{}, err
	}
	var touched []string
	src, err := s.freezeForFork(ctx, scan, f.Kind, func(listing *snapshot.Listing) (snapshot.Snapshot, *snapshot.Layer) {
		layer := listing.Over(scan.Birth)
		touched = append(touched, layer.Touched()...)
		return scan.Birth, layer
	})
	if src.omitted = sortedSet(append(src.omitted, f.Omitted...)); err != nil || slices.Equal(src.files.IDs(), f.Last) {
		return src, err
	}
	if err := s.syncFork(child, touched, scan.Last[len(f.Birth):]); err != nil {
		return src, err
	}
	f.Last = src.files.IDs()
	return src, s.save(forkPrefix+child, f)
}

// capture freezes any agent's workspace for its children. Those of the root
// are to be of the given kind.
func (s *Store) capture(ctx context.Context, agent string, kind Kind) (source, error) {
	if err := s.recover(ctx, agent); err != nil {
		return source{}, err
	}
	if agent == Root {
		return s.captureProject(ctx, kind)
	}
	return s.captureWholeFork(ctx, agent)
}

// Seal makes a child's changed files durable, and snapshots them. Its
// processes must have ended. For the root, and a discarded fork, it does
// nothing.
func (s *Store) Seal(ctx context.Context, agent string) error {
	if agent == Root {
		return nil
	}
	return s.run(ctx, "snapshot "+agent, []string{agent}, func() error {
		if f, err := s.record(agent); err != nil || f.Discarded || f.Freed {
			return err
		}
		if _, _, err := s.captureFork(ctx, agent); err != nil {
			return err
		}
		return s.settled()
	})
}
