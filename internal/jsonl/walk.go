package jsonl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

// BOM is the mark that some editors put at the start of a file.
const BOM = "\xef\xbb\xbf"

const firstRead = 4 << 10

// Visitor is told what [Walk] reads. Any function may be nil, and the first
// error from one ends the walk: none is called again.
type Visitor struct {
	// Raw gets each row's bytes in pieces, before their tokens. Each piece is a
	// copy that the visitor may keep or change.
	Raw func(piece []byte) error
	// Token gets each row's tokens, up to the row's first fault of grammar.
	Token func(Token) error
	// Row ends each row, blank ones too.
	Row func(Row) error
	// Progress gets the number of bytes read so far.
	Progress func(offset int64)
}

// Walk reads the rows of r in order, on the caller's goroutine.
func Walk(ctx context.Context, r io.Reader, v Visitor) error {
	src, err := newSource(r)
	if err != nil {
		return err
	}
	w := &walker{Visitor: v, judge: newJudge(src.offset)}
	if v.Token != nil {
		w.judge.parser.emit = w.token
	}
	var buf []byte
	for w.err == nil && !src.ended {
		chunk, err := src.read(ctx, &buf, chunkSize)
		if err != nil {
			return err
		}
		w.write(chunk)
		if v.Progress != nil && w.err == nil {
			v.Progress(src.offset)
		}
	}
	if w.judge.end > w.judge.start {
		w.endRow(false)
	}
	return w.err
}

type walker struct {
	Visitor
	judge *judge
	line  int64
	err   error
}

func (w *walker) write(chunk []byte) {
	for len(chunk) > 0 && w.err == nil {
		piece, rest, ended := bytes.Cut(chunk, []byte{'\n'})
		if w.Raw != nil && len(piece) > 0 {
			w.err = w.Raw(bytes.Clone(piece))
		}
		w.judge.write(piece)
		if chunk = rest; ended {
			w.endRow(true)
		}
	}
}

func (w *walker) token(t Token) {
	if w.err == nil {
		w.err = w.Token(t)
	}
}

func (w *walker) endRow(terminated bool) {
	row := w.judge.finish(terminated)
	w.line++
	if row.Line = w.line; w.Row != nil && w.err == nil {
		w.err = w.Row(row)
	}
}

// source is a reader past its BOM.
type source struct {
	r      io.Reader
	offset int64
	ended  bool
	err    error // came with the bytes last returned
}

func newSource(r io.Reader) (*source, error) {
	buffered := bufio.NewReaderSize(r, len(BOM)) // larger reads bypass the buffer
	head, err := buffered.Peek(len(BOM))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	s := &source{r: buffered}
	if string(head) == BOM {
		n, _ := buffered.Discard(len(BOM)) // they are in the buffer
		s.offset = int64(n)
	}
	return s, nil
}

// read returns either bytes, perhaps none, or an error. The buffer grows to most
// bytes only once the input proves large, so that a small file costs little.
func (s *source) read(ctx context.Context, buf *[]byte, most int) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if s.err != nil {
		return nil, s.err
	}
	size := most
	if s.offset < firstRead {
		size = firstRead
	}
	if len(*buf) < size {
		*buf = make([]byte, size)
	}
	n, err := s.r.Read(*buf)
	s.offset += int64(n)
	s.ended, s.err = errors.Is(err, io.EOF), err
	return (*buf)[:n], nil
}
