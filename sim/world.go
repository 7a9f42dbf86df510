// Package sim runs the real [core.Driver] in a simulated world, and has package
// spec judge everything that it does.
//
// A [World] holds the journal (durable and unsynced), histories, effects in
// flight, processes and clients. Nothing in it moves on its own: [World.Actions]
// lists what can happen next, and [World.Do] makes one thing happen. The
// explorer tries every order; [Random] samples orders of larger scenarios.
//
// The world assumes what the storage checks establish: a sync keeps a prefix of
// its records if it is cut, and all of them if it ends well.
package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/sim/canon"
	"github.com/harness/harness/spec"
)

// World is one state of a scenario. Its clones share caches, so all of them
// belong to one goroutine.
type World struct {
	owner    *core.Driver
	fenced   *core.Driver // an earlier owner that has not noticed yet
	working  bool         // the owner has been sent Start
	halted   bool         // its journal has failed
	durable  *journal
	unsynced []core.Record
	flights  []flight // in order of agent and kind
	places   []place  // in order of agent
	clients  []client
	left     Bounds

	*setting
}

// place is the truth about one agent outside the owner. Its lists are replaced, never changed.
type place struct {
	agent     core.AgentID
	history   []spec.Row // those past the journal's count are not committed
	archived  int64      // rows before this one have left the history file
	processes bool       // may be alive; a kill is no proof, a drain is
	unsaved   bool       // files that no drain has saved
	killed    bool       // and not settled since
	unproven  bool       // its drain has failed, and the timer to retry it is yet to come
	jobs      []string
	ran       []string // every command and hook that has started
	verdict   ending   // of a hook before a call, from when the owner hears it until it is durable
	snapshot  int      // the newest that was taken
	forked    int      // children made from it
	marked    int      // the turn whose starting files are saved
	shown     *core.View
}

// setting is what the worlds of one scenario share.
type setting struct {
	scenario *Scenario
	observer Observer
	found    spec.Findings // by the action in progress
	verified map[canon.Key]bool
	keys     keys
	buffer   []byte
}

// Observer is told of a world's events as they happen. Any field may be nil.
type Observer struct {
	Invoked   func(client int, request core.Event) // a client sends a request, or retries it
	Returned  func(client int, reply core.Reply)
	Completed func(ev core.Event) // the owner hears how an effect ended
	Durable   func(r core.Record) // also for those that a crash keeps
	Released  func(e core.Effect) // the driver lets an effect go
	Crashed   func()              // the owner is gone; every Durable of its records came first
	Recovered func()              // the next one has opened the run
}

// New builds a scenario's first state: the run is open and its prelude is durable.
func New(s *Scenario, o Observer) (*World, spec.Findings) {
	w := &World{
		owner: core.NewDriver(&core.State{}), clients: make([]client, len(s.Clients)), left: s.Bounds,
		setting: &setting{scenario: s, observer: o, verified: map[canon.Key]bool{}, keys: compileKeys()},
	}
	w.durable = &journal{state: &core.State{}, model: &spec.Run{}}
	return w, w.judged(func() {
		w.open(append([]core.Event{core.Configure{Limits: s.Limits()}}, s.Prelude...)...)
		w.sync()
	})
}

// Clone returns a world that goes on independently.
func (w *World) Clone() *World {
	c := *w
	c.owner = w.owner.Clone()
	if w.fenced != nil {
		c.fenced = w.fenced.Clone()
	}
	c.flights, c.places, c.clients = slices.Clone(w.flights), slices.Clone(w.places), slices.Clone(w.clients)
	return &c
}

// Model returns what the durable journal has established. Callers must not change it.
func (w *World) Model() *spec.Run { return w.durable.model }

// judged runs a step and returns its findings. A panic in the core is one of
// them, and leaves a world with no actions.
func (w *World) judged(step func()) (found spec.Findings) {
	w.found = spec.Findings{}
	defer func() {
		if cause := recover(); cause != nil {
			w.found.Breach(spec.WellFormed, "panic: %v", cause)
			*w = World{owner: core.NewDriver(&core.State{}), durable: w.durable, setting: w.setting}
		}
		found = w.found
	}()
	step()
	w.inspect()
	return
}

func (w *World) wrecked() bool { return w.owner.State.Epoch == 0 }

// place finds an agent's place, making it if need be. The pointer lasts until the next call.
func (w *World) place(id core.AgentID) *place {
	i, found := slices.BinarySearchFunc(w.places, id, func(p place, id core.AgentID) int { return cmp.Compare(p.agent, id) })
	if !found {
		w.places = slices.Insert(w.places, i, place{agent: id})
	}
	return &w.places[i]
}

func (w *World) scene() spec.Scene {
	return spec.Scene{Before: w.durable.model, Now: w.durable.model, Findings: &w.found}
}

// tell gives the owner events, and carries out what it releases.
func (w *World) tell(events ...core.Event) { w.carryOut(w.scene(), w.owner.Step(events...)) }

func (w *World) open(then ...core.Event) {
	boot := "first"
	if w.scenario.Reboots {
		boot = fmt.Sprint(w.left.Crashes)
	}
	events := append([]core.Event{core.Open{Boot: boot, Tools: Tools()}}, then...)
	if w.working = !w.scenario.Passive; w.working {
		events = append(events, core.Start{})
	}
	w.tell(events...)
}

// with returns a list with more at its end, and leaves the old list alone.
func with[T any](list []T, more ...T) []T { return append(slices.Clip(list), more...) }
