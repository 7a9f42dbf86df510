package confine

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// maxReplacementSize limits the content of a [Plan.Replaceable] file.
const maxReplacementSize = 16 << 20

// replaceProtected executes the rename of a lock file over a replaceable path,
// if j.ApproveReplacement allows it. The path is a mount point, so its file is
// overwritten in place: replacing it would leave it unprotected for an instant.
func (j *Jail) replaceProtected(from, to operand) error {
	name := filepath.Base(to.path)
	if j.ApproveReplacement == nil || filepath.Base(from.path) != name+".lock" ||
		!slices.ContainsFunc(j.replaceable, func(path string) bool { return filepath.Base(path) == name }) {
		return errNotOurs
	}
	path := to.resolve(false)
	if !slices.Contains(j.replaceable, path) || from.resolve(false) != path+".lock" {
		return errNotOurs
	}
	// A clone that is not recursive shows the file beneath its read-only mount.
	directory, err := unix.OpenTree(unix.AT_FDCWD, filepath.Dir(path), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(directory)
	lock, replacement, err := openAndRead(directory, name+".lock", unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer lock.Close()
	file, current, err := openAndRead(directory, name, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	if !j.ApproveReplacement(path, string(current), string(replacement)) {
		return unix.EPERM
	}
	if err := overwriteFile(file, current, replacement); err != nil {
		return err
	}
	return unix.Unlinkat(directory, name+".lock", 0)
}

func openAndRead(directory int, name string, flags int) (*os.File, []byte, error) {
	fd, err := unix.Openat(directory, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() <= maxReplacementSize {
		if content, err := io.ReadAll(io.LimitReader(file, info.Size())); err == nil {
			return file, content, nil
		}
	}
	file.Close()
	return nil, nil, unix.EPERM
}

// overwriteFile replaces the text current with replacement in one write. It pads
// the shorter of them with newlines, so that no reader sees a stale tail and a
// full disk fails before any text has changed.
func overwriteFile(file *os.File, current, replacement []byte) error {
	if bytes.Equal(current, replacement) {
		return nil
	}
	padding := func(length int) []byte { return bytes.Repeat([]byte{'\n'}, max(length, 0)) }
	if _, err := file.WriteAt(padding(len(replacement)-len(current)), int64(len(current))); err != nil {
		return err
	}
	if _, err := file.WriteAt(slices.Concat(replacement, padding(len(current)-len(replacement))), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(replacement)))
}
