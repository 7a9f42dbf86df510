package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func TestAnAcknowledgedSpawnKeepsItsFilesAcrossAKill(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Sh("echo ignored > .gitignore; git init -q; echo before | tee f > ignored")
		s.Script(stage.Script{"a": {rig.Calls(rig.Bash("cat f ignored; ls"))}})
		owner, _ := busyRoot(s, "--fork", fork)
		s.Exits(0, "pause")
		s.Exits(0, "spawn", "--name", "a", "Work.")
		owner.Kill()
		s.Sh("echo after | tee f > later")
		s.Exits(0, "resume")
		callGives(s, "a", 0, false, "before\nbefore\n")
		s.Count(s.Heard("a"), "later", 0)
	})
}

func TestARefusedRequestResumesNothingAndKeepsNoSettings(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, _ := busyRoot(s)
		owner.Kill()
		s.Exits(1, "send", "roof", "Mistyped.")
		s.Exits(1, "resume", "roof", "--writable", s.Dir)
		s.Exits(1, "spawn", "--grants", "fly", "--writable", s.Dir, "Work.")
		s.Exits(4, "wait", "root")
		s.Equal("the number of requests", len(s.Requests("root")), 1)
		s.Count(s.Sh(fmt.Sprintf("cat %q/journal.jsonl", s.Folder())), `"configure"`, 1)
	})
}

func TestAFileThatAFrozenOwnerHasNotReadGainsNothingFromAStop(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, _ := busyRoot(s)
		s.Folder()
		owner.Signal(syscall.SIGSTOP)
		s.Drop("root/inbox/early.md", "before the Stop")
		s.Drop("root/control", "stop")
		owner.Signal(syscall.SIGCONT)
		s.Ends(3, owner)
		s.Exits(3, "resume", "--auto")
		s.Equal("the number of requests", len(s.Requests("root")), 1)
		s.Exits(0, "resume")
		s.Count(s.Heard("root"), "before the Stop", 1)
	})
}

func TestAJournalThatCannotGrowAcknowledgesNothingAndLosesNothing(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Exits(0, "run", "Work.")
		// A limit on the size of files stands in for a full disk.
		o := s.Shell(fmt.Sprintf(`ulimit -f 64; seq 50000 | %q send root -`, s.Bin))
		s.Equal("the exit status, with "+o.Stderr, o.Exit, 1)
		s.Has(o.Stderr, "journal.jsonl", "too large")
		s.Count(s.Sh(fmt.Sprintf("cat %q/journal.jsonl", s.Folder())), `"epoch":3`, 0) // no line of owners has tried again
		s.Exits(0, "send", "root", "A short one.")
		s.Exits(0, "wait", "root")
		s.Has(s.Heard("root"), "Work.", "done", "A short one.")
		s.Count(s.Heard("root"), "49999", 0)
		s.Exits(0, "history", "verify")
	})
}

func TestInputWaitsWhileItsHistoryCannotBeRead(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Exits(0, "run", "Work.")
		history, aside := s.Volume("root/history.jsonl"), filepath.Join(s.Dir, "aside")
		s.Must(os.Rename(history, aside))
		s.Drop("root/inbox/note.md", "A note.")
		s.Has(s.Exits(1, "resume").Stderr, "history.jsonl")
		s.Equal("the number of requests", len(s.Requests("root")), 1)
		s.Must(os.Rename(aside, history))
		s.Exits(0, "resume")
		s.Has(s.Heard("root"), "Work.", "done", "A note.")
		s.Count(s.Heard("root"), "A note.", 1)
	})
}

func TestAnAgentInWaitGivesItsHelperUp(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{
			"a":   {rig.Calls(rig.Bash("echo kept > f; echo kept > $TMPDIR/t"), rig.Spawn("b", "Work."), rig.Wait("b"), rig.Bash("cat f $TMPDIR/t"))},
			"a.b": {rig.Calls(rig.Bash(s.Gate()))},
		})
		s.Exits(0, "spawn", "--name", "a", "Work.")
		grandchild := s.Arrival()
		free := func(agent string) bool {
			lock := flock.New(filepath.Join(s.Folder(), "helpers", agent, "helper.lock"), flock.SetFlag(os.O_RDONLY))
			defer lock.Close()
			locked, err := lock.TryRLock()
			s.Must(err)
			return locked
		}
		s.Until("the waiting agent has no helper", func() bool { return free("a") })
		s.Equal("whether the working agent has none", free("a.b"), false)
		grandchild.Release()
		s.Exits(0, "wait", "a")
		callGives(s, "a", 3, false, "kept\nkept")
	})
}

func TestTheTimeLimitPausesWithAllWorkKept(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo ran >> ran"))}})
		owner, reply := busyRoot(s)
		limiter := s.Begin("resume", "--max-time", "10ms")
		s.Until("it is paused", func() bool { return s.Status("root").State == "paused" })
		reply.Release()
		s.Has(s.Ends(4, owner).Stderr+s.Ends(4, limiter).Stderr, "--max-time")
		s.Equal("what ran in the pause", s.Read("ran"), "")
		s.Exits(0, "resume", "--max-time", "1h")
		s.Equal("what ran", s.Read("ran"), "ran\n")
		s.Equal("the number of requests", len(s.Requests("root")), 2)
	})
}

func TestSendersRacingToStartAnOwnerEachArriveOnce(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Exits(0, "run", "Work.")
		var senders []*rig.Process
		for i := range 12 {
			senders = append(senders, s.Begin("send", "--auto", "root", fmt.Sprintf("<%d>", i)))
		}
		for _, p := range senders {
			s.Ends(0, p)
		}
		s.Exits(0, "wait", "root")
		for i := range senders {
			s.Count(s.Heard("root"), fmt.Sprintf("<%d>", i), 1)
		}
	})
}

func TestViewFilesDeletedUnderALiveOwnerComeBack(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, root := busyRoot(s)
		s.Exits(0, "spawn", "--name", "a", "Work.")
		s.Exits(0, "wait", "a")
		s.Sh(fmt.Sprintf("cd %q && rm -r inbox controls results status.json", s.Volume("a")))
		s.Drop("a/inbox/more.md", "More.")
		awaitFile(s, "a/results/2.json")
		s.Exits(0, "pause", "a")
		s.Has(s.View("a/status.json"), `"paused"`)
		root.Release()
		s.Ends(0, owner)
		s.Exits(0, "resume", "a")
		s.Has(s.View("a/results/1.json"), `"answered"`)
	})
}
