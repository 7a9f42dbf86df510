package evidence

import (
	"context"
	"io"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/shape"
)

// Query says what a survey is to look for.
type Query struct {
	Nonces []string // those that [Report.Witness] will be asked about
	// Visit, unless nil, gets every row but the blank ones, the archive's first.
	// What it learns is void if the survey fails. An error ends the survey.
	Visit func(Entry) error
	// Progress, unless nil, gets the bytes read so far and the total.
	Progress func(done, total int64)
}

// Entry is one row as it stands in a file.
type Entry struct {
	Place
	Claims
	Row jsonl.Row
	// Unreadable says why the row does not fit the dialect.
	Unreadable string
	// Index numbers distinct rows from 0, so a Copy has that of its first appearance.
	Index int
	Copy  bool
}

// Examine opens a history, surveys it, and closes it however that ends.
func Examine(ctx context.Context, live, archive string, d Dialect, q Query) (*Report, error) {
	h, err := Open(live, archive)
	if err != nil {
		return nil, err
	}
	defer h.Close()
	return h.Survey(ctx, d, q)
}

// Survey reads both files once, and again only the rows that look like copies.
func (h *Files) Survey(ctx context.Context, d Dialect, q Query) (*Report, error) {
	s := &survey{files: h, dialect: d, query: q, report: newReport(q.Nonces)}
	longest := 0
	for _, nonce := range q.Nonces {
		longest = max(longest, len(nonce))
	}
	s.projector = shape.NewProjector(d.Schema, longest)
	for i := range h.files {
		if err := s.walk(ctx, &h.files[i]); err != nil {
			return nil, err
		}
	}
	if err := h.Unchanged(); err != nil {
		return nil, err
	}
	return s.report, nil
}

type survey struct {
	files     *Files
	dialect   Dialect
	query     Query
	projector *shape.Projector
	report    *Report
	done      int64 // the size of the files already walked
}

func (s *survey) walk(ctx context.Context, f *file) error {
	if f.handle == nil {
		return nil
	}
	v := jsonl.Visitor{
		Token: func(t jsonl.Token) error { s.projector.Token(t); return nil },
		Row:   func(row jsonl.Row) error { return s.endRow(ctx, f.path, row) },
	}
	if s.dialect.Raw != nil {
		v.Raw = func(piece []byte) error { s.dialect.Raw(piece); return nil }
	}
	if s.query.Progress != nil {
		v.Progress = func(offset int64) { s.query.Progress(s.done+offset, s.files.Size()) }
	}
	err := jsonl.Walk(ctx, io.NewSectionReader(f.handle, 0, f.stamp.size), v)
	s.done += f.stamp.size
	return err
}

func (s *survey) endRow(ctx context.Context, path string, row jsonl.Row) error {
	v, fault := s.projector.Finish(row)
	if row.Blank {
		return nil
	}
	e := Entry{
		Path: path, Line: row.Line, Start: row.Start, End: row.End,
		Claims: s.dialect.Claims(row, v, fault == ""), Row: row, Unreadable: fault,
	}
	switch {
	case fault != "":
		e.Claims = Claims{Boundary: e.Boundary}
	case !row.ValidUTF8:
		e.Barred = "it is not UTF-8"
	case row.DuplicateKeys:
		e.Barred = "it has duplicate keys"
	}
	err := s.report.add(&e, func(earlier Place) (bool, error) { return s.files.equal(ctx, earlier, e.Place) })
	if err != nil || s.query.Visit == nil {
		return err
	}
	return s.query.Visit(e)
}
