package jsonl_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/harness/harness/internal/jsonl/jsonltest"
)

func TestRowsAgreeWithTheLibraryAtEveryChunkSize(t *testing.T) {
	rows := jsonltest.Rows(1, 200)
	sizes := make([]int, len(slices.MaxFunc(rows, func(a, b []byte) int { return len(a) - len(b) })))
	for i := range sizes {
		sizes[i] = i + 1
	}
	if err := jsonltest.CheckRowsAt(bytes.Join(rows, []byte("\n")), sizes...); err != nil {
		t.Errorf("%.2000v", err)
	}
}

func TestManyRowsAgreeWithTheLibrary(t *testing.T) {
	data := bytes.Join(jsonltest.Rows(2, 20_000), []byte("\n"))
	if err := errors.Join(jsonltest.CheckRows(data), jsonltest.CheckProjection(data)); err != nil {
		t.Errorf("%.2000v", err)
	}
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	var data []byte
	for c := range 256 {
		for i := range 70 {
			for _, start := range []string{`"`, `"\t`} {
				for _, before := range []string{"", `\`, `\\`} {
					data = fmt.Appendf(data, "%s%*s%s%-70s\"\n", start, i, "", before, []byte{byte(c)})
				}
			}
		}
	}
	if err := jsonltest.CheckRowsAt(data); err != nil {
		t.Errorf("%.2000v", err)
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range slices.Concat(jsonltest.Rows(3, 60), jsonltest.Numbers(3, 4)) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		err := errors.Join(jsonltest.CheckRows(data), jsonltest.CheckProjection(data), jsonltest.CheckNumber(data), jsonltest.CheckText(data))
		if err != nil {
			t.Fatal(err)
		}
	})
}
