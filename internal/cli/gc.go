package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/cleanup"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/workspace"
)

// gcResult is one run's element of gc --json. A project's first element also
// counts the layers that its runs shared; Run is empty if it has no run.
type gcResult struct {
	Run       string              `json:"run"`
	Project   string              `json:"project"`
	Collected workspace.Collected `json:",embed"`
}

func (p *program) gcCommand() *cobra.Command {
	var all, allProjects bool
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free the disk that forks, snapshots and temporary files take",
		Long: `Free discarded forks, expired undo points, and snapshots that nothing needs. In
settled runs other than the newest, also free temporary files, and the forks that
have nothing unmerged; those children can then work no more. Unmerged work,
journals and histories always stay: "harness rm" deletes a whole run.`,
		Example: `  harness gc
  harness gc --all             the newest run too
  harness gc --all-projects    every project, also those that were moved or deleted`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return p.gc(all, allProjects) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "take the newest run as over too")
	cmd.Flags().BoolVar(&allProjects, "all-projects", false, "collect every project that has state, not only this one")
	return cmd
}

// listProjects returns every project that has state if all is set, and otherwise the enclosing one.
func listProjects(all bool) ([]home.Project, error) {
	if !all {
		project, err := enclosingProject()
		return []home.Project{project}, err
	}
	stateDirectory, err := home.Dir(os.Getenv)
	if err != nil {
		return nil, err
	}
	return home.Projects(stateDirectory)
}

func formatBytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func formatProjectPath(project home.Project) string {
	return cmp.Or(plain.Line(project.Path, boundless), "(path unknown)")
}

func (p *program) gc(all, allProjects bool) error {
	if p.runName != "" {
		if allProjects {
			return usage("give --run or --all-projects, not both")
		}
		if _, err := p.open(toRead); err != nil {
			return err
		}
	}
	projects, err := listProjects(allProjects)
	if err != nil {
		return err
	}
	ctx, release := guard(nil)
	defer release()
	var results []gcResult
	var text strings.Builder
	var total int64
	for _, project := range projects {
		projectResults, projectErr := p.collectProject(ctx, project, all)
		if projectErr != nil && allProjects {
			projectErr = fmt.Errorf("%s: %w", formatProjectPath(project), projectErr)
		}
		results, err = append(results, projectResults...), errors.Join(err, projectErr)
		for _, r := range projectResults {
			total += r.Collected.Bytes
			if r.Run == "" || len(r.Collected.Forks)+len(r.Collected.Kept)+r.Collected.Layers+r.Collected.Expired == 0 && r.Collected.Bytes < 1<<20 {
				continue
			}
			if text.WriteString("Run " + plain.Line(r.Run, boundless)); allProjects {
				text.WriteString(" of " + formatProjectPath(project))
			}
			fmt.Fprintf(&text, ": %v\n", r.Collected)
		}
	}
	fmt.Fprintf(&text, "Freed %s in all.", formatBytes(total))
	return errors.Join(p.print(results, text.String()), err)
}

// collectProject collects each run, and then the shared layers once.
func (p *program) collectProject(ctx context.Context, project home.Project, all bool) (results []gcResult, err error) {
	owner.ReleaseReserveForCleanup(project.Home)
	runs, err := project.Runs()
	if err != nil {
		return nil, err
	}
	for i, run := range runs {
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		if p.runName != "" && run.ID != p.runName {
			continue
		}
		collected, runErr := cleanup.CollectRun(ctx, newClient(run), all || i > 0)
		if results = append(results, gcResult{run.ID, project.Path, collected}); runErr != nil {
			err = errors.Join(err, fmt.Errorf("run %s: %w", run.ID, runErr))
		}
	}
	shared, sharedErr := cleanup.CollectProject(ctx, project)
	if len(results) == 0 && shared.Bytes > 0 {
		results = []gcResult{{Project: project.Path}}
	}
	if len(results) > 0 {
		results[0].Collected.Add(shared)
	}
	return results, errors.Join(err, sharedErr)
}
