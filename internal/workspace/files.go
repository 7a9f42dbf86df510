package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// ErrOutside refuses a symbolic link that leads out of a workspace.
var ErrOutside = errors.New("a link leads out of the workspace")

// Files reads a child's workspace as it is now, with no mount. It implements
// [fs.ReadDirFS], [fs.StatFS] and [fs.ReadLinkFS], and follows only the links
// that stay inside.
type Files struct {
	disk  *dirfd.Disk
	own   string            // a copy fork, or an overlay's upper layer
	below snapshot.Snapshot // an overlay's other layers
	top   string            // the workspace's path as the child sees it
}

// Files returns a child's workspace for reading.
func (s *Store) Files(child string) (*Files, error) {
	f, err := s.usable(child)
	files := &Files{disk: s.disk, own: s.folder(child), top: s.folder(child)}
	if err == nil && f.Kind == Overlay {
		files.top = s.cfg.Project
		files.below, err = s.layers.Load(f.Birth...)
	}
	if err != nil {
		return nil, fmt.Errorf("read the files of %s: %w", child, err)
	}
	return files, nil
}

// validPath is [fs.ValidPath] for names that need not be UTF-8.
func validPath(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "?")) }

// node is a path that was reached without any link.
type node struct {
	snapshot.File
	below snapshot.Folder // what shows through, if it is a folder
}

func (f *Files) step(own *dirfd.Dir, in node, name string) (node, error) {
	n := node{snapshot.File{Path: dirfd.Join(in.Path, name), Entry: in.below.Find(name)}, in.below.Sub(name)}
	info, err := own.Lstat(n.Path)
	switch {
	case dirfd.Missing(err) && n.Exists():
		return n, nil
	case dirfd.Missing(err) || info.Whiteout:
		return n, fs.ErrNotExist
	case err != nil:
		return n, err
	}
	n.Entry = snapshot.Live(f.disk, f.own, info)
	if !n.IsDir() {
		return n, nil
	}
	dir, err := own.Sub(n.Path)
	if err != nil {
		return n, err
	}
	defer dir.Close()
	if dir.Opaque() {
		n.below = snapshot.Folder{}
	}
	return n, nil
}

const maxLinks = 40

func (f *Files) walk(own *dirfd.Dir, name string, follow bool) (node, error) {
	trail := []node{{snapshot.File{Name: ".", Mode: fs.ModeDir | 0o755}, f.below.Top()}}
	for rest, links := strings.Split(name, "/"), 0; len(rest) > 0; {
		name, rest = rest[0], rest[1:]
		switch {
		case !trail[len(trail)-1].IsDir():
			return node{}, fs.ErrNotExist
		case name == "" || name == ".":
			continue
		case name == "..":
			if trail = trail[:len(trail)-1]; len(trail) == 0 {
				return node{}, ErrOutside
			}
			continue
		}
		n, err := f.step(own, trail[len(trail)-1], name)
		if err != nil {
			return n, err
		}
		if n.Mode&fs.ModeSymlink == 0 || !follow && len(rest) == 0 {
			trail = append(trail, n)
			continue
		}
		if links++; links > maxLinks {
			return n, errors.New("too many links")
		}
		if path.IsAbs(n.Text) {
			trail = trail[:1]
			n.Text, _ = filepath.Rel(f.top, n.Text) // both are absolute
		}
		rest = append(strings.Split(n.Text, "/"), rest...)
	}
	return trail[len(trail)-1], nil
}

// at calls do with the node that a name leads to.
func (f *Files) at(op, name string, follow bool, do func(*dirfd.Dir, node) error) (err error) {
	defer func() {
		if err != nil {
			err = &fs.PathError{Op: op, Path: name, Err: err}
		}
	}()
	if !validPath(name) {
		return fs.ErrInvalid
	}
	own, err := f.disk.Open(f.own)
	if err != nil {
		return err
	}
	defer own.Close()
	n, err := f.walk(own, name, follow)
	if err != nil {
		return err
	}
	return do(own, n)
}

// Open implements [fs.FS].
func (f *Files) Open(name string) (file fs.File, err error) {
	err = f.at("open", name, true, func(own *dirfd.Dir, n node) error {
		opened := &openFile{info: describe(name, n.Entry), ReadCloser: io.NopCloser(strings.NewReader(""))}
		switch {
		case n.IsDir():
			opened.entries, err = f.list(own, n)
		case n.IsFile():
			opened.ReadCloser, err = n.Open()
		default:
			err = errors.New("it is not a regular file")
		}
		if err == nil {
			file = opened
		}
		return err
	})
	return file, err
}

func (f *Files) list(own *dirfd.Dir, n node) (list []fs.DirEntry, err error) {
	entries := map[string]snapshot.Entry{}
	for _, e := range n.below.List() {
		entries[e.Name] = e
	}
	var infos []dirfd.Info
	dir, err := own.Sub(n.Path)
	if err == nil {
		defer dir.Close()
		infos, err = dir.List()
	}
	if err != nil && !dirfd.Missing(err) {
		return nil, err
	}
	for _, info := range infos {
		if entries[info.Name] = snapshot.Live(f.disk, f.own, info); info.Whiteout {
			delete(entries, info.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		list = append(list, fs.FileInfoToDirEntry(describe(name, entries[name])))
	}
	return list, nil
}

// ReadDir implements [fs.ReadDirFS].
func (f *Files) ReadDir(name string) (list []fs.DirEntry, err error) {
	err = f.at("list", name, true, func(own *dirfd.Dir, n node) error {
		if !n.IsDir() {
			return errors.New("it is not a folder")
		}
		list, err = f.list(own, n)
		return err
	})
	return list, err
}

// Stat implements [fs.StatFS].
func (f *Files) Stat(name string) (fs.FileInfo, error) { return f.stat(name, true) }

// Lstat implements [fs.ReadLinkFS].
func (f *Files) Lstat(name string) (fs.FileInfo, error) { return f.stat(name, false) }

func (f *Files) stat(name string, follow bool) (info fs.FileInfo, err error) {
	err = f.at("stat", name, follow, func(_ *dirfd.Dir, n node) error {
		info = describe(name, n.Entry)
		return nil
	})
	return info, err
}

// ReadLink implements [fs.ReadLinkFS].
func (f *Files) ReadLink(name string) (target string, err error) {
	err = f.at("readlink", name, false, func(_ *dirfd.Dir, n node) error {
		if target = n.Text; n.Mode&fs.ModeSymlink == 0 {
			return fs.ErrInvalid
		}
		return nil
	})
	return target, err
}

type fileInfo struct{ entry snapshot.Entry }

func describe(name string, e snapshot.Entry) fileInfo {
	e.Name = path.Base(name)
	return fileInfo{e}
}

func (i fileInfo) Name() string       { return i.entry.Name }
func (i fileInfo) Size() int64        { return i.entry.Size }
func (i fileInfo) Mode() fs.FileMode  { return i.entry.Mode }
func (i fileInfo) ModTime() time.Time { return time.Unix(0, i.entry.MTime) }
func (i fileInfo) IsDir() bool        { return i.entry.IsDir() }
func (i fileInfo) Sys() any           { return nil }

type openFile struct {
	io.ReadCloser
	info    fileInfo
	entries []fs.DirEntry
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *openFile) Read(p []byte) (int, error) {
	if f.info.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: f.info.Name(), Err: errors.New("it is a folder")}
	}
	return f.ReadCloser.Read(p)
}

func (f *openFile) ReadDir(n int) (list []fs.DirEntry, err error) {
	if n > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.entries) {
		n = len(f.entries)
	}
	list, f.entries = f.entries[:n], f.entries[n:]
	return list, nil
}
