package core

import (
	"slices"

	"github.com/harness/harness/budgets"
)

// Driver holds the core's effects back until the records before them are
// durable. At most one group of records is being synced; everything decided
// meanwhile shares the next sync.
type Driver struct {
	State   *State
	Syncing bool
	Held    []Effect // released when the sync in flight ends
	Next    Output   // not yet handed to the disk
	Failure string   // once set, nothing more is written
}

// NewDriver drives a recovered state, or the zero State of a new run.
func NewDriver(s *State) *Driver { return &Driver{State: s} }

// Step decides events, and returns the effects to carry out now, in order.
func (d *Driver) Step(events ...Event) []Effect {
	var now []Effect
	for _, ev := range events {
		if synced, ok := ev.(Synced); ok {
			now = d.synced(now, synced)
		} else {
			now = d.decide(now, ev)
		}
	}
	if !d.Syncing && len(d.Next.Records) > 0 {
		now = append(now, Effect{Kind: DoSync, Records: d.Next.Records})
		d.State.Work.Charge(budgets.Syncs, 1)
		d.Syncing, d.Held, d.Next = true, d.Next.Effects, Output{}
	}
	return now
}

// Durable reports whether the state is exactly what the journal holds.
func (d *Driver) Durable() bool { return !d.Syncing && len(d.Next.Records) == 0 && d.Failure == "" }

// Quiet reports whether all is durable and nothing can advance without a client.
func (d *Driver) Quiet() bool { return d.Durable() && d.State.Quiet() }

// Clone returns a copy that shares nothing that either side changes.
func (d *Driver) Clone() *Driver {
	c := *d
	c.State = d.State.Clone()
	c.Held = slices.Clone(d.Held)
	c.Next = Output{Records: slices.Clone(d.Next.Records), Effects: slices.Clone(d.Next.Effects)}
	return &c
}

func (d *Driver) synced(now []Effect, ev Synced) []Effect {
	if !d.Syncing {
		return now
	}
	released := d.Held
	d.Syncing, d.Held = false, nil
	if ev.Error != "" {
		d.Failure, d.Next = ev.Error, Output{}
		return append(now, Effect{Kind: DoHalt, Error: ev.Error})
	}
	return append(now, released...)
}

func (d *Driver) decide(now []Effect, ev Event) []Effect {
	out := d.State.Step(ev)
	if d.Failure == "" {
		d.Next.Records = append(d.Next.Records, out.Records...)
	}
	var killed map[AgentID]bool
	for _, e := range out.Effects {
		switch {
		case e.Kind == DoKill:
			if killed == nil {
				killed = map[AgentID]bool{}
			}
			now, killed[e.Op.Agent] = append(now, e), true
		case d.Failure != "":
		case len(d.Next.Records) > 0:
			d.Next.Effects = append(d.Next.Effects, e)
		case d.Syncing:
			d.Held = append(d.Held, e)
		default:
			now = append(now, e)
		}
	}
	if killed != nil {
		for _, op := range d.withdraw(killed) {
			now = d.decide(now, Withdrawn{Op: op})
		}
	}
	return now
}

// withdraw removes the starts that are held for killed agents, so that a kill
// never overtakes the start that it is meant to end.
func (d *Driver) withdraw(killed map[AgentID]bool) []OpID {
	var ops []OpID
	starts := func(e Effect) bool {
		if e.Starts() && killed[e.Op.Agent] {
			ops = append(ops, e.Op)
			return true
		}
		return false
	}
	d.Held = rest(slices.DeleteFunc(d.Held, starts), 0)
	d.Next.Effects = rest(slices.DeleteFunc(d.Next.Effects, starts), 0)
	return ops
}
