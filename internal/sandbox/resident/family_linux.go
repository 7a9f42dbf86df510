package resident

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/sandbox/drain"
	"github.com/harness/harness/internal/sandbox/wire"
)

const openFiles = "/proc/self/fd"

// family finds the helper's descendants. Orphans among them become its own
// children, so having no child proves that there is no descendant.
type family struct{ mark uint64 }

func newFamily(setup wire.Setup) (*family, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	return &family{mark: setup.Mark}, nil
}

func (f *family) fork(id wire.ID, path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	if err := drain.SetMark(f.mark, uint32(id)); err != nil {
		return 0, fmt.Errorf("set the limit on file locks, which marks it: %w", err)
	}
	return syscall.ForkExec(path, argv, attr)
}

// signal sends sig once to each process of a command, and reports whether it
// found any. The leaders are unreaped children, so their pids are still ours.
func (f *family) signal(id wire.ID, leaders []int, sig syscall.Signal) (found bool) {
	self := os.Getpid()
	if id == everything && self == 1 {
		return unix.Kill(-1, sig) == nil // all the rest of our PID namespace
	}
	// A process can shed its mark. It is still found by its group, or in the
	// end as an orphan.
	ours := func(pid int) bool {
		if drain.Marked(pid, f.mark, uint32(id)) {
			return true
		}
		if group, err := unix.Getpgid(pid); err == nil && slices.Contains(leaders, group) {
			return true
		}
		if id != everything || sig != unix.SIGKILL {
			return false
		}
		parent, _, err := drain.Stat(pid)
		return err == nil && parent == self
	}
	err := drain.Visit(ours, func(_, pidfd int) {
		found = true
		_ = unix.PidfdSendSignal(pidfd, sig, nil, 0) // the next look shows whether it worked
	})
	if err != nil { // no /proc, or no pidfds
		for _, pid := range leaders {
			_ = unix.Kill(-pid, sig)
		}
	}
	return found
}

func (*family) noOrphans() bool { return true }

// awaitExit blocks until a child can be reaped, and leaves it unreaped.
func awaitExit() error {
	var info unix.Siginfo
	return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT, nil)
}

func fatalHere() []os.Signal { return []os.Signal{syscall.SIGSTKFLT} }
