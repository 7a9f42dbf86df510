package budgets

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/budgets/receipts"
	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/sandbox"
)

var record = flag.Bool("record", false, "write the receipts instead of checking them")

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

func TestBudgets(t *testing.T) {
	if *record {
		if err := Record(t.Context(), t.Output(), filepath.Join("..", "..", "..", receipts.Dir)); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, name := range Scenarios() {
		t.Run(name, func(t *testing.T) {
			if err := Run(t.Context(), t.Output(), check.Options{Only: []string{name}}); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestEveryReceiptHasABudget(t *testing.T) {
	files, err := fs.Glob(receipts.Files(), "*")
	if err != nil || len(files) != len(Invariants()) {
		t.Errorf("%d receipts for %d budgets: %v", len(files), len(Invariants()), err)
	}
	for _, file := range files {
		if !slices.Contains(Invariants(), strings.TrimSuffix(file, ".txt")) {
			t.Errorf("no budget has the receipt %s", file)
		}
	}
}
