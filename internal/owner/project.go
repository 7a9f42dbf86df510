package owner

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/home"
)

// projectHandle keeps the project's directory open, so that no other directory
// can get its inode number while the owner runs.
type projectHandle struct {
	directory *os.File
	info      fs.FileInfo // nil if the directory could not be opened
}

func (h projectHandle) close() { _ = h.directory.Close() }

// lockRun opens the project's directory, and takes the run's lock unless
// Config.Locked is set.
func (o *Owner) lockRun() (err error) {
	if directory, err := os.Open(o.config.Run.Project.Path); err == nil {
		o.project.directory = directory
		o.project.info, _ = directory.Stat()
	}
	if o.config.Locked {
		o.lock = flock.New("") // never acquired, so closing it does nothing
		return nil
	}
	o.lock, err = o.config.Run.Lock()
	return err
}

// exitIfProjectMoved shuts the owner down, and returns true, if the project's
// path no longer leads to the directory that the owner opened. Merges and new
// sandboxes use that path, and would otherwise change an unrelated directory.
func (o *Owner) exitIfProjectMoved() bool {
	run := o.config.Run
	info, err := os.Stat(run.Project.Path)
	if o.project.info == nil || err == nil && os.SameFile(info, o.project.info) {
		return false
	}
	o.failure = fmt.Errorf("%w: %s; run %s keeps all acknowledged work, and continues in the directory's new location with: harness resume --run %[3]s",
		home.ErrMoved, run.Project.Path, run.ID)
	o.cancel()
	return true
}
