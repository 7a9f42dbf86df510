package core

// Commission comes with a client's request that is to set agents working. It
// stands for a Start, after a Configure if it has one. If the request is
// refused, neither happens.
type Commission struct{ Configure *Configure }

func (c *Commission) commission() *Commission { return c }

// petition is an event that may have a Commission.
type petition interface {
	Event
	commission() *Commission
	// objection returns the reply that would turn it down, or the zero Reply.
	objection(*State) Reply
}

func (s *State) decideCommissioned(p petition) {
	trial, configure := *s, p.commission().Configure // trial is only read
	if configure != nil {
		trial.Limits = configure.Limits
	}
	if no := p.objection(&trial); no.Code != "" {
		s.reply(no)
		return
	}
	if configure != nil {
		configure.decide(s)
	}
	p.decide(s)
	Start{}.decide(s)
}

func (ev Send) objection(s *State) Reply {
	return s.objectionTo(MailID(ev.Agent, ev.Name), ev.Agent, (*Agent).takesNoMail)
}

func (ev Spawn) objection(s *State) Reply {
	return s.objectionTo(ev.ID, ev.Parent, func(a *Agent) string { return s.spawnProblem(a, ev.Brief) })
}

func (ev Control) objection(s *State) Reply {
	return s.objectionTo(ev.ID, ev.Agent, func(a *Agent) string { return ev.problem(s, a) })
}

func (ev Tidy) objection(s *State) Reply {
	return s.objectionTo(ev.Chore.ID, ev.Agent, func(a *Agent) string { return s.choreProblem(a, ev.Chore.Kind) })
}

func (s *State) objectionTo(id RequestID, agent AgentID, problem func(*Agent) string) Reply {
	_, retried := s.Receipts[id]
	a := s.Agent(agent)
	switch {
	case retried:
		return Reply{}
	case a == nil:
		return noSuchAgent(id, agent)
	}
	if text := problem(a); text != "" {
		return Reply{ID: id, Code: Refused, Text: text}
	}
	return Reply{}
}
