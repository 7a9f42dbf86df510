// Package resident is the helper process. It sets up the sandbox, then starts,
// reaps and ends an agent's commands and runs its file tools. When its socket
// reaches its end, because the owner hung up or died, it ends every process and
// only then exits.
//
// It sees no output: commands write to files that the owner sends.
package resident

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/drain"
	"github.com/harness/harness/internal/sandbox/wire"
	"github.com/harness/harness/internal/tool/filetool"
)

// Name is what the helper is called in a list of processes.
const Name = "sandbox-helper"

// The files that a helper inherits.
const (
	socketFD = 3
	lockFD   = 4
)

type server struct {
	conn      *wire.Conn
	jail      *confine.Jail
	workDir   string
	transient []string
	children  *children
	// busy counts the requests that are being answered in the background.
	busy sync.WaitGroup
}

// Serve is the helper's whole life.
func Serve() error {
	if err := closeInherited(); err != nil {
		return err
	}
	syscall.CloseOnExec(lockFD)
	lock := os.NewFile(lockFD, "lock")
	conn, err := wire.Adopt(os.NewFile(socketFD, "lifeline"))
	if err != nil {
		return err
	}
	s := &server{conn: conn}
	s.busy.Go(shrugOffSignals)
	if s.setUp() {
		s.busy.Wait() // before any command can send a signal
		for s.answerNext() {
		}
		s.children.endAll()
		s.finishRequests()
		s.children.git.close()
	}
	for _, path := range s.transient {
		_ = os.RemoveAll(path) // the next helper reuses what remains
	}
	return drain.Blank(lock)
}

// closeInherited closes the files that the owner's own parent left open to it.
// No sandbox checks a file that is open already.
func closeInherited() error {
	dir, err := os.Open(openFiles)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > lockFD {
			// Those of the Go runtime are marked to close on exec.
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				unix.Close(fd)
			}
		}
	}
	return err
}

// shrugOffSignals catches the signals that end or stop a Go program. Ignoring
// them instead would pass that on to every command.
func shrugOffSignals() {
	signal.Notify(make(chan os.Signal, 1), append(fatalHere(),
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT, syscall.SIGILL,
		syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS)...)
}

func (s *server) setUp() bool {
	var req wire.Request
	if _, err := s.conn.Receive(&req); err != nil || req.Setup == nil {
		return false
	}
	s.transient = req.Setup.Transient
	view, err := s.prepare(*req.Setup)
	if view == nil || err != nil {
		s.reply(wire.Reply{ID: req.ID}, err)
		return err == nil
	}
	defer view.Close()
	return s.conn.Send(&wire.Reply{ID: req.ID}, view) == nil
}

func (s *server) prepare(setup wire.Setup) (view *os.File, err error) {
	if s.jail, view, err = confine.Prepare(setup.Plan); err != nil {
		return nil, err
	}
	s.workDir = setup.Plan.WorkDir
	for _, entry := range setup.Env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			err = os.Setenv("PATH", path) // for exec.LookPath
		}
	}
	if err != nil {
		return nil, err
	}
	s.children, err = newChildren(s.jail, setup, s.reply)
	return view, err
}

// answerNext takes one request, and reports whether the owner is still there.
func (s *server) answerNext() bool {
	var req wire.Request
	files, err := s.conn.Receive(&req)
	if err != nil {
		return false
	}
	defer wire.CloseAll(files)
	reply := wire.Reply{ID: req.ID}
	if req.Spawn != nil || req.File != nil {
		err = s.jail.Renew()
	}
	switch {
	case err != nil:
		s.reply(reply, err)
	case req.Spawn != nil:
		s.children.spawn(req.ID, *req.Spawn, files)
	case req.Kill != 0:
		s.busy.Go(func() { s.reply(reply, s.children.end(req.Kill)) })
	case req.File != nil:
		s.busy.Go(func() { s.runFileTool(reply, *req.File) })
	case req.Idle:
		reply.Idle = s.children.none()
		s.reply(reply, nil)
	case req.ApproveGit:
		s.children.git.approve()
		s.reply(reply, nil)
	case req.Create != "":
		s.reply(reply, s.jail.Do(func() error { return os.WriteFile(req.Create, nil, 0o600) }))
	default:
		s.reply(reply, errors.New("unknown request"))
	}
	return true
}

func (s *server) runFileTool(reply wire.Reply, req filetool.Request) {
	var err error
	run := func() {
		err = s.jail.Do(func() error {
			if err := s.jail.EnforceDenials(); err != nil {
				return err
			}
			reply.File = new(filetool.Do(s.workDir, req))
			return nil
		})
	}
	if req.Op.Changes() {
		reply.Notices = s.children.guardWrite(run)
	} else {
		run()
	}
	s.reply(reply, err)
}

// finishRequests gives a file tool that is still at work the usual grace.
func (s *server) finishRequests() {
	done := make(chan struct{})
	go func() {
		s.busy.Wait()
		close(done)
	}()
	waitFor(done, grace)
}

// reply sends r. If that fails the owner is gone, as the next read will show.
func (s *server) reply(r wire.Reply, err error) {
	if err != nil {
		r.Error = err.Error()
	}
	_ = s.conn.Send(&r)
}
