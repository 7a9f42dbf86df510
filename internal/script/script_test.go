package script_test

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/script"
)

const example = `{
  "root": [
    {"text": "one", "delay": "250ms", "calls": [{"tool":"bash","arguments":{"command":"ls"}}]},
    {"text": "two", "again_if_lost": true, "calls": [{"tool": "bash"}, {"tool": "read"}]},

    {"text": "three"},
    {"text": "four"}
  ],
  "*": [{"text": "I am {{agent}}.", "calls": [{"tool":"write","arguments":{"path":"{{agent}}.txt"}}]}]
}
`

func parse(t *testing.T, text string) script.Script {
	t.Helper()
	s, err := script.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSavedAndGeneratedFilesReadAlike(t *testing.T) {
	want := parse(t, example)
	if got := want["root"][0].Delay; got != script.Delay(250*time.Millisecond) {
		t.Errorf("got the delay %v", got)
	}
	generated, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"\uFEFF" + strings.ReplaceAll(example, "\n", "\r\n"), string(generated)} {
		if diff := cmp.Diff(want, parse(t, text)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	const head = "{\n\"root\": [\n{\"text\": \"fine\"},\n"
	for text, want := range map[string]string{
		"":                             "line 1: a script is an object",
		"\n[]":                         "line 2: a script is an object",
		"\xff\xfe{\x00":                "line 1: it starts as UTF-16 does",
		"{}":                           "line 1: the script names no agent",
		"{\n\"root\":\n{}}":            `line 3: agent "root" needs a list of replies`,
		"{\n\"root\": []}":             `line 2: agent "root" has no replies`,
		head:                           "line 3: unexpected EOF",
		head + "]}":                    "line 3: invalid character ','",
		head + "{}]}":                  "line 4: a reply needs text or calls",
		head + `"hello"]}`:             "line 4: each reply and each call must be an object",
		head + "{\n\"txet\": \"a\"}]}": `line 5: unknown field "txet"`,
		head + "{\n\"text\": 7}]}":     `line 5: "text" must be a string`,
		head + "{\"text\": \"a\",\n\"delay\": 5}]}":                                `line 5: "delay" must be a string such as "250ms"`,
		head + `{"text": "a", "delay": "-1s"}]}`:                                   `line 4: "-1s" is not a delay`,
		head + `{"calls": [{}]}]}`:                                                 "line 4: call 1 of this reply names no tool",
		head + "{\"text\": \"\xff\"}]}":                                            "line 4: invalid UTF-8",
		head + "{\"text\": \"a\"}],\n\"root\": []}":                                "line 5: duplicate object member name",
		head + "{\"text\": \"a\"}]}\n\nmore":                                       "line 6: there is text after",
		head + `{"calls": [{"tool": "a", "arguments": "ls"}]}]}`:                   "line 4: the arguments of call 1 of this reply must be an object",
		head + `{"calls": [{"tool": "a", "arguments": ` + strings.Repeat("[", 1e5): "line 4: exceeded max depth",
	} {
		if _, err := script.Parse([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.80q: got %.200v, want %q", text, err, want)
		}
	}
}

// play gives an agent's answers, when its calls get the results in turn. A
// result that begins with "!" is a failure, and "compact" compacts.
func play(t *testing.T, keepIDs bool, results ...string) string {
	t.Helper()
	s, rows := parse(t, example), []history.Row{{Kind: history.Input, Text: "Go."}}
	var said []string
	ids := map[string]bool{}
	for _, text := range results {
		if text == "compact" {
			rows, ids = []history.Row{{Kind: history.Input, Text: "Summary: " + s.Summary("root", rows).Text + " Go on."}}, map[string]bool{}
			continue
		}
		answer, err := s.Next("root", rows)
		if err != nil {
			t.Fatal(err)
		}
		said = append(said, answer.Text)
		rows = append(rows, history.Row{Kind: history.Reply, Text: answer.Text, Calls: answer.Calls})
		for i, call := range answer.Calls {
			if ids[call.ID] {
				t.Errorf("the id %s is used twice", call.ID)
			}
			if ids[call.ID] = true; !keepIDs {
				answer.Calls[i].ID = "other"
			}
			row := history.Row{Kind: history.Result, Text: "ok"}
			if i == len(answer.Calls)-1 {
				row.Text, row.Failed = strings.CutPrefix(text, "!")
			}
			rows = append(rows, row)
		}
		rows = append(rows, history.Row{Kind: history.Input, Text: "A message."})
	}
	return strings.Join(said, " ")
}

func TestPlaceFollowsFromTheConversation(t *testing.T) {
	for _, test := range []struct {
		results []string
		want    string
	}{
		{[]string{"ok", "ok", "", "", ""}, "one two three four four"},
		{[]string{"!outcome unknown", "!Outcome unknown: killed", "!not run", "ok", ""}, "one two two two three"},
		{[]string{"ok", "!exit status 1\n3 tests were not run", ""}, "one two three"},
		{[]string{"ok", "not run", ""}, "one two three"},
		{[]string{"compact", "ok", "compact", "!not run", "compact", "compact", "ok", "", "compact", ""}, "one two two three four"},
	} {
		for _, keepIDs := range []bool{true, false} {
			if got := play(t, keepIDs, test.results...); got != test.want {
				t.Errorf("%q, ids kept %v: got %q, want %q", test.results, keepIDs, got, test.want)
			}
		}
	}
}

func TestFallbackAndRunningOut(t *testing.T) {
	s := parse(t, example)
	got, err := s.Next(`fix."tests"`, nil)
	if err != nil || got.Text != `I am fix."tests".` || string(got.Calls[0].Arguments) != `{"path":"fix.\"tests\".txt"}` {
		t.Fatalf("got %+v and %v", got, err)
	}
	if _, err := s.Next("a", []history.Row{{Kind: history.Reply, Calls: got.Calls}}); err == nil || !strings.Contains(err.Error(), `ran out for agent "a"`) {
		t.Errorf("past the end, got %v", err)
	}
	delete(s, "*")
	if _, err := s.Next("a", nil); err == nil || !strings.Contains(err.Error(), `no replies for agent "a"`) {
		t.Errorf("with no fallback, got %v", err)
	}
}
