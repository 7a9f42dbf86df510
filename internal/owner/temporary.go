package owner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/workspace"
)

// ErrTemporaryWorktree reports temporary files that may be work.
var ErrTemporaryWorktree = errors.New("its temporary files include a git worktree")

// IsFinal reports whether agent is settled and can never have another turn.
func IsFinal(agent *core.Agent) bool {
	return agent != nil && agent.Settled && (agent.Fate != "" || agent.Exec)
}

// ProveDrained returns nil if no process is left of the helpers that used helperDirectory.
func ProveDrained(ctx context.Context, helperDirectory string) error {
	return errors.Join(sandbox.Drained(ctx, helperDirectory), sandbox.Drained(ctx, filepath.Join(helperDirectory, "outside")))
}

// FreeTemporaryFiles deletes the temporary files in helperDirectory, which
// belongs to an agent or an MCP server of run. The caller must keep a helper
// from starting there. It deletes nothing if a process or a worktree is left.
func FreeTemporaryFiles(ctx context.Context, run home.Run, helperDirectory string) error {
	if err := ProveDrained(ctx, helperDirectory); err != nil {
		return err
	}
	if err := CheckTemporaryWorktrees(run, helperDirectory); err != nil {
		return err
	}
	return sandbox.RemoveTemporaryFiles(helperDirectory)
}

// CheckTemporaryWorktrees returns [ErrTemporaryWorktree] if helperDirectory
// holds a linked worktree of the repository in its agent's workspace.
func CheckTemporaryWorktrees(run home.Run, helperDirectory string) error {
	agent := filepath.Base(helperDirectory)
	gitDirectory := filepath.Join(workspace.ForkDirectory(run.Work(), agent), ".git")
	if agent == workspace.Root {
		gitDirectory = filepath.Join(run.Project.Path, ".git")
	}
	names, _ := os.ReadDir(filepath.Join(gitDirectory, "worktrees"))
	if info, err := os.Lstat(gitDirectory); len(names) == 0 && (agent != workspace.Root || err == nil && info.IsDir()) {
		return nil
	}
	return filepath.WalkDir(helperDirectory, func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.Name() != ".git" || !entry.Type().IsRegular() {
			return nil
		}
		target := readGitPointer(path)
		isListed := slices.ContainsFunc(names, func(name fs.DirEntry) bool { return name.Name() == filepath.Base(target) })
		// The root's repository may lie outside the project, or have moved with it.
		isExternal := agent == workspace.Root && !strings.HasPrefix(target, helperDirectory)
		if filepath.Base(filepath.Dir(target)) == "worktrees" && (isListed || isExternal) {
			return fmt.Errorf("%w: %q", ErrTemporaryWorktree, filepath.Dir(path))
		}
		return nil
	})
}

// readGitPointer returns the path in a .git file, or "".
func readGitPointer(path string) string {
	const maxSize = 4096
	if info, err := os.Lstat(path); err != nil || info.Size() > maxSize {
		return ""
	}
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(content), "gitdir:"))
}

// freeTemporaryFilesIfFinal runs on the loop, after the agent's view has changed.
func (o *Owner) freeTemporaryFilesIfFinal(id core.AgentID) {
	if !IsFinal(o.driver.State.Agent(id)) {
		return
	}
	d := o.desk(id)
	o.effects.Go(func() {
		d.hand.starting.Lock()
		defer d.hand.starting.Unlock()
		d.hand.mu.Lock()
		hasHelper := d.hand.helper != nil
		d.hand.mu.Unlock()
		if !hasHelper {
			_ = FreeTemporaryFiles(o.ctx, o.config.Run, o.config.Run.Helper(id)) // gc tries again, and reports why not
		}
	})
}
