package workspace

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/attribution"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/lines"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// fold is the sum of the root's changes. For each path, New is what its last
// change left, and Old is that with all of its changes taken out. It also has
// each directory on the way to such a path.
type fold struct {
	point     *undoPoint
	changes   map[string]snapshot.Change
	isChanged bool
}

// loadFold returns the changes of an open turn's point.
func (s *Store) loadFold(point *undoPoint) (*fold, error) {
	f := &fold{point: point, changes: map[string]snapshot.Change{}}
	before, after, err := s.sides(point.Edit)
	if err != nil || after == nil {
		return f, err
	}
	for path, e := range before[0].Entries() {
		f.changes[path] = snapshot.Change{Path: path, Old: e}
	}
	for path, e := range after[0].Entries() {
		f.changes[path] = snapshot.Change{Path: path, Old: f.changes[path].Old, New: e}
	}
	return f, nil
}

// freezeFold stores f, and returns the size of its larger side. An empty fold is the zero edit.
func (s *Store) freezeFold(ctx context.Context, f *fold, form snapshot.Form) (e edit, size int64, err error) {
	if len(f.changes) == 0 {
		return e, 0, nil
	}
	var ids stack
	for _, getSide := range []func(snapshot.Change) snapshot.File{snapshot.Change.Before, snapshot.Change.After} {
		entries := map[string]snapshot.Entry{}
		for path, c := range f.changes {
			if side := getSide(c); side.Exists() {
				entries[path] = side.Entry
			}
		}
		layer := snapshot.NewLayer(entries)
		if err := s.layers.Freeze(ctx, layer, form); err != nil {
			return e, 0, err
		}
		sideSize, _ := layer.Size()
		ids, size = append(ids, layer.ID), max(size, sideSize)
	}
	return edit{ids[:1], ids[1:]}, size, nil
}

func (f *fold) list() []snapshot.Change {
	return slices.SortedFunc(maps.Values(f.changes), func(a, b snapshot.Change) int { return strings.Compare(a.Path, b.Path) })
}

// isGitData reports whether path is among git's own files, but for its config and hooks.
func isGitData(path string) bool { return snapshot.InGit(path) && !snapshot.RunsPrograms(path) }

// add adds c, a change by author from the snapshot last to now.
func (f *fold) add(c snapshot.Change, author attribution.Author, last, now snapshot.Snapshot) error {
	isData := isGitData(c.Path)
	switch {
	case isData && c.New.Exists():
		// Commits are not undone. Only what is deleted from git's data is restored.
		if !c.New.IsDir() && f.changes[c.Path].Old.Exists() {
			delete(f.changes, c.Path)
			f.isChanged = true
		}
		return nil
	case author == attribution.User:
		return nil
	case c.Old.IsHollowDir() || c.New.IsHollowDir():
		f.leaveDirectory(c)
		return nil
	case author == attribution.Unknown && !isData:
		if c.Old.IsLeaf() || c.New.IsLeaf() {
			f.point.leave(c.Path, merge.Unattributed)
			if _, isRootsVersion := f.changes[c.Path]; !isRootsVersion {
				f.keepUnrestored(c.Old)
			}
		}
		return nil
	}
	if earlier, isKnown := f.changes[c.Path]; author == attribution.Timed && c.New.IsLeaf() && (!isKnown || earlier.New.Is(snapshot.Timed)) {
		c.New.Flags |= snapshot.Timed
	}
	for dir, _ := dirfd.Split(c.Path); dir != ""; dir, _ = dirfd.Split(dir) {
		parent, isKnown := f.changes[dir]
		if isKnown && (parent.New.IsDir() || !c.New.Exists()) && (parent.Old.IsDir() || !c.Old.Exists()) {
			break
		}
		if !parent.Old.Exists() && (!isKnown || c.Old.Exists()) {
			parent.Old = last.Lookup(dir)
		}
		f.changes[dir] = snapshot.Change{Path: dir, Old: parent.Old, New: now.Lookup(dir)}
	}
	f.isChanged = true
	return f.append(c)
}

// unrestoredPrefix starts the name under which a fold keeps an old version that
// undo will not put back. No snapshot has such a name.
const unrestoredPrefix = merge.StagePrefix + "unrestored-"

// keepUnrestored keeps old, so that undo can tell if the root moved it elsewhere.
func (f *fold) keepUnrestored(old snapshot.Entry) {
	if path := unrestoredPrefix + rand.Text(); old.IsFile() && !old.Is(snapshot.Hollow) {
		f.changes[path], f.isChanged = snapshot.Change{Path: path, Old: old}, true
	}
}

// leaveDirectory names a change to a directory that is too large to be covered.
func (f *fold) leaveDirectory(c snapshot.Change) {
	switch {
	case !c.Old.Exists():
		f.point.leave(c.Path+"/", merge.TooLargeToRemove)
	case !c.New.IsDir() || !snapshot.IsGenerated(c.Path) && c.New.IsHollowDir():
		f.point.leave(c.Path+"/", merge.NotSaved)
	}
}

// append joins c to the earlier change of its path. If someone else edited the
// file between the two, that edit is carried into Old.
func (f *fold) append(c snapshot.Change) error {
	earlier, isKnown := f.changes[c.Path]
	if !isKnown {
		f.changes[c.Path] = c
		return nil
	}
	isUntouched, err := snapshot.Same(earlier.After(), c.Before())
	switch {
	case err != nil:
		return err
	case isUntouched:
		c.Old = earlier.Old
	case c.Old.IsLeaf() && !isGitData(c.Path):
		var isClean bool
		if c.Old, isClean, err = reverseEdit(earlier, c.Before()); err != nil {
			return err
		} else if !isClean {
			f.point.leave(c.Path, merge.EditedBetween)
			f.keepUnrestored(earlier.Old)
		}
	}
	f.changes[c.Path] = c
	return nil
}

// reverseEdit returns edited, a later version of c.New, with c taken out. If
// the two conflict, it returns edited as it is.
func reverseEdit(c snapshot.Change, edited snapshot.File) (reversed snapshot.Entry, isClean bool, err error) {
	var texts [3]string
	for i, file := range []snapshot.File{c.After(), edited, c.Before()} {
		if !file.IsFile() || file.Is(snapshot.Hollow) || file.Size > lines.MaxSize {
			return edited.Entry, false, nil
		}
		if texts[i], err = file.ReadAll(); err != nil || lines.Binary(texts[i]) {
			return edited.Entry, false, err
		}
	}
	text, isClean := lines.Merge(texts[0], texts[1], texts[2], lines.Labels{})
	if !isClean {
		return edited.Entry, false, nil
	}
	reversed = edited.WithText(text)
	if reversed.Flags = edited.Flags & snapshot.Ignored; edited.Mode == c.New.Mode {
		reversed.Mode = c.Old.Mode
	}
	return reversed, true, nil
}

// listDestroyedRepositories returns the git directories whose HEAD changes delete.
func listDestroyedRepositories(changes []snapshot.Change) (destroyed snapshot.PathSet) {
	for _, c := range changes {
		if dir, isHead := snapshot.GetGitDirectory(c.Path); isHead && c.Old.Exists() && !c.New.Exists() {
			destroyed.Add(dir)
		}
	}
	return destroyed
}

// finish drops what undo is not to reverse: paths that are as they were, files
// that were not saved, and git's own upkeep.
func (f *fold) finish() {
	all := f.list()
	destroyed := listDestroyedRepositories(all)
	var needed snapshot.PathSet
	for _, c := range all {
		switch {
		case isSame(c.Before(), c.New):
		case isGitData(c.Path) && !destroyed.Covers(c.Path) && (len(f.point.Refs) == 0 || !snapshot.IsObject(c.Path)):
		case snapshot.InGit(c.Path) && !c.Old.Exists() && f.isNewRepository(c.Path):
		case c.Old.Is(snapshot.Hollow):
			f.point.leave(c.Path, merge.NotSaved)
		case c.Old.Exists() || c.New.IsLeaf():
			needed.Add(c.Path)
		}
	}
	maps.DeleteFunc(f.changes, func(path string, _ snapshot.Change) bool { return !needed.Has(path) && !needed.HasMemberBelow(path) })
}

// isNewRepository reports whether path lies in a git directory that the turn created.
func (f *fold) isNewRepository(path string) bool {
	for ; snapshot.InGit(path); path, _ = dirfd.Split(path) {
		_, isGitDirectory := snapshot.GetGitDirectory(path + "/HEAD")
		if c := f.changes[path]; isGitDirectory && c.New.IsDir() && !c.Old.Exists() {
			return true
		}
	}
	return false
}
