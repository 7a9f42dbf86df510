package jsonl

import (
	"bufio"
	"errors"
	"io"
	"iter"
)

// Frame is one line, found but not judged.
type Frame struct {
	Start, End int64 // the line's bytes, without its LF
	Terminated bool  // an LF stands at End; only the last line can lack one
	// Bytes is the line, cut at the limit. It is valid until the next frame.
	Bytes []byte
}

// Whole reports whether Bytes holds all of the line.
func (f Frame) Whole() bool { return int64(len(f.Bytes)) == f.End-f.Start }

// Next returns the offset of the following line.
func (f Frame) Next() int64 {
	if f.Terminated {
		return f.End + 1
	}
	return f.End
}

// Frames splits r, which stands at offset, into lines, and keeps at most limit
// bytes of each. It hides nothing: empty lines, CRs and a BOM all appear. A read
// error is yielded last, and the line that it interrupted is not yielded.
func Frames(r io.Reader, offset int64, limit int) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		lines := bufio.NewReaderSize(r, chunkSize)
		var spill []byte // the kept part of a line longer than the buffer
		f := Frame{Start: offset, End: offset}
		for {
			piece, err := lines.ReadSlice('\n')
			full := errors.Is(err, bufio.ErrBufferFull)
			if err != nil && !full && !errors.Is(err, io.EOF) {
				yield(Frame{}, err)
				return
			}
			if f.Terminated = err == nil; f.Terminated {
				piece = piece[:len(piece)-1]
			}
			f.End += int64(len(piece))
			f.Bytes = piece[:min(len(piece), limit-len(spill))]
			if full || len(spill) > 0 {
				spill = append(spill, f.Bytes...)
				f.Bytes = spill
			}
			if full {
				continue
			}
			if f.Next() == f.Start || !yield(f, nil) || !f.Terminated {
				return
			}
			f, spill = Frame{Start: f.Next(), End: f.Next()}, spill[:0]
		}
	}
}
