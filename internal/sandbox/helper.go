package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/drain"
	"github.com/harness/harness/internal/sandbox/resident"
	"github.com/harness/harness/internal/sandbox/wire"
	"github.com/harness/harness/internal/workspace/relocate"
)

var (
	// ErrUnproven marks a helper whose processes may still be alive.
	ErrUnproven = drain.ErrUnproven
	// ErrGone marks a call on a helper that was closed or has died.
	ErrGone = errors.New("the helper has ended")
)

const (
	helperArg = "--as-sandbox-helper"
	// patience bounds the wait for a helper that should answer at once.
	patience = 3 * time.Second
)

// Main returns at once, unless this process was started as a helper: then it
// serves, and exits.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != helperArg {
		return
	}
	if err := resident.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, resident.Name+":", err)
		os.Exit(1)
	}
	syscall.Exit(0)
}

// Helper is the owner's handle on a helper process. It is safe for concurrent use.
type Helper struct {
	config     Config
	rules      []confine.Rule
	withheld   []string
	relocation relocate.Mapping
	process    *os.Process
	link       *link
	exited     chan struct{}
	view       *os.File
	viewPath   string
	drained    atomic.Bool
}

// Start starts a helper. If an earlier one with the same Folder may still have
// processes, it waits briefly and then fails with [ErrUnproven]. The context
// governs only the start.
func Start(ctx context.Context, c Config) (*Helper, error) {
	h, err := start(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	return h, nil
}

func start(ctx context.Context, c Config) (*Helper, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, err := c.prepared()
	if err != nil {
		return nil, err
	}
	env, mark := parseEnviron(c.Environ), drain.NewMark()
	h := &Helper{config: c, relocation: c.getRelocation(env), viewPath: c.Dir, exited: make(chan struct{})}
	// Only Seatbelt needs the rules to start the process. At other levels they
	// are computed while its runtime starts.
	plan := c.basePlan(env)
	if c.Level == Seatbelt {
		setup, _ := c.plan(env)
		plan = setup.Plan
	}
	if err = h.launch(ctx, plan, mark); err == nil {
		err = h.setUp(ctx, h.prepareSetup(env, mark))
	}
	if err != nil && h.process != nil {
		_ = h.process.Kill() // it has run nothing
		<-h.exited
	}
	return h, err
}

// prepareSetup returns the helper's first request, and creates the directories
// that it names. The lock must be held.
func (h *Helper) prepareSetup(env environ, mark uint64) wire.Setup {
	setup, caches := h.config.plan(env)
	setup.Mark, h.rules = mark, confine.ApplyDenials(setup.Plan.Rules, setup.Plan.Denials)
	caches.createDirectories()
	setup.Plan.CreateLayers()
	var variables environ
	variables, setup.Transient = h.config.prepareTemporaryPaths(env, setup.Plan)
	maps.Copy(variables, caches.variables)
	setup.Env, h.withheld = env.forCommands(h.config, variables)
	return setup
}

// launch starts the process, and hands it the lock.
func (h *Helper) launch(ctx context.Context, plan confine.Plan, mark uint64) error {
	cmd, err := confine.Command(plan, resident.Name, helperArg)
	if err != nil {
		return err
	}
	lock, err := drain.Acquire(ctx, h.config.Folder)
	if err != nil {
		return err
	}
	defer lock.Close()
	conn, far, err := wire.Pair()
	if err != nil {
		return err
	}
	defer far.Close()
	// The helper is not wholly confined, so nothing of ours or the user's may
	// be in its environment. It needs few threads.
	cmd.Env, cmd.Dir, cmd.ExtraFiles = []string{"GOMAXPROCS=2"}, "/", []*os.File{far, lock}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return err
	}
	h.process, h.link = cmd.Process, newLink(conn)
	record, err := drain.Identify(cmd.Process.Pid, mark, h.config.Level == Namespaces)
	go func() {
		<-h.link.ended // waiting for the process itself would tie up a thread
		_ = cmd.Wait() // the lock tells how it ended
		close(h.exited)
	}()
	if err != nil {
		return err
	}
	if err := confine.Adopt(plan, cmd.Process.Pid); err != nil {
		return fmt.Errorf("uid 0 cannot use another user's files here, so run as the owner of %q, for example with `docker run --user UID:GID`: %w",
			h.config.Project, err)
	}
	return record.Write(lock)
}

func (h *Helper) setUp(ctx context.Context, setup wire.Setup) error {
	if o := h.config.Overlay; o != nil {
		if err := errors.Join(o.EmptyWork(), os.MkdirAll(o.Work, 0o700)); err != nil {
			return err
		}
	}
	reply, err := h.link.ask(ctx, wire.Request{Setup: &setup})
	if err != nil || h.config.Overlay == nil {
		return err
	}
	if len(reply.files) != 1 {
		return errors.New("too many open files to take the mounted workspace")
	}
	h.view = reply.files[0]
	h.viewPath = fmt.Sprintf("/proc/self/fd/%d/.", h.view.Fd())
	return nil
}

// WorkDir returns the path at which commands see the workspace.
func (h *Helper) WorkDir() string { return h.config.WorkDir() }

// View returns a path at which this process, and no other, can read and write
// the workspace, even a read-only one. It is good until Close. Open it with
// [os.OpenRoot], so that an agent's links lead nowhere else. An overlay ignores
// fsync: sync its upper folder.
func (h *Helper) View() string { return h.viewPath }

// Done is closed when the helper process has ended, for whatever reason.
func (h *Helper) Done() <-chan struct{} { return h.exited }

// Idle reports whether the helper is known to have no process left.
func (h *Helper) Idle() bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := h.link.ask(ctx, wire.Request{Idle: true})
	if errors.Is(err, ErrGone) {
		return h.drained.Load() || Drained(ctx, h.config.Folder) == nil
	}
	return err == nil && reply.Idle
}

// Close ends every process, with TERM and after a short grace KILL, and then
// the helper. It returns nil only if they are proven gone, and otherwise
// [ErrUnproven] within seconds. It may be called again. Ending ctx ends the
// waiting but not the killing.
func (h *Helper) Close(ctx context.Context) error {
	if h.drained.Load() {
		return nil // the lock may be a later helper's by now
	}
	h.link.conn.HangUp()
	_ = h.process.Signal(syscall.SIGCONT) // in case someone stopped it
	if h.config.Level == Namespaces {
		// Should the helper hang, the kernel can end its namespace instead.
		defer time.AfterFunc(patience/2, func() { _ = h.process.Kill() }).Stop()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-h.exited:
	case <-ctx.Done():
	}
	if h.view != nil {
		h.view.Close()
	}
	if err := Drained(ctx, h.config.Folder); err != nil {
		return err
	}
	h.drained.Store(true)
	return nil
}

// Drained returns nil if the last helper that used folder, whoever owned it,
// has left no process, and otherwise [ErrUnproven]. It waits up to two seconds
// for that, looks once even if ctx has ended, and kills nothing.
func Drained(ctx context.Context, folder string) error { return drain.Prove(ctx, folder) }
