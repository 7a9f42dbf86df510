package owner

import (
	"context"
	"fmt"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk/reserve"
	"github.com/harness/harness/internal/wire"
)

// do runs f on the loop, and reports whether it was handed over. It may still
// be dropped, if the owner exits first. The loop itself must not call it.
func (o *Owner) do(f func()) bool {
	select {
	case o.inbox <- f:
		return true
	case <-o.ctx.Done():
		return false
	}
}

// post tells the core of events.
func (o *Owner) post(events ...core.Event) {
	o.do(func() { o.batch = append(o.batch, events...) })
}

func (o *Owner) loop() {
	defer o.exit()
	for o.ctx.Err() == nil && !o.exitIfProjectMoved() {
		o.step()
		if o.finished() {
			return
		}
		if len(o.batch) > 0 {
			continue
		}
		select {
		case f := <-o.inbox:
			if o.exitIfProjectMoved() {
				return
			}
			f()
		case <-o.ctx.Done():
			return
		}
		// Whatever else is ready shares the step, and so its sync.
		for range len(o.inbox) {
			(<-o.inbox)()
		}
	}
}

func (o *Owner) step() {
	events := o.batch
	o.batch = nil
	for _, e := range o.driver.Step(events...) {
		o.carryOut(e)
	}
	if o.driver.Durable() && o.journal.CheckpointDue() {
		_ = o.journal.Checkpoint(o.driver.State) // a cache: the journal has it all
	}
}

// finished tells clients when the run has gone quiet, and reports whether the
// owner is then to exit.
func (o *Owner) finished() bool {
	if !o.driver.Quiet() {
		o.wasQuiet = false
		return false
	}
	if !o.wasQuiet && o.watcher != nil {
		// A file that was dropped a moment ago is not left to the next owner.
		if o.wasQuiet = true; o.sweep("") {
			return false
		}
	}
	for id := range o.pending {
		o.answer(core.Reply{ID: id, Code: wire.Stalled, Text: o.whyStalled()})
		o.driver.Step(core.Forget{ID: id})
	}
	staying := o.tellQuiet()
	if !o.released || !o.leaving && staying {
		return false
	}
	o.batch = append(o.batch, core.Exiting{}) // it may start a SessionEnd hook
	o.step()
	return o.driver.Quiet()
}

func (o *Owner) whyStalled() string {
	for _, v := range o.driver.State.Views() {
		if !v.Settled && v.Reason != "" {
			return fmt.Sprintf("%s cannot go on: %s", v.Agent, v.Reason)
		}
	}
	return "the run cannot go on by itself; see harness ls, and go on with: harness resume"
}

func (o *Owner) carryOut(e core.Effect) {
	switch e.Kind {
	case core.DoSync:
		o.effects.Go(func() { o.commit(e.Records) })
	case core.DoHalt:
		o.failure = fmt.Errorf("run %s has stopped, with all acknowledged work kept: %s", o.config.Run.ID, e.Error)
		o.cancel()
	case core.DoShow:
		o.show(*e.View)
		o.freeTemporaryFilesIfFinal(e.View.Agent)
	case core.DoReply:
		o.answer(*e.Reply)
	case core.DoTimer:
		o.setTimer(e)
	default:
		o.carryOutAt(o.desk(e.Op.Agent), e)
	}
}

func (o *Owner) carryOutAt(d *desk, e core.Effect) {
	switch e.Kind {
	case core.DoKill:
		d.kill()
	case core.DoUnmark:
		d.unmark()
	case core.DoRelease:
		o.effects.Go(d.releaseHelper)
	case core.DoRotate:
		o.effects.Go(func() { d.rotate(e.Seat) })
	case core.DoPublish:
		o.launch(o.ctx, e, d.publish)
	case core.DoAsk:
		o.launch(d.ctx, e, d.ask)
	case core.DoRun:
		o.launch(d.ctx, e, d.run)
	case core.DoHook:
		o.launch(d.ctx, e, d.trackHook)
	case core.DoFork:
		o.launch(o.ctx, e, d.fork)
	case core.DoMark:
		o.launch(d.markContext(), e, d.mark)
	case core.DoTransfer:
		o.launch(d.ctx, e, d.transfer)
	case core.DoDrain:
		o.launch(context.WithoutCancel(o.ctx), e, d.drain)
	default:
		panic(fmt.Sprintf("effects-known: %+v", e))
	}
}

// launch carries out an effect on a goroutine, and reports how it ended. A nil
// event with no error means that the effect has reported for itself.
func (o *Owner) launch(ctx context.Context, e core.Effect, work func(context.Context, core.Effect) (core.Event, error)) {
	o.effects.Go(func() {
		ev, err := work(ctx, e)
		if err != nil {
			ev = core.Broke{Op: e.Op, Error: storable(err.Error())}
		}
		if ev != nil {
			o.post(ev)
		}
	})
}

func (o *Owner) commit(records []core.Record) {
	if err := o.journal.Commit(records); err != nil {
		o.post(core.Synced{Error: reserve.ExplainError(err).Error()})
		return
	}
	o.views.Recorded(records)
	o.post(core.Synced{})
}

func (o *Owner) show(v core.View) {
	if old, known := o.shown[v.Agent]; known && old == v {
		return
	}
	o.shown[v.Agent] = v
	o.desk(v.Agent)
	o.views.Show(v)
	for w := range o.watches {
		w.show(v)
	}
}

// showRecovered shows what the journal held, which is durable already.
func (o *Owner) showRecovered(state *core.State) {
	for _, v := range state.Views() {
		if v.Agent == core.Root || !v.Settled {
			o.show(v)
			continue
		}
		o.shown[v.Agent] = v
		o.desk(v.Agent)
		o.views.Review(v)
	}
}

// answer passes a reply on, once the files that show its effect are written.
func (o *Owner) answer(r core.Reply) {
	o.rejectRefused(r)
	waiting := o.pending[r.ID]
	delete(o.pending, r.ID)
	if v, known := o.shown[r.Agent]; known {
		o.views.Show(v) // a retry changes nothing, but may come before the review
	}
	for _, tell := range waiting {
		o.views.Then(func() { tell(r) })
	}
}

func (o *Owner) setTimer(e core.Effect) {
	if t := o.timers[e.Op.Agent]; t != nil {
		t.Stop()
		delete(o.timers, e.Op.Agent)
	}
	if e.After > 0 {
		o.timers[e.Op.Agent] = time.AfterFunc(time.Duration(e.After)*time.Millisecond, func() { o.post(core.Fired{Op: e.Op}) })
	}
}
