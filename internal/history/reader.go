package history

import (
	"fmt"
	"iter"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
)

// Reader reads a history in order, archive first, and changes nothing. The
// owner may append and rotate meanwhile. It keeps no file open between calls.
type Reader struct {
	fsys disk.FS
	dir  string
	from int64
	at   cursor
}

// NewReader returns a reader whose first row is number from. If that row is in
// the live file, the archive is never opened.
func NewReader(fsys disk.FS, dir string, from int64) *Reader {
	return &Reader{fsys: fsys, dir: dir, from: from}
}

// Rows returns the rows not yet read, up to the committed row end. A later
// call goes on from there, and costs only the new rows. An error ends the rows.
func (r *Reader) Rows(end int64) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		if end < r.from || end <= r.at.seq {
			return
		}
		if err := r.read(end, yield); err != nil {
			yield(Row{}, err)
		}
	}
}

func (r *Reader) read(end int64, yield func(Row, error) bool) error {
	// The live file is opened first: whatever it lacks is then in the archive,
	// and a row that is in both is read from this one alone.
	path := filepath.Join(r.dir, LiveFile)
	live, err := log.OpenSuffix(r.fsys, path)
	if err != nil {
		return err
	}
	defer live.Close()
	if base := live.Mark().Base(); r.at.offset < base {
		first, err := firstSeq(live, path)
		if err != nil {
			return err
		}
		if r.from >= first {
			r.at = cursor{seq: first - 1, offset: base}
		} else if more, err := r.readArchive(min(end, first-1), yield); !more {
			return err
		}
	}
	_, err = r.forward(live, path, end, yield)
	return err
}

func (r *Reader) readArchive(end int64, yield func(Row, error) bool) (more bool, err error) {
	path := filepath.Join(r.dir, ArchiveFile)
	archive, err := log.OpenReader(r.fsys, path)
	if err != nil {
		return false, err
	}
	defer archive.Close()
	return r.forward(archive, path, end, yield)
}

func (r *Reader) forward(file *log.Reader, path string, end int64, yield func(Row, error) bool) (more bool, err error) {
	for row, err := range r.at.advance(file, path, end) {
		if err != nil || row.Seq >= r.from && !yield(row, nil) {
			return false, err
		}
	}
	return true, nil
}

// FirstLive returns the number of the live file's first row.
func FirstLive(fsys disk.FS, dir string) (int64, error) {
	path := filepath.Join(dir, LiveFile)
	live, err := log.OpenSuffix(fsys, path)
	if err != nil {
		return 0, err
	}
	defer live.Close()
	return firstSeq(live, path)
}

func firstSeq(file *log.Reader, path string) (int64, error) {
	at := cursor{offset: file.Mark().Base()}
	for row, err := range at.advance(file, path, 1<<62) {
		return row.Seq, err
	}
	return 0, nil
}

// cursor is the place after a row. In a rotated file, the number of the row
// before the first is unknown, and is given as 0.
type cursor struct {
	seq    int64
	offset int64
}

// advance returns a file's rows from the cursor to row end, and moves the
// cursor past each. All of them are committed, so even a tear is damage.
func (c *cursor) advance(file *log.Reader, path string, end int64) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		if c.seq >= end {
			return
		}
		damage := func(reason string) {
			yield(Row{}, &log.DamageError{Path: path, Offset: c.offset - file.Mark().Base(), Reason: reason})
		}
		for stored, err := range file.Rows(c.offset) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			row, err := c.take(stored, end)
			if err != nil {
				damage(err.Error())
				return
			}
			if !yield(row, nil) || c.seq == end {
				return
			}
		}
		damage(fmt.Sprintf("committed rows are missing: row %d of %d is the last that is whole", c.seq, end))
	}
}

func (c *cursor) take(stored log.Row, end int64) (Row, error) {
	row, err := Decode(stored.Payload)
	if err != nil {
		return Row{}, err
	}
	unknown := c.seq == 0 && c.offset > 0
	if row.Seq != c.seq+1 && !unknown || row.Seq < 1 || row.Seq > end {
		return Row{}, fmt.Errorf("row %d is out of order: it follows row %d of %d", row.Seq, c.seq, end)
	}
	*c = cursor{seq: row.Seq, offset: stored.End()}
	return row, nil
}
