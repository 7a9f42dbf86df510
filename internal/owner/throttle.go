package owner

import (
	"runtime"
	"sync"
)

// largeReplyBytes is about twice what 128,000 output tokens take.
const largeReplyBytes = 1 << 20

// largeReplyMutex is held while a large reply is encoded and stored. Like the
// heap that it protects, it is shared by the owners of one process.
var largeReplyMutex sync.Mutex

// newReplyThrottle returns the functions to call before one reply of size bytes is
// stored, and afterwards. Storing makes some ten temporary copies, so large replies
// take turns, and release collects the copies of one before the next begins.
func newReplyThrottle() (acquire func(size int), release func()) {
	held := false
	acquire = func(size int) {
		if held = size > largeReplyBytes; held {
			largeReplyMutex.Lock()
		}
	}
	release = func() {
		if held {
			runtime.GC()
			largeReplyMutex.Unlock()
		}
	}
	return acquire, release
}
