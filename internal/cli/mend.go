package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/importer"
	"github.com/harness/harness/internal/mux"
	"github.com/harness/harness/internal/repair"
	"github.com/harness/harness/internal/transcript"
)

func (p *program) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check a run's journal and histories",
		Long: `Check every row of a run's journal and histories, archives included, and that
each Stop that a turn replaced has exactly one witness. It changes nothing, and
exits with 1 if anything is wrong.`,
		Example: "  harness history verify --run nightly",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return p.verify() },
	}
}

func (p *program) verify() error {
	c, err := p.open(toRead)
	if err != nil {
		return err
	}
	ctx, release := guard(nil)
	defer release()
	progress := &meters{verb: "checked"}
	found, err := repair.Verify(ctx, c.Run, progress.advance)
	progress.clear()
	if err != nil {
		return fmt.Errorf("cannot verify run %s: %w", c.Run.ID, err)
	}
	text := problemLines(found.Problems)
	if text == "" {
		text = fmt.Sprintf("Run %s is sound: %s, and %s of %s, with %s witnessed.", c.Run.ID,
			transcript.Count(found.Records, "record"), transcript.Count(found.Rows, "row"), transcript.Count(found.Agents, "agent"), transcript.Count(found.Witnesses, "replaced Stop"))
	}
	if err := p.print(found, text); err != nil || len(found.Problems) == 0 {
		return err
	}
	return exit(exitFailed, "run %s is damaged; mend it with: harness history repair", c.Run.ID)
}

func problemLines(problems []repair.Problem) string {
	var b strings.Builder
	for _, p := range problems {
		fmt.Fprintf(&b, "  %s: %s\n", cmp.Or(string(p.Agent), "journal"), p.Cause)
	}
	return b.String()
}

func (p *program) repairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repair",
		Short: "Mend a damaged run",
		Long: `Mend a run that has no owner. It keeps a copy of each file that it changes, keeps
every row that is whole, says what was lost, and leaves the run stopped.`,
		Example: "  harness history repair && harness resume --all",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return p.repair() },
	}
}

func (p *program) repair() error {
	c, err := p.open(toChange)
	if err != nil {
		return err
	}
	ctx, release := guard(nil)
	defer release()
	progress := &meters{verb: "checked"}
	done, err := repair.Repair(ctx, c.Run, c.Environ, progress.advance)
	progress.clear()
	switch {
	case err != nil:
		return fmt.Errorf("cannot repair run %s: %w", c.Run.ID, err)
	case len(done.Problems) == 0:
		return p.print(done, fmt.Sprintf("Run %s is sound; nothing was changed.", c.Run.ID))
	}
	return p.print(done, fmt.Sprintf("Found:\n%sLost:\n%sThe files as they were are in %s\nRun %s is stopped; %s",
		problemLines(done.Problems), cmp.Or(problemLines(done.Lost), "  nothing\n"), done.Copy, c.Run.ID, p.aim("go on with: harness resume --all")))
}

func (p *program) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Start a run from a history of coder/mux",
		Long: `Make a new run of the project in this folder from a chat.jsonl of coder/mux, with
the archive and the cancellation file beside it. It prints the run's id, reports
each row that it skips, and starts no work.`,
		Example: `  harness history import ~/.mux/sessions/ID/chat.jsonl
  harness send root "carry on"`,
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return p.importHistory(args[0]) },
	}
}

// imported is what history import --json prints.
type imported struct {
	Run     string `json:"run"`
	Rows    int    `json:"rows"`
	Skipped int    `json:"skipped"`
	Stopped bool   `json:"stopped"`
}

func (p *program) importHistory(path string) error {
	project, err := workingProject()
	if err != nil {
		return err
	}
	run, err := p.named(project)
	if err != nil {
		return err
	}
	ctx, release := guard(nil)
	defer release()
	progress := &meters{verb: "read"}
	h, err := mux.Open(ctx, path, func(done, total int64) { progress.advance(path, done, total) })
	progress.clear()
	if err == nil {
		defer h.Close()
		err = importer.Import(ctx, run, os.Environ(), h)
	}
	if err != nil {
		return fmt.Errorf("cannot import %q: %w", path, err)
	}
	for _, fault := range h.Skipped.First {
		note("skipped %v", fault)
	}
	for _, text := range h.Notes.First {
		note("%s", text)
	}
	if h.Stop != nil {
		note("the run is stopped: %s", h.Stop.Reason)
	}
	note("imported %s and skipped %d; go on with: harness resume, or: harness send root TEXT", transcript.Count(h.Rows, "row"), h.Skipped.Count)
	return p.print(imported{Run: run.ID, Rows: h.Rows, Skipped: h.Skipped.Count, Stopped: h.Stop != nil}, run.ID)
}

// meters shows the progress of one file after another.
type meters struct {
	verb, name string
	current    *meter
}

func (m *meters) advance(name string, done, total int64) {
	if m.current == nil || m.name != name {
		m.clear()
		m.name, m.current = name, sizedMeter(m.verb, total)
	}
	m.current.advance(done)
}

func (m *meters) clear() {
	if m.current != nil {
		m.current.clear()
	}
}
