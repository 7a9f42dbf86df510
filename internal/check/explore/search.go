package explore

import (
	"context"
	"fmt"
	"slices"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/sim/canon"
	"github.com/harness/harness/spec"
)

// maxStates is far above any scenario's count. Reaching it is a failure.
const maxStates = 20_000_000

// search is a breadth-first search of one scenario. It keeps whole worlds only
// for its frontier; a path to any other is rebuilt by replay.
type search struct {
	scenario *sim.Scenario
	opts     check.Options

	index map[canon.Key]int32
	nodes []node
	edges []edge // in order of the node that they leave
	marks map[string]bool
	ends  int
}

type node struct {
	parent    int32
	firstEdge int32
	choice    uint16 // among the parent's actions
}

type edge struct {
	to     int32
	choice uint16
}

// counterexample is a schedule, as a choice among the actions of each state.
type counterexample struct {
	breach *spec.Breach
	path   []uint16
}

// explore visits every state, or returns a shortest schedule that breaks a rule.
func (s *search) explore(ctx context.Context) (*counterexample, error) {
	s.marks = map[string]bool{}
	first, found := sim.New(s.scenario, sim.Observer{})
	if b := s.note(found); b != nil {
		return &counterexample{breach: b}, nil
	}
	s.index, s.nodes = map[canon.Key]int32{first.Key(): 0}, []node{{parent: -1}}
	frontier := []*sim.World{first}
	for at := int32(0); len(frontier) > 0; at++ {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if len(s.nodes) > maxStates {
			return nil, fmt.Errorf("%s has more than %d states", s.scenario.Name, maxStates)
		}
		w := frontier[0]
		frontier[0], frontier = nil, frontier[1:]
		if c := s.expand(at, w, &frontier); c != nil {
			return c, nil
		}
	}
	return s.findCycle(), nil
}

func (s *search) expand(at int32, w *sim.World, frontier *[]*sim.World) *counterexample {
	actions := w.Actions(make([]sim.Action, 0, 16))
	if !slices.ContainsFunc(actions, sim.Action.Owed) {
		s.ends++
		if b := s.note(w.JudgeEnd()); b != nil {
			return &counterexample{b, s.path(at)}
		}
	}
	s.nodes[at].firstEdge = int32(len(s.edges))
	for i, a := range actions {
		next, choice := w, uint16(i)
		if i < len(actions)-1 {
			next = w.Clone()
		}
		if b := s.note(next.Do(a)); b != nil {
			return &counterexample{b, append(s.path(at), choice)}
		}
		if a.Inert() {
			continue
		}
		key := next.Key()
		to, seen := s.index[key]
		if !seen {
			to = int32(len(s.nodes))
			s.index[key], s.nodes = to, append(s.nodes, node{parent: at, choice: choice})
			*frontier = append(*frontier, next)
		}
		s.edges = append(s.edges, edge{to, choice})
	}
	return nil
}

func (s *search) note(found spec.Findings) *spec.Breach {
	for _, mark := range found.Marks {
		s.marks[mark] = true
	}
	return found.First(s.opts.Enforces)
}

func (s *search) path(to int32) (path []uint16) {
	for ; to > 0; to = s.nodes[to].parent {
		path = append(path, s.nodes[to].choice)
	}
	slices.Reverse(path)
	return path
}

func (s *search) leaving(n int32) []edge {
	if int(n)+1 == len(s.nodes) {
		return s.edges[s.nodes[n].firstEdge:]
	}
	return s.edges[s.nodes[n].firstEdge:s.nodes[n+1].firstEdge]
}

// findCycle looks for a schedule that goes on for ever. Scripts and faults are
// finite, so there must be none.
func (s *search) findCycle() *counterexample {
	if !s.opts.Enforces(string(spec.Finishes)) {
		return nil
	}
	const open, closed = 1, 2
	colour := make([]uint8, len(s.nodes))
	var trail []edge
	var visit func(n int32) bool
	visit = func(n int32) bool {
		colour[n] = open
		for _, e := range s.leaving(n) {
			trail = append(trail, e)
			if colour[e.to] == open || colour[e.to] == 0 && visit(e.to) {
				return true
			}
			trail = trail[:len(trail)-1]
		}
		colour[n] = closed
		return false
	}
	if !visit(0) {
		return nil
	}
	entry := trail[len(trail)-1].to
	c := &counterexample{breach: endless(), path: s.path(entry)}
	for _, e := range trail[1+slices.IndexFunc(trail[:len(trail)-1], func(e edge) bool { return e.to == entry }):] {
		c.path = append(c.path, e.choice)
	}
	return c
}

func endless() *spec.Breach {
	return &spec.Breach{Invariant: spec.Finishes, Detail: "the run is back in an earlier state, so it can go on for ever"}
}
