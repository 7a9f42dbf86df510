package core

import (
	"fmt"
	"slices"
)

// Policy says which calls need a person's approval.
type Policy string

// The approval policies.
const (
	AskOutside Policy = ""    // only a command that leaves the sandbox
	AskAlways  Policy = "ask" // every call that the shell runs and that may change something
	AskNever   Policy = "all"
)

// Approval is a question to a person: may this call run?
type Approval struct {
	N     int     `json:"n"` // its id, from 1 in each run
	Agent AgentID `json:"agent"`
	Row   int64   `json:"row"` // of the reply that holds the call
	Call  int     `json:"call"`

	Outside   bool   `json:"outside,omitzero"`   // the call would leave the sandbox
	Rule      string `json:"rule,omitzero"`      // the ask rule that matches the call
	Suggested string `json:"suggested,omitzero"` // the rules that [Verdict.Always] adds; empty if that is not offered
}

// RuleMatches says which of the user's permission rules match a call.
type RuleMatches struct {
	Deny  string `json:"deny,omitzero"` // the text of a matching rule
	Ask   string `json:"ask,omitzero"`
	Allow bool   `json:"allow,omitzero"` // allow rules cover the whole call
	// Suggested holds the allow rules that would cover the call, one a line.
	Suggested string `json:"suggested,omitzero"`
}

// FormatDenial returns the result of a call that the deny rule with this text matches.
func FormatDenial(rule string) string {
	return fmt.Sprintf("not run: the user's permission rule %s denies it; do not try it again another way", rule)
}

// needsApproval applies the precedence of ask rules and hooks over allow rules,
// and of those over the policy. A deny rule has already refused its call.
func (s *State) needsApproval(c *Call) bool {
	switch {
	case c.Approved:
		return false
	case c.Doubted || c.Rules.Ask != "":
		return true
	case c.Action != Run || c.Rules.Allow:
		return false
	default:
		return s.Limits.Approve == AskAlways || c.Outside && s.Limits.Approve != AskNever
	}
}

// awaitsApproval reports whether a's call c must wait for a person.
func (s *State) awaitsApproval(a *Agent, c *Call) bool {
	return s.needsApproval(c) || s.asking(a).N != 0
}

// asking returns the agent's open approval, or the zero Approval.
func (s *State) asking(a *Agent) Approval {
	if i := slices.IndexFunc(s.Approvals, func(q Approval) bool { return q.Agent == a.ID }); i >= 0 {
		return s.Approvals[i]
	}
	return Approval{}
}

func (s *State) seekApproval(a *Agent, c *Call) {
	switch {
	case s.asking(a).N != 0:
	case c.PermissionHook:
		s.runHook(a, Hook{Point: PermissionRequest, Row: a.CallRow, Call: c.N})
	default:
		s.record(Record{Kind: Asked, Agent: a.ID, Call: c.N})
	}
}

func (s *State) applyAsk(a *Agent, r *Record) {
	s.Asks++
	c := a.call(r.Call)
	q := Approval{N: s.Asks, Agent: a.ID, Row: a.CallRow, Call: r.Call, Outside: c.Outside, Rule: c.Rules.Ask}
	if !c.Doubted && c.Rules.Ask == "" {
		q.Suggested = c.Rules.Suggested
	}
	s.Approvals = append(s.Approvals, q)
	s.step.shifted = true
}

func (ev Verdict) decide(s *State) {
	if s.repeated(ev.ID) {
		return
	}
	if no := ev.objection(s); no.Code != "" {
		s.reply(no)
		return
	}
	q := s.Approvals[slices.IndexFunc(s.Approvals, ev.answers)]
	r := Record{Kind: Approved, Agent: q.Agent, Call: q.Call, ID: ev.ID, Always: ev.Always}
	if !ev.Allow {
		r.Kind, r.Always = Decided, false
		r.Outcome = Outcome{Kind: Declined, Text: "the user denied this call; do not try it again another way"}
		if ev.Reason != (Ref{}) {
			r.Outcome.Text, r.Outcome.Body = "the user denied this call, and gave this reason:", ev.Reason
		}
	}
	s.record(r)
}

func (ev Verdict) answers(q Approval) bool { return q.N == ev.Approval }

func (ev Verdict) objection(s *State) Reply {
	_, retried := s.Receipts[ev.ID]
	switch i := slices.IndexFunc(s.Approvals, ev.answers); {
	case retried:
		return Reply{}
	case i < 0:
		return Reply{ID: ev.ID, Code: NotFound, Text: fmt.Sprintf("no approval %d is waiting for an answer", ev.Approval)}
	case ev.Allow && ev.Always && s.Approvals[i].Suggested == "":
		return Reply{ID: ev.ID, Code: Refused, Text: fmt.Sprintf(
			"approval %d can only be allowed once: an ask rule or a hook requires it, or no rule can describe its call", ev.Approval)}
	default:
		return Reply{}
	}
}

func (s *State) applyApprove(a *Agent, r *Record) {
	a.call(r.Call).Approved = true
	s.closeApproval(a)
	if r.Always {
		s.allowEqualCalls(a.call(r.Call).Rules.Suggested)
	}
	s.answer(r.ID, a, Receipt{Code: OK})
}

// allowEqualCalls applies the new allow rules suggested to the open calls of
// every agent, which were matched without them, and closes their approvals.
func (s *State) allowEqualCalls(suggested string) {
	for _, a := range s.subtree(s.Agent(Root)) {
		for i := range a.Calls {
			if rules := &a.Calls[i].Rules; rules.Suggested == suggested {
				rules.Allow = true
			}
		}
		if s.asking(a).Suggested == suggested {
			s.closeApproval(a)
			s.touch(a)
		}
	}
}

func (s *State) closeApproval(a *Agent) {
	s.Approvals = rest(slices.DeleteFunc(s.Approvals, func(q Approval) bool { return q.Agent == a.ID }), 0)
}

func (q Approval) reason() string {
	return fmt.Sprintf("%s needs approval %d; answer with: harness approve %d, or: harness deny %d", q.Agent, q.N, q.N, q.N)
}

// approvalUnder returns an open approval in an agent's subtree, or the zero Approval.
func (s *State) approvalUnder(top AgentID) Approval {
	if i := slices.IndexFunc(s.Approvals, func(q Approval) bool { return q.Agent.Under(top) }); i >= 0 {
		return s.Approvals[i]
	}
	return Approval{}
}
