package owner

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/wire"
)

// opening returns the first events of this owner, and checks the settings of
// the request that it was started for.
func (o *Owner) opening(state *core.State, boot string) ([]core.Event, error) {
	var first wire.Request
	if o.config.First != nil {
		first = *o.config.First
	}
	var configure []core.Event
	var err error
	if o.setup.pinned().stored == "" && !o.config.Private {
		configure, err = o.pin(first, state.Epoch > 0)
	} else if o.commissions(first) {
		_, err = o.propose(first)
	}
	grants := tool.Names()
	for _, t := range o.setup.current().Tools {
		grants = append(grants, t.Name)
	}
	return append([]core.Event{core.Open{Boot: boot, Tools: grants}}, configure...), err
}

// pin gives a run that has no settings yet those of the files and of its first
// request. A new one lists its servers' tools.
func (o *Owner) pin(first wire.Request, imported bool) ([]core.Event, error) {
	files, err := settings.Load(o.config.Run.Project, o.setup.getenv)
	if err != nil {
		return nil, err
	}
	t := o.setup.pinned()
	if t.settings = files.Under(first.Settings); t.settings.Fork == "auto" {
		t.settings.Fork = "" // only a kind that is settled is kept
	}
	o.setup.adopt(t)
	for _, line := range files.Remarks(t.settings) {
		o.note("", "%s", line)
	}
	if o.noteUnenforcedDenials(); first.StartsWork() {
		t, err = o.propose(first)
	} else if reflect.DeepEqual(t.settings, settings.Settings{}) {
		return nil, nil
	} else {
		t.Limits = t.settings.Limits()
	}
	if err != nil {
		return nil, err
	}
	if o.setup.adopt(t); len(t.settings.Servers) > 0 && imported {
		o.note("", "MCP servers are not used in a run that was imported")
	} else if len(t.settings.Servers) > 0 {
		t.settings.Tools, err = o.listTools()
	}
	if err == nil {
		err = o.stageSettings(&t)
	}
	o.setup.adopt(t)
	return []core.Event{t.Configure}, err
}

// starting returns a context for work that is done before the loop runs.
func (o *Owner) starting() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(o.ctx)
	go func() {
		select {
		case <-o.config.Abort:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// maxUnheard is how many notes wait for a first listener.
const maxUnheard = 64

// unheard keeps the notes that were made while nobody was watching.
type unheard struct {
	mu    sync.Mutex
	notes []wire.Update
}

// keepNote holds a note back if nobody would hear it, and reports whether so.
func (o *Owner) keepNote(u wire.Update) bool {
	o.unheard.mu.Lock()
	defer o.unheard.mu.Unlock()
	if audience := o.audience.Load(); audience != nil && len(*audience) > 0 {
		return false
	}
	if len(o.unheard.notes) < maxUnheard && !slices.ContainsFunc(o.unheard.notes, func(n wire.Update) bool { return n.Note == u.Note }) {
		o.unheard.notes = append(o.unheard.notes, u)
	}
	return true
}

// tellUnheard hands the kept notes to one listener.
func (o *Owner) tellUnheard(tell func(wire.Update)) {
	o.unheard.mu.Lock()
	notes := o.unheard.notes
	o.unheard.notes = nil
	o.unheard.mu.Unlock()
	for _, u := range notes {
		tell(u)
	}
}
