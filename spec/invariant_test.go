package spec

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheProseHasEveryInvariant(t *testing.T) {
	prose, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	var explained []Invariant
	for line := range strings.Lines(string(prose)) {
		if row, ok := strings.CutPrefix(line, "| `"); ok {
			name, _, _ := strings.Cut(row, "`")
			explained = append(explained, Invariant(name))
		}
	}
	if !slices.Equal(explained, Invariants()) {
		t.Errorf("README.md explains %q, and the invariants are %q", explained, Invariants())
	}
}
