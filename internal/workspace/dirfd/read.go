package dirfd

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/budgets"
)

// Dir is an open folder. Its methods take slash-separated paths below it.
type Dir struct {
	disk *Disk
	fd   int
	path string
}

// Info is what lstat says of one name. Times are Unix nanoseconds.
type Info struct {
	Name         string
	Mode         fs.FileMode // irregular for all but files, folders and links
	Size         int64
	DataSize     int64 // Size, less the holes of a large file
	MTime, CTime int64
	Inode        uint64
	Link         string
	HasLinks     bool // it is a file with more than one name
	Whiteout     bool // an overlay's record of a deletion
}

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

// Open opens a folder by a trusted path, which may hold links.
func (d *Disk) Open(path string) (*Dir, error) {
	fd, err := unix.Open(path, dirFlags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Dir{d, fd, path}, nil
}

// Join joins two slash-separated paths, of which either may be empty.
func Join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

// Split undoes [Join] at the last name.
func Split(path string) (dir, name string) {
	if dir, name, ok := strings.CutLast(path, "/"); ok {
		return dir, name
	}
	return "", path
}

// Path returns the full path of rel.
func (d *Dir) Path(rel string) string { return Join(d.path, rel) }

// Close releases the folder.
func (d *Dir) Close() { _ = unix.Close(d.fd) }

func (d *Dir) fail(op, rel string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: d.Path(rel), Err: err}
}

// at calls do with the folder that holds rel's last name.
func (d *Dir) at(rel string, do func(fd int, name string) error) error {
	if parent, name := Split(rel); strings.Contains(parent, "/") {
		if fd, err := openBeneath(d.fd, parent, dirFlags); err == nil {
			defer unix.Close(fd)
			return descend(fd, name, do)
		}
	}
	return descend(d.fd, rel, do)
}

func descend(fd int, rel string, do func(fd int, name string) error) error {
	name, rest, deeper := strings.Cut(rel, "/")
	switch name {
	case "..":
		return fs.ErrInvalid
	case "":
		name = "."
	}
	if !deeper {
		for {
			if err := do(fd, name); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	}
	next, err := unix.Openat(fd, name, dirFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer unix.Close(next)
	return descend(next, rest, do)
}

func (d *Dir) open(rel string, flags int) (fd int, err error) {
	if fd, err = openBeneath(d.fd, rel, flags|unix.O_CLOEXEC); err == nil {
		return fd, nil
	}
	err = d.at(rel, func(dir int, name string) (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		return err
	})
	return fd, d.fail("open", rel, err)
}

// Sub opens a folder below d.
func (d *Dir) Sub(rel string) (*Dir, error) {
	fd, err := d.open(rel, dirFlags)
	if err != nil {
		return nil, err
	}
	return &Dir{d.disk, fd, d.Path(rel)}, nil
}

// Open opens a regular file for reading. Anything else, such as a FIFO that
// has just taken its place, is [Missing].
func (d *Dir) Open(rel string) (*os.File, Info, error) {
	fd, err := d.open(rel, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, Info{}, err
	}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, Info{}, d.fail("open", rel, err)
	}
	d.disk.Charge(budgets.Reads, 1)
	_, name := Split(rel)
	return os.NewFile(uintptr(fd), d.Path(rel)), describe(name, &st), nil
}

// Lstat describes rel.
func (d *Dir) Lstat(rel string) (info Info, err error) {
	d.disk.Charge(budgets.Items, 1)
	return d.describePath(rel)
}

func (d *Dir) describePath(rel string) (info Info, err error) {
	err = d.at(rel, func(fd int, name string) error {
		var st unix.Stat_t
		if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		if info = describe(name, &st); info.Mode&fs.ModeSymlink == 0 {
			return nil
		}
		var target [unix.PathMax]byte
		n, err := unix.Readlinkat(fd, name, target[:])
		info.Link = string(target[:max(n, 0)])
		return err
	})
	return info, d.fail("stat", rel, err)
}

func (d *Dir) lstat(rel string) (st unix.Stat_t, err error) {
	err = d.at(rel, func(fd int, name string) error { return unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return st, d.fail("stat", rel, err)
}

func describe(name string, st *unix.Stat_t) Info {
	info := Info{Name: name, Mode: fs.FileMode(st.Mode).Perm(), MTime: st.Mtim.Nano(), CTime: st.Ctim.Nano(), Inode: st.Ino}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.HasLinks = st.Nlink > 1
		if info.Size, info.DataSize = st.Size, st.Size; st.Size >= LargeFileSize {
			info.DataSize = min(st.Size, st.Blocks*512)
		}
	case unix.S_IFDIR:
		info.Mode |= fs.ModeDir
	case unix.S_IFLNK:
		info.Mode = fs.ModeSymlink | fs.ModePerm
	default:
		info.Mode |= fs.ModeIrregular
		info.Whiteout = st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == 0
	}
	return info
}

// Names returns the names in a folder, sorted.
func (d *Dir) Names(rel string) ([]string, error) {
	sub, err := d.Sub(rel)
	if err != nil {
		return nil, err
	}
	defer sub.Close()
	return sub.ReadNames()
}

// ReadNames returns the sorted names in d. It reads from the descriptor's
// position, so it works once for each Dir.
func (d *Dir) ReadNames() (names []string, err error) {
	var buffer [8192]byte
	for {
		n, err := unix.ReadDirent(d.fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			slices.Sort(names)
			return names, d.fail("list", "", err)
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// List describes what d holds, sorted by name. It works once for each Dir.
func (d *Dir) List() ([]Info, error) {
	names, err := d.ReadNames()
	if err != nil {
		return nil, err
	}
	return d.LstatAll(names)
}

// LstatAll describes those of names that exist in d.
func (d *Dir) LstatAll(names []string) ([]Info, error) {
	d.disk.Charge(budgets.Items, int64(len(names)))
	infos := make([]Info, 0, len(names))
	for _, name := range names {
		if info, err := d.describePath(name); err == nil {
			infos = append(infos, info)
		} else if !Missing(err) {
			return nil, err
		}
	}
	return infos, nil
}

// Opaque reports whether d, a folder in an overlay's upper layer, hides the
// folders of the same name below it.
func (d *Dir) Opaque() bool {
	var value [1]byte
	n, err := unix.Fgetxattr(d.fd, "user.overlay.opaque", value[:])
	return err == nil && n == 1 && value[0] == 'y'
}

// Free returns the bytes that an ordinary user may still write beside d.
func (d *Dir) Free() (int64, error) {
	var st unix.Statfs_t
	err := unix.Fstatfs(d.fd, &st)
	return int64(st.Bavail * uint64(st.Bsize)), d.fail("statfs", "", err)
}

// MountID identifies a mounted filesystem. A rename works only within one.
type MountID struct{ device, mount uint64 }

// GetMountID returns the mount that holds the directory rel.
func (d *Dir) GetMountID(rel string) (id MountID, err error) {
	err = d.at(rel, func(fd int, name string) error {
		var st unix.Stat_t
		err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		id = MountID{uint64(st.Dev), getMountNumber(fd, name)} //nolint:unconvert // Dev is an int32 on macOS
		return err
	})
	return id, d.fail("stat", rel, err)
}
