package owner

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/workspace"
)

// forks is the run's workspaces, and the commands that people have asked to run in them.
type forks struct {
	open          sync.Once
	store         *workspace.Store
	listeners     spawnListeners
	lastWriteTime time.Time // of the journal, before this owner opened it
	isOpen        atomic.Bool

	mu    sync.Mutex
	loans map[core.RequestID]*loan
}

func (o *Owner) workspaces() *workspace.Store {
	o.forks.open.Do(func() {
		run, current := o.config.Run, o.setup.current()
		kind := current.Fork
		if kind == "" {
			support, _ := o.support()
			kind, _ = chooseFork("", "", support)
		}
		o.forks.store = workspace.Open(workspace.Config{
			Project: run.Project.Path, Shared: run.Project.Shared(), Dir: run.Work(), ListPrivate: o.listHiddenPaths,
			Kind: workspace.Kind(kind), Git: o.git, View: o.mount, Exclude: current.ForkExclude, Share: current.ForkShare,
			Notify: o.notifyOfFiles, LastWriteTime: o.forks.lastWriteTime,
			CopiesRunAtOwnPath: func() bool {
				support, _ := o.support() // without a sandbox, no child starts
				return support.Level != sandbox.Namespaces
			},
		})
		o.forks.isOpen.Store(true)
	})
	return o.forks.store
}

// migrateWorkspaces converts what an earlier release stored. written is when the journal last changed.
func (o *Owner) migrateWorkspaces(written time.Time) {
	if o.forks.lastWriteTime = written; workspace.NeedsMigration(o.config.Run.Work()) {
		_ = o.workspaces().Migrate() // undo tries again, and reports a failure
	}
}

// listHiddenPaths returns what the sandbox hides, which no snapshot may copy.
func (o *Owner) listHiddenPaths() []string {
	current := o.setup.current()
	return sandbox.Config{
		State: o.config.Run.Project.Home, Hidden: current.SecretFiles(), Readable: current.Access.Readable, Env: current.Access.Env,
		Environ: o.config.Environ, Secrets: provider.SecretNames(),
	}.HiddenPaths()
}

// closeWorkspaces saves what the root's last tool did, when the owner exits in mid-turn.
func (o *Owner) closeWorkspaces() {
	const timeout = 3 * time.Second
	if o.forks.isOpen.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		o.forks.store.Close(ctx)
	}
}

// borrow returns an agent's helper for the workspace's own use.
func (o *Owner) borrow(ctx context.Context, agent string) (*sandbox.Helper, func(), error) {
	d := o.desks.find(core.AgentID(agent))
	if d == nil {
		return nil, nil, fmt.Errorf("there is no agent %q in this run", agent)
	}
	return d.useHelper(ctx, true)
}

func (o *Owner) mount(ctx context.Context, agent string) (string, func(), error) {
	h, done, err := o.borrow(ctx, agent)
	if err != nil {
		return "", nil, err
	}
	return h.View(), done, nil
}

// giveBack closes the helpers of children that were started only to be borrowed.
func (o *Owner) giveBack(agents ...core.AgentID) {
	for _, id := range agents {
		if d := o.desks.find(id); d != nil && id != core.Root {
			if h := d.takeHelper(onlyBorrowed); h != nil {
				_ = h.Close(context.Background())
			}
		}
	}
}

// place says where the agent's files are.
func (d *desk) place(config *sandbox.Config) error {
	p, err := d.owner.workspaces().Place(string(d.id))
	if config.Dir = p.Dir; p.Upper != "" {
		config.Overlay = &sandbox.Overlay{Lower: p.Lower, Upper: p.Upper, Work: p.Work}
	}
	return err
}

func (d *desk) instructions() (filetool.Instructions, error) {
	if d.id != core.Root {
		files, err := d.owner.workspaces().Files(string(d.id))
		if err != nil {
			return filetool.Instructions{}, err
		}
		return tool.LoadInstructions(d.owner.filterFiles(d.id, files))
	}
	root, err := os.OpenRoot(d.owner.config.Run.Project.Path)
	if err != nil {
		return filetool.Instructions{}, err
	}
	defer root.Close()
	return tool.LoadInstructions(d.owner.filterFiles(d.id, filetool.Confined(root)))
}

func (d *desk) fork(ctx context.Context, e core.Effect) (core.Event, error) {
	defer d.owner.giveBack(d.id)
	children := make([]string, len(e.Forking.Children))
	for i, id := range e.Forking.Children {
		children[i] = string(id)
	}
	cut := fmt.Sprintf("%s-%d", d.id, e.Forking.Cut)
	return core.Done{Op: e.Op}, d.owner.workspaces().Fork(ctx, string(d.id), cut, children)
}

func (d *desk) mark(ctx context.Context, e core.Effect) (core.Event, error) {
	err := d.owner.workspaces().Mark(ctx, e.Turn)
	if err != nil && ctx.Err() == nil {
		d.owner.note(d.id, "this turn cannot be undone, since its starting files were not saved: %v", err)
	}
	return core.Done{Op: e.Op}, err
}

func (d *desk) drain(ctx context.Context, e core.Effect) (core.Event, error) {
	if d.id != core.Root {
		d.talk.Lock()
		d.talk.forget()
		d.talk.Unlock()
		snapshotErr, err := d.seal(ctx)
		if snapshotErr != nil {
			return core.SnapshotFailed{Op: e.Op, Error: storable(snapshotErr.Error())}, err
		}
		return core.Done{Op: e.Op}, err
	}
	if e.Keep {
		d.markEnd(ctx, e.Turn)
		return core.Done{Op: e.Op}, nil
	}
	if err := d.endProcesses(ctx); err != nil {
		return nil, err
	}
	d.markEnd(ctx, e.Turn)
	d.owner.workspaces().SetBackground(false)
	return core.Done{Op: e.Op}, d.endProcesses(ctx) // asking git may have started a helper
}

// seal ends a child's processes and saves its files. A helper with no processes
// stays until then, since the snapshot may need to ask git about new files.
// drainErr says that its processes are not proven gone.
func (d *desk) seal(ctx context.Context) (snapshotErr, drainErr error) {
	if !d.idle() {
		if err := d.endProcesses(ctx); err != nil {
			return nil, err
		}
	}
	if snapshotErr = d.owner.workspaces().Seal(ctx, string(d.id)); snapshotErr != nil {
		d.owner.note(d.id, "its files were not saved: %v; repair them with harness exec, or discard it", snapshotErr)
	}
	return snapshotErr, d.endProcesses(ctx)
}

func (d *desk) markEnd(ctx context.Context, turn int) {
	if turn == 0 {
		return
	}
	if err := d.owner.workspaces().MarkEnd(ctx, turn); err != nil {
		d.owner.note(d.id, "the end of this turn was not saved for undo: %v", err)
	}
}
