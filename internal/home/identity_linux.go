package home

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

func readIdentity(path string) (identity, error) {
	var file unix.Statx_t
	var filesystem unix.Statfs_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &file); err != nil {
		return identity{}, err
	}
	if err := unix.Statfs(path, &filesystem); err != nil {
		return identity{}, err
	}
	id := identity{Filesystem: fmt.Sprintf("%08x%08x", uint32(filesystem.Fsid.Val[0]), uint32(filesystem.Fsid.Val[1])), Inode: file.Ino}
	if file.Mask&unix.STATX_BTIME != 0 {
		id.BirthTime = file.Btime.Sec*1e9 + int64(file.Btime.Nsec)
	}
	switch uint32(filesystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
		id.Stable = true
	}
	return id, nil
}
