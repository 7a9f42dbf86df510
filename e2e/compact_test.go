package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

var longSteps = flag.Int("long.steps", 2000, "how many steps the long run takes")

func TestALongRunInASmallWindowKeepsItsBriefAndItsChildrensResults(t *testing.T) {
	t.Parallel()
	const brief, window = "BRIEF: count all the steps.", 12_000
	var steps, summaries atomic.Int64
	var final atomic.Pointer[modeltest.Request]
	every := int64(*longSteps / 7)
	milestone := make(chan struct{}, 8)
	s := newScene(t, modeltest.Config{Window: window, Respond: func(req *modeltest.Request) modeltest.Reply {
		switch {
		case req.Agent != "root":
			return rig.Answer("the finding of " + req.Agent)
		case !strings.Contains(said(req), brief) && !req.Summary:
			return modeltest.Reply{Fault: modeltest.Fault{Status: 400, Message: "the brief is gone"}}
		case req.Summary:
			summaries.Add(1)
			return rig.Answer("Still counting.")
		}
		n := steps.Add(1)
		if n%every == 0 {
			milestone <- struct{}{}
		}
		switch {
		case n == 1:
			return rig.Calls(rig.Spawn("a", "look"), rig.Spawn("b", "look"))
		case n < int64(*longSteps):
			return rig.Calls(rig.Bash(fmt.Sprintf("printf '%%0400d' %d", n)))
		case !strings.Contains(said(req), "the finding of b"):
			return rig.Calls(rig.Wait("a", "b"))
		default:
			final.Store(req)
			return rig.Answer("Counted.")
		}
	}})
	owner := s.Start("run", "--context-window", fmt.Sprint(window), "--max-steps", "100000", brief)
	for i := range 6 {
		select {
		case <-milestone:
		case <-owner.Done:
			t.Fatal(owner.Wait())
		}
		if i%2 == 0 {
			owner.Kill()
			owner = s.Start("resume", "--auto")
			continue
		}
		s.exits(0, "stop")
		s.ended(3, owner.Wait())
		requests := s.Server.Stats().Requests
		s.exits(3, "resume", "--auto")
		if more := s.Server.Stats().Requests - requests; more != 0 {
			t.Fatalf("a stopped run made %d model requests", more)
		}
		owner = s.Start("resume")
	}
	s.contains("the answer", s.ended(0, owner.Wait()).Stdout, "Counted.")
	s.contains("the last request", said(final.Load()), "the finding of a")
	s.contains("the last request", said(final.Load()), "the finding of b")
	s.exits(0, "history", "verify")
	live, err := os.Stat(filepath.Join(s.Path(), "agents", "root", "history.jsonl"))
	s.must(err)
	if summaries.Load() < int64(*longSteps/200) || live.Size() > 30*window {
		t.Errorf("after %d summaries the live history has %d bytes", summaries.Load(), live.Size())
	}
	t.Logf("%d steps, %d compactions", steps.Load(), summaries.Load())
}
