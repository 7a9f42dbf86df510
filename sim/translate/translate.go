// Package translate puts the core's records and views into the words of the
// spec. It copies fields and judges nothing.
package translate

import (
	"cmp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/spec"
)

// Entry translates a record.
func Entry(r *core.Record) spec.Entry {
	return spec.Entry{
		Epoch: r.Epoch, Agent: string(r.Agent), Request: string(r.ID), Call: r.Call,
		Tokens: r.Usage.Input + r.Usage.CacheRead + r.Usage.CacheWrite + r.Usage.Output, Fact: fact(r),
	}
}

func fact(r *core.Record) spec.Fact {
	span := spec.Span{First: r.Growth.Start, Last: r.Growth.End}
	switch r.Kind {
	case core.Opened:
		return spec.Takeover{Tools: r.Profile.Grants, Limits: limits(cmp.Or(r.Limits, core.DefaultLimits()))}
	case core.Configured:
		return limits(r.Limits)
	case core.Spawned:
		parent, _ := r.Agent.Split()
		return spec.Birth{Parent: string(parent), Tools: r.Profile.Grants, Exec: r.Profile.Exec, Snapshot: r.Cut, Task: input(r.Input)}
	case core.Admitted:
		return spec.Admission{Snapshot: r.Cut, Failed: r.Error != ""}
	case core.Accepted:
		return spec.Arrival{Input: input(r.Input)}
	case core.Committed:
		b := r.Batch
		return spec.Publication{Span: span, Results: b.Calls, Through: b.Through, Opens: b.Opens, Witness: b.Nonce, Reset: b.Reset, Job: r.Job}
	case core.Answered:
		return spec.Reply{
			Span: span, Calls: calls(r.Calls), Result: Result(r.Result), Review: r.Hook.Point != "",
			Refused: r.Finish == core.FinishRefusal, Truncated: r.Finish == core.FinishLimit,
		}
	case core.Compacted:
		return spec.Summary{Span: span}
	case core.Started:
		return spec.Launch{}
	case core.Decided:
		o := r.Outcome
		c := spec.Conclusion{Succeeded: o.Kind == core.Succeeded, Unknown: o.Kind == core.Unknown, Seen: Sightings(o.Wait.Seen), Job: r.Job}
		if c.Succeeded {
			c.Output = Body(o.Body)
		}
		return c
	case core.Asked:
		return spec.Question{}
	case core.Approved:
		return spec.Consent{Always: r.Always}
	case core.HookBegan:
		return spec.HookLaunch{Moment: Moment(r.Hook)}
	case core.HookEnded:
		h := r.Hook
		return spec.HookVerdict{
			Moment: Moment(h), Blocked: h.Blocked, Doubts: h.Ask, Allows: h.Allow, Lost: h.Lost,
			Words: Body(h.Body), Output: Body(h.Output), Result: Result(r.Result),
		}
	case core.Ended:
		return spec.Finish{Result: Result(r.Result)}
	case core.Settled:
		return spec.Rest{Result: Result(r.Result)}
	case core.Paused:
		return spec.Pause{ByPerson: r.Pause.Cause == core.ByPerson, ByOutage: r.Pause.Cause == core.ByOutage}
	case core.Resumed:
		return spec.Resume{All: r.Scope == core.All, Auto: r.Scope == core.Outages}
	case core.Stopped:
		return spec.Halt{Verb: string(r.Verb), Nonce: r.Stop.Nonce, Generation: r.Stop.Generation}
	case core.Lifted:
		return spec.Lift{}
	case core.Repeated:
		return spec.Echo{}
	case core.Queued:
		t := r.Transfer
		return spec.Order{N: t.N, Verb: string(t.Order.Op), Child: string(t.Child), Request: string(t.ID), Call: t.Call}
	case core.Transferred:
		return spec.Fulfilment{Succeeded: r.Receipt.Code == core.OK, Words: Body(r.Receipt.Body)}
	case core.Assigned:
		return spec.Chore{Request: string(r.Chore.ID), Reset: r.Chore.Kind == core.Reset}
	case core.Dropped:
		return spec.Abandonment{}
	case core.Adopted:
		return spec.Import{Span: span}
	case core.Charged:
		return nil
	default:
		return spec.Unknown{Kind: string(r.Kind)}
	}
}

func limits(l core.Limits) spec.Limits {
	return spec.Limits{
		Depth: l.MaxDepth, Children: l.MaxAgents, Parallel: l.MaxParallel, Steps: l.MaxSteps, Tokens: l.MaxTokens,
		AskAlways: l.Approve == core.AskAlways, AskOutside: l.Approve == core.AskOutside,
		StartHook: l.StartHook, EndHook: l.EndHook, PromptHook: l.Hooks.Prompt, RestartHook: l.Hooks.Restart,
		BeforeSummaryHook: l.Hooks.PreCompact, AfterSummaryHook: l.Hooks.PostCompact, InterruptHook: l.Hooks.Interrupt, ExitHook: l.Hooks.SessionEnd,
	}
}

func input(in core.Input) spec.Input {
	out := spec.Input{Kind: spec.InputKind(in.Source), Manual: in.Origin == core.Manual, Reset: in.Reset, Body: Body(in.Body)}
	switch in.Source {
	case core.Request:
		out.Kind = spec.Message
	case core.Wake:
		out.Name = in.Name
	default:
	}
	return out
}

func calls(list []core.Call) []spec.Call {
	out := make([]spec.Call, len(list))
	for i, c := range list {
		out[i] = spec.Call{
			N: c.N, Tool: c.Tool, Command: c.Action == core.Run, Reads: c.Action == core.Look,
			Outside: c.Outside, Guarded: c.Before, Reviewed: c.After, ApprovalHook: c.PermissionHook,
			DenyRule: c.Rules.Deny != "", AskRule: c.Rules.Ask != "", AllowRule: c.Rules.Allow, Suggested: c.Rules.Suggested,
			Waits: c.Action == core.WaitChild, Targets: c.Targets, Any: c.Any, Timed: c.Timeout > 0,
		}
		if c.Action == core.ArchiveOne {
			out[i].Targets = []string{c.Target}
		}
	}
	return out
}

// Body names a body by a number, which is 0 for none.
func Body(r core.Ref) int64 { return r.Offset + r.Length }

// Result translates the end of a turn.
func Result(r core.Result) spec.Result {
	return spec.Result{Turn: r.Turn, Outcome: string(r.Outcome), Text: Body(r.Text)}
}

// Moment says which hook it is.
func Moment(h core.Hook) spec.Moment {
	return spec.Moment{Point: string(h.Point), Row: h.Row, Call: h.Call, Input: h.Input, Source: string(h.Source)}
}

// Sightings translates what a wait saw.
func Sightings(seen []core.Sighting) []spec.Sighting {
	var out []spec.Sighting
	for _, s := range seen {
		one := spec.Sighting{Agent: string(s.Agent), Settled: s.Settled, Paused: s.State == core.StatusPaused}
		for _, c := range s.Results {
			one.Results = append(one.Results, Result(c.Result))
		}
		out = append(out, one)
	}
	return out
}

// Status translates a view.
func Status(v *core.View) spec.Status {
	s := spec.Status{Settled: v.Settled, Keeps: v.Stop.Retained, Unread: v.Inputs - v.Delivered, Frontier: v.Frontier, Last: Result(v.Last)}
	if v.State == core.StatusCancelled || v.State == core.StatusArchived {
		s.End = string(v.State)
	}
	switch v.Stop.Phase {
	case core.Stopping:
		s.Phase = spec.Draining
	case core.StopSettled:
		s.Phase = spec.Drained
	}
	return s
}
