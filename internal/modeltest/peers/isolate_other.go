//go:build !linux

package peers

import "errors"

// Isolate fails, since only Linux has network namespaces.
func Isolate() error {
	return errors.New("peers run only on Linux, in a network namespace that has nothing but loopback")
}
