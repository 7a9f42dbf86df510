package linearize

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/harness/harness/core"
	lin "github.com/harness/harness/linearizability"
	"github.com/harness/harness/sim"
)

// maxActions bounds a schedule, far above what a plan needs.
const maxActions = 10_000

// simulate runs a plan on the production core and driver, under a random schedule.
//
// It does not stop at what package spec finds, as [sim.Random] would: this check
// stands on what clients are told alone.
func simulate(seed uint64) (lin.History, int, error) {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := &witness{plan: plan(rng, 6), writing: map[core.AgentID]int{}, heard: map[core.AgentID][]int{}}
	for c := range w.plan {
		w.plan[c] = append(w.plan[c], everyChild())
	}
	world, _ := sim.New(scenario(rng, w.plan), sim.Observer{
		Invoked: w.invoked, Returned: w.returned, Released: w.released, Durable: w.durable, Crashed: func() { w.crashes++ },
	})
	var actions []sim.Action
	for range maxActions {
		if actions = world.Actions(actions[:0]); !slices.ContainsFunc(actions, sim.Action.Owed) {
			return w.recorder.History(), w.crashes, nil
		}
		// Faults are rare, so that they are spread over the schedule.
		a := actions[rng.IntN(len(actions))]
		for a.Fault() && rng.IntN(12) > 0 {
			a = actions[rng.IntN(len(actions))]
		}
		world.Do(a)
	}
	return w.recorder.History(), w.crashes, errors.New("the simulation does not end")
}

func scenario(rng *rand.Rand, lists [clients][]lin.Request) *sim.Scenario {
	s := &sim.Scenario{
		Name: "clients", Crashes: rng.IntN(3), Takeovers: rng.IntN(2), Faults: rng.IntN(3),
		Scripts: map[core.AgentID][]sim.Reply{"a": {sim.Calls(sim.Bash())}},
		Breaks:  []core.EffectKind{core.DoSync, core.DoDrain},
		Trouble: []core.FaultClass{core.Transient, core.Permanent},
	}
	for c, list := range lists {
		var requests []sim.Request
		for i, req := range list {
			requests = append(requests, sim.Request{Event: event(fmt.Sprint("r", c, "-", i), req)})
		}
		s.Clients = append(s.Clients, requests)
	}
	return s
}

func event(name string, req lin.Request) core.Event {
	var agents []core.AgentID
	for _, c := range req.Children {
		agents = append(agents, core.AgentID(c.String()))
	}
	id := core.RequestID(name)
	switch req.Verb {
	case lin.Spawn:
		spawn := sim.Child(string(agents[0]))
		spawn.ID = id
		return spawn
	case lin.Send:
		return sim.Message(agents[0], core.Manual, name)
	case lin.SendAuto:
		return sim.Message(agents[0], core.Auto, name)
	case lin.WaitAll, lin.WaitAny:
		return core.Await{ID: id, Agents: agents, Any: req.Verb == lin.WaitAny}
	default:
		return core.Control{ID: id, Agent: agents[0], Verb: core.Verb(req.Verb)}
	}
}

// witness records a simulation's clients.
type witness struct {
	recorder lin.Recorder
	plan     [clients][]lin.Request // what is not yet answered
	open     [clients]func(lin.Response)
	crashes  int

	// A simulated model has no words, so what it would have counted is kept here.
	writing map[core.AgentID]int   // messages in the publication under way
	heard   map[core.AgentID][]int // messages published, by the end of each turn and by now
}

func (w *witness) invoked(client int, _ core.Event) {
	if w.open[client] == nil {
		w.open[client] = w.recorder.Begin(client, w.plan[client][0])
	}
}

func (w *witness) returned(client int, reply core.Reply) {
	resp := lin.Response{Code: lin.Code(reply.Code)}
	switch verb := w.plan[client][0].Verb; {
	case reply.Code == core.NotFound:
		resp.Code = lin.NotFound
	case reply.Code == core.OK && reply.Text != "" && (verb == lin.Send || verb == lin.SendAuto):
		resp.Code = lin.Held
	}
	for _, seen := range reply.Seen {
		s := lin.Sighting{Child: childOf(string(seen.Agent))}
		for _, chosen := range seen.Results {
			s.Result = lin.Result{Turn: chosen.Result.Turn, Cancelled: chosen.Result.Outcome == core.TurnCancelled}
			if heard := w.heard[seen.Agent]; !s.Result.Cancelled && s.Result.Turn <= len(heard) {
				s.Result.Heard = heard[s.Result.Turn-1]
			}
		}
		resp.Seen = append(resp.Seen, s)
	}
	w.open[client](resp)
	w.open[client], w.plan[client] = nil, w.plan[client][1:]
}

func (w *witness) released(e core.Effect) {
	if e.Kind != core.DoPublish {
		return
	}
	w.writing[e.Op.Agent] = 0
	for _, in := range e.Publication.Inputs {
		if in.Source == core.Request || in.Source == core.Message {
			w.writing[e.Op.Agent]++
		}
	}
}

func (w *witness) durable(r core.Record) {
	switch heard := w.heard[r.Agent]; {
	case r.Kind == core.Spawned:
		w.heard[r.Agent] = []int{0}
	case r.Kind == core.Committed && r.Batch.Through > 0:
		heard[len(heard)-1] += w.writing[r.Agent]
	case r.Result.Turn != 0:
		w.heard[r.Agent] = append(heard, heard[len(heard)-1])
	}
}
