package workspace_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/workspace"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	_ = flag.Set("rapid.seed", "1") // the command line can still override these
	_ = flag.Set("rapid.checks", "60")
	os.Exit(m.Run())
}

var support = sync.OnceValues(func() (sandbox.Support, error) {
	state, err := os.MkdirTemp("", "probe")
	if err != nil {
		return sandbox.Support{}, err
	}
	defer func() { _ = os.RemoveAll(state) }()
	return sandbox.Probe(context.Background(), state)
})

// scene is a project and one run on it, whose agents work in real sandboxes.
type scene struct {
	testing.TB
	*workspace.Store
	cfg      workspace.Config
	home     string
	gitCalls atomic.Int64 // but for listings of refs

	mu      sync.Mutex
	helpers map[string]*sandbox.Helper
	notices []string
}

func (s *scene) notify(_, message string, isProgress bool) {
	if isProgress {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices = append(s.notices, message)
}

// takeNotices returns what the user has been told since the last call.
func (s *scene) takeNotices() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := strings.Join(s.notices, "\n")
	s.notices = nil
	return text
}

// eachKind runs one test of the conformance suite on both kinds of fork.
func eachKind(t *testing.T, test func(s *scene)) {
	t.Parallel()
	for _, kind := range []workspace.Kind{workspace.Overlay, workspace.Copy} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(newScene(t, kind))
		})
	}
}

func newScene(t testing.TB, kind workspace.Kind) *scene {
	if s, err := support(); err != nil {
		t.Fatal(err)
	} else if kind == workspace.Overlay && !s.Overlay {
		t.Skip("this machine cannot mount an overlay")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	s := &scene{TB: t, home: home, helpers: map[string]*sandbox.Helper{}}
	s.must(err)
	s.cfg = workspace.Config{
		Project: filepath.Join(home, "my project, v2: 'new'"), Kind: kind, Git: s.git, View: s.view, Notify: s.notify,
		Shared: filepath.Join(home, "state", "shared"), Dir: filepath.Join(home, "state", "run"),
	}
	s.must(os.Mkdir(s.cfg.Project, 0o755))
	s.must(os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitConfig), 0o644))
	s.reopen()
	t.Cleanup(func() {
		s.Close(context.Background())
		s.closeHelpers()
		_ = exec.Command("chmod", "-R", "u+rwX", home).Run() // the removal that follows reports what is left
	})
	return s
}

const gitConfig = `[user]
name = T
email = t@example.invalid
[init]
defaultBranch = main
templateDir =
[protocol "file"]
allow = always
[gc]
auto = 0
[maintenance]
auto = false
`

// reopen stands for a new owner of the run, with whatever cfg now says.
func (s *scene) reopen() {
	if s.Store != nil {
		s.Close(context.Background())
	}
	s.Store = workspace.Open(s.cfg)
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) environ() []string {
	return []string{"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1"}
}

func (s *scene) helper(ctx context.Context, agent string) (*sandbox.Helper, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.helpers[agent]; h != nil {
		return h, nil
	}
	p, err := s.Place(agent)
	if err != nil {
		return nil, err
	}
	level, _ := support()
	state := filepath.Dir(s.cfg.Dir)
	c := sandbox.Config{
		Level: level.Level, Project: s.cfg.Project, Dir: p.Dir, Root: agent == workspace.Root, State: state,
		TmpDir: filepath.Join(state, "tmp", agent), Folder: filepath.Join(state, "helper", agent), Environ: s.environ(),
	}
	if p.Upper != "" {
		c.Overlay = &sandbox.Overlay{Lower: p.Lower, Upper: p.Upper, Work: p.Work}
	}
	h, err := sandbox.Start(ctx, c)
	if err == nil {
		s.helpers[agent] = h
	}
	return h, err
}

func (s *scene) closeHelpers() {
	for agent, h := range s.helpers {
		s.must(h.Close(context.Background()))
		delete(s.helpers, agent)
	}
}

func (s *scene) git(ctx context.Context, agent string, stdin []byte, args ...string) (workspace.GitResult, error) {
	if !slices.Contains(args, "for-each-ref") {
		s.gitCalls.Add(1)
	}
	h, err := s.helper(ctx, agent)
	if err != nil {
		return workspace.GitResult{}, err
	}
	out, err := h.Output(ctx, sandbox.Process{Argv: append([]string{"git"}, args...)}, stdin)
	return workspace.GitResult{Stdout: out.Stdout, Stderr: []byte(out.Stderr), Exit: out.Status}, err
}

func (s *scene) view(ctx context.Context, agent string) (string, func(), error) {
	h, err := s.helper(ctx, agent)
	if err != nil {
		return "", nil, err
	}
	return h.View(), func() {}, nil
}

// user runs a script in the project, outside any sandbox.
func (s *scene) user(script string) string {
	s.Helper()
	return s.userIn(s.cfg.Project, script, nil)
}

func (s *scene) userIn(dir, script string, stdin []byte) string {
	s.Helper()
	cmd := exec.Command("bash", "-ec", "umask 022\n"+script)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, s.environ(), bytes.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s\n%v:\n%s", script, err, out)
	}
	return string(out)
}

// as runs a script in an agent's sandbox.
func (s *scene) as(agent, script string) string {
	s.Helper()
	h, err := s.helper(s.Context(), agent)
	s.must(err)
	out, err := h.Output(s.Context(), sandbox.Process{Argv: []string{"bash", "-ec", "umask 022\n" + script}}, nil)
	if err != nil || !out.OK() {
		s.Fatalf("%s\n%+v, %v:\n%s%s", script, out.Exit, err, out.Stdout, out.Stderr)
	}
	return string(out.Stdout)
}

// repo runs a script in the project, and commits what it made.
func (s *scene) repo(script string) {
	s.Helper()
	s.user("git init -q\n" + script + "\ngit add -A; git commit -qm first")
}

func (s *scene) spawn(children ...string) {
	s.Helper()
	s.must(s.Fork(s.Context(), workspace.Parent(children[0]), rand.Text(), children))
}

// work gives a child a turn: it runs a script, and settles.
func (s *scene) work(child, script string) {
	s.Helper()
	s.as(child, script)
	s.must(s.helpers[child].Close(s.Context()))
	delete(s.helpers, child)
	s.must(s.Seal(s.Context(), child))
}

func (s *scene) report(r workspace.Report, err error) workspace.Report {
	s.Helper()
	s.must(err)
	return r
}

func (s *scene) merge(child string) workspace.Report {
	s.Helper()
	return s.report(s.Merge(s.Context(), rand.Text(), child, workspace.MergeOptions{}))
}

func (s *scene) mergeWithMarkers(child string) workspace.Report {
	s.Helper()
	return s.report(s.Merge(s.Context(), rand.Text(), child, workspace.MergeOptions{Markers: true}))
}

func (s *scene) changes(agent string) workspace.Report {
	s.Helper()
	return s.report(s.Diff(s.Context(), agent, nil))
}

func (s *scene) cost(do func()) budgets.Ledger {
	before := s.Work()
	do()
	after := s.Work()
	return after.Since(before)
}

func (s *scene) equal[T any](got, want T) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("(-want +got):\n%s", diff)
	}
}

func (s *scene) contains(got, want string) {
	s.Helper()
	if !strings.Contains(got, want) {
		s.Errorf("got %q, want %q in it", got, want)
	}
}

type paths = []workspace.Path

// tree describes every file and link outside .git.
func (s *scene) tree(files fs.FS) map[string]string {
	s.Helper()
	found := map[string]string{}
	s.must(fs.WalkDir(files, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.Name() == ".git" && d.IsDir():
			return fs.SkipDir
		case d.Name() == ".git" || d.IsDir():
			return nil
		case d.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(files, path)
			found[path] = "-> " + target
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(files, path)
		found[path] = fmt.Sprintf("%o %s", info.Mode(), data)
		return err
	}))
	return found
}

func (s *scene) project() map[string]string {
	s.Helper()
	return s.tree(os.DirFS(s.cfg.Project))
}

func (s *scene) fork(child string) map[string]string {
	s.Helper()
	files, err := s.Files(child)
	s.must(err)
	return s.tree(files)
}
