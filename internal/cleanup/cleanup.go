// Package cleanup works on whole runs and projects: it collects their garbage,
// removes runs, and attaches the runs of a project that was moved.
//
// It holds a run's lock while it works on the run. Where the project's
// directory is absent or the run cannot be opened, it works without an owner,
// and so without a sandbox or git: whatever only git could rule out is kept.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// ownerExitTimeout is how long to wait for an owner that has nothing left to do.
const ownerExitTimeout = 3 * time.Second

// acquireLock takes the lock of c's run, or returns [home.ErrOwned] after timeout.
func acquireLock(ctx context.Context, c *client.Client, timeout time.Duration) (*flock.Flock, error) {
	lock, err := c.Run.LockExisting()
	if !errors.Is(err, home.ErrOwned) {
		return lock, err
	}
	// Any request makes an owner notice that its project has moved, and exit.
	_, _ = c.Do(ctx, wire.Request{Op: wire.List}, nil)
	for deadline := time.Now().Add(timeout); errors.Is(err, home.ErrOwned) && time.Now().Before(deadline); {
		select {
		case <-time.After(10 * time.Millisecond):
			lock, err = c.Run.LockExisting()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return lock, err
}

// useOwner calls use with a passive owner of c's run, whose lock the caller
// holds. That owner also completes any merge that its journal has begun.
func useOwner(ctx context.Context, c *client.Client, use func(*owner.Owner) error) error {
	if !c.Run.Exists() {
		return fmt.Errorf("run %s has no journal", c.Run.ID) // an owner would create one
	}
	o, err := owner.Open(owner.Config{Run: c.Run, Environ: c.Environ, Private: true, Locked: true})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, o.Shutdown)()
	err = use(o)
	o.Leave()
	return errors.Join(err, o.Wait())
}

// openStore opens run's workspaces without git.
func openStore(run home.Run) *workspace.Store {
	return workspace.Open(workspace.Config{Project: run.Project.Path, Shared: run.Project.Shared(), Dir: run.Work(), ListPrivate: func() []string { return []string{run.Project.Home} }})
}

// listSubdirectories returns the paths of the directories in parent that can be listed.
func listSubdirectories(parent string) (paths []string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(parent, entry.Name()))
		}
	}
	return paths
}

// listHelperDirectories returns those of run's agents and MCP servers.
func listHelperDirectories(run home.Run) []string {
	return append(listSubdirectories(run.Helper("")), listSubdirectories(filepath.Join(run.Dir(), "servers"))...)
}

// removeTree deletes path, read-only directories too, and returns the bytes freed.
func removeTree(path string) (int64, error) {
	parent, err := new(dirfd.Disk).Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	defer parent.Close()
	return parent.RemoveAll(filepath.Base(path))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
