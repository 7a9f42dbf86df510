package home

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// identityFixture is a state directory, and a parent directory for projects.
type identityFixture struct {
	*testing.T
	home, parent string
}

func newIdentityFixture(t *testing.T) identityFixture {
	f := identityFixture{t, t.TempDir(), t.TempDir()}
	if id, err := readIdentity(f.parent); err != nil || id.BirthTime == 0 {
		t.Skip("the temporary directory's filesystem has no birth times")
	}
	return f
}

func (f identityFixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// openProject creates the directory name if it is missing.
func (f identityFixture) openProject(name string) Project {
	f.Helper()
	f.check(os.MkdirAll(filepath.Join(f.parent, name), 0o700))
	project, err := NewProject(f.home, filepath.Join(f.parent, name))
	f.check(err)
	return project
}

func (f identityFixture) createRun(name, runID string) Run {
	f.Helper()
	run := Run{Project: f.openProject(name), ID: runID}
	lock, err := run.Lock()
	f.check(err)
	f.check(errors.Join(os.WriteFile(run.journalPath(), []byte("{}\n"), 0o600), lock.Close()))
	return run
}

func (f identityFixture) renameProject(from, to string) {
	f.Helper()
	f.check(os.Rename(filepath.Join(f.parent, from), filepath.Join(f.parent, to)))
}

// expectRun requires that the project name has only the run expectedID, or no run for "".
func (f identityFixture) expectRun(name, expectedID string) {
	f.Helper()
	runs, err := f.openProject(name).Enclosing().Runs()
	f.check(err)
	var ids string
	for _, run := range runs {
		ids += run.ID
	}
	if ids != expectedID {
		f.Errorf("project %s has the runs %q, expected %q", name, ids, expectedID)
	}
}

func TestRunsFollowARenamedDirectory(t *testing.T) {
	f := newIdentityFixture(t)
	stale := f.createRun("old", "first")
	f.renameProject("old", "new")
	f.expectRun("old", "") // an unrelated directory, opened before the moved one
	f.createRun("old", "second")
	f.expectRun("new/subdirectory", "first")
	f.expectRun("old", "second")
	if _, err := stale.Lock(); !errors.Is(err, ErrMoved) {
		t.Errorf("locking a run by its old path returned %v, expected %v", err, ErrMoved)
	}

	f.renameProject("old", "swap")
	f.renameProject("new", "old")
	f.renameProject("swap", "new")
	f.expectRun("old", "first")
	f.expectRun("new", "second")
	projects, err := Projects(f.home)
	if err != nil || len(projects) != 2 || !projects[0].IsPresent() || !projects[1].IsPresent() {
		t.Errorf("Projects returned %v and %v, expected two present projects", projects, err)
	}
}

func TestACopyOfAProjectHasNoRuns(t *testing.T) {
	f := newIdentityFixture(t)
	run := f.createRun("original", "first")
	f.check(os.CopyFS(filepath.Join(f.parent, "copy"), os.DirFS(run.Project.Path)))
	f.expectRun("copy", "")
	f.expectRun("original", "first")
}

func TestIdentityComparison(t *testing.T) {
	for _, test := range []struct {
		name              string
		recorded, current identity
		expected          bool
	}{
		{"unchanged", identity{"a", 1, 5, true}, identity{"a", 1, 5, true}, false},
		{"reused inode", identity{"a", 1, 5, true}, identity{"a", 1, 6, true}, true},
		{"created in one clock tick", identity{"a", 1, 5, true}, identity{"a", 2, 5, true}, true},
		{"remounted", identity{"a", 1, 5, true}, identity{"b", 2, 6, true}, false},
		{"overlayfs copy-up", identity{"a", 1, 5, false}, identity{"a", 1, 6, false}, false},
		{"renumbered inode", identity{"a", 1, 5, false}, identity{"a", 2, 5, false}, false},
		{"replaced on overlayfs", identity{"a", 1, 5, false}, identity{"a", 2, 6, false}, true},
		{"no birth time", identity{"a", 1, 0, true}, identity{"a", 2, 0, true}, false},
	} {
		if differs := test.recorded.differsFrom(test.current); differs != test.expected {
			t.Errorf("%s: differsFrom returned %v, expected %v", test.name, differs, test.expected)
		}
	}
}

func TestStateWithOnlyAPathIsRegisteredOnFirstUse(t *testing.T) {
	f := newIdentityFixture(t)
	run := f.createRun("old", "first")
	f.check(errors.Join(os.Remove(filepath.Join(run.Project.Dir(), identityFile)), os.RemoveAll(filepath.Join(f.home, "index"))))
	f.expectRun("old", "first")
	f.renameProject("old", "new")
	f.expectRun("new", "first")
}

func TestStateRestoredWithItsProjectKeepsItsRuns(t *testing.T) {
	f := newIdentityFixture(t)
	run := f.createRun("project", "first")
	recorded, _ := run.Project.readRegistration()
	// The originals stay allocated, so that the copies get other inode numbers.
	f.renameProject("project", "original")
	backup := filepath.Join(t.TempDir(), "state")
	f.check(errors.Join(os.Rename(f.home, backup), os.CopyFS(f.home, os.DirFS(backup))))
	if !recorded.State.Stable {
		t.Skip("the copy may have the original's birth time, and this filesystem's inode numbers prove nothing")
	}
	f.expectRun("project", "first")
}
