package filetool_test

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/tool/filetool"
)

// An agent uses the tools as the owner does: through JSON, remembering what it saw.
type agent struct {
	t            *testing.T
	dir, project string
	known        filetool.Known
	secrets      *redact.Set
}

func newAgent(t *testing.T, files map[string]string) *agent {
	a := &agent{t: t, dir: filepath.Join(t.TempDir(), "my fork, 1: \"x\"")}
	must(t, os.Mkdir(a.dir, 0o755))
	for name, content := range files {
		a.put(name, content)
	}
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func overWire[T any](t *testing.T, sent T) (got T) {
	t.Helper()
	data, err := json.Marshal(sent)
	must(t, err)
	must(t, json.Unmarshal(data, &got))
	return got
}

func (a *agent) abs(name string) string { return filepath.Join(a.dir, name) }

func (a *agent) put(name, content string) {
	a.t.Helper()
	must(a.t, os.MkdirAll(filepath.Dir(a.abs(name)), 0o755))
	must(a.t, os.WriteFile(a.abs(name), []byte(content), 0o644))
}

func (a *agent) link(name, target string) {
	a.t.Helper()
	must(a.t, os.Symlink(target, a.abs(name)))
}

func (a *agent) holds(name, want string) {
	a.t.Helper()
	got, err := os.ReadFile(a.abs(name))
	must(a.t, err)
	if string(got) != want {
		a.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (a *agent) do(req filetool.Request) filetool.Response {
	a.t.Helper()
	req.Project, req.Known, req.Secrets = a.project, a.known.For(req.Op), a.secrets
	resp := overWire(a.t, filetool.Do(a.dir, overWire(a.t, req)))
	a.known.Learn(resp)
	return resp
}

func (a *agent) ok(req filetool.Request) filetool.Response {
	a.t.Helper()
	resp := a.do(req)
	if resp.Failed {
		a.t.Fatalf("failed: %s", resp.Text)
	}
	return resp
}

func (a *agent) says(req filetool.Request, want string) {
	a.t.Helper()
	if diff := cmp.Diff(want, a.ok(req).Text); diff != "" {
		a.t.Errorf("%s %s (-want +got):\n%s", req.Op, req.Path, diff)
	}
}

func (a *agent) refused(req filetool.Request, want string) filetool.Response {
	a.t.Helper()
	resp := a.do(req)
	if !resp.Failed || !strings.Contains(resp.Text, want) || len(resp.Written) > 0 {
		a.t.Errorf("%s %.80q: failed=%v, wrote %q, said %.400q; want a refusal with %q",
			req.Op, req.Path, resp.Failed, resp.Written, resp.Text, want)
	}
	return resp
}

func read(path string) filetool.Request { return filetool.Request{Op: filetool.Read, Path: path} }
func cat(path string) filetool.Request  { return filetool.Request{Op: filetool.Cat, Path: path} }
func ls(path string) filetool.Request   { return filetool.Request{Op: filetool.List, Path: path} }

func lines(path string, offset, limit int) filetool.Request {
	return filetool.Request{Op: filetool.Read, Path: path, Offset: offset, Limit: limit}
}

func write(path, content string) filetool.Request {
	return filetool.Request{Op: filetool.Write, Path: path, Content: content}
}

func edit(path, old, replacement string) filetool.Request {
	return filetool.Request{Op: filetool.Edit, Path: path, OldString: old, NewString: replacement}
}

func TestOddFilesAreRefusedByNameAndLeftAlone(t *testing.T) {
	files := map[string]string{"binary": "a\x00b", "le": "\xFF\xFEa\x00", "be": "\xFE\xFF\x00a", "dir/x": "a"}
	a := newAgent(t, files)
	must(t, syscall.Mkfifo(a.abs("fifo"), 0o644))
	a.link("loop", "loop")
	for path, want := range map[string]string{
		"binary": "binary file", "le": "UTF-16", "be": "UTF-16", "dir": "directory", ".": "directory", "fifo": "FIFO",
		"loop": "loop", "dir/x/y": "not a folder", "": "empty", "a\x00": "NUL", "~/x": "not expanded",
		strings.Repeat("x", 5000): "at most 4096",
	} {
		for _, req := range []filetool.Request{read(path), cat(path), write(path, "b"), edit(path, "a", "b")} {
			a.refused(req, want)
		}
	}
	a.refused(read("/dev/zero"), "device")
	a.refused(read("absent"), "no such file")
	a.refused(edit("absent", "a", "b"), "create the file with write")
	a.refused(write("new/", "b"), "directory")
	a.refused(filetool.Request{Op: "rm", Path: "binary"}, "no such operation")
	for name, content := range files {
		a.holds(name, content)
	}
}

func TestALostWorkspaceIsAnError(t *testing.T) {
	a := newAgent(t, nil)
	a.project = t.TempDir()
	must(t, os.Remove(a.dir))
	a.refused(write("f", "x"), "workspace cannot be opened")
}

func TestWritesNeverLeaveTheWorkspace(t *testing.T) {
	a := newAgent(t, map[string]string{"../outside": "kept\n"})
	a.link("out", "../outside")
	a.link("absolute", a.abs("../outside"))
	a.link("up", "..")
	a.link("dangling", "../new")
	for _, path := range []string{"../outside", a.abs("../outside"), "out", "absolute", "up/outside"} {
		if resp := a.ok(read(path)); resp.Text != "     1\tkept\n" || resp.Path != "" || resp.Version != "" {
			t.Errorf("read %s gave %+v", path, resp)
		}
		a.refused(write(path, "x"), "outside the workspace")
		a.refused(edit(path, "kept", "x"), "outside the workspace")
	}
	for _, path := range []string{"dangling", "absent/../../new", a.dir + "2/new", "up/../new"} {
		a.refused(write(path, "x"), "outside the workspace")
	}
	a.holds("../outside", "kept\n")
}

func TestTheProjectsPathLeadsIntoTheFork(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "fork\n", "../project/f": "parent\n"})
	a.project = a.abs("../alias")
	a.link("../alias", "project")
	a.link("link", a.abs("../project/f"))
	for _, path := range []string{a.project + "/f", a.abs("../project/f"), "../project/f", "link", a.abs("f")} {
		a.put("f", "fork\n")
		a.says(read(path), "     1\tfork\n")
		a.ok(write(path, "changed\n"))
		a.holds("f", "changed\n")
	}
	a.holds("../project/f", "parent\n")
}

func TestAForkInsideTheProjectIsReachedByItsOwnPath(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "fork\n"})
	dir, err := filepath.EvalSymlinks(a.dir)
	must(t, err)
	a.project = filepath.Dir(dir)
	a.says(cat(dir+"/f"), "fork\n")
	a.says(cat(a.project+"/f"), "fork\n")
}

func TestOnlyTheVirtualVolumesAreReadOnly(t *testing.T) {
	a := newAgent(t, map[string]string{".volumes/db/init.sql": "old\n", ".volumes/output/shadowed": ""})
	a.project = "/the/project"
	a.link("link", ".volumes/agents")
	for _, path := range []string{
		".volumes/agents", ".volumes/output/x", "./a/../.volumes/agents/x", ".VOLUMES/Output/x", a.abs(".volumes/agents/x"),
		"/the/project/.volumes/output/x", "link/x",
	} {
		a.refused(write(path, "x"), "are read-only")
	}
	a.ok(write("sub/.volumes/agents/x", "only the top one is special"))
	a.says(read(".volumes/db/init.sql"), "     1\told\n")
	a.ok(edit(".volumes/db/init.sql", "old", "new"))
	a.ok(write(".volumes/agents.txt", "x"))
	a.holds(".volumes/db/init.sql", "new\n")
	a.says(ls(".volumes"), "agents/\noutput/\nagents.txt\ndb/\n")
}

func TestVolumePath(t *testing.T) {
	for path, want := range map[string]string{
		".volumes": ".", "./.volumes/agents/a/": "agents/a", "/fork/.volumes/output": "output",
		"/project/.volumes/output/x": "output/x", ".volumes/db": "", ".volumes/outputs": "", ".volumes/agents/../db": "",
		".volumes/../x": "", ".volumes2": "", "sub/.volumes/x": "", "/other/.volumes/x": "", "": "",
	} {
		if got, ok := filetool.VolumePath("/fork", "/project", path); ok != (want != "") || ok && got != want {
			t.Errorf("VolumePath(%q) = %q, %v; want %q", path, got, ok, want)
		}
	}
}

func TestViewSaysWhatDoSays(t *testing.T) {
	a := newAgent(t, map[string]string{"d/f": "one\ntwo\n"})
	fsys := fstest.MapFS{"d/f": {Data: []byte("one\ntwo\n")}}
	for _, req := range []filetool.Request{lines("d/f", 1, 1), cat("d/f"), ls("d"), ls("."), read("d"), read("absent")} {
		want, got := a.do(req), filetool.View(fsys, req.Path, req)
		if got.Text != want.Text || got.Failed != want.Failed || got.Version != "" {
			t.Errorf("%s %s: View gave %+v, Do gave %+v", req.Op, req.Path, got, want)
		}
	}
	if resp := filetool.View(fsys, "d/f", write("d/f", "x")); !resp.Failed {
		t.Errorf("View took a write: %s", resp.Text)
	}
}

func TestConfinedNeitherLeavesNorWaits(t *testing.T) {
	a := newAgent(t, map[string]string{"../outside": "secret"})
	a.link("out", "../outside")
	must(t, syscall.Mkfifo(a.abs("fifo"), 0o644))
	root, err := os.OpenRoot(a.dir)
	must(t, err)
	defer root.Close()
	if resp := filetool.View(filetool.Confined(root), "out", read("out")); !resp.Failed {
		t.Errorf("read through a link out of the root: %s", resp.Text)
	}
	f, err := filetool.Confined(root).Open("fifo")
	must(t, err)
	f.Close()
}
