package core

import "fmt"

// FaultClass says what to do about a failed model request.
type FaultClass string

// The classes of fault.
const (
	Transient FaultClass = "transient"
	Overflow  FaultClass = "overflow" // the context does not fit
	Quota     FaultClass = "quota"
	Permanent FaultClass = "permanent"
	Rejected  FaultClass = "rejected" // some content will never be accepted
)

// Fault is a failed model request.
type Fault struct {
	Class      FaultClass
	Message    string
	Content    string // what was Rejected
	RetryAfter Millis
	Elapsed    Millis // how long the attempt took
	Jitter     uint8  // any random value
}

const (
	firstBackOff Millis = 500
	maxBackOff   Millis = 30_000
	diskAttempts        = 3
)

func (ev Faulted) decide(s *State) {
	a, op := s.end(ev.Op, DoAsk)
	if a == nil {
		return
	}
	s.charge(a, ev.Usage)
	if a.late(op) {
		return
	}
	switch f := ev.Fault; {
	case f.Class == Transient:
		s.retry(a, f)
	case f.Class == Quota:
		s.pause(a, ByQuota, f.Message)
	case op.Summary:
		s.summaryFailed(a, f)
	case f.Class == Overflow:
		a.Live.Overflow = true
	case f.Class == Rejected && f.Content != "" && !a.Turn.Omitted:
		a.Live.Omit = f.Content
	default:
		a.recovered()
		s.fail(a, f.Message)
	}
}

// retry backs off, or pauses the agent once the outage has lasted too long.
func (s *State) retry(a *Agent, f Fault) {
	a.Live.Waited += f.Elapsed
	if a.Live.Waited >= s.Limits.Outage || f.RetryAfter > s.Limits.Outage {
		s.pause(a, ByOutage, fmt.Sprintf("gave up on the model after %d attempts: %s", a.Live.Attempts+1, f.Message))
		return
	}
	delay := a.nextDelay()
	s.backOff(a, max(f.RetryAfter, delay-delay*Millis(f.Jitter)/1024), f.Message)
}

// talkBroke handles a history that could not be read or written. Input stays
// pending, and a command that had started is not run again.
func (s *State) talkBroke(a *Agent, op Op, cause string) {
	a.Live.Batch = Batch{}
	switch {
	case a.late(op):
	case a.Live.Attempts+1 < diskAttempts:
		s.backOff(a, a.nextDelay(), cause)
	case a.Chore.Kind != "":
		a.recovered()
		s.record(Record{Kind: Dropped, Agent: a.ID, Error: cause})
	default:
		s.pause(a, ByFault, cause)
	}
}

func (a *Agent) nextDelay() Millis { return min(maxBackOff, firstBackOff<<min(a.Live.Attempts, 16)) }

func (s *State) backOff(a *Agent, delay Millis, cause string) {
	a.Live.Attempts++
	a.Live.Waited += delay
	a.Live.Trouble = cause
	s.setTimer(a, delay)
}

func (a *Agent) backingOff() bool { return a.Live.Timer.N != 0 && a.Live.Watch.Agents == nil }

// recovered forgets the attempts that failed.
func (a *Agent) recovered() { a.Live.Attempts, a.Live.Waited, a.Live.Trouble = 0, 0, "" }

func (s *State) setTimer(a *Agent, after Millis) {
	if a.Live.Timer.N != 0 {
		s.free(&a.Live.Timer)
	}
	s.begin(a, &a.Live.Timer, Effect{Kind: DoTimer, After: after})
}

func (s *State) clearTimer(a *Agent) {
	if a.Live.Timer.N != 0 {
		s.free(&a.Live.Timer)
		s.notify(a, Effect{Kind: DoTimer})
	}
}

// parkTimer keeps the timer of a paused agent, whose end would start nothing,
// from holding the owner up.
func (s *State) parkTimer(a *Agent) {
	t := &a.Live.Timer
	if t.N == 0 || t.Idle && !t.Parked {
		return
	}
	park := s.paused(a) && a.Chore.Kind != Reset
	if park && !t.Parked {
		s.Live.Busy--
	} else if !park && t.Parked {
		s.Live.Busy++
	}
	t.Idle, t.Parked = park, park
}

func (ev Fired) decide(s *State) {
	if ev.Op.Agent == "" {
		s.deadlinePassed(ev.Op)
	} else if a, _ := s.end(ev.Op, DoTimer); a != nil {
		a.Live.Expired = a.Live.Watch.Agents != nil
	}
}

// setDeadline starts the clock for Limits.MaxTime afresh.
func (s *State) setDeadline() {
	if s.Live.Working && (s.Limits.MaxTime > 0 || s.Live.Deadline > 0) {
		s.Live.Deadline++
		s.emit(Effect{Kind: DoTimer, Op: OpID{Epoch: s.Epoch, N: s.Live.Deadline}, After: s.Limits.MaxTime})
	}
}

func (s *State) deadlinePassed(op OpID) {
	root := s.Agent(Root)
	if op != (OpID{Epoch: s.Epoch, N: s.Live.Deadline}) || s.Limits.MaxTime == 0 || op.N == 0 {
		return
	}
	s.Live.Deadline++
	if root.Fate == "" {
		s.pause(root, ByLimit, "the run has reached --max-time; resume gives it as long again")
	}
}
