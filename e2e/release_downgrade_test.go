//go:build release

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest/stage"
)

func TestReleaseRefusesANewerRunAndDestroysNothing(t *testing.T) {
	t.Parallel()
	// Each function leaves a run, which the current binary then continues.
	for name, startRun := range map[string]func(*stage.Stage){
		"only version 2": func(s *stage.Stage) {
			s.Bin = bin
			s.Exits(0, "run", "Work.")
		},
		"after a version 1 checkpoint": generateCompactedRun,
		"after a version 1 repair":     generateRepairedRun,
	} {
		t.Run(name, func(t *testing.T) {
			runWithRelease(t, func(s *stage.Stage) {
				startRun(s)
				s.Script(nil)
				backups, _ := filepath.Glob(filepath.Join(s.Folder(), "repairs", "*"))
				switchBinary(s, bin)
				s.Exits(0, "send", "root", "In version 2.")
				s.Exits(0, "wait", "root")
				spawnCommand(s, "child", "echo child > child.txt")
				movedBackups, _ := filepath.Glob(filepath.Join(s.Folder(), "repair-backups", "*", "agents"))
				s.Equal("the number of repair backups", len(movedBackups), len(backups))

				switchBinary(s, *releaseBinary)
				stateDirectory := filepath.Join(s.Folder(), "..", "..")
				before := readRegularFiles(s, stateDirectory)
				for _, command := range []string{"ls", "log", "resume", "send root text", "gc --all", "merge child", "undo"} {
					s.Has(s.Exits(1, strings.Fields(command)...).Stderr, "format version 2", "upgrade it")
				}
				s.Equal("the changed files", strings.Join(listChangedFiles(before, readRegularFiles(s, stateDirectory)), " "), "")

				s.Has(s.Exits(1, "stop").Stderr, "format version 2", "upgrade it")
				s.Has(s.Exits(1, "history", "repair").Stderr, "repairs", "not a directory")
				changedFiles := slices.DeleteFunc(listChangedFiles(before, readRegularFiles(s, stateDirectory)), func(path string) bool {
					return strings.Contains(path, "/agents/root/controls/")
				})
				s.Equal("the changed files other than controls", strings.Join(changedFiles, " "), "")

				switchBinary(s, bin)
				s.Exits(0, "history", "verify")
				s.Exits(3, "resume", "--auto")
				s.Exits(0, "resume")
				s.Exits(0, "merge", "child")
				s.Equal("child.txt", s.Read("child.txt"), "child\n")
				s.Has(s.Exits(0, "log").Stdout, "In version 2.")
			})
		})
	}
}

func TestReleaseGCOfAnOlderRunCannotDamageANewerRun(t *testing.T) {
	runWithEachForkKind(t, func(s *stage.Stage, forkKind string) {
		createRepository(s)
		s.Exits(0, "run", "--run", "older", "--fork", forkKind, "Work.")
		spawnCommand(s, "older", "echo older > older.txt")

		switchBinary(s, bin)
		s.Sh("echo updated > build/input.o; echo untracked > untracked.txt")
		s.Script(stage.Script{"root": createTurnReplies("echo edited > tracked.txt; rm untracked.txt")})
		s.Exits(0, "run", "--run", "newer", "--fork", forkKind, "Edit the files.")
		spawnCommand(s, "merged", "echo merged > merged.txt")
		s.Exits(0, "merge", "merged")
		spawnCommand(s, "unmerged", "echo unmerged > unmerged.txt")

		switchBinary(s, *releaseBinary)
		s.Run("gc", "--all", "--run", "older") // it may fail
		s.Has(s.Exits(1, "gc", "--all").Stderr, "format version 2")

		switchBinary(s, bin)
		s.Equal("the fork's files", s.Exits(0, "exec", "unmerged", "--", "cat", "tracked.txt", "build/input.o").Stdout, "edited\nupdated\n")
		s.Exits(0, "merge", "unmerged")
		s.Exits(0, "merge", "--undo", "merged")
		s.Exits(0, "undo", "--turn", "1")
		s.Exits(0, "merge", "--run", "older", "older")
		s.Equal("the project's files", s.Sh("cat *.txt"), "older\ntracked\nunmerged\nuntracked\n")
	})
}
