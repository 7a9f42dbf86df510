package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

func (p *program) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait AGENT...",
		Short: "Wait until agents are settled or paused, and print their results",
		Long: `Wait until agents are settled or paused, and print their latest results. Several
results each get a heading. It consumes nothing and starts nothing: if unfinished
work has no owner, it exits with 4. Ctrl-C and --timeout end only the waiting.`,
		Example: `  harness wait docs
  harness wait --any --timeout 10m docs tests --json`,
		Args:              arguments(1, unlimited),
		ValidArgsFunction: p.completeAgents,
	}
	anyOne := cmd.Flags().Bool("any", false, "return with the first that is settled")
	var timeout time.Duration
	cmd.Flags().Func("timeout", "exit with 6 after this `DURATION`, such as 90s (default: none)", func(text string) (err error) {
		timeout, err = settings.ParseDuration(text)
		return err
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		req := wire.Request{Op: wire.Wait, Any: *anyOne}
		for i := range args {
			req.Agents = append(req.Agents, agentOf(args[i:]))
		}
		return p.wait(req, timeout)
	}
	return cmd
}

func (p *program) wait(req wire.Request, timeout time.Duration) error {
	c, err := p.open(toRead)
	if err != nil {
		return err
	}
	ctx := context.Background()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, exit(exitTimeout, "still not done after %v; the work goes on", timeout))
		defer cancel()
	}
	resp, err := c.Do(ctx, req, nil)
	if err != nil || len(resp.Seen) == 0 {
		return cmp.Or(err, refusal(resp))
	}
	var views []core.View
	if slices.ContainsFunc(resp.Seen, func(s wire.Sighting) bool { return s.State == core.StatusPaused }) {
		views, _ = list(c) // they only add the pause's cause
	}
	return cmp.Or(p.printResults(resp.Seen, len(req.Agents) > 1), refusal(resp), outcome(resp.Seen, views))
}

// standing is an element of wait --json: a result, or else why there is none.
type standing struct {
	Agent   core.AgentID `json:"agent"`
	Turn    int          `json:"turn,omitzero"`
	Outcome core.Ending  `json:"outcome,omitzero"`
	Text    *string      `json:"text,omitzero"`
	Error   *string      `json:"error,omitzero"`
	State   core.Status  `json:"state,omitzero"`
	Reason  *string      `json:"reason,omitzero"`
}

func standingOf(s wire.Sighting) standing {
	if r := s.Result; r != nil {
		return standing{Agent: r.Agent, Turn: r.Turn, Outcome: r.Outcome, Text: &r.Text, Error: &r.Error}
	}
	return standing{Agent: s.Agent, State: s.State, Reason: &s.Reason}
}

func (p *program) printResults(seen []wire.Sighting, headings bool) error {
	out := newOutput()
	if p.json {
		all := make([]standing, len(seen))
		for i, s := range seen {
			all[i] = standingOf(s)
		}
		return out.json(all).flush()
	}
	for _, s := range seen {
		word, why, text := string(s.State), s.Reason, ""
		if r := s.Result; r != nil {
			word, why, text = string(r.Outcome), r.Error, r.Text
		}
		if headings {
			out.lines(fmt.Sprintf("== %s: %s ==", s.Agent, word)).lines(why)
		}
		out.lines(text)
	}
	return out.flush()
}
