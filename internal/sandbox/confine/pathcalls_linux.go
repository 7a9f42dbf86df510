package confine

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// callKind is what a system call does with its paths.
type callKind uint8

const (
	// opens has its flags in the argument after its path.
	opens callKind = iota
	// opensWithStruct has a pointer to struct open_how there.
	opensWithStruct
	// writes changes the file that its path resolves to.
	writes
	// changesEntry creates or removes a directory entry.
	changesEntry
	links
	renamesEntry
)

// pathCall describes a system call that takes paths.
type pathCall struct {
	number uint32
	kind   callKind
	// paths holds the index of each path argument.
	paths []int
	// relative says that a directory descriptor precedes each path argument.
	relative bool
}

// listPathCalls returns the system calls that can read or change a file by path.
var listPathCalls = sync.OnceValue(func() []pathCall {
	calls := []pathCall{
		{unix.SYS_OPENAT, opens, []int{1}, true}, {unix.SYS_OPENAT2, opensWithStruct, []int{1}, true},
		{unix.SYS_TRUNCATE, writes, []int{0}, false}, {unix.SYS_MKDIRAT, changesEntry, []int{1}, true},
		{unix.SYS_MKNODAT, changesEntry, []int{1}, true}, {unix.SYS_UNLINKAT, changesEntry, []int{1}, true},
		{unix.SYS_SYMLINKAT, changesEntry, []int{2}, true}, {unix.SYS_LINKAT, links, []int{1, 3}, true},
		{unix.SYS_RENAMEAT2, renamesEntry, []int{1, 3}, true}, {sysRenameat(), renamesEntry, []int{1, 3}, true},
	}
	if runtime.GOARCH != "amd64" {
		return calls
	}
	const open, mkdir, rmdir, creat, link, unlink, symlink, mknod = 2, 83, 84, 85, 86, 87, 88, 133
	return append(calls, []pathCall{
		{open, opens, []int{0}, false}, {creat, writes, []int{0}, false}, {mkdir, changesEntry, []int{0}, false},
		{rmdir, changesEntry, []int{0}, false}, {unlink, changesEntry, []int{0}, false}, {mknod, changesEntry, []int{0}, false},
		{symlink, changesEntry, []int{1}, false}, {link, links, []int{0, 1}, false}, {oldRename, renamesEntry, []int{0, 1}, false},
	}...)
})

const writeFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC

// buildDenialFilter notifies the supervisor of each call that could violate one
// of denials, and closes the two ways to keep a path from it: io_uring, and
// making the process's memory unreadable.
func buildDenialFilter(denials []Rule) program {
	notify := answer(unix.SECCOMP_RET_USER_NOTIF)
	deniesReads := slices.ContainsFunc(denials, func(r Rule) bool { return r.Access == Hidden })
	var p program
	for _, call := range listPathCalls() {
		if call.kind != opens || deniesReads {
			p = append(p, on(call.number, notify)...)
			continue
		}
		ifWriting := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: writeFlags, Jf: 1}
		p = append(p, on(call.number, load(atArgs+8*uint32(call.paths[0]+1)), ifWriting, notify, answer(allowCall))...)
	}
	const succeedWithoutEffect = unix.SECCOMP_RET_ERRNO
	return slices.Concat(p,
		on(unix.SYS_IO_URING_SETUP, answer(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS))),
		on(unix.SYS_PRCTL, load(atArgs), ifEqual(unix.PR_SET_DUMPABLE, 0, 1), answer(succeedWithoutEffect), answer(allowCall)))
}

// canSupervise reports whether this process can filter its descendants' system
// calls and read their memory.
func canSupervise() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	value := new(uint64)
	_, err := readMemory(os.Getpid(), uint64(uintptr(unsafe.Pointer(value))), 8)
	runtime.KeepAlive(value)
	return err == nil && !strings.ContainsAny(string(scope), "23") && (&Jail{level: Landlock}).Do(func() error {
		listener, err := filterThread(nil, listenerFlags)
		if err == nil {
			unix.Close(listener)
		}
		return err
	}) == nil
}

// readMemory returns up to size bytes at address in process pid. The read stops
// at a page that is not mapped.
func readMemory(pid int, address uint64, size int) ([]byte, error) {
	buffer := make([]byte, size)
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(size)
	n, err := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return buffer[:max(n, 0)], err
}

// readOperands returns the paths of the call that n reports.
func (c pathCall) readOperands(n notice) []operand {
	operands := make([]operand, len(c.paths))
	for i, index := range c.paths {
		directory := unix.AT_FDCWD
		if c.relative {
			directory = int(int32(n.param[index-1]))
		}
		operands[i] = readOperand(int(n.pid), directory, n.param[index])
	}
	return operands
}

func findPathCall(number uint32) pathCall {
	calls := listPathCalls()
	return calls[slices.IndexFunc(calls, func(c pathCall) bool { return c.number == number })]
}

// checkDenials returns EACCES if the call that n reports violates a supervised
// denial, or if its paths cannot be read.
func (j *Jail) checkDenials(n notice) error {
	denials := j.resolvedDenials.Load()
	if denials == nil {
		return nil
	}
	call := findPathCall(n.call)
	required, follow := Write, call.kind == writes || call.kind == links && call.relative && n.param[4]&unix.AT_SYMLINK_FOLLOW != 0
	if call.kind == opens || call.kind == opensWithStruct {
		flags := n.param[call.paths[0]+1]
		if call.kind == opensWithStruct {
			how, _ := readMemory(int(n.pid), flags, 8)
			if len(how) < 8 {
				return unix.EACCES
			}
			flags = binary.NativeEndian.Uint64(how)
		}
		if follow = flags&unix.O_NOFOLLOW == 0; flags&writeFlags == 0 {
			required = Read
		}
		if required == Read && flags&(unix.O_PATH|unix.O_DIRECTORY) != 0 {
			return nil // no content can be read through the descriptor
		}
	}
	var paths []string
	for i, operand := range call.readOperands(n) {
		path := operand.resolve(follow && i == 0)
		if path == "" || slices.ContainsFunc(*denials, func(d Rule) bool { return d.Access < required && Within(path, d.Path) }) {
			return unix.EACCES
		}
		paths = append(paths, path)
	}
	if call.kind == renamesEntry && (movesDenied(*denials, paths[0], paths[1]) || movesDenied(*denials, paths[1], paths[0])) {
		return unix.EACCES
	}
	return nil
}

// movesDenied reports whether a rename between the directories ancestor and
// other would remove or create a denied path inside ancestor.
func movesDenied(denials []Rule, ancestor, other string) bool {
	return slices.ContainsFunc(denials, func(d Rule) bool {
		var st unix.Stat_t
		return Within(d.Path, ancestor) && (unix.Lstat(d.Path, &st) == nil || unix.Lstat(other+d.Path[len(ancestor):], &st) == nil)
	})
}

// resolveSupervised updates the supervisor's denials with the current targets
// of their symbolic links.
func (j *Jail) resolveSupervised() {
	if len(j.supervised) == 0 {
		return
	}
	denials := slices.Clone(j.supervised)
	for _, denial := range j.supervised {
		if resolved := ResolvePath(denial.Path); resolved != denial.Path {
			denials = append(denials, Rule{Path: resolved, Access: denial.Access})
		}
	}
	j.resolvedDenials.Store(&denials)
}
