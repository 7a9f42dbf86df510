package workspace_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace"
)

func names(prefix string, n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint(prefix, i))
	}
	return list
}

const gitState = "git status --porcelain --ignored; git stash list; git for-each-ref; git symbolic-ref HEAD; git ls-files -s"

func TestAForkHasWhatItsParentHad(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, "git init -q lib; cd lib; echo lib > lib.c; git add .; git commit -qm lib", nil)
		s.repo(`for f in staged unstaged deleted; do echo 1 > $f; done; echo deps/ > .gitignore
			echo '*.bin filter=lfs' > .gitattributes; echo pointer > big.bin; git submodule -q add ../lib lib`)
		s.user(`echo 2 >> staged; git add staged; echo 2 >> unstaged; rm deleted; echo new > untracked; ln -s staged link
			mkdir -p deps/x empty; echo dep > deps/x/y; echo 2 >> lib/lib.c
			git init -q nested; cd nested; echo n > n; git add n; git commit -qm n; cd ..; mkfifo pipe`)
		status := gitState + "; git -C lib status --porcelain; git -C nested log --oneline; ls -d empty"
		want := s.user(status)
		s.user("touch .git/index.lock")
		s.spawn(names("c", 16)...)
		s.user("rm pipe .git/index.lock")
		files := s.project()
		s.user("echo later >> staged; echo later > later; rm untracked")

		s.equal(s.fork("c15"), files)
		s.equal(s.as("c0", status), want)
		s.equal(s.as("c0", "cat staged deps/x/y; git commit -qm x; git -C lib commit -qam x"), "1\n2\ndep\n")
		s.equal(s.changes("c0"), workspace.Report{})
		s.equal(s.user("git -C lib status --porcelain"), " M lib.c\n")
	})
}

func TestAProjectNeedsNoGitAndNoCommit(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.spawn("first")
		s.work("first", "echo '*.o' > .gitignore; echo o > a.o")
		s.equal(s.merge("first"), workspace.Report{Added: paths{".gitignore", "a.o"}})
		s.equal(s.gitCalls.Load(), 0)

		s.user("git init -q")
		s.spawn("second")
		s.work("second", "echo o >> a.o; echo c > b.c")
		s.equal(s.merge("second"), workspace.Report{Added: paths{"b.c"}, Ignored: paths{"a.o"}})
	})
}

func TestAChildsGitTouchesNoOneElse(t *testing.T) {
	const meddle = `echo 2 >> f; git stash -q; git config user.name Child; git checkout -qb other; echo 3 >> f; git commit -qam x; git tag t`
	eachKind(t, func(s *scene) {
		s.repo("echo 1 > f")
		state := gitState + "; git config user.name; cat f"
		want := s.user(state)
		s.spawn("a", "b")
		s.work("a", meddle)
		s.equal(s.user(state), want)
		s.equal(s.as("b", state), want)
	})
	t.Run("in a linked worktree", func(t *testing.T) {
		eachKind(t, func(s *scene) {
			s.userIn(s.home, `git init -q lib; cd lib; echo lib > lib.c; git add .; git commit -qm lib; cd ..
				git init -q main; cd main; echo 1 > f; git submodule -q add ../lib lib; git add .; git commit -qm first
				git worktree add -q -b side ../my*; cd ../my*; git submodule -q update --init; echo s > staged; git add staged`, nil)
			state := gitState + "; git config user.name; git log --oneline; git -C lib log --oneline; git -C lib status -s"
			want := s.user(state)
			s.spawn("a")
			s.equal(s.as("a", state), want)
			s.work("a", meddle+"; echo 2 >> lib/lib.c; git -C lib commit -qam x")
			s.equal(s.user(state), want)
			s.equal(s.merge("a"), workspace.Report{Modified: paths{"f", "lib/lib.c"}, Deleted: paths{"staged"}})
		})
	})
}

func TestAChildsFirstStatusReadsNoFile(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo 1 > f; touch -t 202001010000 f")
		s.spawn("a")
		// Unlike status, diff-files goes by the index's stat data alone.
		s.equal(s.as("a", "git diff-files --name-only"), "")
		s.equal(s.as("a", "echo 2 > f; git diff-files --name-only"), "f\n")
	})
}

func TestACutIsReusedAfterACrash(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 > f")
		want := s.project()
		s.must(s.Fork(s.Context(), "root", "cut", []string{"a"}))
		s.work("a", "echo mine > mine")
		s.user("echo 2 > f")
		s.reopen()
		s.must(s.Fork(s.Context(), "root", "cut", []string{"a", "b"}))
		s.equal(s.fork("b"), want)
		s.equal(s.changes("a"), workspace.Report{Added: paths{"mine"}})
		s.contains(fmt.Sprint(s.Fork(s.Context(), "root", "other", []string{"a"})), "already has a fork")
		for _, name := range []string{"", "root", "../x", "a.b", ".x", strings.Repeat("n", 300)} {
			if s.Fork(s.Context(), "root", "cut", []string{name}) == nil {
				s.Errorf("forked a child named %q", name)
			}
		}
	})
}

func TestAnEditWithinOneTimestampTickIsSeen(t *testing.T) {
	eachKind(t, func(s *scene) {
		for i, child := range names("c", 10) {
			s.must(os.WriteFile(filepath.Join(s.cfg.Project, "f"), []byte{byte('0' + i)}, 0o644))
			s.user("touch -t 202001010000 f")
			s.spawn(child)
			s.equal(s.fork(child), s.project())
		}
	})
}

func TestLaterForksFollowDeletionsAndChangesOfKind(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("mkdir -p d/e gone; echo 1 > d/e/f; echo 1 > d/g; echo 1 > file; echo 1 > gone/x; echo 1 > keep")
		s.spawn("a")
		for i, script := range []string{
			"rm -r d/e gone file; mkdir file; echo 2 > file/x; echo 2 > d/e",
			"rm -r d file; mkdir -p d/e; echo 3 > d/e/h; ln -s keep file",
			"mkdir many; cd many; touch $(seq 600)", // enough for a new base
			"rm -r many",
		} {
			s.user(script)
			child := fmt.Sprint("c", i)
			s.spawn(child)
			s.equal(s.fork(child), s.project())
			s.equal(s.as(child, "find . | sort"), s.user("find . | sort"))
		}
	})
}

func TestGrandchildrenMergeOneLevelAtATime(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("mkdir d; echo 1 > d/old; echo 1 > gone; seq 9 > f")
		s.spawn("a")
		s.as("a", "rm -r gone d; mkdir d; echo a > d/new; sed -i.bak s/1/a/ f; rm f.bak")
		s.spawn("a.b")
		s.as("a", "echo later > later")
		s.equal(s.as("a.b", "ls . d"), ".:\nd\nf\n\nd:\nnew\n")
		s.work("a.b", "sed -i.bak s/9/b/ f; rm f.bak d/new; mkdir -p x/y; echo b > x/y/z")
		before := s.project()
		s.equal(s.merge("a.b"), workspace.Report{Added: paths{"x/y/z"}, Modified: paths{"f"}, Deleted: paths{"d/new"}})
		s.equal(s.project(), before)
		s.work("a", "test -f x/y/z")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"later", "x/y/z"}, Modified: paths{"f"}, Deleted: paths{"d/old", "gone"}})
		s.equal(s.user("cat f | tr -d '\n'"), "a2345678b")
	})
}

func TestALostForkIsAnError(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 > f")
		s.spawn("a")
		s.must(os.RemoveAll(filepath.Join(s.cfg.Dir, "forks", "a")))
		_, place := s.Place("a")
		_, diff := s.Diff(s.Context(), "a", nil)
		_, merge := s.Merge(s.Context(), "m", "a", workspace.MergeOptions{})
		for _, err := range []error{place, diff, merge, s.Seal(s.Context(), "a")} {
			s.equal(errors.Is(err, workspace.ErrLost), true)
		}
		_, err := s.Place("nobody")
		s.equal(errors.Is(err, workspace.ErrNoFork), true)
	})
}

func TestAHugeTreeIsRefusedBeforeItIsCopied(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("touch a b c; head -c 2000000 /dev/zero > large")
		fork := func(names, bytes int64) error {
			s.cfg.MaxNames, s.cfg.MaxBytes = names, bytes
			s.reopen()
			err := s.Fork(s.Context(), "root", "cut", []string{"a"})
			s.equal(s.Work()[budgets.BytesCopied], 0)
			return err
		}
		s.contains(fmt.Sprint(fork(3, 0)), "needs at least 4 items, and its allowance is 3")
		s.contains(fmt.Sprint(fork(0, 1_000_000)), "bytes_copied, and its allowance is")
		s.user("rm large")
		s.must(fork(0, 1_000_000))
	})
}

func TestOurOwnFilesStayOut(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 > f; mkdir -p sub/state; echo secret > sub/state/journal")
		state := filepath.Join(s.cfg.Project, "sub", "state")
		s.cfg.Shared, s.cfg.Dir = filepath.Join(state, "shared"), filepath.Join(state, "run")
		s.cfg.ListPrivate = func() []string { return []string{state} }
		s.reopen()
		s.spawn("a")
		s.equal(s.fork("a"), map[string]string{"f": "644 1\n"})
		s.userIn(filepath.Join(s.cfg.Dir, "forks", "a"), "mkdir -p sub/state; echo x > sub/state/journal", nil)
		s.equal(s.merge("a"), workspace.Report{})
		s.equal(s.user("cat sub/state/journal"), "secret\n")
	})
}

func TestTheRemainsOfAWriteStayOut(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("mkdir d; echo 1 > d/f; echo half > d/.harness-write-parent")
		s.spawn("a")
		s.equal(s.fork("a"), map[string]string{"d/f": "644 1\n"})
		s.work("a", "echo half | tee .harness-write-child d/.harness-write-child")
		s.equal(s.changes("a"), workspace.Report{})
		s.equal(s.merge("a"), workspace.Report{})
		s.turn(1, "echo half > .harness-write-root; echo 2 > d/f")
		s.equal(s.changes("root"), workspace.Report{Modified: paths{"d/f"}})
		s.equal(s.undo(1), workspace.Report{Modified: paths{"d/f"}})
		s.equal(s.user("find . -name '.harness-*' | sort"), "./.harness-write-root\n./d/.harness-write-parent\n")
	})
}

func TestSiblingsShareTheirSyncs(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 > f")
		s.spawn("warm")
		one := s.cost(func() { s.spawn("one") })
		many := s.cost(func() { s.spawn(names("c", 32)...) })
		s.equal(many[budgets.Syncs], one[budgets.Syncs])
	})
}

func TestSealingChildrenThatChangedNothingSyncsOnce(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 > f")
		s.spawn(names("c", 8)...)
		s.equal(s.cost(func() {
			for _, child := range names("c", 8) {
				s.must(s.Seal(s.Context(), child))
			}
		})[budgets.Syncs], 1)
	})
}

func TestOverlayWorkGoesByTheSizeOfTheChange(t *testing.T) {
	t.Parallel()
	measure := func(n int) (fork, rest budgets.Ledger) {
		s := newScene(t, workspace.Overlay)
		s.repo(fmt.Sprintf("mkdir src deps; echo deps > .gitignore; for i in $(seq %d); do echo $i > src/$i; echo $i > deps/$i; done", n))
		s.spawn("warm")
		s.user("echo edit >> src/1")
		s.gitCalls.Store(0)
		fork = s.cost(func() { s.spawn("a") })
		rest = s.cost(func() {
			s.work("a", "echo child >> src/2")
			s.equal(s.changes("a"), workspace.Report{Modified: paths{"src/2"}})
			s.equal(s.merge("a"), workspace.Report{Modified: paths{"src/2"}})
		})
		s.equal(s.gitCalls.Load(), 0)
		s.equal(s.user("find deps -type f -links +1"), "")
		return fork, rest
	}
	smallFork, small := measure(20)
	bigFork, big := measure(200)
	for _, c := range []budgets.Counter{budgets.Items, budgets.BytesCopied, budgets.Syncs} {
		if small[c] != big[c] || c != budgets.Items && smallFork[c] != bigFork[c] {
			t.Errorf("%v: forks cost %d and %d, the rest %d and %d", c, smallFork[c], bigFork[c], small[c], big[c])
		}
	}
}

func TestConcurrentRunsShareABase(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 12345678 > f")
		s.spawn("a")
		var wg sync.WaitGroup
		for _, run := range names("run", 4) {
			wg.Go(func() {
				cfg := s.cfg
				cfg.Dir += run
				other := workspace.Open(cfg)
				err := other.Fork(s.Context(), "root", "cut", []string{"a"})
				_, gcErr := other.GC(s.Context(), workspace.GCOptions{Finished: true})
				if err := errors.Join(err, gcErr); err != nil {
					s.Error(err)
				}
				s.equal(other.Work()[budgets.BytesCopied], map[workspace.Kind]int64{workspace.Copy: 9}[cfg.Kind])
			})
		}
		wg.Wait()
		s.equal(s.as("a", "cat f"), "12345678\n")
	})
}

func TestFilesNeedNoMountAndStayInside(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("mkdir -p d/e r; echo 1 > d/e/f; echo 1 > d/gone; echo 1 > r/old; ln -s d/e inside; echo secret > ../secret")
		s.spawn("a")
		s.work("a", "rm -r d/gone r; mkdir r; echo 2 > r/new; echo 2 > d/new")
		files, err := s.Files("a")
		s.must(err)
		s.must(fstest.TestFS(files, "d/e/f", "d/new", "r/new"))
		s.equal(s.tree(files), map[string]string{"d/e/f": "644 1\n", "d/new": "644 2\n", "r/new": "644 2\n", "inside": "-> d/e"})

		s.as("a", `ln -s ../secret up; ln -s "$HOME" home; ln -s loop loop; mkfifo pipe`)
		data, err := fs.ReadFile(files, "inside/f")
		s.must(err)
		s.equal(string(data), "1\n")
		for name, want := range map[string]string{
			"up": "leads out", "home/secret": "leads out", "../secret": "invalid", "loop": "too many links",
			"pipe": "not a regular file", "r/old": "not exist", "d/gone": "not exist", "d/new/x": "not exist",
		} {
			_, err := fs.ReadFile(files, name)
			s.contains(fmt.Sprint(err), want)
		}
	})
}

func TestAnUnreadableFileIsNotADeletion(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("mkdir d; echo 1 > d/f")
		s.spawn("a")
		s.work("a", "echo 2 > d/new; chmod 0 d/new d")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"d/new"}})
		s.equal(s.user("cat d/f d/new"), "1\n2\n")
	})
}
