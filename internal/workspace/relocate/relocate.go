// Package relocate rewrites the project's path in a copy fork that runs at a
// path of its own, so that its virtualenvs, build directories and symbolic links
// lead to the fork. Each rewrite has an inverse, which keeps it out of snapshots.
// All functions are pure.
package relocate

import (
	"path"
	"strings"
)

// Mapping relates two absolute, clean directory paths. The zero value changes nothing.
type Mapping struct{ Project, Fork string }

// ToFork returns text with each path in the project replaced by that in the fork.
func (m Mapping) ToFork(text string) string { return replacePath(text, m.Project, m.Fork) }

// ToProject is the inverse of [Mapping.ToFork].
func (m Mapping) ToProject(text string) string { return replacePath(text, m.Fork, m.Project) }

// replacePath replaces from with to wherever it begins a path and ends a path
// component. It leaves binary data alone, whose offsets would shift.
func replacePath(text, from, to string) string {
	if len(from) < 2 || !strings.Contains(text, from) || strings.Contains(text, "\x00") {
		return text
	}
	var result strings.Builder
	copied := 0
	for offset := 0; ; {
		i := strings.Index(text[offset:], from)
		if i < 0 {
			return result.String() + text[copied:]
		}
		start, end := offset+i, offset+i+len(from)
		if offset = start + 1; beginsPath(text[:start]) && (end == len(text) || !isNameByte(text[end])) {
			result.WriteString(text[copied:start])
			result.WriteString(to)
			copied, offset = end, end
		}
	}
}

func isNameByte(c byte) bool {
	return c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("._-+~@", c) >= 0
}

// beginsPath reports whether an absolute path can begin after before: at the
// start of a word, after a URL's slashes, or after a compiler option such as -I.
func beginsPath(before string) bool {
	const maxPrefix = len("-isystem") + 1
	start := len(before)
	for start > 0 && len(before)-start < maxPrefix && (isNameByte(before[start-1]) || before[start-1] == '/' || before[start-1] == '}') {
		start--
	}
	word := before[start:]
	return len(word) < maxPrefix && (strings.Trim(word, "/") == "" || word[0] == '-' && !strings.Contains(word, "/"))
}

// escapeMarker separates a link's directory in the project from its original,
// relative target.
const escapeMarker = "/././"

// LinkToFork returns the target that a symbolic link needs in the fork. name is
// the link's path relative to the project. A relative target that leaves the
// project is anchored at the project, since the fork has other neighbours.
func (m Mapping) LinkToFork(name, target string) string {
	if m.Fork == "" {
		return target
	}
	if !path.IsAbs(target) && strings.HasPrefix(path.Join(path.Dir(name), target)+"/", "../") {
		return path.Join(m.Project, path.Dir(name)) + escapeMarker + target
	}
	if rest, found := cutDirectory(target, m.Project); found {
		if strings.HasPrefix(path.Clean("."+rest)+"/", "../") {
			return target
		}
		return m.Fork + rest
	}
	return target
}

// LinkToProject is the inverse of [Mapping.LinkToFork].
func (m Mapping) LinkToProject(target string) string {
	if m.Fork == "" {
		return target
	}
	if rest, found := cutDirectory(target, m.Fork); found {
		return m.Project + rest
	}
	if rest, found := cutDirectory(target, m.Project); found {
		if _, original, isAnchored := strings.Cut(rest, escapeMarker); isAnchored {
			return original
		}
	}
	return target
}

// cutDirectory returns the part of target after directory, if target is within it.
func cutDirectory(target, directory string) (rest string, found bool) {
	rest, found = strings.CutPrefix(target, directory)
	return rest, found && (rest == "" || rest[0] == '/')
}
