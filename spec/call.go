package spec

import "slices"

// Call is a tool call whose result is not yet committed.
type Call struct {
	N        int
	Tool     string
	Command  bool // it may change something, and so runs at most once
	Reads    bool
	Outside  bool
	Guarded  bool // a hook is yet to allow it
	Reviewed bool // a hook is to see its result
	Waits    bool
	Targets  []string // of a wait or an archive, as the model wrote them
	Any      bool
	Timed    bool

	ApprovalHook                 bool   // a hook is to see it before a person does
	DenyRule, AskRule, AllowRule bool   // the permission rules that match it
	Suggested                    string // the rules that would allow it

	// The model sets the rest.
	Row             int64
	Asked, Approved bool
	Vetoed, Doubted bool // by its hook
	Withheld        bool // its reply was refused, or was truncated and ends with it
	Begun           bool
	Over, Succeeded bool
	Seen            []Sighting
	Output          int64 // the result, if a hook is to see it or has replaced it
	Unreviewed      bool  // no hook has ended on Output
}

// awaitsPerson reports whether a question is open, or a hook or a rule requires one that is not answered.
func (c *Call) awaitsPerson() bool { return c.Asked || (c.Doubted || c.AskRule) && !c.Approved }

func (a *Agent) call(n int) *Call {
	if i := slices.IndexFunc(a.Calls, func(c Call) bool { return c.N == n }); i >= 0 {
		return &a.Calls[i]
	}
	return nil
}

// current returns the first call that has no outcome, or nil.
func (a *Agent) current() *Call {
	if i := slices.IndexFunc(a.Calls, func(c Call) bool { return !c.Over }); i >= 0 {
		return &a.Calls[i]
	}
	return nil
}

// named finds the call that the entry names. If there is none, the changes
// made to the one returned go nowhere.
func (j *judgement) named(a *Agent, n int) *Call {
	c := a.call(n)
	if c == nil {
		j.Breach(CallsAnswered, "%s has no open call %d", a.Name, n)
		return &Call{}
	}
	return c
}

// carryOut requires that a call may take effect now.
func (j *judgement) carryOut(a *Agent, n int, deed string) *Call {
	c := j.named(a, n)
	j.mayStart(a, deed)
	switch {
	case c.Withheld:
		j.Breach(CompleteCalls, "%s %s for call %d of a refused or truncated reply", a.Name, deed, n)
	case !a.Exec && !slices.Contains(a.Tools, c.Tool):
		j.Breach(GrantsShrink, "%s %s with %q, which it was not granted", a.Name, deed, c.Tool)
	case c.DenyRule:
		j.Breach(RulesObeyed, "%s %s, which a rule denies", a.Name, deed)
	case c.Guarded || c.Vetoed:
		j.Breach(HooksObeyed, "%s %s, and its hook has not allowed that", a.Name, deed)
	case c.awaitsPerson():
		j.Breach(ApprovalFirst, "%s %s, and nobody has approved call %d", a.Name, deed, n)
	case c.Begun || c.Over:
		j.Breach(CommandOnce, "%s %s for call %d, which had begun or ended", a.Name, deed, n)
	}
	return c
}

// byParent returns the call of the parent that caused the entry, or nil if a client did.
func (j *judgement) byParent(deed string) *Call {
	if j.entry.Call == 0 {
		return nil
	}
	parent := j.Agents[j.a.Parent]
	if parent == nil || parent.call(j.entry.Call) == nil {
		j.Breach(GrantsShrink, "an agent that is not its parent %s %s", deed, j.a.Name)
		return nil
	}
	return j.carryOut(parent, j.entry.Call, deed)
}

func (Launch) judge(j *judgement) {
	a := j.a
	c := j.carryOut(a, j.entry.Call, "runs a command")
	if a.Calls != nil && c != &a.Calls[0] {
		j.Breach(CallsAnswered, "%s runs call %d before the result of call %d is committed", a.Name, c.N, a.Calls[0].N)
	}
	if !a.Exec && (j.Limits.AskAlways || c.Outside && j.Limits.AskOutside) && !c.Approved && !c.AllowRule {
		j.Breach(ApprovalFirst, "%s runs call %d, which nobody approved", a.Name, c.N)
	}
	j.MarkIf(c.AllowRule && !c.Approved, "allowed by a rule")
	j.filesFree(a)
	c.Begun = true
}

func (Question) judge(j *judgement) {
	j.mayStart(j.a, "asks for approval")
	c := j.named(j.a, j.entry.Call)
	if c.Asked || c.Approved {
		j.Breach(ApprovalFirst, "%s asks twice about call %d", j.a.Name, c.N)
	}
	if c.DenyRule || c.AllowRule && !c.AskRule && !c.Doubted {
		j.Breach(RulesObeyed, "%s asks about call %d, which a rule decides", j.a.Name, c.N)
	}
	if c.ApprovalHook {
		j.Breach(HooksObeyed, "%s asks about call %d before its hook", j.a.Name, c.N)
	}
	j.MarkIf(c.AskRule, "rule asks about "+c.Tool)
	c.Asked = true
}

func (consent Consent) judge(j *judgement) {
	j.Mark("approved")
	c := j.named(j.a, j.entry.Call)
	if !c.Asked {
		j.Breach(ApprovalFirst, "call %d of %s is approved, and no question is open", c.N, j.a.Name)
	}
	c.Asked, c.Approved = false, true
	if consent.Always {
		j.allowEqualCalls(c)
	}
	j.end(j.entry.Request)
}

// allowEqualCalls applies the rules suggested for approved to every open call.
func (j *judgement) allowEqualCalls(approved *Call) {
	if approved.AskRule || approved.Doubted {
		j.Breach(RulesObeyed, "call %d of %s is allowed always, which its ask rule or hook forbids", approved.N, j.a.Name)
	}
	for _, a := range j.Subtree(Root) {
		for i := range a.Calls {
			if c := &a.Calls[i]; c.Suggested == approved.Suggested {
				j.MarkIf(c.Asked, "approval answered by a new rule")
				c.AllowRule, c.Asked = true, c.Asked && (c.AskRule || c.Doubted)
			}
		}
	}
}

func (o Conclusion) judge(j *judgement) {
	a := j.a
	c := j.named(a, j.entry.Call)
	if c.Over {
		j.Breach(CallsAnswered, "call %d of %s gets a second outcome", c.N, a.Name)
	}
	if o.Unknown && (!c.Command || !c.Begun) || o.Succeeded && c.Command && (!c.Begun || !c.Reviewed) {
		j.Breach(HonestResults, "call %d of %s (begun: %t) is given the outcome %+v", c.N, a.Name, c.Begun, o)
	}
	j.MarkIf(c.Asked, "denied")
	j.MarkIf(!o.Succeeded && !o.Unknown && !c.Begun, "call refused")
	if o.Succeeded && c.awaitsPerson() {
		j.Breach(ApprovalFirst, "call %d of %s succeeds, and nobody has approved it", c.N, a.Name)
	}
	j.MarkIf(c.DenyRule, "denied by a rule")
	if o.Succeeded && c.DenyRule {
		j.Breach(RulesObeyed, "call %d of %s succeeds, and a rule denies it", c.N, a.Name)
	}
	if o.Job != "" {
		a.Jobs = append(a.Jobs, o.Job)
	}
	c.Output, c.Unreviewed = o.Output, o.Output != 0
	if o.Succeeded && c.Waits {
		j.checkWait(c, o.Seen)
	} else if o.Succeeded {
		j.checkArchived(c)
	}
	c.Over, c.Succeeded, c.Asked, c.Seen = true, o.Succeeded, false, o.Seen
	if o.Unknown {
		j.Mark("outcome unknown")
		for i := range a.Calls {
			a.Calls[i].Over = true
		}
	}
	j.end(j.entry.Request)
}

func (j *judgement) checkArchived(c *Call) {
	for _, child := range j.targets(j.a, c) {
		if child.End != "archived" {
			j.Breach(DrainFirst, "%s is told that %s is archived, and it is not", j.a.Name, child.Name)
		}
	}
}

// answerCalls commits the results of the first n calls.
func (j *judgement) answerCalls(n int) {
	a := j.a
	if n < 0 || n > len(a.Calls) {
		j.Breach(CallsAnswered, "%s gets %d results for %d calls", a.Name, n, len(a.Calls))
		n = len(a.Calls)
	}
	for _, c := range a.Calls[:n] {
		if !c.Over && !c.Begun && !c.Reads {
			j.Breach(CallsAnswered, "call %d of %s gets a result, and neither ran nor was decided", c.N, a.Name)
		}
	}
	a.Calls = a.Calls[n:]
}
