// Package command is the command line of checker.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/check/audit"
	"github.com/harness/harness/internal/check/explore"
	"github.com/harness/harness/internal/modeltest/stage"
)

// Main carries out a command, and returns the exit status: 1 for a violation or
// a check that could not be made, and 2 for a mistake in the command line.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	understood := false
	root := newRoot(stdout)
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if v, violated := errors.AsType[*check.Violation](err); violated {
		err = v
	}
	fmt.Fprintln(stderr, "checker:", err)
	if !understood {
		return 2
	}
	return 1
}

func newRoot(out io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use: "checker", Short: "Check the promises of harness, on its production code",
		Example:       "  checker all\n  checker explore --only wait-any\n  checker audit \"$(harness path)\"",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(out)
	root.CompletionOptions.DisableDefaultCmd = true
	var opts check.Options
	root.PersistentFlags().BoolVar(&opts.Deep, "deep", false, "go past the bounds that CI uses")
	for _, k := range kinds() {
		cmd := &cobra.Command{
			Use: k.name, Short: k.short, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return k.run(cmd.Context(), out, opts) },
		}
		cmd.Flags().StringSliceVar(&opts.Only, "only", nil, "run only these `scenarios`")
		cmd.Flags().StringSliceVar(&opts.Off, "off", nil, "switch these `invariants` off")
		if k.takesBin {
			cmd.Flags().StringVar(&opts.Bin, "bin", "", "the harness at this `path` (default: built from the source)")
		}
		if k.addFlags != nil {
			k.addFlags(cmd)
		}
		root.AddCommand(cmd)
	}
	root.AddCommand(&cobra.Command{
		Use: "all", Short: "Run every check that CI needs", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runAll(cmd.Context(), out, opts) },
	}, &cobra.Command{
		Use: "audit RUN_FOLDER", Short: "Check a real run's journal against the rules", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return audit.Run(out, args[0]) },
	}, &cobra.Command{
		Use: "replay FILE", Short: "Tell a counterexample, step by step", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return explore.Replay(out, args[0]) },
	})
	return root
}

func runAll(ctx context.Context, out io.Writer, opts check.Options) error {
	whole := startClock()
	bin, remove, err := stage.Binary("")
	if err != nil {
		return err
	}
	defer remove()
	opts.Bin = bin
	for _, k := range kinds() {
		one := startClock()
		fmt.Fprintf(out, "== %s\n", k.name)
		if err := k.run(ctx, out, opts); err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		fmt.Fprintf(out, "== %s passed in %v\n\n", k.name, one)
	}
	fmt.Fprintf(out, "All %d checks passed in %v.\n", len(kinds()), whole)
	return nil
}

// clock measures processor time too, which says more on a busy machine.
type clock struct {
	wall time.Time
	cpu  time.Duration
}

func startClock() clock {
	c := clock{wall: time.Now()}
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var used syscall.Rusage
		_ = syscall.Getrusage(who, &used) // it fails only for another who
		c.cpu += time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	return c
}

// String gives the time since the clock started.
func (c clock) String() string {
	now := startClock()
	return fmt.Sprintf("%.1f s (%.1f s of CPU)", now.wall.Sub(c.wall).Seconds(), (now.cpu - c.cpu).Seconds())
}
