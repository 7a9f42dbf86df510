package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/modeltest/rig"
)

func (s *scene) runID() string { return filepath.Base(s.Path()) }

// terminal is the UI, in a tmux server of its own.
type terminal struct {
	scene  *scene
	socket string
}

// openUI shows the newest run at 80x24, and returns how long a text took to appear.
func (s *scene) openUI(shows string) (terminal, time.Duration) {
	t, run := terminal{s, filepath.Join(must(os.MkdirTemp("", "ui")), "socket")}, s.runID()
	s.closeLater(func() { t.command("kill-server") })
	return t, clock(func() {
		t.tmux("new-session", "-d", "-x", "80", "-y", "24", s.Bin, "--run", run)
		t.sees(shows)
	})
}

func (t terminal) command(args ...string) rig.Outcome {
	return rig.Launch(t.scene.Command("tmux", append([]string{"-u", "-S", t.socket, "-f", os.DevNull}, args...)...)).Wait()
}

func (t terminal) tmux(args ...string) string { return printed(t.command(args...)) }

func (t terminal) sees(text string) {
	var screen string
	err := attempt(func() {
		await(text, func() bool {
			screen = t.tmux("capture-pane", "-p")
			return strings.Contains(screen, text)
		})
	})
	require(err == nil, "%w; the screen is:\n%s", err, screen)
}

// enter times a line from its Enter until the screen shows a text.
func (t terminal) enter(shows, line string) time.Duration {
	t.tmux("send-keys", "-l", line)
	return t.press(shows, "Enter")
}

func (t terminal) press(shows, key string) time.Duration {
	return clock(func() {
		t.tmux("send-keys", key)
		t.sees(shows)
	})
}

func (t terminal) pid() string {
	return strings.TrimSpace(t.tmux("display-message", "-p", "#{pane_pid}"))
}

// caller is a client of harness mcp.
type caller struct {
	session *mcp.ClientSession
	pid     int
}

func (s *scene) connectMCP() caller {
	transport := &mcp.CommandTransport{Command: s.Command(s.Bin, "mcp")}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(context.Background(), transport, nil))
	s.closeLater(func() { _ = session.Close() })
	return caller{session, transport.Command.Process.Pid}
}

// call times a tool, which must succeed and give a text.
func (c caller) call[Value string | []string](gives, tool string, arguments map[string]Value) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var result *mcp.CallToolResult
	took := clock(func() { result = must(c.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})) })
	text := result.Content[0].(*mcp.TextContent).Text
	require(!result.IsError, "%s through MCP: %s", tool, text)
	holds(text, gives)
	return took
}

// editor is a client of harness acp.
type editor struct {
	acp.Client // it offers no files and no terminals
	agent      *acp.ClientSideConnection
	ctx        context.Context
	pid        int

	mu    sync.Mutex
	shown strings.Builder // of the agent's words
}

func (s *scene) connectACP(flags ...string) *editor {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	e, cmd := &editor{ctx: ctx}, s.Command(s.Bin, append([]string{"acp"}, flags...)...)
	in := must(cmd.StdinPipe())
	e.agent = acp.NewClientSideConnection(e, in, must(cmd.StdoutPipe()))
	e.agent.SetLogger(slog.New(slog.DiscardHandler))
	check(cmd.Start())
	s.closeLater(func() {
		cancel()
		in.Close()
		_ = cmd.Wait()
	})
	e.pid = cmd.Process.Pid
	must(e.agent.Initialize(ctx, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber}))
	return e
}

// SessionUpdate keeps the agent's words.
func (e *editor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	if chunk := n.Update.AgentMessageChunk; chunk != nil && chunk.Content.Text != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.shown.WriteString(chunk.Content.Text.Text)
	}
	return nil
}

func (e *editor) sees(text string) {
	await(text+" through ACP", func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return strings.Contains(e.shown.String(), text)
	})
}

// load times the replay of the newest run, until it has shown a text.
func (e *editor) load(s *scene, shows string) time.Duration {
	request := acp.LoadSessionRequest{SessionId: acp.SessionId(s.runID()), Cwd: s.Project, McpServers: []acp.McpServer{}}
	return clock(func() {
		must(e.agent.LoadSession(e.ctx, request))
		e.sees(shows)
	})
}

// prompt times the first turn of a new session.
func (e *editor) prompt(s *scene, text string) time.Duration {
	session := must(e.agent.NewSession(e.ctx, acp.NewSessionRequest{Cwd: s.Project, McpServers: []acp.McpServer{}}))
	return clock(func() {
		must(e.agent.Prompt(e.ctx, acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock(text)}}))
		e.sees(finished)
	})
}

// agentFiles is the folder of a run's agents.
type agentFiles string

func (s *scene) agentFiles() agentFiles { return agentFiles(filepath.Join(s.Path(), "agents")) }

// drop renames a file into place, by way of a name that harness passes over.
func (a agentFiles) drop(name, content string) {
	path := filepath.Join(string(a), name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path+".tmp", []byte(content), 0o600))
	check(os.Rename(path+".tmp", path))
}

// sees waits until a file exists and holds a text.
func (a agentFiles) sees(name, text string) {
	await(text+" in "+name, func() bool {
		content, err := os.ReadFile(filepath.Join(string(a), name))
		return err == nil && strings.Contains(string(content), text)
	})
}
