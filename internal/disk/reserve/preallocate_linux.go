package reserve

import (
	"errors"
	"os"
	"syscall"
)

// preallocate gives file size bytes of blocks without writing them. Its error
// matches [errors.ErrUnsupported] if the filesystem cannot do that.
func preallocate(file *os.File, size int64) error {
	var err error = syscall.EINTR
	for errors.Is(err, syscall.EINTR) {
		err = syscall.Fallocate(int(file.Fd()), 0, 0, size)
	}
	var stat syscall.Stat_t
	if err == nil {
		err = syscall.Fstat(int(file.Fd()), &stat)
	}
	switch {
	case err != nil:
		return &os.PathError{Op: "fallocate", Path: file.Name(), Err: err}
	case stat.Blocks*512 < size: // ZFS reports success, and allocates nothing
		return errors.ErrUnsupported
	}
	return nil
}
