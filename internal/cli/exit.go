package cli

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitStopped
	exitPaused
	exitConflict
	exitTimeout

	exitSignal = 128 // plus the signal's number
)

// exitError ends the program with a status. Its text may be empty.
type exitError struct {
	status int
	text   string
}

func (e *exitError) Error() string { return e.text }

func exit(status int, format string, args ...any) error {
	return &exitError{status, fmt.Sprintf(format, args...)}
}

func usage(format string, args ...any) error { return exit(exitUsage, format, args...) }

func statusOf(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, settings.ErrInvalid):
		return exitUsage
	default:
		return exitFailed
	}
}

// report prints a failure and returns the exit status.
func (p *program) report(err error) int {
	status := statusOf(err)
	switch {
	case err == nil || err.Error() == "":
	case status == exitUsage:
		note("%v", err)
	case errors.Is(err, errNoRun):
		note("%s", strings.TrimSuffix(p.aim(err.Error())+"; "+formatAttachHint(), "; "))
	default:
		note("%s", p.aim(err.Error()))
	}
	return status
}

// outputFailed words a failed write to stdout. A reader that has left is told nothing.
func outputFailed(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return &exitError{status: exitSignal + int(syscall.SIGPIPE)}
	default:
		return fmt.Errorf("cannot write the output: %w", err)
	}
}

// refusal is [wire.Response.Err], with the exit status for it.
func refusal(resp wire.Response) error {
	switch err := resp.Err(); resp.Code {
	case core.Cut:
		return exit(exitStopped, "%v", err)
	case wire.Stalled:
		return exit(exitPaused, "%v", err)
	case core.Conflict:
		return exit(exitConflict, "%v", err)
	default:
		return err
	}
}

// outcome says how the agents that were waited for stand, or is nil if all went
// well. A Stop outweighs a pause, and a pause a failure. The views, which may
// be absent, tell a pause from a disk error.
func outcome(seen []wire.Sighting, views []core.View) error {
	for _, judge := range []func(wire.Sighting) error{
		stopped,
		func(s wire.Sighting) error { return paused(s, views) },
		failed,
	} {
		for _, s := range seen {
			if err := judge(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func stopped(s wire.Sighting) error {
	switch {
	case s.State == core.StatusInterrupted:
		return exit(exitStopped, "%s is stopped; go on with: %s", s.Agent, resumeLine(s.Agent))
	case s.State != core.StatusCancelled && s.State != core.StatusArchived:
		return nil
	case s.Reason != "":
		return exit(exitStopped, "%s is %s: %s", s.Agent, s.State, s.Reason)
	default:
		return exit(exitStopped, "%s is %s", s.Agent, s.State)
	}
}

func paused(s wire.Sighting, views []core.View) error {
	var first *core.View
	for i, v := range views {
		switch {
		case v.State != core.StatusPaused || v.Settled || !v.Agent.Under(s.Agent):
		case v.Cause == core.ByFault:
			return exit(exitFailed, "%s cannot go on: %s; check the run with: harness history verify, and when it is mended: harness resume", v.Agent, v.Reason)
		case first == nil:
			first = &views[i]
		}
	}
	switch {
	case first != nil && first.Cause == core.ByApproval:
		return exit(exitPaused, "paused: %s", first.Reason)
	case first != nil && first.Cause != core.ByLimit && first.Cause != core.ByContext:
		return exit(exitPaused, "%s is paused: %s; go on with: %s", first.Agent, first.Reason, resumeLine(topPaused(first.Agent, views)))
	case first != nil:
		return exit(exitPaused, "%s is paused: %s", first.Agent, first.Reason)
	case s.State == core.StatusPaused && !s.Settled:
		return exit(exitPaused, "%s is paused: %s", s.Agent, s.Reason)
	default:
		return nil
	}
}

// topPaused returns the highest paused agent above id, since a pause covers a subtree.
func topPaused(id core.AgentID, views []core.View) core.AgentID {
	for _, v := range views {
		if v.State == core.StatusPaused && v.Cause != core.ByApproval && id.Under(v.Agent) {
			return v.Agent
		}
	}
	return id
}

func failed(s wire.Sighting) error {
	switch {
	case !s.Settled && s.Reason != "":
		return exit(exitFailed, "%s has not finished: %s", s.Agent, s.Reason)
	case !s.Settled:
		return exit(exitFailed, "%s has not finished; go on with: harness resume", s.Agent)
	case s.Result == nil || s.Result.Outcome == core.TurnAnswered:
		return nil
	case s.Result.Outcome == core.TurnCancelled:
		return exit(exitStopped, "the last turn of %s was cancelled", s.Agent)
	default:
		return exit(exitFailed, "%s failed: %s", s.Agent, s.Result.Error)
	}
}

func resumeLine(id core.AgentID) string {
	if id == core.Root {
		return "harness resume"
	}
	return "harness resume " + string(id)
}
