package snapshot

import (
	"crypto/sha256"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// ContentSet finds files by their content. It reads a file only once another
// of the same size is looked for. The zero value is empty.
type ContentSet struct {
	bySize   map[int64][]File // those that are not in byDigest
	byDigest map[int64]map[[sha256.Size]byte]string
}

func hasContent(f File) bool { return f.IsFile() && f.Size > 0 && !f.Is(Hollow) }

// Add adds f if it is a file with content, and reports whether it is.
func (s *ContentSet) Add(f File) bool {
	if !hasContent(f) {
		return false
	}
	if s.bySize == nil {
		s.bySize, s.byDigest = map[int64][]File{}, map[int64]map[[sha256.Size]byte]string{}
	}
	s.bySize[f.Size] = append(s.bySize[f.Size], f)
	return true
}

// IsEmpty reports whether nothing was added.
func (s *ContentSet) IsEmpty() bool { return s.bySize == nil }

// Find returns the path of a file in s that has the content of f.
func (s *ContentSet) Find(f File) (path string, found bool, err error) {
	if !hasContent(f) || len(s.bySize[f.Size])+len(s.byDigest[f.Size]) == 0 {
		return "", false, nil
	}
	if f.Size >= dirfd.LargeFileSize { // a comparison skips holes, and stops at the first difference
		for _, other := range s.bySize[f.Size] {
			if same, err := SameContent(other, f); same || err != nil {
				return other.Path, same, err
			}
		}
		return "", false, nil
	}
	if s.byDigest[f.Size] == nil {
		s.byDigest[f.Size] = map[[sha256.Size]byte]string{}
	}
	for _, other := range s.bySize[f.Size] {
		digest, err := digestContent(other)
		if err != nil {
			return "", false, err
		}
		s.byDigest[f.Size][digest] = other.Path
	}
	s.bySize[f.Size] = nil
	digest, err := digestContent(f)
	path, found = s.byDigest[f.Size][digest]
	return path, found, err
}

// digestContent takes a live file that has vanished for an empty one, which no set holds.
func digestContent(f File) ([sha256.Size]byte, error) {
	text, err := f.ReadAll()
	if f.Vanished(err) {
		err = nil
	}
	return sha256.Sum256([]byte(text)), err
}
