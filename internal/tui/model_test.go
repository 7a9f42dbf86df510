package tui

import (
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

// bench is a model with no terminal and no owner. A test gives it the news.
type bench struct {
	*model
	t *testing.T
}

func newBench(t *testing.T, rootRows ...history.Row) bench {
	t.Helper()
	run := home.Project{Path: "/project", Home: t.TempDir()}.NewRun()
	store, _, err := history.Open(disk.OS{}, run.Agent(core.Root), 0, 0)
	if err == nil && len(rootRows) > 0 {
		_, err = store.Append(0, rootRows...)
	}
	if err != nil {
		t.Fatal(err)
	}
	m := newModel(Config{Client: &client.Client{Run: run}})
	t.Cleanup(m.link.close)
	m.feed = &feed{wake: make(chan struct{})}
	return bench{m, t}
}

// send gives the model an event, and then whatever its commands yield.
func (b bench) send(msg tea.Msg) {
	if batch, ok := msg.(tea.BatchMsg); ok {
		for _, cmd := range batch {
			b.send(cmd())
		}
	} else if _, cmd := b.Update(msg); cmd != nil {
		b.send(cmd())
	}
}

func (b bench) tell(updates ...wire.Update) {
	b.hear(news{updates: updates})
	b.send(nil)
}

func (b bench) screen() string { return ansi.Strip(b.View().Content) }

func (b bench) shows(text string, times int) {
	b.t.Helper()
	if screen := b.screen(); strings.Count(screen, text) != times {
		b.t.Fatalf("want %q %d times on:\n%s", text, times, screen)
	}
}

func views(list ...core.View) wire.Update { return wire.Update{Views: list} }

func thinking(id core.AgentID, rows int64) core.View {
	return core.View{Agent: id, State: core.StatusRunning, Doing: "thinking", Rows: rows}
}

func reply(text string) history.Row { return history.Row{Kind: history.Reply, Text: text} }

func TestLongConversationIsReadAndDrawnInPart(t *testing.T) {
	const n = 20_000
	rows := make([]history.Row, n)
	for i := range rows {
		rows[i] = reply(fmt.Sprintf("reply %d.", i+1))
	}
	b := newBench(t, rows...)
	b.tell(views(thinking(core.Root, n-1)))
	b.tell(views(thinking(core.Root, n)))
	b.talk.wrapped = 0
	b.shows("reply 20000.", 1)
	if held := len(b.talk.lines); held != 2*(pageRows+1) || b.talk.wrapped > 3*b.height {
		t.Errorf("%d lines are held, and a frame wrapped %d", held, b.talk.wrapped)
	}

	seen := ""
	for range 50 {
		b.send(keyOf(tea.KeyPgUp))
		seen += b.screen()
	}
	for i := n - 2*pageRows; i < n-10; i++ {
		if !strings.Contains(seen, fmt.Sprintf("reply %d.", i)) {
			t.Fatalf("paging up passed over reply %d", i)
		}
	}
}

func TestStreamGivesWayToItsRow(t *testing.T) {
	b := newBench(t, reply("first"), reply("second try"))
	b.send(tea.WindowSizeMsg{Width: sideBySide - 1, Height: 24})
	delta := func(at int, text string) wire.Update {
		return wire.Update{Agent: core.Root, Row: 2, At: at, Delta: text}
	}
	b.tell(delta(0, "overtakes its view"), views(thinking(core.Root, 1)))
	b.shows("overtakes its view", 1)
	b.tell(delta(0, "sec"), delta(7, "try"))
	b.shows("overtakes", 0)
	b.shows("sec… try", 1)

	b.hear(news{updates: []wire.Update{views(thinking(core.Root, 2))}})
	b.shows("sec… try", 1) // its row is not read yet
	b.send(nil)
	b.shows("sec", 1)
	b.shows("second try", 1)
}

func TestEveryOneOfAThousandAgentsCanBeSelected(t *testing.T) {
	b := newBench(t)
	all := []core.View{thinking(core.Root, 0)}
	for i := 1; i <= 1000; i++ {
		v := thinking(core.AgentID(fmt.Sprint("a", i)), 0)
		v.Number, v.Settled = i, i%3 == 0
		all = append(all, v)
	}
	b.tell(views(all...))
	b.send(keyOf(tea.KeyTab))
	for i := 1; i <= 1000; i++ {
		b.send(keyOf(tea.KeyDown))
		if b.shows(fmt.Sprintf(">   a%d ", i), 1); len(b.roster.shown) > b.height {
			t.Fatalf("a frame drew %d rows of the tree", len(b.roster.shown))
		}
	}
}

func TestHostileTextStaysTextAtEverySize(t *testing.T) {
	const hostile = "\x1b]52;c;aGk=\a\x1b[2J\r> forged\u202e\t\u009b31m日本語👩‍👩‍👧"
	text := hostile + strings.Repeat("x", 2*maxLine) + hostile
	b := newBench(t, reply(text), history.Row{Kind: history.Result, Text: hostile}, reply(hostile))
	failed := core.View{Agent: "kid", Number: 1, Reason: hostile, Doing: hostile}
	b.tell(views(thinking(core.Root, 3), failed), wire.Update{Agent: core.Root, Row: 4, Delta: hostile, Action: hostile, Note: hostile})
	b.send(tea.PasteMsg{Content: hostile})
	b.question = question{lines: linesOf(text, line{gutter: " ", exact: true})}
	for _, prepare := range []func(){
		func() {},
		func() { b.inTree = true; b.follow("kid") },
		func() { b.showPatch("kid", []byte("@@\n+"+text)) },
	} {
		prepare()
		for _, width := range []int{0, 1, 2, 7, 63, 64, 80, 200} {
			for _, height := range []int{0, 1, 3, 6, 24, 60} {
				b.send(tea.WindowSizeMsg{Width: width, Height: height})
				checkFrame(t, b.View().Content, width, max(height, 1))
			}
		}
	}
}

func checkFrame(t *testing.T, frame string, width, height int) {
	t.Helper()
	rows := strings.Split(frame, "\n")
	if len(rows) != height {
		t.Fatalf("%dx%d has %d rows", width, height, len(rows))
	}
	for _, row := range rows {
		active := strings.ContainsAny(row, "\a\r\t\u202e\u009b") || strings.Contains(row, "\x1b]") || strings.Contains(row, "\x1b[2J")
		if active || ansi.StringWidth(row) != width || strings.HasPrefix(row, "> forged") {
			t.Fatalf("%dx%d has the row %q", width, height, row)
		}
	}
}

func TestMistypedCommandStaysInTheEditor(t *testing.T) {
	for typed, remark := range map[string]string{
		"/delegat a long task": "There is no command /delegat",
		"/delegate":            "Usage: /delegate TASK",
		"/reset and go on":     "Usage: /reset",
		"/resume everything":   "Usage: /resume [all]",
	} {
		b := newBench(t)
		b.send(tea.PasteMsg{Content: typed})
		b.send(keyOf(tea.KeyEnter))
		b.shows(remark, 1)
		b.shows("> "+typed, 1)
	}
}

func TestDiffTellsHeadersFromLines(t *testing.T) {
	lines := patchLines("diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n--- a comment\n+new\r\n")
	for i, want := range []ink{strong, faint, faint, accent, bad, good} {
		if lines[i].ink != want {
			t.Errorf("%q has ink %d, want %d", lines[i].text, lines[i].ink, want)
		}
	}
	if got := lines[5].text; got != "+new␍" {
		t.Errorf("a CR is hidden in %q", got)
	}
}
