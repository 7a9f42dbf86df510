package snapshot

import (
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// Over returns the layer that turns below into the listed folder. For a fork,
// below must be its Birth, and for the project Last's lowest layer or nothing.
// A file that is unchanged since Last points at Last's copy; the rest still
// point at the live folder.
func (l *Listing) Over(below Snapshot) *Layer {
	out := &Layer{dirs: map[string][]Entry{}}
	l.over(out, below.Top(), l.Last.Top(), l.Stamps.Top())
	return out
}

func (l *Listing) over(out *Layer, below, last, stamps Folder) {
	here := l.folders[below.Path]
	if here.unchanged {
		if len(below.parts) == 0 {
			last.flattenInto(out)
		} else {
			copyDirectory(out, l.Last, below.Path)
		}
		return
	}
	var kept []Entry
	matched := 0
	for i, e := range here.entries {
		old := below.findNear(i, e.Name)
		if old.Exists() {
			matched++
		}
		switch {
		case e.Is(deleted):
			if !old.Exists() {
				continue
			}
		case e.IsDir() && !e.Is(Hollow):
			sub := below.Sub(e.Name)
			if l.over(out, sub, last.Sub(e.Name), stamps.Sub(e.Name)); sameFolder(e, old) && out.dirs[sub.Path] == nil {
				continue
			}
		case l.unchanged(below.Path, e, old, stamps.findNear(i, e.Name)):
			continue
		default:
			var isRestored bool
			if e, isRestored = l.restorePaths(below.Path, e); isRestored && l.unchanged(below.Path, e, old, stamps.findNear(i, e.Name)) {
				continue
			}
			if previous := last.findNear(i, e.Name); l.unchanged(below.Path, e, previous, Entry{}) {
				e = previous
			} else if l.Kind == Undo && e.IsFile() && e.stamp == previous.stamp && !previous.Is(racy|Hollow) {
				// Only its ignore status is new. A second copy could catch a later edit under the old stamp.
				previous.Flags = previous.Flags&^(Ignored|unjudged) | e.Flags&(Ignored|unjudged)
				e = previous
			}
		}
		kept = append(kept, e)
	}
	if here.complete {
		kept = append(kept, missing(below, here.entries, matched)...)
		slices.SortFunc(kept, byName)
	}
	if kept != nil {
		out.dirs[below.Path] = kept
	}
}

// copyDirectory adds to out what the layer above last's base has at and below path.
func copyDirectory(out *Layer, last Snapshot, path string) {
	if len(last) < 2 || last[1].dirs[path] == nil {
		return
	}
	out.dirs[path] = slices.Clone(last[1].dirs[path])
	for _, e := range out.dirs[path] {
		if e.IsDir() {
			copyDirectory(out, last, dirfd.Join(path, e.Name))
		}
	}
}

// sameFolder reports whether two entries are one folder, whatever it holds.
// An outdated stamp only means that the next scan lists the folder again.
func sameFolder(a, b Entry) bool { return a.Mode == b.Mode && a.Flags&^racy == b.Flags&^racy }

// missing returns a deletion for each name in below that a listing lacks,
// given how many of them it has.
func missing(below Folder, listing []Entry, matched int) (deletions []Entry) {
	all := names(below.parts)
	if matched == len(all) {
		return nil
	}
	for _, name := range all {
		if _, found := search(listing, name); !found && below.Find(name).Exists() {
			deletions = append(deletions, Entry{Name: name, Flags: deleted})
		}
	}
	return deletions
}

// unchanged reports whether a live entry is still the one that was recorded.
// If that was extracted, the copy's stamp speaks for it.
func (l *Listing) unchanged(dir string, now, old, extracted Entry) bool {
	if !now.IsFile() || !old.IsFile() || now.Is(Hollow) {
		return now == old
	}
	if old.Is(Hollow) {
		return l.MidTurn && now.stamp == old.stamp
	}
	seen := old
	if extracted.Exists() {
		seen = extracted
	}
	if now.stamp != seen.stamp || (now.Flags^old.Flags)&(Ignored|unjudged|shared) != 0 {
		return false
	}
	if !seen.Is(racy) && now.source != nil {
		return true
	}
	path := dirfd.Join(dir, now.Name)
	same, _ := sameBytes(File{path, now}, File{path, old})
	return same
}

// Equal reports whether two layers have the very same entries.
func (l *Layer) Equal(other *Layer) bool { return maps.EqualFunc(l.dirs, other.dirs, slices.Equal) }

// Touched returns the layer's folders, and those of its files that are live.
func (l *Layer) Touched() (paths []string) {
	for dir, list := range l.dirs {
		paths = append(paths, dir)
		for _, e := range list {
			if e.live() || e.IsDir() {
				paths = append(paths, dirfd.Join(dir, e.Name))
			}
		}
	}
	return paths
}

// Revert returns the layer that, above now, shows directories as old has them.
func Revert(now, old Snapshot, directories []string) (*Layer, error) {
	changes, err := ListDifferences(now, old)
	entries := map[string]Entry{}
	for _, c := range changes {
		if !slices.ContainsFunc(directories, func(dir string) bool { return strings.HasPrefix(c.Path, dir+"/") }) {
			continue
		}
		if entries[c.Path] = c.New; !c.New.Exists() {
			entries[c.Path] = Entry{Flags: deleted}
		}
		for dir, _ := dirfd.Split(c.Path); dir != ""; dir, _ = dirfd.Split(dir) {
			if _, isSet := entries[dir]; isSet {
				break
			}
			entries[dir] = now.Lookup(dir)
		}
	}
	return NewLayer(entries), err
}
