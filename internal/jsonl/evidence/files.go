package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ErrChanged voids the evidence: a file was written, replaced, made or removed
// after it was opened.
var ErrChanged = errors.New("changed while it was being read")

// Place is where a row stands.
type Place struct {
	Path       string
	Line       int64
	Start, End int64 // without its LF
}

func (p Place) String() string { return fmt.Sprintf("%q line %d", p.Path, p.Line) }

// Files is an open history.
type Files struct {
	files [2]file // oldest first
}

type file struct {
	path   string
	handle *os.File // nil for an archive that does not exist
	stamp  stamp
}

type stamp struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{device: uint64(st.Dev), inode: st.Ino, size: st.Size, modified: st.Mtim, changed: st.Ctim} //nolint:unconvert // Dev is narrower on macOS
}

// Open opens a history. The archive need not exist.
func Open(live, archive string) (*Files, error) {
	h := &Files{files: [2]file{{path: archive}, {path: live}}}
	err := h.files[1].open()
	if err == nil {
		if err = h.files[0].open(); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (f *file) open() (err error) {
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	if f.handle, err = os.OpenFile(f.path, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Fstat(int(f.handle.Fd()), &st); err != nil {
		return &fs.PathError{Op: "stat", Path: f.path, Err: err}
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return fmt.Errorf("read %q: not a regular file", f.path)
	}
	f.stamp = stampOf(&st)
	return nil
}

// Close releases the files.
func (h *Files) Close() (err error) {
	for _, f := range h.files {
		if f.handle != nil {
			err = errors.Join(err, f.handle.Close())
		}
	}
	return err
}

// Size returns the bytes in both files when they were opened.
func (h *Files) Size() int64 { return h.files[0].stamp.size + h.files[1].stamp.size }

// Unchanged returns [ErrChanged] unless both paths still lead to what was opened,
// with the same size and times. Call it after the last [Files.Read].
func (h *Files) Unchanged() error {
	for _, f := range h.files {
		var st unix.Stat_t
		if err := unix.Stat(f.path, &st); errors.Is(err, fs.ErrNotExist) {
			st = unix.Stat_t{}
		} else if err != nil {
			return &fs.PathError{Op: "stat", Path: f.path, Err: err}
		}
		if stampOf(&st) != f.stamp {
			return changed(f.path)
		}
	}
	return nil
}

func changed(path string) error {
	return fmt.Errorf("%q %w; try again when nothing is writing it", path, ErrChanged)
}

// Read returns a row's bytes.
func (h *Files) Read(p Place) ([]byte, error) {
	b := make([]byte, p.End-p.Start)
	return b, h.readAt(b, p.Path, p.Start)
}

func (h *Files) readAt(b []byte, path string, offset int64) error {
	f := &h.files[1]
	if path != f.path {
		f = &h.files[0]
	}
	_, err := f.handle.ReadAt(b, offset)
	if errors.Is(err, io.EOF) {
		return changed(path)
	}
	return err
}

// equal compares two rows of one length.
func (h *Files) equal(ctx context.Context, a, b Place) (bool, error) {
	size := a.End - a.Start
	step := min(size, 64<<10)
	left, right := make([]byte, step), make([]byte, step)
	for done := int64(0); done < size; done += step {
		n := min(step, size-done)
		err := errors.Join(context.Cause(ctx), h.readAt(left[:n], a.Path, a.Start+done), h.readAt(right[:n], b.Path, b.Start+done))
		if err != nil || !bytes.Equal(left[:n], right[:n]) {
			return false, err
		}
	}
	return true, nil
}
