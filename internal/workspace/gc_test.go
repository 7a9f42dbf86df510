package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// retentionCase is a child's script, and part of the reason for which gc must
// keep its fork once it is merged. An empty expectedReason means freed.
type retentionCase struct{ child, script, expectedReason string }

const (
	commitNewFile  = "echo $RANDOM$RANDOM > new; git add new; git commit -qm new new; "
	commitOnBranch = "git checkout -qb side; " + commitNewFile + "git checkout -q main; "
)

func (s *scene) checkRetention(cases []retentionCase) {
	s.Helper()
	for _, c := range cases {
		s.spawn(c.child)
	}
	for _, c := range cases {
		s.work(c.child, c.script)
		s.equal(s.merge(c.child).Refused, false)
	}
	listed, err := s.ListUnmergedWork(s.Context(), workspace.GCOptions{})
	s.must(err)
	collected, err := s.GC(s.Context(), workspace.GCOptions{Finished: true})
	s.must(err)
	s.equal(len(listed), len(collected.Kept))
	reasons := map[string]string{}
	for _, kept := range collected.Kept {
		reasons[kept.Agent] = kept.Reason
	}
	for _, c := range cases {
		if reason := reasons[c.child]; !strings.Contains(reason, c.expectedReason) || c.expectedReason == "" && reason != "" {
			s.Errorf("%s: the reason to keep it is %q, expected %q", c.child, reason, c.expectedReason)
		}
	}
}

// runOnEachForkKind gives each kind of fork half of cases, to halve the git processes.
func runOnEachForkKind(t *testing.T, setup string, cases []retentionCase) {
	eachKind(t, func(s *scene) {
		s.user(setup)
		var share []retentionCase
		for i, c := range cases {
			if level, _ := support(); !level.Overlay || (i%2 == 0) == (s.cfg.Kind == workspace.Copy) {
				share = append(share, c)
			}
		}
		s.checkRetention(share)
	})
}

// inheritedGitState gives the project refs, stashes and staged content of the user's own.
const inheritedGitState = `echo 1 > f; printf 'results\n*.log\nnode_modules\n' > .gitignore; git add -A; git commit -qm first
git checkout -qb old; echo old > f; git commit -qam old; git tag -am old v0; git checkout -q main
for n in 1 2; do echo stashed $n > f; git stash -q; done
echo staged > s; git add s; echo edited > s; echo user > user.log
`

func TestGCKeepsWorkThatOnlyGitHolds(t *testing.T) {
	runOnEachForkKind(t, "git init -q\n"+inheritedGitState, []retentionCase{
		{"packed-branch", commitOnBranch + "git gc -q", "refs/heads/side"},
		{"tag", commitOnBranch + "git tag kept side; git branch -qD side; git pack-refs --all", "refs/tags/kept"},
		{"annotated-tag", "git tag -am message v1", "refs/tags/v1"},
		{"blob-tag", "git tag blob $(echo x | git hash-object -w --stdin)", "refs/tags/blob"},
		{"packed-stash", "echo 2 > f; git stash -q -- f; git gc -q", "a stash"},
		{"older-stash", "top=$(git rev-parse stash); echo 2 > f; git stash -q -- f; git stash store $top", "a stash"},
		{"notes", "git notes add -m note", "refs/notes/commits"},
		{"staged", "echo 2 > f; git add f; echo 1 > f", "only staged in f"},
		{"reverted", "git reset -q; " + commitNewFile + "git revert --no-edit HEAD", "reverted content in new"},
		{"detached", "git checkout -q --detach; echo 2 > f; git commit -qm two f; echo 1 > f", "reverted content in f"},
		{"nested", "git init -q lib; cd lib; " + commitNewFile, "lib/.git has commits"},
		{"worktree-detached", `git worktree add -q --detach "$TMPDIR/w"; cd "$TMPDIR/w"; ` + commitNewFile, "detached HEAD"},
		{"worktree-dirty", `git worktree add -q "$TMPDIR/w"; echo 2 > "$TMPDIR/w/f"`, "uncommitted changes"},
		{"corrupt", commitOnBranch + "echo garbage > .git/refs/heads/side", "cannot be examined"},
		{"temporary-remote", `git clone -q . "$TMPDIR/c"; (cd "$TMPDIR/c"; ` + commitNewFile + `); git remote add c "$TMPDIR/c"; git fetch -q c`, "refs/remotes/c/"},
		{"repacked", "git gc -q; git branch alias old; git status", ""},
		{"edited-twice", "git checkout -qb topic; for n in 1 2; do echo $n > a; git add a; git commit -qm $n a; done; git mv a b; git commit -qm move a b; git gc -q", ""},
		{"staged-and-merged", "echo c > c; ln -s c link; git add c link", ""},
		{"deleted-branch", "git reset -q; " + commitOnBranch + "git branch -qD side", ""},
		{"worktree-deleted", `git worktree add -q "$TMPDIR/w"; rm -r "$TMPDIR/w"`, ""},
		{"worktree-clean", `git worktree add -q "$TMPDIR/w"`, ""},
	})
}

func TestGCReadsAReftable(t *testing.T) {
	if exec.Command("git", "init", "-q", "--ref-format=reftable", t.TempDir()).Run() != nil {
		t.Skip("this git has no reftable format")
	}
	runOnEachForkKind(t, "git init -q --ref-format=reftable\n"+inheritedGitState, []retentionCase{
		{"branch", commitOnBranch + "git gc -q", "refs/heads/side"},
		{"stash", "echo 2 > f; git stash -q -- f", "a stash"},
		{"committed", "echo c > c; git add c; git commit -qm c c; git gc -q", ""},
	})
}

func TestGCExaminesSubmodules(t *testing.T) {
	runOnEachForkKind(t, `git init -q ../lib; (cd ../lib; echo 1 > f; git add f; git commit -qm lib)
git init -q; git submodule add -q "$PWD/../lib" lib; git commit -qm first`, []retentionCase{
		{"branch", "cd lib; " + commitOnBranch, ".git/modules/lib has work on refs/heads/side"},
		{"committed", "cd lib; " + commitNewFile, ""},
		{"staged", "cd lib; echo 2 > f; git add f; echo 1 > f", "only staged in f"},
		{"cloned", `git clone -q "$HOME/lib" clone`, ""},
	})
}

func TestGCKeepsIgnoredFilesThatAChildWrote(t *testing.T) {
	runOnEachForkKind(t, "git init -q\n"+inheritedGitState, []retentionCase{
		{"results", "mkdir results; echo 1 > results/out.csv; echo 1 > a", "ignored files that were not merged: results/out.csv"},
		{"edited", "rm user.log; echo child > user.log", "user.log"},
		{"generated", "mkdir -p node_modules/x; cd node_modules/x; git init -q; " + commitNewFile, ""},
		{"deleted", "rm user.log", ""},
	})
}

func TestGCFreesAForkWhoseIgnoredFilesWereCheckedOut(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo '*.csv' > .gitignore")
		s.spawn("a")
		s.work("a", "echo 1 > one.csv; echo 2 > two.csv")
		s.report(s.Checkout(s.Context(), "checkout", "a", []string{"one.csv"}))
		s.user("echo edited > one.csv")
		collected, err := s.GC(s.Context(), workspace.GCOptions{Finished: true})
		s.must(err)
		s.equal(collected.Kept, []workspace.Kept{{Agent: "a", Reason: "it has ignored files that were not merged: two.csv"}})
		s.user("echo 2 > two.csv")
		collected, err = s.GC(s.Context(), workspace.GCOptions{Finished: true})
		s.must(err)
		s.equal(collected.Forks, []string{"a"})
	})
}

func TestFreeingAForkKeepsOnlyTheFilesThatItsMergeReplaced(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo uncommitted-bytes > f; echo untouched-bytes > g")
		s.spawn("a")
		s.work("a", "echo replaced > f")
		s.merge("a")
		collected, err := s.GC(s.Context(), workspace.GCOptions{Finished: true})
		s.must(err)
		s.equal(collected.Forks, []string{"a"})
		s.equal(s.userIn(s.cfg.Shared, "grep -rahoE 'un[a-z]+-bytes' layers", nil), "uncommitted-bytes\n")
	})
}

func TestGCFreesADiscardedForkOnAFullDisk(t *testing.T) {
	s := newScene(t, workspace.Copy)
	s.spawn("a")
	s.work("a", "echo large > large")
	s.must(s.Discard(s.Context(), "a"))
	full := true
	s.cfg.Gate = func(step dirfd.Step, do func() error) error {
		if full && step.Op == dirfd.OpWrite {
			return syscall.ENOSPC
		}
		full = full && (step.Op != dirfd.OpRemove || filepath.Base(step.Path) != "large")
		return do()
	}
	s.reopen()
	collected, err := s.GC(s.Context(), workspace.GCOptions{})
	s.must(err)
	s.equal(collected.Forks, []string{"a"})
}

func TestADamagedForkRecordKeepsItsForkAndEveryLayer(t *testing.T) {
	s := newScene(t, workspace.Copy)
	s.spawn("damaged", "discarded")
	s.work("damaged", "echo 1 > f")
	s.must(s.Discard(s.Context(), "discarded"))
	s.must(os.WriteFile(filepath.Join(s.cfg.Dir, "agent-damaged"), []byte("{"), 0o600))
	collected, err := s.GC(s.Context(), workspace.GCOptions{Finished: true})
	s.contains(fmt.Sprint(err), "no snapshot is freed")
	s.equal(collected.Forks, []string{"discarded"})
	s.contains(collected.String(), "kept damaged: it cannot be examined")
	s.equal(s.userIn(s.cfg.Dir, "cat forks/damaged/f", nil), "1\n")
}

func TestGCExpiresUndoPointsAndMergesAfterThirtyDays(t *testing.T) {
	s := newScene(t, workspace.Copy)
	s.user("echo before-turn > f; echo before-merge > g")
	s.turn(1, "echo 1 > f")
	s.spawn("a")
	s.work("a", "echo 1 > g")
	s.merge("a")
	collectAtAge := func(days int) (expiredCount int, storedContent string) {
		timestamp := time.Now().AddDate(0, 0, -days).UTC().Format(time.RFC3339)
		for record := range strings.FieldsSeq(s.userIn(s.cfg.Dir, `grep -ls '"time"' * || true`, nil)) {
			content, err := os.ReadFile(filepath.Join(s.cfg.Dir, record))
			s.must(err)
			content = regexp.MustCompile(`"time":"[^"]*"`).ReplaceAll(content, []byte(`"time":"`+timestamp+`"`))
			s.must(os.WriteFile(filepath.Join(s.cfg.Dir, record), content, 0o600))
		}
		collected, err := s.GC(s.Context(), workspace.GCOptions{Finished: true})
		s.must(err)
		return collected.Expired, s.userIn(s.cfg.Shared, "grep -rahoE 'before-(turn|merge)' layers | sort -u", nil)
	}
	expiredCount, storedContent := collectAtAge(29)
	s.equal(expiredCount, 0)
	s.equal(storedContent, "before-merge\nbefore-turn\n")
	expiredCount, storedContent = collectAtAge(31)
	s.equal(expiredCount, 2)
	s.equal(storedContent, "")
}
