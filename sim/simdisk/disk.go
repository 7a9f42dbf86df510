// Package simdisk is a [disk.FS] in memory that knows what a crash would leave.
//
// Each file has a cached and a durable content, and the names in folders are
// cached and durable apart from both. [Disk.Clone] is what a killed process
// leaves, and [Disk.PowerLosses] lists what a loss of power can. Paths are
// clean and absolute, and "/" always exists.
package simdisk

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/harness/harness/internal/disk"
)

// Op is a kind of call.
type Op string

// The calls that hooks see. Create is an Open that makes a file.
const (
	Open     Op = "open"
	Stat     Op = "stat"
	Read     Op = "read"
	Create   Op = "create"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
	Mkdir    Op = "mkdir"
	Rename   Op = "rename"
	Remove   Op = "remove"
	SyncDir  Op = "syncdir"
)

// Mutates reports whether a call can change the disk.
func (op Op) Mutates() bool { return op != Open && op != Stat && op != Read }

// Disk is a simulated filesystem. Its hooks run without its lock, so they may
// use it or block; set them before it is shared.
type Disk struct {
	// Before may fail a call by returning an error. The call then has no
	// effect, with two exceptions: a write that fails with ENOSPC stores its
	// first half, and a failed sync leaves the file's sectors marked clean
	// though they may not be durable, as ext4, XFS and Btrfs do.
	Before func(op Op, path string) error
	// After hears of every call that can change the disk, failed ones too.
	After func(op Op, path string)

	mu     sync.Mutex
	sector int
	// Contents and name tables are replaced, never changed, so clones share them.
	files    []content
	cached   names
	durable  names
	unsynced []link
}

// names maps a path to an index into Disk.files, or to folder.
type names map[string]int

const folder = -1

// link is one change to a folder: a name removed, a name made, or both at once.
type link struct {
	from, to string
	file     int
}

func (l link) dir() string {
	if l.to == "" {
		return path.Dir(l.from)
	}
	return path.Dir(l.to)
}

func (n names) with(l link) names {
	n = maps.Clone(n)
	if n[l.from] == l.file {
		delete(n, l.from)
	}
	if l.to != "" {
		n[l.to] = l.file
	}
	return n
}

// New returns an empty disk. A tiny sector gives short rows many ways to tear.
func New(sector int) *Disk {
	root := names{"/": folder}
	return &Disk{sector: sector, cached: root, durable: root}
}

// Clone returns a copy without hooks, in which the unsynced is still unsynced.
func (d *Disk) Clone() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{
		sector: d.sector, files: slices.Clone(d.files),
		cached: d.cached, durable: d.durable, unsynced: slices.Clip(d.unsynced),
	}
}

// Key is equal for two disks that have the same names and contents, cached and durable.
func (d *Disk) Key() [16]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	text := make([]byte, 0, 4096)
	entry := func(name string, file int) {
		if text = appendField(text, name); file != folder {
			text = d.files[file].appendKey(text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.cached)) {
		entry(name, d.cached[name])
	}
	for _, l := range d.unsynced {
		entry(l.from+"\x00"+l.to, l.file)
		if old, ok := d.durable[l.to]; ok {
			entry("\x00", old)
		}
	}
	sum := sha256.Sum256(text)
	return [16]byte(sum[:16])
}

func appendField[T string | []byte](text []byte, field T) []byte {
	return append(binary.AppendUvarint(text, uint64(len(field))), field...)
}

// call runs one call between the hooks. failed says what the hook made of it.
func (d *Disk) call(op Op, name string, do func(failed error) error) error {
	var err error
	if d.Before != nil {
		err = d.Before(op, name)
	}
	d.mu.Lock()
	if err == nil || op == Write || op == Sync {
		err = do(err)
	}
	d.mu.Unlock()
	if d.After != nil && op.Mutates() {
		d.After(op, name)
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	return nil
}

func (d *Disk) link(l link) error {
	if d.cached[l.dir()] != folder {
		return syscall.ENOENT
	}
	d.cached, d.unsynced = d.cached.with(l), append(d.unsynced, l)
	return nil
}

func (d *Disk) find(name string) (int, error) {
	file, ok := d.cached[name]
	if !ok {
		return 0, syscall.ENOENT
	}
	return file, nil
}

func (d *Disk) findFile(name string) (int, error) {
	file, err := d.find(name)
	if file == folder {
		return 0, syscall.EISDIR
	}
	return file, err
}

func (d *Disk) describe(file int) disk.Info {
	if file == folder {
		return disk.Info{Sector: int64(d.sector)}
	}
	return disk.Info{ID: uint64(file) + 1, Size: int64(len(d.files[file].cached)), Sector: int64(d.sector)}
}

// Open implements [disk.FS].
func (d *Disk) Open(name string, mode disk.Mode) (disk.File, error) {
	op := Open
	d.mu.Lock()
	if _, exists := d.cached[name]; !exists && mode == disk.Create {
		op = Create
	}
	d.mu.Unlock()
	h := &handle{disk: d, name: name, writable: mode != disk.Read}
	err := d.call(op, name, func(error) (err error) {
		if h.file, err = d.findFile(name); errors.Is(err, syscall.ENOENT) && op == Create {
			h.file, d.files = len(d.files), append(d.files, content{})
			return d.link(link{to: name, file: h.file})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Stat implements [disk.FS].
func (d *Disk) Stat(name string) (info disk.Info, err error) {
	err = d.call(Stat, name, func(error) error {
		file, err := d.find(name)
		if err == nil {
			info = d.describe(file)
		}
		return err
	})
	return info, err
}

// Mkdir implements [disk.FS].
func (d *Disk) Mkdir(name string) error {
	return d.call(Mkdir, name, func(error) error {
		if _, exists := d.cached[name]; exists {
			return syscall.EEXIST
		}
		return d.link(link{to: name, file: folder})
	})
}

// Rename implements [disk.FS], for files.
func (d *Disk) Rename(from, to string) error {
	return d.call(Rename, to, func(error) error {
		file, err := d.findFile(from)
		if err != nil {
			return err
		}
		if d.cached[to] == folder {
			return syscall.EISDIR
		}
		return d.link(link{from: from, to: to, file: file})
	})
}

// Remove implements [disk.FS], for files.
func (d *Disk) Remove(name string) error {
	return d.call(Remove, name, func(error) error {
		file, err := d.findFile(name)
		if err != nil {
			return err
		}
		return d.link(link{from: name, file: file})
	})
}

// SyncDir implements [disk.FS]. A rename counts as a change to its target's folder.
func (d *Disk) SyncDir(name string) error {
	return d.call(SyncDir, name, func(error) error {
		if d.cached[name] != folder {
			return syscall.ENOENT
		}
		var rest []link
		for _, l := range d.unsynced {
			if l.dir() == name {
				d.durable = d.durable.with(l)
			} else {
				rest = append(rest, l)
			}
		}
		d.unsynced = rest
		return nil
	})
}
