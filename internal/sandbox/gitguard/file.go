package gitguard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/sandbox/confine"
)

const (
	maxPointerSize = 1 << 20
	maxFileSize    = 64 << 20
	maxIndexSize   = 2 << 30
)

// fileVersion differs after any change to a file.
type fileVersion struct {
	inode            uint64
	size, changeTime int64
}

func versionOf(info fs.FileInfo) fileVersion {
	st := info.Sys().(*syscall.Stat_t)
	return fileVersion{inode: st.Ino, size: st.Size, changeTime: changeTimeOf(st)}
}

// fileState is the content of a regular file, or the target of a symbolic link.
type fileState struct {
	mode    fs.FileMode
	content string
	// unreadable identifies a file whose content could not be read.
	unreadable fileVersion
}

func (f fileState) isLink() bool { return f.mode&fs.ModeSymlink != 0 }

// readState returns the state of path, which info describes.
func readState(path string, info fs.FileInfo) fileState {
	state := fileState{mode: info.Mode()}
	var err error
	if state.isLink() {
		state.content, err = os.Readlink(path)
	} else {
		state.content, err = readFile(path, maxFileSize)
	}
	if err != nil {
		state.unreadable = versionOf(info)
	}
	return state
}

// readFile returns the content of a regular file of at most limit bytes. It
// does not block on a FIFO.
func readFile(path string, limit int64) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Size > limit {
		return "", fmt.Errorf("%q is not a regular file of at most %d bytes", path, limit)
	}
	content := make([]byte, st.Size)
	for offset := 0; offset < len(content); {
		n, err := unix.Read(fd, content[offset:])
		if n <= 0 {
			return "", errors.Join(err, io.ErrUnexpectedEOF)
		}
		offset += n
	}
	return string(content), nil
}

// writeState replaces path with state atomically.
func writeState(path string, state fileState) error {
	temporary := path + ".lock"
	err := os.RemoveAll(temporary)
	if state.isLink() {
		err = errors.Join(err, os.Symlink(state.content, temporary))
	} else {
		err = errors.Join(err, os.WriteFile(temporary, []byte(state.content), 0o600), os.Chmod(temporary, state.mode))
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // the first error is the one to report
	}
	return err
}

// withAccessTo runs operation, and again after giving the owner full access to
// directory if it was denied. Otherwise a mode could shield a planted hook.
func withAccessTo(directory string, operation func() error) error {
	err := operation()
	if info, statErr := os.Stat(directory); errors.Is(err, fs.ErrPermission) && statErr == nil && os.Chmod(directory, info.Mode()|0o700) == nil {
		return operation()
	}
	return err
}

// resolveAgainst returns path, relative to directory, without symbolic links.
func resolveAgainst(directory, path string) string {
	if !filepath.IsAbs(path) {
		path = directory + "/" + path
	}
	return confine.ResolvePath(path)
}

// readPointer returns the resolved path that file holds after prefix, or "".
func readPointer(file, prefix string) string {
	content, _ := readFile(file, maxPointerSize) // "" on failure
	content, _, _ = strings.Cut(strings.TrimRight(content, "\r\n"), "\x00")
	if target, found := strings.CutPrefix(content, prefix); found && target != "" {
		return resolveAgainst(filepath.Dir(file), target)
	}
	return ""
}
