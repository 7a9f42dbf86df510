package snapshot

import (
	"context"
	"errors"
	"hash/maphash"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// gitScan is the state of reading the repositories of a snapshot for a fork
// while git may be changing them. The order makes each one consistent:
//
//  1. Its refs, index and other state files are read into memory, until a second
//     listing shows that none changed meanwhile. They are then those of one instant.
//  2. Its loose objects are listed, and then its packs. Git writes an object
//     before any ref to it, and a pack before it removes what the pack replaces.
//  3. If an object is gone when it is linked, [Layer.LostObjects] says so.
type gitScan struct {
	starts   []func() error // each queues one repository
	phase    gitPhase
	deferred []visit // object directories of a later phase
	listings []gitListing
}

type gitPhase uint8

const (
	statePhase gitPhase = iota
	loosePhase
	packPhase
)

// gitListing is a directory that must list the same a second time.
type gitListing struct {
	directory visit
	digest    uint64
}

// ErrGitBusy says that no consistent copy of a repository could be read.
var ErrGitBusy = errors.New("git changed the repository during each of many attempts to copy it; try again when git has finished")

// MaxGitAttempts bounds the attempts to read a repository that is being changed.
const MaxGitAttempts = 500

func (l *Listing) addRepository(start func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.git.starts = append(l.git.starts, start)
}

// deferObjects holds v back if it belongs to a later phase. The caller holds l.mu.
func (l *Listing) deferObjects(v visit) bool {
	isLater := l.git.phase == statePhase && isObjectStore(v.path) || l.git.phase == loosePhase && isPackDirectory(v.path)
	if !l.ForFork || !v.git || !isLater {
		return false
	}
	l.git.deferred = append(l.git.deferred, v)
	return true
}

func (l *Listing) scanRepositories(ctx context.Context) error {
	err := l.visitUntilStable(ctx, func() error {
		l.git.deferred = nil
		for _, start := range l.git.starts {
			if err := start(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.git.phase, l.next, l.git.deferred = loosePhase, l.git.deferred, nil
	if err := l.visitAll(ctx); err != nil {
		return err
	}
	l.git.phase = packPhase
	return l.visitUntilStable(ctx, func() error {
		l.next = slices.Clone(l.git.deferred)
		return nil
	})
}

// visitUntilStable lists what start queues, until those directories list the same twice.
func (l *Listing) visitUntilStable(ctx context.Context, start func() error) error {
	for range MaxGitAttempts {
		l.git.listings = nil
		if err := start(); err != nil {
			return err
		}
		if err := l.visitAll(ctx); err != nil {
			return err
		}
		if !slices.ContainsFunc(l.git.listings, l.hasChanged) {
			return nil
		}
	}
	return ErrGitBusy
}

func (l *Listing) hasChanged(first gitListing) bool {
	infos, err := l.read(&first.directory)
	return err != nil || digestGitState(first.directory.path, infos) != first.digest
}

func (l *Listing) recordGitListing(v *visit, infos []dirfd.Info) {
	if !l.ForFork || !v.git || l.git.phase == loosePhase {
		return
	}
	listing := gitListing{*v, digestGitState(v.path, infos)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.git.listings = append(l.git.listings, listing)
}

var gitStateSeed = maphash.MakeSeed()

func digestGitState(dir string, infos []dirfd.Info) uint64 {
	var digest maphash.Hash
	digest.SetSeed(gitStateSeed)
	for _, info := range infos {
		switch {
		case isGitTemporary(dir, info.Name):
		case isPackDirectory(dir) || info.Mode.IsDir():
			_, _ = digest.WriteString(info.Name)
		case isGitState(dir, info.Name):
			_, _ = digest.WriteString(info.Name)
			maphash.WriteComparable(&digest, computeStamp(info, info.CTime))
		}
	}
	return digest.Sum64()
}

// isGitState reports whether a file in a git directory names objects or refs,
// and so must agree with the other such files.
func isGitState(dir, name string) bool {
	if name == "index" || name == "packed-refs" || name == "shallow" || strings.HasPrefix(name, "sharedindex.") {
		return true
	}
	return strings.HasSuffix(name, "HEAD") && name != "FETCH_HEAD" || slices.ContainsFunc(
		[]string{"/refs/", "/reftable/", "/rebase-merge/", "/rebase-apply/", "/sequencer/"},
		func(part string) bool { return strings.Contains(dir+"/", part) })
}

// readGitState puts the content of a state file into its entry, unless Last has it.
func readGitState(d scanned) {
	e := d.entry
	if last := d.in.last.Find(e.Name); last.stamp == e.stamp && !last.Is(racy) {
		return
	}
	// A file that has vanished changes its directory's digest.
	if text, err := (File{d.path(), *e}).ReadAll(); err == nil {
		e.Text, e.Size, e.source = text, int64(len(text)), nil
	}
}

func isObjectStore(dir string) bool { return path.Base(dir) == "objects" && gitFolder(path.Dir(dir)) }

func isPackDirectory(dir string) bool { return strings.HasSuffix(dir, "/objects/pack") }
