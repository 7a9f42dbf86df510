package workspace_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
)

func (s *scene) gate(gate dirfd.Gate) {
	s.cfg.Gate = gate
	s.reopen()
}

func TestAnEditDuringAMergeIsKept(t *testing.T) {
	for _, exchanges := range []bool{true, false} {
		t.Run(fmt.Sprint("the filesystem exchanges names: ", exchanges), func(t *testing.T) {
			s := rootScene(t)
			s.user("seq 5 > a; seq 5 > b")
			s.spawn("x")
			s.work("x", "echo child | tee -a a b")
			typed := false
			s.gate(func(step dirfd.Step, do func() error) error {
				if step.Op == dirfd.OpExchange && filepath.Base(step.To) == "b" && !typed {
					typed = true
					s.user("{ echo user; seq 2 5; } > b")
				}
				if step.Op == dirfd.OpExchange && !exchanges {
					return syscall.EINVAL
				}
				return do()
			})
			s.equal(s.merge("x"), workspace.Report{Conflicts: []workspace.Conflict{{Path: "b", Reason: merge.Edited}}, Refused: true})
			s.equal(s.project(), map[string]string{"a": "644 1\n2\n3\n4\n5\n", "b": "644 user\n2\n3\n4\n5\n"})
			s.equal(s.merge("x").Modified, paths{"a", "b"})
			s.equal(s.user("cat b"), "user\n2\n3\n4\n5\nchild\n")
		})
	}
}

func TestAMergeIntoAChildIsRepeatedAfterACrash(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 | tee a b gone")
		s.spawn("x")
		s.spawn("x.y")
		s.work("x.y", "echo 2 | tee a b; rm gone")
		dead := false
		s.gate(func(step dirfd.Step, do func() error) error {
			if step.Op == dirfd.OpExchange && filepath.Base(step.To) == "b" {
				dead = true
			}
			if dead {
				return syscall.EIO
			}
			return do()
		})
		_, err := s.Merge(s.Context(), "m", "x.y", workspace.MergeOptions{})
		s.contains(fmt.Sprint(err), "unfinished")
		s.closeHelpers()
		s.gate(nil)
		s.equal(s.report(s.Merge(s.Context(), "m", "x.y", workspace.MergeOptions{})), workspace.Report{Modified: paths{"a", "b"}, Deleted: paths{"gone"}})
		s.equal(s.fork("x"), s.fork("x.y"))
	})
}

func TestARepeatedSealSyncsTheRecordThatAFailureLeftUnsynced(t *testing.T) {
	s := rootScene(t)
	failing, synced := false, 0
	s.gate(func(step dirfd.Step, do func() error) error {
		if step.Op == dirfd.OpSync && step.Path == s.cfg.Dir {
			if failing {
				return syscall.EIO
			}
			synced++
		}
		return do()
	})
	s.spawn("a")
	s.work("a", "true")
	s.as("a", "touch f")
	failing = true
	s.contains(fmt.Sprint(s.Seal(s.Context(), "a")), "input/output error")
	failing, synced = false, 0
	s.must(s.Seal(s.Context(), "a"))
	s.equal(synced, 1)
}

func TestAFailureOfGitIsNotRemembered(t *testing.T) {
	s := rootScene(t)
	s.repo("echo deps > .gitignore; mkdir deps; echo 1 > deps/x")
	exit := func(status int) {
		s.cfg.Git = func(context.Context, string, []byte, ...string) (workspace.GitResult, error) {
			return workspace.GitResult{Exit: status}, nil
		}
		s.reopen()
	}
	exit(137)
	s.contains(fmt.Sprint(s.Mark(s.Context(), 1)), "status 137")
	exit(127)
	s.turn(2, "echo 2 > deps/x")
	s.equal(s.changes("root").Modified, paths{"deps/x"})
	s.undo(2)
	s.cfg.Git = s.git
	s.reopen()
	s.turn(3, "echo 2 > deps/x; touch f")
	s.equal(s.changes("root"), workspace.Report{Added: paths{"f"}, Ignored: paths{"deps/x"}})
}

func TestADamagedSnapshotIsNeverTakenForNoChanges(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.user("echo 1 > f")
		s.spawn("a")
		s.work("a", "echo 2 > f")
		s.userIn(filepath.Join(s.cfg.Shared, "layers"), `for f in *; do test -d $f || printf X | dd of=$f conv=notrunc 2>&1; done`, nil)
		s.reopen()
		_, err := s.Diff(s.Context(), "a", nil)
		s.contains(fmt.Sprint(err), "manifest is damaged")
		_, err = s.GC(s.Context(), workspace.GCOptions{Finished: true})
		s.contains(fmt.Sprint(err), "manifest is damaged")
		s.equal(s.as("a", "cat f"), "2\n")
		s.spawn("b")
		s.equal(s.fork("b"), s.project())
	})
}

func TestAnIgnoredFileEditedInPlaceIsNoBaseForAMerge(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo deps > .gitignore; mkdir deps; echo 1 > deps/x")
		s.spawn("a")
		s.work("a", "echo child > deps/x; git add -f deps/x")
		s.user("echo user >> deps/x")
		s.equal(s.merge("a").Refused, true)
		s.equal(s.user("cat deps/x"), "1\nuser\n")
	})
}

// deleter removes a file when a patch begins to arrive.
type deleter struct {
	strings.Builder
	path string
}

func (d *deleter) Write(p []byte) (int, error) {
	if err := os.RemoveAll(d.path); err != nil {
		return 0, err
	}
	return d.Builder.Write(p)
}

func (d *deleter) WriteString(text string) (int, error) { return d.Write([]byte(text)) }

func TestAFileMayVanishDuringADiff(t *testing.T) {
	s := rootScene(t)
	s.spawn("a")
	s.as("a", "seq 5000 > long; echo 1 > temporary")
	patch := &deleter{path: filepath.Join(s.cfg.Dir, "forks", "a", "temporary")}
	s.report(s.Diff(s.Context(), "a", patch))
	s.equal(strings.Count(patch.String(), "diff --git"), 1)
}
