package budgets

import (
	"errors"
	"testing"
)

func TestSinceUndoesAdd(t *testing.T) {
	ledger := Ledger{Items: 2, Syncs: 1}
	before, more := ledger, Ledger{Items: 3, PeakBytes: 7}
	ledger.Add(more)
	ledger.Charge(Reads, 4)
	if got, want := ledger.Since(before), (Ledger{Items: 3, Reads: 4, PeakBytes: 7}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachCounterHasItsOwnName(t *testing.T) {
	names := map[string]bool{"": true}
	for c := range CounterCount {
		if names[c.String()] {
			t.Errorf("counter %d is named %q", c, c)
		}
		names[c.String()] = true
	}
}

func TestAnAllowanceRefusesOnlyPastItsLimit(t *testing.T) {
	allowance := Allowance{Job: "cat", Counter: BytesRead, Limit: 10}
	if err := allowance.Check(10); err != nil {
		t.Error(err)
	}
	err, ok := errors.AsType[*ExceededError](allowance.Check(11))
	if want := "cat needs at least 11 bytes_read, and its allowance is 10"; !ok || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
