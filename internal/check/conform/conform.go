// Package conform runs end-to-end scenarios against any built harness. They use
// its commands, files and exit statuses and a strict model server, and rely on
// no wording but "outcome unknown" and "not run".
package conform

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/check/audit"
	"github.com/harness/harness/internal/modeltest/stage"
)

type scenario struct {
	name string
	play func(*stage.Stage)
}

func scenarios() []scenario {
	return slices.Concat(turns(), children(), files(), controls(), histories())
}

// Run plays the scenarios that opts selects, side by side. If the binary was
// built from this module, each run's journal is audited too. A violation is named
// after the first scenario that failed.
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	chosen := slices.DeleteFunc(scenarios(), func(s scenario) bool { return !opts.Selects(s.name) })
	if len(chosen) == 0 || len(chosen) < len(opts.Only) {
		return fmt.Errorf("conform does not have all of the scenarios %q", opts.Only)
	}
	bin, remove, err := stage.Binary(opts.Bin)
	if err != nil {
		return err
	}
	defer remove()
	info, err := buildinfo.ReadFile(bin)
	ours := err == nil && info.Main.Path == check.Module
	failures := playAll(ctx, bin, chosen, ours)
	if err := ctx.Err(); err != nil {
		return err
	}
	return report(out, chosen, failures, ours)
}

func playAll(ctx context.Context, bin string, chosen []scenario, audited bool) []error {
	failures := make([]error, len(chosen))
	seats := make(chan struct{}, 4*runtime.GOMAXPROCS(0))
	var all sync.WaitGroup
	for i, sc := range chosen {
		if seats <- struct{}{}; ctx.Err() != nil {
			break
		}
		all.Go(func() {
			defer func() { <-seats }()
			failures[i] = stage.Play(bin, func(s *stage.Stage) {
				if sc.play(s); audited {
					s.Must(audit.Run(io.Discard, s.Folder()))
				}
			})
		})
	}
	all.Wait()
	return failures
}

func report(out io.Writer, chosen []scenario, failures []error, audited bool) error {
	var failed, details []string
	for i, sc := range chosen {
		verdict := "ok"
		if failures[i] != nil {
			verdict, failed, details = "FAILED", append(failed, sc.name), append(details, fmt.Sprintf("%s: %v", sc.name, failures[i]))
		}
		fmt.Fprintf(out, "%-28s %s\n", sc.name, verdict)
	}
	journals := "each with its journal audited"
	if !audited {
		journals = "with no audit, since the binary is not built from this module"
	}
	fmt.Fprintf(out, "conform: %d of %d scenarios pass, %s\n", len(chosen)-len(failed), len(chosen), journals)
	if len(failed) > 0 {
		return &check.Violation{Invariant: failed[0], Detail: "\n" + strings.Join(details, "\n\n")}
	}
	return nil
}

// run is the command line that starts the root. It works with no sandbox too.
func run(flags ...string) []string {
	return slices.Concat([]string{"run", "--approve", "all"}, flags, []string{stage.Task("root")})
}

// spawn has a client start a child.
func spawn(s *stage.Stage, name string) {
	s.Equal("what spawn prints", s.Exits(0, "spawn", "--approve", "all", "--name", name, stage.Task(name)).Stdout, name+"\n")
}
