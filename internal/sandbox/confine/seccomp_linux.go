package confine

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data. An argument's low half comes
// first on the architectures that have a filter.
const (
	atNumber = 0
	atArch   = 4
	atArgs   = 16
)

const (
	allowCall  = unix.SECCOMP_RET_ALLOW
	refuseCall = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	// oldRename is rename(2) on x86-64; arm64 has only the later calls.
	oldRename = 82
)

type program []unix.SockFilter

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// ifEqual skips one number of instructions if the value loaded is k, and else the other.
func ifEqual(k uint32, skip, otherwise int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: k, Jt: uint8(skip), Jf: uint8(otherwise)}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// on runs body, which must answer, for one system call.
func on(call uint32, body ...unix.SockFilter) program {
	return append(program{ifEqual(call, 0, len(body))}, body...)
}

// guards refuses what Landlock lets commands do to the helper. They share their
// domain with the thread that starts them, so they could signal that thread;
// and they could lower any process's limits until the kernel kills it. It also
// refuses the kernel's keyrings, which hold the user's credentials.
func guards(thread uint32) program {
	spare := func(call, arg uint32) program {
		return on(call, load(atArgs+8*arg), ifEqual(thread, 0, 1), answer(refuseCall), answer(allowCall))
	}
	unsupported := answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
	return slices.Concat(
		spare(unix.SYS_KILL, 0), spare(unix.SYS_TKILL, 0), spare(unix.SYS_TGKILL, 1),
		spare(unix.SYS_RT_SIGQUEUEINFO, 0), spare(unix.SYS_RT_TGSIGQUEUEINFO, 1), spare(unix.SYS_PIDFD_OPEN, 0),
		on(unix.SYS_KEYCTL, unsupported), on(unix.SYS_ADD_KEY, unsupported), on(unix.SYS_REQUEST_KEY, unsupported),
		on(unix.SYS_PRLIMIT64,
			load(atArgs), ifEqual(0, 5, 0), // its own limits
			load(atArgs+16), ifEqual(0, 0, 2), load(atArgs+20), ifEqual(0, 1, 0), // no new limit
			answer(refuseCall), answer(allowCall)),
	)
}

func renames() program {
	notify := answer(unix.SECCOMP_RET_USER_NOTIF)
	p := append(on(unix.SYS_RENAMEAT2, notify), on(sysRenameat(), notify)...)
	if runtime.GOARCH == "amd64" {
		p = append(p, on(oldRename, notify)...)
	}
	return p
}

func sysRenameat() uint32 {
	if runtime.GOARCH == "amd64" {
		return 264
	}
	return 38
}

// filterThread installs a seccomp filter on the calling thread.
func filterThread(body program, flags uintptr) (listener int, err error) {
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		arch = unix.AUDIT_ARCH_X86_64
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return -1, unix.ENOSYS
	}
	p := slices.Concat(program{load(atArch), ifEqual(arch, 1, 0), answer(allowCall), load(atNumber)}, body, program{answer(allowCall)})
	prog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	// Without SPEC_ALLOW, older kernels slow filtered processes down.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// GuardLauncher is called inside [Jail.Do], by the thread that will start
// commands. As far as the kernel allows, it protects that thread from them and
// has their renames assisted. It fails only if a denial cannot be enforced.
func (j *Jail) GuardLauncher() error {
	if j.level == None {
		return nil
	}
	body := guards(uint32(unix.Gettid()))
	if len(j.supervised) > 0 {
		return j.superviseThread(slices.Concat(body, buildDenialFilter(j.supervised)))
	}
	if j.overlay == 0 && len(j.replaceable) == 0 || j.superviseThread(slices.Concat(body, renames())) != nil {
		_, _ = filterThread(body, 0)
	}
	return nil
}

// EnforceDenials is called inside [Jail.Do], by a thread that will use paths
// that an agent chose.
func (j *Jail) EnforceDenials() error {
	if len(j.supervised) == 0 {
		return nil
	}
	return j.superviseThread(buildDenialFilter(j.supervised))
}
