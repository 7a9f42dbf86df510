package cleanup_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harness/harness/internal/cleanup"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
)

func checkErrors(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t *testing.T, directory, content string) {
	t.Helper()
	for _, name := range []string{"a", "b"} {
		checkErrors(t, os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600))
	}
}

// readProject returns "name=content" for each entry of the project.
func readProject(t *testing.T, run home.Run) string {
	entries, err := os.ReadDir(run.Project.Path)
	checkErrors(t, err)
	var files []string
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(run.Project.Path, entry.Name())) // a directory has none
		files = append(files, entry.Name()+"="+string(content))
	}
	return strings.Join(files, " ")
}

// createHalfMergedRun returns a run whose merge failed for good after it replaced one of two files.
func createHalfMergedRun(t *testing.T) home.Run {
	project, err := home.NewProject(t.TempDir(), t.TempDir())
	checkErrors(t, err)
	run := project.NewRun()
	lock, err := run.Lock()
	checkErrors(t, err)
	checkErrors(t, lock.Close())
	writeFiles(t, project.Path, "user")
	var replacedCount atomic.Int64
	store := workspace.Open(workspace.Config{Project: project.Path, Shared: project.Shared(), Dir: run.Work(), Gate: func(step dirfd.Step, do func() error) error {
		isReplacement := (step.Op == dirfd.OpExchange || step.Op == dirfd.OpRename) && (filepath.Dir(step.To) == project.Path || filepath.Dir(step.Path) == project.Path)
		if isReplacement && replacedCount.Add(1) > 1 || replacedCount.Load() > 1 {
			return errors.New("simulated crash")
		}
		return do()
	}})
	checkErrors(t, store.Fork(t.Context(), workspace.Root, "cut", []string{"child"}))
	writeFiles(t, workspace.ForkDirectory(run.Work(), "child"), "child")
	if _, err := store.Merge(t.Context(), "merge", "child", workspace.MergeOptions{}); err == nil || strings.Count(readProject(t, run), "=user") != 1 {
		t.Fatalf("the merge returned %v and left %q, expected a half-merged project", err, readProject(t, run))
	}
	return run
}

func TestRemovingARunFirstResolvesItsHalfFinishedMerge(t *testing.T) {
	for _, force := range []bool{false, true} {
		run := createHalfMergedRun(t)
		// The rollback leaves the child unmerged, so only force removes the run.
		removal, err := cleanup.RemoveRun(t.Context(), &client.Client{Run: run}, force)
		if removal.Removed != force || (err == nil) != force || removal.Warning != "" {
			t.Errorf("with force=%v, RemoveRun returned %+v and %v", force, removal, err)
		}
		if files := readProject(t, run); files != "a=user b=user" {
			t.Errorf("with force=%v, the project has %q, expected the user's files alone", force, files)
		}
	}
}

func TestAHalfFinishedMergeIsNeverResolvedInAnotherDirectory(t *testing.T) {
	run := createHalfMergedRun(t)
	checkErrors(t, os.Rename(run.Project.Path, filepath.Join(t.TempDir(), "renamed")), os.Mkdir(run.Project.Path, 0o700))
	if run.Project.IsPresent() {
		t.Skip("this filesystem cannot distinguish the two directories")
	}
	if _, err := cleanup.RemoveRun(t.Context(), &client.Client{Run: run}, false); err == nil || !strings.Contains(err.Error(), "half-finished merge") {
		t.Errorf("RemoveRun returned %v, expected a refusal that names the merge", err)
	}
	removal, err := cleanup.RemoveRun(t.Context(), &client.Client{Run: run}, true)
	if err != nil || !removal.Removed || removal.Warning == "" || readProject(t, run) != "" {
		t.Errorf("RemoveRun returned %+v and %v, and left %q in the other directory", removal, err, readProject(t, run))
	}
}
