// Package merge brings changes into a live folder, all or nothing.
//
// The caller owes these steps, in this order:
//
//  1. [Request.Observe] the folder, and freeze that layer: "before".
//  2. [Request.Plan], which is pure, and freeze its layer: "after".
//  3. [Transaction.Stage], then durably record the intent.
//  4. [Transaction.Apply], then durably record the outcome. After an error,
//     or a crash before that record, call [Transaction.Rollback] instead.
//  5. [Transaction.Finish], then drop the intent.
//
// Merging the changes from "after" to "before" undoes it.
package merge

import (
	"io/fs"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Observe returns what a live folder has at the changed paths, and on the way
// to them. Whatever is merely in the way is hollow.
func (r Request) Observe(disk *dirfd.Disk, dir *dirfd.Dir) (*snapshot.Layer, error) {
	o, changes := observer{disk, dir, map[string]snapshot.Entry{}, map[string]bool{}, map[string]string{}}, r.Changes
	for _, c := range changes {
		o.wanted[c.Path] = true
		if !c.New.Exists() {
			o.deleted[strings.ToLower(c.Path)] = c.Path
		}
	}
	for _, c := range changes {
		err := o.path(c.Path)
		if err == nil && c.New.Exists() && o.seen[c.Path].IsDir() {
			err = o.tree(c.Path)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, path := range r.Directories {
		if err := o.path(path); err != nil {
			return nil, err
		}
	}
	return snapshot.NewLayer(o.seen), nil
}

type observer struct {
	disk    *dirfd.Disk
	dir     *dirfd.Dir
	seen    map[string]snapshot.Entry
	wanted  map[string]bool
	deleted map[string]string // the paths to delete, by their lower case
}

func (o *observer) path(path string) error {
	if o.seen[path].Exists() {
		return nil
	}
	if parent, _ := dirfd.Split(path); parent != "" {
		if err := o.path(parent); err != nil || !o.seen[parent].IsDir() {
			return err
		}
	}
	info, err := o.dir.Lstat(path)
	if dirfd.Missing(err) || o.alias(path, info) {
		return nil
	}
	e := snapshot.Live(o.disk, o.dir.Path(""), info)
	if !e.IsDir() && (!o.wanted[path] || e.Mode&fs.ModeIrregular != 0) {
		e.Flags |= snapshot.Hollow
	}
	o.seen[path] = e
	return err
}

// alias reports whether path only seems to exist, on a filesystem that folds
// case, because the file that is being renamed to it does.
func (o *observer) alias(path string, info dirfd.Info) bool {
	old, ok := o.deleted[strings.ToLower(path)]
	if !ok || old == path {
		return false
	}
	other, err := o.dir.Lstat(old)
	return err == nil && other.Inode == info.Inode
}

func (o *observer) tree(path string) error {
	names, err := o.dir.Names(path)
	for i := 0; i < len(names) && err == nil; i++ {
		inner := dirfd.Join(path, names[i])
		if err = o.path(inner); err == nil && o.seen[inner].IsDir() {
			err = o.tree(inner)
		}
	}
	return err
}
