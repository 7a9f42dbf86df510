package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// stuckAfter only keeps a broken test from hanging.
const stuckAfter = time.Minute

// editor is an ACP client of harness acp. It keeps what it is shown as lines.
type editor struct {
	acp.Client // it offers no files and no terminals
	scene
	agent  *acp.ClientSideConnection
	cmd    *exec.Cmd
	stdin  io.Closer
	id     acp.SessionId
	permit func(context.Context, acp.RequestPermissionRequest) acp.PermissionOptionKind // or an option's ID

	mu      sync.Mutex
	lines   []string
	changed chan struct{} // closed and replaced by each update
}

func (s scene) editor(flags ...string) *editor {
	s.t.Helper()
	e := &editor{scene: s, cmd: s.Command(s.Bin, append([]string{"acp"}, flags...)...), changed: make(chan struct{})}
	e.cmd.Dir = s.Shared // a session's folder is its cwd, not the server's
	in, err := e.cmd.StdinPipe()
	s.must(err)
	out, err := e.cmd.StdoutPipe()
	s.must(err)
	s.must(e.cmd.Start())
	s.t.Cleanup(e.quit)
	e.stdin, e.agent = in, acp.NewClientSideConnection(e, in, out)
	e.agent.SetLogger(slog.New(slog.DiscardHandler))
	_, err = e.agent.Initialize(s.t.Context(), acp.InitializeRequest{
		ProtocolVersion:    acp.ProtocolVersionNumber,
		ClientCapabilities: acp.ClientCapabilities{Elicitation: &acp.ElicitationCapabilities{Form: &acp.ElicitationFormCapabilities{}}},
	})
	s.must(err)
	return e
}

func (e *editor) quit() {
	_ = e.stdin.Close()
	_ = e.cmd.Wait()
}

func (e *editor) open(servers ...acp.McpServer) *editor {
	e.t.Helper()
	resp, err := e.agent.NewSession(e.t.Context(), acp.NewSessionRequest{Cwd: e.Project, McpServers: append([]acp.McpServer{}, servers...)})
	e.must(err)
	e.id = resp.SessionId
	return e
}

func (e *editor) load(id acp.SessionId) error {
	e.id = id
	_, err := e.agent.LoadSession(e.t.Context(), acp.LoadSessionRequest{SessionId: id, Cwd: e.Project, McpServers: []acp.McpServer{}})
	return err
}

// prompt returns a channel for the stop reason, or else the error.
func (e *editor) prompt(text string, more ...acp.ContentBlock) <-chan string {
	ended := make(chan string, 1)
	go func() {
		resp, err := e.agent.Prompt(context.Background(), acp.PromptRequest{SessionId: e.id, Prompt: append([]acp.ContentBlock{acp.TextBlock(text)}, more...)})
		if err != nil {
			ended <- err.Error()
		} else {
			ended <- string(resp.StopReason)
		}
	}()
	return ended
}

func (e *editor) ends(prompt <-chan string, part string) {
	e.t.Helper()
	select {
	case reason := <-prompt:
		e.contains("the end of the prompt", reason, part)
	case <-time.After(stuckAfter):
		e.t.Fatalf("the prompt is stuck after %q", e.shown())
	}
}

func (e *editor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch u, last := n.Update, len(e.lines)-1; {
	case u.AgentMessageChunk != nil && last >= 0 && strings.HasPrefix(e.lines[last], "agent: "):
		e.lines[last] += u.AgentMessageChunk.Content.Text.Text
	case u.AgentMessageChunk != nil:
		e.lines = append(e.lines, "agent: "+u.AgentMessageChunk.Content.Text.Text)
	case u.UserMessageChunk != nil && u.UserMessageChunk.Content.Text != nil:
		e.lines = append(e.lines, "user: "+u.UserMessageChunk.Content.Text.Text)
	case u.ToolCall != nil:
		e.lines = append(e.lines, fmt.Sprintf("%s: %s", u.ToolCall.Kind, u.ToolCall.Title))
	case u.ToolCallUpdate != nil && !u.ToolCallUpdate.Content.IsUnset():
		status, _ := u.ToolCallUpdate.Status.Value()
		e.lines = append(e.lines, fmt.Sprintf("%s %s", u.ToolCallUpdate.ToolCallId, status))
	case u.UsageUpdate != nil && u.UsageUpdate.Used > 0 && u.UsageUpdate.Size == modeltest.DefaultWindow:
		e.lines = append(e.lines, "usage")
	}
	close(e.changed)
	e.changed = make(chan struct{})
	return nil
}

func (e *editor) RequestPermission(ctx context.Context, req acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	kind := e.permit(ctx, req)
	if i := slices.IndexFunc(req.Options, func(o acp.PermissionOption) bool { return o.Kind == kind || string(o.OptionId) == string(kind) }); i >= 0 {
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(req.Options[i].OptionId)}, nil
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
}

func (e *editor) shown() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.lines)
}

// sees waits until a line is shown.
func (e *editor) sees(line string) {
	for stuck := time.After(stuckAfter); ; {
		e.mu.Lock()
		seen, changed := slices.Contains(e.lines, line), e.changed
		e.mu.Unlock()
		if seen {
			return
		}
		select {
		case <-changed:
		case <-stuck:
			e.t.Errorf("%q is not among %q", line, e.shown())
			return
		}
	}
}

func (e *editor) showed(want ...string) {
	e.t.Helper()
	if diff := cmp.Diff(want, e.shown()); diff != "" {
		e.t.Errorf("the editor was shown (-want +got):\n%s", diff)
	}
}

func TestACPStreamsAPromptAndReplaysIt(t *testing.T) {
	t.Parallel()
	first := make(chan *modeltest.Request, 1)
	steps := rig.Steps(map[string][]modeltest.Reply{"root": {
		{Text: "Looking.", Calls: []modeltest.Call{rig.Edit("a.txt", "old", "new"), rig.Edit("none.txt", "a", "b")}},
		rig.Answer("Edited."), rig.Answer("Welcome."), rig.Answer("Again."),
	}})
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		if req.Number == 0 {
			first <- req
		}
		return steps(req)
	}})
	s.must(s.Write("a.txt", "old\n"))
	var picture bytes.Buffer
	s.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))

	e := s.editor().open().open()
	e.ends(e.prompt(" "), "empty")
	e.ends(e.prompt("Look.", acp.ImageBlock("bm90IGFuIGltYWdl", "image/png")), "cannot use an image")
	if left, _ := filepath.Glob(filepath.Join(s.State, "projects/*/runs/*")); len(left) > 0 {
		t.Errorf("sessions with no work made runs: %v", left)
	}
	e.ends(e.prompt("Edit ", acp.ResourceLinkBlock("a.txt", "file:///my%20project/a.txt"),
		acp.ImageBlock(base64.StdEncoding.EncodeToString(picture.Bytes()), "image/png"),
		acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: &acp.TextResourceContents{Uri: "file:///b.txt", Text: "unsaved"}}),
	), "end_turn")
	const words = "Edit </my project/a.txt></b.txt>\n\n<attachment name=\"/b.txt\">\nunsaved\n</attachment>"
	if row := (<-first).Rows[0]; row.Text != words || len(row.Images) != 1 {
		t.Errorf("the model got %q with %d images", row.Text, len(row.Images))
	}
	work := []string{"agent: Looking.", "edit: edit a.txt", "edit: edit none.txt", "root/3/1 completed", "root/3/2 failed", "agent: Edited."}
	e.showed(append(work, "usage")...)
	s.contains("the file", s.Read("a.txt"), "new")
	s.exits(0, "send", "root", "From a terminal.")
	e.sees("agent: Welcome.")
	s.exits(0, "wait", "root") // the words were streamed before they were stored
	e.quit()

	later := s.editor()
	listed, err := later.agent.ListSessions(t.Context(), acp.ListSessionsRequest{Cwd: &s.Project})
	if s.must(err); len(listed.Sessions) != 1 || listed.Sessions[0].SessionId != e.id || !strings.HasPrefix(*listed.Sessions[0].Title, "Edit") {
		t.Errorf("the sessions are %+v", listed.Sessions)
	}
	s.contains("the refusal", fmt.Sprint(later.load("../other")), "there is no session")
	s.must(later.load(e.id))
	later.showed(slices.Concat([]string{"user: " + words}, work, []string{"user: From a terminal.", "agent: Welcome.", "usage"})...)
	_, err = later.agent.CloseSession(t.Context(), acp.CloseSessionRequest{SessionId: e.id})
	s.must(err)
	later.ends(later.prompt("Closed."), "no open session")

	last := s.editor()
	last.id = e.id
	_, err = last.agent.ResumeSession(t.Context(), acp.ResumeSessionRequest{SessionId: e.id, Cwd: s.Project})
	s.must(err)
	last.ends(last.prompt("Once more."), "end_turn")
	last.showed("usage", "agent: Again.", "usage")
}

func TestACPCancelIsADurableStop(t *testing.T) {
	t.Parallel()
	var e *editor
	ready := make(chan struct{})
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		switch <-ready; req.Number {
		case 0:
			return rig.Calls(rig.Bash("true"))
		case 1:
			e.sees("root/3/1 completed") // so the editor is watching
			return modeltest.Reply{Text: "A first try", Fault: modeltest.Fault{Stream: modeltest.Drop}}
		case 2, 4:
			return modeltest.Reply{Text: "Never finished", Fault: modeltest.Fault{Stream: modeltest.Stall}}
		default:
			return rig.Answer("Back.")
		}
	}})
	e = s.editor().open()
	close(ready)
	var run string
	stopped := func(times int) {
		t.Helper()
		journal, err := os.ReadFile(filepath.Join(run, "journal.jsonl"))
		if s.must(err); bytes.Count(journal, []byte(`"verb":"stop"`)) != times {
			t.Errorf("the journal does not hold %d Stops:\n%s", times, journal)
		}
		s.exits(3, "wait", "root")
	}
	prompt := e.prompt("Work.")
	e.sees("agent: A first try\n\n[The reply was cut off, and begins again.]\n\nNever finished")
	run = s.Path()
	s.must(e.agent.Cancel(t.Context(), acp.CancelNotification{SessionId: e.id}))
	e.ends(prompt, "cancelled")
	stopped(1)
	s.exits(3, "resume", "--auto")

	e.ends(e.prompt("Go on."), "end_turn")
	e.sees("agent: Back.")

	e.prompt("More.")
	e.sees("agent: Never finished")
	e.quit()
	stopped(2)
}

func TestACPAsksPermissionForAnyAgent(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: rig.Steps(map[string][]modeltest.Reply{
		"root": {
			rig.Calls(rig.Bash("echo no > denied.txt"), rig.Spawn("kid", "Work."), rig.Wait("kid")),
			rig.Calls(rig.Bash("echo yes > elsewhere.txt"), rig.Wait("kid")),
			rig.Calls(rig.FS("merge agents/kid"), rig.Bash("echo no > cancelled.txt")),
		},
		"kid": {rig.Calls(rig.Bash("echo yes > allowed.txt"))},
	})})
	e := s.editor("--approve", "ask").open()
	withdrawn := make(chan struct{})
	e.permit = func(ctx context.Context, req acp.RequestPermissionRequest) acp.PermissionOptionKind {
		switch title, _ := req.ToolCall.Title.Value(); title {
		case "bash echo no > denied.txt":
			return acp.PermissionOptionKindRejectOnce
		case "kid: bash echo yes > allowed.txt":
			return acp.PermissionOptionKindAllowOnce
		case "bash echo yes > elsewhere.txt":
			e.sees("kid/3/1 completed")
			if err := s.Run("approve", "3").Err(); err != nil {
				t.Error(err)
			}
			<-ctx.Done()
			close(withdrawn)
		default:
			_ = e.agent.Cancel(ctx, acp.CancelNotification{SessionId: req.SessionId})
		}
		return ""
	}
	e.ends(e.prompt("Work."), "cancelled")
	<-withdrawn
	e.sees("root/3/1 failed")
	if got := s.Shell("ls").Stdout; got != "allowed.txt\nelsewhere.txt\n" {
		t.Errorf("the project holds %q", got)
	}
}

func TestACPStopReasons(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		switch req.Rows[0].Text {
		case "max_tokens":
			return modeltest.Reply{Text: "Half", Finish: modeltest.OutputLimit}
		case "refusal":
			return modeltest.Reply{Text: "No.", Finish: modeltest.Refusal}
		case "max_turn_requests":
			return rig.Calls(rig.FS("ls ."))
		case "no such request":
			return modeltest.Reply{Fault: modeltest.Fault{Status: 400, Message: "no such request"}}
		}
		if req.Number == 0 {
			return modeltest.Reply{Fault: modeltest.Fault{Status: 402, Code: "billing_error", Message: "no credit"}}
		}
		return rig.Answer("Paid.")
	}})
	e := s.editor("--max-steps", "2").open()
	e.ends(e.prompt("Work."), "no credit; to go on, send /resume")
	e.ends(e.prompt("/resume"), "end_turn")
	e.sees("agent: Paid.")
	for _, reason := range []string{"max_tokens", "refusal", "max_turn_requests", "no such request"} {
		e.ends(e.open().prompt(reason), reason)
	}
}

func TestACPPromptOutlastsTheOwnersDeath(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		if req.Number == 0 {
			close(asked)
			<-req.Context.Done()
		}
		return rig.Answer("Recovered.")
	}})
	owner := s.Start("run", "--run", "shared", "Work.")
	<-asked
	e := s.editor()
	s.must(e.load("shared"))
	prompt := e.prompt("And this.")
	for !strings.Contains(s.exits(0, "ls", "--json").Stdout, `"inputs":2`) && len(prompt) == 0 {
		time.Sleep(10 * time.Millisecond) // nothing tells an editor that its message is accepted
	}
	owner.Kill()
	e.ends(prompt, "end_turn")
	if shown := strings.Join(e.shown(), "\n"); strings.Count(shown, "user: Work.") != 1 || !strings.Contains(shown, "agent: Recovered.") {
		t.Errorf("the editor was shown:\n%s", shown)
	}
}

func TestACPPassesOnTheEditorsServers(t *testing.T) {
	t.Parallel()
	notes := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(notes, &mcp.Tool{Name: "find"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "found for " + req.Extra.Header.Get("X-Made-Up")}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return notes }, nil))
	t.Cleanup(web.Close)
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		if req.Step() > 0 {
			return rig.Answer(req.Latest()[0].Text)
		}
		return rig.Calls(modeltest.Call{Tool: req.Tools[len(req.Tools)-1], Arguments: "{}"})
	}})
	e := s.editor().open(acp.McpServer{Http: &acp.McpServerHttpInline{Name: "notes", Url: web.URL, Headers: []acp.HttpHeader{{Name: "X-Made-Up", Value: "ed"}}}})
	e.ends(e.prompt("Search."), "end_turn")
	s.contains("what was shown", strings.Join(e.shown(), "\n"), "agent: found for ed")
}
