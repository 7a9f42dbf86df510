package e2e

import (
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// caller is another agent program, connected to harness mcp.
type caller struct {
	scene
	session *mcp.ClientSession
}

func (s scene) caller(flags ...string) caller {
	s.t.Helper()
	transport := &mcp.CommandTransport{Command: s.Command(s.Bin, append([]string{"mcp"}, flags...)...)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(s.t.Context(), transport, nil)
	s.must(err)
	s.t.Cleanup(func() { _ = session.Close() })
	return caller{s, session}
}

// call requires that a tool's result is an error, or is not, and holds a text.
func (c caller) call(tool, arguments string, failed bool, part string) string {
	c.t.Helper()
	var args map[string]any
	c.must(json.Unmarshal([]byte(arguments), &args))
	result, err := c.session.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	c.must(err)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != failed || !strings.Contains(text, part) || len(text) > 42_000 {
		c.t.Fatalf("%s %s: want failed=%v and %q; got failed=%v and %d bytes:\n%.2000s", tool, arguments, failed, part, result.IsError, len(text), text)
	}
	return text
}

func (c caller) gets(tool, arguments, part string) string {
	c.t.Helper()
	return c.call(tool, arguments, false, part)
}

func (c caller) refused(tool, arguments, part string) {
	c.t.Helper()
	c.call(tool, arguments, true, part)
}

func TestMCPChildrenOutliveTheirCaller(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	steps := rig.Steps(map[string][]modeltest.Reply{
		"fix":  {rig.Calls(rig.Bash("sed -i s/old/new/ a.txt")), rig.Answer("Fixed."), rig.Answer("Checked.")},
		"junk": {rig.Calls(rig.Bash("echo junk > junk.txt"))},
	})
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		if req.Agent == "root" {
			t.Error("the root was asked, although the caller takes its place")
		}
		if req.Agent == "fix" {
			select {
			case <-gate:
			case <-req.Context.Done():
			}
		}
		return steps(req)
	}})
	s.must(s.Write("a.txt", "old\n"))
	first := s.caller("--max-agents", "2")
	listed, err := first.session.ListTools(t.Context(), nil)
	s.must(err)
	var names []string
	for _, tool := range listed.Tools {
		if names = append(names, tool.Name); tool.Description == "" {
			t.Errorf("%s has no description", tool.Name)
		}
	}
	if want := strings.Fields("archive ask_user deny diff discard log ls merge send spawn stop wait"); !slices.Equal(slices.Sorted(slices.Values(names)), want) {
		t.Errorf("the tools are %v, want %v", names, want)
	}
	first.gets("ls", `{}`, "[]")
	var together sync.WaitGroup
	for _, name := range []string{"fix", "junk"} {
		together.Go(func() {
			first.gets("spawn", fmt.Sprintf(`{"name":%q,"task":"Work."}`, name), fmt.Sprintf(`{"agent":%q}`, name))
		})
	}
	together.Wait()
	first.refused("spawn", `{"task":"One more."}`, "--max-agents")
	first.gets("wait", `{"agents":["fix","junk"],"mode":"any"}`, `"outcome":"answered","text":"done"`)
	first.gets("wait", `{"agents":["fix","junk"],"timeout":0.05}`,
		`[{"agent":"fix","state":"running","settled":false},{"agent":"junk","state":"running","settled":true,"outcome":"answered","text":"done"}]`)
	first.refused("merge", `{"agent":"fix"}`, "fix")
	s.must(first.session.Close())

	close(gate)
	s.contains("the answer", s.exits(0, "wait", "fix").Stdout, "Fixed.")
	second := s.caller()
	second.gets("ls", `{}`, `"agent":"fix","state":"running","settled":true`)
	second.gets("send", `{"agent":"fix","message":"Check it."}`, `{"agent":"fix"}`)
	second.gets("wait", `{"agents":["fix"]}`, `"text":"Checked."`)
	s.contains("the log", second.gets("log", `{"agent":"fix"}`, "sed -i s/old/new/"), "An automatic message")
	second.gets("diff", `{"agent":"fix"}`, "-old\n+new\n")
	s.must(s.Write("a.txt", "mine\n"))
	second.refused("merge", `{"agent":"fix"}`, "markers")
	s.must(s.Write("a.txt", "old\n"))
	second.gets("merge", `{"agent":"fix"}`, "a.txt")
	second.gets("diff", `{"agent":"fix"}`, "no unmerged changes")
	second.gets("discard", `{"agent":"junk"}`, "")
	second.gets("archive", `{"agent":"fix"}`, `{"agent":"fix"}`)
	second.gets("ls", `{}`, `"agent":"fix","state":"archived"`)
	if s.Read("a.txt") != "new\n" || s.Read("junk.txt") != "" {
		t.Errorf("the project has a.txt %q and junk.txt %q", s.Read("a.txt"), s.Read("junk.txt"))
	}
}

func TestMCPTreatsItsCallerAsAModel(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: func(*modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "Thinking", Fault: modeltest.Fault{Stream: modeltest.Stall}}
	}})
	s.must(s.Write("model.json", "{}"))
	c := s.caller("--run", "lent")
	c.refused("wait", `{"agents":["a"]}`, "start one with spawn")
	c.refused("spawn", `{}`, "task is missing")
	c.refused("spawn", fmt.Sprintf(`{"task":"Work.","model":%q}`, "script/"+s.Project+"/model.json"), "only a person")
	c.refused("spawn", `{"task":"Work.","writable":["/"]}`, "no argument")
	c.refused("spawn", `{"task":"Work.","name":"../up"}`, "name")
	if runs := s.exits(0, "runs", "--json").Stdout; strings.Contains(runs, "lent") {
		t.Errorf("mistakes made a run: %s", runs)
	}
	c.gets("spawn", `{"task":"Work.","name":"slow"}`, "slow")
	for _, tool := range []string{"stop", "archive", "merge", "discard"} {
		c.refused(tool, `{"agent":"ROOT"}`, "not a child")
		c.refused(tool, `{"agent":""}`, "")
		c.refused(tool, `{"agent":"nobody"}`, "nobody")
	}
	c.refused("log", `{}`, "agent")
	c.gets("stop", `{"agent":"slow"}`, "slow")
	c.gets("send", `{"agent":"slow","message":"Go on."}`, `"held":true`)
	s.contains("the listing", s.exits(0, "ls", "--run", "lent", "--json").Stdout, `"interrupted"`)
}

func TestMCPResultsComeInBoundedParts(t *testing.T) {
	t.Parallel()
	replies := slices.Repeat([]modeltest.Reply{rig.Calls(rig.Bash("seq 20000 > big.txt; head -c 3000 big.txt"))}, 25)
	s := newScene(t, modeltest.Config{Respond: rig.Steps(map[string][]modeltest.Reply{
		"big": append(replies, rig.Answer(strings.Repeat("word ", 20_000))),
	})})
	c := s.caller()
	c.gets("spawn", `{"task":"The first words.","name":"big"}`, "big")
	c.gets("wait", `{"agents":["big"]}`, "results/1.json")

	more := regexp.MustCompile(`\n\[The patch has \d+ bytes. For more, call diff with offset set to (\d+)\.\]$`)
	var patch string
	for offset := "0"; offset != ""; {
		part := c.gets("diff", `{"agent":"big","offset":`+offset+`}`, "+")
		patch, offset = patch+more.ReplaceAllString(part, ""), ""
		if next := more.FindStringSubmatch(part); next != nil {
			offset = next[1]
		}
	}
	if whole := s.exits(0, "diff", "big").Stdout; patch != whole || len(whole) < 100_000 {
		t.Errorf("the parts have %d bytes, and the patch %d", len(patch), len(whole))
	}

	earlier := regexp.MustCompile(`^\[For earlier rows, call log with before set to (\d+)\.\]`)
	log := c.gets("log", `{"agent":"big"}`, "For earlier rows")
	for next := earlier.FindStringSubmatch(log); next != nil; next = earlier.FindStringSubmatch(log) {
		log = c.gets("log", `{"agent":"big","before":`+next[1]+`}`, "") + "\n" + log
	}
	if s.contains("the log", log, "The first words."); strings.Count(log, "seq 20000") != len(replies) {
		t.Errorf("the log shows %d of %d calls", strings.Count(log, "seq 20000"), len(replies))
	}
}

func TestMCPWaitRecoversARunWhoseOwnerDied(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	s := newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		switch {
		case req.Agent == "root":
			return rig.Calls(rig.Spawn("kid", "Work."), rig.Wait("kid"))
		case req.Number == 0:
			close(asked)
			<-req.Context.Done()
		}
		return rig.Answer("Recovered.")
	}})
	owner := s.Start("run", "--max-steps", "1", "Delegate.")
	<-asked
	owner.Kill()
	c := s.caller()
	c.gets("wait", `{"agents":["kid"]}`, `"text":"Recovered."`)
	c.gets("wait", `{"agents":["root"]}`, `"settled":true`)
}
