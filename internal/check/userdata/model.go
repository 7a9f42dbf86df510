package userdata

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// agentIDPrefix precedes the agent's id in its task, which identifies its model requests.
const agentIDPrefix = "agent-id="

// agent is a root or a child, as the model server controls it.
type agent struct {
	id   string
	run  *run
	turn *scriptedTurn // nil if the model answers the agent's requests at once
}

// scriptedTurn blocks each model request of one agent until a step replies to it.
type scriptedTurn struct {
	requests chan *blockedRequest
	released chan struct{} // closed to answer every request
	current  *blockedRequest
}

type blockedRequest struct {
	*modeltest.Request
	reply chan modeltest.Reply
}

// toolResult is the result of the last call in a reply.
type toolResult struct {
	text   string
	failed bool
}

func (a *agent) formatTask() string { return agentIDPrefix + a.id + ";" }

// respond is the model. The server calls it concurrently.
func (e *execution) respond(request *modeltest.Request) modeltest.Reply {
	_, rest, _ := bytes.Cut(request.Body, []byte(agentIDPrefix))
	id, _, _ := bytes.Cut(rest, []byte(";"))
	value, isScripted := e.scriptedTurns.Load(string(id))
	if !isScripted {
		return rig.Answer("done")
	}
	turn, blocked := value.(*scriptedTurn), &blockedRequest{request, make(chan modeltest.Reply, 1)}
	for requests := turn.requests; ; requests = nil {
		select {
		case requests <- blocked:
		case reply := <-blocked.reply:
			return reply
		case <-turn.released:
			return rig.Answer("done")
		case <-request.Context.Done():
			return modeltest.Reply{}
		}
	}
}

func (e *execution) beginScriptedTurn(a *agent) {
	a.turn = &scriptedTurn{requests: make(chan *blockedRequest), released: make(chan struct{})}
	e.scriptedTurns.Store(a.id, a.turn)
}

func (e *execution) releaseScriptedTurn(a *agent) {
	if a.turn != nil {
		e.scriptedTurns.Delete(a.id)
		close(a.turn.released)
		a.turn = nil
	}
}

// awaitRequest waits until a is blocked in a model request, when none of its tools is running.
func (e *execution) awaitRequest(a *agent) *blockedRequest {
	if a.turn.current == nil {
		select {
		case a.turn.current = <-a.turn.requests:
		case <-a.run.owner.Done:
			e.fail(completeness, "owner-exited", "the owner exited during a turn of %s: %v", a.id, a.run.owner.Wait())
		case <-e.ctx.Done():
			e.requireNoError(e.ctx.Err())
		case <-time.After(e.timeout):
			e.fail(wayOut, "timeout", "%s made no model request within %v", a.id, e.timeout)
		}
	}
	return a.turn.current
}

// startTools replies to a's request with calls. The function that it returns waits for their result.
func (e *execution) startTools(a *agent, calls ...modeltest.Call) func() toolResult {
	for i := range calls {
		calls[i].ID = fmt.Sprintf("call_%d", e.nextSerial())
	}
	sendReply := func() {
		e.awaitRequest(a).reply <- rig.Calls(calls...)
		a.turn.current = nil
	}
	sendReply()
	last := calls[len(calls)-1]
	return func() toolResult {
		for ; ; sendReply() { // repeats if the reply went to the request of a killed owner
			request := e.awaitRequest(a)
			e.requireNoError(request.Decode())
			for _, row := range slices.Backward(request.Rows) {
				if row.CallID == last.ID {
					if last.Tool == "fs" || row.Failed {
						e.addTrace("%s called %s %s\n%s", a.id, last.Tool, last.Arguments, omitListing(row.Text))
					} else {
						e.addTrace("%s called %s", a.id, last.Tool)
					}
					return toolResult{row.Text, row.Failed}
				}
			}
		}
	}
}

// callTools runs calls as a, requires that the last succeeds, and returns its output.
func (e *execution) callTools(a *agent, calls ...modeltest.Call) string {
	outcome := e.startTools(a, calls...)()
	if outcome.failed {
		e.fail(completeness, "tool-failed", "a tool of %s failed: %s", a.id, outcome.text)
	}
	return outcome.text
}
