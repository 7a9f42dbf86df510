// Package stage is a [rig.Rig] for scenarios that read as prose: a scripted
// model that remembers its requests, a gate that holds a command or a request
// until the scenario lets it go, and assertions that end the scenario.
//
// It knows only the public interface of harness, and needs no testing.T.
package stage

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// patience is how long a scenario waits for something that must happen.
const patience = time.Minute

// Stage is one scenario's project, model and gate. Its methods that can end the
// scenario belong to the scenario's own goroutine.
type Stage struct {
	*rig.Rig
	model   model
	gate    net.Listener
	visits  chan *Visitor
	visited []*Visitor
	begun   []*rig.Process
	running *rig.Process // the latest command, if it is a run
	path    string
	failure error
}

// Binary returns the absolute path of a harness: the one given, or else one
// built from the source, which remove deletes.
func Binary(given string) (bin string, remove func(), err error) {
	if given != "" {
		bin, err = filepath.Abs(given)
		return bin, func() {}, err
	}
	dir, err := os.MkdirTemp("", "harness-bin-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	if bin, err = rig.Build(dir); err != nil {
		remove()
	}
	return bin, remove, err
}

// Play runs a scenario, and returns its first failure. A request that the strict
// server rejects is one, unless the scenario has called [Stage.Rejected].
func Play(bin string, scenario func(*Stage)) (err error) {
	s := &Stage{visits: make(chan *Visitor, 64)}
	if s.gate, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	defer s.gate.Close()
	go s.admit()
	if s.Rig, err = rig.New(bin, modeltest.Config{Respond: s.respond}); err != nil {
		return err
	}
	defer s.close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		scenario(s)
	}()
	<-done
	for _, rejection := range s.Server.Rejections()[s.model.excused:] {
		s.failure = errors.Join(s.failure, fmt.Errorf("the server rejected a request: %w", rejection))
	}
	return s.failure
}

func (s *Stage) close() {
	for _, p := range s.begun {
		p.Kill()
	}
	for _, v := range s.visited {
		_ = v.conn.Close()
	}
	if s.failure != nil {
		s.Run("stop") // a background owner would go on retrying
	}
	s.Close()
}

// Failf ends the scenario, and names the line of it that failed.
func (s *Stage) Failf(format string, args ...any) {
	_, here, _, _ := runtime.Caller(0)
	file, line := here, 0
	for up := 1; filepath.Dir(file) == filepath.Dir(here); up++ {
		_, file, line, _ = runtime.Caller(up)
	}
	s.failure = fmt.Errorf("%s:%d: %s", filepath.Base(file), line, fmt.Sprintf(format, args...))
	runtime.Goexit()
}

// Must requires that there is no error.
func (s *Stage) Must(err error) {
	if err != nil {
		s.Failf("%v", err)
	}
}

// Equal requires a value.
func (s *Stage) Equal[T comparable](what string, got, want T) {
	if got != want {
		s.Failf("%s is %.3000s, and should be %#v", what, fmt.Sprintf("%#v", got), want)
	}
}

// Has requires that a text holds these parts, in this order.
func (s *Stage) Has(text string, parts ...string) {
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			s.Failf("want %q (of %.200q, in order) in:\n%.3000s", part, parts, text)
		}
	}
}

// Count requires that a text holds a part so many times.
func (s *Stage) Count(text, part string, want int) {
	if n := strings.Count(text, part); n != want {
		s.Failf("%q occurs %d times, and should %d times, in:\n%.3000s", part, n, want, text)
	}
}

// Until waits for something that no handshake announces, such as a file.
func (s *Stage) Until(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Failf("waited in vain until %s", what)
		}
	}
}

// Begin starts harness. If it outlasts the scenario, it is killed.
func (s *Stage) Begin(args ...string) *rig.Process {
	p := s.Start(args...)
	if s.begun, s.running = append(s.begun, p), nil; args[0] == "run" {
		s.running = p
	}
	return p
}

// Exits runs harness, requires an exit status, and returns its output.
func (s *Stage) Exits(status int, args ...string) rig.Outcome {
	return s.Ends(status, s.Begin(args...))
}

// Ends waits for a process, requires an exit status, and returns its output.
func (s *Stage) Ends(status int, p *rig.Process) rig.Outcome {
	select {
	case <-p.Done:
	case <-time.After(3 * patience):
		s.Failf("it never ended: %v", p.Kill())
	}
	if o := p.Wait(); o.Exit != status {
		s.Failf("want exit status %d from %v", status, o)
	}
	return p.Wait()
}

// Sh runs a script in the project, as the user would, and returns its output.
func (s *Stage) Sh(script string) string {
	o := s.Shell(script)
	s.Must(o.Err())
	return o.Stdout
}
