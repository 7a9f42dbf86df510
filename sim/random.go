package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/harness/harness/spec"
)

// maxActions bounds a random schedule, far above what any scenario needs.
const maxActions = 100_000

// Random runs one schedule of a scenario to its end, and returns the first
// breach of the spec, if any. The same seed gives the same schedule.
func Random(s *Scenario, seed uint64, o Observer) error {
	return Play(s, rand.New(rand.NewPCG(seed, 0)).IntN, o)
}

// Play is [Random] with the source of chance given: pick(n) returns a number below n.
func Play(s *Scenario, pick func(n int) int, o Observer) error {
	w, found := New(s, o)
	var actions []Action
	for range maxActions {
		if len(found.Breaches) > 0 {
			return &found.Breaches[0]
		}
		actions = w.Actions(actions[:0])
		if !slices.ContainsFunc(actions, Action.Owed) {
			if found = w.JudgeEnd(); len(found.Breaches) > 0 {
				return &found.Breaches[0]
			}
			if w.working {
				return nil
			}
		}
		found = w.Do(choose(actions, pick))
	}
	return &spec.Breach{Invariant: spec.Finishes, Detail: fmt.Sprintf("the run has not ended after %d actions", maxActions)}
}

// choose makes faults rare and clients slow, so that both are spread over a
// schedule and not spent at its start.
func choose(actions []Action, pick func(int) int) Action {
	weight := func(a Action) int {
		switch {
		case a.Fault():
			return 1
		case a.verb == actSend:
			return 6
		default:
			return 24
		}
	}
	total := 0
	for _, a := range actions {
		total += weight(a)
	}
	n := pick(total)
	return actions[slices.IndexFunc(actions, func(a Action) bool { n -= weight(a); return n < 0 })]
}
