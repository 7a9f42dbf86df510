package main

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

const (
	root     = "root"
	finished = "The job is finished." // every agent's last answer
	summary  = "So far all has gone well."

	// The proof is not in its command's text, so only running it gives the proof.
	proofCommand = "echo proof-$((6*7))"
	proof        = "proof-42"
)

// script answers an agent's request, counted from 0. Calls may overlap.
type script func(agent string, step int, req *modeltest.Request) modeltest.Reply

// calling has every agent make the calls, one a reply, and then answer.
func calling(calls ...modeltest.Call) script {
	return func(_ string, step int, _ *modeltest.Request) modeltest.Reply {
		if step < len(calls) {
			return rig.Calls(calls[step])
		}
		return rig.Answer(finished)
	}
}

var answering = calling()

// leading has the root make one reply of calls, and leaves the others to a script.
func leading(calls []modeltest.Call, others script) script {
	return func(agent string, step int, req *modeltest.Request) modeltest.Reply {
		switch {
		case agent != root:
			return others(agent, step, req)
		case step == 0:
			return rig.Calls(calls...)
		}
		return rig.Answer(finished)
	}
}

// job is a model that keeps what it was asked. It decodes nothing while a
// program waits for it.
type job struct {
	script script

	mu       sync.Mutex
	arrivals map[string][]time.Time
	last     map[string]*modeltest.Request
}

func (s *scene) play(sc script) *job {
	j := &job{script: sc, arrivals: map[string][]time.Time{}, last: map[string]*modeltest.Request{}}
	s.job.Store(j)
	return j
}

const taskOpening = "Act as the agent named "

// task names an agent to the model, for programs whose requests do not.
func task(agent string) string { return taskOpening + agent + "." }

func agentOf(req *modeltest.Request) string {
	if req.Agent != "" {
		return req.Agent
	}
	_, rest, _ := bytes.Cut(req.Body, []byte(taskOpening))
	name, _, _ := bytes.Cut(rest, []byte("."))
	return cmp.Or(string(name), root)
}

// aside tells a request for a summary or a title from a step.
func aside(req *modeltest.Request) bool {
	has := func(text string) bool { return bytes.Contains(req.Body, []byte(text)) }
	if req.Agent != "" {
		return has(`"tool_choice":{"type":"none"}`)
	}
	return !has(`"tools":[{`) || has("Your task is to create a detailed summary") // Claude Code's still offers tools
}

func (j *job) respond(req *modeltest.Request) modeltest.Reply {
	now := time.Now()
	if aside(req) {
		return rig.Answer(summary)
	}
	agent := agentOf(req)
	j.mu.Lock()
	step := len(j.arrivals[agent])
	j.arrivals[agent], j.last[agent] = append(j.arrivals[agent], now), req
	j.mu.Unlock()
	return j.script(agent, step, req)
}

// asked returns when each of an agent's requests arrived, and the last of them.
func (j *job) asked(agent string) ([]time.Time, *modeltest.Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.arrivals[agent]), j.last[agent]
}

// did returns when an agent's requests arrived. It requires that they followed
// so many steps, and that the last holds each part and no failed result.
func (j *job) did(agent string, steps int, parts ...string) []time.Time {
	arrivals, last := j.asked(agent)
	require(len(arrivals) == steps+1, "%s made %d requests for %d steps", agent, len(arrivals), steps)
	_ = last.Decode() // peers send fields that the decoder does not know
	succeeded(last.Rows)
	holds(string(last.Body), parts...)
	return arrivals
}

// succeeded joins the results among some rows, of which none may have failed.
func succeeded(rows []history.Row) string {
	var all bytes.Buffer
	for _, r := range rows {
		if r.Kind == history.Result {
			require(!r.Failed, "a call failed: %.1000s", r.Text)
			all.WriteString(r.Text)
		}
	}
	return all.String()
}
