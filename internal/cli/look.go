package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

func (p *program) lsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   "Show the tree of agents, with state and tokens",
		Long:    "Show the tree of agents: name, state, tokens used, and what each is doing. Calls\nthat wait for approval follow, in full.",
		Example: "  harness ls\n  harness ls --json | jq -r '.[] | select(.settled) | .agent'",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return p.ls() },
	}
}

func (p *program) ls() error {
	c, err := p.open(toRead)
	if err != nil {
		return err
	}
	views, err := list(c)
	if err != nil {
		return err
	}
	if p.json {
		statuses := make([]volume.Status, len(views))
		for i, v := range views {
			statuses[i] = volume.StatusOf(v)
		}
		return newOutput().json(statuses).flush()
	}
	if err := p.printTree(c.Run, views); err != nil {
		return err
	}
	if stranded(c.Run, views) {
		note("%s", p.aim("nothing is running: the work is unfinished and the run has no owner; go on with: harness resume"))
	}
	return nil
}

func (p *program) printTree(run home.Run, views []core.View) error {
	for i, v := range views {
		views[i].Reason = p.aim(v.Reason)
	}
	var tree transcript.Tree
	tree.Update(wire.Update{Views: views})
	columns, _ := size(os.Stdout)
	out, colour := newOutput(), colours(os.Stdout)
	for _, line := range tree.Lines(columns, len(views)) {
		fmt.Fprintln(out.buffer, paint(line, colour))
	}
	for _, v := range views {
		if v.Approval.N == 0 {
			continue
		}
		text, err := transcript.DescribeApproval(run, v.Approval)
		if err != nil {
			return cmp.Or(out.flush(), err)
		}
		out.text("\n" + text).lines(p.aim(howToAnswer(v.Approval)))
	}
	return out.flush()
}

// stranded reports whether a run has work that only lacks an owner.
func stranded(run home.Run, views []core.View) bool {
	pause := slices.ContainsFunc(views, func(v core.View) bool { return v.State == core.StatusPaused && !v.Settled })
	return len(views) > 0 && !views[0].Settled && !pause && !run.Owned()
}

func (p *program) runsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List the project's runs, newest first",
		Example: "  harness runs\n  harness runs --all    every project's, with disk use\n  harness runs --json | jq -r '.[0].run'",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return p.runs(all) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "list every project's runs with their disk use, also where the project has moved or gone")
	return cmd
}

// summary is an element of runs --json.
type summary struct {
	Run     string     `json:"run"`
	Path    string     `json:"path"`
	Created time.Time  `json:"created"`
	State   string     `json:"state"`
	Owned   bool       `json:"owned"`
	Agents  int        `json:"agents"`
	Usage   core.Usage `json:"usage"`
	Prompt  string     `json:"prompt"` // its start, on one line
	Error   string     `json:"error,omitzero"`

	Storage *storageSummary `json:",embed"` // with --all
}

// storageSummary is what runs --all adds to a run's summary.
type storageSummary struct {
	Project        string `json:"project"`
	ProjectMissing bool   `json:"project_missing"`
	Bytes          int64  `json:"bytes"`
	SharedBytes    int64  `json:"shared_bytes"` // of the project, so the same in each of its runs
}

func (p *program) runs(all bool) error {
	projects, err := listProjects(all)
	if err != nil {
		return err
	}
	var summaries []summary
	var tables []string
	for _, project := range projects {
		runs, listErr := project.Runs()
		if err = errors.Join(err, listErr); p.runName != "" {
			selected, findErr := findRun(project, p.runName)
			if findErr != nil && !errors.Is(findErr, errNoRun) {
				return findErr
			}
			runs = slices.DeleteFunc(runs, func(run home.Run) bool { return run.ID != selected.ID })
		}
		if len(runs) > 0 {
			rows := summariseRuns(runs, all)
			summaries, tables = append(summaries, rows...), append(tables, formatRunTable(project, rows))
		}
	}
	if len(summaries) == 0 && !all {
		if hint := formatAttachHint(); hint != "" {
			note("%s", hint)
		}
	}
	return errors.Join(p.print(summaries, strings.Join(tables, "\n")), err)
}

// summariseRuns describes runs, which are of one project.
func summariseRuns(runs []home.Run, withStorage bool) (summaries []summary) {
	var diskUsage home.DiskUsage
	var storage storageSummary
	if project := runs[0].Project; withStorage {
		storage = storageSummary{Project: project.Path, ProjectMissing: !project.IsPresent(), SharedBytes: diskUsage.Measure(project.Shared())}
	}
	for _, run := range runs {
		s := summarise(run)
		if withStorage {
			storage.Bytes = diskUsage.Measure(run.Dir())
			s.Storage = new(storage)
		}
		summaries = append(summaries, s)
	}
	return summaries
}

func formatRunTable(project home.Project, summaries []summary) string {
	var text strings.Builder
	diskColumn := ""
	if storage := summaries[0].Storage; storage != nil {
		if text.WriteString(formatProjectPath(project)); storage.ProjectMissing {
			text.WriteString(" (moved or deleted)")
		}
		fmt.Fprintf(&text, ": %s of shared snapshots\n", formatBytes(storage.SharedBytes))
		diskColumn = "DISK\t"
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "RUN\tSTARTED\tSTATE\tAGENTS\tTOKENS\t%sPROMPT\n", diskColumn)
	for _, s := range summaries {
		if s.Storage != nil {
			diskColumn = formatBytes(s.Storage.Bytes) + "\t"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s%s\n", plain.Line(s.Run, 80), s.Created.Format("Jan _2 15:04"), s.State, s.Agents,
			transcript.Tokens(s.Usage.Total()), diskColumn, cmp.Or(plain.Line(s.Error, 1000), plain.Line(s.Prompt, 40), "-"))
	}
	_ = table.Flush() // a strings.Builder does not fail
	return text.String()
}

func summarise(run home.Run) summary {
	s := summary{Run: run.ID, Path: run.Dir(), Created: run.Created(), Owned: run.Owned(), State: "idle"}
	views, err := list(newClient(run))
	switch {
	case err != nil:
		s.State, s.Error = "unreadable", err.Error()
	case stranded(run, views):
		s.State = "unfinished"
	case len(views) > 0:
		s.State, _ = transcript.State(views[0])
		if !s.Owned && !views[0].Settled && views[0].State == core.StatusRunning {
			s.State = string(core.StatusPaused) // somewhere below the root
		}
	}
	for _, v := range views {
		s.Agents, s.Usage = s.Agents+1, s.Usage.Plus(v.Usage)
	}
	s.Prompt = plain.Line(firstPrompt(run), 200)
	return s
}

// firstPrompt returns the root's request, or "" if it has none that can be read.
func firstPrompt(run home.Run) string {
	data, _ := os.ReadFile(filepath.Join(run.Agent(core.Root), volume.RequestFile))
	request, _ := volume.ParseRequest(data)
	return request.Task
}

func (p *program) pathCommand() *cobra.Command {
	type location struct {
		Run  string `json:"run"`
		Path string `json:"path"`
	}
	return &cobra.Command{
		Use:     "path",
		Short:   "Print the run's folder",
		Long:    "Print the run's folder. It holds journal.jsonl, and each agent's files in agents/AGENT.",
		Example: "  cat \"$(harness path)/agents/root/status.json\"\n  echo pause > \"$(harness path)/agents/docs/control\"",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			c, err := p.open(toRead)
			if err != nil {
				return err
			}
			return p.print(location{c.Run.ID, c.Run.Dir()}, c.Run.Dir())
		},
	}
}
