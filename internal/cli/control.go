package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

func (p *program) controlCommands() []*cobra.Command {
	return []*cobra.Command{
		p.controlCommand(core.VerbPause, "paused", "Let what is in flight finish, and start nothing more",
			"It covers the agent and its descendants. Messages queue, and only \"resume\" lifts it."),
		p.controlCommand(core.VerbStop, "stopped", "End the turn and every process, and keep the work",
			"It covers the agent and its descendants. A message or \"resume\" starts the agent\nagain; \"resume --all\" starts its descendants too."),
		p.controlCommand(core.VerbInterrupt, "interrupted", "Stop an agent until a person says otherwise, and cancel its descendants",
			"No automatic message starts it again. It resumes with the same name and files."),
		p.controlCommand(core.VerbCancel, "cancelled", "End an agent and its descendants for good",
			"Their files stay, and can be merged or discarded."),
		p.controlCommand(core.VerbArchive, "archived", "Cancel an agent, and freeze its files",
			"Its descendants are cancelled. Its files can still be read, merged or discarded."),
		p.approveCommand(), p.denyCommand(), p.permissionsCommand(),
		p.choreCommand(core.Compact, "compacted", "Replace an agent's context with a summary",
			"The model writes the summary. Ctrl-C is a Stop of the agent."),
		p.choreCommand(core.Reset, "reset", "Give an idle agent an empty context",
			"Nothing from before is sent to a model again. Its files stay as they are."),
	}
}

func (p *program) agentCommand(name, short, more string) *cobra.Command {
	return &cobra.Command{
		Use:               name + " [AGENT]",
		Short:             short,
		Long:              short + ".\n" + more + "\nAGENT is root if it is left out.",
		Example:           fmt.Sprintf("  harness %s\n  harness %[1]s fix.tests", name),
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeAgent,
	}
}

func (p *program) controlCommand(verb core.Verb, done, short, more string) *cobra.Command {
	cmd := p.agentCommand(string(verb), short, more)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return p.acknowledge(wire.Request{Op: wire.Control, Agent: agentOf(args), Verb: verb}, done)
	}
	return cmd
}

func (p *program) choreCommand(kind core.ChoreKind, done, short, more string) *cobra.Command {
	cmd := p.agentCommand(string(kind), short, more)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return p.acknowledge(wire.Request{Op: wire.Tidy, Agent: agentOf(args), Chore: kind}, done)
	}
	return cmd
}

// acknowledge carries out a request, and says that it is done.
func (p *program) acknowledge(req wire.Request, done string) error {
	c, err := p.open(toChange)
	if err != nil {
		return err
	}
	var interrupt func(context.Context)
	if req.Chore == core.Compact {
		interrupt = func(ctx context.Context) {
			if _, err := ask(ctx, c, wire.Request{Op: wire.Control, Agent: req.Agent, Verb: core.VerbStop}, nil); err != nil {
				note("%v", err)
			}
		}
	}
	ctx, release := guard(interrupt)
	resp, err := ask(ctx, c, req, nil)
	release()
	if err != nil {
		return err
	}
	r := receiptOf(c, req, resp)
	return p.print(r, fmt.Sprintf("%s %s", done, r.Agent))
}
