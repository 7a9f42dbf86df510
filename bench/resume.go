package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

const historySize = 100_000_000

// transcripts matches the files of a conversation, under each program's home.
var transcripts = []string{
	ours:   "projects/*/runs/*/agents/root/*.jsonl",
	claude: ".claude/projects/*/*.jsonl",
	codex:  ".codex/sessions/*/*/*/*.jsonl",
	pi:     ".pi/agent/sessions/*/*.jsonl",
}

func (p program) historySize() (total int64) {
	home := os.DirFS(p.home)
	found := must(fs.Glob(home, transcripts[p.place]))
	require(len(found) == 1 || p.place == ours && len(found) > 0, "%d files match %s", len(found), transcripts[p.place])
	for _, name := range found {
		total += must(fs.Stat(home, name)).Size()
	}
	return total
}

// continuation sends a message to the latest conversation, from a new process.
func (p program) continuation(message string, flags ...string) *exec.Cmd {
	switch p.place {
	case ours:
		p.Args = []string{"send", root}
	case codex:
		p.Args = slices.Concat(p.Args, []string{"resume", "--last"})
	default:
		flags = append(flags, "--continue")
	}
	return p.command(message, flags...)
}

// carryOn runs a continuation to its end. `harness send` leaves the work to an
// owner in the background.
func (s *scene) carryOn(p program, message string) {
	timed(p.continuation(message))
	s.awaitNoOwner()
}

// compact has a program compact its conversation. pi has done so at the end of its turn.
func (s *scene) compact(p program) {
	s.play(answering)
	switch p.place {
	case ours:
		s.cli("", "compact")
		s.awaitNoOwner()
	case claude:
		timed(p.continuation("/compact"))
	case codex:
		timed(p.continuation("Go on.", "-c", "model_auto_compact_token_limit=100"))
	}
}

const filler = "These words belong to the old history. "

// age has a program write 100 MB of history itself, so that it is in the
// program's own format, with whatever indexes go with it.
func (s *scene) age(p program) {
	long := modeltest.Reply{Text: strings.Repeat(filler, historySize/10/len(filler)), Calls: []modeltest.Call{p.shell("true")}}
	s.startTime(p)
	for written := int64(0); written < historySize; {
		s.play(func(_ string, step int, _ *modeltest.Request) modeltest.Reply {
			if step == 0 {
				return long
			}
			return rig.Answer(finished)
		})
		s.carryOn(p, "Write more.")
		s.compact(p)
		before := written
		written = p.historySize()
		require(written > before, "the history does not grow")
	}
}

// resumeTime requires that the request holds the summary, and none of what it replaced.
func (s *scene) resumeTime(p program) time.Duration {
	message := fmt.Sprint("Carry on at ", time.Now().UnixNano())
	j, began := s.play(answering), time.Now()
	s.carryOn(p, message)
	arrivals := j.did(root, 0, summary, message)
	_, last := j.asked(root)
	require(!strings.Contains(string(last.Body), filler), "the request holds history that was compacted")
	return arrivals[0].Sub(began)
}

func measureResume(b bench) {
	s := b.newScene(usualFiles)
	defer s.close()
	programs := b.programs(s)
	alternate(1, programs, func(p program) time.Duration {
		s.age(p)
		return s.resumeTime(p)
	})
	syscall.Sync()
	all := alternate(b.rounds, programs, s.resumeTime)
	show(ahead("resume with 100 MB of compacted history", 10, all[ours], all[claude:]...))
}
