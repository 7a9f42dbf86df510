package workspace_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/harness/harness/internal/workspace"
)

// BenchmarkGoTree times each job once on a copy of the Go distribution's src,
// with syncs and the sandbox on. A fork is timed until its first command ends.
func BenchmarkGoTree(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	s := newScene(b, workspace.Overlay)
	s.userIn(s.cfg.Project, `cp -R "$(cat)/src/." .; chmod -R u+w .; echo node_modules > .gitignore`, []byte(strings.TrimSpace(string(goroot))))
	s.repo("")
	s.user("git gc -q")
	for _, setting := range []string{"plain", "node_modules"} {
		for i := 0; setting == "node_modules" && i < 50_000; i++ {
			dir := filepath.Join(s.cfg.Project, "node_modules", fmt.Sprint(i/20))
			s.must(os.MkdirAll(dir, 0o755))
			s.must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i%20)), make([]byte, 2000), 0o644))
		}
		for _, kind := range []workspace.Kind{workspace.Overlay, workspace.Copy} {
			name := setting + "-" + string(kind)
			s.closeHelpers()
			s.cfg.Kind, s.cfg.Shared, s.cfg.Dir = kind, filepath.Join(s.home, "state", name+"-shared"), filepath.Join(s.home, "state", name)
			s.reopen()
			timeJobs(s, name)
		}
	}
}

func timeJobs(s *scene, name string) {
	var line strings.Builder
	timed := func(job string, do func()) {
		s.user("sync") // so that no job flushes what another left
		start := time.Now()
		do()
		fmt.Fprintf(&line, "; %s %.1f", job, time.Since(start).Seconds()*1000)
	}
	fork := func(children ...string) func() {
		return func() {
			s.spawn(children...)
			for _, child := range children {
				s.as(child, "true")
			}
		}
	}
	edit := func() { s.user("echo // >> fmt/doc.go") }
	s.as(workspace.Root, "true")
	timed("git worktree add", func() { s.user("git worktree add -q --detach ../" + name) })
	timed("first mark", func() { s.must(s.Mark(s.Context(), 1)) })
	edit()
	timed("later mark", func() { s.must(s.Mark(s.Context(), 2)) })
	timed("first fork", fork("a"))
	edit()
	s.reopen()
	timed("later fork", fork("b"))
	if s.cfg.Kind == workspace.Overlay {
		edit()
		timed("fork of 17 siblings", fork(names("c", 17)...))
		fmt.Fprintf(&line, "; idle child %s KiB", strings.TrimSpace(s.userIn(s.cfg.Dir, "du -sck forks/c0 work/c0 agent-c0 | tail -1 | cut -f1", nil)))
	}
	timed("first git status", func() { s.as("b", "git status --porcelain") })
	s.as("b", "echo // >> os/file.go")
	timed("seal", func() { s.must(s.Seal(s.Context(), "b")) })
	timed("diff", func() { s.report(s.Diff(s.Context(), "b", io.Discard)) })
	timed("merge", func() { s.equal(s.merge("b").Modified, paths{"os/file.go"}) })
	s.Logf("%s, in ms%s", name, &line)
}
