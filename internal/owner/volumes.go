package owner

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// volumePath reports whether the owner serves a request's path, and gives its
// name in .volumes. The helper lists a .volumes that the workspace itself has.
func (d *desk) volumePath(req filetool.Request) (string, bool) {
	if !strings.Contains(req.Path, filetool.Volumes) {
		return "", false
	}
	place, _ := d.owner.workspaces().Place(string(d.id))
	name, isVirtual := filetool.VolumePath(place.Dir, req.Project, req.Path)
	return name, isVirtual && (name != "." || !d.hasVolumesEntry())
}

// hasVolumesEntry reports whether the agent's workspace has its own .volumes.
func (d *desk) hasVolumesEntry() bool {
	files := os.DirFS(d.owner.config.Run.Project.Path)
	var err error
	if d.id != core.Root {
		files, err = d.owner.workspaces().Files(string(d.id))
	}
	if err == nil {
		_, err = fs.Stat(files, filetool.Volumes)
	}
	return err == nil
}

// viewVolume serves .volumes: the agent's saved output, and its own children.
func (d *desk) viewVolume(name string, req filetool.Request) filetool.Response {
	d.owner.views.Complete()
	parts := strings.Split(name, "/")
	switch {
	case name == ".":
		return folderListing(req, "agents/", "output/")
	case parts[0] == "output":
		dir := filepath.Join(d.owner.config.Run.Helper(d.id), "output")
		_ = os.MkdirAll(dir, 0o700)
		return viewFolder(dir, parts[1:], req)
	case len(parts) == 1:
		return folderListing(req, d.childFolders()...)
	}
	child := d.child(parts[1])
	if child == nil {
		return unserved(req, errors.New("you have no such child; list them with: fs ls .volumes/agents"))
	}
	if len(parts) > 2 && parts[2] == "files" {
		files, err := d.owner.workspaces().Files(string(child.id))
		if err != nil {
			return unserved(req, err)
		}
		return filetool.View(d.owner.filterFiles(child.id, files), path.Join(append([]string{"."}, parts[3:]...)...), req)
	}
	dir := d.owner.config.Run.Agent(child.id)
	if len(parts) == 4 && parts[2] == volume.ResultsDir && req.Op == filetool.Read {
		if text, long := unfoldResult(filepath.Join(dir, parts[2], parts[3])); long {
			return filetool.View(fstest.MapFS{parts[3]: {Data: text}}, parts[3], req)
		}
	}
	resp := viewFolder(dir, parts[2:], req)
	if len(parts) == 2 && !resp.Failed {
		resp.Text = strings.TrimSuffix(resp.Text, "\n") + "\nfiles/\n"
	}
	return resp
}

// unfoldResult lays out a result that is too long for read to show as one line
// of JSON: its other fields, and then the lines of its text.
func unfoldResult(file string) (text []byte, long bool) {
	var r wire.Result
	data, err := os.ReadFile(file)
	if err != nil || len(data) <= filetool.MaxLineBytes || json.Unmarshal(data, &r) != nil {
		return nil, false
	}
	return fmt.Appendf(nil, "[Turn %d of %s: %s. Error: %q. Its text follows.]\n%s", r.Turn, r.Agent, r.Outcome, r.Error, r.Text), true
}

func (d *desk) childFolders() []string {
	var names []string
	for _, other := range d.owner.desks.all() {
		if parent, name := other.id.Split(); parent == d.id {
			names = append(names, name+"/")
		}
	}
	slices.Sort(names)
	return names
}

func viewFolder(dir string, parts []string, req filetool.Request) filetool.Response {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return unserved(req, fs.ErrNotExist)
	}
	defer root.Close()
	return filetool.View(filetool.Confined(root), path.Join(append([]string{"."}, parts...)...), req)
}

func folderListing(req filetool.Request, names ...string) filetool.Response {
	switch {
	case req.Op != filetool.List:
		return unserved(req, errors.New("it is a folder; list it with fs ls"))
	case len(names) == 0:
		return filetool.Response{Text: "(empty)"}
	}
	if err := filetool.ListAllowance().Check(int64(len(names))); err != nil {
		return unserved(req, err)
	}
	return filetool.Response{Text: strings.Join(names, "\n")}
}

func unserved(req filetool.Request, cause error) filetool.Response {
	return filetool.Response{Text: storable(string(req.Op) + " " + req.Path + ": " + cause.Error()), Failed: true}
}
