package tui

import (
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/harness/harness/internal/plain"
)

// editor is the text that a person is typing, and what they typed before.
//
// It stands in for the textarea of bubbles, whose clipboard package searches
// PATH several times whenever the binary starts, and which changes tabs and
// cuts a long paste.
type editor struct {
	text string
	at   int // the cursor, in bytes

	past  []string // oldest first
	back  int      // how far back in the past the text is from
	draft string   // what was being typed before going back
}

func (e *editor) set(text string) { e.text, e.at = text, len(text) }

func (e *editor) insert(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(text, "\uFFFD"))
	e.text, e.at = e.text[:e.at]+text+e.text[e.at:], e.at+len(text)
}

// cut removes the text between the cursor and an offset.
func (e *editor) cut(to int) {
	from := min(e.at, to)
	e.text, e.at = e.text[:from]+e.text[max(e.at, to):], from
}

// take empties the editor, and keeps the text in the past.
func (e *editor) take() {
	if n := len(e.past); e.text != "" && (n == 0 || e.past[n-1] != e.text) {
		e.past = append(e.past, e.text)
	}
	if e.back == 0 {
		e.draft = ""
	}
	e.set(e.draft)
	e.back, e.draft = 0, ""
}

// restore puts back text that was refused, ahead of anything typed since.
func (e *editor) restore(text string) {
	if e.text != "" {
		text += "\n" + e.text
	}
	e.set(text)
}

func (e *editor) recall(steps int) {
	back := e.back + steps
	if back < 0 || back > len(e.past) {
		return
	}
	if e.back == 0 {
		e.draft = e.text
	}
	if e.back = back; back == 0 {
		e.set(e.draft)
	} else {
		e.set(e.past[len(e.past)-back])
	}
}

func (e *editor) press(k tea.KeyPressMsg) {
	switch k.String() {
	case "left", "ctrl+b":
		e.at = e.left()
	case "right", "ctrl+f":
		e.at = e.right()
	case "alt+left", "ctrl+left", "alt+b":
		e.at = e.wordLeft()
	case "alt+right", "ctrl+right", "alt+f":
		e.at = e.wordRight()
	case "home", "ctrl+a":
		e.at = e.lineStart(e.at)
	case "end", "ctrl+e":
		e.at = e.lineEnd(e.at)
	case "up":
		e.up()
	case "down":
		e.down()
	case "backspace", "shift+backspace", "ctrl+h":
		e.cut(e.left())
	case "delete", "ctrl+d":
		e.cut(e.right())
	case "ctrl+w", "alt+backspace":
		e.cut(e.wordLeft())
	case "ctrl+u":
		e.cut(e.lineStart(e.at))
	case "ctrl+k":
		e.cut(e.lineEnd(e.at))
	case "ctrl+j", "alt+enter", "shift+enter":
		e.insert("\n")
	default:
		e.insert(k.Text)
	}
}

func (e *editor) lineStart(at int) int { return strings.LastIndexByte(e.text[:at], '\n') + 1 }

func (e *editor) lineEnd(at int) int {
	rest, _, _ := strings.Cut(e.text[at:], "\n")
	return at + len(rest)
}

// cluster returns the first character of s, as a person counts them.
func cluster(s string) string {
	c, _ := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
	return c
}

func (e *editor) right() int { return e.at + len(cluster(e.text[e.at:])) }

func (e *editor) left() int {
	at := runeStart(e.text, max(e.at-maxLine, 0))
	for at < e.at {
		next := at + len(cluster(e.text[at:e.at]))
		if next == e.at {
			break
		}
		at = next
	}
	return at
}

func inWord(r rune) bool { return !unicode.IsSpace(r) }

func (e *editor) wordLeft() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.at], unicode.IsSpace), inWord))
}

func (e *editor) wordRight() int {
	return len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.at:], unicode.IsSpace), inWord))
}

func (e *editor) up() {
	if start := e.lineStart(e.at); start > 0 {
		e.toLine(e.lineStart(start - 1))
	} else {
		e.recall(1)
	}
}

func (e *editor) down() {
	if end := e.lineEnd(e.at); end < len(e.text) {
		e.toLine(end + 1)
	} else {
		e.recall(-1)
	}
}

// toLine moves to the same column of the line that begins at start.
func (e *editor) toLine(start int) {
	column, end := utf8.RuneCountInString(e.text[e.lineStart(e.at):e.at]), e.lineEnd(start)
	for e.at = start; column > 0 && e.at < end; e.at = e.right() {
		column -= utf8.RuneCountInString(cluster(e.text[e.at:]))
	}
}

// rows returns at most height rows around the cursor, and where that is in them.
func (e *editor) rows(width, height int) (rows []string, cursor tea.Position) {
	from := runeStart(e.text, max(e.at-maxLine, 0))
	if start := e.lineStart(from); from-start < maxLine {
		from = start
	}
	var row strings.Builder
	x := 0
	breakRow := func() {
		rows, x = append(rows, row.String()), 0
		row.Reset()
	}
	for at := from; ; {
		c := cluster(e.text[at:])
		shown := visible(c)
		w := ansi.StringWidth(shown)
		if x > 0 && x+max(w, 1) > width {
			breakRow()
		}
		if at <= e.at {
			cursor = tea.Position{X: x, Y: len(rows)}
		}
		if c == "" || len(rows) >= cursor.Y+height {
			break
		}
		row.WriteString(shown)
		if x, at = x+w, at+len(c); c == "\n" {
			breakRow()
		}
	}
	breakRow()
	top := max(cursor.Y-height+1, 0)
	cursor.Y -= top
	return rows[top:min(len(rows), top+height)], cursor
}

// visible returns a typed or pasted character as it is drawn.
func visible(c string) string {
	switch {
	case c == "\n":
		return ""
	case c == "\t":
		return tab
	case len(c) == 1 && ' ' <= c[0] && c[0] <= '~':
		return c
	default:
		return strings.ReplaceAll(plain.Text(c), "\n", "␤")
	}
}
