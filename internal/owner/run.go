package owner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/wire"
)

// errNotStarted says that a kill came before a call had done anything.
var errNotStarted = errors.New("the call was not started")

// ran is the result of a call that the shell carries out.
type ran struct {
	text    string
	images  []history.Image
	failed  bool
	wake    <-chan sandbox.Wake
	written []string         // by a file tool
	digest  filetool.Version // of the file that it wrote
}

func refusal(format string, args ...any) ran {
	return ran{text: storable(fmt.Sprintf(format, args...)), failed: true}
}

// run carries out one call, and stores its result.
func (d *desk) run(ctx context.Context, e core.Effect) (core.Event, error) {
	if e.Errand.Call.Action == core.Execute {
		return d.execute(ctx, e)
	}
	t, err := d.seatAt(e.Seat)
	if err != nil {
		return nil, err
	}
	defer t.Unlock()
	call, err := t.call(e.Seat.CallRow, e.Errand.Call.N)
	if err != nil {
		return nil, err
	}
	r, err := d.dispatch(ctx, t, call, e.Errand)
	if errors.Is(err, errNotStarted) {
		return core.Withdrawn{Op: e.Op}, nil
	} else if err != nil {
		return nil, err
	}
	if e.Errand.Call.After && !r.failed {
		return d.stageResult(e, r)
	}
	wrote := core.Wrote{Op: e.Op}
	wrote.Growth, err = d.write(t, e.Seat, history.Row{Kind: history.Result, CallID: call.ID, Text: d.owner.redactText(r.text), Images: r.images, Failed: r.failed})
	if err != nil || r.wake == nil {
		return wrote, err
	}
	// The core must hear of the job before it hears the wake-up.
	wrote.Job = e.Errand.Job
	d.owner.post(wrote)
	go d.relay(wrote.Job, r.wake)
	return nil, nil
}

func (d *desk) dispatch(ctx context.Context, t *talk, call history.Call, errand *core.Errand) (ran, error) {
	job := errand.Job
	if ctx.Err() != nil {
		return ran{}, errNotStarted
	}
	if text := d.recheckRules(call, errand.Call); text != "" {
		return refusal("%s", text), nil
	}
	if served, ok := d.owner.setup.serverTool(call.Tool); ok {
		return d.trackCall(ctx, nil, func() (ran, error) { return d.callServer(ctx, served, call, job) })
	}
	args, err := tool.Parse(call.Tool, call.Arguments)
	if err != nil {
		return refusal("%v", err), nil
	}
	return d.trackCall(ctx, args, func() (ran, error) { return d.runTool(ctx, t, call.Tool, args, job) })
}

func (d *desk) runTool(ctx context.Context, t *talk, name string, args tool.Args, job string) (ran, error) {
	if req, isFile := tool.FileRequest(args); isFile {
		d.announce(string(req.Op), req.Path)
		return d.fileTool(ctx, t, req)
	}
	switch a := args.(type) {
	case tool.BashArgs:
		d.announce(tool.Bash, a.Command)
		if err := d.owner.checkPlaceholders(a.Command); err != nil {
			return refusal("not run: %v", err), nil
		}
		if a.Outside {
			return d.outside(ctx, a, job)
		}
		return d.bash(ctx, a, job)
	case tool.FSCommand:
		d.announce(tool.FS, a.String())
		return d.diffTool(ctx, a.Agent, job), nil
	default:
		return refusal("%s cannot be run", name), nil
	}
}

func (d *desk) announce(verb, subject string) {
	d.owner.broadcast(wire.Update{Agent: d.id, Action: fmt.Sprintf("%s %.500s", verb, d.owner.redactText(subject))})
}

// inHelper runs a call in the agent's helper. One that cannot start is the call's result.
func (d *desk) inHelper(ctx context.Context, call func(*sandbox.Helper) (ran, error)) (ran, error) {
	h, done, err := d.useHelper(ctx, false)
	switch {
	case err != nil && ctx.Err() != nil:
		return ran{}, errNotStarted
	case err != nil:
		return refusal("not run: your sandbox could not be started: %v", err), nil
	}
	defer done()
	return call(h)
}

func (d *desk) bash(ctx context.Context, a tool.BashArgs, job string) (ran, error) {
	return d.inHelper(ctx, func(h *sandbox.Helper) (ran, error) {
		r, err := h.Run(ctx, sandbox.Command{
			Script: a.Command, Timeout: a.Timeout, Background: a.Background, WakeOn: a.WakeOn, OutputFile: narrate.OutputFile(job),
		})
		switch {
		case !r.Started && ctx.Err() != nil:
			return ran{}, errNotStarted
		case err != nil && !r.Started:
			return refusal("not run: %v", err), nil
		case err != nil:
			return ran{}, err
		case a.Background:
			return ran{text: narrate.Background(job, a.WakeOn), wake: r.Wake}, nil
		default:
			return ran{text: narrate.Command(job, r), failed: !r.OK()}, nil
		}
	})
}

func (d *desk) relay(job string, wake <-chan sandbox.Wake) {
	w := <-wake
	if body, err := d.owner.stage(narrate.Wake(job, w)); err == nil {
		d.owner.post(core.Woke{Agent: d.id, Job: job, Body: body})
	}
}

func (d *desk) fileTool(ctx context.Context, t *talk, req filetool.Request) (ran, error) {
	req.Project, req.Known = d.owner.config.Run.Project.Path, t.known.For(req.Op)
	req.Secrets = d.owner.scanFileSecrets(d.id, req.Path)
	if name, served := d.volumePath(req); served && !req.Op.Changes() {
		return fileResult(d.viewVolume(name, req)), nil
	}
	d.skipDeniedInstructions(&req)
	return d.inHelper(ctx, func(h *sandbox.Helper) (ran, error) {
		resp, err := h.File(ctx, req)
		t.known.Learn(resp)
		return fileResult(resp), err
	})
}

func fileResult(resp filetool.Response) ran {
	return ran{text: resp.Text, images: resp.Images, failed: resp.Failed, written: resp.Written, digest: resp.Version}
}

// maxExecText is how much of an exec child's output its result holds.
const maxExecText = 1 << 20

// execute runs an exec child's one command.
func (d *desk) execute(ctx context.Context, e core.Effect) (core.Event, error) {
	command, err := d.owner.journal.Read(e.Errand.Call.Body)
	if err != nil {
		return core.Exited{Op: e.Op, Error: storable("not run: " + err.Error())}, nil
	}
	d.announce("exec", command.Text)
	var r sandbox.Result
	failed, err := d.inHelper(ctx, func(h *sandbox.Helper) (ran, error) {
		r, err = h.Run(ctx, sandbox.Command{Script: command.Text, SplitStdout: true, Keep: maxExecText, OutputFile: narrate.OutputFile("exec")})
		if err != nil && !r.Started {
			return refusal("not run: %v", err), nil
		}
		return ran{}, err
	})
	switch {
	case !r.Started && ctx.Err() != nil:
		return core.Withdrawn{Op: e.Op}, nil
	case err != nil:
		return nil, err
	}
	exited := core.Exited{Op: e.Op, Error: failed.text}
	if r.Started && !r.OK() {
		stderr := strings.TrimSpace(r.Output.Text())
		exited.Error = storable(strings.TrimSpace(narrate.Ending(r.Exit) + "\n" + stderr[max(0, len(stderr)-1500):] + "\n" + r.Hint))
	}
	exited.Text, err = d.owner.stage(r.Stdout.Text())
	return exited, err
}
