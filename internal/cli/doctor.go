package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/sandbox"
)

// finding is one thing that doctor looked at.
type finding struct {
	Check  string   `json:"check"`
	Grade  grade    `json:"grade"`
	Text   string   `json:"text"`
	Notes  []string `json:"notes,omitzero"`
	Advice []string `json:"advice,omitzero"`
}

type grade string

const (
	fine    grade = "ok"
	limited grade = "warn"
	broken  grade = "fail" // no run can work
)

func (p *program) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say which sandbox and forks this machine gives, and what is missing",
		Long: `Try the sandbox and the state folder, and look for bash, git and a model's key.
Name the hooks and permission rules of this directory that are not in force.
It says how to get a better sandbox or faster forks, makes no model request, and
exits with 1 if no run could work here.`,
		Example: "  harness doctor",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return p.doctor() },
	}
}

func (p *program) doctor() error {
	findings := append(checkMachine(),
		checkProgram("bash", broken, "agents run their commands with it"),
		checkProgram("git", limited, "without it no file counts as ignored, and merge --branch does not work"),
		checkModel())
	findings = append(findings, checkSettings(findings))
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "%-5s %-8s %s\n", f.Grade, f.Check, f.Text)
		for _, line := range slices.Concat(f.Notes, f.Advice) {
			fmt.Fprintf(&text, "%15s- %s\n", "", strings.ReplaceAll(line, "\n", fmt.Sprintf("\n%17s", "")))
		}
	}
	if err := p.print(findings, text.String()); err != nil {
		return err
	}
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.Grade == broken }); i >= 0 {
		return fmt.Errorf("no run can work here: %s: %s", findings[i].Check, findings[i].Text)
	}
	return nil
}

func checkMachine() []finding {
	state, err := home.Dir(os.Getenv)
	var support sandbox.Support
	if err == nil {
		support, err = sandbox.Probe(context.Background(), state)
	}
	if err != nil {
		return []finding{{Check: "state", Grade: broken, Text: err.Error(), Advice: []string{"set HARNESS_HOME to a folder that you can write to"}}}
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(support.String(), "sandbox: "), ";")
	box := finding{Check: "sandbox", Grade: fine, Text: kind, Notes: support.Details()}
	if support.Level == sandbox.None {
		box.Grade = limited
	}
	forks := finding{Check: "forks", Grade: fine, Text: "overlay: a child shares every file that it has not changed"}
	if !support.Overlay {
		forks.Grade, forks.Text = limited, "copy: each child gets a copy of the project, cloned where the filesystem can"
	}
	forks.Notes, forks.Advice = support.Failures, support.Advice()
	return []finding{{Check: "state", Grade: fine, Text: state}, box, forks}
}

func checkProgram(name string, missing grade, why string) finding {
	path, err := exec.LookPath(name)
	if err != nil {
		return finding{Check: name, Grade: missing, Text: "not found in PATH; " + why}
	}
	return finding{Check: name, Grade: fine, Text: path}
}

func checkModel() finding {
	name, err := provider.Default(os.Getenv)
	if err == nil {
		_, err = provider.Resolve(name, os.Getenv)
	}
	if err != nil {
		return finding{Check: "model", Grade: limited, Text: err.Error()}
	}
	return finding{Check: "model", Grade: fine, Text: name + " (not contacted)"}
}
