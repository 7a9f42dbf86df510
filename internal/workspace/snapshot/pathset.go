package snapshot

import "github.com/harness/harness/internal/workspace/dirfd"

// PathSet is a set of paths, each of which also stands for all below it. The
// zero value is empty.
type PathSet struct {
	isMember map[string]bool // false for a directory that only leads to a member
}

// Add adds path, and reports whether it is new.
func (s *PathSet) Add(path string) bool {
	if s.isMember[path] {
		return false
	}
	if s.isMember == nil {
		s.isMember = map[string]bool{}
	}
	s.isMember[path] = true
	for path != "" {
		path, _ = dirfd.Split(path)
		if _, isKnown := s.isMember[path]; isKnown {
			break
		}
		s.isMember[path] = false
	}
	return true
}

// AddAll adds the members of other.
func (s *PathSet) AddAll(other PathSet) {
	for path, isMember := range other.isMember {
		if isMember {
			s.Add(path)
		}
	}
}

// IsEmpty reports whether s has no member.
func (s *PathSet) IsEmpty() bool { return len(s.isMember) == 0 }

// Has reports whether path itself is a member.
func (s *PathSet) Has(path string) bool { return s.isMember[path] }

// Covers reports whether path is a member, or lies below one.
func (s *PathSet) Covers(path string) bool {
	for ; path != ""; path, _ = dirfd.Split(path) {
		if s.isMember[path] {
			return true
		}
	}
	return false
}

// Intersects reports whether s covers path, or has a member below it.
func (s *PathSet) Intersects(path string) bool {
	_, isKnown := s.isMember[path]
	return isKnown || s.Covers(path)
}

// HasMemberBelow reports whether path is a directory on the way to a member, and no member itself.
func (s *PathSet) HasMemberBelow(path string) bool {
	isMember, isKnown := s.isMember[path]
	return isKnown && !isMember
}
