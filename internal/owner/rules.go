package owner

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/permission"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/wire"
)

// getPolicy returns the run's permission rules, parsed.
func (o *Owner) getPolicy() *permission.Policy {
	s := &o.setup
	s.mu.Lock()
	defer s.mu.Unlock()
	// Rules are only ever appended, so their count identifies them.
	if rules := s.terms.settings.Permissions; s.policy == nil || s.policyRuleCount != len(rules) {
		s.policy, s.policyRuleCount = permission.NewPolicy(rules, o.config.Run.Project.Path, s.getenv("HOME")), len(rules)
	}
	return s.policy
}

// getRuleWorkspace returns the files that agent's path rules are resolved in.
// If a child's fork cannot be read, that is the project.
func (o *Owner) getRuleWorkspace(agent core.AgentID) permission.Workspace {
	var workspace permission.Workspace
	if agent == core.Root {
		return workspace
	}
	if files, err := o.workspaces().Files(string(agent)); err == nil {
		workspace.Files = files
	}
	if place, err := o.workspaces().Place(string(agent)); err == nil {
		workspace.Directory = place.Dir
	}
	return workspace
}

// matchRules returns the rules that match call. leavesSandbox says whether it asks to.
func (d *desk) matchRules(call history.Call, leavesSandbox bool) core.RuleMatches {
	policy, mayAsk := d.owner.getPolicy(), leavesSandbox || d.owner.setup.pinned().Limits.Approve == core.AskAlways
	if policy.IsEmpty() && !mayAsk {
		return core.RuleMatches{}
	}
	matches := policy.Match(d.owner.getRuleWorkspace(d.id), call.Tool, call.Arguments)
	if !mayAsk || d.owner.redactText(matches.Suggested) != matches.Suggested {
		matches.Suggested = ""
	}
	return matches
}

// recheckRules returns why call must not run although the core has let it, or "".
// An earlier call of its reply may have changed a symbolic link in one of its
// paths since decided was matched.
func (d *desk) recheckRules(call history.Call, decided core.Call) string {
	if !d.owner.getPolicy().HasPathRules() {
		return ""
	}
	switch current := d.matchRules(call, decided.Outside); {
	case current.Deny != "":
		return core.FormatDenial(current.Deny)
	case !decided.Approved && (current.Ask != "" || decided.Rules.Allow && !current.Allow):
		return "not run: a path in this call now resolves to a file that other permission rules apply to; make the call again"
	default:
		return ""
	}
}

// listDeniedPaths returns the paths that agent's sandbox must deny now.
func (o *Owner) listDeniedPaths(agent core.AgentID) permission.DeniedPaths {
	if policy := o.getPolicy(); policy.DeniesPaths() {
		return policy.ListDeniedPaths(o.getRuleWorkspace(agent))
	}
	return permission.DeniedPaths{}
}

// dropHelperIfDeniedPathsChanged closes a helper without processes if a deny rule
// now matches other paths than when it started. The caller holds hand.starting.
func (d *desk) dropHelperIfDeniedPathsChanged() {
	if !d.owner.getPolicy().DeniesPaths() || !d.idle() {
		return
	}
	current := d.owner.listDeniedPaths(d.id)
	if stale := d.takeHelper(func(h *hand) bool { return unused(h) && !reflect.DeepEqual(h.denied, current) }); stale != nil {
		_ = stale.Close(context.Background()) // the next start asks for the proof
	}
}

// filterFiles returns files, the workspace of agent, without the content that a Read rule denies.
func (o *Owner) filterFiles(agent core.AgentID, files fs.FS) fs.FS {
	if policy := o.getPolicy(); policy.DeniesPaths() {
		return policy.FilterFiles(o.getRuleWorkspace(agent), files)
	}
	return files
}

// getReadDenialFilter returns a function that reports whether a Read rule denies
// a path of agent's workspace, or nil if no rule denies a path.
func (o *Owner) getReadDenialFilter(agent core.AgentID) func(name string) bool {
	policy := o.getPolicy()
	if !policy.DeniesPaths() {
		return nil
	}
	workspace := o.getRuleWorkspace(agent)
	return func(name string) bool { return policy.FindReadDenial(workspace, name) != nil }
}

// skipDeniedInstructions marks as already delivered the instruction files that
// req would load and that a Read rule denies, directly or through a link.
func (d *desk) skipDeniedInstructions(req *filetool.Request) {
	isDenied := d.owner.getReadDenialFilter(d.id)
	if isDenied == nil {
		return
	}
	name, _ := d.owner.getPolicy().ResolveInProject(d.owner.getRuleWorkspace(d.id), req.Path)
	for ; name != "" && name != "."; name = path.Dir(name) {
		for _, base := range []string{"AGENTS.md", "CLAUDE.md"} {
			if file := path.Join(name, base); isDenied(file) {
				req.Known.Instructions = append(req.Known.Instructions, file)
			}
		}
	}
}

// listVisibleTools returns grants without the tools that a deny rule removes altogether.
func (o *Owner) listVisibleTools(grants []string) []string {
	return slices.DeleteFunc(slices.Clone(grants), o.getPolicy().DeniesTool)
}

// checkTransferRules returns why a deny rule forbids t, if a model has asked for it, or "".
func (d *desk) checkTransferRules(ctx context.Context, t core.Transfer) string {
	if t.Call == 0 || t.Order.Op != core.Merge && t.Order.Op != core.Checkout {
		return ""
	}
	return d.owner.checkMergeRules(ctx, t.Child, t.Order.Paths)
}

// checkRequestRules is [desk.checkTransferRules] for a merge that an MCP client's model asks for.
func (o *Owner) checkRequestRules(ctx context.Context, req wire.Request) string {
	if !req.Auto || req.Order.Op != core.Merge || !o.getPolicy().DeniesPaths() {
		return ""
	}
	d, done, err := o.visit(ctx, req.Agent, func() {})
	if err != nil {
		return ""
	}
	defer done()
	if d == nil || d.id == core.Root {
		return "" // the core refuses it
	}
	defer o.giveBack(d.id)
	return o.checkMergeRules(ctx, d.id, nil)
}

// checkMergeRules returns why a deny rule forbids taking child's changes to the
// paths at or below selected, or to all if selected is empty. Otherwise it returns "".
func (o *Owner) checkMergeRules(ctx context.Context, child core.AgentID, selected []string) string {
	policy := o.getPolicy()
	if !policy.DeniesPaths() {
		return ""
	}
	report, err := o.workspaces().Diff(ctx, string(child), nil)
	if err != nil {
		return fmt.Sprintf("Nothing was changed: the changes of %s cannot be checked against the user's permission rules: %v", child, err)
	}
	changed := slices.Concat(report.Added, report.Modified, report.Deleted)
	if len(selected) > 0 {
		changed = append(changed, report.Ignored...)
	}
	parent, _ := child.Split()
	workspace := o.getRuleWorkspace(parent)
	for _, name := range changed {
		isSelected := func(top string) bool { return permission.IsAtOrBelow(path.Clean("/"+top), "/"+string(name)) }
		if len(selected) > 0 && !slices.ContainsFunc(selected, isSelected) {
			continue
		}
		if rule := policy.FindWriteDenial(workspace, string(name)); rule != nil {
			return fmt.Sprintf("Nothing was changed: %s has changed %q, which the user's permission rule %s denies. Have it revert that, or leave the merge to the user.",
				child, name, rule.Text)
		}
	}
	return ""
}

// saveSuggestedRules saves the rules that an "always" answer in req adds for the
// project's later runs, and returns req with those rules for this run. It runs on the loop.
func (o *Owner) saveSuggestedRules(req wire.Request) (wire.Request, error) {
	approvals := o.driver.State.Approvals
	index := slices.IndexFunc(approvals, func(a core.Approval) bool { return a.N == req.Approval && a.Suggested != "" })
	if req.Op != wire.Verdict || !req.Allow || !req.Always || index < 0 {
		return req, nil
	}
	project, suggested := o.config.Run.Project, approvals[index].Suggested
	if err := settings.SaveRules(project, suggested); err != nil {
		return req, fmt.Errorf("save the allow rule: %w", err)
	}
	req.Settings.Permissions = slices.Concat(req.Settings.Permissions, settings.ParseSavedRules(project, suggested))
	return req, nil
}

// noteUnenforcedDenials warns if the run denies paths and has no sandbox to enforce that.
func (o *Owner) noteUnenforcedDenials() {
	if !o.getPolicy().DeniesPaths() {
		return
	}
	if confined, err := o.confined(); err == nil && !confined {
		o.note("", "%s", permission.NoSandboxWarning)
	}
}
