package sandbox

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	// ownerVariable makes the test binary an owner that another test can kill.
	ownerVariable = "SANDBOX_TEST_OWNER"
	// proberVariable makes it probe a folder and print what it finds.
	proberVariable = "SANDBOX_TEST_PROBE"
)

type ownerOrders struct {
	Config Config
	Script string
}

func TestMain(m *testing.M) {
	Main()
	if orders := os.Getenv(ownerVariable); orders != "" {
		fmt.Fprintln(os.Stderr, actAsOwner(orders))
		os.Exit(1)
	}
	if state := os.Getenv(proberVariable); state != "" {
		s, err := Probe(context.Background(), state)
		fmt.Println(s, len(s.Failures))
		fmt.Fprintln(os.Stderr, s.Failures, err)
		return
	}
	os.Exit(m.Run())
}

func actAsOwner(text string) error {
	var orders ownerOrders
	if err := json.Unmarshal([]byte(text), &orders); err != nil {
		return err
	}
	h, err := Start(context.Background(), orders.Config)
	if err != nil {
		return err
	}
	_, err = h.Exec(context.Background(), Process{Argv: []string{"bash", "-c", orders.Script}}, nil, os.Stdout, os.Stderr)
	return err
}

// kind is a sandbox level with a kind of workspace.
type kind struct {
	level Level
	fork  string // "root", "copy" or "overlay"
}

var (
	overlayFork = kind{Namespaces, "overlay"}
	roots       = []kind{{Namespaces, "root"}, {Landlock, "root"}, {Seatbelt, "root"}}
	forks       = []kind{overlayFork, {Namespaces, "copy"}, {Landlock, "copy"}, {Seatbelt, "copy"}}
	confined    = append(roots[:3:3], forks...)
	// trackers has each way of finding processes once.
	trackers = []kind{overlayFork, {Landlock, "root"}, {Seatbelt, "root"}, {None, "root"}}
)

// available tries each sandbox once.
var available = sync.OnceValue(func() map[Level]map[bool]bool {
	works := map[Level]map[bool]bool{None: {false: true}}
	for _, s := range candidates() {
		state, err := os.MkdirTemp("", "probe")
		if err != nil {
			panic(err)
		}
		scratch, err := probeFolder(state)
		if err != nil {
			panic(err)
		}
		h, err := try(context.Background(), s, scratch)
		if works[s.Level] == nil {
			works[s.Level] = map[bool]bool{}
		}
		works[s.Level][s.Overlay] = err == nil && h.Close(context.Background()) == nil
		_ = os.RemoveAll(state)
	}
	return works
})

// scene is a scratch home folder with a project and a state folder in it.
type scene struct {
	*testing.T
	Config
	home string
	// files is where the workspace's first files go.
	files string
}

func each(t *testing.T, kinds []kind, test func(s *scene)) {
	t.Parallel()
	for _, k := range kinds {
		if _, thisSystem := available()[k.level]; thisSystem {
			t.Run(fmt.Sprint(k.level, "-", k.fork), func(t *testing.T) {
				t.Parallel()
				test(newScene(t, k))
			})
		}
	}
}

func newScene(t *testing.T, k kind) *scene {
	return newSceneNamed(t, k, "a b,c:d\\e'\"\n=é")
}

func newSceneNamed(t *testing.T, k kind, name string) *scene {
	if !available()[k.level][k.fork == "overlay"] {
		t.Skipf("this machine has no %s sandbox for a %s workspace", k.level, k.fork)
	}
	top, err := os.MkdirTemp("", "s") // short, for the sake of sockets
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(top)) })
	top, err = filepath.EvalSymlinks(top)
	must(t, err)
	s := &scene{T: t, home: filepath.Join(top, "home")}
	state := filepath.Join(s.home, "state", name)
	s.Config = Config{
		Level: k.level, Root: k.fork == "root", Project: filepath.Join(s.home, "project "+name),
		State: state, TmpDir: filepath.Join(state, "tmp"), Folder: filepath.Join(state, "private"),
		Environ: []string{"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1"},
	}
	t.Cleanup(func() { _ = os.Remove(tmpDirLinks(s.Folder)[0]) }) // a killed helper leaves it
	s.files = s.Project
	switch k.fork {
	case "copy":
		s.Dir = filepath.Join(state, "fork")
		s.files = s.Dir
	case "overlay":
		s.files = filepath.Join(state, "lower")
		s.Overlay = &Overlay{Lower: []string{s.files}, Upper: filepath.Join(state, "upper"), Work: filepath.Join(state, "work")}
		must(t, os.MkdirAll(s.Overlay.Upper, 0o700))
	}
	for _, dir := range []string{s.Project, s.files, state} {
		must(t, os.MkdirAll(dir, 0o700))
	}
	s.put(s.home, ".gitconfig", "[user]\nname = T\nemail = t@example.invalid\n")
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *scene) put(dir, name, content string) string {
	s.Helper()
	path := filepath.Join(dir, name)
	must(s, os.MkdirAll(filepath.Dir(path), 0o700))
	must(s, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (s *scene) holds(path, want string) {
	s.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		s.Errorf("%q holds %q (%v), want %q", path, got, err, want)
	}
}

func (s *scene) start() *Helper {
	s.Helper()
	h, err := Start(s.Context(), s.Config)
	must(s, err)
	s.Cleanup(func() { must(s, h.Close(context.Background())) })
	return h
}

func (s *scene) run(h *Helper, script string) Result {
	s.Helper()
	r, err := h.Run(s.Context(), Command{Script: script})
	must(s, err)
	return r
}

// ok runs a script that must succeed, and returns its output.
func (s *scene) ok(h *Helper, script string) string {
	s.Helper()
	r := s.run(h, "set -e\n"+script)
	if !r.OK() {
		s.Fatalf("%s\nended with %+v:\n%s", script, r.Exit, r.Output.Text())
	}
	return r.Output.Text()
}

func (s *scene) prints(h *Helper, script, want string) {
	s.Helper()
	if got := s.ok(h, script); got != want {
		s.Errorf("%s\nprinted %q, want %q", script, got, want)
	}
}

// denied runs a script that must fail, with a hint that holds the given text.
func (s *scene) denied(h *Helper, script, hint string) {
	s.Helper()
	if r := s.run(h, script); r.OK() || r.Status == 127 || !strings.Contains(r.Hint, hint) {
		s.Errorf("%s\nended with %+v and the hint %q, want a denial and %q:\n%s", script, r.Exit, r.Hint, hint, r.Output.Text())
	}
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// tether is a pipe that a script's processes write to. It ends when they have
// all ended, which a test can see without knowing their pids.
type tether struct{ r, w *os.File }

func newTether(t testing.TB) tether {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return tether{r, w}
}

// await returns when the script has written n more bytes.
func (p tether) await(t testing.TB, n int) {
	t.Helper()
	_, err := io.ReadFull(p.r, make([]byte, n))
	must(t, err)
	p.w.Close()
}

// rest returns what is still written, once every writer has ended.
func (p tether) rest(t testing.TB) string {
	t.Helper()
	text, err := io.ReadAll(p.r)
	must(t, err)
	return string(text)
}
