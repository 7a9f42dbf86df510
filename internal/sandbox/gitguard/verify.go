package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/sandbox/confine"
)

// visitFile records or checks the file at path, and returns its approved state.
// For an approved symbolic link, it does the same with the link's target.
func (s *scan) visitFile(path string, kind fileKind) fileState {
	state, isVisited := s.approved[path]
	if !isVisited {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
			return fileState{}
		case info.IsDir():
			return fileState{mode: info.Mode()}
		}
		isGuarded := s.isWritable(path) && !slices.ContainsFunc(s.config.Exempt, func(exempt string) bool { return confine.Within(path, exempt) })
		if !isGuarded && kind != configFile && info.Mode().IsRegular() {
			return fileState{}
		}
		if state = readState(path, info); isGuarded && s.mode != recording {
			var exists bool
			if state, exists = s.verifyFile(path, kind, state, versionOf(info).changeTime); !exists {
				return fileState{}
			}
		}
		s.approved[path] = state
	}
	if !state.isLink() {
		return state
	}
	target := confine.ResolvePath(path)
	if _, err := os.Readlink(target); err == nil {
		return fileState{} // a cycle
	}
	return s.visitFile(target, kind)
}

// verifyFile reverts what an agent may not change in the file at path, whose
// state is actual. It returns the resulting state, and whether the file remains.
func (s *scan) verifyFile(path string, kind fileKind, actual fileState, changeTime int64) (fileState, bool) {
	previous, wasRecorded := s.Guard.approved[path]
	if wasRecorded && actual == previous || !wasRecorded && changeTime < s.config.TrustedBefore || s.isShownByStatus(path) ||
		kind == hookFile && s.isCopyOfHook(path, actual) {
		return actual, true
	}
	change, sanitized := "the change to", actual
	if actual.mode.IsRegular() && actual.unreadable == (fileVersion{}) && !previous.isLink() && kind != hookFile {
		switch kind {
		case configFile:
			var keys []string
			sanitized.content, keys = sanitizeConfig(previous.content, actual.content, path, s.config.Project)
			change = "the change to " + quoteKeys(keys) + " in"
		case todoFile:
			change, sanitized.content = "the exec commands in", sanitizeTodo(previous.content, actual.content)
		default:
			if !isOneOf(strings.TrimSpace(actual.content), builtinStrategies) {
				sanitized.content = previous.content
			}
		}
		if sanitized != actual {
			s.requestRevert(path, change, actual, &sanitized)
		}
		return sanitized, true
	}
	if !wasRecorded {
		s.requestRevert(path, "the creation of", actual, nil)
		return fileState{}, false
	}
	s.requestRevert(path, change, actual, &previous)
	return previous, true
}

// requestRevert calls [Guard.revert] if s is repairing.
func (s *scan) requestRevert(path, change string, actual fileState, approved *fileState) {
	if s.needsRepair = true; s.mode == repairing {
		s.notices = append(s.notices, s.revert(path, change, actual, approved))
	}
}

// isShownByStatus reports whether the project's own repository tracks path. Any
// other index may be one that the agent created.
func (s *scan) isShownByStatus(path string) bool {
	tracked := s.tracked[s.config.WorkTree]
	relative, found := strings.CutPrefix(path, s.config.WorkTree+"/")
	return tracked != nil && found && !slices.Contains(strings.Split(strings.ToLower(relative), "/"), ".git") && tracked.isShown(relative)
}

// isCopyOfHook reports whether an approved regular file has the same name and
// state, as when a hook manager installs its hooks in another worktree.
func (s *scan) isCopyOfHook(path string, state fileState) bool {
	for other, approved := range s.Guard.approved {
		if approved == state && state.mode.IsRegular() && filepath.Base(other) == filepath.Base(path) {
			return true
		}
	}
	return false
}
