// Package drain proves that a helper's processes are gone. It signals nothing
// on a dead helper's behalf.
//
// The proof has two parts. A helper holds the lock file for as long as it
// lives. The file holds a record of the helper, which the helper blanks once it
// has reaped its last process. A free lock with a record therefore means that
// the helper was killed, and the record says what to look for.
package drain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ErrUnproven marks a helper whose processes may still be alive.
var ErrUnproven = errors.New("the drain is unproven")

const (
	lockName   = "helper.lock"
	recordSize = 128
	// patience covers a helper that has only just lost its owner.
	patience = 2 * time.Second
)

// Record identifies a helper and its processes.
type Record struct {
	boot    string
	started uint64
	pid     int
	// mark is 0 if the helper leads a PID namespace, whose end the kernel sees to.
	mark uint64
}

// Acquire takes the lock in folder, once any earlier helper's drain is proven.
// The lock passes to the processes that inherit the file.
func Acquire(ctx context.Context, folder string) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(folder, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := await(ctx, lock); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

// Prove returns nil if the last helper in folder has left no process. It looks
// at least once, and waits a short while for that to come true.
func Prove(ctx context.Context, folder string) error {
	lock, err := os.Open(filepath.Join(folder, lockName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnproven, err)
	}
	defer lock.Close()
	if err := await(ctx, lock); err != nil {
		return err
	}
	// Closing would not be enough if another goroutine were forking.
	return unix.Flock(int(lock.Fd()), unix.LOCK_UN)
}

func await(ctx context.Context, lock *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := try(lock)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrUnproven, err)
		case <-time.After(pause):
		}
	}
}

// try returns nil with the lock held, or the reason why there is no proof.
func try(lock *os.File) error {
	err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("a process still holds %q", lock.Name())
	}
	if err != nil {
		return &fs.PathError{Op: "lock", Path: lock.Name(), Err: err}
	}
	if err := checkRecord(lock); err != nil {
		return errors.Join(err, unix.Flock(int(lock.Fd()), unix.LOCK_UN))
	}
	return nil
}

func checkRecord(lock *os.File) error {
	var text [recordSize]byte
	n, err := unix.Pread(int(lock.Fd()), text[:], 0)
	if err != nil {
		return &fs.PathError{Op: "read", Path: lock.Name(), Err: err}
	}
	var r Record
	if _, err := fmt.Sscan(string(text[:n]), &r.boot, &r.pid, &r.started, &r.mark); err != nil {
		return nil // blank, or torn by a loss of power that no process survived
	}
	return r.survivors()
}

// Write puts the record in the lock file. The helper must not start a process
// before this returns. It needs no sync: processes do not outlive the kernel.
func (r Record) Write(lock *os.File) error {
	return overwrite(lock, fmt.Sprint(r.boot, " ", r.pid, r.started, r.mark))
}

// Blank records that the helper has reaped every process.
func Blank(lock *os.File) error { return overwrite(lock, "") }

func overwrite(lock *os.File, text string) error {
	_, err := lock.WriteAt(fmt.Appendf(nil, "%-*s\n", recordSize-1, text), 0)
	return err
}
