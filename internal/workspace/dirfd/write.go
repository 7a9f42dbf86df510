package dirfd

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/budgets"
)

func (d *Dir) change(op Op, rel string, do func(fd int, name string) error) error {
	return d.fail(string(op), rel, d.disk.do(Step{Op: op, Path: d.Path(rel)}, func() error { return d.at(rel, do) }))
}

// Write creates a file that must not exist yet, and lets fill write it.
func (d *Dir) Write(rel string, perm fs.FileMode, fill func(*os.File) error) error {
	return d.change(OpWrite, rel, func(dir int, name string) error { return create(dir, name, perm, fill) })
}

func create(dir int, name string, perm fs.FileMode, fill func(*os.File) error) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	return errors.Join(fill(f), f.Chmod(perm), f.Close())
}

// Copy creates a file with src's content and the given modification time, and
// returns its size. The two share blocks where the filesystem allows, and the
// holes of a sparse file stay holes.
func (d *Dir) Copy(rel string, perm fs.FileMode, mtime int64, src io.Reader) (size int64, err error) {
	err = d.change(OpWrite, rel, func(dir int, name string) (err error) {
		if size, err = clone(src, dir, name, perm); err != nil {
			err = create(dir, name, perm, func(f *os.File) (err error) {
				size, err = copyContent(f, src)
				return err
			})
		}
		if err != nil {
			return err
		}
		t := unix.NsecToTimespec(mtime)
		return unix.UtimesNanoAt(dir, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
	})
	d.disk.Charge(budgets.BytesCopied, size)
	return size, err
}

// Mkdir creates a folder.
func (d *Dir) Mkdir(rel string, perm fs.FileMode) error {
	return d.change(OpMake, rel, func(fd int, name string) error { return unix.Mkdirat(fd, name, uint32(perm.Perm())) })
}

// Symlink creates a symbolic link.
func (d *Dir) Symlink(rel, target string) error {
	return d.change(OpMake, rel, func(fd int, name string) error { return unix.Symlinkat(target, fd, name) })
}

// Whiteout creates the node by which an overlay layer deletes a name.
func (d *Dir) Whiteout(rel string) error { return d.change(OpMake, rel, whiteout) }

// Link gives a file in src a second name.
func (d *Dir) Link(rel string, src *Dir, srcRel string) error {
	return d.change(OpMake, rel, func(fd int, name string) error {
		return src.at(srcRel, func(srcFd int, srcName string) error { return unix.Linkat(srcFd, srcName, fd, name, 0) })
	})
}

func (d *Dir) pair(op Op, from, to string, do func(int, string, int, string) error) error {
	err := d.disk.do(Step{op, d.Path(from), d.Path(to)}, func() error {
		return d.at(from, func(fromFd int, fromName string) error {
			return d.at(to, func(toFd int, toName string) error { return do(fromFd, fromName, toFd, toName) })
		})
	})
	if err != nil {
		return &os.LinkError{Op: string(op), Old: d.Path(from), New: d.Path(to), Err: err}
	}
	return nil
}

// Rename moves from over to.
func (d *Dir) Rename(from, to string) error { return d.pair(OpRename, from, to, unix.Renameat) }

// Move renames, and fails with [fs.ErrExist] rather than replace anything.
func (d *Dir) Move(from, to string) error {
	err := d.pair(OpRename, from, to, renameNew)
	if !unsupported(err) {
		return err
	}
	if _, err := d.Lstat(to); err == nil {
		return d.fail("rename", to, fs.ErrExist)
	}
	return d.Rename(from, to)
}

// Exchange swaps two names at once. A filesystem that cannot do that gives
// [errors.ErrUnsupported].
func (d *Dir) Exchange(a, b string) error {
	err := d.pair(OpExchange, a, b, exchange)
	if unsupported(err) {
		return errors.ErrUnsupported
	}
	return err
}

func unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// Remove deletes a file or a link, if it exists.
func (d *Dir) Remove(rel string) error { return d.unlink(rel, 0) }

// Rmdir deletes an empty folder, if it exists. One that is not empty gives
// [fs.ErrExist].
func (d *Dir) Rmdir(rel string) error { return d.unlink(rel, unix.AT_REMOVEDIR) }

func (d *Dir) unlink(rel string, flags int) error {
	if err := d.change(OpRemove, rel, func(fd int, name string) error { return unix.Unlinkat(fd, name, flags) }); !Missing(err) {
		return err
	}
	return nil
}

// RemoveAll deletes a tree, read-only folders too, if it exists. It returns
// the size of the files that had no other name.
func (d *Dir) RemoveAll(rel string) (freed int64, err error) {
	st, err := d.lstat(rel)
	switch {
	case Missing(err):
		return 0, nil
	case err != nil:
		return 0, err
	case st.Mode&unix.S_IFMT != unix.S_IFDIR:
		if st.Nlink == 1 {
			freed = st.Size
		}
		return freed, d.Remove(rel)
	case st.Mode&0o700 != 0o700:
		if err := d.Chmod(rel, 0o700); err != nil {
			return 0, err
		}
	}
	if freed, err = d.empty(rel); err != nil {
		return freed, err
	}
	return freed, d.Rmdir(rel)
}

func (d *Dir) empty(rel string) (freed int64, err error) {
	sub, err := d.Sub(rel)
	if err != nil {
		return 0, err
	}
	defer sub.Close()
	names, err := sub.ReadNames()
	for i := 0; i < len(names) && err == nil; i++ {
		var n int64
		n, err = sub.RemoveAll(names[i])
		freed += n
	}
	return freed, err
}

// Chmod sets the permissions of anything inside d.
func (d *Dir) Chmod(rel string, perm fs.FileMode) error {
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Chmod(rel, perm)
}

// InheritOwner gives rel the owner and group of model or, if that is missing, of
// its nearest ancestor. It does nothing unless this process is uid 0, whose new
// files the project's owner could otherwise not change.
func (d *Dir) InheritOwner(rel, model string) {
	if os.Geteuid() != 0 {
		return
	}
	st, err := d.lstat(model)
	for err != nil && model != "" {
		model, _ = Split(model)
		st, err = d.lstat(model)
	}
	if err == nil && (st.Uid != 0 || st.Gid != 0) {
		// Some filesystems keep no owners.
		_ = d.at(rel, func(fd int, name string) error {
			return unix.Fchownat(fd, name, int(st.Uid), int(st.Gid), unix.AT_SYMLINK_NOFOLLOW)
		})
	}
}

// Sync makes a file's content, or a folder's list of names, durable. Anything
// else has no more to it than its name.
func (d *Dir) Sync(rel string) error {
	d.disk.Charge(budgets.Syncs, 1)
	return d.disk.do(Step{Op: OpSync, Path: d.Path(rel)}, func() error {
		st, err := d.lstat(rel)
		if kind := st.Mode & unix.S_IFMT; err != nil || kind != unix.S_IFREG && kind != unix.S_IFDIR {
			return err
		}
		fd, err := d.open(rel, unix.O_RDONLY|unix.O_NONBLOCK)
		if err != nil {
			return err
		}
		f := os.NewFile(uintptr(fd), d.Path(rel))
		defer f.Close()
		return f.Sync()
	})
}

// ExchangePaths swaps two files in one step, where the filesystem can.
func ExchangePaths(a, b string) error { return exchange(unix.AT_FDCWD, a, unix.AT_FDCWD, b) }
