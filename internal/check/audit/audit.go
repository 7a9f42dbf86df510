// Package audit judges a real run's journal against package spec.
//
// It reads the journal alone, from its first row, and changes nothing, so it
// may run beside a live owner. What an owner did outside the journal (when it
// started a command, what it told a client) is not judged here.
//
// A journal that "history repair" rewrote has lost records, so those that it
// saved may well break rules. They are followed, and only later ones are judged.
package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/translate"
	"github.com/harness/harness/spec"
)

// Run judges the journal in a run's folder. It returns a [*check.Violation] for
// the first record that breaks a rule, and another error if the journal cannot
// be read or has no records.
func Run(out io.Writer, runFolder string) error {
	salvaged, err := salvagedRecords(runFolder)
	if err != nil {
		return fmt.Errorf("audit %s: %w", runFolder, err)
	}
	var model spec.Run
	var broken *check.Violation
	records := 0
	view, err := journal.Scan(disk.OS{}, runFolder, func(e journal.Entry) error {
		records++
		if b := judge(&model, e); b != nil && records > salvaged {
			broken = &check.Violation{
				Invariant: string(b.Invariant),
				Detail:    fmt.Sprintf("record %d (%s, at byte %d): %s", records, e.Record.Kind, e.Offset, b.Detail),
			}
			return broken
		}
		return nil
	})
	switch {
	case broken != nil:
		return broken
	case err != nil:
		return fmt.Errorf("audit %s: %w", runFolder, err)
	case records == 0:
		return fmt.Errorf("audit %s: the journal has no records, so nothing was checked", runFolder)
	}
	if salvaged = min(salvaged, records); salvaged > 0 {
		fmt.Fprintf(out, "audit: the journal was repaired, so its first %d records are not judged\n", salvaged)
	}
	fmt.Fprintf(out, "audit: %d records of %d agents and %d owners break no rule\n", records-salvaged, len(view.State.Agents), model.Epoch)
	return nil
}

// salvagedRecords returns the most records that a repair can have saved, from
// the copies that it keeps of damaged journals.
func salvagedRecords(runFolder string) (most int, err error) {
	run := os.DirFS(runFolder)
	copies, err := fs.Glob(run, "repair*/*/"+journal.File) // journal.BackupDirectory, or its legacy name
	for _, name := range copies {
		data, readErr := fs.ReadFile(run, name)
		records := 0
		for line := range bytes.Lines(data) {
			row, _ := log.Unseal(line)
			if _, isBody := journal.DecodeBody(row.Payload); !isBody {
				records++
			}
		}
		most, err = max(most, records), errors.Join(err, readErr)
	}
	return most, err
}

// judge shows the model a record, and then what the core makes of the record's agent.
func judge(model *spec.Run, e journal.Entry) *spec.Breach {
	var found spec.Findings
	model.Judge(translate.Entry(&e.Record), &found)
	if truth := model.Agents[string(e.Record.Agent)]; truth != nil {
		view := e.State.View(e.State.Agent(e.Record.Agent))
		spec.Scene{Before: model, Now: model, Findings: &found}.Shows(truth, translate.Status(&view))
	}
	if len(found.Breaches) == 0 {
		return nil
	}
	return &found.Breaches[0]
}
