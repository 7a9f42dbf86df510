package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/harness/harness/internal/modeltest/rig"
)

// failure ends a measure as Fatal ends a test: it unwinds to [attempt], so
// only the goroutine that measures may raise one.
type failure struct{ err error }

func attempt(measure func()) (err error) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case failure:
			err = raised.err
		default:
			panic(raised)
		}
	}()
	measure()
	return nil
}

// named is attempt, with a name before its error.
func named(name string, measure func()) error {
	if err := attempt(measure); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}

func holds(text string, parts ...string) {
	for _, part := range parts {
		require(strings.Contains(text, part), "%.200q is missing from a text that ends %q", part, text[max(0, len(text)-1500):])
	}
}

// patience only keeps a broken program from hanging a measure.
const patience = 10 * time.Minute

// await polls, and pauses for longer after a costly look.
func await(what string, done func() bool) {
	for deadline := time.Now().Add(patience); ; {
		began := time.Now()
		if done() {
			return
		}
		require(began.Before(deadline), "waited in vain for %s", what)
		time.Sleep(max(200*time.Microsecond, min(9*time.Since(began), 10*time.Millisecond)))
	}
}

func clock(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// timed runs a command, which must succeed and print each part.
func timed(cmd *exec.Cmd, parts ...string) time.Duration {
	var outcome rig.Outcome
	took := clock(func() { outcome = rig.Launch(cmd).Wait() })
	printed(outcome, parts...)
	return took
}

func printed(outcome rig.Outcome, parts ...string) string {
	check(outcome.Err())
	holds(outcome.Stdout, parts...)
	return outcome.Stdout
}
