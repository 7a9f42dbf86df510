package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/cleanup"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/plain"
)

// removalResult is one run's element of rm --json.
type removalResult struct {
	Run     string          `json:"run"`
	Project string          `json:"project"`
	Removal cleanup.Removal `json:",embed"`
	Error   string          `json:"error,omitzero"`
}

func (p *program) rmCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "rm RUN...",
		Short: "Delete runs, and free their disk",
		Long: `Delete runs with their histories, forks and undo points. The project's files stay.
A run that is working or has unmerged work is refused, unless --force is given.

RUN is an id from "harness runs" or "harness runs --all", or a run's directory.`,
		Example: `  harness rm 20270108-114515-k3xq
  harness rm --force nightly    stop it, and delete its unmerged work too`,
		Args: arguments(1, unlimited),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			completions, directive := p.completeRuns(cmd, args, typed)
			return slices.DeleteFunc(completions, func(completion cobra.Completion) bool {
				id, _, _ := strings.Cut(completion, "\t")
				return slices.Contains(args, id)
			}), directive
		},
		RunE: func(_ *cobra.Command, args []string) error { return p.removeRuns(args, force) },
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "stop a run that is working, and delete unmerged work")
	return cmd
}

func (p *program) removeRuns(names []string, force bool) error {
	if p.runName != "" {
		return usage("rm takes runs as arguments, not with --run")
	}
	// A name that matches no run deletes nothing, since it may be a typing error.
	var runs []home.Run
	for _, name := range names {
		run, err := findRunInAnyProject(name)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(runs, func(other home.Run) bool { return other.Dir() == run.Dir() }) {
			runs = append(runs, run)
		}
	}
	owner.ReleaseReserveForCleanup(runs[0].Project.Home)
	ctx, release := guard(nil)
	defer release()
	results, lastRemoved := make([]removalResult, len(runs)), map[string]int{}
	for i, run := range runs {
		removal, err := cleanup.RemoveRun(ctx, newClient(run), force)
		results[i] = removalResult{Run: run.ID, Project: run.Project.Path, Removal: removal}
		if err != nil {
			results[i].Error = err.Error()
		}
		if removal.Removed {
			lastRemoved[run.Project.Dir()] = i
		}
	}
	for _, i := range lastRemoved {
		shared, err := cleanup.CollectProject(ctx, runs[i].Project)
		if results[i].Removal.Bytes += shared.Bytes; err != nil {
			note("the snapshots that only run %s needed are left to a later gc: %v", runs[i].ID, err)
		}
	}
	var text strings.Builder
	var failure error
	for _, r := range results {
		if r.Error != "" {
			note("remove run %s: %s", r.Run, r.Error)
			failure = &exitError{status: exitFailed}
		}
		if r.Removal.Warning != "" {
			note("run %s: %s", r.Run, r.Removal.Warning)
		}
		if r.Removal.Removed {
			fmt.Fprintf(&text, "Removed run %s, and freed %s.\n", plain.Line(r.Run, boundless), formatBytes(r.Removal.Bytes))
		}
	}
	return cmp.Or(p.print(results, text.String()), failure)
}

// hasDirectory reports whether run has a directory, as a run with a lost journal does.
func hasDirectory(run home.Run) bool {
	info, err := os.Lstat(run.Dir())
	return err == nil && info.IsDir()
}

// findRunInAnyProject resolves name to a run's directory, else a run of the
// enclosing project, else a run elsewhere. A chosen name such as "nightly" may
// recur in many projects, so elsewhere it matches only where the project is absent.
func findRunInAnyProject(name string) (home.Run, error) {
	isPath := strings.Contains(name, "/")
	if project, err := enclosingProject(); err == nil && !isPath {
		if run, err := project.Run(name); err == nil && hasDirectory(run) {
			return run, nil
		}
		if run, err := findOrNameRun(project, name); err != nil || run.Exists() {
			return run, err
		}
	}
	projects, err := listProjects(true)
	if err != nil {
		return home.Run{}, err
	}
	var matches []home.Run
	for _, project := range projects {
		run, err := project.Run(filepath.Base(name))
		if err != nil || !hasDirectory(run) {
			continue
		}
		if isPath && isSameFile(name, run.Dir()) || !isPath && (isGeneratedID(name) || !project.IsPresent()) {
			matches = append(matches, run)
		}
	}
	switch len(matches) {
	case 0:
		return home.Run{}, fmt.Errorf("there is no run %.200q here; see: harness runs --all", name)
	case 1:
		return matches[0], nil
	}
	var directories []string
	for _, run := range matches {
		directories = append(directories, run.Dir())
	}
	return home.Run{}, usage("%d projects have a run named %s, so give its directory: %q", len(matches), name, directories)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
