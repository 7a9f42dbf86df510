package snapshot

import (
	"slices"
	"sync"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/watch"
)

// TreeWatch lets a scan skip a dependency or build directory in which nothing
// has been touched since the last scan. Such a directory often has most of a
// project's files. The zero value is ready, and serves one scan at a time.
//
// A tree is skipped only if every change to it must have raised an event: it is
// on a local filesystem, and none of its files has a second name.
type TreeWatch struct {
	mu         sync.Mutex
	watcher    *watch.Watcher
	watchCount int
	snapshot   []ID              // what the last scan led to
	clean      map[string]uint64 // the stamp of each tree's top, by its path
}

// maxTreeWatches leaves most of the user's inotify watches to their other programs.
const maxTreeWatches = 16_000

// begin drops the trees that have been touched. last is the snapshot that the scan starts from.
func (w *TreeWatch) begin(last Snapshot) {
	if w == nil || w.watcher == nil {
		return
	}
	isComplete := w.watcher.Read(func(e watch.Event) { delete(w.clean, e.In.Path) })
	if !isComplete || !slices.Equal(last.IDs(), w.snapshot) {
		clear(w.clean)
	}
	w.snapshot, w.watchCount = nil, 0
}

func (w *TreeWatch) isClean(t *ignoredTree) bool { return w != nil && w.clean[t.path] == t.stamp }

// add watches the directory absolute, which lies in t, before it is listed.
func (w *TreeWatch) add(t *ignoredTree, absolute string) {
	if w == nil || t == nil || !t.isWatched.Load() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watcher == nil {
		w.watcher = watch.Start(nil)
	}
	if w.watchCount++; w.watcher == nil || w.watchCount > maxTreeWatches || !w.watcher.Add(watch.Directory{Path: t.path, Absolute: absolute}) {
		t.isWatched.Store(false)
	}
}

// Commit says that frozen is what listing, the last scan with w, led to.
func (w *TreeWatch) Commit(listing *Listing, frozen Snapshot) {
	if w == nil {
		return
	}
	w.snapshot, w.clean = frozen.IDs(), map[string]uint64{}
	for _, t := range listing.trees {
		if t.isWatched.Load() && !t.isDropped {
			w.clean[t.path] = t.stamp
		}
	}
}

// Close releases the watches.
func (w *TreeWatch) Close() {
	if w.watcher != nil {
		w.watcher.Close()
	}
	w.watcher, w.clean = nil, nil
}

// canWatch reports whether the scan's TreeWatch is to follow the ignored entry d.
func (l *Listing) canWatch(d scanned) bool {
	return l.TreeWatch != nil && d.entry.IsDir() && IsGenerated(d.path()) && !l.isShared(d) && watch.IsLocal(dirfd.Join(l.Path, d.path()))
}
