package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// source is where the content of files is: a pack, a frozen tree, or a live
// folder. A file with no source has its content in memory.
type source struct {
	disk   *dirfd.Disk
	path   string
	layer  ID     // empty for a live folder
	name   string // in the store, of a frozen source
	packed bool
	whole  bool   // path is one large file that a pack keeps beside it
	prefix string // the part of an entry's path that lies above this folder
	file   string // the path of the content, for an entry that was given another
}

// ErrNotKept is returned for content that a snapshot does not have: a hollow
// file, or a hard-linked one that was edited in place after the snapshot.
var ErrNotKept = errors.New("its content at the snapshot was not kept")

// Live returns the entry for a file in a live folder.
func Live(disk *dirfd.Disk, top string, info dirfd.Info) Entry {
	return (&source{disk: disk, path: top}).entry(info)
}

func (s *source) entry(info dirfd.Info) Entry {
	return Entry{Name: info.Name, Mode: info.Mode, Size: info.Size, MTime: info.MTime, Text: info.Link, source: s}
}

func (s *source) openDir(dir string) (*dirfd.Dir, error) {
	if s.whole {
		return s.disk.Open(filepath.Dir(s.path))
	}
	top, err := s.disk.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if s.file != "" {
		dir, _ = dirfd.Split(s.file)
	}
	return top.Sub(relative(s.prefix, dir))
}

// relative returns the part of path below dir.
func relative(dir, path string) string { return strings.TrimPrefix(strings.TrimPrefix(path, dir), "/") }

// File is an entry with the path at which it was found.
type File struct {
	Path string
	Entry
}

// Portable returns f's entry in a form that can be packed under another path.
func (f File) Portable() Entry {
	if f.source != nil {
		pinned := *f.source
		pinned.file = f.Path
		f.source = &pinned
	}
	return f.Entry
}

// Open returns a file's content, or a link's target.
func (f File) Open() (io.ReadCloser, error) {
	dir, _ := dirfd.Split(f.Path)
	r := reader{dir: dir}
	defer r.close()
	content, _, err := r.open(f.Entry)
	return content, err
}

// MaxReadSize is the size of the largest file that is read into memory or put in a patch.
const MaxReadSize = 1 << 30

// ReadAll returns all that [File.Open] would give.
func (f File) ReadAll() (string, error) {
	if f.Size > MaxReadSize {
		return "", fmt.Errorf("%q has %d bytes, and the limit is %d", f.Path, f.Size, MaxReadSize)
	}
	r, err := f.Open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	var text strings.Builder
	text.Grow(int(f.Size))
	_, err = io.Copy(&text, r)
	return text.String(), err
}

// reader opens the files of one folder, and keeps their sources open.
type reader struct {
	dir  string
	dirs map[*source]*dirfd.Dir
}

func (r *reader) close() {
	for _, dir := range r.dirs {
		dir.Close()
	}
}

func (r *reader) folder(s *source) (dir *dirfd.Dir, err error) {
	if dir = r.dirs[s]; dir != nil {
		return dir, nil
	}
	if dir, err = s.openDir(r.dir); err != nil {
		return nil, err
	}
	if r.dirs == nil {
		r.dirs = map[*source]*dirfd.Dir{}
	}
	r.dirs[s] = dir
	return dir, nil
}

type section struct {
	io.Reader
	io.Closer
}

// open returns the content of e, and the size that it has now.
func (r *reader) open(e Entry) (io.ReadCloser, int64, error) {
	switch {
	case e.Is(Hollow):
		return nil, 0, fmt.Errorf("%q: %w", dirfd.Join(r.dir, e.Name), ErrNotKept)
	case e.source == nil || !e.IsFile():
		return io.NopCloser(strings.NewReader(e.Text)), int64(len(e.Text)), nil
	case e.source.packed:
		e.source.disk.Charge(budgets.Reads, 1)
		f, err := os.Open(e.source.path)
		return section{io.NewSectionReader(f, e.offset, e.Size), f}, e.Size, err
	}
	dir, name, err := r.locate(e)
	if err != nil {
		return nil, 0, err
	}
	f, info, err := dir.Open(name)
	return f, info.Size, err
}

// locate returns the directory and name of the file that holds e's content.
// e must be neither packed nor in memory.
func (r *reader) locate(e Entry) (dir *dirfd.Dir, name string, err error) {
	dir, err = r.folder(e.source)
	if e.source.whole {
		return dir, filepath.Base(e.source.path), err
	}
	_, name = dirfd.Split(cmp.Or(e.source.file, e.Name))
	return dir, name, err
}

// link gives the file that holds e's content a second name in out, and reports
// whether that was possible.
func (r *reader) link(e Entry, out *dirfd.Dir, name string) bool {
	if e.source == nil || e.source.packed {
		return false
	}
	dir, sourceName, err := r.locate(e)
	return err == nil && out.Link(name, dir, sourceName) == nil
}

// GetDataSize returns the bytes that a copy of f needs: its size, less its holes.
func (f File) GetDataSize() int64 {
	if f.Is(Hollow) {
		return 0
	}
	if f.Size < dirfd.LargeFileSize {
		return f.Size
	}
	content, err := f.Open()
	if err != nil {
		return 0 // a copy reports the error
	}
	defer content.Close()
	if file, isFile := content.(*os.File); isFile {
		if size, err := dirfd.GetDataSize(file); err == nil {
			return size
		}
	}
	return f.Size
}

// ReadLive returns the entry of the file or link at path in dir, with its
// content in memory. It is the zero entry if nothing is there. isRead is false
// for anything else, and for a file over maxSize bytes.
func ReadLive(disk *dirfd.Disk, dir *dirfd.Dir, path string, maxSize int64) (e Entry, isRead bool) {
	info, err := dir.Lstat(path)
	if err != nil || info.Size > maxSize || info.Mode&(fs.ModeDir|fs.ModeIrregular) != 0 {
		return Entry{}, dirfd.Missing(err)
	}
	e = Live(disk, dir.Path(""), info)
	text, err := File{path, e}.ReadAll()
	if e.IsFile() {
		e = e.WithText(text)
	}
	return e, err == nil
}

// Matches reports whether info describes the very file that e was scanned from.
func (e Entry) Matches(info dirfd.Info) bool {
	return e.IsFile() && e.stamp == computeStamp(info, info.CTime)
}

// Vanished reports whether err says that e is a live file which has gone
// since it was scanned.
func (e Entry) Vanished(err error) bool { return e.live() && dirfd.Missing(err) }

// Kept returns [ErrNotKept] unless f's content is still that of its cut.
func (f File) Kept() error {
	if !f.Is(linked) || f.Is(Hollow) || f.source.layer == "" || f.source.whole {
		return nil
	}
	info, err := os.Lstat(dirfd.Join(f.source.path, f.Path))
	if err == nil && (info.Size() != f.Size || info.ModTime().UnixNano() != f.MTime) {
		return fmt.Errorf("%q: %w", f.Path, ErrNotKept)
	}
	return err
}

// Same reports whether a and b have the same kind, permissions and content.
// Any two folders are the same.
func Same(a, b File) (bool, error) {
	if a.IsFile() && a.Mode != b.Mode {
		return false, nil
	}
	return SameContent(a, b)
}

// SameContent is [Same] without regard to permissions.
func SameContent(a, b File) (bool, error) {
	switch {
	case a.Exists() != b.Exists() || a.Mode.Type() != b.Mode.Type() || a.Size != b.Size:
		return false, nil
	case !a.IsFile():
		return a.Text == b.Text, nil
	case a.stamp != 0 && a.stamp == b.stamp && !a.Is(racy) && !b.Is(racy):
		return true, nil
	case a.Is(Hollow) || b.Is(Hollow):
		return a.stamp == b.stamp && (a.stamp != 0 || a.Is(Hollow) == b.Is(Hollow)), nil
	}
	return sameBytes(a, b)
}

func sameBytes(a, b File) (bool, error) {
	var readers [2]io.Reader
	for i, f := range []File{a, b} {
		r, err := f.Open()
		if f.Vanished(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer r.Close()
		readers[i] = r
	}
	size := min(a.Size+1, 128<<10)
	chunks := [2][]byte{make([]byte, size), make([]byte, size)}
	for {
		if a.Size >= dirfd.LargeFileSize {
			if err := skipCommonHole(readers); err != nil {
				return false, err
			}
		}
		for i, r := range readers {
			n, err := io.ReadFull(r, chunks[i])
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				return false, err
			}
			chunks[i] = chunks[i][:n]
		}
		if same := bytes.Equal(chunks[0], chunks[1]); !same || int64(len(chunks[0])) < size {
			return same, nil
		}
	}
}

// skipCommonHole moves two files, which are at one position, past any hole
// that both have there.
func skipCommonHole(readers [2]io.Reader) error {
	a, aIsFile := readers[0].(*os.File)
	b, bIsFile := readers[1].(*os.File)
	if !aIsFile || !bIsFile {
		return nil
	}
	position, err := a.Seek(0, io.SeekCurrent)
	aData, aErr := dirfd.SeekData(a, position)
	bData, bErr := dirfd.SeekData(b, position)
	if err := errors.Join(err, aErr, bErr); err != nil {
		return err
	}
	position = max(position, min(aData, bData))
	_, aErr = a.Seek(position, io.SeekStart)
	_, bErr = b.Seek(position, io.SeekStart)
	return errors.Join(aErr, bErr)
}
