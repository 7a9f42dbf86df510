package workspace_test

import (
	"fmt"
	"testing"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/merge"
)

func TestUndoRestoresFilesThatTheTurnIgnoredAndReplaced(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.repo("echo 1 > f")
		s.user("mkdir results build; echo original | tee results/a results/b build/notes")
		before := s.project()
		s.turn(1, "printf 'results/\nbuild/\n' > .gitignore; rm -r results; mkdir results; echo new > results/a; echo new > build/notes")
		s.undo(1)
		s.equal(s.project(), before)
	})
}

const refState = "git for-each-ref; git stash list; git log --oneline --all; git status --porcelain --ignored; git fsck --no-dangling"

func TestUndoRestoresADestroyedRepositoryAndIgnoredFiles(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.repo("echo 1 > f; echo .env > .gitignore")
		s.user(`git tag v1; git gc -q; echo 2 > f; git commit -qam second; echo 3 > f; git stash -q; echo key > .env; mkdir empty
			git init -q nested; cd nested; git commit -qm x --allow-empty; git pack-refs --all`)
		state := refState + "; git -C nested log --oneline; ls -d empty"
		files, expected := s.project(), s.user(state)
		s.turn(1, "git clean -qffdx; rm -rf .git")
		s.equal(s.undo(1).Added, paths{".env", ".git/", "nested/.git/"})
		s.equal(s.project(), files)
		s.equal(s.user(state), expected)
		s.redo()
		s.equal(s.user("ls -A; git fsck --no-dangling; git log --format=%s"), ".git\n.gitignore\nempty\nf\nnested\nsecond\nfirst\n")
	})
}

func TestUndoRestoresBranchesTagsAndStashesAfterGitPrunedThem(t *testing.T) {
	const work = `git checkout -qb topic; echo t > t; git add t; git commit -qm topic; git tag -a -m release v1; git checkout -q -
		echo 2 > f; git stash -q`
	const destroy = "git branch -qD topic; git tag -d v1; git stash clear"
	for name, c := range map[string]struct{ start, destroy string }{
		"in a repository": {"cd my*; git init -q; echo 1 > f; git add f; git commit -qm first", destroy + "; git reflog expire --all --expire=now; git gc -q --prune=now"},
		"in a worktree":   {"git init -q main; cd main; echo 1 > f; git add f; git commit -qm first; git worktree add -q -b side ../my*", destroy},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *scene) {
				s.userIn(s.home, c.start, nil)
				s.user(work)
				expected := s.user(refState)
				s.turn(1, c.destroy)
				s.equal(len(s.undo(1).Refs), 3)
				s.equal(s.user(refState), expected)
			})
		})
	}
}

func TestUndoNamesTheOldTipOfARewrittenBranch(t *testing.T) {
	for _, script := range []string{"git reset -q --hard HEAD~", "rm -rf .git; git init -q; git add .; git commit -qm fresh"} {
		s := newScene(t, workspace.Copy)
		s.repo("echo 1 > f")
		s.user("echo 2 > f; git commit -qam second")
		s.turn(1, script)
		s.equal(s.undo(1).Refs, paths{"refs/heads/main-before-turn-1"})
		s.equal(s.user("cat f; git log --format=%s main-before-turn-1; git fsck --no-dangling"), "2\nsecond\nfirst\n")
	}
}

func TestCommitsAndGitsUpkeepAreNoUndoPoint(t *testing.T) {
	s := rootScene(t)
	s.repo("echo 1 > f")
	s.user("echo 2 > f")
	s.turn(1, "git commit -qam second; git branch new; git branch scratch; git gc -q; git branch -qD scratch")
	s.failToUndo(workspace.Latest, "nothing to undo")
}

func TestOneLargeFileDoesNotCostTheOthersTheirUndo(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.cfg.MaxBytes = 8 * 100_000
		s.reopen()
		s.user("echo 1 > f; head -c 200000 /dev/zero > large")
		s.turn(1, "echo 2 > f; echo more >> large")
		s.contains(s.takeNotices(), "undo cannot restore, since they were too large to save: large")
		s.turn(2, "rm large")
		s.failToUndo(workspace.Latest, "turn 2 cannot be undone: large: it is too large")
		s.equal(s.undo(1), workspace.Report{Modified: paths{"f"}, Left: []workspace.Conflict{{Path: "large", Reason: merge.NotSaved}}})

		s.turn(3, "head -c 200000 /dev/zero | tee f > new")
		s.equal(s.undo(3), workspace.Report{Modified: paths{"f"}, Deleted: paths{"new"}})
		s.equal(s.user("cat f"), "1\n")
	})
}

func TestATurnWhoseSnapshotFailedIsRefusedByName(t *testing.T) {
	s := rootScene(t)
	s.cfg.MaxNames = 5
	s.reopen()
	s.turn(1, "echo 1 > first")
	s.must(s.Mark(s.Context(), 2))
	s.command("touch $(seq 9)")
	s.contains(fmt.Sprint(s.MarkEnd(s.Context(), 2)), "its allowance is 5")
	outlastTick()
	s.user("echo 1 > later")
	s.failToUndo(workspace.Latest, "turn 2 cannot be undone until")
	s.user("rm [2-9]")
	s.equal(s.undo(workspace.Latest).Deleted, paths{"1"})

	s.user("touch $(seq 9)")
	s.contains(fmt.Sprint(s.Mark(s.Context(), 3)), "its allowance is 5")
	s.command("rm [1-9]")
	s.crash()
	s.contains(fmt.Sprint(s.Mark(s.Context(), 3)), "its allowance is 5")
	s.must(s.MarkEnd(s.Context(), 3))
	s.failToUndo(workspace.Latest, "turn 3 cannot be undone, since its files were not saved: a snapshot needs")
	s.equal(s.user("ls"), "first\nlater\n")
}

func TestADestroyedDependencyDirectoryIsNamedWhenTheTurnEnds(t *testing.T) {
	s := rootScene(t)
	s.repo("echo node_modules > .gitignore; mkdir node_modules; cd node_modules; touch $(seq 1001); cd ..")
	s.turn(1, "echo 1 > f; touch node_modules/cache")
	s.equal(s.takeNotices(), "")
	s.turn(2, "git clean -qfdx")
	s.contains(s.takeNotices(), "too large to save: node_modules/")
	s.equal(s.undo(2).Added, paths{"f"})
}

func TestALaterBuildDoesNotBlockUndo(t *testing.T) {
	s := rootScene(t)
	s.repo("echo app > .gitignore; echo 1 > source")
	s.turn(1, "echo 2 | tee source app")
	s.user("echo rebuilt > app")
	s.equal(s.undo(1), workspace.Report{Modified: paths{"source"}, Left: []workspace.Conflict{{Path: "app", Reason: merge.EditedSince}}})
}
