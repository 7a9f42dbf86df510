package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// compareForMerge returns the changes from base to theirs that a merge carries.
// Ignored files stay out, but for one that a deleted file was moved to: the
// deletion would otherwise remove the only copy.
func compareForMerge(base, theirs snapshot.Snapshot) (snapshot.Difference, error) {
	d, err := snapshot.Comparison{}.Compare(base, theirs)
	if err != nil || len(d.Ignored) == 0 {
		return d, err
	}
	var carried, removed snapshot.ContentSet
	deletedNames, isCarried := map[string]bool{}, map[string]bool{}
	for _, c := range d.Changes {
		isCarried[c.Path] = true
		carried.Add(c.After())
	}
	for _, c := range d.Changes {
		// A file that is moved away may also be replaced by a new one, as in a
		// rotation. A rename among the carried files loses nothing.
		if _, isKept, err := carried.Find(c.Before()); err != nil {
			return d, err
		} else if !isKept && removed.Add(c.Before()) && !c.New.Exists() {
			deletedNames[c.Old.Name] = true
		}
	}
	if removed.IsEmpty() {
		return d, nil
	}
	all, err := snapshot.Comparison{Ignored: true}.Compare(base, theirs)
	if err != nil {
		return d, err
	}
	for _, c := range all.Changes {
		if isCarried[c.Path] || !c.New.Exists() {
			continue
		}
		original, isMoved, err := removed.Find(c.After())
		if err != nil {
			return d, err
		}
		if snapshot.IsGenerated(c.Path) { // a build's copy of a source file that still exists is no move
			isMoved = isMoved && !theirs.Lookup(original).Exists()
		} else { // it may have been edited after the move
			isMoved = isMoved || deletedNames[c.New.Name] && !c.Old.Exists()
		}
		if isMoved {
			// As a new file it conflicts with, and never replaces, an ignored one of the parent's.
			d.Changes = append(d.Changes, snapshot.Change{Path: c.Path, New: c.New})
			d.Ignored = slices.DeleteFunc(d.Ignored, func(ignored string) bool { return ignored == c.Path })
		}
	}
	return d, nil
}

// withholdSubmodules removes from d the files of each submodule or worktree
// that the source checked out and the target agent has not, and returns those
// directories. Without their repository the files would block git submodule update.
func (s *Store) withholdSubmodules(d *snapshot.Difference, target string) (withheld []string) {
	for _, dir := range d.Linked {
		// The files of one that was moved are the target's own, and must arrive.
		if d.HasUnlinked || s.hasPath(target, dir+"/.git") {
			continue
		}
		withheld = append(withheld, dir)
		d.Changes = slices.DeleteFunc(d.Changes, func(c snapshot.Change) bool { return strings.HasPrefix(c.Path, dir+"/") })
		d.Ignored = slices.DeleteFunc(d.Ignored, func(p string) bool { return strings.HasPrefix(p, dir+"/") })
	}
	return withheld
}

func (s *Store) hasPath(agent, name string) bool {
	if agent == Root {
		return s.in(s.cfg.Project, func(dir *dirfd.Dir) error { _, err := dir.Lstat(name); return err }) == nil
	}
	files, err := s.Files(agent)
	if err == nil {
		_, err = files.Lstat(name)
	}
	return err == nil
}

// advanceBase returns the merge base after a merge of theirs: theirs itself,
// but with each withheld directory as base has it, so that it stays unmerged.
func (s *Store) advanceBase(ctx context.Context, base, theirs snapshot.Snapshot, withheld []string) (stack, error) {
	if len(withheld) == 0 {
		return theirs.IDs(), nil
	}
	layer, err := snapshot.Revert(theirs, base, withheld)
	if err == nil {
		err = s.layers.Freeze(ctx, layer, snapshot.Pack)
	}
	if err != nil {
		return nil, err
	}
	return theirs.With(layer).IDs(), nil
}
