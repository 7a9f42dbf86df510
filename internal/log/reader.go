package log

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/jsonl"
)

// Reader reads a log and changes nothing. A writer may be at work meanwhile,
// so a row that it returns is not a receipt: it may not be durable yet.
type Reader struct {
	path   string
	file   disk.File
	mark   Mark
	synced int64 // what the last row returned says was durable
}

// Mark is a file as it was last seen. Writing goes on only while it stays so.
// The zero Mark stands for a file that does not exist yet.
type Mark struct {
	info    disk.Info
	base    int64 // the offset in the log of the file's first byte
	unended bool  // the last row read lacks its line feed
}

// Base returns the offset in the log at which the file starts.
func (m Mark) Base() int64 { return m.base }

// EndsAt reports whether the file ends with a finished row at an offset.
func (m Mark) EndsAt(offset int64) bool { return !m.unended && m.base+m.info.Size == offset }

// OpenReader opens a file that holds a log from its start.
func OpenReader(fsys disk.FS, path string) (*Reader, error) { return openFile(fsys, path, disk.Read) }

// OpenSuffix opens a file whose earlier rows [Shift] may have moved out.
func OpenSuffix(fsys disk.FS, path string) (*Reader, error) {
	r, err := OpenReader(fsys, path)
	if err != nil {
		return nil, err
	}
	for frame, err := range r.frames(0) {
		if err != nil {
			r.Close()
			return nil, err
		}
		line := rowOf(frame)
		if s := readSeal(line); s.covers(line) {
			r.mark.base = s.at
		}
		break
	}
	return r, nil
}

func openFile(fsys disk.FS, path string, mode disk.Mode) (*Reader, error) {
	file, err := fsys.Open(path, mode)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Reader{path: path, file: file, mark: Mark{info: info}}, nil
}

// Close releases the file.
func (r *Reader) Close() error { return r.file.Close() }

// Mark describes the file, for [Continue] and [Shift].
func (r *Reader) Mark() Mark { return r.mark }

// Read returns the payload of one row, after checking it against the span.
func (r *Reader) Read(span Span) ([]byte, error) { return readSpan(r.file, r.path, r.mark.base, span) }

// Rows returns the rows from an offset on, as far as the file went when it was
// opened. A torn or unfinished tail ends them without an error. A payload is
// valid until the next row is asked for.
func (r *Reader) Rows(from int64) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		next, err := r.scan(from, yield)
		// A writer that replaces a torn tail while we read it shows us parts
		// of both. Real damage is still there at a second look.
		if _, damaged := errors.AsType[*DamageError](err); damaged {
			if r.mark.info, err = r.file.Stat(); err == nil {
				_, err = r.scan(next, yield)
			}
		}
		if err != nil {
			yield(Row{}, err)
		}
	}
}

// scan yields rows up to the first flaw, judges the lines from there on, and
// returns the offset that it reached.
func (r *Reader) scan(offset int64, yield func(Row, error) bool) (int64, error) {
	var flawed *tail
	for frame, err := range r.frames(offset - r.mark.base) {
		if err != nil {
			return offset, err
		}
		line := rowOf(frame)
		s := readSeal(line)
		if flawed == nil && s.covers(line) && s.at == offset {
			row := s.open(line)
			offset, r.synced, r.mark.unended = row.End(), s.synced, !frame.Terminated
			if !yield(row, nil) {
				break
			}
			continue
		}
		if flawed == nil {
			flawed = &tail{path: r.path, base: r.mark.base, sector: r.mark.info.Sector, flaw: frame.Start, zero: -1}
		}
		if err := flawed.judge(frame, s); err != nil {
			return offset, err
		}
	}
	return offset, nil
}

// buffers spares each reading a new buffer, as [jsonl.Frames] uses one that it
// is given. A run opens a short file for each of its agents.
var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// frames returns the lines from a position in the file.
func (r *Reader) frames(position int64) iter.Seq2[jsonl.Frame, error] {
	return func(yield func(jsonl.Frame, error) bool) {
		buffer := buffers.Get().(*bufio.Reader)
		defer buffers.Put(buffer)
		buffer.Reset(io.NewSectionReader(r.file, position, max(0, r.mark.info.Size-position)))
		jsonl.Frames(buffer, position, maxRow)(yield)
	}
}

// rowOf returns a line without the zeros that may pad an unfinished one. A row
// that lacks only its line feed is whole, and is kept.
func rowOf(frame jsonl.Frame) []byte {
	if frame.Terminated {
		return frame.Bytes
	}
	return bytes.TrimRight(frame.Bytes, "\x00")
}

func readSpan(file disk.File, path string, base int64, span Span) ([]byte, error) {
	var raw []byte
	if span.Offset >= base && span.Length > 0 && span.Length <= maxRow {
		var err error
		if raw, err = disk.ReadRange(file, span.Offset-base, span.Length); err != nil {
			return nil, err
		}
	}
	return openSpan(raw, path, base, span)
}

// openSpan unseals raw in place, if it is the row that a span names.
func openSpan(raw []byte, path string, base int64, span Span) ([]byte, error) {
	line := bytes.TrimRight(raw, "\n\x00")
	if s := readSeal(line); s.covers(line) {
		if row := s.open(line); row.Span == span {
			return row.Payload, nil
		}
	}
	return nil, &DamageError{path, span.Offset - base, "the bytes there are not the row that was written"}
}
