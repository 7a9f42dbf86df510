package dirfd

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

func syncFilesystem(fd int) error { return unix.Syncfs(fd) }

// openBeneath opens a path in one call. Its failures are not final: the kernel
// may lack the call, or a container forbid it.
func openBeneath(dir int, rel string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(dir, cmp.Or(rel, "."), &how)
}

func whiteout(fd int, name string) error { return unix.Mknodat(fd, name, unix.S_IFCHR, 0) }

func renameNew(fromFd int, from string, toFd int, to string) error {
	return unix.Renameat2(fromFd, from, toFd, to, unix.RENAME_NOREPLACE)
}

func exchange(aFd int, a string, bFd int, b string) error {
	return unix.Renameat2(aFd, a, bFd, b, unix.RENAME_EXCHANGE)
}

// clone has nothing to add on Linux, where an ordinary copy reflinks.
func clone(io.Reader, int, string, fs.FileMode) (int64, error) { return 0, errors.ErrUnsupported }

// Clones reports whether copies within d's filesystem share their blocks.
func (d *Dir) Clones() bool {
	var pair [2]int
	for i := range pair {
		fd, err := unix.Openat(d.fd, ".", unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return false
		}
		defer unix.Close(fd)
		pair[i] = fd
	}
	return unix.IoctlFileClone(pair[0], pair[1]) == nil
}

// getMountNumber tells bind mounts of one device apart. It is 0 before Linux 5.8.
func getMountNumber(dir int, name string) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &st)
	return st.Mnt_id
}
