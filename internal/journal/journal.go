// Package journal stores a run's records, and the bodies that they refer to, in
// one log. The run's state is the fold of the records through [core.State.Apply].
//
// A body is staged before any record that names it, so a recovered record's
// bodies are always there. A crash may keep any prefix of an unfinished commit.
package journal

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
)

// The files of a journal, in its run's folder.
const (
	File           = "journal.jsonl"
	CheckpointFile = "checkpoint.json"
)

// Journal is the owner's handle. Any goroutine may use it, but calls of Commit
// and Checkpoint come one at a time. After a failed write or sync, or another
// process's write, every Stage, Commit and Check fails.
type Journal struct {
	fsys disk.FS
	dir  string
	log  *log.Writer

	mu     sync.Mutex
	last   log.Span // the newest durable record
	cached extent
	midway bool // this owner has written a checkpoint
}

// Open recovers the journal in a durable folder, making an empty one if there
// is none, and returns the state. The caller holds the run's lock.
//
// visit, unless it is nil, sees each record that the checkpoint does not cover.
// Those are durable once Open has returned: until then, act on none of them.
func Open(fsys disk.FS, dir string, visit Visitor) (*Journal, *core.State, error) {
	view := restore(fsys, dir)
	w, err := log.Open(fsys, view.path(), view.end, func(row log.Row) error { return view.fold(row, visit) })
	if err != nil {
		return nil, nil, err
	}
	return &Journal{fsys: fsys, dir: dir, log: w, last: view.last, cached: view.cached}, view.State, nil
}

// Stage buffers a body, which the next Commit makes durable. Bytes of its text
// that are not UTF-8 become U+FFFD. A body that is too large is refused with
// [log.ErrTooLarge], and the journal stays usable.
func (j *Journal) Stage(body Body) (core.Ref, error) {
	payload, err := encodeBody(body)
	if err != nil {
		return core.Ref{}, err
	}
	span, err := j.log.Append(payload)
	return core.Ref{Offset: span.Offset, Length: span.Length, Digest: span.Checksum}, err
}

// Read returns a body, staged or durable, after checking its digest. The zero
// Ref is the empty body.
func (j *Journal) Read(ref core.Ref) (Body, error) { return readBody(j.log.Read, ref) }

// Commit makes records durable, and with them every body staged so far, in one
// write and one sync.
func (j *Journal) Commit(records []core.Record) error {
	var last log.Span
	payloads, err := encodeRecords(records)
	if err != nil {
		return fmt.Errorf("commit to %s: %w", filepath.Join(j.dir, File), err)
	}
	for _, payload := range payloads {
		if last, err = j.log.Append(payload); err != nil {
			return err
		}
	}
	if err := j.log.Sync(); err != nil || len(records) == 0 {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.last = last
	return nil
}

// Check fails if this process may no longer write the journal, with
// [log.ErrFenced] if another has. It costs one stat.
func (j *Journal) Check() error { return j.log.Check() }

// Close releases the file, and drops bodies that were only staged.
func (j *Journal) Close() error { return j.log.Close() }
