package confine

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/tool/filetool"
)

// renameFolder renames a folder even if the overlay will not. It then builds
// the tree anew from hard links, puts that in place with one rename, and only
// then removes the old names: at every moment each file has a name.
func renameFolder(source, target string, flags uint) error {
	err := unix.Renameat2(unix.AT_FDCWD, source, unix.AT_FDCWD, target, flags)
	if !errors.Is(err, unix.EXDEV) || mountOf(source) != mountOf(filepath.Dir(target)) {
		return err
	}
	// The overlay refuses before it looks at the target, so spare a needless copy.
	if entries, _ := os.ReadDir(target); len(entries) > 0 {
		return unix.ENOTEMPTY
	}
	temp := filepath.Join(filepath.Dir(target), filetool.TempPrefix+rand.Text())
	if err = linkTree(source, temp); err == nil {
		err = unix.Renameat2(unix.AT_FDCWD, temp, unix.AT_FDCWD, target, flags)
	}
	if err != nil {
		_ = unlinkCopies(temp, source) // the first error is the one to report
		return err
	}
	return unlinkCopies(source, target)
}

func mountOf(path string) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &st) // 0 on failure
	return st.Mnt_id
}

func linkTree(source, target string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return os.Link(source, target)
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	for _, e := range entries {
		if err := linkTree(filepath.Join(source, e.Name()), filepath.Join(target, e.Name())); err != nil {
			return err
		}
	}
	return errors.Join(os.Chmod(target, info.Mode()), os.Chtimes(target, time.Time{}, info.ModTime()))
}

// unlinkCopies removes from the tree at path each file that is also in the
// tree at other, and the folders that this empties. A file that appeared in
// the meantime stays.
func unlinkCopies(path, other string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if !sameFile(path, other) {
			return unix.EBUSY
		}
		return os.Remove(path)
	}
	if info.Mode()&0o700 != 0o700 {
		err = os.Chmod(path, fs.FileMode(0o700))
	}
	entries, readErr := os.ReadDir(path)
	for _, e := range entries {
		err = errors.Join(err, unlinkCopies(filepath.Join(path, e.Name()), filepath.Join(other, e.Name())))
	}
	return errors.Join(err, readErr, os.Remove(path))
}

// sameFile reports whether two paths are links to one file. An overlay gives
// the links to a copied-up file different inode numbers, but they share the rest.
func sameFile(a, b string) bool {
	var x, y unix.Stat_t
	return unix.Lstat(a, &x) == nil && unix.Lstat(b, &y) == nil &&
		x.Nlink > 1 && x.Size == y.Size && x.Mtim == y.Mtim && x.Ctim == y.Ctim
}
