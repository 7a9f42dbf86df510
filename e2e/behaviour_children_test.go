package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func TestGrantsBindEveryToolOfAChild(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Must(s.Write("f", "original\n"))
		s.Script(stage.Script{
			"root": {rig.Calls(rawCall("spawn", `{"name":"a","task":"Look.","grants":["bash","fs","spawn","wait"]}`), rig.Wait("a"))},
			"a": {rig.Calls(
				rig.Bash("cat f && echo fine > $TMPDIR/t"), rig.Bash("echo changed > f"), rawCall("write", `{"path":"g","content":"x"}`),
				rawCall("spawn", `{"name":"b","task":"Work.","grants":["write"]}`),
				rawCall("spawn", `{"name":"c","task":"Work.","grants":["bash","wait"]}`), rig.Wait("c"), rig.FS("merge agents/c"),
			)},
			"a.c": {rig.Calls(rig.Bash("rm f"), rig.Spawn("d", "Work."))},
		})
		s.Exits(0, "run", "--fork", fork, "Work.")
		for call, failed := range []bool{false, true, true, true, false, false, true} {
			callGives(s, "a", call, failed)
		}
		callGives(s, "a.c", 0, true)
		callGives(s, "a.c", 1, true)
		s.Equal("the grandchild's tools", fmt.Sprint(s.Last("a.c").Tools), "[bash]")
		s.Equal("the child's changes", s.Exits(0, "diff", "a").Stdout, "")
	})
}

func TestOversizedResultsBecomePathsThatCanBeRead(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		script := stage.Script{
			"big": {rig.Answer(strings.Repeat("a long line\n", 20_000) + "The very end.")}, "small": {rig.Answer("Brief.")},
			"root": {rig.Calls(rig.Spawn("big", "Work."), rig.Spawn("small", "Work."), rig.Wait("big", "small"), rig.Bash("yes é | head -c 20000000"))},
		}
		s.Respond(func(req *modeltest.Request) modeltest.Reply {
			if req.Agent != "root" || req.Step() != 1 {
				return rig.Steps(script)(req)
			}
			read := func(row int, prefix, rest string) modeltest.Call {
				_, name, _ := strings.Cut(req.Latest()[row].Text, prefix)
				name = strings.TrimSuffix(name[:max(0, strings.IndexAny(name, `"]`))], ".")
				return rawCall("read", fmt.Sprintf(`{"path":%q,%s}`, prefix+name, rest))
			}
			return rig.Calls(read(2, ".volumes/agents/big/", `"offset":19990`), read(3, ".volumes/output/", `"offset":50000,"limit":1`))
		})
		s.Exits(0, "run", "Work.")
		callGives(s, "root", 2, false, ".volumes/agents/big/results/1", "Brief.")
		s.Count(s.Result("root", 2).Text, "a long line", 0)
		s.Equal("whether the output is cut", len(s.Result("root", 3).Text) < 32_000, true)
		s.Count(s.Result("root", 3).Text, "\ufffd", 0)
		callGives(s, "root", 4, false, "The very end.")
		callGives(s, "root", 5, false, "50000", "é")
	})
}

func TestAMessageEndsAWaitAndAnUnreadResultArrivesOnceAfterACrash(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"))}, "a": {rig.Answer("A's answer.")}})
		s.Hold("a", 0)
		s.Hold("root", 1)
		owner := s.Begin("run", "Work.")
		child := s.Arrival()
		s.Exits(0, "send", "root", "A word.")
		s.Arrival()
		callGives(s, "root", 1, false, `"settled":false`)
		child.Release()
		s.Exits(0, "wait", "a")
		owner.Kill()
		s.Exits(0, "resume")
		s.Has(s.Heard("root"), "A word.", "not the user's", "A's answer.")
		s.Count(s.Heard("root"), "A's answer.", 1)
		s.Equal("the child's requests", len(s.Requests("a")), 1)
	})
}

func TestCapsRefuseASpawnAndATokenLimitKeepsTheWork(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Spawn("b", "Work.")), rig.Calls(rig.Wait("a"))}, "a": {rig.Calls(rig.Spawn("c", "Work."))}})
		s.Has(s.Exits(4, "run", "--max-agents", "1", "--max-depth", "1", "--max-tokens", "10", "Work.").Stderr, "--max-tokens")
		s.Exits(4, "resume")
		s.Equal("the number of requests", s.Server.Stats().Requests, 1)
		s.Exits(0, "resume", "--max-tokens", "1000000")
		callGives(s, "root", 1, true, "yourself")
		callGives(s, "a", 0, true)
	})
}

func TestAServerLeftRunningHoldsUpNoWaitAndEndsWithItsAgent(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Must(s.Write("CLAUDE.md", "The top rule.\n"))
		s.Must(s.Write("sub/AGENTS.md", "The nested rule.\n"))
		s.Script(stage.Script{"a": {rig.Calls(
			rig.Bash(s.Knock()+"; sleep 600 & cat; echo started"), rawCall("bash", `{"command":"echo partial; sleep 600","timeout":1}`), rig.FS("ls sub"),
		)}})
		s.Exits(0, "spawn", "--fork", fork, "--name", "a", "Work.")
		server := s.Arrival()
		s.Exits(0, "wait", "a")
		server.Gone()
		callGives(s, "a", 0, false, "started")
		callGives(s, "a", 1, true, "timed out")
		s.Has(s.Last("a").System+s.Heard("a"), "The top rule.", "The nested rule.")
	})
}
