package core

import "fmt"

// Verb is a control word.
type Verb string

// The control words.
const (
	VerbPause     Verb = "pause"
	VerbResume    Verb = "resume"
	VerbStop      Verb = "stop"
	VerbInterrupt Verb = "interrupt"
	VerbCancel    Verb = "cancel"
	VerbArchive   Verb = "archive"
)

func (v Verb) stops() bool {
	return v == VerbStop || v == VerbInterrupt || v == VerbCancel || v == VerbArchive
}

// Scope says how much a resume lifts.
type Scope string

// The scopes of a resume.
const (
	Own     Scope = ""     // the agent's pause and Stop, and pauses below it that no person asked for
	All     Scope = "all"  // every pause and Stop in its subtree
	Outages Scope = "auto" // only pauses for an outage
)

// PauseCause says who or what paused an agent.
type PauseCause string

// The causes of a pause.
const (
	ByPerson  PauseCause = "person"
	ByOutage  PauseCause = "outage"
	ByQuota   PauseCause = "quota"
	ByLimit   PauseCause = "limit"
	ByContext PauseCause = "context"
	ByFault   PauseCause = "fault" // its history cannot be read or written

	// ByApproval is only shown, never recorded: an answer lifts it, not a resume.
	ByApproval PauseCause = "approval"
)

// Pause keeps an agent and its descendants from starting anything.
type Pause struct {
	Cause  PauseCause `json:"cause"`
	Reason string     `json:"reason"`
}

func (ev Control) decide(s *State) {
	a := s.addressee(ev.ID, ev.Agent)
	if a == nil || s.refused(ev.ID, ev.problem(s, a)) {
		return
	}
	switch {
	case ev.repeats(a):
		s.record(Record{Kind: Repeated, Agent: a.ID, ID: ev.ID})
	case ev.liftsNothing(s):
		s.reply(Reply{ID: ev.ID, Code: OK, Agent: a.ID})
	case ev.Verb == VerbPause:
		s.record(Record{Kind: Paused, Agent: a.ID, ID: ev.ID, Pause: Pause{ByPerson, "paused on request"}})
	case ev.Verb == VerbResume:
		s.resume(a, ev)
	default:
		s.stop(a, Record{ID: ev.ID, Verb: ev.Verb}, string(ev.ID))
	}
}

func (ev Control) repeats(a *Agent) bool {
	return a.Fate != "" && ev.Verb == VerbCancel || a.Stop.Archive && ev.Verb == VerbArchive
}

func (ev Control) liftsNothing(s *State) bool {
	return ev.Verb == VerbResume && ev.Scope == Outages && s.Pauses == 0
}

func (ev Control) problem(s *State, a *Agent) string {
	switch {
	case ev.repeats(a) || ev.liftsNothing(s):
		return ""
	case a.Fate != "" && ev.Verb != VerbArchive:
		return fmt.Sprintf("cannot %s %s: it is %s; nothing changed", ev.Verb, a.ID, a.Fate)
	case ev.Verb != VerbPause && ev.Verb != VerbResume && !ev.Verb.stops():
		return fmt.Sprintf("%.64q is not a control word", ev.Verb)
	default:
		return ""
	}
}

// pause never replaces a pause in force, unless that is for an outage: a
// supervisor would lift it.
func (s *State) pause(a *Agent, cause PauseCause, reason string) {
	a.recovered()
	s.touch(a)
	if a.Pause.Cause == "" || a.Pause.Cause == ByOutage {
		s.record(Record{Kind: Paused, Agent: a.ID, Pause: Pause{cause, reason}})
	}
}

func (s *State) resume(a *Agent, ev Control) {
	s.record(Record{Kind: Resumed, Agent: a.ID, ID: ev.ID, Scope: ev.Scope})
	if a.ID == Root && ev.Scope != Outages {
		s.setDeadline()
	}
}

func (s *State) applyPause(a *Agent, r *Record) {
	s.setPause(a, r.Pause)
	for _, d := range s.subtree(a) {
		s.touch(d)
	}
	s.shift(a)
	s.answer(r.ID, a, Receipt{Code: OK})
}

func (s *State) applyResume(a *Agent, r *Record) {
	for _, d := range s.subtree(a) {
		s.touch(d)
		named := r.Scope == All || r.Scope == Own && d == a
		if named || d.Pause.Cause == ByOutage || r.Scope == Own && d.Pause.Cause != ByPerson {
			// The window may have been raised, so compaction gets another try.
			d.Turn.Compacted = d.Turn.Compacted && d.Pause.Cause != ByContext
			s.setPause(d, Pause{})
		}
		if named && d.Stop.InForce() && d.Fate == "" {
			d.Stop.Lift = true
			s.rouse(d)
		}
	}
	held := ""
	if p := s.pauser(a); p != nil {
		held = fmt.Sprintf("%s is paused: %s", p.ID, p.Pause.Reason)
	}
	s.answer(r.ID, a, Receipt{Code: OK, Text: held})
}

func (s *State) setPause(a *Agent, p Pause) {
	if a.Pause.Cause != "" {
		s.Pauses--
	}
	if a.Pause = p; p.Cause != "" {
		s.Pauses++
	}
}

// pauser returns the nearest of a and its ancestors that is paused, or nil.
func (s *State) pauser(a *Agent) *Agent {
	for ; a != nil && s.Pauses > 0; a = s.parent(a) {
		if a.Pause.Cause != "" {
			return a
		}
	}
	return nil
}

func (s *State) paused(a *Agent) bool { return s.pauser(a) != nil }
