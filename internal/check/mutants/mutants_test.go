package mutants

import (
	"strings"
	"testing"
)

func TestEveryMutantStillFitsTheSource(t *testing.T) {
	all, err := load(catalogue)
	if err != nil {
		t.Fatal(err)
	}
	if len(all) < 30 {
		t.Errorf("the catalogue has only %d mutants", len(all))
	}
	if _, err := plant("../../..", t.TempDir(), all); err != nil {
		t.Error(err)
	}
}

func TestAMutantThatWouldChangeNothingIsRefused(t *testing.T) {
	const source = "package p\n\ntype T[X int] struct{}\n\nfunc (*T[X]) add(a, b int) int { return a + b }\n"
	for _, c := range []struct{ function, old, want string }{
		{"T.add", "a + b", ""},
		{"add", "a + b", "has no function add"},
		{"T.add", "a * b", "occurs 0 times"},
		{"T.add", " ", "occurs 5 times"},
		{"T.add", "a - b", "occurs 0 times"},
	} {
		planted, _, err := plantIn(source, []mutant{{name: "m", file: "p.go", function: c.function, edits: []edit{{c.old, "a - b"}}}})
		switch {
		case c.want == "" && (err != nil || !strings.Contains(planted, `if plantedMutant == "m" { return a - b }`)):
			t.Errorf("%+v: got %v and\n%s", c, err, planted)
		case c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)):
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnInvariantWithoutAMutantIsAnError(t *testing.T) {
	err := unguarded([]mutant{{name: "m", check: "c", invariants: []string{"kept", "misspelt"}}}, map[string][]string{"c": {"kept", "bare"}})
	if want := "mutant m: c has no invariant misspelt\nthe invariant bare of c has no mutant"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
