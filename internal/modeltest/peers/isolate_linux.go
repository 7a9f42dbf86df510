package peers

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Isolate returns nil only where loopback is the one network. Elsewhere it runs
// this program again, from the start, in a new network namespace, and exits
// with its status.
func Isolate() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	up := slices.DeleteFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp == 0 })
	switch {
	case len(up) == 0:
		return raiseLoopback()
	case len(up) == 1 && up[0].Flags&net.FlagLoopback != 0:
		return nil
	default:
		return runAgain()
	}
}

func runAgain() error {
	runtime.LockOSThread() // Pdeathsig goes with the thread
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	cmd.SysProcAttr = attr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err == nil || exited {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return fmt.Errorf("make a network namespace: %w", err)
}

// raiseLoopback then starts the program again without the capability that this
// needed, which the peers would inherit.
func raiseLoopback() error {
	runtime.LockOSThread() // capabilities go with the thread
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return unix.Exec("/proc/self/exe", os.Args, os.Environ())
}
