package e2e

import (
	"io"
	"testing"

	"github.com/harness/harness/internal/check/audit"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// behaves plays a scenario beside the others, and then audits its journal.
func behaves(t *testing.T, scenario func(*stage.Stage)) {
	t.Helper()
	t.Parallel()
	err := stage.Play(bin, func(s *stage.Stage) {
		scenario(s)
		s.Must(audit.Run(io.Discard, s.Folder()))
	})
	if err != nil {
		t.Fatal(err)
	}
}

// behavesInEachFork plays a scenario with each kind of fork.
func behavesInEachFork(t *testing.T, scenario func(s *stage.Stage, fork string)) {
	t.Parallel()
	for _, fork := range []string{"auto", "copy"} {
		t.Run(fork, func(t *testing.T) { behaves(t, func(s *stage.Stage) { scenario(s, fork) }) })
	}
}

// rawCall calls a tool with arguments written as JSON.
func rawCall(tool, arguments string) modeltest.Call {
	return modeltest.Call{Tool: tool, Arguments: arguments}
}

// wakingJob starts a background job that wakes its agent at the word "ready".
func wakingJob(command string) modeltest.Call {
	return modeltest.NewCall("bash", struct {
		Command    string `json:"command"`
		Background bool   `json:"background"`
		WakeOn     string `json:"wake_on"`
	}{command, true, "ready"})
}

// busyRoot starts a run whose root waits at the gate for its first reply.
func busyRoot(s *stage.Stage, flags ...string) (*rig.Process, *stage.Visitor) {
	s.Hold("root", 0)
	owner := s.Begin(append([]string{"run", "Work."}, flags...)...)
	return owner, s.Arrival()
}

// awaitFile waits for a file of the agent volume, and returns it.
func awaitFile(s *stage.Stage, name string) string {
	s.Until(name+" is there", func() bool { return s.View(name) != "" })
	return s.View(name)
}

// callGives requires a call's verdict, and some words of its result.
func callGives(s *stage.Stage, agent string, call int, failed bool, words ...string) {
	result := s.Result(agent, call)
	s.Has(result.Text, words...)
	s.Equal("whether it failed, with "+result.Text, result.Failed, failed)
}
