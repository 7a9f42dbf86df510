package rig

import (
	"path/filepath"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
)

// AgentDir is the folder of an agent's history.
func (r *Rig) AgentDir(id core.AgentID) string { return filepath.Join(r.dir, "agents", string(id)) }

func (r *Rig) carryOutAll(effects []core.Effect) (events []core.Event) {
	for _, e := range effects {
		if ev := r.carryOut(e); ev != nil {
			events = append(events, ev)
		}
	}
	return events
}

func (r *Rig) carryOut(e core.Effect) core.Event {
	switch e.Kind {
	case core.DoSync:
		r.fail(r.journal.Commit(e.Records))
		return core.Synced{}
	case core.DoPublish:
		return core.Wrote{Op: e.Op, Growth: r.write(e, r.publication(e.Publication)...)}
	case core.DoAsk:
		return r.ask(e)
	case core.DoRun:
		return core.Wrote{Op: e.Op, Growth: r.write(e, history.Row{Kind: history.Result, Text: "exit status 0"})}
	case core.DoFork, core.DoMark, core.DoDrain:
		return core.Done{Op: e.Op}
	case core.DoRotate:
		if store := r.store(e); store != nil {
			r.fail(store.Rotate(e.Seat.Start))
		}
	case core.DoReply:
		r.Replies[e.Reply.ID] = *e.Reply
	default:
	}
	return nil
}

func (r *Rig) ask(e core.Effect) core.Event {
	agent := e.Op.Agent
	ev := core.Replied{Op: e.Op, Finish: core.FinishDone, Calls: r.Calls(agent, r.asked[agent])}
	r.asked[agent]++
	if len(ev.Calls) == 0 {
		ev.Text = r.Stage(r.Answer)
	}
	ev.Growth = r.write(e, history.Row{Kind: history.Reply, Text: "a reply"})
	return ev
}

// publication reads every body that the core asks to have shown.
func (r *Rig) publication(p *core.Publication) (rows []history.Row) {
	for _, c := range p.Calls {
		row := history.Row{Kind: history.Result}
		for _, seen := range c.Outcome.Wait.Seen {
			for _, chosen := range seen.Results {
				if chosen.Inline {
					row.Text += r.read(chosen.Result.Text)
				}
			}
		}
		rows = append(rows, row)
	}
	for _, in := range p.Inputs {
		if in.Reset {
			rows = append(rows, history.Row{Kind: history.Boundary, Cause: history.Reset})
		}
		rows = append(rows, history.Row{Kind: history.Input, Text: r.read(in.Body)})
		r.Delivered++
	}
	return rows
}

func (r *Rig) read(ref core.Ref) string {
	body, err := r.journal.Read(ref)
	r.fail(err)
	return body.Text
}

func (r *Rig) store(e core.Effect) *history.Store {
	agent := e.Op.Agent
	if r.stores[agent] == nil {
		store, _, err := history.Open(r.fsys, r.AgentDir(agent), e.Seat.Start, e.Seat.End)
		r.stores[agent] = store
		r.fail(err)
	}
	return r.stores[agent]
}

func (r *Rig) write(e core.Effect, rows ...history.Row) core.Growth {
	growth := core.Growth{End: e.Seat.End + int64(len(rows))}
	if store := r.store(e); store != nil {
		stored, err := store.Append(e.Seat.End, rows...)
		r.fail(err)
		for _, row := range stored {
			if row.Kind == history.Boundary {
				growth.Start = row.Seq + 1
			}
		}
	}
	return growth
}
