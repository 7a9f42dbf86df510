package a

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

type event interface{ decide(*state) }

type list[T any] struct{ items []T }

type state struct {
	children map[string]*state
	names    list[string]
}

func (s *state) String() string { return "state" }

var (
	errRefused             = errors.New("refused")
	moves                  = [2][2]int{{1, 0}}
	_          fmtStringer = (*state)(nil)
)

type fmtStringer interface{ String() string }

func step(s *state, ev event) error {
	ev.decide(s)
	row := moves[0]
	row[1] = min(math.MaxInt8, 1e3, 1.5*2)
	for _, name := range slices.Sorted(maps.Keys(maps.Clone(s.children))) {
		delete(s.children, name)
	}
	return fmt.Errorf("100%%pure %v %T %d: %w", s, ev, row, errRefused)
}
