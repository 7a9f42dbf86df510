package transcript

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/wire"
)

// Tone says how an agent stands. Those that need a person most come first.
type Tone int

// The tones.
const (
	Held Tone = iota // paused, or retrying
	Busy
	Bad // its last turn failed
	Good
	Ended // stopped for now or for good, or never started
)

// State returns one word for an agent, and its tone. It is the state in
// status.json, except that a settled agent shows how its last turn ended.
func State(v core.View) (string, Tone) {
	switch {
	case v.State == core.StatusPaused:
		return string(v.State), Held
	case v.State != core.StatusRunning:
		return string(v.State), Ended
	case v.Doing == "retrying":
		return v.Doing, Held
	case !v.Settled:
		return string(v.State), Busy
	case v.Last.Outcome == core.TurnFailed:
		return string(v.Last.Outcome), Bad
	case v.Last.Outcome == core.TurnAnswered:
		return string(v.Last.Outcome), Good
	default:
		return "idle", Ended
	}
}

// Tokens writes a count in at most six columns, such as 950, 12.3k or 4.1M.
func Tokens(n int64) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	case n < 999_950_000:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	default:
		return fmt.Sprintf("%.1fG", float64(n)/1e9)
	}
}

// Tree is a run's agents as a watcher knows them. The zero Tree is empty.
type Tree struct{ nodes map[core.AgentID]*node }

type node struct {
	view     core.View
	children []*node
	action   string // its latest call
	words    string // the end of the reply that is streaming
}

const keptWords = 400 // bytes

// Update takes in news.
func (t *Tree) Update(u wire.Update) {
	for _, v := range u.Views {
		n := t.node(v.Agent)
		if v.Rows != n.view.Rows || v.Doing == "retrying" {
			n.words = ""
		}
		n.view = v
	}
	if u.Agent == "" || u.Action == "" && u.Delta == "" {
		return
	}
	n := t.node(u.Agent)
	n.action = cmp.Or(u.Action, n.action)
	n.words += u.Delta
	for len(n.words) > keptWords || n.words != "" && !utf8.RuneStart(n.words[0]) {
		n.words = n.words[max(1, len(n.words)-keptWords):]
	}
}

func (t *Tree) node(id core.AgentID) *node {
	if n := t.nodes[id]; n != nil {
		return n
	}
	if t.nodes == nil {
		t.nodes = map[core.AgentID]*node{}
	}
	n := &node{view: core.View{Agent: id, State: core.StatusRunning}}
	t.nodes[id] = n
	if id != core.Root {
		parentID, _ := id.Split()
		parent := t.node(parentID)
		parent.children = append(parent.children, n)
	}
	return n
}

// View returns the latest view of an agent, and whether there is one.
func (t *Tree) View(id core.AgentID) (core.View, bool) {
	if n := t.nodes[id]; n != nil {
		return n.view, true
	}
	return core.View{}, false
}

// Line is one line of a drawn tree.
type Line struct {
	Agent core.AgentID // empty on the line that counts those left out
	Tone  Tone
	Text  string
}

// Lines draws the tree, each agent before its children: name, state, tokens and
// what it is doing. It fits in columns and rows. If rows are too few, the root
// and the agents with the lowest tones are shown, and the rest are counted.
func (t *Tree) Lines(columns, rows int) []Line {
	root := t.nodes[core.Root]
	if root == nil || rows < 1 || columns < 1 {
		return nil
	}
	shown, hidden := choose(root.appendTo(nil), rows)
	width := 0
	for _, n := range shown {
		width = max(width, len(n.label()))
	}
	width = min(width, max(columns/3, 8))
	lines := make([]Line, 0, len(shown)+1)
	for _, n := range shown {
		lines = append(lines, n.line(width, columns))
	}
	if len(hidden) > 0 && rows > 1 {
		lines = append(lines, Line{Tone: Ended, Text: plain.Line(tally(hidden), columns)})
	}
	return lines
}

func (n *node) appendTo(list []*node) []*node {
	list = append(list, n)
	slices.SortStableFunc(n.children, func(a, b *node) int { return cmp.Compare(a.view.Number, b.view.Number) })
	for _, child := range n.children {
		list = child.appendTo(list)
	}
	return list
}

func choose(all []*node, rows int) (shown, hidden []*node) {
	if len(all) <= rows {
		return all, nil
	}
	var room [Ended + 1]int
	for _, n := range all[1:] {
		_, tone := State(n.view)
		room[tone]++
	}
	left := max(rows-2, 0)
	for tone := range room {
		room[tone] = min(room[tone], left)
		left -= room[tone]
	}
	shown = []*node{all[0]}
	for _, n := range all[1:] {
		if _, tone := State(n.view); room[tone] > 0 {
			room[tone]--
			shown = append(shown, n)
		} else {
			hidden = append(hidden, n)
		}
	}
	return shown, hidden
}

func tally(nodes []*node) string {
	counts := map[string]int{}
	for _, n := range nodes {
		word, _ := State(n.view)
		counts[word]++
	}
	var parts []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
	}
	return fmt.Sprintf("… %d more: %s", len(nodes), strings.Join(parts, ", "))
}

func (n *node) label() string {
	return strings.Repeat("  ", n.view.Agent.Depth()) + string(n.view.Agent)
}

// line relies on names, states and counts being ASCII.
func (n *node) line(width, columns int) Line {
	label := n.label()
	if len(label) > width {
		label = "…" + label[len(label)-width+1:]
	}
	word, tone := State(n.view)
	text := []rune(fmt.Sprintf("%-*s  %-11s %6s  ", width, label, word, Tokens(n.view.Usage.Total())))
	text = text[:min(len(text), columns)]
	return Line{n.view.Agent, tone, strings.TrimRight(string(text)+plain.Line(n.detail(), columns-len(text)), " ")}
}

func (n *node) detail() string {
	v := n.view
	tool, _, _ := strings.Cut(n.action, " ")
	switch {
	case v.Reason != "":
		return v.Reason
	case v.Settled:
		return v.Last.Error
	case v.Doing == "thinking" && strings.TrimSpace(n.words) != "":
		words := strings.TrimSpace(n.words)
		return "writing: " + words[strings.LastIndexByte(words, '\n')+1:]
	case v.Doing == tool:
		return Action(n.action)
	default:
		return v.Doing
	}
}

// Action puts an update's action on one line, with a command as a shell shows it.
func Action(action string) string {
	if command, ok := strings.CutPrefix(action, "bash "); ok {
		action = "$ " + command
	}
	return plain.Line(action, 200)
}

// Change says in one line what is new in an agent's view, or returns "" if
// that is not worth a line. The view before is the zero View for a new agent.
func Change(before, v core.View) string {
	was, _ := State(before)
	word, tone := State(v)
	var text string
	switch {
	case v.Doing == "compacting" && before.Doing != v.Doing:
		text = v.Doing
	case tone == Busy && before.Agent == "":
		text = "started"
	case tone == Busy && (was == word || was == "retrying"):
		return ""
	case was == word && (tone != Held || before.Reason == v.Reason) && (tone == Ended || !v.Settled || before.Turns == v.Turns):
		return ""
	case tone == Good:
		text = fmt.Sprintf("%s (%s tokens)", word, Tokens(v.Usage.Total()))
	case tone == Bad:
		text = word + ": " + v.Last.Error
	case v.Reason != "":
		text = word + ": " + v.Reason
	default:
		text = word
	}
	return plain.Line(text, 1000)
}
