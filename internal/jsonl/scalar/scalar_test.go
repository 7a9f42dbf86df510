package scalar_test

import (
	"math"
	"strings"
	"testing"

	"github.com/harness/harness/internal/jsonl/jsonltest"
	"github.com/harness/harness/internal/jsonl/scalar"
)

func TestNumbersRoundCorrectly(t *testing.T) {
	for _, text := range jsonltest.Numbers(1, 2000) {
		if err := jsonltest.CheckNumber(text); err != nil {
			t.Fatal(err)
		}
	}
}

func TestVeryLongNumbers(t *testing.T) {
	zeros := strings.Repeat("0", 2_000_000)
	for text, want := range map[string]float64{
		"1" + zeros + "e-2000000":              1,
		"0." + zeros + "25e2000001":            2.5,
		"9007199254740993." + zeros:            9007199254740992,
		"9007199254740993." + zeros + "1":      9007199254740994,
		"1e" + zeros + "2":                     100,
		"-1" + zeros:                           math.Inf(-1),
		"1e1" + zeros:                          math.Inf(1),
		"1" + zeros + "e-1" + zeros:            0,
		"0e99999999999999999999999999999":      0,
		"2.4703282292062328" + zeros + "e-324": math.SmallestNonzeroFloat64,
	} {
		var r scalar.NumberReader
		r.Add([]byte(text))
		if got := r.Float(); got != want {
			t.Errorf("%.24s... is %v, want %v", text, got, want)
		}
	}
}

func TestTextFacts(t *testing.T) {
	for _, text := range jsonltest.Rows(1, 1000) {
		if err := jsonltest.CheckText(text); err != nil {
			t.Fatal(err)
		}
	}
}
