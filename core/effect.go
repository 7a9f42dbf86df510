package core

// EffectKind says what the shell is to do.
type EffectKind string

// The kinds of effect, each with its payload and the events that end it.
const (
	DoSync     EffectKind = "sync"     // Records: append them and sync. Synced
	DoHalt     EffectKind = "halt"     // Error: the journal has failed; end all work and exit
	DoShow     EffectKind = "show"     // View: update the agent's files and the clients
	DoReply    EffectKind = "reply"    // Reply: answer a client, if it is still there
	DoPublish  EffectKind = "publish"  // Publication: append rows to the history. Wrote, Broke
	DoAsk      EffectKind = "ask"      // Question: one model request. Replied, Faulted, Withdrawn, Broke
	DoRun      EffectKind = "run"      // Errand: run a call and append its result. Wrote, Staged, Exited, Withdrawn, Broke
	DoHook     EffectKind = "hook"     // Hook, and Errand for PostToolUse: run the user's commands for it. Hooked, Withdrawn, Broke
	DoRotate   EffectKind = "rotate"   // Seat: move the rows before the context to the archive
	DoFork     EffectKind = "fork"     // Forking: repeatable. Done, Broke
	DoMark     EffectKind = "mark"     // Turn: save the root's files for undo; repeatable. Done, Broke
	DoUnmark   EffectKind = "unmark"   // cancel the DoMark in flight, which is not needed
	DoTransfer EffectKind = "transfer" // Moving, Turn: repeatable, except Lend. Moved, Withdrawn, Broke
	DoRelease  EffectKind = "release"  // give up the agent's helper if it has no processes
	DoKill     EffectKind = "kill"     // cancel the agent's effects and end its processes
	DoDrain    EffectKind = "drain"    // Turn, Keep: prove its processes gone, save its files. Done, SnapshotFailed, Broke
	DoTimer    EffectKind = "timer"    // After: replaces the agent's timer; 0 only cancels. Fired
)

// Effect is one thing to do, as plain data. Nothing that it points to changes.
type Effect struct {
	Kind EffectKind
	Op   OpID // N is 0 if no event ends it; Agent is empty if it is for the whole run

	Records     []Record
	Error       string
	View        *View
	Reply       *Reply
	Seat        *Seat
	Publication *Publication
	Question    *Question
	Errand      *Errand
	Hook        *Hook
	Forking     *Forking
	Moving      *Moving
	Turn        int
	Keep        bool // leave the processes running: the root has only gone idle
	After       Millis
}

// Starts reports whether the effect begins work that a kill is meant to end.
func (e *Effect) Starts() bool {
	return e.Kind == DoAsk || e.Kind == DoRun || e.Kind == DoHook || e.Kind == DoTransfer && e.Moving.Transfer.Order.Op == Lend
}

// Seat tells an effect whom it acts for, and where the history stands. Rows
// after End are not committed, and are to be cut. A context with no rows yet
// (End < Start) is to begin with the system prompt and the tools.
type Seat struct {
	Profile
	DepthLeft int
	Start     int64
	End       int64
	CallRow   int64
}

// Publication is a batch of rows, in this order: the results of Calls, an
// omission, the notice of a reboot, the inputs. A boundary goes before an
// input that asks for a reset, and at the end if Batch.Reset is set.
type Publication struct {
	Calls   []Call
	Batch   Batch
	Inputs  []Input
	Witness int // the input, by its N, whose row carries Batch.Nonce
}

// Question is a model request. With Summary, the reply replaces the context:
// a boundary, then the summary and what the other fields recall.
type Question struct {
	Summary  bool
	Budget   int64 // tokens that a summary request may take
	Brief    Ref
	Latest   Ref
	Children []View
	Unread   []Input
	FollowUp bool // a turn goes on after the summary

	Instructions Ref // from a PreCompact hook, for the summary
}

// Errand is one call to run. Its arguments are in the history, in Seat.CallRow.
type Errand struct {
	Call Call
	Job  string // names the call's saved output, and its background job
}

// Forking asks for forks of one snapshot of the agent's files. After a crash
// it comes again with the same Cut, and must then use the same snapshot.
type Forking struct {
	Cut      int
	Children []AgentID
}

// Moving asks for a transfer on the agent's workspace.
type Moving struct {
	Transfer Transfer
	Seal     bool // no drain will follow, so end its helper and save its files
}

// Output is what one step decided. The effects wait for the records.
type Output struct {
	Records []Record
	Effects []Effect
}

func (s *State) emit(e Effect) { s.step.out.Effects = append(s.step.out.Effects, e) }

// notify emits an effect that no event ends.
func (s *State) notify(a *Agent, e Effect) {
	e.Op = OpID{Agent: a.ID, Epoch: s.Epoch}
	s.emit(e)
}

// begin emits an effect, and notes in one of the agent's slots that it is in flight.
func (s *State) begin(a *Agent, slot *Op, e Effect) {
	a.Live.Ops++
	*slot = Op{N: a.Live.Ops, Kind: e.Kind, Generation: a.Stop.Generation}
	s.Live.Busy++
	e.Op = OpID{Agent: a.ID, Epoch: s.Epoch, N: slot.N}
	s.emit(e)
}

// end frees the slot of the effect that an event names. It returns nil if that
// effect is not in flight or not of a kind that the event can end.
func (s *State) end(id OpID, kinds ...EffectKind) (*Agent, Op) {
	a := s.Agent(id.Agent)
	if a == nil || id.Epoch != s.Epoch || id.N == 0 {
		return nil, Op{}
	}
	for _, slot := range []*Op{&a.Live.Talk, &a.Live.Files, &a.Live.Timer} {
		for _, kind := range kinds {
			if op := *slot; op.N == id.N && op.Kind == kind {
				s.free(slot)
				s.touch(a)
				return a, op
			}
		}
	}
	return nil, Op{}
}

func (s *State) free(slot *Op) {
	if !slot.Idle {
		s.Live.Busy--
	}
	if slot.Permit {
		s.Live.Permits--
	}
	*slot = Op{}
}

// late reports whether a Stop came while the effect was in flight.
func (a *Agent) late(op Op) bool { return op.Generation != a.Stop.Generation }

// Seat says where an agent's history stands.
func (s *State) Seat(a *Agent) *Seat {
	return &Seat{
		Profile: a.Profile, DepthLeft: max(0, s.Limits.MaxDepth-a.ID.Depth()),
		Start: max(1, a.Context.Start), End: a.Context.End, CallRow: a.CallRow,
	}
}
