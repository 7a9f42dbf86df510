package wire

import (
	"fmt"
	"os"
)

// shortPath names a run's socket within the 108 bytes that an address holds.
func shortPath(runDir string) (path string, done func(), err error) {
	dir, err := os.Open(runDir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName), func() { _ = dir.Close() }, nil
}
