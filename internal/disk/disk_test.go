package disk_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/sim/simdisk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onBoth runs a test on the real filesystem and on the simulated one.
func onBoth(t *testing.T, test func(t *testing.T, fsys disk.FS, dir string)) {
	t.Run("os", func(t *testing.T) { test(t, disk.OS{}, t.TempDir()) })
	t.Run("simulated", func(t *testing.T) { test(t, simdisk.New(4), "/") })
}

func wantContent(t *testing.T, fsys disk.FS, path, want string) {
	t.Helper()
	if got, err := disk.ReadFile(fsys, path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestFilesBehaveAlike(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys disk.FS, dir string) {
		path := filepath.Join(dir, "a \"b\",\n:c")
		f, err := fsys.Open(path, disk.Create)
		must(t, err)
		_, err = f.WriteAt([]byte("abc"), 2)
		must(t, errors.Join(err, f.Truncate(4), f.Truncate(5), f.Sync()))
		wantContent(t, fsys, path, "\x00\x00ab\x00")
		if n, err := f.ReadAt(make([]byte, 9), 2); n != 3 || !errors.Is(err, io.EOF) {
			t.Errorf("a short read gave %d, %v", n, err)
		}

		held, err := f.Stat()
		must(t, errors.Join(err, disk.Replace(fsys, path, []byte("new"))))
		if named, err := fsys.Stat(path); err != nil || named.ID == held.ID || named.Size != 3 {
			t.Errorf("the replacement is %+v (%v), and the old file %+v", named, err, held)
		}
		if old, err := disk.ReadRange(f, 2, 2); err != nil || string(old) != "ab" {
			t.Errorf("the open file reads %q, %v", old, err)
		}
		must(t, f.Close())
		if f.Sync() == nil {
			t.Error("a closed file was synced")
		}
	})
}

func TestErrorsAreAlike(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys disk.FS, dir string) {
		missing := filepath.Join(dir, "missing")
		_, readErr := fsys.Open(missing, disk.Read)
		_, writeErr := fsys.Open(missing, disk.Write)
		_, createErr := fsys.Open(filepath.Join(missing, "f"), disk.Create)
		_, statErr := fsys.Stat(missing)
		for i, err := range []error{
			readErr, writeErr, createErr, statErr, fsys.Remove(missing), fsys.SyncDir(missing),
			fsys.Mkdir(filepath.Join(missing, "d")), fsys.Rename(missing, missing+"2"),
		} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("call %d: %v", i, err)
			}
		}
		if err := fsys.Mkdir(dir); !errors.Is(err, fs.ErrExist) {
			t.Errorf("making a folder twice: %v", err)
		}
		must(t, disk.Replace(fsys, missing, nil))
		f, err := fsys.Open(missing, disk.Read)
		must(t, err)
		defer f.Close()
		if _, err := f.WriteAt([]byte("x"), 0); err == nil {
			t.Error("a file opened for reading was written")
		}
	})
}

func TestReplaceOverwritesWhatACrashLeft(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys disk.FS, dir string) {
		must(t, disk.Replace(fsys, filepath.Join(dir, ".f.tmp"), []byte("a longer leftover")))
		must(t, disk.Replace(fsys, filepath.Join(dir, "f"), []byte("new")))
		wantContent(t, fsys, filepath.Join(dir, "f"), "new")
	})
}

func TestWhatIsMadeIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	must(t, errors.Join(disk.MkdirAll(disk.OS{}, dir), disk.Replace(disk.OS{}, filepath.Join(dir, "f"), nil)))
	for path, want := range map[string]fs.FileMode{filepath.Dir(dir): 0o700, dir: 0o700, filepath.Join(dir, "f"): 0o600} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestMkdirAllBelowAnUnreadableFolder(t *testing.T) {
	d := simdisk.New(4)
	must(t, errors.Join(d.Mkdir("/home"), d.Mkdir("/home/me")))
	d.Before = func(op simdisk.Op, path string) error {
		if op == simdisk.SyncDir && path == "/home" {
			return syscall.EACCES
		}
		return nil
	}
	must(t, disk.MkdirAll(d, "/home/me/state"))
}

func TestAFIFODoesNotHangAReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(path, 0o600))
	if data, _ := disk.ReadFile(disk.OS{}, path); len(data) > 0 {
		t.Errorf("read %q", data)
	}
}

func TestCountedFillsALedger(t *testing.T) {
	fsys := disk.Count(simdisk.New(4))
	must(t, disk.Replace(fsys, "/f", []byte("12345")))
	wantContent(t, fsys, "/f", "12345")
	want := budgets.Ledger{budgets.Syncs: 2, budgets.Reads: 1, budgets.BytesRead: 5, budgets.BytesCopied: 5}
	if got := fsys.Ledger(); got != want {
		t.Errorf("counted %v, want %v", got, want)
	}
}
