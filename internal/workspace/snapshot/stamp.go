package snapshot

import (
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// restamp records what lstat said. Linking a file changes its ctime, so a
// file that is to be linked is known without it.
func (e *Entry) restamp(info dirfd.Info, link bool) {
	changed := info.CTime
	if link {
		changed = info.MTime
		e.Flags |= linked
	}
	e.stamp = computeStamp(info, changed)
	// Content is read after this moment, so it can miss an edit that leaves
	// the same stamp only if the tick is still going.
	if !link && withinTick(changed) {
		e.Flags |= racy
	}
}

// computeStamp digests info, with changeTime in place of its ctime.
func computeStamp(info dirfd.Info, changeTime int64) uint64 {
	stamp := uint64(1)
	for _, n := range [...]uint64{info.Inode, uint64(changeTime), uint64(info.MTime), uint64(info.Size), uint64(info.Mode)} {
		stamp = (stamp ^ n) * 0x9e3779b97f4a7c15
		stamp ^= stamp >> 32
	}
	return stamp
}

// withinTick reports whether a filesystem might still give this timestamp to
// an edit. A round one suggests a filesystem with a coarse clock.
func withinTick(stamp int64) bool {
	tick := 20 * time.Millisecond
	if stamp%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, stamp)) < tick
}
