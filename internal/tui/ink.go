package tui

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
)

// ink is a way to show text. Only the terminal's own sixteen colours are used,
// so that it suits any theme, and none is the only sign of anything.
type ink uint8

const (
	normal ink = iota
	faint
	strong
	accent
	person
	good
	warning
	bad
	chosen
)

func (i ink) paint(text string) string {
	s := lipgloss.NewStyle()
	switch i {
	case normal:
		return text
	case faint:
		s = s.Faint(true)
	case strong:
		s = s.Bold(true)
	case accent:
		s = s.Foreground(lipgloss.Cyan)
	case person:
		s = s.Foreground(lipgloss.Magenta).Bold(true)
	case good:
		s = s.Foreground(lipgloss.Green)
	case warning:
		s = s.Foreground(lipgloss.Yellow)
	case bad:
		s = s.Foreground(lipgloss.Red)
	case chosen:
		s = s.Reverse(true).Bold(true)
	}
	return s.Render(text)
}

func inkOf(tone transcript.Tone) ink {
	return [...]ink{transcript.Held: warning, transcript.Busy: accent, transcript.Bad: bad, transcript.Good: good, transcript.Ended: faint}[tone]
}

// fit cuts or pads painted text to a width.
func fit(text string, width int) string {
	if ansi.StringWidth(text) > width {
		text = ansi.Truncate(text, max(width, 0), "…")
	}
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// spread puts right at the end of a line, if there is room beside left.
func spread(left, right string, width int) string {
	if room := width - ansi.StringWidth(right); room > ansi.StringWidth(left) {
		return fit(left, room) + right
	}
	return fit(left, width)
}

// indent makes text safe, and sets it off from the lines around it.
func indent(text string) string { return transcript.Indent(plain.Text(text), "    ") }

// fill draws a line from the end of text to a width.
func fill(text string, width int) string {
	return text + faint.paint(strings.Repeat("─", max(width-ansi.StringWidth(text), 0)))
}
