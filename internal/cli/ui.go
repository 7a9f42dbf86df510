package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/tui"
	"github.com/harness/harness/internal/wire"
)

// addUI makes the bare command open the terminal UI, where there is a terminal.
func (p *program) addUI(root *cobra.Command) {
	given := addSettings(root)
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if p.json || !isTerminal(os.Stdin) || !redraws(os.Stdout) {
			return cmd.Help()
		}
		return p.ui(given)
	}
}

func (p *program) ui(given *choices) error {
	c, err := p.attachOrCreate()
	if err != nil {
		return err
	}
	c.Attended = true
	config := tui.Config{
		Client: c, Colour: colours(os.Stdout),
		Describe: func(a core.Approval) (string, error) { return transcript.DescribeApproval(c.Run, a) },
	}
	if config.Settings, err = given.resolve(!c.Run.Exists()); err != nil {
		return err
	}
	// Ctrl-C is a key in the UI; this is for a SIGINT from elsewhere. The
	// screen shows whether it took effect.
	ctx, release := guard(func(ctx context.Context) {
		_, _ = ask(ctx, c, wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbStop}, nil)
	})
	farewell, err := tui.Run(ctx, config)
	release()
	fmt.Fprint(os.Stderr, farewell)
	if ctx.Err() != nil {
		return &exitError{status: statusOf(context.Cause(ctx))}
	}
	return err
}

// attachOrCreate returns a client of the run that --run names, or of the newest
// if that is going. Otherwise the run is one that a first message will make.
func (p *program) attachOrCreate() (*client.Client, error) {
	project, err := enclosingProject()
	if err != nil {
		return nil, err
	}
	if p.runName != "" {
		if run, err := resolvePrefix(project, p.runName, isGeneratedID); err != nil || run.Exists() {
			return newClient(run), err
		}
	} else if c, err := newest(project, toRead); !errors.Is(err, errNoRun) && (err != nil || c.Listening()) {
		return c, err
	}
	project, err = workingProject()
	if err != nil {
		return nil, err
	}
	run, err := p.named(project)
	return newClient(run), err
}
