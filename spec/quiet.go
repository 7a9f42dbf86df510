package spec

import "slices"

// JudgeQuiet takes a run in which nothing more will happen without a client,
// and requires that whatever is unfinished waits for a person. A passive owner
// owes only drains, resets and work on files.
func (r *Run) JudgeQuiet(passive bool, f *Findings) {
	for _, a := range r.Subtree(Root) {
		if debt := r.debt(a, passive); debt != "" {
			f.Breach(Finishes, "nothing more happens, and %s %s", a.Name, debt)
		}
		for _, in := range a.Pending {
			if !passive && a.End == "" && in.Kind != Notice && !a.InTurn && !a.Due() {
				f.Mark(in.row() + " stays held / " + a.column())
			}
		}
	}
}

func (r *Run) debt(a *Agent, passive bool) string {
	restless := func(id string) bool { return !r.Agents[id].Resting }
	switch {
	case a.Stopping():
		return "is still stopping"
	case len(a.Unforked)+len(a.Orders) > 0 || a.Chore.Reset:
		return "has a fork, a merge or a reset outstanding"
	case len(a.Jobs) > 0:
		return "has a wake-up outstanding"
	case !a.Resting && !a.InTurn && !a.Due() && !slices.ContainsFunc(a.Children, restless):
		return "has nothing to do and is not settled"
	case passive || r.Held(a):
		return ""
	case !a.InTurn && len(a.HooksDue) > 0:
		return "has a hook to run"
	case a.InTurn && !r.blocked(a):
		return "is in a turn"
	case !a.InTurn && (a.Due() || a.Chore != Chore{}):
		return "has a turn to begin, or a chore"
	default:
		return ""
	}
}

// blocked reports whether an agent's turn rightly waits.
func (r *Run) blocked(a *Agent) bool {
	c := a.current()
	return c != nil && (c.Asked || c.Waits && !c.Timed && !a.hasMail() && !r.over(r.targets(a, c), c.Any))
}

// Answerable reports whether a client's wait on these agents must return.
func (r *Run) Answerable(names []string, anyOne bool) bool {
	var targets []*Agent
	for _, name := range names {
		if slices.ContainsFunc(r.Subtree(name), (*Agent).Asking) || r.Agents[name] == nil {
			return true
		}
		targets = append(targets, r.Agents[name])
	}
	return r.over(targets, anyOne)
}

// Asking reports whether the agent waits for an approval.
func (a *Agent) Asking() bool {
	return slices.ContainsFunc(a.Calls, func(c Call) bool { return c.Asked })
}
