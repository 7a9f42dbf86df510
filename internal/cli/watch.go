package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/wire"
)

// frame is the shortest time between two drawings of the tree.
const frame = 80 * time.Millisecond

// watch shows a run's progress. All writing is done by show's goroutine, so a
// terminal that blocks holds up nothing else.
type watch struct {
	client  *client.Client
	updates chan wire.Update
	begin   func()
	begun   chan struct{} // closed by the first update from an owner
	over    chan struct{} // closed when the run is no longer followed
	last    chan []core.View
	shown   chan struct{}

	// These belong to show.
	stream    *events // with --json
	opened    bool
	tree      transcript.Tree
	screen    screen
	questions questions
}

func newWatch(c *client.Client, stream *events) *watch {
	w := &watch{
		client: c, stream: stream, updates: make(chan wire.Update, 1024),
		begun: make(chan struct{}), over: make(chan struct{}), last: make(chan []core.View, 1), shown: make(chan struct{}),
		screen: screen{live: redraws(os.Stderr) && stream == nil, colour: colours(os.Stderr)},
	}
	w.begin = sync.OnceFunc(func() { close(w.begun) })
	w.questions = questions{client: c, screen: &w.screen, typed: make(chan typed, 1)}
	return w
}

// post hands over an update. If too many are waiting, it waits too, and the
// owner then merges what this watcher misses.
func (w *watch) post(ctx context.Context, u wire.Update) {
	if len(u.Views) > 0 {
		w.begin()
	}
	select {
	case w.updates <- u:
	case <-ctx.Done():
	}
}

// finish shows what is left, and the final views.
func (w *watch) finish(views []core.View) {
	w.last <- views
	<-w.shown
}

func (w *watch) show(ctx context.Context) {
	defer close(w.shown)
	resized := make(chan os.Signal, 1)
	if w.screen.live {
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
	}
	var due <-chan time.Time
	for {
		select {
		case u := <-w.updates:
			w.take(u)
		case line := <-w.questions.typed:
			w.questions.answer(ctx, line, func(u wire.Update) { w.post(ctx, u) })
		case <-resized:
		case <-due:
			due = nil
			w.draw()
			continue
		case views := <-w.last:
			w.end(views)
			return
		}
		w.questions.next()
		switch {
		case w.screen.live && due == nil:
			due = time.After(frame)
		case !w.screen.live && len(w.updates) == 0:
			w.draw()
		}
	}
}

func (w *watch) end(views []core.View) {
	for len(w.updates) > 0 {
		w.take(<-w.updates)
	}
	w.take(wire.Update{Views: views})
	w.questions.leave()
	if len(views) < 2 {
		w.tree = transcript.Tree{} // the answer or the error says it all
	}
	w.draw()
}

func (w *watch) draw() {
	if w.questions.asked.N == 0 {
		w.screen.draw(&w.tree)
	}
	if w.stream != nil {
		w.stream.flush()
	}
}

func (w *watch) take(u wire.Update) {
	first := !w.opened && len(u.Views) > 0
	if u.Sandbox != "" && !w.opened {
		w.screen.say(noteLine("%s; run %s", u.Sandbox, w.client.Run.ID))
	}
	w.opened = w.opened || first
	if u.Note != "" && u.Agent != "" {
		w.screen.say(noteLine("%s: %s", u.Agent, u.Note))
	} else if u.Note != "" {
		w.screen.say(noteLine("%s", u.Note))
	}
	if w.stream != nil {
		w.stream.take(u)
	} else {
		w.narrate(u, first)
	}
	w.tree.Update(u)
	w.questions.notice(u.Views)
}

// narrate says what is worth a lasting line. Beside a live tree that is less.
// The root's state is left for the command's last words.
func (w *watch) narrate(u wire.Update, first bool) {
	for _, v := range u.Views {
		before, _ := w.tree.View(v.Agent)
		if first && v.Rows > 0 {
			before.Agent = v.Agent // it started before this process did
		}
		_, tone := transcript.State(v)
		switch change := transcript.Change(before, v); {
		case change == "" || first && v.Settled:
		case v.Agent == core.Root && v.Doing != "retrying" && v.Doing != "compacting":
		case w.screen.live && tone != transcript.Bad:
		default:
			w.screen.say(fmt.Sprintf("%s: %s", v.Agent, change))
		}
	}
	if u.Action != "" && (u.Agent == core.Root || !w.screen.live) {
		w.screen.say(fmt.Sprintf("%s: %s", u.Agent, transcript.Action(u.Action)))
	}
}
