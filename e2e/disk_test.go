package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// playScenario is behaves without the audit, for a scenario that removes or moves its runs.
func playScenario(t *testing.T, scenario func(*stage.Stage)) {
	t.Helper()
	t.Parallel()
	if err := stage.Play(bin, scenario); err != nil {
		t.Fatal(err)
	}
}

func playWithEachForkKind(t *testing.T, scenario func(s *stage.Stage, fork string)) {
	t.Parallel()
	for _, fork := range []string{"auto", "copy"} {
		t.Run(fork, func(t *testing.T) { playScenario(t, func(s *stage.Stage) { scenario(s, fork) }) })
	}
}

// runChild runs command as a child of the run runID, and returns the run's directory once it has no owner.
func runChild(s *stage.Stage, runID, child, command string, flags ...string) string {
	s.Exits(0, append([]string{"spawn", "--run", runID, "--name", child, "--exec", command}, flags...)...)
	s.Exits(0, "wait", "--run", runID, child)
	project, err := home.NewProject(s.State, s.Project)
	s.Must(err)
	run := home.Run{Project: project, ID: runID}
	s.Until("the owner has exited", func() bool { return !run.Owned() })
	return run.Dir()
}

type listedRun struct {
	Run            string `json:"run"`
	Project        string `json:"project"`
	ProjectMissing bool   `json:"project_missing"`
	Bytes          int64  `json:"bytes"`
}

func listRuns(s *stage.Stage, flags ...string) []listedRun {
	return s.Decode[[]listedRun](s.Exits(0, append([]string{"runs", "--json"}, flags...)...).Stdout)
}

// findInState returns the paths that match the arguments of find in the projects' state.
func findInState(s *stage.Stage, arguments string) string {
	return s.Sh(`find "$HARNESS_HOME/projects" ` + arguments)
}

func requireBirthTimes(t *testing.T) {
	project, err := home.NewProject(t.TempDir(), t.TempDir())
	if err = errors.Join(err, project.Register()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(project.Dir(), "identity.json")); err != nil {
		t.Skip("the temporary directory's filesystem has no birth times")
	}
}

func TestRmRefusesUnmergedWorkAndFreesTheRest(t *testing.T) {
	playWithEachForkKind(t, func(s *stage.Stage, fork string) {
		s.Must(errors.Join(s.Write("f", "shared\n"), s.Commit()))
		runChild(s, "merged", "a", "echo 1 > a; git add a; git commit -qm a", "--fork", fork)
		s.Exits(0, "merge", "a")
		runChild(s, "branch", "b", "git checkout -qb side; echo 1 > b; git add b; git commit -qm b; git checkout -q -; git gc -q", "--fork", fork)
		s.Has(s.Exits(1, "rm", "merged", "misspelt").Stderr, `no run "misspelt"`)
		outcome := s.Exits(1, "rm", "merged", "branch", "--json")
		s.Has(outcome.Stdout, `"run":"merged"`, `"removed":true`, `"run":"branch"`, `"removed":false`, `"agent":"b"`)
		s.Has(outcome.Stderr, "refs/heads/side", "--force")
		s.Equal("the side branch's file", s.Exits(0, "exec", "b", "--", "git", "show", "side:b").Stdout, "1\n")
		s.Exits(0, "rm", "--force", "branch")
		s.Equal("the remaining runs and layers", findInState(s, `-path '*/runs/*' -o -path '*/layers/*' -o -name 'removed-*'`), "")
		s.Equal("the merged file", s.Read("a"), "1\n")
	})
}

func TestRmStopsAWorkingRunOnlyWithForce(t *testing.T) {
	playScenario(t, func(s *stage.Stage) {
		s.Exits(0, "spawn", "--run", "busy", "--name", "a", "--exec", s.Gate())
		command := s.Arrival()
		s.Has(s.Exits(1, "rm", "busy").Stderr, "still working")
		s.Exits(0, "rm", "--force", "busy")
		command.Gone()
		s.Equal("the run count", len(listRuns(s)), 0)
	})
}

func TestRmWorksOnDamagedAndHalfRemovedRuns(t *testing.T) {
	playScenario(t, func(s *stage.Stage) {
		unmerged := runChild(s, "unmerged", "a", "echo 1 > a")
		empty := runChild(s, "empty", "a", "true")
		interrupted := runChild(s, "interrupted", "a", "echo 1 > a")
		s.Must(os.WriteFile(filepath.Join(unmerged, "journal.jsonl"), []byte("garbage\ngarbage\n"), 0o600))
		s.Must(os.Remove(filepath.Join(empty, "journal.jsonl")))
		s.Must(os.Rename(interrupted, filepath.Join(interrupted, "..", "..", "removed-by-a-killed-rm")))
		s.Exits(0, "rm", "empty")
		s.Equal("what the killed rm left", findInState(s, "-name 'removed-*'"), "")
		s.Has(s.Exits(1, "rm", "unmerged").Stderr, "unmerged work of a")
		s.Must(os.WriteFile(filepath.Join(unmerged, "work", "agent-a"), []byte("{"), 0o600))
		s.Has(s.Exits(1, "rm", "unmerged").Stderr, "cannot be examined")
		s.Exits(0, "rm", "--force", unmerged)
		s.Equal("the remaining runs and layers", findInState(s, `-path '*/runs/*' -o -path '*/layers/*'`), "")
	})
}

func TestTemporaryFilesLastUntilTheirAgentCanHaveNoTurn(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		write := rig.Calls(rig.Bash("echo kept > $TMPDIR/scratch"))
		s.Script(stage.Script{"root": {write}, "idle": {write}, "dropped": {write}})
		s.Exits(0, "run", "--run", "r", "Work.")
		for _, child := range []string{"idle", "dropped"} {
			s.Exits(0, "spawn", "--name", child, "Work.")
			s.Exits(0, "wait", child)
		}
		runChild(s, "r", "command", "echo x > $TMPDIR/scratch")
		s.Exits(0, "discard", "dropped")
		expectAgents := func(expected string) {
			paths := findInState(s, "-name scratch")
			for _, agent := range []string{"root", "idle", "dropped", "command"} {
				s.Equal("whether "+agent+" has its file", strings.Contains(paths, "/helpers/"+agent+"/"), strings.Contains(expected, agent))
			}
		}
		expectAgents("root idle")
		s.Exits(0, "gc")
		expectAgents("root idle")
		s.Exits(0, "gc", "--all")
		expectAgents("")
	})
}

func TestGCKeepsAWorktreeInTemporaryFiles(t *testing.T) {
	playScenario(t, func(s *stage.Stage) {
		s.Must(s.Commit())
		runChild(s, "r", "a", `git worktree add -q "$TMPDIR/tree" && echo 1 > "$TMPDIR/tree/draft"`)
		s.Has(s.Exits(0, "gc", "--all").Stdout, "uncommitted changes", "git worktree")
		s.Count(findInState(s, "-name draft"), "draft", 1)
		s.Exits(0, "discard", "a")
		s.Exits(0, "gc")
		s.Equal("the worktree's file", findInState(s, "-name draft"), "")
	})
}

func TestGCReadsEachRunOnce(t *testing.T) {
	playScenario(t, func(s *stage.Stage) {
		s.Must(s.Write("f", "1\n"))
		original := runChild(s, "run0", "a", "echo 2 > f", "--fork", "copy")
		project := filepath.Dir(filepath.Dir(original))
		measureReads := func(runCount int) (readCount int) {
			for i := len(listRuns(s)); i < runCount; i++ {
				id := fmt.Sprint("run", i)
				s.Must(os.CopyFS(filepath.Join(project, "runs", id), os.DirFS(original)))
				s.Must(os.Symlink("../runs/"+id+"/work", filepath.Join(project, "shared", "run-"+id)))
			}
			for _, result := range s.Decode[[]struct {
				ReadCount int `json:"read_count"`
			}](s.Exits(0, "gc", "--json").Stdout) {
				readCount += result.ReadCount
			}
			return readCount
		}
		one, two, twelve := measureReads(1), measureReads(2), measureReads(12)
		s.Equal("whether a run adds reads", two > one, true)
		s.Equal("whether 11 more runs cost at most 11 times as much as one more", twelve-one <= 11*(two-one), true)
	})
}

func TestARenamedProjectKeepsItsRuns(t *testing.T) {
	requireBirthTimes(t)
	playWithEachForkKind(t, func(s *stage.Stage, fork string) {
		s.Must(errors.Join(s.Write("f", "1\n"), s.Commit()))
		s.Script(stage.Script{"a": {rig.Calls(rig.Bash("echo 2 > f")), rig.Answer("Done."), rig.Calls(rig.Bash("git diff --name-only > g"))}})
		s.Exits(0, "spawn", "--fork", fork, "--name", "a", "Work.")
		s.Exits(0, "wait", "a")
		renamed := filepath.Join(s.Dir, "renamed")
		s.Must(errors.Join(os.Rename(s.Project, renamed), os.Mkdir(s.Project, 0o755)))
		s.Has(s.Exits(1, "merge", "a").Stderr, "there is no run")
		s.Equal("whether the project is missing", listRuns(s, "--all")[0].ProjectMissing, true)
		s.Has(s.Exits(0, "gc", "--all", "--all-projects").Stdout, "kept a: it has unmerged work")

		s.Project = renamed
		s.Has(s.Exits(0, "diff", "a").Stdout, "+2")
		s.Exits(0, "send", "a", "Go on.")
		s.Exits(0, "wait", "a")
		s.Exits(0, "merge", "a")
		s.Equal("the merged files", s.Read("f")+s.Read("g"), "2\nf\n")
		s.Equal("the listed project", listRuns(s, "--all")[0].Project, renamed)
	})
}

func TestALiveOwnerNeverMergesIntoADirectoryAtItsOldPath(t *testing.T) {
	requireBirthTimes(t)
	playScenario(t, func(s *stage.Stage) {
		runChild(s, "r", "a", "echo 1 > f")
		s.Exits(0, "spawn", "--name", "busy", "--exec", s.Gate())
		command := s.Arrival()
		oldPath, renamed := s.Project, filepath.Join(s.Dir, "renamed")
		s.Must(errors.Join(os.Rename(oldPath, renamed), os.Mkdir(oldPath, 0o755)))
		s.Project = renamed
		s.Exits(0, "merge", "a")
		command.Gone()
		s.Equal("the merged file", s.Read("f"), "1\n")
		entries, err := os.ReadDir(oldPath)
		s.Must(err)
		s.Equal("the entry count of the directory at the old path", len(entries), 0)
	})
}

func TestTrustStaysWithItsDirectory(t *testing.T) {
	requireBirthTimes(t)
	playScenario(t, func(s *stage.Stage) {
		const servers = `{"mcpServers": {"s": {"command": "./server"}}}`
		s.Must(s.Write(".mcp.json", servers))
		s.Exits(0, "trust")
		s.Has(s.Exits(0, "trust", "--show").Stdout, "trusted already")
		s.Must(errors.Join(os.Rename(s.Project, filepath.Join(s.Dir, "renamed")), s.Write(".mcp.json", servers)))
		s.Has(s.Exits(0, "trust", "--show").Stdout, "not trusted")
		s.Exits(0, "gc", "--all-projects")
		s.Has(s.Exits(0, "trust", "--show").Stdout, "not trusted")
	})
}

func TestAttachMovesRunsToACopyOfTheProject(t *testing.T) {
	playWithEachForkKind(t, func(s *stage.Stage, fork string) {
		s.Must(errors.Join(s.Write("f", "1\n"), s.Write("g", "1\n"), s.Commit()))
		runChild(s, "old", "a", "echo 2 > f", "--fork", fork)
		oldPath, copied := s.Project, filepath.Join(s.Dir, "copy")
		s.Must(os.CopyFS(copied, os.DirFS(oldPath)))
		s.Project = copied
		s.Has(s.Exits(1, "attach", oldPath).Stderr, "still exists")
		s.Must(os.RemoveAll(oldPath))
		s.Has(s.Exits(1, "diff", "a").Stderr, "harness runs --all")
		runChild(s, "new", "b", "echo 2 > g", "--fork", fork)
		s.Has(s.Exits(0, "attach", oldPath, "--json").Stdout, `"runs":["old"]`)
		s.Exits(0, "gc", "--all")
		s.Equal("the fork's files", s.Exits(0, "exec", "--run", "old", "a", "--", "cat", "f", "g").Stdout, "2\n1\n")
		s.Exits(0, "merge", "--run", "old", "a")
		s.Exits(0, "merge", "--run", "new", "b")
		s.Equal("the merged files", s.Read("f")+s.Read("g"), "2\n2\n")
		s.Count(findInState(s, "-mindepth 1 -maxdepth 1"), "\n", 1)
	})
}

func TestTheRunsOfADeletedProjectCanBeListedAndRemoved(t *testing.T) {
	playScenario(t, func(s *stage.Stage) {
		runChild(s, "r", "discarded", "head -c 2000000 /dev/urandom > large")
		runChild(s, "r", "unmerged", "echo 1 > f")
		s.Exits(0, "discard", "discarded")
		s.Must(os.RemoveAll(s.Project))
		s.Project = s.Shared
		s.Has(s.Exits(0, "runs", "--all").Stdout, "(moved or deleted)", "DISK")
		s.Equal("whether the run takes 2 MB", listRuns(s, "--all")[0].Bytes >= 2_000_000, true)
		s.Has(s.Exits(0, "gc", "--all", "--all-projects").Stdout, "forks: 1", "kept unmerged")
		s.Equal("whether the run takes 2 MB", listRuns(s, "--all")[0].Bytes >= 2_000_000, false)
		s.Has(s.Exits(1, "rm", "r").Stderr, "unmerged work")
		s.Exits(0, "rm", "--force", "r")
		s.Equal("the remaining state", findInState(s, "-mindepth 1"), "")
	})
}
