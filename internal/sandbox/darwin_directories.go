package sandbox

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// darwinUserDirectory returns a directory that macOS assigns to each user: name
// is "T" for temporary files and "C" for caches. System frameworks use them
// regardless of $TMPDIR. The result is "" if the location is unknown.
func (env environ) darwinUserDirectory(name string) string {
	base := parseDarwinTemporaryDirectory(env["TMPDIR"])
	if base == "" && runtime.GOOS == "darwin" {
		base = parseDarwinTemporaryDirectory(queryDarwinTemporaryDirectory())
	}
	return under(base, name)
}

var queryDarwinTemporaryDirectory = sync.OnceValue(func() string {
	output, _ := exec.Command("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR").Output() // empty on failure
	return strings.TrimSpace(string(output))
})

// parseDarwinTemporaryDirectory returns the parent of path if path has the form
// of a macOS user's temporary directory, and otherwise "".
func parseDarwinTemporaryDirectory(path string) string {
	path = filepath.Clean(path)
	if matched, _ := filepath.Match("/var/folders/*/*/T", strings.TrimPrefix(path, "/private")); !matched {
		return ""
	}
	return filepath.Dir(path)
}
