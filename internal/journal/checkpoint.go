package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
)

// checkpointGap is the least growth of the journal that is worth a checkpoint.
const checkpointGap = 256 << 10

// checkpoint is a cache of the fold up to and including one record.
type checkpoint struct {
	Shape string      `json:"shape"`
	Row   log.Span    `json:"row"`
	State *core.State `json:"state"`
}

// extent says how much of the journal the newest checkpoint covers, and its own size.
type extent struct{ end, size int64 }

// CheckpointDue reports whether the journal has grown enough since the last
// checkpoint. The gap is at least that checkpoint's size, so writing them all
// costs no more than a small multiple of writing the journal.
func (j *Journal) CheckpointDue() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last.End()-j.cached.end >= max(checkpointGap, j.cached.size)
}

// CheckpointPays reports whether an owner that is about to exit should leave a
// checkpoint: readers would otherwise each replay a long tail, or decode the
// larger state of work that was under way.
func (j *Journal) CheckpointPays() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	tail := j.last.End() - j.cached.end
	return tail > 0 && j.midway || tail >= max(checkpointGap, j.cached.size)/8
}

// Checkpoint stores a state, which must be the fold of exactly the records
// committed so far and must not change meanwhile. A failure loses nothing, and
// leaves the journal usable.
func (j *Journal) Checkpoint(state *core.State) error {
	j.mu.Lock()
	last := j.last
	j.cached.end = last.End() // a failure is tried again only after another gap
	j.mu.Unlock()
	if err := j.Check(); err != nil || last == (log.Span{}) {
		return err
	}
	path := filepath.Join(j.dir, CheckpointFile)
	data, err := encode(&checkpoint{stateShape(), last, state})
	if err == nil {
		data, err = log.Seal(data)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	j.mu.Lock()
	j.cached.size, j.midway = int64(len(data)), true
	j.mu.Unlock()
	return disk.Replace(j.fsys, path, data)
}

// restore returns a view at the checkpoint. Whatever is wrong with that, the
// answer is a view at the start of the journal, which is the authority.
func restore(fsys disk.FS, dir string) *View {
	view := newView(fsys, dir)
	data, err := disk.ReadFile(fsys, filepath.Join(dir, CheckpointFile))
	row, whole := log.Unseal(data)
	if err != nil || !whole {
		return view
	}
	saved, err := decode[checkpoint](row.Payload)
	if err != nil || saved.Shape != stateShape() || saved.State == nil {
		return view
	}
	if _, err := view.readRow(saved.Row); err != nil {
		return view
	}
	view.State, view.last, view.end = saved.State, saved.Row, saved.Row.End()
	view.cached = extent{view.end, int64(len(data))}
	return view
}

var stateShape = sync.OnceValue(func() string { return shapeOf(reflect.TypeFor[core.State]()) })

// shapeOf digests the names, tags and types of all that is stored of a type.
// A checkpoint of another shape could decode without error, and be wrong.
func shapeOf(t reflect.Type) string {
	digest := sha256.New()
	describe(digest, t, map[reflect.Type]bool{})
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]bool) {
	fmt.Fprintf(w, "%s %s;", t.Name(), t.Kind())
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if tag := field.Tag.Get("json"); field.IsExported() && tag != "-" {
				fmt.Fprintf(w, "%s %q ", field.Name, tag)
				describe(w, field.Type, seen)
			}
		}
		fmt.Fprint(w, "}")
	case reflect.Map:
		describe(w, t.Key(), seen)
		describe(w, t.Elem(), seen)
	case reflect.Slice, reflect.Array, reflect.Pointer:
		describe(w, t.Elem(), seen)
	}
}
