package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// stopPoint is a moment for a Stop. arrange scripts the run, and returns how to wait for that moment.
type stopPoint func(s *stage.Stage) (reached func())

func stopPoints() map[string]stopPoint {
	return map[string]stopPoint{
		"streaming": func(s *stage.Stage) func() {
			s.Script(stage.Script{"root": {{Text: "half", Fault: modeltest.Fault{Stream: modeltest.Stall}}}})
			return func() { s.Until("it asks", func() bool { return len(s.Requests("root")) > 0 }) }
		},
		"back-off": func(s *stage.Stage) func() {
			s.Script(stage.Script{"root": {{Fault: modeltest.Fault{Status: http.StatusTooManyRequests, RetryAfter: 10 * time.Minute, Message: "slow down"}}}})
			return func() {
				s.Until("it retries", func() bool { return strings.Contains(s.Run("ls", "--json").Stdout, "slow down") })
			}
		},
		"compaction": func(s *stage.Stage) func() {
			s.Respond(func(req *modeltest.Request) modeltest.Reply {
				switch {
				case req.Summary:
					s.Visit(req.Context)
					return rig.Answer("A late summary.")
				case req.Step() == 0:
					return rig.Calls(rig.Bash("seq 100"))
				default:
					return modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusBadRequest, Message: "prompt is too long: 300000 tokens > 200000 maximum"}}
				}
			})
			return func() { s.Arrival() }
		},
		"wait": func(s *stage.Stage) func() {
			s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"))}, "a": {rig.Calls(rig.Bash(s.Gate()))}})
			return func() { s.Arrival() }
		},
		"fork": func(s *stage.Stage) func() {
			s.Sh("mkdir many && cd many && touch $(seq 1500)")
			s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"))}, "a": {rig.Calls(rig.Bash(s.Gate()))}})
			return func() {
				s.Until("it asks", func() bool { return len(s.Requests("root")) > 0 })
				awaitFile(s, "a/request.md")
			}
		},
		"bash": func(s *stage.Stage) func() {
			s.Script(stage.Script{"root": {rig.Calls(rig.Bash("trap '' TERM; "+s.Gate()), rig.Bash("echo ran > second"))}})
			return func() { s.Arrival() }
		},
	}
}

func TestAStopAtAnyPointOutlastsAKill(t *testing.T) {
	t.Parallel()
	for name, arrange := range stopPoints() {
		t.Run(name, func(t *testing.T) {
			behaves(t, func(s *stage.Stage) {
				reached := arrange(s)
				owner := s.Begin("run", "--fork", "copy", "Work.")
				reached()
				s.Exits(0, "stop")
				owner.Kill()
				// Another API tells the next owner's requests from any still on the wire.
				s.Script(nil)
				s.Exits(3, "resume", "--auto", "--model", modeltest.Chat.Model())
				for _, req := range append(s.Requests("root"), s.Requests("a")...) {
					s.Equal("a request's API", req.API, modeltest.Anthropic)
				}
				s.Equal("the turn's outcome", s.Decode[stage.Result](s.View("root/results/1.json")).Outcome, "cancelled")
				s.Equal("the answer", s.Exits(0, "resume", "--all").Stdout, "done\n")
				s.Equal("a cancelled call's file", s.Read("second"), "")
				s.Exits(0, "history", "verify")
			})
		})
	}
}

func TestAFrozenOwnerStillGetsItsControlsInOrder(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, _ := busyRoot(s)
		s.Hold("a", 0)
		s.Exits(0, "spawn", "--name", "a", "Work.")
		s.Arrival()
		owner.Signal(syscall.SIGSTOP)
		written := func(n int) func() bool {
			return func() bool {
				files, _ := filepath.Glob(s.Volume("a/controls/[0-9a-f]*[0-9a-f]"))
				return len(files) == n
			}
		}
		stop := s.Begin("stop", "a")
		s.Until("the Stop is written", written(1))
		pause, wait := s.Begin("pause", "a"), s.Begin("wait", "--timeout", "10ms", "a")
		s.Has(s.Ends(1, stop).Stderr+s.Ends(1, pause).Stderr, "not yet acknowledged", "not yet acknowledged")
		s.Ends(6, wait)
		s.Until("both are written", written(2))
		owner.Kill()
		s.Exits(0, "resume", "--auto")
		s.Until("both are taken", written(0))
		s.Has(s.Exits(0, "send", "a", "Go on.").Stdout, "paused")
		s.Equal("its outcome", s.Decode[stage.Result](s.View("a/results/1.json")).Outcome, "cancelled")
		s.Equal("its requests", len(s.Requests("a")), 1)
	})
}

func TestAFencedOwnerPublishesNothing(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Respond(func(req *modeltest.Request) modeltest.Reply {
			return []modeltest.Reply{rig.Calls(rig.Bash("echo stale > stale")), rig.Answer("From the new owner.")}[min(req.Number, 1)]
		})
		old, reply := busyRoot(s)
		old.Signal(syscall.SIGSTOP)
		s.Must(os.Remove(filepath.Join(s.Folder(), "lock")))
		s.Must(os.Remove(filepath.Join(s.Folder(), "socket")))
		s.Hold("root", 0)
		next := s.Begin("resume")
		fresh := s.Arrival()
		files := func() string { return s.Sh(fmt.Sprintf("cd %q && cat journal.jsonl agents/root/*.json*", s.Folder())) }
		before := files()
		reply.Release()
		old.Signal(syscall.SIGCONT)
		s.Ends(1, old)
		s.Equal("the run's files", files(), before)
		s.Exits(0, "pause") // the new owner can still be reached
		fresh.Release()
		next.Wait()
		s.Equal("the answer", s.Exits(0, "resume").Stdout, "From the new owner.\n")
		s.Equal("the old owner's command", s.Read("stale"), "")
		s.Exits(0, "history", "verify")
	})
}

func TestAJobWakesItsAgentOnce(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{"a": {rig.Calls(wakingJob(s.Gate() + "; echo ready 1; echo ready 2; sleep 600")), rig.Answer("Waiting.")}})
		s.Exits(0, "spawn", "--name", "a", "Work.")
		job := s.Arrival()
		awaitFile(s, "a/results/1.json")
		s.Exits(6, "wait", "--timeout", "1ms", "a")
		job.Release()
		s.Equal("the answer", s.Exits(0, "wait", "a").Stdout, "done\n")
		job.Gone()
		s.Count(s.Heard("a"), "From background job", 1)
		s.Equal("its turns", s.Status("a").Turns, 2)
	})
}

func TestAJobThatAStopOrACrashEndsIsNeverRunAgain(t *testing.T) {
	t.Parallel()
	for name, wakes := range map[string]int{"stop": 0, "kill": 1} {
		t.Run(name, func(t *testing.T) {
			behaves(t, func(s *stage.Stage) {
				s.Script(stage.Script{"root": {rig.Calls(wakingJob("echo ran >> ran; " + s.Gate())), rig.Answer("Waiting.")}})
				owner := s.Begin("run", "Work.")
				job := s.Arrival()
				awaitFile(s, "root/results/1.json")
				if name == "stop" {
					s.Exits(0, "stop")
				}
				owner.Kill()
				job.Gone()
				for range 2 {
					s.Run("resume", "--auto")
					s.Equal("the number of requests", len(s.Requests("root")), 2+wakes)
				}
				s.Count(s.Heard("root"), "outcome is unknown", wakes)
				s.Equal("what ran", s.Read("ran"), "ran\n")
			})
		})
	}
}

func TestAnExecChildIsNeverRunAgain(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, _ := busyRoot(s, "--writable", s.Shared)
		for _, name := range []string{"stopped", "crashed"} {
			s.Exits(0, "spawn", "--name", name, "--exec", "echo "+name+" >> "+s.Shared+"/ran; "+s.Gate())
			s.Arrival()
		}
		s.Exits(0, "stop", "stopped")
		owner.Kill()
		s.Exits(0, "resume", "--all")
		s.Equal("the stopped child", s.Status("stopped").State, "cancelled")
		s.Has(s.Exits(1, "wait", "crashed").Stderr, "outcome unknown")
		s.Equal("what ran", s.Read("../shared/ran"), "stopped\ncrashed\n")
	})
}

func TestAnInterruptedChildResumesInItsOwnWorkspace(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Script(stage.Script{
			"a":   {rig.Calls(rig.Bash("echo kept > mine"), rig.Spawn("b", "Work."), rig.Wait("b")), rig.Calls(rig.Bash("cat mine later"))},
			"a.b": {rig.Calls(rig.Bash(s.Gate()))},
		})
		owner, _ := busyRoot(s, "--fork", fork)
		s.Exits(0, "spawn", "--name", "a", "Work.")
		grandchild := s.Arrival()
		s.Exits(0, "interrupt", "a")
		grandchild.Gone()
		s.Equal("the states", s.Status("a").State+" "+s.Status("a.b").State+" "+s.Status("root").State, "interrupted cancelled running")
		owner.Kill()
		s.Must(s.Write("later", "the parent's\n"))
		s.Exits(0, "resume", "a")
		callGives(s, "a", 3, true, "kept", "No such file")
	})
}

func TestNoProcessOutlivesAKilledOwner(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		// Each of these holds the gate's connection, which closes with the last.
		stubborn := rig.Calls(rig.Bash(s.Knock() + `; trap '' TERM HUP; setsid sleep 600 & ( (sleep 600 &) & ); nohup sleep 600 & read -r _ <&9`))
		s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work.")), stubborn}, "a": {stubborn}})
		owner := s.Begin("run", "--fork", fork, "Work.")
		first, second := s.Arrival(), s.Arrival()
		s.Exits(0, "ls")
		owner.Kill()
		first.Gone()
		second.Gone()
		s.Exits(0, "resume")
	})
}
