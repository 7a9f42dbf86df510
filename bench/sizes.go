package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/harness/harness/internal/modeltest/rig"
)

// note keeps the time that one feature took.
type note func(feature string, took time.Duration)

// trial times features on an input of size n, in a new scene.
type trial struct {
	input string
	n     int
	run   func(s *scene, n int, note note)
}

// measure runs the trial at its size and at a tenth of it.
func (t trial) measure(b bench) {
	var tenth, whole sheet[time.Duration]
	once := func(n int, note note) {
		s := b.newScene(usualFiles)
		defer s.close()
		t.run(s, n, note)
	}
	for range b.rounds {
		once(t.n/10, tenth.add)
		once(t.n, whole.add)
	}
	for _, large := range whole {
		if measure := t.input + ": " + large.name; tenth.index(large.name) < 0 {
			show(report(measure, large))
		} else {
			show(within(measure, linear, large, tenth.of(large.name).as("a tenth:")))
		}
	}
}

// roomy keeps a large context from being compacted.
var roomy = []string{"--context-window", "1000000"}

func tryContext(s *scene, tokens int, note note) {
	const line, ending = "A line of the task, which is ten tokens\n", "That is the whole task."
	text := strings.Repeat(line, tokens/10) + ending
	heard := func(j *job, agent string, steps int) []time.Time {
		return j.did(agent, steps, strings.ReplaceAll(text, "\n", `\n`))
	}

	j, run := s.play(trueSteps(s.harness(), steps)), s.harness().command("-", roomy...)
	run.Stdin = strings.NewReader(text)
	began := time.Now()
	timed(run, finished)
	note("`run -`, to the first request", heard(j, root, steps+2)[0].Sub(began))
	note("one step", pace(j.stepsDone(steps)))
	s.tryReading(ending, note)

	files, mcp := s.agentFiles(), s.connectMCP()
	j = s.play(stalling(root))
	s.cli("", "send", root, "Keep an owner.")
	note("`request.md`, to its result", clock(func() {
		files.drop("filed/request.md", text)
		files.sees("filed/results/1.json", finished)
	}))
	heard(j, "filed", 0)
	note("MCP `spawn` and `wait`", mcp.call("called", "spawn", map[string]string{"name": "called", "task": text})+
		mcp.call(finished, "wait", map[string][]string{"agents": {"called"}}))
	heard(j, "called", 0)
	note("`compact`", s.cli("", "compact", "called"))
	files.sees("called/history.jsonl", summary)
	note("`reset`", s.cli("", "reset", "filed"))
	files.sees("filed/archive.jsonl", ending)

	ui, _ := s.openUI("filed")
	ui.enter("to filed", "/follow filed")
	pasted := filepath.Join(s.Dir, "pasted")
	check(os.WriteFile(pasted, []byte(text), 0o600))
	ui.tmux("load-buffer", pasted)
	note("UI, paste and send", clock(func() {
		ui.tmux("paste-buffer", "-p", ";", "send-keys", "Enter")
		files.sees("filed/results/2.json", finished)
	}))
	heard(j, "filed", 1)

	s.endRuns()
	j = s.play(answering)
	note("ACP prompt", s.connectACP(roomy...).prompt(s, text))
	heard(j, root, 0)
}

// tryReading goes through each way to read a finished run, whose root heard a text.
func (s *scene) tryReading(text string, note note) {
	note("`ls`", s.cli("answered", "ls"))
	note("`runs`", s.cli(s.runID(), "runs"))
	note("`log`", s.cli(text, "log"))
	note("`history verify`", s.cli("", "history", "verify"))
	note("MCP `log`", s.connectMCP().call(finished, "log", map[string]string{"agent": root}))
	note("ACP load", s.connectACP().load(s, finished))
	_, took := s.openUI(finished)
	note("UI, open", took)
	s.endRuns()

	j, began := s.play(answering), time.Now()
	s.carryOn(s.harness(), "Carry on.")
	note("`send` with no owner, to the request", j.did(root, 0, text)[0].Sub(began))
}

func tryMessages(s *scene, n int, note note) {
	p := s.drive(stalling("busy"), roomy...)
	messages, files := names("Message ", n), s.agentFiles()
	note("inbox files, until all are counted", clock(func() {
		for i, message := range messages {
			files.drop(fmt.Sprintf("root/inbox/%05d.md", i), message)
		}
		files.sees("root/status.json", fmt.Sprintf(`"inputs":%d,`, 1+n))
	}))
	note("one more `send`", s.cli("", "send", root, "One more."))
	took, req := p.try(rig.Bash("true"))
	holds(string(req.Body), slices.Concat(messages[:1], messages[n-1:], []string{"One more."})...)
	require(strings.Count(string(req.Body), "Message ") >= n, "some messages did not reach the model")
	note("the step that delivers them", took)

	mcp := s.connectMCP()
	mcp.call("busy", "spawn", map[string]string{"name": "busy", "task": task("busy")})
	note("MCP `send` of each", clock(func() {
		for _, message := range messages {
			mcp.call("busy", "send", map[string]string{"agent": "busy", "message": message})
		}
		files.sees("busy/status.json", fmt.Sprintf(`"inputs":%d,`, 1+n))
	}))
	note("MCP `archive` with all unread", mcp.call("busy", "archive", map[string]string{"agent": "busy"}))
	p.finish()
	s.tryReading(messages[n-1], note)
}

func tryControls(s *scene, n int, note note) {
	for _, control := range []string{"stop", "interrupt", "cancel", "archive"} {
		note("`"+control+"`", s.startSleepers(n).stopTime(func() { s.cli("", control) }))
	}

	z := s.startSleepers(n)
	note("`pause`", s.cli("", "pause"))
	note("MCP `ls`", s.connectMCP().call("paused", "ls", map[string]string{}))
	note("`stop` in the control file", z.stopTime(func() { z.files.drop("root/control", "stop") }))

	z = s.startSleepers(n)
	ui, took := s.openUI(fmt.Sprint(n+1, " agents"))
	note("UI, open", took)
	note("UI, Esc", z.stopTime(func() { ui.press(" 0 running", "Escape") }))

	z = s.startSleepers(n)
	e, session := s.connectACP(), acp.SessionId(s.runID())
	e.load(s, "")
	note("ACP cancel", z.stopTime(func() { check(e.agent.Cancel(context.Background(), acp.CancelNotification{SessionId: session})) }))
}

// measureIdle watches a run whose children sleep, with a client of every kind attached.
func measureIdle(b bench) {
	const settling, watched = 3 * time.Second, 5 * time.Second
	s := b.newScene(usualFiles)
	defer s.close()
	var all sheet[time.Duration]
	for range b.rounds {
		z := s.startSleepers(10)
		ui, _ := s.openUI("11 agents")
		mcp, editor, follower := s.connectMCP(), s.connectACP(), s.Start("log", "-f")
		s.closeLater(func() { follower.Kill() })
		mcp.call("c9", "ls", map[string]string{})
		editor.load(s, "")
		processes := map[string][]string{
			"the owner and its helpers": tree(strconv.Itoa(z.PID())),
			"the UI":                    {ui.pid()},
			"`mcp`, `acp` and `log -f`": {strconv.Itoa(mcp.pid), strconv.Itoa(editor.pid), strconv.Itoa(follower.PID())},
		}
		time.Sleep(settling)
		before := map[string]time.Duration{}
		for name, pids := range processes {
			before[name] = cpuTime(pids)
			require(before[name] > 0, "/proc gives no CPU time for %s", name)
		}
		time.Sleep(watched)
		for _, name := range slices.Sorted(maps.Keys(processes)) {
			used := cpuTime(processes[name]) - before[name]
			require(used >= 0, "some of %s ended", name)
			all.add(name, used)
		}
	}
	for _, one := range all {
		show(report("CPU time in 5 idle seconds: "+one.name, one).judge("none", slices.Max(one.values) == 0))
	}
}
