package rig

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/log"
)

// Unsynced is the real filesystem with syncs that return at once: a budget
// needs their number, not their effect.
type Unsynced struct{ disk.OS }

// Open implements [disk.FS].
func (u Unsynced) Open(path string, mode disk.Mode) (disk.File, error) {
	f, err := u.OS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{f}, nil
}

// SyncDir implements [disk.FS].
func (Unsynced) SyncDir(string) error { return nil }

type unsyncedFile struct{ disk.File }

func (unsyncedFile) Sync() error { return nil }

// Age gives a history that has been rotated an archive of the given size. The
// archive is a sparse file, and holds no rows. The live rows are sealed again
// at the offsets that follow it, so nothing in them tells it from a real one.
func Age(dir string, size int64) error {
	live, archive := filepath.Join(dir, history.LiveFile), filepath.Join(dir, history.ArchiveFile)
	payloads, err := livePayloads(live)
	if err != nil {
		return err
	}
	f, err := disk.OS{}.Open(archive, disk.Write)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteAt([]byte{'\n'}, size-1)
	if err := errors.Join(err, f.Truncate(size)); err != nil {
		return err
	}
	end, err := extend(archive, size, payloads)
	if err != nil {
		return err
	}
	rows, err := disk.ReadRange(f, size, end-size)
	return errors.Join(err, os.WriteFile(live, rows, 0o600), f.Truncate(size))
}

func livePayloads(path string) (payloads [][]byte, err error) {
	r, err := log.OpenSuffix(disk.OS{}, path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for row, err := range r.Rows(r.Mark().Base()) {
		if err != nil {
			return nil, err
		}
		payloads = append(payloads, bytes.Clone(row.Payload))
	}
	return payloads, nil
}

// extend appends rows to a file of a known size, and returns its new size.
func extend(path string, size int64, payloads [][]byte) (int64, error) {
	r, err := log.OpenReader(disk.OS{}, path)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	w, err := log.Continue(Unsynced{}, path, r.Mark(), size)
	if err != nil {
		return 0, err
	}
	defer w.Close()
	for _, payload := range payloads {
		span, err := w.Append(payload)
		if err != nil {
			return 0, err
		}
		size = span.End()
	}
	return size, w.Sync()
}
