package demo

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

//go:embed project script.json
var files embed.FS

const (
	projectFolder = "project"
	signalFolder  = "signals"
)

// stage is the scratch folder, and the output that its processes share.
type stage struct {
	folder, self string
	out          *margin
}

func newStage(out io.Writer) (*stage, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "harness-demo-")
	if err != nil {
		return nil, err
	}
	s := &stage{folder: folder, self: self, out: &margin{to: out}}
	if s.folder, err = filepath.Abs(folder); err == nil {
		err = errors.Join(
			os.CopyFS(s.folder, files), os.Mkdir(s.path("home"), 0o700), os.Mkdir(s.path(signalFolder), 0o700),
			syscall.Mkfifo(s.path(signalFolder, "running"), 0o600), syscall.Mkfifo(s.path(signalFolder, "never"), 0o600))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return s, nil
}

func (s *stage) path(names ...string) string { return filepath.Join(s.folder, filepath.Join(names...)) }

// remove opens folders up first: snapshots are read-only, and so is an overlay's work folder.
func (s *stage) remove() error {
	_ = filepath.WalkDir(s.folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(s.folder)
}

// command prepares a process in the project. Of the user's environment it gets only PATH.
func (s *stage) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.path(projectFolder), s.out, s.out
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.path("home"), "HARNESS_HOME=" + s.path("state"), "DEMO_SIGNALS=" + s.path(signalFolder),
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (s *stage) harness(ctx context.Context, args ...string) *exec.Cmd {
	cmd := s.command(ctx, s.self, args...)
	cmd.Args[0] = "harness"
	return cmd
}

// run shows a command, and then its output.
func (s *stage) run(cmd *exec.Cmd) error {
	s.show(cmd)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return nil
}

// check runs the project's checks, and returns how many fail.
func (s *stage) check(ctx context.Context) (int, error) {
	var seen bytes.Buffer
	cmd := s.command(ctx, "bash", "check.sh")
	cmd.Stdout = io.MultiWriter(s.out, &seen)
	err := s.run(cmd)
	if failures := strings.Count(seen.String(), "FAIL"); failures > 0 {
		return failures, nil
	}
	return 0, err
}

func (s *stage) show(cmd *exec.Cmd) {
	words := make([]string, len(cmd.Args))
	for i, arg := range cmd.Args {
		words[i] = quote(arg)
	}
	s.echo(strings.Join(words, " "))
}

func quote(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789./_-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (s *stage) echo(line string) { s.out.print("   $ " + line + "\n") }

func (s *stage) tell(format string, args ...any) {
	s.out.print("\n" + fmt.Sprintf(format, args...) + "\n")
}

// margin indents what processes write, a whole line at a time.
type margin struct {
	mu      sync.Mutex
	to      io.Writer
	partial string
}

func (m *margin) print(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Fprint(m.to, text)
}

func (m *margin) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	text := m.partial + string(p)
	whole := strings.LastIndexByte(text, '\n') + 1
	for line := range strings.Lines(text[:whole]) {
		fmt.Fprint(m.to, "     "+line)
	}
	m.partial = text[whole:]
	return len(p), nil
}
