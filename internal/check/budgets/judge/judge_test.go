package judge

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/check"
)

// job takes 2 syncs at the small size, and may take 20 at the large one.
func job(syncs int64) []Budget {
	return []Budget{{Name: "job", Measure: func(_ context.Context, _ string, s *Sheet) error {
		small := s.Exact("small", budgets.Ledger{budgets.Syncs: 2}, budgets.Syncs)
		s.Within(10, small, s.Exact("large", budgets.Ledger{budgets.Syncs: syncs}, budgets.Syncs))
		s.Varying("heap", budgets.Ledger{budgets.Allocations: syncs}, budgets.Allocations)
		return nil
	}}}
}

func TestVerdicts(t *testing.T) {
	receipts := fstest.MapFS{"job.txt": {Data: []byte("small: syncs=2\r\nlarge: syncs=20\r\n")}}
	idle := []Budget{{Name: "job", Measure: func(context.Context, string, *Sheet) error { return nil }}}
	for name, c := range map[string]struct {
		list []Budget
		opts check.Options
		want string
	}{
		"as recorded":       {list: job(20)},
		"dearer":            {list: job(21), want: "violated job: past its bound: large took 21 syncs"},
		"cheaper":           {list: job(19), want: "violated job: its cost has changed"},
		"switched off":      {list: job(21), opts: check.Options{Off: []string{"job"}}},
		"an unknown name":   {list: job(20), opts: check.Options{Only: []string{"jab"}}, want: "budgets: none is named jab"},
		"measuring nothing": {list: idle, want: "budgets: measure job: it has no bound"},
	} {
		err := Check(t.Context(), io.Discard, c.opts, c.list, receipts)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOnlyABudgetWithinItsBoundIsRecorded(t *testing.T) {
	dir := t.TempDir()
	verdict := func() error { return Check(t.Context(), io.Discard, check.Options{}, job(19), os.DirFS(dir)) }
	if _, ok := errors.AsType[*check.Violation](Record(t.Context(), io.Discard, job(21), dir)); !ok {
		t.Error("a broken bound was recorded")
	}
	if err := verdict(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no receipt: %v", err)
	}
	if err := errors.Join(Record(t.Context(), io.Discard, job(19), dir), verdict()); err != nil {
		t.Error(err)
	}
}
