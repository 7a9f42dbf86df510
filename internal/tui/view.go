package tui

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
)

// sideBySide is the least width for the tree beside the conversation. Below it,
// the one that has the keys is shown.
const sideBySide = 64

// layout is how the screen is shared. From the top: a header, the body, then
// the question, notices, the editor and a footer.
type layout struct {
	body, tree  int      // the body's height, and the tree's width
	bottom      []string // the rows under the body
	cursor      tea.Position
	questionCut bool
}

// arrange draws what is under the body, and gives the panes the rest.
func (m *model) arrange() {
	l := layout{}
	l.bottom, l.questionCut = m.questionRows()
	l.bottom = slices.Concat(l.bottom, m.noticeRows(), []string{m.rule()})
	typed, cursor := m.editorRows()
	l.cursor = tea.Position{X: cursor.X, Y: len(l.bottom) + cursor.Y}
	l.bottom = slices.Concat(l.bottom, typed, []string{m.footer()})
	l.body = max(m.height-1-len(l.bottom), 0)
	l.questionCut = l.questionCut || len(l.bottom) > m.height
	switch {
	case len(m.roster.order) == 0:
	case m.width >= sideBySide:
		l.tree = min(max(m.width*3/8, 32), 56)
	case m.inTree:
		l.tree = m.width
	}
	m.layout = l
	m.talk.width, m.talk.height = m.width-l.tree-1, l.body
	if m.sheet != nil {
		m.sheet.width, m.sheet.height = m.width, l.body
	}
}

// View draws the screen.
func (m *model) View() tea.View {
	rows := slices.Concat([]string{m.header()}, m.bodyRows(), m.layout.bottom)
	over := max(len(rows)-max(m.height, 1), 0)
	for i, row := range rows {
		rows[i] = fit(row, m.width)
	}
	v := tea.NewView(strings.Join(rows[over:], "\n"))
	v.AltScreen, v.MouseMode = true, tea.MouseModeCellMotion
	if at := m.layout.cursor; m.typing() {
		v.Cursor = tea.NewCursor(at.X, max(1+m.layout.body+at.Y-over, 0))
	}
	return v
}

func (m *model) header() string {
	run := m.config.Client.Run
	left := strong.paint("harness") + " " + plain.Line(filepath.Base(run.Project.Path), m.width/4)
	switch {
	case m.sheet != nil:
		return spread(strong.paint(plain.Line(m.sheet.title, m.width)), faint.paint(m.sheet.progress()), m.width)
	case len(m.roster.order) == 0:
		return left
	}
	sandbox, _, _ := strings.Cut(m.sandbox, ";")
	right := fmt.Sprintf("  %s, %d running · %s tokens", transcript.Count(len(m.roster.order), "agent"), m.totals.busy, transcript.Tokens(m.totals.tokens))
	about := faint.paint(plain.Line("· "+run.ID+" · "+sandbox, m.width))
	return fit(left+" "+about, max(m.width-utf8.RuneCountInString(right), m.width/3)) + right
}

func (s *sheet) progress() string {
	if s.atEnd() {
		return "end"
	}
	return fmt.Sprintf("line %d of %d", s.first().line+1, s.count())
}

func (m *model) bodyRows() []string {
	l := m.layout
	pad := func(rows []string) []string {
		return append(rows, make([]string, max(l.body-len(rows), 0))...)[:l.body]
	}
	tree := func(width int) []string { return pad(m.roster.rows(m.talk.agent, m.inTree, width, l.body)) }
	switch {
	case m.sheet != nil:
		return pad(m.sheet.rows())
	case len(m.roster.order) == 0:
		return pad(m.welcome())
	case l.tree == 0:
		return pad(m.talk.rows())
	case l.tree == m.width:
		return tree(l.tree)
	}
	rows, bar := pad(m.talk.rows()), faint.paint("│")
	for i, row := range tree(l.tree - 1) {
		rows[i] = fit(rows[i], m.width-l.tree) + bar + row
	}
	return rows
}

func (m *model) welcome() []string {
	if m.feed != nil || m.pending > 0 {
		return nil
	}
	text := "\nSay what you want done in this project. Your first message starts a run.\n\n" +
		"/delegate TASK gives a task to a child, in a fork of its own.\n/help lists the keys and commands."
	return (&pane{lines: linesOf(text, line{gutter: "  ", ink: faint}), width: m.width, height: m.layout.body}).rows()
}

// questionRows draws the approval, and reports whether some of it is left out.
func (m *model) questionRows() (rows []string, cut bool) {
	q := m.question
	if q.lines == nil {
		return nil, false
	}
	p := &pane{lines: q.lines, width: m.width, height: max(m.height/3, 2)}
	keys, border, color := "ctrl+y allow · ctrl+n deny", "━", warning
	if q.Outside {
		keys, border, color = "ctrl+y allow OUTSIDE the sandbox · ctrl+n deny", "!", bad
	}
	if q.Suggested != "" {
		keys += " · ctrl+g always"
	}
	keys += " · /deny REASON"
	switch reading := m.sheet != nil && m.sheet.approval == q.N; {
	case q.err != nil:
		rows, keys = p.rows(), "ctrl+n deny"
	case reading && !m.sheet.atEnd():
		keys = "ctrl+y read on · ctrl+n deny"
	case reading:
	case !p.atEnd():
		rows, cut, keys = p.rows(), true, "there is more: ctrl+y read it all · ctrl+n deny"
	default:
		rows = p.rows()
	}
	if m.totals.approvals > 1 {
		keys += fmt.Sprintf(" · %d more waiting", m.totals.approvals-1)
	}
	return slices.Concat([]string{color.paint(strings.Repeat(border, m.width))}, rows, []string{color.paint(" " + keys)}), cut
}

func (m *model) noticeRows() []string {
	p := &pane{width: m.width, height: max(m.height/4, 1), pinned: true}
	for _, n := range append([]notice{m.standing()}, m.notices...) {
		p.lines = append(p.lines, linesOf(fmt.Sprintf("%.2000s", n.text), line{gutter: " ", ink: n.ink})...)
	}
	if m.discarding != "" {
		p.lines = linesOf(fmt.Sprintf("Discard the changes of %s, and archive it? [y/N]", m.discarding), line{gutter: " ", ink: warning})
	}
	return p.rows()
}

// standing says why the selected agent is not working, if that needs a person.
func (m *model) standing() notice {
	switch a := m.selected(); {
	case m.sheet != nil || a.Cause == core.ByApproval:
		return notice{}
	case a.State == core.StatusPaused:
		return notice{fmt.Sprintf("%s is paused: %s. /resume goes on.", a.Agent, a.Reason), warning}
	case a.Reason != "":
		return notice{fmt.Sprintf("%s: %s", a.Agent, a.Reason), warning}
	case a.Settled && a.Last.Outcome == core.TurnFailed:
		return notice{fmt.Sprintf("%s failed: %s", a.Agent, a.Last.Error), bad}
	case a.Settled && a.State == core.StatusInterrupted:
		return notice{"A message or /resume goes on; /resume all starts its descendants too.", faint}
	case m.quiet && !a.Settled && m.pending == 0 && m.totals.approvals == 0:
		return notice{"Nothing is running. /resume goes on; /resume all lifts every pause and Stop.", warning}
	default:
		return notice{}
	}
}

// rule is the line above the editor. It says whom a message goes to.
func (m *model) rule() string {
	a := m.selected()
	word, tone := transcript.State(a.View)
	text := faint.paint("── to ") + strong.paint(plain.Line(string(a.Agent), m.width/2))
	add := func(i ink, part string) { text += faint.paint(" · ") + i.paint(part) }
	if len(m.roster.order) > 0 {
		add(inkOf(tone), cmp.Or(plain.Line(a.Doing, 40), word))
	}
	if n := a.Inputs - a.Delivered; n > 0 {
		add(warning, transcript.Count(n, "input")+" waiting")
	}
	if m.pending > 0 {
		add(faint, "asking…")
	}
	if !m.talk.pinned {
		add(warning, "more below (pgdn)")
	}
	return fill(text+" ", m.width)
}

// typing reports whether keys go to the editor.
func (m *model) typing() bool { return m.sheet == nil && !m.inTree && m.discarding == "" }

func (m *model) editorRows() ([]string, tea.Position) {
	const prompt = "> "
	rows, cursor := m.editor.rows(max(m.width-len(prompt), 2), max(m.height/4, 1))
	for i, row := range rows {
		switch {
		case i > 0:
			rows[i] = "  " + row
		case m.typing():
			rows[i] = person.paint(prompt) + row
		default:
			rows[i] = faint.paint(prompt + row)
		}
	}
	cursor.X += len(prompt)
	return rows, cursor
}

func (m *model) footer() string {
	k := &m.keys
	name, _, isCommand := parse(m.editor.text)
	switch {
	case m.leaving:
		return faint.paint("ctrl+c again leaves")
	case m.sheet != nil && m.sheet.diffOf != "":
		return hints(k.page, k.merge, k.discard, k.closeSheet)
	case m.sheet != nil:
		return hints(k.page, k.closeSheet)
	case m.inTree:
		return hints(k.choose, k.back, k.diff, k.merge, k.discard, k.pause, k.stopAgent, k.resume)
	case isCommand:
		return commandHints(name)
	default:
		return hints(k.send, k.newline, k.tree, k.stop, k.leave) + "  /help"
	}
}

func hints(bindings ...key.Binding) string {
	var parts []string
	for _, b := range bindings {
		parts = append(parts, b.Help().Key+" "+faint.paint(b.Help().Desc))
	}
	return strings.Join(parts, "  ")
}

// commandHints names the commands that begin with what was typed.
func commandHints(typed string) string {
	matches := slices.DeleteFunc(commands(), func(c command) bool { return !strings.HasPrefix(c.name, typed) })
	if len(matches) == 1 {
		return matches[0].usage() + "  " + faint.paint(matches[0].help)
	}
	var names []string
	for _, c := range matches {
		names = append(names, c.name)
	}
	return faint.paint(strings.Join(names, " "))
}
