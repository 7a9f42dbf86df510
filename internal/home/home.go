// Package home knows where state is kept. Nothing of ours is written into a project.
//
//	$HARNESS_HOME/index/  links to state directories, by a project's identity and path
//	$HARNESS_HOME/projects/KEY/
//	    path          where the project was last seen
//	    identity.json which directory it is, wherever it moves
//	    queue         a lock: see [Project.Queue]
//	    shared/       snapshots that its runs share
//	    runs/ID/      one run: see [Run]
package home

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/core"
)

// Dir returns the state folder, as an absolute path.
func Dir(getenv func(string) string) (string, error) {
	switch {
	case getenv("HARNESS_HOME") != "":
		return filepath.Abs(getenv("HARNESS_HOME"))
	case filepath.IsAbs(getenv("XDG_STATE_HOME")):
		return filepath.Join(getenv("XDG_STATE_HOME"), "harness"), nil
	case getenv("HOME") != "":
		return filepath.Abs(filepath.Join(getenv("HOME"), ".local", "state", "harness"))
	default:
		return "", errors.New("there is nowhere to keep state: set HARNESS_HOME or HOME")
	}
}

// Project is a folder that agents work on.
type Project struct {
	Path string // absolute, with no links
	Home string // the state folder
	Key  string // the name of its state directory; if empty, derived from Path
}

// NewProject returns the project in a folder.
func NewProject(home, folder string) (Project, error) {
	path, err := filepath.Abs(folder)
	if err == nil {
		path, err = filepath.EvalSymlinks(path + "/") // the slash refuses a file
	}
	if err != nil {
		return Project{}, fmt.Errorf("find the project's folder: %w", err)
	}
	return Project{Path: path, Home: home}.findState(), nil
}

// Enclosing returns the nearest project with runs, from p upwards, so that
// commands work in a subfolder. It does not look past the top of a repository,
// and is p itself if there is none.
func (p Project) Enclosing() Project {
	for at := p; ; at = (Project{Path: filepath.Dir(at.Path), Home: p.Home}).findState() {
		// A run that never began leaves an empty folder.
		if runs, err := os.ReadDir(at.RunsDir()); len(runs) > 0 || errors.Is(err, fs.ErrPermission) {
			return at
		}
		if _, err := os.Lstat(filepath.Join(at.Path, ".git")); err == nil || at.Path == filepath.Dir(at.Path) {
			return p
		}
	}
}

// Dir is the folder that holds the project's state.
func (p Project) Dir() string {
	if p.Key == "" {
		p.Key = p.derivePathKey()
	}
	return filepath.Join(p.Home, "projects", p.Key)
}

// derivePathKey returns the key of the first project that has state at p.Path.
func (p Project) derivePathKey() string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(filepath.Base(p.Path)))
	sum := sha256.Sum256([]byte(p.Path))
	return fmt.Sprintf("%.24s-%x", name, sum[:8])
}

// RunsDir is the directory that holds the project's runs.
func (p Project) RunsDir() string { return filepath.Join(p.Dir(), "runs") }

// Queue waits for any other process that is making the project's first run, so
// that commands started together join one run. Where the state folder cannot be
// written it returns at once, and making the run says why.
func (p Project) Queue() (leave func()) {
	lock := flock.New(filepath.Join(p.Dir(), "queue"))
	if p.Register() == nil {
		_ = lock.Lock()
	}
	return func() { _ = lock.Close() }
}

// Shared is the folder of the snapshots that the project's runs share.
func (p Project) Shared() string { return filepath.Join(p.Dir(), "shared") }

// Projects lists the projects that have state, also those whose directory is
// gone. Path is where each was last seen, and is empty if that record is lost.
func Projects(home string) ([]Project, error) {
	entries, err := os.ReadDir(filepath.Join(home, "projects"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Project
	for _, e := range entries {
		if p := (Project{Home: home, Key: e.Name()}); e.IsDir() {
			p.Path = p.readRecordedPath()
			all = append(all, p)
		}
	}
	return all, err
}

// Run returns the run with a name, which need not exist.
func (p Project) Run(id string) (Run, error) {
	if err := core.CheckName("_" + strings.ReplaceAll(id, ".", "_")); err != nil || id == "" || id[0] == '.' || id[0] == '-' {
		return Run{}, fmt.Errorf("%.64q is not a valid name for a run: use up to %d letters, digits, _, . and -, starting with a letter or digit", id, core.MaxName-1)
	}
	return Run{Project: p, ID: id}, nil
}

// NewRun names a run that does not exist yet.
func (p Project) NewRun() Run {
	return Run{Project: p, ID: time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])}
}

// Runs lists the project's runs, newest first.
func (p Project) Runs() ([]Run, error) {
	entries, err := os.ReadDir(p.RunsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the runs: %w", err)
	}
	var runs []Run
	created := map[string]time.Time{}
	for _, e := range entries {
		if r := (Run{Project: p, ID: e.Name()}); e.IsDir() && r.Exists() {
			runs, created[r.ID] = append(runs, r), r.Created()
		}
	}
	slices.Reverse(runs)
	slices.SortStableFunc(runs, func(a, b Run) int { return created[b.ID].Compare(created[a.ID]) })
	return runs, nil
}
