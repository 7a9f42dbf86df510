package core

import "fmt"

// Code says how a request ended.
type Code string

// The ways that a request ends.
const (
	OK       Code = "ok"
	NotFound Code = "not_found" // it names no agent
	Refused  Code = "refused"   // the state does not allow it; nothing changed
	Failed   Code = "failed"
	Conflict Code = "conflict"
	Cut      Code = "stopped"  // a Stop came first
	Unproven Code = "unproven" // the Stop is recorded, but its drain is not proven
)

// Receipt is the answer to a request, kept so that a retry gets the same one.
type Receipt struct {
	Code  Code    `json:"code,omitzero"` // empty while the request is under way
	Agent AgentID `json:"agent,omitzero"`
	Text  string  `json:"text,omitzero"` // the cause; with OK, why the input starts nothing
	Body  Ref     `json:"body,omitzero"`
}

// Reply answers a client.
type Reply struct {
	ID RequestID
	Receipt
	Seen []Sighting // of an Await
}

func (s *State) reply(r Reply) { s.emit(Effect{Kind: DoReply, Reply: &r}) }

// repeated answers a request that is already in the journal. One that is still
// under way is answered when it ends.
func (s *State) repeated(id RequestID) bool {
	receipt, seen := s.Receipts[id]
	if receipt.Code != "" {
		s.reply(Reply{ID: id, Receipt: receipt})
	}
	return seen
}

// addressee returns the agent that a new request is for, or answers the
// request and returns nil.
func (s *State) addressee(id RequestID, agent AgentID) *Agent {
	if s.repeated(id) {
		return nil
	}
	a := s.Agent(agent)
	if a == nil {
		s.reply(noSuchAgent(id, agent))
	}
	return a
}

func noSuchAgent(id RequestID, agent AgentID) Reply {
	return Reply{ID: id, Code: NotFound, Text: fmt.Sprintf("there is no agent %.200q in this run", agent)}
}

// refused answers a request with the problem, if there is one.
func (s *State) refused(id RequestID, problem string) bool {
	if problem != "" {
		s.reply(Reply{ID: id, Code: Refused, Text: problem})
	}
	return problem != ""
}

// promise notes that a request is under way.
func (s *State) promise(id RequestID, a *Agent) {
	if id != "" {
		s.Receipts[id] = Receipt{Agent: a.ID}
	}
}

// answer ends a request.
func (s *State) answer(id RequestID, a *Agent, r Receipt) {
	if id != "" {
		r.Agent = a.ID
		s.Receipts[id] = r
		s.step.answered = append(s.step.answered, id)
	}
}
