package snapshot

import (
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// MaxUndoFileSize is the size of the largest file that a snapshot for undo copies.
const MaxUndoFileSize = 256 << 20

// freezePack writes l as a pack. Each large file is stored as a file of its
// own, so that it keeps its holes and other layers can link to it.
func (s *Store) freezePack(ctx context.Context, dir *dirfd.Dir, l *Layer, id ID, form Form, batch *dirfd.Batch) error {
	largeCount := 0
	for path, list := range l.dirs {
		for i := range list {
			e := &list[i]
			if !needsPacking(e, form) || e.Size < dirfd.LargeFileSize {
				continue
			}
			if largeCount++; largeCount == 1 {
				if err := dir.Mkdir(string(id)+treeSuffix, 0o700); err != nil {
					return err
				}
				batch.Add(dir, string(id)+treeSuffix)
			}
			target := s.source(string(id) + treeSuffix + "/" + strconv.Itoa(largeCount))
			batch.Add(dir, target.name)
			if err := storeLargeFile(dir, path, e, target, form); err != nil && !vanished(e, form, err) {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
	}
	return dir.Write(string(id), 0o600, func(f *os.File) error { return s.writePack(ctx, f, l, id, form) })
}

func needsPacking(e *Entry, form Form) bool {
	return e.IsFile() && !e.Is(deleted|Hollow) && (form == SealedPack || e.source == nil || e.live())
}

// storeLargeFile stores e, an entry of the directory path, as target in dir. It
// is hard-linked if its content cannot change.
func storeLargeFile(dir *dirfd.Dir, path string, e *Entry, target *source, form Form) error {
	r := reader{dir: path}
	defer r.close()
	isImmutable := e.Is(linked) && inObjects(path) || !e.Is(linked) && !e.live()
	if !isImmutable || !r.link(*e, dir, target.name) {
		size := File{dirfd.Join(path, e.Name), *e}.GetDataSize()
		err := CheckSpace(dir, size)
		if form == Pack && e.live() && (err != nil || size > MaxUndoFileSize) {
			e.dropContent()
			return nil
		}
		if err == nil {
			err = copyFile(dir, target.name, &r, e)
		}
		if err != nil {
			return err
		}
	}
	e.source, e.offset, e.Text, e.Flags = target, 0, "", e.Flags&^linked
	return nil
}

// writePack writes the content of l's small files, and then its manifest, to f.
func (s *Store) writePack(ctx context.Context, f *os.File, l *Layer, id ID, form Form) error {
	home := s.source(string(id))
	var end atomic.Int64
	buffers := sync.Pool{New: func() any { return new([128 << 10]byte) }}
	appendFile := func(r *reader, e *Entry) error {
		content, size, err := r.open(*e)
		if err != nil {
			return err
		}
		defer content.Close()
		size = min(size, dirfd.LargeFileSize) // if it has grown since the scan, its stamp is stale too
		buffer := buffers.Get().(*[128 << 10]byte)
		defer buffers.Put(buffer)
		e.source, e.offset, e.Text, e.Flags = home, end.Add(size)-size, "", e.Flags&^linked
		e.Size, err = io.CopyBuffer(io.NewOffsetWriter(f, e.offset), io.LimitReader(content, size), buffer[:])
		s.Disk.Charge(budgets.BytesCopied, e.Size)
		return err
	}
	err := dirfd.Each(ctx, slices.Collect(maps.Keys(l.dirs)), func(path string) error {
		r := reader{dir: path}
		defer r.close()
		for i := range l.dirs[path] {
			e := &l.dirs[path][i]
			if !needsPacking(e, form) || e.source != nil && e.source.layer == id {
				continue
			}
			if err := appendFile(&r, e); err != nil && !vanished(e, form, err) {
				return err
			}
		}
		return nil
	})
	if err == nil {
		_, err = f.WriteAt(l.encode(), end.Load())
	}
	return err
}
