package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/hook"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/tool/filetool"
)

// hook runs the user's commands for one hook point, in the agent's sandbox.
func (d *desk) hook(ctx context.Context, e core.Effect) (core.Event, error) {
	t, err := d.seatAt(e.Seat)
	if err != nil {
		return nil, err
	}
	defer t.Unlock()
	hooked := core.Hooked{Op: e.Op}
	event, err := d.describeHookEvent(t, e)
	if errors.Is(err, errNoResult) || err == nil && !hook.HasMatch(d.owner.setup.current().Hooks, event) {
		return hooked, nil
	} else if err != nil {
		return nil, err
	}
	d.announce("hook", string(event.Point))
	v := d.runHooks(ctx, t, event)
	if ctx.Err() != nil {
		return core.Withdrawn{Op: e.Op}, nil
	}
	if event.Point == core.UserPromptSubmit && d.id != core.Root {
		d.releaseHelper() // its turn may wait long for a permit
	}
	for _, note := range v.Notes {
		d.owner.note(d.id, "%s", note)
	}
	hooked.Blocked, hooked.Ask, hooked.Allow, hooked.Halt = v.Blocked, v.Ask, v.Allow, v.Halt
	if v.Output != "" && e.Errand != nil {
		// The saved copy of a long output still holds what the hook has replaced.
		_ = os.Remove(filepath.Join(d.owner.config.Run.Helper(d.id), narrate.OutputFile(e.Errand.Job)))
		if hooked.Output, err = d.owner.stage(v.Output); err != nil {
			return nil, err
		}
	}
	hooked.Body, err = d.owner.stage(strings.Join(v.Words, "\n\n"))
	return hooked, err
}

// errNoResult marks a PostToolUse hook that an earlier release queued for a result that is already published.
var errNoResult = errors.New("the call's result is already published")

// describeHookEvent returns the event that the hooks of the effect e receive.
func (d *desk) describeHookEvent(t *talk, e core.Effect) (event hook.Event, err error) {
	run, h := d.owner.config.Run, e.Hook
	event = hook.Event{
		Point: h.Point, Source: h.Source, Run: run.ID, Agent: d.id, Model: cmp.Or(e.Seat.Model, d.owner.setup.current().Model),
		Home: d.owner.setup.getenv("HOME"), Transcript: filepath.Join(run.Agent(d.id), "history.jsonl"), Again: h.Again,
	}
	switch h.Point {
	case core.UserPromptSubmit:
		prompt, err := d.owner.journal.Read(h.Prompt)
		event.Text = prompt.Text
		return event, err
	case core.PreToolUse, core.PermissionRequest:
		event.Call, err = t.call(h.Row, h.Call)
	case core.PostToolUse:
		if e.Errand == nil {
			return event, errNoResult
		}
		if event.Call, err = t.call(h.Row, h.Call); err != nil {
			return event, err
		}
		call := e.Errand.Call
		call.Outcome.Withheld = false
		result, err := narrate.Outcome(d.owner.journal.Read, event.Call.ID, call)
		event.Text = result.Text
		return event, err
	case core.PostCompact:
		summary, _ := t.row(e.Seat.Start + 1) // it follows the setup row
		event.Text = summary.Text
	case core.TurnEnd:
		reply, _ := t.row(h.Row)
		event.Text = reply.Text
	case core.SessionStart, core.PreCompact, core.Interrupt, core.SessionEnd:
	}
	return event, err
}

// stageResult reports r, the result of a call that succeeded, without writing it
// to the history, since the call's PostToolUse hook may replace it.
func (d *desk) stageResult(e core.Effect, r ran) (core.Event, error) {
	body, err := d.owner.journal.Stage(journal.Body{Text: d.owner.redactText(r.text), Images: r.images})
	staged := core.Staged{Op: e.Op, Body: body}
	if err != nil || r.wake == nil {
		return staged, err
	}
	staged.Job = e.Errand.Job
	d.owner.post(staged) // before the job's wake-up
	go d.relay(staged.Job, r.wake)
	return nil, nil
}

// runHooks runs hooks, and takes their edits to a file that the agent knew as
// the agent's own: otherwise a formatter would get its next write refused.
func (d *desk) runHooks(ctx context.Context, t *talk, event hook.Event) hook.Verdict {
	h, done, err := d.useHelper(ctx, false)
	if err != nil {
		return hook.FailClosed(event.Point, err)
	}
	defer done()
	var paths []string
	if event.Point == core.TurnEnd {
		paths = slices.Sorted(maps.Keys(t.known.Versions))
	} else if file := event.File(); file != "" && len(t.known.Versions) > 0 {
		paths = []string{file}
	}
	var known []filetool.Response
	for _, path := range paths {
		if seen := glance(ctx, h, path); seen.Version != "" && seen.Version == t.known.Versions[seen.Path] {
			known = append(known, seen)
		}
	}
	v := hook.Run(ctx, h, d.owner.setup.current().Hooks, event)
	for _, before := range known {
		if after := glance(ctx, h, before.Path); after.Version != "" && after.Version != before.Version {
			t.known.Versions[before.Path] = after.Version
			if event.Point == core.PostToolUse || len(v.Words) > 0 {
				v.Words = append(v.Words, fmt.Sprintf("It changed %s. Read that again before you quote from it in an edit.", before.Path))
			}
		}
	}
	return v
}

// glance returns a file's version as it stands, or none if it cannot be read.
func glance(ctx context.Context, h *sandbox.Helper, path string) filetool.Response {
	resp, _ := h.File(ctx, filetool.Request{Op: filetool.Read, Path: path, Limit: 1})
	return resp
}
