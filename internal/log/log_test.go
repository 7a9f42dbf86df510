package log_test

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func payload(kind string) string { return `{"kind":"` + kind + `"}` }

func open(fsys disk.FS, path string) (w *log.Writer, found []string, err error) {
	w, err = log.Open(fsys, path, 0, func(row log.Row) error {
		found = append(found, string(row.Payload))
		return nil
	})
	return w, found, err
}

// commit appends a group of rows to a log.
func commit(t testing.TB, fsys disk.FS, path string, kinds ...string) {
	t.Helper()
	w, _, err := open(fsys, path)
	must(t, err)
	defer w.Close()
	for _, kind := range kinds {
		_, err := w.Append([]byte(payload(kind)))
		must(t, err)
	}
	must(t, w.Sync())
}

// sample returns a log of three groups, the last of which is a Stop.
func sample(t *testing.T) []byte {
	d := simdisk.New(512)
	for _, kind := range []string{"open", "accept", "stop"} {
		commit(t, d, "/log", kind)
	}
	data, err := disk.ReadFile(d, "/log")
	must(t, err)
	return data
}

func holding(t *testing.T, data []byte) *simdisk.Disk {
	d := simdisk.New(512)
	must(t, disk.Replace(d, "/log", data))
	return d
}

func TestARowIsPlainJSONWithADocumentedChecksum(t *testing.T) {
	lines := slices.Collect(bytes.Lines(sample(t)))
	var row struct {
		Kind string `json:"kind"`
		Log  struct {
			V      int    `json:"v"`
			At     int    `json:"at"`
			Synced int    `json:"synced"`
			CRC    string `json:"crc"`
		} `json:"log"`
	}
	must(t, json.Unmarshal(lines[1], &row, json.RejectUnknownMembers(true)))
	crc := fmt.Sprintf("%08x", crc32.ChecksumIEEE(lines[1][:len(lines[1])-12]))
	if row.Kind != "accept" || row.Log.V != 2 || row.Log.At != len(lines[0]) || row.Log.Synced != row.Log.At || row.Log.CRC != crc {
		t.Fatalf("%s", lines[1])
	}
}

func TestARealFileCutAtEveryByteOfItsLastRow(t *testing.T) {
	data, path := sample(t), filepath.Join(t.TempDir(), "log")
	for size := bytes.Index(data, []byte(`{"kind":"stop"`)); size < len(data); size++ {
		must(t, os.WriteFile(path, data[:size], 0o600))
		commit(t, disk.OS{}, path, "next")
		want := []string{payload("open"), payload("accept"), payload("next")}
		if size == len(data)-1 {
			want = slices.Insert(want, 2, payload("stop"))
		}
		w, found, err := open(disk.OS{}, path)
		if err != nil || !slices.Equal(found, want) {
			t.Fatalf("cut to %d bytes: %q, %v", size, found, err)
		}
		must(t, w.Close())
	}
}

func TestEditsAreNamedAndTheBytesStay(t *testing.T) {
	good := string(sample(t))
	last := strings.Index(good, `{"kind":"stop"`)
	second := strings.Index(good, "\n") + 1
	for name, c := range map[string]struct{ text, want string }{
		"edited last row":            {strings.Replace(good, "stop", "stoq", 1), fmt.Sprintf("offset %d: a finished row fails", last)},
		"edited, saved without LF":   {strings.Replace(good[:len(good)-1], "stop", "stoq", 1), fmt.Sprintf("offset %d: the last row was changed", last)},
		"last row is not JSON":       {good[:last] + "oops\n", fmt.Sprintf("offset %d: a finished row fails", last)},
		"last row has no seal":       {good[:last] + payload("stop") + "\n", fmt.Sprintf("offset %d: a finished row fails", last)},
		"zeros in the last row":      {strings.Replace(good, "stop", "\x00\x00\x00\x00", 1), fmt.Sprintf("zero bytes start at offset %d", last+9)},
		"zeros in the middle":        {strings.Replace(good, "accept", "a\x00\x00ept", 1), fmt.Sprintf("offset %d: zero bytes start at offset %d", second, second+10)},
		"a row removed":              {good[:second] + good[last:], "bytes were added or removed"},
		"CRLF":                       {strings.ReplaceAll(good, "\n", "\r\n"), "CR LF"},
		"BOM":                        {"\xef\xbb\xbf" + good, "byte order mark"},
		"newer version, other seal":  {good + `{"kind":"stop","log":{"v":99,"sum":"x"}}` + "\n", "format version 99"},
		"newer version, no checksum": {good[:last] + strings.Replace(good[last:], `"v":`, `"v":12`, 1), "format version 12"},
	} {
		d := holding(t, []byte(c.text))
		before := d.Key()
		if _, _, err := open(d, "/log"); err == nil || !strings.Contains(err.Error(), c.want) || d.Key() != before {
			t.Errorf("%s: %v (changed: %t), want %q", name, err, d.Key() != before, c.want)
		}
	}
}

func TestHarmlessEndingsKeepEveryRow(t *testing.T) {
	good := string(sample(t))
	for _, text := range []string{good + "\n \r\n", good[:len(good)-1], good[:len(good)-1] + "\x00\x00", good + `{"kind":"x`} {
		d := holding(t, []byte(text))
		_, found, err := open(d, "/log")
		if after, _ := disk.ReadFile(d, "/log"); err != nil || len(found) != 3 || string(after) != good {
			t.Errorf("%q became %q: %v", text, after, err)
		}
	}
}

func TestBadPayloadsAreRefusedAndWritingGoesOn(t *testing.T) {
	d := simdisk.New(512)
	w, _, err := open(d, "/log")
	must(t, err)
	for _, bad := range []string{"", "{}", "[1]", `{"a":1`, "{\"a\":\n1}"} {
		if _, err := w.Append([]byte(bad)); err == nil {
			t.Errorf("%q was appended", bad)
		}
	}
	if _, err := w.Append(make([]byte, log.MaxPayload+1)); !errors.Is(err, log.ErrTooLarge) {
		t.Errorf("too large a row: %v", err)
	}
	_, err = w.Append([]byte(payload("fine")))
	must(t, errors.Join(err, w.Sync()))
}

func TestTheLargestRowComesBack(t *testing.T) {
	path, kind := filepath.Join(t.TempDir(), "log"), strings.Repeat("x", log.MaxPayload-len(payload("")))
	line, err := log.Seal([]byte(payload(kind)))
	must(t, errors.Join(err, os.WriteFile(path, line, 0o600)))
	r, err := log.OpenReader(disk.OS{}, path)
	must(t, err)
	defer r.Close()
	size := 0
	for row, err := range r.Rows(0) {
		must(t, err)
		size += len(row.Payload)
	}
	if size != log.MaxPayload {
		t.Fatalf("read %d bytes", size)
	}
}

func TestAppendReadAndCheckDoNotWaitForASync(t *testing.T) {
	d := simdisk.New(512)
	w, _, err := open(d, "/log")
	must(t, err)
	entered, release, done := make(chan struct{}), make(chan struct{}), make(chan error)
	d.Before = func(op simdisk.Op, _ string) error {
		if op == simdisk.Sync {
			close(entered)
			<-release
		}
		return nil
	}
	flying, err := w.Append([]byte(payload("flying")))
	must(t, err)
	go func() { done <- w.Sync() }()
	<-entered
	pending, err := w.Append([]byte(payload("pending")))
	must(t, errors.Join(err, w.Check()))
	for kind, span := range map[string]log.Span{"flying": flying, "pending": pending} {
		if got, err := w.Read(span); err != nil || string(got) != payload(kind) {
			t.Errorf("read %q, %v", got, err)
		}
	}
	close(release)
	must(t, <-done)
}

func TestManyWritersBesideAReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	w, _, err := open(disk.OS{}, path)
	must(t, err)
	defer w.Close()
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			for i := range 20 {
				want := payload(fmt.Sprint(writer, i, strings.Repeat("x", 500*i)))
				span, err := w.Append([]byte(want))
				got, readErr := w.Read(span)
				if err := errors.Join(err, readErr, w.Sync(), w.Check(), readsUpTo(path, span)); err != nil || string(got) != want {
					t.Errorf("writer %d, row %d: %v", writer, i, err)
				}
			}
		})
	}
	group.Wait()
}

func readsUpTo(path string, span log.Span) error {
	r, err := log.OpenReader(disk.OS{}, path)
	if err != nil {
		return err
	}
	defer r.Close()
	found := errors.New("a synced row was not read")
	for row, err := range r.Rows(0) {
		if err != nil {
			return err
		}
		if row.Span == span {
			found = nil
		}
	}
	return found
}

func TestAReaderSurvivesTheRecoveryOfATornTail(t *testing.T) {
	// The torn row is longer than one read, and is replaced between two reads.
	d := holding(t, append(sample(t), `{"kind":"`+strings.Repeat("t", 100<<10)...))
	r, err := log.OpenReader(d, "/log")
	must(t, err)
	rows := 0
	for _, err := range r.Rows(0) {
		must(t, err)
		if rows++; rows == 3 {
			commit(t, d, "/log", strings.Repeat("n", 80<<10))
		}
	}
	if rows != 4 {
		t.Fatalf("read %d rows", rows)
	}
}

func TestAWrongSpanIsRefused(t *testing.T) {
	w, _, err := open(simdisk.New(512), "/log")
	must(t, err)
	s, err := w.Append([]byte(payload("row")))
	must(t, err)
	for range 2 { // buffered, then durable
		for _, bad := range []log.Span{
			{}, {Length: s.Length, Checksum: s.Checksum + 1}, {Offset: 1, Length: s.Length - 1, Checksum: s.Checksum},
			{Offset: -1, Length: s.Length}, {Length: -1}, {Length: 1 << 62}, {Offset: 1 << 40, Length: s.Length},
		} {
			_, err := w.Read(bad)
			if _, ok := errors.AsType[*log.DamageError](err); !ok {
				t.Errorf("%+v: %v", bad, err)
			}
		}
		must(t, w.Sync())
	}
}

func TestAGroupCostsOneSyncAndNoRead(t *testing.T) {
	fsys := disk.Count(simdisk.New(512))
	w, _, err := open(fsys, "/log")
	must(t, err)
	before := fsys.Ledger()
	var last log.Span
	for range 100 {
		last, err = w.Append([]byte(payload("row")))
		must(t, err)
	}
	must(t, errors.Join(w.Sync(), w.Sync()))
	if work := new(fsys.Ledger()).Since(before); work != (budgets.Ledger{budgets.Syncs: 1, budgets.BytesCopied: last.End()}) {
		t.Fatal(work)
	}
}

func TestARemovedFileFencesItsWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	w, _, err := open(disk.OS{}, path)
	must(t, errors.Join(err, w.Check(), os.Remove(path)))
	defer w.Close()
	checkErr := w.Check()
	if _, err := w.Append([]byte(payload("row"))); !errors.Is(checkErr, log.ErrFenced) || !errors.Is(err, log.ErrFenced) {
		t.Fatal(checkErr, err)
	}
}
