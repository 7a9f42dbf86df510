//go:build node

package jsonl_test

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"testing"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/jsonltest"
	"github.com/harness/harness/internal/jsonl/scalar"
)

type verdict struct {
	Valid      bool   `json:"valid"`
	UTF8       bool   `json:"utf8"`
	Duplicates bool   `json:"duplicates"`
	Canonical  bool   `json:"canonical"`
	Bits       string `json:"bits"`
}

func verdictOf(row jsonltest.Walked) verdict {
	v := verdict{Valid: row.ValidJSON, UTF8: row.ValidUTF8, Duplicates: row.Valid() && row.DuplicateKeys, Canonical: row.Canonical}
	if row.ValidJSON && row.Tokens[0].Kind == jsonl.Number {
		var r scalar.NumberReader
		r.Add(row.Tokens[0].Text)
		v.Bits = fmt.Sprintf("%016x", math.Float64bits(r.Float()))
	}
	return v
}

func askNode(t *testing.T, data []byte) (verdicts []verdict) {
	cmd := exec.CommandContext(t.Context(), "node", "testdata/oracle.ts")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(data), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(out) {
		var v verdict
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func compareWithNode(t *testing.T, rows [][]byte, largestChunk int) []verdict {
	data := append(bytes.Join(rows, []byte("\n")), '\n')
	want := askNode(t, data)
	for size := 1; size <= largestChunk; size++ {
		got, err := jsonltest.Walk(data, size)
		if err != nil || len(got) != len(rows) || len(want) != len(rows) {
			t.Fatalf("%d rows: we read %d (%v), and Node %d", len(rows), len(got), err, len(want))
		}
		for i := range got {
			if v := verdictOf(got[i]); v != want[i] {
				t.Fatalf("%q in chunks of %d: %+v, and Node says %+v", rows[i], size, v, want[i])
			}
		}
	}
	return want
}

func TestRowsAgreeWithNodeAtEveryChunkSize(t *testing.T) {
	rows := jsonltest.Rows(4, 500)
	compareWithNode(t, rows, len(slices.MaxFunc(rows, func(a, b []byte) int { return len(a) - len(b) })))
}

func TestManyRowsAgreeWithNode(t *testing.T) {
	counts := map[verdict]int{}
	for _, v := range compareWithNode(t, slices.Concat(jsonltest.Rows(5, 100_000), jsonltest.Numbers(5, 500)), 2) {
		v.Bits = ""
		counts[v]++
	}
	for _, v := range []verdict{
		{}, {UTF8: true}, {Valid: true}, {Valid: true, UTF8: true},
		{Valid: true, UTF8: true, Duplicates: true}, {Valid: true, UTF8: true, Canonical: true},
	} {
		if counts[v] < 100 {
			t.Errorf("only %d rows were %+v", counts[v], v)
		}
	}
}
