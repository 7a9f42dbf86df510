package spec

import "slices"

// Phase is a column of the Stop table.
type Phase uint8

// The phases of a Stop.
const (
	NoStop Phase = iota
	Draining
	Drained
)

// Stop is the Stop in force on an agent.
type Stop struct {
	Phase    Phase
	Nonce    string
	Retained bool
	Archives bool
	Resumed  bool     // a person has asked to lift it
	Waiting  []string // the requests that end when it settles
}

// Stopping reports whether the agent's Stop has yet to settle.
func (a *Agent) Stopping() bool { return a.Stop.Phase == Draining }

// Era says where an input's acceptance stands to the agent's newest Stop.
type Era uint8

// The eras of an input.
const (
	AfterStop Era = iota
	DuringStop
	BeforeStop
)

// starts is the Stop table: whether a pending input starts a turn now.
func (a *Agent) starts(in Input) bool {
	switch {
	case a.End != "" || a.Stopping() || in.Kind == Notice || in.Era == BeforeStop:
		return false
	case in.Manual:
		return true
	case in.Era == DuringStop:
		return false
	default:
		return a.Stop.Phase == NoStop || !a.Stop.Retained && !in.Reset
	}
}

// Due reports whether the agent has a turn to begin or a Stop to lift.
func (a *Agent) Due() bool {
	return a.Stop.Phase == Drained && a.Stop.Resumed || slices.ContainsFunc(a.Pending, a.starts)
}

// column names the agent's column of the Stop table.
func (a *Agent) column() string {
	switch {
	case a.Stop.Phase == NoStop:
		return "no Stop"
	case a.Stopping():
		return "stopping"
	case a.Stop.Retained:
		return "retained"
	default:
		return "settled"
	}
}

func (h Halt) judge(j *judgement) {
	a := j.a
	if h.Generation <= j.Generation {
		j.Breach(StopTable, "Stop generation %d follows %d", h.Generation, j.Generation)
	}
	j.Generation = h.Generation
	if a.End == "archived" || a.End != "" && h.Verb != "archive" {
		j.Breach(TerminalStays, "%s is %s, and got a %s", a.Name, a.End, h.Verb)
	}
	if c := j.byParent("archives"); c != nil {
		c.Begun = true
	}
	j.Mark("Stop on " + a.column())
	j.cover(a, h, true)
	a.Stop.Archives = a.Stop.Archives || h.Verb == "archive"
	a.Stop.Retained = a.Stop.Retained || h.Verb != "stop" || a.Name != Root
	j.awaitStop(a)
}

func (j *judgement) cover(a *Agent, h Halt, named bool) {
	if !named && a.End != "" && a.Settled() {
		return
	}
	j.MarkIf(len(a.Unforked) > 0, "Stop during a fork")
	j.MarkIf(len(a.Orders) > 0, "Stop during an order")
	j.MarkIf(a.Stop.Phase != NoStop && a.Due(), "Stop supersedes a trigger")
	j.acceptDeferred(a)
	for i := range a.Pending {
		a.Pending[i].Era = BeforeStop
	}
	a.Stop.Phase, a.Stop.Nonce, a.Stop.Resumed = Draining, h.Nonce, false
	if a.End == "" && (a.Exec || h.Verb == "cancel" || h.Verb == "archive" || h.Verb == "interrupt" && !named) {
		a.End, a.Paused = "cancelled", nil
	}
	for i := range a.Calls {
		j.MarkIf(a.Calls[i].Asked, "Stop during an approval")
		a.Calls[i].Asked = false
	}
	if !a.InTurn {
		a.HooksDue, a.HooksRun = nil, nil
	}
	j.endChore(a)
	j.stir(a)
	for _, child := range a.Children {
		j.cover(j.Agents[child], h, false)
	}
}

func (j *judgement) awaitStop(a *Agent) {
	if j.entry.Request != "" {
		a.Stop.Waiting = append(a.Stop.Waiting, j.entry.Request)
	}
}

func (Echo) judge(j *judgement) {
	j.Mark("control repeated")
	if j.a.End == "" {
		j.Breach(TerminalStays, "a cancel or archive of %s is taken for a repeat", j.a.Name)
	}
	if j.a.Stopping() {
		j.awaitStop(j.a)
	} else {
		j.end(j.entry.Request)
	}
}

func (r Rest) judge(j *judgement) {
	a := j.a
	j.checkRest(a)
	if r.Result != (Result{}) {
		if !a.Stopping() || r.Result.Outcome != "cancelled" {
			j.Breach(HonestResults, "%s settles with a turn that is %s, with %s", a.Name, r.Result.Outcome, a.column())
		}
		for i := range a.Calls {
			a.Calls[i].Over = true
		}
		j.finish(a, r.Result)
	}
	a.Resting, a.Touched, a.Jobs = true, false, nil
	parent := j.Agents[a.Parent]
	for _, result := range a.Unsent {
		j.accept(parent, Input{Kind: Report, Name: a.Name, Result: result})
	}
	a.Unsent = nil
	if a.Stopping() && (parent == nil || !parent.Stopping()) {
		j.settleStop(a)
	}
}

func (j *judgement) checkRest(a *Agent) {
	rule := TrulySettled
	if a.Stopping() {
		rule = DrainFirst
	} else if a.InTurn || a.Due() || len(a.Jobs) > 0 {
		j.Breach(rule, "%s settles with a turn, a trigger or a wake-up outstanding", a.Name)
	}
	if len(a.Unforked)+len(a.Orders) > 0 {
		j.Breach(rule, "%s settles during work on its files", a.Name)
	}
	for _, child := range a.Children {
		if !j.Agents[child].Resting {
			j.Breach(rule, "%s settles before its child %s", a.Name, child)
		}
	}
}

// settleStop ends the drain of a whole subtree at one point.
func (j *judgement) settleStop(top *Agent) {
	for _, a := range j.Subtree(top.Name) {
		if !a.Stopping() {
			continue
		}
		a.Stop.Phase = Drained
		if a.Stop.Archives {
			a.End = "archived"
			j.Mark("archived")
		}
		for _, request := range a.Stop.Waiting {
			j.end(request)
		}
		a.Stop.Waiting = nil
		j.acceptDeferred(a)
		if a.Due() {
			j.stir(a)
		}
	}
}

func (p Pause) judge(j *judgement) {
	if j.a.End != "" {
		j.Breach(TerminalStays, "%s is %s, and is paused", j.a.Name, j.a.End)
	}
	j.MarkIf(!p.ByPerson, "paused by the harness")
	j.MarkIf(p.ByOutage, "paused by an outage")
	j.a.Paused = &p
	j.end(j.entry.Request)
}

func (r Resume) judge(j *judgement) {
	j.Resumes++
	j.Mark("resume / " + j.a.column())
	for _, a := range j.Subtree(j.a.Name) {
		named := !r.Auto && (r.All || a == j.a)
		if p := a.Paused; p != nil && (named || p.ByOutage || !r.Auto && !p.ByPerson) {
			j.Mark("pause lifted")
			a.Paused, a.Compacted = nil, false
		}
		if named && a.Stop.Phase != NoStop && a.End == "" {
			if a.Stop.Resumed = true; a.Due() {
				j.stir(a)
			}
		}
	}
	j.end(j.entry.Request)
}

func (Lift) judge(j *judgement) {
	a := j.a
	j.Mark("Stop lifted with no turn")
	if a.Stop.Phase != Drained || !a.Stop.Resumed {
		j.Breach(StopTable, "the Stop of %s is lifted with no resume, or before it settled", a.Name)
	} else if a.Last.Outcome == "cancelled" || len(a.Pending) > 0 {
		j.Breach(StopTable, "the resume of %s starts no turn, though one was cancelled or input is held", a.Name)
	}
	a.Stop = Stop{}
}
