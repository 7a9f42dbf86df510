//go:build fulldisk

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/check/audit"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// privateMountsVariable is set for a test process that has a mount namespace of its own.
const privateMountsVariable = "HARNESS_TEST_PRIVATE_MOUNTS"

// enterMountNamespace reports whether this process has a private mount namespace.
// If not, it first runs the calling test in a subprocess that has one.
func enterMountNamespace(t *testing.T) bool {
	if os.Getenv(privateMountsVariable) != "" {
		return true
	}
	command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), privateMountsVariable+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS, Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	output, err := command.CombinedOutput()
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case exited:
		t.Fatalf("%v\n%s", err, output)
	case err != nil:
		t.Skipf("cannot create a mount namespace: %v", err)
	case !strings.Contains(string(output), "--- PASS: "+t.Name()+"/"):
		t.Skipf("no subtest ran in the mount namespace:\n%s", output)
	}
	t.Logf("%s", output)
	return false
}

// Commands that exhaust a filesystem. What they create is under big.
const (
	exhaustBlocks = "mkdir -p big; cat /dev/zero >> big/zeros"
	exhaustInodes = "mkdir -p big; for ((i = 0; ; i++)); do : > big/$RANDOM-$i || break; done"
)

// startFillingChild starts a run whose root waits for the child "filler", which
// runs fillCommand and then blockCommand. It returns once the disk is full. The
// run also has the child "sibling", with unmerged work.
func startFillingChild(s *stage.Stage, forkKind, fillCommand, blockCommand string) (owner *rig.Process) {
	s.Must(s.Write("file.txt", "original\n"))
	s.Script(stage.Script{
		"root":    {rig.Calls(rig.Spawn("sibling", "Work."), rig.Spawn("filler", "Work.")), rig.Calls(rig.Wait("filler"))},
		"sibling": {rig.Calls(rig.Bash("echo sibling > sibling.txt"))},
		"filler":  {rig.Calls(rig.Bash(fmt.Sprintf("echo filler > filler.txt; %s; { %s; %s; %s; } 2> /dev/null", s.Gate(), fillCommand, s.Knock(), blockCommand)))},
	})
	owner = s.Begin("run", "--run", "full", "--fork", forkKind, "Work.")
	beforeFilling := s.Arrival()
	s.Exits(0, "wait", "sibling")
	s.Exits(0, "send", "filler", "Acknowledged before the disk was full.")
	s.Until("the root is waiting", func() bool { return strings.Count(s.View("root/history.jsonl"), `"kind":"reply"`) == 2 })
	beforeFilling.Release()
	s.Arrival()
	return owner
}

// requireRunContinues resumes the run after space was freed, and requires that nothing was lost.
func requireRunContinues(s *stage.Stage) {
	s.Exits(0, "resume", "--all")
	s.Exits(0, "merge", "sibling")
	s.Equal("sibling.txt", s.Read("sibling.txt"), "sibling\n")
	s.Has(s.Sh(fmt.Sprintf("cat %q/*", s.Volume("filler/inbox"))), "Acknowledged before the disk was full.")
	s.Exits(0, "history", "verify")
	s.Must(audit.Run(io.Discard, s.Folder()))
	segments, _ := filepath.Glob(filepath.Join(s.State, "reserve", "*", "complete"))
	s.Equal("the number of reserve segments", len(segments), 4)
}

func requireRepairByExec(s *stage.Stage) {
	s.Has(s.Exits(0, "exec", "filler", "--", "ls").Stdout, "big")
	s.Exits(0, "exec", "filler", "--", "rm", "-r", "big")
	requireRunContinues(s)
	s.Has(s.Heard("filler"), "Acknowledged before the disk was full.")
	s.Exits(0, "merge", "filler")
	s.Equal("the project's files", s.Sh("cat *"), "original\nfiller\nsibling\n")
}

func requireRepairByDiscard(s *stage.Stage) {
	s.Exits(0, "cancel", "filler")
	s.Exits(0, "discard", "filler")
	s.Exits(0, "gc")
	requireRunContinues(s)
}

var fullDiskScenarios = map[string]func(s *stage.Stage, forkKind, fillCommand string){
	"stop and exec": func(s *stage.Stage, forkKind, fillCommand string) {
		owner := startFillingChild(s, forkKind, fillCommand, "sleep 600")
		s.Exits(0, "stop")
		s.Ends(3, owner)
		// Work that started now would consume the released space.
		s.Has(s.Exits(1, "resume", "--all").Stderr, "no space left on device", "harness discard")
		requireRepairByExec(s)
	},
	"stop only the child under a live owner": func(s *stage.Stage, forkKind, fillCommand string) {
		s.Hold("root", 2)
		owner := startFillingChild(s, forkKind, fillCommand, "sleep 600")
		s.Exits(0, "stop", "filler")
		rootRequest := s.Arrival()
		s.Exits(0, "discard", "filler")
		s.Exits(0, "gc")
		rootRequest.Release()
		s.Ends(0, owner)
		requireRunContinues(s)
	},
	"exec consumes every segment that it is given": func(s *stage.Stage, forkKind, fillCommand string) {
		startFillingChild(s, forkKind, fillCommand, "sleep 600").Kill()
		for range 5 {
			s.Run("exec", "filler", "--", "bash", "-c", fillCommand)
			waitUntilUnowned(s)
		}
		requireRepairByDiscard(s)
	},
	"repeated gc while the child keeps writing": func(s *stage.Stage, forkKind, fillCommand string) {
		owner := startFillingChild(s, forkKind, fillCommand, "while :; do "+fillCommand+"; done")
		for range 5 {
			s.Run("gc")
		}
		s.Exits(0, "stop")
		owner.Wait()
		requireRepairByDiscard(s)
	},
	"crash and rm": func(s *stage.Stage, forkKind, fillCommand string) {
		startFillingChild(s, forkKind, fillCommand, "sleep 600").Kill()
		s.Has(s.Exits(1, "rm", "full").Stderr, "--force")
		s.Exits(0, "rm", "--force", "full")
		s.Script(nil)
		s.Exits(0, "run", "Work.")
		s.Equal("the project's files", s.Sh("cat *"), "original\n")
	},
	"fill the temporary directory": func(s *stage.Stage, forkKind, fillCommand string) {
		startFillingChild(s, forkKind, `cd "$TMPDIR"; `+fillCommand, "sleep 600").Kill()
		requireRepairByDiscard(s)
	},
	"crash and discard": func(s *stage.Stage, forkKind, fillCommand string) {
		startFillingChild(s, forkKind, fillCommand, "sleep 600").Kill()
		requireRepairByDiscard(s)
	},
	"stop a child that keeps writing": func(s *stage.Stage, forkKind, fillCommand string) {
		owner := startFillingChild(s, forkKind, fillCommand, "trap '' TERM; while :; do "+fillCommand+"; done")
		s.Exits(0, "stop")
		owner.Wait()
		requireRepairByDiscard(s)
	},
	"the command ends by itself": func(s *stage.Stage, forkKind, fillCommand string) {
		owner := startFillingChild(s, forkKind, fillCommand, "seq 5000")
		if outcome := owner.Wait(); outcome.Exit != 0 { // a file that was freed meanwhile may have left it room
			s.Has(outcome.Stderr, "no space left on device")
		}
		s.Exits(0, "stop")
		requireRepairByExec(s)
	},
}

func TestFullDiskAllowsStopRepairAndResume(t *testing.T) {
	if !enterMountNamespace(t) {
		return
	}
	for name, scenario := range fullDiskScenarios {
		for _, forkKind := range []string{"overlay", "copy"} {
			for resource, fillCommand := range map[string]string{"blocks": exhaustBlocks, "inodes": exhaustInodes} {
				t.Run(name+"/"+forkKind+"/"+resource, func(t *testing.T) {
					t.Parallel()
					stateDirectory := mountSmallFilesystem(t)
					var skipReason string
					err := stage.Play(bin, func(s *stage.Stage) {
						s.State, s.Env = stateDirectory, append(s.Env, "HARNESS_HOME="+stateDirectory)
						if forkKind == "overlay" && !strings.Contains(s.Run("doctor").Stdout, "forks    overlay:") {
							skipReason = "this machine has no overlay forks on tmpfs"
							return
						}
						scenario(s, forkKind, fillCommand)
					})
					if err != nil {
						t.Fatal(err)
					} else if skipReason != "" {
						t.Skip(skipReason)
					}
				})
			}
		}
	}
}

// mountSmallFilesystem returns a tmpfs with room for the reserve, and for the 64 MiB that a snapshot leaves free.
func mountSmallFilesystem(t *testing.T) string {
	directory := t.TempDir()
	if err := syscall.Mount("tmpfs", directory, "tmpfs", 0, "size=88m,nr_inodes=800"); err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(directory, syscall.MNT_DETACH) })
	return directory
}
