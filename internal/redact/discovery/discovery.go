// Package discovery finds the dotenv files under directories, and keeps the set
// of their credentials current as the files change.
package discovery

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/redact"
)

const (
	// MaxFileBytes is how much of a dotenv file is parsed.
	MaxFileBytes = 1 << 20
	// MaxDirectories is how many directories of one tree are searched, breadth first.
	MaxDirectories = 50_000
	// SmallTreeDirectories is the size up to which every scan checks every directory.
	SmallTreeDirectories = 64
	// IntervalPerDirectory times the directory count is the time after which an
	// Incremental scan checks every directory. That check takes a few percent of it.
	IntervalPerDirectory = 200 * time.Microsecond

	maxCachedTrees = 256
)

// Mode says how much of a directory tree [Index.Scan] examines. The first scan
// of a tree, in any mode but Shallow, searches all of it.
type Mode int

// The modes of a scan.
const (
	// Incremental checks the top directory, the known dotenv files and their
	// directories. It is Full for a small tree, and at intervals for a large one.
	Incremental Mode = iota
	// Full checks every directory, and lists those that have changed.
	Full
	// Immutable does nothing after the first scan.
	Immutable
	// Shallow checks the files of the top directory alone.
	Shallow
)

// Index accumulates secrets. It never drops one, since a value that was removed
// from its file can still appear in a patch or a log. It is safe for concurrent use.
type Index struct {
	isGenerated func(name string) bool
	secrets     atomic.Pointer[redact.Set]

	mu       sync.Mutex
	trees    map[treeKey]*tree
	useCount int
}

type treeKey struct {
	path      string
	isShallow bool
}

// A tree is what earlier scans found under one directory.
type tree struct {
	lastUse int // guarded by Index.mu

	mu           sync.Mutex
	directories  map[string]fileVersion
	files        map[string]fileVersion
	lastFullScan time.Time
}

// NewIndex returns an empty index. It does not search the subdirectories of a
// directory whose name satisfies isGenerated.
func NewIndex(isGenerated func(name string) bool) *Index {
	return &Index{isGenerated: isGenerated, trees: map[treeKey]*tree{}}
}

// Secrets returns the secrets found so far, without blocking.
func (x *Index) Secrets() *redact.Set { return x.secrets.Load() }

// Add adds secrets from a source other than a dotenv file.
func (x *Index) Add(secrets []redact.Secret) {
	if len(secrets) > 0 {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.secrets.Store(x.secrets.Load().With(secrets...))
	}
}

// Scan adds the credentials of the dotenv files under directory, and returns
// the work done: Items counts stat calls, and Reads the directories and files
// read. It skips what it cannot read, since a command cannot read that either.
func (x *Index) Scan(directory string, mode Mode) budgets.Ledger {
	t := x.getTree(treeKey{directory, mode == Shallow})
	t.mu.Lock()
	defer t.mu.Unlock()
	s := scan{index: x, tree: t, top: directory, isShallow: mode == Shallow}
	directoryCount := len(t.directories)
	if mode == Immutable && directoryCount > 0 {
		return s.work
	}
	queue := []string{directory}
	if mode == Full || directoryCount <= SmallTreeDirectories || time.Since(t.lastFullScan) > time.Duration(directoryCount)*IntervalPerDirectory {
		defer func() { t.lastFullScan = time.Now() }()
		for path := range t.directories {
			if path != directory {
				queue = append(queue, path)
			}
		}
	} else {
		for path := range t.files {
			queue = append(queue, filepath.Dir(path))
		}
	}
	for i := 0; i < len(queue); i++ {
		queue = append(queue, s.checkDirectory(queue[i])...)
	}
	s.checkFiles()
	return s.work
}

// getTree returns the cached tree for key, and evicts the least recently used one if necessary.
func (x *Index) getTree(key treeKey) *tree {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.trees[key] == nil {
		if len(x.trees) == maxCachedTrees {
			var oldestKey treeKey
			for k, t := range x.trees {
				if oldest := x.trees[oldestKey]; oldest == nil || t.lastUse < oldest.lastUse {
					oldestKey = k
				}
			}
			delete(x.trees, oldestKey)
		}
		x.trees[key] = &tree{directories: map[string]fileVersion{}, files: map[string]fileVersion{}}
	}
	x.useCount++
	x.trees[key].lastUse = x.useCount
	return x.trees[key]
}

// A scan is one call of Index.Scan.
type scan struct {
	index     *Index
	tree      *tree
	top       string
	isShallow bool
	work      budgets.Ledger
}

// checkDirectory lists path if it has changed, records its dotenv files, and
// returns its new subdirectories.
func (s *scan) checkDirectory(path string) (subdirectories []string) {
	if !s.updateVersion(s.tree.directories, path, unix.S_IFDIR) {
		return nil
	}
	directory, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer directory.Close()
	s.work.Charge(budgets.Reads, 1)
	entries, _ := directory.ReadDir(-1) // the entries before an error are still valid
	isLeaf := s.isShallow || path != s.top && s.index.isGenerated(filepath.Base(path))
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !entry.IsDir() && redact.IsDotenvName(name):
			addPath(s.tree.files, filepath.Join(path, name))
		case entry.IsDir() && !isLeaf && name != ".git" && len(s.tree.directories) < MaxDirectories:
			if child := filepath.Join(path, name); addPath(s.tree.directories, child) {
				subdirectories = append(subdirectories, child)
			}
		}
	}
	return subdirectories
}

// addPath adds path to versions, and reports whether it was absent.
func addPath(versions map[string]fileVersion, path string) bool {
	_, isKnown := versions[path]
	if !isKnown {
		versions[path] = fileVersion{}
	}
	return !isKnown
}

// checkFiles parses the dotenv files that have changed. It takes them in a fixed
// order, so that each owner of a run numbers the placeholders alike.
func (s *scan) checkFiles() {
	var secrets []redact.Secret
	for _, path := range slices.Sorted(maps.Keys(s.tree.files)) {
		if !s.updateVersion(s.tree.files, path, unix.S_IFREG) {
			continue
		}
		file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		if err != nil {
			continue
		}
		var content []byte
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() { // path may have been replaced since the stat
			content, _ = io.ReadAll(io.LimitReader(file, MaxFileBytes)) // the bytes before an error are still valid
		}
		file.Close()
		s.work.Charge(budgets.Reads, 1)
		s.work.Charge(budgets.BytesRead, int64(len(content)))
		secrets = append(secrets, redact.ParseDotenv(string(content))...)
	}
	s.index.Add(secrets)
}

// fileVersion identifies a state of a file or directory. The zero value matches none.
type fileVersion struct {
	inode            uint64
	size, changeTime int64
}

// updateVersion stores the version of path in versions, and reports whether
// path has the type fileType and must be read again.
func (s *scan) updateVersion(versions map[string]fileVersion, path string, fileType uint32) bool {
	s.work.Charge(budgets.Items, 1)
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || uint32(stat.Mode)&unix.S_IFMT != fileType { //nolint:unconvert // Mode has 16 bits on macOS
		if versions[path] = (fileVersion{}); unix.Lstat(path, &stat) != nil { // a dangling link may get a target
			delete(versions, path)
		}
		return false
	}
	version := fileVersion{stat.Ino, stat.Size, stat.Ctim.Nano()}
	if version == versions[path] {
		return false
	}
	// A second change within the timestamp's resolution would leave it the same.
	resolution := 20 * time.Millisecond
	if stat.Ctim.Nsec == 0 {
		resolution = 2 * time.Second
	}
	if time.Since(time.Unix(0, version.changeTime)).Abs() < resolution {
		version = fileVersion{}
	}
	versions[path] = version
	return true
}
