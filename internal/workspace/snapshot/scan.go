package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/relocate"
)

// Kind says what a scanned directory is.
type Kind uint8

// The directories that can be scanned.
const (
	Project Kind = iota // the user's directory, for a fork: everything, with private git state
	Undo                // the user's directory, for undo: large ignored directories are hollow
	Copy                // a copy fork
	Upper               // the upper layer of an overlay fork
)

// MaxDepth is the deepest nesting of directories that a snapshot holds.
const MaxDepth = 1024

// Scan lists a live directory. It reads the content of no ordinary file, and
// asks about ignore rules only where Last cannot answer.
type Scan struct {
	Disk   *dirfd.Disk
	Path   string
	Kind   Kind
	Birth  Snapshot // what a fork was made from
	Stamps Snapshot // what [Store.Extract] returned for a copy fork
	Last   Snapshot // the newest snapshot of this directory, if any
	Skip   func(dir, name string) bool
	Ignore Ignorer
	Limit  budgets.Allowance // of names
	// Relocation is the mapping with which a copy fork was extracted.
	Relocation relocate.Mapping
	// Recheck says that what Last has as ignored may no longer be, by rules
	// that lie outside Last.
	Recheck bool
	// Mounted says that the Project's snapshot is to be mounted at Path. It
	// then shows its linked files as they are, so those need no second look.
	Mounted bool
	// Enclosing is the top of a work tree that holds a Mounted project with no
	// .git of its own. The snapshot is given one.
	Enclosing string

	// ForFork says that children are to be forked from the snapshot. Each git
	// repository in it is then consistent, and an ignored directory over
	// MaxIgnored is omitted.
	ForFork    bool
	MaxIgnored Usage
	TreeWatch  *TreeWatch // may be nil
	// IsShared, if not nil, selects the paths whose files are hard-linked.
	IsShared func(path string) bool
	// IsHidden, if not nil, selects the absolute paths outside Path from which
	// no git state may be taken.
	IsHidden func(path string) bool

	// MidTurn says that Last, for Undo, is from the same turn. What it covers
	// stays covered, and what is hollow stays hollow.
	MidTurn bool
	// Changed, if not nil, holds every path that may differ from Last. Only the
	// directories that lead to one, or lie below one, are listed.
	Changed *PathSet
	// BeforeList, if not nil, is called with each directory before it is listed.
	BeforeList func(path string)
}

// Listing is what a scan found.
type Listing struct {
	Scan
	top        *dirfd.Dir
	mu         sync.Mutex
	folders    map[string]listed
	count      int64
	next       []visit
	pending    map[string][]scanned       // by repository: entries that wait for git's ignore rules
	roundCount int                        // of questions about ignore rules
	verdicts   map[string]map[string]bool // by repository: answers that were asked for ahead
	trees      []*ignoredTree
	git        gitScan
}

type listed struct {
	entries   []Entry
	complete  bool // else it only amends the directory in Birth
	unchanged bool // it was not listed, and is as in Last
}

// visit is a directory to be listed.
type visit struct {
	path        string
	depth       int
	source      *source
	birth, last Folder
	complete    bool
	tree        *ignoredTree // the ignored directory that it lies in, if any
	shared      bool         // it lies in a shared directory
	git         bool         // it lies in a git directory
	repo        string       // the nearest directory that has a .git
	newRules    bool         // earlier verdicts are void
	sameNames   bool         // it has the names that Last has
	newIndex    bool         // something that was ignored may now be tracked
}

// scanned is an entry with the directory that it was found in.
type scanned struct {
	in    *visit
	entry *Entry
	info  *dirfd.Info
}

func (s scanned) path() string { return dirfd.Join(s.in.path, s.entry.Name) }

// Run lists the directory.
func (s Scan) Run(ctx context.Context) (l *Listing, err error) {
	l = &Listing{Scan: s, folders: map[string]listed{}, pending: map[string][]scanned{}, verdicts: map[string]map[string]bool{}}
	if l.top, err = s.Disk.Open(s.Path); err != nil {
		return nil, err
	}
	defer l.top.Close()
	s.TreeWatch.begin(s.Last)
	root := visit{source: &source{disk: s.Disk, path: s.Path}, birth: s.Birth.Top(), last: s.Last.Top(), complete: s.Kind != Upper, newIndex: s.Recheck}
	l.next = []visit{root}
	var git Entry
	if repo, ok := repositoryAt(l.Enclosing); ok && !l.isHiddenRepository(repo) {
		git = madeFolder(".git")
		l.addRepository(func() error { return l.graft(&root, repo) })
	}
	if err := l.visitAll(ctx); err != nil {
		return nil, err
	}
	if err := l.scanRepositories(ctx); err != nil {
		return nil, err
	}
	entries := l.folders[""].entries
	l.dropOversizedTrees()
	if at, taken := search(entries, git.Name); git.Exists() && !taken {
		l.folders[""] = listed{entries: slices.Insert(entries, at, git), complete: true}
	}
	return l, nil
}

// visitAll lists the queued directories and all below them, a level at a time.
func (l *Listing) visitAll(ctx context.Context) (err error) {
	for len(l.next) > 0 && err == nil {
		level := l.next
		l.next = nil
		err = dirfd.Each(ctx, level, func(v visit) error { return l.visit(&v) })
		if len(l.next) == 0 && err == nil {
			err = l.resolveIgnored(ctx)
		}
	}
	return err
}

func (l *Listing) visit(v *visit) error {
	if v.depth > MaxDepth {
		return fmt.Errorf("directories are nested more than %d deep under %.100q", MaxDepth, v.path)
	}
	if v.tree.isOversized() {
		return nil
	}
	if l.BeforeList != nil {
		l.BeforeList(v.path)
	}
	l.TreeWatch.add(v.tree, l.top.Path(v.path))
	if v.sameNames {
		if done, err := l.recall(v); done || err != nil {
			return err
		}
	}
	infos, err := l.read(v)
	if err != nil {
		return err
	}
	l.recordGitListing(v, infos)
	infos = slices.DeleteFunc(infos, func(info dirfd.Info) bool { return l.omits(v, info) })
	entries := make([]Entry, len(infos))
	for i := range infos {
		if entries[i], err = l.describe(v, infos[i]); err != nil {
			return err
		}
	}
	if !v.git && v.tree == nil {
		l.noteRules(v, infos)
	}
	for i := range infos {
		if err := l.classify(scanned{v, &entries[i], &infos[i]}, i); err != nil {
			return err
		}
	}
	return l.record(v, entries)
}

// recall lists a directory from Last, if that must still be right: no name in
// it has changed, and each of its files is immutable or the very file that Last holds.
func (l *Listing) recall(v *visit) (done bool, err error) {
	entries := v.last.List()
	if slices.ContainsFunc(entries, func(e Entry) bool {
		if v.git {
			return !e.IsFile() || e.Is(Hollow) || e.Mode&0o222 != 0
		}
		return e.IsFile() && (!e.Is(shared) || e.Is(detached)) || e.Name == ".git"
	}) {
		return false, nil
	}
	for i, e := range entries {
		if !e.IsDir() {
			continue
		}
		info, err := l.top.Lstat(dirfd.Join(v.path, e.Name))
		if err != nil && !dirfd.Missing(err) {
			return false, err
		}
		if entries[i].Flags &^= racy; info.Mode.IsDir() {
			entries[i].Mode = info.Mode
		}
		l.queue(scanned{v, &entries[i], &info}, v.tree)
	}
	return true, l.record(v, entries)
}

// record adds a directory's entries, and checks the limit on names.
func (l *Listing) record(v *visit, entries []Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.tree == nil || v.tree.limit == (Usage{}) {
		l.count += int64(len(entries) - len(l.folders[v.path].entries))
	}
	l.folders[v.path] = listed{entries: entries, complete: v.complete}
	return l.Limit.Check(l.count)
}

// queue adds the directory d, which lies in tree, to those still to be listed.
func (l *Listing) queue(d scanned, tree *ignoredTree) {
	e, sub := d.entry, d.in.sub(*d.entry)
	sub.tree, sub.shared = tree, l.isShared(d)
	last := d.in.last.Find(e.Name)
	if l.Mounted && sub.shared && tree != nil || sub.git && inObjects(sub.path) && !l.fork() {
		e.restamp(*d.info, false)
		sub.sameNames = last.IsDir() && last.stamp == e.stamp && !last.Is(racy) && !isPackDirectory(sub.path)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case tree != d.in.tree && tree != nil && !sub.newRules && l.TreeWatch.isClean(tree),
		l.Changed != nil && !sub.newRules && last.IsDir() && !last.Is(Hollow) && !l.Changed.Intersects(sub.path):
		l.folders[sub.path] = listed{unchanged: true}
	case !l.deferObjects(sub):
		l.next = append(l.next, sub)
	}
}

// read lists one directory. One that has just gone is empty, and so is one in
// the project that the user may not read.
func (l *Listing) read(v *visit) (infos []dirfd.Info, err error) {
	var dir *dirfd.Dir
	if v.source.prefix == "" {
		dir, err = l.top.Sub(v.path)
	} else {
		dir, err = v.source.openDir(v.path)
	}
	if err == nil {
		defer dir.Close()
		v.complete = v.complete || dir.Opaque()
		var names []string
		if names, err = dir.ReadNames(); err == nil && v.tree.add(Usage{Names: int64(len(names))}) {
			infos, err = dir.LstatAll(names)
		}
	}
	if v.path != "" && (dirfd.Missing(err) || !l.fork() && errors.Is(err, fs.ErrPermission)) {
		return nil, nil
	}
	return infos, err
}

func (l *Listing) fork() bool { return l.Kind == Copy || l.Kind == Upper }

func (l *Listing) omits(v *visit, info dirfd.Info) bool {
	special := info.Mode&fs.ModeIrregular != 0 && v.complete
	return special || v.git && l.omitsGit(v, info) || l.Skip(v.path, info.Name)
}

func (l *Listing) describe(v *visit, info dirfd.Info) (Entry, error) {
	e := v.source.entry(info)
	needs := fs.FileMode(0o400)
	switch {
	case info.Mode&fs.ModeIrregular != 0: // a whiteout, or a socket in a file's place
		return Entry{Name: info.Name, Flags: deleted}, nil
	case info.Mode.IsDir():
		needs = 0o500
		fallthrough
	case !info.Mode.IsRegular():
		e.MTime, e.source = 0, nil
	}
	if l.fork() && info.Mode&needs != needs {
		// A fork's files are ours, and one that cannot be read must not be
		// taken for one that was deleted.
		return e, l.top.Chmod(dirfd.Join(v.path, info.Name), info.Mode.Perm()|needs)
	}
	return e, nil
}

func (l *Listing) isShared(d scanned) bool {
	return !d.in.git && d.entry.Name != ".git" && (d.in.shared || l.IsShared != nil && l.IsShared(d.path()))
}

// complete fills in an entry whose ignore status is known, and queues it if it
// is a directory.
func (l *Listing) complete(d scanned, ignored bool) {
	e, tree := d.entry, d.in.tree
	if ignored {
		e.Flags |= Ignored
	}
	if ignored && tree == nil && (e.IsDir() || e.Size >= dirfd.LargeFileSize) {
		tree = l.addTree(d)
	}
	if tree != nil && d.info.HasLinks {
		tree.isWatched.Store(false)
	}
	switch {
	case e.IsDir():
		l.queue(d, tree)
	case !e.IsFile():
	case l.isShared(d):
		e.Flags |= shared
		e.restamp(*d.info, true)
	default:
		// Format version 1 linked ignored files, and stamped their copies so.
		e.restamp(*d.info, ignored && l.Kind == Copy && d.in.birth.Find(e.Name).Is(linked))
		if l.Kind != Undo || d.info.DataSize <= MaxUndoFileSize {
			tree.addBytes(d.info.DataSize)
		}
	}
}

func (v *visit) sub(e Entry) visit {
	sub := *v
	sub.path, sub.birth, sub.last = dirfd.Join(v.path, e.Name), v.birth.Sub(e.Name), v.last.Sub(e.Name)
	sub.depth, sub.git = v.depth+1, v.git || e.Name == ".git"
	sub.sameNames, sub.newRules = false, v.newRules || v.last.Find(e.Name).Is(Ignored) != e.Is(Ignored)
	return sub
}
