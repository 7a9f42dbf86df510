// Package snapshot records a workspace's files at one cut.
//
// A [Snapshot] is a stack of immutable layers with an overlay's meaning: a
// higher layer adds, replaces or deletes names, and folders merge. A layer has
// a manifest, and keeps content either as a real tree, which an overlay can
// mount, or packed into one file, which is cheaper to write.
//
// A [Scan] of a live folder gives a layer that still points at the live
// files. It can be compared at once, and [Store.Freeze] makes it permanent.
package snapshot

import (
	"io/fs"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync/atomic"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// ID names a frozen layer.
type ID string

// Flags are facts about an entry.
type Flags uint16

// The flags of an entry.
const (
	Ignored  Flags = 1 << iota // git ignores it
	Hollow                     // it exists, but its content was not kept
	deleted                    // it hides the name in lower layers
	racy                       // a later edit could have left its stamp the same
	linked                     // its content is a hard link to the live file
	unjudged                   // git could not say whether it is ignored
	detached                   // it was to be linked, but had to be copied
	shared                     // the user chose to share it, so a copy fork links it too
	Timed                      // in an undo point: only timing attributes it to the root
)

// Entry is a file, a symbolic link or a folder. The zero value is "nothing".
type Entry struct {
	Name  string
	Mode  fs.FileMode
	Flags Flags
	Size  int64
	MTime int64
	Text  string // a link's target, or the content of a file made in memory

	stamp  uint64 // a digest of what lstat said of the live file
	source *source
	offset int64 // in a pack
}

// Exists reports whether e is anything at all.
func (e Entry) Exists() bool { return e.Name != "" }

// IsDir reports whether e is a folder.
func (e Entry) IsDir() bool { return e.Mode.IsDir() }

// IsHollowDir reports whether e is a directory whose content was not stored.
func (e Entry) IsHollowDir() bool { return e.IsDir() && e.Is(Hollow) }

// IsLeaf reports whether e is a file or a link.
func (e Entry) IsLeaf() bool { return e.Exists() && !e.IsDir() }

// IsFile reports whether e is a regular file.
func (e Entry) IsFile() bool { return e.Exists() && e.Mode.IsRegular() }

// Is reports whether e has any of the flags.
func (e Entry) Is(f Flags) bool { return e.Flags&f != 0 }

// WithoutFlags returns e with no flag but those that say how its content is stored.
func (e Entry) WithoutFlags() Entry {
	e.Flags &= linked
	return e
}

// WithText returns e as a file with other content.
func (e Entry) WithText(text string) Entry {
	return Entry{Name: e.Name, Mode: e.Mode.Perm(), Size: int64(len(text)), MTime: e.MTime, Text: text}
}

// Layer is one level of a snapshot. It holds every folder on the way to each
// of its entries.
type Layer struct {
	ID   ID                 // empty until it is frozen
	dirs map[string][]Entry // by the folder's path; sorted by name

	lostObjects atomic.Bool
}

// NewLayer builds a layer from entries by their paths.
func NewLayer(entries map[string]Entry) *Layer {
	l := &Layer{dirs: map[string][]Entry{}}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		e := entries[path]
		dir, name := dirfd.Split(path)
		e.Name = name
		l.dirs[dir] = append(l.dirs[dir], e)
	}
	return l
}

// Entries returns the layer's own entries by their paths.
func (l *Layer) Entries() map[string]Entry {
	entries := map[string]Entry{}
	for dir, list := range l.dirs {
		for _, e := range list {
			if !e.Is(deleted) {
				entries[dirfd.Join(dir, e.Name)] = e
			}
		}
	}
	return entries
}

// Len returns the number of entries.
func (l *Layer) Len() (n int) {
	for _, list := range l.dirs {
		n += len(list)
	}
	return n
}

func search(list []Entry, name string) (int, bool) {
	return sort.Find(len(list), func(i int) int { return strings.Compare(name, list[i].Name) })
}

func byName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }

// Snapshot is a stack of layers, the lowest first. Nil is an empty tree.
type Snapshot []*Layer

// IDs names the layers of a frozen snapshot.
func (s Snapshot) IDs() []ID {
	ids := make([]ID, len(s))
	for i, l := range s {
		ids[i] = l.ID
	}
	return ids
}

// With returns s under one more layer.
func (s Snapshot) With(top *Layer) Snapshot { return append(slices.Clip(s), top) }

// Top returns the highest folder.
func (s Snapshot) Top() (top Folder) {
	for _, l := range s {
		top.add(l)
	}
	return top
}

// Lookup returns the entry at a path.
func (s Snapshot) Lookup(path string) Entry {
	f := s.Top()
	for {
		name, rest, deeper := strings.Cut(path, "/")
		if !deeper {
			return f.Find(name)
		}
		f, path = f.Sub(name), rest
	}
}

// Folder is one folder of a snapshot. If there is no such folder it is empty.
type Folder struct {
	Path  string
	parts []part // the lowest first
}

// part is what one layer that shows through has in a folder.
type part struct {
	layer   *Layer
	entries []Entry
}

func (f *Folder) add(l *Layer) { f.parts = append(f.parts, part{l, l.dirs[f.Path]}) }

// Find returns the entry of that name.
func (f Folder) Find(name string) Entry { return f.findNear(0, name) }

// findNear is [Folder.Find] for a name that is likely to be the nth.
func (f Folder) findNear(n int, name string) Entry {
	for _, p := range slices.Backward(f.parts) {
		i, found := n, n < len(p.entries) && p.entries[n].Name == name
		if !found {
			i, found = search(p.entries, name)
		}
		if found && p.entries[i].Is(deleted) {
			break
		} else if found {
			return p.entries[i]
		}
	}
	return Entry{}
}

// Sub returns a folder inside f.
func (f Folder) Sub(name string) Folder {
	sub := Folder{Path: dirfd.Join(f.Path, name)}
	for _, p := range f.parts {
		if i, found := search(p.entries, name); found && p.entries[i].IsDir() {
			sub.add(p.layer)
		} else if found {
			sub.parts = nil
		}
	}
	return sub
}

// List returns f's entries, sorted by name.
func (f Folder) List() []Entry {
	all := names(f.parts)
	list := make([]Entry, 0, len(all))
	for i, name := range all {
		if e := f.findNear(i, name); e.Exists() {
			list = append(list, e)
		}
	}
	return list
}

// names returns every name that the parts mention, sorted.
func names(parts []part) (all []string) {
	for _, p := range parts {
		all = slices.Grow(all, len(p.entries))
		for i := range p.entries {
			all = append(all, p.entries[i].Name)
		}
	}
	if len(parts) > 1 {
		slices.Sort(all)
	}
	return slices.Compact(all)
}

// Flatten returns one layer that holds all that s shows.
func (s Snapshot) Flatten() *Layer {
	flat := &Layer{dirs: map[string][]Entry{}}
	s.Top().flattenInto(flat)
	return flat
}

// flattenInto adds to out all that f and the directories below it show.
func (f Folder) flattenInto(out *Layer) {
	list := f.List()
	if len(list) > 0 {
		out.dirs[f.Path] = list
	}
	for _, e := range list {
		if e.IsDir() && !e.Is(Hollow) {
			f.Sub(e.Name).flattenInto(out)
		}
	}
}
