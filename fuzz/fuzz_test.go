package fuzz_test

import (
	"slices"
	"testing"

	"github.com/harness/harness/fuzz"
)

func native(f *testing.F) {
	targets := fuzz.Targets()
	target := targets[slices.IndexFunc(targets, func(t fuzz.Target) bool { return "Fuzz"+t.Name == f.Name() })]
	seeds, err := target.Seeds()
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(_ *testing.T, data []byte) { target.Check(data) })
}

func FuzzControl(f *testing.F)   { native(f) }
func FuzzRequest(f *testing.F)   { native(f) }
func FuzzInbox(f *testing.F)     { native(f) }
func FuzzSeal(f *testing.F)      { native(f) }
func FuzzJournal(f *testing.F)   { native(f) }
func FuzzHistory(f *testing.F)   { native(f) }
func FuzzRows(f *testing.F)      { native(f) }
func FuzzWitness(f *testing.F)   { native(f) }
func FuzzCommand(f *testing.F)   { native(f) }
func FuzzArguments(f *testing.F) { native(f) }
func FuzzStream(f *testing.F)    { native(f) }
func FuzzScript(f *testing.F)    { native(f) }
func FuzzRedact(f *testing.F)    { native(f) }
func FuzzDotenv(f *testing.F)    { native(f) }

func TestEachCorpusHasInputThatParsesAndInputThatDoesNot(t *testing.T) {
	for _, target := range fuzz.Targets() {
		seeds, err := target.Seeds()
		parsed := 0
		for _, seed := range seeds {
			parsed += target.Check(seed)
		}
		if err != nil || parsed < 3 || parsed == len(seeds) {
			t.Errorf("%d of the %d seeds of %s parse (%v)", parsed, len(seeds), target.Name, err)
		}
	}
}
