package gitguard

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Repository locates the git directories of one work tree. Its paths contain no
// symbolic link.
type Repository struct {
	// WorkTree is empty for a bare repository.
	WorkTree string
	// GitDir and CommonDir differ only in a linked worktree.
	GitDir, CommonDir string
}

// openGitDir returns the repository of gitDir, if git could use it as one.
func openGitDir(gitDir, workTree string) (Repository, bool) {
	if _, err := os.Lstat(filepath.Join(gitDir, "HEAD")); gitDir == "" || err != nil {
		return Repository{}, false
	}
	return Repository{WorkTree: workTree, GitDir: gitDir, CommonDir: cmp.Or(readPointer(filepath.Join(gitDir, "commondir"), ""), gitDir)}, true
}

// openWorkTree returns the repository that the .git entry in directory leads to.
func openWorkTree(directory string) (Repository, bool) {
	dotGit := filepath.Join(directory, ".git")
	switch info, err := os.Lstat(dotGit); {
	case err != nil:
		return Repository{}, false
	case info.IsDir():
		return openGitDir(dotGit, directory)
	}
	return openGitDir(cmp.Or(readPointer(dotGit, "gitdir: "), resolveAgainst(directory, ".git")), directory)
}

// Discover returns the repository that git uses in project. An agent may have
// written a .git file or link there, so a git directory elsewhere counts only if
// it points back at the work tree.
func Discover(project string) (Repository, bool) {
	for directory := project; directory != "/"; directory = filepath.Dir(directory) {
		if repository, found := openWorkTree(directory); found {
			return repository, repository.isConsistent()
		}
	}
	return Repository{}, false
}

func (r Repository) isConsistent() bool {
	dotGit := filepath.Join(r.WorkTree, ".git")
	if r.GitDir != r.CommonDir {
		return filepath.Dir(r.GitDir) == filepath.Join(r.CommonDir, "worktrees") && readPointer(filepath.Join(r.GitDir, "gitdir"), "") == dotGit
	}
	if r.GitDir == dotGit {
		return true
	}
	return slices.ContainsFunc([]string{"config", "config.worktree"}, func(name string) bool { // a submodule
		content, _ := readFile(filepath.Join(r.GitDir, name), maxFileSize)
		entries, _ := parseConfig(content)
		return slices.ContainsFunc(entries, func(e entry) bool { return e.key == "core.worktree" && resolveAgainst(r.GitDir, e.value) == r.WorkTree })
	})
}

// ListGitDirs returns r's git directories and those of its submodules.
func (r Repository) ListGitDirs() []string {
	listDirectory := func(directory string) []fs.DirEntry {
		entries, _ := os.ReadDir(directory) // a Guard covers what cannot be listed
		return entries
	}
	directories := slices.Compact([]string{r.CommonDir, r.GitDir})
	for i := 0; i < len(directories); i++ {
		directories = append(directories, listModules(filepath.Join(directories[i], "modules"), listDirectory)...)
	}
	return directories
}

// listModules returns the outermost git directories under directory.
func listModules(directory string, listDirectory func(string) []fs.DirEntry) []string {
	var modules []string
	for _, entry := range listDirectory(directory) {
		path := filepath.Join(directory, entry.Name())
		if !entry.IsDir() {
			continue
		}
		if _, found := openGitDir(path, ""); found {
			modules = append(modules, path)
		} else {
			modules = append(modules, listModules(path, listDirectory)...)
		}
	}
	return modules
}
