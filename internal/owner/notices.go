package owner

import (
	"context"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

// spawnListeners are the clients that wait for a spawn. They do not watch the
// run, but are told how its fork is going.
type spawnListeners struct {
	mu       sync.Mutex
	channels map[chan wire.Update]bool
}

// send gives u to each listener that has room, and reports whether there is any.
func (l *spawnListeners) send(u wire.Update) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for channel := range l.channels {
		select {
		case channel <- u:
		default:
		}
	}
	return len(l.channels) > 0
}

func (l *spawnListeners) add() (updates chan wire.Update, remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.channels == nil {
		l.channels = map[chan wire.Update]bool{}
	}
	updates = make(chan wire.Update, 16)
	l.channels[updates] = true
	return updates, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.channels, updates)
		close(updates)
	}
}

// notifyOfFiles tells the user about agent's files. Unless isProgress, a
// message that nobody is there for is kept for the next client.
func (o *Owner) notifyOfFiles(agent, message string, isProgress bool) {
	u := wire.Update{Agent: core.AgentID(agent), Note: o.redactText(message)}
	if o.forks.listeners.send(u) || isProgress {
		o.broadcast(u)
	} else {
		o.note(u.Agent, "%s", message)
	}
}

// spawn is decide for a spawn, with the notices about its fork passed to update.
func (o *Owner) spawn(ctx context.Context, req wire.Request, update func(wire.Update)) (resp wire.Response, err error) {
	updates, remove := o.forks.listeners.add()
	o.tellUnheard(update) // it may have made the run, and will not watch it
	go func() {
		defer remove()
		resp, err = o.decide(ctx, req)
	}()
	for u := range updates {
		update(u)
	}
	return resp, err
}
