package home

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAProjectIsAFolder(t *testing.T) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	file := filepath.Join(folder, "file")
	if err := errors.Join(err, os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{folder, "/"} {
		if p, err := NewProject("/state", path); err != nil || p.Path != path {
			t.Errorf("%s: got %q and %v", path, p.Path, err)
		}
	}
	if _, err := NewProject("/state", file); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("a file: got %v, want %v", err, syscall.ENOTDIR)
	}
}
