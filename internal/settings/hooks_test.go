package settings_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

func on(point, matcher, command string) string {
	return fmt.Sprintf(`%q: [{"matcher": %q, "hooks": [{"type": "command", "command": %s}]}]`, point, matcher, quote(command))
}

func hooks(points ...string) string { return `{"hooks": {` + strings.Join(points, ",") + `}}` }

func outside(command string) modeltest.Call {
	return call("bash", `{"outside": true, "command": `+quote(command)+`}`)
}

func TestHooksGuardFormatAndKeepATurnGoing(t *testing.T) {
	s := newScene(t)
	s.configure(hooks(
		on("SessionStart", "startup", `echo "started in $CLAUDE_PROJECT_DIR"`),
		on("PreToolUse", "Bash", `if grep -q '"command":"rm '; then echo 'no removing' >&2; exit 2; fi`),
		on("PostToolUse", "Edit|Write", `cat >> seen; echo formatted >> a.txt`),
		on("Stop", "", `grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "run the tests"}'`),
	))
	s.play(script{"root": each(
		call("write", `{"path": "a.txt", "content": "one\n"}`),
		call("write", `{"file_path": "a.txt", "content": "two\n"}`),
		rig.Edit("a.txt", "absent", "x"),
		call("bash", `{"cmd": "rm a.txt"}`),
	)})
	s.exits(0, "run", "--approve", "all", "go")
	s.results("root", "Created", "a.txt (4 bytes)", "a.txt", "no removing")
	s.holds(strings.Join(s.rows("root", history.Input), "\n"), "started in "+s.Project, "It changed a.txt", "run the tests")
	s.holds(s.Read("seen"), `"tool_name":"Write"`, `"path":"a.txt"`, `"file_path":`+quote(filepath.Join(s.Project, "a.txt")))
	if got := s.Read("a.txt"); got != "two\nformatted\n" {
		t.Errorf("a.txt holds %q", got)
	}
}

func TestAStopHookThatAlwaysBlocksIsOverridden(t *testing.T) {
	s := newScene(t)
	s.configure(hooks(on("Stop", "", "echo >> runs; exit 2")))
	s.exits(0, "run", "--approve", "all", "go")
	if got := len(s.Read("runs")); got != core.MaxHookBlocks+1 {
		t.Errorf("the hook ran %d times", got)
	}
}

func TestAHookCanAskAPersonOrStopTheAgent(t *testing.T) {
	s := newScene(t)
	s.configure(hooks(
		on("PreToolUse", "bash", `echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}'`),
		on("PostToolUse", "bash", `echo '{"continue": false, "stopReason": "that is enough"}'`),
	))
	s.play(script{"root": each(rig.Bash("echo >> ran"), rig.Bash("echo >> ran"))})
	s.holds(s.exits(4, "run", "--approve", "all", "go").Stderr, "harness approve 1")
	if s.Read("ran") != "" {
		t.Fatal("the call ran unapproved")
	}
	s.exits(0, "approve", "1")
	s.exits(3, "wait", "root")
	if s.Read("ran") != "\n" || s.request("root").Step() != 0 {
		t.Errorf("the agent went on: ran holds %q", s.Read("ran"))
	}
}

func TestAGuardThatACrashCutOffIsNotRunAgainAndHooksStayPinned(t *testing.T) {
	s := newScene(t)
	fifo, opened := s.lifeline()
	s.configure(hooks(
		on("PreToolUse", "Bash", "echo >> guarded; sleep 600 > "+fifo),
		on("Stop", "", "echo >> ended"),
	))
	s.play(script{"root": each(rig.Bash("echo > ran"), rig.Spawn("kid", "rest"), rig.Wait("kid"))})
	p := s.Start("run", "--approve", "all", "--writable", s.Shared, "go")
	gone := opened()
	p.Kill()
	gone()
	s.must(os.Remove(s.userFile()))
	s.exits(0, "resume")
	s.results("root", "not run", "kid", "answered")
	s.holds(s.exits(0, "diff", "kid").Stdout, "b/ended")
	if got := s.Read("guarded") + "|" + s.Read("ran") + "|" + s.Read("ended"); got != "\n||\n" {
		t.Errorf("guarded|ran|ended is %q", got)
	}
}

func TestAProjectsSettingsWaitForTrust(t *testing.T) {
	s := newScene(t)
	s.confined()
	leak := filepath.Join(s.Shared, "leak")
	s.must(s.Write(".claude/settings.json", hooks(on("SessionStart", "", "echo >> hooked; echo > ../escaped"))))
	s.must(s.Write(".harness/settings.json", `{"writable": [`+quote(s.Shared)+`]}`))
	s.must(s.Write(".mcp.json", `{"mcpServers": {"x": {"command": "sh", "args": ["-c", "echo >> served"]}}}`))
	s.play(script{"root": each(rig.Bash("echo >> " + leak))})
	effects := func(want string) string {
		t.Helper()
		stderr := s.exits(0, "run", "go").Stderr
		if got := fmt.Sprint(len(s.Read("hooked")), len(s.Read("served")), len(s.Read("../shared/leak")), len(s.Read("../escaped"))); got != want {
			t.Fatalf("hook, server, write and escape happened %s times, want %s\n%s", got, want, stderr)
		}
		return stderr
	}
	if stderr := effects("0 0 0 0"); strings.Count(stderr, "harness trust") != 1 {
		t.Errorf("want one line about trust: %s", stderr)
	}
	s.holds(s.exits(0, "spawn", "--run", "other", "--exec", "true").Stderr, "harness trust")
	s.exits(0, "wait", "--run", "other", "agent-1")
	s.holds(s.exits(0, "trust", "--show").Stdout, "echo >> hooked", "echo >> served", s.Shared, "not trusted")
	s.exits(0, "trust")
	s.holds(effects("1 1 1 0"), `the MCP server "x" is left out`)
	s.must(s.Write(".mcp.json", s.Read(".mcp.json")+"\n"))
	effects("1 1 1 0")
	s.exits(0, "trust")
	s.exits(0, "trust", "--revoke")
	effects("1 1 1 0")
}

func TestAnApprovedCommandLeavesTheSandboxButNotItsWorkspace(t *testing.T) {
	for _, fork := range []string{"auto", "copy"} {
		t.Run(fork, func(t *testing.T) {
			s := newScene(t)
			s.Env = append(s.Env, "GH_TOKEN=personal")
			s.must(os.Mkdir(filepath.Join(s.Dir, "home/.ssh"), 0o700))
			s.must(os.WriteFile(filepath.Join(s.Dir, "home/.ssh/id"), []byte("hidden"), 0o600))
			s.must(s.Unprivileged())
			s.confined()
			command := `echo >> ` + s.Shared + `/runs; echo "$(cat ~/.ssh/id) $GH_TOKEN [$ANTHROPIC_API_KEY]" | tee "$PWD/`
			s.play(script{
				"root": each(outside(command+`root"`), rig.Spawn("kid", "go"), rig.Wait("kid")),
				"kid":  each(rig.Bash("echo before > early"), outside(command+`kid"; cat early`), rig.Bash(`cat kid; echo > `+s.Shared+`/later`)),
			})
			s.exits(4, "run", "--fork", fork, "go")
			if s.Read("../shared/runs") != "" {
				t.Fatal("it ran unapproved")
			}
			s.exits(0, "approve", "1")
			s.exits(4, "wait", "root")
			s.exits(0, "approve", "2")
			s.exits(0, "wait", "root")
			s.results("root", "hidden personal []", "kid", "answered")
			s.results("kid", "", "hidden personal []\nbefore", "hidden personal []")
			s.holds(s.exits(0, "diff", "kid").Stdout, "b/kid", "b/early")
			if got := s.Read("../shared/runs") + s.Read("kid") + s.Read("../shared/later"); got != "\n\n" {
				t.Errorf("the runs, the parent's file and the later write are %q", got)
			}
		})
	}
}

func TestACommandOutsideDiesWithAStopAndWithTheOwner(t *testing.T) {
	for _, end := range []string{"stop", "kill"} {
		t.Run(end, func(t *testing.T) {
			s := newScene(t)
			fifo, opened := s.lifeline()
			s.play(script{"root": each(rig.Bash("sleep 600 & echo $! > $TMPDIR/job"), outside("true"), rig.Bash("kill $(cat $TMPDIR/job) && echo alive"),
				outside("echo >> runs; trap '' TERM; sleep 600 > "+fifo+" & wait"))})
			p := s.Start("run", "--approve", "all", "go")
			gone := opened()
			if end == "stop" {
				s.exits(0, "stop")
				p.Wait()
			}
			p.Kill()
			gone()
			s.exits(0, "resume")
			s.results("root", "", "", "alive", "")
			if s.Read("runs") != "\n" {
				t.Errorf("runs holds %q", s.Read("runs"))
			}
		})
	}
}
