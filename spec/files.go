package spec

import "slices"

// The orders that have rules of their own.
const (
	lend    = "exec"
	undo    = "undo"
	redo    = "redo"
	preview = "undo-preview"
	discard = "discard"
)

func (b Birth) judge(j *judgement) {
	parent := j.Agents[b.Parent]
	if parent == nil || j.a != nil {
		j.Breach(WellFormed, "%q is spawned twice, or has no parent", j.entry.Agent)
		return
	}
	j.checkBirth(b, parent)
	j.a = &Agent{Name: j.entry.Agent, Parent: b.Parent, Tools: b.Tools, Exec: b.Exec, Reports: j.entry.Call != 0}
	j.Agents[j.a.Name] = j.a
	parent.Children = append(parent.Children, j.a.Name)
	if c := j.byParent("spawns"); c != nil {
		c.Begun = true
	}
	j.MarkIf(slices.ContainsFunc(parent.Unforked, func(f Fork) bool { return f.Snapshot == b.Snapshot }), "snapshot shared")
	parent.Unforked = append(parent.Unforked, Fork{j.a.Name, b.Snapshot, j.entry.Request, j.entry.Call})
	j.accept(j.a, b.Task)
}

func (j *judgement) checkBirth(b Birth, parent *Agent) {
	switch {
	case parent.End != "":
		j.Breach(TerminalStays, "%s is %s, and gets a child", parent.Name, parent.End)
	case parent.Stopping():
		j.Breach(StopHalts, "%s gets a child that its Stop does not cover", parent.Name)
	}
	for _, tool := range append([]string{"spawn"}, b.Tools...) {
		if !slices.Contains(parent.Tools, tool) {
			j.Breach(GrantsShrink, "spawning %s takes %q, which %s does not have", j.entry.Agent, tool, parent.Name)
		}
	}
	depth := 0
	for a := parent; a != nil; a = j.Agents[a.Parent] {
		depth++
	}
	j.MarkIf(depth == 2, "grandchild")
	if l := j.Limits; depth > l.Depth || len(j.Agents) > l.Children {
		j.Breach(WithinLimits, "%s is child %d, at depth %d; the limits are %d and %d", j.entry.Agent, len(j.Agents), depth, l.Children, l.Depth)
	}
}

func (m Admission) judge(j *judgement) {
	a := j.a
	for len(a.Unforked) > 0 && a.Unforked[0].Snapshot == m.Snapshot {
		f := a.Unforked[0]
		a.Unforked = a.Unforked[1:]
		child := j.Agents[f.Child]
		if child.Forked = !m.Failed; m.Failed {
			j.Mark("fork failed")
			j.MarkIf(child.Stop.Resumed, "fork of a resumed child failed")
			child.End, child.Paused, child.Stop.Resumed = "cancelled", nil, false
		}
		if c := a.call(f.Call); c != nil {
			c.Over, c.Succeeded = true, !m.Failed
		}
		j.end(f.Request)
	}
}

func (o Order) judge(j *judgement) {
	a := j.a
	j.Mark("order " + o.Verb)
	j.begin(o.Request)
	if o.Call != 0 {
		j.carryOut(a, o.Call, "changes files").Begun = true
		if !slices.Contains(a.Tools, "write") {
			j.Breach(GrantsShrink, "%s changes files without the write tool", a.Name)
		}
	}
	switch child := j.Agents[o.Child]; {
	case child != nil:
		// A discard comes just after the archive that goes with it.
		if child.Parent != a.Name || child.Touched || !child.Settled() && o.Verb != discard {
			j.Breach(MergeAlone, "a %s of %s is ordered, which is not a settled child of %s", o.Verb, child.Name, a.Name)
		}
		child.Holds++
	case o.Verb == lend && a.End == "archived":
		j.Breach(TerminalStays, "%s is archived, and a command is to run in its files", a.Name)
	case o.Verb == lend && a.Name != Root:
		a.Touched = true
		j.stir(a)
	case (o.Verb == undo || o.Verb == redo || o.Verb == preview) && a.InTurn:
		j.Breach(MergeAlone, "%s is ordered in mid-turn", o.Verb)
	}
	a.Orders = append(a.Orders, o)
}

func (f Fulfilment) judge(j *judgement) {
	a := j.a
	if len(a.Orders) == 0 {
		j.Breach(WellFormed, "an order of %s ends, and it has none", a.Name)
		return
	}
	o := a.Orders[0]
	a.Orders = a.Orders[1:]
	if child := j.Agents[o.Child]; child != nil {
		j.MarkIf(child.Due(), "turn waited for a merge")
		child.Holds--
	}
	if c := a.call(o.Call); c != nil {
		c.Over, c.Succeeded = true, f.Succeeded
	}
	if (o.Verb == undo || o.Verb == redo) && f.Succeeded {
		j.accept(a, Input{Kind: Notice, Body: f.Words})
	}
	j.end(o.Request)
}

func (j *judgement) filesFree(a *Agent) {
	if len(a.Orders) > 0 {
		j.Breach(MergeAlone, "a tool of %s starts during a %s", a.Name, a.Orders[0].Verb)
	}
}
