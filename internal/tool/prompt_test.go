package tool_test

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/harness/harness/internal/tool"
)

func TestThePromptFollowsTheFacts(t *testing.T) {
	instructions, err := tool.LoadInstructions(fstest.MapFS{"CLAUDE.md": {Data: []byte("Use tabs.\n")}})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		change     func(*tool.Facts)
		has, lacks []string
	}{
		"root": {func(*tool.Facts) {},
			[]string{"working for a person", "# Delegating", "`wait` for them", "merge --markers", "2 levels", "Outcome unknown",
				`"/my\nproject"`, "linux", "2027-01-05", "Ports 20000 to 20009", "Sandbox: Landlock", "from CLAUDE.md\n\nUse tabs."},
			[]string{"your parent", "read-only", "your copy of the project"}},
		"child in a copy": {func(f *tool.Facts) { f.Child, f.Dir, f.DepthLeft = true, "/fork", 1 },
			[]string{"last message is your result", "your copy of the project", "cannot spawn"}, []string{"working for a person"}},
		"at the depth limit": {func(f *tool.Facts) { f.DepthLeft = 0 }, []string{"depth limit"}, []string{"# Delegating"}},
		"reader":             {func(f *tool.Facts) { f.Grants = []string{"read", "wait"} }, []string{"read-only"}, []string{"`spawn`", "`wait`", "HARNESS_PORT"}},
		"spawn alone":        {func(f *tool.Facts) { f.Grants = []string{"spawn"} }, []string{"cannot merge", "end your turn"}, []string{"`wait`", "`send`", "`fs`"}},
		"no sandbox":         {func(f *tool.Facts) { f.Sandbox = "" }, []string{"There is no sandbox"}, []string{"widen"}},
	} {
		facts := tool.Facts{
			Name: "fix.tests", Grants: tool.Names(), DepthLeft: 2, Dir: "/my\nproject", Project: "/my\nproject", OS: "linux",
			Date: time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC), Port: 20000, Sandbox: "Landlock", Instructions: instructions,
		}
		c.change(&facts)
		prompt := tool.Prompt(facts)
		for _, want := range c.has {
			if !strings.Contains(prompt, want) {
				t.Errorf("%s: the prompt lacks %q", name, want)
			}
		}
		for _, unwanted := range c.lacks {
			if strings.Contains(prompt, unwanted) {
				t.Errorf("%s: the prompt has %q", name, unwanted)
			}
		}
		if first, _, _ := strings.Cut(prompt, "\n"); first != "You are agent `fix.tests`." {
			t.Errorf("%s: the first line is %q", name, first)
		}
	}
}

func TestTheSummaryRequestForbidsCalls(t *testing.T) {
	if !strings.Contains(tool.SummaryRequest(), "Call no tool") {
		t.Error(tool.SummaryRequest())
	}
}
