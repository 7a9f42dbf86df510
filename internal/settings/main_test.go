package settings_test

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// serverArg makes the test binary an MCP server on stdio.
const serverArg = "--as-mcp-server"

var build func() (string, error)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, serverArg) {
		_ = testServer().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	dir, err := os.MkdirTemp("", "harness-bin-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	build = sync.OnceValues(func() (string, error) { return rig.Build(dir) })
	m.Run()
}

func testServer() *mcp.Server {
	type input struct {
		Text string `json:"text,omitempty"`
	}
	server, calls := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil), 0
	add := func(name string, answer func(ctx context.Context, text string) (mcp.Content, error)) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			content, err := answer(ctx, in.Text)
			return &mcp.CallToolResult{Content: []mcp.Content{content}}, nil, err
		})
	}
	text := func(s string) mcp.Content { return &mcp.TextContent{Text: s} }
	add("count", func(context.Context, string) (mcp.Content, error) {
		calls++
		return text(fmt.Sprint("call ", calls)), nil
	})
	add("get.env", func(_ context.Context, name string) (mcp.Content, error) {
		return text(fmt.Sprint(name, " has ", len(os.Getenv(name)), " bytes")), nil
	})
	add("touch", func(_ context.Context, path string) (mcp.Content, error) {
		return text("made"), os.WriteFile(path, []byte("served"), 0o644)
	})
	add("flood", func(context.Context, string) (mcp.Content, error) {
		return text(strings.Repeat("line\n", 100_000)), nil
	})
	add("picture", func(context.Context, string) (mcp.Content, error) {
		var b bytes.Buffer
		err := png.Encode(&b, image.NewGray(image.Rect(0, 0, 2, 2)))
		return &mcp.ImageContent{Data: b.Bytes(), MIMEType: "image/png"}, err
	})
	add("hang", func(ctx context.Context, fifo string) (mcp.Content, error) {
		if fifo != "" {
			_, _ = syscall.Open(fifo, syscall.O_WRONLY, 0) // open for as long as the process lives
		}
		<-ctx.Done()
		return nil, ctx.Err()
	})
	add("die", func(context.Context, string) (mcp.Content, error) {
		fmt.Fprintln(os.Stderr, "out of luck with", os.Getenv("TOKEN"))
		os.Exit(7)
		return nil, nil
	})
	return server
}

type script = map[string][]modeltest.Reply

// scene is a scratch project whose model follows a script, and remembers what it was sent.
type scene struct {
	*rig.Rig
	t *testing.T

	mu     sync.Mutex
	script script
	last   map[string]*modeltest.Request
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	bin, err := build()
	if err != nil {
		t.Fatal(err)
	}
	s := &scene{t: t, last: map[string]*modeltest.Request{}}
	s.Rig, err = rig.New(bin, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.last[req.Agent] = req
		return rig.Steps(s.script)(req)
	}})
	s.must(err)
	t.Cleanup(func() {
		if rejected := s.Server.Rejections(); len(rejected) > 0 {
			t.Errorf("the model's server rejected: %v", rejected)
		}
		s.Close()
	})
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) play(replies script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = replies
}

// each gives every call a reply of its own.
func each(calls ...modeltest.Call) []modeltest.Reply {
	replies := make([]modeltest.Reply, len(calls))
	for i, c := range calls {
		replies[i] = rig.Calls(c)
	}
	return replies
}

func call(tool, arguments string) modeltest.Call {
	return modeltest.Call{Tool: tool, Arguments: arguments}
}

func quote(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func (s *scene) userFile() string { return filepath.Join(s.Dir, "home/.config/harness/settings.json") }

func (s *scene) configure(text string) {
	s.must(os.MkdirAll(filepath.Dir(s.userFile()), 0o755))
	s.must(os.WriteFile(s.userFile(), []byte(text), 0o600))
}

func (s *scene) exits(status int, args ...string) rig.Outcome {
	s.t.Helper()
	o := s.Run(args...)
	if o.Exit != status {
		s.t.Fatalf("want exit %d from %v", status, o)
	}
	return o
}

// confined skips a test of the sandbox on a machine that has none.
func (s *scene) confined() {
	if o := s.Run("spawn", "--run", "probe", "--exec", "true"); strings.Contains(o.Stderr, "no sandbox") {
		s.t.Skip("this machine gives no sandbox")
	}
	s.exits(0, "wait", "--run", "probe", "agent-1")
}

func (s *scene) request(agent string) *modeltest.Request {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last[agent] == nil {
		s.t.Fatalf("%s made no request", agent)
	}
	return s.last[agent]
}

// rows returns the texts of one kind in an agent's latest request.
func (s *scene) rows(agent string, kind history.Kind) []string {
	var texts []string
	for _, row := range s.request(agent).Rows {
		if row.Kind == kind {
			texts = append(texts, row.Text)
		}
	}
	return texts
}

// results checks that an agent's results hold these texts, one each.
func (s *scene) results(agent string, want ...string) {
	s.t.Helper()
	got := s.rows(agent, history.Result)
	if len(got) != len(want) {
		s.t.Fatalf("%s has %d results, want %d: %.300q", agent, len(got), len(want), got)
	}
	for i := range want {
		s.holds(got[i], want[i])
	}
}

func (s *scene) holds(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is missing from: %.1500s", part, text)
		}
	}
}

// lifeline makes a FIFO for a process to hold open. opened returns once one
// has, and its result once no process does any more.
func (s *scene) lifeline() (path string, opened func() (gone func())) {
	path = filepath.Join(s.Shared, "lifeline")
	s.must(syscall.Mkfifo(path, 0o600))
	return path, func() func() {
		f, err := os.Open(path)
		s.must(err)
		return func() {
			_, _ = io.Copy(io.Discard, f)
			f.Close()
		}
	}
}
