package settings_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

const secret = "literal-secret-0123456789"

// stdio returns a file that names the test binary as the server t.
func (s *scene) stdio(more string) string {
	self, err := os.Executable()
	s.must(err)
	return fmt.Sprintf(`{"mcpServers": {"t": {"command": %s, "args": [%q]%s}}}`, quote(self), serverArg, more)
}

func served(tool, text string) modeltest.Call {
	return call("mcp__t__"+tool, `{"text": `+quote(text)+`}`)
}

func (s *scene) storesNoSecret() {
	s.must(filepath.WalkDir(s.State, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
				s.t.Errorf("%s holds the secret", path)
			}
		}
		return nil
	}))
}

func TestAServerThatDiesOrHangsIsStartedAfresh(t *testing.T) {
	s := newScene(t)
	s.configure(s.stdio(`, "timeout": 3000, "env": {"TOKEN": "` + secret + `"}`))
	s.play(script{"root": each(
		served("count", ""), served("count", ""), served("die", ""), served("count", ""), served("hang", ""), served("count", ""),
		served("get_env", "ANTHROPIC_API_KEY"), served("flood", ""), served("picture", ""), served("touch", "/no/such/folder"),
		call("mcp__t__count", `{"text": 5}`), served("count", ""),
	)})
	s.exits(0, "run", "--approve", "all", "go")
	s.results("root", "call 1", "call 2", "status 7; it said: out of luck with [redacted:TOKEN]", "call 1", "did not answer within 3s", "call 1",
		"has 0 bytes", "bytes are saved in .volumes/output/", "image/png", "no such file", "text", "call 2")
	if !slices.ContainsFunc(s.request("root").Rows, func(r history.Row) bool { return len(r.Images) == 1 }) {
		t.Error("the picture did not reach the model")
	}
	s.storesNoSecret()
}

func TestAServerDiesWithItsOwnerAndItsCallIsNotRepeated(t *testing.T) {
	for _, end := range []string{"stop", "kill"} {
		t.Run(end, func(t *testing.T) {
			s := newScene(t)
			fifo, opened := s.lifeline()
			s.configure(s.stdio(`, "env": {"TOKEN": "` + secret + `"}`))
			s.play(script{"root": each(served("hang", fifo), served("get_env", "TOKEN"))})
			p := s.Start("run", "--approve", "all", "--writable", s.Shared, "go")
			gone := opened()
			if end == "stop" {
				s.exits(0, "stop")
				p.Wait()
			}
			p.Kill()
			gone()
			s.exits(0, "resume")
			s.results("root", "outcome unknown", fmt.Sprint("has ", len(secret), " bytes"))
		})
	}
}

func TestAProjectsServerFollowsGrantsAndStaysInItsAgentsSandbox(t *testing.T) {
	s := newScene(t)
	s.confined()
	s.must(s.Write(".mcp.json", s.stdio("")))
	s.exits(0, "trust")
	s.play(script{
		"root": each(served("touch", "../escaped"), served("touch", "roots"),
			call("spawn", `{"name": "kid", "task": "go", "grants": ["write", "mcp__t__touch"]}`), rig.Wait("kid")),
		"kid": each(served("touch", "kids"), served("count", "")),
	})
	s.exits(0, "run", "go")
	s.results("kid", "made", "you have no tool")
	s.holds(s.exits(0, "diff", "kid").Stdout, "b/kids")
	if got := s.request("kid").Tools; !slices.Equal(got, []string{"write", "mcp__t__touch"}) {
		t.Errorf("the child's tools are %q", got)
	}
	if got := s.Read("roots") + s.Read("kids") + s.Read("../escaped"); got != "served" {
		t.Errorf("the project and its parent folder got %q", got)
	}
}

func TestAnHTTPServerGetsItsHeadersAndWaitsForApproval(t *testing.T) {
	s := newScene(t)
	server, down := testServer(), atomic.Bool{}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() || r.Header.Get("Authorization") != "Bearer "+secret {
			http.Error(w, "no", http.StatusUnauthorized)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	defer web.Close()
	s.Env = append(s.Env, "T_TOKEN="+secret)
	s.configure(fmt.Sprintf(`{"approve": "ask", "mcpServers": {
		"t": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer ${T_TOKEN}"}},
		"locked": {"url": "%[1]s/?key=%s"},
		"mute": {"command": "sleep", "args": ["600"], "startup_timeout": 200}}}`, web.URL, secret))
	s.play(script{"root": each(served("count", ""), served("count", ""), served("count", ""))})
	stderr := s.exits(4, "run", "go").Stderr
	s.holds(stderr, `"locked" is left out`, `"mute" is left out of this run: it did not answer`)
	if strings.Contains(stderr, secret) {
		t.Errorf("the secret is shown: %s", stderr)
	}
	s.must(os.Remove(s.userFile()))
	for i, status := range []int{4, 4, 0} {
		down.Store(i == 1)
		s.exits(0, "approve", fmt.Sprint(i+1))
		s.exits(status, "wait", "root")
	}
	s.results("root", "call 1", "Unauthorized", "call 2")
	s.storesNoSecret()
}

func TestOnlyTheUsersOwnChoiceUnconfinesAServer(t *testing.T) {
	s := newScene(t)
	s.confined()
	s.play(script{"root": each(served("touch", filepath.Join(s.Shared, "made")), rig.Bash("cat "+s.userFile()))})
	for _, c := range []struct{ sandbox, want string }{{"true", ""}, {"false", "served"}} {
		s.configure(s.stdio(`, "env": {"TOKEN": "` + secret + `"}, "sandbox": ` + c.sandbox))
		s.exits(0, "run", "go")
		if got := s.Read("../shared/made"); got != c.want {
			t.Errorf("with sandbox %s it wrote %q", c.sandbox, got)
		}
	}
	s.storesNoSecret()
}
