package judge

import (
	"fmt"
	"strings"

	"github.com/harness/harness/budgets"
)

// Sheet collects one budget's readings, and the bounds that they break.
type Sheet struct {
	readings []Reading
	bounds   int
	breaches []string
}

// Reading is some of the counters of one measured piece of work.
type Reading struct {
	label    string
	work     budgets.Ledger
	counters []budgets.Counter
	exact    bool
}

func (r Reading) String() string {
	text, sign := r.label+":", "~"
	if r.exact {
		sign = "="
	}
	for _, c := range r.counters {
		text += fmt.Sprintf(" %v%s%d", c, sign, r.work[c])
	}
	return text
}

// Exact notes counters that are the same in every run. They go on the receipt.
func (s *Sheet) Exact(label string, work budgets.Ledger, counters ...budgets.Counter) Reading {
	return s.note(Reading{label, work, counters, true})
}

// Varying notes counters that depend on the machine or on the runtime.
func (s *Sheet) Varying(label string, work budgets.Ledger, counters ...budgets.Counter) Reading {
	return s.note(Reading{label, work, counters, false})
}

func (s *Sheet) note(r Reading) Reading {
	s.readings = append(s.readings, r)
	return r
}

// Require states a bound, with what to say if it does not hold.
func (s *Sheet) Require(holds bool, format string, args ...any) {
	s.bounds++
	if !holds {
		s.breaches = append(s.breaches, fmt.Sprintf(format, args...))
	}
}

// AtMost bounds one counter of a reading.
func (s *Sheet) AtMost(r Reading, c budgets.Counter, limit int64) {
	s.Require(r.work[c] <= limit, "%s took %d %v, and may take %d", r.label, r.work[c], c, limit)
}

// Within bounds each counter of large by a multiple of small's. Bytes and
// allocations may be a quarter more, since larger numbers take more digits.
func (s *Sheet) Within(times int64, small, large Reading) {
	for _, c := range large.counters {
		limit := times * small.work[c]
		if c != budgets.Items && c != budgets.Records && c != budgets.Syncs && c != budgets.Reads {
			limit += limit / 4
		}
		s.Require(large.work[c] <= limit, "%s took %d %v, and %s took %d", large.label, large.work[c], c, small.label, small.work[c])
	}
}

func (s *Sheet) receipt() string {
	var text strings.Builder
	for _, r := range s.readings {
		if r.exact {
			fmt.Fprintln(&text, r)
		}
	}
	return text.String()
}
