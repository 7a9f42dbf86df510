package evidence_test

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/jsonl/evidence"
	"github.com/harness/harness/internal/log"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files writes a history. An empty archive is no file.
func files(t *testing.T, archive, live string) (livePath, archivePath string) {
	dir := t.TempDir()
	livePath, archivePath = filepath.Join(dir, "history.jsonl"), filepath.Join(dir, "archive.jsonl")
	must(t, os.WriteFile(livePath, []byte(live), 0o600))
	if archive != "" {
		must(t, os.WriteFile(archivePath, []byte(archive), 0o600))
	}
	return livePath, archivePath
}

func examine(t *testing.T, archive, live string, q evidence.Query) *evidence.Report {
	t.Helper()
	livePath, archivePath := files(t, archive, live)
	report, err := evidence.Examine(t.Context(), livePath, archivePath, evidence.Native(), q)
	must(t, err)
	return report
}

func input(seq int, id, nonce, text string) string {
	return fmt.Sprintf(`{"seq":%d,"kind":"input","text":"%s","id":%q,"nonce":%q}`+"\n", seq, text, id, nonce)
}

func TestWitness(t *testing.T) {
	w, giant := input(2, "b", "n", "go"), strings.Repeat("x", 200_000)
	for name, c := range map[string]struct{ archive, live, why string }{
		"in the live file":     {input(1, "a", "", ""), w, ""},
		"in the archive":       {w, input(3, "c", "", ""), ""},
		"copied by rotation":   {w, "\n" + w + strings.TrimSpace(w), ""},
		"giant and copied":     {input(2, giant, "n", giant), input(2, giant, "n", giant), ""},
		"beside a collision":   {input(1, "a", "", "") + input(1, "a", "", "!"), w, ""},
		"beside its torn copy": {w[:30], w, ""},
		"absent":               {"", input(2, "b", "nn", ""), "no readable row"},
		"torn":                 {"", w[:len(w)-2], "no readable row"},
		"same sequence":        {input(2, "a", "", ""), w, "collides"},
		"same id":              {w, input(3, "b", "", ""), "collides"},
		"same giant id":        {input(2, giant, "n", ""), input(3, giant, "", ""), "collides"},
		"same nonce":           {"", w + input(3, "c", "n", ""), "collides"},
		"same value":           {w, " " + w, "collides"},
		"rival is not UTF-8":   {w, input(3, "b", "", "\xff"), "collides"},
		"not UTF-8":            {"", input(2, "b", "n", "\xff"), "not UTF-8"},
		"duplicate keys":       {"", `{"kind":"boundary",` + w[1:], "duplicate keys"},
		"not an input":         {"", `{"seq":1,"kind":"reply","nonce":"n"}`, "not an input"},
	} {
		got, err := examine(t, c.archive, c.live, evidence.Query{Nonces: []string{"n"}}).Witness("n")
		if c.why == "" && (err != nil || got.Seq != 2) ||
			c.why != "" && (!errors.Is(err, evidence.ErrNoWitness) || !strings.Contains(err.Error(), c.why)) {
			t.Errorf("%s: got %+v, %v; want %q", name, got, err, c.why)
		}
	}
}

func TestLongNoncesMatchExactly(t *testing.T) {
	long := strings.Repeat("n", 5000)
	report := examine(t, "", input(1, "a", long+"1", "")+input(2, "b", long+"22", ""), evidence.Query{Nonces: []string{long + "1", long + "2"}})
	_, first := report.Witness(long + "1")
	if _, second := report.Witness(long + "2"); first != nil || !errors.Is(second, evidence.ErrNoWitness) {
		t.Errorf("got %.50v and %.50v", first, second)
	}
}

// The report keeps four bytes of each digest, so a test can find two rows that share them.
func TestEqualityNeedsTheBytes(t *testing.T) {
	seen := map[[4]byte]string{}
	for i := 0; ; i++ {
		row := input(1, "a", "n", fmt.Sprintf("%08d", i))
		digest := sha256.Sum256([]byte(strings.TrimSpace(row)))
		twin, found := seen[[4]byte(digest[:])]
		if seen[[4]byte(digest[:])] = row; !found {
			continue
		}
		report := examine(t, twin+row, twin+row, evidence.Query{Nonces: []string{"n"}})
		if _, err := report.Witness("n"); err == nil || report.Rows != 2 || report.Copies != 2 || report.Collisions.Count != 3 {
			t.Errorf("got %v, %+v", err, report)
		}
		return
	}
}

func TestEveryStoredRowIsReadable(t *testing.T) {
	images, object := []history.Image{{MediaType: "image/png", Data: []byte{1}}}, jsontext.Value(`{"a":1,"a":2}`)
	var live []byte
	for i, row := range []history.Row{
		{Kind: history.Setup, Text: "s", Tools: []history.Tool{{Name: "t", Schema: object}}},
		{Kind: history.Input, Text: "i", Images: images, ID: "1", Source: "resume", Origin: "manual", Nonce: "n"},
		{Kind: history.Reply, API: "chat", Model: "m", Raw: object, Calls: []history.Call{{ID: "c", Tool: "t", Arguments: object, Broken: "b"}}},
		{Kind: history.Result, CallID: "c", Failed: true, Images: images},
		{Kind: history.Omit, Omits: history.Images},
		{Kind: history.Boundary, Cause: history.Compaction},
		{Kind: history.Boundary, Cause: history.Reset},
	} {
		row.Seq = int64(i + 1)
		payload, err := history.Encode(row)
		must(t, err)
		line, err := log.Seal(payload)
		must(t, err)
		live = append(live, line...)
	}
	var got []evidence.Boundary
	var done, total int64
	report := examine(t, "", string(live)+"\x00\x00\n", evidence.Query{
		Nonces:   []string{"n"},
		Visit:    func(e evidence.Entry) error { got = append(got, e.Boundary); return nil },
		Progress: func(d, n int64) { done, total = d, n },
	})
	_, err := report.Witness("n")
	want := []evidence.Boundary{5: evidence.Compaction, evidence.Reset, evidence.PossibleReset}
	if err != nil || !slices.Equal(got, want) || report.Unreadable.Count != 1 || done != total || total != int64(len(live)+3) {
		t.Errorf("got %v, %v, %+v, progress %d of %d", err, got, report.Unreadable, done, total)
	}
}

func TestAChangeVoidsTheEvidence(t *testing.T) {
	row := input(1, "a", "n", "x")
	for name, change := range map[string]func(live, archive string) error{
		"grown":        func(live, _ string) error { return os.WriteFile(live, []byte(row+row), 0o600) },
		"cut":          func(live, _ string) error { return os.Truncate(live, 3) },
		"removed":      func(live, _ string) error { return os.Remove(live) },
		"archive made": func(_, archive string) error { return os.WriteFile(archive, nil, 0o600) },
		"replaced": func(live, _ string) error {
			return errors.Join(os.WriteFile(live+".new", []byte(row), 0o600), os.Rename(live+".new", live))
		},
		"rewritten in place": func(live, _ string) error {
			before, err := os.Stat(live)
			for after := before; err == nil && after.ModTime().Equal(before.ModTime()); after, err = os.Stat(live) {
				must(t, os.WriteFile(live, []byte(input(1, "a", "n", "y")), 0o600))
			}
			return errors.Join(err, os.Chtimes(live, before.ModTime(), before.ModTime()))
		},
	} {
		live, archive := files(t, "", row)
		q := evidence.Query{Visit: func(evidence.Entry) error { return change(live, archive) }}
		if report, err := evidence.Examine(t.Context(), live, archive, evidence.Native(), q); report != nil || !errors.Is(err, evidence.ErrChanged) {
			t.Errorf("%s: got %+v, %v", name, report, err)
		}
	}
}

func TestFailureGivesNoEvidenceAndClosesTheFiles(t *testing.T) {
	live, archive := files(t, input(1, "a", "", ""), input(2, "b", "", ""))
	fifo := live + ".fifo"
	must(t, syscall.Mkfifo(fifo, 0o600))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	open := func() int {
		entries, err := os.ReadDir("/dev/fd")
		must(t, err)
		return len(entries)
	}
	before := open()
	for want, c := range map[string]struct {
		ctx           context.Context
		live, archive string
	}{
		"enough":             {t.Context(), live, archive},
		"canceled":           {cancelled, live, archive},
		"no such file":       {t.Context(), live + "x", archive},
		"not a regular file": {t.Context(), live, fifo},
	} {
		q := evidence.Query{Visit: func(evidence.Entry) error { return errors.New("enough") }}
		report, err := evidence.Examine(c.ctx, c.live, c.archive, evidence.Native(), q)
		if report != nil || !strings.Contains(fmt.Sprint(err), want) || open() != before {
			t.Errorf("%s: got %+v, %v, and %d more open files", want, report, err, open()-before)
		}
	}
}
