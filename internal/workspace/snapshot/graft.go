package snapshot

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// repository is git's folders for one work tree: its own, and the one that it
// has in common with others. They differ only for a linked worktree.
type repository struct{ own, common string }

// holder returns the directory from which a graft takes a path, if it does. It
// takes only names that git uses, since an agent may have written the pointer.
func (r repository) holder(path string) string {
	switch path {
	case "config", "packed-refs", "shallow", "refs", "reftable", "objects", "lfs", "hooks", "logs/refs", "info/exclude", "info/attributes":
		return r.common
	case "HEAD", "index", "config.worktree", "logs/HEAD", "info/sparse-checkout", "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE",
		"CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer":
		return r.own
	}
	if strings.HasPrefix(path, "sharedindex.") {
		return r.own
	}
	return ""
}

func madeFolder(name string) Entry { return Entry{Name: name, Mode: os.ModeDir | 0o755} }

func (l *Listing) isHiddenRepository(repo repository) bool {
	return l.IsHidden != nil && (l.IsHidden(repo.own) || l.IsHidden(repo.common))
}

// commonDirectory is the name, inside a grafted .git, of a separate common directory.
const commonDirectory = "common"

// graft lists, as v's .git, a private git directory for a repository that lies
// outside the project, as that of a linked worktree does.
func (l *Listing) graft(v *visit, repo repository) error {
	git := v.sub(madeFolder(".git"))
	git.tree = nil
	if _, err := os.Stat(filepath.Join(repo.own, "reftable")); err != nil || repo.own == repo.common {
		return l.gatherGitDirectory(git, repo, repo.holder)
	}
	// A linked worktree has a reftable of its own, which cannot be joined with
	// the common one. So the two directories stay apart, as git keeps them.
	common := repository{repo.common, repo.common}
	err := l.gatherGitDirectory(git.sub(madeFolder(commonDirectory)), common, func(path string) string {
		if path == "HEAD" {
			return repo.common
		}
		return repo.holder(path)
	})
	if err != nil {
		return err
	}
	pointer := Entry{Name: "commondir", Mode: 0o644}.WithText(commonDirectory + "\n")
	return l.gatherGitDirectory(git, repository{repo.own, repo.own}, func(path string) string {
		if path == "reftable" || path == "refs" {
			return repo.own
		}
		return repo.holder(path)
	}, madeFolder(commonDirectory), pointer)
}

// gatherGitDirectory lists git, with extra entries, from the directories of
// repo. getHolder chooses the one for each path.
func (l *Listing) gatherGitDirectory(git visit, repo repository, getHolder func(string) string, extra ...Entry) error {
	for _, name := range []string{"info", "logs"} {
		if err := l.gather(git.sub(madeFolder(name)), git.path, repo, getHolder); err != nil {
			return err
		}
		extra = append(extra, madeFolder(name))
	}
	return l.gather(git, git.path, repo, getHolder, extra...)
}

// gather lists one directory of a graft, from both of the repository's directories.
func (l *Listing) gather(v visit, git string, repo repository, getHolder func(string) string, entries ...Entry) error {
	for _, folder := range slices.Compact([]string{repo.own, repo.common}) {
		in := v
		in.source = &source{disk: l.Disk, path: folder, prefix: git}
		infos, err := l.read(&in)
		if err != nil {
			return err
		}
		l.recordGitListing(&in, infos)
		for _, info := range infos {
			if getHolder(relative(git, dirfd.Join(v.path, info.Name))) != folder {
				continue
			}
			entry, _ := l.describe(&in, info)
			if err := l.completeGit(scanned{&in, &entry, &info}); err != nil {
				return err
			}
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, byName)
	return l.record(&v, entries)
}

// repositoryAt returns the repository of the work tree whose top is dir.
func repositoryAt(dir string) (repository, bool) {
	if dir == "" {
		return repository{}, false
	}
	target, _ := readPointer(filepath.Join(dir, ".git"))
	return locate(dir, cmp.Or(target, ".git"))
}

// GetCommonGitDirectory returns the directory that holds the refs of the work
// tree at top, or "".
func GetCommonGitDirectory(top string) string {
	if repo, ok := repositoryAt(top); ok {
		return repo.common
	}
	return ""
}

// RuleFiles returns the files in git's own folders that decide what the work
// tree at top ignores.
func RuleFiles(top string) []string {
	repo, ok := repositoryAt(top)
	if !ok {
		return nil
	}
	return []string{filepath.Join(repo.own, "index"), filepath.Join(repo.common, "info", "exclude")}
}

// quote writes a path as git's config takes it.
func quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

const maxPointer = 4096

// pointer returns the repository that a .git file or link leads to, unless it
// is broken, or can be kept as it is, like a submodule's relative pointer into
// the project.
func (l *Listing) pointer(dir string, e Entry) (repository, bool) {
	if e.Size > maxPointer {
		return repository{}, false
	}
	text, _ := File{dirfd.Join(dir, e.Name), e}.ReadAll()
	target := parsePointer(text)
	inside := filepath.Join(dir, target)
	if !filepath.IsAbs(target) && filepath.IsLocal(inside) && !strings.Contains(inside, "/worktrees/") {
		return repository{}, false
	}
	return locate(filepath.Join(l.Path, dir), target)
}

func parsePointer(text string) string {
	return strings.TrimRight(strings.TrimPrefix(text, "gitdir: "), "\r\n")
}

// readPointer returns the path that a file holds.
func readPointer(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxPointer {
		return "", false
	}
	text, err := os.ReadFile(path)
	return parsePointer(string(text)), err == nil
}

// locate returns the repository whose own folder is target, as seen from dir.
func locate(dir, target string) (repository, bool) {
	own := resolve(dir, target)
	repo := repository{own, own}
	if common, ok := readPointer(filepath.Join(own, "commondir")); ok {
		repo.common = resolve(own, common)
	}
	for _, path := range []string{own + "/HEAD", repo.common + "/objects", repo.common + "/refs"} {
		if _, err := os.Stat(path); err != nil {
			return repo, false
		}
	}
	return repo, true
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if physical, err := filepath.EvalSymlinks(dir); err == nil {
		dir = physical
	}
	return filepath.Join(dir, path)
}
