package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/demo"
)

// version is what the Go toolchain recorded: a tag, or else a commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (p *program) versionCommand() *cobra.Command {
	type build struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  harness version",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			b := build{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return p.print(b, fmt.Sprintf("harness %s %s %s", b.Version, b.Go, b.Platform))
		},
	}
}

func (p *program) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Fix three bugs in a scratch project, through a kill -9",
		Long: `Run the real thing in a scratch project, on a scripted model: three children fix
a bug each, the owner is killed and resumed, and their work is merged. It needs
no key and no network, and touches nothing of yours.`,
		Example: "  harness demo\n  harness demo --keep",
		Args:    arguments(0, 0),
	}
	keep := cmd.Flags().Bool("keep", false, "keep the scratch folder, to look around in")
	cmd.RunE = func(*cobra.Command, []string) error {
		story := io.Writer(os.Stdout)
		if p.json {
			story = os.Stderr
		}
		ctx, release := guard(nil)
		result, err := demo.Run(ctx, story, *keep)
		release()
		if ctx.Err() != nil {
			return &exitError{status: statusOf(context.Cause(ctx))}
		}
		if err != nil {
			return fmt.Errorf("the demo failed: %w", err)
		}
		return p.print(result, "")
	}
	return cmd
}
