package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func TestFilesSpawnMessageAndControlALiveRun(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, root := busyRoot(s)
		state := func(agent, want string) {
			s.Until(agent+" is "+want, func() bool { return strings.Contains(s.View(agent+"/status.json"), `"state":"`+want) })
		}
		s.Drop("a/request.md", "\ufeff---\r\ngrants: read, spawn\r\n---\r\n\r\nThe task.\r\n")
		awaitFile(s, "a/results/1.json")
		s.Equal("its conversation", s.Heard("a"), "The task.\n")
		s.Equal("its tools", fmt.Sprint(s.Last("a").Tools), "[read spawn]")
		s.Drop("a.b/request.md", "A grandchild's task.")
		awaitFile(s, "a.b/results/1.json")

		s.Must(os.WriteFile(s.Volume("a/control"), []byte("\ufeff  PAUSE \r\n"), 0o600))
		state("a.b", "paused")
		s.Drop("a/inbox/my note, v2.md", "\ufeffline one\r\nline two\r\n")
		s.Until("the note is counted", func() bool { return strings.Contains(s.View("a/status.json"), `"inputs":2`) })
		s.Equal("its requests while paused", len(s.Requests("a")), 1)
		s.Drop("a/controls/1", "resume\n")
		awaitFile(s, "a/results/2.json")
		s.Has(s.Heard("a"), "automatic", "line one\nline two")

		s.Drop("a/control", "archive")
		state("a", "archived")
		state("a.b", "cancelled")
		root.Release()
		s.Ends(0, owner)
		s.Equal("the root's requests", len(s.Requests("root")), 1)
		left, _ := filepath.Glob(s.Volume("a/controls/*"))
		s.Equal("the controls left", len(left), 0)
	})
}

func TestABadFileGetsItsErrorAndChangesNothing(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, root := busyRoot(s)
		s.Exits(0, "spawn", "--name", "gone", "Work.")
		s.Exits(0, "cancel", "gone")
		journal := filepath.Join(s.Folder(), "journal.jsonl")
		records := func() int {
			data, err := os.ReadFile(journal)
			s.Must(err)
			return strings.Count(string(data), `"epoch"`)
		}
		before := records()
		for _, bad := range [][3]string{
			{"root/controls/typo", "puase\n", "puase"},
			{"root/controls/two", "pause\nstop\n", "pause"},
			{"root/inbox/wide.md", "\xff\xfeh\x00i\x00", "UTF-16"},
			{"root/inbox/latin.md", "caf\xe9", "UTF-8"},
			{"root/inbox/huge.md", strings.Repeat("x", 5<<20), "larger than"},
			{"root/inbox/note.txt", "hello", ".md"},
			{"gone/inbox/late.md", "hello", "cancelled"},
			{"gone/controls/again", "resume", "cancelled"},
			{"nobody/controls/1", "stop", "no agent"},
			{"x/request.md", "---\ngrant: [read]\n---\nWork.", "grant"},
			{"y/request.md", "---\ngrants: [sudo]\n---\nWork.", "sudo"},
			{"z/request.md", "---\nmodel: nonsense\n---\nWork.", "nonsense"},
			{"bad name/request.md", "Work.", "not a valid name"},
			{"no.parent/request.md", "Work.", "no agent"},
			{"GONE/request.md", "Work.", "already"},
		} {
			s.Drop(bad[0], bad[1])
			agent, _, _ := strings.Cut(bad[0], "/")
			kept := agent + "/rejected/" + filepath.Base(bad[0])
			s.Equal("the file that is kept", awaitFile(s, kept) == bad[1], true)
			s.Has(s.View(kept+".error"), bad[2])
		}
		s.Must(syscall.Mkfifo(s.Volume("root/inbox/fifo.md"), 0o600))
		s.Must(os.Symlink(journal, s.Volume("root/inbox/link.md")))
		s.Has(awaitFile(s, "root/rejected/fifo.md.error")+awaitFile(s, "root/rejected/link.md.error"), "regular", "regular")
		s.Equal("the number of records", records(), before)
		root.Release()
		s.Ends(0, owner)
	})
}

func TestAReplacedWriteOnceFileIsRejectedAndRestored(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		owner, root := busyRoot(s)
		for _, name := range []string{"a", "b"} {
			s.Drop(name+"/request.md", "the task")
			s.Drop(name+"/inbox/note.md", "the note")
			s.Until("it has settled", func() bool { return strings.Contains(s.View(name+"/status.json"), `"settled":true,"inputs":2`) })
		}
		replace := func(name string) {
			s.Drop(name+"/request.md", "another task")
			s.Drop(name+"/inbox/note.md", "another note")
		}
		restored := func(name string) {
			s.Has(awaitFile(s, name+"/rejected/request.md")+awaitFile(s, name+"/rejected/note.md"), "another task", "another note")
			s.Has(awaitFile(s, name+"/request.md")+awaitFile(s, name+"/inbox/note.md"), "the task", "the note")
			s.Count(s.Heard(name), "another", 0)
		}
		replace("a")
		restored("a")
		root.Release()
		s.Ends(0, owner)
		replace("b") // while the run has no owner
		s.Exits(0, "resume")
		restored("b")
	})
}

func TestDeletedViewFilesAreRebuiltAndForgedOnesDecideNothing(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"), rawCall("send", `{"agent":"a","message":"More."}`), rig.Wait("a"))}})
		s.Exits(0, "run", "Work.")
		s.Exits(0, "stop", "a")
		views := func() string {
			return s.Sh(fmt.Sprintf(`cd %q && find . -name '*.json' -o -name '*.md' | sort | xargs tail -n +1`, s.Volume("")))
		}
		before, asked := views(), s.Server.Stats().Requests
		s.Has(before, "a/delivered.json", "a/inbox/", "a/request.md", "a/results/2.json", "a/status.json", "a/stop.json", "root/child-waits/", "input_hash")
		s.Sh(fmt.Sprintf(`cd %q && rm -r */*.json */*.md */inbox */results */child-waits`, s.Volume("")))
		s.Exits(0, "resume", "--auto")
		s.Equal("the rebuilt files", views(), before)

		s.Drop("a/status.json", `{"state":"running"}`)
		s.Drop("a/stop.json", `{"version":99`)
		s.Drop("root/stop.json", s.View("a/stop.json"))
		s.Exits(0, "resume", "--auto")
		s.Equal("the files after forgeries", views(), before)
		s.Equal("the number of requests", s.Server.Stats().Requests, asked)
	})
}

func TestControlsAreReadBeforeAnyWorkStarts(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Exits(0, "run", "Work.")
		s.Drop("root/inbox/early.md", "before the Stop")
		s.Drop("stopped/request.md", "Work.")
		s.Exits(0, "stop")
		s.Drop("paused/request.md", "Work.")
		s.Drop("paused/control", "pause")
		s.Run("resume", "--auto")
		s.Equal("the number of requests", s.Server.Stats().Requests, 1)
		s.Equal("the states", s.Status("stopped").State+" "+s.Status("paused").State, "interrupted paused")

		s.Exits(0, "cancel", "paused")
		s.Drop("root/inbox/late.md", "after the Stop")
		s.Exits(0, "resume", "--auto")
		s.Has(s.Heard("root"), "before the Stop", "after the Stop")
		s.Equal("the number of requests", s.Server.Stats().Requests, 2)
	})
}

func TestAnAgentReadsItsOwnChildrensVolumesAndWritesNone(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Script(stage.Script{
			"root": {
				rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"), rawCall("archive", `{"agent":"a"}`), rig.Spawn("b", "Work."), rig.Wait("b")),
				rig.Calls(
					rig.FS("ls .volumes/agents"), rig.FS("cat .volumes/agents/a/results/1.json"), rawCall("read", `{"path":".volumes/agents/a/files/made"}`),
					rawCall("write", `{"path":".volumes/agents/a/status.json","content":"{}"}`), rig.Edit(".volumes/agents/a/files/made", "by", "not by"),
					rig.FS("cat .volumes/agents/a/../../../token"), rig.FS("cat .volumes/agents/a/files/leak"), rig.FS("diff agents/a"),
				),
			},
			"a": {rig.Calls(rig.Bash("echo by a > made; ln -s " + s.Dir + "/home/.ssh/id leak")), rig.Answer("A's answer.")},
			"b": {rig.Calls(rig.FS("cat .volumes/agents/a/status.json"), rawCall("send", `{"agent":"a","message":"hi"}`), rig.Wait("root"), rig.Wait())},
		})
		s.Sh("mkdir ~/.ssh; echo private > ~/.ssh/id")
		s.Exits(0, "run", "--fork", fork, "Work.")
		callGives(s, "root", 5, false, "a/", "b/")
		callGives(s, "root", 6, false, "A's answer.")
		callGives(s, "root", 7, false, "by a")
		for call := 8; call <= 11; call++ {
			callGives(s, "root", call, true)
		}
		callGives(s, "root", 12, false, "+by a")
		s.Count(s.Heard("root"), "private", 0)
		for call := range 4 {
			callGives(s, "b", call, true)
		}
		s.Equal("the project's files", s.Sh("ls -A"), "")
	})
}
