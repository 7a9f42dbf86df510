package snapshot

import (
	"slices"
	"sync/atomic"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// Usage is the size of a tree. As a limit, the zero value is none.
type Usage struct{ Names, Bytes int64 }

// ignoredTree is an ignored directory, or a large ignored file, whose parent is
// not ignored. A nil one counts nothing.
type ignoredTree struct {
	path         string
	stamp        uint64
	limit        Usage
	names, bytes atomic.Int64
	isWatched    atomic.Bool // by the scan's TreeWatch, in all that is listed so far
	isDropped    bool
}

// add counts more of the tree, and reports whether it is still within its limit.
func (t *ignoredTree) add(more Usage) bool {
	if t != nil {
		t.names.Add(more.Names)
		t.bytes.Add(more.Bytes)
	}
	return !t.isOversized()
}

func (t *ignoredTree) addBytes(n int64) {
	if t != nil && n > 0 {
		t.bytes.Add(n)
	}
}

func (t *ignoredTree) isOversized() bool {
	return t != nil && t.limit != Usage{} && (t.names.Load() > t.limit.Names || t.bytes.Load() > t.limit.Bytes)
}

// addTree starts to count the ignored entry d.
func (l *Listing) addTree(d scanned) *ignoredTree {
	t := &ignoredTree{path: d.path(), stamp: computeStamp(*d.info, d.info.CTime)}
	switch {
	case l.ForFork && !l.isShared(d):
		t.limit = l.MaxIgnored
		t.isWatched.Store(l.canWatch(d))
	case l.Kind == Undo && d.entry.IsDir():
		t.limit = l.getUndoLimit(d.in.last.Find(d.entry.Name), t)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trees = append(l.trees, t)
	return t
}

// getUndoLimit returns the size up to which undo covers the ignored directory
// t. last is its entry in Last.
func (l *Listing) getUndoLimit(last Entry, t *ignoredTree) Usage {
	isGenerated := IsGenerated(t.path)
	switch {
	case last.IsHollowDir() && (l.MidTurn || last.stamp == t.stamp):
		return Usage{Names: -1} // it need not be counted again
	case last.IsDir() && l.MidTurn && (!isGenerated || !last.Is(Ignored)):
		return Usage{}
	case isGenerated:
		return Usage{Names: 1_000, Bytes: 32 << 20}
	default:
		return Usage{Names: 20_000, Bytes: 1 << 30}
	}
}

func (l *Listing) dropOversizedTrees() {
	for _, t := range l.trees {
		if t.isOversized() {
			l.dropTree(t)
		}
	}
}

// dropTree leaves t out of the listing. For undo it stays as a hollow directory.
func (l *Listing) dropTree(t *ignoredTree) {
	dir, name := dirfd.Split(t.path)
	entries := l.folders[dir].entries
	index, _ := search(entries, name)
	t.isDropped = true
	if l.Kind == Undo {
		entries[index] = Entry{Name: name, Mode: entries[index].Mode.Type(), Flags: Ignored | Hollow, stamp: t.stamp}
	} else {
		entries[index] = Entry{Name: name, Flags: deleted}
	}
}

// OmitLargest leaves the largest ignored directory or file out of the listing,
// and reports whether there was one.
func (l *Listing) OmitLargest() bool {
	var largest *ignoredTree
	for _, t := range l.trees {
		if !t.isDropped && t.bytes.Load() >= dirfd.LargeFileSize && (largest == nil || t.bytes.Load() > largest.bytes.Load()) {
			largest = t
		}
	}
	if largest != nil {
		l.dropTree(largest)
	}
	return largest != nil
}

// GetOmitted returns the sorted paths that were left out for their size.
func (l *Listing) GetOmitted() (paths []string) {
	for _, t := range l.trees {
		if t.isDropped {
			paths = append(paths, t.path)
		}
	}
	slices.Sort(paths)
	return paths
}
