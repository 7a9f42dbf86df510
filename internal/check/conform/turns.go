package conform

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"syscall"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func turns() []scenario {
	list := []scenario{
		{"cut-stream-runs-nothing", cutStream},
		{"permanent-error-fails", permanentError},
		{"kill-repeats-no-command", killInCommand},
		{"kill-repeats-the-request", killInRequest},
		{"term-leaves-it-resumable", terminate},
		{"named-run-repeats", namedRun},
		{"reset-is-a-floor", resetFloor},
	}
	for _, api := range modeltest.APIs() {
		list = append(list, scenario{"tools-on-" + string(api), func(s *stage.Stage) { tools(s, api) }})
	}
	return list
}

func tools(s *stage.Stage, api modeltest.API) {
	s.Script(stage.Script{"root": {
		rig.Calls(modeltest.NewCall("write", map[string]string{"path": "dir/f.txt", "content": "one\n"}), rig.Edit("dir/f.txt", "one", "two")),
		rig.Calls(rig.Bash("tr a-z A-Z < dir/f.txt; env"), modeltest.NewCall("read", map[string]string{"path": "dir/f.txt"})),
		rig.Answer("All done."),
	}})
	s.Equal("the answer", s.Exits(0, run("--model", api.Model())...).Stdout, "All done.\n")
	s.Equal("the file", s.Read("dir/f.txt"), "two\n")
	s.Equal("the API", s.Last("root").API, api)
	s.Equal("the number of tools", len(s.Last("root").Tools), 9)
	s.Has(s.Result("root", 2).Text, "TWO")
	s.Has(s.Result("root", 3).Text, "two")
	s.Count(s.Heard("root"), modeltest.DefaultKey, 0)
}

func cutStream(s *stage.Stage) {
	s.Respond(func(req *modeltest.Request) modeltest.Reply {
		if req.Number > 0 {
			return rig.Answer("whole")
		}
		return modeltest.Reply{Calls: []modeltest.Call{rig.Bash("echo ran > ran")}, Fault: modeltest.Fault{Stream: modeltest.Cut}}
	})
	s.Equal("the answer", s.Exits(0, run()...).Stdout, "whole\n")
	s.Equal("the command's file", s.Read("ran"), "")
}

func permanentError(s *stage.Stage) {
	s.Script(stage.Script{"root": {{Fault: modeltest.Fault{Status: http.StatusUnauthorized, Message: "that key is revoked"}}}})
	s.Has(s.Exits(1, run()...).Stderr, "that key is revoked")
	s.Equal("the number of requests", len(s.Requests("root")), 1)
	s.Equal("the outcome", s.Decode[stage.Result](s.View("root/results/1.json")).Outcome, "failed")
}

func killInCommand(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Calls(
		rig.Bash("echo 1 >> ran; echo first"), rig.Bash("echo 2 >> ran; "+s.Gate()), rig.Bash("echo 3 >> ran"),
	)}})
	owner := s.Begin(run()...)
	command := s.Arrival()
	owner.Kill()
	command.Gone()
	s.Exits(4, "wait", "root")
	s.Equal("the answer", s.Exits(0, "resume").Stdout, "done\n")
	s.Equal("what ran", s.Read("ran"), "1\n2\n")
	s.Has(s.Result("root", 0).Text, "first")
	s.Has(s.Result("root", 1).Text, "outcome unknown")
	s.Has(s.Result("root", 2).Text, "not run")
}

func killInRequest(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Calls(rig.Bash("echo é"))}})
	s.Hold("root", 1)
	owner := s.Begin(run()...)
	s.Arrival()
	owner.Kill()
	before := s.Last("root")
	s.Exits(0, "resume", "--auto")
	s.Equal("the number of requests", len(s.Requests("root")), 3)
	s.Equal("whether the request is the same, byte for byte", bytes.Equal(s.Last("root").Body, before.Body), true)
	s.Exits(0, "history", "verify")
}

func terminate(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Calls(rig.Bash(s.Gate()))}})
	owner := s.Begin(run()...)
	command := s.Arrival()
	owner.Signal(syscall.SIGTERM)
	command.Gone()
	owner.Wait()
	s.Equal("the answer", s.Exits(0, "resume", "--auto").Stdout, "done\n")
}

func namedRun(s *stage.Stage) {
	for range 2 {
		s.Equal("the answer", s.Exits(0, run("--run", "nightly")...).Stdout, "done\n")
	}
	s.Equal("the number of requests", len(s.Requests("root")), 1)
	s.Exits(0, "history", "scan", filepath.Join(s.Folder(), "journal.jsonl"))
	left, err := os.ReadDir(s.Project)
	s.Must(err)
	s.Equal("the number of files left in the project", len(left), 0)
}

func resetFloor(s *stage.Stage) {
	s.Script(stage.Script{"root": {rig.Answer("a secret")}})
	s.Exits(0, run()...)
	s.Exits(0, "send", "--reset", "root", stage.Task("afresh"))
	s.Equal("the answer", s.Exits(0, "wait", "root").Stdout, "done\n")
	s.Count(s.Heard("afresh"), "a secret", 0)
	s.Exits(0, "reset")
	s.Exits(0, "send", "--reset", "root", stage.Task("empty"))
	s.Exits(0, "wait", "root")
	s.Count(s.Heard("empty"), stage.Task("afresh"), 0)
}
