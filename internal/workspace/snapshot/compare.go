package snapshot

import (
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// Change is a file or link that differs. A side that has nothing there, or a
// folder, is the zero entry.
type Change struct {
	Path     string
	Old, New Entry
}

// Before returns the old side.
func (c Change) Before() File { return File{c.Path, c.Old} }

// After returns the new side.
func (c Change) After() File { return File{c.Path, c.New} }

// Difference is what a comparison found, in the order of the tree.
type Difference struct {
	Changes []Change
	Ignored []string // changed but left out; a folder ends in a slash
	// Linked lists the directories that have a new .git file: submodules and
	// worktrees, whose files are of no use without their repository.
	Linked []string
	// HasUnlinked says that a .git file is gone, so that one of Linked may have been moved.
	HasUnlinked bool
}

// Comparison says what to compare. It costs by the size of the layers that
// the two snapshots do not share.
type Comparison struct {
	Ignored bool // also compare what git ignores
	Git     bool // also compare git's own files
	// ReplaceIgnored lets a file that is no longer ignored count as a change of
	// the ignored one. Otherwise it is new, and so overwrites nothing.
	ReplaceIgnored bool
}

// Compare returns the changes from a to b.
func (c Comparison) Compare(a, b Snapshot) (d Difference, err error) {
	err = c.folders(a.Top(), b.Top(), &d)
	return d, err
}

// listUnsharedNames returns the names in the layers that a and b do not share.
func listUnsharedNames(a, b Folder) []string {
	common := 0
	for common < min(len(a.parts), len(b.parts)) && sameLayer(a.parts[common].layer, b.parts[common].layer) {
		common++
	}
	return names(slices.Concat(a.parts[common:], b.parts[common:]))
}

func (c Comparison) folders(a, b Folder, d *Difference) error {
	for _, name := range listUnsharedNames(a, b) {
		if err := c.name(a, b, name, d); err != nil {
			return err
		}
	}
	return nil
}

func sameLayer(a, b *Layer) bool { return a == b || a.ID != "" && a.ID == b.ID }

func (c Comparison) name(a, b Folder, name string, d *Difference) error {
	change := Change{dirfd.Join(a.Path, name), a.Find(name), b.Find(name)}
	before, after := change.Old, change.New
	switch {
	case IsGit(name) && !c.Git:
		if after.IsDir() && !before.Exists() {
			d.Ignored = append(d.Ignored, change.Path+"/")
		} else if after.IsLeaf() != before.IsLeaf() { // a submodule came or went
			d.Ignored = append(d.Ignored, change.Path)
		}
		if after.IsLeaf() && !before.Exists() && a.Path != "" {
			d.Linked = append(d.Linked, a.Path)
		}
		d.HasUnlinked = d.HasUnlinked || before.IsLeaf() && !after.Exists()
		return nil
	}
	if err := c.leaf(change, d); err != nil || !before.IsDir() && !after.IsDir() {
		return err
	}
	if c.Ignored || before.IsDir() && !before.Is(Ignored) || after.IsDir() && !after.Is(Ignored) {
		return c.folders(a.Sub(name), b.Sub(name), d)
	}
	var inside Difference
	err := c.folders(a.Sub(name), b.Sub(name), &inside)
	if len(inside.Ignored) > 0 {
		d.Ignored = append(d.Ignored, change.Path+"/")
	}
	return err
}

func (c Comparison) leaf(change Change, d *Difference) error {
	if change.Old.IsDir() {
		change.Old = Entry{}
	}
	if change.New.IsDir() {
		change.New = Entry{}
	}
	before, after := change.Old, change.New
	same, err := Same(change.Before(), change.After())
	isCarried := after.Exists() && (c.Ignored || !after.Is(Ignored))
	switch {
	case err != nil:
		return err
	case before.Is(Hollow) && before.Is(Ignored) && isCarried && !after.Is(Hollow):
		// An ignored file that was not stored was not merged either.
		change.Old = Entry{}
	case same:
		return nil
	case before.Is(Hollow) || after.Is(Hollow),
		!c.Ignored && !isCarried && (before.Is(Ignored) || !before.Exists()):
		d.Ignored = append(d.Ignored, change.Path)
		return nil
	case before.Is(Ignored) && !c.Ignored && !c.ReplaceIgnored:
		change.Old = Entry{}
	}
	d.Changes = append(d.Changes, change)
	return nil
}

// ListDifferences returns each entry that differs between a and b, directories
// and hollow entries too, parents first. It does not enter a hollow directory.
func ListDifferences(a, b Snapshot) (changes []Change, err error) {
	var walk func(a, b Folder) error
	walk = func(a, b Folder) error {
		for _, name := range listUnsharedNames(a, b) {
			c := Change{dirfd.Join(a.Path, name), a.Find(name), b.Find(name)}
			same, err := Same(c.Before(), c.After())
			if err != nil {
				return err
			}
			hasHollowDirectory := c.Old.IsHollowDir() || c.New.IsHollowDir()
			if !same || hasHollowDirectory && c.Old.stamp != c.New.stamp {
				changes = append(changes, c)
			}
			if (c.Old.IsDir() || c.New.IsDir()) && !hasHollowDirectory {
				if err := walk(a.Sub(name), b.Sub(name)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err = walk(a.Top(), b.Top())
	return changes, err
}

// IsGit reports whether some filesystem takes name for ".git": macOS folds
// case, and HFS+ also drops certain invisible characters.
func IsGit(name string) bool {
	return strings.EqualFold(".git", strings.Map(func(r rune) rune {
		if 0x200c <= r && r <= 0x200f || 0x202a <= r && r <= 0x202e || 0x206a <= r && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name))
}

// InGit reports whether a path is among git's own files.
func InGit(path string) bool { return slices.ContainsFunc(strings.Split(path, "/"), IsGit) }
