package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func writeCall(path, content string) modeltest.Call {
	return modeltest.NewCall("write", map[string]string{"path": path, "content": content})
}

func TestUndoKeepsAFileWrittenWhileATurnWasCutOff(t *testing.T) {
	t.Parallel()
	interruptions := map[string]func(s *stage.Stage, owner *rig.Process, request *stage.Visitor){
		"killed": func(_ *stage.Stage, owner *rig.Process, _ *stage.Visitor) { owner.Kill() },
		"terminated": func(_ *stage.Stage, owner *rig.Process, _ *stage.Visitor) {
			owner.Signal(syscall.SIGTERM)
			owner.Wait()
		},
		"paused": func(s *stage.Stage, owner *rig.Process, request *stage.Visitor) {
			s.Exits(0, "pause")
			request.Release()
			s.Ends(4, owner)
		},
	}
	for name, interrupt := range interruptions {
		for _, verb := range []string{"stop", "resume"} {
			t.Run(name+", then "+verb, func(t *testing.T) {
				behaves(t, func(s *stage.Stage) {
					s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo 1 > by-command"), writeCall("by-write", "1")), rig.Calls(rig.Bash("true"))}})
					s.Hold("root", 1)
					owner := s.Begin("run", "Work.")
					interrupt(s, owner, s.Arrival())
					s.Sh("echo mine > thesis.txt")
					s.Exits(0, verb)
					s.Has(s.Exits(0, "undo").Stdout, "deleted   by-command", "deleted   by-write")
					s.Equal("the project's files", s.Sh("ls"), "thesis.txt\n")
				})
			})
		}
	}
}

func TestUndoKeepsWhatOthersDidWhileTheModelWasThinking(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Sh("seq 9 > shared")
		s.Must(s.Commit())
		s.Script(stage.Script{
			"root":  {rig.Calls(rig.Edit("shared", "1", "agent")), rig.Calls(rig.Bash("echo agent | tee -a shared > by-agent"))},
			"other": {rig.Calls(writeCall("by-other-run", "1"))},
		})
		s.Hold("root", 1)
		owner := s.Begin("run", "--run", "first", "Work.")
		request := s.Arrival()
		s.Sh("echo mine > by-user; git remote add origin ../elsewhere; sed s/5/user/ shared > edited; mv edited shared")
		s.Exits(0, "run", "--run", "second", stage.Task("other"))
		request.Release()
		s.Ends(0, owner)
		s.Exits(0, "undo", "--run", "first")
		s.Equal("what undo left", s.Sh("echo $(ls; cat shared; git remote)"), "by-other-run by-user shared 1 2 3 4 user 6 7 8 9 origin\n")
	})
}

func TestUndoRestoresTheRepositoryThatTheRootDeleted(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Sh("echo .env > .gitignore; echo PORT=3000 > .env; echo 1 > f")
		s.Must(s.Commit())
		const state = "git log --oneline; git status --porcelain --ignored; cat .env; git fsck"
		before := s.Sh(state)
		// The sandbox may keep the config and the hooks, and so the directory itself.
		s.Script(stage.Script{"root": {rig.Calls(rig.Bash("git clean -fdx; rm -rf .git; test ! -e .git/HEAD"))}})
		s.Exits(0, "run", "Tidy up.")
		callGives(s, "root", 0, false)
		s.Exits(0, "undo")
		s.Equal("the repository", s.Sh(state), before)
	})
}

func TestUndoUnmergesAChildThatTheRootMerged(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{
			"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"), rig.FS("merge agents/a"))},
			"a":    {rig.Calls(rig.Bash("echo 1 > by-child"))},
		})
		s.Exits(0, "run", "Work.")
		preview := s.Exits(0, "undo", "--dry-run").Stdout
		s.Has(preview, "deleted   by-child")
		s.Count(preview, "by-child", 1) // a merge is known exactly, and not by timing
		s.Exits(0, "undo")
		s.Equal("the project's files", s.Sh("ls"), "")
		s.Exits(0, "gc", "--all")
		s.Exits(0, "merge", "a")
		s.Equal("the child's file", s.Read("by-child"), "1\n")
	})
}

func TestANewRunNeverSeesAKilledMergeHalfApplied(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		const fileCount = "1500"
		s.Exits(0, "spawn", "--run", "killed", "--name", "a", "--exec", "for i in $(seq -w "+fileCount+"); do echo $i > f$i; done")
		s.Exits(0, "wait", "--run", "killed", "a")
		merge := s.Begin("merge", "--run", "killed", "a")
		for isStarted := false; !isStarted; {
			_, err := os.Lstat(filepath.Join(s.Project, "f0001"))
			select {
			case <-merge.Done:
				isStarted = true
			default:
				isStarted = err == nil
			}
		}
		merge.Kill()
		s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo count=$(ls -A | wc -l | tr -d ' ')."))}})
		s.Exits(0, "run", "Count.")
		if seen := s.Result("root", 0).Text; s.Read("f0001") == "" {
			s.Has(seen, "count=0.")
		} else {
			s.Has(seen, "count="+fileCount+".")
		}
	})
}

func TestAChildBuildsOnItsOwnIgnoredFiles(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Sh("echo dist > .gitignore; mkdir dist; echo at-spawn > dist/app")
		s.Must(s.Commit())
		s.Exits(0, "spawn", "--fork", fork, "--name", "a", "--exec", s.Gate()+"; cat dist/app")
		command := s.Arrival()
		s.Sh("echo rebuilt > dist/app")
		command.Release()
		s.Equal("what the child read", s.Exits(0, "wait", "a").Stdout, "at-spawn\n")
	})
}

func TestAChildIsToldWhatItsForkLacks(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Sh(`mkdir videos .harness; echo 1 > videos/f; echo '{"fork_exclude": ["videos"]}' > .harness/settings.json`)
		s.Script(stage.Script{"a": {rig.Calls(rig.Bash("ls videos"))}})
		s.Exits(0, "spawn", "--name", "a", "Work.")
		s.Exits(0, "wait", "a")
		callGives(s, "a", 0, true)
		s.Has(s.Last("a").System, "Your copy lacks", `"videos"`)
	})
}

func TestTheHomeDirectoryAsAProjectLeavesCredentialsOutOfSnapshots(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Env = append(s.Env, "HOME="+s.Project)
		s.Sh("mkdir .ssh; echo private-key-material > .ssh/id_ed25519; echo 1 > notes")
		s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo 2 > notes"), rig.Spawn("a", "Work."), rig.Wait("a"))}})
		s.Exits(0, "run", "--fork", fork, "Work.")
		s.Equal("the child's notes", s.Exits(0, "exec", "a", "--", "cat", "notes").Stdout, "2\n")
		s.Equal("the copies of the key", s.Sh(`grep -rls private-key-material "$HARNESS_HOME"; true`), "")
	})
}

func TestAChildCanBeRepairedOrDiscardedWhateverItWrote(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Exits(0, "spawn", "--fork", fork, "--name", "sparse", "--exec", "dd if=/dev/null of=disk.img bs=1048576 seek=8000000")
		s.Script(stage.Script{"deep": {rig.Calls(rig.Bash("echo 1 > work; mkdir -p $(printf 'd/%.0s' $(seq 1100)); " + s.Gate()))}})
		s.Exits(0, "spawn", "--name", "deep", "Work.")
		s.Arrival()
		s.Exits(0, "stop", "deep")
		s.Has(s.Exits(1, "merge", "deep").Stderr, "nested more than")
		s.Exits(0, "exec", "deep", "--", "rm", "-rf", "d")
		s.Exits(0, "merge", "deep")
		s.Exits(0, "wait", "sparse")
		s.Has(s.Exits(0, "diff", "sparse").Stdout, "disk.img differ")
		s.Exits(0, "discard", "sparse")
		s.Exits(0, "gc")
		s.Equal("the project's files", s.Sh("ls"), "work\n")
	})
}
