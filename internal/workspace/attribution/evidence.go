// Package attribution decides who changed a file of the project during a turn:
// the root agent, or someone else.
//
// A [Recorder] is told when each of the root's tools starts and ends. On Linux
// it also watches the project's directories, and so knows which paths were
// touched during a tool and which between tools. Without that, as on macOS or
// after a crash, it compares a file's ctime with the tools' time intervals.
package attribution

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/harness/harness/internal/workspace/snapshot"
)

// Author says who made a change.
type Author uint8

// The authors of a change.
const (
	User    Author = iota // or anyone else who is not this run's root
	Exact                 // the root, by a write, an edit or a merge
	Timed                 // the root, since one of its commands was running
	Unknown               // either or both
)

const (
	stillRunning = math.MaxInt64
	// killGrace bounds how long a command outlives an owner that is killed.
	killGrace = int64(time.Second)
)

// interval is the time during which one tool ran, in Unix nanoseconds.
type interval struct {
	start, end int64
	isCommand  bool // it may have changed any path
	isWatched  bool // every path that it touched is in Evidence.command
	isKilled   bool // end is only the last time at which its owner was alive
}

// Evidence is what is known about the changes since one snapshot.
type Evidence struct {
	// Since is when that snapshot's scan began, on the clock of file timestamps.
	Since int64

	exact, command, idle snapshot.PathSet
	intervals            []interval
	// isPresent says whether the last tool that touched a path left it in place.
	isPresent map[string]bool
	// pinned has files as the root's last tool left them.
	pinned map[string]snapshot.Entry
	// isComplete says that the three sets hold every touched path.
	isComplete bool
}

// add joins later evidence to e.
func (e *Evidence) add(later *Evidence) {
	e.exact.AddAll(later.exact)
	e.command.AddAll(later.command)
	e.idle.AddAll(later.idle)
	// A tool that was running at the boundary is in later too, perhaps with its end.
	e.intervals = append(slices.DeleteFunc(e.intervals, func(i interval) bool { return i.end == stillRunning }), later.intervals...)
	isAnyStale := slices.ContainsFunc(later.intervals, interval.isUnwatchedCommand)
	maps.DeleteFunc(e.pinned, func(path string, _ snapshot.Entry) bool {
		return isAnyStale || later.command.Covers(path) || later.exact.Has(path)
	})
	maps.Copy(e.pinned, later.pinned)
	maps.Copy(e.isPresent, later.isPresent)
	e.isComplete = e.isComplete && later.isComplete
}

func newEvidence(since int64, isComplete bool) *Evidence {
	return &Evidence{Since: since, isComplete: isComplete, pinned: map[string]snapshot.Entry{}, isPresent: map[string]bool{}}
}

// GetTouched returns every path that may have changed, or nil if any may have.
func (e *Evidence) GetTouched() *snapshot.PathSet {
	if !e.isComplete {
		return nil
	}
	var touched snapshot.PathSet
	for _, set := range []snapshot.PathSet{e.exact, e.command, e.idle} {
		touched.AddAll(set)
	}
	return &touched
}

// GetPinned returns what the root's last tool left at path, if that was kept.
// The zero entry stands for a deletion.
func (e *Evidence) GetPinned(path string) (entry snapshot.Entry, isPinned bool) {
	entry, isPinned = e.pinned[path]
	return entry, isPinned
}

// ChangeTime is when a path last changed: its ctime or, if it was deleted or
// moved with its directory, that of the nearest directory that has changed.
type ChangeTime struct {
	Time      int64
	IsOwn     bool // it is the path's own ctime
	IsDeleted bool
}

// GetAuthor returns who changed path.
func (e *Evidence) GetAuthor(path string, changed ChangeTime) Author {
	isExact, byUser := e.exact.Has(path), e.idle.Covers(path)
	if !isExact && !e.command.Covers(path) {
		if byUser {
			return User
		}
		return e.getAuthorByTime(changed.Time)
	}
	isSeen := e.isComplete && (isExact || e.command.Has(path))
	isBetweenTools := (changed.IsOwn || changed.IsDeleted && e.isPresent[path]) && !slices.ContainsFunc(e.intervals, func(i interval) bool { return i.contains(changed.Time) })
	switch {
	case byUser || !isSeen && isBetweenTools:
		return Unknown
	case isExact:
		return Exact
	default:
		return Timed
	}
}

// getAuthorByTime attributes a change that no watch saw.
func (e *Evidence) getAuthorByTime(changeTime int64) Author {
	author := User
	for _, i := range e.intervals {
		switch {
		case !i.isCommand || changeTime < i.start-getResolution(changeTime):
		case !i.isWatched && i.contains(changeTime):
			return Timed
		case !i.isWatched, changeTime <= i.end, i.isKilled && changeTime <= i.end+killGrace:
			author = Unknown
		}
	}
	return author
}

// contains reports whether a change with that timestamp was surely made during i.
func (i interval) contains(timestamp int64) bool {
	return i.start <= timestamp && timestamp <= i.end-getResolution(timestamp)
}

// getResolution returns by how much a filesystem may have rounded timestamp down.
func getResolution(timestamp int64) int64 {
	if timestamp%int64(time.Second) == 0 {
		return int64(2 * time.Second)
	}
	return 0
}

// OverlapsCommand reports whether a command was running at some time from start to end.
func (e *Evidence) OverlapsCommand(start, end int64) bool {
	return slices.ContainsFunc(e.intervals, func(i interval) bool { return i.isCommand && i.start <= end && start <= i.end })
}

// GetGroupAuthor returns who may have changed anything at or below paths.
// isTouched is false if nobody can have.
func (e *Evidence) GetGroupAuthor(paths ...string) (author Author, isTouched bool) {
	if slices.ContainsFunc(paths, e.command.Intersects) || slices.ContainsFunc(paths, e.exact.Intersects) ||
		slices.ContainsFunc(e.intervals, interval.isUnwatchedCommand) {
		return Timed, true
	}
	return User, !e.isComplete || slices.ContainsFunc(paths, e.idle.Intersects)
}

// IsExact reports whether a write, an edit or a merge of the root changed path.
func (e *Evidence) IsExact(path string) bool { return e.exact.Has(path) }
