package merge

import (
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// StagePrefix starts the name of the directories that a transaction keeps in
// its target while it runs.
const StagePrefix = ".harness-merge-"

// Staging says where a transaction keeps its slots. A rename cannot cross a
// mount point, so each of Mounts has a staging directory of its own.
type Staging struct {
	Name   string
	Mounts []string // from [FindMounts]
}

// getDirectory returns the staging directory for path.
func (s Staging) getDirectory(path string) string {
	nearest := ""
	for _, mount := range s.Mounts {
		if strings.HasPrefix(path, mount+"/") && len(mount) > len(nearest) {
			nearest = mount
		}
	}
	return dirfd.Join(nearest, StagePrefix+s.Name)
}

// FindMounts returns the mount points in dir that lie on the way to the changes.
func FindMounts(dir *dirfd.Dir, changes []snapshot.Change) (mounts []string) {
	ids := map[string]dirfd.MountID{}
	var getID func(path string) dirfd.MountID
	getID = func(path string) dirfd.MountID {
		id, isKnown := ids[path]
		if isKnown {
			return id
		}
		id, err := dir.GetMountID(path)
		if parent, _ := dirfd.Split(path); path != "" {
			if above := getID(parent); err != nil {
				id = above // it is yet to be created
			} else if id != above {
				mounts = append(mounts, path)
			}
		}
		ids[path] = id
		return id
	}
	for _, c := range changes {
		parent, _ := dirfd.Split(c.Path)
		getID(parent)
	}
	return mounts
}

// ListStages returns the transaction's staging directories.
func (t *Transaction) ListStages() []string { return t.stages }

// syncWithStages makes paths durable, and the staging directories with their names.
func (t *Transaction) syncWithStages(paths []string) error {
	var batch dirfd.Batch
	for _, path := range slices.Concat(paths, t.stages, []string{""}) {
		batch.Add(t.durable, path)
	}
	// A large batch syncs the filesystem of each open directory that it names.
	for _, stage := range t.stages[1:] {
		path, _ := dirfd.Split(stage)
		mount, err := t.durable.Sub(path)
		if dirfd.Missing(err) {
			continue
		} else if err != nil {
			return err
		}
		defer mount.Close()
		batch.Add(mount, "")
	}
	return batch.Sync()
}
