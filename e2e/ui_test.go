package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// screenPatience only keeps a broken test from hanging.
const screenPatience = 90 * time.Second

// terminal is a tmux server of a test's own, with the UI in its one pane.
type terminal struct {
	scene
	sockets string
}

func newTerminal(t *testing.T, respond func(*modeltest.Request) modeltest.Reply) terminal {
	t.Helper()
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("tmux is not installed, so the terminal UI is not tested")
	}
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: respond})
	sockets, err := os.MkdirTemp("/tmp", "ui-") // a socket's path must be short
	s.must(err)
	u := terminal{s, sockets}
	t.Cleanup(func() {
		_ = u.command("kill-server").Run()
		_ = os.RemoveAll(sockets)
		runs, err := home.Project{Path: s.Project, Home: s.State}.Runs()
		s.must(err)
		for _, run := range runs {
			s.Run("stop", "--run", run.ID)
			u.await("the owner's exit", func() bool { return !run.Owned() })
		}
	})
	return u
}

func (u terminal) command(args ...string) *exec.Cmd {
	cmd := u.Command("tmux", append([]string{"-u", "-L", "ui", "-f", os.DevNull}, args...)...)
	cmd.Env = append(slices.Clip(cmd.Env), "TMUX_TMPDIR="+u.sockets, "SHELL=/bin/sh")
	return cmd
}

func (u terminal) tmux(args ...string) string {
	u.t.Helper()
	out, err := u.command(args...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

// open starts the UI at 80x24. When it exits, its status is shown, and Enter
// starts it again.
func (u terminal) open(args ...string) {
	u.t.Helper()
	const loop = `while :; do "$@"; echo "exit status $?"; read -r _ || exit; printf '\033[2J\033[H'; done`
	u.tmux(append([]string{"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", loop, "sh", u.Bin}, args...)...)
	u.sees("enter send")
}

func (u terminal) screen() string { return u.tmux("capture-pane", "-p") }

func (u terminal) press(keys ...string) { u.tmux(append([]string{"send-keys"}, keys...)...) }

func (u terminal) enter(text string) {
	u.press("-l", text)
	u.press("Enter")
}

func (u terminal) await(what string, done func() bool) {
	u.t.Helper()
	for deadline := time.Now().Add(screenPatience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			screen, _ := u.command("capture-pane", "-p").Output()
			u.t.Fatalf("waited in vain for %s; the screen is:\n%s", what, screen)
		}
	}
}

// sees waits until the screen matches all of the patterns at once.
func (u terminal) sees(patterns ...string) {
	u.t.Helper()
	u.await(fmt.Sprintf("%q", patterns), func() bool {
		screen := u.screen()
		return !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile("(?m)" + p).MatchString(screen) })
	})
}

func (u terminal) seesTimes(n int, pattern string) {
	u.t.Helper()
	re := regexp.MustCompile(pattern)
	u.await(fmt.Sprintf("%d of %q", n, pattern), func() bool { return len(re.FindAllString(u.screen(), -1)) == n })
}

func (u terminal) resize(columns, rows int) {
	u.tmux("resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows))
}

// unfinished is a reply that streams its text and never ends.
func unfinished(text string) modeltest.Reply {
	return modeltest.Reply{Text: text, Fault: modeltest.Fault{Stream: modeltest.Stall}}
}

func TestUIFollowsFiftyStreamsThroughResizeAndStop(t *testing.T) {
	var spawns []modeltest.Call
	for i := range 50 {
		spawns = append(spawns, rig.Spawn(fmt.Sprintf("c%02d", i), "count"))
	}
	root := rig.Steps(map[string][]modeltest.Reply{"root": {rig.Calls(spawns...), unfinished("All fifty are at work")}})
	u := newTerminal(t, func(req *modeltest.Request) modeltest.Reply {
		if req.Agent == "root" {
			return root(req)
		}
		return unfinished("\x1b]0;title\a\x1b[2J words of " + req.Agent)
	})
	u.open("--max-parallel", "64")
	u.enter("fan out")
	u.sees(`51 agents, 51 running`, `^  All fifty are at work +│`, `c00 +running`, `words of c00`, `0 above, \d+ below`)

	u.resize(150, 110)
	u.seesTimes(50, `writing: .*words of c\d\d`)
	u.press("Tab", "End")
	u.sees(`^  ␛\]0;title␇ words of c49 +│`, `to c49 · thinking`)
	u.resize(40, 10)
	u.sees(`^> +c49 +running`)
	u.resize(80, 24)
	u.sees(`│> +c49 +running`, `\d+ above, 0 below`)

	u.press("Escape")
	u.sees(`c49 +interrupted`, `51 agents, 50 running`)
	u.press("Home", "Enter")
	u.sees(`to root`, `enter send`)
	u.press("Escape")
	u.sees(`51 agents, 0 running`, `Stopped root`)
	if listing := u.exits(0, "ls").Stdout; strings.Count(listing, "interrupted") != 51 {
		t.Errorf("not every agent is stopped:\n%s", listing)
	}
	u.press("C-d")
	u.sees(`Nothing is running`, `To come back: harness --run \S+`, `exit status 0`)
}

func TestUIMergesAndDiscards(t *testing.T) {
	u := newTerminal(t, rig.Steps(map[string][]modeltest.Reply{
		"agent-1": {rig.Calls(rig.Bash("echo kept >a.txt")), rig.Answer("wrote a")},
		"agent-2": {rig.Calls(rig.Bash("echo dropped >b.txt")), rig.Answer("wrote b")},
	}))
	u.must(u.Write("a.txt", "old\n"))
	u.must(u.Commit())
	u.open("--approve", "all")
	u.enter("/delegate write a")
	u.sees(`agent-1 +answered`)
	u.enter("/delegate write b")
	u.sees(`agent-2 +answered`, `0 running`)

	u.press("Tab", "Down", "d")
	u.sees(`Changes of agent-1`, `^-old`, `^\+kept`)
	painted := u.tmux("capture-pane", "-p", "-e")
	u.contains("the diff", painted, "\x1b[31m-old")
	u.contains("the diff", painted, "\x1b[32m+kept")
	u.press("m")
	u.sees(`Merged agent-1`)

	u.press("Down", "x")
	u.sees(`Discard the changes of agent-2`)
	u.press("n", "d")
	u.sees(`Changes of agent-2`, `^\+dropped`)
	u.press("x", "y")
	u.sees(`Discarded agent-2`, `agent-2 +archived`)
	if a, b := u.Read("a.txt"), u.Read("b.txt"); a != "kept\n" || b != "" {
		t.Errorf("the project has a.txt %q and b.txt %q", a, b)
	}
}

func TestUIPreviewsAnUndoBeforeItIsCarriedOut(t *testing.T) {
	u := newTerminal(t, rig.Steps(map[string][]modeltest.Reply{"root": {rig.Calls(rig.Bash("echo 1 >made.txt")), rig.Answer("made it")}}))
	u.open("--approve", "all")
	u.enter("make a file")
	u.sees(`made it`, `0 running`)
	u.enter("/undo")
	u.sees(`To go ahead, type: /undo yes`, `deleted +made.txt`)
	u.contains("the file after the preview", u.Read("made.txt"), "1")
	u.enter("/undo yes")
	u.await("the file is removed", func() bool { return u.Read("made.txt") == "" })
	u.enter("/redo")
	u.await("the file is back", func() bool { return u.Read("made.txt") == "1\n" })
}

func TestUIAnswersAChildsApprovals(t *testing.T) {
	long := strings.Repeat("true\n", 30) + "echo the last line"
	u := newTerminal(t, rig.Steps(map[string][]modeltest.Reply{
		"agent-1": {rig.Calls(rig.Bash("echo no >denied")), rig.Calls(rig.Bash(long)), rig.Answer("finished")},
	}))
	u.Env = append(u.Env, "NO_COLOR=please")
	u.open("--approve", "ask")
	u.enter("/delegate try")
	u.sees(`agent-1 asks to run`, `bash echo no >denied`, `ctrl\+y allow`)
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*[349][0-8]`).FindString(u.tmux("capture-pane", "-p", "-e")); colour != "" {
		t.Errorf("with NO_COLOR, the screen has %q", colour)
	}
	u.press("y", "C-n")
	u.sees(`there is more`, `^> y$`)
	u.press("C-y")
	u.sees(`ctrl\+y read on`)
	u.press("End")
	u.sees(`echo the last line`, `ctrl\+y allow`)
	u.press("C-y")
	u.sees(`agent-1 +answered`)
	u.contains("the transcript", u.exits(0, "log", "agent-1").Stdout, "\n    the last line")
	if patch := u.exits(0, "diff", "agent-1").Stdout; patch != "" {
		t.Errorf("the denied command ran:\n%s", patch)
	}
}

func TestUIKeepsRefusedTextAndMakesNoRun(t *testing.T) {
	u := newTerminal(t, rig.Steps(nil))
	u.Env = slices.DeleteFunc(u.Env, func(v string) bool { return strings.Contains(v, "_API_KEY=") || strings.HasPrefix(v, "HARNESS_MODEL=") })
	u.open()
	u.enter("/compact")
	u.sees(`Nothing has started yet`)
	u.press("one", "C-j", "two", "Enter")
	u.sees(`no model: set ANTHROPIC_API_KEY`, `^> one\n  two$`)
	u.press("C-c")
	u.sees(`^>$`)
	u.press("C-c")
	u.sees(`exit status 0`)
	if runs := u.exits(0, "runs", "--json").Stdout; runs != "[]\n" {
		t.Errorf("there are runs: %s", runs)
	}
}

func TestUIConversesLeavesAndComesBack(t *testing.T) {
	release := make(chan struct{})
	u := newTerminal(t, func(req *modeltest.Request) modeltest.Reply {
		if req.Summary {
			return rig.Answer("the gist")
		}
		text := req.Rows[len(req.Rows)-1].Text
		if text == "take your time" {
			select {
			case <-release:
			case <-req.Context.Done():
			}
		}
		return rig.Answer(fmt.Sprintf("heard %q as row %d", text, len(req.Rows)))
	})
	u.open("--approve", "all")
	u.tmux("set-buffer", "/a/path\n\tindented")
	u.tmux("paste-buffer", "-p")
	u.sees(`^> /a/path\n +indented$`)
	u.press("Enter")
	u.sees(`heard "/a/path\\n\\tindented" as row 1`, `to root · answered`)
	u.press("Up", "Enter")
	u.sees(`indented" as row 3`, `to root · answered`)
	u.enter("/compact")
	u.sees(`Compacted root`, `more lines \(ctrl\+o\)`)
	u.press("C-o")
	u.sees(`the gist`)
	u.enter("/reset")
	u.sees(`Reset root`, `─ reset: nothing above`)
	u.enter("/pause")
	u.sees(`root is paused`)
	u.enter("take your time")
	u.sees(`1 input waiting`, `Held: `)
	u.enter("/resume")
	u.sees(`to root · thinking`)

	u.enter("/quit")
	u.sees(`Work goes on in the background`, `exit status 0`)
	u.press("Enter")
	u.sees(`^> take your time`, `to root · thinking`)
	close(release)
	u.sees(`heard "take your time" as row 1`)
	u.enter("/help")
	u.sees(`/delegate TASK`, `esc close`)
}

func TestUIAttachesToARunAndOutlivesItsOwner(t *testing.T) {
	asked := make(chan struct{})
	u := newTerminal(t, func(req *modeltest.Request) modeltest.Reply {
		if req.Number > 0 {
			return rig.Answer("recovered")
		}
		close(asked)
		return unfinished("cut off")
	})
	owner := u.Start("run", "--approve", "all", "a long job")
	defer owner.Kill()
	select {
	case <-asked:
	case <-owner.Done:
		t.Fatal(owner.Wait())
	}
	u.open()
	u.sees(`^> a long job`, `to root · thinking`)
	owner.Kill()
	u.sees(`owner ended while work was unfinished`, `Nothing is running. /resume goes on`)
	u.enter("/resume")
	u.sees(`^  recovered`, `root +answered`)
}

func TestBareCommandWithoutATerminalPrintsHelp(t *testing.T) {
	s := newScene(t, modeltest.Config{Respond: rig.Steps(nil)})
	s.contains("stdout", s.exits(0).Stdout, "Usage:")
}

func TestUIAllowsAlwaysAndDeniesWithAReason(t *testing.T) {
	u := newTerminal(t, rig.Steps(map[string][]modeltest.Reply{"root": newApprovalScript()}))
	u.open("--approve", "ask")
	u.enter("go")
	u.sees(`saves for this project: Bash\(pwd\)`, `ctrl\+g always`)
	u.press("C-g")
	u.sees(`^!!!!!!!!!!`, `ctrl\+y allow OUTSIDE the sandbox`)
	u.enter("/deny " + denialReason)
	u.sees(`root +answered`)
	u.expectAlwaysAndReason("root")
}
