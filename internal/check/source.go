package check

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// Module is the path of the module that is checked.
const Module = "github.com/harness/harness"

// Go runs the go command in the working folder, and returns its output.
func Go(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "go", args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("go %s: %w\n%s%s", strings.Join(args, " "), err, out, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// Source returns the folder of the module's source, for the checks that build it.
func Source(ctx context.Context) (string, error) {
	dir, err := Go(ctx, "list", "-m", "-f", "{{.Dir}}", Module)
	if err != nil {
		return "", fmt.Errorf("this check needs to be run inside a checkout of %s: %w", Module, err)
	}
	return dir, nil
}
