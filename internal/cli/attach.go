package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/cleanup"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/plain"
)

// attachResult is what attach prints with --json.
type attachResult struct {
	Project string   `json:"project"`
	From    string   `json:"from"`
	Runs    []string `json:"runs"`
}

func (p *program) attachCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "attach OLD_PATH|RUN",
		Short: "Move a project's runs here, after it was copied or restored",
		Long: `Move every run of the project that was at OLD_PATH, or that has the run RUN, to
the project in this directory. A project that is renamed within its filesystem
keeps its runs by itself; one that is moved to another, or cloned again, needs
this. Trust does not move, but each run keeps the settings that it started with.`,
		Example: "  harness runs --all\n  harness attach /old/disk/my-project",
		Args:    arguments(1, 1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, typed string) (paths []cobra.Completion, _ cobra.ShellCompDirective) {
			for _, project := range listAbsentProjects() {
				if len(args) == 0 && strings.HasPrefix(project.Path, typed) && formatProjectPath(project) == project.Path {
					paths = append(paths, project.Path)
				}
			}
			return paths, noFiles
		},
		RunE: func(_ *cobra.Command, args []string) error { return p.attach(args[0], force) },
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "take the runs even from a project whose directory still exists")
	return cmd
}

func hasRuns(project home.Project) bool {
	runs, _ := project.Runs()
	return len(runs) > 0
}

// listAbsentProjects returns the projects that have runs and are no longer at
// their paths. It is for hints, and returns none after an error.
func listAbsentProjects() []home.Project {
	projects, _ := listProjects(true)
	return slices.DeleteFunc(projects, func(project home.Project) bool { return project.IsPresent() || !hasRuns(project) })
}

// formatAttachHint returns advice for a working directory without runs, or "" if no project is absent.
func formatAttachHint() string {
	current, err := workingProject()
	absent := listAbsentProjects()
	if err != nil || len(absent) == 0 || hasRuns(current.Enclosing()) {
		return ""
	}
	for _, project := range absent {
		if filepath.Base(project.Path) == filepath.Base(current.Path) {
			return fmt.Sprintf("a directory that was at %q has runs; if this is that project, take them with: harness attach %[1]q", project.Path)
		}
	}
	return "if this project was moved here from another filesystem, see: harness runs --all"
}

// findAttachSource returns the project other than target that name identifies.
func findAttachSource(name string, target home.Project) (home.Project, error) {
	projects, err := listProjects(true)
	if err != nil {
		return home.Project{}, err
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return home.Project{}, err
	}
	if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(parent, filepath.Base(path))
	}
	projects = slices.DeleteFunc(projects, func(project home.Project) bool {
		run, err := project.Run(filepath.Base(name))
		namesRun := err == nil && hasDirectory(run) && (name == run.ID || isSameFile(name, run.Dir()))
		return project.Dir() == target.Dir() || !namesRun && project.Path != path || !hasRuns(project)
	})
	switch len(projects) {
	case 0:
		return home.Project{}, fmt.Errorf("no other project has the path or the run %.200q; see: harness runs --all", name)
	case 1:
		return projects[0], nil
	default:
		return home.Project{}, usage("%.200q matches %d projects, so give the id or the directory of a run that only one has; see: harness runs --all --json", name, len(projects))
	}
}

func (p *program) attach(name string, force bool) error {
	if name == "" || p.runName != "" {
		return usage("attach takes a project's old path, or one of its runs, as its argument")
	}
	target, err := workingProject()
	if err != nil {
		return err
	}
	source, err := findAttachSource(name, target)
	if err != nil {
		return err
	}
	if source.IsPresent() && !force {
		return fmt.Errorf("the project at %q still exists; --force takes its runs anyway", source.Path)
	}
	ctx, release := guard(nil)
	defer release()
	runIDs, err := cleanup.AttachRuns(ctx, source, target)
	if err != nil {
		return fmt.Errorf("attach the runs of %q: %w", source.Path, err)
	}
	return p.print(attachResult{target.Path, source.Path, runIDs},
		fmt.Sprintf("Attached the runs of %s: %s", formatProjectPath(source), plain.Line(strings.Join(runIDs, ", "), boundless)))
}
