package cleanup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

// removedPrefix names, in a project's state directory, a run that is being deleted.
const removedPrefix = "removed-"

// Removal is the result of [RemoveRun].
type Removal struct {
	Removed bool  `json:"removed"`
	Bytes   int64 `json:"bytes"`
	// Unmerged is the work for which the run was refused.
	Unmerged []workspace.Kept `json:"unmerged,omitempty"`
	Warning  string           `json:"warning,omitzero"`
}

// RemoveRun deletes c's run, and leaves its layers to [CollectProject]. Unless
// force is set, it refuses a run that is working, has unmerged work, or has a
// half-finished merge that cannot be resolved. It always refuses while a
// process of the run may be alive.
func RemoveRun(ctx context.Context, c *client.Client, force bool) (removal Removal, err error) {
	run, present := c.Run, c.Run.Project.IsPresent()
	if present && isWorking(ctx, c) && !force {
		return removal, errors.New("it is still working; --force stops and removes it")
	}
	if present && force && c.Listening() {
		// If the Stop fails, the owner keeps the lock, and that is reported.
		_, _ = c.Do(ctx, wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbStop}, nil)
	}
	lock, err := acquireLock(ctx, c, ownerExitTimeout)
	if errors.Is(err, home.ErrOwned) {
		return removal, errors.New("its owner is still running; close the terminal UI or editor that has it open, and try again")
	} else if err != nil {
		return removal, err
	}
	defer lock.Close()
	if err := finishMerge(ctx, c, present); err != nil {
		removal.Warning = fmt.Sprintf("a half-finished merge could not be resolved (%v), so the files that it moved aside are in a .harness-merge-* directory of the project", err)
		if !force {
			return Removal{}, fmt.Errorf("%s; --force removes the run anyway", removal.Warning)
		}
	}
	if !force {
		if removal.Unmerged, err = listUnmergedWork(ctx, c, present); err != nil {
			return removal, fmt.Errorf("it cannot be examined for unmerged work: %w; --force removes it anyway", err)
		} else if len(removal.Unmerged) > 0 {
			return removal, describeUnmergedWork(removal.Unmerged)
		}
	}
	for _, directory := range listHelperDirectories(run) {
		if err := errors.Join(ctx.Err(), owner.ProveDrained(ctx, directory)); err != nil {
			return removal, err
		}
	}
	removal.Removed, removal.Bytes, err = deleteRunDirectory(run)
	return removal, err
}

func describeUnmergedWork(unmerged []workspace.Kept) error {
	const maxListed = 10
	var reasons []string
	for _, kept := range unmerged[:min(len(unmerged), maxListed)] {
		reasons = append(reasons, kept.Agent+" ("+kept.Reason+")")
	}
	if len(unmerged) > maxListed {
		reasons = append(reasons, fmt.Sprintf("%d more", len(unmerged)-maxListed))
	}
	return fmt.Errorf("it would lose the unmerged work of %s; merge or discard that, or pass --force", strings.Join(reasons, ", "))
}

func finishMerge(ctx context.Context, c *client.Client, present bool) error {
	store := openStore(c.Run)
	if !store.HasUnfinishedMerge() {
		if present {
			// This removes what a crash staged before its intent. A failure concerns another run.
			_ = store.RecoverProject(ctx)
		}
		return nil
	}
	if !present {
		return home.ErrMoved
	}
	// An owner completes the merge. If there can be none, the store rolls it back.
	_ = useOwner(ctx, c, func(*owner.Owner) error { return nil })
	return store.FinishMerge(ctx)
}

func listUnmergedWork(ctx context.Context, c *client.Client, present bool) (unmerged []workspace.Kept, err error) {
	_, loadErr := journal.Load(disk.OS{}, c.Run.Dir())
	if _, isNewer := errors.AsType[*log.VersionError](loadErr); isNewer {
		return nil, loadErr // its fork records may have a meaning that this release does not know
	}
	examined := false
	if present && exists(c.Run.Work()) {
		examined = useOwner(ctx, c, func(o *owner.Owner) (err error) {
			unmerged, err = o.ListUnmergedWork(ctx)
			return err
		}) == nil
	}
	if !examined {
		unmerged, err = openStore(c.Run).ListUnmergedWork(ctx, workspace.GCOptions{})
	}
	// A child's worktrees are examined with its fork.
	if err := owner.CheckTemporaryWorktrees(c.Run, c.Run.Helper(core.Root)); err != nil {
		unmerged = append(unmerged, workspace.Kept{Agent: workspace.Root, Reason: err.Error()})
	}
	return unmerged, err
}

// deleteRunDirectory renames the run out of its project's runs before it deletes
// any but temporary files, so a crash leaves the whole run or none of it. It
// allocates no disk block.
func deleteRunDirectory(run home.Run) (removed bool, bytes int64, err error) {
	bytes = new(home.DiskUsage).Measure(run.Helper(""))
	for _, directory := range listHelperDirectories(run) {
		_ = sandbox.RemoveTemporaryFiles(directory) // removeTree reports what this leaves
	}
	bytes = max(0, bytes-new(home.DiskUsage).Measure(run.Helper("")))
	garbage := filepath.Join(run.Project.Dir(), removedPrefix+rand.Text()[:16])
	if err := os.Rename(run.Dir(), garbage); err != nil {
		return false, bytes, err
	}
	if err := (disk.OS{}).SyncDir(run.Project.RunsDir()); err != nil {
		return true, bytes, err
	}
	treeBytes, err := removeTree(garbage)
	return true, bytes + treeBytes, err
}
