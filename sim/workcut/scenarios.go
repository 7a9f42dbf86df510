package workcut

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"

	"github.com/harness/harness/internal/workspace"
)

// scenario is one operation to be cut, with what must be true after it.
type scenario struct {
	name  string
	kind  workspace.Kind
	setup func(*world) error
	act   func(*world) (workspace.Report, error) // always with the same id
	// observe returns what a user would then find, which must be want.
	observe func(*world) (tree, error)
	want    tree
	// target is the agent whose files act turns from before into after.
	target        string
	before, after tree
	forks         bool // act forks "a" and "b" from the root
	hasNoEdits    bool // the user edits nothing during act
}

// trees returns a project, and versions of it that share no bytes by accident.
func trees() (first, childs, users, both tree) {
	first = tree{"text": "1\n2\n3\n", "gone": "gone\n", "was-file": "file\n", "was-dir/x": "dir\n", "link": "-> text"}
	childs = tree{"text": "1\n2\nchild\n", "new": "new\n", "was-file/x": "dir now\n", "was-dir": "file now\n", "link": "-> new"}
	users = first.with(tree{"text": "user\n2\n3\n", "mine": "mine\n"})
	return first, childs, users, childs.with(tree{"text": "user\n2\nchild\n", "mine": "mine\n"})
}

func scenarios() []scenario {
	list := []scenario{forking(workspace.Copy), sealing(workspace.Copy), marking(), merging(), unmerging(), syncing(), undoing(), redoing(), mergingBesideAnotherRun(), collecting()}
	if runtime.GOOS == "linux" {
		list = append(list, forking(workspace.Overlay), sealing(workspace.Overlay))
	}
	return list
}

func (w *world) becoming(agent string, files tree) func() error {
	return func() error { return w.become(agent, files) }
}

func (w *world) forking(children ...string) func() error {
	return func() error { return w.Fork(w.ctx, workspace.Root, children[0], children) }
}

func (w *world) merge(id string) (workspace.Report, error) {
	return w.Merge(w.ctx, id, "a", workspace.MergeOptions{})
}

func prefixed(prefix string, files tree) tree {
	out := tree{}
	for path, text := range files {
		out[prefix+path] = text
	}
	return out
}

func twins(files tree) tree { return prefixed("a:", files).with(prefixed("b:", files)) }

func forking(kind workspace.Kind) scenario {
	first, childs, _, _ := trees()
	return scenario{
		name: "fork-" + string(kind), kind: kind, forks: true, want: twins(childs),
		setup: func(w *world) error {
			return all(w.becoming(workspace.Root, first), w.forking("early"), w.becoming(workspace.Root, childs))
		},
		act: func(w *world) (workspace.Report, error) { return workspace.Report{}, w.forking("a", "b")() },
		observe: func(w *world) (tree, error) {
			a, errA := w.read("a", "a:")
			b, errB := w.read("b", "b:")
			return a.with(b), errors.Join(errA, errB)
		},
	}
}

// sealing's child has written files and synced none. After the seal they are
// in its fork, and in the snapshot that a merge takes.
func sealing(kind workspace.Kind) scenario {
	files := tree{"f": "child\n", "d/new": "new\n"}
	return scenario{
		name: "seal-" + string(kind), kind: kind, want: files.with(prefixed("a:", files)),
		setup: func(w *world) error {
			return all(w.becoming(workspace.Root, tree{"f": "1\n"}), w.forking("a"), w.becoming("a", files))
		},
		act: func(w *world) (workspace.Report, error) {
			// A power loss before the seal may take the child's writes, so each
			// attempt follows a turn that makes them anew.
			dir, err := w.folder("a")
			err = errors.Join(err, w.become("a", files), w.disk.dirty(filepath.Join(dir, "f")), w.disk.dirty(filepath.Join(dir, "d/new")))
			return workspace.Report{}, errors.Join(err, w.Seal(w.ctx, "a"))
		},
		observe: func(w *world) (tree, error) {
			child, err := w.read("a", "a:")
			_, errMerge := w.merge("after")
			root, errRoot := w.read(workspace.Root, "")
			return root.with(child), errors.Join(err, errMerge, errRoot)
		},
	}
}

func marking() scenario {
	first, _, _, _ := trees()
	return scenario{
		name: "mark", want: first,
		setup: func(w *world) error { return w.become(workspace.Root, first) },
		act:   func(w *world) (workspace.Report, error) { return workspace.Report{}, w.Mark(w.ctx, 1) },
		observe: func(w *world) (tree, error) {
			err := w.runCommand(nil)
			_, errUndo := w.Undo(w.ctx, "after", 1)
			files, errRead := w.read(workspace.Root, "")
			return files, errors.Join(err, errUndo, errRead)
		},
	}
}

// diverge leaves the child "a" and the user with different edits.
func diverge(w *world) error {
	first, childs, users, _ := trees()
	return all(w.becoming(workspace.Root, first), w.forking("a"), w.becoming("a", childs),
		func() error { return w.Seal(w.ctx, "a") }, w.becoming(workspace.Root, users))
}

// changing completes a scenario that changes target's files, and leaves an
// agent with so many paths in its diff.
func changing(s scenario, agent string, paths int) scenario {
	s.want = s.after.with(tree{"(paths in the diff)": fmt.Sprint(paths)})
	s.observe = func(w *world) (tree, error) {
		files, err := w.read(s.target, "")
		if err != nil {
			return nil, err
		}
		diff, err := w.Diff(w.ctx, agent, nil)
		return files.with(tree{"(paths in the diff)": fmt.Sprint(diff.Changed())}), err
	}
	return s
}

func merging() scenario {
	_, _, users, both := trees()
	return changing(scenario{
		name: "merge", setup: diverge, target: workspace.Root, before: users, after: both,
		act: func(w *world) (workspace.Report, error) { return w.merge("id") },
	}, "a", 0)
}

func unmerging() scenario {
	_, _, users, both := trees()
	return changing(scenario{
		name: "unmerge", target: workspace.Root, before: both, after: users,
		setup: func(w *world) error {
			return all(func() error { return diverge(w) }, func() error { _, err := w.merge("first"); return err })
		},
		act: func(w *world) (workspace.Report, error) { return w.Unmerge(w.ctx, "id", "a") },
	}, "a", 8)
}

func syncing() scenario {
	_, childs, _, both := trees()
	return changing(scenario{
		name: "sync", setup: diverge, target: "a", before: childs, after: both,
		act: func(w *world) (workspace.Report, error) { return w.Sync(w.ctx, "id", "a") },
	}, "a", 8)
}

func undoing() scenario {
	first, childs, _, _ := trees()
	later := tree{"mine": "mine\n"}
	return changing(scenario{
		name: "undo", target: workspace.Root, before: childs.with(later), after: first.with(later),
		setup: func(w *world) error {
			return all(w.becoming(workspace.Root, first), func() error { return w.Mark(w.ctx, 1) },
				func() error { return w.runCommand(childs) }, func() error { return w.MarkEnd(w.ctx, 1) },
				w.becoming(workspace.Root, childs.with(later)))
		},
		act: func(w *world) (workspace.Report, error) { return w.Undo(w.ctx, "id", workspace.Latest) },
	}, workspace.Root, 0)
}

func redoing() scenario {
	undo := undoing()
	return changing(scenario{
		name: "redo", target: workspace.Root, before: undo.after, after: undo.before,
		setup: func(w *world) error {
			return all(func() error { return undo.setup(w) }, func() error { _, err := undo.act(w); return err })
		},
		act: func(w *world) (workspace.Report, error) { return w.Redo(w.ctx, "redo") },
	}, workspace.Root, 8)
}

// mergingBesideAnotherRun has a second run use the project before each attempt
// at the merge. It must find the merge whole or absent.
func mergingBesideAnotherRun() scenario {
	s := merging()
	s.name, s.hasNoEdits = "merge-two-runs", true
	s.act = func(w *world) (workspace.Report, error) {
		config := w.cfg
		config.Dir += "-other"
		if err := workspace.Open(config).RecoverProject(w.ctx); err != nil {
			return workspace.Report{}, err
		}
		if files, err := s.own(w); err != nil || !maps.Equal(files, s.before) && !maps.Equal(files, s.after) {
			return workspace.Report{}, errors.Join(err, fmt.Errorf("another run finds a half-applied merge: %q", files))
		}
		return w.merge("id")
	}
	return s
}

// collecting frees a discarded fork. The other can still be merged, and the
// project forked again.
func collecting() scenario {
	_, _, _, both := trees()
	return scenario{
		name: "gc", want: both,
		setup: func(w *world) error {
			return all(func() error { return diverge(w) }, w.forking("b"), func() error { return w.Discard(w.ctx, "b") })
		},
		act: func(w *world) (workspace.Report, error) {
			_, err := w.GC(w.ctx, workspace.GCOptions{Finished: true})
			return workspace.Report{}, err
		},
		observe: func(w *world) (tree, error) {
			if _, err := w.merge("after"); err != nil {
				return nil, err
			}
			if err := w.forking("c")(); err != nil {
				return nil, err
			}
			return w.read("c", "")
		},
	}
}
