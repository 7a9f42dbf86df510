package spec

import (
	"slices"
	"strings"
)

func (s Sighting) equal(t Sighting) bool {
	return s.Agent == t.Agent && s.Settled == t.Settled && slices.Equal(s.Results, t.Results)
}

// targets finds the children that a call names, once each, in argument order.
func (r *Run) targets(a *Agent, c *Call) []*Agent {
	var found []*Agent
	for _, name := range c.Targets {
		for _, id := range a.Children {
			named := strings.EqualFold(id, name) || strings.EqualFold(id, a.Name+"."+name)
			if child := r.Agents[id]; named && !slices.Contains(found, child) {
				found = append(found, child)
			}
		}
	}
	return found
}

// stuck reports whether only a resume can settle the agent.
func (r *Run) stuck(a *Agent) bool {
	switch {
	case a.Resting || a.Stopping():
		return false
	case a.InTurn || a.Due():
		return r.Held(a)
	default:
		return slices.ContainsFunc(a.Children, func(id string) bool { return r.stuck(r.Agents[id]) })
	}
}

// over reports whether a wait on these agents must return.
func (r *Run) over(targets []*Agent, anyOne bool) bool {
	settled := 0
	for _, a := range targets {
		if a.Settled() {
			settled++
		}
	}
	return settled == len(targets) || anyOne && settled > 0 || slices.ContainsFunc(targets, r.stuck)
}

func (a *Agent) hasMail() bool {
	return slices.ContainsFunc(a.Pending, func(in Input) bool { return in.Kind != Report && in.Kind != Notice })
}

func (j *judgement) checkWait(c *Call, seen []Sighting) {
	a := j.a
	j.mayStart(a, "ends a wait")
	targets := j.targets(a, c)
	if !j.over(targets, c.Any) {
		j.Mark("wait ended early")
		if !c.Timed && !a.hasMail() {
			j.Breach(WaitSelection, "a wait of %s returns early, with no message and no timeout", a.Name)
		}
	}
	j.MarkIf(slices.ContainsFunc(targets, j.stuck), "wait saw a pause")
	if i := slices.IndexFunc(targets, (*Agent).Settled); c.Any && i >= 0 {
		j.MarkIf(i > 0, "wait chose a later argument")
		j.MarkIf(slices.ContainsFunc(targets[i+1:], (*Agent).Settled), "wait had a choice")
		targets = targets[i : i+1]
	}
	if !slices.EqualFunc(seen, targets, func(s Sighting, t *Agent) bool { return s.Agent == t.Name && s.Settled == t.Settled() }) {
		j.Breach(WaitSelection, "a wait of %s for %q (any: %t) returns %+v", a.Name, c.Targets, c.Any, seen)
		return
	}
	for i, child := range targets {
		if owed := j.collect(a, child); !slices.Equal(seen[i].Results, owed) {
			j.Breach(ReportsOnce, "a wait gives %s the results %+v of %s, and it is owed %+v", a.Name, seen[i].Results, child.Name, owed)
		}
	}
}

// collect takes what a wait gives of a child: its unread results, or else its latest.
func (j *judgement) collect(a, child *Agent) (results []Result) {
	if !child.Settled() {
		return nil
	}
	a.Pending = slices.DeleteFunc(a.Pending, func(in Input) bool {
		from := in.Kind == Report && in.Name == child.Name
		if from {
			j.Mark("wait took a report")
			results = append(results, in.Result)
		}
		return from
	})
	if results == nil && child.Last.Turn > 0 {
		return []Result{child.Last}
	}
	return results
}
