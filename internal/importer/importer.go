// Package importer starts a run from a history of coder/mux.
package importer

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/mux"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/wire"
)

const carryOn = "This conversation was imported from another tool, in the middle of a turn. " +
	"Your tools may differ from those used above. Carry on from where it ends."

// Import makes a new run whose root has the conversation. It starts no work: a
// conversation that ends in mid-turn is left to be resumed, and one that mux had
// stopped is stopped. After an error there is no run.
func Import(ctx context.Context, run home.Run, environ []string, h *mux.History) error {
	if run.Exists() {
		return fmt.Errorf("run %s exists already; an import makes a new one", run.ID)
	}
	o, err := owner.Open(owner.Config{Run: run, Environ: environ, Private: true})
	if err != nil {
		return err
	}
	err = o.Adopt(ctx, core.Root, h.Older(ctx), h.Context)
	for _, req := range requests(h) {
		if err != nil {
			break
		}
		var resp wire.Response
		if resp, err = o.Handle(ctx, req, func(wire.Update) {}); err == nil && resp.Code != core.OK {
			err = errors.New(resp.Text)
		}
	}
	o.Leave()
	if err = errors.Join(err, o.Wait()); err != nil {
		return errors.Join(err, os.RemoveAll(run.Dir()))
	}
	return nil
}

func requests(h *mux.History) []wire.Request {
	var list []wire.Request
	if n := len(h.Context); n > 0 && h.Context[n-1].Kind != history.Reply {
		list = append(list, wire.Request{Op: wire.Send, ID: "import", Text: carryOn, Auto: true})
	}
	if h.Stop != nil {
		stop := wire.Request{Op: wire.Control, ID: "import", Verb: core.VerbStop}
		if h.Stop.Retained {
			stop.Verb = core.VerbInterrupt
		}
		list = append(list, stop)
	}
	return list
}
