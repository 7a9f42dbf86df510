package owner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/hook"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool"
)

// understand describes a reply's calls to the core, and stages the text of
// those that the core carries out itself.
func (d *desk) understand(calls []history.Call) ([]core.Call, error) {
	list := make([]core.Call, len(calls))
	for i, call := range calls {
		c := &list[i]
		c.Tool, c.Action = storable(fmt.Sprintf("%.128s", call.Tool)), core.InvalidCall
		if call.Broken != "" {
			c.Problem = storable("not run: " + call.Broken)
			continue
		}
		hasHook := func(point core.HookPoint) bool {
			return hook.HasMatch(d.owner.setup.current().Hooks, hook.Event{Point: point, Agent: d.id, Call: call})
		}
		c.Before, c.PermissionHook, c.After = hasHook(core.PreToolUse), hasHook(core.PermissionRequest), hasHook(core.PostToolUse)
		if _, served := d.owner.setup.serverTool(call.Tool); served {
			c.Action, c.Rules = core.Run, d.matchRules(call, false)
			continue
		}
		args, err := tool.Parse(call.Tool, call.Arguments)
		if err != nil {
			c.Problem = storable(err.Error())
			continue
		}
		if err := d.describe(c, args); errors.Is(err, settings.ErrInvalid) {
			c.Action, c.Problem = core.InvalidCall, storable(err.Error())
		} else if err != nil {
			return nil, err
		}
		c.Rules = d.matchRules(call, c.Outside)
	}
	return list, nil
}

func (d *desk) describe(c *core.Call, args tool.Args) (err error) {
	switch a := args.(type) {
	case tool.BashArgs:
		c.Action, c.Outside = core.Run, a.Outside
	case tool.ReadArgs:
		c.Action = core.Look
	case tool.FSCommand:
		c.Action = core.Look
		if a.Verb.Changes() {
			c.Action, c.Target = core.MoveFiles, a.Agent
			c.Order = core.Order{Op: core.TransferOp(a.Verb), Markers: a.Markers, Paths: a.Paths}
		}
	case tool.SpawnArgs:
		c.Action, c.Brief = core.SpawnChild, core.Brief{Name: a.Name, Grants: a.Grants, Narrowed: a.Grants != nil}
		if c.Brief.Model, err = d.childModel(a.Model); err == nil {
			c.Brief.Task, err = d.owner.stage(a.Task)
		}
	case tool.SendArgs:
		c.Action, c.Target = core.SendChild, a.Agent
		c.Body, err = d.owner.stage(a.Message)
	case tool.WaitArgs:
		c.Action, c.Targets, c.Any, c.Timeout = core.WaitChild, a.Agents, a.Any, millis(a.Timeout)
	case tool.ArchiveArgs:
		c.Action, c.Target = core.ArchiveOne, a.Agent
	default:
		c.Action = core.Run
	}
	return err
}

// childModel checks a model that an agent names.
func (d *desk) childModel(name string) (string, error) {
	if err := checkAutoModel(name); err != nil || name == "" {
		return "", err
	}
	return d.owner.setup.modelName(name)
}

// checkAutoModel refuses a script that no person chose: we would read that file
// outside the sandbox.
func checkAutoModel(name string) error {
	if strings.HasPrefix(name, string(provider.Scripted)+"/") {
		return settings.Invalid("only a person can choose a scripted model; leave model out to use your own")
	}
	return nil
}
