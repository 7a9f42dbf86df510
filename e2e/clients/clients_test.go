//go:build clients

// Package clients runs other people's programs against the built binary, on
// scripted models. It needs Linux and Node, and npm's registry the first time:
//
//	go test -tags clients ./e2e/clients
package clients

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/peers"
	"github.com/harness/harness/internal/modeltest/rig"
)

//go:embed package.json
var manifest []byte

var (
	bin             string
	agents, clients peers.Folder
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if agents, err = peers.Install(); err != nil {
		return err
	}
	if clients, err = peers.InstallManifest(manifest); err != nil {
		return err
	}
	if err := peers.Isolate(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "harness-clients-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if bin, err = rig.Build(dir); err == nil {
		m.Run()
	}
	return err
}

// scene is a project whose a.txt says "old", with a strict model for harness.
type scene struct {
	*rig.Rig
	t *testing.T
}

func newScene(t *testing.T, replies map[string][]modeltest.Reply) scene {
	t.Helper()
	r, err := rig.New(bin, modeltest.Config{Respond: rig.Steps(replies)})
	s := scene{r, t}
	s.must(err)
	t.Cleanup(func() {
		for _, rejection := range r.Server.Rejections() {
			t.Errorf("the server rejected a request: %v", rejection)
		}
		r.Close()
	})
	s.must(r.Write("a.txt", "old\n"))
	s.must(r.Commit())
	return s
}

func (s scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// prints requires that a command succeeded, and printed each part.
func (s scene) prints(o rig.Outcome, parts ...string) {
	s.t.Helper()
	s.must(o.Err())
	for _, part := range parts {
		if !strings.Contains(o.Stdout, part) {
			s.t.Fatalf("%q is missing from %v", part, o)
		}
	}
}

func (s scene) holds(content string) {
	s.t.Helper()
	if got := s.Read("a.txt"); got != content {
		s.t.Fatalf("a.txt holds %q, want %q", got, content)
	}
}

// peerModel makes the calls one after another, and then repeats their results.
func (s scene) peerModel(calls ...modeltest.Call) *modeltest.Server {
	server, err := modeltest.Start(modeltest.Config{Lenient: true, Respond: func(req *modeltest.Request) modeltest.Reply {
		_ = req.Decode() // peers send fields that we never do
		if len(req.Tools) > 0 && req.Step() < len(calls) {
			return rig.Calls(calls[req.Step()])
		}
		answer := "Finished, with é and 世界."
		for _, row := range req.Rows {
			if row.CallID != "" {
				answer += "\n" + row.Text
			}
		}
		return rig.Answer(answer)
	}})
	s.must(err)
	s.t.Cleanup(server.Close)
	return server
}

const edit = "sed -i s/old/new/ a.txt"

func fixer() map[string][]modeltest.Reply {
	return map[string][]modeltest.Reply{"fix": {rig.Calls(rig.Bash(edit)), rig.Answer("Fixed.")}}
}

// mcpConfig names harness mcp in the usual form, with the rig's environment.
func (s scene) mcpConfig() string {
	env := map[string]string{}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	variables, err := json.Marshal(env)
	s.must(err)
	path := filepath.Join(s.Shared, "mcp.json")
	s.must(os.WriteFile(path, fmt.Appendf(nil, `{"mcpServers":{"harness":{"command":%q,"args":["mcp"],"env":%s}}}`, bin, variables), 0o600))
	return path
}

func TestOnlyLoopbackIsUp(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	outside := func(a net.Addr) bool { return !a.(*net.IPNet).IP.IsLoopback() }
	if err != nil || len(addresses) == 0 || slices.ContainsFunc(addresses, outside) {
		t.Errorf("the addresses are %v: %v", addresses, err)
	}
}

func TestInspectorSpawnsAndMerges(t *testing.T) {
	s := newScene(t, fixer())
	inspect := func(args ...string) rig.Outcome {
		return rig.Launch(s.Command(clients.Bin("mcp-inspector"), append([]string{"--cli", "--config", s.mcpConfig(), "--server", "harness", "--method"}, args...)...)).Wait()
	}
	s.prints(inspect("tools/list"), `"spawn"`, `"wait"`, `"merge"`, `"ls"`)
	s.prints(inspect("tools/call", "--tool-name", "spawn", "--tool-arg", "name=fix", "task=Fix it."), "fix")
	s.prints(inspect("tools/call", "--tool-name", "wait", "--tool-arg", `agents=["fix"]`), "Fixed.")
	s.holds("old\n")
	s.prints(inspect("tools/call", "--tool-name", "merge", "--tool-arg", "agent=fix"), "a.txt")
	s.holds("new\n")
}

func TestAcpxPromptsAndApproves(t *testing.T) {
	s := newScene(t, map[string][]modeltest.Reply{"root": {rig.Calls(rig.Bash(edit)), rig.Answer("Edited.")}})
	acpx := func(policy string) rig.Outcome {
		return rig.Launch(s.Command(clients.Bin("acpx"), "--agent", bin+" acp --approve ask", policy, "exec", "Fix it.")).Wait()
	}
	if o := acpx("--deny-all"); !strings.Contains(o.Stdout, "denied") {
		t.Errorf("the denial is not shown: %v", o)
	}
	s.holds("old\n")
	s.prints(acpx("--approve-all"), edit, "Edited.", "end_turn")
	s.holds("new\n")
}

func TestClaudeCodeSpawnsAndMergesAChild(t *testing.T) {
	s := newScene(t, fixer())
	claude, err := agents.Claude(s.peerModel(
		modeltest.Call{Tool: "mcp__harness__spawn", Arguments: `{"name":"fix","task":"Fix it."}`},
		modeltest.Call{Tool: "mcp__harness__wait", Arguments: `{"agents":["fix"]}`},
		modeltest.Call{Tool: "mcp__harness__diff", Arguments: `{"agent":"fix"}`},
		modeltest.Call{Tool: "mcp__harness__merge", Arguments: `{"agent":"fix"}`},
	), filepath.Join(s.Dir, "peer"))
	s.must(err)
	s.prints(rig.Launch(claude.Command(s.Project, "Delegate.", "--mcp-config", s.mcpConfig())).Wait(), `"text":"Fixed."`, "+new")
	s.holds("new\n")
}

func TestClaudeCodeRunsAsAChild(t *testing.T) {
	s := newScene(t, nil)
	claude, err := agents.Claude(s.peerModel(modeltest.NewCall("Bash", map[string]string{"command": edit})), filepath.Join(s.Dir, "peer"))
	s.must(err)
	s.Env = append(slices.Clone(claude.Env), "HARNESS_HOME="+s.State, "PATH="+filepath.Dir(claude.Path)+":"+os.Getenv("PATH"))
	const command = `CLAUDE_CONFIG_DIR=$TMPDIR/claude claude -p "fix the failing tests" --permission-mode acceptEdits --allowedTools Bash`
	if manual, err := os.ReadFile("../../docs/editors.md"); err != nil || !strings.Contains(string(manual), command) {
		t.Errorf("the manual does not show the command that is tested: %v", err)
	}
	s.prints(s.Run("spawn", "--name", "claude", "--env", "ANTHROPIC_API_KEY", "--exec", command), "claude")
	s.prints(s.Run("wait", "claude"), "Finished")
	s.holds("old\n")
	s.prints(s.Run("merge", "claude"), "a.txt")
	s.holds("new\n")
	if status := s.Shell("git status --porcelain").Stdout; status != " M a.txt\n" {
		t.Errorf("git status is %q", status)
	}
}

func TestScanReadsThePeersTranscripts(t *testing.T) {
	for name, peer := range map[string]struct {
		launch      func(*modeltest.Server, string) (peers.Launch, error)
		call        modeltest.Call
		transcripts string
	}{
		"claude": {agents.Claude, modeltest.NewCall("Bash", map[string]string{"command": edit}), ".claude/projects/*/*.jsonl"},
		"codex":  {agents.Codex, modeltest.NewCall("exec_command", map[string]string{"cmd": edit}), ".codex/sessions/*/*/*/*.jsonl"},
		"pi":     {agents.Pi, rig.Bash(edit), ".pi/agent/sessions/*/*.jsonl"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, nil)
			home := filepath.Join(s.Dir, "peer")
			launch, err := peer.launch(s.peerModel(peer.call), home)
			s.must(err)
			s.prints(rig.Launch(launch.Command(s.Project, "Fix it.")).Wait(), "Finished")
			s.holds("new\n")
			files, err := fs.Glob(os.DirFS(home), peer.transcripts)
			if s.must(err); len(files) != 1 {
				t.Fatalf("the transcripts are %q, want one", files)
			}
			s.scans(filepath.Join(home, files[0]))
		})
	}
}

// scans requires that history scan finds each line of a transcript, valid.
func (s scene) scans(path string) {
	data, err := os.ReadFile(path)
	s.must(err)
	o := s.Run("history", "scan", "--json", path)
	s.prints(o)
	lines, rows := slices.Collect(strings.Lines(string(data))), slices.Collect(strings.Lines(o.Stdout))
	if len(rows) != len(lines) || !strings.Contains(string(data), edit) {
		s.t.Fatalf("%d rows were found in %d lines:\n%.2000s", len(rows), len(lines), data)
	}
	for i, line := range lines {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSuffix(line, "\n"))))
		if !strings.Contains(rows[i], digest) || !strings.Contains(rows[i], `"valid_json":true`) {
			s.t.Errorf("line %d has the digest %s, and was scanned as %s", i+1, digest, rows[i])
		}
	}
}
