package userdata

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// tokenPrefix starts every token. A token is a line that is written once in
	// a history, and is a comment in a .gitignore file.
	tokenPrefix = "#t"
	// disabledRulePrefix starts an ignore rule that is commented out.
	disabledRulePrefix = "#off "

	ignoreFile     = ".gitignore"
	buildDirectory = "dist/"
	refDirectory   = ".git/refs/"
	sparseFile     = "disk.img"
	sparseFileSize = 8 << 40
)

// tree maps the path of each file to its content. The project's tree also has
// one entry under refDirectory for each branch and tag, with its commit as a
// token. The content of sparseFile is never read.
type tree map[string]string

// line is one token in one file.
type line struct{ path, token string }

func (l line) String() string { return fmt.Sprintf("%q in %s", l.token, l.path) }

func sortLines(lines set[line]) []line {
	return slices.SortedFunc(maps.Keys(lines), func(a, b line) int {
		return cmp.Or(strings.Compare(a.path, b.path), strings.Compare(a.token, b.token))
	})
}

func collectTokens(lines set[line]) set[string] {
	tokens := set[string]{}
	for l := range lines {
		tokens[l.token] = true
	}
	return tokens
}

func collectPaths(lines set[line]) set[string] {
	paths := set[string]{}
	for l := range lines {
		paths[l.path] = true
	}
	return paths
}

func splitLines(content string) []string {
	return strings.FieldsFunc(content, func(r rune) bool { return r == '\n' })
}

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func isRef(filePath string) bool { return strings.HasPrefix(filePath, refDirectory) }

func isBuildOutput(filePath string) bool { return strings.HasPrefix(filePath, buildDirectory) }

func isIgnoreRule(text string) bool {
	return slices.Contains(ignoreRules, strings.TrimPrefix(text, disabledRulePrefix))
}

// parseFile returns every line of one file but the ignore rules, so that text
// which nobody wrote also appears as a token.
func (t tree) parseFile(filePath string) set[line] {
	lines := set[line]{}
	for _, text := range splitLines(t[filePath]) {
		if filePath != ignoreFile || !isIgnoreRule(text) {
			lines[line{filePath, text}] = true
		}
	}
	return lines
}

func (t tree) listLines() set[line] {
	lines := set[line]{}
	for filePath := range t {
		lines.addAll(t.parseFile(filePath))
	}
	return lines
}

func (t tree) hasFile(filePath string) bool {
	_, exists := t[filePath]
	return exists
}

func (t tree) hasLine(l line) bool { return slices.Contains(splitLines(t[l.path]), l.token) }

func (t tree) hasRepository() bool { return t.hasFile(refDirectory + "heads/main") }

func (t tree) withoutRefs() tree {
	files := maps.Clone(t)
	maps.DeleteFunc(files, func(filePath, _ string) bool { return isRef(filePath) })
	return files
}

// matchesIgnoreRule reports whether a rule in t's .gitignore covers filePath.
func (t tree) matchesIgnoreRule(filePath string) bool {
	return slices.ContainsFunc(splitLines(t[ignoreFile]), func(rule string) bool {
		return rule == filePath || strings.HasSuffix(rule, "/") && strings.HasPrefix(filePath, rule)
	})
}

// listIgnoredPaths returns the paths of t, and those that steps name, that t's .gitignore covers.
func (t tree) listIgnoredPaths() set[string] {
	ignored := set[string]{}
	for _, filePath := range append(sortKeys(t), filePaths...) {
		if t.matchesIgnoreRule(filePath) {
			ignored[filePath] = true
		}
	}
	return ignored
}

// change is a difference between two trees.
type change struct {
	added, removed set[line]
	paths          set[string]
}

func newChange() change { return change{set[line]{}, set[line]{}, set[string]{}} }

func diffTrees(before, after tree) change {
	difference := newChange()
	for _, side := range []tree{before, after} {
		for filePath := range side {
			if before[filePath] != after[filePath] || before.hasFile(filePath) != after.hasFile(filePath) {
				difference.paths[filePath] = true
			}
		}
	}
	for filePath := range difference.paths {
		oldLines, newLines := before.parseFile(filePath), after.parseFile(filePath)
		difference.added.addAll(newLines.subtract(oldLines))
		difference.removed.addAll(oldLines.subtract(newLines))
	}
	return difference
}

// accumulate adds all of next to c.
func (c change) accumulate(next change) {
	c.added.addAll(next.added)
	c.removed.addAll(next.removed)
	c.paths.addAll(next.paths)
}

// compose adds next to c, and drops each line that one adds and the other removes.
func (c change) compose(next change) {
	restored, dropped := next.added.intersect(c.removed), next.removed.intersect(c.added)
	c.accumulate(next)
	restored.addAll(dropped)
	for l := range restored {
		delete(c.added, l)
		delete(c.removed, l)
	}
}

// filter returns the part of c on the paths for which keep returns true.
func (c change) filter(keep func(filePath string) bool) change {
	keepLine := func(l line) bool { return keep(l.path) }
	return change{c.added.filter(keepLine), c.removed.filter(keepLine), c.paths.filter(keep)}
}

// readTree reads the files and the refs of the project in directory.
func readTree(directory string) (tree, error) {
	result := tree{}
	packedRefs, err := os.ReadFile(filepath.Join(directory, ".git/packed-refs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, text := range splitLines(string(packedRefs)) {
		if commit, name, found := strings.Cut(text, " refs/"); found {
			result[refDirectory+name] = commit + "\n"
		}
	}
	files := os.DirFS(directory)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path.Dir(name) == ".git" && entry.IsDir() && name+"/" != refDirectory:
			return fs.SkipDir
		case path.Dir(name) == ".git" || entry.IsDir() || name == sparseFile:
			return nil
		}
		// A killed merge can leave sparseFile under another name in its staging directory.
		if info, err := entry.Info(); err != nil || info.Size() == sparseFileSize {
			return err
		}
		content, err := fs.ReadFile(files, name)
		result[name] = string(content)
		return err
	})
	return result, err
}

// listForkCommand prints each line of a fork's files as ./PATH:LINE.
const listForkCommand = "grep -r --exclude-dir=.git --exclude-dir=.volumes '--exclude=" + sparseFile + "*' '' ."

// parseForkListing returns the tree in the output of listForkCommand.
func parseForkListing(output string) tree {
	result := tree{}
	for _, text := range splitLines(output) {
		if entry, isEntry := strings.CutPrefix(text, "./"); isEntry {
			filePath, content, _ := strings.Cut(entry, ":")
			result[filePath] += content + "\n"
		}
	}
	return result
}
