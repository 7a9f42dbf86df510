package linearizability

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

// states is every state that one child may be in, closed under its own moves.
// It never changes once made.
type states map[child]bool

// world is the model's state. Children move independently, and each answer
// says something of each child alone, so a set for each is exact, and far
// smaller than a set of their combinations.
type world [MaxChildren]states

// step is what Porcupine orders. Others can see a Stop while it drains, so it is
// two steps in one interval: it takes force, and later it is acknowledged.
type step struct {
	Request
	ticket       uint64
	acknowledges bool
}

func model() porcupine.Model {
	return porcupine.Model{
		Init: func() any {
			var w world
			for i := range w {
				w[i] = states{child{}: true}
			}
			return w
		},
		Step: func(state, input, output any) (bool, any) {
			w := state.(world).after(input.(step), output.(Response))
			return w.possible(), w
		},
		Equal: func(a, b any) bool {
			v, w := a.(world), b.(world)
			return slices.EqualFunc(v[:], w[:], maps.Equal)
		},
		DescribeOperation: func(input, output any) string { return describe(input.(step), output.(Response)) },
		DescribeState:     func(state any) string { return state.(world).String() },
	}
}

func describe(s step, r Response) string {
	words := strings.Join(s.Words(), " ")
	if s.acknowledges {
		return words + ": drained"
	}
	return words + ": " + r.String()
}

func (w world) String() string {
	var lines []string
	for i, set := range w {
		for c := range set {
			if c.born {
				lines = append(lines, fmt.Sprintf("%v may be %+v", Child(i), c))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (w world) possible() bool {
	return !slices.ContainsFunc(w[:], func(set states) bool { return len(set) == 0 })
}

func (w world) after(s step, r Response) world {
	if s.Verb.Waits() {
		return w.afterWait(s.Request, r)
	}
	target := s.Children[0]
	w[target] = w[target].through(func(c child) (child, bool) {
		if s.acknowledges {
			drained := c.drained&s.ticket != 0
			c.drained &^= s.ticket
			return c, drained
		}
		next, code := c.take(s.Verb, s.ticket)
		return next, code == r.Code || r.Code == Unknown || r.Code == Unproven && code == OK && s.Verb.drains()
	}, r.Code == Unknown)
	return w
}

func (w world) afterWait(req Request, r Response) world {
	if r.Code == NotFound {
		// An unknown spawn leaves both kinds of state, and then nothing is learnt.
		if slices.ContainsFunc(req.Children, func(c Child) bool { return w[c][child{}] }) {
			return w
		}
		return world{}
	}
	seen := r.Seen
	for _, target := range req.Children {
		holds := func(c child) bool { return c.born }
		switch {
		case len(seen) > 0 && seen[0].Child == target:
			result := seen[0].Result
			holds, seen = func(c child) bool { return c.settled && c.last == result }, seen[1:]
		case req.Verb == WaitAll:
			return world{}
		case len(seen) > 0: // wait --any passed it over
			holds = func(c child) bool { return c.born && !c.settled }
		}
		w[target] = w[target].through(func(c child) (child, bool) { return c, holds(c) }, false)
	}
	if r.Code != OK || len(seen) > 0 || req.Verb == WaitAny && len(r.Seen) != 1 {
		return world{}
	}
	return w
}

// through returns the states that a step allows, with all that may follow them.
// If the step is optional, the old states stay possible.
func (set states) through(step func(child) (child, bool), optional bool) states {
	var queue []child
	for c := range set {
		if next, ok := step(c); ok {
			queue = append(queue, next)
		}
		if optional {
			queue = append(queue, c)
		}
	}
	reached := states{}
	for len(queue) > 0 {
		c := queue[len(queue)-1]
		if queue = queue[:len(queue)-1]; !reached[c] {
			reached[c], queue = true, c.moves(queue)
		}
	}
	return reached
}
