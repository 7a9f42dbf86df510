package attribution

import "golang.org/x/sys/unix"

// getFileClock returns a time that no later file timestamp is before. The
// kernel takes those from its coarse clock.
func getFileClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // it fails only for an unknown clock
	return now.Nano()
}
