package owner

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

const (
	heartbeat   = 500 * time.Millisecond // while a control waits for its drain
	requestTime = time.Minute            // to send a request
	farewell    = time.Second            // to read a last response

	// diffWriteTimeout is how long a client may leave a chunk of a patch unread.
	// Its connection is then closed, and it asks again when it continues.
	diffWriteTimeout = 2 * time.Second
)

// server takes requests on the run's socket.
type server struct {
	owner    *Owner
	token    string
	listener *net.UnixListener
	conns    sync.WaitGroup
}

func (o *Owner) listen() (*server, error) {
	s := &server{owner: o, token: rand.Text()}
	var err error
	if s.listener, err = wire.Listen(o.config.Run.Dir(), s.token); err != nil {
		return nil, err
	}
	s.conns.Go(s.accept)
	return s, nil
}

func (s *server) accept() {
	for {
		conn, err := s.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors; the client waits in the backlog
		default:
			s.conns.Go(func() { s.serve(conn) })
		}
	}
}

func (s *server) stopListening() {
	wire.Unlink(s.owner.config.Run.Dir(), s.token)
	_ = s.listener.Close()
}

// finish lets responses go out, but does not wait long for a client that reads nothing.
func (s *server) finish() {
	sent := make(chan struct{})
	go func() {
		s.conns.Wait()
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(farewell):
	}
}

func (s *server) serve(conn *net.UnixConn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(requestTime))
	req, err := wire.ReadRequest(conn)
	for _, f := range req.Stdio {
		defer f.Close()
	}
	if err != nil || subtle.ConstantTimeCompare([]byte(req.Token), []byte(s.token)) != 1 {
		// No response: a client that read an earlier owner's token tries again.
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_ = conn.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	var writing sync.Mutex
	send := func(f wire.Frame) {
		writing.Lock()
		defer writing.Unlock()
		if req.Op == wire.Diff {
			_ = conn.SetWriteDeadline(time.Now().Add(diffWriteTimeout))
		}
		if wire.WriteFrame(conn, f) != nil {
			_ = conn.Close() // no frame may follow a missing one
			cancel()
		}
	}
	if req.Op == wire.Control && req.Verb != core.VerbResume {
		go beat(ctx, send)
	}
	if resp, err := s.owner.Handle(ctx, req, func(u wire.Update) { send(wire.Frame{Update: &u}) }); err == nil {
		send(wire.Frame{Response: &resp})
	}
}

func beat(ctx context.Context, send func(wire.Frame)) {
	for {
		select {
		case <-time.After(heartbeat):
			send(wire.Frame{Update: &wire.Update{}})
		case <-ctx.Done():
			return
		}
	}
}
