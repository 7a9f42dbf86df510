package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/relocate"
)

// Form is how a frozen layer keeps content.
type Form uint8

// The forms of a layer.
const (
	Tree       Form = iota // real files; those already frozen are hard links
	Mountable              // a tree with whiteouts, for an overlay
	Pack                   // one file, and its large files beside it; content that is already frozen stays where it is
	SealedPack             // a pack that needs no other layer
)

// ErrNoSpace refuses a copy that would leave the disk nearly full.
var ErrNoSpace = errors.New("not enough free disk space")

// BlockSize is the room reckoned for each name in a tree, beside its content.
const BlockSize = 4096

// spare is the room that is left for the journal.
const spare = 64 << 20

// CheckSpace returns [ErrNoSpace] unless need bytes fit beside dir.
func CheckSpace(dir *dirfd.Dir, need int64) error {
	free, err := dir.Free()
	if err == nil && need > free-spare {
		return fmt.Errorf("%w: %s has %d MiB, and this needs %d", ErrNoSpace, dir.Path(""), free>>20, (need+spare)>>20)
	}
	return err
}

// Size returns the bytes that a copy of all of a layer's files needs, and
// those that freezing it would copy.
func (l *Layer) Size() (all, fresh int64) {
	for dir, list := range l.dirs {
		for i := range list {
			e := &list[i]
			if e.Is(Hollow | shared) {
				continue
			}
			size := e.Size
			if size >= dirfd.LargeFileSize {
				size = File{dirfd.Join(dir, e.Name), *e}.GetDataSize()
			}
			if all += size; e.live() && !e.Is(linked) {
				fresh += size
			}
		}
	}
	return all, fresh
}

// DropContent makes hollow each file of an unfrozen layer for which shouldDrop
// returns true. Its stamp stays, so a later change to it is still detected.
func (l *Layer) DropContent(shouldDrop func(File) bool) {
	for dir, list := range l.dirs {
		for i, e := range list {
			if e.IsFile() && !e.Is(deleted|Hollow) && shouldDrop(File{dirfd.Join(dir, e.Name), e}) {
				list[i].dropContent()
			}
		}
	}
}

func (e *Entry) dropContent() { e.Flags, e.source, e.offset, e.Text = e.Flags&^racy|Hollow, nil, 0, "" }

// NeedsCopy reports whether freezing e would copy a live file.
func (e Entry) NeedsCopy() bool { return e.live() && !e.Is(linked|Hollow) }

func (e Entry) live() bool { return e.source != nil && e.source.layer == "" }

// Freeze copies a layer's content into the store and gives it an id. The
// layer is durable when it returns. A live file that has vanished since the
// scan becomes a deletion.
func (s *Store) Freeze(ctx context.Context, l *Layer, form Form) error {
	dir, err := s.Disk.Open(s.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	_, need := l.Size()
	isTree := form == Tree || form == Mountable
	if isTree {
		need += int64(l.Len()) * BlockSize
	}
	if err := CheckSpace(dir, need); err != nil {
		return err
	}
	id := ID(rand.Text()[:16])
	var batch dirfd.Batch
	if isTree {
		err = s.freezeTree(ctx, dir, l, id, form, &batch)
	} else {
		err = s.freezePack(ctx, dir, l, id, form, &batch)
	}
	if err == nil {
		batch.Add(dir, string(id))
		batch.Add(dir, "")
		err = batch.Sync()
	}
	if err != nil {
		_, _ = s.Remove(id) // else the next collection removes it
		return err
	}
	l.ID = id
	s.remember(l)
	return nil
}

func (s *Store) freezeTree(ctx context.Context, dir *dirfd.Dir, l *Layer, id ID, form Form, batch *dirfd.Batch) error {
	home := s.source(string(id) + treeSuffix)
	if err := dir.Mkdir(home.name, 0o700); err != nil {
		return err
	}
	err := fillTree(ctx, dir, home.name, l, func(out *dirfd.Dir, r *reader, e *Entry) error {
		if e.IsFile() && !e.Is(deleted|Hollow) {
			batch.Add(dir, dirfd.Join(home.name, dirfd.Join(r.dir, e.Name)))
			err := freezeFile(out, r, e)
			if e.Is(linked) && inObjects(r.dir) && e.Vanished(err) {
				l.lostObjects.Store(true)
			}
			if !vanished(e, form, err) {
				e.source, e.Text = home, ""
				return err
			}
		}
		if e.Is(deleted) && form == Mountable {
			return out.Whiteout(e.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	batch.Add(dir, home.name)
	for path := range l.dirs {
		batch.Add(dir, dirfd.Join(home.name, path))
	}
	return dir.Write(string(id), 0o600, func(f *os.File) error {
		_, err := f.Write(l.encode())
		return err
	})
}

// vanished turns e into a deletion if err says that its live file is gone,
// or is one that the user, and so an agent, may not read.
func vanished(e *Entry, form Form, err error) bool {
	unreadable := e.live() && form != SealedPack && errors.Is(err, fs.ErrPermission)
	if !e.Vanished(err) && !unreadable {
		return false
	}
	*e = Entry{Name: e.Name, Flags: deleted}
	return true
}

func freezeFile(out *dirfd.Dir, r *reader, e *Entry) error {
	if e.source != nil && (!e.live() || e.Is(linked)) {
		if r.link(*e, out, e.Name) {
			return nil
		}
		// Another filesystem, another owner, or too many links: copy it.
		// No room was reckoned for that.
		if err := CheckSpace(out, File{dirfd.Join(r.dir, e.Name), *e}.GetDataSize()); err != nil {
			return err
		}
		e.Flags |= detached
	}
	return copyFile(out, e.Name, r, e)
}

func copyFile(out *dirfd.Dir, name string, r *reader, e *Entry) error {
	content, _, err := r.open(*e)
	if err != nil {
		return err
	}
	defer content.Close()
	e.Size, err = out.Copy(name, e.Mode.Perm()|0o400, e.MTime, content)
	return err
}

// fillTree makes a layer's folders and links under top, a level at a time,
// and calls place for each of its files and deletions.
func fillTree(ctx context.Context, dir *dirfd.Dir, top string, l *Layer, place func(*dirfd.Dir, *reader, *Entry) error) error {
	for level := []string{""}; len(level) > 0; {
		err := dirfd.Each(ctx, level, func(path string) error {
			out, err := dir.Sub(dirfd.Join(top, path))
			if err != nil {
				return err
			}
			defer out.Close()
			return fillFolder(out, path, l.dirs[path], place)
		})
		if err != nil {
			return err
		}
		var next []string
		for _, path := range level {
			for _, e := range l.dirs[path] {
				if e.IsDir() {
					next = append(next, dirfd.Join(path, e.Name))
				}
			}
		}
		level = next
	}
	return nil
}

func fillFolder(out *dirfd.Dir, path string, list []Entry, place func(*dirfd.Dir, *reader, *Entry) error) (err error) {
	r := reader{dir: path}
	defer r.close()
	for i := 0; i < len(list) && err == nil; i++ {
		switch e := &list[i]; e.Mode.Type() {
		case fs.ModeDir:
			err = out.Mkdir(e.Name, e.Mode|0o700)
		case fs.ModeSymlink:
			err = out.Symlink(e.Name, e.Text)
		default:
			err = place(out, &r, e)
		}
	}
	return err
}

// Extract copies a snapshot into an empty folder, and syncs nothing. It
// returns a new layer of stamps, by which a [Scan] of the copy knows the
// files that nobody has touched. That scan must be given the same relocation.
func (s *Store) Extract(ctx context.Context, snap Snapshot, into *dirfd.Dir, relocation relocate.Mapping) (ID, error) {
	stamps := snap.Flatten()
	if err := stamps.relocateEntries(relocation); err != nil {
		return "", err
	}
	err := fillTree(ctx, into, "", stamps, func(out *dirfd.Dir, r *reader, e *Entry) error {
		if !e.Is(shared) || !r.link(*e, out, e.Name) {
			if err := copyFile(out, e.Name, r, e); err != nil {
				return err
			}
		}
		info, err := out.Lstat(e.Name)
		*e = Entry{Name: e.Name, Mode: info.Mode, MTime: info.CTime, Flags: e.Flags&linked | Hollow}
		e.restamp(info, e.Is(linked))
		return err
	})
	if err != nil {
		return "", err
	}
	// Nobody could edit the copies until now, so only the last few are racy.
	for _, list := range stamps.dirs {
		for i, e := range list {
			if !withinTick(e.MTime) {
				list[i].Flags &^= racy
			}
		}
	}
	dir, err := s.Disk.Open(s.Path)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	id := ID(rand.Text()[:16])
	return id, dir.Write(string(id), 0o600, func(f *os.File) error {
		_, err := f.Write(stamps.encode())
		return err
	})
}

// LostObjects reports whether git removed one of its objects between the scan
// and the freeze, as git gc does. The layer may then lack reachable objects.
func (l *Layer) LostObjects() bool { return l.lostObjects.Load() }
