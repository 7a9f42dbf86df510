package jsonl_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/jsonltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func scan(t *testing.T, r io.Reader) (rows []jsonl.Row, summary jsonl.Summary) {
	t.Helper()
	summary, err := jsonl.Scan(t.Context(), r, func(row jsonl.Row) error { rows = append(rows, row); return nil }, nil)
	if err != nil {
		t.Fatal(err)
	}
	return rows, summary
}

func keys(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, `"k%d":0,`, i)
	}
	return "{" + strings.TrimSuffix(b.String(), ",") + "}"
}

func TestCauses(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, c := range []struct {
		row, cause string
		at         int64
	}{
		{`{"a":1`, "the row is cut off before its value ends", 6},
		{"{\"a\":\x00\x00}", "found a zero byte, wanted a value", 5},
		{"\"a\tb\"", "found byte 0x09 in a string", 2},
		{`{"a":1]`, "found ']', wanted ',' or '}'", 6},
		{`{}{}`, "found '{', wanted the end of the row", 2},
		{`"\x"`, "found 'x', wanted an escape", 2},
		{`1.e2`, "found 'e', wanted a digit", 2},
		{"\"é\xe9\"", "a byte that is not UTF-8", 3},
		{nested(jsonl.MaxDepth), "", 0},
		{nested(jsonl.MaxDepth + 1), "nesting deeper than the limit of 10000", jsonl.MaxDepth},
		{"[" + keys(jsonl.MaxKeys) + "," + keys(jsonl.MaxKeys) + "]", "", 0},
		{keys(jsonl.MaxKeys + 1), "more keys than the limit of 100000", int64(len(keys(jsonl.MaxKeys+1)) - 4)},
	} {
		rows, _ := scan(t, strings.NewReader(c.row+"\n"+`{"k0":1}`))
		if len(rows) != 2 || rows[0].Cause != c.cause || rows[0].CauseAt != c.at || rows[0].DuplicateKeys || !rows[1].Canonical {
			t.Errorf("%.30q: got %+v, want %q at %d and then a good row", c.row, rows, c.cause, c.at)
		}
	}
}

func TestCanonical(t *testing.T) {
	for want, rows := range map[bool][]string{
		true: {`{"1":0,"2":0,"b":0,"a":0}`, `{"a":0,"4294967295":0,"01":0}`, `"\ud800\n\udc00\u001f😀"`, `[1e+21,1e-7,0.000001,-1.5]`, `{"\ud800":0,"\ud801":0}`},
		false: {
			`{"a":0,"1":0}`, `{"10":0,"9":0}`, `{"a":0,"4294967294":0}`, `"\ud83d\ude00"`, `"\uD800"`, `"\/"`, `"\u000a"`,
			`-0`, `1.0`, `1e21`, `1e999`, `9007199254740993`, "{}\r", `{"a":0,"a":0}`,
		},
	} {
		for _, text := range rows {
			if got, _ := scan(t, strings.NewReader(text)); !got[0].Valid() || got[0].Canonical != want {
				t.Errorf("%s: %+v, want canonical %v", text, got[0], want)
			}
		}
	}
}

func TestBOMAndBlankLinesAreNotRows(t *testing.T) {
	rows, summary := scan(t, strings.NewReader(jsonl.BOM+"{}\n\r\n\nx"))
	got := string(rows[1].AppendJSON(rows[0].AppendJSON(nil)))
	want := `{"line":1,"start":3,"end":5,"sha256":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","valid_json":true,"valid_utf8":true,"duplicate_keys":false,"canonical":true}
{"line":4,"start":9,"end":10,"sha256":"2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881","valid_json":false,"valid_utf8":true,"duplicate_keys":false,"canonical":false,"cause":"found 'x', wanted a value","cause_at":9}
`
	if got != want || summary != (jsonl.Summary{Bytes: 10, Rows: 2, Invalid: 1, Canonical: 1, BlankLines: 2}) {
		t.Errorf("got %s%+v", got, summary)
	}
}

func TestRowsAcrossBlocks(t *testing.T) {
	long := strings.Repeat(`é\n\ud83d\ude00x`, 40_000)
	data := fmt.Sprintf("1\n{\"%s\":1,\"%[1]s\":2}\n2\n\"%[1]s\n3", long)
	if err := jsonltest.CheckRowsAt([]byte(data), 200_001); err != nil {
		t.Errorf("%.500v", err)
	}
}

// repeated reads as 16 MiB of one byte.
func repeated(c string) io.Reader {
	piece := strings.Repeat(c, 64<<10)
	pieces := make([]io.Reader, 256)
	for i := range pieces {
		pieces[i] = strings.NewReader(piece)
	}
	return io.MultiReader(pieces...)
}

func TestNothingIsAssembled(t *testing.T) {
	s := strings.NewReader
	row := io.MultiReader(s(`{"`), repeated("k"), s(`":["`), repeated("v"), s(`",`), repeated("7"), s(`]}`))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows, _ := scan(t, row)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; len(rows) != 1 || !rows[0].Valid() || allocated > 4<<20 {
		t.Errorf("got %+v, allocating %d bytes", rows, allocated)
	}
}

func TestReadErrorComesAfterTheRowsBeforeIt(t *testing.T) {
	broken := errors.New("broken")
	input := func() io.Reader { return io.MultiReader(strings.NewReader("1\n2\n3"), iotest.ErrReader(broken)) }
	var lines []int64
	visit := func(row jsonl.Row) error { lines = append(lines, row.Line); return nil }
	_, scanErr := jsonl.Scan(t.Context(), input(), visit, nil)
	walkErr := jsonl.Walk(t.Context(), input(), jsonl.Visitor{Row: visit})
	if !errors.Is(scanErr, broken) || !errors.Is(walkErr, broken) || !slices.Equal(lines, []int64{1, 2, 1, 2}) {
		t.Errorf("got lines %v, then %v and %v", lines, scanErr, walkErr)
	}
}

func TestVisitorErrorEndsAWalk(t *testing.T) {
	enough, calls := errors.New("enough"), 0
	err := jsonl.Walk(t.Context(), strings.NewReader("[1,2]\n3"), jsonl.Visitor{
		Token: func(jsonl.Token) error { calls++; return enough },
		Row:   func(jsonl.Row) error { calls++; return nil },
	})
	if !errors.Is(err, enough) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestAScanEndsWhenCancelledOrRefused(t *testing.T) {
	for _, want := range []error{context.Canceled, errors.New("enough")} {
		rows := strings.NewReader(strings.Repeat("{}\n", 2<<20))
		ctx, cancel := context.WithCancel(t.Context())
		_, err := jsonl.Scan(ctx, rows, func(jsonl.Row) error {
			if errors.Is(want, context.Canceled) {
				cancel()
				return nil
			}
			return want
		}, nil)
		if cancel(); !errors.Is(err, want) || rows.Len() == 0 {
			t.Errorf("got %v with %d bytes unread, want %v", err, rows.Len(), want)
		}
	}
}

func TestProgressRisesToTheSize(t *testing.T) {
	data := strings.Repeat("[1,2,3,4,5,6,7,8,9]\n", 50_000)
	var offsets []int64
	_, err := jsonl.Scan(t.Context(), strings.NewReader(data), nil, func(offset int64) { offsets = append(offsets, offset) })
	if err != nil || len(offsets) < 4 || !slices.IsSorted(offsets) || offsets[len(offsets)-1] != int64(len(data)) {
		t.Errorf("got %v, %v", offsets, err)
	}
}
