package jsonltest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/harness/harness/internal/jsonl/scalar"
)

// CheckNumber compares the value of a JSON number with strconv's or, for one so
// long that strconv drops digits, with exact arithmetic. Other data passes.
func CheckNumber(data []byte) error {
	data = bytes.TrimSpace(data)
	if v := jsontext.Value(data); v.Kind() != jsontext.KindNumber || !v.IsValid() {
		return nil
	}
	want, _ := strconv.ParseFloat(string(data), 64)
	if len(data) > 700 {
		exact, ok := new(big.Rat).SetString(string(data))
		if !ok { // the exponent is too large to compute with
			return nil
		}
		nearest, _ := exact.Float64()
		want = math.Copysign(nearest, want)
	}
	var r scalar.NumberReader
	for _, size := range []int{1, 7, len(data)} {
		r.Reset()
		for piece := range slices.Chunk(data, size) {
			r.Add(piece)
		}
		if got := r.Float(); math.Float64bits(got) != math.Float64bits(want) {
			return fmt.Errorf("%s in pieces of %d is %v, want %v", data, size, got, want)
		}
	}
	return nil
}

// CheckText compares the facts of a string with those of its bytes taken whole.
func CheckText(data []byte) error {
	var r scalar.TextReader
	for _, keep := range []int{0, 5, len(data)} {
		for _, size := range []int{1, 4, len(data) + 1} {
			r.Reset(keep, true)
			for piece := range slices.Chunk(data, size) {
				r.Add(piece)
			}
			t, s := r.Text(), string(data)
			if t.Prefix != s[:min(keep, len(s))] || t.Len != int64(len(s)) || t.Digest() != sha256.Sum256(data) ||
				t.Is(s) != (len(s) <= keep) || t.Is(s+"x") ||
				utf8.Valid(data) && t.Units != int64(len(utf16.Encode([]rune(s)))) {
				return fmt.Errorf("%q in pieces of %d, keeping %d, gives %+v", data, size, keep, t)
			}
		}
	}
	return nil
}
