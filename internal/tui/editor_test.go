package tui

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/google/go-cmp/cmp"
)

func ctrl(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Mod: tea.ModCtrl} }

func keyOf(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r} }

func TestEditorKeys(t *testing.T) {
	type presses = []tea.KeyPressMsg
	for _, c := range []struct {
		before string // | is the cursor
		keys   presses
		after  string
	}{
		{"ae\u0301|", presses{keyOf(tea.KeyBackspace)}, "a|"},
		{"|👩‍👩‍👧x", presses{keyOf(tea.KeyDelete)}, "|x"},
		{"|", presses{keyOf(tea.KeyBackspace), keyOf(tea.KeyLeft), keyOf(tea.KeyRight), keyOf(tea.KeyUp), keyOf(tea.KeyDown)}, "|"},
		{"one two  |x", presses{ctrl('w')}, "one |x"},
		{"a\nb|c\nd", presses{ctrl('u'), ctrl('k')}, "a\n|\nd"},
		{"日本語\nab|", presses{keyOf(tea.KeyUp)}, "日本|語\nab"},
		{"abc|\nd", presses{keyOf(tea.KeyDown)}, "abc\nd|"},
		{"a|b", presses{ctrl('j')}, "a\n|b"},
	} {
		e := editor{text: strings.Replace(c.before, "|", "", 1), at: strings.Index(c.before, "|")}
		for _, k := range c.keys {
			e.press(k)
		}
		if got := e.text[:e.at] + "|" + e.text[e.at:]; got != c.after {
			t.Errorf("%q after %v is %q, want %q", c.before, c.keys, got, c.after)
		}
	}
}

func TestEditorLosesNoDraft(t *testing.T) {
	var e editor
	e.insert("sent\r\nbefore")
	e.take()
	e.insert("draft")
	e.press(keyOf(tea.KeyUp))
	if e.text != "sent\nbefore" {
		t.Fatalf("going back gives %q", e.text)
	}
	e.take()
	e.restore("refused")
	if e.text != "refused\ndraft" {
		t.Errorf("the editor holds %q", e.text)
	}
}

func TestEditorShowsTheRowsAtTheCursor(t *testing.T) {
	var e editor
	e.insert(strings.Repeat("many lines\n", 100_000) + "日本語\x1b[2J")
	rows, cursor := e.rows(5, 3)
	if diff := cmp.Diff([]string{"日本", "語␛[2", "J"}, rows); diff != "" || cursor != (tea.Position{X: 1, Y: 2}) {
		t.Errorf("the cursor is at %v, and the rows differ:\n%s", cursor, diff)
	}
}
