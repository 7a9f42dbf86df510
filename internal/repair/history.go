package repair

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/log"
)

// lostSource marks a row that stands where one was lost, so that the others keep their numbers.
const lostSource = "lost"

// mender copies what can be saved of one history into a new file.
type mender struct {
	report *Report
	agent  *core.Agent
	// blind says that the journal was damaged too, and so may not know of the
	// latest reset. Whatever might be one then counts as one.
	blind bool

	out     *history.Batches
	next    int64
	dropped int64 // the last row past the committed ones
	context []history.Row
}

// rewriteHistory replaces an agent's files with one that holds each committed
// row, or a stand-in. It returns the context to go on with.
func (r *Report) rewriteHistory(dir, scratch string, a *core.Agent, blind bool) ([]history.Row, error) {
	store, _, err := history.Open(disk.OS{}, scratch, 0, 0)
	if err != nil {
		return nil, err
	}
	m := &mender{report: r, agent: a, blind: blind, out: store.Batches(0), next: 1}
	if err := salvageHistory(dir, m.row, m.unreadable); err != nil {
		return nil, err
	}
	if m.dropped > 0 && blind {
		r.lose(a.ID, "rows %d to %d of its history, which no record that is left commits", a.Context.End+1, m.dropped)
	}
	if err := errors.Join(m.fill(a.Context.End+1), m.out.Flush(), disk.MkdirAll(disk.OS{}, dir)); err != nil {
		return nil, err
	}
	if live := filepath.Join(dir, history.LiveFile); a.Context.End == 0 {
		err = os.RemoveAll(live)
	} else {
		err = install(filepath.Join(scratch, history.LiveFile), live)
	}
	if err != nil {
		return nil, err
	}
	return sendable(m.context), errors.Join(os.RemoveAll(filepath.Join(dir, history.ArchiveFile)), disk.OS{}.SyncDir(dir))
}

// salvageHistory gives keep each whole row of an agent's two files, oldest
// first, and calls lose for every other line.
func salvageHistory(dir string, keep func(history.Row) error, lose func()) error {
	decode := func(sealed log.Row, _ int64) error {
		row, err := history.Decode(sealed.Payload)
		if err == nil {
			return keep(row)
		}
		lose()
		return nil
	}
	for _, name := range []string{history.ArchiveFile, history.LiveFile} {
		if err := salvage(filepath.Join(dir, name), decode, func(int64) { lose() }); err != nil {
			return err
		}
	}
	return nil
}

// possibleResets counts the resets after row end, and the lines that may have been one.
func possibleResets(dir string, end int64) (n int, err error) {
	err = salvageHistory(dir, func(row history.Row) error {
		if row.Seq > end && row.Cause == history.Reset {
			n++
		}
		return nil
	}, func() { n++ })
	return n, err
}

func (m *mender) row(row history.Row) error {
	switch {
	case row.Seq > m.agent.Context.End:
		if m.dropped = row.Seq; row.Kind == history.Boundary {
			m.floor()
		}
	case row.Seq >= m.next:
		// The journal may have lost their count, and would then give these out again.
		row.ID, row.Nonce = "", ""
		return errors.Join(m.fill(row.Seq), m.keep(row))
	}
	return nil
}

// unreadable matters only at the end: a lost row before that shows as a gap.
func (m *mender) unreadable() {
	if m.next > m.agent.Context.End {
		m.floor()
	}
}

func (m *mender) floor() {
	if m.blind && len(m.context) > 0 {
		m.report.lose(m.agent.ID, "its context up to row %d, since a lost row may have been a reset", m.next-1)
		m.context = nil
	}
}

// fill stands in for the rows before seq that were not found.
func (m *mender) fill(seq int64) error {
	if m.next >= seq {
		return nil
	}
	m.report.lose(m.agent.ID, "rows %d to %d of its history", m.next, seq-1)
	for m.next < seq {
		lost := history.Row{Seq: m.next, Kind: history.Input, Source: lostSource, Origin: string(core.Auto), Text: lostText}
		if err := m.keep(lost); err != nil {
			return err
		}
	}
	return nil
}

const lostText = "[A part of the conversation was lost here, to damage on the disk.]"

func (m *mender) keep(row history.Row) error {
	if row.Source == lostSource {
		m.floor()
	}
	if row.Kind == history.Boundary {
		m.context = nil
	} else if row.Seq >= m.agent.Context.Start {
		m.context = append(m.context, row)
	}
	m.next++
	return m.out.Add(row)
}

// sendable makes a context with holes in it valid: each call has one result.
// Reasoning is left out, since it is bound to the conversation as it was.
func sendable(rows []history.Row) []history.Row {
	var out, omits []history.Row
	var open []history.Call
	closeCalls := func(n int) {
		for _, call := range open[:n] {
			out = append(out, history.Row{Kind: history.Result, CallID: call.ID, Failed: true, Text: "outcome unknown: this call's result was lost."})
		}
		open = open[n:]
	}
	for _, row := range rows {
		row.Raw = nil
		answers := slices.IndexFunc(open, func(c history.Call) bool { return c.ID == row.CallID })
		switch {
		case row.Kind == history.Setup, row.Source == lostSource && len(open) > 0:
		case row.Kind == history.Omit:
			omits = append(omits, row)
		case row.Kind == history.Result && answers >= 0:
			closeCalls(answers)
			out, open = append(out, row), open[1:]
		case row.Kind != history.Result:
			closeCalls(len(open))
			if len(out) == 0 && row.Kind == history.Reply {
				out = append(out, history.Row{Kind: history.Input, Source: string(core.Notice), Origin: string(core.Auto), Text: lostText})
			}
			if row.Source == lostSource {
				row.Source = string(core.Notice)
			}
			out, open = append(out, row), row.Calls
		}
	}
	closeCalls(len(open))
	return append(out, omits...)
}
