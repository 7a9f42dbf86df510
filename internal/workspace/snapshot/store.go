package snapshot

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// treeSuffix turns the name of a layer's file into that of its tree.
const treeSuffix = ".d"

// Store is a folder of frozen layers. Several processes may add to it at once.
type Store struct {
	Disk *dirfd.Disk
	Path string

	mu     sync.Mutex
	recent []*Layer // big layers, so that the base is decoded once
}

const bigLayer, recentLayers = 256, 4

// source returns the content with a name in the store: a pack "ID", a tree
// "ID.d", or "ID.d/N", a large file of a pack.
func (s *Store) source(name string) *source {
	id, rest, inTree := strings.Cut(name, treeSuffix)
	return &source{disk: s.Disk, path: filepath.Join(s.Path, name), name: name, layer: ID(id), packed: !inTree, whole: rest != ""}
}

// TreePath returns the folder that holds a layer's tree.
func (s *Store) TreePath(id ID) string { return filepath.Join(s.Path, string(id)+treeSuffix) }

// Load reads a snapshot's manifests.
func (s *Store) Load(ids ...ID) (snap Snapshot, err error) {
	for _, id := range ids {
		l := s.recall(id)
		if l == nil {
			if l, err = s.read(id); err != nil {
				return nil, fmt.Errorf("snapshot layer %s: %w", id, err)
			}
			s.remember(l)
		}
		snap = append(snap, l)
	}
	return snap, nil
}

func (s *Store) read(id ID) (*Layer, error) {
	manifest, err := readManifest(filepath.Join(s.Path, string(id)))
	if err != nil {
		return nil, err
	}
	l, err := decode(manifest, s.source)
	if err == nil {
		l.ID = id
	}
	return l, err
}

func (s *Store) recall(id ID) *Layer {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.recent, func(l *Layer) bool { return l.ID == id })
	if i < 0 {
		return nil
	}
	l := s.recent[i]
	s.recent = append(slices.Delete(s.recent, i, i+1), l)
	return l
}

func (s *Store) remember(l *Layer) {
	if l.Len() < bigLayer {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent = append(s.recent, l); len(s.recent) > recentLayers {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
}

// Needs adds to set the given layers, and those that hold their content.
func (s *Store) Needs(set map[ID]bool, ids ...ID) error {
	snap, err := s.Load(ids...)
	for _, l := range snap {
		set[l.ID] = true
		for _, list := range l.dirs {
			for _, e := range list {
				if e.source != nil && e.IsFile() && !e.Is(Hollow) {
					set[e.source.layer] = true
				}
			}
		}
	}
	return err
}

// All returns every layer in the store, unfinished ones too.
func (s *Store) All() (ids []ID, err error) {
	dir, err := s.Disk.Open(s.Path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	all, err := dir.Names("")
	for _, name := range all {
		ids = append(ids, s.source(name).layer)
	}
	return slices.Compact(ids), err
}

// Remove deletes layers, and returns the bytes freed.
func (s *Store) Remove(ids ...ID) (freed int64, err error) {
	dir, err := s.Disk.Open(s.Path)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	for _, id := range ids {
		s.mu.Lock()
		s.recent = slices.DeleteFunc(s.recent, func(l *Layer) bool { return l.ID == id })
		s.mu.Unlock()
		for _, name := range []string{string(id), string(id) + treeSuffix} {
			n, err := dir.RemoveAll(name)
			if freed += n; err != nil {
				return freed, err
			}
		}
	}
	return freed, nil
}
