// Package reserve keeps blocks and inodes allocated in the state directory, so
// that an agent which fills the disk can still be stopped, repaired or discarded.
//
// The reserve consists of equal segments, reserve/0 to reserve/3. [Release] frees
// one at a time, because an agent that is still writing may consume it. [Restore]
// allocates them again. Both are idempotent, and need no lock between processes.
package reserve

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

const (
	segmentCount = 4
	// A segment covers an owner's start, its sandbox probe, one helper, and the
	// records and status files of a request.
	segmentBytes  = 4 << 20
	segmentInodes = 48

	// With less than this available, [Release] frees a segment.
	minimumBytes  = segmentBytes / 4
	minimumInodes = segmentInodes * 2 / 3

	directoryName = "reserve"
	blocksFile    = "blocks"
	// completeFile is created last and removed first.
	completeFile = "complete"
)

// IsDiskFull reports whether err is ENOSPC or EDQUOT.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

var errFreeSpace = errors.New("free space with: harness exec AGENT -- rm FILE, or harness discard AGENT and harness gc, or harness rm RUN")

// ExplainError adds the commands that free space to err, once, if [IsDiskFull] holds for it.
func ExplainError(err error) error {
	if !IsDiskFull(err) || errors.Is(err, errFreeSpace) {
		return err
	}
	return fmt.Errorf("%w; %w", err, errFreeSpace)
}

// Exists reports whether a reserve was ever allocated in stateDirectory.
func Exists(stateDirectory string) bool {
	_, err := os.Lstat(filepath.Join(stateDirectory, directoryName))
	return err == nil
}

// listSegments returns the paths of the allocated segments, and of the others.
func listSegments(stateDirectory string) (allocated, missing []string) {
	for index := range segmentCount {
		segment := filepath.Join(stateDirectory, directoryName, strconv.Itoa(index))
		if _, err := os.Lstat(filepath.Join(segment, completeFile)); err == nil {
			allocated = append(allocated, segment)
		} else {
			missing = append(missing, segment)
		}
	}
	return allocated, missing
}

// Restore allocates the missing segments in stateDirectory, which must exist.
// Unless they fit with the size of one more to spare, it allocates none, and
// [IsDiskFull] holds for its error. With none missing it costs one lstat a segment.
func Restore(stateDirectory string) error {
	_, missing := listSegments(stateDirectory)
	if len(missing) == 0 {
		return nil
	}
	availableBytes, availableInodes, err := getAvailable(stateDirectory)
	if err != nil {
		return err
	}
	switch required := uint64(len(missing) + 1); {
	case availableBytes < required*segmentBytes:
		return fmt.Errorf("%w: %s has %d MiB free, and needs %d", syscall.ENOSPC, stateDirectory, availableBytes>>20, required*segmentBytes>>20)
	case availableInodes < required*segmentInodes:
		return fmt.Errorf("%w: %s has %d inodes free, and needs %d", syscall.ENOSPC, stateDirectory, availableInodes, required*segmentInodes)
	}
	for _, segment := range missing {
		if err := allocateSegment(segment); err != nil {
			removeSegment(segment)
			return fmt.Errorf("reserve disk space: %w", err)
		}
	}
	return nil
}

// Release frees one segment if the filesystem of stateDirectory is full. It frees
// the last segment only if mayReleaseLast returns true. It reports no error,
// since the caller's own write will.
func Release(stateDirectory string, mayReleaseLast func() bool) {
	if !isFull(stateDirectory) {
		return
	}
	allocated, missing := listSegments(stateDirectory)
	for _, segment := range missing {
		removeSegment(segment) // a killed process may have left part of it
	}
	if !isFull(stateDirectory) || len(allocated) == 0 || len(allocated) == 1 && !mayReleaseLast() {
		return
	}
	removeSegment(slices.Max(allocated))
}

// IsLow reports whether statfs shows the filesystem of stateDirectory as full.
// It is much cheaper than [Release], but does not detect an exhausted user quota.
func IsLow(stateDirectory string) bool {
	availableBytes, availableInodes, err := getAvailable(stateDirectory)
	return err == nil && (availableBytes < minimumBytes || availableInodes < minimumInodes)
}

// isFull tries an allocation, because statfs shows neither a user's quota nor
// whether this user may take the blocks that are reserved for root.
func isFull(stateDirectory string) bool {
	if _, availableInodes, err := getAvailable(stateDirectory); err == nil && availableInodes < minimumInodes {
		return true
	}
	file, err := os.CreateTemp(filepath.Join(stateDirectory, directoryName), "probe-")
	if err != nil {
		return IsDiskFull(err)
	}
	defer file.Close()
	_ = os.Remove(file.Name())
	return IsDiskFull(allocateBlocks(file, minimumBytes))
}

func getAvailable(directory string) (byteCount, inodeCount uint64, err error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(directory, &stat); err != nil {
		return 0, 0, &os.PathError{Op: "statfs", Path: directory, Err: err}
	}
	if stat.Files == 0 { // the filesystem has no limit on inodes
		stat.Ffree = math.MaxUint64
	}
	return stat.Bavail * uint64(stat.Bsize), stat.Ffree, nil
}

func allocateSegment(segment string) error {
	if err := os.MkdirAll(segment, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(segment, blocksFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(allocateBlocks(file, segmentBytes), file.Close()); err != nil {
		return err
	}
	const namedInodes = 3 // the directory, blocksFile and completeFile
	for index := range segmentInodes - namedInodes {
		if err := os.WriteFile(filepath.Join(segment, strconv.Itoa(index)), nil, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(segment, completeFile), nil, 0o600)
}

// allocateBlocks makes file occupy size bytes of the disk. Where the filesystem
// cannot preallocate, it writes random bytes, which do not compress.
func allocateBlocks(file *os.File, size int64) error {
	if err := preallocate(file, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	_, err := io.CopyN(file, rand.Reader, size)
	return err
}

func removeSegment(segment string) {
	_ = os.Remove(filepath.Join(segment, completeFile))
	_ = os.RemoveAll(segment)
}
