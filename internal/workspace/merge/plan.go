package merge

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"strconv"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/lines"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Request is a set of changes to bring into a folder.
type Request struct {
	Changes []snapshot.Change // from the common base to Theirs
	// Directories are those of Theirs to create even if they stay empty, parents first.
	Directories []string
	Theirs      snapshot.Snapshot
	Labels      lines.Labels
	Markers     bool // write conflicts into the files instead of refusing
	Force       bool // take their version of each path, whatever is here
}

type planner struct {
	Request
	files     map[string]snapshot.Entry // the outcome so far
	taken     func(path string) bool
	asides    map[string]string // where their version of each obstacle goes
	conflicts []Conflict
}

// Plan merges the changes with what was observed, and returns what the same
// paths should become. taken says whether the folder has some other path.
func (r Request) Plan(before *snapshot.Layer, taken func(path string) bool) (*snapshot.Layer, []Conflict, error) {
	p := planner{Request: r, files: before.Entries(), taken: taken, asides: map[string]string{}}
	// Deletions go first: they make room for a folder where a file was.
	for _, deletions := range []bool{true, false} {
		for _, c := range r.Changes {
			if c.New.Exists() == deletions {
				continue
			}
			if err := p.change(c); err != nil {
				return nil, nil, fmt.Errorf("merge %v: %w", Path(c.Path), err)
			}
		}
	}
	p.prune()
	for _, dir := range r.Directories {
		if parent, _ := dirfd.Split(dir); !p.files[dir].Exists() && (parent == "" || p.files[parent].IsDir()) {
			p.add(dir, r.Theirs.Lookup(dir))
		}
	}
	return snapshot.NewLayer(p.files), p.conflicts, nil
}

func (p *planner) change(c snapshot.Change) error {
	ours := snapshot.File{Path: c.Path, Entry: p.files[c.Path]}
	if ours.IsDir() {
		ours.Entry = snapshot.Entry{}
	}
	if err := c.Before().Kept(); errors.Is(err, snapshot.ErrNotKept) {
		c.Old = snapshot.Entry{}
	} else if err != nil {
		return err
	}
	if done, err := snapshot.Same(ours, c.After()); done || err != nil {
		return err
	}
	untouched, err := snapshot.Same(ours, c.Before())
	switch {
	case err != nil:
		return err
	case untouched || p.Force && !ours.Is(snapshot.Hollow):
		p.put(c)
	case !c.New.Exists():
		p.conflict(c.Path, DeletedThere, "")
	case !ours.Exists():
		p.conflict(c.Path, DeletedHere, "")
		p.put(c)
	case !ours.IsFile() || !c.New.IsFile():
		p.aside(c, c.Path, NotText)
	default:
		return p.both(c, ours)
	}
	return nil
}

// both merges a regular file that each side has changed.
func (p *planner) both(c snapshot.Change, ours snapshot.File) error {
	if !c.Old.IsFile() {
		c.Old = snapshot.Entry{Mode: ours.Mode}
	}
	flipped := c.Old.Mode ^ c.New.Mode
	keep := func(e snapshot.Entry) {
		e.Mode = ours.Mode&^flipped | c.New.Mode&flipped
		p.files[c.Path] = e
	}
	for _, rule := range []struct{ a, b, result snapshot.File }{
		{c.Before(), c.After(), ours}, {ours, c.After(), ours}, {c.Before(), ours, c.After()},
	} {
		if same, err := snapshot.SameContent(rule.a, rule.b); same || err != nil {
			keep(rule.result.Entry)
			return err
		}
	}
	var texts [3]string
	for i, f := range []snapshot.File{c.Before(), ours, c.After()} {
		if f.Size > lines.MaxSize {
			p.aside(c, c.Path, TooBig)
			return nil
		}
		var err error
		if texts[i], err = f.ReadAll(); err != nil || lines.Binary(texts[i]) {
			p.aside(c, c.Path, NotText)
			return err
		}
	}
	text, clean := lines.Merge(texts[0], texts[1], texts[2], p.Labels)
	if keep(ours.WithText(text)); !clean {
		p.conflict(c.Path, SameLines, "")
	}
	return nil
}

func (p *planner) conflict(path string, reason Reason, aside string) {
	if !p.Markers {
		aside = ""
	}
	if n := len(p.conflicts); n > 0 && p.conflicts[n-1].Path == Path(path) {
		p.conflicts = p.conflicts[:n-1]
	}
	p.conflicts = append(p.conflicts, Conflict{Path(path), reason, Path(aside)})
}

// put takes their version of a path.
func (p *planner) put(c snapshot.Change) {
	if !c.New.Exists() {
		delete(p.files, c.Path)
		return
	}
	for dir := range parents(c.Path) {
		if p.files[dir].IsLeaf() {
			p.aside(c, dir, InTheWay)
			return
		}
	}
	if p.files[c.Path].IsDir() && !p.vacate(c.Path) {
		p.aside(c, c.Path, InTheWay)
		return
	}
	p.add(c.Path, c.New)
}

func (p *planner) add(path string, e snapshot.Entry) {
	e = e.WithoutFlags()
	p.files[path] = e
	for dir := range parents(path) {
		if p.files[dir].Exists() {
			break
		}
		folder := snapshot.Entry{Name: dir, Mode: fs.ModeDir | 0o755}
		if theirs := p.Theirs.Lookup(dir); theirs.IsDir() {
			folder.Mode = theirs.Mode
		}
		p.files[dir] = folder
	}
}

// vacate removes a folder if it holds only folders.
func (p *planner) vacate(dir string) bool {
	for path, e := range p.files {
		if e.IsLeaf() && strings.HasPrefix(path, dir+"/") {
			return false
		}
	}
	maps.DeleteFunc(p.files, func(path string, _ snapshot.Entry) bool { return strings.HasPrefix(path+"/", dir+"/") })
	return true
}

// aside keeps ours, and puts their version beside the part of its path that
// is taken.
func (p *planner) aside(c snapshot.Change, obstacle string, reason Reason) {
	for n := 1; p.asides[obstacle] == ""; n++ {
		name := beside(obstacle, p.Labels.Theirs, n)
		if !p.taken(name) && !p.files[name].Exists() && !p.Theirs.Lookup(name).Exists() {
			p.asides[obstacle] = name
		}
	}
	name := p.asides[obstacle] + strings.TrimPrefix(c.Path, obstacle)
	p.add(name, c.After().Portable())
	p.conflict(c.Path, reason, name)
}

// maxName is the most bytes that common filesystems allow in a name.
const maxName = 255

// beside returns the nth choice of a path for another version of a file:
// PATH~label, PATH~label.2 and so on. A long name is cut to fit.
func beside(path, label string, n int) string {
	suffix := "~" + label
	if n > 1 {
		suffix += "." + strconv.Itoa(n)
	}
	dir, name := dirfd.Split(path)
	if room := maxName - len(suffix); len(name) > room {
		name = strings.ToValidUTF8(name[:room], "")
	}
	return dirfd.Join(dir, name+suffix)
}

// prune drops the folders that they removed, unless something is left in them.
func (p *planner) prune() {
	used := map[string]bool{}
	for path, e := range p.files {
		for dir := range parents(path) {
			if used[dir] || !e.IsLeaf() {
				break
			}
			used[dir] = true
		}
	}
	for _, c := range p.Changes {
		for dir := range parents(c.Path) {
			if c.New.Exists() || used[dir] {
				break
			}
			if used[dir] = true; p.files[dir].IsDir() && !p.Theirs.Lookup(dir).IsDir() {
				delete(p.files, dir)
			}
		}
	}
}

// parents yields the folders on the way to a path, the nearest first.
func parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir, _ := dirfd.Split(path); dir != "" && yield(dir); {
			dir, _ = dirfd.Split(dir)
		}
	}
}
