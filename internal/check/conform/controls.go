package conform

import (
	"syscall"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func controls() []scenario {
	return []scenario{
		{"archive-drains-and-freezes", archive},
		{"stop-outlasts-a-kill", stopThenKill},
		{"sigint-is-a-stop", interrupt},
		{"pause-holds-mail", pause},
	}
}

func archive(s *stage.Stage) {
	s.Script(stage.Script{"a": {rig.Calls(rig.Bash("echo partial > work; " + s.Gate() + "; echo late > work"))}})
	spawn(s, "a")
	command := s.Arrival()
	for range 2 {
		s.Exits(0, "archive", "a")
		s.Equal("the status", s.Status("a"), stage.Status{Agent: "a", State: "archived", Settled: true, Inputs: 1, Turns: 1})
	}
	command.Gone()
	s.Exits(1, "send", "a", "more")
	s.Exits(3, "wait", "a")
	s.Exits(0, "merge", "a")
	s.Equal("its merged work", s.Read("work"), "partial\n")
}

func stopThenKill(s *stage.Stage) {
	s.Hold("root", 0)
	owner := s.Begin(run()...)
	s.Arrival()
	s.Hold("a", 0)
	spawn(s, "a")
	request := s.Arrival()
	s.Exits(0, "stop", "a")
	owner.Kill()
	request.Gone()
	s.Exits(0, "send", "--auto", "a", "from a machine")
	s.Exits(0, "resume", "--auto")
	s.Has(s.View("a/stop.json"), `"settled"`)
	s.Equal("the stopped child's requests", len(s.Requests("a")), 1)
	s.Exits(0, "send", "a", "from a person")
	s.Exits(0, "wait", "a")
	s.Has(s.Heard("a"), "from a machine", "from a person")
	s.Equal("stop.json", s.View("a/stop.json"), "")
}

func interrupt(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Calls(rig.Bash(s.Gate()))}})
	owner := s.Begin(run()...)
	command := s.Arrival()
	owner.Signal(syscall.SIGINT)
	s.Ends(3, owner)
	command.Gone()
	s.Exits(3, "resume", "--auto")
	s.Equal("the number of requests", len(s.Requests("root")), 1)
	s.Equal("the answer", s.Exits(0, "resume").Stdout, "done\n")
}

func pause(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Calls(rig.Bash(s.Gate() + "; echo finished"))}})
	owner := s.Begin(run()...)
	command := s.Arrival()
	s.Exits(0, "pause")
	s.Exits(0, "send", "root", "meanwhile")
	command.Release()
	s.Ends(4, owner)
	s.Equal("the state", s.Status("root").State, "paused")
	s.Equal("the number of requests", len(s.Requests("root")), 1)
	s.Exits(0, "resume")
	s.Has(s.Heard("root"), "finished", "meanwhile")
}
