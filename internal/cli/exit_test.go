package cli

import (
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

// The commands themselves are tested on the binary, by the scripts in cmd/harness.
func TestOutcome(t *testing.T) {
	settled := func(id core.AgentID, state core.Status, end core.Ending) wire.Sighting {
		return wire.Sighting{Agent: id, State: state, Settled: true, Result: &wire.Result{Outcome: end, Error: "why"}}
	}
	pause := func(id core.AgentID, cause core.PauseCause) core.View {
		return core.View{Agent: id, State: core.StatusPaused, Cause: cause, Reason: "because"}
	}
	idle := pause("a", core.ByPerson)
	idle.Settled = true
	root := wire.Sighting{Agent: core.Root, State: core.StatusRunning}
	failure, held := settled("a", core.StatusRunning, core.TurnFailed), wire.Sighting{Agent: "b", State: core.StatusPaused, Reason: "because"}
	for name, tc := range map[string]struct {
		seen   []wire.Sighting
		views  []core.View
		status int
		text   string
	}{
		"a pause with no work is none": {[]wire.Sighting{settled(core.Root, core.StatusRunning, core.TurnAnswered)}, []core.View{idle}, exitDone, ""},
		"a sibling's pause is none":    {[]wire.Sighting{failure}, []core.View{pause("b", core.ByPerson)}, exitFailed, "a failed: why"},
		"a pause names its top":        {[]wire.Sighting{root}, []core.View{idle, pause("a.b", core.ByPerson)}, exitPaused, "harness resume a"},
		"a disk error is a failure":    {[]wire.Sighting{root}, []core.View{pause("a", core.ByQuota), pause("b", core.ByFault)}, exitFailed, "b cannot go on: because; check the run with: harness history verify, and when it is mended: harness resume"},
		"unfinished is no success":     {[]wire.Sighting{root}, nil, exitFailed, "harness resume"},
		"a pause outweighs a failure":  {[]wire.Sighting{failure, held}, nil, exitPaused, "b is paused: because"},
		"a Stop outweighs a pause":     {[]wire.Sighting{held, settled("c", core.StatusInterrupted, core.TurnCancelled)}, nil, exitStopped, "harness resume c"},
	} {
		err := outcome(tc.seen, tc.views)
		if statusOf(err) != tc.status || err != nil && !strings.HasSuffix(err.Error(), tc.text) {
			t.Errorf("%s: got status %d and %v, want %d and an end of %q", name, statusOf(err), err, tc.status, tc.text)
		}
	}
}
