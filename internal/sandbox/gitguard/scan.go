package gitguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/sandbox/confine"
)

type scanMode uint8

const (
	recording scanMode = iota
	// detecting changes nothing, and only sets needsRepair.
	detecting
	repairing
)

// fileKind selects the changes that an agent may make to a file.
type fileKind uint8

const (
	configFile fileKind = iota
	hookFile
	todoFile
	strategyFile
)

// maxIncludeDepth is git's limit on nested includes.
const maxIncludeDepth = 10

// scan visits each file that decides what git runs. It reverts a file before it
// follows the paths in it, so a refused value never widens what is reverted.
type scan struct {
	*Guard
	mode           scanMode
	directoryLimit int

	approved           map[string]fileState
	notices            []string
	skippedDirectories bool
	needsRepair        bool
	global             []entry
	visited            map[Repository]bool
	// tracked maps each work tree visited so far to its index.
	tracked map[string]*trackedFiles
}

func (g *Guard) newScan(mode scanMode, directoryLimit int) *scan {
	return &scan{
		Guard: g, mode: mode, directoryLimit: directoryLimit,
		approved: map[string]fileState{}, visited: map[Repository]bool{}, tracked: map[string]*trackedFiles{},
	}
}

func (s *scan) run() {
	for _, path := range s.config.GlobalConfigs {
		s.global = append(s.global, s.visitConfig(path, 0)...)
	}
	if s.config.WorkTree != "" && s.config.WorkTree != s.config.Project {
		s.visitWorkTree(s.config.WorkTree)
	}
	s.visitWorkTree(s.config.Project)
	for directory := range s.nested {
		s.visitWorkTree(directory)
	}
}

// visitWorkTree visits the repository of directory, and reports whether it has one.
func (s *scan) visitWorkTree(directory string) bool {
	repository, found := openWorkTree(directory)
	if found {
		s.visitRepository(repository)
	}
	return found
}

func (s *scan) visitGitDir(gitDir string) {
	if repository, found := openGitDir(gitDir, ""); found {
		s.visitRepository(repository)
	}
}

func (s *scan) visitRepository(r Repository) {
	if s.visited[r] {
		return
	}
	s.visited[r], s.visited[Repository{GitDir: r.GitDir, CommonDir: r.CommonDir}] = true, true
	entries := s.visitConfig(filepath.Join(r.CommonDir, "config"), 0)
	tracked := s.visitIndex(r, entries)
	// Listing the directories once spares a lookup of each optional name.
	own := s.listDirectory(r.GitDir)
	common := own
	if r.CommonDir != r.GitDir {
		common = s.listDirectory(r.CommonDir)
	}
	entries = slices.Concat(s.global, s.followIncludes(filepath.Join(r.CommonDir, "config"), entries, 0))
	if hasEntry(own, "config.worktree") {
		entries = append(entries, s.visitConfig(filepath.Join(r.GitDir, "config.worktree"), 1)...)
	}
	s.visitHooks(followLink(r.CommonDir, "hooks"), false)
	for _, e := range entries {
		s.visitConfiguredPath(r, e)
	}
	s.visitOperationState(r, own, common)
	for _, path := range tracked.gitlinks {
		s.visitWorkTree(resolveAgainst(r.WorkTree, path))
	}
	s.visitTrackedDirectories(r.WorkTree, tracked.directories)
	if hasEntry(common, "worktrees") {
		s.visitLinkedWorktrees(followLink(r.CommonDir, "worktrees"))
	}
	if hasEntry(own, "modules") {
		for _, gitDir := range listModules(followLink(r.GitDir, "modules"), s.listDirectory) {
			s.visitGitDir(gitDir)
		}
	}
}

// listDirectory returns the entries of directory, or none if it cannot be read.
func (s *scan) listDirectory(directory string) []fs.DirEntry {
	entries, err := os.ReadDir(directory)
	if !errors.Is(err, fs.ErrPermission) || !s.isWritable(directory) {
		return entries
	}
	if s.needsRepair = true; s.mode == repairing {
		_ = withAccessTo(directory, func() (err error) {
			entries, err = os.ReadDir(directory)
			return err
		})
	}
	return entries
}

// hasEntry ignores case, as some filesystems do.
func hasEntry(entries []fs.DirEntry, name string) bool {
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
}

// followLink returns the entry name of directory, or its target if it is a symbolic link.
func followLink(directory, name string) string {
	path := filepath.Join(directory, name)
	if _, err := os.Readlink(path); err == nil {
		return confine.ResolvePath(path)
	}
	return path
}

// visitIndex loads the index of r, unless no agent can write to its work tree.
func (s *scan) visitIndex(r Repository, config []entry) *trackedFiles {
	if r.WorkTree == "" || !confine.Within(s.config.Project, r.WorkTree) && !s.isWritable(r.WorkTree) {
		return &trackedFiles{}
	}
	hashSize := 20
	for _, e := range config {
		if e.key == "extensions.objectformat" {
			hashSize = map[bool]int{false: 20, true: 32}[e.value == "sha256"]
		}
	}
	s.tracked[r.WorkTree] = s.loadTracked(r.GitDir, hashSize)
	return s.tracked[r.WorkTree]
}

// visitTrackedDirectories finds .git entries that git status does not show, and
// that git uses when the user enters their directory.
func (s *scan) visitTrackedDirectories(workTree string, directories []string) {
	if len(directories) > s.directoryLimit {
		s.skippedDirectories = true
		return
	}
	for _, name := range directories {
		if directory := filepath.Join(workTree, name); confine.Within(directory, s.config.Project) && s.visitWorkTree(directory) {
			s.nested[directory] = true
		}
	}
}

func (s *scan) visitLinkedWorktrees(directory string) {
	for _, entry := range s.listDirectory(directory) {
		gitDir := followLink(directory, entry.Name())
		if dotGit := readPointer(filepath.Join(gitDir, "gitdir"), ""); dotGit != "" && s.isWritable(filepath.Dir(dotGit)) {
			s.visitWorkTree(filepath.Dir(dotGit))
		}
		s.visitGitDir(gitDir)
	}
}

// visitOperationState visits what git reads to continue a rebase or a
// cherry-pick, and the obsolete files that define remotes.
func (s *scan) visitOperationState(r Repository, own, common []fs.DirEntry) {
	if hasEntry(own, "rebase-merge") {
		directory := followLink(r.GitDir, "rebase-merge")
		s.visitFile(filepath.Join(directory, "git-rebase-todo"), todoFile)
		s.visitFile(filepath.Join(directory, "strategy"), strategyFile)
	}
	if hasEntry(own, "sequencer") {
		s.visitFile(filepath.Join(followLink(r.GitDir, "sequencer"), "opts"), configFile)
	}
	for _, name := range []string{"remotes", "branches"} {
		if directory := filepath.Join(r.CommonDir, name); hasEntry(common, name) && s.visitFile(directory, hookFile).mode.IsDir() {
			s.visitHooks(directory, true)
		}
	}
}

// visitConfiguredPath visits the hooks directory or local remote that e names.
// Git resolves it against the work tree, or else against the git directory.
func (s *scan) visitConfiguredPath(r Repository, e entry) {
	isHooksPath, path := e.key == "core.hookspath", s.expandHome(e.value)
	if !isHooksPath {
		if !isRemoteLocation(e) || e.section() == "branch" && e.value == "origin" {
			return
		}
		path = localPath(path)
	}
	for _, base := range []string{r.WorkTree, r.GitDir} {
		if base == "" || path == "" {
			continue
		}
		if isHooksPath {
			s.visitHooks(resolveAgainst(base, path), false)
			continue
		}
		for _, suffix := range []string{"", ".git"} {
			if remote := resolveAgainst(base, path+suffix); s.isWritable(remote) {
				s.visitWorkTree(remote)
				s.visitGitDir(remote)
			}
		}
	}
}

func (s *scan) expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return s.config.Home + "/" + rest
	}
	return path
}

// visitConfig returns the approved entries of a config file. If depth is not 0
// or the file is a global one, those of its includes are inserted.
func (s *scan) visitConfig(path string, depth int) []entry {
	entries, _ := parseConfig(s.visitFile(path, configFile).content) // git does not run with an invalid config
	if depth > 0 || slices.Contains(s.config.GlobalConfigs, path) {
		return s.followIncludes(path, entries, depth)
	}
	return entries
}

// followIncludes returns entries, from the file at path, and those of the files
// that it includes under any condition.
func (s *scan) followIncludes(path string, entries []entry, depth int) []entry {
	for _, e := range entries {
		if isOneOf(e.section(), "include includeif") && e.name() == "path" && depth < maxIncludeDepth {
			directory, name := filepath.Split(s.expandHome(e.value))
			entries = append(entries, s.visitConfig(filepath.Join(resolveAgainst(filepath.Dir(path), directory), name), depth+1)...)
		}
	}
	return entries
}

// visitHooks visits the hooks in directory, and the other files that it held
// when it was recorded, which hooks may source. With all set, it visits every file.
func (s *scan) visitHooks(directory string, all bool) {
	for _, entry := range s.listDirectory(directory) {
		name, path := entry.Name(), filepath.Join(directory, entry.Name())
		_, wasRecorded := s.Guard.approved[path]
		switch isHook := all || isHookName(name); {
		case entry.IsDir():
			if isHook {
				s.visitHooks(path, true)
			}
		case isHook || wasRecorded || s.mode == recording && s.tracked[directory] == nil && !strings.HasSuffix(name, ".sample"):
			s.visitFile(path, hookFile)
		}
	}
}
