package reserve

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// preallocate gives file size bytes of blocks without writing them. Its error
// matches [errors.ErrUnsupported] if the filesystem cannot do that.
func preallocate(file *os.File, size int64) error {
	request := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size}
	switch err := unix.FcntlFstore(file.Fd(), unix.F_PREALLOCATE, &request); {
	case IsDiskFull(err):
		return &os.PathError{Op: "preallocate", Path: file.Name(), Err: err}
	case err != nil:
		return errors.ErrUnsupported
	}
	return file.Truncate(size)
}
