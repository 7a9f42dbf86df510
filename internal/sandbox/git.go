package sandbox

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/gitguard"
	"github.com/harness/harness/internal/sandbox/wire"
)

// gitPlan lets the root use its repository, and protects what git would later
// run for the user, outside any sandbox.
type gitPlan struct {
	rules []confine.Rule
	// replaceable lists the read-only config files that git may still update.
	replaceable []string
	// guard reverts what rules cannot prevent. It is nil if nothing is protected.
	guard *gitguard.Config
}

// planGit grants the git directory of c.Project, unless it is one of hidden.
func (c Config) planGit(env environ, hidden []string) gitPlan {
	if !c.Root || c.ReadOnly || c.isFork() {
		return gitPlan{}
	}
	var p gitPlan
	repository, isUsable := gitguard.Discover(c.Project)
	isUsable = isUsable && !withinAny(repository.CommonDir, hidden...) &&
		(confine.Within(repository.CommonDir, c.Project) || os.Geteuid() == 0 || !hasOtherOwner(repository.CommonDir))
	if isUsable && !confine.Within(repository.CommonDir, c.Project) {
		p.rules = rulesFor(confine.Write, repository.CommonDir)
	}
	dotGit := filepath.Join(c.Project, ".git")
	if slices.ContainsFunc(c.Writable, func(path string) bool { return path == dotGit || path == repository.CommonDir }) {
		return p
	}
	p.guard = &gitguard.Config{
		Project: c.Project, WorkTree: cmp.Or(repository.WorkTree, c.Project), Home: env["HOME"], GlobalConfigs: env.listGitConfigs(),
		TrustedBefore: c.readCreationTime().UnixNano(), BackupDirectory: c.TmpDir,
		Exempt: slices.DeleteFunc(slices.Clone(c.Writable), func(path string) bool {
			return confine.Within(c.Project, path) || confine.Within(repository.CommonDir, path)
		}),
	}
	// Landlock cannot protect one file in a directory where git creates new ones.
	if !isUsable || c.Level == Landlock {
		return p
	}
	protected, configs := c.listGitControls(repository)
	for _, path := range slices.Concat(protected, configs) {
		if !withinAny(path, p.guard.Exempt...) {
			p.rules = append(p.rules, confine.Rule{Path: path, Access: confine.Read})
		}
	}
	p.replaceable = configs
	return p
}

// listGitControls returns the paths to make read-only: those that git need not
// change, and the config files, whose updates only namespaces can mediate.
func (c Config) listGitControls(r gitguard.Repository) (protected, configs []string) {
	for _, gitDir := range r.ListGitDirs() {
		if gitDir == r.CommonDir {
			_ = os.Mkdir(filepath.Join(gitDir, "hooks"), 0o777) // otherwise the guard covers it
		}
		protected = append(protected, realPaths(gitDir, "hooks", "commondir", "gitdir")...)
		if c.Level == Namespaces {
			configs = append(configs, realPaths(gitDir, "config", "config.worktree")...)
		}
	}
	if r.GitDir != r.CommonDir { // these belong to the main work tree
		protected = append(protected, realPaths(r.CommonDir, "HEAD", "index")...)
	}
	if !isRealDir(filepath.Join(c.Project, ".git")) {
		protected = append(protected, realPaths(c.Project, ".git")...)
	}
	return protected, configs
}

// listGitConfigs returns the system's and the user's git config files.
func (env environ) listGitConfigs() []string {
	paths := []string{
		cmp.Or(under(env["GIT_CONFIG_SYSTEM"]), "/etc/gitconfig"), under(env["GIT_CONFIG_GLOBAL"]),
		under(env["HOME"], ".gitconfig"), under(env.folder("XDG_CONFIG_HOME", ".config"), "git/config"),
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	for i, path := range paths {
		paths[i] = filepath.Join(confine.ResolvePath(filepath.Dir(path)), filepath.Base(path))
	}
	return paths
}

// readCreationTime returns when the first helper that uses c.Folder started,
// which an empty file records.
func (c Config) readCreationTime() time.Time {
	file, err := os.OpenFile(filepath.Join(c.Folder, "created"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return time.Now()
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return time.Now()
	}
	return info.ModTime()
}

// ApproveGitChanges makes the helper accept the current git config and hooks.
// Call it after a person has approved a command that ran outside the sandbox,
// whose changes would otherwise count as those of a background process.
func (h *Helper) ApproveGitChanges(ctx context.Context) error {
	_, err := h.link.ask(ctx, wire.Request{ApproveGit: true})
	return err
}

func isRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// realPaths returns those of the names in dir that exist and are not links.
func realPaths(dir string, names ...string) []string {
	var paths []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			paths = append(paths, path)
		}
	}
	return paths
}
