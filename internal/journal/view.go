package journal

import (
	"path/filepath"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
)

// Entry is a record that has just been folded.
type Entry struct {
	Record core.Record
	Offset int64       // of its row
	State  *core.State // after it; the next record changes this same value
}

// Visitor sees records in order. Its error ends the reading, and is returned.
type Visitor func(Entry) error

// View is a run's state as read by a process that does not own it. It changes
// nothing and keeps no file open. Beside a live owner, it may hold records
// that are not durable yet.
type View struct {
	State *core.State

	fsys   disk.FS
	dir    string
	end    int64    // the rows before this offset are folded
	last   log.Span // the newest record among them
	cached extent
}

// Load reads a run's state, from its checkpoint if that is usable. If there is
// no journal, the error matches [io/fs.ErrNotExist].
func Load(fsys disk.FS, dir string) (*View, error) {
	view := restore(fsys, dir)
	if err := view.Refresh(nil); err != nil {
		return nil, err
	}
	return view, nil
}

// Scan is [Load] without the checkpoint: it checks every row from the first,
// and shows each record to visit, unless that is nil.
func Scan(fsys disk.FS, dir string, visit Visitor) (*View, error) {
	view := newView(fsys, dir)
	if err := view.Refresh(visit); err != nil {
		return nil, err
	}
	return view, nil
}

func newView(fsys disk.FS, dir string) *View {
	return &View{State: &core.State{}, fsys: fsys, dir: dir}
}

func (v *View) path() string { return filepath.Join(v.dir, File) }

// Refresh folds the records written since the view was last read, and shows each
// to visit, unless that is nil. After an error the view must be thrown away.
func (v *View) Refresh(visit Visitor) error {
	r, err := log.OpenReader(v.fsys, v.path())
	if err != nil {
		return err
	}
	defer r.Close()
	for row, err := range r.Rows(v.end) {
		if err == nil {
			err = v.fold(row, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *View) fold(row log.Row, visit Visitor) error {
	v.end = row.End()
	if isBody(row.Payload) {
		return nil
	}
	record, err := DecodeRecord(row.Payload)
	if err == nil {
		err = v.State.Apply(record)
	}
	if err != nil {
		return &log.DamageError{Path: v.path(), Offset: row.Offset, Reason: err.Error()}
	}
	if v.last = row.Span; visit == nil {
		return nil
	}
	return visit(Entry{record, row.Offset, v.State})
}

// Read returns a body, after checking its digest. The zero Ref is the empty body.
func (v *View) Read(ref core.Ref) (Body, error) { return readBody(v.readRow, ref) }

func (v *View) readRow(span log.Span) ([]byte, error) {
	r, err := log.OpenReader(v.fsys, v.path())
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Read(span)
}
