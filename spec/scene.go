package spec

import "slices"

// Scene judges what an owner does after a sync: Now is the durable journal,
// and Before is what that was before the sync. An act may have been decided
// anywhere between the two, so a rule that the journal can switch on and off
// binds only if it held throughout. Between syncs the two are the same.
type Scene struct {
	Before, Now *Run
	*Findings
}

// Agent returns the agent that an act is for, or nil if the journal has none.
func (s Scene) Agent(name string) *Agent {
	a := s.Now.Agents[name]
	if a == nil {
		s.Breach(DurableFirst, "something is done for %s, whose spawn is not durable", name)
	}
	return a
}

// Writes judges an append to a history after its row number last.
func (s Scene) Writes(a *Agent, last int64) {
	if last > a.Context.Last {
		s.Breach(DurableFirst, "%s builds on row %d, and only %d are committed", a.Name, last, a.Context.Last)
	} else if last < a.Context.Last {
		s.Breach(InputOnce, "%s cuts its history at row %d, and %d are committed", a.Name, last, a.Context.Last)
	}
}

// Rotates judges moving the rows before first out of a history.
func (s Scene) Rotates(a *Agent, first int64) {
	if first > a.Context.First {
		s.Breach(DurableFirst, "the rows of %s before %d are archived, and no boundary there is committed", a.Name, first)
	}
}

// Starts judges the start of a model request, a tool or a hook. outsideTurn is
// set for a hook that may run between turns.
func (s Scene) Starts(a *Agent, outsideTurn bool) {
	if a.Stopping() || a.Stop.Phase != NoStop && a.Chore == (Chore{}) && !outsideTurn {
		s.Breach(StopHalts, "%s starts work under a Stop", a.Name)
	}
	if old := s.Before.Agents[a.Name]; old != nil && s.Before.Held(old) && s.Before.Resumes == s.Now.Resumes {
		s.Breach(PauseHolds, "%s starts work while paused", a.Name)
	}
}

// Asks judges a model request for the rows of a history from first on. It
// makes inFlight requests in the whole run.
func (s Scene) Asks(a *Agent, history []Row, first int64, inFlight int) {
	limits := s.Now.Limits
	if !a.InTurn && a.Chore == (Chore{}) && a.Stop.Phase == NoStop {
		s.Breach(DurableFirst, "%s asks its model, and no turn is recorded", a.Name)
	}
	s.MarkIf(inFlight == limits.Parallel, "every permit taken")
	if inFlight > max(limits.Parallel, s.Before.Limits.Parallel) {
		s.Breach(Permits, "%d model requests are in flight, and the limit is %d", inFlight, limits.Parallel)
	}
	if s.Before.Limits == limits && (s.Before.Spent >= limits.Tokens || a.Steps >= limits.Steps) {
		s.Breach(WithinLimits, "%s asks its model after %d steps, with %d tokens spent", a.Name, a.Steps, s.Before.Spent)
	}
	start := min(int(first)-1, len(history))
	s.checkPairs(a, history[start:])
	s.checkFloor(a, history, start)
}

// checkPairs requires one result for each call, in order, before any other row.
func (s Scene) checkPairs(a *Agent, context []Row) {
	calls, results := 0, 0
	for _, row := range append(slices.Clip(context), Row{}) {
		switch {
		case row.Kind == ResultRow && row.N == results+1 && results < calls:
			results++
		case row.Kind == ResultRow || results < calls:
			s.Breach(CallsAnswered, "a request of %s pairs calls and results wrongly: %+v", a.Name, context)
			return
		case row.Kind == ReplyRow:
			calls, results = row.N, 0
		}
	}
}

func (s Scene) checkFloor(a *Agent, history []Row, start int) {
	floor := len(history) - 1
	for floor >= 0 && history[floor].Kind != ResetRow {
		floor--
	}
	for _, secret := range history[:max(floor, 0)] {
		leaks := func(row Row) bool { return row.Body == secret.Body }
		if start < floor || secret.Body != 0 && slices.ContainsFunc(history[start:], leaks) {
			s.Breach(ResetFloor, "a request of %s holds text from before its reset", a.Name)
			return
		}
	}
}

// Runs judges the start of a call's tool.
func (s Scene) Runs(a *Agent, n int) {
	switch c := a.call(n); {
	case c == nil || c.Command && !c.Begun:
		s.Breach(DurableFirst, "call %d of %s runs, and its start is not durable", n, a.Name)
	case c.Withheld:
		s.Breach(CompleteCalls, "call %d of %s runs, and its reply was refused or truncated", n, a.Name)
	case c.DenyRule:
		s.Breach(RulesObeyed, "call %d of %s runs, and a rule denies it", n, a.Name)
	case c.Guarded || c.Vetoed:
		s.Breach(HooksObeyed, "call %d of %s runs, and its hook has not allowed that", n, a.Name)
	case c.awaitsPerson():
		s.Breach(ApprovalFirst, "call %d of %s runs, and nobody has approved it", n, a.Name)
	case !a.Exec && !slices.Contains(a.Tools, c.Tool):
		s.Breach(GrantsShrink, "%s runs %q, which it was not granted", a.Name, c.Tool)
	}
}

// Hooks judges the start of a hook.
func (s Scene) Hooks(a *Agent, m Moment) {
	if !slices.Contains(a.HooksRun, m) {
		s.Breach(DurableFirst, "the %s hook of %s runs, and its start is not durable", m.Point, a.Name)
	}
}

// Forks judges the making of forks from one snapshot.
func (s Scene) Forks(a *Agent, snapshot int, children []string) {
	var owed []string
	for _, f := range a.Unforked {
		if f.Snapshot == snapshot {
			owed = append(owed, f.Child)
		}
	}
	if len(owed) < len(children) {
		s.Breach(DurableFirst, "%q are forked, and only the spawns of %q are durable", children, owed)
	} else if !slices.Equal(owed, children) {
		s.Breach(SameFork, "snapshot %d of %s is for %q, and is given to %q", snapshot, a.Name, owed, children)
	}
}

// Moves judges the start of the order numbered n.
func (s Scene) Moves(a *Agent, n int) {
	if len(a.Orders) == 0 || a.Orders[0].N != n {
		s.Breach(DurableFirst, "order %d of %s starts, and is not the next in the journal", n, a.Name)
	} else if child := s.Now.Agents[a.Orders[0].Child]; child != nil && child.InTurn {
		s.Breach(MergeAlone, "the files of %s are merged during its turn", child.Name)
	}
}

// Acknowledges judges telling a client that its request has ended.
func (s Scene) Acknowledges(request string, stops bool) {
	if ended, known := s.Now.Requests[request]; known && !ended && stops {
		s.Breach(DrainFirst, "%s is acknowledged before its drain is durable", request)
	} else if !ended {
		s.Breach(DurableFirst, "%s is acknowledged before its end is durable", request)
	}
}

// Returns judges the answer to a client's wait.
func (s Scene) Returns(seen []Sighting) {
	paused := slices.ContainsFunc(seen, func(one Sighting) bool { return one.Paused })
	for _, one := range seen {
		a := s.Agent(one.Agent)
		switch {
		case a == nil:
		case !one.Settled && !paused, s.Before == s.Now && one.Settled != a.Settled():
			s.Breach(WaitSelection, "a client's wait returns %+v", seen)
		case len(one.Results) == 0:
		case one.Results[0].Turn > a.Last.Turn:
			s.Breach(DurableFirst, "a client is given a result of %s that is not durable", a.Name)
		case one.Results[0].Turn == a.Last.Turn && one.Results[0] != a.Last:
			s.Breach(ResultsFixed, "a client is given %+v, and the result of %s is %+v", one.Results[0], a.Name, a.Last)
		}
	}
}

// Status is what observers are shown of an agent.
type Status struct {
	Settled  bool
	End      string
	Phase    Phase
	Keeps    bool // the Stop is retained
	Unread   int
	Frontier int
	Last     Result
}

// Shows judges the status of an agent when nothing is left to sync.
func (s Scene) Shows(a *Agent, shown Status) {
	truth := Status{a.Settled(), a.End, a.Stop.Phase, a.Stop.Retained, len(a.Pending) + len(a.Deferred), a.Frontier, a.Last}
	rule := StatusTrue
	switch {
	case shown == truth:
		return
	case shown.Last != truth.Last:
		rule = ResultsFixed
	case shown.End != truth.End:
		rule = TerminalStays
	case shown.Frontier != truth.Frontier:
		rule = InputOnce
	case shown.Phase != truth.Phase || shown.Keeps != truth.Keeps:
		rule = StopTable
	}
	s.Breach(rule, "%s is shown as %+v, and is %+v", a.Name, shown, truth)
}
