package workspace_test

import (
	"strings"
	"testing"

	"github.com/harness/harness/internal/workspace"
)

const (
	// createAbsoluteReferences names the project's path in an ignored virtualenv,
	// in one that git does not ignore, in links and in a source file.
	createAbsoluteReferences = `echo .venv >.gitignore; echo 1 >data; echo outside >../sibling
		ln -s "$PWD/data" absolute; ln -s ../sibling escaping; mkdir bin; echo "$PWD" >bin/source
		for v in .venv venv; do
			mkdir -p $v/bin $v/lib/site-packages
			echo "$PWD" | tee $v/pyvenv.cfg $v/bin/activate $v/lib/site-packages/e.pth >$v/lib/site-packages/__editable___e.py
		done`
	requireOwnPaths = `for f in {.venv,venv}/{pyvenv.cfg,bin/activate,lib/site-packages/*}; do test "$(head -1 $f)" = "$PWD"; done
		test absolute -ef data; test "$(cat escaping)" = outside; test "$(cat bin/source)" != "$PWD"`
)

func newRelocatingScene(t *testing.T) *scene {
	t.Parallel()
	s := newScene(t, workspace.Copy)
	s.cfg.CopiesRunAtOwnPath = func() bool { return true }
	s.reopen()
	s.repo(createAbsoluteReferences)
	s.spawn("a")
	return s
}

// runAtOwnPath runs script in a copy fork's own directory.
func (s *scene) runAtOwnPath(child, script string) {
	s.Helper()
	placement, err := s.Place(child)
	s.must(err)
	s.userIn(placement.Dir, script, nil)
}

func TestAdjustedPathsLeadToTheForkAndAreNoChanges(t *testing.T) {
	s := newRelocatingScene(t)
	before := s.project()
	s.must(s.Fork(s.Context(), "a", "cut", []string{"a.b"}))
	for _, child := range []string{"a.b", "a"} {
		s.runAtOwnPath(child, requireOwnPaths)
		s.equal(s.changes(child).ListChanged(), nil)
		s.runAtOwnPath(child, "touch venv/bin/activate venv/pyvenv.cfg")
		s.must(s.Seal(s.Context(), child))
		s.equal(s.merge(child).ListChanged(), nil)
	}
	s.equal(s.project(), before)
}

func TestAForksPathIsNeverMergedOrPassedToItsChildren(t *testing.T) {
	s := newRelocatingScene(t)
	s.runAtOwnPath("a", `echo "$PWD/src" | tee -a venv/lib/site-packages/e.pth >>.venv/lib/site-packages/e.pth; ln -s "$PWD/bin" new; : >.gitignore`)
	s.must(s.Fork(s.Context(), "a", "cut", []string{"a.b"}))
	s.runAtOwnPath("a.b", requireOwnPaths+`; test new -ef bin; grep -qxF "$PWD/src" .venv/lib/site-packages/e.pth`)
	s.runAtOwnPath("a", "git checkout -q .gitignore")
	s.must(s.Seal(s.Context(), "a"))
	s.merge("a")
	s.user(`test new -ef bin; grep -qxF "$PWD/src" venv/lib/site-packages/e.pth`)
	for name, content := range s.project() {
		if strings.Contains(content, s.cfg.Dir) {
			s.Errorf("%s holds a fork's path: %q", name, content)
		}
	}
}
