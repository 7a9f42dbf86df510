package confine

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// maxLinks is Linux's limit on the symbolic links in one path.
const maxLinks = 40

// ResolvePath returns the absolute path with its symbolic links resolved. Unlike
// [filepath.EvalSymlinks], it accepts a path or link target that does not exist.
func ResolvePath(path string) string { return resolveFrom("/", path, true, 0) }

// resolveFrom resolves path against directory, which contains no symbolic link.
// It resolves the last component only if followLast is set. If pid is not 0,
// /proc/self refers to that process.
func resolveFrom(directory, path string, followLast bool, pid int) string {
	for links := 0; path != ""; {
		name, rest, hasSlash := strings.Cut(path, "/")
		if pid != 0 && directory == "/proc" && (name == "self" || name == "thread-self") {
			name = strconv.Itoa(pid)
		}
		next := filepath.Join(directory, name)
		path = rest
		if next == directory || name == ".." || !hasSlash && !followLast || links == maxLinks {
			directory = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			directory = next
			continue
		}
		links++
		if path = target + "/" + rest; filepath.IsAbs(target) {
			directory = "/"
		}
	}
	return directory
}
