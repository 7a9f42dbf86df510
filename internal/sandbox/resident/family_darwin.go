package resident

import (
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/sandbox/wire"
)

const (
	openFiles = "/dev/fd"
	zombie    = 5 // SZOMB in sys/proc.h
)

// family finds the helper's descendants by session and by parent, since macOS
// gives orphans to launchd. One that has left both is not found, but it holds
// the lock that it inherited, and so keeps the drain unproven.
type family struct {
	sessions map[int]wire.ID
}

func newFamily(wire.Setup) (*family, error) {
	exits()
	return &family{sessions: map[int]wire.ID{}}, nil
}

func (f *family) fork(id wire.ID, path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	attr.Files = append(attr.Files, lockFD)
	pid, err := syscall.ForkExec(path, argv, attr)
	if err == nil {
		f.sessions[pid] = id
	}
	return pid, err
}

// members returns each live descendant's command. It forgets sessions that
// have emptied, whose numbers could be used again.
func (f *family) members() map[int]wire.ID {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	if err != nil {
		return maps.Clone(f.sessions)
	}
	all = slices.DeleteFunc(all, func(p unix.KinfoProc) bool { return p.Proc.P_stat == zombie })
	members, live := map[int]wire.ID{}, map[int]wire.ID{}
	for before := -1; len(members) > before; {
		before = len(members)
		for i := range all {
			pid := int(all[i].Proc.P_pid)
			session, err := unix.Getsid(pid)
			id, ours := f.sessions[session]
			if !ours {
				id, ours = members[int(all[i].Eproc.Ppid)]
			}
			if ours && err == nil {
				members[pid], live[session] = id, id
			}
		}
	}
	f.sessions = live
	return members
}

// signal sends sig to each process of a command, and reports whether it found any.
func (f *family) signal(id wire.ID, _ []int, sig syscall.Signal) (found bool) {
	for pid, command := range f.members() {
		if (id == everything || command == id) && unix.Kill(pid, sig) == nil {
			found = true
		}
	}
	return found
}

func (f *family) noOrphans() bool { return len(f.members()) == 0 }

var (
	watchExits sync.Once
	exited     chan os.Signal
)

func exits() <-chan os.Signal {
	watchExits.Do(func() {
		exited = make(chan os.Signal, 1)
		signal.Notify(exited, syscall.SIGCHLD)
	})
	return exited
}

// awaitExit blocks until a child may have exited.
func awaitExit() error {
	<-exits()
	return nil
}

func fatalHere() []os.Signal { return []os.Signal{syscall.SIGEMT} }
