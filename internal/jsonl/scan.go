package jsonl

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"sync"
)

const (
	blockSize = 256 << 10
	maxBlocks = 8
)

// Summary counts what a scan found.
type Summary struct {
	Bytes         int64 `json:"bytes"`
	Rows          int64 `json:"rows"`
	Invalid       int64 `json:"invalid"`
	DuplicateKeys int64 `json:"duplicate_keys"`
	Canonical     int64 `json:"canonical"`
	BlankLines    int64 `json:"blank_lines"`
}

// Scan judges the rows of r on all cores, and gives them to visit in order.
// Blank lines are counted, and are not rows. An error from visit ends the scan.
// Progress gets the number of bytes judged so far. Either may be nil; both are
// called on the caller's goroutine, and nothing outlives the call.
func Scan(ctx context.Context, r io.Reader, visit func(Row) error, progress func(offset int64)) (Summary, error) {
	src, err := newSource(r)
	if err != nil {
		return Summary{}, err
	}
	s := &scan{src: src, seam: newJudge(src.offset), visit: visit, progress: progress}
	ring := make([]block, min(2*runtime.GOMAXPROCS(0), maxBlocks))
	defer func() {
		for i := range ring {
			ring[i].busy.Wait()
		}
	}()
	var readErr error
	for i, draining := 0, 0; draining < len(ring); i = (i + 1) % len(ring) {
		if err := s.report(&ring[i]); err != nil {
			return s.summary, err
		}
		if src.ended || readErr != nil {
			draining++
		} else if readErr = s.fill(ctx, &ring[i]); ctx.Err() != nil {
			return s.summary, context.Cause(ctx)
		}
	}
	return s.summary, readErr
}

// scan reads a ring of blocks. The rows that lie wholly inside a block are
// judged on a goroutine of their own, and those that cross an edge by seam.
type scan struct {
	src      *source
	seam     *judge
	visit    func(Row) error
	progress func(int64)
	summary  Summary
}

type block struct {
	buf   []byte
	end   int64 // its end in the file, until it has been reported
	judge *judge
	rows  []Row // those that end in it
	busy  sync.WaitGroup
}

func (s *scan) fill(ctx context.Context, b *block) error {
	if b.judge == nil {
		b.judge = newJudge(0)
	}
	data, err := s.src.read(ctx, &b.buf, blockSize)
	if err != nil {
		return err
	}
	b.end = s.src.offset
	head, rest, ended := bytes.Cut(data, []byte{'\n'})
	s.cross(head)
	if ended {
		b.rows = append(b.rows, s.seam.finish(true))
		inside := rest[:bytes.LastIndexByte(rest, '\n')+1]
		if len(inside) > 0 {
			b.judge.seek(s.seam.start)
			b.busy.Go(func() { b.judgeAll(inside) })
		}
		s.seam.seek(s.seam.start + int64(len(inside)))
		s.cross(rest[len(inside):])
	}
	if s.src.ended && s.seam.end > s.seam.start {
		b.busy.Wait()
		b.rows = append(b.rows, s.seam.finish(false))
	}
	return nil
}

func (s *scan) cross(piece []byte) {
	if len(piece) >= blockSize/2 {
		s.seam.writeOnTwoCores(piece)
	} else {
		s.seam.write(piece)
	}
}

func (b *block) judgeAll(lines []byte) {
	for line := range bytes.Lines(lines) {
		b.judge.write(line[:len(line)-1])
		b.rows = append(b.rows, b.judge.finish(true))
	}
}

// report hands on a block's rows and leaves it empty.
func (s *scan) report(b *block) error {
	b.busy.Wait()
	for _, row := range b.rows {
		s.summary.count(&row)
		if row.Blank || s.visit == nil {
			continue
		}
		if err := s.visit(row); err != nil {
			return err
		}
	}
	if b.end > s.summary.Bytes {
		if s.summary.Bytes = b.end; s.progress != nil {
			s.progress(b.end)
		}
	}
	b.rows, b.end = b.rows[:0], 0
	return nil
}

// count adds a row, and numbers it.
func (s *Summary) count(row *Row) {
	row.Line = s.Rows + s.BlankLines + 1
	if row.Blank {
		s.BlankLines++
		return
	}
	s.Rows++
	if !row.Valid() {
		s.Invalid++
	}
	if row.DuplicateKeys {
		s.DuplicateKeys++
	}
	if row.Canonical {
		s.Canonical++
	}
}
