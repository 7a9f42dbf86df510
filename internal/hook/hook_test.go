package hook

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/sandbox"
)

func about(point core.HookPoint, tool, arguments string) Event {
	return Event{Agent: core.Root, Point: point, Dir: "/p", Call: history.Call{Tool: tool, Arguments: jsontext.Value(arguments)}}
}

func TestMatchersAndConditionsSelect(t *testing.T) {
	for _, c := range []struct {
		matcher, condition, tool, arguments string
		want                                int
	}{
		{"", "", "fs", `{}`, 1},
		{"*", "", "spawn", `{}`, 1},
		{"Edit, Write", "", "write", `{}`, 1},
		{"bash", "", "bash", `{}`, 1},
		{"Edit|Write", "", "read", `{}`, 0},
		{"mcp__db", "", "mcp__db__query", `{}`, 0},
		{"mcp__db__.*", "", "mcp__db__query", `{}`, 1},
		{"^(?!Read)", "", "read", `{}`, 0},
		{"^(?!Read)", "", "bash", `{}`, 1},
		{"^(?!read)", "", "read", `{}`, 0},
		{"Read", "", "fs", `{"command":"cat a"}`, 1},
		{"Read", "", "fs", `{"command":"ls a"}`, 0},
		{"Task", "", "spawn", `{}`, 1},
		{"", "Bash(git push *)", "bash", `{"command":"git $X"}`, 1},
		{"^Ba", "", "bash", `{}`, 1},
		{"", "Bash(git push *)", "bash", `{"command":"make && A=1 git push"}`, 1},
		{"", "Bash(git push:*)", "bash", `{"command":"echo $(git push -f)"}`, 1},
		{"", "Bash(git *)", "bash", `{"command":"legit push"}`, 0},
		{"", "Bash(git *)", "read", `{"path":"git x"}`, 0},
		{"", "Edit(src/**/*.go)", "write", `{"path":"/p/src/a.go","content":""}`, 1},
		{"", "Edit(*.go)", "write", `{"path":"a.ts","content":""}`, 0},
	} {
		h := Hook{Point: core.PreToolUse, Matcher: c.matcher, If: c.condition, Command: "x"}
		if got := selectHooks([]Hook{h, h}, about(core.PreToolUse, c.tool, c.arguments)); len(got) != c.want {
			t.Errorf("%+v selected %d", c, len(got))
		}
	}
}

func TestAnEndingIsJudged(t *testing.T) {
	specific := func(members string) string { return `{"hookSpecificOutput":{` + members + `}}` }
	for _, c := range []struct {
		point        core.HookPoint
		exit         sandbox.Exit
		stdout, want string
	}{
		{core.PreToolUse, sandbox.Exit{}, "chatter", "pass [] 0"},
		{core.PreToolUse, sandbox.Exit{Status: 1}, "", "pass [] 1"},
		{core.PreToolUse, sandbox.Exit{Status: 2}, specific(`"permissionDecision":"allow"`), "block [why] 0"},
		{core.PreToolUse, sandbox.Exit{Status: 1}, specific(`"permissionDecision":"deny","permissionDecisionReason":"no"`), "block [no] 0"},
		{core.PreToolUse, sandbox.Exit{}, specific(`"updatedInput":{"command":"ls","description":"x"}`), "pass [] 0"},
		{core.PreToolUse, sandbox.Exit{}, specific(`"updatedInput":{"command":"ls -l"}`), "block [Make the call again"},
		{core.PreToolUse, sandbox.Exit{}, "{broken", "pass [] 1"},
		{core.PreToolUse, sandbox.Exit{Status: 143, TimedOut: true}, "", "pass [] 1"},
		{core.PreToolUse, sandbox.Exit{Status: 143, Killed: true}, "", "block ["},
		{core.PostToolUse, sandbox.Exit{}, specific(`"additionalContext":"more"`), "pass [more] 0"},
		{core.SessionStart, sandbox.Exit{}, "context\n", "pass [context] 0"},
		{core.SessionStart, sandbox.Exit{Status: 2}, "context", "pass [] 1"},
		{core.TurnEnd, sandbox.Exit{}, `{"decision":"block","reason":"more","systemMessage":"hi"}`, "block [more] 1"},
	} {
		c.exit.Started = true
		r := sandbox.Result{Exit: c.exit, Stdout: sandbox.Output{Head: c.stdout}, Output: sandbox.Output{Head: "why\n"}}
		v := interpretResult(Hook{Point: c.point, Command: "x"}, about(c.point, "bash", `{"command":"ls"}`), r)
		if got := fmt.Sprint(map[bool]string{true: "block ", false: "pass "}[v.Blocked], v.Words, len(v.Notes)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestFailuresBlockOnlyWithOnFailure(t *testing.T) {
	for name, r := range map[string]sandbox.Result{
		"status":       {Exit: sandbox.Exit{Status: 127}},
		"timeout":      {Exit: sandbox.Exit{Status: 143, TimedOut: true}},
		"invalid JSON": {Stdout: sandbox.Output{Head: `{"continue": "no"}`}},
		"allow":        {Exit: sandbox.Exit{Status: 1}, Stdout: sandbox.Output{Head: `{"hookSpecificOutput": {"permissionDecision": "allow"}}`}},
	} {
		r.Started = true
		for _, point := range []core.HookPoint{core.PreToolUse, core.UserPromptSubmit, core.PermissionRequest, core.PreCompact, core.TurnEnd} {
			for _, blockOnFailure := range []bool{false, true} {
				v := interpretResult(Hook{Point: point, BlockOnFailure: blockOnFailure}, about(point, "bash", `{}`), r)
				if expected := blockOnFailure && point != core.TurnEnd; v.Blocked != expected {
					t.Errorf("%s at %s, BlockOnFailure %t: blocked %t", name, point, blockOnFailure, v.Blocked)
				}
			}
		}
	}
}

func TestUpdatedToolOutputNeverFallsBackToTheOriginal(t *testing.T) {
	event := about(core.PostToolUse, "bash", `{"command":"ls"}`)
	event.Text = "original"
	interpret := func(value string) Verdict {
		stdout := sandbox.Output{Head: `{"hookSpecificOutput": {"updatedToolOutput": ` + value + `}}`}
		return interpretResult(Hook{Point: core.PostToolUse}, event, sandbox.Result{Started: true, Stdout: stdout})
	}
	for value, expected := range map[string]string{
		`"new"`: "new", `""`: "(no output)", `[{"type": "text", "text": "new"}]`: "new", `{"stdout": "new", "stderr": "error"}`: "new\nerror",
		`{"output": "new", "stdout": "original"}`: "new", `{"output": "original", "file": {"content": "new"}}`: "new",
		`{"other": 1}`: `{"other": 1}`, `{"stdout": "original"}`: "", `null`: "", `"unterminated`: withheldOutput,
	} {
		if actual := interpret(value).Output; actual != expected {
			t.Errorf("%s gives %q, expected %q", value, actual, expected)
		}
	}
	if actual := combine([]Verdict{interpret(`"a"`), interpret(`"b"`), {}}).Output; actual != withheldOutput {
		t.Errorf("two replacements give %q", actual)
	}
}
