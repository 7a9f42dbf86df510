package tui

import (
	"cmp"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

// model is all that the UI knows.
type model struct {
	config Config
	link   *link
	keys   keys

	// The run.
	feed    *feed // nil while nothing is watched
	roster  roster
	totals  totals
	sandbox string
	quiet   bool
	pending int // requests that are not yet answered

	// The screen.
	width, height int
	layout        layout
	talk          *talk
	sheet         *sheet // covers the talk and the tree
	question      question
	notices       []notice
	editor        editor
	inTree        bool         // keys go to the tree, not the editor
	discarding    core.AgentID // waits for a yes
	leaving       bool         // the last key was a Ctrl-C that stopped the run
}

// sheet is something to read that takes the whole width.
type sheet struct {
	pane
	title    string
	diffOf   core.AgentID // if it is a diff
	approval int          // if it is a call
}

// question is the oldest open approval.
type question struct {
	core.Approval
	lines []line // none until its call is read
	err   error
}

// notice is a remark that stays until the next request.
type notice struct {
	text string
	ink  ink
}

const keptNotices = 3

func newModel(config Config) *model {
	m := &model{config: config, link: newLink(config.Client), keys: newKeys(), width: 80, height: 24}
	m.roster.agents = map[core.AgentID]*agent{}
	m.talk = newTalk(core.Root, config.Client.Run.Agent(core.Root), false)
	m.arrange()
	return m
}

// Init attaches to the run, if there is one.
func (m *model) Init() tea.Cmd { return m.watch() }

// Update takes in one event.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.MouseWheelMsg:
		m.wheel(msg.Mouse())
	case tea.MouseClickMsg:
		m.click(msg.Mouse())
	case news:
		cmd = m.hear(msg)
	case answer:
		cmd = m.answered(msg)
	case page:
		m.turn(msg)
	case question:
		m.ask(msg)
	case notice:
		m.say(msg.ink, "%s", msg.text)
	}
	m.arrange()
	return m, tea.Batch(cmd, m.talk.read(m.selected().Rows))
}

func (m *model) selected() *agent { return m.roster.get(m.talk.agent) }

func (m *model) say(i ink, format string, args ...any) {
	m.notices = append(m.notices[max(0, len(m.notices)-keptNotices+1):], notice{fmt.Sprintf(format, args...), i})
}

// watch begins to follow the run. It waits for the run to exist, since a watch
// that stays would make an empty one.
func (m *model) watch() tea.Cmd {
	if m.feed != nil || !m.config.Client.Run.Exists() {
		return nil
	}
	m.feed = m.link.watch()
	return m.feed.next
}

func (m *model) hear(n news) tea.Cmd {
	m.roster.update(n.updates, m.talk.agent)
	for _, u := range n.updates {
		if u.Sandbox != "" && m.sandbox != "" && !m.roster.get(core.Root).Settled {
			m.say(warning, "The run's owner ended while work was unfinished.")
		}
		m.sandbox = cmp.Or(u.Sandbox, m.sandbox) // each owner says it once
		if u.Quiet || len(u.Views) > 0 {
			m.quiet = u.Quiet
		}
		m.note(u)
	}
	m.totals = m.roster.totals()
	m.showStream()
	if n.err != nil {
		m.feed = nil
		m.say(bad, "Cannot follow the run: %v. /resume tries again.", n.err)
		return nil
	}
	return tea.Batch(m.feed.next, m.nextQuestion())
}

func (m *model) note(u wire.Update) {
	switch {
	case u.Note == "":
	case u.Agent == "":
		m.say(warning, "%s", u.Note)
	default:
		m.say(warning, "%s: %s", u.Agent, u.Note)
	}
}

// showStream puts the reply that is being written after the rows that have been
// read, and leaves it there until its own row has.
func (m *model) showStream() {
	a := m.selected()
	m.talk.tail = nil
	if a.writing() || m.talk.to < a.stream.row && a.stream.row <= a.Rows {
		m.talk.tail = replyLines(string(a.stream.text))
	}
}

func (m *model) turn(p page) {
	if p.talk != m.talk {
		return
	}
	m.talk.add(p, m.selected().Rows)
	m.showStream()
	if p.err != nil {
		m.say(bad, "Cannot read the conversation of %s: %v", m.talk.agent, p.err)
	}
}

func (m *model) follow(id core.AgentID) {
	if id != m.talk.agent {
		m.reopen(id, m.talk.whole)
	}
}

func (m *model) reopen(id core.AgentID, whole bool) {
	m.talk = newTalk(id, m.config.Client.Run.Agent(id), whole)
	m.showStream()
}

// nextQuestion reads the call of the oldest approval, if that is a new one.
func (m *model) nextQuestion() tea.Cmd {
	a := m.totals.oldest
	if a == m.question.Approval {
		return nil
	}
	if m.sheet != nil && m.sheet.approval != 0 {
		m.sheet = nil
	}
	if m.question = (question{Approval: a}); a.N == 0 {
		return nil
	}
	return func() tea.Msg {
		text, err := m.config.Describe(a)
		return question{Approval: a, lines: linesOf(text, line{gutter: " ", exact: true}), err: err}
	}
}

func (m *model) ask(q question) {
	if q.Approval != m.question.Approval {
		return
	}
	if q.err != nil {
		q.lines = linesOf(q.err.Error(), line{gutter: " ", ink: bad})
	}
	m.question = q
}
