package core

import (
	"cmp"
	"fmt"
	"slices"
)

// Turn is the work between a trigger and its one result.
type Turn struct {
	Open      bool `json:"open,omitzero"`
	Steps     int  `json:"steps,omitzero"`     // model replies, summaries included
	Compacted bool `json:"compacted,omitzero"` // since the last ordinary reply
	Omitted   bool `json:"omitted,omitzero"`   // likewise
	Rebooted  bool `json:"rebooted,omitzero"`  // the model is yet to be told
	Answer    Ref  `json:"answer,omitzero"`    // what a TurnEnd hook is looking at
	Blocks    int  `json:"blocks,omitzero"`    // how often that hook has said no

	PromptBlocked bool `json:"prompt_blocked,omitzero"` // a hook blocked every input that began it
}

// Ending says how a turn ended.
type Ending string

// The ways that a turn ends.
const (
	TurnAnswered  Ending = "answered"
	TurnFailed    Ending = "failed"
	TurnCancelled Ending = "cancelled"
)

// Result is the immutable end of one turn.
type Result struct {
	Turn    int    `json:"turn"`
	Outcome Ending `json:"outcome"`
	Text    Ref    `json:"text,omitzero"`
	Error   string `json:"error,omitzero"`
}

// How the Error of a Result begins, for the failures that a client tells apart.
const (
	FailedAtSteps   = "the turn reached its limit"
	FailedAtOutput  = "the model reached its output limit before it finished"
	FailedByRefusal = "the model refused the request"
)

// Finish says why a model stopped writing.
type Finish string

// The reasons for a model to stop writing.
const (
	FinishDone     Finish = "done"
	FinishLimit    Finish = "limit" // it reached its output limit
	FinishRefusal  Finish = "refusal"
	FinishContinue Finish = "continue" // it wants its reply sent back
)

// Batch says what a group of history rows holds, and so what its commit does.
type Batch struct {
	Calls    int    `json:"calls,omitzero"`   // results, of this many calls
	Through  int    `json:"through,omitzero"` // pending inputs, up to this one
	Opens    bool   `json:"opens,omitzero"`   // a turn, with the children's reports too
	Nonce    string `json:"nonce,omitzero"`   // the witness of this Stop
	Omit     string `json:"omit,omitzero"`
	Rebooted bool   `json:"rebooted,omitzero"`
	Reset    bool   `json:"reset,omitzero"`
}

// openTurn begins a's turn, once hooks have checked its messages and a permit is free.
func (s *State) openTurn(a *Agent) {
	if h, ok := s.nextPromptHook(a); ok {
		s.runHook(a, h)
		return
	}
	if !s.permit(a) {
		return
	}
	s.publish(a, Batch{Calls: a.Decided, Through: a.Inbox.Accepted, Opens: true, Nonce: a.Stop.Nonce})
	s.hold(a)
}

// continueTurn runs the calls of the latest reply, publishes what the model
// has not seen, and then asks it again.
func (s *State) continueTurn(a *Agent) {
	if h, ok := s.nextHook(a); ok {
		s.runHook(a, h)
		return
	}
	if a.Turn.PromptBlocked {
		s.fail(a, FailedByPromptHook)
		return
	}
	if a.Decided < len(a.Calls) {
		s.advanceCall(a, &a.Calls[a.Decided])
		return
	}
	batch := Batch{Calls: a.Decided, Omit: a.Live.Omit, Rebooted: a.Turn.Rebooted}
	mayAsk := a.Turn.Steps < s.Limits.MaxSteps
	if n := len(a.Inbox.Mail); n > 0 && mayAsk {
		batch.Through = a.Inbox.Mail[n-1].N
	}
	switch {
	case batch != Batch{}:
		s.publish(a, batch)
	case !mayAsk:
		s.fail(a, fmt.Sprintf("%s of %d model requests (--max-steps)", FailedAtSteps, s.Limits.MaxSteps))
	case s.mustCompact(a):
		s.compactTurn(a)
	default:
		s.ask(a, false)
	}
}

func (s *State) publish(a *Agent, b Batch) {
	p := &Publication{Calls: slices.Clone(a.Calls[:b.Calls]), Batch: b}
	if b.Through > 0 {
		p.Inputs = slices.Clone(a.Inbox.Mail)
	}
	if b.Opens {
		p.Inputs = append(p.Inputs, a.Inbox.Reports...)
		slices.SortFunc(p.Inputs, func(x, y Input) int { return cmp.Compare(x.N, y.N) })
		p.Witness = s.trigger(a)
	}
	p.Inputs = noticesBeforeReset(p.Inputs)
	s.visit(len(p.Calls) + len(p.Inputs))
	a.Live.Batch = b
	s.begin(a, &a.Live.Talk, Effect{Kind: DoPublish, Seat: s.Seat(a), Publication: p})
}

// noticesBeforeReset keeps notices, which speak of the old context, out of a fresh one.
func noticesBeforeReset(inputs []Input) []Input {
	if !slices.ContainsFunc(inputs, func(in Input) bool { return in.Reset }) {
		return inputs
	}
	notices := slices.DeleteFunc(slices.Clone(inputs), func(in Input) bool { return in.Source != Notice })
	return append(notices, slices.DeleteFunc(inputs, func(in Input) bool { return in.Source == Notice })...)
}

func (s *State) ask(a *Agent, summary bool) {
	if spent := s.Usage.Total(); spent >= s.Limits.MaxTokens {
		s.pause(s.Agent(Root), ByLimit, fmt.Sprintf(
			"the run has used %d of its %d tokens; resume with a higher --max-tokens", spent, s.Limits.MaxTokens))
		return
	}
	if !s.permit(a) {
		return
	}
	q := &Question{}
	if summary {
		q = s.summaryQuestion(a)
	}
	s.begin(a, &a.Live.Talk, Effect{Kind: DoAsk, Seat: s.Seat(a), Question: q})
	a.Live.Talk.Summary = summary
	s.hold(a)
}

func (ev Wrote) decide(s *State) {
	a, op := s.end(ev.Op, DoPublish, DoRun)
	if a == nil {
		return
	}
	r := Record{Kind: Committed, Agent: a.ID, Growth: ev.Growth, Batch: Batch{Calls: 1}, Job: ev.Job}
	if op.Kind == DoPublish {
		r.Batch, r.Job, a.Live.Batch = a.Live.Batch, "", Batch{}
		if a.late(op) {
			return // the rows are cut, and their inputs are judged again
		}
		a.Live.Omit, a.Live.Drained = "", false
		a.recovered()
	}
	s.record(r)
	s.rotate(a, ev.Growth)
}

func (s *State) applyCommit(a *Agent, r *Record) {
	b := r.Batch
	a.Context.grow(r.Growth)
	promptBlocked := b.Opens && a.hasOnlyBlockedTriggers(b.Through)
	a.Calls, a.Decided = rest(a.Calls, b.Calls), max(0, a.Decided-b.Calls)
	a.skipDecided()
	s.deliver(a, &a.Inbox.Mail, b.Through)
	if b.Opens {
		s.deliver(a, &a.Inbox.Reports, b.Through)
		s.beginTurn(a)
		a.Turn.PromptBlocked = promptBlocked
	}
	if r.Growth.Start != 0 {
		s.queueRestartHook(a, SourceClear)
	}
	if b.Reset {
		a.Context.Brief, a.Context.Latest = Ref{}, Ref{}
		s.endChore(a, Receipt{Code: OK})
	}
	a.Turn.Omitted = a.Turn.Omitted || b.Omit != ""
	a.Turn.Rebooted = a.Turn.Rebooted && !b.Rebooted
	a.Turn.Compacted = a.Turn.Compacted && r.Growth.Start == 0
	s.addJob(a, r)
}

// beginTurn is the only place where a Stop gives way to a turn.
func (s *State) beginTurn(a *Agent) {
	a.retireStop()
	a.Turn, a.Worked = Turn{Open: true}, true
	s.continueSession(a)
	if a.Exec {
		a.Calls = []Call{{N: 1, Action: Execute, Body: a.Context.Brief}}
	} else if s.Limits.StartHook && a.Turns == 0 {
		a.Hooks = []Hook{{Point: SessionStart}}
	}
}

func (ev Replied) decide(s *State) {
	a, op := s.end(ev.Op, DoAsk)
	if a == nil {
		return
	}
	if a.late(op) {
		s.charge(a, ev.Usage)
		return
	}
	a.recovered()
	if op.Summary {
		s.summarised(a, ev)
		return
	}
	r := Record{Kind: Answered, Agent: a.ID, Growth: ev.Growth, Usage: ev.Usage, Calls: slices.Clone(ev.Calls)}
	for i := range r.Calls {
		r.Calls[i].N = i + 1
	}
	if len(ev.Calls) > 0 && (ev.Finish == FinishLimit || ev.Finish == FinishRefusal) {
		r.Finish = ev.Finish
	}
	if ev.Finish == FinishRefusal || len(ev.Calls) == 0 && (ev.Finish != FinishContinue || ev.Growth.End == 0) {
		r.Result = a.result(ev.Text, ev.failure())
	}
	if r.Result.Outcome == TurnAnswered && s.Limits.EndHook {
		r.Result, r.Hook = Result{}, Hook{Point: TurnEnd, Row: ev.Growth.End, Again: a.Turn.Blocks > 0, Body: ev.Text}
	}
	s.record(r)
}

// failure says why a reply that ends the turn is not an answer.
func (ev Replied) failure() string {
	switch {
	case ev.Finish == FinishLimit:
		return FailedAtOutput
	case ev.Finish == FinishRefusal:
		return FailedByRefusal
	case ev.Text == Ref{}:
		return "the model gave an empty reply"
	default:
		return ""
	}
}

func (s *State) applyReply(a *Agent, r *Record) {
	a.Context.grow(r.Growth)
	if used := r.Usage.Total(); used > r.Usage.Output {
		a.Context.Tokens = used // the provider's count replaces our estimate
	}
	a.Turn.Steps++
	a.Turn.Compacted, a.Turn.Omitted = false, false
	a.PreCompact = CompactVerdict{}
	a.Calls, a.CallRow, a.Decided = rest(slices.Clone(r.Calls), 0), r.Growth.End, 0
	s.withholdCalls(a, r.Finish)
	if r.Result.Turn != 0 {
		s.endTurn(a, r.Result)
	} else if h := r.Hook; h.Point != "" {
		a.Turn.Answer, h.Body = h.Body, Ref{}
		a.Hooks = []Hook{h}
	}
}

// withholdCalls closes the calls of a's latest reply that finish forbids to run:
// all after a refusal, and the last at the output limit, where arguments that
// parse may still be truncated. Each gets a result row, which every API requires.
func (s *State) withholdCalls(a *Agent, finish Finish) {
	switch finish {
	case FinishRefusal:
		s.closeCalls(a, "the reply that made this call ended in a refusal")
	case FinishLimit:
		s.conclude(a, len(a.Calls), Outcome{
			Kind: NotRun,
			Text: "the reply was cut off at the output limit, so this call may be incomplete; make the call again, in smaller parts if it is long",
		})
	case FinishDone, FinishContinue:
	}
}

func (s *State) charge(a *Agent, u Usage) {
	if u != (Usage{}) {
		s.record(Record{Kind: Charged, Agent: a.ID, Usage: u})
	}
}

// result builds the end of the open turn: an answer, unless there is a failure.
func (a *Agent) result(text Ref, failure string) Result {
	r := Result{Turn: a.Turns + 1, Outcome: TurnAnswered, Text: text, Error: failure}
	if failure != "" {
		r.Outcome = TurnFailed
	}
	return r
}

func (s *State) fail(a *Agent, failure string) {
	s.record(Record{Kind: Ended, Agent: a.ID, Result: a.result(Ref{}, failure)})
}

func (s *State) endTurn(a *Agent, r Result) {
	a.Turn, a.Turns, a.Last, a.Hooks = Turn{}, r.Turn, r, nil
	a.PreCompact = CompactVerdict{}
	s.queueInterruptHook(a, r)
	if a.Exec {
		a.Calls, a.Decided = nil, 0
	}
	if a.ID != Root && !a.ByClient {
		a.Unreported = append(a.Unreported, r)
	}
	s.shift(a)
}
