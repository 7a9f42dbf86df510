package budgets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/workspace"
)

// fill makes a folder of n files with the same content.
func fill(dir string, n int, content string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, name := range rig.Names(n) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}

// overlays describes overlay forks of the project in dir. None is mounted: a
// child's edit is a file put in its upper layer, where the kernel would put it.
func overlays(dir string) workspace.Config {
	return workspace.Config{
		Project: filepath.Join(dir, "project"), Shared: filepath.Join(dir, "shared"), Dir: filepath.Join(dir, "run"), Kind: workspace.Overlay,
	}
}

func spent(store *workspace.Store, job func() error) (budgets.Ledger, error) {
	before := store.Work()
	err := job()
	return new(store.Work()).Since(before), err
}

func edit(_ context.Context, dir string, s *judge.Sheet) error {
	for _, size := range []int64{100_000, 1_000_000} {
		if err := fill(dir, 1, "x"+strings.Repeat("a line\n", int(size))[:size-1]); err != nil {
			return err
		}
		var known filetool.Known
		known.Learn(filetool.Do(dir, filetool.Request{Op: filetool.Read, Path: "c0000"}))
		resp := filetool.Do(dir, filetool.Request{Op: filetool.Edit, Path: "c0000", OldString: "x", NewString: "y", Known: known})
		if resp.Failed {
			return errors.New(resp.Text)
		}
		reading := s.Exact(fmt.Sprint(size, " bytes"), resp.Work, budgets.Syncs, budgets.BytesRead, budgets.BytesHashed, budgets.BytesCopied)
		s.AtMost(reading, budgets.Syncs, 2)
		s.AtMost(reading, budgets.BytesRead, size)
		s.AtMost(reading, budgets.BytesHashed, 2*size)
		s.AtMost(reading, budgets.BytesCopied, size)
	}
	return nil
}

func forkSyncs(ctx context.Context, dir string, s *judge.Sheet) error {
	config := overlays(dir)
	store := workspace.Open(config)
	if err := errors.Join(fill(config.Project, 10, "text\n"), store.Fork(ctx, workspace.Root, "first", []string{"first"})); err != nil {
		return err
	}
	var readings []judge.Reading
	for _, children := range [][]string{{"one"}, rig.Names(32)} {
		work, err := spent(store, func() error { return store.Fork(ctx, workspace.Root, children[0], children) })
		if err != nil {
			return err
		}
		readings = append(readings, s.Exact(fmt.Sprint(len(children), " from an unchanged project"), work, budgets.Syncs, budgets.BytesCopied))
	}
	s.Within(1, readings[0], readings[1])
	return nil
}

func diffAndMerge(ctx context.Context, dir string, s *judge.Sheet) error {
	var diffs, merges []judge.Reading
	for _, size := range []struct{ files, changed int }{{30, 1}, {300, 1}, {30, 10}} {
		label := fmt.Sprintf("%d of %d files", size.changed, size.files)
		diff, merge, err := bringHome(ctx, overlays(filepath.Join(dir, label)), size.files, size.changed)
		if err != nil {
			return err
		}
		// Bytes are left out: a file changed within a tick of its snapshot is read again.
		diffs = append(diffs, s.Exact("diff of "+label, diff, budgets.Items, budgets.Syncs))
		merges = append(merges, s.Exact("merge of "+label, merge, budgets.Items, budgets.Syncs, budgets.BytesCopied))
	}
	for _, readings := range [][]judge.Reading{diffs, merges} {
		s.Within(1, readings[0], readings[1])
		s.Within(10, readings[0], readings[2])
	}
	return nil
}

func bringHome(ctx context.Context, config workspace.Config, files, changed int) (diff, merge budgets.Ledger, err error) {
	store := workspace.Open(config)
	if err := errors.Join(fill(config.Project, files, "text\n"), store.Fork(ctx, workspace.Root, "cut", []string{"a"})); err != nil {
		return diff, merge, err
	}
	place, err := store.Place("a")
	if err != nil {
		return diff, merge, err
	}
	if err := errors.Join(fill(place.Upper, changed, "other text\n"), store.Seal(ctx, "a")); err != nil {
		return diff, merge, err
	}
	whole := func(report workspace.Report, err error) error {
		if err == nil && len(report.Modified) != changed {
			err = fmt.Errorf("%d files were changed, and the report says: %v", changed, report)
		}
		return err
	}
	diff, diffErr := spent(store, func() error { return whole(store.Diff(ctx, "a", io.Discard)) })
	merge, err = spent(store, func() error { return whole(store.Merge(ctx, "merge", "a", workspace.MergeOptions{})) })
	return diff, merge, errors.Join(diffErr, err)
}
