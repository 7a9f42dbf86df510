package resident

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/wire"
)

const (
	// grace is the time between TERM and KILL.
	grace = 300 * time.Millisecond
	// killPatience bounds the wait for one command's processes after KILL.
	killPatience = time.Second
	// everything stands for all commands.
	everything wire.ID = 0
)

// child is a process that the owner asked for and that has not been reaped.
type child struct {
	id           wire.ID
	killed       bool
	isForeground bool
}

// children starts, reaps and ends the helper's descendants.
type children struct {
	family *family
	env    []string
	reply  func(wire.Reply, error)
	// launches go to one confined thread, so that all commands share a Landlock
	// domain and can signal each other.
	launches chan func()
	born     chan struct{}
	reaped   chan struct{}

	// mu is held from a fork until it is answered, and from a reaping until it
	// is answered, which keeps each command's replies in order.
	mu    sync.Mutex
	byPID map[int]*child
	// git is used under mu. writeCount counts the file tools that are writing.
	git        *gitWatcher
	writeCount int
}

func newChildren(jail *confine.Jail, setup wire.Setup, reply func(wire.Reply, error)) (*children, error) {
	family, err := newFamily(setup)
	if err != nil {
		return nil, err
	}
	c := &children{
		git:    newGitWatcher(jail, setup),
		family: family, env: setup.Env, reply: reply, byPID: map[int]*child{},
		launches: make(chan func()), born: make(chan struct{}, 1), reaped: make(chan struct{}, 1),
	}
	ready := make(chan error)
	go func() {
		ready <- jail.Do(func() error {
			if err := jail.GuardLauncher(); err != nil {
				return fmt.Errorf("enforce the deny rules: %w", err)
			}
			ready <- nil
			for launch := range c.launches {
				launch()
			}
			return nil
		})
	}()
	go c.reapForever()
	return c, <-ready
}

func (c *children) spawn(id wire.ID, s wire.Spawn, stdio []*os.File) {
	done := make(chan struct{})
	c.launches <- func() {
		defer close(done)
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.Guarded {
			c.git.begin()
		}
		pid, err := c.fork(id, s, stdio)
		if err == nil {
			c.byPID[pid] = &child{id: id, isForeground: s.Foreground}
			nudge(c.born)
		} else {
			c.reap()
		}
		c.reply(wire.Reply{ID: id}, err)
	}
	<-done
}

func (c *children) fork(id wire.ID, s wire.Spawn, stdio []*os.File) (pid int, err error) {
	if len(stdio) != 3 {
		return 0, errors.New("the helper has too many open files")
	}
	path := s.Argv[0]
	if !strings.Contains(path, "/") {
		if path, err = exec.LookPath(path); err != nil {
			return 0, err
		}
	}
	pid, err = c.family.fork(id, path, s.Argv, &syscall.ProcAttr{
		Dir:   s.Dir,
		Env:   overridden(c.env, s.Env),
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true}, // no controlling terminal
	})
	if err != nil {
		return 0, fmt.Errorf("start %q: %w", path, err)
	}
	return pid, nil
}

// overridden returns env with the entries of extra in place of its own.
func overridden(env, extra []string) []string {
	for _, entry := range extra {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(slices.Clone(env), func(e string) bool { return strings.HasPrefix(e, name+"=") }), entry)
	}
	return env
}

func (c *children) reapForever() {
	for {
		err := awaitExit()
		if c.none() || errors.Is(err, syscall.ECHILD) {
			<-c.born
		}
	}
}

// none reaps what has exited, and reports whether no descendant is left.
func (c *children) none() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reap()
}

// reap is none for a caller that holds c.mu. It checks the git guard before it
// reports an exit, and when the last process has ended.
func (c *children) reap() bool {
	exits := map[*child]*wire.Exit{}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			isEmpty := errors.Is(err, syscall.ECHILD) && c.family.noOrphans()
			if isEmpty || len(exits) > 0 {
				c.git.end(isEmpty && c.writeCount == 0)
			}
			c.reportExits(exits)
			return isEmpty
		}
		nudge(c.reaped)
		if ch := c.byPID[pid]; ch != nil {
			delete(c.byPID, pid)
			exits[ch] = exitOf(status, ch.killed)
		}
	}
}

func (c *children) reportExits(exits map[*child]*wire.Exit) {
	for ch, exit := range exits {
		reply := wire.Reply{ID: ch.id, Exit: exit}
		if ch.isForeground {
			reply.Notices = c.git.takeNotices()
		}
		c.reply(reply, nil)
	}
}

// guardWrite runs a file tool that writes under the git guard, and returns the
// guard's notices.
func (c *children) guardWrite(write func()) []string {
	c.mu.Lock()
	c.git.begin()
	c.writeCount++
	c.mu.Unlock()
	write()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeCount--
	if !c.reap() {
		c.git.end(false)
	}
	return c.git.takeNotices()
}

func exitOf(status syscall.WaitStatus, killed bool) *wire.Exit {
	if status.Signaled() {
		return &wire.Exit{Status: 128 + int(status.Signal()), Signal: int(status.Signal()), Killed: killed}
	}
	return &wire.Exit{Status: status.ExitStatus(), Killed: killed}
}

// signal sends sig to a command's processes, and reports whether it had any.
// Signal 0 only looks.
func (c *children) signal(id wire.ID, sig syscall.Signal) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var leaders []int
	for pid, ch := range c.byPID {
		if id == everything || ch.id == id {
			ch.killed = true
			leaders = append(leaders, pid)
		}
	}
	return c.family.signal(id, leaders, sig) || len(leaders) > 0
}

// leads reports whether a command's first process is yet to be reaped.
func (c *children) leads(id wire.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.byPID {
		if ch.id == id {
			return true
		}
	}
	return false
}

// end ends one command's processes.
func (c *children) end(id wire.ID) error {
	// Looking through all processes is the last resort.
	gone := func() bool { return c.none() || !c.leads(id) && !c.signal(id, 0) }
	if c.terminate(id, gone) {
		return nil
	}
	if !c.poll(killPatience, func() bool { return !c.signal(id, syscall.SIGKILL) }) {
		return errors.New("some of its processes outlasted KILL")
	}
	return nil
}

// endAll returns only when no descendant is left, however long that takes:
// until then the lock must stay held.
func (c *children) endAll() {
	if c.none() || c.terminate(everything, c.none) {
		return
	}
	killed := func() bool {
		c.signal(everything, syscall.SIGKILL)
		return c.none()
	}
	for gone := false; !gone; {
		gone = c.poll(killPatience, killed)
	}
}

// terminate sends TERM, and reports whether that was enough within the grace.
func (c *children) terminate(id wire.ID, gone func() bool) bool {
	c.signal(id, syscall.SIGTERM)
	if c.poll(grace/30, gone) {
		return true
	}
	c.signal(id, syscall.SIGCONT) // a stopped process acts on no TERM
	return c.poll(grace, gone)
}

// poll reports whether done came true in time.
func (c *children) poll(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, limit/10) {
		if time.Now().After(deadline) {
			return false
		}
		waitFor(c.reaped, pause)
	}
	return true
}

func waitFor(event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-time.After(limit):
	}
}

func nudge(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}
