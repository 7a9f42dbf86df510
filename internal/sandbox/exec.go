package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/sandbox/wire"
)

// MaxOutput is the most stdout that [Helper.Output] returns.
const MaxOutput = 256 << 20

// Process is a program to run in the sandbox, with no shell.
type Process struct {
	// Argv[0] is looked up in the sandbox's PATH.
	Argv []string
	// Env holds NAME=VALUE entries that add to the sandbox's, or replace them.
	Env []string
	// Dir is where it starts: the workspace, or a path relative to that.
	Dir string
	// Timeout ends it and its descendants. Zero means no limit.
	Timeout time.Duration

	// isGuarded and isForeground are those of [wire.Spawn].
	isGuarded, isForeground bool
}

// Exit says how a process ended. Failing, timing out and being cancelled are
// not errors; an error means that it did not start or that its end is unknown.
type Exit struct {
	// Started is false only if the process certainly never ran.
	Started bool
	// Status is the exit status, or 128 plus the number of Signal.
	Status int
	Signal syscall.Signal
	// TimedOut says that its timeout ended it, and Killed that a cancelled
	// context or Close did.
	TimedOut, Killed bool
}

// OK reports whether the process ran to its own end, with status 0.
func (e Exit) OK() bool { return e == Exit{Started: true} }

// Exec runs a process on the caller's files; a nil file is the null device. It
// returns when that process exits, whatever it leaves running. Cancelling ctx
// ends it and its descendants.
func (h *Helper) Exec(ctx context.Context, p Process, stdin, stdout, stderr *os.File) (Exit, error) {
	c, exit, err := h.spawn(ctx, p, stdin, stdout, stderr)
	if err != nil {
		return exit, err
	}
	exit, _, err = h.wait(ctx, c, p.Timeout)
	return exit, err
}

// spawn returns once the process has started. The caller must then wait for it.
func (h *Helper) spawn(ctx context.Context, p Process, stdio ...*os.File) (call, Exit, error) {
	if len(p.Argv) == 0 {
		return call{}, Exit{}, errors.New("there is no program to run")
	}
	if strings.ContainsRune(strings.Join(slices.Concat(p.Argv, p.Env), ""), 0) {
		return call{}, Exit{}, errors.New("a command cannot hold a NUL byte")
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return call{}, Exit{}, err
	}
	defer null.Close()
	for i, f := range stdio {
		if f == nil {
			stdio[i] = null
		}
	}
	c, err := h.link.send(ctx, wire.Request{Spawn: &wire.Spawn{
		Argv: p.Argv, Env: p.Env, Dir: p.Dir, Guarded: p.isGuarded, Foreground: p.isForeground,
	}}, stdio...)
	if err != nil {
		return call{}, Exit{}, err
	}
	late, cancel := outlast(ctx)
	defer cancel()
	reply, err := c.next(late)
	if err == nil {
		return c, Exit{Started: true}, nil
	}
	h.link.forget(c)
	if reply.Error == "" { // no answer: it may have started, or may yet
		if kill, err := h.link.send(context.Background(), wire.Request{Kill: c.id}); err == nil {
			h.link.forget(kill)
		}
	}
	return call{}, Exit{Started: reply.Error == ""}, err
}

// outlast returns a context that ends a short while after ctx, which gives a
// healthy helper the time to say what happened.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(patience, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// wait returns how the process of c ended, and the git guard's notices.
func (h *Helper) wait(ctx context.Context, c call, timeout time.Duration) (Exit, []string, error) {
	defer h.link.forget(c)
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	reply, err := c.next(limited)
	timedOut := false
	if err != nil && !errors.Is(err, ErrGone) {
		timedOut = ctx.Err() == nil
		reply, err = h.kill(c)
	}
	if reply.Exit == nil {
		return Exit{Started: true}, nil, fmt.Errorf("the command's outcome is unknown: %w", err)
	}
	e := reply.Exit
	return Exit{
		Started: true, Status: e.Status, Signal: syscall.Signal(e.Signal),
		TimedOut: e.Killed && timedOut, Killed: e.Killed && !timedOut,
	}, reply.Notices, nil
}

// kill ends a command's processes and returns its last reply.
func (h *Helper) kill(c call) (answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// If the helper is closing it refuses this, and ends the command anyway.
	_, killErr := h.link.ask(ctx, wire.Request{Kill: c.id})
	reply, err := c.next(ctx)
	return reply, errors.Join(err, killErr)
}

// Captured is the end of a process with all its stdout.
type Captured struct {
	Exit
	Stdout []byte
	// Stderr is the head and tail of stderr, as text.
	Stderr string
}

// Output runs a process with the given stdin, as [Helper.Exec] does, and
// returns its stdout byte for byte. More than [MaxOutput] is an error.
func (h *Helper) Output(ctx context.Context, p Process, stdin []byte) (Captured, error) {
	stdout, stderr := &wholeOutput{}, capture.New(DefaultKeep, "")
	s, err := newStreams(stdin, stdout, stderr)
	if err != nil {
		return Captured{}, err
	}
	c, exit, err := h.spawn(ctx, p, s.files()...)
	s.handOver()
	if err == nil {
		exit, _, err = h.wait(ctx, c, p.Timeout)
	}
	s.settle()
	out, tooLong := stdout.take()
	return Captured{Exit: exit, Stdout: out, Stderr: stderr.Output().Text()}, errors.Join(err, tooLong)
}

// wholeOutput keeps every byte, up to a limit.
type wholeOutput struct {
	mu    sync.Mutex
	bytes bytes.Buffer
	taken bool
	err   error
}

func (w *wholeOutput) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.taken:
		return len(p), nil
	case w.bytes.Len()+len(p) > MaxOutput:
		w.err = fmt.Errorf("the output is past the limit of %d bytes", MaxOutput)
		return 0, w.err
	}
	return w.bytes.Write(p)
}

func (*wholeOutput) Close() error { return nil }

func (w *wholeOutput) take() ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken = true
	return w.bytes.Bytes(), w.err
}
