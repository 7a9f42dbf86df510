package owner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// maxNews is how many updates wait for a slow watcher before more are dropped.
const maxNews = 4096

// watch is one client's view of the run. It never holds the owner up.
type watch struct {
	stay, attend bool
	toldQuiet    bool // the loop's own

	mu    sync.Mutex
	views map[core.AgentID]core.View
	news  []wire.Update
	quiet bool
	last  *wire.Response
	wake  chan struct{}
}

func (w *watch) change(f func()) {
	w.mu.Lock()
	f()
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watch) show(v core.View) {
	w.toldQuiet = false
	w.change(func() { w.views[v.Agent], w.quiet = v, false })
}

func (w *watch) tell(u wire.Update) {
	w.change(func() {
		if len(w.news) < maxNews {
			w.news = append(w.news, u)
		}
	})
}

// take returns what is waiting: the news, and then the views that it led to.
func (w *watch) take() ([]wire.Update, *wire.Response) {
	w.mu.Lock()
	defer w.mu.Unlock()
	updates := w.news
	if len(w.views) > 0 || w.quiet {
		views := slices.SortedFunc(maps.Values(w.views), func(a, b core.View) int { return cmp.Compare(a.Number, b.Number) })
		updates = append(updates, wire.Update{Views: views, Quiet: w.quiet})
	}
	w.news, w.quiet = nil, false
	clear(w.views)
	return updates, w.last
}

func (o *Owner) watch(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	w := &watch{stay: req.Stay, attend: req.Attend, views: map[core.AgentID]core.View{}, wake: make(chan struct{}, 1)}
	o.do(func() {
		w.tell(wire.Update{Views: o.listing()})
		if o.watches[w] = true; req.Drive {
			o.batch = append(o.batch, core.Start{})
		}
		o.audience.Store(new(slices.Collect(maps.Keys(o.watches))))
		o.tellUnheard(w.tell)
	})
	defer o.do(func() { o.unwatch(w) })
	support, err := o.support()
	if err != nil {
		return failure(err), nil
	}
	for gone, sandbox := false, support.String(); ; {
		updates, last := w.take()
		for _, u := range updates {
			u.Sandbox, sandbox = sandbox, ""
			update(u)
		}
		switch {
		case last != nil:
			return *last, nil
		case gone:
			return wire.Response{}, ErrGone
		}
		select {
		case <-w.wake:
		case <-o.told:
			gone = true
		case <-ctx.Done():
			return wire.Response{}, context.Cause(ctx)
		}
	}
}

func (o *Owner) unwatch(w *watch) {
	delete(o.watches, w)
	o.audience.Store(new(slices.Collect(maps.Keys(o.watches))))
}

// tellQuiet ends the watches that wait for a quiet run, and reports whether any client stays.
func (o *Owner) tellQuiet() bool {
	state := o.driver.State
	for w := range o.watches {
		if w.stay || w.attend && len(state.Approvals) > 0 {
			if !w.toldQuiet {
				o.views.Then(func() { w.change(func() { w.quiet = true }) })
			}
			w.toldQuiet = true
			continue
		}
		o.unwatch(w)
		resp := wire.Response{Code: core.OK, Views: state.Views()}
		seen, _ := state.Sight([]core.AgentID{core.Root}, false)
		o.views.Then(func() {
			var err error
			if resp.Seen, err = volume.Sightings(o.journal.Read, seen); err != nil {
				resp = failure(err)
			}
			w.change(func() { w.last = &resp })
		})
	}
	return len(o.watches) > 0 || o.activeDiffs > 0
}

// broadcast tells every watcher, from any goroutine.
func (o *Owner) broadcast(u wire.Update) {
	if audience := o.audience.Load(); audience != nil {
		for _, w := range *audience {
			w.tell(u)
		}
	}
}

func (o *Owner) note(agent core.AgentID, format string, args ...any) {
	if u := (wire.Update{Agent: agent, Note: o.redactText(fmt.Sprintf(format, args...))}); !o.keepNote(u) {
		o.broadcast(u)
	}
}
