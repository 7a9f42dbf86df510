// Package crashcut runs the production storage code on every image that a
// crash can leave of a simulated disk.
//
// A scenario is a process that recovers, checks what it found, and works. Its
// first life starts on an empty disk. After each call that changes the disk,
// and each acknowledgement, it is killed and loses power in every way that
// [simdisk] lists; it is also run with ENOSPC and with EIO at each call. The
// second life starts on each of those images, and is cut in the same ways,
// inside recovery too. The third must recover from each of these and append.
//
// The oracle lives outside the disk and knows nothing of the format:
// acknowledged rows are a prefix of the recovered ones, which are a prefix of
// those submitted, and whatever recovery exposed counts as acknowledged.
package crashcut

import (
	"context"
	"fmt"
	"slices"

	"github.com/harness/harness/sim/simdisk"
)

// The invariants.
const (
	// AcknowledgedSurvives: what was acknowledged, or exposed by recovery, is recovered.
	AcknowledgedSurvives = "acknowledged-survives"
	// NothingInvented: recovery yields only what was submitted, once and in order.
	NothingInvented = "nothing-invented"
	// RecoverySucceeds: each image within the fault model opens, and takes more rows.
	RecoverySucceeds = "recovery-succeeds"
	// DamageReported: damage to synced rows is an error with its offset, and the bytes stay.
	DamageReported = "damage-reported"
	// FailureEndsWriting: after a failed write or sync, nothing is written or acknowledged.
	FailureEndsWriting = "failure-ends-writing"
	// FencedWritesNothing: a writer that has been superseded changes nothing.
	FencedWritesNothing = "fenced-writes-nothing"
	// ReadingChangesNothing: a read-only open makes no call that changes the disk.
	ReadingChangesNothing = "reading-changes-nothing"
	// RotationFinishes: after recovery each row is in one file, and old rows in the archive.
	RotationFinishes = "rotation-finishes"
	// CheckpointEqualsFold: opening from a checkpoint gives the state that the whole journal does.
	CheckpointEqualsFold = "checkpoint-equals-fold"
	// StopNeverMissed: a journal with a Stop in it shows that Stop, or does not open.
	StopNeverMissed = "stop-never-missed"
)

// Invariants lists the names that [Config.Off] takes.
func Invariants() []string {
	return []string{
		AcknowledgedSurvives, NothingInvented, RecoverySucceeds, DamageReported, FailureEndsWriting,
		FencedWritesNothing, ReadingChangesNothing, RotationFinishes, CheckpointEqualsFold, StopNeverMissed,
	}
}

// Violation is a broken invariant, with the crashes that led to it.
type Violation struct {
	Invariant string
	Detail    string
}

func (v *Violation) Error() string { return v.Invariant + ": " + v.Detail }

func violated(invariant, format string, args ...any) error {
	return &Violation{invariant, fmt.Sprintf(format, args...)}
}

// Depth says how far a scenario goes.
type Depth int

// The depths. Quick is for unit tests, and Standard for CI.
const (
	Quick Depth = iota
	Standard
	Deep
)

// Config adjusts a run.
type Config struct {
	Depth Depth
	Off   []string // an image that breaks one of these invariants is dropped in silence
}

// Report says what a scenario covered.
type Report struct {
	Images     map[[16]byte]struct{} // the keys of the disks on which recovery ran
	Recoveries int
	Failures   int            // lives with a failed call
	Marks      map[string]int // how often each situation of interest was reached
	Bounds     string
}

// Scenario is one use of the storage code.
type Scenario struct {
	Name      string
	sometimes []string // the marks that it must reach
	// A scenario is either a life, to be cut within bounds, or a plain sweep.
	live   func(*life) error
	bounds [Deep + 1]bounds
	sweep  func(*search) error
}

type bounds struct {
	sector  int
	crashes [2]simdisk.Bounds
}

// cuts gives a sector size, then the stride and subset limit of each crash.
func cuts(sector, stride1, subsets1, stride2, subsets2 int) bounds {
	return bounds{sector, [2]simdisk.Bounds{{Stride: stride1, Subsets: subsets1}, {Stride: stride2, Subsets: subsets2}}}
}

func (b bounds) String() string {
	return fmt.Sprintf("%d-byte sectors; prefixes every %d then %d bytes; all subsets of %d then %d sectors",
		b.sector, b.crashes[0].Stride, b.crashes[1].Stride, b.crashes[0].Subsets, b.crashes[1].Subsets)
}

// Scenarios returns every scenario.
func Scenarios() []Scenario {
	return slices.Concat(logScenarios(), historyScenarios(), journalScenarios(), sweepScenarios())
}

// Run covers a scenario. It returns a [*Violation] for the first broken
// invariant, and another error if a required situation was never reached.
func (sc Scenario) Run(ctx context.Context, config Config) (Report, error) {
	s := &search{
		ctx: ctx, config: config, live: sc.live, bounds: sc.bounds[config.Depth],
		seen: map[visit]struct{}{}, report: Report{Images: map[[16]byte]struct{}{}, Marks: map[string]int{}},
	}
	var err error
	if sc.sweep != nil {
		s.report.Bounds = "every position"
		err = sc.sweep(s)
	} else {
		s.report.Bounds = s.bounds.String()
		err = s.explore(start{disk: simdisk.New(s.bounds.sector)})
	}
	if err != nil || s.dropped {
		return s.report, err
	}
	for _, mark := range sc.sometimes {
		if s.report.Marks[mark] == 0 {
			return s.report, fmt.Errorf("scenario %s never reached %q", sc.Name, mark)
		}
	}
	return s.report, nil
}
