package core

// permit reports whether the agent may make a model request, or begin the turn
// that leads to one. If not, it queues the agent to be advanced when it may.
//
// Agents in mid-turn go first. A wide tree then finishes its children a few at
// a time, and holds few prompts and helpers at once.
func (s *State) permit(a *Agent) bool {
	switch {
	case s.step.granted == a:
		return true
	case a.Live.Queued:
	case a.Turn.Open || a.ID == Root:
		s.Live.Eager = append(s.Live.Eager, a.ID)
	default:
		s.Live.Fresh = append(s.Live.Fresh, a.ID)
	}
	a.Live.Queued = true
	return false
}

// hold ties the permit that was granted to the effect just begun.
func (s *State) hold(a *Agent) {
	a.Live.Talk.Permit = true
	s.Live.Permits++
}

// grant picks the next agent to be offered a permit, if one is free.
func (s *State) grant() *Agent {
	queue := &s.Live.Eager
	if len(*queue) == 0 {
		queue = &s.Live.Fresh
	}
	if len(*queue) == 0 || s.Live.Permits >= s.Limits.MaxParallel {
		return nil
	}
	a := s.Agent((*queue)[0])
	*queue = rest(*queue, 1)
	a.Live.Queued = false
	s.touch(a)
	s.step.granted = a
	return a
}
