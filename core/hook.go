package core

import (
	"fmt"
	"slices"
)

// HookPoint is an event at which the user's hook commands run.
type HookPoint string

// The hook points.
const (
	SessionStart      HookPoint = "SessionStart"     // before an agent's first model request, and as Hook.Source says
	UserPromptSubmit  HookPoint = "UserPromptSubmit" // before a client's message is published
	PreToolUse        HookPoint = "PreToolUse"
	PermissionRequest HookPoint = "PermissionRequest" // before a person is asked to approve a call
	PostToolUse       HookPoint = "PostToolUse"       // after a call has succeeded, before its result is published
	PreCompact        HookPoint = "PreCompact"
	PostCompact       HookPoint = "PostCompact"
	TurnEnd           HookPoint = "Stop"       // when the model has answered
	Interrupt         HookPoint = "Interrupt"  // after a Stop has cancelled the root's turn
	SessionEnd        HookPoint = "SessionEnd" // before an owner exits with the root idle
)

// CanBlock reports whether a hook at p can prevent what follows it. Such a hook
// counts as blocking if its verdict is lost.
func (p HookPoint) CanBlock() bool {
	return p == PreToolUse || p == UserPromptSubmit || p == PreCompact
}

// HookSource says what caused a hook.
type HookSource string

// The sources of SessionStart, which is empty for an agent's first turn, and of PreCompact and PostCompact.
const (
	SourceResume  HookSource = "resume" // the root's first turn under a later owner
	SourceClear   HookSource = "clear"  // the root's context was reset
	SourceCompact HookSource = "compact"
	SourceManual  HookSource = "manual"
	SourceAuto    HookSource = "auto"
)

// HookSet says which hooks a run has, apart from those that a [Call] names and
// from Limits.StartHook and Limits.EndHook.
type HookSet struct {
	Prompt      bool `json:"prompt,omitzero"`
	Restart     bool `json:"restart,omitzero"` // SessionStart with a source
	PreCompact  bool `json:"pre_compact,omitzero"`
	PostCompact bool `json:"post_compact,omitzero"`
	Interrupt   bool `json:"interrupt,omitzero"`
	SessionEnd  bool `json:"session_end,omitzero"`
}

// MaxHookBlocks is how often in one turn a hook may refuse to let it end.
const MaxHookBlocks = 8

// Hook is one run of the commands at a hook point. Like a command it is
// recorded before it starts, and runs at most once.
type Hook struct {
	Point  HookPoint  `json:"point"`
	Row    int64      `json:"row,omitzero"` // of the reply that it is about
	Call   int        `json:"call,omitzero"`
	Input  int        `json:"input,omitzero"`  // UserPromptSubmit: the message's N
	Prompt Ref        `json:"prompt,omitzero"` // UserPromptSubmit: the message's body
	Source HookSource `json:"source,omitzero"`
	Again  bool       `json:"again,omitzero"` // a TurnEnd hook has already blocked this turn
	Begun  bool       `json:"begun,omitzero"`

	// The verdict, as in [Hooked].
	Lost    bool `json:"lost,omitzero"` // it began, and its end was not recorded
	Blocked bool `json:"blocked,omitzero"`
	Ask     bool `json:"ask,omitzero"`
	Allow   bool `json:"allow,omitzero"`
	Body    Ref  `json:"body,omitzero"`
	Output  Ref  `json:"output,omitzero"`
}

// nextHook returns the hook that must run before a's open turn goes on, if any.
func (s *State) nextHook(a *Agent) (Hook, bool) {
	if len(a.Hooks) > 0 {
		return a.Hooks[0], true
	}
	if a.Session.Restart != "" {
		return Hook{Point: SessionStart, Source: a.Session.Restart}, true
	}
	if i := slices.IndexFunc(a.Calls[:a.Decided], func(c Call) bool { return c.After && c.Outcome.Kind == Succeeded }); i >= 0 {
		return Hook{Point: PostToolUse, Row: a.CallRow, Call: a.Calls[i].N}, true
	}
	if a.Decided == len(a.Calls) {
		return s.nextPromptHook(a)
	}
	c := &a.Calls[a.Decided]
	return Hook{Point: PreToolUse, Row: a.CallRow, Call: c.N}, c.Before && a.callProblem(c) == ""
}

// runHook starts h once a's files are free, or ends it if an earlier attempt began.
func (s *State) runHook(a *Agent, h Hook) {
	switch {
	case h.Begun:
		h.Lost, h.Blocked = true, h.Point.CanBlock()
		s.endHook(a, h)
	case a.Locks == 0 && !s.filesBusy(a, false):
		s.record(Record{Kind: HookBegan, Agent: a.ID, Hook: h})
		e := Effect{Kind: DoHook, Seat: s.Seat(a), Hook: &h}
		if c := a.call(h.Call); c != nil && h.Point == PostToolUse {
			e.Errand = &Errand{Call: *c, Job: a.callName(c)}
		}
		a.Live.Drained = false
		s.begin(a, &a.Live.Talk, e)
	}
}

func (s *State) applyHookBegan(a *Agent, r *Record) {
	if len(a.Hooks) == 0 {
		a.Hooks = []Hook{r.Hook}
	}
	a.Hooks[0].Begun = true
	switch h := r.Hook; {
	case h.Point == SessionStart && h.Source != "":
		a.Session.Restart = ""
	case h.Point == SessionEnd:
		a.Session.Epoch = 0
	case h.Point == UserPromptSubmit:
		a.Inbox.setPromptVerdict(h.Input, true, Ref{}) // stays blocked if a Stop discards the hook
	}
	if !a.Turn.Open && a.ID != Root {
		a.Worked = true // a drain must end the hook's processes, and save its files
		s.unsettle(a)
	}
}

func (ev Hooked) decide(s *State) {
	a, op := s.end(ev.Op, DoHook)
	if a == nil || a.late(op) {
		return
	}
	h := a.Hooks[0]
	h.Blocked, h.Body = ev.Blocked, ev.Body
	halts := ev.Halt && slices.Contains([]HookPoint{SessionStart, PreToolUse, PermissionRequest, PostToolUse}, h.Point)
	if ev.Halt {
		h.Blocked = h.Point.CanBlock() || h.Point == PermissionRequest
	}
	switch c := a.call(h.Call); {
	case c == nil:
	case h.Point == PreToolUse:
		h.Ask = ev.Ask
	case h.Point == PermissionRequest:
		// An agent can edit a hook's script, so only a person lets a command leave the sandbox.
		h.Allow = ev.Allow && !h.Blocked && !c.Outside
	case h.Point == PostToolUse:
		h.Output = ev.Output
	}
	s.endHook(a, h)
	if halts {
		s.stop(a, Record{Verb: VerbStop}, fmt.Sprintf("%s/hook-%d", a.ID, s.Stops+1))
	}
}

func (s *State) endHook(a *Agent, h Hook) {
	r := Record{Kind: HookEnded, Agent: a.ID, Hook: h}
	if h.Point == TurnEnd && (!h.Blocked || h.Body == Ref{} || a.Turn.Blocks >= MaxHookBlocks) {
		r.Result = a.result(a.Turn.Answer, "")
	}
	s.record(r)
}

func (s *State) applyHookEnded(a *Agent, r *Record) {
	h := r.Hook
	a.Hooks = rest(a.Hooks, 1)
	if c := a.call(h.Call); c != nil {
		c.applyHookVerdict(h)
	}
	switch {
	case r.Result.Turn != 0:
		s.endTurn(a, r.Result)
	case h.Point == PreToolUse && h.Blocked:
		s.conclude(a, h.Call, Outcome{Kind: NotRun, Text: "a hook blocked it, or was cut off", Body: h.Body})
	case h.Point == PermissionRequest && h.Blocked:
		s.conclude(a, h.Call, Outcome{Kind: NotRun, Text: "a hook denied the approval that it needs", Body: h.Body})
	case h.Point == UserPromptSubmit:
		a.Inbox.setPromptVerdict(h.Input, h.Blocked, h.Body)
	case h.Point == PreCompact:
		s.applyCompactVerdict(a, h)
	case h.Point == PostCompact || h.Point == Interrupt || h.Point == SessionEnd:
	case h.Body != Ref{}:
		if h.Point == TurnEnd {
			a.Turn.Blocks++
		}
		s.accept(a, Input{Source: Notice, Origin: Auto, Name: string(h.Point), Body: h.Body})
	}
}

func (c *Call) applyHookVerdict(h Hook) {
	switch h.Point {
	case PreToolUse:
		c.Before, c.Doubted = false, h.Ask
	case PermissionRequest:
		c.PermissionHook, c.Approved = false, h.Allow
	case PostToolUse:
		c.After, c.Outcome.Replacement = false, h.Output
		c.Outcome.Withheld = c.Outcome.Withheld && h.Lost
	default:
	}
}

// The output is withheld until the hook, which may replace it, has ended.
func (ev Staged) decide(s *State) {
	if a, _ := s.end(ev.Op, DoRun); a != nil {
		outcome := Outcome{Kind: Succeeded, Body: ev.Body, Withheld: true}
		s.record(Record{Kind: Decided, Agent: a.ID, Call: a.Calls[0].N, Outcome: outcome, Job: ev.Job})
	}
}
