//go:build !linux

package wire

import (
	"os"
	"path/filepath"
)

// shortPath names a run's socket within the 104 bytes that an address holds.
func shortPath(runDir string) (path string, done func(), err error) {
	dir, err := os.MkdirTemp("/tmp", "harness-")
	if err != nil {
		return "", nil, err
	}
	done = func() { _ = os.RemoveAll(dir) }
	link := filepath.Join(dir, "run")
	if err := os.Symlink(runDir, link); err != nil {
		done()
		return "", nil, err
	}
	return filepath.Join(link, socketName), done, nil
}
