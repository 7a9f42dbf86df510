package core

import "cmp"

// Status is an agent's state as people see it.
type Status string

// The states of an agent. One that is idle is running and settled.
const (
	StatusRunning     Status = "running"
	StatusPaused      Status = "paused"
	StatusInterrupted Status = "interrupted"
	StatusCancelled   Status = "cancelled"
	StatusArchived    Status = "archived"
)

// View is what observers are told of an agent. It holds no bodies, and its
// size does not depend on the agent's past.
type View struct {
	Agent     AgentID    `json:"agent"`
	Number    int        `json:"number"`
	State     Status     `json:"state"`
	Settled   bool       `json:"settled"`
	Reason    string     `json:"reason,omitzero"`
	Cause     PauseCause `json:"cause,omitzero"`
	Doing     string     `json:"doing,omitzero"`
	Model     string     `json:"model,omitzero"`
	Inputs    int        `json:"inputs"`
	Delivered int        `json:"delivered"`
	Frontier  int        `json:"frontier"`
	Turns     int        `json:"turns"`
	Usage     Usage      `json:"usage"`
	Last      Result     `json:"last,omitzero"`
	Rows      int64      `json:"rows"` // committed to its history
	Approval  Approval   `json:"approval,omitzero"`
	Stop      StopView   `json:"stop,omitzero"`
}

// StopView is a Stop in force.
type StopView struct {
	Nonce      string `json:"nonce"`
	Generation int    `json:"generation"`
	Phase      Phase  `json:"phase"`
	Retained   bool   `json:"retained"`
}

// View describes an agent.
func (s *State) View(a *Agent) View {
	v := View{
		Agent: a.ID, Number: a.Number, State: StatusRunning, Settled: a.rested(), Model: a.Model,
		Reason: cmp.Or(a.Failure, a.Live.Trouble), Doing: a.doing(),
		Inputs: a.Inbox.Accepted + len(a.Inbox.Deferred), Delivered: a.Inbox.Delivered, Frontier: a.Inbox.Frontier,
		Turns: a.Turns, Usage: a.Usage, Last: a.Last, Rows: a.Context.End,
	}
	if st := a.Stop; st.InForce() {
		v.State, v.Stop = StatusInterrupted, StopView{st.Nonce, st.Generation, st.Phase, st.Retained}
	}
	// A pause shows through a Stop only when it is what holds a trigger back.
	if p := s.pauser(a); p != nil && a.Fate == "" && (!a.Stop.InForce() || s.due(a)) {
		v.State, v.Reason, v.Cause = StatusPaused, p.Pause.Reason, p.Pause.Cause
	}
	if v.Approval = s.asking(a); v.Approval.N != 0 && v.State != StatusPaused {
		v.State, v.Reason, v.Cause = StatusPaused, v.Approval.reason(), ByApproval
	}
	v.State = cmp.Or(a.Fate, v.State)
	return v
}

// Views describes every agent, each before its children.
func (s *State) Views() []View {
	views := make([]View, 0, len(s.Agents))
	for _, a := range s.Tree() {
		views = append(views, s.View(a))
	}
	return views
}

func (a *Agent) doing() string {
	switch live := &a.Live; {
	case a.stopping():
		return "stopping"
	case !a.Admitted && a.Fate == "":
		return "forking"
	case a.backingOff():
		return "retrying"
	case live.Talk.Summary:
		return "compacting"
	case live.Talk.Kind == DoAsk:
		return "thinking"
	case a.Decided < len(a.Calls):
		return cmp.Or(a.Calls[a.Decided].Tool, "exec")
	case live.Queued:
		return "queued"
	default:
		return ""
	}
}

// shows describes the agents that this step touched. They go ahead of its other
// effects, so that an input is counted before it is delivered, and a reply
// never overtakes the files that show it.
func (s *State) shows() []Effect {
	effects := make([]Effect, 0, len(s.step.touched)+len(s.step.out.Effects))
	for _, a := range s.step.touched {
		effects = append(effects, Effect{Kind: DoShow, Op: OpID{Agent: a.ID, Epoch: s.Epoch}, View: new(s.View(a))})
	}
	return effects
}
