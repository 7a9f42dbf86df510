package repair

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/internal/tool"
)

const maxSalvagedLine = log.MaxPayload + 1024

// trimLine removes the bytes that an editor or a crash may have put around a row.
func trimLine(line []byte) []byte { return bytes.Trim(line, "\uFEFF\x00 \t\r") }

// salvage gives keep each row of a file whose seal holds, wherever it stands.
// It calls lose for every other line that is not blank.
func salvage(path string, keep func(log.Row, int64) error, lose func(offset int64)) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	for frame, err := range jsonl.Frames(f, 0, maxSalvagedLine) {
		if err != nil {
			return err
		}
		if row, ok := log.Unseal(trimLine(frame.Bytes)); ok {
			err = keep(row, frame.Start)
		} else if len(bytes.TrimSpace(frame.Bytes)) > 0 {
			lose(frame.Start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewriter copies what can be saved of a journal into a new one.
type rewriter struct {
	report *Report
	out    *journal.Journal
	state  *core.State
	moved  map[core.Ref]core.Ref
	batch  []core.Record
}

// rewriteJournal replaces a damaged journal. It keeps every record that is
// whole and still fits, and stands a notice in for each lost body.
func (r *Report) rewriteJournal(run home.Run, scratch string) error {
	out, state, err := journal.Open(disk.OS{}, scratch, nil)
	if err != nil {
		return err
	}
	defer out.Close()
	w := &rewriter{report: r, out: out, state: state, moved: map[core.Ref]core.Ref{{}: {}}}
	path := filepath.Join(run.Dir(), journal.File)
	err = salvage(path, w.row, func(offset int64) { r.lose("", "the journal's row at offset %d", offset) })
	if err = errors.Join(err, w.begin()); err != nil {
		return err
	}
	for _, a := range state.Tree() {
		if err := w.withholdMail(run.Agent(a.ID), a); err != nil {
			return err
		}
	}
	if err := out.Commit(w.batch); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(run.Dir(), journal.CheckpointFile)); err != nil {
		return err
	}
	return install(filepath.Join(scratch, journal.File), path)
}

func (w *rewriter) row(row log.Row, offset int64) error {
	if body, ok := journal.DecodeBody(row.Payload); ok {
		ref, err := w.out.Stage(body)
		w.moved[core.Ref{Offset: row.Offset, Length: row.Length, Digest: row.Checksum}] = ref
		return err
	}
	record, err := journal.DecodeRecord(row.Payload)
	if err != nil {
		w.report.lose("", "the journal's row at offset %d: %v", offset, err)
		return nil
	}
	if record.Kind != core.Opened || w.state.Epoch == 0 && record.Profile.Grants == nil {
		if err := w.begin(); err != nil {
			return err
		}
	}
	if _, kept := w.moved[record.Settings]; !kept {
		w.report.lose("", "a change of settings; check them, the sandbox's too, and give them to resume")
		record.Settings, w.moved[w.state.Settings] = w.state.Settings, w.state.Settings
	}
	if err := w.moveRefs(reflect.ValueOf(&record).Elem()); err != nil {
		return err
	}
	if err := w.endLostTurn(record); err != nil {
		return err
	}
	if w.add(record) != nil {
		w.report.lose(record.Agent, "the %q record at offset %d, which depends on a lost one", record.Kind, offset)
	}
	const group = 4096
	if len(w.batch) >= group {
		err, w.batch = w.out.Commit(w.batch), nil
	}
	return err
}

// begin supplies the first record, if that was lost.
func (w *rewriter) begin() error {
	if w.state.Epoch > 0 {
		return nil
	}
	return w.add(core.Record{Kind: core.Opened, Profile: core.Profile{Grants: tool.Names()}})
}

// endLostTurn ends a turn whose own end was lost, before the record that
// settles its agent. No Stop would end it later, if the agent is archived.
func (w *rewriter) endLostTurn(r core.Record) error {
	a := w.state.Agent(r.Agent)
	if r.Kind != core.Settled || r.Result.Turn != 0 || a == nil || !a.Turn.Open {
		return nil
	}
	result := core.Result{Turn: a.Turns + 1, Outcome: core.TurnFailed, Error: "the result was lost to damage on the disk"}
	w.report.lose(a.ID, "the result of turn %d", result.Turn)
	return w.add(core.Record{Kind: core.Ended, Agent: a.ID, Result: result})
}

// withholdMail keeps an agent's pending mail from being published, if its
// history may hold a reset that the journal has lost. That mail may have been
// published already, before the reset.
func (w *rewriter) withholdMail(dir string, a *core.Agent) error {
	mail := a.Inbox.Mail
	if len(mail) == 0 {
		return nil
	}
	unexplained, err := possibleResets(dir, a.Context.End)
	for _, in := range mail {
		if in.Reset {
			unexplained--
		}
	}
	if err != nil || unexplained <= 0 {
		return err
	}
	w.report.lose(a.ID, "its pending messages (%d), since a lost record may have been a reset after them", len(mail))
	return w.add(core.Record{Kind: core.Committed, Agent: a.ID, Batch: core.Batch{Through: mail[len(mail)-1].N}})
}

// add numbers a record's epoch afresh, since an open record may be lost.
func (w *rewriter) add(r core.Record) error {
	if r.Epoch = w.state.Epoch; r.Kind == core.Opened {
		r.Epoch++
	}
	err := w.state.Apply(r)
	if err == nil {
		w.batch = append(w.batch, r)
	}
	return err
}

// moveRefs points every reference in a value at the new journal.
func (w *rewriter) moveRefs(v reflect.Value) (err error) {
	if ref, is := reflect.TypeAssert[core.Ref](v); is {
		if _, kept := w.moved[ref]; !kept {
			w.moved[ref], err = w.out.Stage(journal.Body{Text: "[This text was lost to damage on the disk.]"})
		}
		v.Set(reflect.ValueOf(w.moved[ref]))
		return err
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			err = errors.Join(err, w.moveRefs(field))
		}
	case reflect.Slice:
		for i := range v.Len() {
			err = errors.Join(err, w.moveRefs(v.Index(i)))
		}
	default:
	}
	return err
}

// install durably moves a synced file over another.
func install(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return fmt.Errorf("put the repaired file in place: %w", err)
	}
	return disk.OS{}.SyncDir(filepath.Dir(to))
}
