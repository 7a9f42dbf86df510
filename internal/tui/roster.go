package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/wire"
)

// agent is what the watch has said of one agent.
type agent struct {
	core.View
	action string // its latest call
	stream stream
}

// stream is a reply that is being written.
type stream struct {
	row  int64 // that it is to be
	end  int   // bytes sent, of which some may have been missed
	text []byte
}

func (s *stream) add(u wire.Update) {
	if u.Row != s.row || u.At < s.end {
		*s = stream{row: u.Row}
	}
	if u.At > s.end {
		s.text = append(s.text, "… "...)
	}
	s.text, s.end = append(s.text, u.Delta...), u.At+len(u.Delta)
}

// writing reports whether the stream is of the request that is under way.
func (a *agent) writing() bool { return a.Doing == "thinking" && a.stream.row > a.Rows }

// detail says what the agent is doing, or why it is not.
func (a *agent) detail(width int) string {
	text := a.Doing
	switch tool, _, _ := strings.Cut(a.action, " "); {
	case a.Approval.Agent == a.Agent:
		text = "needs approval"
	case a.Reason != "":
		text = a.Reason
	case a.Settled:
		text = a.Last.Error
	case a.writing():
		words := a.stream.text[max(0, len(a.stream.text)-2*width):]
		text = "writing: " + lastWords(strings.ToValidUTF8(string(words), ""), width-len("writing: "))
	case a.Doing == tool:
		text = transcript.Action(a.action)
	}
	return plain.Line(text, width)
}

func lastWords(text string, width int) string {
	words := strings.Fields(text)
	for len(words) > 1 && len(strings.Join(words, " ")) > width {
		words = words[1:]
	}
	return strings.Join(words, " ")
}

// roster is the tree of agents, as a list to choose from.
type roster struct {
	agents map[core.AgentID]*agent
	order  []*agent // each before its children
	top    int      // the first in view
	shown  []*agent // by row, as last drawn
}

// get returns an agent. One that is unknown is idle.
func (r *roster) get(id core.AgentID) *agent {
	if a := r.agents[id]; a != nil {
		return a
	}
	return &agent{Agent: id, State: core.StatusRunning, Settled: true}
}

// update takes in news. It keeps the stream of the agent that is followed
// until that is replaced, since its row has yet to be read.
func (r *roster) update(updates []wire.Update, followed core.AgentID) {
	reorder := false
	enter := func(id core.AgentID) *agent {
		if r.agents[id] == nil {
			r.agents[id], reorder = r.get(id), true
		}
		return r.agents[id]
	}
	for _, u := range updates {
		for _, v := range u.Views {
			a := enter(v.Agent)
			reorder = reorder || a.Number != v.Number
			if a.View = v; v.Rows >= a.stream.row && v.Agent != followed {
				a.stream = stream{}
			}
		}
		if u.Delta != "" {
			enter(u.Agent).stream.add(u)
		}
		if u.Action != "" {
			enter(u.Agent).action = u.Action
		}
	}
	if reorder {
		r.sort()
	}
}

func (r *roster) sort() {
	children := map[core.AgentID][]*agent{}
	for _, a := range slices.SortedFunc(maps.Values(r.agents), func(a, b *agent) int { return cmp.Compare(a.Number, b.Number) }) {
		if parent, _ := a.Agent.Split(); a.Agent != core.Root {
			children[parent] = append(children[parent], a)
		}
	}
	var visit func(*agent)
	visit = func(a *agent) {
		r.order = append(r.order, a)
		for _, child := range children[a.Agent] {
			visit(child)
		}
	}
	r.order = nil
	visit(r.get(core.Root))
}

func (r *roster) index(id core.AgentID) int {
	return max(0, slices.IndexFunc(r.order, func(a *agent) bool { return a.Agent == id }))
}

// step returns the agent that is a number of places below another, or above.
func (r *roster) step(from core.AgentID, places int) core.AgentID {
	if len(r.order) == 0 {
		return from
	}
	return r.order[min(max(r.index(from)+places, 0), len(r.order)-1)].Agent
}

// totals is the whole tree in brief.
type totals struct {
	tokens    int64
	busy      int
	approvals int
	oldest    core.Approval
}

func (r *roster) totals() (t totals) {
	for _, a := range r.order {
		t.tokens += a.Usage.Total()
		if _, tone := transcript.State(a.View); tone == transcript.Busy {
			t.busy++
		}
		if q := a.Approval; q.Agent == a.Agent {
			if t.approvals++; t.oldest.N == 0 || q.N < t.oldest.N {
				t.oldest = q
			}
		}
	}
	return t
}

// rows draws the agents around the selected one.
func (r *roster) rows(selected core.AgentID, focused bool, width, height int) []string {
	r.shown = r.shown[:0]
	if len(r.order) == 0 || height < 1 {
		return nil
	}
	// reach returns the first agent in view when the one at last is at the bottom.
	reach := func(last, room int) int {
		for room -= r.order[last].height(); last > 0 && room >= r.order[last-1].height(); last-- {
			room -= r.order[last-1].height()
		}
		return last
	}
	room, end, at := height, len(r.order)-1, r.index(selected)
	if reach(end, room) > 0 && room > 2 {
		room-- // for the count of those out of view
	}
	r.top = max(min(r.top, at, reach(end, room)), reach(at, room))
	var rows []string
	next := r.top
	for ; next <= end && (next == r.top || len(rows)+r.order[next].height() <= room); next++ {
		a := r.order[next]
		for _, row := range a.rows(a.Agent == selected, focused, width) {
			rows, r.shown = append(rows, row), append(r.shown, a)
		}
	}
	if room < height {
		rows = append(rows, make([]string, room-len(rows))...)
		rows = append(rows, faint.paint(fmt.Sprintf("  %d above, %d below", r.top, len(r.order)-next)))
	}
	return rows
}

// height is 2 for an agent whose detail is shown. It does not change between
// the steps of a turn, so that the list keeps still.
func (a *agent) height() int {
	if a.Settled && a.Reason == "" && a.Last.Error == "" {
		return 1
	}
	return 2
}

func (a *agent) rows(selected, focused bool, width int) []string {
	_, name := a.Agent.Split()
	margin := strings.Repeat(" ", min(2*a.Agent.Depth(), width/5))
	word, tone := transcript.State(a.View)
	tokens := fmt.Sprintf(" %6s", transcript.Tokens(a.Usage.Total()))
	label := margin + plain.Line(cmp.Or(name, string(a.Agent)), width)
	room := width - len("> ") - len(" "+word) - len(tokens)
	var row string
	switch {
	case selected && focused:
		row = chosen.paint("> " + fit(label, room) + " " + word + tokens)
	case selected:
		row = strong.paint("> "+fit(label, room)) + " " + inkOf(tone).paint(word) + faint.paint(tokens)
	default:
		row = "  " + fit(label, room) + " " + inkOf(tone).paint(word) + faint.paint(tokens)
	}
	if a.height() == 1 {
		return []string{row}
	}
	return []string{row, margin + faint.paint("  · "+a.detail(max(width-len(margin)-4, 1)))}
}
