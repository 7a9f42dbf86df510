package confine

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// An overlay that was mounted without privileges refuses, with EXDEV, to rename
// a folder that has a part in a lower layer. So the kernel shows us each rename
// first. Most go on untouched. A folder's is carried out here, with no more
// rights than the command has, and by other means if the overlay refuses.

// operand is a path as a system call takes it.
type operand struct {
	pid, dir int
	// raw is the path as given, and path is without trailing slashes.
	raw, path string
	isRead    bool
}

// rename executes the call that n reports, if it is a rename that needs help.
func (j *Jail) rename(n notice) error {
	call := findPathCall(n.call)
	if call.kind != renamesEntry {
		return errNotOurs
	}
	var flags uint
	if n.call == unix.SYS_RENAMEAT2 {
		flags = uint(uint32(n.param[4]))
	}
	operands := call.readOperands(n)
	from, to := operands[0], operands[1]
	if j.overlay == 0 && flags == 0 {
		return j.replaceProtected(from, to)
	}
	var st unix.Stat_t
	if flags&^unix.RENAME_NOREPLACE != 0 || from.path == "" ||
		unix.Lstat(from.start()+"/"+from.path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR || st.Dev != j.overlay {
		return errNotOurs
	}
	// Only this thread may look into another process; the rest is done confined.
	fromStart, err := os.OpenFile(from.start(), unix.O_PATH, 0)
	if err != nil {
		return errNotOurs
	}
	defer fromStart.Close()
	toStart, err := os.OpenFile(to.start(), unix.O_PATH, 0)
	if err != nil {
		return errNotOurs
	}
	defer toStart.Close()
	return j.Do(func() error {
		return inParent(fromStart, from.path, func(source string) error {
			return inParent(toStart, to.path, func(target string) error { return renameFolder(source, target, flags) })
		})
	})
}

// readOperand copies a path out of a process. It is empty if that fails.
func readOperand(pid, dir int, address uint64) operand {
	o := operand{pid: pid, dir: dir}
	for _, size := range []int{256, unix.PathMax} {
		buffer, _ := readMemory(pid, address, size)
		if path, _, ended := bytes.Cut(buffer, []byte{0}); ended {
			o.raw, o.isRead = string(path), true
			o.path = strings.TrimRight(o.raw, "/")
			break
		}
	}
	return o
}

// resolve returns the operand's absolute path without symbolic links, or "" if
// it is unknown. It resolves the last component only if followLast is set.
func (o operand) resolve(followLast bool) string {
	directory, err := os.Readlink(o.start())
	if err != nil || !o.isRead {
		return ""
	}
	return resolveFrom(directory, o.raw, followLast, o.pid)
}

// start returns the folder from which the operand's path is resolved.
func (o operand) start() string {
	switch {
	case filepath.IsAbs(o.raw):
		return fmt.Sprintf("/proc/%d/root", o.pid)
	case o.dir == unix.AT_FDCWD:
		return fmt.Sprintf("/proc/%d/cwd", o.pid)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", o.pid, o.dir)
}

// inParent opens the parent of path, and gives f a path through that descriptor.
func inParent(start *os.File, path string, f func(path string) error) error {
	dir, name := filepath.Split(path)
	// A link such as /proc/self/cwd would mean ours, not the command's.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if filepath.IsAbs(path) {
		how.Resolve |= unix.RESOLVE_IN_ROOT
	}
	fd, err := unix.Openat2(int(start.Fd()), dir+".", &how)
	if err != nil {
		return errNotOurs
	}
	defer unix.Close(fd)
	if name == "" || name == "." || name == ".." {
		return errNotOurs
	}
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", fd, name))
}
