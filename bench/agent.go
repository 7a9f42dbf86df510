package main

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harness/harness/internal/modeltest"
)

// compare measures every program in a small project, after one run that warms
// its home and the page cache.
func compare[Q quantity](b bench, measure func(*scene, program) Q) sheet[Q] {
	s := b.newScene(usualFiles)
	defer s.close()
	programs := b.programs(s)
	alternate(1, programs, s.startTime)
	return alternate(b.rounds, programs, func(p program) Q { return measure(s, p) })
}

func (s *scene) startTime(p program) time.Duration {
	j, cmd, began := s.play(answering), p.command(task(root)), time.Now()
	timed(cmd, finished)
	return j.did(root, 0, task(root))[0].Sub(began)
}

func measureStart(b bench) {
	const measure = "start to first request"
	all := compare(b, (*scene).startTime)
	show(ahead(measure, 10, all[ours], all[claude:]...), under(measure, 20*time.Millisecond, all[ours]))
}

const steps = 40

// trueSteps is so many `true`s, between two commands that prove that commands run.
func trueSteps(p program, n int) script {
	prove := []modeltest.Call{p.shell(proofCommand)}
	return calling(slices.Concat(prove, slices.Repeat([]modeltest.Call{p.shell("true")}, n), prove)...)
}

// stepsDone returns when the requests before and after each `true` arrived.
func (j *job) stepsDone(n int) []time.Time {
	arrivals := j.did(root, n+2)
	_, last := j.asked(root)
	holds(succeeded(last.Latest()), proof)
	return arrivals[1 : n+2]
}

// pace is the mean time from one request to the next.
func pace(arrivals []time.Time) time.Duration {
	gaps := len(arrivals) - 1
	return arrivals[gaps].Sub(arrivals[0]) / time.Duration(gaps)
}

func (s *scene) bashTime() time.Duration {
	path := s.Command("bash").Path
	return clock(func() {
		for range steps {
			check(s.Command(path, "-c", "true").Run())
		}
	}) / steps
}

func measureStep(b bench) {
	var bare sheet[time.Duration]
	all := compare(b, func(s *scene, p program) time.Duration {
		if p.place == ours {
			bare.add("bare bash", s.bashTime())
		}
		j := s.play(trueSteps(p, steps))
		timed(p.command(task(root)), finished)
		return pace(j.stepsDone(steps))
	})
	const measure = "one `bash true` step"
	if b.peers != "" {
		show(ahead(measure, 8, all[ours], all[claude], all[codex]), report(measure, all[ours], all[pi]))
	}
	show(within(measure, 2, all[ours], bare[0]), under(measure, 4*time.Millisecond, all[ours]))
}

func measureMemory(b bench) {
	all := compare(b, func(s *scene, p program) size {
		j := s.play(trueSteps(p, steps))
		peak := peakMemory(p.command(task(root)), finished)
		j.stepsDone(steps)
		return peak
	})
	const measure = "peak memory, one agent"
	show(ahead(measure, 5, all[ours], all[claude:]...), under(measure, 30*mib, all[ours]))
}

// measureLongRun uses a small window, so that compaction keeps the contexts of
// early and late steps alike, and only the run's age differs.
func measureLongRun(b bench) {
	const total, part = 3000, 500
	s := b.newScene(usualFiles)
	defer s.close()
	var all sheet[time.Duration]
	for range b.rounds {
		p := s.harness()
		j := s.play(trueSteps(p, total))
		timed(p.command(task(root), "--context-window", "20000", "--max-steps", strconv.Itoa(2*total)), finished)
		arrivals := j.stepsDone(total)
		_, last := j.asked(root)
		require(strings.Contains(string(last.Body), summary), "the long run was never compacted")
		all.add("among the first 500:", pace(arrivals[:part+1]))
		all.add("late", pace(arrivals[total-part:]))
	}
	show(within("a step among the last 500 of 3,000", flat, all[1], all[0]))
}
