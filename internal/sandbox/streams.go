package sandbox

import (
	"io"
	"os"

	"github.com/harness/harness/internal/sandbox/capture"
)

// streams is the pipes of one process.
type streams struct {
	stdin, feed *os.File
	// outputs holds stdout, then stderr unless that is the same pipe.
	outputs []*capture.Pipe
}

func newStreams(stdin []byte, sinks ...io.WriteCloser) (*streams, error) {
	s := &streams{}
	for _, sink := range sinks {
		pipe, err := capture.NewPipe(sink)
		if err != nil {
			s.handOver()
			return nil, err
		}
		s.outputs = append(s.outputs, pipe)
	}
	if len(stdin) == 0 {
		return s, nil
	}
	var err error
	if s.stdin, s.feed, err = os.Pipe(); err != nil {
		s.handOver()
		return nil, err
	}
	go func() {
		defer s.feed.Close()
		_, _ = s.feed.Write(stdin) // a process need not read its input
	}()
	return s, nil
}

// files returns the process's stdin, stdout and stderr.
func (s *streams) files() []*os.File {
	return []*os.File{s.stdin, s.outputs[0].W, s.outputs[len(s.outputs)-1].W}
}

// handOver closes our copies of the process's ends.
func (s *streams) handOver() {
	if s.stdin != nil {
		s.stdin.Close()
	}
	for _, pipe := range s.outputs {
		pipe.W.Close()
	}
}

// settle returns when the sinks have all that the exited process wrote.
func (s *streams) settle() {
	if s.feed != nil {
		s.feed.Close()
	}
	for _, pipe := range s.outputs {
		pipe.Settle()
	}
}
