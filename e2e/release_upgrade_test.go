//go:build release

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/harness/harness/internal/check/audit"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// runWithEachForkKind runs scenario once for each fork kind, starting with the
// released binary, and then audits the newest run's journal.
func runWithEachForkKind(t *testing.T, scenario func(s *stage.Stage, forkKind string)) {
	t.Parallel()
	for _, forkKind := range []string{"overlay", "copy"} {
		t.Run(forkKind, func(t *testing.T) {
			var diagnosis string
			runWithRelease(t, func(s *stage.Stage) { diagnosis = s.Run("doctor").Stdout })
			if forkKind == "overlay" && !strings.Contains(diagnosis, "forks    overlay:") {
				t.Skipf("this machine has no overlay forks:\n%s", diagnosis)
			}
			runWithRelease(t, func(s *stage.Stage) {
				scenario(s, forkKind)
				s.Must(audit.Run(io.Discard, s.Path()))
			})
		})
	}
}

// switchBinary makes later commands use binary, once the last owner has exited.
func switchBinary(s *stage.Stage, binary string) {
	waitUntilUnowned(s)
	s.Bin = binary
}

func createRepository(s *stage.Stage) {
	s.Sh("echo tracked > tracked.txt; printf 'build/\\n*.local\\n' > .gitignore; mkdir build; echo object > build/input.o; echo setting > env.local")
	s.Must(s.Commit())
}

// spawnCommand runs command in a new child, and waits until that has settled.
func spawnCommand(s *stage.Stage, name, command string) {
	s.Exits(0, "spawn", "--name", name, "--exec", command)
	s.Exits(0, "wait", name)
}

// createTurnReplies returns the replies of one turn for each of commands.
func createTurnReplies(commands ...string) (replies []modeltest.Reply) {
	for _, command := range commands {
		replies = append(replies, rig.Calls(rig.Bash(command)), rig.Answer("done"))
	}
	return replies
}

// runRootTurns starts a run whose root has one turn for each of commands.
func runRootTurns(s *stage.Stage, forkKind string, commands ...string) {
	s.Script(stage.Script{"root": createTurnReplies(commands...)})
	s.Exits(0, "run", "--fork", forkKind, "Work.")
	for range commands[1:] {
		s.Exits(0, "send", "root", "Continue.")
		s.Exits(0, "wait", "root")
	}
}

func TestReleaseForksAreContinuedMergedAndUnmerged(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		createRepository(s)
		s.Script(stage.Script{
			"parent": {
				rig.Calls(rig.Bash("echo parent > parent.txt; echo output > build/output.o")),
				rig.Calls(rig.Spawn("child", "Work.")), rig.Calls(rig.Wait("child")), rig.Answer("done"),
				rig.Calls(rig.Spawn("later", "Work.")), rig.Calls(rig.Wait("later")),
			},
			"parent.child": {rig.Calls(rig.Bash("echo grandchild > grandchild.txt; echo changed > env.local"))},
			"parent.later": {rig.Calls(rig.Bash("cat grandchild.txt build/* env.local > later.txt"))},
		})
		s.Exits(0, "run", "--fork", forkKind, "Work.")
		s.Exits(0, "spawn", "--name", "parent", "Work.")
		s.Exits(0, "wait", "parent")
		spawnCommand(s, "merged", "echo merged > merged.txt")
		s.Exits(0, "merge", "merged")
		spawnCommand(s, "deleter", "rm tracked.txt; ln -s target link; echo script > script; chmod +x script")
		spawnCommand(s, "discarded", "echo discarded > discarded.txt")
		s.Exits(0, "discard", "discarded")
		patches := map[string]string{}
		for _, agent := range []string{"parent", "parent.child", "deleter"} {
			patches[agent] = s.Exits(0, "diff", agent).Stdout
		}

		switchBinary(s, bin)
		s.Exits(0, "discard", "--undo", "discarded")
		s.Exits(0, "gc")
		for agent, expectedPatch := range patches {
			s.Equal("the patch of "+agent, s.Exits(0, "diff", agent).Stdout, expectedPatch)
		}
		s.Equal("the grandchild's ignored files", s.Exits(0, "exec", "parent.child", "--", "cat", "build/input.o", "build/output.o", "env.local").Stdout, "object\noutput\nchanged\n")
		s.Exits(0, "merge", "--undo", "merged")
		s.Equal("the project's files", s.Sh("cat *.txt"), "tracked\n")

		s.Exits(0, "merge", "parent.child")
		s.Exits(0, "send", "parent", "Spawn another child.")
		s.Exits(0, "wait", "parent")
		s.Exits(0, "merge", "parent.later")
		s.Sh("echo user > user.txt")
		s.Exits(0, "sync", "parent")
		s.Equal("the synced file", s.Exits(0, "exec", "parent", "--", "cat", "user.txt").Stdout, "user\n")
		for _, agent := range []string{"parent", "deleter", "discarded", "merged"} {
			s.Exits(0, "merge", agent)
		}
		s.Equal("the project's files", s.Sh("cat *.txt"), "discarded\ngrandchild\ngrandchild\nobject\noutput\nsetting\nmerged\nparent\nuser\n")
		s.Equal("the link and the script", s.Sh("readlink link; test -x script && cat script"), "target\nscript\n")
		s.Equal("the project's ignored files", s.Sh("cat build/* env.local"), "object\nsetting\n")
		s.Exits(0, "merge", "--undo", "deleter")
		s.Equal("tracked.txt", s.Read("tracked.txt"), "tracked\n")
		s.Exits(0, "gc", "--all")
		s.Exits(0, "history", "verify")
	})
}

func TestReleaseUndoPointsAreUndone(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		createRepository(s)
		runRootTurns(s, forkKind, "echo one > 1.txt; rm tracked.txt", "echo two > 2.txt", "echo three > 3.txt")
		s.Exits(0, "undo")
		expectedPatch := s.Exits(0, "diff", "root").Stdout

		switchBinary(s, bin)
		s.Exits(0, "gc", "--all")
		s.Equal("the root's patch", s.Exits(0, "diff", "root").Stdout, expectedPatch)
		s.Sh("echo user > user.txt")
		s.Exits(0, "undo", "--turn", "1")
		s.Equal("the project's files", s.Sh("cat *.txt"), "two\ntracked\nuser\n")
		s.Exits(0, "undo", "--turn", "2")
		s.Equal("the project's files", s.Sh("cat *.txt build/* env.local"), "tracked\nuser\nobject\nsetting\n")
	})
}

func TestReleaseTurnThatCrashedIsResumedAndUndone(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		createRepository(s)
		s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo before > tracked.txt")), rig.Calls(rig.Bash("echo after > after.txt"))}})
		s.Hold("root", 1)
		owner := s.Begin("run", "--fork", forkKind, "Work.")
		s.Arrival()
		owner.Kill()

		switchBinary(s, bin)
		s.Exits(0, "resume")
		s.Equal("the project's files", s.Sh("cat *.txt"), "after\nbefore\n")
		s.Exits(0, "undo")
		s.Equal("the project's files", s.Sh("cat *.txt build/* env.local"), "tracked\nobject\nsetting\n")
	})
}

func TestReleaseOwnerThatIsStillRunningServesNewerClients(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		s.Hold("root", 0)
		owner := s.Begin("run", "--fork", forkKind, "Work.")
		s.Arrival()

		s.Bin = bin
		spawnCommand(s, "child", "echo child > child.txt")
		s.Has(s.Exits(0, "diff", "child").Stdout, "+child")
		s.Equal("the output of exec", s.Exits(0, "exec", "child", "--", "cat", "child.txt").Stdout, "child\n")
		s.Exits(0, "merge", "child")
		s.Exits(1, "undo", "--dry-run") // the older owner must not take it for an undo
		s.Equal("child.txt after the dry run", s.Read("child.txt"), "child\n")
		s.Exits(0, "send", "root", "From a newer client.")
		s.Exits(0, "stop")
		s.Ends(3, owner)
		s.Exits(0, "resume")
		s.Count(s.Heard("root"), "From a newer client.", 1)
		s.Equal("child.txt", s.Read("child.txt"), "child\n")
	})
}

func TestReleaseTrustRecordStaysValid(t *testing.T) {
	t.Parallel()
	runWithRelease(t, func(s *stage.Stage) {
		const hooks = `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo %s >> hooks.log"}]}]}`
		s.Must(s.Write(".harness/settings.json", fmt.Sprintf(`{"max_steps": 9, "writable": [%q], `+hooks+`}`, s.Shared, "hook")))
		s.Must(s.Write(".claude/settings.json", fmt.Sprintf(`{"permissions": {"deny": ["Bash(curl *)"]}, `+hooks+`}`, "'hook'")))
		s.Exits(0, "trust")

		s.Bin = bin
		s.Count(s.Exits(0, "run", "Work.").Stderr, "not trusted", 0)
		s.Equal("hooks.log", s.Read("hooks.log"), "hook\nhook\n")
		s.Exits(0, "trust", "--revoke")
		s.Has(s.Exits(0, "run", "Work.").Stderr, "not trusted")
		s.Equal("hooks.log", s.Read("hooks.log"), "hook\nhook\n")
	})
}

// mergedFileCount makes a merge long enough to be killed between two of its renames.
const mergedFileCount = 1500

// countMergedFiles returns how many files of the project have the child's content.
// Every other file must have its original content.
func countMergedFiles(s *stage.Stage) (mergedCount int) {
	for index := range mergedFileCount {
		if content := s.Read(fmt.Sprintf("files/%04d", index)); content == "child\n" {
			mergedCount++
		} else {
			s.Equal(fmt.Sprintf("files/%04d", index), content, "original\n")
		}
	}
	return mergedCount
}

// killDuringMerge leaves a run whose merge of the agent "child" was killed
// with SIGKILL after it had replaced some of the project's files but not all.
func killDuringMerge(s *stage.Stage, forkKind string) {
	writeFiles := fmt.Sprintf("for name in {0000..%d}; do echo %%s > files/$name; done", mergedFileCount-1)
	s.Sh("mkdir files; " + fmt.Sprintf(writeFiles, "original"))
	s.Exits(0, "run", "--run", "killed", "--fork", forkKind, "Work.")
	spawnCommand(s, "child", fmt.Sprintf(writeFiles, "child"))
	waitUntilUnowned(s) // so that the merge runs in the process that is killed
	const maxAttempts = 20
	for range maxAttempts {
		merge := s.Begin("merge", "child")
		for s.Read("files/0100") != "child\n" {
			select {
			case <-merge.Done:
				s.Ends(0, merge)
			default:
				runtime.Gosched()
			}
		}
		merge.Kill()
		if s.Read(fmt.Sprintf("files/%04d", mergedFileCount-1)) != "child\n" {
			_, err := os.Stat(filepath.Join(s.Folder(), "work", "pending-root"))
			s.Must(err)
			return
		}
		s.Exits(0, "resume")
		s.Exits(0, "merge", "--undo", "child")
	}
	s.Failf("the merge finished before SIGKILL in all %d attempts", maxAttempts)
}

func TestReleaseMergeThatWasKilledIsCompletedAndUnmerged(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		killDuringMerge(s, forkKind)

		switchBinary(s, bin)
		s.Exits(0, "resume")
		s.Equal("the number of merged files", countMergedFiles(s), mergedFileCount)
		s.Equal("the project's entries", s.Sh("ls -A"), "files\n")
		s.Exits(0, "merge", "--undo", "child")
		s.Equal("the number of merged files", countMergedFiles(s), 0)
	})
}

func TestReleaseUndoBecomesARedoEntry(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		createRepository(s)
		runRootTurns(s, forkKind, "echo one > 1.txt", "echo two > 2.txt", "echo three > 3.txt")
		s.Exits(0, "undo")

		switchBinary(s, bin)
		for _, step := range []struct{ command, expectedFiles string }{
			{"undo", "one\n"}, {"redo", "one\ntwo\n"}, {"redo", "one\ntwo\nthree\n"},
			{"undo", "one\ntwo\n"}, {"undo", "one\n"}, {"undo", ""},
		} {
			s.Exits(0, step.command)
			s.Equal("the project's files after "+step.command, s.Sh("cat *.txt"), step.expectedFiles+"tracked\n")
		}
	})
}

func TestReleaseMergeThatWasKilledIsRecoveredBeforeAnotherRunWorks(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		killDuringMerge(s, forkKind)

		switchBinary(s, bin)
		s.Script(stage.Script{"root": createTurnReplies("cat files/* | sort -u")})
		s.Exits(0, "run", "--fork", forkKind, "Work.")
		s.Equal("the distinct contents that the new run read", strings.TrimSpace(s.Result("root", 0).Text), "exit status 0\noriginal")
		s.Equal("the project's entries", s.Sh("ls -A"), "files\n")
		s.Exits(0, "resume", "--run", "killed")
		s.Equal("the number of merged files", countMergedFiles(s), mergedFileCount)
	})
}
