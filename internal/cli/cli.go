// Package cli is the command line. Each command turns its arguments into
// requests for package client, and the response into output and an exit status.
//
// What a command was asked for goes to stdout, and all else to stderr. A
// failure is one line. Agents' text is made safe on stderr and on a terminal,
// and is exact in a pipe.
package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// program is one use of the command line.
type program struct {
	runName string // --run
	json    bool   // --json
	began   bool   // the command line was understood, so a failure is no longer one of usage
}

// Main carries out a command on the process's own streams, environment and
// working folder, and returns the exit status.
func Main(args []string) int {
	p := &program{}
	root := p.root()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteC()
	if _, worded := errors.AsType[*exitError](err); err != nil && !p.began && !worded {
		err = usage("%v; see: %s --help", err, cmd.CommandPath())
	}
	return p.report(err)
}

func (p *program) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "harness",
		Short: "Run a tree of coding agents that survives being killed",
		Long: `harness runs a coding agent on the project in this folder. The agent can hand
work to children, each in a sandboxed fork, and merge what they did. Kill it at
any moment: nothing acknowledged is lost, no command runs twice, and stopped
work stays stopped.

With no command, on a terminal, it opens the terminal UI.

AGENT is root, a child's name, or names joined by dots, such as fix.tests.

Exit status: 0 done, 1 failed, 2 usage, 3 stopped or cancelled, 4 paused,
5 merge conflict, 6 --timeout passed.`,
		Example: `  harness demo                          see it work, with no key
  harness run "fix the failing tests"   start a run
  harness ls                            watch it from another terminal
  harness resume                        carry on after a crash or Ctrl-C`,
		Version:       version(),
		Args:          noSuchCommand,
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE:          p.begin,
		SuggestionsMinimumDistance: 2,
	}
	root.SetOut(os.Stdout)
	root.PersistentFlags().StringVar(&p.runName, "run", "", "the `ID` of the run (default: the project's newest)")
	root.PersistentFlags().BoolVar(&p.json, "json", false, "print JSON")
	onFlag(root, "run", p.completeRuns)
	p.addUI(root)

	addGroup(root, "Work", p.runCommand(), p.resumeCommand(), p.sendCommand(), p.spawnCommand(), p.waitCommand())
	addGroup(root, "Control", p.controlCommands()...)
	addGroup(root, "Files", p.fileCommands()...)
	addGroup(root, "Look", p.lsCommand(), p.runsCommand(), p.logCommand(), p.pathCommand(), p.historyCommand())
	addGroup(root, "Serve", p.mcpCommand(), p.acpCommand())
	root.AddCommand(p.demoCommand(), p.doctorCommand(), p.trustCommand(), p.gcCommand(), p.rmCommand(), p.attachCommand(), p.versionCommand(), completionCommand())
	return root
}

func (p *program) begin(cmd *cobra.Command, _ []string) error {
	p.began = true
	if cmd.Flags().Changed("run") && p.runName == "" {
		return usage("--run needs a name") // an unset variable must not mean the newest run
	}
	return nil
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// noSuchCommand checks the arguments of a command that only holds others.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := "see: " + cmd.CommandPath() + " --help"
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		hint = "did you mean " + strings.Join(near, " or ") + "?"
	} else if !cmd.HasParent() && strings.Contains(args[0], " ") {
		hint = "to give a prompt, use: harness run PROMPT"
	}
	return usage("there is no command %.64q; %s", args[0], hint)
}

const unlimited = -1

// arguments checks how many arguments a command has.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch line := cmd.Parent().CommandPath() + " " + cmd.Use; {
		case len(args) < least:
			return usage("an argument is missing; usage: %s", line)
		case most != unlimited && len(args) > most:
			return usage("unexpected argument %.64q; usage: %s", args[most], line)
		default:
			return nil
		}
	}
}
