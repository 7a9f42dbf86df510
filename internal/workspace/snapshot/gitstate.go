package snapshot

import (
	"path/filepath"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// omitsGit reports whether a name in a git directory stays out.
func (l *Listing) omitsGit(v *visit, info dirfd.Info) bool {
	// A repository's other worktrees are other directories.
	return isGitTemporary(v.path, info.Name) || l.Kind == Project && info.Name == "worktrees" && gitFolder(v.path)
}

// isGitTemporary reports whether a name in a git directory is a lock or an
// unfinished object, which belong to a running git process.
func isGitTemporary(dir, name string) bool {
	return strings.HasSuffix(name, ".lock") || name == "gc.pid" ||
		(strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp-")) && inObjects(dir+"/")
}

// RunsPrograms reports whether a path among git's own files can make git run a
// program. A commondir or a .git file does so by leading to another config.
func RunsPrograms(path string) bool {
	for dir, name := dirfd.Split(path); ; dir, name = dirfd.Split(dir) {
		if (name == "config" || name == "config.worktree" || name == "commondir" || name == "hooks") && gitFolder(dir) {
			return true
		}
		if dir == "" {
			return filepath.Base(path) == ".git"
		}
	}
}

// GetGitDirectory returns the git directory whose HEAD is at path, if there is one.
func GetGitDirectory(path string) (dir string, isHead bool) {
	dir, name := dirfd.Split(path)
	return dir, name == "HEAD" && gitFolder(dir)
}

// gitFolder reports whether a path in git's own files can be the top of a
// repository's state.
func gitFolder(path string) bool {
	_, inside, _ := strings.CutLast(path, ".git/")
	return filepath.Base(path) == ".git" || inside == commonDirectory ||
		strings.HasPrefix(inside, "modules/") && !strings.Contains(inside+"/", "/refs/")
}

// inObjects reports whether a directory in git's own files may hold objects.
func inObjects(path string) bool {
	return strings.Contains(path, "/objects/") && strings.Contains(path, ".git/")
}

// IsObject reports whether a path among git's own files is a loose object or a pack.
func IsObject(path string) bool { return inObjects(path) && !strings.Contains(path, "/objects/info/") }

// completeGit fills in an entry that is, or lies in, a .git.
func (l *Listing) completeGit(d scanned) error {
	v, e := d.in, d.entry
	if v.tree != nil {
		v.tree.isWatched.Store(false)
	}
	if l.Kind == Project && !v.git && !e.IsDir() {
		if repo, ok := l.pointer(v.path, *e); ok && !l.isHiddenRepository(repo) {
			*e = madeFolder(".git")
			l.addRepository(func() error { return l.graft(v, repo) })
			return nil
		}
	}
	switch {
	case e.IsDir() && v.git:
		l.queue(d, v.tree)
	case e.IsDir():
		// A repository in an ignored directory does not count toward its size.
		l.addRepository(func() error { l.queue(d, nil); return nil })
	case e.IsFile():
		// Objects never change, so every snapshot can share them with the project.
		isImmutable := inObjects(v.path) && (e.Mode&0o222 == 0 || strings.Contains(v.path, "/lfs/"))
		e.restamp(*d.info, isImmutable)
		if l.Kind == Project && e.Name == "config" && gitFolder(v.path) {
			return e.suitFork(v.path, l.Enclosing)
		}
		if l.ForFork && v.git && isGitState(v.path, e.Name) {
			readGitState(d)
		}
	}
	return nil
}

// suitFork amends a repository's config for life in a fork. A fork's files
// have new inodes but their old times and sizes: if git looks only at those,
// the parent's index is right for it, and git status reads no file.
func (e *Entry) suitFork(dir, enclosing string) error {
	text, err := File{dirfd.Join(dir, e.Name), *e}.ReadAll()
	if err != nil {
		return err
	}
	dir, isCommon := strings.CutSuffix(dir, "/"+commonDirectory)
	var settings strings.Builder
	settings.WriteString("\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n")
	for line := range strings.Lines(text) {
		switch line = strings.ToLower(strings.Join(strings.Fields(line), "")); {
		case strings.HasPrefix(line, "fsmonitor="):
			settings.WriteString("\tfsmonitor = false\n")
		case filepath.Base(dir) != ".git":
		case strings.HasPrefix(line, "worktree="):
			settings.WriteString("\tworktree = ..\n")
		case line == "bare=true":
			settings.WriteString("\tbare = false\n")
		}
	}
	if dir == ".git" && enclosing != "" {
		settings.WriteString("\tworktree = " + quote(enclosing) + "\n")
		if isCommon { // git reads core.worktree from a common directory only with this
			settings.WriteString("[extensions]\n\tworktreeConfig = true\n")
		}
	}
	amended := e.WithText(text + settings.String())
	amended.stamp, amended.Flags = e.stamp, e.Flags
	*e = amended
	return nil
}
