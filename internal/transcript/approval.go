package transcript

import (
	"fmt"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
)

// OutsideWarning precedes a command that asks to leave the sandbox, in every interface.
const OutsideWarning = "!! OUTSIDE THE SANDBOX: this command gets your files, credentials and network."

// DescribeApproval returns the approval a of run with the whole of its call, as safe text.
func DescribeApproval(run home.Run, a core.Approval) (string, error) {
	for row, err := range history.NewReader(disk.OS{}, run.Agent(a.Agent), a.Row).Rows(a.Row) {
		if err != nil {
			return "", fmt.Errorf("read the call of approval %d: %w", a.N, err)
		}
		if a.Call >= 1 && a.Call <= len(row.Calls) {
			text := fmt.Sprintf("Approval %d: %s asks to run\n%s%s", a.N, a.Agent, Indent(Call(row.Calls[a.Call-1]), "    "), DescribeApprovalRules(a))
			if a.Outside {
				text = OutsideWarning + "\n" + text
			}
			return text, nil
		}
	}
	return "", fmt.Errorf("the history of %s does not hold the call of approval %d", a.Agent, a.N)
}

// DescribeApprovalRules returns a line that names the rule which requires a, or
// the rules that "always" would save. It returns "" if there are none.
func DescribeApprovalRules(a core.Approval) string {
	switch {
	case a.Rule != "":
		return "Required by the ask rule " + strings.ReplaceAll(visible(a.Rule), "\n", " ") + "\n"
	case a.Suggested != "":
		return `"Always" saves for this project: ` + strings.ReplaceAll(visible(a.Suggested), "\n", ", ") + "\n"
	default:
		return ""
	}
}
