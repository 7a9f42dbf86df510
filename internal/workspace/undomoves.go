package workspace

import (
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// unrestoredFiles are the old versions of files that an undo cannot put back.
// If the root moved one, its destination holds the last copy.
type unrestoredFiles struct {
	content  snapshot.ContentSet
	lineSets []map[string]bool
}

func (u *unrestoredFiles) add(f snapshot.File) {
	if !u.content.Add(f) {
		return
	}
	if lines := readLineSet(f); len(lines) > 0 {
		u.lineSets = append(u.lineSets, lines)
	}
}

// isHeldBy reports whether c would remove one of the files or, since a file may
// be edited as well as moved, at least half of its lines.
func (u *unrestoredFiles) isHeldBy(c snapshot.Change) (bool, error) {
	if _, isFound, err := u.content.Find(c.Before()); isFound || err != nil {
		return isFound, err
	}
	removed := readLineSet(c.Before())
	for line := range readLineSet(c.After()) {
		delete(removed, line)
	}
	for _, lines := range u.lineSets {
		count := 0
		for line := range removed {
			if lines[line] {
				count++
			}
		}
		if 2*count >= len(lines) {
			return true, nil
		}
	}
	return false, nil
}

// readLineSet returns the lines of a small file that are not blank. The undo itself reports a failure to read.
func readLineSet(f snapshot.File) map[string]bool {
	if !f.IsFile() || f.Size >= dirfd.LargeFileSize {
		return nil
	}
	text, _ := f.ReadAll()
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines[line] = true
		}
	}
	return lines
}
