package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// The root edits one file, and a child another.
const (
	rootsFile  = "by-root.txt"
	childsFile = "by-child.txt"
)

// The figures of one round of forks.
const (
	firstFork     = "first fork"
	laterFork     = "later fork, after an edit"
	newOwnersFork = "later fork, by `spawn` with no owner"
	sibling       = "each further sibling"
	firstStatus   = "a child's first `git status`"
	smallDiff     = "`diff` of one file"
	smallMerge    = "`merge` of one file"
	worktree      = "`git worktree add`"
	gitStatus     = "in a new worktree"
)

// forking is how forks of one kind are measured.
type forking struct {
	kind     string
	siblings int
}

var (
	overlays = forking{"overlay", 32}
	copies   = forking{"copy", 2}
)

// addGoTree commits the Go distribution's sources, packed as in a clone.
func (s *scene) addGoTree() {
	goroot := printed(rig.Launch(s.Command("go", "env", "GOROOT")).Wait())
	check(os.CopyFS(filepath.Join(s.Project, "src"), os.DirFS(filepath.Join(goroot[:len(goroot)-1], "src"))))
	printed(s.Shell("git -c core.bigFileThreshold=1 add -A -f && git -c gc.auto=0 -c maintenance.auto=false commit -q -m sources"))
}

func (b bench) newForkScene(files int) *scene {
	s := b.newScene(files)
	printed(s.Shell(fmt.Sprintf("echo node_modules >.gitignore && touch %s %s", rootsFile, childsFile)))
	check(s.Commit())
	return s
}

func measureForks(b bench) {
	small, large := b.newForkScene(usualFiles), b.newForkScene(0)
	defer small.close()
	defer large.close()
	large.addGoTree()
	overlays.measure("Go tree", b.rounds, small, large)
	copies.measure("Go tree", 1, small, large)
	large.fill("node_modules", 50_000)
	overlays.measure("with `node_modules`", b.rounds, small, large)
	copies.measure("with `node_modules`", 1, small, large)
}

func (f forking) measure(tree string, rounds int, small, large *scene) {
	var times, onSmall sheet[time.Duration]
	var disk sheet[size]
	for range rounds {
		large.addWorktree(&times)
		disk.add("", f.round(large, &times))
		f.round(small, &onSmall)
	}
	git := times.of(worktree)
	bySize := func(name string) row { return within(name, 2, times.of(name), onSmall.of(name).as("on 100 files")) }
	isPlain, laterTarget := tree == "Go tree", time.Duration(8)
	if isPlain {
		laterTarget = 10
	}
	for _, r := range []row{
		within(firstFork, 2, times.of(firstFork), git),
		ahead(laterFork, laterTarget, times.of(laterFork), git),
		report(newOwnersFork, times.of(newOwnersFork), git),
		ahead(sibling, 100, times.of(sibling), git),
		under("disk of an idle child", 100*kib, disk[0]),
		bySize(smallDiff), bySize(smallMerge),
		report(firstStatus, times.of(firstStatus), times.of(gitStatus)),
	} {
		if f == copies || !isPlain && r.measure != laterFork {
			r.target, r.verdict = "", "" // the other targets are for overlays of the tree that git checks out
		}
		r.measure = fmt.Sprintf("%s, %s: %s", f.kind, tree, r.measure)
		show(r)
	}
}

func (s *scene) addWorktree(times *sheet[time.Duration]) {
	dir := must(os.MkdirTemp(s.Dir, "worktree"))
	inside := func(command string, parts ...string) time.Duration {
		cmd := s.Command("bash", "-c", command)
		cmd.Dir = dir
		return timed(cmd, parts...)
	}
	syscall.Sync()
	times.add(worktree, timed(s.Command("git", "worktree", "add", "-q", "--detach", dir))+inside("test -f src/net/dial.go && "+proofCommand, proof))
	times.add(gitStatus, inside("git status", "clean"))
}

// round starts from no snapshot, and returns the disk that an idle child takes.
func (f forking) round(s *scene, times *sheet[time.Duration]) size {
	s.forget()
	stamp := fmt.Sprint(time.Now().UnixNano())
	look := rig.Bash("cat " + rootsFile + " && " + proofCommand)
	editor := calling(rig.Bash("git status --short"), rig.Bash("echo "+stamp+" >"+childsFile))
	began := time.Now() // or a snapshot that is taken before the first request would be free
	p := s.drive(func(agent string, step int, req *modeltest.Request) modeltest.Reply {
		if agent == "editor" {
			return editor(agent, step, req)
		}
		return calling(look)(agent, step, req)
	}, "--fork", f.kind)
	// fork lasts until the first command of every child has ended.
	fork := func(began time.Time, sees string, children ...string) (took time.Duration) {
		p.call(finished, s.harness().delegate(children...)...)
		for _, name := range children {
			took = max(took, p.did(name, 1, proof, sees)[1].Sub(began))
		}
		return took
	}
	editAndFork := func(edit string, children ...string) time.Duration {
		p.call("", rig.Bash("echo "+edit+stamp+" >"+rootsFile))
		return fork(time.Now(), edit+stamp, children...)
	}

	times.add(firstFork, fork(began, proof, "first"))
	one := editAndFork("one", "later")
	times.add(laterFork, one)
	before := s.diskUsed()
	many := editAndFork("many", names("c", 1+f.siblings)...)
	times.add(sibling, max(many-one, 0)/time.Duration(f.siblings))
	disk := (s.diskUsed() - before) / size(1+f.siblings)

	p.call(finished, s.harness().delegate("editor")...)
	times.add(firstStatus, pace(p.did("editor", 2, "M "+rootsFile)[:2]))
	times.add(smallDiff, p.call("+"+stamp, rig.FS("diff agents/editor")))
	times.add(smallMerge, p.call("", rig.FS("merge agents/editor")))
	holds(s.Read(childsFile), stamp)
	p.finish()
	check(s.Write(rootsFile, "again"+stamp))
	times.add(newOwnersFork, s.cli("", "spawn", "--name", "last", "--exec", "cat "+rootsFile)+s.cli("again"+stamp, "wait", "last"))
	printed(s.Shell("git checkout -q -- " + rootsFile + " " + childsFile))
	return disk
}

// diskUsed counts blocks, and a file with several links once. du complains of
// an overlay's empty work folder, which has no permissions, and goes on.
func (s *scene) diskUsed() (used size) {
	must(fmt.Sscan(rig.Launch(s.Command("du", "-sk", s.State)).Wait().Stdout, &used))
	return used * kib
}
