package home

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// readIdentity never sets Stable: on macOS, setting an earlier modification
// time also changes the birth time.
func readIdentity(path string) (identity, error) {
	var file unix.Stat_t
	if err := unix.Stat(path, &file); err != nil {
		return identity{}, err
	}
	return identity{Filesystem: fmt.Sprintf("%x", file.Dev), Inode: file.Ino, BirthTime: max(0, file.Btim.Nano())}, nil
}
