package core

import "fmt"

// TransferOp is something done to a workspace as a whole.
type TransferOp string

// The transfers. Those before Undo are between a settled child and its parent.
const (
	Merge       TransferOp = "merge"
	Unmerge     TransferOp = "unmerge"
	Branch      TransferOp = "branch"
	Sync        TransferOp = "sync"
	Checkout    TransferOp = "checkout"
	Discard     TransferOp = "discard"
	Restore     TransferOp = "restore"
	Undo        TransferOp = "undo"         // reverses one of the root's turns
	Redo        TransferOp = "redo"         // reverses the last undo
	PreviewUndo TransferOp = "undo-preview" // reports what an undo would do
	Lend        TransferOp = "exec"         // a person runs a command in the workspace
)

// isReversal reports whether op works on the root's turns.
func (op TransferOp) isReversal() bool { return op == Undo || op == Redo || op == PreviewUndo }

// hasChild reports whether op is between a child and its parent.
func (op TransferOp) hasChild() bool { return !op.isReversal() && op != Lend }

// Order describes a transfer.
type Order struct {
	Op      TransferOp `json:"op"`
	Markers bool       `json:"markers,omitzero"`
	Paths   []string   `json:"paths,omitzero"`
	Branch  string     `json:"branch,omitzero"`
	Turn    int        `json:"turn,omitzero"`
}

// Transfer is an order in the queue of a workspace. Once recorded it finishes,
// across a Stop or a crash.
type Transfer struct {
	N     int       `json:"n"` // its place among the workspace's transfers, from 1
	Order Order     `json:"order"`
	Child AgentID   `json:"child,omitzero"`
	ID    RequestID `json:"id,omitzero"`
	Call  int       `json:"call,omitzero"`
	Epoch int       `json:"epoch"`
	Stops int       `json:"stops,omitzero"` // the generation of the workspace's newest Stop when it was queued
}

func (ev Move) decide(s *State) {
	a := s.addressee(ev.ID, ev.Agent)
	if a == nil || s.refused(ev.ID, s.moveProblem(a, ev.Order.Op)) {
		return
	}
	if !ev.Order.Op.hasChild() {
		s.queue(a, Transfer{Order: ev.Order, ID: ev.ID})
	} else {
		s.queue(s.parent(a), Transfer{Order: ev.Order, ID: ev.ID, Child: a.ID})
	}
}

// moveCall carries out the fs commands that change files.
func (s *State) moveCall(a *Agent, c *Call) {
	if c.Begun {
		return
	}
	child, problem := s.ownChild(a, c.Target)
	if problem == "" {
		problem = s.moveProblem(child, c.Order.Op)
	}
	if !s.refuseCall(a, c, problem) {
		s.queue(a, Transfer{Order: c.Order, Child: child.ID, Call: c.N})
	}
}

func (s *State) moveProblem(a *Agent, op TransferOp) string {
	switch {
	case !a.Admitted:
		return fmt.Sprintf("%s has no fork", a.ID)
	case op.isReversal() && a.ID != Root:
		return "only the root's turns can be undone"
	case op.hasChild() && a.ID == Root:
		return fmt.Sprintf("cannot %s the root: it works in the project itself; name a child", op)
	case (op == Lend || op == Sync) && a.Fate == StatusArchived:
		return fmt.Sprintf("%s is archived, so its files are frozen", a.ID)
	case op == Lend && a.stopping():
		return fmt.Sprintf("%s is stopping; try again when it has stopped", a.ID)
	case op.isReversal() && a.Turn.Open:
		return "the root is in a turn; wait for it or stop it, then undo or redo"
	case op.hasChild() && (!a.rested() || len(a.Transfers) > 0):
		return fmt.Sprintf("cannot %s %s: it is not settled; wait for it or stop it first", op, a.ID)
	default:
		return ""
	}
}

func (s *State) queue(a *Agent, t Transfer) {
	t.N, t.Epoch, t.Stops = a.Moves+1, s.Epoch, a.Stop.Generation
	if child := s.Agent(t.Child); t.Order.Op == Discard && !child.Stop.Archive {
		// With no files it can never work again.
		s.stop(child, Record{Verb: VerbArchive}, fmt.Sprintf("%s/discard-%d", a.ID, s.Stops+1))
	}
	s.record(Record{Kind: Queued, Agent: a.ID, Transfer: t})
}

func (s *State) applyQueue(a *Agent, r *Record) {
	t := r.Transfer
	a.Transfers, a.Moves = append(a.Transfers, t), t.N
	if child := s.Agent(t.Child); child != nil {
		child.Locks++
	}
	if t.Call != 0 {
		a.call(t.Call).Begun = true
	}
	if t.Order.Op == Lend && a.ID != Root {
		a.Worked = true // a drain must end what the command leaves, and save its files
		s.unsettle(a)
	}
	s.promise(t.ID, a)
}

// tendFiles starts the next piece of work on an agent's workspace as a whole.
func (s *State) tendFiles(a *Agent) {
	live := &a.Live
	switch {
	case live.Files.Kind == DoMark && !a.Turn.Open && !live.Files.Cancelled:
		live.Files.Cancelled = true
		s.notify(a, Effect{Kind: DoUnmark})
	case live.Files.N != 0 || a.Locks > 0:
	case s.mustMark(a):
		live.Marked = a.turnNumber()
		s.begin(a, &live.Files, Effect{Kind: DoMark, Seat: s.Seat(a), Turn: live.Marked})
	case len(a.Forks) > 0:
		s.fork(a)
	case len(a.Transfers) > 0 && live.Talk.Kind != DoRun && live.Talk.Kind != DoHook:
		s.transfer(a, a.Transfers[0])
	}
}

// transfer starts the first in the queue. A person's command is the one kind
// that is not repeated after a crash, and that yields to a Stop.
func (s *State) transfer(a *Agent, t Transfer) {
	switch {
	case t.Order.Op == Lend && t.Epoch != s.Epoch:
		s.endTransfer(a, Receipt{Code: Failed, Text: "outcome unknown: its owner ended; the command is not run again"})
	case t.Order.Op == Lend && t.Stops != a.Stop.Generation:
		s.endTransfer(a, Receipt{Code: Cut, Text: "it was stopped first"})
	default:
		a.Live.Drained = false
		moving := &Moving{Transfer: t, Seal: !a.mayHaveProcesses()}
		s.begin(a, &a.Live.Files, Effect{Kind: DoTransfer, Seat: s.Seat(a), Moving: moving, Turn: a.turnNumber()})
	}
}

func (s *State) endTransfer(a *Agent, r Receipt) {
	s.record(Record{Kind: Transferred, Agent: a.ID, Receipt: r})
}

// mustMark reports whether the root's files are yet to be saved for this turn.
func (s *State) mustMark(a *Agent) bool {
	return a.ID == Root && s.Live.Working && a.Turn.Open && !a.stopping() && a.Live.Marked != a.turnNumber()
}

// filesBusy reports whether a tool must wait for the workspace. One that only
// reads need not wait for a snapshot.
func (s *State) filesBusy(a *Agent, reads bool) bool {
	if reads {
		return len(a.Transfers) > 0
	}
	return a.Live.Files.N != 0 || len(a.Forks)+len(a.Transfers) > 0 || s.mustMark(a)
}

func (ev Moved) decide(s *State) {
	if a, _ := s.end(ev.Op, DoTransfer); a != nil {
		s.endTransfer(a, Receipt{Code: ev.Code, Body: ev.Body})
	}
}

func (s *State) applyTransferred(a *Agent, r *Record) {
	t := a.Transfers[0]
	a.Transfers = rest(a.Transfers, 1)
	subject := a
	if child := s.Agent(t.Child); child != nil {
		child.Locks--
		s.touch(child)
		subject = child
	}
	s.answer(t.ID, subject, r.Receipt)
	outcome := Outcome{Kind: Declined, Text: r.Receipt.Text, Body: r.Receipt.Body}
	if r.Receipt.Code == OK {
		outcome.Kind = Succeeded
	}
	s.conclude(a, t.Call, outcome)
	if op := t.Order.Op; (op == Undo || op == Redo) && r.Receipt.Code == OK {
		s.accept(a, Input{Source: Notice, Origin: Auto, Name: string(op), Body: r.Receipt.Body})
	}
}
