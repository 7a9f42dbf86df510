package crashcut

import (
	"reflect"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/journal"
)

const (
	runDir = "/"

	markFromCheckpoint = "a checkpoint was used"
	markPastCheckpoint = "records after a checkpoint were replayed"
	markRepublished    = "an input in the history was not committed, and was published again"
)

func journalScenarios() []Scenario {
	return []Scenario{{
		Name:      "journal-checkpoint",
		live:      func(l *life) error { return liveRun(l, acceptAndCheckpoint) },
		bounds:    [...]bounds{cuts(256, 211, 2, 307, 2), cuts(128, 19, 4, 97, 3), cuts(64, 3, 6, 23, 4)},
		sometimes: everyLife(markUnacknowledged, markFromCheckpoint, markPastCheckpoint, markLostRename),
	}, {
		Name:      "journal-with-history",
		live:      func(l *life) error { return liveRun(l, deliverAndCompact) },
		bounds:    [...]bounds{cuts(256, 401, 1, 401, 1), cuts(64, 7, 4, 29, 4), cuts(64, 1, 6, 5, 5)},
		sometimes: everyLife(markUnacknowledged, markRepublished, markBothFiles, markLostRename),
	}}
}

// run is an owner with one agent. The oracle's rows are the messages sent to
// it: each must be either in its committed history or pending, and only once.
type run struct {
	*life
	journal *journal.Journal
	state   *core.State
	store   *history.Store
}

func liveRun(l *life, work func(*run) error) error {
	r := &run{life: l}
	if err := r.recover(); err != nil {
		return err
	}
	err := r.commit(core.Record{Kind: core.Opened, Epoch: r.state.Epoch + 1})
	if err == nil {
		err = work(r)
	}
	if err != nil {
		return err
	}
	return l.observe(r.checkLoad)
}

func (r *run) recover() (err error) {
	replayed := 0
	r.journal, r.state, err = journal.Open(r.disk, runDir, func(journal.Entry) error {
		replayed++
		return nil
	})
	if err != nil {
		return err
	}
	var found, rows []string
	err = r.observe(func() error {
		if found, rows, err = r.messages(); err != nil {
			return err
		}
		return r.checkFold(replayed)
	})
	if err != nil {
		return err
	}
	size := r.size(livePath)
	if r.store, err = openHistory(r.life, r.root().Context.Start, rows); err != nil {
		return err
	}
	r.search.mark(markRepublished, r.size(livePath) < size && len(r.root().Inbox.Mail) > 0)
	return r.recovered(found)
}

func (r *run) root() *core.Agent {
	if root := r.state.Agent(core.Root); root != nil {
		return root
	}
	return &core.Agent{}
}

// checkFold compares the recovered state with the fold of the whole journal.
func (r *run) checkFold(replayed int) error {
	records := 0
	whole, err := journal.Scan(r.disk, runDir, func(journal.Entry) error {
		records++
		return nil
	})
	if err != nil {
		return err
	}
	r.search.mark(markFromCheckpoint, replayed < records)
	r.search.mark(markPastCheckpoint, replayed < records && replayed > 0)
	return equalStates(r.state, whole.State)
}

// checkLoad checks what a process that is not the owner finds.
func (r *run) checkLoad() error {
	view, err := journal.Load(r.disk, runDir)
	if err != nil {
		return err
	}
	found, _, err := (&run{life: r.life, journal: r.journal, state: view.State}).messages()
	if err == nil {
		err = r.oracle.admits(found)
	}
	if err != nil {
		return err
	}
	return equalStates(view.State, r.state)
}

func equalStates(opened, folded *core.State) error {
	if a, b := opened.Durable(), folded.Durable(); !reflect.DeepEqual(a, b) {
		return violated(CheckpointEqualsFold, "opened epoch %d with root %+v; the records give epoch %d with root %+v",
			a.Epoch, a.Agent(core.Root), b.Epoch, b.Agent(core.Root))
	}
	return nil
}

// messages returns the published and the pending ones, and the text of every committed row.
func (r *run) messages() (messages, rows []string, err error) {
	for row, err := range history.NewReader(r.disk, agentDir, 1).Rows(r.root().Context.End) {
		if err != nil {
			return nil, nil, violated(AcknowledgedSurvives, "a committed row: %v", err)
		}
		if rows = append(rows, row.Text); row.Kind == history.Input {
			messages = append(messages, row.Text)
		}
	}
	for _, input := range r.root().Inbox.Mail {
		body, err := r.journal.Read(input.Body)
		if err != nil {
			return nil, nil, violated(AcknowledgedSurvives, "a recovered record's body: %v", err)
		}
		messages = append(messages, body.Text)
	}
	return messages, rows, nil
}

func (r *run) commit(record core.Record) error {
	if record.Kind != core.Opened {
		record.Epoch, record.Agent = r.state.Epoch, core.Root
	}
	if err := r.state.Apply(record); err != nil {
		return err
	}
	again := func() error { return r.journal.Commit([]core.Record{record}) }
	if err := again(); err != nil {
		return r.ended(err, again)
	}
	r.acknowledge()
	return nil
}

func (r *run) accept() error {
	text := r.name(0)
	ref, err := r.journal.Stage(journal.Body{Text: text})
	if err != nil {
		return err
	}
	r.submit(text)
	return r.commit(core.Record{Kind: core.Accepted, Input: core.Input{Source: core.Message, Origin: core.Manual, Body: ref}})
}

// acceptAndCheckpoint leaves one record past the checkpoint.
func acceptAndCheckpoint(r *run) error {
	if err := r.accept(); err != nil || r.number == lastLife {
		return err
	}
	if err := r.journal.Checkpoint(r.state); err != nil && !r.failed() {
		return err
	}
	return r.accept() // a failed checkpoint must not end the journal
}

// deliverAndCompact takes a message through both logs, then ends the context.
func deliverAndCompact(r *run) error {
	if err := r.accept(); err != nil {
		return err
	}
	var rows []history.Row
	for _, input := range r.root().Inbox.Mail {
		body, err := r.journal.Read(input.Body)
		if err != nil {
			return err
		}
		rows = append(rows, history.Row{Kind: history.Input, Text: body.Text})
	}
	if _, err := r.store.Append(r.root().Context.End, rows...); err != nil {
		return err
	}
	batch := core.Batch{Through: r.root().Inbox.Accepted}
	if err := r.commit(core.Record{Kind: core.Committed, Batch: batch, Growth: core.Growth{End: r.store.End()}}); err != nil {
		return err
	}
	if r.number == lastLife {
		return nil
	}
	return r.compact()
}

func (r *run) compact() error {
	if _, err := publish(r.life, r.store, int(r.root().Context.End), history.Boundary, history.Setup); err != nil {
		return err
	}
	end := r.store.End()
	if err := r.commit(core.Record{Kind: core.Compacted, Growth: core.Growth{Start: end, End: end}}); err != nil {
		return err
	}
	return r.store.Rotate(end)
}
