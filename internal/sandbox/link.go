package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/harness/harness/internal/sandbox/wire"
)

// answer is a reply with the files that came with it.
type answer struct {
	wire.Reply
	files []*os.File
}

// link matches a helper's replies to the requests that are waiting for them.
type link struct {
	conn  *wire.Conn
	ended chan struct{}

	mu      sync.Mutex
	last    wire.ID
	waiting map[wire.ID]chan answer // nil once the helper has ended
}

// call is a request in flight. Its channel is closed if the helper ends.
type call struct {
	id      wire.ID
	answers chan answer
}

func newLink(conn *wire.Conn) *link {
	l := &link{conn: conn, ended: make(chan struct{}), waiting: map[wire.ID]chan answer{}}
	go l.receive()
	return l
}

func (l *link) receive() {
	for {
		var a answer
		var err error
		if a.files, err = l.conn.Receive(&a.Reply); err != nil {
			break
		}
		l.mu.Lock()
		select {
		case l.waiting[a.ID] <- a:
		default:
			wire.CloseAll(a.files)
		}
		l.mu.Unlock()
	}
	l.conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, answers := range l.waiting {
		close(answers)
	}
	l.waiting = nil
	close(l.ended)
}

// send sends a request, unless ctx has ended. After an error, the helper has
// not acted on it. Otherwise the caller must forget the call.
func (l *link) send(ctx context.Context, req wire.Request, files ...*os.File) (call, error) {
	if err := ctx.Err(); err != nil {
		return call{}, err
	}
	l.mu.Lock()
	if l.waiting == nil {
		l.mu.Unlock()
		return call{}, ErrGone
	}
	l.last++
	c := call{id: l.last, answers: make(chan answer, 2)}
	l.waiting[c.id] = c.answers
	l.mu.Unlock()
	req.ID = c.id
	if err := l.conn.Send(&req, files...); err != nil {
		l.forget(c)
		return call{}, fmt.Errorf("%w: %w", ErrGone, err)
	}
	return c, nil
}

func (l *link) forget(c call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, c.id)
}

// next returns the call's next reply. One that has arrived beats an ended ctx.
func (c call) next(ctx context.Context) (a answer, err error) {
	var open bool
	select {
	case a, open = <-c.answers:
	case <-ctx.Done():
		select {
		case a, open = <-c.answers:
		default:
			return a, ctx.Err()
		}
	}
	switch {
	case !open:
		return a, ErrGone
	case a.Error != "":
		return a, errors.New(a.Error)
	}
	return a, nil
}

// ask sends a request that has one reply, and waits for it.
func (l *link) ask(ctx context.Context, req wire.Request) (answer, error) {
	c, err := l.send(ctx, req)
	if err != nil {
		return answer{}, err
	}
	defer l.forget(c)
	return c.next(ctx)
}
