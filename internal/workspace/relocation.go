package workspace

import (
	"path/filepath"

	"github.com/harness/harness/internal/workspace/relocate"
)

// relocation is the stored form of the mapping with which a copy fork was extracted.
type relocation struct {
	Project Path `json:"project"`
	Fork    Path `json:"fork"`
}

func (r relocation) toMapping() relocate.Mapping {
	return relocate.Mapping{Project: string(r.Project), Fork: string(r.Fork)}
}

// planRelocation returns the relocation for child's new copy fork, whose
// directory exists. It is zero if the fork is mounted at the project's path.
func (s *Store) planRelocation(child string) (relocation, error) {
	if s.cfg.CopiesRunAtOwnPath == nil || !s.cfg.CopiesRunAtOwnPath() {
		return relocation{}, nil
	}
	directory, err := filepath.EvalSymlinks(s.folder(child))
	return relocation{Project: Path(s.cfg.Project), Fork: Path(directory)}, err
}
