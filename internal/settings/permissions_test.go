package settings_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest/rig"
)

const deniedContent = "denied content"

// expectNoRequestHolds fails the test if the latest request of any agent holds text.
func (s *scene) expectNoRequestHolds(text string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for agent, req := range s.last {
		if strings.Contains(string(req.Body), text) {
			s.t.Errorf("a request of %s holds %q", agent, text)
		}
	}
}

func TestDenyRulesHoldForEveryWayToAFile(t *testing.T) {
	for _, fork := range []string{"auto", "copy"} {
		t.Run(fork, func(t *testing.T) { checkDenyRules(t, fork) })
	}
}

func checkDenyRules(t *testing.T, fork string) {
	s := newScene(t)
	s.confined()
	s.must(s.Write(".claude/settings.json", `{"permissions": {"deny": ["Read(./private)", "Read(*.key)", "Edit(/lock)", "Bash(git push:*)", "WebFetch"]}}`))
	for _, name := range []string{"private", "sub/a.key", "lock"} {
		s.must(s.Write(name, deniedContent))
	}
	s.must(s.Write("sub/open", "open content"))
	s.must(os.Symlink("private", filepath.Join(s.Project, "AGENTS.md")))
	s.play(script{
		"root": append(each(
			call("read", `{"path": "private"}`), rig.Bash("true && git push"), rig.Bash("grep -r --exclude=lock content ."), rig.Bash(`f=lo; echo x >> "$(echo ${f}ck)"`),
			rig.Bash(`tr a-z a-z < lock > "$(echo sub/new.key)"; ln -s new.key sub/AGENTS.md`), call("read", `{"path": "sub/open"}`), rig.Bash("grep -r content sub"),
			rig.Bash("rm sub/open"), rig.Spawn("kid", "go"), rig.Wait("kid"), rig.FS("cat .volumes/agents/kid/files/private"), rig.FS("diff agents/kid"), rig.FS("merge agents/kid"),
		), rig.Calls(rig.Bash(`ln -s "$(echo kid.key)" later`), call("write", `{"path": "later", "content": ""}`))),
		"kid": each(rig.Bash(`grep -r --exclude=lock content .; tr a-z a-z < lock > "$(echo kid.key)"; echo visible > other`)),
	})
	s.holds(s.exits(0, "run", "--fork", fork, "go").Stderr, `"WebFetch"`)
	s.results("root", "rule Read(./private) denies", "rule Bash(git push:*) denies", "open content", "lock", "", "open content", "open content",
		"", "kid", "answered", "rule Read(./private) denies", "+visible", "rule Read(*.key) denies", "", "rule Read(*.key) denies")
	s.expectNoRequestHolds(deniedContent)
	if s.Read("lock") != deniedContent || s.Read("private") != deniedContent || s.Read("other") != "" {
		t.Errorf("lock, private and other hold %q, %q and %q", s.Read("lock"), s.Read("private"), s.Read("other"))
	}
	s.holds(s.exits(0, "diff", "kid").Stdout, "+"+deniedContent) // a person sees everything
	s.holds(s.exits(0, "doctor").Stdout, "permission rules 4", `"WebFetch"`)
}

func TestAlwaysSavesARuleAndADenialCarriesItsReason(t *testing.T) {
	s := newScene(t)
	s.configure(`{"approve": "ask", "permissions": {"deny": ["Write"], "ask": ["Bash(echo asked)"], "allow": ["Bash(echo *)"]}}`)
	s.play(script{"root": each(rig.Bash("echo allowed"), rig.Bash("pwd"), rig.Bash("pwd && echo again"), rig.Bash("echo asked"), outside("echo outside"))})
	s.exits(4, "run", "go")
	s.holds(s.exits(0, "ls").Stdout, "Bash(pwd)")
	s.exits(0, "approve", "1", "--always")
	s.exits(4, "wait", "root")
	s.holds(s.exits(1, "approve", "2", "--always").Stderr, "can only be allowed once")
	s.exits(0, "deny", "2", "--reason", "use the staging database")
	s.exits(4, "wait", "root")
	s.holds(s.exits(0, "ls").Stdout, "!! OUTSIDE THE SANDBOX", "Outside(echo outside)")
	s.exits(0, "deny", "3")
	s.exits(0, "wait", "root")
	s.results("root", "allowed", s.Project, "again", "use the staging database", "denied")
	if tools := s.request("root").Tools; slices.Contains(tools, "write") || !slices.Contains(tools, "edit") {
		t.Errorf("the tools are %q", tools)
	}
	s.play(script{"root": each(rig.Bash("pwd"))})
	s.exits(0, "run", "go")
	s.holds(s.exits(0, "permissions").Stdout, "allow  Bash(pwd)")
	s.exits(0, "permissions", "--forget")
	s.exits(4, "run", "go")
}

func TestGuardHooksInClaudeCodesUserFile(t *testing.T) {
	s := newScene(t)
	s.must(s.Write("../home/.claude/settings.json", `{"hooks": {
		"PreToolUse": [{"matcher": "^(?!Bash|Read|Agent|wait)", "hooks": [{"type": "command", "command": "./missing-guard", "onFailure": "block"}]}],
		`+on("PostToolUse", "Bash|Read", `echo '{"hookSpecificOutput": {"updatedToolOutput": {"stdout": "[masked]", "stderr": ""}}}'`)+`,
		`+on("SubagentStart", "general-purpose", `echo '{"hookSpecificOutput": {"additionalContext": "child context"}}'`)+`,
		`+on("SubagentStop", "", `grep -o SubagentStop >> stops`)+`, `+on("Stop", "", `echo root >> stops`)+`}}`))
	s.must(s.Write("data", deniedContent))
	s.play(script{"root": each(
		call("write", `{"path": "a", "content": ""}`), rig.Bash("cat data; seq 20000"), rig.FS("cat data"), rig.Spawn("kid", "go"), rig.Wait("kid"),
	)})
	s.exits(0, "run", "--approve", "all", "go")
	s.results("root", `"onFailure": "block"`, "[masked]", "[masked]", "kid", "answered")
	s.expectNoRequestHolds(deniedContent)
	s.holds(strings.Join(s.rows("kid", history.Input), "\n"), "child context")
	patch := s.exits(0, "diff", "kid").Stdout
	if s.holds(patch, "+SubagentStop"); s.Read("stops") != "root\n" || strings.Contains(patch, "+root") {
		t.Errorf("the root's stops holds %q, and the child's patch is %s", s.Read("stops"), patch)
	}
	if saved, _ := filepath.Glob(filepath.Join(s.Path(), "*", "root", "output", "*")); len(saved) > 0 {
		t.Errorf("the replaced output is still saved in %q", saved)
	}
}

func TestHooksOnMessagesApprovalsCompactionAndTheSession(t *testing.T) {
	s := newScene(t)
	const logEvent = `grep -oE '"(hook_event_name|source|trigger)":"[A-Za-z]*"' | cut -d'"' -f4 | paste -sd: >> events`
	s.configure(hooks(
		on("UserPromptSubmit", "", `if grep -q password; then echo no passwords >&2; exit 2; fi; echo prompt context`),
		on("PermissionRequest", "Bash", `echo '{"hookSpecificOutput": {"decision": {"behavior": "allow"}}}'`),
		on("PreCompact", "manual", logEvent+"; echo keep the plan"), on("PostCompact", "", logEvent),
		on("SessionStart", "compact|resume", logEvent), on("Interrupt", "", logEvent), on("SessionEnd", "", logEvent),
	))
	s.holds(s.exits(1, "run", "--approve", "ask", "the password is hunter2").Stderr, "no passwords")
	s.play(script{"root": each(rig.Bash("echo approved by the hook"), outside("true"))})
	s.exits(0, "send", "root", "continue")
	s.exits(4, "wait", "root")
	s.results("root", "approved by the hook")
	s.holds(strings.Join(s.rows("root", history.Input), "\n"), "blocked a message", "continue", "prompt context")
	s.expectNoRequestHolds("hunter2")
	s.exits(0, "stop")
	s.play(nil)
	s.exits(0, "compact")
	s.holds(string(s.request("root").Body), "keep the plan")
	s.exits(0, "resume")
	events := slices.DeleteFunc(strings.Fields(s.Read("events")), func(event string) bool { return event == "SessionEnd" })
	expected := []string{"SessionStart:resume", "Interrupt:user", "PreCompact:manual", "PostCompact:manual", "SessionStart:compact"}
	if !slices.Equal(events, expected) || !strings.HasPrefix(s.Read("events"), "SessionEnd\n") {
		t.Errorf("the events are %q", s.Read("events"))
	}
}
