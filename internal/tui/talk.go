package tui

import (
	"cmp"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/transcript"
)

const (
	pageRows = 200           // history rows that are read at a time
	keptRows = 10 * pageRows // before the oldest are dropped, unless they are in view

	// How much of a call or a result is shown, unless all is asked for.
	briefLines = 4
	briefWidth = 240
)

// talk is the part of one agent's conversation that has been read.
type talk struct {
	pane
	agent    core.AgentID
	dir      string
	whole    bool            // calls and results are not cut short
	from, to int64           // the rows in the pane
	reader   *history.Reader // stands after row to
	reading  bool
	failed   int64 // the end of a reading that failed, which is not tried again
}

// page is rows that were read for a talk.
type page struct {
	talk     *talk
	from, to int64
	lines    []line
	reader   *history.Reader
	err      error
}

func newTalk(agent core.AgentID, dir string, whole bool) *talk {
	return &talk{pinned: true, agent: agent, dir: dir, whole: whole}
}

// read returns the command that reads what the pane lacks, if anything: the
// rows up to end, or older ones when the top is in view.
func (t *talk) read(end int64) tea.Cmd {
	p := page{talk: t, from: t.to + 1, to: end, reader: t.reader}
	switch {
	case t.reading || end == t.failed:
		return nil
	case end > t.to && (t.reader == nil || t.pinned && (end-t.from > keptRows || end-t.to > pageRows)):
		p.from, p.reader = max(1, end-pageRows+1), nil
	case end > t.to:
	case t.from > 1 && t.first().line == 0:
		p.from, p.to, p.reader = max(1, t.from-pageRows), t.from-1, nil
	default:
		return nil
	}
	if p.reader == nil {
		p.reader = history.NewReader(disk.OS{}, t.dir, p.from)
	}
	t.reading = true
	return func() tea.Msg {
		for row, err := range p.reader.Rows(p.to) {
			if p.err = err; err == nil {
				p.lines = append(p.lines, rowLines(row, t.whole)...)
			}
		}
		return p
	}
}

// add takes in a page. end is the agent's last committed row.
func (t *talk) add(p page, end int64) {
	t.reading = false
	switch {
	case p.err != nil:
		t.failed, t.reader = end, nil
	case p.reader == t.reader:
		t.lines, t.to = append(t.lines, p.lines...), p.to
	case p.to < t.from:
		t.prepend(p.lines)
		t.from = p.from
	default:
		t.lines, t.from, t.to, t.reader, t.pinned = p.lines, p.from, p.to, p.reader, true
	}
}

// rowLines draws a row. Only we write in the gutter, so no agent's words can
// pass for a person's.
func rowLines(row history.Row, whole bool) []line {
	calls := row.Calls
	row.Calls = nil
	body := transcript.Body(row)
	brief := func(text string, like line) []line { return shorten(linesOf(text, like), whole) }
	switch {
	case row.Kind == history.Setup:
		return nil
	case row.Kind == history.Reply:
		lines := replyLines(body)
		for _, call := range calls {
			lines = append(lines, line{})
			lines = append(lines, brief(transcript.Call(call), line{gutter: "→ ", ink: accent})...)
		}
		return lines
	case row.Kind == history.Result && row.Failed:
		return brief(body, line{gutter: "✗ ", ink: bad})
	case row.Kind == history.Result:
		return brief(cmp.Or(body, "(no output)"), line{gutter: "← ", ink: faint})
	case row.Kind != history.Input:
		return []line{{}, {gutter: "─ ", text: transcript.Heading(row), ink: warning}}
	case row.Origin == string(core.Manual) && row.Source != string(core.Resume):
		return append([]line{{}}, linesOf(body, line{gutter: "> ", ink: person})...)
	default:
		return append([]line{{}, {gutter: "· ", text: transcript.Heading(row), ink: faint}}, brief(body, line{gutter: "  "})...)
	}
}

func replyLines(text string) []line {
	if text = strings.Trim(text, "\n"); text == "" {
		return nil
	}
	return append([]line{{}}, linesOf(text, line{gutter: "  "})...)
}

func shorten(lines []line, whole bool) []line {
	if whole {
		return lines
	}
	if len(lines) > briefLines+1 {
		more := line{gutter: "  ", text: "… " + transcript.Count(len(lines)-briefLines, "more line") + " (ctrl+o)", ink: faint}
		lines = append(lines[:briefLines:briefLines], more)
	}
	for i, l := range lines {
		// A part of a string would keep all the rest in memory.
		lines[i].text = strings.Clone(ansi.Truncate(l.text, briefWidth, "… (ctrl+o)"))
	}
	return lines
}

// patchLines colours a diff.
func patchLines(patch string) []line {
	lines, inHunk := []line{}, false
	for text := range strings.Lines(strings.NewReplacer("\r", "␍", "\x1b", "␛").Replace(patch)) {
		like := line{exact: true}
		switch {
		case strings.HasPrefix(text, "diff "):
			like.ink, inHunk = strong, false
		case strings.HasPrefix(text, "@@"):
			like.ink, inHunk = accent, true
		case !inHunk:
			like.ink = faint
		case text[0] == '+':
			like.ink = good
		case text[0] == '-':
			like.ink = bad
		}
		lines = append(lines, linesOf(text, like)...)
	}
	return lines
}
