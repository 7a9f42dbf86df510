package spec

import "slices"

// InputKind says what an input is.
type InputKind string

// The kinds of input.
const (
	Message InputKind = "message"
	Report  InputKind = "report" // a child's result
	Wake    InputKind = "wake"
	Revival InputKind = "resume"
	Notice  InputKind = "notice" // it never starts a turn
)

// Input is something for an agent to read.
type Input struct {
	Kind   InputKind
	Manual bool
	Reset  bool
	Name   string // of the job that wakes, or of the child that reports
	Body   int64
	Result Result

	// The model sets the rest.
	N                  int
	Era                Era
	Unchecked, Blocked bool // by a hook
}

// row names the input's row of the Stop table.
func (in Input) row() string {
	switch {
	case in.Manual:
		return "manual"
	case in.Kind != Message:
		return string(in.Kind)
	case in.Reset:
		return "auto reset"
	default:
		return "auto"
	}
}

func (m Arrival) judge(j *judgement) {
	a, in := j.a, m.Input
	switch in.Kind {
	case Message:
		if a.End != "" || a.Exec {
			j.Breach(TerminalStays, "%s takes no mail, and was given some", a.Name)
		}
	case Wake:
		if !slices.Contains(a.Jobs, in.Name) {
			j.Breach(InputOnce, "job %s of %s wakes it again, or after its end", in.Name, a.Name)
		}
		j.MarkIf(in.Body == 0, "job lost with its owner")
		a.Jobs = slices.DeleteFunc(a.Jobs, func(job string) bool { return job == in.Name })
	case Revival:
		if a.Stop.Phase != Drained || !a.Stop.Resumed {
			j.Breach(StopTable, "%s is resumed, and nobody asked", a.Name)
		}
		a.Stop.Resumed = false
	default:
		j.Breach(WellFormed, "a %s cannot be sent", in.Kind)
	}
	if c := j.byParent("sends"); c != nil {
		c.Over, c.Succeeded = true, true
	}
	if a.Stopping() && in.Kind == Message && !in.Manual {
		j.Mark("auto deferred")
		a.Deferred = append(a.Deferred, in)
	} else {
		j.accept(a, in)
	}
	j.end(j.entry.Request)
}

func (j *judgement) accept(a *Agent, in Input) {
	a.Inputs++
	in.N = a.Inputs
	in.Unchecked = j.Limits.PromptHook && in.Kind == Message && !a.Exec && (in.Manual || a.Name == Root)
	if a.Stopping() {
		in.Era = DuringStop
	}
	j.Mark(in.row() + " / " + a.column())
	a.Pending = append(a.Pending, in)
	if a.starts(in) {
		j.stir(a)
	}
}

func (j *judgement) acceptDeferred(a *Agent) {
	for _, in := range a.Deferred {
		j.accept(a, in)
	}
	a.Deferred = nil
}

// take removes the pending inputs that a publication carries. Reports wait for
// the start of a turn.
func (a *Agent) take(p Publication) (taken []Input) {
	a.Pending = slices.DeleteFunc(a.Pending, func(in Input) bool {
		carried := in.N <= p.Through && (p.Opens || in.Kind != Report)
		if in.Blocked {
			in.Body = 0 // its row must not hold its text
		}
		if carried {
			taken = append(taken, in)
		}
		if carried && in.Kind != Report {
			a.Frontier = in.N
		}
		return carried
	})
	return taken
}

func (p Publication) judge(j *judgement) {
	a := j.a
	taken := a.take(p)
	if p.Rows != nil {
		j.checkInputRows(p.Rows, taken)
		j.checkWitness(p, taken)
		j.checkResultRows(p.Rows)
	}
	j.checkHookedRows(p, taken)
	j.answerCalls(p.Results)
	if p.Opens {
		j.openTurn(p, taken)
	} else if len(taken) > 0 {
		j.Mark("turn steered")
		j.mayWork(a, "is given input")
	}
	if p.Reset || slices.ContainsFunc(taken, func(in Input) bool { return in.Reset }) {
		j.reset(p)
	}
	if p.Job != "" {
		a.Jobs = append(a.Jobs, p.Job)
	}
	j.grow(p.Span)
}

func (j *judgement) reset(p Publication) {
	a := j.a
	j.Mark("reset")
	if empty := a.Context.Last < max(a.Context.First, 1); !empty && p.First <= a.Context.Last {
		j.Breach(ResetFloor, "a reset of %s leaves row %d in its context", a.Name, a.Context.Last)
	}
	if p.Reset {
		j.endChore(a)
	}
	a.RestartDue = a.RestartDue || j.Limits.RestartHook && a.Name == Root && p.First != 0
	a.Compacted = false
}

func (j *judgement) openTurn(p Publication, batch []Input) {
	a := j.a
	switch {
	case a.End != "":
		j.Breach(TerminalStays, "%s is %s, and begins a turn", a.Name, a.End)
	case a.InTurn || !a.Forked:
		j.Breach(WellFormed, "%s begins a turn inside a turn, or with no fork", a.Name)
	case !slices.ContainsFunc(batch, a.starts):
		j.Breach(StopTable, "%s begins a turn (%s) on input that is held: %+v", a.Name, a.column(), batch)
	}
	if p.Witness != a.Stop.Nonce {
		j.Breach(OneWitness, "%s begins a turn with witness %q, and its Stop is %q", a.Name, p.Witness, a.Stop.Nonce)
	}
	if a.Holds > 0 {
		j.Breach(MergeAlone, "%s begins a turn while its files are being merged", a.Name)
	}
	for _, in := range batch {
		if a.starts(in) {
			j.Mark(in.row() + " starts a turn / " + a.column())
		} else if in.Kind != Notice {
			j.Mark("held " + in.row() + " published")
		}
	}
	if len(a.HooksDue) > 0 {
		j.Breach(HooksObeyed, "%s begins a turn before its %s hook", a.Name, a.HooksDue[0].Point)
	}
	a.PromptBlocked = j.Limits.PromptHook && !slices.ContainsFunc(batch, func(in Input) bool { return a.starts(in) && !in.Blocked })
	a.SessionOpen = j.Limits.ExitHook
	a.Stop, a.InTurn, a.Touched = Stop{}, true, true
	j.stir(a)
	if a.Exec {
		a.Calls = []Call{{N: 1, Command: true}}
	} else if j.Limits.StartHook && a.Last.Turn == 0 {
		a.HooksDue = []Moment{{Point: AtStart}}
	}
}

func (j *judgement) grow(s Span) {
	c := &j.a.Context
	if s.Last != 0 && s.Last <= c.Last || s.First != 0 && s.First <= c.Last {
		j.Breach(InputOnce, "rows of %s up to %d were committed, and are written over", j.a.Name, c.Last)
	}
	c.First, c.Last = max(c.First, s.First), max(c.Last, s.Last)
}
