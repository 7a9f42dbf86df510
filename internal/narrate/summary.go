package narrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/volume"
)

// maxRoster is how many children a new context names. Those that are still at
// work, or whose results are unread, come first.
const maxRoster = 200

// Summary returns the row that begins a context after compaction: the model's
// summary, and what the harness knows better than a summary can.
func Summary(read volume.Bodies, summary string, q *core.Question) (history.Row, error) {
	row := history.Row{Kind: history.Input, Source: "summary", Origin: string(core.Auto)}
	var b strings.Builder
	b.WriteString("[Your context was full, so the conversation so far has been replaced by this summary.]\n")
	for _, part := range []struct {
		title string
		body  core.Ref
		shown bool
	}{
		{"Your first request, word for word", q.Brief, q.Brief != core.Ref{}},
		{"Your latest request, word for word", q.Latest, q.Latest != q.Brief},
	} {
		if !part.shown {
			continue
		}
		body, err := read(part.body)
		if err != nil {
			return row, err
		}
		fmt.Fprintf(&b, "\n## %s\n%s\n", part.title, body.Text)
		row.Images = append(row.Images, body.Images...)
	}
	fmt.Fprintf(&b, "\n## Your summary\n%s\n", summary)
	roster(&b, q)
	if q.FollowUp {
		b.WriteString("\n[Carry on from where the summary ends.]")
	}
	row.Text = b.String()
	return row, nil
}

func roster(b *strings.Builder, q *core.Question) {
	if len(q.Children) == 0 {
		return
	}
	unread := map[core.AgentID]bool{}
	for _, in := range q.Unread {
		unread[in.From] = true
	}
	var open, done []core.View
	for _, v := range slices.Backward(q.Children) {
		if unread[v.Agent] || !v.Settled {
			open = append(open, v)
		} else {
			done = append(done, v)
		}
	}
	b.WriteString("\n## Your children\n")
	for _, v := range slices.Concat(open, done)[:min(maxRoster, len(q.Children))] {
		_, name := v.Agent.Split()
		fmt.Fprintf(b, "- %s: %s", name, v.State)
		if v.Settled && v.Last.Turn != 0 {
			fmt.Fprintf(b, ", settled, %s; its result is in %s", v.Last.Outcome, ChildPath(v.Agent, volume.ResultPath(v.Last.Turn)))
		}
		if unread[v.Agent] {
			b.WriteString(" (unread: wait gives it to you)")
		}
		b.WriteByte('\n')
	}
	if more := len(q.Children) - maxRoster; more > 0 {
		fmt.Fprintf(b, "- and %d more: fs ls .volumes/agents\n", more)
	}
}
