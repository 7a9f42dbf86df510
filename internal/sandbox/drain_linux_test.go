package sandbox

import (
	"context"
	"encoding/json/v2"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// stubborn leaves processes that have escaped in each usual way, and that each
// write one byte when they are ready.
const stubborn = `
setsid bash -c 'trap "" TERM; printf a; exec sleep 1000' &
( (setsid env -i bash -c 'printf b; exec sleep 1000' &) & )
bash -c 'printf c; kill -STOP $$' &
trap '' TERM; printf d; sleep 1000`

const stubbornCount = 4

// cut reports whether every writer is gone already.
func (p tether) cut(t testing.TB) bool {
	raw, err := p.r.SyscallConn()
	must(t, err)
	poll := []unix.PollFd{{}}
	must(t, raw.Control(func(fd uintptr) {
		poll[0].Fd = int32(fd)
		_, _ = unix.Poll(poll, 0)
	}))
	return poll[0].Revents&unix.POLLHUP != 0
}

// gone fails unless the processes have ended by now. A fork by another test
// may hold the pipe for a moment, but theirs would hold it for good.
func (p tether) gone(t testing.TB) {
	t.Helper()
	must(t, p.r.SetReadDeadline(time.Now().Add(time.Minute)))
	p.rest(t)
}

func (s *scene) spawnTethered(ctx context.Context, h *Helper, script string, ready int) (tether, <-chan Exit) {
	pipe, ended := newTether(s), make(chan Exit, 1)
	c, _, err := h.spawn(ctx, Process{Argv: []string{"bash", "-c", script}}, nil, pipe.w, nil)
	must(s, err)
	go func() {
		exit, _, _ := h.wait(ctx, c, 0)
		ended <- exit
	}()
	pipe.await(s, ready)
	return pipe, ended
}

func TestCloseEndsEveryProcess(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		unmarked := `(setsid bash -c 'ulimit -x 0; printf e; exec sleep 1000' &)`
		pipe, ended := s.spawnTethered(s.Context(), h, unmarked+stubborn, stubbornCount+1)
		must(s, h.Close(s.Context()))
		pipe.gone(s)
		if exit := <-ended; !exit.Killed || exit.Signal != syscall.SIGKILL {
			s.Errorf("got %+v", exit)
		}
	})
}

func TestTermComesFirst(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		_, ended := s.spawnTethered(s.Context(), h, "printf a; exec sleep 1000", 1)
		must(s, h.Close(s.Context()))
		if exit := <-ended; !exit.Killed || exit.Signal != syscall.SIGTERM {
			s.Errorf("got %+v", exit)
		}
	})
}

func TestCancelEndsOneCommandsProcesses(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		other, _ := s.spawnTethered(s.Context(), h, "printf a; sleep 1000", 1)
		ctx, cancel := context.WithCancel(s.Context())
		pipe, ended := s.spawnTethered(ctx, h, stubborn, stubbornCount)
		cancel()
		if exit := <-ended; !exit.Killed || exit.TimedOut {
			s.Errorf("got %+v", exit)
		}
		pipe.gone(s)
		if other.cut(s) {
			s.Error("another command was ended too")
		}
	})
}

func TestNoProcessOutlivesAKilledOwner(t *testing.T) {
	each(t, trackers, func(s *scene) {
		orders, err := json.Marshal(ownerOrders{s.Config, stubborn})
		must(s, err)
		self, err := os.Executable()
		must(s, err)
		pipe, owner := newTether(s), exec.Command(self)
		owner.Env, owner.Stdout = []string{ownerVariable + "=" + string(orders)}, pipe.w
		must(s, owner.Start())
		pipe.await(s, stubbornCount)
		if err := Drained(ended(), s.Folder); !errors.Is(err, ErrUnproven) {
			s.Errorf("with the owner alive, got %v", err)
		}
		must(s, owner.Process.Kill())
		_ = owner.Wait()
		pipe.gone(s)
		must(s, Drained(s.Context(), s.Folder))
		s.prints(s.start(), "echo again", "again\n")
	})
}

// ended returns a context that asks for one look and no waiting.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestAKilledHelperTakesItsNamespaceWithIt(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		h := s.start()
		pipe, _ := s.spawnTethered(s.Context(), h, stubborn, stubbornCount)
		must(s, h.process.Kill())
		must(s, h.Close(s.Context()))
		pipe.gone(s)
	})
}

func TestAKilledHelperIsUnprovenWhileItsProcessesLive(t *testing.T) {
	each(t, []kind{{Landlock, "copy"}, {None, "root"}}, func(s *scene) {
		h := s.start()
		leash, pipe := newTether(s), newTether(s)
		result := make(chan error)
		go func() {
			p := Process{Argv: []string{"bash", "-c", "exec 3<&0; (setsid env -i cat <&3 &); printf a; cat"}}
			_, err := h.Exec(s.Context(), p, leash.r, pipe.w, nil)
			result <- err
		}()
		must(s, pipe.r.SetReadDeadline(time.Now().Add(time.Minute)))
		_, err := pipe.r.Read(make([]byte, 1))
		must(s, err)
		must(s, h.process.Kill())
		if err := <-result; !errors.Is(err, ErrGone) {
			s.Errorf("the command gave %v", err)
		}
		<-h.Done()
		s.startIsRefused()
		if err := h.Close(ended()); !errors.Is(err, ErrUnproven) {
			s.Errorf("Close gave %v", err)
		}
		leash.w.Close()
		pipe.w.Close()
		pipe.gone(s)
		must(s, h.Close(s.Context()))
	})
}

func TestASecondHelperWaitsForTheFirst(t *testing.T) {
	each(t, trackers[:2], func(s *scene) {
		first := s.start()
		s.ok(first, "echo kept >f")
		s.startIsRefused()
		s.ok(first, "echo more >g")
		must(s, first.process.Signal(syscall.SIGSTOP))
		must(s, first.Close(s.Context()))
		s.prints(s.start(), "cat f g", "kept\nmore\n")
	})
}

func (s *scene) startIsRefused() {
	s.Helper()
	err := context.DeadlineExceeded // means that it ran out before it looked
	for limit := 10 * time.Millisecond; errors.Is(err, context.DeadlineExceeded); limit *= 2 {
		ctx, cancel := context.WithTimeout(s.Context(), limit)
		_, err = Start(ctx, s.Config)
		cancel()
	}
	if !errors.Is(err, ErrUnproven) {
		s.Errorf("Start gave %v", err)
	}
}
