package explore

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/spec"
)

var update = flag.Bool("update", false, "explore every scenario, and rewrite counts.txt")

// TestCounts explores the 16 smallest scenarios. The rest are for checker explore.
func TestCounts(t *testing.T) {
	if *update {
		rewriteCounts(t)
		return
	}
	smallest := bySize(Scenarios())[:16]
	for i, o := range exploreAll(t.Context(), smallest, check.Options{}) {
		requireExhausted(t, smallest[i], o)
		if err := o.vacuous(smallest[i], check.Options{}); o.err == nil && err != nil {
			t.Error(err)
		}
	}
}

func requireExhausted(t *testing.T, s *sim.Scenario, o outcome) {
	t.Helper()
	if o.broken != nil {
		t.Fatal(report(t.Output(), s, check.Options{}, o.broken))
	}
	if o.err != nil {
		t.Errorf("%s: %v", s.Name, o.err)
	}
}

func rewriteCounts(t *testing.T) {
	var counts strings.Builder
	all := Scenarios()
	for i, o := range exploreAll(t.Context(), all, check.Options{}) {
		requireExhausted(t, all[i], o)
		fmt.Fprintln(&counts, all[i].Name, o.states)
	}
	if t.Failed() {
		return
	}
	if err := os.WriteFile("counts.txt", []byte(counts.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestEveryScenarioHasANameMarksAndACount(t *testing.T) {
	names := map[string]bool{}
	for _, s := range Scenarios() {
		if names[s.Name] || len(s.Sometimes) == 0 || committedStates(s.Name) == 0 {
			t.Errorf("%q has a name that is taken, or no marks, or no count", s.Name)
		}
		names[s.Name] = true
	}
	if lines := strings.Count(committed, "\n"); lines != len(names) {
		t.Errorf("counts.txt has %d lines for %d scenarios", lines, len(names))
	}
}

func TestASearchThatProvesTooLittleFails(t *testing.T) {
	s := bySize(Scenarios())[0]
	s.Crashes = 0
	if err := exploreOne(t.Context(), s, check.Options{}).vacuous(s, check.Options{}); err == nil {
		t.Error("a scenario with fewer states than were committed passed")
	}
	s.Sometimes = marks{"second crash"}
	only := check.Options{Only: []string{s.Name}}
	if err := exploreOne(t.Context(), s, only).vacuous(s, only); err == nil || !strings.Contains(err.Error(), "never reached") {
		t.Errorf("a mark that cannot be reached gave %v", err)
	}
	if err := Run(t.Context(), io.Discard, check.Options{Only: []string{"no-such"}}); err == nil {
		t.Error("a filter that matches nothing passed")
	}
}

// stranded has no permit to give, which no run may be configured with.
func stranded() *sim.Scenario {
	return &sim.Scenario{
		Name: "stranded", Tune: func(l *core.Limits) { l.MaxParallel = 0 },
		Clients: clients{sends(manual(root, "task"))}, Crashes: 1,
	}
}

func TestACounterexampleIsShortestAndReplays(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	o := exploreOne(t.Context(), stranded(), check.Options{})
	if o.broken == nil {
		t.Fatal("a run that cannot begin its turn passed")
	}
	err := report(io.Discard, stranded(), check.Options{}, o.broken)
	if v, ok := errors.AsType[*check.Violation](err); !ok || v.Invariant != string(spec.Finishes) {
		t.Fatalf("got %v", err)
	}
	saved, _ := filepath.Glob(filepath.Join(os.TempDir(), "counterexample-*"))
	story, err := os.ReadFile(saved[0])
	if err != nil {
		t.Fatal(err)
	}
	opts, steps := parse(string(story))
	if want := []string{"client 1 sends: manual message task to root", "the sync ends"}; !slices.Equal(steps, want) {
		t.Errorf("the story is %q, want %q", steps, want)
	}
	if b, err := play(io.Discard, stranded(), opts, steps); err != nil || b == nil || *b != *o.broken.breach {
		t.Errorf("the replay gave %v, %v", b, err)
	}
	if off := exploreOne(t.Context(), stranded(), check.Options{Off: []string{string(spec.Finishes)}}); off.broken != nil {
		t.Errorf("with the invariant off: %v", off.broken.breach)
	}
}

func TestACycleIsACounterexample(t *testing.T) {
	s := search{
		nodes: []node{{parent: -1}, {firstEdge: 2}, {firstEdge: 2, choice: 1}, {parent: 2, firstEdge: 4, choice: 1}},
		edges: []edge{{1, 0}, {2, 1}, {1, 0}, {3, 1}, {2, 0}},
	}
	if c := s.findCycle(); c == nil || !slices.Equal(c.path, []uint16{1, 1, 0}) {
		t.Errorf("got %+v, want the way in and once around", c)
	}
	if s.edges[4].to = 1; s.findCycle() != nil {
		t.Error("two ways to one state were taken for a cycle")
	}
}

func TestReplayReadsFilesAsPeopleSaveThem(t *testing.T) {
	for story, want := range map[string]string{
		"\ufeffscenario: delivery\r\n\r\n client 1 sends: manual message one to root\r\n# a note\r\nthe sync ends": "client 1 is told: ok",
		"scenario: delivery\nthe sync ends\n": `step 1: "the sync ends" cannot happen here`,
		"scenario: no-such\n":                 `no scenario "no-such"`,
		"the sync ends\n":                     "is not a counterexample",
	} {
		path := filepath.Join(t.TempDir(), "story")
		if err := os.WriteFile(path, []byte(story), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		err := Replay(&out, path)
		if got := fmt.Sprint(out.String(), err); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q in it", story, got, want)
		}
	}
}
