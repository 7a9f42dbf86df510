// Package spec states the rules of a run as an executable model. It shares no
// code with the core, and decides nothing: it is told what happened and says
// which rules that broke.
//
// [Run.Judge] follows a journal entry by entry, and needs nothing else. A
// [Scene] judges what an owner does outside the journal, which only a simulator
// can see. README.md gives the same rules as prose.
package spec

import "fmt"

// Invariant names a rule.
type Invariant string

// The invariants. README.md explains each.
const (
	DurableFirst       Invariant = "durable-first"
	InputOnce          Invariant = "input-once"
	CommandOnce        Invariant = "command-once"
	ResultsFixed       Invariant = "results-fixed"
	HonestResults      Invariant = "honest-results"
	WaitSelection      Invariant = "wait-selection"
	ReportsOnce        Invariant = "reports-once"
	TrulySettled       Invariant = "truly-settled"
	DrainFirst         Invariant = "drain-first"
	TerminalStays      Invariant = "terminal-stays"
	GrantsShrink       Invariant = "grants-shrink"
	SameFork           Invariant = "same-fork"
	FencedOwner        Invariant = "fenced-owner"
	PassiveOwner       Invariant = "passive-owner"
	StopTable          Invariant = "stop-table"
	StopHalts          Invariant = "stop-halts"
	OneWitness         Invariant = "one-witness"
	PauseHolds         Invariant = "pause-holds"
	Permits            Invariant = "permits"
	WithinLimits       Invariant = "within-limits"
	CallsAnswered      Invariant = "calls-answered"
	CompleteCalls      Invariant = "complete-calls"
	CompactionEnds     Invariant = "compaction-ends"
	ResetFloor         Invariant = "reset-floor"
	ApprovalFirst      Invariant = "approval-first"
	RulesObeyed        Invariant = "rules-obeyed"
	HookOnce           Invariant = "hook-once"
	HooksObeyed        Invariant = "hooks-obeyed"
	MergeAlone         Invariant = "merge-alone"
	UndoPoint          Invariant = "undo-point"
	WayOut             Invariant = "way-out"
	StatusTrue         Invariant = "status-true"
	StaleIgnored       Invariant = "stale-ignored"
	RecoveryAgrees     Invariant = "recovery-agrees"
	CheckpointLossless Invariant = "checkpoint-lossless"
	WellFormed         Invariant = "well-formed"
	Finishes           Invariant = "finishes"
)

// Invariants lists every rule.
func Invariants() []Invariant {
	return []Invariant{
		DurableFirst, InputOnce, CommandOnce, ResultsFixed, HonestResults, WaitSelection, ReportsOnce,
		TrulySettled, DrainFirst, TerminalStays, GrantsShrink, SameFork, FencedOwner, PassiveOwner,
		StopTable, StopHalts, OneWitness, PauseHolds, Permits, WithinLimits, CallsAnswered, CompleteCalls,
		CompactionEnds, ResetFloor, ApprovalFirst, RulesObeyed, HookOnce, HooksObeyed, MergeAlone, WayOut, UndoPoint,
		StatusTrue, StaleIgnored, RecoveryAgrees, CheckpointLossless, WellFormed, Finishes,
	}
}

// Breach is one broken rule.
type Breach struct {
	Invariant Invariant
	Detail    string
}

func (b *Breach) Error() string { return "violated " + string(b.Invariant) + ": " + b.Detail }

// Findings collects what a judgement found. The model goes on after a breach,
// so a caller switches an invariant off by ignoring its breaches.
type Findings struct {
	Breaches []Breach
	Marks    []string // situations reached, such as the cells of the Stop table
}

// Breach notes a broken rule.
func (f *Findings) Breach(rule Invariant, format string, args ...any) {
	f.Breaches = append(f.Breaches, Breach{rule, fmt.Sprintf(format, args...)})
}

// Mark notes that a situation was reached.
func (f *Findings) Mark(situation string) { f.Marks = append(f.Marks, situation) }

// MarkIf notes a situation if it holds.
func (f *Findings) MarkIf(holds bool, situation string) {
	if holds {
		f.Mark(situation)
	}
}

// First returns the first breach of a rule that is enforced, or nil.
func (f *Findings) First(enforced func(invariant string) bool) *Breach {
	for _, b := range f.Breaches {
		if enforced(string(b.Invariant)) {
			return &b
		}
	}
	return nil
}
