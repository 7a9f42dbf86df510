package workspace_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/lines"
	"github.com/harness/harness/internal/workspace/merge"
)

const (
	everyKindOfFile = `seq 20 > text; printf 'a\0b' > binary; echo 1 > script; echo 1 > deleted; echo 1 > old; ln -s text link
		echo 1 > becomes-dir; mkdir -p becomes-file/x; echo 1 > becomes-file/x/y; echo 1 > becomes-link
		printf 'a\r\nb\r\nc' > crlf; touch was-empty; echo 1 > users; printf '*.o\nbuild/\n' > .gitignore`
	everyKindOfChange = `{ seq 19; echo child; } > text; printf 'a\0c' > binary; chmod +x script; rm deleted; mv old new; ln -sf new link
		rm becomes-dir; mkdir becomes-dir; echo 2 > becomes-dir/x; rm -r becomes-file; echo 2 > becomes-file; ln -sf text becomes-link
		printf 'a\r\nB\r\nc' > crlf; rm was-empty; touch empty; printf 'caf\xe9\n' > latin1
		for name in 'with space' $'new\nline' 'quo"te' 'é' ':colon' '-dash' '*' $'tab\t' 'back\slash'; do echo odd > "./$name"; done`
)

func TestMergeCarriesEveryKindOfChange(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo(everyKindOfFile)
		s.user("echo stashed >> users; git stash -q; echo staged >> users; git add users")
		s.spawn("a")
		s.work("a", everyKindOfChange+"\ngit add text; git commit -qm some; mkdir build; echo x > build/x; echo x > x.o")
		s.user("{ echo user; seq 2 20; } > text; echo mine > mine")
		state := "git ls-files -s; git for-each-ref; git stash list"
		before, wantState := s.project(), s.user(state)

		report := s.merge("a")
		s.equal(report.Ignored, paths{"build/", "x.o"})
		s.equal(report.Deleted, paths{"becomes-dir", "becomes-file/x/y", "deleted", "old", "was-empty"})
		s.contains(report.String(), "\n  added     \"new\\nline\"\n")
		want := s.fork("a")
		delete(want, "build/x")
		delete(want, "x.o")
		want["mine"], want["text"] = before["mine"], strings.Replace(want["text"], " 1\n", " user\n", 1)
		s.equal(s.project(), want)
		s.equal(s.user(state), wantState)
		s.equal(s.merge("a"), workspace.Report{})

		s.report(s.Unmerge(s.Context(), "u", "a"))
		s.equal(s.project(), before)
		s.equal(s.merge("a"), report)
	})
}

func TestGitAppliesTheDiffOfARunningChild(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo(everyKindOfFile)
		before := s.project()
		s.spawn("a")
		s.as("a", everyKindOfChange+"\nhead -c 100000 /dev/urandom > noise")
		var patch bytes.Buffer
		s.report(s.Diff(s.Context(), "a", &patch))
		s.userIn(s.cfg.Project, "git apply", patch.Bytes())
		s.equal(s.project(), s.fork("a"))
		s.userIn(s.cfg.Project, "git apply --reverse --exclude=becomes-link; rm becomes-link; echo 1 > becomes-link", patch.Bytes())
		s.equal(s.project(), before)
	})
}

func TestANameThatIsNotUTF8Survives(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("APFS refuses such names")
	}
	eachKind(t, func(s *scene) {
		s.repo("echo 1 > f")
		s.spawn("a")
		s.work("a", `echo x > $'caf\xe9'`)
		for range 2 {
			s.equal(s.report(s.Merge(s.Context(), "m", "a", workspace.MergeOptions{})), workspace.Report{Added: paths{"caf\xe9"}})
			s.reopen()
		}
		s.equal(s.user(`cat $'caf\xe9'`), "x\n")
	})
}

func TestAConflictAppliesNothingUnlessMarkersAreAskedFor(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo(`seq 3 > lines; printf '\0' > binary; echo 1 > gone-here; echo 1 > gone-there; echo 1 > clean; mkdir dir; echo 1 > dir/x`)
		s.spawn("a")
		s.work("a", `printf '1\nchild\n3\n' > lines; printf '\0c' > binary; echo 2 >> gone-here; rm -r gone-there dir; echo 2 > clean; echo c > dir`)
		s.user(`printf '1\nuser\n3\n' > lines; printf '\0u' > binary; rm gone-here; echo 2 >> gone-there; echo u > dir/y`)
		before := s.project()
		conflicts := []workspace.Conflict{
			{Path: "gone-there", Reason: merge.DeletedThere}, {Path: "binary", Reason: merge.NotText}, {Path: "dir", Reason: merge.InTheWay},
			{Path: "gone-here", Reason: merge.DeletedHere}, {Path: "lines", Reason: merge.SameLines},
		}
		s.equal(s.merge("a"), workspace.Report{Conflicts: conflicts, Refused: true})
		s.equal(s.project(), before)

		conflicts[1].Aside, conflicts[2].Aside = "binary~a", "dir~a"
		s.equal(s.mergeWithMarkers("a").Conflicts, conflicts)
		s.equal(s.project(), map[string]string{
			"lines":  "644 1\n<<<<<<< root\nuser\n=======\nchild\n>>>>>>> a\n3\n",
			"binary": "644 \x00u", "binary~a": "644 \x00c", "gone-here": "644 1\n2\n", "gone-there": "644 1\n2\n",
			"clean": "644 2\n", "dir/y": "644 u\n", "dir~a": "644 c\n",
		})
	})
}

func TestALaterMergeBringsOnlyWhatIsNew(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo 1 > a; echo 1 > b; echo 1 > c")
		s.spawn("x")
		s.work("x", "echo 2 > a; echo 2 > b; echo 2 > added")
		first := s.report(s.Merge(s.Context(), "m", "x", workspace.MergeOptions{}))
		s.user("echo 1 > a")
		s.work("x", "echo 1 > b; echo 2 > c; rm added")
		s.reopen()
		s.equal(s.report(s.Merge(s.Context(), "m", "x", workspace.MergeOptions{})), first)
		s.equal(s.merge("x"), workspace.Report{Modified: paths{"b", "c"}, Deleted: paths{"added"}})
		s.equal(s.user("cat a b c"), "1\n1\n2\n")
	})
}

func TestMergeNeverWritesThroughALink(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("mkdir out hooks; echo 1 > out/f; echo 1 > hooks/f; echo 1 > file")
		s.spawn("a")
		s.work("a", "echo 2 > out/f; echo 2 > hooks/post-commit; echo 2 > file; mkdir -p .git/hooks; echo 2 > .git/hooks/pre-commit")
		s.user("mv out ../out; ln -s ../out out; rm -r hooks; mkdir -p .git/hooks; ln -s .git/hooks hooks; mv file ../file; ln -s ../file file")
		s.equal(len(s.merge("a").Conflicts), 3)
		s.equal(s.mergeWithMarkers("a").Added, paths{"file~a", "hooks~a/post-commit", "out~a/f"})
		s.equal(s.user("cat ../out/f ../file; ls .git/hooks"), "1\n1\n")
	})
}

func TestIgnoreRulesAreTheChildsOwn(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo(`printf 'vendor/\n*.log\nlogs/*\n!logs/keep\n' > .gitignore; mkdir vendor; echo 1 > vendor/tracked; git add -f vendor; echo 1 > old.log`)
		s.spawn("a")
		s.work("a", `echo 2 > vendor/tracked; echo 2 > vendor/new; mkdir logs dist; echo 2 > logs/keep; echo 2 > logs/drop
			echo dist >> .gitignore; echo 2 > dist/x; echo 2 > old.log; git init -q inner; echo 2 > inner/a.log`)
		s.equal(s.changes("a"), workspace.Report{
			Added: paths{"inner/a.log", "logs/keep"}, Modified: paths{".gitignore", "vendor/tracked"},
			Ignored: paths{"dist/", "inner/.git/", "logs/drop", "old.log", "vendor/new"},
		})
		s.work("a", "git add -f dist/x")
		s.equal(s.merge("a").Ignored, paths{"inner/.git/", "logs/drop", "old.log", "vendor/new"})
		s.equal(s.user("cat old.log dist/x"), "1\n2\n")
	})
}

func TestAProjectInsideARepositoryFollowsItsRules(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, "git init -q; echo '*.o' > .gitignore", nil)
		s.spawn("a")
		s.work("a", "touch a.c a.o")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"a.c"}, Ignored: paths{"a.o"}})
	})
}

func TestEightChildrenShareOneImportBlock(t *testing.T) {
	const resolve = "grep -v '^[<=>]' main.go > resolved; mv resolved main.go"
	prepare := func(s *scene) []string {
		s.repo(`printf 'import (\n\t"os"\n)\n' > main.go`)
		children := names("c", 8)
		s.spawn(children...)
		for _, child := range children {
			s.work(child, fmt.Sprintf(`printf 'import (\n\t"os"\n\t"%s"\n)\n' > main.go`, child))
		}
		return children
	}
	const want = "\t\"c0\"\n\t\"c1\"\n\t\"c2\"\n\t\"c3\"\n\t\"c4\"\n\t\"c5\"\n\t\"c6\"\n\t\"c7\"\n\t\"os\"\n)\nimport (\n"
	eachKind(t, func(s *scene) {
		for i, child := range prepare(s) {
			s.equal(len(s.report(s.Sync(s.Context(), child, child)).Conflicts), min(i, 1))
			if i > 0 {
				s.equal(s.merge(child), workspace.Report{Conflicts: []workspace.Conflict{{Path: "main.go", Reason: merge.Unresolved}}, Refused: true})
				s.work(child, resolve)
			}
			s.equal(s.merge(child), workspace.Report{Modified: paths{"main.go"}})
		}
		s.equal(s.user("sort main.go"), want)
	})
	t.Run("with markers in the parent", func(t *testing.T) {
		eachKind(t, func(s *scene) {
			for _, child := range prepare(s) {
				s.equal(s.mergeWithMarkers(child).Modified, paths{"main.go"})
			}
			s.equal(s.user(resolve+"; sort main.go"), want)
		})
	})
}

func TestSyncLeavesOnlyTheChildsWorkUnmerged(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("seq 9 > f; mkdir d; echo 1 > d/gone")
		s.spawn("a")
		s.work("a", "echo child >> f")
		s.user("{ echo user; seq 2 9; } > f; rm -r d; echo 1 > new")
		s.equal(s.report(s.Sync(s.Context(), "s", "a")), workspace.Report{Added: paths{"new"}, Modified: paths{"f"}, Deleted: paths{"d/gone"}})
		s.equal(s.as("a", "ls -A; head -1 f; tail -1 f"), ".git\nf\nnew\nuser\nchild\n")
		s.equal(s.merge("a"), workspace.Report{Modified: paths{"f"}})
		s.equal(s.project(), s.fork("a"))
	})
}

func TestCheckoutTakesChosenPathsAndCanBeUndone(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo dist > .gitignore; echo 1 > f; echo 1 > g; echo 1 > same")
		s.spawn("a")
		s.work("a", "echo child > f; echo child > g; mkdir dist; echo child > dist/x")
		s.user("echo user > f; echo user > same")
		before := s.project()
		for _, bad := range []string{"../f", "/etc/passwd", ".git/config", "missing"} {
			_, err := s.Checkout(s.Context(), "bad", "a", []string{"f", bad})
			s.contains(fmt.Sprint(err), fmt.Sprintf("%q", bad))
		}
		report := s.report(s.Checkout(s.Context(), "c", "a", []string{"./f", "dist/", "same", "f"}))
		s.equal(report, workspace.Report{Added: paths{"dist/x"}, Modified: paths{"f", "same"}})
		s.equal(s.user("cat f g same dist/x"), "child\n1\n1\nchild\n")
		s.report(s.Unmerge(s.Context(), "u", "a"))
		s.equal(s.project(), before)
		_, err := s.Unmerge(s.Context(), "again", "a")
		s.equal(errors.Is(err, workspace.ErrNothingToUndo), true)
	})
}

func TestBranchHoldsExactlyTheChildsChange(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo(everyKindOfFile)
		s.user("echo uncommitted >> script; echo uncommitted >> users")
		s.spawn("a")
		s.work("a", everyKindOfChange)
		before, status := s.project(), s.user("git status --porcelain; git rev-parse HEAD")
		for range 2 {
			want := s.changes("a")
			want.Branch = "fix/a"
			s.equal(s.report(s.Branch(s.Context(), "b", "a", "fix/a")), want)
			s.contains(want.String(), "Made the branch fix/a")
		}
		s.equal(s.project(), before)
		s.equal(s.user("git status --porcelain; git rev-parse HEAD"), status)
		s.equal(s.user("git log --format=%s fix/a; git diff --name-only main fix/a~"), "Add the work of a\nRecord the files that a started from\nfirst\nscript\n")
		s.user("git clone -q -b fix/a . ../clone; cp users ../clone")
		s.equal(s.tree(os.DirFS(filepath.Join(s.home, "clone"))), s.fork("a"))
		for name, want := range map[string]string{"fix/a": "exists", "main": "exists", "a b": "not a valid", "-x": "not a valid"} {
			_, err := s.Branch(s.Context(), "other", "a", name)
			s.contains(fmt.Sprint(err), want)
		}
	})
}

func TestBranchNeedsNoFirstCommit(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("git init -q; rm ~/.gitconfig; git config user.useConfigOnly true")
		s.spawn("a")
		s.work("a", "echo 1 > f")
		s.report(s.Branch(s.Context(), "b", "a", "work"))
		s.equal(s.user("git show work:f; git log --format=%cn work"), "1\nharness\n")
	})
}

func TestTheOtherVersionOfAFileGetsAFreeNameThatFits(t *testing.T) {
	eachKind(t, func(s *scene) {
		long := strings.Repeat("é", 127)
		s.spawn("a")
		s.work("a", "for f in x x~a "+long+"1 "+long+`2; do printf "child\0$f" > $f; done`)
		s.user("for f in x " + long + "1 " + long + `2; do printf 'user\0' > $f; done`)
		var asides paths
		for _, c := range s.mergeWithMarkers("a").Conflicts {
			asides = append(asides, c.Aside)
			s.equal(s.project()[string(c.Aside)], "644 child\x00"+string(c.Path))
		}
		s.equal(asides, paths{"x~a.2", workspace.Path(long[:252] + "~a"), workspace.Path(long[:250] + "~a.2")})
		s.equal(s.project()["x~a"], "644 child\x00x~a")
	})
}

func TestAMergeSaysThatASubmodulesGitStaysBehind(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, "git init -q lib; cd lib; echo lib > lib.c; git add .; git commit -qm lib", nil)
		s.repo("git submodule -q add ../lib old")
		s.spawn("a")
		s.work("a", "git mv old new")
		s.equal(s.merge("a").Ignored, paths{"new/.git", "old/.git"})
	})
}

func TestABranchRunsGitOnlyForFilesThatItConverts(t *testing.T) {
	s := rootScene(t)
	s.repo(`printf '*.txt text\n*.up filter=upper\n' > .gitattributes; git config filter.upper.clean 'tr a-z A-Z'; touch $(seq 40)`)
	calls := func(child string, n int) int64 {
		s.spawn(child)
		s.work(child, fmt.Sprintf(`printf 'a\r\n' | tee crlf.txt $(seq %d); echo a | tee lf.txt a.up`, n))
		s.gitCalls.Store(0)
		s.report(s.Branch(s.Context(), child, child, child))
		s.equal(s.user("for f in crlf.txt lf.txt a.up 1; do git show "+child+":$f; done"), "a\na\nA\na\r\n")
		return s.gitCalls.Load()
	}
	s.equal(calls("many", 40), calls("few", 4))

	s.user("git config core.autocrlf input")
	s.report(s.Branch(s.Context(), "auto", "few", "auto"))
	s.equal(s.user("git show auto:1"), "a\n")
}

func TestAConflictInAHugeFileNamesItsSize(t *testing.T) {
	s := rootScene(t)
	s.spawn("a")
	s.work("a", "echo child > f")
	s.user(fmt.Sprintf("yes | head -c %d > f", lines.MaxSize+1))
	s.equal(s.merge("a").Conflicts, []workspace.Conflict{{Path: "f", Reason: merge.TooBig}})
}

func TestABinaryConflictThatASyncLeftMustBeResolved(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.spawn("a")
		s.work("a", `printf 'child\0' > f`)
		s.user(`printf 'user\0' > f`)
		s.equal(s.report(s.Sync(s.Context(), "s", "a")).Added, paths{"f~root"})
		s.equal(s.merge("a"), workspace.Report{Conflicts: []workspace.Conflict{{Path: "f~root", Reason: merge.StillAside}}, Refused: true})
		s.equal(s.project(), map[string]string{"f": "644 user\x00"})
		s.work("a", "rm f~root")
		s.equal(s.merge("a"), workspace.Report{Modified: paths{"f"}})
	})
}
