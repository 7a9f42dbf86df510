package main

import (
	"fmt"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// puppet is a run whose root does what the measure says, one reply at a time.
// Between replies its owner waits for the model.
type puppet struct {
	*job
	owner    *rig.Process
	requests chan *modeltest.Request
	replies  chan modeltest.Reply
}

// drive starts a run, whose children follow a script.
func (s *scene) drive(children script, flags ...string) puppet {
	p := puppet{requests: make(chan *modeltest.Request, 1), replies: make(chan modeltest.Reply, 1)}
	p.job = s.play(func(agent string, step int, req *modeltest.Request) (reply modeltest.Reply) {
		if agent != root {
			return children(agent, step, req)
		}
		p.requests <- req
		select {
		case reply = <-p.replies:
		case <-req.Context.Done():
		}
		return reply
	})
	p.owner = rig.Launch(s.harness().command(task(root), flags...))
	p.next()
	return p
}

func (p puppet) next() (req *modeltest.Request) {
	select {
	case req = <-p.requests:
	case <-p.owner.Done:
		check(fmt.Errorf("the run ended early: %v", p.owner.Wait()))
	}
	return req
}

// try times one reply until the next request, which it returns.
func (p puppet) try(calls ...modeltest.Call) (took time.Duration, req *modeltest.Request) {
	took = clock(func() {
		p.replies <- rig.Calls(calls...)
		req = p.next()
	})
	check(req.Decode())
	return took, req
}

// call times a reply whose calls must succeed, and give a text.
func (p puppet) call(gives string, calls ...modeltest.Call) time.Duration {
	took, req := p.try(calls...)
	holds(succeeded(req.Latest()), gives)
	return took
}

func (p puppet) finish() {
	p.replies <- rig.Answer(finished)
	printed(p.owner.Wait(), finished)
}
