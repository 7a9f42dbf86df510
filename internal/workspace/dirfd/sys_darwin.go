package dirfd

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// syncFilesystem hands every dirty page to the device, then flushes the device.
func syncFilesystem(fd int) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	return err
}

func openBeneath(int, string, int) (int, error) { return 0, errors.ErrUnsupported }

func whiteout(int, string) error { return errors.ErrUnsupported }

func renameNew(fromFd int, from string, toFd int, to string) error {
	return unix.RenameatxNp(fromFd, from, toFd, to, unix.RENAME_EXCL)
}

func exchange(aFd int, a string, bFd int, b string) error {
	return unix.RenameatxNp(aFd, a, bFd, b, unix.RENAME_SWAP)
}

// clone creates name as a clone of src, if that is a whole file.
func clone(src io.Reader, dir int, name string, perm fs.FileMode) (int64, error) {
	f, ok := src.(*os.File)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	if err := unix.Fclonefileat(int(f.Fd()), dir, name, unix.CLONE_NOOWNERCOPY); err != nil {
		return 0, err
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return 0, err
	}
	return st.Size, unix.Fchmodat(dir, name, uint32(perm), unix.AT_SYMLINK_NOFOLLOW)
}

// Clones reports whether copies within d's filesystem share their blocks.
func (d *Dir) Clones() bool {
	var st unix.Statfs_t
	return unix.Fstatfs(d.fd, &st) == nil && unix.ByteSliceToString(st.Fstypename[:]) == "apfs"
}

// getMountNumber is 0, since each mount on macOS has a device of its own.
func getMountNumber(int, string) uint64 { return 0 }
