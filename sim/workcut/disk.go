package workcut

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/harness/harness/internal/workspace/dirfd"
)

var errKilled = errors.New("the process was killed")

// disk stands in the production code's gate. Changes go to a real folder, but
// syncs only update this record of what a power loss would take back.
type disk struct {
	attic string // keeps what an unsynced change replaced or removed

	mu    sync.Mutex
	steps []dirfd.Step // since the last arm
	at    int          // the step before which fault strikes
	fault func() error
	dead  bool
	data  []*os.File // files whose content is not durable
	names []change   // changes of names that are not durable, oldest first
	kept  int
}

// change is durable once either of its folders is synced.
type change struct {
	dirs [2]string
	undo func() error
}

// arm starts a new process, in which fault is called before one step. An error
// from it fails that step, and errKilled all later ones too.
func (d *disk) arm(at int, fault func() error) {
	d.steps, d.at, d.fault, d.dead = nil, at, fault, false
}

func (d *disk) gate(step dirfd.Step, do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dead {
		return errKilled
	}
	if d.steps = append(d.steps, step); len(d.steps)-1 == d.at && d.fault != nil {
		if err := d.fault(); err != nil {
			d.dead = errors.Is(err, errKilled)
			return err
		}
	}
	switch step.Op {
	case dirfd.OpSyncAll:
		d.forget()
	case dirfd.OpSync:
		d.sync(step.Path)
	default:
		return d.change(step, do)
	}
	return nil
}

func (d *disk) forget() {
	for _, f := range d.data {
		f.Close()
	}
	d.data, d.names = nil, nil
}

func (d *disk) sync(path string) {
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	d.names = slices.DeleteFunc(d.names, func(c change) bool { return slices.Contains(c.dirs[:], path) })
	d.data = slices.DeleteFunc(d.data, func(f *os.File) bool {
		other, err := f.Stat()
		return err == nil && os.SameFile(info, other) && f.Close() == nil
	})
}

func (d *disk) change(step dirfd.Step, do func() error) error {
	c := change{dirs: [2]string{filepath.Dir(step.Path), filepath.Dir(step.To)}}
	switch step.Op {
	case dirfd.OpRemove:
		c.undo = d.keep(step.Path)
	case dirfd.OpRename:
		restore := d.keep(step.To)
		c.undo = func() error { return errors.Join(os.Rename(step.To, step.Path), restore()) }
	case dirfd.OpExchange:
		spare := d.spare()
		c.undo = func() error {
			if err := os.Rename(step.Path, spare); err != nil {
				return err
			}
			return errors.Join(os.Rename(step.To, step.Path), os.Rename(spare, step.To))
		}
	default:
		c.undo = func() error { return os.RemoveAll(step.Path) }
	}
	if err := do(); err != nil {
		return err
	}
	d.names = append(d.names, c)
	if step.Op == dirfd.OpWrite {
		return d.dirty(step.Path)
	}
	return nil
}

// dirty notes a file's content as unsynced, whatever it is later renamed to.
func (d *disk) dirty(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		d.data = append(d.data, f)
	}
	return err
}

func (d *disk) spare() string {
	d.kept++
	return filepath.Join(d.attic, fmt.Sprint(d.kept))
}

// keep returns a function that puts back what is at path now.
func (d *disk) keep(path string) func() error {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return func() error { return nil }
	case info.IsDir():
		return func() error { return os.Mkdir(path, info.Mode().Perm()) }
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		return func() error { return errors.Join(err, os.Symlink(target, path)) }
	}
	spare := d.spare()
	err = os.Link(path, spare)
	return func() error { return errors.Join(err, os.Rename(spare, path)) }
}

// losePower empties every unsynced file, and with names also takes back every
// unsynced change of a name.
func (d *disk) losePower(names bool) (err error) {
	for _, f := range d.data {
		err = errors.Join(err, f.Truncate(0))
	}
	for _, c := range slices.Backward(d.names) {
		if names {
			_ = c.undo() // a change that a durable one builds on stays
		}
	}
	d.forget()
	return err
}

func kill() error { return errKilled }

func failIO() error { return syscall.EIO }
