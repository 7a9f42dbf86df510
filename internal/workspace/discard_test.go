package workspace_test

import (
	"errors"
	"os"
	"testing"

	"github.com/harness/harness/internal/workspace"
)

func TestGCFreesOnlyWhatIsDiscardedOrMerged(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo 1 > f; echo build > .gitignore")
		s.turn(1, "echo 2 > f")
		s.user("git commit -qam second; mkdir ../outside; echo keep > ../outside/keep")
		s.spawn("dropped", "merged", "unmerged", "idle", "stashed", "parent")
		s.spawn("parent.child")
		s.work("dropped", `head -c 100000 /dev/zero > big; ln -s "$HOME/outside" link; mkdir ro; touch ro/x; chmod 500 ro`)
		s.work("merged", "echo 1 > merged; git add .; git commit -qm x; touch build")
		s.work("unmerged", "echo 1 > unmerged")
		s.work("stashed", "echo 3 > f; git stash -q")
		s.work("parent.child", "echo 1 > deep")
		s.merge("merged")
		s.must(s.Discard(s.Context(), "dropped"))
		_, err := s.Merge(s.Context(), "m", "dropped", workspace.MergeOptions{})
		s.equal(errors.Is(err, workspace.ErrDiscarded), true)
		s.must(s.Restore(s.Context(), "dropped"))
		s.equal(s.changes("dropped").Added, paths{"big", "link", "ro/x"})
		s.must(s.Discard(s.Context(), "dropped"))
		s.closeHelpers()

		freed, err := s.GC(s.Context(), workspace.GCOptions{})
		s.must(err)
		s.equal(freed.Forks, []string{"dropped"})
		s.equal(freed.Bytes >= 200000, true)
		s.equal(errors.Is(s.Restore(s.Context(), "dropped"), workspace.ErrFreed), true)
		s.equal(s.user("cat ../outside/keep"), "keep\n")

		freed, err = s.GC(s.Context(), workspace.GCOptions{Finished: true})
		s.must(err)
		s.equal(freed.Forks, []string{"merged", "idle"})
		s.contains(freed.String(), "kept parent: a child of it is kept")
		s.reopen()
		s.equal(s.merge("unmerged").Added, paths{"unmerged"})
		s.equal(s.merge("parent.child").Added, paths{"deep"})
		s.equal(s.as("stashed", "git stash pop -q; cat f"), "3\n")
		s.equal(s.undo(1).Modified, paths{"f"})

		s.closeHelpers()
		s.must(os.RemoveAll(s.cfg.Dir))
		s.cfg.Dir += "2"
		s.reopen()
		_, err = s.GC(s.Context(), workspace.GCOptions{})
		s.must(err)
		s.equal(s.userIn(s.cfg.Shared, "ls layers", nil), "")
	})
}
