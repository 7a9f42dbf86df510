package history

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
)

// The files of a history, in its agent's folder.
const (
	LiveFile    = "history.jsonl"
	ArchiveFile = "archive.jsonl"
)

// Store writes one agent's history. It keeps no file open and no row in memory,
// and is for one goroutine at a time.
//
// After a failure of the disk every call returns that error, and [Open] is the
// way to go on.
type Store struct {
	fsys  disk.FS
	dir   string
	mark  log.Mark
	first int64   // the number of the live file's first row
	start int64   // the rows before this one can no longer be cut
	ends  []int64 // where each row of the live file ends
	named bool    // the live file's name is known to be durable
	err   error
}

// Open returns a store and the live context: rows start to end, as the journal
// has committed them. A start of 0 means 1, and an end of 0 a history with no
// rows, which needs no folder yet.
//
// It cuts rows past end and finishes an interrupted rotation. If there is
// neither to do, it reads the live file and nothing else, and writes nothing.
// The caller makes sure that it still owns the journal: a stale end would cut
// rows that a newer owner has committed.
func Open(fsys disk.FS, dir string, start, end int64) (*Store, []Row, error) {
	s := &Store{fsys: fsys, dir: dir, first: 1, start: max(start, 1)}
	if end < s.start-1 {
		return nil, nil, fmt.Errorf("open %s: no context starts at row %d of %d", s.path(), start, end)
	}
	live, err := s.load(end)
	if err == nil {
		err = s.write(end, nil)
	}
	if err == nil {
		err = s.Rotate(s.start)
	}
	if err != nil {
		return nil, nil, err
	}
	return s, live, nil
}

// load reads the live file as far as row end. What follows was never
// committed, so it is not looked at.
func (s *Store) load(end int64) (live []Row, err error) {
	r, err := log.OpenSuffix(s.fsys, s.path())
	if errors.Is(err, fs.ErrNotExist) && end == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read a history of %d committed rows: %w", end, err)
	}
	defer r.Close()
	at := cursor{offset: r.Mark().Base()}
	for row, err := range at.advance(r, s.path(), end) {
		if err != nil {
			return nil, err
		}
		if len(s.ends) == 0 {
			s.first = row.Seq
		}
		s.ends = append(s.ends, at.offset)
		if row.Seq >= s.start {
			live = append(live, row)
		}
	}
	if s.mark = r.Mark(); s.first > s.start || end == 0 && s.mark.Base() > 0 {
		return nil, &log.DamageError{Path: s.path(), Reason: fmt.Sprintf("it starts after row %d, where the context does", s.start)}
	}
	return live, nil
}

func (s *Store) path() string { return filepath.Join(s.dir, LiveFile) }

// End returns the number of the last row, committed or not.
func (s *Store) End() int64 { return s.first + int64(len(s.ends)) - 1 }

// offset returns where a row of the live file ends, or the one before them.
func (s *Store) offset(seq int64) int64 {
	if seq < s.first {
		return s.mark.Base()
	}
	return s.ends[seq-s.first]
}

// Append cuts any rows past row after, and durably adds rows, numbered from
// after+1. It costs one sync; a store's first also syncs the folders.
//
// It returns the rows as every later reading will give them, with the space
// inside raw JSON gone. Send those, so that a replay has the same bytes.
// A row that cannot be stored is refused before anything changes.
func (s *Store) Append(after int64, rows ...Row) ([]Row, error) {
	if s.err != nil {
		return nil, s.err
	}
	if after < s.start-1 || after > s.End() {
		return nil, fmt.Errorf("append to %s after row %d: its context is rows %d to %d", s.path(), after, s.start, s.End())
	}
	payloads, stored := make([][]byte, len(rows)), make([]Row, len(rows))
	for i, row := range rows {
		row.Seq = after + 1 + int64(i)
		var err error
		if payloads[i], err = Encode(row); err == nil {
			stored[i], err = Decode(payloads[i])
		}
		if err != nil {
			return nil, fmt.Errorf("append row %d to %s: %w", row.Seq, s.path(), err)
		}
	}
	if s.err = s.write(after, payloads); s.err != nil {
		return nil, s.err
	}
	return stored, nil
}

func (s *Store) write(after int64, payloads [][]byte) error {
	if len(payloads) == 0 && s.mark.EndsAt(s.offset(after)) {
		return nil
	}
	naming := !s.named && len(payloads) > 0
	if naming && after == 0 {
		if err := disk.MkdirAll(s.fsys, s.dir); err != nil {
			return err
		}
	}
	w, err := log.Continue(s.fsys, s.path(), s.mark, s.offset(after))
	if err != nil {
		return err
	}
	defer w.Close()
	s.ends = s.ends[:after+1-s.first]
	for _, payload := range payloads {
		span, err := w.Append(payload)
		if err != nil {
			return err
		}
		s.ends = append(s.ends, span.End())
	}
	if err := w.Sync(); err != nil {
		return err
	}
	s.mark = w.Mark()
	if !naming {
		return nil
	}
	// The file is new, or a rotation may have died before syncing its rename.
	s.named = true
	return s.fsys.SyncDir(s.dir)
}

// Rotate moves old rows to the archive. Call it once the journal durably says
// that the live context starts at row start. The row before that, the context's
// boundary, stays as the first of the live file, which is thus never empty.
func (s *Store) Rotate(start int64) error {
	if s.err != nil {
		return s.err
	}
	if start-1 > s.End() {
		return fmt.Errorf("rotate %s at row %d: it ends at row %d", s.path(), start, s.End())
	}
	s.start = max(s.start, start)
	boundary := start - 1
	if boundary <= s.first {
		return nil
	}
	s.mark, s.err = log.Shift(s.fsys, s.path(), filepath.Join(s.dir, ArchiveFile), s.mark, s.offset(boundary-1))
	s.first, s.ends = boundary, s.ends[boundary-s.first:]
	return s.err
}
