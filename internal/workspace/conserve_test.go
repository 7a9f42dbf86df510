package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/workspace"
	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
)

// openOtherRun returns a second run of the scene's project, whose forks are written directly.
func (s *scene) openOtherRun(name string, gate dirfd.Gate) (store *workspace.Store, forkPath string) {
	config := s.cfg
	config.Dir, config.Gate, config.Kind = config.Dir+name, gate, workspace.Copy
	return workspace.Open(config), filepath.Join(config.Dir, "forks", "a")
}

func TestTwoRunsMergeAtOnceUnderTheSameID(t *testing.T) {
	s := rootScene(t)
	var merges sync.WaitGroup
	var stores []*workspace.Store
	expected := map[string]string{}
	for _, name := range []string{"x", "y"} {
		store, fork := s.openOtherRun(name, nil)
		s.must(store.Fork(s.Context(), "root", "root-1", []string{"a"}))
		for _, file := range names(name, 150) {
			s.must(os.WriteFile(filepath.Join(fork, file), []byte(file), 0o644))
			expected[file] = "644 " + file
		}
		stores = append(stores, store)
	}
	for _, store := range stores {
		merges.Go(func() {
			if _, err := store.Merge(s.Context(), "root-1", "a", workspace.MergeOptions{}); err != nil {
				s.Error(err)
			}
		})
	}
	merges.Wait()
	s.equal(s.project(), expected)
}

func TestAnotherRunResolvesAKilledMergeBeforeItWorks(t *testing.T) {
	uses := map[string]func(*scene){
		"a read":     func(s *scene) { s.must(s.RecoverProject(s.Context())) },
		"a turn":     func(s *scene) { s.must(s.Mark(s.Context(), 1)) },
		"a spawn":    func(s *scene) { s.spawn("b") },
		"a command":  func(s *scene) { s.command("true") },
		"a new boot": func(s *scene) { s.userIn(s.cfg.Shared, "rm writing", nil); s.reopen(); s.command("true") },
	}
	for _, c := range []struct {
		killAt, expected string
		op               dirfd.Op
	}{{"/1", "1 1", dirfd.OpWrite}, {"/1", "1 1", dirfd.OpExchange}, {"/0", "2 2", dirfd.OpRemove}} {
		for name, use := range uses {
			if c.op == dirfd.OpWrite && name == "a new boot" {
				continue // with neither a marker nor an intent, only the repeat removes the slots
			}
			t.Run(fmt.Sprint(name, " after a kill at ", c.op), func(t *testing.T) {
				s := rootScene(t)
				s.user("echo 1 | tee f g")
				s.must(s.RecoverProject(s.Context()))
				isKilled := false
				killed, fork := s.openOtherRun("2", func(step dirfd.Step, do func() error) error {
					isKilled = isKilled || step.Op == c.op && strings.Contains(step.Path, merge.StagePrefix) && strings.HasSuffix(step.Path, c.killAt)
					if isKilled {
						return syscall.EIO
					}
					return do()
				})
				s.must(killed.Fork(s.Context(), "root", "cut", []string{"a"}))
				s.userIn(fork, "echo 2 | tee f g", nil)
				_, err := killed.Merge(s.Context(), "m", "a", workspace.MergeOptions{})
				s.contains(fmt.Sprint(err), "input/output error")
				use(s)
				s.equal(s.user("echo $(ls -A; cat f g)"), "f g "+c.expected+"\n")
				resumed, _ := s.openOtherRun("2", nil)
				s.equal(s.report(resumed.Merge(s.Context(), "m", "a", workspace.MergeOptions{})).Modified, paths{"f", "g"})
				s.equal(s.report(resumed.Diff(s.Context(), "a", nil)), workspace.Report{})
				s.equal(s.user("echo $(cat f g)"), "2 2\n")
			})
		}
	}
}

func TestAFileMovedIntoAnIgnoredPathIsCarried(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("printf 'build\narchive\n*.bak\n' > .gitignore")
		s.user("for f in moved edited renamed rotated; do echo $f > $f; done")
		s.spawn("a")
		s.work("a", `mkdir build archive; mv moved build; mv edited archive; echo more >> archive/edited; mv renamed other.bak
			mv rotated rotated.bak; echo new > rotated; echo object > build/output`)
		s.equal(s.merge("a").Added, paths{"archive/edited", "build/moved", "other.bak", "rotated.bak"})
		s.equal(s.user("echo $(cat build/* archive/* *.bak)"), "moved edited more renamed rotated\n")
		s.equal(s.changes("a").Changed(), 0)
	})
}

func TestAMergeNeverOverwritesAnIgnoredFile(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("printf '.env\nlocal\n' > .gitignore; echo secret > .env; echo mine > local")
		s.spawn("a")
		s.work("a", ": > .gitignore; echo example > .env")
		s.equal(s.merge("a"), workspace.Report{Refused: true, Conflicts: []workspace.Conflict{{Path: ".env", Reason: merge.SameLines}}})
		s.equal(s.user("cat .env local"), "secret\nmine\n")
	})
}

func TestAnIgnoredFileThatIsUnignoredAfterAMergeIsMerged(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo results > .gitignore")
		s.spawn("a")
		s.work("a", "mkdir results; echo 1 > results/out")
		s.equal(s.merge("a"), workspace.Report{Ignored: paths{"results/"}})
		s.equal(s.changes("a"), workspace.Report{})
		s.work("a", "git add -f results")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"results/out"}})
	})
}

func TestWhatAMergeReplacedOutlivesItsFork(t *testing.T) {
	s := rootScene(t)
	s.user("echo uncommitted > notes")
	s.spawn("a")
	s.work("a", "rm notes")
	s.merge("a")
	freed, err := s.GC(s.Context(), workspace.GCOptions{Finished: true})
	s.must(err)
	s.equal(freed.Forks, []string{"a"})
	s.reopen()
	s.report(s.Unmerge(s.Context(), "u", "a"))
	s.equal(s.user("cat notes"), "uncommitted\n")
}

func TestASubmoduleThatTheChildCheckedOutWaitsForTheUsersOwn(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.userIn(s.home, `git init -q lib; cd lib; echo lib > lib.c; git add .; git commit -qm lib; cd ..
			git init -q main; cd main; git submodule -q add ../lib lib; git commit -qm first; git clone -q . ../my*`, nil)
		s.spawn("a")
		s.work("a", "git submodule -q update --init; echo 1 | tee f lib/new")
		left := []workspace.Conflict{{Path: "lib/", Reason: merge.NotCheckedOut}}
		s.equal(s.merge("a"), workspace.Report{Added: paths{"f"}, Left: left})
		s.equal(s.changes("a"), workspace.Report{Left: left})
		s.equal(s.user("git submodule -q update --init; git -C lib status --porcelain"), "")
		s.equal(s.merge("a").Added, paths{"lib/new"})
		s.equal(s.changes("a"), workspace.Report{})
	})
}

func TestSparseFilesStaySparse(t *testing.T) {
	const create = "echo head > %s; dd if=/dev/null of=%[1]s bs=1048576 seek=4000000 2>&1; echo tail >> %[1]s"
	const show = "head -c 5 %s; tail -c 5 %[1]s; test $(du -k %[1]s | cut -f1) -lt 1000"
	eachKind(t, func(s *scene) {
		s.user(fmt.Sprintf(create, "parents"))
		s.spawn("a")
		s.equal(s.as("a", fmt.Sprintf(show, "parents")), "head\ntail\n")
		s.work("a", "touch parents; "+fmt.Sprintf(create, "childs"))
		var patch strings.Builder
		s.report(s.Diff(s.Context(), "a", &patch))
		s.contains(patch.String(), "Binary files a/childs and b/childs differ")
		s.equal(s.merge("a"), workspace.Report{Added: paths{"childs"}})
		s.turn(1, "rm childs")
		s.undo(1)
		s.equal(s.user(fmt.Sprintf(show, "childs")), "head\ntail\n")
	})
}

func TestASealCopiesNoBuildOutput(t *testing.T) {
	eachKind(t, func(s *scene) {
		s.repo("echo build > .gitignore")
		s.spawn("a")
		s.as("a", "mkdir build; head -c 100000 /dev/zero > build/app")
		s.equal(s.cost(func() { s.must(s.Seal(s.Context(), "a")) })[budgets.BytesCopied], 0)
		s.equal(s.report(s.Checkout(s.Context(), "c", "a", []string{"build"})).Added, paths{"build/app"})
	})
}

// mountsVariable makes the test binary run one test inside a mount namespace of its own.
const mountsVariable = "HARNESS_TEST_IN_MOUNT_NAMESPACE"

func TestAMergeAndAnUndoCrossMountPoints(t *testing.T) {
	t.Parallel()
	if os.Getenv(mountsVariable) == "" {
		if exec.Command("unshare", "-rm", "true").Run() != nil {
			t.Skip("this machine gives no mount namespace")
		}
		cmd := exec.Command("unshare", "-rm", os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), mountsVariable+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
		return
	}
	s := newScene(t, workspace.Copy)
	s.user("mkdir -p ../outside data/tmpfs bound; mount -t tmpfs none data/tmpfs; mount --bind ../outside bound; echo 1 | tee top data/tmpfs/f bound/f")
	defer s.user("umount -l data/tmpfs bound")
	before := s.project()
	s.spawn("a")
	s.userIn(s.cfg.Dir, "cd forks/a; echo 2 | tee top data/tmpfs/f data/tmpfs/new; rm -r bound", nil)
	s.equal(s.merge("a"), workspace.Report{Added: paths{"data/tmpfs/new"}, Modified: paths{"data/tmpfs/f", "top"}, Deleted: paths{"bound/f"}})
	s.equal(s.project(), s.fork("a"))
	s.report(s.Unmerge(s.Context(), "u", "a"))
	s.turn(1, "rm data/tmpfs/f bound/f")
	s.undo(1)
	s.equal(s.project(), before)
}

func TestAMergeAsUIDZeroLeavesTheFilesToTheirOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this test is not run as uid 0")
	}
	s := rootScene(t)
	s.user("echo 1 > f; chown -R 4321:4321 .")
	s.spawn("a")
	s.userIn(s.cfg.Dir, "cd forks/a; mkdir d; echo 2 | tee f d/new; ln -s f link", nil)
	s.equal(s.merge("a").Changed(), 3)
	s.equal(s.user("find . ! -uid 4321 -o ! -gid 4321"), "")
}
