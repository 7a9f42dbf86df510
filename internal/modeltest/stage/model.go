package stage

import (
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// Script lists each agent's replies. Past their end, an agent answers "done".
type Script = map[string][]modeltest.Reply

type cue struct {
	agent string
	step  int
}

type model struct {
	mu       sync.Mutex
	respond  func(*modeltest.Request) modeltest.Reply
	holds    []cue
	requests []*modeltest.Request
	excused  int // rejections
}

// Task returns a task that names its agent, so that the model knows who asks
// whatever the system prompt says.
func Task(agent string) string { return "Act as <" + agent + ">." }

// Script sets what the model says.
func (s *Stage) Script(script Script) { s.Respond(rig.Steps(script)) }

// Respond sets what the model says. Its calls may overlap.
func (s *Stage) Respond(f func(*modeltest.Request) modeltest.Reply) {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	s.model.respond = f
}

// Hold makes one request wait at the gate: an agent's next that follows so many replies.
func (s *Stage) Hold(agent string, step int) {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	s.model.holds = append(s.model.holds, cue{agent, step})
}

func (s *Stage) respond(req *modeltest.Request) modeltest.Reply {
	if _, rest, named := strings.Cut(Said(req), "Act as <"); named {
		req.Agent, _, _ = strings.Cut(rest, ">")
	}
	m := &s.model
	m.mu.Lock()
	m.requests = append(m.requests, req)
	respond, held := m.respond, slices.Index(m.holds, cue{req.Agent, req.Step()})
	if held >= 0 {
		m.holds = slices.Delete(m.holds, held, held+1)
	}
	m.mu.Unlock()
	if held >= 0 {
		s.Visit(req.Context)
	}
	if respond == nil {
		return rig.Answer("done")
	}
	return respond(req)
}

// Rejected returns the rules that requests have broken so far, and excuses them.
func (s *Stage) Rejected() (rules []modeltest.Rule) {
	for _, r := range s.Server.Rejections() {
		rules = append(rules, r.Rule)
	}
	s.model.excused = len(rules)
	return rules
}

// Requests returns an agent's valid requests so far.
func (s *Stage) Requests(agent string) []*modeltest.Request {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.model.requests), func(r *modeltest.Request) bool { return r.Agent != agent })
}

// Last returns an agent's latest request.
func (s *Stage) Last(agent string) *modeltest.Request {
	all := s.Requests(agent)
	if len(all) == 0 {
		s.Failf("%s has made no model request", agent)
	}
	return all[len(all)-1]
}

// Heard returns the words of an agent's latest request.
func (s *Stage) Heard(agent string) string { return Said(s.Last(agent)) }

// Result returns the result of an agent's call, counted from 0 over its conversation.
func (s *Stage) Result(agent string, call int) history.Row {
	results := slices.DeleteFunc(slices.Clone(s.Last(agent).Rows), func(row history.Row) bool { return row.Kind != history.Result })
	if call >= len(results) {
		s.Failf("%s has no result of call %d in:\n%.3000s", agent, call, s.Heard(agent))
	}
	return results[call]
}

// Said joins the words of a request's conversation.
func Said(req *modeltest.Request) string {
	var b strings.Builder
	for _, row := range req.Rows {
		b.WriteString(row.Text + "\n")
	}
	return b.String()
}
