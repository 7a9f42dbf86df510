// Package mux reads a history of coder/mux and converts it to history rows.
//
// The rows have no Seq and no Setup among them. Every request built from them is
// valid: a context starts with an Input, no row is empty, and each call has an
// id of its own and exactly one Result. Nothing before the last reset, or a
// damaged row that might be one, is in the live context. mux's files are only read.
package mux

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/jsonl/evidence"
)

const (
	liveFile         = "chat.jsonl"
	archiveFile      = "chat-archive.jsonl"
	cancellationFile = "compaction-cancellation.json"
	partialFile      = "partial.json"
)

// Rows of any size are judged. These bound what is then held in memory.
const (
	MaxRow     = 64 << 20  // a larger row is skipped
	MaxContext = 512 << 20 // a larger live context is refused
)

// History is a mux history, converted. The whole of it is Older, then Context.
type History struct {
	// Context is what mux would send to a model next. It is empty just after a reset.
	Context []history.Row
	// Stop is nil unless one is in force.
	Stop *Stop

	Rows, Copies int // mux's distinct rows, and further appearances of them
	// Skipped has the rows that are left out. Older may add to it.
	Skipped evidence.Findings[evidence.Fault]
	// Notes tells of all else that the user should know: what was changed or left out, and collisions.
	Notes evidence.Findings[string]

	files *evidence.Files
	rows  []source // the distinct rows, in order
	floor int      // in rows, of the last boundary, or -1
}

// source is a row of mux's.
type source struct {
	place    evidence.Place
	boundary evidence.Boundary
	usable   bool // it can be read and converted
	latest   int  // counts appearances in the files, up to its last
	live     bool
}

// Open reads the history at path, which is chat.jsonl or its folder, with the
// archive and the cancellation file beside it. Progress may be nil. The caller
// closes the result.
func Open(ctx context.Context, path string, progress func(done, total int64)) (*History, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, liveFile)
	}
	if filepath.Base(path) == archiveFile {
		return nil, fmt.Errorf("%q holds only older rows, which a later reset may have hidden; name the %s beside it", path, liveFile)
	}
	files, err := evidence.Open(path, filepath.Join(filepath.Dir(path), archiveFile))
	if err != nil {
		return nil, err
	}
	h := &History{files: files, floor: -1}
	if err := h.load(ctx, path, progress); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close releases mux's files.
func (h *History) Close() error { return h.files.Close() }

func (h *History) load(ctx context.Context, path string, progress func(done, total int64)) error {
	stopPath := filepath.Join(filepath.Dir(path), cancellationFile)
	record, err := readCancellation(stopPath)
	if err != nil {
		return err
	}
	if record != nil {
		h.Stop = parseStop(record)
	}
	if err := h.survey(ctx, path, progress); err != nil {
		return err
	}
	if err := h.convertLive(ctx); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(path), partialFile)); err == nil {
		h.Notes.Add("the unfinished reply in " + partialFile + " is left out")
	}
	again, err := readCancellation(stopPath)
	if err == nil && !bytes.Equal(again, record) {
		err = fmt.Errorf("%q %w", stopPath, evidence.ErrChanged)
	}
	return errors.Join(err, h.files.Unchanged())
}

func (h *History) survey(ctx context.Context, path string, progress func(done, total int64)) error {
	appearances := 0
	q := evidence.Query{Progress: progress, Visit: func(e evidence.Entry) error {
		appearances++
		h.record(e, appearances)
		return nil
	}}
	if h.Stop != nil && h.Stop.Reason == "" {
		q.Nonces = []string{h.Stop.Nonce}
	}
	report, err := h.files.Survey(ctx, Dialect(), q)
	if err != nil {
		return err
	}
	switch h.Rows, h.Copies = report.Rows, report.Copies; h.Rows {
	case 0:
		return fmt.Errorf("%q has no rows", path)
	case report.Unreadable.Count:
		return fmt.Errorf("no row is a mux message: %v", report.Unreadable.First[0])
	}
	for _, c := range report.Collisions.First {
		h.Notes.Add(c.String())
	}
	for _, nonce := range q.Nonces {
		if _, err := report.Witness(nonce); err != nil {
			h.Stop.Reason = err.Error()
		} else {
			h.Stop = nil
		}
	}
	return nil
}

func (h *History) record(e evidence.Entry, appearance int) {
	if !e.Copy {
		cause := skipCause(e)
		h.rows = append(h.rows, source{place: e.Place, usable: cause == ""})
		if cause != "" {
			h.Skipped.Add(evidence.Fault{Place: e.Place, Cause: cause})
		} else if !e.Row.ValidUTF8 {
			h.note(e.Place, "bytes that are not UTF-8 become U+FFFD")
		}
	}
	row := &h.rows[e.Index]
	row.latest = appearance
	if e.Boundary != evidence.NoBoundary {
		row.boundary, h.floor = e.Boundary, e.Index
	}
}

func skipCause(e evidence.Entry) string {
	const floor = "it might be a reset, so nothing before it is sent"
	switch {
	case e.Boundary == evidence.PossibleReset && e.Unreadable != "":
		return e.Unreadable + "; " + floor
	case e.Boundary == evidence.PossibleReset:
		return floor
	case e.Unreadable == "" && e.End-e.Start > MaxRow:
		return fmt.Sprintf("it is larger than the limit of %d MiB", MaxRow>>20)
	}
	return e.Unreadable
}

func (h *History) note(p evidence.Place, text string) { h.Notes.Add(p.String() + ": " + text) }

// markLive picks the live context, and returns its size. With copies about, a
// row must follow every boundary at its first appearance, and the last boundary
// at its latest, so that no order of copies brings hidden text back.
func (h *History) markLive() (size int64) {
	for i := len(h.rows) - 1; i >= 0; i-- {
		row := &h.rows[i]
		if row.boundary == evidence.NoBoundary {
			row.live = h.floor < 0 || row.latest > h.rows[h.floor].latest
		} else {
			row.live = i == h.floor && row.boundary == evidence.Compaction // the summary
		}
		if row.live && row.usable {
			size += row.place.End - row.place.Start
		}
		if row.boundary != evidence.NoBoundary {
			break
		}
	}
	return size
}

func (h *History) convertLive(ctx context.Context) error {
	if size := h.markLive(); size > MaxContext {
		return fmt.Errorf("the live context has %d MiB, and the limit is %d; compact it in mux first", size>>20, MaxContext>>20)
	}
	c := converter{note: h.note}
	for i, row := range h.rows {
		if !row.live {
			continue
		}
		rows, err := h.convert(ctx, &c, i)
		if err != nil {
			return err
		}
		h.Context = append(h.Context, rows...)
	}
	return nil
}

// Older yields the rows before the live context, for the archive, converting one
// at a time. The last is a Boundary. After an error, all that came before is void.
func (h *History) Older(ctx context.Context) iter.Seq2[history.Row, error] {
	return func(yield func(history.Row, error) bool) {
		c := converter{note: func(evidence.Place, string) {}}
		var last history.Kind
		for i := range h.rows {
			rows, err := h.olderRows(ctx, &c, i)
			if err != nil {
				yield(history.Row{}, err)
				return
			}
			for _, row := range rows {
				if last = row.Kind; !yield(row, nil) {
					return
				}
			}
		}
		if err := h.files.Unchanged(); err != nil {
			yield(history.Row{}, err)
		} else if h.floor >= 0 && last != history.Boundary {
			yield(boundaryRow(h.rows[h.floor].boundary), nil)
		}
	}
}

func (h *History) olderRows(ctx context.Context, c *converter, i int) (rows []history.Row, err error) {
	if b := h.rows[i].boundary; b != evidence.NoBoundary {
		*c = converter{note: c.note}
		rows = append(rows, boundaryRow(b))
	}
	if h.rows[i].live {
		return rows, nil
	}
	converted, err := h.convert(ctx, c, i)
	return append(rows, converted...), err
}

func boundaryRow(b evidence.Boundary) history.Row {
	if b == evidence.Compaction {
		return history.Row{Kind: history.Boundary, Cause: history.Compaction}
	}
	return history.Row{Kind: history.Boundary, Cause: history.Reset}
}

func (h *History) convert(ctx context.Context, c *converter, i int) ([]history.Row, error) {
	row := h.rows[i]
	if !row.usable || row.boundary == evidence.Reset || ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	data, err := h.files.Read(row.place)
	if err != nil {
		return nil, err
	}
	started := c.started
	rows := c.convert(row, fmt.Sprintf("mux-%d", i+1), data)
	if cause := unfit(rows, len(data)); cause != "" {
		h.Skipped.Add(evidence.Fault{Place: row.place, Cause: cause})
		h.rows[i].usable, c.started = false, started
		return nil, nil
	}
	return rows, nil
}

// unfit says why the rows made from size bytes cannot be stored, if they cannot.
func unfit(rows []history.Row, size int) string {
	if len(rows) == 0 {
		return "it has nothing to send"
	}
	if size < MaxRow/8 { // escaping makes nothing grow that much
		return ""
	}
	for _, row := range rows {
		if _, err := history.Encode(row); err != nil {
			return err.Error()
		}
	}
	return ""
}
