package sim

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harness/harness/core"
)

// TestMain fixes rapid's seed. Pass -rapid.seed=0 -rapid.checks=N to sample further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestRandomSchedulesKeepEveryInvariant(t *testing.T) {
	crashes, kinds := 0, map[core.RecordKind]bool{}
	observer := Observer{Crashed: func() { crashes++ }, Durable: func(r core.Record) { kinds[r.Kind] = true }}
	rapid.Check(t, func(t *rapid.T) {
		// Rapid favours small numbers, so it draws the seeds and not each choice.
		s := Generate(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "scenario"), 1)).IntN)
		if err := Random(s, rapid.Uint64().Draw(t, "schedule"), observer); err != nil {
			t.Fatal(err)
		}
	})
	if crashes < 50 || len(kinds) < 20 {
		t.Errorf("the schedules had only %d crashes and %d kinds of record", crashes, len(kinds))
	}
}

func TestASeedFixesTheSchedule(t *testing.T) {
	story := func(seed uint64) (lines []string) {
		s := Generate(rand.New(rand.NewPCG(7, 1)).IntN)
		if err := Random(s, seed, Narrator(func(line string) { lines = append(lines, line) })); err != nil {
			t.Fatal(err)
		}
		return lines
	}
	if first := story(1); !slices.Equal(first, story(1)) || slices.Equal(first, story(2)) {
		t.Error("one seed must give one schedule, and another seed another")
	}
}
