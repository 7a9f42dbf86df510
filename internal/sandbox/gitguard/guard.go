// Package gitguard keeps an agent's writes from making the user's next git
// command run a program, where git status would not show those writes.
//
// A [Guard] records the files that decide what git runs: config files and their
// includes, hooks, and the state of a rebase. It finds them as git does, also in
// submodules, nested repositories and local remotes. After an agent's command it
// reverts the changes that name a program, and keeps the harmless ones.
package gitguard

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// Config describes what a [Guard] watches. Paths contain no symbolic link.
type Config struct {
	// Project is the agent's workspace, and WorkTree the top of the work tree
	// that contains it, if there is one.
	Project, WorkTree string
	// Home expands "~/", and GlobalConfigs lists the config files of the user and system.
	Home          string
	GlobalConfigs []string
	// TrustedBefore is a Unix time in nanoseconds. A file that has not changed
	// since is the user's, even if it was not recorded.
	TrustedBefore int64
	// BackupDirectory receives a copy of each file before it is reverted.
	BackupDirectory string
	// Exempt lists the paths, with their contents, that the user allowed agents to change.
	Exempt []string
}

// Guard holds the approved state of a project's repositories. Only
// [Guard.CheckConfig] may be called concurrently with another method.
type Guard struct {
	config Config
	// isWritable reports whether an agent can write a path.
	isWritable func(path string) bool
	// runConfined runs a function with no more rights than an agent has.
	runConfined func(func() error) error
	approved    map[string]fileState
	indexes     map[string]*trackedFiles
	// nested holds the tracked directories in which a .git entry was found.
	nested map[string]bool
}

// New returns a guard for c that ignores the paths for which isWritable is false.
// It changes files only inside runConfined, so that no symbolic link can make it
// change more than an agent could.
func New(c Config, isWritable func(path string) bool, runConfined func(func() error) error) *Guard {
	return &Guard{config: c, isWritable: isWritable, runConfined: runConfined, indexes: map[string]*trackedFiles{}, nested: map[string]bool{}}
}

// Record approves the current state. Call it before an agent's command, unless
// another of its processes has been running since the last [Guard.Check].
func (g *Guard) Record() {
	s := g.newScan(recording, 0)
	s.run()
	g.approved = s.approved
}

// Check reverts the unapproved changes, and returns a notice for each. It looks
// for new repositories in tracked directories only if there are at most
// directoryLimit of them in a work tree, and reports whether it looked in all.
func (g *Guard) Check(directoryLimit int) (notices []string, isComplete bool) {
	s := g.newScan(detecting, directoryLimit)
	if s.run(); s.needsRepair {
		s = g.newScan(repairing, directoryLimit)
		if err := g.runConfined(func() error { s.run(); return nil }); err != nil {
			return []string{fmt.Sprintf("The sandbox could not revert changes to git's config or hooks. Tell the user to inspect them: %v", err)}, true
		}
	}
	maps.Copy(g.approved, s.approved) // a deleted file stays approved, so it may be restored
	return s.notices, !s.skippedDirectories
}

// CheckConfig returns "" if an agent may change the config file at path from
// current to replacement, and otherwise a notice that names the refused keys.
func (g *Guard) CheckConfig(path, current, replacement string) string {
	if _, keys := sanitizeConfig(current, replacement, path, g.config.Project); len(keys) > 0 {
		return fmt.Sprintf("The sandbox refused the change to %s in %q, since git could run a program outside the sandbox because of it. "+
			"Use `git -c NAME=VALUE`, or a person can allow it with --writable .git.", quoteKeys(keys), path)
	}
	return ""
}

func quoteKeys(keys []string) string {
	return strings.Trim(fmt.Sprintf("%.100q", keys[:min(len(keys), 8)]), "[]")
}

// revert saves the state actual of path, replaces it with approved or removes it
// if that is nil, and returns a notice. change describes what is reverted.
func (g *Guard) revert(path, change string, actual fileState, approved *fileState) string {
	backup, backupErr := g.saveBackup(path, actual)
	err := withAccessTo(filepath.Dir(path), func() error {
		if approved == nil || approved.unreadable != (fileVersion{}) {
			return os.Remove(path)
		}
		return writeState(path, *approved)
	})
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Sprintf("The sandbox could not revert %s %q, so git may run a program outside the sandbox. Tell the user to inspect it: %v", change, path, err)
	}
	notice := fmt.Sprintf("The sandbox reverted %s %q, since git could run a program outside the sandbox because of it, and git status would not show it. "+
		"A person can allow it with --writable .git.", change, path)
	if backupErr == nil {
		notice += fmt.Sprintf(" The rejected version is %q.", backup)
	}
	return notice
}

func (g *Guard) saveBackup(path string, state fileState) (string, error) {
	if state.unreadable != (fileVersion{}) {
		return "", errors.New("the file is unreadable")
	}
	file, err := os.CreateTemp(g.config.BackupDirectory, "rejected-"+filepath.Base(path)+"-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.WriteString(state.content)
	return file.Name(), err
}
