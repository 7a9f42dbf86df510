package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

func (p *program) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Start a run in this folder, and stay until it is quiet",
		Long: `Start a run in this folder, and stay until it is quiet. The root's last answer
goes to stdout, and progress to stderr. A PROMPT of - reads stdin, and piped
input is appended to any other. With --json it prints one event a line.

With --run NAME it creates that run, or recovers it as "resume --auto" does, so
a supervisor can repeat the command. A run does its work once: a finished one
repeats its result, and another prompt for it exits with 2.

Ctrl-C is a Stop. SIGTERM and SIGHUP leave the run to be resumed.`,
		Example: `  harness run "fix the failing tests"
  git diff | harness run "review this" --attach screenshot.png
  harness run --run "nightly-$(date +%F)" --max-time 2h "update the dependencies"`,
		Args:              arguments(1, unlimited),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	files, given := addAttach(cmd), addSettings(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		prompt, err := compose("prompt", args, *files, uncontestedStdin)
		if err != nil {
			return err
		}
		return p.start(prompt, given)
	}
	return cmd
}

func (p *program) start(prompt wire.Request, given *choices) error {
	project, err := workingProject()
	if err != nil {
		return err
	}
	run, err := p.named(project)
	if err != nil {
		return err
	}
	again := run.Exists()
	prompt.Op, prompt.ID, prompt.Agent = wire.Send, client.PromptID, core.Root
	if prompt.Settings, err = given.resolve(!again); err != nil {
		return err
	}
	requests := []wire.Request{prompt}
	if again {
		if err := checkSamePrompt(run, prompt); err != nil {
			return err
		}
		requests = append(requests, wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbResume, Scope: core.Outages})
	}
	err = p.follow(newClient(run), requests, true)
	if errors.Is(err, home.ErrOwned) {
		return fmt.Errorf("run %s already has an owner; to follow it: harness resume --auto --run %[1]s", run.ID)
	}
	return err
}

func (p *program) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [AGENT]",
		Short: "Carry on after a crash, a pause or a Stop",
		Long: `Carry on with work that a crash cut off, and lift the agent's pause or Stop.
Then stay until the run is quiet, as "run" does. Settings that are given replace
the run's; paths and variables are added to them.`,
		Example: `  harness resume
  harness resume --all --max-tokens 80000000
  harness resume --auto --run nightly`,
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeAgent,
	}
	all := cmd.Flags().Bool("all", false, "lift the pauses and Stops of its descendants too")
	auto := cmd.Flags().Bool("auto", false, "for supervisors: lift nothing but a pause for an outage")
	given := addSettings(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		req := wire.Request{Op: wire.Control, Agent: agentOf(args), Verb: core.VerbResume}
		switch {
		case *all && *auto:
			return usage("give --all or --auto, not both")
		case *all:
			req.Scope = core.All
		case *auto:
			req.Scope = core.Outages
		}
		if req.Settings, err = given.resolve(false); err != nil {
			return err
		}
		c, err := p.open(toChange)
		if err != nil {
			return err
		}
		explainEnv(c, req.Settings.Access.Env)
		return p.follow(c, []wire.Request{req}, false)
	}
	return cmd
}

// follow carries out requests, shows the run until it is quiet, and prints how
// it ended.
func (p *program) follow(c *client.Client, requests []wire.Request, alone bool) error {
	before := inspectFinishedRun(c)
	var stream *events
	if p.json {
		stream = newEvents(c)
	}
	w := newWatch(c, stream)
	ctx, release := guard(w.stop)
	go w.show(ctx)
	resp, err := c.Follow(ctx, requests, alone, func(u wire.Update) { w.post(ctx, u) })
	close(w.over)
	release()
	w.finish(resp.Views)
	before.noteIfUnchanged(c.Run, resp.Views)

	switch {
	case statusOf(err) > exitSignal:
		err = fmt.Errorf("%w; go on with: harness resume", err)
	case err != nil:
	case len(resp.Seen) == 0:
		err = refusal(resp)
	default:
		err = cmp.Or(outcome(resp.Seen, resp.Views), refusal(resp))
	}
	if stream != nil {
		return cmp.Or(err, stream.end(resp.Seen, err))
	}
	if err != nil || len(resp.Seen) == 0 || resp.Seen[0].Result == nil {
		return err
	}
	return newOutput().lines(resp.Seen[0].Result.Text).flush()
}

// stop is what Ctrl-C does. It lets the requests go first, or they would lift
// the Stop; but it does not wait long for an owner that is frozen.
func (w *watch) stop(ctx context.Context) {
	select {
	case <-w.begun:
	case <-time.After(2 * time.Second):
	case <-w.over:
		return
	}
	select {
	case w.updates <- wire.Update{Note: "stopping; Ctrl-C again leaves without waiting"}:
	default: // output that nobody reads must not hold up the Stop
	}
	if _, err := ask(ctx, w.client, wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbStop}, nil); err != nil && ctx.Err() == nil {
		w.post(ctx, wire.Update{Note: err.Error()})
	}
}
