package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/lines"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// MergeOptions adjusts [Store.Merge].
type MergeOptions struct {
	Markers bool // write conflicts into the files instead of refusing
	Turn    int  // the root's turn, if the root itself asks for the merge
}

// towards describes bringing d, which leads to theirs, into a workspace.
func towards(d snapshot.Difference, theirs snapshot.Snapshot, labels lines.Labels) operation {
	return operation{Changes: d.Changes, Theirs: theirs, Labels: labels, report: Report{Ignored: paths(d.Ignored)}}
}

func mergeLabels(child string) lines.Labels { return lines.Labels{Ours: Parent(child), Theirs: child} }

// bringTo describes bringing d, the changes from base to theirs, to the agent
// target. It also returns the base that this leaves.
func (s *Store) bringTo(ctx context.Context, target string, d snapshot.Difference, base, theirs snapshot.Snapshot, labels lines.Labels) (operation, stack, error) {
	withheld := s.withholdSubmodules(&d, target)
	op := towards(d, theirs, labels)
	op.report.Left = listUnmergedSubmodules(withheld)
	next, err := s.advanceBase(ctx, base, theirs, withheld)
	return op, next, err
}

func listUnmergedSubmodules(directories []string) (left []Conflict) {
	for _, dir := range directories {
		left = append(left, Conflict{Path: Path(dir + "/"), Reason: merge.NotCheckedOut})
	}
	return left
}

// unmerged seals a child, and describes bringing its changes to its parent. It
// also returns the child's record, and the base that the merge leaves.
func (s *Store) unmerged(ctx context.Context, child string) (op operation, f fork, next stack, err error) {
	theirs, f, err := s.captureFork(ctx, child)
	if err != nil {
		return op, f, nil, err
	}
	base, err := s.layers.Load(f.Merged.Base...)
	if err != nil {
		return op, f, nil, err
	}
	d, err := compareForMerge(base, theirs)
	if err != nil {
		return op, f, nil, err
	}
	op, next, err = s.bringTo(ctx, Parent(child), d, base, theirs, mergeLabels(child))
	return op, f, next, err
}

// family returns the agents that an operation on a child locks.
func family(child string) []string { return slices.Compact([]string{Parent(child), child}) }

// land returns the conclusion of a merge or checkout that leaves a child with
// a new base.
func land(child string, m merged, base stack, turn int) func(*outcome, edit) {
	return func(done *outcome, e edit) {
		if e.After != nil {
			m.Landed, m.UnmergedTurn = append(m.Landed, landing{e, m.Base, time.Now(), cmp.Or(turn, m.UnmergedTurn)}), 0
		}
		m.Base = base
		done.Child, done.Merged = child, &m
	}
}

// Merge brings a settled child's unmerged changes into its parent's files, all
// or nothing. On a conflict the report is Refused, and the error is nil.
func (s *Store) Merge(ctx context.Context, id, child string, opts MergeOptions) (Report, error) {
	return s.once(ctx, "merge "+child, id, Parent(child), family(child), func() (operation, error) {
		op, f, base, err := s.unmerged(ctx, child)
		if err != nil {
			return op, err
		}
		op.Markers, op.conclude = opts.Markers, land(child, f.Merged, base, opts.Turn)
		op.refusal, err = f.Merged.unresolved(op.Changes, syncLabels(child))
		return op, err
	})
}

func syncLabels(child string) lines.Labels { return lines.Labels{Ours: child, Theirs: Parent(child)} }

// synced returns m after a sync that left some conflicts in the child's files.
func (m merged) synced(base stack, conflicts []Conflict) *merged {
	for _, c := range conflicts {
		if c.Reason == merge.SameLines {
			m.Markers = append(m.Markers, c.Path)
		} else if c.Aside != "" {
			m.Asides = append(m.Asides, c.Aside)
		}
	}
	m.Base, m.Markers, m.Asides = base, sortedSet(m.Markers), sortedSet(m.Asides)
	return &m
}

func sortedSet(list []Path) []Path { return slices.Compact(slices.Sorted(slices.Values(list))) }

// unresolved finds the changes that still hold a conflict which a sync left.
func (m merged) unresolved(changes []snapshot.Change, labels lines.Labels) (found []Conflict, err error) {
	for _, c := range changes {
		if _, ok := slices.BinarySearch(m.Asides, Path(c.Path)); ok && !c.Old.Exists() {
			found = append(found, Conflict{Path: Path(c.Path), Reason: merge.StillAside})
		}
		if _, ok := slices.BinarySearch(m.Markers, Path(c.Path)); !ok || c.New.Size > lines.MaxSize {
			continue
		}
		text, err := c.After().ReadAll()
		if err != nil {
			return nil, err
		}
		if lines.Marked(text, labels) {
			found = append(found, Conflict{Path: Path(c.Path), Reason: merge.Unresolved})
		}
	}
	return found, nil
}

// reverse describes taking an edit back, while keeping later ones.
func (s *Store) reverse(e edit, agent string) (operation, error) {
	before, after, err := s.sides(e)
	if err != nil {
		return operation{}, err
	}
	d, err := snapshot.Comparison{Git: true}.Compare(after, before)
	return towards(d, before, lines.Labels{Ours: agent, Theirs: "undo"}), err
}

func (s *Store) sides(e edit) (before, after snapshot.Snapshot, err error) {
	if before, err = s.layers.Load(e.Before...); err == nil {
		after, err = s.layers.Load(e.After...)
	}
	return before, after, err
}

// Unmerge takes back a child's latest merge or checkout, and keeps the edits
// made since. That work is then unmerged again. With none left it gives
// [ErrNothingToUndo].
func (s *Store) Unmerge(ctx context.Context, id, child string) (Report, error) {
	return s.once(ctx, "undo the merge of "+child, id, Parent(child), family(child), func() (operation, error) {
		f, err := s.record(child)
		n := len(f.Merged.Landed) - 1
		switch {
		case err != nil:
			return operation{}, err
		case n < 0 && f.Freed:
			return operation{}, ErrFreed
		case n < 0:
			return operation{}, ErrNothingToUndo
		}
		op, err := s.reverse(f.Merged.Landed[n].Edit, Parent(child))
		op.conclude = func(done *outcome, _ edit) {
			m := f.Merged
			m.Base, m.UnmergedTurn, m.Landed = m.Landed[n].Base, m.Landed[n].Turn, m.Landed[:n]
			done.Child, done.Merged = child, &m
		}
		return op, err
	})
}

// Sync brings the parent's current unignored files into a settled child, and
// writes any conflicts into the child's files. Once it has resolved them, its
// work merges cleanly.
func (s *Store) Sync(ctx context.Context, id, child string) (Report, error) {
	return s.once(ctx, "sync "+child, id, child, family(child), func() (operation, error) {
		f, err := s.usable(child)
		if err != nil {
			return operation{}, err
		}
		theirs, err := s.capture(ctx, Parent(child), f.Kind)
		if err != nil {
			return operation{}, err
		}
		base, err := s.layers.Load(f.Merged.Base...)
		if err != nil {
			return operation{}, err
		}
		d, err := snapshot.Comparison{ReplaceIgnored: true}.Compare(base, theirs.files)
		if err != nil {
			return operation{}, err
		}
		op, next, err := s.bringTo(ctx, child, d, base, theirs.files, syncLabels(child))
		op.Markers, op.conclude = true, func(done *outcome, _ edit) {
			done.Child, done.Merged = child, f.Merged.synced(next, done.Report.Conflicts)
		}
		return op, err
	})
}

// Checkout replaces files in the parent with a settled child's versions,
// ignored ones too. A folder stands for what the child changed in it.
// [Store.Unmerge] brings back what was replaced.
func (s *Store) Checkout(ctx context.Context, id, child string, paths []string) (Report, error) {
	return s.once(ctx, "check out from "+child, id, Parent(child), family(child), func() (operation, error) {
		f, err := s.usable(child)
		if err != nil {
			return operation{}, err
		}
		// The chosen files are frozen when the merge is planned.
		theirs, _, err := s.lookAtFork(ctx, child, f)
		if err != nil {
			return operation{}, err
		}
		base, err := s.layers.Load(f.Merged.Base...)
		if err != nil {
			return operation{}, err
		}
		d, err := snapshot.Comparison{Ignored: true}.Compare(base, theirs)
		if err != nil {
			return operation{}, err
		}
		op := towards(snapshot.Difference{Changes: d.Changes}, theirs, mergeLabels(child))
		op.Force, op.conclude = true, land(child, f.Merged, f.Merged.Base, 0)
		op.Changes, err = pick(op.Changes, op.Theirs, paths)
		return op, err
	})
}

func pick(changes []snapshot.Change, theirs snapshot.Snapshot, paths []string) (picked []snapshot.Change, err error) {
	for _, p := range paths {
		clean := path.Clean(p)
		if !validPath(clean) || snapshot.InGit(clean) {
			return nil, fmt.Errorf("%q is not a path inside the workspace and outside .git", p)
		}
		n, e := len(picked), theirs.Lookup(clean)
		for _, c := range changes {
			if clean == "." || strings.HasPrefix(c.Path+"/", clean+"/") {
				picked = append(picked, c)
			}
		}
		switch {
		case len(picked) > n || e.IsDir() || clean == ".":
		case e.IsLeaf():
			picked = append(picked, snapshot.Change{Path: clean, New: e})
		default:
			return nil, fmt.Errorf("it has no %q", p)
		}
	}
	return picked, nil
}
