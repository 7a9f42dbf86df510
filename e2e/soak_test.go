package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

var (
	soakKills = flag.Int("soak.kills", 30, "how many times the soak kills an owner")
	soakSeed  = flag.Uint64("soak.seed", 1, "the seed of the soak's choices")
)

// soak is one job: a tree whose commands each log that they ran.
type soak struct {
	scene
	rng   *rand.Rand
	asked chan struct{} // a model request has arrived

	mu   sync.Mutex
	last map[string]*modeltest.Request // each agent's latest request
}

func TestKillsAtRandomMomentsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	t.Logf("replay with: go test ./e2e -run %s -soak.kills %d -soak.seed %d", t.Name(), *soakKills, *soakSeed)
	rng := rand.New(rand.NewPCG(*soakSeed, 0))
	kills, jobs := 0, 0
	for ; kills < *soakKills && !t.Failed(); jobs++ {
		t.Run(fmt.Sprint("job ", jobs), func(t *testing.T) {
			s := &soak{rng: rng, asked: make(chan struct{}, 1), last: map[string]*modeltest.Request{}}
			s.scene = newScene(t, modeltest.Config{Respond: s.respond})
			kills += s.job(modeltest.APIs()[jobs%3], []string{"auto", "copy"}[jobs%2])
		})
	}
	t.Logf("%d kills in %d jobs", kills, jobs)
}

func (s *soak) respond(req *modeltest.Request) modeltest.Reply {
	s.mu.Lock()
	s.last[req.Agent] = req
	s.mu.Unlock()
	select {
	case s.asked <- struct{}{}:
	default:
	}
	logged := func(n int) modeltest.Call {
		return rig.Bash(fmt.Sprintf("echo %s-%d >> %s/ran; sleep 0.004; echo %[1]s-%[2]d > %[1]s-%[2]d.txt", req.Agent, n, s.Shared))
	}
	steps := []modeltest.Reply{rig.Calls(logged(0), logged(1)), rig.Calls(logged(2))}
	if children := map[string][]string{"root": {"a", "b"}, "a": {"deep"}}[req.Agent]; children != nil {
		var spawns, merges []modeltest.Call
		for _, name := range children {
			spawns, merges = append(spawns, rig.Spawn(name, "work")), append(merges, rig.FS("merge agents/"+name))
		}
		steps = append(steps, rig.Calls(spawns...), rig.Calls(logged(3)), rig.Calls(rig.Wait(children...)))
		if req.Step() >= len(steps) && slices.ContainsFunc(children, func(name string) bool { return !strings.Contains(said(req), name+`."`) }) {
			return rig.Calls(rig.Wait(children...)) // a message ended the wait early
		}
		if req.Step() >= len(steps) && !called(req, "fs") {
			return rig.Calls(merges...)
		}
	}
	if req.Step() < len(steps) {
		return steps[req.Step()]
	}
	return rig.Answer("final-" + req.Agent + ".")
}

func called(req *modeltest.Request, tool string) bool {
	for _, row := range req.Rows {
		if len(row.Calls) > 0 && row.Calls[0].Tool == tool {
			return true
		}
	}
	return false
}

// job runs to its end, and returns how often a live owner was killed on the way.
func (s *soak) job(api modeltest.API, fork string) (kills int) {
	s.must(s.Write("README", "soak\n"))
	s.must(s.Commit())
	start := []string{"run", "--run", "soak", "--model", api.Model(), "--fork", fork, "--writable", s.Shared, "Work."}
	var acknowledged []string
	for args := start; ; {
		owner := s.Start(args...)
		// Some kills land in recovery, and the rest some way into the work.
		if s.rng.IntN(3) > 0 {
			select {
			case <-s.asked:
			case <-owner.Done:
			}
		}
		var sender *rig.Process
		message := fmt.Sprintf("message-%d.", kills)
		if s.Server.Stats().Requests > 0 && len(acknowledged) < 3 && s.rng.IntN(3) == 0 {
			sender = s.Start("send", "--auto", "root", message)
		}
		time.Sleep(time.Duration(s.rng.IntN(40_000)) * time.Microsecond)
		o := owner.Kill()
		if sender != nil {
			s.ended(0, sender.Wait())
			acknowledged = append(acknowledged, message)
		}
		if o.Exit == 0 && sender == nil {
			break
		} else if o.Exit > 0 {
			s.t.Fatal(o)
		}
		if o.Exit < 0 {
			kills++
		}
		if s.Server.Stats().Requests > 0 {
			args = []string{"resume", "--auto"}
		}
	}
	s.judge(acknowledged)
	return kills
}

func (s *soak) judge(acknowledged []string) {
	s.contains("the root's result", s.exits(0, "wait", "root").Stdout, "final-root.")
	s.exits(0, "history", "verify")
	s.mu.Lock()
	defer s.mu.Unlock()
	for agent, once := range map[string][]string{"root": append(acknowledged, "final-a.", "final-b."), "a": {"final-a.deep."}} {
		for _, text := range once {
			if n := arrivals(s.last[agent], text); n != 1 {
				s.t.Errorf("%s was told %q %d times:\n%s", agent, text, n, said(s.last[agent]))
			}
		}
	}
	ran, err := os.ReadFile(filepath.Join(s.Shared, "ran"))
	s.must(err)
	for agent, req := range s.last {
		results := map[string]string{}
		for _, row := range req.Rows {
			results[row.CallID] = row.Text
		}
		n := 0
		for _, row := range req.Rows {
			for _, call := range row.Calls {
				if call.Tool == "bash" {
					s.judgeCommand(fmt.Sprintf("%s-%d", agent, n), results[call.ID], "\n"+string(ran))
					n++
				}
			}
		}
	}
}

// arrivals counts a message or a child's result in a conversation. Waiting
// again for a settled child rightly shows its result again, so waits count once.
func arrivals(req *modeltest.Request, text string) int {
	inputs, waits := 0, 0
	for _, row := range req.Rows {
		if row.CallID == "" {
			inputs += strings.Count(row.Text, text)
		} else {
			waits = max(waits, strings.Count(row.Text, text))
		}
	}
	return inputs + waits
}

// judgeCommand compares what the model was told of a command with what happened.
func (s *soak) judgeCommand(name, result, ran string) {
	runs := strings.Count(strings.ReplaceAll(ran, "\n", "\n\n"), "\n"+name+"\n")
	switch {
	case strings.Contains(result, "exit status 0"):
		if runs != 1 || s.Read(name+".txt") != name+"\n" {
			s.t.Errorf("%s succeeded, but ran %d times and left %q in the project", name, runs, s.Read(name+".txt"))
		}
	case strings.Contains(result, "outcome unknown") && runs <= 1:
	case strings.Contains(result, "not run: an earlier call") && runs == 0:
	default:
		s.t.Errorf("%s ran %d times, and its result is %q", name, runs, result)
	}
}
