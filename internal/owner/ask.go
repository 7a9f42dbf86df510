package owner

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/tool"
)

// ask makes one model request, and stores its reply.
func (d *desk) ask(ctx context.Context, e core.Effect) (core.Event, error) {
	m, err := d.owner.setup.model(e.Seat.Model)
	if err != nil {
		// Like a spent quota, a missing key is for a person to mend.
		return core.Faulted{Op: e.Op, Fault: core.Fault{Class: core.Quota, Message: storable(err.Error())}}, nil
	}
	t, err := d.seatAt(e.Seat)
	if err != nil {
		return nil, err
	}
	conversation := d.encoded(t, m)
	t.Unlock()
	if ctx.Err() != nil {
		return core.Withdrawn{Op: e.Op}, nil
	}
	stream := d.newReplyStream(e.Seat.End + 1)
	options, show := provider.Options{MaxOutput: d.owner.setup.maxOutput(m)}, stream.writeDelta
	if e.Question.Summary {
		fromHook, err := d.owner.journal.Read(e.Question.Instructions)
		if err != nil {
			return nil, err
		}
		instruction := tool.SummaryRequest()
		if fromHook.Text != "" {
			instruction += "\n\n" + fromHook.Text
		}
		options.Summary, show = &provider.Summary{Instruction: instruction, Budget: int(e.Question.Budget)}, nil
	}
	var release func()
	options.OnComplete, release = newReplyThrottle()
	defer release()
	began := time.Now()
	reply, failure := provider.Ask(ctx, conversation, options, show)
	if failure == nil && reply.Finish == provider.ContextFull {
		failure = &provider.Failure{Class: provider.Overflow, Message: "the reply ran into the end of the context window", Usage: reply.Usage}
	}
	if failure != nil {
		failure.Message = d.owner.redactText(failure.Message)
		return core.Faulted{Op: e.Op, Fault: fault(failure, time.Since(began)), Usage: core.Usage(failure.Usage)}, nil
	}
	d.owner.lookUp(m)
	ev := core.Replied{Op: e.Op, Usage: core.Usage(reply.Usage), Finish: finish(reply.Finish)}
	if reply.Empty {
		return ev, nil
	}
	if err := d.keep(&ev, e, stream.finishRow(reply.Row)); err != nil {
		return core.Broke{Op: e.Op, Error: storable(err.Error()), Usage: ev.Usage}, nil
	}
	return ev, nil
}

// keep stores a reply, or the context that a summary begins.
func (d *desk) keep(ev *core.Replied, e core.Effect, reply history.Row) error {
	t, err := d.seatAt(e.Seat)
	if err != nil {
		return err
	}
	defer t.Unlock()
	rows, said := []history.Row{reply}, strings.TrimSpace(reply.Text) != ""
	switch {
	case e.Question.Summary && !said:
		return nil
	case e.Question.Summary:
		var summary history.Row
		summary, err = narrate.Summary(d.owner.journal.Read, reply.Text, e.Question)
		rows = []history.Row{{Kind: history.Boundary, Cause: history.Compaction}, d.setupRow(e.Seat), summary}
	case len(reply.Calls) > 0:
		ev.Calls, err = d.understand(reply.Calls)
	case said:
		ev.Text, err = d.owner.stage(reply.Text)
	}
	if err == nil {
		ev.Growth, err = d.write(t, e.Seat, rows...)
	}
	return err
}

func fault(f *provider.Failure, elapsed time.Duration) core.Fault {
	class := core.Transient
	switch f.Class {
	case provider.Overflow:
		class = core.Overflow
	case provider.Quota:
		class = core.Quota
	case provider.Refused:
		class = core.Rejected
	case provider.Permanent:
		class = core.Permanent
	case provider.Transient, provider.Cancelled:
	}
	return core.Fault{
		Class: class, Message: storable(f.Message), Content: string(f.Content),
		RetryAfter: millis(f.RetryAfter), Elapsed: millis(elapsed), Jitter: rand.N[uint8](255),
	}
}

func finish(f provider.Finish) core.Finish {
	switch f {
	case provider.OutputLimit:
		return core.FinishLimit
	case provider.Refusal:
		return core.FinishRefusal
	case provider.Continue:
		return core.FinishContinue
	default:
		return core.FinishDone
	}
}

// millis rounds up, so that a short time is not taken for none.
func millis(d time.Duration) core.Millis {
	return core.Millis((d + time.Millisecond - 1) / time.Millisecond)
}
