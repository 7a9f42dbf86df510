// Package watch reports which names in a set of directories have been touched.
// Only Linux has an implementation.
package watch

import (
	"os"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// Directory is one that can be watched.
type Directory struct {
	Path     string // the caller's name for it
	Absolute string
}

// Join returns the subdirectory name of d.
func (d Directory) Join(name string) Directory {
	return Directory{dirfd.Join(d.Path, name), dirfd.Join(d.Absolute, name)}
}

// ListSubdirectories returns those of d, or none if it cannot be read.
func (d Directory) ListSubdirectories() (list []Directory) {
	entries, _ := os.ReadDir(d.Absolute)
	for _, e := range entries {
		if e.IsDir() {
			list = append(list, d.Join(e.Name()))
		}
	}
	return list
}

// Event says that a name in a watched directory was created, changed or removed.
type Event struct {
	In                     Directory
	Name                   string
	IsDirectory, IsRemoved bool
	IsMetadata             bool // only its mode, owner or times changed
}
