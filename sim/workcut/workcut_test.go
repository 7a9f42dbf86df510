package workcut

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// The checker runs every scenario; these are one of each sort.
func TestSnapshotMergeAndUndoSurviveEveryCut(t *testing.T) {
	if err := Run(t.Context(), t.Output(), check.Options{Only: []string{"fork-overlay", "mark", "merge"}}); err != nil {
		t.Fatal(err)
	}
}

func TestCheckingNothingIsAnError(t *testing.T) {
	if Run(t.Context(), io.Discard, check.Options{Only: []string{"no such scenario"}}) == nil {
		t.Fatal("a run of no scenario passed")
	}
}

func TestAPowerLossTakesWhatWasNotSynced(t *testing.T) {
	top := t.TempDir()
	d := &disk{attic: t.TempDir()}
	dir, err := (&dirfd.Disk{Gate: d.gate}).Open(top)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	write := func(name string) func() error {
		return func() error {
			return dir.Write(name, 0o600, func(f *os.File) error { _, err := f.WriteString(name); return err })
		}
	}
	err = all(write("whole"), write("empty"), func() error { return dir.Sync("whole") }, func() error { return dir.Sync("") },
		write("lost"), func() error { return dir.Rename("lost", "whole") }, func() error { return d.losePower(true) })
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"whole": "whole", "empty": ""} {
		if got, err := os.ReadFile(filepath.Join(top, name)); err != nil || string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
	if _, err := os.Stat(filepath.Join(top, "lost")); err == nil {
		t.Error("a name that was never synced survived")
	}
}
