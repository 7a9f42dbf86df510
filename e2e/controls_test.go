package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
	"github.com/harness/harness/internal/wire"
)

// writeLargeFile is a command whose patch and output both exceed a socket's buffer.
const writeLargeFile = "seq 150000 | tee large.txt"

func waitUntilRunIsUnlocked(s *stage.Stage) {
	lock := flock.New(filepath.Join(s.Folder(), "lock"))
	defer lock.Close()
	s.Until("the run's lock is free", func() bool {
		locked, _ := lock.TryRLock()
		return locked
	})
}

// installGatedGit puts a git on PATH that waits at the gate while the returned file exists.
func installGatedGit(s *stage.Stage) (flagPath string) {
	git, err := exec.LookPath("git")
	s.Must(err)
	flagPath = filepath.Join(s.Shared, "block")
	script := fmt.Sprintf("#!/usr/bin/env bash\nif [ -e %q ]; then %s; fi\nexec %q \"$@\"\n", flagPath, s.Gate(), git)
	s.Must(os.WriteFile(filepath.Join(s.Shared, "git.txt"), []byte(script), 0o600))
	// A child process creates the executable, so no concurrent fork holds it open for writing.
	s.Sh(fmt.Sprintf("cd %q && install -m 755 git.txt git", s.Shared))
	s.Env = append(s.Env, "PATH="+s.Shared+":"+os.Getenv("PATH"))
	return flagPath
}

// beginDiffBlockedInGit starts a diff of agent, and returns when its git is at the gate.
func beginDiffBlockedInGit(s *stage.Stage, flagPath, agent string) (*rig.Process, *stage.Visitor) {
	s.Must(os.WriteFile(flagPath, nil, 0o600))
	diff := s.Begin("diff", agent)
	git := s.Arrival()
	s.Must(os.Remove(flagPath))
	return diff, git
}

func TestClientsThatNeverReadDoNotBlockTheOwner(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, root := busyRoot(s)
		s.Exits(0, "spawn", "--name", "a", "--exec", writeLargeFile)
		s.Exits(0, "wait", "a")
		for _, req := range []wire.Request{
			{Op: wire.Diff, Agent: "a"}, {Op: wire.Watch, Stay: true}, {Op: wire.Wait, Agents: []core.AgentID{"a"}},
		} {
			conn, err := wire.Dial(s.Folder())
			s.Must(err)
			defer conn.Close()
			req.ID = wire.NewID()
			s.Must(conn.Send(req))
			_, err = conn.Read(make([]byte, 1)) // the owner has begun to write
			s.Must(err)
		}
		s.Exits(0, "gc") // it needs the workspace lock exclusively
		root.Release()
		s.Ends(0, owner)
		s.Exits(0, "stop")
	})
}

func TestAStopEndsACommandWhoseOutputNobodyReads(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Exits(0, "spawn", "--name", "a", "--exec", "true")
		s.Exits(0, "wait", "a")
		cmd := s.Command(s.Bin, "exec", "a", "--", "yes")
		stdout, err := cmd.StdoutPipe()
		s.Must(err)
		s.Must(cmd.Start())
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
		_, err = stdout.Read(make([]byte, 1))
		s.Must(err)
		s.Must(cmd.Process.Signal(syscall.SIGSTOP))
		s.Exits(0, "diff", "a")
		s.Exits(0, "stop", "a")
		waitUntilRunIsUnlocked(s)
	})
}

func TestMCPNamesASpentBudgetAndTheRunOfAMissingAgent(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: rig.Steps(nil)})
	s.exits(0, "spawn", "--run", "earlier", "--name", "docs", "--exec", "true")
	s.exits(0, "wait", "docs")
	s.exits(0, "run", "--max-tokens", "1", "Work.")
	c := s.caller()
	c.refused("diff", `{"agent":"docs"}`, "--run earlier")
	c.refused("log", `{"agent":"docs"}`, "--run earlier")
	c.gets("spawn", `{"name":"late","task":"Work."}`, `"held":true,"reason":"the run has used`)
	s.exits(4, "wait", "late")
}

func TestASuspendedDiffHoldsNoLockAndGetsTheWholePatch(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Must(s.Commit())
		flagPath := installGatedGit(s)
		s.Script(stage.Script{"a": {rig.Calls(rig.Bash(writeLargeFile))}})
		owner, _ := busyRoot(s, "--readable", s.Shared)
		s.Hold("a", 1)
		s.Exits(0, "spawn", "--name", "a", "Work.")
		s.Arrival()
		owner.Kill()

		diff, git := beginDiffBlockedInGit(s, flagPath, "a")
		diff.Signal(syscall.SIGSTOP)
		s.Exits(0, "pause", "root")
		git.Release()
		waitUntilRunIsUnlocked(s)
		diff.Signal(syscall.SIGCONT)
		patch := s.Ends(0, diff).Stdout
		s.Count(patch, "diff --git", 1)
		s.Equal("the count of added lines", strings.Count(patch, "\n+")-1, 150000)
	})
}

func TestADiffThatRacesAStopSucceeds(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Must(s.Commit())
		flagPath := installGatedGit(s)
		s.Script(stage.Script{"a": {rig.Calls(rig.Bash("echo added > new.txt; " + s.Gate()))}})
		owner, root := busyRoot(s, "--fork", fork, "--readable", s.Shared)
		s.Exits(0, "spawn", "--name", "a", "Work.")
		s.Arrival()
		diff, git := beginDiffBlockedInGit(s, flagPath, "a")
		s.Exits(0, "stop", "a")
		git.Gone()
		s.Has(s.Ends(0, diff).Stdout, "new.txt", "+added")
		root.Release()
		s.Ends(0, owner)
	})
}

func TestAFencedOwnerDoesNotShowItsRetry(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		overloaded := modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusServiceUnavailable}}
		s.Respond(func(req *modeltest.Request) modeltest.Reply {
			if req.Number == 0 {
				return overloaded
			}
			return rig.Answer("done")
		})
		old, reply := busyRoot(s)
		old.Signal(syscall.SIGSTOP)
		s.Must(os.Remove(filepath.Join(s.Folder(), "lock")))
		s.Must(os.Remove(filepath.Join(s.Folder(), "socket")))
		s.Exits(0, "resume")
		expected := s.View("root/status.json")
		reply.Release()
		old.Signal(syscall.SIGCONT)
		s.Ends(1, old)
		s.Equal("status.json", s.View("root/status.json"), expected)
	})
}

func TestAControlFileNameCanBeReused(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, _ := busyRoot(s)
		for _, step := range [][2]string{{"pause", "paused"}, {"resume", "running"}, {"pause", "paused"}, {"resume", "running"}} {
			s.Drop("root/controls/word", step[0])
			s.Until("root is "+step[1], func() bool { return s.Decode[stage.Status](s.View("root/status.json")).State == step[1] })
		}
		s.Drop("root/controls/word", "stop")
		s.Ends(3, owner)

		s.Drop("root/controls/word", "cancel") // for the next owner
		s.Has(s.Exits(3, "resume", "--auto").Stderr, "root is cancelled")
	})
}
