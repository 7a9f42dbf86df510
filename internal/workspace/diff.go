package workspace

import (
	"context"
	"io"
	"slices"

	"github.com/harness/harness/internal/workspace/patch"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Diff writes a patch that git apply takes, and returns a summary of it. For a
// child, running or not, that is its unmerged changes; for the root, what its
// turns have changed, less what was undone. With a nil w it only summarises.
func (s *Store) Diff(ctx context.Context, agent string, w io.Writer) (Report, error) {
	return s.DiffExcept(ctx, agent, w, nil)
}

// DiffExcept is Diff, but the patch lacks each path that omit accepts.
func (s *Store) DiffExcept(ctx context.Context, agent string, w io.Writer, omit func(path string) bool) (report Report, err error) {
	if agent == Root {
		s.tracker.diffCount.Add(1)
		defer s.tracker.diffCount.Add(-1)
	}
	err = s.run(ctx, "diff "+agent, nil, func() error {
		d, err := s.difference(ctx, agent)
		if err != nil {
			return err
		}
		withheld := s.withholdSubmodules(&d, Parent(agent))
		report = summary(d)
		if report.Left = listUnmergedSubmodules(withheld); w == nil {
			return nil
		}
		return patch.Write(w, slices.DeleteFunc(d.Changes, func(c snapshot.Change) bool { return omit != nil && omit(c.Path) }))
	})
	return report, err
}

func summary(d snapshot.Difference) Report {
	report := Report{Ignored: paths(d.Ignored)}
	for _, c := range d.Changes {
		report.Note(c.Path, c.Old.Exists(), c.New.Exists())
	}
	return report
}

func (s *Store) difference(ctx context.Context, agent string) (d snapshot.Difference, err error) {
	if agent == Root {
		return s.rootDifference(ctx)
	}
	f, err := s.usable(agent)
	if err != nil {
		return d, err
	}
	now, _, err := s.lookAtFork(ctx, agent, f)
	if err != nil {
		return d, err
	}
	base, err := s.layers.Load(f.Merged.Base...)
	if err != nil {
		return d, err
	}
	return compareForMerge(base, now)
}
