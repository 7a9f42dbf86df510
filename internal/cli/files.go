package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/wire"
)

func (p *program) fileCommands() []*cobra.Command {
	return []*cobra.Command{
		p.diffCommand(), p.mergeCommand(), p.discardCommand(), p.syncCommand(), p.execCommand(), p.undoCommand(), p.redoCommand(),
	}
}

func (p *program) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff AGENT",
		Short: "Print an agent's changes as a patch",
		Long: `Print what a child has changed and is not yet merged, as a patch that "git apply"
takes. For root, print its own changes to the project.`,
		Example: `  harness diff docs
  harness diff docs | git apply --stat
  harness diff root`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeAgent,
		RunE:              func(_ *cobra.Command, args []string) error { return p.diff(agentOf(args)) },
	}
}

// patch is what diff --json prints. JSON has no room for other encodings.
type patch struct {
	Agent  core.AgentID `json:"agent"`
	Text   *string      `json:"patch,omitzero"`
	Base64 []byte       `json:"patch_base64,omitzero"`
}

// diff holds the patch back until it is whole: a pager would otherwise keep the
// run locked, and half a patch would apply.
func (p *program) diff(agent core.AgentID) error {
	c, err := p.open(toRead)
	if err != nil {
		return err
	}
	var whole strings.Builder
	if _, err := do(c, wire.Request{Op: wire.Diff, Agent: agent, Redact: isTerminal(os.Stdout)}, func(u wire.Update) { whole.Write(u.Data) }); err != nil {
		return err
	}
	switch text := whole.String(); {
	case !p.json:
		return newOutput().text(text).flush()
	case utf8.ValidString(text):
		return newOutput().json(patch{Agent: agent, Text: &text}).flush()
	default:
		return newOutput().json(patch{Agent: agent, Base64: []byte(text)}).flush()
	}
}

func (p *program) mergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge AGENT",
		Short: "Bring a settled child's changes into its parent's files",
		Long: `Bring a settled child's changes into its parent's files, which for a child of the
root are the project's. It is all or nothing: on a conflict it lists the paths,
changes nothing, and exits with 5. Your index, HEAD and stash are left alone.`,
		Example: `  harness merge docs
  harness merge docs --undo
  harness merge docs --branch agent/docs`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeAgent,
	}
	markers := cmd.Flags().Bool("markers", false, "on a conflict, merge anyway and write conflict markers")
	undo := cmd.Flags().Bool("undo", false, "take back its latest merge")
	branch := cmd.Flags().String("branch", "", "put the changes on a new git branch with this `NAME`, and leave the files alone")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		order, toBranch := core.Order{Op: core.Merge, Markers: *markers}, cmd.Flags().Changed("branch")
		switch {
		case *markers && *undo || toBranch && (*markers || *undo):
			return usage("give only one of --markers, --undo and --branch")
		case toBranch && *branch == "":
			return usage("--branch needs a name")
		case toBranch:
			order = core.Order{Op: core.Branch, Branch: *branch}
		case *undo:
			order = core.Order{Op: core.Unmerge}
		}
		return p.move(agentOf(args), order)
	}
	return cmd
}

func (p *program) discardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "discard AGENT",
		Short:             "Drop a settled child's changes",
		Long:              "Drop a settled child's changes, and archive it. Until \"harness gc\", --undo brings\nthe changes back.",
		Example:           "  harness discard docs\n  harness discard docs --undo",
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeAgent,
	}
	undo := cmd.Flags().Bool("undo", false, "bring discarded changes back")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *undo {
			return p.move(agentOf(args), core.Order{Op: core.Restore})
		}
		return p.move(agentOf(args), core.Order{Op: core.Discard})
	}
	return cmd
}

func (p *program) syncCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "sync AGENT",
		Short:             "Bring the parent's current files into a settled child",
		Long:              "Bring the parent's current files into a settled child. Conflicts get markers in\nthe child's files, for the child to resolve.",
		Example:           "  harness sync docs; harness send docs \"resolve the conflict markers\"",
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeAgent,
		RunE: func(_ *cobra.Command, args []string) error {
			return p.move(agentOf(args), core.Order{Op: core.Sync})
		},
	}
}

// move prints the report on a change to files, that of a conflict too.
func (p *program) move(agent core.AgentID, order core.Order) error {
	c, err := p.open(toChange)
	if err != nil {
		return err
	}
	return p.moveIn(c, agent, order)
}

// moveIn is move in the run of c.
func (p *program) moveIn(c *client.Client, agent core.AgentID, order core.Order) error {
	req := wire.Request{Op: wire.Move, Agent: agent, Order: order}
	parent, _ := agent.Split()
	answered := explainWait(c, cmp.Or(parent, core.Root))
	resp, err := do(c, req, nil)
	answered()
	if resp.Code == core.Conflict {
		err = conflict(agent, order.Op)
	} else if err != nil {
		return err
	}
	r := receiptOf(c, req, resp)
	r.Text = resp.Text
	return cmp.Or(p.print(r, r.Text), err)
}

func conflict(agent core.AgentID, op core.TransferOp) error {
	if op == core.Merge {
		return exit(exitConflict, "%s conflicts with its parent's files; resolve that there with --markers, or in the fork with: harness sync %[1]s", agent)
	}
	return exit(exitConflict, "that conflicts with other edits, so nothing was changed")
}

func (p *program) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec AGENT -- COMMAND [ARGUMENT...]",
		Short: "Run a command in an agent's fork",
		Long: `Run a command in an agent's fork and sandbox, with no shell. Input, output and
exit status are the command's own. What it changes becomes part of the agent's work.`,
		Example: `  harness exec docs -- go test ./...
  harness exec docs -- bash -c 'git status --short | wc -l'`,
		Args:              arguments(2, unlimited),
		ValidArgsFunction: p.completeAgent,
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() > 1 {
			return arguments(0, 1)(cmd, args)
		}
		return p.exec(agentOf(args), args[1:])
	}
	return cmd
}

func (p *program) exec(agent core.AgentID, argv []string) error {
	c, err := p.open(toChange)
	if err != nil {
		return err
	}
	before, err := viewOf(c, agent)
	if err != nil {
		return err
	}
	if before.Doing == tool.Bash {
		defer explainWait(c, agent)()
	}
	resp, err := do(c, wire.Request{
		Op: wire.Move, Agent: agent, Order: core.Order{Op: core.Lend},
		Argv: argv, Stdio: []*os.File{os.Stdin, os.Stdout, os.Stderr},
	}, nil)
	if err != nil {
		return err
	}
	// The command unsettles an idle agent until its files are saved, and a merge
	// straight after it would be refused.
	if after, err := viewOf(c, agent); err == nil && before.Settled && !after.Settled && after.Inputs == before.Inputs {
		if _, err := c.Do(context.Background(), wire.Request{Op: wire.Wait, Agents: []core.AgentID{agent}}, nil); err != nil {
			return err
		}
	}
	if resp.Exit != 0 {
		return &exitError{status: resp.Exit}
	}
	return nil
}
