package spec

import "slices"

// maxRefusals is how often a hook may keep one turn from ending.
const maxRefusals = 8

func (r Reply) judge(j *judgement) {
	a := j.a
	j.mayWork(a, "takes a reply")
	j.step(a)
	if a.RestartDue || a.PromptBlocked {
		j.Breach(HooksObeyed, "%s asked its model before its SessionStart hook, or about a blocked message", a.Name)
	}
	a.Compacted, a.HooksRun, a.SummaryAllowed = false, nil, false
	a.Calls = slices.Clone(r.Calls)
	for i := range a.Calls {
		c := &a.Calls[i]
		c.Row, c.Withheld = r.Last, r.Refused || r.Truncated && i == len(a.Calls)-1
		c.Over = c.Withheld
	}
	j.MarkIf(r.Refused, "refused reply has calls")
	j.MarkIf(r.Truncated, "truncated reply has calls")
	if r.Refused && r.Result.Outcome != "failed" {
		j.Breach(HonestResults, "a refused reply of %s does not fail its turn", a.Name)
	}
	j.grow(r.Span)
	if r.Result.Outcome == "answered" && j.Limits.EndHook {
		j.Breach(HooksObeyed, "%s answers without its hook", a.Name)
	}
	if r.Review {
		a.HooksDue = []Moment{{Point: AtAnswer, Row: r.Last}}
	} else if r.Result != (Result{}) {
		j.finish(a, r.Result)
	}
}

// step counts a model request, which must have been complete.
func (j *judgement) step(a *Agent) {
	if len(a.Calls) > 0 {
		j.Breach(CallsAnswered, "%s asked its model with %d calls unanswered", a.Name, len(a.Calls))
	}
	if len(a.HooksDue) > 0 {
		j.Breach(HooksObeyed, "%s asked its model before its %s hook", a.Name, a.HooksDue[0].Point)
	}
	if a.InTurn {
		a.Steps++
	}
}

func (s Summary) judge(j *judgement) {
	a := j.a
	asked := a.Chore != Chore{} && !a.Chore.Reset
	j.Mark("compacted")
	source, allowed := "auto", a.SummaryAllowed
	if asked {
		source = "manual"
		j.Mark("compacted on request")
		j.endChore(a)
	} else {
		j.mayWork(a, "is compacted")
	}
	if a.Compacted && !asked {
		j.Breach(CompactionEnds, "%s is compacted twice in a row", a.Name)
	}
	if s.First == 0 {
		j.Breach(CompactionEnds, "%s is compacted with no summary", a.Name)
	}
	j.step(a)
	j.queueSummaryHooks(a, source, allowed)
	a.Compacted = a.InTurn
	j.grow(s.Span)
}

func (f Finish) judge(j *judgement) {
	j.mayWork(j.a, "gets a result")
	if f.Result.Outcome == "answered" && !j.a.Exec {
		j.Breach(HonestResults, "%s has answered with no reply", j.a.Name)
	}
	j.finish(j.a, f.Result)
}

func (j *judgement) finish(a *Agent, r Result) {
	j.Mark("turn " + r.Outcome)
	if !a.InTurn || r.Turn != a.Last.Turn+1 {
		j.Breach(ResultsFixed, "%s gets a result for turn %d after one for turn %d", a.Name, r.Turn, a.Last.Turn)
	}
	if r.Outcome == "answered" && r.Text == 0 && !a.Exec {
		j.Breach(HonestResults, "an empty reply of %s counts as an answer", a.Name)
	}
	a.InTurn, a.Steps, a.Compacted, a.Refusals, a.Last = false, 0, false, 0, r
	j.MarkIf(a.PromptBlocked && r.Outcome == "failed", "blocked message fails its turn")
	a.HooksDue, a.HooksRun, a.PromptBlocked, a.SummaryAllowed = nil, nil, false, false
	if j.Limits.InterruptHook && r.Outcome == "cancelled" && a.Name == Root && a.End == "" {
		a.HooksDue = []Moment{{Point: AtInterrupt}}
	}
	if a.Exec {
		a.Calls = nil
	}
	if a.Reports {
		a.Unsent = append(a.Unsent, r)
	}
}

// review requires that a hook's refusal keeps the turn open, but not for ever.
func (j *judgement) review(h HookVerdict) {
	a := j.a
	refuses := h.Blocked && h.Words != 0
	j.MarkIf(refuses && a.Refusals == maxRefusals, "hook overridden")
	if goesOn := h.Result == (Result{}); goesOn != (refuses && a.Refusals < maxRefusals) {
		j.Breach(HooksObeyed, "after %d refusals and a verdict of blocked=%t, the turn of %s goes on: %t", a.Refusals, refuses, a.Name, goesOn)
	}
	a.Refusals = min(a.Refusals+1, maxRefusals)
}

func (c Chore) judge(j *judgement) {
	j.begin(c.Request)
	if j.a.End != "" {
		j.Breach(TerminalStays, "%s is %s, and its context is to change", j.a.Name, j.a.End)
	}
	j.a.Chore = c
}

func (Abandonment) judge(j *judgement) {
	j.Mark("chore abandoned")
	j.endChore(j.a)
}

func (j *judgement) endChore(a *Agent) {
	j.end(a.Chore.Request)
	a.Chore, a.SummaryAllowed = Chore{}, false
}

func (i Import) judge(j *judgement) {
	j.Mark("history adopted")
	j.MarkIf(len(j.a.Calls) > 0, "history adopted over open calls")
	if j.a.InTurn {
		j.Breach(WellFormed, "the history of %s is replaced in mid-turn", j.a.Name)
	}
	j.a.Context, j.a.Calls = i.Span, nil
	j.end(j.entry.Request)
}
