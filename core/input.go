package core

import (
	"fmt"
	"slices"
)

// Origin says whether a person sent an input.
type Origin string

// The origins of input.
const (
	Manual Origin = "manual"
	Auto   Origin = "auto"
)

// Source says what an input is.
type Source string

// The sources of input.
const (
	Request Source = "request" // an agent's first input
	Message Source = "message"
	Report  Source = "report" // a child's result
	Wake    Source = "wake"   // from a background job; with no body, the job died with its owner
	Resume  Source = "resume" // a person lifted a Stop
	Notice  Source = "notice" // from the harness; it never starts a turn
)

// Input is something for an agent to read.
type Input struct {
	N      int     `json:"n,omitzero"` // its place among the agent's accepted inputs, from 1
	Source Source  `json:"source"`
	Origin Origin  `json:"origin"`
	Name   string  `json:"name,omitzero"` // of a message's file, or of a job
	Body   Ref     `json:"body,omitzero"`
	Reset  bool    `json:"reset,omitzero"`
	From   AgentID `json:"from,omitzero"` // the child that reports, or the parent that sends
	Result Result  `json:"result,omitzero"`

	Unchecked   bool `json:"unchecked,omitzero"`    // a UserPromptSubmit hook must see it first
	Blocked     bool `json:"blocked,omitzero"`      // that hook blocked it, so its row omits Body
	HookContext Ref  `json:"hook_context,omitzero"` // that hook's text for the model
}

// Inbox holds the inputs that are accepted and not yet published.
type Inbox struct {
	Mail     []Input `json:"mail,omitzero"`     // taken before each model request
	Reports  []Input `json:"reports,omitzero"`  // taken by wait, or when a turn begins
	Deferred []Input `json:"deferred,omitzero"` // not accepted until the Stop settles

	Accepted  int `json:"accepted,omitzero"`
	Delivered int `json:"delivered,omitzero"`
	Frontier  int `json:"frontier,omitzero"` // the newest mail that is published

	// The value of Accepted when the newest Stop was recorded, and when it
	// settled. Both outlast that Stop.
	StoppedAt int `json:"stopped_at,omitzero"`
	SettledAt int `json:"settled_at,omitzero"`
}

// Job is a background job whose wake-up has not fired.
type Job struct {
	Name  string `json:"name"`
	Epoch int    `json:"epoch"`
}

func (ev Send) decide(s *State) {
	id := MailID(ev.Agent, ev.Name)
	a := s.addressee(id, ev.Agent)
	if a == nil || s.refused(id, a.takesNoMail()) {
		return
	}
	in := Input{Source: Message, Origin: ev.Origin, Name: ev.Name, Body: ev.Body, Reset: ev.Reset, Unchecked: s.needsPromptCheck(a.ID, ev.Origin)}
	if a.Inbox.Accepted == 0 && a.Context.End == 0 && !a.stopping() {
		in.Source = Request
	}
	s.record(Record{Kind: Accepted, Agent: a.ID, ID: id, Input: in})
}

func (ev Woke) decide(s *State) {
	if a := s.Agent(ev.Agent); a != nil && slices.Contains(a.Jobs, Job{ev.Job, s.Epoch}) {
		s.wake(a, ev.Job, ev.Body)
	}
}

// addJob registers the background job that the record r names, if any.
func (s *State) addJob(a *Agent, r *Record) {
	if r.Job != "" {
		a.Jobs = append(a.Jobs, Job{r.Job, r.Epoch})
		s.Jobs++
	}
}

// loseJobs wakes an agent for the jobs that died with an earlier owner.
func (s *State) loseJobs(a *Agent) {
	for len(a.Jobs) > 0 && a.Jobs[0].Epoch != s.Epoch {
		s.wake(a, a.Jobs[0].Name, Ref{})
	}
}

func (s *State) wake(a *Agent, job string, body Ref) {
	s.record(Record{Kind: Accepted, Agent: a.ID, Job: job, Input: Input{Source: Wake, Origin: Auto, Name: job, Body: body}})
}

// sendCall carries out the send tool.
func (s *State) sendCall(a *Agent, c *Call) {
	child, problem := s.ownChild(a, c.Target)
	if problem == "" {
		problem = child.takesNoMail()
	}
	if s.refuseCall(a, c, problem) {
		return
	}
	in := Input{Source: Message, Origin: Auto, Name: "call-" + a.callName(c), Body: c.Body, From: a.ID}
	s.record(Record{Kind: Accepted, Agent: child.ID, ID: MailID(child.ID, in.Name), Call: c.N, Input: in})
}

func (a *Agent) takesNoMail() string {
	switch {
	case a.Fate != "" && a.ID == Root:
		return fmt.Sprintf("root is %s and takes no messages; start a new run", a.Fate)
	case a.Fate != "":
		return fmt.Sprintf("%s is %s and takes no messages; spawn a new agent", a.ID, a.Fate)
	case a.Exec:
		return fmt.Sprintf("%s runs one command and takes no messages", a.ID)
	default:
		return ""
	}
}

func (s *State) applyAccept(a *Agent, r *Record) {
	in := r.Input
	if i := slices.IndexFunc(a.Jobs, func(j Job) bool { return j.Name == r.Job }); i >= 0 {
		a.Jobs = rest(slices.Delete(a.Jobs, i, i+1), 0)
		s.Jobs--
	}
	if in.Source == Resume {
		a.Stop.Lift = false
	}
	held := "deferred until its Stop settles"
	if a.stopping() && in.Source == Message && in.Origin == Auto {
		a.Inbox.Deferred = append(a.Inbox.Deferred, in)
	} else {
		held = s.whyHeld(a, s.accept(a, in))
	}
	s.answer(r.ID, a, Receipt{Code: OK, Text: held, Body: in.Body})
	if r.Call != 0 {
		s.conclude(s.parent(a), r.Call, Outcome{Kind: Succeeded, Agent: a.ID, Text: held})
	}
}

// accept gives an input its place. It is never accepted afresh.
func (s *State) accept(a *Agent, in Input) Input {
	box := &a.Inbox
	box.Accepted++
	in.N = box.Accepted
	if in.Source == Request {
		a.Request = in.Body
	}
	if in.Source == Report {
		box.Reports = append(box.Reports, in)
	} else {
		box.Mail = append(box.Mail, in)
	}
	s.touch(a)
	if !a.stopping() && a.admits(in) {
		s.unsettle(a)
	}
	return in
}

// admits judges whether an input starts a turn, once no Stop is draining.
func (a *Agent) admits(in Input) bool {
	switch {
	case a.Fate != "" || in.Source == Notice || in.N <= a.Inbox.StoppedAt:
		return false
	case in.Origin == Manual:
		return true
	case a.stopping() || in.N <= a.Inbox.SettledAt:
		return false
	default:
		return !a.Stop.InForce() || !a.Stop.Retained && !in.Reset
	}
}

// trigger returns the newest pending input that starts a turn, by its N, or 0.
func (s *State) trigger(a *Agent) int {
	newest := 0
	for _, list := range [][]Input{a.Inbox.Mail, a.Inbox.Reports} {
		for i := len(list) - 1; i >= 0 && list[i].N > max(newest, a.Inbox.StoppedAt); i-- {
			s.visit(1)
			if a.admits(list[i]) {
				newest = list[i].N
			}
		}
	}
	return newest
}

// due reports whether the agent has a turn to begin, or a Stop to lift.
func (s *State) due(a *Agent) bool {
	return !a.stopping() && (a.Stop.Lift || s.trigger(a) != 0)
}

func (s *State) whyHeld(a *Agent, in Input) string {
	switch {
	case !a.admits(in):
		return "it is stopped; a person's message or resume starts it again"
	case s.paused(a):
		return "it is paused; resume starts it again"
	default:
		return ""
	}
}

// deliver drops the inputs up to and including the one numbered through.
func (s *State) deliver(a *Agent, list *[]Input, through int) {
	n := 0
	for ; n < len(*list) && (*list)[n].N <= through; n++ {
		if in := (*list)[n]; in.Source != Report {
			a.Inbox.Frontier = in.N
			a.Context.remember(in)
		}
	}
	s.visit(n)
	a.Inbox.Delivered += n
	*list = rest(*list, n)
}
