// Package repair checks a run's two logs from end to end, and mends them.
// Nothing else reads whole histories.
package repair

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/jsonl/evidence"
)

// Progress is told how many bytes of a file have been read.
type Progress func(file string, done, total int64)

// Findings is what [Verify] saw. The run is sound if there are no problems.
type Findings struct {
	Records   int       `json:"records"`
	Agents    int       `json:"agents"`
	Rows      int64     `json:"rows"`
	Witnesses int       `json:"witnesses"`
	Problems  []Problem `json:"problems"`
}

// Problem is one thing that is wrong. Agent is empty if it is in the journal.
type Problem struct {
	Agent core.AgentID `json:"agent,omitzero"`
	Cause string       `json:"cause"`
}

// Verify checks every row of the journal and of each history, and that each
// Stop that a turn replaced has exactly one witness. It changes nothing. An
// error means that it could not look, as when a file changed meanwhile.
func Verify(ctx context.Context, run home.Run, progress Progress) (Findings, error) {
	var f Findings
	retired := map[core.AgentID]map[string]int64{} // nonce to the last row of the batch that holds its witness
	view, err := journal.Scan(disk.OS{}, run.Dir(), func(e journal.Entry) error {
		f.Records++
		switch r := e.Record; {
		case r.Kind == core.Adopted:
			delete(retired, r.Agent) // the repair has reported what it lost
		case r.Batch.Nonce != "":
			if retired[r.Agent] == nil {
				retired[r.Agent] = map[string]int64{}
			}
			retired[r.Agent][r.Batch.Nonce] = r.Growth.End
		}
		return ctx.Err()
	})
	if err != nil {
		if versionErr := checkJournalVersion(run); versionErr != nil {
			return f, versionErr
		}
		return f, f.note(ctx, "", err)
	}
	for _, a := range view.State.Tree() {
		f.Agents++
		if err := f.note(ctx, "", lostEnd(run, a)); err != nil {
			return f, err
		}
		if err := f.note(ctx, a.ID, f.history(ctx, run.Agent(a.ID), a, retired[a.ID], progress)); err != nil {
			return f, err
		}
	}
	return f, nil
}

// note keeps an error as a problem if it is about content, and returns any other.
func (f *Findings) note(ctx context.Context, agent core.AgentID, err error) error {
	_, system := errors.AsType[*os.PathError](err)
	if err == nil || ctx.Err() != nil || errors.Is(err, evidence.ErrChanged) || system && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	f.Problems = append(f.Problems, Problem{Agent: agent, Cause: err.Error()})
	return nil
}

// lostEnd fails if a history shows that the journal has lost its last records,
// which looks like a tear to the journal itself: rows move to the archive only
// after a durable record has ended their context.
func lostEnd(run home.Run, a *core.Agent) error {
	first, err := history.FirstLive(disk.OS{}, run.Agent(a.ID))
	if err != nil || first <= max(a.Context.Start, 1) {
		return nil //nolint:nilerr // the history's own check reports it
	}
	// An owner may have compacted since the journal was read.
	if now, err := journal.Load(disk.OS{}, run.Dir()); err == nil && first <= now.State.Agent(a.ID).Context.Start {
		return fmt.Errorf("the history of %s %w", a.ID, evidence.ErrChanged)
	}
	return fmt.Errorf("its last records are lost: it does not know of the context of %s that starts after row %d", a.ID, first)
}

func (f *Findings) history(ctx context.Context, dir string, a *core.Agent, retired map[string]int64, progress Progress) error {
	if a.Context.End == 0 {
		return nil
	}
	files, err := evidence.Open(filepath.Join(dir, history.LiveFile), filepath.Join(dir, history.ArchiveFile))
	if err != nil {
		return err
	}
	defer files.Close()
	rowsErr := f.rows(ctx, dir, a)
	nonces := slices.Sorted(maps.Keys(retired))
	report, err := files.Survey(ctx, evidence.Native(), evidence.Query{
		Nonces: nonces, Progress: func(done, total int64) { progress(string(a.ID), done, total) },
	})
	if err != nil || rowsErr != nil {
		return errors.Join(err, rowsErr)
	}
	if report.Collisions.Count > 0 {
		return errors.New(report.Collisions.First[0].String())
	}
	for _, nonce := range nonces {
		w, err := report.Witness(nonce)
		if err == nil && w.Seq > retired[nonce] {
			err = fmt.Errorf("the witness of Stop %s is row %d, which the record that retired it does not commit", nonce, w.Seq)
		}
		if err != nil {
			return err
		}
		f.Witnesses++
	}
	return nil
}

// rows checks each committed row's seal, and that the live context can be sent.
func (f *Findings) rows(ctx context.Context, dir string, a *core.Agent) error {
	var open []history.Call
	for row, err := range history.NewReader(disk.OS{}, dir, 1).Rows(a.Context.End) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		f.Rows++
		switch live := row.Seq >= a.Context.Start; {
		case !live:
		case row.Source == lostSource:
			return fmt.Errorf("row %d stands for a lost row, in a repair that did not finish", row.Seq)
		case row.Kind == history.Result && len(open) > 0 && open[0].ID == row.CallID:
			open = open[1:]
		case row.Kind == history.Result || len(open) > 0:
			return fmt.Errorf("row %d breaks the pairing of calls and results", row.Seq)
		default:
			open = row.Calls
		}
	}
	if len(open) != len(a.Calls) && !a.Exec {
		return fmt.Errorf("the history ends with %d calls unanswered, and the journal has %d", len(open), len(a.Calls))
	}
	return nil
}
