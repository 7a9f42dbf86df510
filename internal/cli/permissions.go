package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/permission"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

func (p *program) approveCommand() *cobra.Command {
	req := &wire.Request{Op: wire.Verdict, Allow: true}
	cmd := p.newVerdictCommand("approve", "approved", "Allow a call that is waiting for approval", req)
	cmd.Flags().BoolVar(&req.Always, "always", false, "also save the rules that allow this call, for all runs of this project")
	cmd.Example += "\n  harness approve 3 --always"
	return cmd
}

func (p *program) denyCommand() *cobra.Command {
	req := &wire.Request{Op: wire.Verdict}
	cmd := p.newVerdictCommand("deny", "denied", "Refuse a call that is waiting for approval", req)
	cmd.Flags().StringVar(&req.Text, "reason", "", "give the model this `TEXT` as the reason")
	cmd.Example += "\n  harness deny 3 --reason 'use the staging database'"
	return cmd
}

// newVerdictCommand returns a command that sends req for the approval that it is given.
func (p *program) newVerdictCommand(name, done, short string, req *wire.Request) *cobra.Command {
	return &cobra.Command{
		Use:               name + " ID",
		Short:             short,
		Long:              short + ". \"harness ls\" shows those that are.\nIf the run has no owner, one is started in the background.",
		Example:           fmt.Sprintf("  harness %s 3", name),
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeApprovals,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if req.Approval, err = strconv.Atoi(args[0]); err != nil || req.Approval < 1 {
				return usage("%.64q is not the number of an approval; see: harness ls", args[0])
			}
			return p.acknowledge(*req, done+" the call of")
		},
	}
}

// permissionsReport is what permissions prints with --json.
type permissionsReport struct {
	Rules   []permission.Rule `json:"rules"`
	Remarks []string          `json:"remarks"`
}

func (p *program) permissionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "permissions",
		Short: "List the permission rules that a new run would have",
		Long: `List the deny, ask and allow rules that a new run in this directory would have,
with the file of each, and name those that are not in force.`,
		Example:           "  harness permissions\n  harness permissions --forget",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	forget := cmd.Flags().Bool("forget", false, `first delete the rules that "always" answers have saved; runs that have started keep them`)
	cmd.RunE = func(*cobra.Command, []string) error {
		project, err := workingProject()
		if err == nil && *forget {
			var count int
			if count, err = settings.DeleteSavedRules(project); err == nil {
				note("saved rules deleted: %d", count)
			}
		}
		if err != nil {
			return err
		}
		files, err := settings.Load(project, os.Getenv)
		if err != nil {
			return err
		}
		effective := files.Under(settings.Settings{Approve: "ask"}) // so that untrusted allow rules are named
		report := permissionsReport{effective.Permissions, files.Remarks(effective)}
		return p.print(report, formatPermissions(report))
	}
	return cmd
}

func formatPermissions(report permissionsReport) string {
	var text strings.Builder
	for index, rule := range report.Rules {
		if index == 0 || rule.File != report.Rules[index-1].File {
			fmt.Fprintf(&text, "%s\n", plain.Line(rule.File, boundless))
		}
		fmt.Fprintf(&text, "  %-5s  %s\n", rule.Decision, plain.Line(rule.Text, boundless))
	}
	if len(report.Rules) == 0 {
		text.WriteString("There are no permission rules.\n")
	}
	for _, remark := range report.Remarks {
		fmt.Fprintf(&text, "warning: %s\n", plain.Line(remark, boundless))
	}
	return text.String()
}

// checkSettings reports the working directory's rules and hooks, given the findings about the machine.
func checkSettings(machine []finding) finding {
	project, err := workingProject()
	var files *settings.Files
	if err == nil {
		files, err = settings.Load(project, os.Getenv)
	}
	if err != nil {
		return finding{Check: "settings", Grade: limited, Text: plain.Line(err.Error(), boundless)}
	}
	effective := files.Under(settings.Settings{})
	f := finding{Check: "settings", Grade: fine, Text: fmt.Sprintf("in force here: permission rules %d, hooks %d", len(effective.Permissions), len(effective.Hooks))}
	for _, remark := range files.Remarks(effective) {
		f.Notes = append(f.Notes, plain.Line(remark, boundless))
	}
	hasSandbox := slices.ContainsFunc(machine, func(f finding) bool { return f.Check == "sandbox" && f.Grade == fine })
	if !hasSandbox && permission.NewPolicy(effective.Permissions, project.Path, os.Getenv("HOME")).DeniesPaths() {
		f.Notes = append(f.Notes, permission.NoSandboxWarning)
	}
	if len(f.Notes) > 0 {
		f.Grade = limited
	}
	return f
}
