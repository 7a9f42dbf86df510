package tui

import (
	"fmt"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

// keys are those that the footer and the help name. No letter approves a call,
// since a question can appear while a person types.
type keys struct {
	send, newline, tree, stop, whole, interrupt, leave key.Binding
	allow, always, deny                                key.Binding
	choose, page, back, closeSheet, helpSheet          key.Binding
	diff, merge, discard, pause, stopAgent, resume     key.Binding
}

func newKeys() keys {
	bind := func(label, help string, names ...string) key.Binding {
		return key.NewBinding(key.WithKeys(names...), key.WithHelp(label, help))
	}
	one := func(name, help string) key.Binding { return bind(name, help, name) }
	return keys{
		send: one("enter", "send"), newline: one("ctrl+j", "new line"), tree: one("tab", "agents"),
		stop: one("esc", "stop"), whole: one("ctrl+o", "show calls and results in full, or briefly"),
		interrupt: one("ctrl+c", "stop the whole run; when it is idle, clear the text, or leave"),
		leave:     one("ctrl+d", "leave"), allow: one("ctrl+y", "allow"), deny: one("ctrl+n", "deny"),
		always: one("ctrl+g", "allow, and save a rule that always does"),
		choose: bind("↑↓", "select", "up", "down"), page: bind("pgup pgdn", "scroll", "pgup", "pgdown"),
		back: bind("enter", "type", "enter", "tab"), closeSheet: bind("esc", "close", "esc", "q"), helpSheet: one("?", "help"),
		diff: one("d", "diff"), merge: one("m", "merge"), discard: one("x", "discard"),
		pause: one("p", "pause"), stopAgent: one("s", "stop"), resume: one("r", "resume"),
	}
}

func (m *model) press(k tea.KeyPressMsg) tea.Cmd {
	again := m.leaving
	m.leaving = false
	switch keys := &m.keys; {
	case key.Matches(k, keys.interrupt):
		return m.interrupt(again)
	case m.discarding != "":
		return m.confirm(k)
	case key.Matches(k, keys.allow, keys.always, keys.deny):
		return m.verdict(wire.Request{Allow: !key.Matches(k, keys.deny), Always: key.Matches(k, keys.always)})
	case key.Matches(k, keys.leave) && m.editor.text == "":
		return tea.Quit
	case k.String() == "ctrl+z":
		return tea.Suspend
	case m.sheet != nil:
		return m.pressInSheet(k)
	case key.Matches(k, keys.stop) || k.String() == "alt+esc": // two in quick succession
		return m.run("stop", "", m.talk.agent)
	case key.Matches(k, keys.whole):
		m.reopen(m.talk.agent, !m.talk.whole)
	case key.Matches(k, keys.page):
		scrollBy(&m.talk.pane, k)
	case m.inTree:
		return m.pressInTree(k)
	case key.Matches(k, keys.tree):
		m.inTree = len(m.roster.order) > 0
	case key.Matches(k, keys.send):
		return m.submit()
	default:
		m.editor.press(k)
	}
	return nil
}

func (m *model) interrupt(again bool) tea.Cmd {
	m.discarding = ""
	switch working := m.pending > 0 || !m.roster.get(core.Root).Settled; {
	case again:
		return tea.Quit
	case working:
		cmd := m.run("stop", "", core.Root)
		m.leaving = true
		return cmd
	case m.editor.text != "":
		m.editor.take()
		return nil
	default:
		return tea.Quit
	}
}

func (m *model) confirm(k tea.KeyPressMsg) tea.Cmd {
	id := m.discarding
	if m.discarding = ""; k.Text != "y" && k.Text != "Y" {
		return nil
	}
	return m.request(wire.Request{Op: wire.Move, Agent: id, Order: core.Order{Op: core.Discard}}, "")
}

func (m *model) pressInTree(k tea.KeyPressMsg) tea.Cmd {
	keys, id, all := &m.keys, m.talk.agent, len(m.roster.order)
	for _, b := range []key.Binding{keys.diff, keys.merge, keys.discard, keys.pause, keys.stopAgent, keys.resume, keys.helpSheet} {
		if key.Matches(k, b) {
			return m.run(b.Help().Desc, "", id) // each is described by its command's name
		}
	}
	if k.Text == "/" && m.editor.text == "" {
		m.editor.insert("/")
	}
	m.inTree = !key.Matches(k, keys.back) && k.Text != "/"
	m.follow(m.roster.step(id, map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "home": -all, "end": all}[k.String()]))
	return nil
}

func (m *model) pressInSheet(k tea.KeyPressMsg) tea.Cmd {
	switch id := m.sheet.diffOf; {
	case key.Matches(k, m.keys.closeSheet):
		m.sheet = nil
	case id != "" && key.Matches(k, m.keys.merge):
		return m.run("merge", "", id)
	case id != "" && key.Matches(k, m.keys.discard):
		return m.run("discard", "", id)
	default:
		scrollBy(&m.sheet.pane, k)
	}
	return nil
}

func scrollBy(p *pane, k tea.KeyPressMsg) {
	switch screen := max(p.height-1, 1); k.String() {
	case "home":
		p.top, p.pinned = place{}, false
	case "end":
		p.pinned = true
	default:
		p.scroll(map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -screen, "pgdown": screen, "space": screen}[k.String()])
	}
}

func (m *model) paste(text string) {
	m.inTree, m.sheet, m.discarding = false, nil, ""
	m.editor.insert(text)
}

func (m *model) wheel(at tea.Mouse) {
	switch way := map[tea.MouseButton]int{tea.MouseWheelUp: -1, tea.MouseWheelDown: 1}[at.Button]; {
	case m.sheet != nil:
		m.sheet.scroll(3 * way)
	case at.X >= m.width-m.layout.tree:
		m.follow(m.roster.step(m.talk.agent, way))
	default:
		m.talk.scroll(3 * way)
	}
}

func (m *model) click(at tea.Mouse) {
	if row := at.Y - 1; m.sheet == nil && at.X >= m.width-m.layout.tree && row >= 0 && row < len(m.roster.shown) {
		m.follow(m.roster.shown[row].Agent)
	}
}

func (m *model) help() []line {
	var lines []line
	entry := func(label, text string) {
		lines = append(lines, line{gutter: fmt.Sprintf("   %-18s", label), text: text})
	}
	section := func(title string, bindings ...key.Binding) {
		lines = append(lines, line{}, line{gutter: " ", text: title, ink: strong})
		for _, b := range bindings {
			entry(b.Help().Key, b.Help().Desc)
		}
	}
	k := &m.keys
	section("Commands, for the selected agent")
	for _, c := range commands() {
		entry(c.usage(), c.help)
	}
	section("Keys", k.send, k.newline, k.tree, k.stop, k.page, k.whole, k.interrupt, k.leave)
	entry("↑↓", "earlier messages")
	section("Among the agents, after tab", k.choose, k.back, k.diff, k.merge, k.discard, k.pause, k.stopAgent, k.resume)
	section("When a call needs approval", k.allow, k.always, k.deny)
	return lines
}
