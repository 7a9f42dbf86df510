package owner

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

// transfer carries out an order on the agent's workspace. Only a person's
// command yields to a kill.
func (d *desk) transfer(ctx context.Context, e core.Effect) (core.Event, error) {
	t := e.Moving.Transfer
	if t.Order.Op == core.Lend {
		return d.lend(ctx, e)
	}
	if t.Call != 0 {
		d.announce(tool.FS, fmt.Sprintf("%s %s", t.Order.Op, t.Child))
	}
	ctx = context.WithoutCancel(ctx)
	defer d.owner.giveBack(d.id, t.Child)
	text, refused, err := d.move(ctx, t, e.Turn)
	if err == nil && e.Moving.Seal {
		_, err = d.seal(ctx) // the transfer has synced what it changed
	}
	if err != nil {
		return nil, err
	}
	moved := core.Moved{Op: e.Op, Code: core.OK}
	if refused {
		moved.Code = core.Conflict
	}
	moved.Body, err = d.owner.stage(text)
	return moved, err
}

// move carries out t. turn is the agent's open or latest turn.
func (d *desk) move(ctx context.Context, t core.Transfer, turn int) (text string, refused bool, err error) {
	if text := d.checkTransferRules(ctx, t); text != "" {
		return text, true, nil
	}
	store, child := d.owner.workspaces(), string(t.Child)
	id := fmt.Sprintf("%s-%d", d.id, t.N)
	var report workspace.Report
	if t.Call == 0 || d.id != core.Root {
		turn = 0 // undo reverses only what the root itself asks for
	} else if t.Order.Op == core.Merge || t.Order.Op == core.Checkout {
		end, err := d.beginTool(ctx, "")
		if err != nil {
			return "", false, err
		}
		defer func() { end(workspace.ToolResult{Written: toStrings(report.ListChanged())}) }()
	}
	switch order := t.Order; order.Op {
	case core.Merge:
		report, err = store.Merge(ctx, id, child, workspace.MergeOptions{Markers: order.Markers, Turn: turn})
	case core.Unmerge:
		report, err = store.Unmerge(ctx, id, child)
	case core.Branch:
		report, err = store.Branch(ctx, id, child, order.Branch)
	case core.Sync:
		report, err = store.Sync(ctx, id, child)
	case core.Checkout:
		report, err = store.Checkout(ctx, id, child, order.Paths)
	case core.Undo:
		report, err = store.Undo(ctx, id, order.Turn)
	case core.Redo:
		report, err = store.Redo(ctx, id)
	case core.PreviewUndo:
		report, err = store.PreviewUndo(ctx, order.Turn)
		encoded, encodeErr := json.Marshal(report)
		return string(encoded), report.Refused, cmp.Or(err, encodeErr)
	case core.Discard:
		return fmt.Sprintf("Discarded %s. Until the next gc, harness discard --undo brings its files back.", child), false, store.Discard(ctx, child)
	case core.Restore:
		return fmt.Sprintf("The files of %s are back, to be read or merged.", child), false, store.Restore(ctx, child)
	default:
		err = fmt.Errorf("this owner does not know the transfer %.64q", order.Op)
	}
	if text = report.String(); report.Turn != 0 {
		text = fmt.Sprintf("Turn %d, %s: %s", report.Turn, t.Order.Op, text)
	}
	return text, report.Refused, err
}

// loan is a person's command, for as long as its client is there.
type loan struct {
	ctx    context.Context
	argv   []string
	stdio  []*os.File
	status int // set before the reply
}

func (f *forks) lend(ctx context.Context, req wire.Request) *loan {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.loans == nil {
		f.loans = map[core.RequestID]*loan{}
	}
	l := &loan{ctx: ctx, argv: req.Argv, stdio: slices.Concat(req.Stdio, make([]*os.File, 3))}
	f.loans[core.RequestID(req.ID)] = l
	return l
}

// take hands a loan over, once.
func (f *forks) take(id core.RequestID) *loan {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.loans, id)
	return f.loans[id]
}

func (d *desk) lend(ctx context.Context, e core.Effect) (core.Event, error) {
	l := d.owner.forks.take(e.Moving.Transfer.ID)
	if l == nil || ctx.Err() != nil {
		return core.Withdrawn{Op: e.Op}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	if err := d.recoverProject(ctx); err != nil {
		return nil, err
	}
	h, done, err := d.useHelper(ctx, false)
	if err != nil {
		return nil, err
	}
	defer done()
	exit, err := h.Exec(ctx, sandbox.Process{Argv: l.argv}, l.stdio[0], l.stdio[1], l.stdio[2])
	if l.status = exit.Status; exit.Killed {
		return core.Moved{Op: e.Op, Code: core.Cut}, nil
	}
	return core.Moved{Op: e.Op, Code: core.OK}, err
}

// child returns the desk of one of the agent's own children, or nil.
func (d *desk) child(name string) *desk {
	if core.CheckName(name) != nil {
		return nil
	}
	return d.owner.desks.find(d.id.Child(name))
}
