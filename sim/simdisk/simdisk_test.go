package simdisk_test

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/sim/simdisk"
)

// outcomes lists what a file can hold after a loss of power, garbage aside.
func outcomes(d *simdisk.Disk, path string) []string {
	var list []string
	for loss := range d.PowerLosses(simdisk.Bounds{Stride: 1, Subsets: 4}) {
		if data, err := disk.ReadFile(loss.Disk, path); err != nil {
			list = append(list, "missing")
		} else if loss.Tear != simdisk.GarbageFill {
			list = append(list, string(data))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func want(t *testing.T, d *simdisk.Disk, path string, contents ...string) {
	t.Helper()
	slices.Sort(contents)
	if diff := cmp.Diff(contents, outcomes(d, path)); diff != "" {
		t.Fatal(diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holding returns a disk of two-byte sectors on which /f durably holds "ab".
func holding(t *testing.T) (*simdisk.Disk, disk.File) {
	d := simdisk.New(2)
	must(t, disk.Replace(d, "/f", []byte("ab")))
	f, err := d.Open("/f", disk.Write)
	must(t, err)
	return d, f
}

func write(f disk.File, text string, offset int64) error {
	_, err := f.WriteAt([]byte(text), offset)
	return err
}

func TestAnUnsyncedWriteTears(t *testing.T) {
	d, f := holding(t)
	must(t, write(f, "cde", 2))
	killed := d.Clone()
	must(t, f.Sync())
	want(t, d, "/f", "abcde")
	want(t, killed, "/f", "ab", "abc", "abcd", "abcde", "ab\x00\x00\x00", "abc\x00\x00", "abcd\x00", "ab\x00\x00e")
	if killed.Key() == d.Key() || killed.Key() != killed.Clone().Key() {
		t.Error("the key does not follow what is durable")
	}
}

func TestAnUnsyncedTruncationMayBeLost(t *testing.T) {
	d, f := holding(t)
	must(t, f.Truncate(1))
	want(t, d, "/f", "a", "a\x00", "ab")
}

func TestAFailedSyncIsNotMadeGoodByAnother(t *testing.T) {
	d, f := holding(t)
	must(t, write(f, "cd", 2))
	d.Before = func(simdisk.Op, string) error { return syscall.EIO }
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	d.Before = nil
	must(t, f.Sync())
	if got := outcomes(d, "/f"); !slices.Contains(got, "ab\x00\x00") {
		t.Fatalf("only %q can be left", got)
	}
	must(t, errors.Join(write(f, "cd", 2), f.Sync()))
	want(t, d, "/f", "abcd")
}

func TestAFullDiskStoresHalfAWrite(t *testing.T) {
	d, f := holding(t)
	d.Before = func(simdisk.Op, string) error { return syscall.ENOSPC }
	if n, err := f.WriteAt([]byte("cdef"), 2); n != 2 || !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(n, err)
	}
	if data, _ := disk.ReadFile(d.Clone(), "/f"); string(data) != "abcd" {
		t.Fatalf("the file holds %q", data)
	}
}

func TestNamesAreDurableApartFromContents(t *testing.T) {
	d, _ := holding(t)
	must(t, d.Rename("/f", "/g"))
	want(t, d, "/g", "ab", "missing")
	must(t, d.SyncDir("/"))
	want(t, d, "/f", "missing")

	must(t, errors.Join(d.Mkdir("/d"), disk.Replace(d, "/d/f", []byte("x"))))
	want(t, d, "/d/f", "x", "missing")
	must(t, errors.Join(disk.MkdirAll(d, "/d"), d.Remove("/g")))
	want(t, d, "/d/f", "x")
	want(t, d, "/g", "ab", "missing")
}
