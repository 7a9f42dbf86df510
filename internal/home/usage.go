package home

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// DiskUsage measures allocated bytes, and counts a file with several hard links
// only in the first directory that it measures. The zero value is ready to use.
type DiskUsage struct{ counted map[[2]uint64]bool }

// Measure returns the bytes allocated below directory. It skips what it cannot read.
func (u *DiskUsage) Measure(directory string) (bytes int64) {
	const blockSize = 512 // the unit of st_blocks
	if u.counted == nil {
		u.counted = map[[2]uint64]bool{}
	}
	_ = filepath.WalkDir(directory, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			if inode := [2]uint64{uint64(stat.Dev), stat.Ino}; !u.counted[inode] { //nolint:unconvert // Dev is an int32 on macOS
				bytes += stat.Blocks * blockSize
				if stat.Nlink > 1 && !entry.IsDir() {
					u.counted[inode] = true
				}
			}
		}
		return nil
	})
	return bytes
}
