// Package budgets counts work. Tests compare the counts with committed
// receipts, and production code uses them to refuse a job past its allowance.
//
// A [Ledger] is a plain value with no locking: each goroutine charges its own.
package budgets

import "fmt"

// Counter names one kind of work.
type Counter uint8

// The kinds of work that are counted.
const (
	Items Counter = iota // agents, inputs, rows or files examined
	Records
	Syncs
	Reads
	BytesRead
	BytesHashed
	BytesCopied
	BytesEncoded
	Allocations
	PeakBytes
	CounterCount
)

// String returns the name that receipts and refusals use.
func (c Counter) String() string {
	return [CounterCount]string{
		"items", "records", "syncs", "reads", "bytes_read", "bytes_hashed",
		"bytes_copied", "bytes_encoded", "allocations", "peak_bytes",
	}[c]
}

// Ledger holds one total for each counter.
type Ledger [CounterCount]int64

// Charge adds n to a counter.
func (l *Ledger) Charge(c Counter, n int64) { l[c] += n }

// Add charges everything in other.
func (l *Ledger) Add(other Ledger) {
	for c, n := range other {
		l[c] += n
	}
}

// Since returns the work done after an earlier reading of the same ledger.
func (l *Ledger) Since(earlier Ledger) Ledger {
	work := *l
	for c, n := range earlier {
		work[c] -= n
	}
	return work
}

// Allowance is the most of one kind of work that a job may take.
type Allowance struct {
	Job     string
	Counter Counter
	Limit   int64
}

// Check returns an [*ExceededError] if need is past the allowance.
func (a Allowance) Check(need int64) error {
	if need <= a.Limit {
		return nil
	}
	return &ExceededError{Allowance: a, Need: need}
}

// ExceededError is the refusal of a job that needs more than its allowance.
type ExceededError struct {
	Allowance Allowance
	Need      int64
}

func (e *ExceededError) Error() string {
	a := e.Allowance
	return fmt.Sprintf("%s needs at least %d %v, and its allowance is %d", a.Job, e.Need, a.Counter, a.Limit)
}
