package workspace_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace"
)

func rootScene(t *testing.T) *scene {
	t.Parallel()
	return newScene(t, workspace.Copy)
}

// inEachMode runs a test of undo with directories watched, and with timestamps alone.
func inEachMode(t *testing.T, test func(s *scene)) {
	t.Parallel()
	for name, noWatch := range map[string]bool{"watched": false, "unwatched": true} {
		t.Run(name, func(t *testing.T) {
			s := rootScene(t)
			s.cfg.NoWatch = noWatch
			s.reopen()
			test(s)
		})
	}
}

// command runs a script as one of the root's commands.
func (s *scene) command(script string) {
	s.Helper()
	s.tool("", script, workspace.ToolResult{IsCommand: true})
}

// write runs a script as a file tool of the root that writes path.
func (s *scene) write(path, script string) {
	s.Helper()
	s.tool(path, script, workspace.ToolResult{Written: []string{path}})
}

func (s *scene) tool(target, script string, result workspace.ToolResult) {
	s.Helper()
	s.passClockTick()
	end, err := s.BeginTool(s.Context(), target)
	s.must(err)
	s.user(script)
	end(result)
	s.passClockTick()
}

// passClockTick keeps a tool's timestamps apart from the user's, where nothing else tells them apart.
func (s *scene) passClockTick() {
	if s.cfg.NoWatch || runtime.GOOS != "linux" {
		outlastTick()
	}
}

// turn runs a script as one turn of the root.
func (s *scene) turn(n int, script string) {
	s.Helper()
	s.during(n, func() { s.command(script) })
}

func (s *scene) during(turn int, do func()) {
	s.Helper()
	s.must(s.Mark(s.Context(), turn))
	do()
	s.must(s.MarkEnd(s.Context(), turn))
}

// crash replaces the store with no last snapshot, as after a kill.
func (s *scene) crash() {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.Close(ctx)
	s.reopen()
}

// undo returns the report of an undo, less its turn and its ByTiming.
func (s *scene) undo(turn int) workspace.Report {
	s.Helper()
	report := s.report(s.Undo(s.Context(), rand.Text(), turn))
	report.Turn, report.ByTiming = 0, nil
	return report
}

func (s *scene) redo() workspace.Report {
	s.Helper()
	return s.report(s.Redo(s.Context(), rand.Text()))
}

func (s *scene) failToUndo(turn int, expected string) {
	s.Helper()
	_, err := s.Undo(s.Context(), rand.Text(), turn)
	s.contains(fmt.Sprint(err), expected)
}

func TestUndoGivesUncommittedWorkBack(t *testing.T) {
	s := rootScene(t)
	s.repo("seq 9 > f; echo deps > .gitignore")
	s.user("echo uncommitted >> f; mkdir -m 700 notes deps; echo idea > notes/idea; echo dep > deps/x; ln -s f link")
	before := s.project()
	s.turn(1, "git clean -qfd; git checkout -q .; mkdir made; echo 1 > made/x")
	destroyed := s.project()

	var patch bytes.Buffer
	s.equal(s.report(s.Diff(s.Context(), "root", &patch)), workspace.Report{Added: paths{"made/x"}, Modified: paths{"f"}, Deleted: paths{"link", "notes/idea"}})
	s.userIn(s.cfg.Project, "git apply --reverse --check", patch.Bytes())

	s.undo(workspace.Latest)
	s.equal(s.project(), before)
	s.equal(s.user("ls; ls -ld notes | cut -c1-10"), "deps\nf\nlink\nnotes\ndrwx------\n")
	s.equal(s.changes("root"), workspace.Report{})
	s.redo()
	s.equal(s.project(), destroyed)
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	s := rootScene(t)
	s.user("seq 9 > f")
	s.turn(1, "{ echo one; seq 2 9; } > f")
	s.user("echo user >> f")
	s.turn(2, "echo two > g")
	s.turn(3, "true")
	s.equal(s.undo(1), workspace.Report{Modified: paths{"f"}})
	s.equal(s.user("head -1 f; tail -1 f; cat g"), "1\nuser\ntwo\n")

	s.user("echo user >> g")
	s.equal(s.undo(2).Refused, true)
	s.equal(s.user("cat g"), "two\nuser\n")
	_, err := s.Undo(s.Context(), "id", 3)
	s.equal(errors.Is(err, workspace.ErrNothingToUndo), true)
}

func TestUndoAfterACrashInTheTurn(t *testing.T) {
	s := rootScene(t)
	s.user("echo 1 > f")
	s.must(s.Mark(s.Context(), 1))
	s.command("echo 2 > f")
	s.crash()
	s.must(s.Mark(s.Context(), 1))
	s.equal(s.changes("root"), workspace.Report{Modified: paths{"f"}})
	for range 2 {
		s.equal(s.report(s.Undo(s.Context(), "id", workspace.Latest)).Modified, paths{"f"})
		s.equal(s.user("cat f"), "1\n")
	}
}

func TestUndoNeverDeletesWhatWasIgnored(t *testing.T) {
	s := rootScene(t)
	s.repo("printf 'deps\n.env\n' > .gitignore; mkdir deps; echo dep > deps/x; echo key > .env")
	before := s.project()
	s.turn(1, "rm .gitignore")
	s.equal(s.undo(1), workspace.Report{Added: paths{".gitignore"}})
	s.equal(s.project(), before)
}

func TestChangesToGitsHooksAreReportedAndUndone(t *testing.T) {
	s := rootScene(t)
	s.turn(1, "git init -q; echo 1 > f")
	s.equal(s.undo(1).Deleted, paths{"f"})
	config := s.user("cat .git/config")
	s.equal(s.takeNotices(), "")
	s.turn(2, "git config core.pager false; cd .git; mkdir -p hooks; touch hooks/pre-commit config.worktree; echo ../other > commondir")
	s.contains(s.takeNotices(), "hooks: .git/commondir, .git/config, .git/config.worktree, .git/hooks/pre-commit;")
	s.equal(s.changes("root"), workspace.Report{})
	s.undo(2)
	s.equal(s.user("cat .git/config; find .git/co* .git/hooks/* 2>/dev/null || true"), config+".git/config\n")
}

func TestAChangeToAWorktreesGitFileIsReportedAndUndone(t *testing.T) {
	s := rootScene(t)
	s.userIn(s.home, "git init -q main; cd main; git commit -qm first --allow-empty; git worktree add -q -b side ../my*", nil)
	pointer := s.user("cat .git")
	s.turn(1, "echo gitdir: elsewhere > .git")
	s.contains(s.takeNotices(), "hooks: .git;")
	s.undo(1)
	s.equal(s.user("cat .git"), pointer)
}

func TestAMarkCopiesOnlyWhatChanged(t *testing.T) {
	s := rootScene(t)
	s.repo("echo deps > .gitignore; echo 12345678 > f; echo 1 > g; mkdir deps; cd deps; touch $(seq 1001); cd ..")
	if first := s.cost(func() { s.turn(1, "true") }); first[budgets.Items] > 100 {
		t.Errorf("the first mark examined %d names, so it entered the large ignored directory", first[budgets.Items])
	}
	s.cfg.Dir += "2"
	s.reopen()
	s.user("echo 22 > g")
	s.gitCalls.Store(0)
	s.equal(s.cost(func() { s.turn(1, "true") })[budgets.BytesCopied], 3)
	s.equal(s.gitCalls.Load(), 0)
}

func TestAToolWaitsForNoScan(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has watches")
	}
	s := rootScene(t)
	s.repo("mkdir large small; echo 1 > small/f; cd large; touch $(seq 300); cd ..")
	s.during(1, func() {
		s.equal(s.cost(func() { s.command("cat small/f") }), budgets.Ledger{})
		s.user("echo 2 > small/f")
		if count := s.cost(func() { s.command("true") })[budgets.Items]; count == 0 || count > 30 {
			t.Errorf("after one edit by the user a tool examined %d names, expected 1 to 30", count)
		}
	})
}

func TestUndoGoesBackATurnAtATimeAndRedoForward(t *testing.T) {
	s := rootScene(t)
	s.user("echo 0 > f")
	for turn := 1; turn <= 3; turn++ {
		s.turn(turn, fmt.Sprintf("echo %d > f", turn))
	}
	for _, step := range []struct{ verb, expected string }{
		{"undo", "2\n"}, {"undo", "1\n"}, {"redo", "2\n"}, {"undo", "1\n"}, {"undo", "0\n"}, {"redo", "1\n"}, {"redo", "2\n"}, {"redo", "3\n"},
	} {
		if s.reopen(); step.verb == "undo" {
			s.undo(workspace.Latest)
		} else {
			s.redo()
		}
		s.equal(s.user("cat f"), step.expected)
	}
	_, err := s.Redo(s.Context(), "id")
	s.equal(errors.Is(err, workspace.ErrNothingToRedo), true)
	s.undo(3)
	s.failToUndo(3, "undone already")
}

func TestAPreviewChangesNothingAndNamesRemovalsByTiming(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.user("echo 1 > f")
		s.during(1, func() {
			s.command("echo 2 > f; echo 1 > by-command")
			s.write("by-write", "echo 1 > by-write")
		})
		before := s.project()
		preview := s.report(s.PreviewUndo(s.Context(), workspace.Latest))
		s.equal(preview, workspace.Report{Turn: 1, Modified: paths{"f"}, Deleted: paths{"by-command", "by-write"}, ByTiming: paths{"by-command"}})
		s.equal(s.project(), before)
		s.equal(s.report(s.Undo(s.Context(), "id", workspace.Latest)), preview)
	})
}

func TestUndoMakesAChildThatTheTurnMergedUnmergedAgain(t *testing.T) {
	s := rootScene(t)
	s.spawn("by-root", "by-user")
	s.work("by-root", "mkdir d; echo 1 > d/a")
	s.work("by-user", "echo 1 > b")
	s.during(1, func() {
		end, err := s.BeginTool(s.Context(), "")
		s.must(err)
		s.report(s.Merge(s.Context(), "m", "by-root", workspace.MergeOptions{Turn: 1}))
		end(workspace.ToolResult{Written: []string{"d/a"}})
		s.merge("by-user")
	})
	s.equal(s.undo(1), workspace.Report{Deleted: paths{"d/a"}})
	s.equal(s.user("ls"), "b\n")
	s.equal(s.changes("by-root").Added, paths{"d/a"})
	s.redo()
	s.equal(s.changes("by-root"), workspace.Report{})

	s.report(s.Unmerge(s.Context(), "u", "by-root"))
	s.merge("by-root")
	s.undo(1)
	s.equal(s.changes("by-root").Added, paths{"d/a"})
}
