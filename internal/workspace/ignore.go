package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// git runs git for an agent, and takes any exit status but 0 for an error.
func (s *Store) git(ctx context.Context, agent, stdin string, args ...string) (string, error) {
	result, err := s.cfg.Git(ctx, agent, []byte(stdin), args...)
	if err == nil && result.Exit != 0 {
		err = result.failure()
	}
	return string(result.Stdout), err
}

// rules asks git what is ignored, for one scan of one workspace.
type rules struct {
	store   *Store
	agent   string
	tracked map[string][]string // by repository; sorted
}

func (s *Store) rules(agent string) *rules { return &rules{s, agent, map[string][]string{}} }

// The exit statuses of git that are answers, not failures.
const (
	noMatch      = 1
	noGit        = 127
	noRepository = 128 // or one that it will not read
)

// ignored implements [snapshot.Ignorer].
func (r *rules) ignored(ctx context.Context, repo string, paths []string) (map[string]bool, error) {
	ignored := map[string]bool{}
	agent, project := r.agent, r.store.cfg.Project
	stdin, itself := "./"+strings.Join(paths, "\x00./")+"\x00", ""
	switch {
	case repo != "" || hasGit(project):
	case enclosing(project) != "":
		// Only the root is sure to lie inside the repository that holds the project.
		agent, itself = Root, "../"+filepath.Base(physical(project))
		stdin += itself + "\x00"
	case !hasGit(r.store.folder(agent)):
		return ignored, nil
	}
	// Without the index this is quick, but then tracked files match too.
	matches, ok, err := r.ask(ctx, agent, repo, stdin, "check-ignore", "--no-index", "--stdin", "-z")
	if slices.Contains(matches, itself) {
		return ignored, nil // a repository that ignores the whole project has no say in it
	}
	if _, known := r.tracked[repo]; len(matches) > 0 && !known {
		r.tracked[repo], ok, err = r.ask(ctx, agent, repo, "", "ls-files", "-z")
	}
	if !ok {
		delete(r.tracked, repo)
		return nil, err
	}
	for _, path := range matches {
		path = strings.TrimPrefix(path, "./")
		ignored[path] = !holds(r.tracked[repo], path)
	}
	return ignored, nil
}

// ask returns the paths that a git command prints, and whether it could answer.
func (r *rules) ask(ctx context.Context, agent, repo, stdin string, args ...string) (paths []string, ok bool, err error) {
	if r.store.cfg.Git == nil {
		return nil, false, nil
	}
	result, err := r.store.cfg.Git(ctx, agent, []byte(stdin), append([]string{"-C", "./" + repo, "-c", "core.fsmonitor=false"}, args...)...)
	switch {
	case err != nil || result.Exit == noGit || result.Exit == noRepository:
		return nil, false, err
	case result.Exit != 0 && result.Exit != noMatch:
		return nil, false, result.failure()
	}
	return strings.FieldsFunc(string(result.Stdout), func(r rune) bool { return r == 0 }), true, nil
}

func (r GitResult) failure() error {
	return fmt.Errorf("git exited with status %d: %q", r.Exit, strings.TrimSpace(string(r.Stderr)))
}

// holds reports whether a sorted list has a path, or one below it.
func holds(sorted []string, path string) bool {
	_, found := slices.BinarySearch(sorted, path)
	i, _ := slices.BinarySearch(sorted, path+"/")
	return found || i < len(sorted) && strings.HasPrefix(sorted[i], path+"/")
}

func hasGit(dir string) bool {
	_, err := os.Lstat(dirfd.Join(dir, ".git"))
	return err == nil
}

// enclosing returns the top of the nearest work tree that holds dir, if any.
func enclosing(dir string) string {
	for dir = physical(dir); !hasGit(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// trackedFrom returns the top of a work tree above the project that tracks
// some of its files, if there is one.
func (s *Store) trackedFrom(ctx context.Context) (string, error) {
	top := enclosing(s.cfg.Project)
	if top == "" || hasGit(s.cfg.Project) {
		return "", nil
	}
	tracked, _, err := s.rules(Root).ask(ctx, Root, "", "", "ls-files", "-z")
	if len(tracked) == 0 {
		return "", err
	}
	return top, nil
}

// rulesNewer reports whether some ignore rule that a snapshot of the project
// may not hold was written after a record was: the index, git's own list, or a
// .gitignore above the project.
func rulesNewer(project, record string) bool {
	recorded, err := os.Stat(record)
	top := enclosing(project)
	if err != nil || top == "" {
		return false
	}
	files := snapshot.RuleFiles(top)
	for dir := physical(project); len(dir) > len(top); {
		dir = filepath.Dir(dir)
		files = append(files, filepath.Join(dir, ".gitignore"))
	}
	return slices.ContainsFunc(files, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().After(recorded.ModTime())
	})
}
