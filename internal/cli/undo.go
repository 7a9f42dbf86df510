package cli

import (
	"bufio"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

func (p *program) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Reverse what the root changed in a turn",
		Long: `Reverse what the root's writes, edits, merges and commands changed in a turn, and
tell the model. What you or another run changed stays. It covers ignored files
too, apart from large directories, and a destroyed .git, branch, tag or stash.
A second undo goes one turn further back, and redo reverses the last undo.

On a terminal it asks first if it would remove a file that only timing attributes
to the agent: one that appeared while a command of the root was running.`,
		Example: "  harness undo --dry-run\n  harness undo\n  harness undo --turn 2",
		Args:    arguments(0, 0),
	}
	turn := cmd.Flags().Int("turn", 0, "reverse turn `N` (default: the latest that is not undone)")
	isDryRun := cmd.Flags().Bool("dry-run", false, "list what would change, and change nothing")
	isConfirmed := cmd.Flags().BoolP("yes", "y", false, "do not ask before removing files")
	cmd.RunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("turn") && *turn < 1 {
			return usage("--turn counts from 1")
		}
		c, err := p.open(toChange)
		if err != nil {
			return err
		}
		if *isDryRun {
			return p.printUndoPreview(c, *turn)
		}
		if c.Attended && !*isConfirmed {
			if *turn, err = confirmUndo(c, *turn); err != nil {
				return err
			}
		}
		return p.moveIn(c, core.Root, core.Order{Op: core.Undo, Turn: *turn})
	}
	return cmd
}

func (p *program) redoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "redo",
		Short:   "Reverse the last undo",
		Long:    "Reverse the last undo that is still in force, and tell the model. Later edits are\nkept, and so is whatever that undo restored of git's own data.",
		Example: "  harness undo; harness redo",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return p.move(core.Root, core.Order{Op: core.Redo}) },
	}
}

// previewUndo returns what an undo of turn would do. A conflict is a Refused report, not an error.
func previewUndo(c *client.Client, turn int) (report workspace.Report, err error) {
	defer explainWait(c, core.Root)()
	resp, err := do(c, wire.Request{Op: wire.Move, Agent: core.Root, Order: core.Order{Op: core.PreviewUndo, Turn: turn}}, nil)
	if err != nil && resp.Code != core.Conflict {
		return report, err
	}
	err = json.Unmarshal([]byte(resp.Text), &report)
	return report, err
}

// undoPreview is what undo --dry-run --json prints.
type undoPreview struct {
	Run    string           `json:"run"`
	Report workspace.Report `json:",embed"`
}

func (p *program) printUndoPreview(c *client.Client, turn int) error {
	report, err := previewUndo(c, turn)
	if err != nil {
		return err
	}
	if report.Refused {
		err = conflict(core.Root, core.Undo)
	}
	return cmp.Or(p.print(undoPreview{c.Run.ID, report}, report.DescribePreview(math.MaxInt)), err)
}

// confirmUndo asks the user before an undo of turn removes files that only
// timing attributes to the agent. It returns the turn that was previewed.
func confirmUndo(c *client.Client, turn int) (int, error) {
	report, err := previewUndo(c, turn)
	if err != nil || len(report.ByTiming) == 0 {
		return report.Turn, err
	}
	fmt.Fprintf(os.Stderr, "%s\nRemove them? harness redo would bring them back. [y/N] ", report.DescribeTimedRemovals(math.MaxInt))
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return 0, exit(exitFailed, "nothing was changed")
	}
	return report.Turn, nil
}
