package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// Visitor is a command or a model request that waits at the gate.
type Visitor struct {
	stage *Stage
	conn  net.Conn
}

// Knock returns a shell command that connects to the gate on descriptor 9, and goes on.
func (s *Stage) Knock() string {
	return fmt.Sprintf("exec 9<>/dev/tcp/127.0.0.1/%d", s.gate.Addr().(*net.TCPAddr).Port)
}

// Gate returns a shell command that waits at the gate.
func (s *Stage) Gate() string { return s.Knock() + "; read -r _ <&9" }

func (s *Stage) admit() {
	for {
		conn, err := s.gate.Accept()
		if err != nil {
			return
		}
		s.visits <- &Visitor{s, conn}
	}
}

// Visit waits at the gate, until it is released or ctx ends.
func (s *Stage) Visit(ctx context.Context) {
	conn, err := net.Dial("tcp", s.gate.Addr().String())
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = conn.Read(make([]byte, 1))
}

// Arrival waits for the next visitor. If the latest command is a run, that must not end first.
func (s *Stage) Arrival() *Visitor {
	var ended <-chan struct{}
	if s.running != nil {
		ended = s.running.Done
	}
	select {
	case v := <-s.visits:
		s.visited = append(s.visited, v)
		return v
	case <-ended:
		s.Failf("nothing came to the gate before the end of %v", s.running.Wait())
	case <-time.After(patience):
		s.Failf("nothing came to the gate")
	}
	return nil
}

// Release lets the visitor go on.
func (v *Visitor) Release() {
	_, err := io.WriteString(v.conn, "\n")
	v.stage.Must(err)
}

// Gone waits until the request has been given up, or until the command and every
// process that it started have ended.
func (v *Visitor) Gone() {
	_ = v.conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.Copy(io.Discard, v.conn); errors.Is(err, os.ErrDeadlineExceeded) {
		v.stage.Failf("what waits at the gate has not ended")
	}
}
