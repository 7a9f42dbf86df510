package workspace_test

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"testing"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/merge"
)

// waitForSnapshot stands for a model request that lasts long enough for the background snapshot.
func (s *scene) waitForSnapshot() { s.changes("root") }

func TestUndoKeepsWhatTheUserDidBetweenTools(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.repo("seq 9 > shared; echo 1 > obsolete; echo 1 > old-name; git commit -qm x --allow-empty; git branch stale")
		s.during(1, func() {
			s.user("echo 1 > early")
			s.command("sed -i.bak s/1/agent/ shared; rm shared.bak; mkdir made; echo 1 > made/by-agent")
			s.waitForSnapshot()
			s.user(`echo 1 > thesis; echo 1 > made/by-user; rm obsolete; mv old-name new-name; git remote add origin ../elsewhere
				sed -i.bak s/5/user/ shared; rm shared.bak; git branch -qD stale`)
			s.write("shared", "echo more >> shared")
			s.waitForSnapshot()
			s.user("echo 1 > late")
		})
		s.equal(s.undo(1), workspace.Report{Modified: paths{"shared"}, Deleted: paths{"made/by-agent"}})
		s.equal(s.user("echo $(ls . made; cat shared; git remote; git branch --format='%(refname:short)')"),
			".: early late made new-name shared thesis made: by-user 1 2 3 4 user 6 7 8 9 origin main\n")
	})
}

func TestUndoKeepsAUsersEditThatACommandThenDestroys(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has watches")
	}
	s := rootScene(t)
	s.repo("echo 1 > f")
	s.during(1, func() {
		s.user("echo user >> f; mkdir -p notes/deep; echo idea > notes/deep/idea")
		s.command("git checkout -q .; git clean -qfd")
	})
	s.undo(1)
	s.equal(s.user("cat f notes/deep/idea"), "1\nuser\nidea\n")
}

func TestAnEditStraightAfterAToolIsNotTakenForTheTools(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.user("seq 9 > f")
		s.during(1, func() {
			s.write("f", "sed -i.bak s/1/agent/ f; rm f.bak")
			s.user("echo user >> f")
		})
		s.equal(s.undo(1), workspace.Report{Modified: paths{"f"}})
		s.equal(s.user("echo $(cat f)"), "1 2 3 4 5 6 7 8 9 user\n")
	})
}

func TestAChangeDuringAFileToolIsNotTheTools(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.during(1, func() { s.write("by-agent", "echo 1 | tee by-agent by-user") })
		s.equal(s.undo(1), workspace.Report{Deleted: paths{"by-agent"}})
	})
}

func TestUndoKeepsWhatTheUserDidAfterACrash(t *testing.T) {
	for name, isCommandRunning := range map[string]bool{"between tools": false, "during a command": true} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *scene) {
				s.user("echo 1 | tee edited both")
				s.must(s.Mark(s.Context(), 1))
				s.command("echo agent | tee -a edited both")
				if isCommandRunning {
					_, err := s.BeginTool(s.Context(), "")
					s.must(err)
				}
				s.crash()
				outlastTick()
				s.user("echo 1 > thesis; echo user >> both")
				s.must(s.MarkEnd(s.Context(), 1))
				// The background snapshot may have seen the agent's edit before the crash.
				if report := s.undo(1); report.Refused {
					s.equal(report.Conflicts[0].Path, "both")
					return
				}
				s.equal(s.user("echo $(cat edited both thesis)"), "1 1 agent user 1\n")
			})
		})
	}
}

func TestAnotherRunsMergeDuringACommandIsLeftAndNamed(t *testing.T) {
	inEachMode(t, func(s *scene) {
		config := s.cfg
		config.Dir += "2"
		other := workspace.Open(config)
		s.must(other.Fork(s.Context(), "root", "cut", []string{"a"}))
		s.userIn(config.Dir, "echo 1 > forks/a/by-other", nil)
		s.during(1, func() {
			end, err := s.BeginTool(s.Context(), "")
			s.must(err)
			s.report(other.Merge(s.Context(), "m", "a", workspace.MergeOptions{}))
			s.user("echo 1 > by-agent")
			end(workspace.ToolResult{IsCommand: true})
		})
		s.equal(s.undo(1), workspace.Report{Deleted: paths{"by-agent"}, Left: []workspace.Conflict{{Path: "by-other", Reason: merge.Unattributed}}})
	})
}

func TestChangesBesideABackgroundJobAreLeftAndNamed(t *testing.T) {
	s := rootScene(t)
	s.during(1, func() {
		s.command("echo 1 > by-agent")
		s.SetBackground(true)
		s.user("echo 1 > by-either")
	})
	s.equal(s.undo(1), workspace.Report{Deleted: paths{"by-agent"}, Left: []workspace.Conflict{{Path: "by-either", Reason: merge.Unattributed}}})
}

func TestAUsersEditBetweenTwoEditsOfTheSameLinesStays(t *testing.T) {
	s := rootScene(t)
	s.user("echo original > f")
	s.during(1, func() {
		s.write("f", "echo first > f")
		s.user("echo user > f")
		s.write("f", "echo second > f")
	})
	s.equal(s.undo(1).Left, []workspace.Conflict{{Path: "f", Reason: merge.EditedBetween}})
	s.equal(s.user("cat f"), "user\n")
}

func TestTheDestinationOfAMoveStaysIfItsSourceCannotBeRestored(t *testing.T) {
	for name, later := range map[string]string{"the source is taken": "true", "and edited by the root": "echo agent > .env"} {
		t.Run(name, func(t *testing.T) {
			s := rootScene(t)
			s.repo("echo .env > .gitignore; echo original > .env; echo old > destination")
			s.during(1, func() {
				s.command("mv .env destination; echo 1 > other")
				s.user("echo user > .env")
				s.command(later)
			})
			s.equal(s.undo(1).Left[1], workspace.Conflict{Path: "destination", Reason: merge.HoldsMovedFile})
			s.equal(s.user("echo $(ls; cat .env destination)"), "destination user original\n")
		})
	}
}

func TestAfterAKillOnlyTheCommandsOwnDeletionsAreRestored(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has watches")
	}
	s := rootScene(t)
	s.user("echo 1 | tee by-agent by-user")
	s.must(s.Mark(s.Context(), 1))
	_, err := s.BeginTool(s.Context(), "")
	s.must(err)
	s.user("rm by-agent; echo 2 > by-user")
	s.crash()
	outlastTick()
	s.user("rm by-user")
	s.equal(s.undo(1), workspace.Report{Added: paths{"by-agent"}, Left: []workspace.Conflict{{Path: "by-user", Reason: merge.Unattributed}}})
}

func TestASaveJustBeforeAMergeOrAWriteEndsIsTheUsers(t *testing.T) {
	inEachMode(t, func(s *scene) {
		s.user("seq 9 | tee merged > written")
		s.spawn("a")
		s.work("a", "sed -i.bak s/1/child/ merged; rm merged.bak")
		s.during(1, func() {
			end, err := s.BeginTool(s.Context(), "")
			s.must(err)
			s.merge("a")
			s.user("echo user >> merged")
			end(workspace.ToolResult{Written: []string{"merged"}})
			digest := fmt.Sprintf("%x", sha256.Sum256([]byte("agent\n")))
			s.tool("written", "echo agent > written; echo user >> written", workspace.ToolResult{Written: []string{"written"}, Digest: digest})
		})
		s.equal(s.undo(1), workspace.Report{Modified: paths{"merged"}, Left: []workspace.Conflict{{Path: "written", Reason: merge.Unattributed}}})
		s.equal(s.user("echo $(cat merged written)"), "1 2 3 4 5 6 7 8 9 user agent user\n")
	})
}

func TestTheDestinationOfAnEditedFileStaysIfItsSourceCannotBeRestored(t *testing.T) {
	s := rootScene(t)
	s.repo("echo .env > .gitignore; seq 4 > .env; echo old > destination")
	s.turn(1, "echo 5 >> .env; mv .env destination")
	s.user("echo user > .env")
	s.equal(s.undo(1).Left[1], workspace.Conflict{Path: "destination", Reason: merge.HoldsMovedFile})
	s.equal(s.user("echo $(cat .env destination)"), "user 1 2 3 4 5\n")
}
