package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/wire"
)

const (
	// turnWait is how long a request waits for the one before it, so that
	// nothing slow holds up a Stop. Messages never overtake each other.
	turnWait = 2 * time.Second
	// lastWait is how long leaving waits for requests to be acknowledged.
	lastWait = 5 * time.Second
	// gather is how long news is collected for one frame.
	gather = 20 * time.Millisecond
	// maxPatch is how many bytes of a diff are kept.
	maxPatch = 16 << 20
)

// link carries requests to the run, and news back. Its methods are for the
// UI's goroutine, and none but drain blocks.
type link struct {
	client *client.Client
	ctx    context.Context
	close  context.CancelFunc
	calls  []*call // in order; those that were answered may be gone
}

// call is a request. Its other fields are read once done is closed.
type call struct {
	req   wire.Request
	done  chan struct{}
	resp  wire.Response
	err   error // a refusal too
	patch []byte
}

func (c *call) answered() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// slow reports whether the answer waits for a model or for files. Later
// requests do not wait for it.
func (c *call) slow() bool {
	return c.req.Op == wire.Tidy || c.req.Op == wire.Move || c.req.Op == wire.Diff
}

func newLink(c *client.Client) *link {
	l := &link{client: c}
	l.ctx, l.close = context.WithCancel(context.Background())
	return l
}

// do starts a request, and returns a function that waits for its answer.
func (l *link) do(req wire.Request) (wait func() *call) {
	l.calls = slices.DeleteFunc(l.calls, (*call).answered)
	c, before := &call{req: req, done: make(chan struct{})}, slices.Clone(l.calls)
	l.calls = append(l.calls, c)
	go func() {
		defer close(c.done)
		c.awaitTurn(before)
		c.resp, c.err = l.client.Do(l.ctx, req, func(u wire.Update) {
			if len(c.patch) <= maxPatch {
				c.patch = append(c.patch, u.Data...)
			}
		})
		c.err = cmp.Or(c.err, c.resp.Err())
	}()
	return func() *call {
		<-c.done
		return c
	}
}

func (c *call) awaitTurn(before []*call) {
	patience, cancel := context.WithTimeout(context.Background(), turnWait)
	defer cancel()
	for _, b := range before {
		switch {
		case b.req.Op == wire.Send && c.req.Op == wire.Send:
			<-b.done
		case !b.slow():
			select {
			case <-b.done:
			case <-patience.Done():
			}
		}
	}
}

// drain gives open requests a last moment, and returns those that failed to
// get an acknowledgement.
func (l *link) drain() (unanswered []wire.Request) {
	patience, cancel := context.WithTimeout(context.Background(), lastWait)
	defer cancel()
	for _, c := range slices.DeleteFunc(l.calls, (*call).answered) {
		if c.slow() {
			continue
		}
		select {
		case <-c.done:
		case <-patience.Done():
		}
		if !c.answered() || c.err != nil {
			unanswered = append(unanswered, c.req)
		}
	}
	return unanswered
}

// news is what a watch has brought since the last frame.
type news struct {
	updates []wire.Update
	err     error // it has ended
}

// feed collects a watch's updates, so that any number cost one frame.
type feed struct {
	wake chan struct{}
	mu   sync.Mutex
	news news
}

// watch follows the run, and keeps its owner, until the link is closed.
func (l *link) watch() *feed {
	f := &feed{wake: make(chan struct{}, 1)}
	go func() {
		resp, err := l.client.Do(l.ctx, wire.Request{Op: wire.Watch, Stay: true, Attend: true}, func(u wire.Update) {
			if u.Agent != "" || u.Note != "" || u.Sandbox != "" || u.Quiet || len(u.Views) > 0 {
				f.add(func(n *news) { n.updates = append(n.updates, u) })
			}
		})
		f.add(func(n *news) { n.err = cmp.Or(err, resp.Err(), errors.New("its owner has ended")) })
	}()
	return f
}

func (f *feed) add(change func(*news)) {
	f.mu.Lock()
	change(&f.news)
	f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// next is the command that yields news.
func (f *feed) next() tea.Msg {
	<-f.wake
	time.Sleep(gather)
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.news
	f.news = news{}
	return n
}
