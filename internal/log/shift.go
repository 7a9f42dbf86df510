package log

import (
	"fmt"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
)

// Shift moves the rows before an offset from the file at path to the end of
// an archive, byte for byte, and returns the new mark. The two files stay one
// log: the archive is its prefix, and the other file its suffix. At least one
// row must stay, since it is what says where the suffix starts.
//
// A crash or an error can leave rows in both files, and calling Shift again
// finishes the job. Of the archive, it reads only such rows and one byte more.
func Shift(fsys disk.FS, path, archive string, mark Mark, offset int64) (Mark, error) {
	r, err := reopen(fsys, path, disk.Read, mark)
	if err != nil {
		return Mark{}, err
	}
	defer r.Close()
	rows, err := disk.ReadRange(r.file, 0, mark.info.Size)
	if err != nil {
		return Mark{}, err
	}
	split := offset - mark.base
	if split <= 0 || split >= int64(len(rows)) || rows[split-1] != '\n' {
		return Mark{}, &DamageError{path, split, "no row starts there"}
	}
	if err := extend(fsys, archive, mark.base, rows[:split]); err != nil {
		return Mark{}, err
	}
	if err := disk.Replace(fsys, path, rows[split:]); err != nil {
		return Mark{}, err
	}
	info, err := fsys.Stat(path)
	return Mark{info: disk.Info{ID: info.ID, Size: int64(len(rows)) - split}, base: offset}, err
}

// extend durably writes rows at their offset in an archive. It writes those
// that are visible there too, since their sync may have failed.
func extend(fsys disk.FS, archive string, offset int64, rows []byte) error {
	r, err := openFile(fsys, archive, disk.Create)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.checkOverlap(offset, rows); err != nil {
		return err
	}
	if _, err := r.file.WriteAt(rows, offset); err != nil {
		return err
	}
	if err := r.file.Sync(); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(archive))
}

// checkOverlap fails unless a row ends at offset, and all that follows is a
// copy of rows, perhaps torn.
func (r *Reader) checkOverlap(offset int64, rows []byte) error {
	size := r.mark.info.Size
	if size < offset || size > offset+int64(len(rows)) {
		return &DamageError{r.path, min(size, offset), fmt.Sprintf("it has %d bytes, and its rows had %d", size, offset)}
	}
	lead := min(offset, 1)
	found, err := disk.ReadRange(r.file, offset-lead, size-offset+lead)
	if err != nil {
		return err
	}
	for i, b := range found {
		if at := int64(i) - lead; at < 0 && b != '\n' || at >= 0 && b != 0 && b != rows[at] {
			return &DamageError{r.path, offset + at, "it differs there from the live copy of the same rows"}
		}
	}
	return nil
}
