package filetool

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/harness/harness/budgets"
)

// TempPrefix starts the name of the file that a write fills and then renames.
// A process killed in between leaves it behind; snapshots should skip it.
const TempPrefix = ".harness-write-"

// replace stores content in the target durably. It renames a new file over the
// target, unless that would lose metadata that writing in place keeps.
func (j *job) replace(t target, content []byte) error {
	dir := path.Dir(t.name)
	if t.info == nil {
		if err := j.makeFolder(t.root, dir); err != nil {
			return err
		}
	}
	temp := path.Join(dir, TempPrefix+rand.Text())
	hasMetadata, err := j.stage(t, temp, content)
	if err == nil {
		err = t.checkUnchanged()
	}
	if err == nil && !hasMetadata {
		if file := t.openInPlace(); file != nil {
			defer file.Close()
			return j.writeInPlace(t, file, temp, content)
		}
	}
	if err == nil {
		err = t.root.Rename(temp, t.name)
	}
	if err != nil {
		_ = t.root.Remove(temp) // it may never have been made
		return err
	}
	j.resp.Written = append(j.resp.Written, valid(t.name))
	if err := j.syncFolder(t.root, dir); err != nil {
		return errors.New("the file was written, but may not survive a power loss: " + err.Error())
	}
	return nil
}

// stage writes and syncs the new file under a temporary name. hasMetadata says
// that it has the owner, group and extended attributes of the target.
func (j *job) stage(t target, temp string, content []byte) (hasMetadata bool, err error) {
	mode := fs.FileMode(0o666)
	if t.info != nil {
		mode = 0o600 // private until it has the target's own mode
	}
	f, err := t.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return false, err
	}
	defer f.Close()
	if _, err := f.Write(content); err != nil {
		return false, err
	}
	j.resp.Work.Charge(budgets.BytesCopied, int64(len(content)))
	if hasMetadata = true; t.info != nil {
		if hasMetadata, err = t.copyMetadata(f); err != nil {
			return false, err
		}
	}
	j.resp.Work.Charge(budgets.Syncs, 1)
	return hasMetadata, f.Sync()
}

// checkUnchanged catches a save by someone else while the new file was staged.
func (t target) checkUnchanged() error {
	now, err := t.root.Lstat(t.name)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err != nil && t.info == nil:
		return nil
	case err == nil && t.info != nil && os.SameFile(t.info, now) &&
		t.info.Size() == now.Size() && t.info.ModTime().Equal(now.ModTime()):
		return nil
	}
	return errors.New("something else changed the file just now, and that was kept; read it again first")
}

// makeFolder creates dir and its missing parents, each durably.
func (j *job) makeFolder(root *os.Root, dir string) error {
	if _, err := root.Stat(dir); dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := path.Dir(dir)
	if err := j.makeFolder(root, parent); err != nil {
		return err
	}
	if err := root.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	j.resp.Written = append(j.resp.Written, valid(dir))
	return j.syncFolder(root, parent)
}

func (j *job) syncFolder(root *os.Root, dir string) error {
	f, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	j.resp.Work.Charge(budgets.Syncs, 1)
	return f.Sync()
}
