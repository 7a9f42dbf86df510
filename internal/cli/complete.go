package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
)

const noFiles = cobra.ShellCompDirectiveNoFileComp

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script that completes commands, agents and runs in a shell",
		Example: `  source <(harness completion bash)
  harness completion zsh > "${fpath[1]}/_harness"
  harness completion fish > ~/.config/fish/completions/harness.fish`,
		Args:      arguments(1, 1),
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return outputFailed(cmd.Root().GenBashCompletionV2(os.Stdout, true))
			case "zsh":
				return outputFailed(cmd.Root().GenZshCompletion(os.Stdout))
			case "fish":
				return outputFailed(cmd.Root().GenFishCompletion(os.Stdout, true))
			default:
				return usage("there is completion for bash, zsh and fish, not for %.64q", args[0])
			}
		},
	}
}

func onFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(fmt.Sprintf("flag-is-declared: %v", err))
	}
}

func oneOf(words ...string) cobra.CompletionFunc { return cobra.FixedCompletions(words, noFiles) }

// knownViews is empty after any failure: completion has nowhere to report one.
func (p *program) knownViews() []core.View {
	c, err := p.open(toRead)
	if err != nil {
		return nil
	}
	views, _ := list(c)
	return views
}

func (p *program) completeAgents(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	for _, v := range p.knownViews() {
		if name := string(v.Agent); strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
			state, _ := transcript.State(v)
			names = append(names, cobra.CompletionWithDesc(name, state))
		}
	}
	return names, noFiles
}

// completeAgent completes the first argument only.
func (p *program) completeAgent(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, noFiles
	}
	return p.completeAgents(cmd, args, typed)
}

func (p *program) completeApprovals(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var numbers []cobra.Completion
	for _, v := range p.knownViews() {
		if v.Approval.N != 0 {
			numbers = append(numbers, cobra.CompletionWithDesc(strconv.Itoa(v.Approval.N), string(v.Agent)))
		}
	}
	return numbers, noFiles
}

func (p *program) completeRuns(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	project, err := enclosingProject()
	if err != nil {
		return nil, noFiles
	}
	runs, _ := project.Runs()
	var names []cobra.Completion
	for _, run := range runs {
		if strings.HasPrefix(run.ID, typed) {
			names = append(names, cobra.CompletionWithDesc(run.ID, plain.Line(firstPrompt(run), 50)))
		}
	}
	return names, noFiles | cobra.ShellCompDirectiveKeepOrder
}
