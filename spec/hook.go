package spec

import "slices"

// The points at which hooks run.
const (
	AtStart        = "SessionStart"
	AtPrompt       = "UserPromptSubmit"
	BeforeTool     = "PreToolUse"
	BeforeApproval = "PermissionRequest"
	AfterTool      = "PostToolUse"
	BeforeSummary  = "PreCompact"
	AfterSummary   = "PostCompact"
	AtAnswer       = "Stop"
	AtInterrupt    = "Interrupt"
	AtExit         = "SessionEnd"
)

// Repeatable reports whether a hook with the same Moment may start again once this one has ended.
func (m Moment) Repeatable() bool { return m.Row == 0 && m.Input == 0 && m != Moment{Point: AtStart} }

// RunsOutsideTurn reports whether the hook may start between turns, and so under a settled Stop.
func (m Moment) RunsOutsideTurn() bool {
	return slices.Contains([]string{AtPrompt, BeforeSummary, AfterSummary, AtInterrupt, AtExit}, m.Point)
}

// checkHookAllowed requires that a may start or end the hook m.
func (j *judgement) checkHookAllowed(a *Agent, m Moment, action string) {
	if a.InTurn || !m.RunsOutsideTurn() {
		j.mayWork(a, action)
	} else if a.Stopping() || a.End != "" {
		j.Breach(StopHalts, "%s %s while it is stopping or has ended", a.Name, action)
	}
}

func (h HookLaunch) judge(j *judgement) {
	a := j.a
	j.Mark("hook " + h.Point)
	j.MarkIf(h.Source != "", "hook "+h.Point+" "+h.Source)
	j.checkHookAllowed(a, h.Moment, "runs a hook")
	if j.Held(a) {
		j.Breach(PauseHolds, "%s runs a hook while paused", a.Name)
	}
	if j.filesFree(a); a.Holds > 0 {
		j.Breach(MergeAlone, "%s runs a hook while its files are being merged", a.Name)
	}
	if slices.Contains(a.HooksRun, h.Moment) {
		j.Breach(HookOnce, "the %s hook of %s is launched twice", h.Point, a.Name)
	}
	a.HooksRun = append(a.HooksRun, h.Moment)
	switch h.Point {
	case AtPrompt:
		a.setPromptVerdict(h.Input, true)
	case AtStart:
		a.RestartDue = a.RestartDue && h.Source == ""
	case AtInterrupt, AfterSummary:
		if !slices.Contains(a.HooksDue, h.Moment) {
			j.Breach(HooksObeyed, "the %s hook of %s runs, and is not due", h.Point, a.Name)
		}
	case AtExit:
		if a.InTurn || !a.SessionOpen {
			j.Breach(HooksObeyed, "the SessionEnd hook runs in a turn, or with no turn since the last one")
		}
		a.SessionOpen = false
	}
	if !a.InTurn && a.Name != Root {
		a.Touched = true
		j.stir(a)
	}
}

func (h HookVerdict) judge(j *judgement) {
	a := j.a
	j.checkHookAllowed(a, h.Moment, "takes a hook's verdict")
	if !slices.Contains(a.HooksRun, h.Moment) {
		j.Breach(HooksObeyed, "the %s hook of %s ends, and never began", h.Point, a.Name)
	}
	isThisHook := func(m Moment) bool { return m == h.Moment }
	if a.HooksDue = slices.DeleteFunc(a.HooksDue, isThisHook); h.Repeatable() {
		a.HooksRun = slices.DeleteFunc(slices.Clone(a.HooksRun), isThisHook)
	}
	j.MarkIf(h.Blocked, "hook "+h.Point+" blocks")
	if c := a.call(h.Call); c != nil && j.applyCallVerdict(c, h) {
		return
	}
	switch h.Point {
	case AtPrompt:
		a.setPromptVerdict(h.Input, h.Blocked)
		return
	case BeforeSummary:
		if a.SummaryAllowed = !h.Blocked; h.Blocked && h.Source == "manual" && !a.Chore.Reset {
			j.endChore(a)
		}
		return
	case AfterSummary, AtInterrupt, AtExit:
		return
	case AtAnswer:
		j.review(h)
	}
	if h.Result != (Result{}) {
		j.finish(a, h.Result)
	} else if h.Words != 0 {
		j.accept(a, Input{Kind: Notice, Body: h.Words})
	}
}

// applyCallVerdict applies the verdict h to its call c, and reports whether that ends c.
func (j *judgement) applyCallVerdict(c *Call, h HookVerdict) bool {
	switch h.Point {
	case BeforeTool:
		j.MarkIf(h.Doubts, "hook asks about "+c.Tool)
		c.Guarded, c.Doubted = false, h.Doubts
	case BeforeApproval:
		j.MarkIf(h.Allows, "hook approves")
		if h.Allows && c.Outside {
			j.Breach(ApprovalFirst, "a hook lets call %d of %s leave the sandbox", c.N, j.a.Name)
		}
		c.ApprovalHook, c.Approved = false, h.Allows
	default:
		j.MarkIf(h.Output != 0, "hook replaces a result")
		if h.Output != 0 {
			c.Output = h.Output
		}
		c.Reviewed, c.Unreviewed = false, c.Unreviewed && h.Lost
		return false
	}
	c.Over, c.Vetoed = h.Blocked, h.Blocked
	return h.Blocked
}

func (a *Agent) setPromptVerdict(n int, blocked bool) {
	if i := slices.IndexFunc(a.Pending, func(in Input) bool { return in.N == n }); i >= 0 {
		a.Pending[i].Unchecked, a.Pending[i].Blocked = false, blocked
	}
}

// checkHookedRows requires that the publication p, which carries inputs, holds
// nothing that a hook has yet to see or has replaced.
func (j *judgement) checkHookedRows(p Publication, inputs []Input) {
	a := j.a
	for _, in := range inputs {
		if in.Unchecked {
			j.Breach(HooksObeyed, "input %d of %s is published, and its hook has not allowed that", in.N, a.Name)
		}
	}
	for _, row := range p.Rows {
		c := a.call(row.N)
		if row.Kind != ResultRow || c == nil {
			continue
		}
		j.MarkIf(c.Unreviewed, "output withheld")
		isDue := a.InTurn && c.Reviewed && c.Succeeded
		if isDue || c.Unreviewed && row.Body != 0 || !c.Unreviewed && row.Body != c.Output {
			j.Breach(HooksObeyed, "the result of call %d of %s is not the one that its hook allowed", c.N, a.Name)
		}
	}
}

// queueSummaryHooks requires that a compaction of a was allowed, and notes the hooks that follow it.
func (j *judgement) queueSummaryHooks(a *Agent, source string, allowed bool) {
	if j.Limits.BeforeSummaryHook && !allowed {
		j.Breach(HooksObeyed, "%s is compacted, and its hook has not allowed that", a.Name)
	}
	a.SummaryAllowed, a.RestartDue = false, j.Limits.RestartHook && a.Name == Root
	if j.Limits.AfterSummaryHook {
		a.HooksDue = append(a.HooksDue, Moment{Point: AfterSummary, Source: source})
	}
}
