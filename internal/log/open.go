package log

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
)

// Open recovers a log for writing, and makes its file if the folder has none.
//
// It visits each row from an offset on, which is 0 or the end of a row known
// to be durable. When it returns, a torn tail has been cut and the rows visited
// are durable. After damage, or an error from visit, the file is unchanged.
func Open(fsys disk.FS, path string, from int64, visit func(Row) error) (*Writer, error) {
	r, err := openFile(fsys, path, disk.Create)
	if err != nil {
		return nil, err
	}
	end, err := r.replay(from, visit)
	if err == nil {
		err = r.settle(fsys, max(from, r.synced), end)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r.writer(fsys, end), nil
}

func (r *Reader) replay(from int64, visit func(Row) error) (end int64, err error) {
	if from > r.mark.info.Size+1 { // the row before may lack its line feed
		return 0, &DamageError{r.path, r.mark.info.Size, fmt.Sprintf("it ends there, and had %d bytes", from)}
	}
	end = from
	for row, err := range r.Rows(from) {
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return 0, err
		}
		end = row.End()
	}
	return end, nil
}

// settle makes the file end at end, durably. It writes the rows after synced
// again: if an earlier sync of them failed, they are visible but not dirty,
// and a sync alone would report success without storing them.
func (r *Reader) settle(fsys disk.FS, synced, end int64) error {
	if r.mark.info.Size > 0 {
		if err := r.cut(end); err != nil {
			return err
		}
		unproven := io.NewSectionReader(r.file, synced, end-synced)
		buf := make([]byte, min(end-synced+1, 256<<10))
		if _, err := io.CopyBuffer(io.NewOffsetWriter(r.file, synced), unproven, buf); err != nil {
			return err
		}
		if err := r.file.Sync(); err != nil {
			return err
		}
	}
	return fsys.SyncDir(filepath.Dir(r.path))
}

// cut makes the file end with the line feed of the row that ends at end.
func (r *Reader) cut(end int64) error {
	size := end - r.mark.base
	if size > 0 {
		if _, err := r.file.WriteAt([]byte{'\n'}, size-1); err != nil {
			return err
		}
	}
	return r.file.Truncate(size)
}

func (r *Reader) writer(fsys disk.FS, end int64) *Writer {
	return &Writer{fsys: fsys, path: r.path, file: r.file, id: r.mark.info.ID, base: r.mark.base, synced: end}
}

// Continue opens a log for a caller that knows from elsewhere that it is
// durable up to end, and wants nothing after that. It reads no rows, and fails
// with [ErrFenced] unless the file is as marked. The file's name is durable
// only once the caller has synced the folder.
func Continue(fsys disk.FS, path string, mark Mark, end int64) (*Writer, error) {
	mode := disk.Write
	if mark == (Mark{}) {
		mode = disk.Create
	}
	r, err := reopen(fsys, path, mode, mark)
	if err != nil {
		return nil, err
	}
	if !mark.EndsAt(end) {
		err = r.cut(end)
	}
	if err == nil && mark.unended {
		// A later tear must not run into the row that was just finished.
		err = r.file.Sync()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r.writer(fsys, end), nil
}

// reopen opens a file that must be as marked.
func reopen(fsys disk.FS, path string, mode disk.Mode, mark Mark) (*Reader, error) {
	r, err := openFile(fsys, path, mode)
	if err != nil {
		return nil, err
	}
	if r.mark.info.Size != mark.info.Size || mode != disk.Create && r.mark.info.ID != mark.info.ID {
		r.Close()
		return nil, fmt.Errorf("write %s: %w", path, ErrFenced)
	}
	r.mark.base = mark.base
	return r, nil
}
