package owner

import (
	"context"
	"errors"

	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/workspace"
)

// git runs in the agent's sandbox, since the agent can write git's configuration.
func (o *Owner) git(ctx context.Context, agent string, stdin []byte, args ...string) (workspace.GitResult, error) {
	h, done, err := o.borrow(ctx, agent)
	if err != nil {
		return workspace.GitResult{}, err
	}
	defer done()
	// Through env, so that a missing git is exit status 127.
	out, err := h.Output(ctx, sandbox.Process{Argv: append([]string{"env", "git"}, args...)}, stdin)
	if err == nil && out.Killed {
		err = errors.New("git was stopped")
	}
	return workspace.GitResult{Stdout: out.Stdout, Stderr: []byte(out.Stderr), Exit: out.Status}, err
}
