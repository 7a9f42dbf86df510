package workspace

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// A run's folder holds one JSON file for each record, replaced atomically.
const (
	forkPrefix    = "agent-"   // and a child's name: a fork
	cutPrefix     = "cut-"     // and a digest of its id: a fork, as siblings start
	outcomePrefix = "done-"    // and a digest of its id: an outcome
	intentPrefix  = "pending-" // and the target's name: an intent
	undoRecord    = "undo"     // an undoLog
	turnsRecord   = "turns"    // what format version 1 had in its place
	draftPrefix   = "draft-"
	runPrefix     = "run-" // in the shared folder: a link to a run's folder

	// formatMarker is a file in the shared directory. The gc of format version 1
	// takes it for a run, and fails before it frees layers that it cannot trace.
	formatMarker = runPrefix + "by-a-newer-harness-upgrade-to-use-gc"
)

// stack names the layers of a snapshot, the lowest first.
type stack = []snapshot.ID

// fork is the record of a child's workspace.
type fork struct {
	Kind       Kind        `json:"kind"`
	Cut        string      `json:"cut"`
	Birth      stack       `json:"birth"`
	Stamps     snapshot.ID `json:"stamps,omitzero"`
	Last       stack       `json:"last"` // its newest snapshot
	Merged     merged      `json:"merged"`
	Omitted    []Path      `json:"omitted,omitempty"` // ignored, and too large to copy
	Relocation relocation  `json:"relocation,omitzero"`
	Discarded  bool        `json:"discarded,omitzero"`
	Freed      bool        `json:"freed,omitzero"`
}

// merged is what a child and its parent have in common.
type merged struct {
	Base    stack     `json:"base"`
	Markers []Path    `json:"markers,omitempty"` // where a sync wrote some; sorted
	Asides  []Path    `json:"asides,omitempty"`  // where it put the parent's version instead; sorted
	Landed  []landing `json:"landed,omitempty"`  // what can be unmerged, the newest last
	// UnmergedTurn is the Turn of a landing that was taken back. The next one inherits
	// it, since an undo of that turn would reverse the same changes.
	UnmergedTurn int `json:"unmerged_turn,omitzero"`
}

// landing is one merge or checkout, with the base from before it.
type landing struct {
	Edit edit      `json:"edit"`
	Base stack     `json:"base"`
	Time time.Time `json:"time,omitzero"`
	Turn int       `json:"turn,omitzero"` // of the root, if that merged it itself
}

// edit is a change to some paths of a workspace.
type edit struct {
	Before stack `json:"before"`
	After  stack `json:"after"`
}

func digest(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:12])
}

// load reads a record, and reports whether there is one.
func load[T any](dir, name string) (record T, found bool, err error) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return record, false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil {
		return record, false, fmt.Errorf("read record %s: %w", filepath.Join(dir, name), err)
	}
	return record, true, nil
}

// draft writes a record under a temporary name.
func draft[T any](dir *dirfd.Dir, record T) (name string, err error) {
	name = draftPrefix + rand.Text()[:16]
	return name, dir.Write(name, 0o600, func(f *os.File) error { return json.MarshalWrite(f, record) })
}

// save durably replaces a record.
func (s *Store) save[T any](name string, record T) error {
	return s.in(s.cfg.Dir, func(dir *dirfd.Dir) error {
		temporary, err := draft(dir, record)
		if err != nil {
			return err
		}
		if err := dir.Sync(temporary); err != nil {
			return err
		}
		if err = dir.Rename(temporary, name); err == nil {
			err = dir.Sync("")
		}
		if err != nil {
			s.doubts.Add(1)
		}
		return err
	})
}

// settled makes the names of records durable. A call that finds its work done
// owes this, since a crash or a failure may have come just before that sync.
func (s *Store) settled() error {
	doubts := s.doubts.Load()
	if s.cleared.Load() == doubts {
		return nil
	}
	err := s.in(s.cfg.Dir, func(dir *dirfd.Dir) error { return dir.Sync("") })
	if err == nil {
		s.cleared.Store(doubts)
	}
	return err
}

func (s *Store) in(path string, do func(*dirfd.Dir) error) error {
	dir, err := s.disk.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(dir)
}

const maxName = 200

func checkChild(agent string) error {
	if agent == Root {
		return fmt.Errorf("%w: the root works in the project itself", ErrNoFork)
	}
	if agent == "" || agent[0] == '.' || len(agent) > maxName || strings.ContainsAny(agent, "/\x00") {
		return fmt.Errorf("%w: %q is not the name of a child", ErrNoFork, agent)
	}
	return nil
}

// record returns a child's record, whatever has become of its files.
func (s *Store) record(child string) (fork, error) {
	if err := checkChild(child); err != nil {
		return fork{}, err
	}
	f, found, err := load[fork](s.cfg.Dir, forkPrefix+child)
	if err == nil && !found {
		err = ErrNoFork
	}
	return f, err
}

// usable returns the record of a child whose files are there to be used.
func (s *Store) usable(child string) (fork, error) {
	f, err := s.record(child)
	switch {
	case err != nil:
		return f, err
	case f.Freed:
		return f, ErrFreed
	case f.Discarded:
		return f, ErrDiscarded
	}
	return f, present(s.folder(child))
}

func present(path string) error {
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return fmt.Errorf("%w: %s is gone", ErrLost, path)
	} else if err != nil {
		return err
	}
	return nil
}

// folder returns where an agent's own files are: the project, a copy fork, or
// an overlay's upper layer.
func (s *Store) folder(agent string) string {
	if agent == Root {
		return s.cfg.Project
	}
	return filepath.Join(s.cfg.Dir, "forks", agent)
}
