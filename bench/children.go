package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

const projectFiles = 5000

// isolationCommand gives the proof only in a folder that has the project's last
// file, and in which no other agent has run it.
var isolationCommand = fmt.Sprintf("test -f %s && test ! -e mark && touch mark && %s", fileName("src", projectFiles-1), proofCommand)

// wide lifts the limit on children, and keeps a machine without overlays from
// measuring copies in their place.
var wide = []string{"--max-agents", "1000", "--fork", "overlay"}

func names(prefix string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(prefix, i))
	}
	return all
}

// delegate is one reply that starts isolated children and waits for them.
func (p program) delegate(children ...string) (calls []modeltest.Call) {
	type agentArguments struct {
		Description string `json:"description"`
		Prompt      string `json:"prompt"`
		Type        string `json:"subagent_type"`
		Background  bool   `json:"run_in_background"`
		Isolation   string `json:"isolation"`
	}
	for _, name := range children {
		if p.place == claude {
			calls = append(calls, modeltest.NewCall("Agent", agentArguments{name, task(name), "general-purpose", false, "worktree"}))
		} else {
			calls = append(calls, rig.Spawn(name, task(name)))
		}
	}
	if p.place == ours {
		calls = append(calls, rig.Wait(children...))
	}
	return calls
}

// fanOut has each of n children run a command in a workspace of its own. It
// returns when the root's last request arrived, with all their answers.
func (s *scene) fanOut(p program, n int, run func()) time.Time {
	children := names("c", n)
	j := s.play(leading(p.delegate(children...), calling(p.shell(isolationCommand))))
	run()
	for _, name := range children {
		j.did(name, 1, proof)
	}
	require(!exists(filepath.Join(s.Project, "mark")), "a child wrote in the project")
	return j.did(root, 1, finished)[1]
}

func (s *scene) fanOutTime(p program, n int, flags ...string) time.Duration {
	var began time.Time
	return s.fanOut(p, n, func() {
		began = time.Now()
		timed(p.command(task(root), flags...), finished)
	}).Sub(began)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// measureFanOut gives every run a new project, since Claude Code leaves its worktrees there.
func measureFanOut(b bench) {
	places := []int{ours}
	if b.peers != "" {
		places = append(places, claude)
	}
	var all sheet[time.Duration]
	for _, place := range slices.Repeat(places, b.rounds) {
		s := b.newScene(projectFiles)
		defer s.close()
		p := b.programs(s)[place]
		all.add(p.name, s.fanOutTime(p, 32))
	}
	show(ahead("32 isolated children on 5,000 files", 10, all[ours], all[claude:]...))
}

// measureCrowd takes memory in a run of its own, since sampling slows a run.
func measureCrowd(b bench) {
	s := b.newScene(projectFiles)
	defer s.close()
	var times sheet[time.Duration]
	var peaks sheet[size]
	sizes := []int{100, 1000}
	for _, n := range sizes {
		s.forget()
		p := s.harness()
		s.fanOut(p, n, func() { peaks.add(fmt.Sprint(n, " children"), peakMemory(p.command(task(root), wide...), finished)) })
	}
	for _, n := range slices.Repeat(sizes, b.rounds) {
		s.forget()
		times.add(fmt.Sprint(n, " children"), s.fanOutTime(s.harness(), n, wide...))
	}
	const measure = "1,000 children, each running a command"
	show(
		under(measure, 30*time.Second, times[1]), within(measure, linear, times[1], times[0]),
		under("peak memory, 1,000 children", 256*mib, peaks[1]), report("peak memory, 100 children", peaks[0]),
	)
	s.measureQueries(3 * b.rounds)
}

// measureQueries asks about the run of 1,000 children, first with no owner, and
// then while an owner waits for the model.
func (s *scene) measureQueries(rounds int) {
	var all sheet[time.Duration]
	ask := func(owner string, model script) {
		const where = " on that run, "
		all.add("`ls`"+where+owner, s.cli("c999", "ls"))
		all.add("`log`"+where+owner, s.cli(finished, "log"))
		all.add("`wait`"+where+owner, s.cli(finished, "wait", "c500"))
		j := s.play(model)
		all.add("`send`"+where+owner, s.cli("", "send", "c500", "Once more."))
		s.cli(finished, "wait", "c500")
		j.did("c500", 0, "Once more.")
	}
	for range rounds {
		ask("with no owner", answering) // the child's answer gives the root a turn
		s.awaitNoOwner()
	}
	s.play(stalling(root))
	s.cli("", "send", root, "Think it over.")
	for range rounds {
		ask("with an owner", stalling(root))
	}
	for _, one := range all {
		show(under(one.name, 30*time.Millisecond, one))
	}
}

// stalling never answers one agent.
func stalling(stalled string) script {
	return func(agent string, _ int, req *modeltest.Request) modeltest.Reply {
		if agent == stalled {
			<-req.Context.Done()
		}
		return rig.Answer(finished)
	}
}

// sleepers is a run whose children are each in `sleep`.
type sleepers struct {
	*rig.Process
	files agentFiles
	pids  []string
}

func (s *scene) startSleepers(n int) sleepers {
	s.forget()
	p := s.harness()
	s.play(leading(p.delegate(names("c", n)...), calling(p.shell("sleep 100"))))
	z := sleepers{Process: rig.Launch(p.command(task(root), wide...))}
	await("the children's sleep", func() bool {
		requireRunning(z.Process)
		z.pids = slices.DeleteFunc(tree(strconv.Itoa(z.PID())), func(pid string) bool { return !isSleep(pid) })
		return len(z.pids) == n
	})
	z.files = s.agentFiles()
	return z
}

func requireRunning(process *rig.Process) {
	select {
	case <-process.Done:
		check(fmt.Errorf("it ended early: %v", process.Wait()))
	default:
	}
}

// stopTime lasts until every agent's status.json says that it is settled.
func (z sleepers) stopTime(stop func()) time.Duration {
	took := clock(func() {
		stop()
		for _, agent := range append(names("c", len(z.pids)), root) {
			z.files.sees(agent+"/status.json", `"settled":true`)
		}
	})
	require(!slices.ContainsFunc(z.pids, isSleep), "a sleep outlived its agent")
	return took
}

func measureStop(b bench) {
	s := b.newScene(projectFiles)
	defer s.close()
	var all sheet[time.Duration]
	for range b.rounds {
		all.add("", s.startSleepers(100).stopTime(func() { s.cli("", "stop") }))
	}
	show(under("Stop of 100 sleeping children", 250*time.Millisecond, all[0]))
}
