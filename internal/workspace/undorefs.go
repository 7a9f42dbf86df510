package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/attribution"
	"github.com/harness/harness/internal/workspace/merge"
)

// refs has the object of each branch and tag, by the ref's full name. For each
// stash entry it has "TIME MESSAGE" under stashPrefix and the entry's commit.
type refs map[Path]Path

const stashPrefix = "refs/stash@"

// refChange is what the root did to a ref. New is empty if it deleted the ref.
type refChange struct {
	Old Path `json:"old"`
	New Path `json:"new,omitzero"`
}

// listRefs returns the refs of the project's repository, or fallback if git cannot be asked.
func (s *Store) listRefs(ctx context.Context, fallback refs) refs {
	found := refs{}
	if s.cfg.Git == nil || enclosing(s.cfg.Project) == "" {
		return found
	}
	result, err := s.cfg.Git(ctx, Root, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/stash")
	if err != nil || result.Exit != 0 && result.Exit != noRepository {
		return fallback
	}
	for line := range strings.Lines(string(result.Stdout)) {
		object, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		found[Path(name)] = Path(object)
	}
	if found["refs/stash"] == "" {
		return found
	}
	delete(found, "refs/stash")
	stashes, err := s.git(ctx, Root, "", "log", "--walk-reflogs", "--no-show-signature", "--format=%H %ct %gs", "refs/stash", "--")
	if err != nil {
		return fallback
	}
	for line := range strings.Lines(stashes) {
		commit, description, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		found[Path(stashPrefix+commit)] = Path(description)
	}
	return found
}

// observeRefs adds to open what the root has done to refs, and reports whether any ref changed.
func (s *Store) observeRefs(ctx context.Context, open *openTurn, evidence *attribution.Evidence) bool {
	author, isTouched := evidence.GetGroupAuthor(".git/refs", ".git/packed-refs", ".git/reftable")
	if !isTouched {
		return false
	}
	last, now := open.Refs, s.listRefs(ctx, open.Refs)
	open.Refs = now
	if open.Point.Refs == nil {
		open.Point.Refs = map[Path]refChange{}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(last)), slices.Collect(maps.Keys(now))) {
		earlier, isKnown := open.Point.Refs[name]
		switch {
		case last[name] == now[name]:
		case author == attribution.User && last[name] != "" && earlier.Old == "":
			delete(open.Point.Refs, name) // a ref that the root created is the user's from now on
		case author == attribution.User:
		case isKnown:
			open.Point.Refs[name] = refChange{earlier.Old, now[name]}
		default:
			open.Point.Refs[name] = refChange{last[name], now[name]}
		}
	}
	return !maps.Equal(last, now)
}

// dropRetainedRefs keeps in point only the refs whose old commit the turn made unreachable from them.
func (s *Store) dropRetainedRefs(ctx context.Context, point *undoPoint) {
	point.Refs = maps.Clone(point.Refs)
	maps.DeleteFunc(point.Refs, func(name Path, c refChange) bool { return c.Old == "" || s.isRetained(ctx, name, c.Old, c.New) })
}

// isRetained reports whether the ref name, which is now at current, still leads to old.
func (s *Store) isRetained(ctx context.Context, name, old, current Path) bool {
	if current == "" || current == old || strings.HasPrefix(string(name), stashPrefix) {
		return current != ""
	}
	if !strings.HasPrefix(string(name), "refs/heads/") {
		return false
	}
	_, err := s.git(ctx, Root, "", "merge-base", "--is-ancestor", string(old), string(current))
	return err == nil
}

// restoreRefs recreates the refs that point's turn destroyed, or with isDryRun
// only lists them. It moves no ref: the old commit of one that is still there
// gets a new name beside it. It can be repeated.
func (s *Store) restoreRefs(ctx context.Context, point undoPoint, isDryRun bool, report *Report) {
	if len(point.Refs) == 0 {
		return
	}
	now := s.listRefs(ctx, nil)
	// Stash entries go back in the order of their times.
	names := slices.SortedFunc(maps.Keys(point.Refs), func(a, b Path) int {
		return cmp.Or(cmp.Compare(point.Refs[a].Old, point.Refs[b].Old), cmp.Compare(a, b))
	})
	for _, name := range names {
		old := point.Refs[name].Old
		if s.isRetained(ctx, name, old, now[name]) {
			continue
		}
		if now[name] != "" {
			name = Path(fmt.Sprintf("%s-before-turn-%d", string(name), point.Turn))
		}
		for now[name] != "" && now[name] != old {
			name += "-again"
		}
		args := []string{"update-ref", "-m", "harness undo", string(name), string(old), ""}
		if commit, isStash := strings.CutPrefix(string(name), stashPrefix); isStash {
			_, message, _ := strings.Cut(string(old), " ")
			args, name = []string{"stash", "store", "--message=" + message, commit}, Path("stash: "+message)
		}
		var err error
		if !isDryRun && now[name] != old {
			_, err = s.git(ctx, Root, "", append([]string{"-c", "core.fsync=reference"}, args...)...)
		}
		if err != nil {
			report.Left = append(report.Left, Conflict{Path: name, Reason: merge.Reason(toValidText(err))})
		} else {
			report.Refs = append(report.Refs, name)
		}
	}
	slices.Sort(report.Refs)
}
