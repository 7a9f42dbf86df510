package snapshot

import (
	"io/fs"
	"path"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/relocate"
)

// withRelocatedText returns e, a file or symbolic link, with other content.
func (e Entry) withRelocatedText(text string) Entry {
	if e.Text = text; e.IsFile() { // a link has no size
		e.Size, e.source, e.offset = int64(len(text)), nil, 0
	}
	return e
}

// relocateEntries rewrites the project's path in the entries of l, a flat layer
// that is about to be extracted to m.Fork. Hard-linked files keep their content.
func (l *Layer) relocateEntries(m relocate.Mapping) error {
	if m == (relocate.Mapping{}) {
		return nil
	}
	for directory, entries := range l.dirs {
		for i, e := range entries {
			name := dirfd.Join(directory, e.Name)
			if e.Mode.Type() == fs.ModeSymlink {
				entries[i] = e.withRelocatedText(m.LinkToFork(name, e.Text))
			}
			if !e.IsFile() || e.Is(shared) || e.Is(Hollow) || !l.needsRelocation(directory, e) {
				continue
			}
			text, err := File{name, e}.ReadAll()
			if err != nil {
				return err
			}
			if relocated := m.ToFork(text); relocated != text && mayBeRelocated(directory, e.Name, int64(len(relocated))) {
				if entries[i] = e.withRelocatedText(relocated); path.Ext(name) == ".py" {
					entries[i].MTime += int64(time.Second) // invalidates its cached bytecode
				}
			}
		}
	}
	return nil
}

func (l *Layer) needsRelocation(directory string, e Entry) bool {
	class := relocate.Classify(directory, e.Name, e.Size)
	if class != relocate.IfGenerated || e.Is(Ignored) {
		return class != relocate.Never
	}
	parent, _ := dirfd.Split(directory)
	_, isInVirtualenv := search(l.dirs[parent], relocate.VirtualenvMarker)
	return isInVirtualenv
}

// mayBeRelocated reports whether a fork's file of size bytes can hold rewritten
// paths. The fork's path is longer, so the file may have outgrown its class.
func mayBeRelocated(directory, name string, size int64) bool {
	const maxGrowthFactor = 8
	return relocate.Classify(directory, name, size/maxGrowthFactor) != relocate.Never
}

// restorePaths returns the live entry e of directory as it would be at the
// project's path, and whether that differs. Snapshots hold only that form.
func (l *Listing) restorePaths(directory string, e Entry) (Entry, bool) {
	switch {
	case l.Relocation == relocate.Mapping{}:
	case e.Mode.Type() == fs.ModeSymlink:
		restored := l.Relocation.LinkToProject(e.Text)
		return e.withRelocatedText(restored), restored != e.Text
	case e.IsFile() && !e.Is(shared) && mayBeRelocated(directory, e.Name, e.Size):
		// A file that cannot be read stays live, and fails where it is next read.
		text, err := File{dirfd.Join(directory, e.Name), e}.ReadAll()
		if restored := l.Relocation.ToProject(text); err == nil && restored != text {
			return e.withRelocatedText(restored), true
		}
	}
	return e, false
}
