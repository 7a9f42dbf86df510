package conform

import (
	"fmt"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func children() []scenario {
	return []scenario{
		{"tree-with-one-permit", onePermit},
		{"wait-any-and-all", waits},
		{"messages-arrive-once", messages},
		{"files-spawn-and-send", dropped},
		{"exec-child", execChild},
	}
}

func delegate(name, agent string) modeltest.Reply {
	return rig.Calls(rig.Spawn(name, stage.Task(agent)), rig.Wait(name), rig.FS("merge agents/"+name))
}

func onePermit(s *stage.Stage) {
	s.Script(stage.Script{
		"root": {delegate("a", "a")},
		"a":    {delegate("b", "a.b"), rig.Answer("from a")},
		"a.b":  {rig.Calls(rig.Bash("echo deep > deep.txt")), rig.Answer("from b")},
	})
	s.Exits(0, run("--max-parallel", "1")...)
	s.Count(s.Heard("root"), "from a", 1)
	s.Count(s.Heard("a"), "from b", 1)
	s.Equal("the grandchild's file", s.Read("deep.txt"), "deep\n")
	s.Equal("its status", s.Status("a.b"), stage.Status{Agent: "a.b", State: "running", Settled: true, Inputs: 1, Turns: 1})
}

func waits(s *stage.Stage) {
	s.Script(stage.Script{"slow": {rig.Answer("late")}, "quick": {rig.Answer("early")}})
	s.Hold("slow", 0)
	spawn(s, "slow")
	slow := s.Arrival()
	spawn(s, "quick")
	results := func(args ...string) string {
		return fmt.Sprint(s.Decode[[]stage.Result](s.Exits(0, append([]string{"wait", "--json"}, args...)...).Stdout))
	}
	s.Equal("wait --any", results("--any", "slow", "quick"), "[{quick 1 answered early}]")
	s.Exits(6, "wait", "--timeout", "1ms", "slow", "quick")
	s.Exits(1, "wait", "nobody")
	slow.Release()
	s.Equal("wait", results("slow", "quick"), "[{slow 1 answered late} {quick 1 answered early}]")
	s.Equal("the root's requests", len(s.Requests("root")), 0)
}

func messages(s *stage.Stage) {
	s.Hold("root", 0)
	owner := s.Begin(run()...)
	s.Arrival()
	s.Exits(0, "send", "root", "first note")
	s.Exits(0, "send", "--auto", "root", "second note")
	owner.Kill()
	s.Exits(0, "resume", "--auto")
	s.Has(s.Heard("root"), "first note", "second note")
	s.Count(s.Heard("root"), " note", 2)
	s.Equal("the inputs", s.Status("root").Inputs, 3)
}

func dropped(s *stage.Stage) {
	s.Exits(0, run()...)
	s.Drop("a/request.md", "---\ngrants: [read]\n---\n"+stage.Task("a")+"\n")
	s.Drop("root/inbox/note.md", "a dropped note\n")
	s.Exits(0, "resume", "--auto")
	s.Equal("the child's tools", fmt.Sprint(s.Last("a").Tools), "[read]")
	s.Equal("its result", s.Decode[stage.Result](s.View("a/results/1.json")), stage.Result{Agent: "a", Turn: 1, Outcome: "answered", Text: "done"})
	s.Count(s.Heard("root"), "a dropped note", 1)
}

func execChild(s *stage.Stage) {
	s.Equal("what spawn prints", s.Exits(0, "spawn", "--approve", "all", "--name", "x", "--exec", "echo made > f; echo said").Stdout, "x\n")
	s.Equal("its answer", s.Exits(0, "wait", "x").Stdout, "said\n")
	s.Equal("its file", s.Exits(0, "exec", "x", "--", "cat", "f").Stdout, "made\n")
	s.Equal("the project's file", s.Read("f"), "")
	s.Exits(1, "send", "x", "hello")
	s.Equal("the number of requests", s.Server.Stats().Requests, 0)
}
