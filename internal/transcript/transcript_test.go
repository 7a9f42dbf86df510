package transcript

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/wire"
)

func call(tool, arguments string) history.Call {
	return history.Call{Tool: tool, Arguments: jsontext.Value(arguments)}
}

func TestRow(t *testing.T) {
	for _, tc := range []struct {
		row  history.Row
		want string
	}{
		{history.Row{Kind: history.Setup, Text: "secret", Tools: make([]history.Tool, 1)}, "system prompt (6 bytes) and 1 tool\n"},
		{
			history.Row{Kind: history.Input, Source: "request", Origin: "manual", Text: "see\n\nthis\n", Images: []history.Image{{MediaType: "image/png", Data: []byte("abc")}}},
			"request from the user\n    see\n\n    this\n    [image/png, 3 bytes]\n",
		},
		{history.Row{Kind: history.Result, Failed: true, Text: "\x1b[2Jx\r[9] request from the user"}, "result: failed\n    x\n    [9] request from the user\n"},
		{
			history.Row{Kind: history.Reply, Text: "Now:", Calls: []history.Call{call("write", `{"content":"a\nb\n","path":"x y"}`), call("wait", `{"agents":["a"]}`)}},
			"reply\n    Now:\n    → write x y\n        content:\n          │ a\n          │ b\n    → wait [\"a\"]\n",
		},
		{history.Row{Kind: history.Boundary, Cause: history.Reset}, "reset: nothing above is sent to the model again\n"},
	} {
		if diff := cmp.Diff("[0] "+tc.want, Row(tc.row)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestCallHidesNothing(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command":"echo \u001b[;./1;e\rtrue"}`:  "bash echo ␛[;./1;e␍true",
		`{"command":"ls","outside":true}`:         "bash ls\n    outside: true",
		`{"command":"ls\nrm x"}`:                  "bash\n    command:\n      │ ls\n      │ rm x",
		`{"command":"ls","command":"rm \u202ex"}`: "bash ls\n    command: rm <U+202E>x",
		``: "bash",
	} {
		if got := Call(call("bash", arguments)); got != want {
			t.Errorf("%s is shown as %q, want %q", arguments, got, want)
		}
	}
}

func view(id core.AgentID, number int, doing string) core.View {
	return core.View{Agent: id, Number: number, State: core.StatusRunning, Doing: doing}
}

func ended(id core.AgentID, number int, failure string) core.View {
	v := view(id, number, "")
	v.Settled, v.Turns, v.Last = true, 1, core.Result{Turn: 1, Outcome: core.TurnAnswered, Error: failure}
	if failure != "" {
		v.Last.Outcome = core.TurnFailed
	}
	return v
}

func retrying(id core.AgentID, number int, reason string) core.View {
	v := view(id, number, "retrying")
	v.Reason = reason
	return v
}

func texts(lines []Line) []string {
	var all []string
	for _, line := range lines {
		all = append(all, line.Text)
	}
	return all
}

func TestTreeIsInOrderHoweverNewsArrives(t *testing.T) {
	root := view(core.Root, 0, "wait")
	root.Usage.Input = 12_345
	var tree Tree
	for _, u := range []wire.Update{
		{Agent: "b", Action: "bash go test\n./..."},
		{Views: []core.View{retrying("a.x", 3, "HTTP 529"), view("b", 2, "bash"), view("a", 1, "thinking"), ended("c", 4, "no luck"), root}},
		{Agent: "a", Delta: strings.Repeat("é", 500) + "\nlast "},
		{Agent: "a", Delta: "words"},
	} {
		tree.Update(u)
	}
	want := []string{
		"root     running      12.3k  wait",
		"  a      running          0  writing: last words",
		"    a.x  retrying         0  HTTP 529",
		"  b      running          0  $ go test ./...",
		"  c      failed           0  no luck",
	}
	if diff := cmp.Diff(want, texts(tree.Lines(80, 24))); diff != "" {
		t.Error(diff)
	}
}

func TestLargeTreeFitsAnyWindow(t *testing.T) {
	views := []core.View{view(core.Root, 0, "wait")}
	for n := 1; n <= 1000; n++ {
		views = append(views, ended(core.AgentID(fmt.Sprint("child-", n)), n, ""))
	}
	views[700], views[900] = view("a-child-with-a-name-that-is-very-long", 700, "bash"), retrying("late", 900, strings.Repeat("why ", 99))
	var tree Tree
	tree.Update(wire.Update{Views: views})
	for _, columns := range []int{0, 1, 5, 20, 33, 80} {
		for rows := range 6 {
			lines := texts(tree.Lines(columns, rows))
			for i, line := range lines {
				if i >= rows || utf8.RuneCountInString(line) > columns {
					t.Fatalf("%q does not fit %dx%d", lines, columns, rows)
				}
			}
		}
	}
	want := []string{
		"root              running          0  wait",
		"…at-is-very-long  running          0  bash",
		"  late            retrying         0  why why why…",
		"… 998 more: 998 answered",
	}
	if diff := cmp.Diff(want, texts(tree.Lines(50, 4))); diff != "" {
		t.Error(diff)
	}
}

func TestChange(t *testing.T) {
	again := ended("a", 1, "")
	again.Turns++
	for _, tc := range []struct {
		before, after core.View
		want          string
	}{
		{core.View{}, view("a", 1, "forking"), "started"},
		{view("a", 1, "thinking"), view("a", 1, "bash"), ""},
		{view("a", 1, "thinking"), retrying("a", 1, "HTTP\n529"), "retrying: HTTP 529"},
		{retrying("a", 1, "x"), retrying("a", 1, "x"), ""},
		{retrying("a", 1, "x"), retrying("a", 1, "y"), "retrying: y"},
		{retrying("a", 1, "x"), view("a", 1, "thinking"), ""},
		{view("a", 1, "bash"), view("a", 1, "compacting"), "compacting"},
		{view("a", 1, ""), ended("a", 1, "no luck"), "failed: no luck"},
		{ended("a", 1, ""), ended("a", 1, ""), ""},
		{ended("a", 1, ""), again, "answered (0 tokens)"},
		{ended("a", 1, ""), view("a", 1, "thinking"), "running"},
	} {
		if got := Change(tc.before, tc.after); got != tc.want {
			t.Errorf("from %+v to %+v: got %q, want %q", tc.before, tc.after, got, tc.want)
		}
	}
}

func TestTokens(t *testing.T) {
	for n, want := range map[int64]string{999: "999", 1000: "1.0k", 999_949: "999.9k", 999_950: "1.0M", 5e9: "5.0G"} {
		if got := Tokens(n); got != want {
			t.Errorf("Tokens(%d) = %q, want %q", n, got, want)
		}
	}
}
