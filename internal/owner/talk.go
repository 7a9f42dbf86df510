package owner

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/redact/discovery"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/tool/filetool"
)

// talk is an agent's live context in memory. The core runs one effect on it at
// a time; the lock is for rotation.
type talk struct {
	sync.Mutex
	store   *history.Store // nil until loaded, and after a failure
	start   int64
	rows    []history.Row // committed, from start on
	written []history.Row // after those, and not known to be committed
	known   filetool.Known

	conversation *provider.Conversation // of rows[:sent], for model
	model        *model
	sent         int
}

// seatAt locks the talk, and brings it to where the core says the history stands.
func (d *desk) seatAt(seat *core.Seat) (*talk, error) {
	t := &d.talk
	t.Lock()
	if t.store == nil {
		store, rows, err := history.Open(d.owner.config.FS, d.owner.config.Run.Agent(d.id), seat.Start, seat.End)
		if err != nil {
			t.Unlock()
			return nil, err
		}
		t.store, t.start, t.rows, t.written, t.conversation = store, seat.Start, rows, nil, nil
	}
	for _, row := range t.written {
		if row.Seq <= seat.End {
			t.rows = append(t.rows, row)
		}
	}
	t.written = nil
	if skip := seat.Start - t.start; skip > 0 {
		t.rows = append([]history.Row(nil), t.rows[min(skip, int64(len(t.rows))):]...)
		t.start, t.conversation, t.known = seat.Start, nil, filetool.Known{}
	}
	if t.start+int64(len(t.rows))-1 != seat.End {
		// A repair or an import has moved the history.
		t.forget()
		t.Unlock()
		return d.seatAt(seat)
	}
	return t, nil
}

// forget frees the memory of a context. Everything in it is on disk, except
// which files the agent has read.
func (t *talk) forget() { t.store, t.rows, t.written, t.conversation = nil, nil, nil, nil }

// row returns a committed row of the live context.
func (t *talk) row(seq int64) (history.Row, bool) {
	if i := seq - t.start; 0 <= i && i < int64(len(t.rows)) {
		return t.rows[i], true
	}
	return history.Row{}, false
}

// call returns a call of the reply in a row, by its number.
func (t *talk) call(seq int64, n int) (history.Call, error) {
	if reply, _ := t.row(seq); 1 <= n && n <= len(reply.Calls) {
		return reply.Calls[n-1], nil
	}
	return history.Call{}, fmt.Errorf("row %d of the history has no call %d; check the run with: harness history verify", seq, n)
}

// encoded returns the context as a model's API takes it. It encodes only the new rows.
func (d *desk) encoded(t *talk, m *model) *provider.Conversation {
	if t.conversation == nil || t.model != m {
		key := d.owner.config.Run.ID + "/" + string(d.id)
		t.conversation, t.model, t.sent = provider.NewConversation(m.Model, string(d.id), key), m, 0
	}
	for ; t.sent < len(t.rows); t.sent++ {
		t.conversation.Append(t.rows[t.sent])
	}
	return t.conversation
}

// write makes rows durable after the committed ones, and describes them for the core.
func (d *desk) write(t *talk, seat *core.Seat, rows ...history.Row) (core.Growth, error) {
	if err := d.owner.journal.Check(); err != nil {
		return core.Growth{}, err // a fenced owner publishes nothing
	}
	var err error
	if t.written, err = t.store.Append(seat.End, rows...); err != nil {
		t.forget()
		return core.Growth{}, err
	}
	growth := core.Growth{End: seat.End + int64(len(rows))}
	for _, row := range t.written {
		if row.Kind == history.Boundary {
			growth.Start, growth.Tokens = row.Seq+1, 0
		} else {
			growth.Tokens += int64(provider.EstimateTokens(row))
		}
	}
	return growth, nil
}

func (d *desk) rotate(seat *core.Seat) {
	t := &d.talk
	t.Lock()
	defer t.Unlock()
	if t.store == nil || d.owner.journal.Check() != nil {
		return // the next opening does it
	}
	if err := t.store.Rotate(seat.Start); err != nil {
		t.forget()
		d.owner.note(d.id, "old rows were not moved to the archive: %v", err)
	}
}

func (d *desk) publish(_ context.Context, e core.Effect) (core.Event, error) {
	t, err := d.seatAt(e.Seat)
	if err != nil {
		return nil, err
	}
	defer t.Unlock()
	rows, err := d.results(t, e.Seat, e.Publication)
	if err == nil {
		rows, err = d.inputs(rows, e.Seat, e.Publication)
	}
	if err != nil {
		return nil, err
	}
	if len(e.Publication.Inputs) > 0 {
		d.owner.views.Flush() // status.json counts an input before it is delivered
	}
	growth, err := d.write(t, e.Seat, rows...)
	return core.Wrote{Op: e.Op, Growth: growth}, err
}

// results renders the part of a batch that belongs to the context as it stands.
func (d *desk) results(t *talk, seat *core.Seat, p *core.Publication) ([]history.Row, error) {
	var rows []history.Row
	for _, c := range p.Calls {
		call, err := t.call(seat.CallRow, c.N)
		if err != nil {
			return nil, err
		}
		row, err := narrate.Outcome(d.owner.journal.Read, call.ID, c)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	if p.Batch.Omit != "" {
		rows = append(rows, narrate.Omitted(history.Content(p.Batch.Omit)))
	}
	if p.Batch.Rebooted {
		rows = append(rows, narrate.Rebooted())
	}
	return rows, nil
}

func (d *desk) inputs(rows []history.Row, seat *core.Seat, p *core.Publication) ([]history.Row, error) {
	reset := history.Row{Kind: history.Boundary, Cause: history.Reset}
	empty := seat.End < seat.Start
	for _, in := range p.Inputs {
		if in.Reset && !empty {
			rows, empty = append(rows, reset), true
		}
		if empty {
			rows, empty = append(rows, d.setupRow(seat)), false
		}
		row, err := narrate.Input(d.owner.journal.Read, in)
		if err != nil {
			return nil, err
		}
		if in.N == p.Witness {
			row.Nonce = p.Batch.Nonce
		}
		if rows, err = narrate.AppendHookContext(d.owner.journal.Read, append(rows, row), in); err != nil {
			return nil, err
		}
	}
	if p.Batch.Reset {
		rows = append(rows, reset)
	}
	return rows, nil
}

// setupRow renders the system prompt and the tools, once for each context.
func (d *desk) setupRow(seat *core.Seat) history.Row {
	if seat.Exec {
		return history.Row{Kind: history.Setup, Text: "This child runs one shell command."}
	}
	grants := d.owner.listVisibleTools(seat.Grants)
	facts := tool.Facts{
		Name: string(d.id), Child: d.id != core.Root, Grants: grants, DepthLeft: seat.DepthLeft,
		Project: d.owner.config.Run.Project.Path, OS: runtime.GOOS, Date: time.Now(), Port: d.port(),
	}
	facts.Dir = facts.Project
	access := d.owner.setup.current().Access
	config, err := d.sandboxRules(access)
	if confined, _ := d.owner.confined(); confined && err == nil {
		facts.Sandbox = narrate.Sandbox(config)
	}
	if d.id != core.Root {
		if config, err := d.sandboxConfig(access); err == nil {
			facts.Dir = config.WorkDir()
		}
		facts.Omitted = toStrings(d.owner.workspaces().ListOmitted(string(d.id)))
	}
	if facts.Instructions, err = d.instructions(); err != nil {
		d.owner.note(d.id, "the project's instructions were not loaded: %v", err)
	} else if facts.Instructions.Text != "" {
		facts.Instructions = facts.Instructions.Redact(d.owner.scanSecrets(d.id, discovery.Incremental))
	}
	tools := append(tool.Catalog(grants), d.owner.setup.serverCatalog(grants)...)
	return history.Row{Kind: history.Setup, Text: tool.Prompt(facts), Tools: tools}
}
