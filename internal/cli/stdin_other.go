//go:build !linux

package cli

import "io/fs"

// findStdinOrigin cannot see another process's descriptors here.
func findStdinOrigin(fs.FileInfo) stdinOrigin { return stdinInherited }
