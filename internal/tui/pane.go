package tui

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/harness/harness/internal/plain"
)

// maxLine is the most bytes in a line. A longer one is split, so that no frame
// has to wrap much more than it shows.
const maxLine = 4096

const tab = "    "

// line is safe text before it is wrapped.
type line struct {
	gutter string // goes before its first row; the others are indented as far
	text   string
	ink    ink
	exact  bool // wrap at the edge and keep every space, not between words
}

// linesOf makes text safe and splits it. Only the first line has like's gutter.
func linesOf(text string, like line) []line {
	var lines []line
	blank := strings.Repeat(" ", ansi.StringWidth(like.gutter))
	for rest := range strings.Lines(strings.ReplaceAll(plain.Text(text), "\t", tab)) {
		rest = strings.TrimSuffix(rest, "\n")
		for more := true; more; more = rest != "" {
			n := runeStart(rest, min(len(rest), maxLine))
			like.text, rest = rest[:n], rest[n:]
			lines, like.gutter = append(lines, like), blank
		}
	}
	return lines
}

// runeStart moves an offset back to the start of a character.
func runeStart(s string, at int) int {
	for at > 0 && at < len(s) && !utf8.RuneStart(s[at]) {
		at--
	}
	return at
}

func (l line) wrap(width int) []string {
	width = max(width-ansi.StringWidth(l.gutter), 2)
	if ansi.StringWidth(l.text) <= width {
		return []string{l.text}
	}
	text := l.text
	if !l.exact {
		text = ansi.Wrap(text, width, "")
	}
	return strings.Split(ansi.Hardwrap(text, width, true), "\n")
}

// rows returns the line wrapped and painted.
func (l line) rows(width int) []string {
	rows, gutter := l.wrap(width), l.gutter
	for i, row := range rows {
		rows[i], gutter = l.ink.paint(gutter+row), strings.Repeat(" ", ansi.StringWidth(gutter))
	}
	return rows
}

// place is a row of a wrapped line.
type place struct{ line, row int }

func (p place) before(q place) bool { return p.line < q.line || p.line == q.line && p.row < q.row }

// pane is a window on lines. It wraps only those that it shows or passes.
type pane struct {
	lines, tail   []line // the tail is what is still changing
	width, height int
	top           place // unless it is pinned
	pinned        bool  // to the end, as that moves
	wrapped       int   // lines so far, as a measure of work
}

func (p *pane) count() int { return len(p.lines) + len(p.tail) }

func (p *pane) line(i int) line {
	p.wrapped++
	if i < len(p.lines) {
		return p.lines[i]
	}
	return p.tail[i-len(p.lines)]
}

// move returns the place that is a number of rows further down, or up.
func (p *pane) move(at place, rows int) place {
	at.row += rows
	for at.row < 0 && at.line > 0 {
		at.line--
		at.row += len(p.line(at.line).wrap(p.width))
	}
	for at.row > 0 && at.line < p.count() {
		n := len(p.line(at.line).wrap(p.width))
		if at.row < n {
			break
		}
		at = place{at.line + 1, at.row - n}
	}
	at.row = max(at.row, 0)
	return at
}

// last is the top of the last screenful.
func (p *pane) last() place { return p.move(place{line: p.count()}, -p.height) }

func (p *pane) first() place {
	if last := p.last(); p.pinned || last.before(p.top) {
		return last
	}
	return p.top
}

func (p *pane) atEnd() bool { return p.first() == p.last() }

func (p *pane) scroll(rows int) {
	p.top = p.move(p.first(), rows)
	p.pinned = !p.top.before(p.last())
}

// prepend adds lines above, and leaves in view what is.
func (p *pane) prepend(lines []line) {
	p.lines = slices.Concat(lines, p.lines)
	p.top.line += len(lines)
}

// rows returns what is in view: at most height rows.
func (p *pane) rows() []string {
	var rows []string
	for at := p.first(); at.line < p.count() && len(rows) < p.height; at = (place{line: at.line + 1}) {
		all := p.line(at.line).rows(p.width)
		rows = append(rows, all[min(at.row, len(all)):]...)
	}
	return rows[:min(len(rows), p.height)]
}
