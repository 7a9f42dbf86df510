package main

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() { programs["without-sandbox"] = withoutSandbox }

// withoutSandbox runs its arguments as a strict container would: with no
// Landlock, and no new user namespace.
func withoutSandbox() {
	const (
		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		hasBit = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
	)
	filter := []unix.SockFilter{
		{Code: load, K: 0}, // the call's number
		{Code: equals, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jt: 5},
		{Code: equals, K: unix.SYS_CLONE3, Jt: 4},
		{Code: equals, K: unix.SYS_CLONE, Jf: 2},
		{Code: load, K: 16}, // its flags
		{Code: hasBit, K: unix.CLONE_NEWUSER, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	runtime.LockOSThread()
	path, err := exec.LookPath(os.Args[1])
	if err == nil {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err != nil {
		log.Fatal(err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		log.Fatal(errno)
	}
	log.Fatal(unix.Exec(path, os.Args[1:], os.Environ()))
}
