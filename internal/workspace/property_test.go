package workspace_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// scribble makes random edits in a folder, and returns what it then holds.
// Its few names collide often, as files, links and folders.
func scribble(t *rapid.T, s *scene, dir string, edits int) map[string]string {
	name := rapid.SampledFrom([]string{"a", "b c", "d\n\"é", "e"})
	root, err := os.OpenRoot(dir)
	s.must(err)
	defer root.Close()
	for range rapid.IntRange(0, edits).Draw(t, "edits") {
		files := s.tree(root.FS())
		path := filepath.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "path")...)
		if len(files) > 0 && rapid.Bool().Draw(t, "existing") {
			path = rapid.SampledFrom(slices.Sorted(maps.Keys(files))).Draw(t, "file")
		}
		for in := filepath.Dir(path); in != "."; in = filepath.Dir(in) {
			if files[in] != "" {
				s.must(root.Remove(in))
			}
		}
		s.must(errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.RemoveAll(path)))
		s.must(replace(t, root, path, files[path]))
	}
	return s.tree(root.FS())
}

func replace(t *rapid.T, root *os.Root, path, old string) error {
	mode, text := fs.FileMode(0o644), "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	if old != "" && old[0] != '-' {
		mode, text = map[string]fs.FileMode{"644": 0o644, "755": 0o755}[old[:3]], old[4:]
	}
	switch rapid.SampledFrom([]string{"edit", "edit", "edit", "edit", "delete", "chmod", "link", "binary"}).Draw(t, "how") {
	case "delete":
		return nil
	case "link":
		return root.Symlink(rapid.SampledFrom([]string{"nowhere", "../elsewhere"}).Draw(t, "target"), path)
	case "chmod":
		mode ^= 0o111
	case "binary":
		text = "\x00" + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
	default:
		lines := strings.SplitAfter(text, "\n")
		lines[rapid.IntRange(0, len(lines)-1).Draw(t, "line")] = rapid.StringMatching(`[a-z]{0,3}\n?`).Draw(t, "text")
		text = strings.Join(lines, "")
	}
	return errors.Join(root.WriteFile(path, []byte(text), mode), root.Chmod(path, mode))
}

// threeWay returns what a path should hold after a clean merge.
func threeWay(t *rapid.T, dir, base, ours, theirs string) string {
	switch {
	case ours == base || ours == theirs:
		return theirs
	case theirs == base:
		return ours
	case ours == "" || theirs == "" || ours[0] == '-' || theirs[0] == '-':
		t.Fatalf("%q and %q were merged cleanly over %q", ours, theirs, base)
	case base == "" || base[0] == '-':
		base = ours[:4]
	}
	mode := theirs[:4]
	if mode == base[:4] {
		mode = ours[:4]
	}
	if base, ours, theirs = base[4:], ours[4:], theirs[4:]; ours == base || ours == theirs {
		return mode + theirs
	} else if theirs == base {
		return mode + ours
	}
	cmd := exec.Command("git", "merge-file", "-p", "0", "1", "2")
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	var err error
	for i, text := range []string{ours, base, theirs} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(text), 0o600))
	}
	out, errGit := cmd.Output()
	if err != nil || errGit != nil {
		t.Fatalf("git does not merge %q and %q over %q: %v", ours, theirs, base, errors.Join(err, errGit))
	}
	return mode + string(out)
}

func TestRandomTreesMergeAsGitWould(t *testing.T) {
	eachKind(t, func(s *scene) {
		// Durability has its own check, and here would only take time.
		s.cfg.Gate = func(step dirfd.Step, do func() error) error {
			if step.Op == dirfd.OpSync || step.Op == dirfd.OpSyncAll {
				return nil
			}
			return do()
		}
		s.reopen()
		clean, refused := 0, 0
		rapid.Check(s.TB, func(t *rapid.T) {
			defer s.closeHelpers()
			s.must(errors.Join(os.RemoveAll(s.cfg.Project), os.Mkdir(s.cfg.Project, 0o755)))
			if mergeRandomTrees(t, s) {
				clean++
			} else {
				refused++
			}
		})
		if clean < 20 || refused < 5 {
			s.Errorf("%d merges were clean and %d refused, which is too few to tell", clean, refused)
		}
	})
}

func mergeRandomTrees(t *rapid.T, s *scene) (clean bool) {
	same := func(what string, got, want map[string]string) {
		if !maps.Equal(got, want) {
			t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
		}
	}
	child := rand.Text()
	base := scribble(t, s, s.cfg.Project, 12)
	s.spawn(child)
	view := filepath.Join(s.cfg.Dir, "forks", child)
	if s.cfg.Kind == workspace.Overlay {
		var err error
		view, _, err = s.view(s.Context(), child)
		s.must(err)
	}
	theirs := scribble(t, s, view, 6)
	same("the fork", s.fork(child), theirs)

	var patch bytes.Buffer
	s.report(s.Diff(s.Context(), child, &patch))
	s.userIn(s.home, `rm -rf copy; cp -RPp my* copy; cd copy; find . -mindepth 1 -type d -empty -delete; git apply --allow-empty`, patch.Bytes())
	same("the patch", s.tree(os.DirFS(filepath.Join(s.home, "copy"))), theirs)

	ours := scribble(t, s, s.cfg.Project, 6)
	report := s.merge(child)
	if report.Refused {
		same("the refusal", s.project(), ours)
		report = s.mergeWithMarkers(child)
	} else {
		want := map[string]string{}
		for _, files := range []map[string]string{ours, theirs} {
			for path := range files {
				if text := threeWay(t, s.home, base[path], ours[path], theirs[path]); text != "" {
					want[path] = text
				}
			}
		}
		same("the merge", s.project(), want)
	}
	if report.Changed() > 0 {
		s.report(s.Unmerge(s.Context(), rand.Text(), child))
	}
	same("the unmerge", s.project(), ours)
	return len(report.Conflicts) == 0
}
