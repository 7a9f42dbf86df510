package owner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/redact/discovery"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

// patchChunkBytes is the largest Data of one update.
const patchChunkBytes = 64 << 10

// diff sends a client an agent's patch, and its summary as the response's text.
// The patch is complete before the first update, so that a client that does not
// read holds no workspace lock and no helper, and does not delay [Owner.exit].
func (o *Owner) diff(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	o.do(func() { o.activeDiffs++ })
	defer o.do(func() { o.activeDiffs-- })
	var patch bytes.Buffer
	resp, err := o.bufferDiff(ctx, req.Agent, req.Redact, &patch)
	if err != nil || resp.Code != core.OK {
		return resp, err
	}
	data := patch.Bytes()
	if req.Redact {
		data = []byte(o.scanSecrets(resp.Agent, discovery.Full).Redact(patch.String()))
	}
	for chunk := range slices.Chunk(data, patchChunkBytes) {
		update(wire.Update{Data: chunk})
	}
	return resp, nil
}

// bufferDiff writes agent's patch to patch. If the owner begins to exit first it
// fails with [ErrGone], and the client asks the next owner.
func (o *Owner) bufferDiff(ctx context.Context, agent core.AgentID, forModel bool, patch *bytes.Buffer) (wire.Response, error) {
	d, done, err := o.visit(ctx, agent, func() {})
	if err != nil {
		return wire.Response{}, err
	}
	defer done()
	if d == nil {
		return wire.Response{Code: core.NotFound, Text: fmt.Sprintf("there is no agent %.200q in this run", agent)}, nil
	}
	defer o.giveBack(d.id)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.ctx, cancel)()
	report, err := o.diffUninterrupted(ctx, d.id, forModel, func() io.Writer {
		patch.Reset()
		return patch
	})
	switch {
	case o.ctx.Err() != nil:
		return wire.Response{}, ErrGone
	case err != nil:
		return failure(err), nil
	}
	return wire.Response{Code: core.OK, Agent: d.id, Text: report.String()}, nil
}

// diffUninterrupted writes agent's patch to the empty writer that newWriter
// returns for each attempt. A drain does not wait for a diff, and closes the helper
// whose git and mount the diff uses, so an attempt that overlapped one is repeated.
// With forModel, the patch lacks the files that a Read rule denies.
func (o *Owner) diffUninterrupted(ctx context.Context, agent core.AgentID, forModel bool, newWriter func() io.Writer) (workspace.Report, error) {
	var omit func(string) bool
	if forModel {
		omit = o.getReadDenialFilter(agent)
	}
	for {
		revokedBefore := o.revokedHelpers.Load()
		report, err := o.workspaces().DiffExcept(ctx, string(agent), newWriter(), omit)
		if o.revokedHelpers.Load() == revokedBefore {
			return report, err
		}
		if ctx.Err() != nil {
			return workspace.Report{}, context.Cause(ctx)
		}
	}
}

// diffTool gives a model the head and tail of a child's patch, and a path to more.
func (d *desk) diffTool(ctx context.Context, name, job string) ran {
	child := d.child(name)
	if child == nil {
		return refusal("you have no child %.64q; list them with: fs ls .volumes/agents", name)
	}
	defer d.owner.giveBack(child.id)
	saved := filepath.Join(d.owner.config.Run.Helper(d.id), narrate.OutputFile(job))
	_ = os.MkdirAll(filepath.Dir(saved), 0o700) // the output says so if it cannot be saved
	var patch *capture.Buffer
	secrets := d.owner.scanSecrets(child.id, discovery.Full)
	report, err := d.owner.diffUninterrupted(ctx, child.id, true, func() io.Writer {
		if patch != nil {
			_ = patch.Close()
			_ = os.Remove(saved) // it exists only if the attempt wrote much
		}
		patch = capture.New(2*sandbox.DefaultKeep, saved)
		patch.Redact(func([]byte) *redact.Set { return secrets })
		return patch
	})
	defer patch.Close()
	if err != nil {
		return refusal("%v", err)
	}
	return ran{text: report.String() + "\n" + narrate.Output(job, patch.Output())}
}
