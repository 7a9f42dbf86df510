package drain

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A helper marks its processes with RLIMIT_LOCKS, which Linux has long stopped
// enforcing and which survives fork, setsid and exec. The hard limit names the
// helper, and the soft limit names the command.
const markResource = unix.RLIMIT_LOCKS

const (
	// minCeiling leaves enough marks that two helpers never draw the same.
	minCeiling = 1 << 48
	// unmarked stands in for a mark where the limit is already too low.
	unmarked = 1
)

// NewMark returns a mark for a new helper.
func NewMark() uint64 {
	limit := unix.Rlimit{Max: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(markResource, &limit) // a failure shows when the mark is set
	// A limit can only be lowered, and we may be inside another helper.
	ceiling := min(limit.Max, 1<<62)
	if ceiling < minCeiling {
		return unmarked
	}
	return ceiling - 1 - rand.Uint64N(ceiling/2)
}

// SetMark marks the processes that this one starts from now on.
func SetMark(mark uint64, command uint32) error {
	if mark == unmarked {
		return nil
	}
	return unix.Setrlimit(markResource, &unix.Rlimit{Cur: uint64(command), Max: mark})
}

// Marked reports whether a process belongs to that helper and command.
// Command 0 stands for any.
func Marked(pid int, mark uint64, command uint32) bool {
	var limit unix.Rlimit
	return mark != unmarked && unix.Prlimit(pid, markResource, nil, &limit) == nil &&
		limit.Max == mark && (command == 0 || limit.Cur == uint64(command))
}

// Visit calls f for each other live process that matches. It passes a pidfd,
// taken before the match was confirmed, so a reused pid cannot mislead f.
func Visit(match func(pid int) bool, f func(pid, pidfd int)) error {
	proc, err := os.Open("/proc")
	if err != nil {
		return err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	self := os.Getpid()
	for _, name := range names {
		if pid, notPID := strconv.Atoi(name); notPID == nil && pid != self && match(pid) {
			err = errors.Join(err, visitOne(pid, match, f))
		}
	}
	return err
}

func visitOne(pid int, match func(pid int) bool, f func(pid, pidfd int)) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return nil // gone, or the number is now a thread's
	}
	if err != nil {
		return fmt.Errorf("open process %d: %w", pid, err)
	}
	defer unix.Close(fd)
	// A pidfd becomes readable when the last thread has exited.
	if exited, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); exited != 1 && match(pid) {
		f(pid, fd)
	}
	return nil
}

// Stat returns a process's parent, and its start in ticks since boot.
func Stat(pid int) (parent int, started uint64, err error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, 0, err
	}
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) < 20 {
		return 0, 0, fmt.Errorf("process %d has a short stat file", pid)
	}
	_, err = fmt.Sscan(string(fields[1])+" "+string(fields[19]), &parent, &started)
	return parent, started, err
}

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}

// Identify returns the record of a helper that has just been started.
func Identify(pid int, mark uint64, leadsNamespace bool) (Record, error) {
	if leadsNamespace {
		mark = 0
	}
	boot, bootErr := bootID()
	_, started, err := Stat(pid)
	return Record{boot: boot, pid: pid, started: started, mark: mark}, errors.Join(bootErr, err)
}

// survivors returns an error if a killed helper may have left a process.
func (r Record) survivors() error {
	boot, err := bootID()
	if err != nil || boot != r.boot {
		return err
	}
	if r.mark == unmarked {
		return errors.New("the helper was killed, and its processes cannot be told from others; once you know that they have ended, delete " + lockName)
	}
	var alive []int
	note := func(pid, _ int) { alive = append(alive, pid) }
	if r.mark == 0 {
		// The first process of a namespace closes its files, lock included,
		// before the kernel ends the others, but it exits only after them.
		err = visitOne(r.pid, func(pid int) bool {
			_, started, err := Stat(pid)
			return err == nil && started == r.started
		}, note)
	}
	// One pass could miss a process that forks and exits while we look.
	for pass := 0; r.mark != 0 && pass < 3 && err == nil && len(alive) == 0; pass++ {
		err = Visit(func(pid int) bool { return Marked(pid, r.mark, 0) }, note)
	}
	if len(alive) > 0 {
		return fmt.Errorf("the helper was killed, and its processes %v are still running", alive)
	}
	return err
}
