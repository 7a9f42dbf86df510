package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// GCOptions adjusts [Store.GC].
type GCOptions struct {
	// Finished says that none of the run's agents will work again, so that
	// forks with nothing unmerged can go too.
	Finished bool
	// KeepLayers leaves the shared layers to a later [CollectLayers], which
	// then reads each run's records once, however many runs were collected.
	KeepLayers bool
	// ReleaseSandbox, if set, is called once Config.Git is no longer needed for child.
	ReleaseSandbox func(child string)
}

// Collected says what [Store.GC] freed, and what it would not.
type Collected struct {
	Forks  []string `json:"forks,omitempty"`
	Layers int      `json:"layers"`
	Bytes  int64    `json:"bytes"`
	Kept   []Kept   `json:"kept,omitempty"`
	// Expired counts the undo points, redo entries and merge before-images dropped.
	Expired int `json:"expired,omitzero"`
	// ReadCount is the number of records and manifests read to find the live layers.
	ReadCount int `json:"read_count,omitzero"`
}

// Add adds the results of another collection to c.
func (c *Collected) Add(other Collected) {
	c.Forks, c.Kept = append(c.Forks, other.Forks...), append(c.Kept, other.Kept...)
	c.Expired += other.Expired
	c.Layers, c.Bytes, c.ReadCount = c.Layers+other.Layers, c.Bytes+other.Bytes, c.ReadCount+other.ReadCount
}

// Kept is a fork that would have been freed, but for a reason.
type Kept struct {
	Agent  string `json:"agent"`
	Reason string `json:"reason"`
}

func (c Collected) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Freed %.1f MiB (forks: %d, snapshot layers: %d).", float64(c.Bytes)/(1<<20), len(c.Forks), c.Layers)
	if c.Expired > 0 {
		fmt.Fprintf(&text, " Expired undo points: %d.", c.Expired)
	}
	for _, k := range c.Kept {
		fmt.Fprintf(&text, "\n  kept %s: %s", k.Agent, k.Reason)
	}
	return text.String()
}

// GC frees this run's discarded forks and expired undo points, and the snapshots
// that no run of the project needs.
// It never frees unmerged work that was not discarded, nor a
// fork that it cannot examine. Other runs' operations wait for it.
func (s *Store) GC(ctx context.Context, opts GCOptions) (c Collected, err error) {
	err = s.locked(ctx, "gc", (*flock.Flock).TryLockContext, func() error {
		if err := s.in(s.cfg.Dir, func(dir *dirfd.Dir) error { return s.freeForks(ctx, dir, opts, &c) }); err != nil {
			return err
		}
		var expiryErr error
		if c.Expired, expiryErr = s.expireUndoPoints(ctx, time.Now()); opts.KeepLayers {
			return expiryErr
		}
		return errors.Join(expiryErr, s.in(s.cfg.Shared, func(dir *dirfd.Dir) error { return s.freeLayers(dir, &c) }))
	})
	return c, err
}

// CollectLayers frees the layers in sharedDirectory, a [Config.Shared], that no
// run needs. It needs neither a run nor the project's directory.
func CollectLayers(ctx context.Context, sharedDirectory string) (c Collected, err error) {
	s := Open(Config{Shared: sharedDirectory})
	if _, err := os.Stat(s.layers.Path); errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	lock, err := lockShared(ctx, sharedDirectory)
	if err != nil {
		return c, err
	}
	defer lock.Close()
	err = s.in(sharedDirectory, func(dir *dirfd.Dir) error { return s.freeLayers(dir, &c) })
	return c, err
}

// lockShared waits for, and then excludes, every operation on sharedDirectory.
func lockShared(ctx context.Context, sharedDirectory string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(sharedDirectory, "lock"))
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	return lock, err
}

func (s *Store) freeForks(ctx context.Context, dir *dirfd.Dir, opts GCOptions, c *Collected) error {
	names, err := dir.Names("")
	if err != nil {
		return err
	}
	var junk []string
	needed := map[string]bool{}
	for _, name := range slices.Backward(names) { // children before their parents
		if strings.HasPrefix(name, draftPrefix) || opts.Finished && strings.HasPrefix(name, cutPrefix) {
			junk = append(junk, name)
		}
		child, ok := strings.CutPrefix(name, forkPrefix)
		if !ok {
			continue
		}
		freed, err := s.freeFork(ctx, dir, child, opts, needed[child], c)
		if err != nil {
			return err
		}
		needed[child] = !freed
		needed[Parent(child)] = needed[Parent(child)] || !freed
	}
	// This also finds the folders of a fork that a crash left with no record.
	for _, parent := range []string{"forks", "work"} {
		children, _ := dir.Names(parent)
		for _, child := range slices.DeleteFunc(children, func(child string) bool { return needed[child] }) {
			junk = append(junk, parent+"/"+child)
		}
	}
	if err := dir.Sync(""); err != nil {
		return err
	}
	return remove(dir, junk, c)
}

func remove(dir *dirfd.Dir, names []string, c *Collected) error {
	for _, name := range names {
		n, err := dir.RemoveAll(name)
		if c.Bytes += n; err != nil {
			return err
		}
	}
	return dir.Sync("")
}

// freeFork records that a fork is freed, if it may be.
func (s *Store) freeFork(ctx context.Context, dir *dirfd.Dir, child string, opts GCOptions, hasChildren bool, c *Collected) (bool, error) {
	f, err := s.record(child)
	if err != nil {
		c.Kept = append(c.Kept, Kept{child, describeExaminationError(err)})
		return false, nil
	}
	if f.Freed || !f.Discarded && !opts.Finished {
		return f.Freed, nil
	}
	reason := "a child of it is kept"
	if !hasChildren {
		reason = s.worthKeeping(ctx, child, f, opts)
	}
	if reason != "" {
		c.Kept = append(c.Kept, Kept{child, reason})
		return false, nil
	}
	// A merge's before-image may be the last copy of the parent's uncommitted
	// bytes, so it stays until it expires. Its Base would pin whole snapshots.
	freed := fork{Kind: f.Kind, Cut: f.Cut, Freed: true, Merged: merged{Landed: f.Merged.Landed}}
	for i := range freed.Merged.Landed {
		freed.Merged.Landed[i].Base = nil
	}
	err = s.save(forkPrefix+child, freed)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		// The rename comes first, so that a crash leaves a lost fork and never
		// a partial one, whose missing files would merge as deletions.
		garbage := draftPrefix + digest(child)
		if dir.Rename("forks/"+child, garbage) == nil && dir.Sync("forks") == nil && remove(dir, []string{garbage}, c) == nil {
			err = s.save(forkPrefix+child, freed)
		}
	}
	if err == nil {
		c.Forks = append(c.Forks, child)
	}
	return err == nil, err
}

// worthKeeping returns the reason to keep a fork, or nothing.
func (s *Store) worthKeeping(ctx context.Context, child string, f fork, opts GCOptions) string {
	if opts.ReleaseSandbox != nil {
		defer opts.ReleaseSandbox(child)
	}
	for _, agent := range family(child) {
		if _, found, err := load[intent](s.cfg.Dir, intentPrefix+agent); found || err != nil {
			return "a merge is unfinished"
		}
	}
	if f.Discarded {
		return ""
	}
	work, err := s.findUnmergedWork(ctx, child, f)
	switch unmerged := work != ""; {
	case err != nil:
		return describeExaminationError(err)
	case unmerged:
		return work
	}
	return ""
}

func describeExaminationError(err error) string { return fmt.Sprintf("it cannot be examined: %q", err) }

// ListUnmergedWork returns the forks whose deletion would lose work, by the
// test that [Store.GC] applies. It frees nothing, and of opts uses only ReleaseSandbox.
func (s *Store) ListUnmergedWork(ctx context.Context, opts GCOptions) (kept []Kept, err error) {
	if _, err := os.Stat(s.cfg.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	err = s.run(ctx, "examine the forks", nil, func() error {
		records, err := os.ReadDir(s.cfg.Dir)
		for _, record := range records {
			child, isFork := strings.CutPrefix(record.Name(), forkPrefix)
			if !isFork {
				continue
			}
			reason := ""
			if f, err := s.record(child); err != nil {
				reason = describeExaminationError(err)
			} else if !f.Freed && !f.Discarded {
				reason = s.worthKeeping(ctx, child, f, opts)
			}
			if reason != "" {
				kept = append(kept, Kept{child, reason})
			}
		}
		return err
	})
	return kept, err
}

// HasUnfinishedMerge reports whether this run may have left the project's files half merged.
func (s *Store) HasUnfinishedMerge() bool {
	_, err := os.Lstat(filepath.Join(s.cfg.Dir, intentPrefix+Root))
	return !errors.Is(err, fs.ErrNotExist)
}

// FinishMerge completes or rolls back this run's half-finished merge into the project, if any.
func (s *Store) FinishMerge(ctx context.Context) error {
	if !s.HasUnfinishedMerge() {
		return nil
	}
	return s.run(ctx, "finish a merge", []string{Root}, func() error { return s.recover(ctx, Root) })
}

// freeLayers removes the layers that no record of any run leads to.
func (s *Store) freeLayers(shared *dirfd.Dir, c *Collected) error {
	names, err := shared.Names("")
	if err != nil {
		return err
	}
	var junk []string
	var named stack
	for _, name := range names {
		if !strings.HasPrefix(name, runPrefix) {
			continue
		}
		if info, err := shared.Lstat(name); err != nil {
			return err
		} else if info.Mode.Type() != fs.ModeSymlink {
			continue // only a symbolic link registers a run
		}
		if _, err := os.Stat(shared.Path(name)); errors.Is(err, fs.ErrNotExist) {
			junk = append(junk, name)
			continue
		}
		ids, err := listRunLayers(shared.Path(name), c)
		if err != nil {
			return fmt.Errorf("no snapshot is freed while the records in %s cannot be read: %w", physical(shared.Path(name)), err)
		}
		named = append(named, ids...)
	}
	// Runs share layers, so each manifest is read once for all of them.
	live := map[snapshot.ID]bool{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(named))) {
		if err := s.layers.Needs(live, id); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		live[id] = true
		c.ReadCount++
	}
	for _, name := range names {
		if strings.HasPrefix(name, draftPrefix) || strings.HasPrefix(name, latestPrefix) && !s.stillCached(name, live) {
			junk = append(junk, name)
		}
	}
	if err := remove(shared, junk, c); err != nil {
		return err
	}
	all, err := s.layers.All()
	if err != nil {
		return err
	}
	dead := slices.DeleteFunc(all, func(id snapshot.ID) bool { return live[id] })
	n, err := s.layers.Remove(dead...)
	c.Layers, c.Bytes = c.Layers+len(dead), c.Bytes+n
	return err
}

// stillCached reports whether the newest snapshot of a lineage outlives this
// collection whole.
func (s *Store) stillCached(record string, live map[snapshot.ID]bool) bool {
	ids, _, err := load[stack](s.cfg.Shared, record)
	needs := map[snapshot.ID]bool{}
	if err != nil || s.layers.Needs(needs, ids...) != nil {
		return false
	}
	for id := range needs {
		if !live[id] {
			return false
		}
	}
	return true
}

// listRunLayers returns the layers that the records in runDirectory name.
func listRunLayers(runDirectory string, c *Collected) (ids stack, err error) {
	records, err := os.ReadDir(runDirectory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // the run has just been removed
	}
	for i := 0; i < len(records) && err == nil; i++ {
		var named stack
		named, err = layersOf(runDirectory, records[i].Name())
		ids = append(ids, named...)
		c.ReadCount++
	}
	return ids, err
}

// layersOf returns the layers that one record names.
func layersOf(run, name string) (ids stack, err error) {
	switch {
	case strings.HasPrefix(name, forkPrefix), strings.HasPrefix(name, cutPrefix):
		f, _, err := load[fork](run, name)
		if f.Stamps != "" {
			ids = stack{f.Stamps}
		}
		return slices.Concat(ids, f.Last, f.Merged.layers()), err
	case strings.HasPrefix(name, intentPrefix):
		pending, _, err := load[intent](run, name)
		if err != nil {
			return nil, err
		}
		done, _, err := load[outcome](run, outcomePrefix+pending.ID)
		if done.Merged != nil {
			ids = done.Merged.layers()
		}
		return append(ids, pending.Edit.layers()...), err
	case name == undoRecord, name == turnsRecord:
		return undoLayers(run, name)
	}
	return nil, nil
}

func (e edit) layers() stack { return slices.Concat(e.Before, e.After) }

func (m merged) layers() stack {
	ids := slices.Clone(m.Base)
	for _, l := range m.Landed {
		ids = append(append(ids, l.Base...), l.Edit.layers()...)
	}
	return ids
}
