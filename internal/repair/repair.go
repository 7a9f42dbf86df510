package repair

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// Report says what a repair did. With no problems it did nothing.
type Report struct {
	Problems []Problem `json:"problems"`
	Copy     string    `json:"copy,omitzero"` // the folder that keeps the files as they were
	Lost     []Problem `json:"lost"`
}

func (r *Report) lose(agent core.AgentID, format string, args ...any) {
	r.Lost = append(r.Lost, Problem{Agent: agent, Cause: fmt.Sprintf(format, args...)})
}

// Repair mends a run that has no owner. It keeps a copy of each file that it
// changes, and leaves the run stopped. If it is cut off, run it again.
func Repair(ctx context.Context, run home.Run, environ []string, progress Progress) (Report, error) {
	var r Report
	contexts, err := r.mendFiles(ctx, run, progress)
	if err != nil || len(r.Problems) == 0 {
		return r, err
	}
	o, err := owner.Open(owner.Config{Run: run, Environ: environ, Private: true})
	if err != nil {
		return r, err
	}
	// A root that was cancelled refuses this, and is stopped already.
	stop, err := o.Handle(ctx, wire.Request{Op: wire.Control, ID: wire.NewID(), Verb: core.VerbStop}, func(wire.Update) {})
	if err == nil && stop.Code != core.OK && stop.Code != core.Refused {
		err = errors.New(stop.Text)
	}
	for _, c := range contexts { // one agent's failure must not leave the others their old contexts
		err = errors.Join(err, o.Adopt(ctx, c.agent, nil, c.rows))
	}
	o.Leave()
	return r, errors.Join(err, o.Wait())
}

type mended struct {
	agent core.AgentID
	rows  []history.Row
}

func (r *Report) mendFiles(ctx context.Context, run home.Run, progress Progress) ([]mended, error) {
	lock, err := run.Lock()
	if err != nil {
		return nil, fmt.Errorf("%w; a repair needs it to have ended", err)
	}
	defer lock.Close()
	found, err := Verify(ctx, run, progress)
	if r.Problems = found.Problems; err != nil || len(r.Problems) == 0 {
		return nil, err
	}
	if err := errors.Join(journal.BlockLegacyRepair(run.Dir()), disk.OS{}.SyncDir(run.Dir())); err != nil {
		return nil, err
	}
	// Whoever opens the run next finds it stopped, even if this process dies.
	r.Copy = filepath.Join(run.Dir(), journal.BackupDirectory, wire.NewID())
	scratch := filepath.Join(r.Copy, "new")
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := errors.Join(volume.PutControl(run, core.Root, wire.NewID(), core.VerbStop), disk.MkdirAll(disk.OS{}, scratch)); err != nil {
		return nil, err
	}
	blind := slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Agent == "" })
	if blind {
		if err := r.keepCopy(run, journal.File); err != nil {
			return nil, err
		}
		if err := r.rewriteJournal(run, scratch); err != nil {
			return nil, err
		}
	}
	return r.mendHistories(run, scratch, blind)
}

// mendHistories rewrites the damaged ones, and all of them if the journal has lost a row.
func (r *Report) mendHistories(run home.Run, scratch string, blind bool) ([]mended, error) {
	view, err := journal.Load(disk.OS{}, run.Dir())
	if err != nil {
		return nil, err
	}
	var contexts []mended
	for _, a := range view.State.Tree() {
		damaged := blind || slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Agent == a.ID })
		if !damaged {
			continue
		}
		folder := filepath.Join("agents", string(a.ID))
		if err := errors.Join(r.keepCopy(run, filepath.Join(folder, history.LiveFile)), r.keepCopy(run, filepath.Join(folder, history.ArchiveFile))); err != nil {
			return nil, err
		}
		rows, err := r.rewriteHistory(run.Agent(a.ID), filepath.Join(scratch, string(a.ID)), a, blind)
		if err != nil {
			return nil, fmt.Errorf("mend the history of %s: %w", a.ID, err)
		}
		contexts = append(contexts, mended{a.ID, rows})
	}
	return contexts, nil
}

// keepCopy durably copies one of the run's files, if it exists.
func (r *Report) keepCopy(run home.Run, name string) error {
	from, err := os.Open(filepath.Join(run.Dir(), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer from.Close()
	path := filepath.Join(r.Copy, name)
	if err := disk.MkdirAll(disk.OS{}, filepath.Dir(path)); err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer to.Close()
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Sync(), disk.OS{}.SyncDir(filepath.Dir(path)))
}
