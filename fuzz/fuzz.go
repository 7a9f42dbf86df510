// Package fuzz holds a target for every parser that we wrote, and its seeds.
//
// A target has go-fuzz's form: it panics when an oracle disagrees, and returns 1
// for input that got past the parser. The same functions run under the native
// fuzzer, and on the seeds in ordinary tests.
package fuzz

import (
	"embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/harness/harness/fuzz/typed"
)

// Target is one parser with its oracles.
type Target struct {
	Name  string // its function is Fuzz+Name, and its seeds are corpus/Name.txt
	Typed bool   // it is in package typed
	Check func([]byte) int
}

// Targets lists them all.
func Targets() []Target {
	return []Target{
		{"Control", true, typed.FuzzControl},
		{"Request", true, typed.FuzzRequest},
		{"Inbox", true, typed.FuzzInbox},
		{"Seal", false, FuzzSeal},
		{"Journal", false, FuzzJournal},
		{"History", false, FuzzHistory},
		{"Rows", false, FuzzRows},
		{"Witness", false, FuzzWitness},
		{"Command", false, FuzzCommand},
		{"Arguments", false, FuzzArguments},
		{"Stream", false, FuzzStream},
		{"Script", false, FuzzScript},
		{"Redact", false, FuzzRedact},
		{"Dotenv", false, FuzzDotenv},
	}
}

//go:embed corpus/*.txt
var corpus embed.FS

// Seeds returns a target's seeds. Its file has one on each line, as a Go string literal.
func (t Target) Seeds() ([][]byte, error) {
	text, err := corpus.ReadFile("corpus/" + t.Name + ".txt")
	if err != nil {
		return nil, err
	}
	var seeds [][]byte
	for line := range strings.Lines(string(text)) {
		seed, err := strconv.Unquote(strings.TrimSpace(line))
		if err != nil {
			return nil, fmt.Errorf("seed %d of %s: %w", len(seeds)+1, t.Name, err)
		}
		seeds = append(seeds, []byte(seed))
	}
	return seeds, nil
}

func require(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}
