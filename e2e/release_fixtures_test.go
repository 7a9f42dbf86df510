//go:build release

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
	"github.com/harness/harness/internal/sandbox"
)

var (
	releaseBinary    = flag.String("release.bin", "", "absolute path of the released harness binary")
	fixtureDirectory = flag.String("release.fixtures", "", "directory in which TestGenerateFixtures writes its archives")
)

// blockingCommand records that it ran, and runs until it is killed. It is stored
// in the fixtures, so it must not name a port of the generating machine.
const blockingCommand = "echo ran >> count.txt; sleep 600"

// fixtureGenerators maps each fixture's name to the scenario that produces it.
// stored_runs_test.go has the corresponding assertions.
var fixtureGenerators = map[string]func(*stage.Stage){
	"finished":  generateFinishedRun,
	"crashed":   generateCrashedRun,
	"stopped":   generateStoppedRun,
	"compacted": generateCompactedRun,
	"paused":    generatePausedRun,
	"repaired":  generateRepairedRun,
}

// runWithRelease runs scenario with s.Bin set to the released binary.
func runWithRelease(t *testing.T, scenario func(*stage.Stage)) {
	t.Helper()
	if !filepath.IsAbs(*releaseBinary) {
		t.Fatalf("-release.bin must be an absolute path, got %q; .ci/run release builds the binary", *releaseBinary)
	}
	if err := stage.Play(*releaseBinary, scenario); err != nil {
		t.Fatal(err)
	}
}

func TestGenerateFixtures(t *testing.T) {
	if *fixtureDirectory == "" {
		t.Skip("-release.fixtures is not set")
	}
	for name, generate := range fixtureGenerators {
		t.Run(name, func(t *testing.T) {
			runWithRelease(t, func(s *stage.Stage) {
				// Histories record the project's path, so it must not depend on the machine.
				s.Project = "/tmp/harness-fixture"
				s.Must(os.Mkdir(s.Project, 0o755))
				defer func() { _ = os.RemoveAll(s.Project) }()
				s.Must(s.Write("notes.txt", "first line\n"))
				generate(s)
				s.Must(os.WriteFile(filepath.Join(*fixtureDirectory, name+".tar.gz"), archiveFixture(s), 0o644))
			})
		})
	}
}

func generateFinishedRun(s *stage.Stage) {
	s.Must(s.Write(".harness/settings.json", `{"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "echo hook >> hook.log"}]}]}}`))
	s.Exits(0, "trust")
	s.Script(stage.Script{
		"root": {
			rig.Calls(rig.Spawn("merged", "Write merged.txt."), rig.Spawn("unmerged", "Write unmerged.txt.")),
			rig.Calls(rig.Wait("merged", "unmerged")),
			rig.Calls(rig.FS("merge agents/merged")),
			rig.Answer("Merged one child."),
		},
		"merged":   {rig.Calls(rawCall("write", `{"path":"merged.txt","content":"merged\n"}`))},
		"unmerged": {rig.Calls(rig.Bash("echo unmerged > unmerged.txt"))},
	})
	s.Exits(0, "run", "--fork", "copy", "Delegate the work.")
	s.Exits(0, "cancel", "unmerged")
	s.Exits(0, "cancel", "unmerged")
	s.Exits(0, "spawn", "--name", "failed", "--exec", "exit 7")
	s.Exits(1, "wait", "failed")
}

// generateCrashedRun kills the owner during a command of the root and a model request of a child.
func generateCrashedRun(s *stage.Stage) {
	s.Script(stage.Script{
		"root":   {rig.Calls(rig.Spawn("worker", "Write worker.txt.")), rig.Calls(rig.Bash(blockingCommand))},
		"worker": {rig.Calls(rig.Bash("echo worker > worker.txt"))},
	})
	s.Hold("worker", 1)
	owner := s.Begin("run", "--fork", "copy", "Work until killed.")
	s.Arrival()
	s.Until("the command has started", func() bool { return s.Read("count.txt") != "" })
	s.Exits(0, "send", "root", "Sent before the crash.")
	owner.Kill()
	s.Must(sandbox.Drained(context.Background(), filepath.Join(s.Folder(), "helpers", "root")))
}

func generateStoppedRun(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Answer("Ready."), rig.Calls(rig.Bash(blockingCommand))}})
	s.Exits(0, "run", "Get ready.")
	s.Exits(0, "stop")
	s.Exits(0, "resume")
	s.Exits(0, "send", "root", "Work until stopped.")
	s.Until("the command has started", func() bool { return s.Read("count.txt") != "" })
	s.Exits(0, "interrupt")
	s.Exits(0, "send", "--auto", "root", "Held by the Stop.")
}

// generateCompactedRun has a reset, a failed and a successful compaction, omitted
// reasoning, and a journal that is long enough for a checkpoint.
func generateCompactedRun(s *stage.Stage) {
	setReplies := func(replies ...modeltest.Reply) {
		queue := make(chan modeltest.Reply, len(replies))
		for _, reply := range replies {
			queue <- reply
		}
		close(queue)
		s.Respond(func(*modeltest.Request) modeltest.Reply { return <-queue })
	}
	setReplies(rig.Answer("Read."))
	s.Exits(0, "run", "Before the reset. "+strings.Repeat("Padding. ", 5000))
	setReplies(modeltest.Reply{Reasoning: "Listing first.", Calls: []modeltest.Call{rig.Bash("echo before the compaction")}},
		modeltest.Reply{Fault: modeltest.Fault{Status: 400, Message: "invalid signature in `thinking` block"}}, rig.Answer("Listed."))
	s.Exits(0, "send", "--reset", "root", "After the reset.")
	s.Exits(0, "wait", "root")
	setReplies(modeltest.Reply{Text: "A truncated summ", Finish: modeltest.OutputLimit})
	s.Exits(1, "compact")
	setReplies(rig.Answer("The stored summary."))
	s.Exits(0, "compact")
}

// generatePausedRun has one approved call, one that awaits approval, and a queued message.
func generatePausedRun(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo first >> count.txt")), rig.Calls(rig.Bash("echo second >> count.txt"))}})
	s.Exits(4, "run", "--approve", "ask", "Ask before each command.")
	s.Exits(0, "approve", "1")
	s.Exits(4, "wait", "root")
	s.Exits(0, "pause")
	s.Exits(0, "send", "root", "Queued during the pause.")
}

func generateRepairedRun(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Answer("A damaged answer.")}})
	s.Exits(0, "run", "Before the repair.")
	damaged := strings.Replace(s.View("root/history.jsonl"), "damaged answer", "dXmaged answer", 1)
	s.Must(os.WriteFile(s.Volume("root/history.jsonl"), []byte(damaged), 0o600))
	s.Exits(0, "history", "repair")
}

// archiveFixture returns a gzipped tar archive of the project, of its state
// directory, and of the released binary's output for "ls" and "log".
func archiveFixture(s *stage.Stage) []byte {
	waitUntilUnowned(s)
	root := filepath.Join(s.Dir, "fixture")
	s.Must(os.Mkdir(root, 0o755))
	s.Must(os.WriteFile(filepath.Join(root, "ls.json"), []byte(s.Exits(0, "ls", "--json").Stdout), 0o644))
	s.Must(os.WriteFile(filepath.Join(root, "log.jsonl"), []byte(s.Exits(0, "log", "--json").Stdout), 0o644))
	s.Must(s.Command("cp", "-a", s.Project, filepath.Join(root, "project")).Run())
	s.Must(s.Command("cp", "-a", filepath.Join(s.Folder(), "..", ".."), filepath.Join(root, "state")).Run())
	s.Must(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Type() == fs.ModeSocket || entry.Name() == "token") {
			return os.Remove(path)
		}
		return err
	}))

	var archive, compressed bytes.Buffer
	tarWriter := tar.NewWriter(&archive)
	s.Must(tarWriter.AddFS(os.DirFS(root)))
	s.Must(tarWriter.Close())
	s.Count(archive.String(), s.Dir, 0)
	gzipWriter := gzip.NewWriter(&compressed)
	_, err := gzipWriter.Write(archive.Bytes())
	s.Must(err)
	s.Must(gzipWriter.Close())
	return compressed.Bytes()
}
