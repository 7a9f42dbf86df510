package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/snapshot"
	"github.com/harness/harness/internal/workspace/watch"
)

func TestAForkShowsNoLaterChangeToAnIgnoredFile(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("printf 'dist\n*.db\n' > .gitignore; mkdir dist; echo old > dist/app; head -c 2000000 /dev/zero > large.db")
		s.spawn("a")
		s.user("echo new | tee dist/app large.db")
		s.equal(s.as("a", "cat dist/app; wc -c < large.db | tr -d ' '; echo child > dist/app"), "old\n2000000\n")
		s.spawn("a.b")
		s.as("a", "echo later > dist/app")
		s.equal(s.as("a.b", "cat dist/app"), "child\n")
		s.equal(s.user("cat dist/app"), "new\n")
	})
}

func TestAnOversizedIgnoredDirectoryIsLeftOutAndNamed(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo(`printf 'many\nheavy\nfits\nsecond\n' > .gitignore; mkdir many heavy second fits; cd many; touch $(seq 51); cd ..
			head -c 5000000 /dev/zero > heavy/f; head -c 3000000 /dev/zero > second/f; head -c 2000000 /dev/zero > fits/f`)
		s.cfg.MaxIgnored, s.cfg.MaxBytes = snapshot.Usage{Names: 50, Bytes: 4_000_000}, 4_000_000
		s.reopen()
		s.spawn("a")
		s.contains(s.takeNotices(), "too large to copy: heavy, many, second;")
		s.equal(s.as("a", "ls"), "fits\n")
		s.spawn("a.b")
		s.equal(s.ListOmitted("a.b"), paths{"heavy", "many", "second"})
		s.work("a", "echo 1 > f")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"f"}})
		s.equal(s.user("echo $(ls)"), "f fits heavy many second\n")
	})
}

func TestTheUserCanExcludeAndShareDirectories(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("printf 'data\nlogs\n' > .gitignore; mkdir -p data a/logs videos; head -c 100000 /dev/zero > data/set; echo 1 | tee a/logs/f videos/f")
		s.cfg.Exclude, s.cfg.Share = []string{"**/logs", "videos"}, []string{"data"}
		s.reopen()
		if copied := s.cost(func() { s.spawn("a") })[budgets.BytesCopied]; copied >= 100000 {
			s.Errorf("the fork copied %d bytes, so it copied the shared directory", copied)
		}
		s.user("echo shared > data/set")
		s.equal(s.as("a", "echo $(ls . a; cat data/set)"), ".: a data a: shared\n")
		s.equal(s.ListOmitted("a"), paths{"**/logs", "videos"})
		s.equal(s.merge("a").Changed(), 0)
	})
}

func TestAForksRepositoryIsConsistentWhileGitWorks(t *testing.T) {
	const loop = `for ((i = 0; ; i++)); do test -e ../stop && exit; echo $i > f; git commit -qam $i
		case $((i % 6)) in 2) git pack-refs --all;; 4) git commit -q --amend -m amended; git reflog expire --all --expire=now; git gc -q --prune=now;; esac; done`
	eachKind(t, func(s *scene) {
		s.repo("echo 1 > f")
		user := exec.Command("bash", "-ec", loop)
		user.Dir, user.Env = s.cfg.Project, s.environ()
		s.must(user.Start())
		stop := func() error { return os.WriteFile(filepath.Join(s.home, "stop"), nil, 0o644) }
		s.Cleanup(func() { _, _ = stop(), user.Wait() })
		children := names("c", 12)
		for _, child := range children {
			s.spawn(child)
		}
		s.must(stop())
		s.must(user.Wait())
		for _, child := range children {
			s.equal(s.as(child, "git fsck --no-dangling; git status > /dev/null; git log --format=%s | tail -n 1"), "first\n")
		}
	})
}

func TestAWorktreesChildOutlivesAPruneOfItsCommits(t *testing.T) {
	for _, format := range []string{"files", "reftable"} {
		t.Run(format, func(t *testing.T) {
			eachKind(t, func(s *scene) {
				start := "export GIT_DEFAULT_REF_FORMAT=" + format + "; git init -q main; cd main; git commit -qm first --allow-empty"
				if s.userIn(s.home, start+"; ls -d .git/reftable 2>/dev/null || true", nil) == "" && format == "reftable" {
					s.Skip("this git has no reftable")
				}
				s.userIn(s.home, "cd main; git worktree add -q -b side ../my*; cd ../my*; echo 1 > f; git add f; git commit -qm second", nil)
				expected := s.user(gitState + "; git log --oneline; git reflog")
				s.spawn("a")
				s.user("git reset -q --hard main; git reflog expire --all --expire=now; git gc -q --prune=now")
				s.equal(s.as("a", gitState+"; git log --oneline; git reflog; git fsck --no-dangling"), expected)
				s.equal(s.as("a", "echo 2 > f; git commit -qam third; git gc -q; git log --format=%s"), "third\nsecond\nfirst\n")
			})
		})
	}
}

func TestAProjectsOwnVolumesDirectoryIsForkedAndMerged(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("mkdir .volumes; echo 1 > .volumes/db")
		s.spawn("a")
		s.work("a", "echo 2 >> .volumes/db")
		s.merge("a")
		s.equal(s.user("cat .volumes/db"), "1\n2\n")
	})
}

func TestHiddenPathsAreInNoSnapshot(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, "git init -q vault; cd vault; git config secret.key hidden-key; git commit -qm x --allow-empty", nil)
		s.user("echo 1 > f; mkdir pointer; echo gitdir: $HOME/vault/.git > pointer/.git")
		hidden := []string{filepath.Join(s.home, "vault")}
		s.cfg.ListPrivate = func() []string { return hidden }
		s.reopen()
		s.spawn("early")
		s.user("mkdir .ssh; echo hidden-key > .ssh/id")
		hidden = append(hidden, filepath.Join(s.cfg.Project, ".ssh"))
		s.spawn("a")
		s.turn(1, "echo 2 > f")
		s.equal(s.userIn(s.home, "grep -rl hidden-key state || true", nil), "")
	})
}

func TestADeepTreeCostsByItsSizeUpToALimit(t *testing.T) {
	s := rootScene(t)
	s.user("git init -q")
	measure := func(child string, depth int) int64 {
		s.spawn(child)
		s.gitCalls.Store(0)
		s.userIn(s.cfg.Dir, fmt.Sprintf("cd forks/%s; mkdir -p %s; touch $_/f", child, strings.Repeat(child+"/", depth)), nil)
		return s.cost(func() { s.equal(len(s.merge(child).Added), 1) })[budgets.Items]
	}
	if shallow, deep := measure("a", 20), measure("b", 200); deep > 12*shallow || s.gitCalls.Load() > 20 {
		t.Errorf("a merge examined %d names at depth 20, and %d at depth 200 with %d runs of git", shallow, deep, s.gitCalls.Load())
	}
	s.spawn("c")
	s.userIn(s.cfg.Dir, "cd forks/c; mkdir -p "+strings.Repeat("c/", snapshot.MaxDepth+1), nil)
	s.contains(fmt.Sprint(s.Seal(s.Context(), "c")), "nested more than 1024 deep")
	s.must(s.Discard(s.Context(), "c"))
	freed, err := s.GC(s.Context(), workspace.GCOptions{})
	s.must(err)
	s.equal(freed.Forks, []string{"c"})
}

func TestALaterForkSkipsAnUntouchedDependencyDirectory(t *testing.T) {
	eachKind(t, func(s *scene) {
		if !watch.IsLocal(s.cfg.Project) {
			s.Skip("this filesystem cannot be watched")
		}
		s.repo("echo node_modules > .gitignore; mkdir -p node_modules/a/b; echo 1 > node_modules/a/b/f; cd node_modules/a; touch $(seq 200); cd ../..")
		s.spawn("first")
		const show = "find node_modules -type f -size +0 | sort | xargs grep ^; find node_modules -perm 700"
		for i, c := range []struct {
			script     string
			isSkipped  bool
			extraCount int64 // names that it adds elsewhere
		}{
			{"echo 1 > source", true, 0},
			{"echo 2 >> node_modules/a/b/f", false, 0},
			{"mkdir many; cd many; touch $(seq 600)", true, 600}, // enough for a new base
			{"rm -r many", true, 0},
			{"chmod 700 node_modules/a/b", false, 0},
			{"cp -R node_modules copy; echo 3 > copy/a/b/f; mv node_modules ../old; mv copy node_modules", false, 0},
			{"ln node_modules/a/b/f ../other-name; touch node_modules/a", false, 0},
			{"echo 4 >> ../other-name", false, 0},
		} {
			s.user(c.script)
			child := fmt.Sprint("c", i)
			count := s.cost(func() { s.spawn(child) })[budgets.Items]
			if s.cfg.Kind == workspace.Overlay && (count-c.extraCount < 200) != c.isSkipped {
				s.Errorf("after %q a fork examined %d names", c.script, count)
			}
			s.equal(s.as(child, show), s.user(show))
		}
	})
}
