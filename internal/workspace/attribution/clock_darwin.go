package attribution

import "time"

// getFileClock returns a time that no later file timestamp is before.
func getFileClock() int64 { return time.Now().Truncate(time.Microsecond).UnixNano() }
