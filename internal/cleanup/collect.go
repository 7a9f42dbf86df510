package cleanup

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

// CollectRun frees the forks, undo points and temporary files that c's run no
// longer needs. over says that nobody means to continue the run, if it is
// settled. The layers that this releases are left to [CollectProject].
func CollectRun(ctx context.Context, c *client.Client, over bool) (collected workspace.Collected, err error) {
	request := wire.Request{Op: wire.GC, ID: wire.NewID(), Over: over}
	decode := func(response wire.Response, err error) error {
		if err == nil {
			err = response.Err()
		}
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(response.Text), &collected)
	}
	present := c.Run.Project.IsPresent()
	if present && isWorking(ctx, c) {
		err = decode(c.Do(ctx, request, nil))
		return collected, err
	}
	lock, err := acquireLock(ctx, c, ownerExitTimeout/10) // an owner that stays can collect for us
	if present && errors.Is(err, home.ErrOwned) {
		err = decode(c.Do(ctx, request, nil))
		return collected, err
	} else if err != nil {
		return collected, err
	}
	defer lock.Close()
	if present {
		err = useOwner(ctx, c, func(o *owner.Owner) error { return decode(o.Handle(ctx, request, nil)) })
	}
	view, loadErr := journal.Load(disk.OS{}, c.Run.Dir())
	if loadErr != nil {
		return collected, cmp.Or(err, c.Run.Explain(loadErr)) // a damaged or newer run is not changed
	}
	root := view.State.Agent(core.Root)
	over = over && root != nil && root.Settled
	if (!present || err != nil) && ctx.Err() == nil && exists(c.Run.Work()) {
		var storeErr error
		collected, storeErr = openStore(c.Run).GC(ctx, workspace.GCOptions{Finished: over, KeepLayers: true})
		err = errors.Join(err, storeErr)
	}
	collected.Add(freeTemporaryFiles(ctx, c.Run, view.State, over))
	return collected, err
}

// isWorking reports whether c's run has an owner and unsettled work.
func isWorking(ctx context.Context, c *client.Client) bool {
	if !c.Listening() {
		return false
	}
	response, err := c.Do(ctx, wire.Request{Op: wire.List, Agent: core.Root}, nil)
	return err == nil && len(response.Views) > 0 && !response.Views[0].Settled
}

// freeTemporaryFiles frees those of the agents that can have no further turn,
// or all if over is set. The caller holds run's lock.
func freeTemporaryFiles(ctx context.Context, run home.Run, state *core.State, over bool) (collected workspace.Collected) {
	for _, directory := range listHelperDirectories(run) {
		name := filepath.Base(directory)
		if !over && (directory != run.Helper(core.AgentID(name)) || !owner.IsFinal(state.Agent(core.AgentID(name)))) {
			continue
		}
		bytesBefore := new(home.DiskUsage).Measure(directory)
		if err := owner.FreeTemporaryFiles(ctx, run, directory); err != nil {
			collected.Kept = append(collected.Kept, workspace.Kept{Agent: name, Reason: err.Error()})
		}
		collected.Bytes += max(0, bytesBefore-new(home.DiskUsage).Measure(directory))
	}
	return collected
}

// CollectProject frees the layers that no run of project needs, and what an
// interrupted [RemoveRun] left. Once an absent project has no run, it deletes
// the project's state and trust record.
func CollectProject(ctx context.Context, project home.Project) (workspace.Collected, error) {
	collected, err := workspace.CollectLayers(ctx, project.Shared())
	for _, path := range listSubdirectories(project.Dir()) {
		if strings.HasPrefix(filepath.Base(path), removedPrefix) {
			bytes, removeErr := removeTree(path)
			collected.Bytes, err = collected.Bytes+bytes, errors.Join(err, removeErr)
		}
	}
	if err != nil || project.Path == "" || project.IsPresent() {
		return collected, err
	}
	// Only an empty directory can be removed, so no run is deleted here.
	if err := os.Remove(project.RunsDir()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return collected, nil //nolint:nilerr // the project still has runs
	}
	// The trust goes first: without the state, another directory could inherit it.
	if _, err := settings.Revoke(project); err != nil {
		return collected, err
	}
	bytes, err := removeTree(project.Dir())
	collected.Bytes += bytes
	home.PruneIndex(project.Home)
	return collected, err
}
