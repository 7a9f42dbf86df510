// Package owner is the one process that writes a run. It feeds events to the
// core's driver, carries out the effects that come back, and decides nothing.
//
// One goroutine, the loop, owns the driver. Clients, dropped files and finished
// effects reach it as functions on a channel; every effect that may block runs
// on a goroutine of its own.
package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/disk/reserve"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// ErrGone says that the owner ended before it answered. The request may or may
// not be recorded, and is safe to send again.
var ErrGone = errors.New("the run's owner has ended")

// Config says how to own a run. An owner is passive, and starts no work, until a
// request asks for some.
type Config struct {
	Run      home.Run
	Environ  []string `json:"-"`
	FS       disk.FS  `json:"-"` // for the two logs; nil is the real disk
	Private  bool     // take no clients but this process, and stay passive
	Attended bool     // a person can answer approvals
	Locked   bool     `json:"-"` // the caller holds the run's lock, and keeps it after the owner exits

	// First is the request that the owner is started for. Its settings must be
	// usable. If it starts work, it shares the owner's first sync, and no work
	// starts unless it is accepted.
	First *wire.Request
	// Abort, when closed, ends a new run's wait for its MCP servers.
	Abort <-chan struct{} `json:"-"`
}

// Owner holds a run's lock. It stays at least until [Owner.Release] or
// [Owner.Leave], and then until the run is quiet.
type Owner struct {
	config  Config
	lock    *flock.Flock
	project projectHandle
	journal *journal.Journal
	support func() (sandbox.Support, error)
	certain func() bool
	views   *volume.Writer
	intake  volume.Intake
	watcher *volume.Watcher
	server  *server
	setup   setup
	desks   desks
	forks   forks
	unheard unheard
	secrets secrets

	toolServers toolServers

	// revokedHelpers counts the helpers that were closed while the workspace had borrowed them.
	revokedHelpers atomic.Int64

	audience atomic.Pointer[[]*watch] // a copy of watches, for other goroutines

	ctx     context.Context // ends when the owner begins to exit
	cancel  context.CancelFunc
	inbox   chan func()
	effects sync.WaitGroup
	tidying sync.WaitGroup // after the probe
	told    chan struct{}  // closed when every answer has been given
	done    chan struct{}
	failure error // read after done

	// The rest is the loop's own.
	driver   *core.Driver
	batch    []core.Event
	pending  map[core.RequestID][]func(core.Reply)
	drops    map[core.RequestID]volume.Drop // those of them that are files
	timers   map[core.AgentID]*time.Timer
	shown    map[core.AgentID]core.View
	watches  map[*watch]bool
	released bool
	leaving  bool
	wasQuiet bool

	activeDiffs int // like a watch that stays, each keeps a released owner from exiting
}

// Open takes a run's lock, recovers or creates the run, and reads its control
// files before any work starts. With another owner it fails with home.ErrOwned.
func Open(config Config) (*Owner, error) {
	if config.FS == nil {
		config.FS = disk.OS{}
	}
	o := &Owner{
		config: config, intake: volume.Intake{Run: config.Run}, inbox: make(chan func(), 256),
		told: make(chan struct{}), done: make(chan struct{}),
		pending: map[core.RequestID][]func(core.Reply){}, timers: map[core.AgentID]*time.Timer{},
		shown: map[core.AgentID]core.View{}, watches: map[*watch]bool{}, drops: map[core.RequestID]volume.Drop{},
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.support = sync.OnceValues(func() (sandbox.Support, error) {
		defer o.allocateReserve()() // beside the probe, and before any command runs
		support, tidy, err := sandbox.ProbeUntidily(context.Background(), config.Run.Project.Home)
		o.tidying.Go(tidy)
		return support, err
	})
	if o.certain = sync.OnceValue(sandbox.Certain); !config.Private {
		go o.certain() // while the run's folder is synced
	}
	var err error
	if err = o.lockRun(); err == nil {
		o.releaseReserve()
		err = o.recover()
	}
	if err != nil {
		o.abandon()
		return nil, reserve.ExplainError(err)
	}
	go o.loop()
	return o, nil
}

func (o *Owner) recover() error {
	run := o.config.Run
	if err := journal.BlockLegacyRepair(run.Dir()); err != nil {
		return fmt.Errorf("open run %s: %w", run.ID, err)
	}
	written, folders := run.Written(), make(chan []volume.Folder, 1)
	go func() { folders <- o.intake.Survey() }() // while the journal is read
	j, state, err := journal.Open(o.config.FS, run.Dir(), nil)
	if err != nil {
		return fmt.Errorf("open run %s: %w", run.ID, run.Explain(err))
	}
	o.journal, o.driver = j, core.NewDriver(state)
	if err := o.loadSettings(state); err != nil {
		return err
	}
	o.migrateWorkspaces(written)
	boot := bootID()
	if o.batch, err = o.opening(state, boot); err != nil {
		return err
	}
	if !o.config.Private {
		if o.server, err = o.listen(); err != nil {
			return err
		}
		o.watcher = volume.NewWatcher(run, o.found, o.sweepLater)
	}
	o.views = volume.NewWriter(run, j.Read, o.isFenced, o.watchAgent, func(err error) { o.note("", "a file of the agent volume was not written: %v", err) })
	if state.Epoch > 0 {
		o.showRecovered(state)
		o.views.Restore(o.config.FS, state, state.Boot != boot)
		o.guardSince(written)
		o.sweepFolders(<-folders)
	}
	if first := o.config.First; first != nil && o.commissions(*first) {
		o.commission(*first, func(core.Reply) {})
	}
	return nil
}

// abandon undoes a failed Open. A run with nothing in it is removed.
func (o *Owner) abandon() {
	o.cancel()
	o.toolServers.endAll()
	o.tidying.Wait()
	o.project.close()
	if o.journal != nil {
		_ = o.journal.Close()
	}
	if o.lock != nil {
		o.removeIfEmpty()
		_ = o.lock.Close()
	}
}

func (o *Owner) removeIfEmpty() {
	if run := o.config.Run; !run.Exists() && len(o.intake.Folders()) == 0 {
		_ = os.RemoveAll(run.Dir())
	}
}

// Release lets the owner exit once the run is quiet and no client stays.
func (o *Owner) Release() { o.do(func() { o.released = true }) }

// Leave lets the owner exit once the run is quiet. Clients that stay must then
// find another.
func (o *Owner) Leave() { o.do(func() { o.released, o.leaving = true, true }) }

// Shutdown ends all processes and leaves the run to be resumed. It does not wait.
func (o *Owner) Shutdown() { o.cancel() }

// Wait returns when the owner has given up the lock, with the failure that
// ended it, if any.
func (o *Owner) Wait() error {
	<-o.done
	return o.failure
}

// exit runs on the loop once that has stopped deciding. Snapshots and merges
// that are under way finish first.
func (o *Owner) exit() {
	o.cancel()
	if o.server != nil {
		o.server.stopListening()
		o.watcher.Close()
	}
	for _, t := range o.timers {
		t.Stop()
	}
	o.effects.Wait()
	o.closeWorkspaces()
	o.desks.endAll()
	o.toolServers.endAll()
	if o.driver.Durable() && o.journal.CheckpointPays() {
		_ = o.journal.Checkpoint(o.driver.State)
	}
	o.views.Close()
	close(o.told)
	_ = o.journal.Close()
	o.removeIfEmpty()
	o.project.close()
	_ = o.lock.Close()
	if o.server != nil {
		o.server.finish()
	}
	o.tidying.Wait()
	close(o.done)
}
