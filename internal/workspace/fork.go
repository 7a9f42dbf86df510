package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Fork gives each child the files that parent had at cut. The first call with
// that id makes the cut; later ones, also with other children, reuse it.
// Children have their full names. A tree past the allowance gives a
// [*budgets.ExceededError], and one past the free space [ErrNoSpace].
func (s *Store) Fork(ctx context.Context, parent, cut string, children []string) error {
	defer s.reportProgress(parent)()
	return s.run(ctx, "fork "+parent, []string{parent}, func() error {
		missing, err := s.unborn(parent, digest(cut), children)
		if err != nil {
			return err
		}
		start, err := s.cut(ctx, parent, digest(cut))
		if err != nil {
			return err
		}
		return s.in(s.cfg.Dir, func(dir *dirfd.Dir) error {
			if err := s.makeForks(ctx, dir, start, missing); err != nil {
				s.unmake(dir, missing)
				return err
			}
			return nil
		})
	})
}

// reportProgress tells the user how much has been copied, after a second and
// then every two, until stop is called.
func (s *Store) reportProgress(parent string) (stop func()) {
	before, done := s.Work(), make(chan struct{})
	go func() {
		for delay := time.Second; ; delay = 2 * time.Second {
			select {
			case <-done:
				return
			case <-time.After(delay):
				work := new(s.Work()).Since(before)
				s.cfg.Notify(parent, fmt.Sprintf("making a fork: %d names examined and %d MiB copied so far", work[budgets.Items], work[budgets.BytesCopied]>>20), true)
			}
		}
	}()
	return func() { close(done) }
}

// ListOmitted returns what a child's fork lacks of its parent's files: ignored
// paths that were too large to copy, and the globs that the user excluded.
func (s *Store) ListOmitted(child string) []Path {
	f, _ := s.record(child) // a child with no fork fails elsewhere
	return append(f.Omitted, paths(s.cfg.Exclude)...)
}

// unborn returns the children that have no fork yet.
func (s *Store) unborn(parent, cut string, children []string) (missing []string, err error) {
	for _, child := range slices.Compact(slices.Sorted(slices.Values(children))) {
		if err := checkChild(child); err != nil {
			return nil, err
		}
		switch f, err := s.record(child); {
		case Parent(child) != parent:
			return nil, fmt.Errorf("%s cannot be its child", child)
		case errors.Is(err, ErrNoFork):
			missing = append(missing, child)
		case err != nil:
			return nil, err
		case f.Cut != cut:
			return nil, fmt.Errorf("%s already has a fork; choose another name", child)
		}
	}
	return missing, nil
}

// cut returns the record with which the children of a cut start.
func (s *Store) cut(ctx context.Context, parent, cut string) (fork, error) {
	f, found, err := load[fork](s.cfg.Dir, cutPrefix+cut)
	if found || err != nil {
		return f, err
	}
	src, err := s.capture(ctx, parent, s.cfg.Kind)
	if err != nil {
		return f, err
	}
	if len(src.omitted) > 0 {
		s.cfg.Notify(parent, "forks leave out these ignored paths, which are too large to copy: "+joinPaths(src.omitted)+
			"; the setting fork_share gives children a directory without a copy, and fork_exclude skips it", false)
	}
	ids := src.files.IDs()
	f = fork{Kind: src.kind, Cut: cut, Birth: ids, Last: ids, Merged: merged{Base: ids}, Omitted: src.omitted}
	return f, s.save(cutPrefix+cut, f)
}

// makeForks makes the folders, syncs them all at once, and only then gives
// each child its record.
func (s *Store) makeForks(ctx context.Context, dir *dirfd.Dir, start fork, children []string) error {
	parent, err := s.disk.MakeAll(dir.Path("forks"))
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, child := range children {
		if _, err := parent.RemoveAll(child); err != nil { // the remains of a crash
			return err
		}
		if err := parent.Mkdir(child, 0o755); err != nil {
			return err
		}
	}
	// An overlay's record is that of the cut, so it needs no sync of its own.
	records := slices.Repeat([]string{cutPrefix + start.Cut}, len(children))
	if start.Kind == Copy {
		records, err = s.copyForks(ctx, dir, start, children)
	} else {
		err = parent.Sync("")
	}
	for i := 0; i < len(records) && err == nil; i++ {
		if start.Kind == Copy {
			err = dir.Rename(records[i], forkPrefix+children[i])
		} else {
			err = dir.Link(forkPrefix+children[i], dir, records[i])
		}
	}
	if err != nil {
		return err
	}
	return dir.Sync("")
}

// unmake frees what a failed call made, so that its names can be used again.
// What it cannot remove is left for a repeat of the call, or for gc.
func (s *Store) unmake(dir *dirfd.Dir, children []string) {
	for _, child := range children {
		if dir.Remove(forkPrefix+child) != nil {
			return
		}
	}
	if dir.Sync("") == nil {
		for _, child := range children {
			_, _ = dir.RemoveAll("forks/" + child)
		}
	}
}

// copyForks durably fills the children's folders, and drafts their records.
func (s *Store) copyForks(ctx context.Context, dir *dirfd.Dir, start fork, children []string) (drafts []string, err error) {
	snap, err := s.layers.Load(start.Birth...)
	if err != nil {
		return nil, err
	}
	if err := s.allowCopies(dir, snap.Flatten(), len(children)); err != nil {
		return nil, err
	}
	for _, child := range children {
		err := s.in(s.folder(child), func(into *dirfd.Dir) (err error) {
			if start.Relocation, err = s.planRelocation(child); err == nil {
				start.Stamps, err = s.layers.Extract(ctx, snap, into, start.Relocation.toMapping())
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		name, err := draft(dir, start)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, name)
	}
	return drafts, s.in(s.layers.Path, func(layers *dirfd.Dir) error {
		var batch dirfd.Batch
		batch.AddAll(dir)
		batch.AddAll(layers)
		return batch.Sync()
	})
}

func (s *Store) allowCopies(dir *dirfd.Dir, files *snapshot.Layer, copies int) error {
	bytes, _ := files.Size()
	if dir.Clones() {
		bytes = 0
	}
	if err := allowCopy("a copy fork", bytes, s.cfg.MaxBytes); err != nil {
		return err
	}
	return snapshot.CheckSpace(dir, int64(copies)*(bytes+int64(files.Len())*snapshot.BlockSize))
}

// Placement is where an agent works: in Dir, or, if Upper is set, in an
// overlay to be mounted with userxattr at Dir, the project's own path.
type Placement struct {
	Dir         string
	Lower       []string // the highest first, as the mount option has them
	Upper, Work string
}

// Place returns where an agent works. It changes nothing, and leaves an
// overlay's work folder to whoever mounts it. A fork that is gone gives
// [ErrLost], never the parent's folder.
func (s *Store) Place(agent string) (Placement, error) {
	if agent == Root {
		return Placement{Dir: s.cfg.Project}, nil
	}
	p, err := s.place(agent)
	if err != nil {
		return Placement{}, fmt.Errorf("open the workspace of %s: %w", agent, err)
	}
	return p, nil
}

func (s *Store) place(child string) (Placement, error) {
	f, err := s.usable(child)
	if err != nil || f.Kind == Copy {
		return Placement{Dir: s.folder(child)}, err
	}
	p := Placement{Dir: s.cfg.Project, Upper: s.folder(child), Work: filepath.Join(s.cfg.Dir, "work", child)}
	for _, id := range slices.Backward(f.Birth) {
		p.Lower = append(p.Lower, s.layers.TreePath(id))
		if err := present(s.layers.TreePath(id)); err != nil {
			return p, err
		}
	}
	return p, nil
}

// Discard drops a child's fork. Its files stay until the next [Store.GC].
func (s *Store) Discard(ctx context.Context, child string) error {
	return s.setDiscarded(ctx, "discard ", child, true)
}

// Restore reverses [Store.Discard].
func (s *Store) Restore(ctx context.Context, child string) error {
	return s.setDiscarded(ctx, "restore ", child, false)
}

func (s *Store) setDiscarded(ctx context.Context, verb, child string, discarded bool) error {
	return s.run(ctx, verb+child, []string{child}, func() error {
		f, err := s.record(child)
		if err != nil {
			return err
		}
		if f.Freed && !discarded {
			return ErrFreed
		}
		f.Discarded = discarded
		return s.save(forkPrefix+child, f)
	})
}
