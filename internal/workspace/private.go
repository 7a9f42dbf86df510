package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
)

// privatePaths are the paths that no snapshot, diff or merge may hold: our own
// state, and what the sandbox hides.
type privatePaths struct {
	absolute  []string
	inProject []splitPath
}

type splitPath struct{ dir, name string }

// getPrivatePaths returns the private paths. With refresh it asks for them
// again, since a hidden directory may have been created since.
func (s *Store) getPrivatePaths(refresh bool) *privatePaths {
	if p := s.private.Load(); p != nil && !refresh {
		return p
	}
	p := &privatePaths{absolute: []string{s.cfg.Shared, s.cfg.Dir}}
	if s.cfg.ListPrivate != nil {
		p.absolute = append(p.absolute, s.cfg.ListPrivate()...)
	}
	project := physical(s.cfg.Project)
	for i, path := range p.absolute {
		p.absolute[i] = physical(path)
		if rel, err := filepath.Rel(project, p.absolute[i]); err == nil && filepath.IsLocal(rel) {
			dir, name := dirfd.Split(rel)
			p.inProject = append(p.inProject, splitPath{dir, name})
		}
	}
	s.private.Store(p)
	return p
}

// skips reports whether name, in the workspace's directory dir, is private or
// one of our temporary files.
func (p *privatePaths) skips(dir, name string) bool {
	return strings.HasPrefix(name, merge.StagePrefix) || strings.HasPrefix(name, filetool.TempPrefix) ||
		slices.ContainsFunc(p.inProject, func(private splitPath) bool {
			return strings.EqualFold(name, private.name) && strings.EqualFold(dir, private.dir)
		})
}

// isHidden reports whether the absolute path is, or lies in, a private one.
func (p *privatePaths) isHidden(path string) bool {
	path = physical(path) + "/"
	return slices.ContainsFunc(p.absolute, func(private string) bool { return strings.HasPrefix(path, private+"/") })
}

func physical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func isSameDevice(a, b string) bool {
	aInfo, aErr := os.Stat(a)
	bInfo, bErr := os.Stat(b)
	return aErr == nil && bErr == nil && aInfo.Sys().(*syscall.Stat_t).Dev == bInfo.Sys().(*syscall.Stat_t).Dev
}
