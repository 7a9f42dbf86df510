package filetool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"
)

// Volumes is the directory in which an agent finds its children and its saved
// output. The owner serves those two entries, and any other is the project's own.
const Volumes = ".volumes"

// isVirtualEntry reports whether name is an entry of Volumes that the owner serves.
func isVirtualEntry(name string) bool { return name == "agents" || name == "output" }

const (
	maxPathBytes = 4096
	maxLinks     = 40
)

var errVolumeWrite = errors.New(".volumes/agents and .volumes/output are read-only; use send to instruct a child, and `fs merge` to take its files")

// VolumePath reports whether a path as the model wrote it is .volumes or lies
// under one of its virtual entries, and returns its name relative to .volumes.
func VolumePath(workspaceDir, project, name string) (string, bool) {
	if !path.IsAbs(name) {
		name = path.Join(workspaceDir, name)
	}
	for _, top := range []string{workspaceDir, project} {
		if rel, ok := below(path.Join(top, Volumes), path.Clean(name)); ok {
			entry, _, _ := strings.Cut(rel, "/")
			return rel, entry == "." || isVirtualEntry(entry)
		}
	}
	return "", false
}

// below returns name relative to dir, if it is dir or starts with it.
func below(dir, name string) (string, bool) {
	if name == dir {
		return ".", true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

type workspace struct {
	root    *os.Root
	dir     string // with links resolved
	project string // likewise; empty if it is not to be mapped
}

func openWorkspace(dir, project string) (workspace, error) {
	var ws workspace
	var err error
	if ws.dir, err = filepath.EvalSymlinks(dir); err == nil {
		ws.root, err = os.OpenRoot(ws.dir)
	}
	if err != nil {
		return ws, errors.New("the workspace cannot be opened: " + err.Error())
	}
	if project != "" {
		ws.project, err = follow("/", project, os.Readlink, func(step string) string { return step })
	}
	if err != nil {
		ws.root.Close()
	}
	return ws, err
}

// A place is where a path leads once every link is followed.
type place struct {
	abs    string
	rel    string // empty outside the workspace
	volume bool   // the path resolves through a virtual entry of .volumes
}

func (ws workspace) locate(name string) (place, error) {
	if err := checkPath(name); err != nil {
		return place{}, err
	}
	// A fork kept inside the project is reached by its own path unmapped.
	if rel, ok := below(ws.dir, name); ok {
		name = "./" + rel
	}
	var at place
	var err error
	volumes := path.Join(ws.dir, Volumes)
	at.abs, err = follow(ws.dir, name, os.Readlink, func(step string) string {
		if step == ws.project {
			return ws.dir
		}
		at.volume = at.volume || strings.EqualFold(path.Dir(step), volumes) && isVirtualEntry(strings.ToLower(path.Base(step)))
		return step
	})
	if rel, ok := below(ws.dir, at.abs); ok {
		at.rel = rel
	}
	return at, err
}

func checkPath(name string) error {
	switch {
	case name == "":
		return errors.New("the path is empty; give one relative to the working folder")
	case len(name) > maxPathBytes:
		return fmt.Errorf("a path has at most %d bytes", maxPathBytes)
	case strings.Contains(name, "\x00"):
		return errors.New("a path cannot hold a NUL byte")
	case name == "~" || strings.HasPrefix(name, "~/"):
		return errors.New("~ is not expanded; give an absolute path, or one relative to the working folder")
	case startsWithVariable(name):
		return errors.New("variables are not expanded; use bash, or start the path with ./ if that is a folder's own name")
	}
	return nil
}

// startsWithVariable reports whether a path begins like $TMPDIR/ or ${HOME}/.
func startsWithVariable(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return len(first) > 1 && first[0] == '$' && strings.Trim(first[1:], "{}_ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

// follow resolves name from the folder dir as the kernel would, except that it
// goes on past parts that do not exist and lets visit redirect each step. A
// step that readlink fails on is taken for no link; opening it finds the cause.
func follow(dir, name string, readlink func(string) (string, error), visit func(string) string) (string, error) {
	if path.IsAbs(name) {
		dir = "/"
	}
	for links := 0; name != ""; {
		var part string
		part, name, _ = strings.Cut(name, "/")
		step := visit(path.Join(dir, part))
		target, err := readlink(step)
		if err != nil {
			dir = step
			continue
		}
		if links++; links > maxLinks {
			return "", errors.New("its symbolic links form a loop")
		}
		if path.IsAbs(target) {
			dir = "/"
		}
		name = target + "/" + name
	}
	return dir, nil
}

// display spells a path for the model, in quotes if it would not read as one name.
func display(name string) string {
	if len(name) > maxPathBytes {
		name = clip(name, 100) + "…"
	}
	odd := func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, odd) {
		return strconv.Quote(name)
	}
	return name
}

// Confined returns the files under root. Like root.FS it follows no link out
// of root. Unlike it, it never waits for a FIFO to open.
func Confined(root *os.Root) fs.FS {
	return nonblocking{root.OpenFile, root.Stat, root.Lstat, root.Readlink}
}

// host returns every file that this process may read, by absolute path.
func host() fs.FS { return nonblocking{os.OpenFile, os.Stat, os.Lstat, os.Readlink} }

type nonblocking struct {
	open        func(string, int, fs.FileMode) (*os.File, error)
	stat, lstat func(string) (fs.FileInfo, error)
	readlink    func(string) (string, error)
}

func (n nonblocking) Open(name string) (fs.File, error) {
	f, err := n.open(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (n nonblocking) Stat(name string) (fs.FileInfo, error)  { return n.stat(name) }
func (n nonblocking) Lstat(name string) (fs.FileInfo, error) { return n.lstat(name) }
func (n nonblocking) ReadLink(name string) (string, error)   { return n.readlink(name) }
