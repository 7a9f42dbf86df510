// Package workspace gives each child a fork of its parent's files, and brings
// its work home. It decides nothing about agents: the caller says when.
//
// An agent is named "root", whose workspace is the project itself, or by a
// child's dotted name: "fix", "fix.tests".
//
// Every method that changes something is durable when it returns, and may be
// repeated after a crash. Those that take an id then give the same result,
// and do their work once. Methods may be called concurrently.
//
// The caller owes three things:
//
//  1. Keep an agent's tools from running while [Store.Merge], [Store.Unmerge],
//     [Store.Checkout], [Store.Sync], [Store.Undo] or [Store.Redo] changes its files.
//  2. Repeat such a call after a crash, before those tools run again.
//  3. Call [Store.BeginTool] around all that the root does in a turn, and
//     [Store.Close] at the end.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Root is the agent that works in the project itself.
const Root = "root"

// Kind is how a fork is made.
type Kind string

// The kinds of fork. A child's children are of its own kind.
const (
	Overlay Kind = "overlay"
	Copy    Kind = "copy"
)

// The types of a report, which need no import of their package.
type (
	// Report lists changed paths and conflicts. A conflict is not an error:
	// see its field Refused.
	Report = merge.Report
	// Conflict is one path that could not be merged.
	Conflict = merge.Conflict
	// Reason says why a path conflicts, or is left as it is.
	Reason = merge.Reason
	// Path is a path in a workspace that is safe to print and to encode.
	Path = merge.Path
)

// The refusals that a caller may want to tell apart. None changes anything.
var (
	ErrNoFork        = errors.New("it has no fork")
	ErrLost          = errors.New("its fork is lost")
	ErrDiscarded     = errors.New("its fork was discarded; until the next gc, harness discard --undo brings it back")
	ErrFreed         = errors.New("its fork was removed by gc")
	ErrNothingToUndo = errors.New("there is nothing to undo")
	ErrNothingToRedo = errors.New("there is nothing to redo")
	ErrNoSpace       = snapshot.ErrNoSpace
)

// GitResult is how a git command ended. A missing git is exit status 127.
type GitResult struct {
	Stdout, Stderr []byte
	Exit           int
}

// Config describes one run's workspaces. Its paths are absolute.
type Config struct {
	Project string
	Shared  string // the project's snapshots, for all its runs; outside Dir
	Dir     string // this run's forks and records; nothing else may use it
	Kind    Kind

	// ListPrivate returns other paths to keep out of snapshots. It may be nil.
	ListPrivate func() []string
	// Exclude and Share are globs over the project's paths: what forks leave
	// out, and what they hard-link instead of copying.
	Exclude, Share []string
	// CopiesRunAtOwnPath, if not nil, reports whether a copy fork's commands see
	// it at its own path. The files that name the project's path are then adjusted.
	CopiesRunAtOwnPath func() bool
	// LastWriteTime is when the run's previous owner was last known to be alive.
	LastWriteTime time.Time
	// NoWatch finds changes by their times alone, as on macOS.
	NoWatch bool
	// Notify, if not nil, gets what the user should know about an agent's
	// files. A message that isProgress is of no use later.
	Notify func(agent, message string, isProgress bool)

	// Git runs git with args at the top of an agent's workspace, inside its
	// sandbox, and returns all of its output. It is also called for agents
	// whose processes have ended, and may itself call [Store.Place]. An error
	// means that git could not be tried. With no Git nothing is ignored.
	Git func(ctx context.Context, agent string, stdin []byte, args ...string) (GitResult, error)
	// View returns a path that leads into an overlay fork's mount, which must
	// stay until release is called. It may itself call [Store.Place].
	View func(ctx context.Context, agent string) (path string, release func(), err error)

	MaxNames, MaxBytes int64          // allowances of one snapshot; zero for the defaults
	MaxIgnored         snapshot.Usage // of one ignored directory in a fork; zero for the defaults
	Gate               dirfd.Gate     // sees every change to the disk; may be nil
}

// The default allowances of one snapshot.
const (
	DefaultMaxNames = 2_000_000
	DefaultMaxBytes = 16 << 30
)

// Store is the workspaces of one run.
type Store struct {
	cfg    Config
	disk   *dirfd.Disk
	layers *snapshot.Store

	// doubts counts the times that a record may have been left unsynced: by the
	// last process, and by each failed save. cleared is that count at the last sync.
	doubts, cleared atomic.Int64

	private          atomic.Pointer[privatePaths]
	isProjectChecked atomic.Bool        // this process has looked for every run's intent
	treeWatch        snapshot.TreeWatch // used under the root's lock
	tracker          tracker

	mu       sync.Mutex
	prepared bool
	locks    map[string]*sync.Mutex
}

// Open returns a run's store. It does no I/O.
func Open(cfg Config) *Store {
	cfg.MaxNames, cfg.MaxBytes = cmp.Or(cfg.MaxNames, DefaultMaxNames), cmp.Or(cfg.MaxBytes, DefaultMaxBytes)
	cfg.MaxIgnored = cmp.Or(cfg.MaxIgnored, snapshot.Usage{Names: DefaultMaxIgnoredNames, Bytes: DefaultMaxIgnoredBytes})
	cfg.Kind = cmp.Or(cfg.Kind, Copy)
	if cfg.Notify == nil {
		cfg.Notify = func(string, string, bool) {}
	}
	disk := &dirfd.Disk{Gate: cfg.Gate}
	layers := &snapshot.Store{Disk: disk, Path: filepath.Join(cfg.Shared, "layers")}
	s := &Store{cfg: cfg, disk: disk, layers: layers, locks: map[string]*sync.Mutex{}}
	s.doubts.Add(1)
	return s
}

// Work returns the work done since [Open].
func (s *Store) Work() budgets.Ledger { return s.disk.Work() }

// Parent returns the agent that a child was forked from.
func Parent(child string) string {
	if parent, _, ok := strings.CutLast(child, "."); ok {
		return parent
	}
	return Root
}

// run carries out one job: it keeps collection away, locks the agents named,
// parents first, and says in any error what was being done.
func (s *Store) run(ctx context.Context, job string, agents []string, do func() error) error {
	return s.locked(ctx, job, (*flock.Flock).TryRLockContext, func() error {
		for _, agent := range agents {
			lock := s.lock(agent)
			lock.Lock()
			defer lock.Unlock()
		}
		return do()
	})
}

func (s *Store) locked(ctx context.Context, job string, take func(*flock.Flock, context.Context, time.Duration) (bool, error), do func() error) error {
	lock := flock.New(filepath.Join(s.cfg.Shared, "lock"))
	err := s.prepare()
	if err == nil {
		_, err = take(lock, ctx, 10*time.Millisecond)
	}
	if err == nil {
		defer lock.Close()
		err = do()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", job, err)
	}
	return nil
}

func (s *Store) lock(agent string) *sync.Mutex {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.locks[agent] == nil {
		s.locks[agent] = new(sync.Mutex)
	}
	return s.locks[agent]
}

// prepare makes the folders, and links this run into the shared one, so that
// another run's collection keeps its snapshots.
func (s *Store) prepare() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prepared {
		return nil
	}
	var dirs []*dirfd.Dir
	var batch dirfd.Batch
	for _, path := range []string{s.cfg.Shared, s.cfg.Dir, s.layers.Path, filepath.Dir(s.cfg.Dir)} {
		dir, err := s.disk.MakeAll(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		dirs = append(dirs, dir)
	}
	link, err := filepath.Rel(physical(s.cfg.Shared), physical(s.cfg.Dir))
	if err != nil {
		return err
	}
	if err := dirs[0].Symlink(runPrefix+digest(link), link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := dirs[0].Write(formatMarker, 0o600, func(*os.File) error { return nil }); err != nil && !errors.Is(err, fs.ErrExist) &&
		!errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) { // discard and gc must work on a full disk
		return err
	}
	// A crash may have come between making either folder and syncing it.
	batch.Add(dirs[0], "")
	batch.Add(dirs[3], "")
	if err := batch.Sync(); err != nil {
		return err
	}
	s.prepared = true
	return nil
}
