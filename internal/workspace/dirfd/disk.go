// Package dirfd reads and changes folders that someone else may be changing.
//
// Every path is resolved one name at a time from an open folder, and no
// symbolic link is ever followed: not even one that stays inside the folder,
// which [os.Root] would follow, and which may lead into .git.
//
// Every change is one [Step] and passes through the disk's [Gate]. Nothing is
// durable until a [Batch] that names it has been synced.
package dirfd

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/budgets"
)

// Op is a kind of change.
type Op string

// The changes that a [Disk] makes.
const (
	OpWrite    Op = "write" // a new file with its content
	OpMake     Op = "make"  // a folder, link or whiteout
	OpRename   Op = "rename"
	OpExchange Op = "exchange"
	OpRemove   Op = "remove"
	OpSync     Op = "sync"
	OpSyncAll  Op = "syncfs"
)

// Step is one change. To is set for a rename and an exchange.
type Step struct {
	Op       Op
	Path, To string
}

// Gate carries out a step by calling do. Steps may arrive concurrently.
type Gate func(step Step, do func() error) error

// Disk opens folders, and counts the work done through them. The zero value
// carries out every step directly.
type Disk struct {
	Gate Gate
	work [budgets.CounterCount]atomic.Int64
}

// Charge adds n to a counter.
func (d *Disk) Charge(c budgets.Counter, n int64) { d.work[c].Add(n) }

// Work returns everything charged so far.
func (d *Disk) Work() (work budgets.Ledger) {
	for c := range d.work {
		work[c] = d.work[c].Load()
	}
	return work
}

func (d *Disk) do(step Step, do func() error) error {
	if d.Gate == nil {
		return do()
	}
	return d.Gate(step, do)
}

// Missing reports whether err says that a path does not exist, or that what
// lies on the way to it is not a real folder.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// fewSyncs is the most paths that are synced one by one. Past it, flushing the
// whole filesystem is cheaper, though that also waits for others' writes.
const fewSyncs = 48

// Batch is a set of files and folders to make durable together.
type Batch struct {
	mu    sync.Mutex
	paths map[*Dir]map[string]bool
	count int
	whole bool
}

// Add names a file, or a folder's list of names; "" is dir itself. dir must
// stay open until the batch is synced.
func (b *Batch) Add(dir *Dir, rel string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paths == nil {
		b.paths = map[*Dir]map[string]bool{}
	}
	if b.paths[dir] == nil {
		b.paths[dir] = map[string]bool{}
	}
	if !b.whole && !b.paths[dir][rel] {
		b.paths[dir][rel] = true
		b.count++
		b.whole = b.count > fewSyncs
	}
}

// AddAll names everything on dir's filesystem.
func (b *Batch) AddAll(dir *Dir) {
	b.whole = true
	b.Add(dir, "")
}

// Sync makes the batch durable. A path that no longer exists is passed over.
func (b *Batch) Sync() error {
	if b.whole {
		return syncFilesystems(slices.Collect(maps.Keys(b.paths)))
	}
	var syncs []func() error
	for dir, rels := range b.paths {
		for rel := range rels {
			syncs = append(syncs, func() error { return dir.Sync(rel) })
		}
	}
	// Syncs wait for the device, and those in flight together share a flush.
	return each(context.Background(), 16, syncs, func(sync func() error) error {
		if err := sync(); !Missing(err) {
			return err
		}
		return nil
	})
}

func syncFilesystems(dirs []*Dir) error {
	done := map[int64]bool{}
	for _, dir := range dirs {
		var st unix.Stat_t
		if err := unix.Fstat(dir.fd, &st); err != nil {
			return dir.fail("stat", "", err)
		}
		if done[int64(st.Dev)] {
			continue
		}
		done[int64(st.Dev)] = true
		dir.disk.Charge(budgets.Syncs, 1)
		if err := dir.disk.do(Step{Op: OpSyncAll, Path: dir.path}, func() error { return syncFilesystem(dir.fd) }); err != nil {
			return dir.fail("sync", "", err)
		}
	}
	return nil
}

// MakeAll creates a private folder with its missing parents, and opens it.
// The whole path is durable when it returns.
func (d *Disk) MakeAll(path string) (*Dir, error) {
	dir, err := d.Open(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	parent, err := d.MakeAll(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := parent.Mkdir(filepath.Base(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := parent.Sync(""); err != nil {
		return nil, err
	}
	return d.Open(path)
}

// Each calls do for every item, on all cores, and stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(T) error) error {
	return each(ctx, min(runtime.GOMAXPROCS(0), 8), items, do)
}

func each[T any](ctx context.Context, workers int, items []T, do func(T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(workers, len(items)) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := do(items[i]); err != nil {
					cancel(err)
				}
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}
