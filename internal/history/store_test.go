package history_test

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

const (
	dir     = "/agent"
	live    = dir + "/" + history.LiveFile
	archive = dir + "/" + history.ArchiveFile
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inputs(n int, text string) []history.Row {
	return slices.Repeat([]history.Row{{Kind: history.Input, Text: text}}, n)
}

// filled returns a store of n rows, rotated at start.
func filled(t *testing.T, fsys disk.FS, n int, start int64) *history.Store {
	s, _, err := history.Open(fsys, dir, 0, 0)
	must(t, err)
	_, err = s.Append(0, inputs(n, "text")...)
	must(t, errors.Join(err, s.Rotate(start)))
	return s
}

func collect(r *history.Reader, end int64) (rows []history.Row, err error) {
	for row, err := range r.Rows(end) {
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func TestAppendReturnsWhatALaterOpenDoes(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "agents", "a.b")
	s, _, err := history.Open(disk.OS{}, folder, 0, 0)
	must(t, err)
	stored, err := s.Append(0,
		history.Row{Kind: history.Setup, Text: "a\x00\n<\u2028>", Tools: []history.Tool{{Name: "t", Schema: jsontext.Value("{\n}")}}},
		history.Row{Kind: history.Input, Images: []history.Image{{MediaType: "image/png", Data: []byte{0, 255}}}},
		history.Row{Kind: history.Reply, Raw: jsontext.Value(`[ {"a": 1.0e1, "a": "\u00e9\/"} ]`)})
	must(t, err)
	if raw := string(stored[2].Raw); raw != `[{"a":1.0e1,"a":"\u00e9\/"}]` || stored[2].Seq != 3 {
		t.Errorf("row %d has raw %s", stored[2].Seq, raw)
	}
	_, rows, err := history.Open(disk.OS{}, folder, 0, 3)
	if diff := cmp.Diff(stored, rows); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestAnEmptyHistoryMakesNoFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "agent")
	s, _, err := history.Open(disk.OS{}, folder, 0, 0)
	must(t, err)
	_, err = s.Append(0)
	if _, statErr := os.Stat(folder); err != nil || statErr == nil {
		t.Fatal(err, statErr)
	}
}

func TestARefusedBatchChangesNothing(t *testing.T) {
	d := simdisk.New(512)
	s := filled(t, d, 4, 3)
	before := d.Key()
	for _, bad := range []history.Row{{Kind: "other"}, {Kind: history.Input, Text: "\xff"}, {Kind: history.Reply, Raw: jsontext.Value("{")}} {
		if _, err := s.Append(3, inputs(1, "fine")[0], bad); err == nil {
			t.Errorf("%+v was stored", bad)
		}
	}
	for _, after := range []int64{-1, 1, 5} {
		if _, err := s.Append(after, inputs(1, "fine")...); err == nil {
			t.Errorf("a row was stored after row %d", after)
		}
	}
	if s.Rotate(6) == nil || d.Key() != before {
		t.Error("the files changed")
	}
	_, err := s.Append(4, inputs(1, "fine")...)
	must(t, err)
}

func TestMissingCommittedRowsAreAnError(t *testing.T) {
	d := simdisk.New(512)
	filled(t, d, 3, 1)
	good, err := disk.ReadFile(d, live)
	must(t, err)
	last := bytes.LastIndexByte(good[:len(good)-1], '\n') + 1
	for size := last; size < len(good)-1; size++ {
		must(t, disk.Replace(d, live, good[:size]))
		before := d.Key()
		_, _, err := history.Open(d, dir, 1, 3)
		if damage, ok := errors.AsType[*log.DamageError](err); !ok || damage.Offset != int64(last) || d.Key() != before {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
	}
	must(t, d.Remove(live))
	if _, _, err := history.Open(d, dir, 1, 3); err == nil || !strings.Contains(err.Error(), "3 committed rows") {
		t.Fatal(err)
	}
}

func TestARotatedFileMustHoldTheContext(t *testing.T) {
	d := simdisk.New(512)
	filled(t, d, 6, 5)
	before := d.Key()
	for _, c := range [][2]int64{{0, 0}, {1, 2}, {3, 6}, {9, 6}} {
		if _, _, err := history.Open(d, dir, c[0], c[1]); err == nil || d.Key() != before {
			t.Errorf("rows %d to %d: %v", c[0], c[1], err)
		}
	}
}

func TestACommittedRowMayLackItsLineFeed(t *testing.T) {
	d := simdisk.New(512)
	filled(t, d, 2, 1)
	good, err := disk.ReadFile(d, live)
	must(t, errors.Join(err, disk.Replace(d, live, good[:len(good)-1])))
	_, rows, err := history.Open(d, dir, 1, 2)
	if after, _ := disk.ReadFile(d, live); err != nil || len(rows) != 2 || !bytes.Equal(after, good) {
		t.Fatalf("%q, %v", after, err)
	}
}

func TestRowsInBothFilesMustBeTheSameBytes(t *testing.T) {
	d := simdisk.New(512)
	filled(t, d, 4, 1)
	rows, err := disk.ReadFile(d, live)
	must(t, err)
	first := rows[:bytes.IndexByte(rows, '\n')+1]
	must(t, disk.Replace(d, archive, bytes.Replace(first, []byte("text\""), []byte("else\""), 1)))
	before := d.Key()
	if _, _, err := history.Open(d, dir, 4, 4); err == nil || !strings.Contains(err.Error(), "differs") || d.Key() != before {
		t.Fatal(err)
	}
	must(t, disk.Replace(d, archive, first))
	_, _, err = history.Open(d, dir, 4, 4)
	old, _ := disk.ReadFile(d, archive)
	kept, _ := disk.ReadFile(d, live)
	if err != nil || !bytes.Equal(append(old, kept...), rows) || bytes.Count(kept, []byte("\n")) != 2 {
		t.Fatalf("%q and %q: %v", old, kept, err)
	}
}

func TestWorkDoesNotGrowWithTheArchive(t *testing.T) {
	work := func(n int64) (resume, rotate budgets.Ledger) {
		d := simdisk.New(512)
		filled(t, d, int(n), n)
		fsys := disk.Count(d)
		s, _, err := history.Open(fsys, dir, n, n)
		must(t, err)
		_, err = collect(history.NewReader(fsys, dir, n), n)
		resume = fsys.Ledger()
		_, appendErr := s.Append(n, inputs(2, "text")...)
		must(t, errors.Join(err, appendErr, s.Rotate(n+2)))
		return resume, fsys.Ledger()
	}
	// Both sizes have numbers and offsets of equal width.
	smallResume, smallRotate := work(1300)
	largeResume, largeRotate := work(9900)
	if smallResume != largeResume || smallRotate != largeRotate || smallResume[budgets.Syncs]+smallResume[budgets.BytesCopied] > 0 {
		t.Fatal(smallResume, largeResume, smallRotate, largeRotate)
	}
}

func TestAnAppendCostsOneSyncAndNoRead(t *testing.T) {
	fsys := disk.Count(simdisk.New(512))
	s := filled(t, fsys, 100, 1)
	before := fsys.Ledger()
	_, err := s.Append(99, inputs(3, "text")...)
	if work := new(fsys.Ledger()).Since(before); err != nil || work[budgets.Syncs] != 1 || work[budgets.Reads] != 0 {
		t.Fatal(work, err)
	}
}

func TestAFollowerSeesEachCommittedRowOnce(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		d := simdisk.New(512)
		s, _, err := history.Open(d, dir, 0, 0)
		must(t, err)
		var committed, followed []history.Row
		start, from := int64(1), rapid.Int64Range(1, 9).Draw(t, "from")
		end := func() int64 { return int64(len(committed)) }
		follower := history.NewReader(d, dir, from)
		same := func(got, want []history.Row) {
			if len(got)+len(want) > 0 && !cmp.Equal(got, want) {
				t.Fatal(cmp.Diff(want, got))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				rows, err := s.Append(end(), inputs(rapid.IntRange(0, 3).Draw(t, "n"), rapid.String().Draw(t, "text"))...)
				if must(t, err); rapid.Bool().Draw(t, "commit") {
					committed = append(committed, rows...)
				}
			},
			"end the context": func(t *rapid.T) {
				if start = rapid.Int64Range(start, end()+1).Draw(t, "start"); rapid.Bool().Draw(t, "rotate") {
					must(t, s.Rotate(start))
				}
			},
			"reopen": func(t *rapid.T) {
				var rows []history.Row
				s, rows, err = history.Open(d, dir, start, end())
				must(t, err)
				same(rows, committed[start-1:])
			},
			"follow": func(t *rapid.T) {
				rows, err := collect(follower, end())
				must(t, err)
				followed = append(followed, rows...)
				same(followed, committed[min(from-1, end()):])
			},
		})
	})
}
