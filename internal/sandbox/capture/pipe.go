package capture

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// pipeLimit is the most that a pipe holds unless its writer has privileges.
const pipeLimit = 1 << 20

// Pipe copies what a command writes into a sink. It goes on for as long as any
// process holds the writing end, so one that outlives the command never blocks.
type Pipe struct {
	// W is the command's end. Close it once the command has its own copy.
	W       *os.File
	r       *os.File
	settled chan struct{}
}

// NewPipe starts copying into sink, and closes sink at the end of the output.
func NewPipe(sink io.WriteCloser) (*Pipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		sink.Close()
		return nil, err
	}
	p := &Pipe{W: w, r: r, settled: make(chan struct{})}
	go p.pump(sink)
	return p, nil
}

// Settle returns when the sink has everything that was written before the call.
func (p *Pipe) Settle() {
	_ = p.r.SetReadDeadline(time.Unix(1, 0)) // fails only if the output has ended
	<-p.settled
}

func (p *Pipe) pump(sink io.WriteCloser) {
	defer p.r.Close()
	defer sink.Close()
	buf := make([]byte, 32<<10)
	source := struct{ io.Reader }{p.r} // hides WriteTo, which would not use buf
	_, err := io.CopyBuffer(sink, source, buf)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		close(p.settled)
		return
	}
	p.takeWaiting(sink, buf)
	_ = p.r.SetReadDeadline(time.Time{})
	close(p.settled)
	_, _ = io.CopyBuffer(sink, source, buf) // nobody is left to tell
}

// takeWaiting copies what the pipe holds now, however fast more arrives.
func (p *Pipe) takeWaiting(sink io.Writer, buf []byte) {
	raw, err := p.r.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for taken := 0; taken < pipeLimit; {
			n, _ := syscall.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			if _, err := sink.Write(buf[:n]); err != nil {
				return
			}
			taken += n
		}
	})
}
