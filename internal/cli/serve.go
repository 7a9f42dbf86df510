package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/acp"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/mcp"
)

func (p *program) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Lend children to another agent program, as an MCP server",
		Long: `Serve the Model Context Protocol on stdin and stdout, so that another agent
program can spawn children here, wait for them and merge their work. They join
the run that "harness spawn" would, and go on when the program has left.`,
		Example: `  claude mcp add harness -- harness mcp
  codex mcp add harness -- harness mcp --run codex --max-agents 500`,
		Args: arguments(0, 0),
	}
	given := addSettings(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return serve(given, func(ctx context.Context) error {
			return mcp.Serve(ctx, mcp.Config{Version: version(), Open: p.openForModel, Settings: given.resolve})
		})
	}
	return cmd
}

// openForModel returns a client of the run that a spawn would join or make.
func (p *program) openForModel() (*client.Client, error) {
	c, err := p.joinOrCreate()
	if err != nil {
		return nil, err
	}
	c.Attended = false
	return c, nil
}

func (p *program) acpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Be an editor's agent, over the Agent Client Protocol",
		Long: `Serve the Agent Client Protocol on stdin and stdout. Each session of the editor
is a run in its folder, and its id is the run's. Cancelling a prompt is a Stop.`,
		Example: `  acpx --agent "harness acp" exec "fix the failing tests"
  acpx --agent "harness acp --approve ask" exec "tidy the build"`,
		Args: arguments(0, 0),
	}
	given := addSettings(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if p.runName != "" {
			return usage("acp takes no --run: the editor opens a run by loading it as a session")
		}
		state, err := home.Dir(os.Getenv)
		if err != nil {
			return err
		}
		return serve(given, func(ctx context.Context) error {
			acp.Serve(ctx, acp.Config{Version: version(), Home: state, Environ: os.Environ(), Settings: given.resolve, Note: note}, os.Stdin, os.Stdout)
			return nil
		})
	}
	return cmd
}

// serve runs a server, if the settings can be used, until its client leaves or a signal comes.
func serve(given *choices, server func(context.Context) error) error {
	if _, err := given.resolve(true); err != nil {
		return err
	}
	ctx, release := guard(nil)
	defer release()
	err := server(ctx)
	return cmp.Or(context.Cause(ctx), err)
}
