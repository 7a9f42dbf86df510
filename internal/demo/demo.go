// Package demo shows the real thing in a scratch project: children fix separate
// bugs, the owner is killed and resumed, and their work is merged.
//
// Only the model is scripted. Every step is a process of this same binary, and
// every claim that the demo prints is checked first.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Result is what the demo saw.
type Result struct {
	FailedBefore int    `json:"failed_before"` // checks
	FailedAfter  int    `json:"failed_after"`
	SlowStarts   int    `json:"slow_starts"` // of the command that the kill cut off
	Folder       string `json:"folder,omitzero"`
}

// Run plays the demo, and tells its story on out. The running binary must be
// harness. With keep, the scratch folder stays.
func Run(ctx context.Context, out io.Writer, keep bool) (result Result, err error) {
	s, err := newStage(out)
	if err != nil {
		return result, err
	}
	defer func() {
		if keep {
			result.Folder = s.folder
			s.tell("To look around: cd %s && HARNESS_HOME=../state harness ls", quote(s.path(projectFolder)))
		} else {
			err = errors.Join(err, s.remove())
		}
	}()
	fmt.Fprintln(out, `This demo runs in a scratch project. The model is scripted, so it needs no key,
and the demo approves its own commands. All else is real: processes, forks,
the journal and the merge.`)
	for _, act := range []func(context.Context, *Result) error{s.showBugs, s.runAndKill, s.resume, s.showFixes} {
		if err := act(ctx, &result); err != nil {
			return result, err
		}
	}
	return result, nil
}

func (s *stage) showBugs(ctx context.Context, r *Result) (err error) {
	s.tell("1. The project has three bugs, all in one file.")
	if r.FailedBefore, err = s.check(ctx); err == nil && r.FailedBefore != 3 {
		err = fmt.Errorf("%d checks fail at the start, not 3", r.FailedBefore)
	}
	return err
}

func (s *stage) runAndKill(ctx context.Context, _ *Result) error {
	s.tell("2. The root agent gives each bug to a child, in a fork of its own.")
	owner := s.harness(ctx, "run", "--model", "script/../script.json", "--approve", "all", "--writable", "../signals", "Make check.sh pass")
	s.show(owner)
	if err := owner.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	var exit error
	go func() {
		exit = owner.Wait()
		close(ended)
	}()
	err := s.reachMiddle(ctx, ended)
	if err == nil {
		s.tell("3. Two children have answered, and the third is in the middle of a command.")
		s.echo(fmt.Sprintf("kill -9 %d", owner.Process.Pid))
	}
	_ = owner.Process.Kill() // if it has ended by itself, that is reported next
	<-ended
	if errors.Is(err, errEndedEarly) {
		return errors.Join(err, exit)
	}
	if err != nil {
		return err
	}
	return s.run(s.harness(ctx, "ls"))
}

var errEndedEarly = errors.New("the run ended before it could be killed")

// reachMiddle waits until the slow command is running and the other children are settled.
func (s *stage) reachMiddle(ctx context.Context, ended <-chan struct{}) error {
	// Opened for writing too, so that neither end waits for the other.
	fifo, err := os.OpenFile(s.path(signalFolder, "running"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer fifo.Close()
	running := make(chan error, 1)
	go func() {
		_, err := fifo.Read(make([]byte, 64))
		running <- err
	}()
	select {
	case err = <-running:
	case <-ended:
		err = errEndedEarly
	}
	if err != nil {
		return err
	}
	wait := s.harness(ctx, "wait", "subtotal", "discount")
	wait.Stdout = nil
	return wait.Run()
}

func (s *stage) resume(ctx context.Context, _ *Result) error {
	s.tell(`4. A new owner carries on from the journal. The answers are kept. The command that
   was cut off does not run again: its agent is told that the outcome is unknown.`)
	return s.run(s.harness(ctx, "resume"))
}

func (s *stage) showFixes(ctx context.Context, r *Result) (err error) {
	s.tell("5. The three forks are merged into the project.")
	if r.FailedAfter, err = s.check(ctx); err != nil {
		return err
	}
	starts, err := os.ReadFile(s.path(signalFolder, "starts"))
	r.SlowStarts = bytes.Count(starts, []byte("\n"))
	switch {
	case err != nil:
		return err
	case r.FailedAfter != 0:
		return fmt.Errorf("%d checks still fail", r.FailedAfter)
	case r.SlowStarts != 1:
		return fmt.Errorf("the command that was cut off started %d times", r.SlowStarts)
	}
	s.tell(`The check that failed now passes, and the command that was cut off ran once.
On your own project: set ANTHROPIC_API_KEY or OPENAI_API_KEY, and harness run "TASK"`)
	return nil
}
