package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/workspace"
)

// AttachRuns moves every run of source to target, and returns their IDs. The
// trust record does not move. After a crash, each run is whole in one of the
// two projects, and a second call moves the rest.
func AttachRuns(ctx context.Context, source, target home.Project) (runIDs []string, err error) {
	var workDirectories []string
	for _, directory := range listSubdirectories(source.RunsDir()) {
		run := home.Run{Project: source, ID: filepath.Base(directory)}
		moved := home.Run{Project: target, ID: run.ID}
		if exists(moved.Dir()) {
			return nil, fmt.Errorf("both projects have a run named %s; remove one first, by its path: harness rm %q", run.ID, directory)
		}
		lock, err := acquireLock(ctx, &client.Client{Run: run}, ownerExitTimeout)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		for _, helperDirectory := range listHelperDirectories(run) {
			if err := owner.ProveDrained(ctx, helperDirectory); err != nil {
				return nil, fmt.Errorf("run %s: %w", run.ID, err)
			}
		}
		runIDs, workDirectories = append(runIDs, run.ID), append(workDirectories, moved.Work())
	}
	if err := errors.Join(target.Register(), disk.MkdirAll(disk.OS{}, target.RunsDir())); err != nil {
		return nil, err
	}
	err = workspace.MoveRuns(ctx, source.Shared(), target.Shared(), workDirectories, func() error {
		for _, id := range runIDs {
			if err := os.Rename(filepath.Join(source.RunsDir(), id), filepath.Join(target.RunsDir(), id)); err != nil {
				return err
			}
		}
		return errors.Join(disk.OS{}.SyncDir(target.RunsDir()), disk.OS{}.SyncDir(source.RunsDir()))
	})
	if err != nil {
		return nil, err
	}
	_, err = CollectProject(ctx, source)
	return runIDs, err
}
