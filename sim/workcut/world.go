package workcut

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace"
)

// tree is files by their paths. A link's text is "-> " and its target.
type tree map[string]string

func (t tree) with(more tree) tree {
	sum := tree{}
	maps.Copy(sum, t)
	maps.Copy(sum, more)
	return sum
}

// world is a scratch project with one run on it.
type world struct {
	*workspace.Store
	ctx  context.Context
	top  string
	cfg  workspace.Config
	disk *disk
}

func newWorld(ctx context.Context, kind workspace.Kind) (*world, error) {
	top, err := os.MkdirTemp("", "workcut")
	if err != nil {
		return nil, err
	}
	w := &world{ctx: ctx, top: top, disk: &disk{attic: filepath.Join(top, "attic")}}
	w.cfg = workspace.Config{
		Project: filepath.Join(top, "project"), Shared: filepath.Join(top, "shared"), Dir: filepath.Join(top, "run"),
		Kind: kind, Gate: w.disk.gate,
	}
	w.restart(0, nil)
	return w, errors.Join(os.Mkdir(w.cfg.Project, 0o755), os.Mkdir(w.disk.attic, 0o755))
}

func (w *world) close() error {
	w.abandon()
	w.disk.forget()
	return os.RemoveAll(w.top)
}

// abandon ends the store as a kill would: it saves nothing more.
func (w *world) abandon() {
	if w.Store != nil {
		ctx, cancel := context.WithCancel(w.ctx)
		cancel()
		w.Close(ctx)
	}
}

// restart drops all that the process had in memory, and arms a fault.
func (w *world) restart(at int, fault func() error) {
	w.abandon()
	w.disk.arm(at, fault)
	w.Store = workspace.Open(w.cfg)
}

// folder returns where an agent's own files are. Nothing is mounted here, so
// an overlay's files are written straight into its upper layer.
func (w *world) folder(agent string) (string, error) {
	p, err := w.Place(agent)
	if p.Upper != "" {
		return p.Upper, err
	}
	return p.Dir, err
}

// become replaces an agent's own files, as its commands might.
func (w *world) become(agent string, files tree) error {
	dir, err := w.folder(agent)
	if err != nil {
		return err
	}
	old, err := os.ReadDir(dir)
	for _, e := range old {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(files[name], "-> "); ok {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(files[name]), 0o644))
		}
	}
	return err
}

// runCommand replaces the project's files as one of the root's commands.
func (w *world) runCommand(files tree) error {
	end, err := w.BeginTool(w.ctx, "")
	if err != nil {
		return err
	}
	defer end(workspace.ToolResult{IsCommand: true})
	return w.become(workspace.Root, files)
}

// read returns the files of a workspace, each path after a prefix.
func (w *world) read(agent, prefix string) (tree, error) {
	files := os.DirFS(w.cfg.Project)
	if agent != workspace.Root {
		var err error
		if files, err = w.Files(agent); err != nil {
			return nil, err
		}
	}
	found := tree{}
	return found, fs.WalkDir(files, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		if d.Type() == fs.ModeSymlink {
			target, err := fs.ReadLink(files, path)
			found[prefix+path] = "-> " + target
			return err
		}
		data, err := fs.ReadFile(files, path)
		found[prefix+path] = string(data)
		return err
	})
}

// all runs steps until one fails.
func all(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
