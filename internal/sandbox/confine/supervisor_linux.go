package confine

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notice is the kernel's struct seccomp_notif.
type notice struct {
	id    uint64
	pid   uint32
	_     uint32
	call  uint32
	_     uint32
	_     uint64
	param [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// errNotOurs leaves a system call to the kernel.
var errNotOurs = errors.New("the kernel executes the system call")

// listenerFlags requests a listener. With the second flag, a signal cannot
// restart a call that the supervisor has executed.
const listenerFlags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// superviseThread installs body as the calling thread's seccomp filter, and
// answers its notifications until the thread and its descendants have ended.
func (j *Jail) superviseThread(body program) error {
	listener, err := filterThread(body, listenerFlags)
	if err == nil {
		go j.serveListener(listener)
	}
	return err
}

func (j *Jail) serveListener(listener int) {
	defer unix.Close(listener)
	// This only makes the round trip quicker, so an old kernel may refuse it.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		// Before Linux 6.11, only poll reports that the filter has no user left.
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(events, -1); err != nil {
			continue
		}
		if events[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notice
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n)))
		if errno == unix.EINTR || errno == unix.ENOENT {
			continue
		}
		if errno != 0 {
			return
		}
		r := j.respond(n)
		// This fails only if the caller has been killed.
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
	}
}

func (j *Jail) respond(n notice) response {
	err := j.checkDenials(n)
	if err == nil {
		err = j.rename(n)
	}
	if err == nil {
		return response{id: n.id}
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return response{id: n.id, errno: -int32(errno)}
	}
	return response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
}
