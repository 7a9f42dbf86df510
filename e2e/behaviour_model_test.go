package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func behavesOnEachAPI(t *testing.T, scenario func(*stage.Stage)) {
	t.Parallel()
	for _, api := range modeltest.APIs() {
		t.Run(string(api), func(t *testing.T) {
			behaves(t, func(s *stage.Stage) {
				s.Env = append(s.Env, "HARNESS_MODEL="+api.Model())
				scenario(s)
			})
		})
	}
}

func writePicture(s *stage.Stage, name string) {
	var picture bytes.Buffer
	s.Must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	s.Must(s.Write(name, picture.String()))
}

func imagesIn(req *modeltest.Request) (n int) {
	for _, row := range req.Rows {
		n += len(row.Images)
	}
	return n
}

func TestARequestIsReplayedByteForByteThoughTheProjectChanged(t *testing.T) {
	behavesOnEachAPI(t, func(s *stage.Stage) {
		s.Must(s.Write("AGENTS.md", "Use tabs.\n"))
		writePicture(s, "p.png")
		s.Script(stage.Script{"root": {rig.Calls(
			rig.Bash(`printf 'a\0b\377\033[31m<&>\342\200\250'`), rawCall("read", `{ "path" : "p.png" }`), rawCall("bash", `{"command": "cut off`),
		)}})
		s.Hold("root", 1)
		owner := s.Begin("run", "--attach", "p.png", "Work.")
		s.Arrival()
		owner.Kill()
		before := s.Last("root")
		s.Must(s.Write("AGENTS.md", "Use spaces.\n"))
		s.Exits(0, "resume")
		s.Equal("the number of requests", len(s.Requests("root")), 3)
		s.Equal("the request", string(s.Last("root").Body), string(before.Body))
		s.Has(before.System, "Use tabs.")
		s.Equal("its images", imagesIn(before), 2)
	})
}

func TestAChangeOfProviderLeavesReasoningOut(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Respond(func(req *modeltest.Request) modeltest.Reply {
			reply := rig.Answer("done")
			if req.Step()%2 == 0 {
				reply = rig.Calls(rig.Bash("true"))
			}
			reply.Reasoning = "thought-on-" + string(req.API)
			return reply
		})
		s.Exits(0, "run", "Work.")
		for _, api := range []modeltest.API{modeltest.Responses, modeltest.Chat, modeltest.Anthropic} {
			s.Drop("root/inbox/"+string(api)+".md", "Again.")
			s.Exits(0, "resume", "--model", api.Model())
			body := string(s.Last("root").Body)
			s.Equal("the API", s.Last("root").API, api)
			s.Count(body, "thought-on-", strings.Count(body, "thought-on-"+string(api)))
		}
	})
}

func TestRejectedContentIsReplacedOnce(t *testing.T) {
	behavesOnEachAPI(t, func(s *stage.Stage) {
		writePicture(s, "p.png")
		s.Respond(func(req *modeltest.Request) modeltest.Reply {
			switch {
			case imagesIn(req) > 0:
				return modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusBadRequest, Message: "Could not process image"}}
			case bytes.Contains(req.Body, []byte("stale-thought")):
				return modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusBadRequest, Message: "Invalid `signature` in `thinking` block"}}
			case req.Step() == 0:
				return modeltest.Reply{Reasoning: "stale-thought", Calls: []modeltest.Call{rig.Bash("true")}}
			default:
				return rig.Answer("done")
			}
		})
		s.Exits(0, "run", "--attach", "p.png", "Work.")
		asked := len(s.Requests("root"))
		s.Exits(0, "send", "root", "Again.")
		s.Exits(0, "wait", "root")
		s.Equal("the requests of the next turn", len(s.Requests("root"))-asked, 1)
		s.Count(s.Heard("root"), "Your earlier reasoning is left out", 1)
	})
}

func TestASpentQuotaPausesUntilAPersonResumes(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Script(stage.Script{
			"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"))},
			"a":    {{Fault: modeltest.Fault{Status: http.StatusTooManyRequests, Code: "insufficient_quota", Message: "pay up"}}},
		})
		s.Has(s.Exits(4, "run", "--model", modeltest.Responses.Model(), "Work.").Stderr, "pay up")
		callGives(s, "root", 1, false, `"paused"`, "pay up")
		s.Exits(4, "resume", "--auto")
		s.Equal("its requests, and its result", fmt.Sprint(len(s.Requests("a")), s.View("a/results/1.json")), "1")
		s.Script(stage.Script{"a": {rig.Answer("Paid.")}})
		s.Exits(0, "resume")
		s.Count(s.Heard("root"), "Paid.", 1)
	})
}

func TestAFailedChildNeverReadsAsSuccessAndItsSiblingsFinish(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		look := rig.Calls(rig.FS("ls ."))
		script := stage.Script{
			"empty": {{}}, "long": {{Text: "half", Calls: []modeltest.Call{rawCall("bash", `{"command":"touch x`)}, Finish: modeltest.OutputLimit}, {Text: "half", Finish: modeltest.OutputLimit}},
			"denied": {{Fault: modeltest.Fault{Status: http.StatusUnauthorized, Message: "revoked"}}}, "loops": {look, look, look, look},
		}
		names := []string{"empty", "long", "denied", "loops", "fine"}
		var calls []modeltest.Call
		for _, name := range names {
			calls = append(calls, rig.Spawn(name, "Work."))
		}
		script["root"] = []modeltest.Reply{rig.Calls(append(calls, rig.Wait(names...))...)}
		s.Script(script)
		s.Exits(0, "run", "--max-steps", "3", "Work.")
		callGives(s, "root", 5, false, "failed", "empty reply", "failed", "output limit", "failed", "revoked", "failed", "--max-steps", "answered")
	})
}

func TestCallsWithSloppyIDsEachRunOnce(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		var replies []modeltest.Reply
		for _, quirk := range []modeltest.IDQuirk{modeltest.RepeatedIDs, modeltest.MissingIDs, modeltest.ZeroIndexes, modeltest.RepeatedIDs} {
			reply := rig.Calls(rig.Bash("printf a >> ran"), rig.Bash("printf b >> ran"))
			reply.Fault.IDs = quirk
			replies = append(replies, reply)
		}
		s.Script(stage.Script{"root": replies})
		s.Exits(0, "run", "--model", modeltest.Chat.Model(), "Work.")
		s.Equal("what ran", s.Read("ran"), "abababab")
	})
}

func TestTheKeyIsInNoEnvironmentLogOrError(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		look := rig.Calls(rig.Bash(`env; cat /proc/*/environ /proc/*/cmdline`), rawCall("read", `{"path":"/proc/self/environ"}`))
		echo := modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusUnauthorized, Message: "bad key " + modeltest.DefaultKey}}
		s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a")), look, echo}, "a": {look, echo}})
		o := s.Exits(1, "run", "--fork", fork, "Work.")
		s.Has(o.Stderr, "bad key")
		callGives(s, "a", 0, s.Result("a", 0).Failed, "HARNESS_PORT=")
		all := o.Stdout + o.Stderr + s.Heard("root") + s.Heard("a") + s.Exits(0, "exec", "a", "--", "env").Stdout
		s.Count(all+s.Shell(`grep -rsh sk-made-up "$HARNESS_HOME"`).Stdout, modeltest.DefaultKey, 0)
		s.Equal("what others may read", s.Sh(fmt.Sprintf(`find "$HARNESS_HOME" -prune -perm /077; cd %q; find . \( -name work -o -name tmp \) -prune -o ! -type l -perm /077 -print`, s.Folder())), "")
	})
}
