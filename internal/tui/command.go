package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

// command is something to type after a slash.
type command struct {
	name     string
	argument string // NAME if it needs one, or [word] for the only word that it may have
	help     string
}

func commands() []command {
	return []command{
		{"delegate", "TASK", "start a child of the root, in a fork"},
		{"follow", "AGENT", "select an agent by name"},
		{"diff", "", "read its changes"},
		{"merge", "[markers]", "bring them into its parent's files"},
		{"discard", "", "drop them, and archive it"},
		{"undo", "[yes]", "reverse the root's last turn; without yes, only list what that changes"},
		{"redo", "", "reverse the last undo"},
		{"pause", "", "let it finish what is in flight, and start no more"},
		{"stop", "", "end its turn and its processes, and its descendants'"},
		{"resume", "[all]", "lift its pause or Stop; with all, its descendants' too"},
		{"compact", "", "replace its context with a summary"},
		{"reset", "", "give it an empty context"},
		{"deny", "REASON", "deny the call that needs approval, and give the model a reason"},
		{"gc", "", "free discarded forks and unused snapshots"},
		{"rm", "RUN", "delete another run of the project"},
		{"help", "", "show the keys and commands"},
		{"quit", "", "leave; work goes on"},
	}
}

func (c command) usage() string { return strings.TrimSpace("/" + c.name + " " + c.argument) }

func (c command) takes(argument string) bool {
	if c.argument == "" || c.argument[0] == '[' {
		return argument == "" || "["+argument+"]" == c.argument
	}
	return argument != ""
}

// parse splits "/name argument". Text that begins with a path is no command.
func parse(text string) (name, argument string, ok bool) {
	text, ok = strings.CutPrefix(text, "/")
	argument = strings.TrimLeftFunc(text, unicode.IsLetter)
	name = text[:len(text)-len(argument)]
	return name, strings.TrimSpace(argument), ok && strings.IndexFunc(argument, inWord) != 0
}

// submit carries out what was typed. A mistake leaves it in the editor.
func (m *model) submit() tea.Cmd {
	typed := m.editor.text
	name, argument, isCommand := parse(typed)
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	m.notices = nil
	switch {
	case strings.TrimSpace(typed) == "":
	case !isCommand:
		m.editor.take()
		m.talk.pinned = true
		return m.request(wire.Request{Op: wire.Send, Agent: m.talk.agent, Text: typed}, typed)
	case i < 0:
		m.say(bad, "There is no command /%.40s; see /help. To send it as a message, put a space first.", name)
	case !all[i].takes(argument):
		m.say(bad, "Usage: %s", all[i].usage())
	default:
		m.editor.take()
		return m.run(name, argument, m.talk.agent)
	}
	return nil
}

// run carries out a command for an agent. Keys come here too.
func (m *model) run(name, argument string, id core.AgentID) tea.Cmd {
	req, typed := wire.Request{Agent: id}, ""
	switch name {
	case "delegate":
		req, typed = wire.Request{Op: wire.Spawn, Agent: core.Root, Text: argument}, "/delegate "+argument
	case "diff":
		req.Op, req.Redact = wire.Diff, true
	case "merge":
		req.Op, req.Order = wire.Move, core.Order{Op: core.Merge, Markers: argument != ""}
	case "undo":
		req = wire.Request{Op: wire.Move, Agent: core.Root, Order: core.Order{Op: core.PreviewUndo}}
		if argument != "" {
			req.Order.Op = core.Undo
		}
	case "redo":
		req = wire.Request{Op: wire.Move, Agent: core.Root, Order: core.Order{Op: core.Redo}}
	case "pause", "stop", "resume":
		if req.Op, req.Verb = wire.Control, core.Verb(name); argument != "" {
			req.Scope = core.All
		}
	case "compact", "reset":
		req.Op, req.Chore = wire.Tidy, core.ChoreKind(name)
	case "discard":
		m.discarding = id
	case "deny":
		if m.question.N == 0 {
			m.say(bad, "No call is waiting for approval.")
		}
		return m.verdict(wire.Request{Text: argument})
	case "gc":
		return m.collectGarbage()
	case "rm":
		return m.removeRun(argument)
	case "follow":
		m.followNamed(argument)
	case "help":
		m.sheet = &sheet{title: "Help", lines: m.help()}
	case "quit":
		return tea.Quit
	}
	if req.Op == "" {
		return nil
	}
	return m.request(req, typed)
}

func (m *model) followNamed(name string) {
	i := slices.IndexFunc(m.roster.order, func(a *agent) bool { return strings.EqualFold(string(a.Agent), name) })
	if i < 0 {
		m.say(bad, "There is no agent %.200q in this run.", name)
		return
	}
	m.follow(m.roster.order[i].Agent)
}

// answer is a request that has ended, with the text to put back if it failed.
type answer struct {
	*call
	typed string
}

func (m *model) request(req wire.Request, typed string) tea.Cmd {
	m.notices = nil
	if req.Text == "" && m.pending == 0 && !m.config.Client.Run.Exists() {
		m.say(faint, "Nothing has started yet. A message starts a run.")
		return nil
	}
	if req.StartsWork() {
		req.Settings = m.config.Settings
	}
	m.pending++
	wait := m.link.do(req)
	return func() tea.Msg { return answer{wait(), typed} }
}

func (m *model) answered(a answer) tea.Cmd {
	m.pending--
	req := a.req
	switch {
	case req.Agent == core.Root && req.Op == wire.Move && (a.err == nil || a.resp.Code == core.Conflict):
		m.showReversal(req.Order.Op, a.resp)
	case a.resp.Code == core.Conflict:
		m.report(bad, fmt.Sprintf("%s conflicts with its parent's files; /merge markers merges it anyway.", req.Agent), a.resp.Text)
	case a.err != nil:
		m.say(bad, "%v", a.err)
		if a.typed != "" {
			m.editor.restore(a.typed)
		}
	case req.Op == wire.Diff:
		m.showPatch(req.Agent, a.patch)
	case req.Op == wire.Move:
		m.report(good, fmt.Sprintf("%s %s.", done(req), req.Agent), a.resp.Text)
	case a.resp.Text != "" && (req.Op == wire.Send || req.Op == wire.Spawn || req.Verb == core.VerbResume):
		m.say(warning, "Held: %s", a.resp.Text)
	case req.Op != wire.Send && req.Op != wire.Verdict:
		m.say(faint, "%s %s.", done(req), cmp.Or(a.resp.Agent, req.Agent))
	}
	if a.err == nil && req.StartsWork() {
		m.config.Settings = settings.Settings{} // the run has them now
	}
	return m.watch()
}

// done is the word for a request that went well.
func done(req wire.Request) string {
	return map[string]string{
		"spawn": "Started", "pause": "Paused", "stop": "Stopped", "resume": "Resumed",
		"compact": "Compacted", "reset": "Reset", "merge": "Merged", "discard": "Discarded",
	}[cmp.Or(string(req.Verb), string(req.Chore), string(req.Order.Op), string(req.Op))]
}

// report shows how a change to files ended: in a notice, if that has room.
func (m *model) report(i ink, title, text string) {
	if m.sheet != nil && m.sheet.diffOf != "" {
		m.sheet = nil
	}
	if lines := linesOf(text, line{gutter: " "}); len(lines) > briefLines {
		m.sheet, text = &sheet{title: title, lines: lines}, ""
	}
	m.say(i, "%s\n%s", title, text)
}

func (m *model) showPatch(id core.AgentID, patch []byte) {
	if len(patch) == 0 {
		m.say(faint, "%s has no changes to show.", id)
		return
	}
	lines := patchLines(string(patch[:min(len(patch), maxPatch)]))
	if len(patch) > maxPatch {
		lines = append(lines, line{text: "The rest is left out; see: harness diff " + string(id), ink: warning})
	}
	m.sheet = &sheet{title: "Changes of " + string(id), diffOf: id, lines: lines}
}

// verdict answers the question on the screen. A call that does not fit there is
// shown whole first, and is allowed only from its end.
func (m *model) verdict(req wire.Request) tea.Cmd {
	q, allow := m.question, req.Allow
	req.Op, req.Approval = wire.Verdict, q.N
	reading := m.sheet != nil && m.sheet.approval == q.N
	switch {
	case q.lines == nil, allow && q.err != nil:
		return nil
	case allow && reading && !m.sheet.atEnd():
		m.sheet.scroll(m.sheet.height)
		return nil
	case allow && !reading && m.layout.questionCut:
		m.sheet = &sheet{title: "Approval", approval: q.N, lines: q.lines}
		return nil
	default:
		return m.request(req, "")
	}
}
