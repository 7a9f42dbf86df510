package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command returns the command that runs this binary again, ready for [Prepare].
func Command(p Plan, name, arg string) (*exec.Cmd, error) {
	attr := &syscall.SysProcAttr{Setsid: true}
	switch p.Level {
	case Seatbelt:
		return nil, errors.New("only macOS has Seatbelt")
	case Namespaces:
		// Sharing our memory until the exec spares a copy of our page tables,
		// and a fault on each page that we then write. We are suspended
		// meanwhile, so the new process maps its own ids.
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_VM | unix.CLONE_VFORK
		if p.NoNetwork {
			attr.Cloneflags |= unix.CLONE_NEWNET
		}
		// These hold only inside the new namespaces. An overlay works with
		// the capabilities of the thread that mounted it.
		attr.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE, unix.CAP_MKNOD,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_CHOWN,
		}
	}
	return &exec.Cmd{Path: "/proc/self/exe", Args: []string{name, arg}, SysProcAttr: attr}, nil
}

// Devices returns the rules for /dev. Under uid 0 a disk could be read raw,
// so only the devices that ordinary programs need are left.
func Devices(level Level) []Rule {
	rules := []Rule{{Path: "/dev"}}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "pts", "shm"} {
		rules = append(rules, Rule{Path: "/dev/" + name, Access: Write})
	}
	if level == Landlock {
		rules = append(rules, Rule{Path: "/dev/ptmx", Access: Write})
	}
	return rules
}

// Jail confines threads. The rest of the process stays outside, where Landlock
// keeps the signals of confined processes from reaching it.
type Jail struct {
	// ApproveReplacement reports whether a command may change the content of
	// path, one of [Plan.Replaceable], from current to replacement.
	ApproveReplacement func(path, current, replacement string) bool

	level Level
	rules *ruleset
	// protected holds the rules that a mount enforces by covering a path.
	protected []Rule
	// overlay is the device of the workspace, if that is an overlay.
	overlay       uint64
	hasPrivateTmp bool
	// capabilities is the bit set that confined threads keep.
	capabilities uint32
	replaceable  []string
	denials      *denialMounts
	// supervised holds the denials that the seccomp supervisor enforces.
	supervised      []Rule
	resolvedDenials atomic.Pointer[[]Rule]
}

// Prepare sets up a process that [Command] started. With an overlay it also
// returns that mount as an open folder, which the caller must give away and
// close.
func Prepare(p Plan) (jail *Jail, view *os.File, err error) {
	jail = &Jail{level: p.Level, replaceable: p.Replaceable}
	if p.AllUsers {
		jail.capabilities = fileCapabilities
	}
	if p.Level == Namespaces {
		if !p.AllUsers { // otherwise Adopt has mapped them
			if err := mapIDs(p.UID, p.GID); err != nil {
				return nil, nil, fmt.Errorf("keep the user's ids in a user namespace: %w", err)
			}
		}
		jail.hasPrivateTmp = Governing(p.Rules, "/tmp").Layer != ""
		if view, err = mountAll(p); err != nil {
			return nil, nil, err
		}
		jail.protected = slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool { return r.Access == Write || r.Path == p.WorkDir })
		if st := new(unix.Stat_t); view != nil && unix.Fstat(int(view.Fd()), st) == nil {
			jail.overlay = st.Dev
		}
		if p.NoNetwork {
			if err := raiseLoopback(); err != nil {
				return nil, nil, fmt.Errorf("bring up the loopback interface: %w", err)
			}
		}
	}
	if p.Rules, err = jail.prepareDenials(p); err != nil {
		return nil, nil, err
	}
	// The first Landlock forbids all renames between folders; mounts alone do better.
	if abi := LandlockABI(); p.Level == Landlock || p.Level == Namespaces && abi >= ABIRename {
		if jail.rules, err = newRuleset(p, abi); err != nil {
			return nil, nil, err
		}
	}
	// Commands have our uid. This keeps them from tracing us or opening our files.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, nil, fmt.Errorf("forbid tracing: %w", err)
	}
	return jail, view, os.Chdir(p.WorkDir)
}

// prepareDenials sets up the enforcement of p.Denials, and returns the rules
// that remain for Landlock.
func (j *Jail) prepareDenials(p Plan) ([]Rule, error) {
	if supervised := selectSupervised(p); len(supervised) > 0 && canSupervise() {
		j.supervised = supervised
	}
	if p.Level != Namespaces {
		return ApplyDenials(p.Rules, slices.DeleteFunc(p.Denials, func(r Rule) bool { return slices.Contains(j.supervised, r) })), nil
	}
	j.denials = &denialMounts{plan: p, mounted: map[uint64]bool{}}
	err := j.denials.pinAncestors()
	for _, path := range p.Absent {
		j.denials.plan.Denials = append(j.denials.plan.Denials, Rule{Path: path, Access: Hidden})
	}
	return p.Rules, err
}

// Do runs f on a new confined thread, which ends with f. Processes that f
// starts are confined; goroutines that it starts are not.
func (j *Jail) Do(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// Signals for the process are judged by its first thread. Holding
			// that one here sends the work to another.
			defer runtime.UnlockOSThread()
			done <- j.Do(f)
			return
		}
		err := j.confineThread()
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

func (j *Jail) confineThread() error {
	if j.level == None {
		return nil
	}
	// With this flag, exec grants no capability that the thread lacks, not even to uid 0.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid new privileges: %w", err)
	}
	if err := dropCapabilities(j.capabilities); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if j.rules == nil {
		return nil
	}
	return j.rules.enforceOnThread()
}

// LandlockHolds reports whether Landlock denies a write to a thread of this
// process. It takes a fraction of a millisecond, and leaves the process as it was.
func LandlockHolds() bool {
	set, err := emptyRuleset(handledBy(1, false))
	if err != nil {
		return false
	}
	defer unix.Close(set.fd)
	err = (&Jail{level: Landlock, rules: set}).Do(func() error {
		f, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err == nil {
			f.Close()
		}
		return err
	})
	_, tried := errors.AsType[*os.PathError](err)
	return tried && errors.Is(err, unix.EACCES)
}
