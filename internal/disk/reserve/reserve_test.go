package reserve

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// measureUsage returns the allocated bytes and the inodes below directory.
func measureUsage(t *testing.T, directory string) (byteCount int64, inodeCount int) {
	t.Helper()
	err := filepath.Walk(directory, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != directory {
			byteCount, inodeCount = byteCount+info.Sys().(*syscall.Stat_t).Blocks*512, inodeCount+1
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return byteCount, inodeCount
}

func TestRestoreAllocatesBlocksAndInodesAndCompletesAPartialSegment(t *testing.T) {
	stateDirectory := t.TempDir()
	directory := filepath.Join(stateDirectory, directoryName)
	for _, removed := range [][]string{nil, {"1"}, {"2/" + completeFile, "2/" + blocksFile, "2/7"}} {
		for _, name := range removed {
			if err := os.RemoveAll(filepath.Join(directory, name)); err != nil {
				t.Fatal(err)
			}
		}
		if err := Restore(stateDirectory); err != nil {
			t.Fatal(err)
		}
		Release(stateDirectory, func() bool { return true }) // the disk is not full, so this frees nothing
		if byteCount, inodeCount := measureUsage(t, directory); byteCount < segmentCount*segmentBytes || inodeCount != segmentCount*segmentInodes {
			t.Errorf("after removing %q the reserve has %d bytes and %d inodes", removed, byteCount, inodeCount)
		}
	}
}

func TestExplainErrorAddsItsAdviceOnceAndOnlyForAFullDisk(t *testing.T) {
	for errno, expectedCount := range map[syscall.Errno]int{syscall.ENOSPC: 1, syscall.EDQUOT: 1, syscall.EIO: 0} {
		message := ExplainError(fmt.Errorf("open: %w", ExplainError(errno))).Error()
		if strings.Count(message, "harness discard") != expectedCount {
			t.Errorf("%q should have the advice %d times", message, expectedCount)
		}
	}
}

func BenchmarkFirstRestore(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		stateDirectory := b.TempDir()
		b.StartTimer()
		if err := Restore(stateDirectory); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCompleteReserve(b *testing.B) {
	stateDirectory := b.TempDir()
	if err := Restore(stateDirectory); err != nil {
		b.Fatal(err)
	}
	b.Run("Restore", func(b *testing.B) {
		for b.Loop() {
			if err := Restore(stateDirectory); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Release", func(b *testing.B) {
		for b.Loop() {
			Release(stateDirectory, func() bool { return true })
		}
	})
}
