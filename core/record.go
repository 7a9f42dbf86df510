package core

import (
	"cmp"
	"errors"
	"fmt"
)

// RecordKind says what a record decides.
type RecordKind string

// The kinds of record, each with the fields that it uses beside Agent.
const (
	Opened      RecordKind = "open"        // Boot; the first also has Limits and the root's Profile
	Configured  RecordKind = "configure"   // Limits, Settings
	Spawned     RecordKind = "spawn"       // Profile, Input, Cut; ID or Call. Agent is the child
	Admitted    RecordKind = "admit"       // Cut; Error if the forks could not be made. Agent is the parent
	Accepted    RecordKind = "accept"      // Input; ID, and Call if the parent sent it, or Job
	Committed   RecordKind = "commit"      // Growth, Batch; Job if the call left one to watch
	Answered    RecordKind = "reply"       // Growth, Usage; Calls and Finish, Result, or the Hook that must pass first
	Compacted   RecordKind = "compact"     // Growth, Usage
	Charged     RecordKind = "charge"      // Usage, of an attempt that gave nothing
	Started     RecordKind = "start"       // Call: it is about to run, and never will again
	Decided     RecordKind = "outcome"     // Call, Outcome; ID if a person denied it; Job as in Committed
	Asked       RecordKind = "ask"         // Call: it needs approval
	Approved    RecordKind = "approve"     // Call, ID, Always
	HookBegan   RecordKind = "hook"        // Hook: it is about to run, and never will again
	HookEnded   RecordKind = "hooked"      // Hook; Result if it lets the turn end
	Ended       RecordKind = "result"      // Result
	Settled     RecordKind = "settle"      // Result, if a Stop cut a turn
	Paused      RecordKind = "pause"       // Pause; ID
	Resumed     RecordKind = "resume"      // Scope, ID
	Stopped     RecordKind = "stop"        // Verb, Stop; ID or Call
	Lifted      RecordKind = "lift"        // a resume ends a Stop that left nothing to do
	Repeated    RecordKind = "repeat"      // ID: a control that was already in force
	Queued      RecordKind = "transfer"    // Transfer. Agent owns the workspace
	Transferred RecordKind = "transferred" // Receipt
	Assigned    RecordKind = "chore"       // Chore
	Dropped     RecordKind = "drop"        // Error: why the chore was not done
	Adopted     RecordKind = "adopt"       // Growth: an import or a repair wrote the history
)

// Record is one decision, and one line of the journal.
type Record struct {
	Kind  RecordKind `json:"kind"`
	Epoch int        `json:"epoch"`
	Agent AgentID    `json:"agent,omitzero"`
	ID    RequestID  `json:"id,omitzero"`
	Call  int        `json:"call,omitzero"` // a call's number in its reply, from 1

	Boot     string   `json:"boot,omitzero"`
	Limits   Limits   `json:"limits,omitzero"`
	Settings Ref      `json:"settings,omitzero"`
	Profile  Profile  `json:"profile,omitzero"`
	Cut      int      `json:"cut,omitzero"`
	Input    Input    `json:"input,omitzero"`
	Growth   Growth   `json:"growth,omitzero"`
	Batch    Batch    `json:"batch,omitzero"`
	Job      string   `json:"job,omitzero"`
	Usage    Usage    `json:"usage,omitzero"`
	Calls    []Call   `json:"calls,omitzero"`
	Finish   Finish   `json:"finish,omitzero"` // only if it withholds some of Calls
	Outcome  Outcome  `json:"outcome,omitzero"`
	Result   Result   `json:"result,omitzero"`
	Pause    Pause    `json:"pause,omitzero"`
	Scope    Scope    `json:"scope,omitzero"`
	Verb     Verb     `json:"verb,omitzero"`
	Stop     Stop     `json:"stop,omitzero"`
	Transfer Transfer `json:"transfer,omitzero"`
	Receipt  Receipt  `json:"receipt,omitzero"`
	Chore    Chore    `json:"chore,omitzero"`
	Hook     Hook     `json:"hook,omitzero"`
	Always   bool     `json:"always,omitzero"`
	Error    string   `json:"error,omitzero"`
}

// ErrMisfit marks a record that cannot follow the ones before it.
var ErrMisfit = errors.New("does not fit the records before it")

// Apply folds one record into the state. Recovery calls it for each line of
// the journal; after an error the state must be thrown away.
func (s *State) Apply(r Record) error {
	if !s.fits(&r) {
		return fmt.Errorf("%q record for agent %q %w", r.Kind, r.Agent, ErrMisfit)
	}
	s.apply(&r)
	s.clearScratch()
	return nil
}

// record applies a live decision and queues it for the journal.
func (s *State) record(r Record) {
	r.Epoch = max(r.Epoch, s.Epoch)
	if !s.fits(&r) {
		panic(fmt.Sprintf("records-fit: %+v %v", r, ErrMisfit))
	}
	s.apply(&r)
	s.step.out.Records = append(s.step.out.Records, r)
}

func (s *State) apply(r *Record) {
	a := s.Agent(r.Agent)
	if a != nil {
		s.touch(a)
		a.Usage, s.Usage = a.Usage.Plus(r.Usage), s.Usage.Plus(r.Usage)
	}
	switch r.Kind {
	case Opened:
		s.applyOpen(r)
	case Configured:
		s.Limits, s.Settings = r.Limits, r.Settings
	case Spawned:
		s.applySpawn(r)
	case Admitted:
		s.applyAdmit(a, r)
	case Accepted:
		s.applyAccept(a, r)
	case Committed:
		s.applyCommit(a, r)
	case Answered:
		s.applyReply(a, r)
	case Compacted:
		s.applyCompact(a, r)
	case Started:
		a.call(r.Call).Begun = true
	case Decided:
		s.applyOutcome(a, r)
	case Asked:
		s.applyAsk(a, r)
	case Approved:
		s.applyApprove(a, r)
	case HookBegan:
		s.applyHookBegan(a, r)
	case HookEnded:
		s.applyHookEnded(a, r)
	case Ended:
		s.endTurn(a, r.Result)
	case Settled:
		s.applySettle(a, r)
	case Paused:
		s.applyPause(a, r)
	case Resumed:
		s.applyResume(a, r)
	case Stopped:
		s.applyStop(a, r)
	case Lifted:
		a.retireStop()
		s.shift(a)
	case Repeated:
		s.applyRepeat(a, r)
	case Queued:
		s.applyQueue(a, r)
	case Transferred:
		s.applyTransferred(a, r)
	case Assigned:
		a.Chore = r.Chore
		s.promise(r.Chore.ID, a)
	case Dropped:
		s.endChore(a, Receipt{Code: Failed, Text: r.Error})
	case Adopted:
		s.applyAdopt(a, r)
	case Charged:
	}
}

// fits checks what apply relies on, so that a journal that was edited or cut
// in the middle gives an error and not a panic.
func (s *State) fits(r *Record) bool {
	if r.Kind == Opened {
		return r.Epoch == s.Epoch+1
	}
	if r.Epoch != s.Epoch || s.Epoch == 0 {
		return false
	}
	a := s.Agent(r.Agent)
	parentID, name := r.Agent.Split()
	parent := s.Agent(parentID)
	byCall := r.Call == 0 || parent != nil && parent.call(r.Call) != nil
	switch r.Kind {
	case Configured:
		return true
	case Spawned:
		return a == nil && parent != nil && CheckName(name) == nil && parent.ID.Child(name) == r.Agent && byCall
	case Accepted:
		return a != nil && byCall
	case Stopped:
		return a != nil && byCall && r.Verb.stops() && r.Stop.Generation > s.Stops
	default:
		return a != nil && s.fitsAgent(a, r)
	}
}

func (s *State) fitsAgent(a *Agent, r *Record) bool {
	switch r.Kind {
	case Admitted:
		return len(a.Forks) > 0 && a.Forks[0].Cut == r.Cut
	case Committed:
		return 0 <= r.Batch.Calls && r.Batch.Calls <= len(a.Calls)
	case HookEnded:
		return len(a.Hooks) > 0 && (a.Turn.Open || r.Result.Turn == 0)
	case Started, Decided, Asked:
		return a.call(r.Call) != nil
	case Approved:
		return a.call(r.Call) != nil && (!r.Always || a.call(r.Call).Rules.Suggested != "")
	case Answered, Ended:
		return a.Turn.Open
	case Settled:
		return !a.Settled
	case Queued:
		t := r.Transfer
		return (t.Child == "" || s.Agent(t.Child) != nil) && (t.Call == 0 || a.call(t.Call) != nil)
	case Transferred:
		return len(a.Transfers) > 0 && (a.Transfers[0].Call == 0 || a.call(a.Transfers[0].Call) != nil)
	case HookBegan, Compacted, Charged, Paused, Resumed, Lifted, Repeated, Assigned, Dropped, Adopted:
		return true
	default:
		return false
	}
}

func (s *State) applyOpen(r *Record) {
	if s.Epoch == 0 {
		s.Limits = cmp.Or(r.Limits, DefaultLimits())
		s.Receipts = map[RequestID]Receipt{}
		s.Agents = map[AgentID]*Agent{Root: {ID: Root, Profile: r.Profile, Admitted: true, Settled: true}}
	}
	rebooted := s.Epoch > 0 && s.Boot != r.Boot
	s.Epoch, s.Boot = r.Epoch, r.Boot
	for _, a := range s.subtree(s.Agent(Root)) {
		a.Turn.Rebooted = a.Turn.Rebooted || rebooted && a.Turn.Steps > 0
		s.touch(a)
	}
}
