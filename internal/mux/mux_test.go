package mux_test

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/evidence"
	"github.com/harness/harness/internal/mux"
)

const (
	live    = "chat.jsonl"
	archive = "chat-archive.jsonl"
	stop    = "compaction-cancellation.json"
)

type folder map[string]string

func (f folder) write(t *testing.T) string {
	dir := t.TempDir()
	for name, content := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// load imports a folder, and requires that all its rows make valid requests.
func (f folder) load(t *testing.T) (h *mux.History, older []history.Row) {
	t.Helper()
	h, err := mux.Open(t.Context(), f.write(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	for row, err := range h.Older(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		older = append(older, row)
	}
	if len(older) > 0 && older[len(older)-1].Kind != history.Boundary {
		t.Errorf("no boundary ends %+v", older)
	}
	if err := sendable(slices.Concat(older, h.Context)); err != nil {
		t.Error(err)
	}
	return h, older
}

func sendable(rows []history.Row) error {
	name := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	var open []string
	calls, inputs, started := map[string]bool{}, map[string]bool{}, false
	for _, row := range rows {
		_, err := history.Encode(row)
		empty := strings.TrimSpace(row.Text) == "" && len(row.Calls)+len(row.Images) == 0
		switch {
		case err != nil, (row.Kind == history.Result) != (len(open) > 0), row.Kind == history.Result && row.CallID != open[0]:
			return errors.Join(err, fmt.Errorf("calls %q are open at %+v", open, row))
		case row.Kind == history.Boundary:
			calls, started = map[string]bool{}, false
			continue
		case empty, !started && row.Kind != history.Input, row.Kind == history.Input && inputs[row.ID]:
			return fmt.Errorf("empty, misplaced or repeated: %+v", row)
		case row.Kind == history.Result:
			open = open[1:]
		}
		started, inputs[row.ID] = true, true
		for _, c := range row.Calls {
			if calls[c.ID] || len(c.ID) > 40 || !name.MatchString(c.ID) || !name.MatchString(c.Tool) || c.Arguments.Kind() != '{' || !c.Arguments.IsValid() {
				return fmt.Errorf("bad call %+v", c)
			}
			calls[c.ID], open = true, append(open, c.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("calls %q have no result", open)
	}
	return nil
}

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func say(text string) string {
	return fmt.Sprintf(`{"id":%q,"role":"user","parts":[{"type":"text","text":%[1]q}]}`+"\n", text)
}

func texts(rows []history.Row) string {
	var all []string
	for _, row := range rows {
		all = append(all, row.Text+string(row.Cause))
	}
	return strings.Join(all, " ")
}

func TestConversion(t *testing.T) {
	h, older := folder{live: fixture(t, live)}.load(t)
	const model = "anthropic:claude"
	want := []history.Row{
		{Kind: history.Input, ID: "mux-1", Source: "message", Origin: "manual", Text: "Why does the build fail?"},
		{Kind: history.Reply, API: "mux", Text: "A missing import."},
		{Kind: history.Boundary, Cause: history.Compaction},
		{Kind: history.Input, ID: "mux-3", Source: "summary", Origin: "auto", Text: "We found a missing import."},
		{
			Kind: history.Input, ID: "mux-4", Source: "message", Origin: "manual", Text: "Mend it — see the picture.",
			Images: []history.Image{{MediaType: "image/png", Data: []byte("\x89PNG\x0d\x0a\x1a\x0a\x00\x00\x00\x0dIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x00\x00\x00\x00\x3a\x7e\x9b\x55")}},
		},
		{Kind: history.Reply, API: "mux", Model: model, Text: "Reading.", Calls: []history.Call{
			{ID: "toolu_1", Tool: "file_read", Arguments: jsontext.Value(`{"path":"a.go"}`)},
			{ID: "mux_2", Tool: "bash", Arguments: jsontext.Value(`{"script":"make"}`)},
		}},
		{Kind: history.Result, CallID: "toolu_1", Text: `{"success":true,"content":"package a"}`},
		{Kind: history.Result, CallID: "mux_2", Text: `{"success":false}`, Failed: true},
		{Kind: history.Reply, API: "mux", Model: model, Text: "Editing.", Calls: []history.Call{
			{ID: "mux_3", Tool: "mcp_edit", Arguments: jsontext.Value(`{"n":12345678901234567890}`)},
		}},
		{Kind: history.Result, CallID: "mux_3", Failed: true, Text: "The outcome of this call is unknown: the imported history has no result for it."},
	}
	if diff := cmp.Diff(want[:3], older) + cmp.Diff(want[3:], h.Context); diff != "" || h.Skipped.Count+h.Notes.Count != 0 || h.Stop != nil {
		t.Errorf("%s%+v", diff, h)
	}
}

func TestTheSameHistoryAsPeopleSaveIt(t *testing.T) {
	clean := fixture(t, live)
	lines := strings.SplitAfter(clean, "\n")
	want, wantOlder := folder{live: clean}.load(t)
	for name, f := range map[string]folder{
		"CRLF":              {live: strings.ReplaceAll(clean, "\n", "\r\n")},
		"BOM":               {live: jsonl.BOM + clean},
		"blank lines":       {live: "\n" + strings.ReplaceAll(clean, "\n", "\n \r\n\n")},
		"no last LF":        {live: strings.TrimSpace(clean)},
		"rotated":           {archive: lines[0] + lines[1], live: strings.Join(lines[2:], "")},
		"rotated halfway":   {archive: jsonl.BOM + lines[0] + lines[1], live: clean},
		"all archived":      {archive: clean, live: ""},
		"a torn row at end": {live: clean + lines[0][:50]},
	} {
		got, older := f.load(t)
		if diff := cmp.Diff(want.Context, got.Context) + cmp.Diff(wantOlder, older); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if report := fmt.Sprint(got.Skipped.First); strings.Contains(name, "torn") != strings.Contains(report, "line 6: the row is cut off") {
			t.Errorf("%s: skipped %s", name, report)
		}
	}
}

const reset = `{"id":"r","role":"assistant","parts":[],"metadata":{"contextBoundaryKind":"reset"}}`

func TestNothingBeforeAPossibleResetIsSent(t *testing.T) {
	damaged := []string{
		reset, reset[1:], "\x00\x00" + reset, strings.Replace(reset, `"assistant"`, `7`, 1), strings.Replace(reset, "assistant", "user", 1),
		strings.TrimSuffix(reset, "}") + `,"metadata":{}}`,
		strings.Replace(reset, "Kind", `\u004bind`, 1), strings.Replace(reset, "Kind", `\x4Bind`, 1),
		strings.Replace(reset, "Kind", `\u00`+"\n"+`4bind`, 1),
		strings.Replace(reset, "Kind", strings.Repeat(`\u0000`, 50_000)+"Kind", 1),
		strings.Replace(reset, "[]", `[{"type":"text","text":"`+strings.Repeat("x", 300_000)+`"},1]`, 1),
	}
	marker := strings.Index(reset, `"contextBoundaryKind"`)
	for i := marker; i < len(reset)-2; i++ {
		for _, noise := range []string{"\x00", "\n", "\n\n", " ", "\xff", "\u0085", `\u0000`, `\x1f`, `\t`} {
			damaged = append(damaged, reset[:i]+noise+reset[i:])
		}
		if i >= marker+len(`"contextBo`) {
			damaged = append(damaged, reset[:i])
		}
	}
	for _, row := range damaged {
		h, older := folder{archive: say("secret"), live: row + "\n" + say("after")}.load(t)
		if texts(h.Context) != "after" || !strings.HasPrefix(texts(older), "secret reset") {
			t.Errorf("%.120q: the context is %q, after %q", row, texts(h.Context), texts(older))
		}
	}
}

func TestWhatIsNoBoundary(t *testing.T) {
	summary := `{"id":"s","role":"assistant","parts":[],"metadata":{"compactionBoundary":true,"compacted":"idle","compactionEpoch":1}}`
	for _, row := range []string{
		say(reset), say("context Boundary Kind"), `{"id":"torn","text":"reset the context`,
		`{"id":"t","role":"assistant","parts":[{"type":"dynamic-tool","toolCallId":"","toolName":"","state":"output-available","input":1,"output":` + reset + `}]}`,
		strings.Replace(summary, ":1", ":0", 1), strings.Replace(summary, `"idle"`, "false", 1), strings.Replace(summary, "assistant", "user", 1),
	} {
		if h, _ := (folder{live: say("first") + row}).load(t); !strings.HasPrefix(texts(h.Context), "first") {
			t.Errorf("%s: the context is %q", row, texts(h.Context))
		} else if notes := fmt.Sprint(h.Notes.First); strings.Contains(row, "compactionBoundary") != strings.Contains(notes, "incomplete") {
			t.Errorf("%s: the notes are %s", row, notes)
		}
	}
}

func TestCopiesBringNothingBack(t *testing.T) {
	a, r, b, c := say("a"), reset+"\n", say("b"), say("c")
	for _, test := range []struct{ archive, live, want string }{
		{a + r + b, a + r + b + c, "b c"},
		{a + r, a + c, "c"},
		{r, a + r + b, "b"},
		{a + b, a + b + c, "a b c"},
		{a, r, ""},
	} {
		if h, _ := (folder{archive: test.archive, live: test.live}).load(t); texts(h.Context) != test.want {
			t.Errorf("%+v: the context is %q", test, texts(h.Context))
		}
	}
}

func TestStop(t *testing.T) {
	const record = `{"version":1,"nonce":"n","retainUntilReplacement":true,"scope":{"kind":"unresolved"}}`
	const settled = `{"version":2,"nonce":"n","scope":{"kind":"unresolved"},"settledGeneration":"g"}`
	const witness = `{"id":"w","role":"user","parts":[],"metadata":{"historySequence":7,"compactionReplacementNonce":"n"}}`
	with := func(old, changed string) string { return strings.Replace(witness, old, changed, 1) }
	for _, c := range []struct{ record, row, reason string }{
		{record, witness, ""},
		{jsonl.BOM + settled + "\r\n", with(`"user"`, `[["user"]]`), ""},
		{record, "", "no readable row"},
		{record, with(`"user"`, `[["system"]]`), "system row"},
		{record, with(`7`, `-1`), "sequence number"},
		{record, with(`7`, `7,"contextBoundaryKind":"reset"`), "reset marker"},
		{record, with(`"w"`, "\"\xff\""), "not UTF-8"},
		{record, with(`"w"`, `"first"`), "collides"},
		{record, witness + "\n" + `{"id":"x","role":"user","parts":[],"metadata":{"historySequence":0.7e1}}`, "collides"},
		{"", witness, "malformed"},
		{record[:30], witness, "malformed"},
		{strings.Replace(record, `"unresolved"`, `"summary","id":"s","pendingFollowUp":{}`, 1), witness, ""},
		{strings.Replace(record, "unresolved", "other", 1), witness, "malformed"},
		{strings.Replace(settled, `"g"`, `""`, 1), witness, "malformed"},
		{strings.Replace(settled, `"g"`, `"g","retainUntilReplacement":true`, 1), witness, "malformed"},
		{strings.Replace(record, "1", "3", 1), witness, "unknown version 3"},
	} {
		h, _ := folder{archive: say("first"), live: c.row, stop: c.record}.load(t)
		if s := h.Stop; (s == nil) != (c.reason == "") || s != nil && (!strings.Contains(s.Reason, c.reason) || !s.Retained || s.Nonce == "") {
			t.Errorf("%+v: got %+v", c, s)
		}
	}
}

func TestEveryPartIsChecked(t *testing.T) {
	row := fixture(t, "workflow.json")
	for _, c := range []struct{ old, changed, cause string }{
		{`"d"`, `"` + strings.Repeat("é", 1024) + `"`, ""},
		{`"d"`, `"` + strings.Repeat("😀", 513) + `"`, "description: wanted 1 to 1024"},
		{`"wfr_2"`, `"wfr_ 2"`, "run.id: wanted at most 128"},
		{`[2]`, `[2e999]`, "run.args: an unexpected"},
		{`{"name":"p"}`, `{"name":"p","x":1}`, "phases[0]: an unexpected"},
		{`{"name":"p"}`, strings.Repeat(`{"name":"p"},`, 64) + `{"name":"p"}`, "more than 64"},
		{`"sequence":2`, `"sequence":1`, "events[1].sequence: out of order"},
		{`"pending"`, `"any"`, "events[1].status: wanted one of"},
		{`01-02T03:04:05+`, `02-30T03:04:05+`, "updatedAt: wanted a date"},
		{`"executable":true`, `"executable":false`, "blockedReason"},
		{`"input-available"`, `"new"`, "nestedCalls[0].state"},
		{`"output-redacted"`, `"output-available"`, "parts[0].output: missing"},
	} {
		h, _ := folder{live: say("first") + strings.Replace(row, c.old, c.changed, 1)}.load(t)
		if report := fmt.Sprint(h.Skipped.First); (c.cause == "") != (len(h.Context) == 3) || !strings.Contains(report, c.cause) {
			t.Errorf("%.40s: skipped %s, want %q", c.changed, report, c.cause)
		}
	}
}

func tool(fields string) string {
	return `{"id":"t","role":"assistant","parts":[{"type":"dynamic-tool","toolCallId":"c","toolName":"t","state":"output-available","input":{},"output":"",` + fields + `}]}`
}

func TestOddContent(t *testing.T) {
	file := func(fields string) string { return `{"id":"f","role":"user","parts":[{"type":"file",` + fields + `}]}` }
	for _, c := range []struct{ row, want string }{
		{tool(`"input":{"a":{"x":1},"b":["\ud800",null],"a":{"y":2}}`), "{\"a\":{\"y\":2},\"b\":[\"\uFFFD\",null]}|(no text)"},
		{tool(`"input":"ls"`), "{}the arguments are not an object|(no text)"},
		{tool(`"input":{"a":` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + `}`), "{}the arguments are nested deeper than 100 levels|(no text)"},
		{tool(`"output":{"type":"content","value":[{"type":"text","text":"seen"},{"type":"media","data":"R0lGODlhAQABAAAAAA=="}]}`), "{}|seen+image/gif"},
		{`{"id":"d","role":1,"role":["user"],"parts":[{"type":"text","text":"a"}],"parts":[{"text":7,"type":"text","text":"b` + "\xff" + `"}]}`, "b\uFFFD"},
		{file(`"mediaType":"text/plain","url":"data:text/plain,a%20b"`), "[attachment \"text/plain\"]\na b"},
		{file(`"mediaType":"image/png","url":"file:///a.png","filename":"a.png"`), `[attachment "a.png" is left out]`},
		{`{"id":"e","role":"assistant","parts":[{"type":"reasoning","text":"hm"},{"type":"text","text":" \n"}]}`, ""},
	} {
		h, _ := folder{live: say("first") + c.row}.load(t)
		var got []string
		for _, row := range h.Context[1:] {
			for _, call := range row.Calls {
				row.Text += string(call.Arguments) + call.Broken
			}
			for _, image := range row.Images {
				row.Text += "+" + image.MediaType
			}
			got = append(got, row.Text)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%.200s: got %q, want %q", c.row, got, c.want)
		}
	}
}

func TestARowThatGrowsPastTheLimitIsSkipped(t *testing.T) {
	row := `{"id":"f","role":"user","parts":[{"type":"file","mediaType":"text/plain","url":"data:;base64,` + strings.Repeat("A", 15<<20) + `"}]}`
	h, _ := folder{live: row + "\n" + tool(`"x":1`)}.load(t)
	if report := fmt.Sprint(h.Skipped.First); len(h.Context) != 3 || !strings.Contains(report, "at most 64 MiB") {
		t.Errorf("got %d rows, and skipped %s", len(h.Context), report)
	}
}

func TestRefusals(t *testing.T) {
	dir := folder{live: "\n", archive: "", "other": `{"type":"user"}`, "wide": "\xff\xfe{\x00}\x00"}.write(t)
	for name, want := range map[string]string{
		live: "has no rows", archive: "name the chat.jsonl", "other": "line 1: id: missing", "wide": "found byte 0xff, as at the start of UTF-16 text", "absent": "no such file",
	} {
		if _, err := mux.Open(t.Context(), filepath.Join(dir, name), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestAnUnreadableCancellationIsAnError(t *testing.T) {
	dir := folder{live: say("a")}.write(t)
	if err := os.Mkdir(filepath.Join(dir, stop), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := mux.Open(t.Context(), dir, nil); !strings.Contains(fmt.Sprint(err), stop) {
		t.Errorf("got %v", err)
	}
}

func TestAChangeVoidsTheImport(t *testing.T) {
	for _, name := range []string{live, archive, stop} {
		dir := folder{live: say("a")}.write(t)
		_, err := mux.Open(t.Context(), dir, func(int64, int64) {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(reset), 0o600); err != nil {
				t.Error(err)
			}
		})
		if !errors.Is(err, evidence.ErrChanged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, seed := range []string{fixture(f, live), fixture(f, "workflow.json"), reset + "\n" + tool(`"input":{"a":1,"a":[]}`)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rows string) { folder{archive: say("first"), live: rows}.load(t) })
}
