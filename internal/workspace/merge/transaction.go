package merge

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Transaction turns what a live folder had into what was planned.
//
// New files are staged in numbered slots. A file is never overwritten or
// deleted in place: it is moved into its slot, and only then compared with
// what was expected. So an edit made at any moment is found, and put back.
type Transaction struct {
	disk    *dirfd.Disk
	dir     *dirfd.Dir
	durable *dirfd.Dir
	stages  []string // one in each mount that has a slot
	steps   []step
}

// step changes one path. Both sides exist only if both are files or links.
type step struct {
	path, slot string
	from, to   snapshot.Entry
}

// EditedError says that a path no longer held what was observed.
type EditedError struct{ Path Path }

func (e *EditedError) Error() string { return fmt.Sprintf("%v: %s", e.Path, Edited) }

// NewTransaction prepares to change dir. Syncs go to durable, which differs
// for a mounted overlay: that ignores them, and its upper folder does not.
// The same arguments give the same transaction after a crash.
func NewTransaction(disk *dirfd.Disk, dir, durable *dirfd.Dir, staging Staging, before, after *snapshot.Layer) (*Transaction, error) {
	t := &Transaction{disk: disk, dir: dir, durable: durable, stages: []string{staging.getDirectory("")}}
	old, now := before.Entries(), after.Entries()
	add := func(path string, from, to snapshot.Entry) {
		stage := staging.getDirectory(path)
		if !slices.Contains(t.stages, stage) {
			t.stages = append(t.stages, stage)
		}
		t.steps = append(t.steps, step{path, stage + "/" + strconv.Itoa(len(t.steps)), from, to})
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(old))) {
		if !now[path].Exists() || now[path].IsDir() != old[path].IsDir() {
			add(path, old[path], snapshot.Entry{})
			delete(old, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(now)) {
		same, err := snapshot.Same(snapshot.File{Path: path, Entry: old[path]}, snapshot.File{Path: path, Entry: now[path]})
		if err != nil {
			return nil, err
		}
		if !same {
			add(path, old[path], now[path])
		}
	}
	return t, nil
}

// Report lists the files and links that the transaction changes.
func (t *Transaction) Report() (r Report) {
	for _, s := range t.steps {
		if s.from.IsLeaf() || s.to.IsLeaf() {
			r.Note(s.path, s.from.Exists(), s.to.Exists())
		}
	}
	slices.Sort(r.Deleted)
	return r
}

// Stage durably writes the new files into their slots.
func (t *Transaction) Stage() error {
	if len(t.steps) == 0 {
		return nil
	}
	for _, stage := range t.stages {
		if err := t.dir.Mkdir(stage, 0o700); err != nil {
			return err
		}
	}
	var slots []string
	for _, s := range t.steps {
		if !s.to.IsLeaf() {
			continue
		}
		if err := t.write(s.slot, s.path, s.to); err != nil {
			return err
		}
		slots = append(slots, s.slot)
	}
	return t.syncWithStages(slots)
}

// Abandon removes the slots, with no look at what they hold.
func (t *Transaction) Abandon() error {
	for _, stage := range t.stages {
		if _, err := t.dir.RemoveAll(stage); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) write(slot, path string, e snapshot.Entry) error {
	defer t.dir.InheritOwner(slot, path)
	if !e.IsFile() {
		return t.dir.Symlink(slot, e.Text)
	}
	content, err := snapshot.File{Path: path, Entry: e}.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// The time is now, so that build tools and git notice the change.
	_, err = t.dir.Copy(slot, e.Mode.Perm()|0o400, time.Now().UnixNano(), content)
	return err
}

// Apply durably makes every change, or fails with an [*EditedError] or an I/O
// error, after which the caller must roll back.
func (t *Transaction) Apply() error {
	for _, s := range t.steps {
		err := t.apply(s)
		if dirfd.Missing(err) || errors.Is(err, fs.ErrExist) {
			return &EditedError{Path(s.path)}
		} else if err != nil {
			return err
		}
	}
	return t.sync()
}

func (t *Transaction) apply(s step) (err error) {
	switch {
	case s.from.IsDir():
		if err := t.dir.Rmdir(s.path); !errors.Is(err, syscall.EBUSY) {
			return allow(err) // it stays if it holds other files, or is a mount point
		}
		return nil
	case s.to.IsDir():
		return allow(t.makeDirectory(s.path, s.to.Mode|0o700))
	case !s.from.Exists():
		return t.dir.Move(s.slot, s.path)
	case !s.to.Exists():
		err = t.dir.Move(s.path, s.slot)
	default:
		err = t.dir.Exchange(s.slot, s.path)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		if err := t.expect(s.path, s); err != nil {
			return err
		}
		return t.dir.Rename(s.slot, s.path)
	} else if err != nil {
		return err
	}
	return t.expect(s.slot, s)
}

func (t *Transaction) makeDirectory(path string, mode fs.FileMode) error {
	err := t.dir.Mkdir(path, mode)
	if parent, _ := dirfd.Split(path); err == nil {
		t.dir.InheritOwner(path, parent)
	}
	return err
}

// allow drops the errors by which a step finds a path taken or gone. A name
// too long for its filesystem was never made, and must not block a rollback.
func allow(err error) error {
	if dirfd.Missing(err) || errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return err
}

func (t *Transaction) expect(rel string, s step) error {
	found, err := t.examine(rel, s)
	if err == nil && found != original {
		return &EditedError{Path(s.path)}
	}
	return err
}

// finding is what a path or a slot holds.
type finding uint8

const (
	nothing  finding = iota
	original         // the step's from
	planned          // its to
	foreign          // someone's edit
)

func (t *Transaction) examine(rel string, s step) (finding, error) {
	info, err := t.dir.Lstat(rel)
	if err != nil {
		return nothing, allow(err)
	}
	live := snapshot.File{Path: rel, Entry: snapshot.Live(t.disk, t.dir.Path(""), info)}
	isFrom, err := snapshot.SameContent(live, snapshot.File{Path: s.path, Entry: s.from})
	if err != nil {
		return foreign, err
	}
	// Some filesystems keep no permissions, so they only break a tie.
	if isFrom && live.Mode == s.from.Mode {
		return original, nil
	}
	isTo, err := snapshot.SameContent(live, snapshot.File{Path: s.path, Entry: s.to})
	switch {
	case isTo && (!isFrom || live.Mode == s.to.Mode):
		return planned, err
	case isFrom:
		return original, err
	}
	return foreign, err
}

func (t *Transaction) sync() error {
	directories := map[string]bool{}
	for _, s := range t.steps {
		for dir := range parents(s.path) {
			if directories[dir] {
				break
			}
			directories[dir] = true
		}
	}
	return t.syncWithStages(slices.Collect(maps.Keys(directories)))
}

// Rollback durably restores every path that still holds what Apply put there.
// It can be repeated, and copes with lost slots.
func (t *Transaction) Rollback() error {
	for _, stage := range t.stages {
		if err := allow(t.dir.Mkdir(stage, 0o700)); err != nil {
			return err
		}
	}
	for _, s := range slices.Backward(t.steps) {
		if err := allow(t.revert(s)); err != nil {
			return err
		}
	}
	return t.sync()
}

func (t *Transaction) revert(s step) error {
	switch {
	case s.from.IsDir():
		return t.makeDirectory(s.path, s.from.Mode)
	case s.to.IsDir():
		return t.dir.Rmdir(s.path)
	}
	applied := planned
	if !s.to.Exists() {
		applied = nothing
	}
	if found, err := t.examine(s.path, s); found != applied || err != nil {
		return err
	}
	if !s.from.Exists() {
		return t.dir.Move(s.path, s.slot)
	}
	if err := t.restage(s); err != nil {
		return err
	}
	if !s.to.Exists() {
		return t.dir.Move(s.slot, s.path)
	}
	if err := t.dir.Exchange(s.slot, s.path); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return t.dir.Rename(s.slot, s.path)
}

// restage fills a slot from the snapshot, unless it holds the displaced file.
func (t *Transaction) restage(s step) error {
	if found, err := t.examine(s.slot, s); found == original || found == foreign || err != nil {
		return err
	}
	// A half-written slot would pass for someone's edit.
	draft := s.slot + ".new"
	if err := t.dir.Remove(draft); err != nil {
		return err
	}
	if err := t.write(draft, s.path, s.from); err != nil {
		return err
	}
	if err := allow(t.durable.Sync(draft)); err != nil {
		return err
	}
	return t.dir.Rename(draft, s.slot)
}

// Finish removes the slots. An edit that is still in one, because its path has
// been taken since, is first moved to PATH~saved.
func (t *Transaction) Finish() error {
	for _, s := range t.steps {
		found, err := t.examine(s.slot, s)
		if err == nil && found == foreign {
			err = t.rescue(s)
		}
		if err != nil {
			return err
		}
	}
	if err := t.Abandon(); err != nil {
		return err
	}
	for _, stage := range t.stages {
		mount, _ := dirfd.Split(stage)
		if err := allow(t.durable.Sync(mount)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) rescue(s step) error {
	dir, name := dirfd.Split(s.path)
	if info, err := t.dir.Lstat(dir); err != nil || !info.Mode.IsDir() {
		dir, _ = dirfd.Split(path.Dir(s.slot))
	}
	for n := 1; ; n++ {
		if err := t.dir.Move(s.slot, beside(dirfd.Join(dir, name), "saved", n)); err == nil {
			return t.durable.Sync(dir)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}
