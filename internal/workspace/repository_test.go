package workspace_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
)

func TestAWorktreesSparseRulesAndRebaseReachItsChild(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, `git init -q main; cd main; mkdir in out .git/info; echo 1 | tee in/f out/f; git add .; git commit -qm first
			echo '*.o' > .git/info/exclude; git worktree add -q -b side ../my*; echo 2 > in/f; git commit -qam main
			cd ../my*; git sparse-checkout set in; echo 3 > in/f; git commit -qam side; touch x.o; ! git rebase main`, nil)
		state := "git status --ignored; git sparse-checkout list"
		want := s.user(state)
		s.spawn("a")
		s.equal(s.as("a", state), want)
		s.equal(s.as("a", "git rebase --abort; git sparse-checkout add out; cat in/f out/f"), "3\n1\n")
		s.equal(s.user(state), want)
	})
}

func TestAnOverlayOfASubfolderHasItsOwnGit(t *testing.T) {
	t.Parallel()
	s := newScene(t, workspace.Overlay)
	s.cfg.Project += "/app"
	s.reopen()
	s.userIn(s.home, `cd my*; git init -q; mkdir app; echo 1 | tee top app/f; echo '*.o' > .gitignore; git add .; git commit -qm first
		echo 2 >> app/f`, nil)
	want := s.user(gitState)
	s.spawn("a")
	s.equal(s.as("a", gitState), want)
	s.equal(s.as("a", "touch new x.o; git add -A; git commit -qm second; git show --format=%s --name-only"), "second\n\napp/f\napp/new\n")
	s.equal(s.merge("a"), workspace.Report{Added: paths{"new"}, Ignored: paths{"x.o"}})
	s.equal(s.user("ls -A; rm new; "+gitState), "f\nnew\n"+want)
}

func TestARepositoryThatIgnoresTheWholeProjectHasNoSay(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, "git init -q; echo '*' > .gitignore", nil)
		s.user("echo 1 > f")
		s.spawn("a")
		s.work("a", "test ! -e .git; echo 2 | tee f new")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"new"}, Modified: paths{"f"}})
	})
}

func TestAFileThatIsNoLongerIgnoredIsMergedAndUndone(t *testing.T) {
	const worktree = "git init -q main; cd main; git commit -qm first --allow-empty; git worktree add -q -b side ../my*"
	for name, c := range map[string]struct{ start, change string }{
		"added by force":                     {"cd my*; git init -q; echo f > .gitignore", "git add -f f"},
		"added by force in a worktree":       {worktree + "; cd ../my*; echo f > .gitignore", "git add -f f"},
		"taken off the repository's list":    {worktree + "; mkdir .git/info; echo f > .git/info/exclude", "echo > ../main/.git/info/exclude"},
		"taken off a list above the project": {"git init -q; echo f > .gitignore", "echo > ../.gitignore"},
	} {
		t.Run(name, func(t *testing.T) {
			s := rootScene(t)
			s.userIn(s.home, c.start, nil)
			s.turn(1, "echo 1 > f")
			s.spawn("before")
			s.work("before", "echo 2 > f")
			s.equal(s.changes("before"), workspace.Report{Ignored: paths{"f"}})
			outlastTick()
			s.user(c.change)
			s.spawn("after")
			s.work("after", "echo 2 > f")
			s.equal(s.merge("after"), workspace.Report{Modified: paths{"f"}})
			s.turn(2, "rm f")
			s.equal(s.changes("root").Deleted, paths{"f"})
			s.equal(s.undo(2), workspace.Report{Added: paths{"f"}})
		})
	}
}

// outlastTick waits until no timestamp made so far could be given again.
func outlastTick() { time.Sleep(25 * time.Millisecond) }

func TestALaterOverlayLooksOnlyAtTheDirectoriesOfSharedTrees(t *testing.T) {
	t.Parallel()
	examined := func(n int) int64 {
		s := newScene(t, workspace.Overlay)
		s.repo(fmt.Sprintf("echo deps > .gitignore; mkdir -p deps/a/b; cd deps/a; touch $(seq %d); cd b; touch $(seq %[1]d); cd ../../..", n))
		s.cfg.Share = []string{"deps"}
		s.reopen()
		outlastTick()
		s.spawn("warm")
		return s.cost(func() { s.spawn("a") })[budgets.Items]
	}
	// Git's three objects may share folders, by their hashes.
	if few, many := examined(10), examined(100); many > few+2 {
		t.Errorf("a fork examined %d names with a small ignored tree, and %d with a big one", few, many)
	}
}

func TestALaterOverlayHasEveryChangeToAnIgnoredTree(t *testing.T) {
	for _, c := range []struct{ isShared, canLink bool }{{false, true}, {true, true}, {true, false}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			s, links := newScene(t, workspace.Overlay), c.canLink
			if c.isShared {
				s.cfg.Share = []string{"deps"}
			}
			s.gate(func(step dirfd.Step, do func() error) error {
				_, path, _ := strings.Cut(step.Path, ".d/")
				if info, err := os.Stat(filepath.Join(s.cfg.Project, path)); !links && step.Op == dirfd.OpMake && err == nil && !info.IsDir() {
					return syscall.EXDEV
				}
				return do()
			})
			s.repo("echo deps > .gitignore; mkdir -p deps/a/b; echo 1 | tee deps/a/x.js deps/a/b/y.js")
			const files = "find deps -type f | sort | xargs grep ^; find deps -perm 700"
			for i, script := range []string{
				"true",
				"echo longer >> deps/a/x.js",
				"echo 2 > new; mv new deps/a/b/y.js",
				"mkdir deps/a/b/c; echo 3 > deps/a/b/c/z.js",
				"chmod 700 deps/a/b/c",
				"rm -r deps/a/b/c",
				"mv deps/a deps/old; mkdir -p deps/a/b; echo 4 > deps/a/b/y.js",
				"git add -f deps/old/x.js",
			} {
				s.user(script)
				outlastTick()
				child := fmt.Sprint("c", i)
				s.spawn(child)
				s.equal(s.as(child, files), s.user(files))
			}
			if c.isShared {
				return
			}
			s.user("echo later >> deps/old/x.js")
			view, err := s.Files("c7")
			s.must(err)
			tracked, err := fs.ReadFile(view, "deps/old/x.js")
			s.must(err)
			s.equal(string(tracked), "1\nlonger\n")
		})
	}
}
