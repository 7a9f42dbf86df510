package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
)

// Run is one run's folder.
//
//	journal.jsonl   the authority
//	agents/AGENT/   the agent volume, and the histories
//	work/           forks
//	helpers/AGENT/  a helper's lock, its TMPDIR and saved output
//	lock, token, socket
type Run struct {
	Project Project
	ID      string
}

// ErrOwned says that another process is the run's owner.
var ErrOwned = errors.New("already has an owner")

// Dir is the run's folder.
func (r Run) Dir() string { return filepath.Join(r.Project.RunsDir(), r.ID) }

// Agents is the agent volume.
func (r Run) Agents() string { return filepath.Join(r.Dir(), "agents") }

// Agent is one agent's folder in the volume.
func (r Run) Agent(id core.AgentID) string { return filepath.Join(r.Agents(), string(id)) }

// Work is the folder of the run's forks.
func (r Run) Work() string { return filepath.Join(r.Dir(), "work") }

// Helper is the private folder of an agent's helper.
func (r Run) Helper(id core.AgentID) string { return filepath.Join(r.Dir(), "helpers", string(id)) }

func (r Run) lockPath() string { return filepath.Join(r.Dir(), "lock") }

func (r Run) journalPath() string { return filepath.Join(r.Dir(), "journal.jsonl") }

// Exists reports whether anything was ever recorded. An error other than
// absence counts as yes, so that opening the run reports it.
func (r Run) Exists() bool {
	info, err := os.Stat(r.journalPath())
	return err == nil && info.Size() > 0 || errors.Is(err, fs.ErrPermission)
}

// Created is when the run's lock file was made, which nothing writes to.
func (r Run) Created() time.Time { return modified(r.lockPath()) }

// Written is when the journal last changed.
func (r Run) Written() time.Time { return modified(r.journalPath()) }

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// Lock makes the run's folder if need be, and takes the owner's lock. Closing
// the result, or dying, gives it up.
func (r Run) Lock() (*flock.Flock, error) {
	if err := r.Project.checkRegistration(); err != nil {
		return nil, err
	}
	if err := r.create(); err != nil {
		return nil, fmt.Errorf("cannot write to the state folder %s (set HARNESS_HOME to use another): %w", r.Project.Home, err)
	}
	return r.LockExisting()
}

// LockExisting takes the owner's lock of a run whose directory exists, whether
// or not its project is present.
func (r Run) LockExisting() (*flock.Flock, error) {
	lock := flock.New(r.lockPath())
	ok, err := lock.TryLock()
	switch {
	case err != nil:
		return nil, fmt.Errorf("lock run %s: %w", r.ID, err)
	case !ok:
		return nil, fmt.Errorf("run %s %w", r.ID, ErrOwned)
	}
	return lock, nil
}

func (r Run) create() error {
	if err := disk.MkdirAll(disk.OS{}, r.Agents()); err != nil {
		return err
	}
	return r.Project.writeRegistration()
}

// Owned reports whether some process holds the lock. Looking takes it, shared,
// for an instant, so whoever fails to [Run.Lock] should try more than once.
func (r Run) Owned() bool {
	lock := flock.New(r.lockPath(), flock.SetFlag(os.O_RDONLY))
	ok, err := lock.TryRLock()
	_ = lock.Close()
	return err == nil && !ok
}

// Explain adds what to do to an error that says one of the run's logs is damaged.
func (r Run) Explain(err error) error {
	if _, damaged := errors.AsType[*log.DamageError](err); !damaged {
		return err
	}
	return fmt.Errorf("%w; see all the damage with: harness history verify --run %s, and mend it with: harness history repair --run %[2]s", err, r.ID)
}
