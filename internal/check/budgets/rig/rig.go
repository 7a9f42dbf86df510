// Package rig runs the production core, journal and histories in real files,
// on one goroutine, so that their counts are the same in every run.
//
// It stands in for the owner: models, commands and forks end at once, and all
// that end together share a step. Syncs are counted and not waited for.
package rig

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/journal"
)

// Rig is one run. After its first error it does nothing, and Close returns that.
type Rig struct {
	// Calls returns those of an agent's next reply, given how many replies it
	// has had. With none, the reply is Answer.
	Calls  func(agent core.AgentID, replies int) []core.Call
	Answer string
	// Hold picks the effects that wait in Held for [Rig.Release].
	Hold func(core.Effect) bool
	Held []core.Effect

	Delivered int64 // inputs written to a history
	Replies   map[core.RequestID]core.Reply

	dir     string
	fsys    *disk.Counted
	journal *journal.Journal
	driver  *core.Driver
	stores  map[core.AgentID]*history.Store
	asked   map[core.AgentID]int
	earlier budgets.Ledger // the core's work under earlier owners
	err     error

	checkpoints int64 // their bytes
}

// New makes a run in a folder, with room for a large tree and a long turn.
// Its agents work once it is told [core.Start].
func New(dir string, parallel int) *Rig {
	r := &Rig{
		Calls: func(core.AgentID, int) []core.Call { return nil }, Answer: "done", Hold: Kinds(),
		Replies: map[core.RequestID]core.Reply{}, asked: map[core.AgentID]int{},
		dir: dir, fsys: disk.Count(Unsynced{}), driver: core.NewDriver(&core.State{}), err: os.MkdirAll(dir, 0o700),
	}
	limits := core.DefaultLimits()
	limits.MaxAgents, limits.MaxSteps, limits.MaxParallel = 10_000, 100_000, parallel
	r.Reopen()
	r.Tell(core.Configure{Limits: limits})
	return r
}

// Reopen drops all that is in memory, and recovers the run as a new owner does.
func (r *Rig) Reopen() {
	if r.err != nil {
		return
	}
	if r.journal != nil {
		r.fail(r.journal.Close())
	}
	j, state, err := journal.Open(r.fsys, r.dir, nil)
	if r.journal = j; r.fail(err) {
		return
	}
	r.earlier.Add(r.driver.State.Work)
	r.driver, r.stores, r.Held = core.NewDriver(state), map[core.AgentID]*history.Store{}, nil
	r.Tell(core.Open{Tools: []string{"bash", "spawn", "wait"}})
}

// Close ends the run, and returns its first error.
func (r *Rig) Close() error {
	if r.journal != nil {
		r.fail(r.journal.Close())
	}
	return r.err
}

func (r *Rig) fail(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return r.err != nil
}

// Expect fails the run unless it has reached the situation that is to be measured.
func (r *Rig) Expect(reached bool, situation string) {
	if !reached {
		r.fail(errors.New("the run did not get to where " + situation))
	}
}

// View describes an agent, or is zero if there is none.
func (r *Rig) View(id core.AgentID) core.View {
	if a := r.driver.State.Agent(id); a != nil {
		return r.driver.State.View(a)
	}
	return core.View{}
}

// Stage puts a body in the journal.
func (r *Rig) Stage(text string) core.Ref {
	if r.err != nil {
		return core.Ref{}
	}
	ref, err := r.journal.Stage(journal.Body{Text: text})
	r.fail(err)
	return ref
}

// Message returns a person's nth message to an agent.
func (r *Rig) Message(to core.AgentID, n int) core.Send {
	return core.Send{Agent: to, Name: fmt.Sprint("m", n), Origin: core.Manual, Body: r.Stage("go on")}
}

// Spawns returns a client's requests for n children of the root.
func (r *Rig) Spawns(n int, prompt string) []core.Event {
	var events []core.Event
	for _, name := range Names(n) {
		brief := core.Brief{Name: name, Task: r.Stage(prompt)}
		events = append(events, core.Spawn{ID: core.RequestID(name), Parent: core.Root, Origin: core.Manual, Brief: brief})
	}
	return events
}

// Names returns n names for children.
func Names(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("c%04d", i)
	}
	return names
}

// Kinds returns a Hold for some kinds of effect.
func Kinds(kinds ...core.EffectKind) func(core.Effect) bool {
	held := map[core.EffectKind]bool{}
	for _, kind := range kinds {
		held[kind] = true
	}
	return func(e core.Effect) bool { return held[e.Kind] }
}

// Tell gives the driver events in one step, and goes on until only held effects remain.
func (r *Rig) Tell(events ...core.Event) {
	for len(events) > 0 && r.err == nil {
		var free []core.Effect
		for _, e := range r.driver.Step(events...) {
			if r.Hold(e) {
				r.Held = append(r.Held, e)
			} else {
				free = append(free, e)
			}
		}
		if r.driver.Durable() && r.journal.CheckpointDue() {
			r.checkpoint()
		}
		events = r.carryOutAll(free)
	}
}

// checkpoint counts its bytes apart from the logs', since a short run has none.
func (r *Rig) checkpoint() {
	before := r.fsys.Ledger()[budgets.BytesCopied]
	r.fail(r.journal.Checkpoint(r.driver.State))
	r.checkpoints += r.fsys.Ledger()[budgets.BytesCopied] - before
}

// Release carries out the n oldest held effects together.
func (r *Rig) Release(n int) {
	if r.Expect(n <= len(r.Held), "it has an effect in flight"); r.err != nil {
		return
	}
	effects := r.Held[:n]
	r.Held = r.Held[n:]
	r.Tell(r.carryOutAll(effects)...)
}

// ReleaseEach carries out held effects one at a time, until there is none.
func (r *Rig) ReleaseEach() {
	for len(r.Held) > 0 && r.err == nil {
		r.Release(1)
	}
}

// Measure returns the cost of a job. Items and records are the core's own
// count, and syncs, reads and their bytes are counted at the disk: bytes copied
// are those written to the logs, and bytes encoded those of checkpoints.
// Allocations are the runtime's count for the whole process. Peak bytes are all
// the bytes that were allocated, which no peak can pass.
func (r *Rig) Measure(job func()) budgets.Ledger {
	before := r.total()
	job()
	after := r.total()
	return after.Since(before)
}

func (r *Rig) total() budgets.Ledger {
	work := r.fsys.Ledger()
	work.Charge(budgets.BytesCopied, -r.checkpoints)
	work.Charge(budgets.BytesEncoded, r.checkpoints)
	for _, c := range []budgets.Counter{budgets.Items, budgets.Records} {
		work.Charge(c, r.earlier[c]+r.driver.State.Work[c])
	}
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	work.Charge(budgets.Allocations, int64(heap.Mallocs))
	work.Charge(budgets.PeakBytes, int64(heap.TotalAlloc))
	return work
}
