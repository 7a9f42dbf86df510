// Package rig runs a built harness as a user would, in a scratch project, with
// a cleared environment, a made-up key and a model server of its own.
//
// It needs no testing.T: tests, checks and benchmarks share it.
package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/harness/harness/internal/modeltest"
)

// nobody is the user that [Rig.Unprivileged] takes when we are root.
const nobody = 65534

// Build compiles harness into a folder, and returns the binary's path. The
// working directory must be inside the module.
func Build(dir string) (string, error) {
	bin := filepath.Join(dir, "harness")
	out, err := exec.Command("go", "build", "-o", bin, "github.com/harness/harness/cmd/harness").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build harness: %w\n%s", err, out)
	}
	return bin, os.Chmod(dir, 0o755)
}

// Rig is one scratch project. Change its fields before running anything.
type Rig struct {
	Bin     string
	Dir     string // holds all the rest, and is removed by Close
	Project string // its name has spaces and punctuation
	State   string // HARNESS_HOME
	Shared  string // outside the project, for commands to write to with --writable
	Env     []string
	Server  *modeltest.Server

	user *syscall.Credential
}

// New makes a rig whose default model is the server's, on the Anthropic API.
func New(bin string, config modeltest.Config) (*Rig, error) {
	readSources()
	dir, err := os.MkdirTemp("", "harness-rig-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	r := &Rig{
		Bin: bin, Dir: dir, Project: filepath.Join(dir, "my project, v2: (it's $new)"),
		State: filepath.Join(dir, "state"), Shared: filepath.Join(dir, "shared"),
	}
	home := filepath.Join(dir, "home")
	if err := errors.Join(os.Mkdir(r.Project, 0o755), os.Mkdir(r.Shared, 0o755), os.Mkdir(home, 0o755)); err != nil {
		return nil, err
	}
	if r.Server, err = modeltest.Start(config); err != nil {
		return nil, err
	}
	r.Env = append(r.Server.Env(),
		"PATH="+os.Getenv("PATH"), "HOME="+home, "HARNESS_HOME="+r.State, "HARNESS_MODEL="+modeltest.Anthropic.Model(),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	return r, nil
}

// Close ends the server and removes the scratch folder.
func (r *Rig) Close() {
	r.Server.Close()
	_ = Remove(r.Dir)
}

// Remove removes a folder that may hold forks.
func Remove(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // overlay work folders have no permissions
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Unprivileged hands the rig's files to a user who is not root, if we are, and
// runs later commands as that user.
func (r *Rig) Unprivileged() error {
	if os.Geteuid() != 0 {
		return nil
	}
	r.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	return filepath.WalkDir(r.Dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	})
}

// Write puts a file in the project.
func (r *Rig) Write(name, content string) error {
	path := filepath.Join(r.Project, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// Read returns a file of the project, or "" if there is none.
func (r *Rig) Read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.Project, name))
	return string(data)
}

// Commit makes the project a repository, with all its files in one commit.
func (r *Rig) Commit() error {
	return r.Shell("git init -q && git add -A && git -c gc.auto=0 -c maintenance.auto=false commit -q --allow-empty -m start").Err()
}

// Path returns the folder of the newest run.
func (r *Rig) Path() string { return strings.TrimSuffix(r.Run("path").Stdout, "\n") }
