package owner

import (
	"context"
	"path/filepath"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/workspace"
)

// recoverProject keeps the root from seeing a merge that any run has left half applied.
func (d *desk) recoverProject(ctx context.Context) error {
	if d.id != core.Root {
		return nil
	}
	return d.owner.workspaces().RecoverProject(ctx)
}

// beginTool tells undo that the agent, if it is the root, is about to change
// the project. target is the one file that it will write, if that is known.
func (d *desk) beginTool(ctx context.Context, target string) (end func(workspace.ToolResult), err error) {
	if d.id != core.Root {
		return func(workspace.ToolResult) {}, nil
	}
	return d.owner.workspaces().BeginTool(ctx, target)
}

// trackCall carries out run, a call with the given arguments, so that undo
// knows what it changed. args is nil for a tool of an MCP server.
func (d *desk) trackCall(ctx context.Context, args tool.Args, run func() (ran, error)) (ran, error) {
	req, isFile := tool.FileRequest(args)
	if _, isQuery := args.(tool.FSCommand); isQuery || isFile && !req.Op.Changes() {
		if err := d.recoverProject(ctx); err != nil {
			return notRun(ctx, err)
		}
		return run()
	}
	end, err := d.beginTool(ctx, d.getTarget(req))
	if err != nil {
		return notRun(ctx, err)
	}
	r, err := run()
	if bash, isBash := args.(tool.BashArgs); isBash && bash.Background && d.id == core.Root {
		d.owner.workspaces().SetBackground(true)
	}
	// A file tool whose helper was lost has not said what it wrote.
	end(workspace.ToolResult{IsCommand: !isFile || err != nil, Written: r.written, Digest: string(r.digest)})
	return r, err
}

// getTarget returns the path of req in the workspace, as far as that is plain without following links.
func (d *desk) getTarget(req filetool.Request) string {
	if rel, err := filepath.Rel(d.owner.config.Run.Project.Path, req.Path); err == nil {
		return rel
	} else if req.Path == "" {
		return ""
	}
	return filepath.Clean(req.Path)
}

// trackHook is d.hook, with what the root's hooks change counted as the root's work.
func (d *desk) trackHook(ctx context.Context, e core.Effect) (core.Event, error) {
	end, err := d.beginTool(ctx, "")
	if err != nil && ctx.Err() != nil {
		return core.Withdrawn{Op: e.Op}, nil
	} else if err != nil {
		return nil, err
	}
	defer end(workspace.ToolResult{IsCommand: true})
	return d.hook(ctx, e)
}

func toStrings(paths []workspace.Path) (names []string) {
	for _, path := range paths {
		names = append(names, string(path))
	}
	return names
}
