package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/wire"
)

func (p *program) logCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log [AGENT]",
		Short: "Print an agent's conversation",
		Long: `Print an agent's conversation, also the part before a compaction. With --json it
prints each row as it is stored, the system prompt included. AGENT is root if it
is left out. Ctrl-C only leaves.`,
		Example:           "  harness log\n  harness log -f -n 10 fix.tests",
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeAgent,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the run is quiet")
	last := cmd.Flags().Int64P("last", "n", 0, "start with the last `N` rows (default: all)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *last < 0 {
			return usage("--last cannot be negative")
		}
		c, err := p.open(toRead)
		if err != nil {
			return err
		}
		v, err := viewOf(c, agentOf(args))
		if err != nil {
			return err
		}
		first := int64(1)
		if cmd.Flags().Changed("last") {
			first = max(1, v.Rows-*last+1)
		}
		t := &tail{agent: v.Agent, json: p.json, out: newOutput(), rows: history.NewReader(disk.OS{}, c.Run.Agent(v.Agent), first)}
		if err := t.print([]core.View{v}); err != nil || !*follow {
			return c.Run.Explain(err)
		}
		return t.follow(c)
	}
	return cmd
}

// tail prints one agent's rows as they are committed.
type tail struct {
	agent core.AgentID
	json  bool
	out   *output
	rows  *history.Reader
	turns int // how many it has seen the end of
}

// print catches up with the agent's view, if that is among these.
func (t *tail) print(views []core.View) error {
	v, err := findView(views, t.agent)
	if err != nil {
		return nil
	}
	for row, err := range t.rows.Rows(v.Rows) {
		switch {
		case err != nil:
			return cmp.Or(t.out.flush(), err)
		case t.json:
			t.out.json(row)
		default:
			t.out.text(transcript.Row(row))
		}
	}
	// No row tells of a turn that ended without an answer.
	if v.Turns > t.turns && v.Last.Outcome != core.TurnAnswered && !t.json {
		t.out.lines(fmt.Sprintf("turn %d %s", v.Turns, v.Last.Outcome)).text(transcript.Indent(plain.Text(v.Last.Error), "    "))
	}
	t.turns = v.Turns
	return t.out.flush()
}

func (t *tail) follow(c *client.Client) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	resp, err := c.Do(ctx, wire.Request{Op: wire.Watch}, func(u wire.Update) {
		if err := t.print(u.Views); err != nil {
			cancel(err)
		}
	})
	if err != nil {
		return err
	}
	if err := t.print(resp.Views); err != nil || resp.Code == wire.Stalled {
		return err
	}
	return refusal(resp)
}
