package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/harness/harness/internal/sandbox/wire"
)

// Support is what a machine was seen to give.
type Support struct {
	// Level is the strongest sandbox that held.
	Level Level
	// Overlay says that overlay forks can be mounted from the state folder.
	Overlay bool
	// Failures says why each better choice was passed over.
	Failures []string
}

// String describes the sandbox in one line.
func (s Support) String() string {
	forks := "copy forks"
	if s.Overlay {
		forks = "overlay forks"
	}
	return fmt.Sprintf("sandbox: %s; %s", describe(s.Level), forks)
}

// Probe finds the strongest sandbox that works, by starting a helper and
// having it try a forbidden write. It makes the state folder if that is
// missing, and fails only if it cannot write there, the machine is short of
// memory or processes, or ctx ends.
func Probe(ctx context.Context, state string) (Support, error) {
	s, tidy, err := ProbeUntidily(ctx, state)
	tidy()
	return s, err
}

// ProbeUntidily is [Probe] for a caller in a hurry. It returns with the verdict,
// and leaves ending the helper and removing its scratch folder to tidy, which
// is never nil and must be called.
func ProbeUntidily(ctx context.Context, state string) (s Support, tidy func(), err error) {
	scratch, err := probeFolder(state)
	if err != nil {
		return Support{}, func() {}, fmt.Errorf("probe the sandbox in the state folder: %w", err)
	}
	var h *Helper
	tidy = func() {
		if h != nil {
			_ = h.Close(context.WithoutCancel(ctx)) // it has started no process
		}
		_ = os.RemoveAll(scratch) // a later probe sweeps what is left
	}
	var failures []string
	for _, s := range candidates() {
		if h, err = try(ctx, s, scratch); err == nil {
			s.Failures = failures
			return s, tidy, nil
		}
		if ctx.Err() != nil {
			return Support{}, tidy, ctx.Err()
		}
		if err := shortage(err, scratch); err != nil {
			return Support{}, tidy, fmt.Errorf("probe the sandbox in the state folder: %w", err)
		}
		name := string(s.Level)
		if s.Overlay {
			name = "overlay"
		}
		failures = append(failures, fmt.Sprintf("%s: %v", name, err))
	}
	if Certain() {
		return Support{}, tidy, fmt.Errorf("this machine has a sandbox, but no helper could start in it: %s", strings.Join(failures, "; "))
	}
	return Support{Level: None, Failures: failures}, tidy, nil
}

// shortage tells a failure for want of disk, memory or processes from a missing
// feature, so that a passing trouble never leads to a weaker sandbox. A kernel
// that allows no user namespaces says ENOSPC too, so the disk is tried itself.
func shortage(failure error, scratch string) error {
	for _, errno := range []syscall.Errno{syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN} {
		if strings.Contains(failure.Error(), errno.Error()) { // a helper's error arrives as text
			return failure
		}
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "room"), make([]byte, 64<<10), 0o600)
}

// probeFolder makes a scratch folder, and sweeps those of killed probes.
func probeFolder(state string) (string, error) {
	parent, err := filepath.Abs(filepath.Join(state, "probes"))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(parent) // sweeping is a courtesy
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			old := filepath.Join(parent, e.Name())
			_ = errors.Join(Overlay{Work: filepath.Join(old, "work")}.EmptyWork(), os.RemoveAll(old))
		}
	}
	scratch, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	return scratch, errors.Join(os.Mkdir(filepath.Join(scratch, "project"), 0o700), os.Mkdir(filepath.Join(scratch, "upper"), 0o700))
}

// try returns a running helper if it has kept to its sandbox.
func try(ctx context.Context, s Support, scratch string) (*Helper, error) {
	project, private := filepath.Join(scratch, "project"), filepath.Join(scratch, "private")
	c := Config{Level: s.Level, Project: project, TmpDir: project, Folder: private, isProbe: true}
	if s.Overlay {
		c.Overlay = &Overlay{Lower: []string{project}, Upper: filepath.Join(scratch, "upper"), Work: filepath.Join(scratch, "work")}
	}
	h, err := start(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := h.tryWrites(ctx, filepath.Join(scratch, "forbidden-"+string(s.Level))); err != nil {
		return nil, errors.Join(err, h.Close(ctx))
	}
	return h, nil
}

func (h *Helper) tryWrites(ctx context.Context, forbidden string) error {
	if _, err := h.link.ask(ctx, wire.Request{Create: "allowed"}); err != nil {
		return fmt.Errorf("an allowed write failed: %w", err)
	}
	reply, err := h.link.ask(ctx, wire.Request{Create: forbidden})
	switch {
	case err == nil || exists(forbidden):
		return errors.New("a forbidden write succeeded")
	case reply.Error == "":
		return err
	case h.config.Overlay != nil:
		return overlayKeepsMarks(h.config.Overlay.Upper)
	}
	return nil
}
