package linearizability

import "github.com/harness/harness/spec"

// child is one state that a child may be in. The zero child is not spawned.
type child struct {
	born    bool
	ended   bool // cancelled or archived, for good
	frozen  bool // archived, once it has drained
	settled bool
	inTurn  bool
	last    Result

	sent, heard int // its task and messages

	phase   spec.Phase
	resumed bool // a person has asked to lift the Stop
	woken   bool // a person's input is to replace the Stop
	owed    int  // what the turn that replaces it must read at least

	// Bits of the Stops that wait for the drain, and of those that may be acknowledged.
	draining, drained uint64
}

// due reports whether the child has a turn to begin, or a Stop to lift.
func (c child) due() bool {
	if c.phase == spec.NoStop {
		return c.sent > c.heard
	}
	return c.phase == spec.Drained && (c.woken || c.resumed)
}

// moves appends the states that the child can reach in one step of its own.
func (c child) moves(to []child) []child {
	switch {
	case !c.born:
	case c.phase == spec.Draining:
		to = append(to, c.drain())
	case c.inTurn:
		answered := c
		answered.inTurn, answered.last = false, Result{Turn: c.last.Turn + 1, Heard: c.heard}
		if to = append(to, answered); c.heard < c.sent {
			c.heard++
			to = append(to, c)
		}
	case !c.due():
		c.settled = true
		to = append(to, c)
	case c.phase == spec.NoStop || c.woken:
		to = append(to, c.begin())
	case c.last.Cancelled || c.sent > c.heard:
		to = append(to, c.wake())
	default:
		c.phase, c.resumed = spec.NoStop, false
		to = append(to, c)
	}
	return to
}

func (c child) begin() child {
	if c.phase == spec.NoStop {
		c.heard++
	}
	c.heard = max(c.heard, c.owed)
	c.inTurn, c.phase, c.resumed, c.woken, c.owed = true, spec.NoStop, false, false, 0
	return c
}

func (c child) wake() child {
	if !c.woken {
		c.woken, c.owed = true, c.sent
	}
	return c
}

func (c child) drain() child {
	if c.inTurn {
		c.inTurn, c.last = false, Result{Turn: c.last.Turn + 1, Cancelled: true}
	}
	c.phase, c.drained, c.draining = spec.Drained, c.drained|c.draining, 0
	c.settled = !c.due()
	return c
}

// take carries out a request that is not a wait. ticket is its bit, if it drains.
func (c child) take(verb Verb, ticket uint64) (child, Code) {
	switch {
	case verb == Spawn && !c.born:
		return child{born: true, sent: 1}, OK
	case !c.born:
		return c, NotFound
	case verb == Cancel && c.ended, verb == Archive && c.frozen:
		return c.await(ticket), OK
	case verb == Spawn, c.ended && verb != Archive:
		return c, Refused
	case verb.drains():
		c.ended, c.frozen = verb != Stop, verb == Archive
		c.phase, c.settled, c.resumed, c.woken, c.owed = spec.Draining, false, false, false, 0
		return c.await(ticket), OK
	case verb == Resume:
		c.resumed = c.phase != spec.NoStop
		c.settled = c.settled && !c.resumed
		return c, OK
	default:
		return c.receive(verb == Send)
	}
}

func (c child) await(ticket uint64) child {
	if c.phase == spec.Draining {
		c.draining |= ticket
	} else {
		c.drained |= ticket
	}
	return c
}

// receive takes a message. A child's own Stop is retained, so only a person's replaces it.
func (c child) receive(manual bool) (child, Code) {
	c.sent++
	if c.phase != spec.NoStop {
		if !manual {
			return c, Held
		}
		c = c.wake()
	}
	c.settled = false
	return c, OK
}
