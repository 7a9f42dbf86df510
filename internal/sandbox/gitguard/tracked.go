package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// trackedFiles summarises the index of one work tree.
type trackedFiles struct {
	version fileVersion
	entries []indexEntry
	// gitlinks holds the paths of submodules, and directories the parents of all paths.
	gitlinks, directories []string
}

// isShown reports whether git status shows a change to the file at path.
func (t *trackedFiles) isShown(path string) bool {
	isTracked := false
	for _, e := range t.entries {
		if e.isUnchecked && (e.path == path || e.path == "") {
			return false
		}
		isTracked = isTracked || e.path == path
	}
	return isTracked
}

// loadTracked returns the summary of gitDir's index, which it parses only if it changed.
func (g *Guard) loadTracked(gitDir string, hashSize int) *trackedFiles {
	path := filepath.Join(gitDir, "index")
	info, err := os.Stat(path)
	if err != nil {
		return &trackedFiles{}
	}
	if cached := g.indexes[gitDir]; cached != nil && cached.version == versionOf(info) {
		return cached
	}
	t := &trackedFiles{version: versionOf(info)}
	names, _ := os.ReadDir(gitDir) // without them, only a split index is incomplete
	for _, name := range names {
		if name.Name() == "index" || strings.HasPrefix(name.Name(), "sharedindex.") {
			content, _ := readFile(filepath.Join(gitDir, name.Name()), maxIndexSize)
			entries, _ := parseIndex(content, hashSize) // git cannot use an invalid index either
			t.entries = append(t.entries, entries...)
		}
	}
	anyMayBeGitlink := slices.ContainsFunc(t.entries, func(e indexEntry) bool { return e.isGitlink && e.path == "" })
	seen := map[string]bool{}
	for _, e := range t.entries {
		if (e.isGitlink || anyMayBeGitlink) && e.path != "" {
			t.gitlinks = append(t.gitlinks, e.path)
		}
		for directory, _, found := strings.CutLast(e.path, "/"); found && !seen[directory]; directory, _, found = strings.CutLast(directory, "/") {
			seen[directory], t.directories = true, append(t.directories, directory)
		}
	}
	g.indexes[gitDir] = t
	return t
}
