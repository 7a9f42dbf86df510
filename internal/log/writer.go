package log

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/harness/harness/internal/disk"
)

// Writer appends to a log. Its methods are safe for concurrent use, and only
// Sync and Close wait for a Sync. After a failed write or sync, every Append,
// Sync and Check returns that error; opening the log again recovers it.
type Writer struct {
	fsys disk.FS
	path string
	file disk.File
	id   uint64
	base int64

	syncing sync.Mutex // held by the one Sync that is at the disk

	mu      sync.Mutex
	synced  int64  // the log is durable up to here
	flying  []byte // the rows after that, which Sync is writing
	pending []byte // the rows after those
	err     error
}

// Append buffers a row and says where it will be. The payload is a JSON object
// with no member named "log". A refused payload leaves the writer usable.
func (w *Writer) Append(payload []byte) (Span, error) {
	if err := checkPayload(payload); err != nil {
		return Span{}, fmt.Errorf("append to %s: %w", w.path, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return Span{}, w.err
	}
	// This row reaches the file only if the rows in flight become durable.
	group := w.synced + int64(len(w.flying))
	var span Span
	w.pending, span = appendRow(w.pending, payload, group+int64(len(w.pending)), group)
	return span, nil
}

// Sync makes durable every row appended before the call, with one write and
// one sync. After an error, each of them may or may not be recovered.
func (w *Writer) Sync() error {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	rows, position, err := w.takeOff()
	if err != nil || len(rows) == 0 {
		return err
	}
	if _, err = w.file.WriteAt(rows, position); err == nil {
		err = w.file.Sync()
	}
	return w.land(err)
}

func (w *Writer) takeOff() (rows []byte, position int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.check(); err != nil {
		return nil, 0, err
	}
	w.flying, w.pending = w.pending, nil
	return w.flying, w.synced - w.base, nil
}

func (w *Writer) land(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.err = err
		return err
	}
	w.synced += int64(len(w.flying))
	w.flying = nil
	return w.err
}

// Check returns the error that ended writing, or [ErrFenced] if the path no
// longer names this file at the size that this writer gave it. It costs one stat.
func (w *Writer) Check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.check()
}

func (w *Writer) check() error {
	if w.err == nil {
		size := w.synced - w.base
		w.err = fence(w.fsys, w.path, w.id, size, size+int64(len(w.flying)))
	}
	return w.err
}

// fence fails unless a path names a given file, with a size in a given range.
func fence(fsys disk.FS, path string, id uint64, least, most int64) error {
	info, err := fsys.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || info.ID != id || info.Size < least || info.Size > most {
		return fmt.Errorf("write %s: %w", path, ErrFenced)
	}
	return nil
}

// Read returns the payload of a row, durable or still buffered, after checking
// it against the span.
func (w *Writer) Read(span Span) ([]byte, error) {
	if raw, ok := w.buffered(span); ok {
		return openSpan(raw, w.path, w.base, span)
	}
	return readSpan(w.file, w.path, w.base, span)
}

func (w *Writer) buffered(span Span) ([]byte, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	start := span.Offset - w.synced
	for _, rows := range [...][]byte{w.flying, w.pending} {
		if start >= 0 && span.Length > 0 && span.Length <= int64(len(rows))-start {
			return bytes.Clone(rows[start : start+span.Length]), true
		}
		start -= int64(len(rows))
	}
	return nil, false
}

// Mark describes the file as the last Sync left it.
func (w *Writer) Mark() Mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Mark{info: disk.Info{ID: w.id, Size: w.synced - w.base}, base: w.base}
}

// Close releases the file. Rows that were not synced are dropped.
func (w *Writer) Close() error {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = &fs.PathError{Op: "write", Path: w.path, Err: fs.ErrClosed}
	}
	return w.file.Close()
}
