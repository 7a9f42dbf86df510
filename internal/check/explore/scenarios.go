package explore

import (
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/spec"
)

// Scenarios returns every scenario, newly built.
func Scenarios() []*sim.Scenario {
	return slices.Concat(turnScenarios(), childScenarios(), treeScenarios(), stopScenarios(), contextScenarios(), guardScenarios(),
		ruleScenarios(), lifecycleScenarios())
}

const root = core.Root

type (
	scripts = map[core.AgentID][]sim.Reply
	clients = [][]sim.Request
	breaks  = []core.EffectKind
	trouble = []core.FaultClass
	marks   = []string
)

// task is the prelude that sets the root to work.
func task() []core.Event { return []core.Event{manual(root, "task")} }

func manual(agent core.AgentID, name string) core.Send { return sim.Message(agent, core.Manual, name) }

func auto(agent core.AgentID, name string) core.Send { return sim.Message(agent, core.Auto, name) }

func withReset(m core.Send) core.Send {
	m.Reset = true
	return m
}

// control makes a request with an id of its own. A tag tells two of a kind apart.
func control(verb core.Verb, agent core.AgentID, tag ...string) core.Control {
	id := strings.Join(append([]string{string(verb), string(agent)}, tag...), "-")
	return core.Control{ID: core.RequestID(id), Agent: agent, Verb: verb}
}

func stop(agent core.AgentID, tag ...string) core.Control {
	return control(core.VerbStop, agent, tag...)
}

func resume(agent core.AgentID, scope core.Scope) core.Control {
	c := control(core.VerbResume, agent, string(scope))
	c.Scope = scope
	return c
}

func move(op core.TransferOp, agent core.AgentID) core.Move {
	return core.Move{ID: core.RequestID(op), Agent: agent, Order: core.Order{Op: op}}
}

func tidy(kind core.ChoreKind) core.Tidy {
	return core.Tidy{Agent: root, Chore: core.Chore{Kind: kind, ID: core.RequestID(kind)}}
}

func await(anyOne bool, agents ...core.AgentID) core.Await {
	return core.Await{ID: "wait", Agents: agents, Any: anyOne}
}

// sends is a client that may begin at any time.
func sends(events ...core.Event) []sim.Request { return once(nil, events...) }

// once is a client that begins when the journal shows something.
func once(when func(*spec.Run) bool, events ...core.Event) []sim.Request {
	requests := make([]sim.Request, len(events))
	for i, ev := range events {
		requests[i].Event = ev
	}
	requests[0].When = when
	return requests
}

func agentIs(name string, holds func(*spec.Agent) bool) func(*spec.Run) bool {
	return func(r *spec.Run) bool { return r.Agents[name] != nil && holds(r.Agents[name]) }
}

func exists(name string) func(*spec.Run) bool {
	return agentIs(name, func(*spec.Agent) bool { return true })
}

func inTurn(name string) func(*spec.Run) bool {
	return agentIs(name, func(a *spec.Agent) bool { return a.InTurn })
}

func settled(name string) func(*spec.Run) bool { return agentIs(name, (*spec.Agent).Settled) }

func paused(name string) func(*spec.Run) bool {
	return agentIs(name, func(a *spec.Agent) bool { return a.Paused != nil })
}

func asking(name string) func(*spec.Run) bool { return agentIs(name, (*spec.Agent).Asking) }

// stopped holds from the run's first Stop on.
func stopped(r *spec.Run) bool { return r.Generation > 0 }
