package e2e

import (
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func TestRefusedCallsAndTheLastTruncatedCallDoNotRun(t *testing.T) {
	behavesOnEachAPI(t, func(s *stage.Stage) {
		s.Script(stage.Script{"root": {
			{Finish: modeltest.OutputLimit, Calls: []modeltest.Call{rig.Bash("printf first >> ran"), rig.Bash("printf truncated >> ran")}},
			{Finish: modeltest.Refusal, Calls: []modeltest.Call{rig.Bash("printf refused >> ran"), rig.Spawn("a", "Work.")}},
		}})
		s.Has(s.Exits(1, "run", "Work.").Stderr, "the model refused")
		s.Equal("the request count", len(s.Requests("root")), 2)

		// The strict server rejects a history in which a call has no result.
		s.Drop("root/inbox/again.md", "Again.")
		s.Exits(0, "resume")
		callGives(s, "root", 1, true, "not run", "output limit")
		callGives(s, "root", 2, true, "not run", "refusal")
		callGives(s, "root", 3, true, "not run", "refusal")
		s.Equal("the commands that ran", s.Read("ran"), "first")
		s.Equal("the child's status.json", s.View("a/status.json"), "")
	})
}
