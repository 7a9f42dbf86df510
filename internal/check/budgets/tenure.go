package budgets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check/budgets/rig"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/wire"
)

// countedLogs counts an owner's work on both logs, and apart from that its work
// on each kind of history file. How records group into syncs of the journal
// depends on timing; these do not.
type countedLogs struct {
	disk.FS
	all, live, archive *disk.Counted
}

func countLogs() *countedLogs {
	all := disk.Count(rig.Unsynced{})
	return &countedLogs{FS: all, all: all, live: disk.Count(all), archive: disk.Count(all)}
}

func (c *countedLogs) Open(path string, mode disk.Mode) (disk.File, error) {
	switch filepath.Base(path) {
	case history.LiveFile:
		return c.live.Open(path, mode)
	case history.ArchiveFile:
		return c.archive.Open(path, mode)
	default:
		return c.all.Open(path, mode)
	}
}

// newRun names a run on an empty project.
func newRun(dir string) (home.Run, error) {
	folder := filepath.Join(dir, "project")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return home.Run{}, err
	}
	project, err := home.NewProject(filepath.Join(dir, "state"), folder)
	if err != nil {
		return home.Run{}, err
	}
	return project.Run("run")
}

// tenure is one production owner in this process. After an error it asks nothing more.
type tenure struct {
	ctx   context.Context
	owner *owner.Owner
	fsys  *countedLogs
	err   error
}

// own opens a run for as long as use takes. A passive owner starts no work.
func own(ctx context.Context, run home.Run, passive bool, use func(*tenure)) error {
	t := &tenure{ctx: ctx, fsys: countLogs()}
	environ := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(run.Project.Home)}
	t.owner, t.err = owner.Open(owner.Config{Run: run, Environ: environ, FS: t.fsys, Private: passive})
	if t.err != nil {
		return t.err
	}
	use(t)
	t.owner.Shutdown()
	return errors.Join(t.err, t.owner.Wait())
}

func (t *tenure) expect(code core.Code, req wire.Request) (resp wire.Response) {
	if t.err != nil {
		return resp
	}
	req.ID = wire.NewID()
	if resp, t.err = t.owner.Handle(t.ctx, req, func(wire.Update) {}); t.err == nil && resp.Code != code {
		t.err = fmt.Errorf("%s gave %s: %s", req.Op, resp.Code, resp.Text)
	}
	return resp
}

// finish makes a request, and waits until the root has settled with an answer.
func (t *tenure) finish(req wire.Request) {
	t.expect(core.OK, req)
	for _, seen := range t.expect(core.OK, wire.Request{Op: wire.Wait, Agents: []core.AgentID{core.Root}}).Seen {
		if seen.Result == nil || seen.Result.Outcome != core.TurnAnswered {
			t.err = fmt.Errorf("after %s the root has no answer: %s %+v", req.Op, seen.Reason, seen.Result)
		}
	}
}
