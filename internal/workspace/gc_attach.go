package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// ForkDirectory returns the directory of child's own files, given its run's [Config.Dir].
func ForkDirectory(runDirectory, child string) string {
	return (&Store{cfg: Config{Dir: runDirectory}}).folder(child)
}

// MoveRuns lets runs move from the project whose [Config.Shared] is oldShared
// to that of newShared. It hard-links every layer into newShared, registers the
// future [Config.Dir] of each run in runDirectories there, and then calls
// rename. Neither project is collected meanwhile, so after a crash every run
// has its layers in whichever project it is, and the call can be repeated.
func MoveRuns(ctx context.Context, oldShared, newShared string, runDirectories []string, rename func() error) error {
	source, target := Open(Config{Shared: oldShared}), Open(Config{Shared: newShared})
	if _, err := os.Stat(source.layers.Path); errors.Is(err, fs.ErrNotExist) {
		return rename()
	}
	layers, err := target.disk.MakeAll(target.layers.Path)
	if err != nil {
		return err
	}
	defer layers.Close()
	for _, shared := range slices.Sorted(slices.Values([]string{oldShared, newShared})) {
		lock, err := lockShared(ctx, shared)
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	if err := source.in(source.layers.Path, func(from *dirfd.Dir) error { return linkTree(ctx, from, layers, "") }); err != nil {
		return err
	}
	for _, runDirectory := range runDirectories {
		link, err := filepath.Rel(newShared, runDirectory)
		if err == nil {
			err = os.Symlink(link, filepath.Join(newShared, runPrefix+digest(link)))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	var batch dirfd.Batch
	batch.AddAll(layers)
	if err := batch.Sync(); err != nil {
		return err
	}
	return rename()
}

// linkTree recreates directory of from in to, with hard links, and keeps what to has already.
func linkTree(ctx context.Context, from, to *dirfd.Dir, directory string) error {
	names, err := from.Names(directory)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	for _, name := range names {
		path := dirfd.Join(directory, name)
		info, err := from.Lstat(path)
		switch {
		case err != nil:
		case !info.Mode.IsDir():
			if err = to.Link(path, from, path); errors.Is(err, fs.ErrExist) {
				err = nil
			}
		default:
			if err = to.Mkdir(path, 0o700); err == nil || errors.Is(err, fs.ErrExist) {
				err = errors.Join(to.Chmod(path, 0o700), linkTree(ctx, from, to, path), to.Chmod(path, info.Mode.Perm()))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
