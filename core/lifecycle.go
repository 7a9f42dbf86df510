package core

import "slices"

// This file decides when the hooks that are not about a call are due.

// Session is what the root's SessionStart and SessionEnd hooks depend on.
type Session struct {
	Epoch   int        `json:"epoch,omitzero"`   // of the owner that began the latest turn; 0 after SessionEnd
	Restart HookSource `json:"restart,omitzero"` // of the SessionStart hook that precedes the next model request
}

// CompactVerdict is the end of the PreCompact hook for the pending compaction.
type CompactVerdict struct {
	Allowed      bool `json:"allowed,omitzero"`
	Blocked      bool `json:"blocked,omitzero"`
	Instructions Ref  `json:"instructions,omitzero"` // added to the request for the summary
}

// FailedByPromptHook is the Error of a turn whose messages were all blocked.
const FailedByPromptHook = "a UserPromptSubmit hook blocked the message"

// needsPromptCheck reports whether a client's message to agent must pass a UserPromptSubmit hook.
func (s *State) needsPromptCheck(agent AgentID, origin Origin) bool {
	return s.Limits.Hooks.Prompt && (origin == Manual || agent == Root)
}

// nextPromptHook returns the hook for a's oldest unchecked message, if any.
func (s *State) nextPromptHook(a *Agent) (Hook, bool) {
	if s.Limits.Hooks.Prompt {
		if i := slices.IndexFunc(a.Inbox.Mail, func(in Input) bool { return in.Unchecked }); i >= 0 {
			return Hook{Point: UserPromptSubmit, Input: a.Inbox.Mail[i].N, Prompt: a.Inbox.Mail[i].Body}, true
		}
	}
	return Hook{}, false
}

// setPromptVerdict records a hook's verdict on the pending message numbered n.
func (box *Inbox) setPromptVerdict(n int, blocked bool, context Ref) {
	if i := slices.IndexFunc(box.Mail, func(in Input) bool { return in.N == n }); i >= 0 {
		in := &box.Mail[i]
		in.Unchecked, in.Blocked, in.HookContext = false, blocked, context
	}
}

// hasOnlyBlockedTriggers reports whether each input up to the one numbered
// through that could start a's turn was blocked.
func (a *Agent) hasOnlyBlockedTriggers(through int) bool {
	isTrigger := func(in Input) bool { return in.N <= through && !in.Blocked && a.admits(in) }
	return slices.ContainsFunc(a.Inbox.Mail, func(in Input) bool { return in.Blocked }) &&
		!slices.ContainsFunc(a.Inbox.Mail, isTrigger) && !slices.ContainsFunc(a.Inbox.Reports, isTrigger)
}

// requestSummary asks for a's summary, once its PreCompact hook has allowed that.
func (s *State) requestSummary(a *Agent) {
	switch {
	case !s.Limits.Hooks.PreCompact || a.PreCompact.Allowed:
		s.ask(a, true)
	case a.PreCompact.Blocked && a.Chore.Kind != Compact:
		s.fail(a, "the context does not fit the model's window, and a PreCompact hook blocked its compaction")
	default:
		s.runHook(a, Hook{Point: PreCompact, Source: a.getCompactSource()})
	}
}

func (a *Agent) getCompactSource() HookSource {
	if a.Chore.Kind == Compact {
		return SourceManual
	}
	return SourceAuto
}

func (s *State) applyCompactVerdict(a *Agent, h Hook) {
	switch {
	case !h.Blocked:
		a.PreCompact = CompactVerdict{Allowed: true, Instructions: h.Body}
	case h.Source == SourceAuto:
		a.PreCompact = CompactVerdict{Blocked: true}
	case a.Chore.Kind == Compact:
		s.endChore(a, Receipt{Code: Failed, Text: "a PreCompact hook blocked the compaction, or was cut off"})
	}
}

// queueCompactHooks queues the hooks that follow a's compaction.
func (s *State) queueCompactHooks(a *Agent) {
	a.PreCompact = CompactVerdict{}
	if s.Limits.Hooks.PostCompact {
		a.Hooks = append(a.Hooks, Hook{Point: PostCompact, Source: a.getCompactSource()})
	}
	s.queueRestartHook(a, SourceCompact)
}

func (s *State) queueRestartHook(a *Agent, source HookSource) {
	if s.Limits.Hooks.Restart && a.ID == Root {
		a.Session.Restart = source
	}
}

// continueSession notes that a turn of a begins under this owner.
func (s *State) continueSession(a *Agent) {
	if hooks := s.Limits.Hooks; a.ID != Root || !hooks.Restart && !hooks.SessionEnd {
		return
	}
	if a.Turns > 0 && a.Session.Epoch != s.Epoch && a.Session.Restart == "" {
		s.queueRestartHook(a, SourceResume)
	}
	a.Session.Epoch = s.Epoch
}

// queueInterruptHook queues the hook that follows a turn of a with this result.
func (s *State) queueInterruptHook(a *Agent, r Result) {
	if s.Limits.Hooks.Interrupt && r.Outcome == TurnCancelled && a.ID == Root && a.Fate == "" {
		a.Hooks = []Hook{{Point: Interrupt}}
	}
}

// discardIdleHooks drops the hooks that a has outside a turn, when a Stop covers it.
func (a *Agent) discardIdleHooks() {
	if !a.Turn.Open {
		a.Hooks = nil
	}
}

func (Exiting) decide(s *State) {
	a := s.Agent(Root)
	isIdle := s.Quiet() && a.rested() && a.Fate == "" && len(a.Hooks) == 0 && !s.paused(a)
	if s.Limits.Hooks.SessionEnd && s.Live.Working && a.Session.Epoch != 0 && isIdle {
		s.runHook(a, Hook{Point: SessionEnd})
	}
}
