package settings_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/settings"
)

const (
	claudeUser    = ".claude/settings.json"
	claudeProject = "project/.claude/settings.json"
	claudeLocal   = "project/.claude/settings.local.json"
)

func (f folder) writeFile(name, text string) {
	f.t.Helper()
	name = filepath.Join(f.path, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) trustProject() {
	f.t.Helper()
	if err := f.load("project").Trust(); err != nil {
		f.t.Fatal(err)
	}
}

// listGuards returns the rules and the hook commands of a new run in project.
func (f folder) listGuards(project string) string {
	var guards []string
	effective := f.load(project).Under(settings.Settings{})
	for _, rule := range effective.Permissions {
		guards = append(guards, fmt.Sprintf("%s %s", rule.Decision, rule.Text))
	}
	for _, h := range effective.Hooks {
		guards = append(guards, "hook "+h.Command)
	}
	return strings.Join(guards, ", ")
}

func (f folder) expectGuards(project, expected string) {
	f.t.Helper()
	if actual := f.listGuards(project); actual != expected {
		f.t.Errorf("in force: %s\nexpected: %s", actual, expected)
	}
}

func TestUntrustedProjectSettingsOnlyTighten(t *testing.T) {
	const users = `{"model": "openai/a", "max_tokens": 100, "max_time": "1h", "fork": "overlay", "context_window": 1000}`
	base := settings.Settings{Model: "openai/a", MaxTokens: 100, MaxTime: new(core.Millis(3_600_000)), Fork: "overlay", ContextWindow: 1000}
	for _, member := range []string{
		`"model": "openai/b"`, `"max_tokens": 101`, `"max_time": "0"`, `"max_time": "2h"`, `"fork": "copy"`, `"context_window": 1001`,
		`"max_steps": 501`, `"max_agents": 101`, `"max_depth": 4`, `"max_parallel": 17`, `"approve": "all"`, `"permissions": {"allow": ["Outside"]}`,
	} {
		f := newFolder(t, map[string]string{user: users, ours: "{" + member + "}"})
		files := f.load("project")
		if diff := cmp.Diff(base, files.Under(settings.Settings{})); diff != "" || !strings.Contains(fmt.Sprint(files.Remarks(base)), "harness trust") {
			t.Errorf("untrusted %s: remarks %q, %s", member, files.Remarks(base), diff)
		}
		if f.trustProject(); cmp.Equal(base, f.load("project").Under(settings.Settings{})) {
			t.Errorf("trusted %s has no effect", member)
		}
	}
	files := newFolder(t, map[string]string{user: users, ours: `{"max_tokens": 99, "max_time": "1m", "max_depth": 0, "max_steps": 7}`}).load("project")
	base.MaxTokens, base.MaxTime, base.MaxDepth, base.MaxSteps = 99, new(core.Millis(60_000)), new(0), 7
	if diff := cmp.Diff(base, files.Under(settings.Settings{})); diff != "" || len(files.Requests) > 0 {
		t.Errorf("lower limits: requests %v, %s", files.Requests, diff)
	}
}

func TestOnlyAllowRulesAndHooksOfAProjectNeedTrust(t *testing.T) {
	local := `{"permissions": {"ask": ["Edit"], "allow": [%s]}, "hooks": {` + on("PreToolUse", "", "local") + `}}`
	f := newFolder(t, map[string]string{
		claudeUser:    `{"permissions": {"allow": ["Bash(ls)"]}, "hooks": {` + on("PreToolUse", "", "user") + `}}`,
		claudeProject: `{"permissions": {"deny": ["Read(.env)"]}}`,
		claudeLocal:   fmt.Sprintf(local, `"Bash(a)"`),
	})
	f.expectGuards("project", "allow Bash(ls), deny Read(.env), ask Edit, hook user")
	f.trustProject()
	f.writeFile(claudeLocal, fmt.Sprintf(local, `"Bash(a)", "Bash(b)"`)) // as Claude Code does
	f.expectGuards("project", "allow Bash(ls), deny Read(.env), allow Bash(a), ask Edit, hook user, hook local")
	f.writeFile(claudeLocal, `{"disableAllHooks": true}`)
	f.expectGuards("project", "allow Bash(ls), deny Read(.env), hook user")
	f.expectGuards(".", "") // the user's file is inside this project
}

func TestLocalSettingsOfTheMainCheckoutApply(t *testing.T) {
	f := newFolder(t, map[string]string{claudeLocal: `{"permissions": {"deny": ["Bash"]}}`, "project/.git/worktrees/w/HEAD": "", "project/sub/a": ""})
	f.writeFile("worktree/.git", "gitdir: "+f.path+"/project/.git/worktrees/w\n")
	f.expectGuards("project/sub", "deny Bash")
	f.expectGuards("worktree", "deny Bash")
}

func TestTrustRecordOfTheFirstReleaseStaysValid(t *testing.T) {
	shared, own := hooks(on("Stop", "", "shared")), `{"model": "openai/b", "max_steps": 900, "env": ["KEY"]}`
	f := newFolder(t, map[string]string{claudeProject: shared, ours: own, claudeLocal: hooks(on("Stop", "", "local"))})
	digest := sha256.Sum256(fmt.Appendf(nil, `%q %q {}%q %q {"env":["KEY"]}`, filepath.Join(f.path, claudeProject), shared, filepath.Join(f.path, ours), own))
	f.writeFile("state/trust/"+filepath.Base(home.Project{Path: f.path + "/project"}.Dir()), fmt.Sprintf("%x\n", digest))
	f.expectGuards("project", "hook shared") // that release did not show the local file
	if effective := f.load("project").Under(settings.Settings{}); effective.Model != "openai/b" || effective.MaxSteps != 900 || len(effective.Access.Env) != 1 {
		t.Errorf("effective settings: %+v", effective)
	}
}

func TestEachUnusableGuardIsNamedAndTheOthersStayInForce(t *testing.T) {
	f := newFolder(t, map[string]string{".codex/hooks.json": "{}", ".codex/rules/a.rules": `prefix_rule(pattern=["rm"], decision="forbidden")`, claudeUser: `{
		"permissions": {"deny": ["Bash(rm", 7, "Write(a)", "WebFetch", "Bash(rm *)"], "allow": ["WebSearch", "Outside"], "defaultMode": "plan"},
		"sandbox": {"allowUnsandboxedCommands": false, "filesystem": {"denyRead": ["/etc/x", "y"]}, "network": {"deniedDomains": ["example.com"]}},
		"hooks": {"PreToolUse": [
			{"matcher": "(", "hooks": [{"command": "a"}]},
			{"matcher": "^(?!Read)", "hooks": [{"command": "b", "timeout": "1"}, {"type": "http"}, {"command": "kept"}]}]}}`})
	f.expectGuards("project", "deny Bash(rm *), deny Read(//etc/x), deny Read(/y), deny Outside, hook kept")
	remarks := f.load("project").Remarks(settings.Settings{})
	names := []string{
		"/deny/1 must be a string", `"Bash(rm"`, `"Write(a)"`, `"WebFetch"`, ":5: the matcher", ":6: /hooks/PreToolUse/1/hooks/0/timeout must be a number",
		`"http"`, "sandbox.network", "defaultMode", "hooks.json", "a.rules",
	}
	for _, name := range names {
		if !strings.Contains(strings.Join(remarks, "\n"), name) {
			t.Errorf("no remark names %s: %q", name, remarks)
		}
	}
}
