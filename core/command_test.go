package core_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness/core"
)

// command is a verb, its words, and its options, which are written -NAME or -NAME=VALUE.
type command struct {
	text, verb string
	words      []string
	options    map[string]string
}

func parse(text string) command {
	fields := strings.Fields(text)
	c := command{text: text, verb: fields[0], options: map[string]string{}}
	for _, field := range fields[1:] {
		if name, value, _ := strings.Cut(field, "="); name[0] == '-' {
			c.options[name[1:]] = value
		} else {
			c.words = append(c.words, field)
		}
	}
	return c
}

func (c command) word(i int) string      { return append(c.words, "", "")[i] }
func (c command) agent() core.AgentID    { return core.AgentID(c.word(0)) }
func (c command) has(option string) bool { _, ok := c.options[option]; return ok }

func (c command) number(option string) int64 {
	n, _ := strconv.ParseInt(c.options[option], 10, 64)
	return n
}

func (c command) origin() core.Origin {
	if c.has("auto") {
		return core.Auto
	}
	return core.Manual
}

// body returns a reference that no other line has, unless the body is to be empty.
func (w *world) body(c command) core.Ref {
	if c.has("empty") {
		return core.Ref{}
	}
	return core.Ref{Offset: int64(w.line), Length: cmp.Or(c.number("size"), 10)}
}

func (w *world) brief(c command, name string) core.Brief {
	grants := strings.FieldsFunc(c.options["grants"], func(r rune) bool { return r == ',' })
	return core.Brief{Name: name, Task: w.body(c), Grants: grants, Narrowed: c.has("grants"), Exec: c.has("exec")}
}

// event returns a client's request, or else the end of an effect.
func (w *world) event(c command) core.Event {
	id := core.RequestID(cmp.Or(c.options["id"], fmt.Sprint(c.verb, "#", w.line)))
	switch c.verb {
	case "start":
		return core.Start{}
	case "limit":
		return core.Configure{Limits: limits(w.driver.State.Limits, c)}
	case "send":
		return core.Send{Agent: c.agent(), Name: c.word(1), Origin: c.origin(), Body: w.body(c), Reset: c.has("reset")}
	case "spawn":
		return core.Spawn{ID: id, Parent: c.agent(), Origin: c.origin(), Brief: w.brief(c, c.word(1))}
	case "pause", "resume", "stop", "interrupt", "cancel", "archive":
		return core.Control{ID: id, Agent: c.agent(), Verb: core.Verb(c.verb), Scope: core.Scope(c.word(1))}
	case "await":
		ev := core.Await{ID: id, Any: c.has("any")}
		for _, name := range c.words {
			ev.Agents = append(ev.Agents, core.AgentID(name))
		}
		return ev
	case "merge", "discard", "undo", "exec":
		return core.Move{ID: id, Agent: c.agent(), Order: core.Order{Op: core.TransferOp(c.verb)}}
	case "compact", "reset":
		return core.Tidy{Agent: c.agent(), Chore: core.Chore{Kind: core.ChoreKind(c.verb), ID: id}}
	case "approve", "deny":
		n, _ := strconv.Atoi(c.word(0))
		return core.Verdict{ID: id, Approval: n, Allow: c.verb == "approve"}
	case "wake":
		return core.Woke{Agent: c.agent(), Job: c.word(1), Body: w.body(c)}
	case "calls", "answer", "summary":
		return w.reply(c)
	default:
		return w.ending(c)
	}
}

func limits(l core.Limits, c command) core.Limits {
	for name, field := range map[string]*int{"parallel": &l.MaxParallel, "depth": &l.MaxDepth, "agents": &l.MaxAgents, "steps": &l.MaxSteps} {
		*field = cmp.Or(int(c.number(name)), *field)
	}
	l.MaxTokens, l.Window = cmp.Or(c.number("tokens"), l.MaxTokens), cmp.Or(c.number("window"), l.Window)
	l.MaxTime = cmp.Or(core.Millis(c.number("time")), l.MaxTime)
	l.Approve = cmp.Or(core.Policy(c.options["approve"]), l.Approve)
	l.StartHook, l.EndHook = l.StartHook || c.has("start-hook"), l.EndHook || c.has("end-hook")
	return l
}

func (w *world) reply(c command) core.Event {
	e := w.take(core.DoAsk, c.agent())
	ev := core.Replied{
		Op: e.Op, Growth: core.Growth{End: e.Seat.End + 1}, Usage: core.Usage{Input: c.number("tokens")},
		Finish: cmp.Or(core.Finish(c.options["finish"]), core.FinishDone),
	}
	switch {
	case c.has("empty"):
		ev.Growth = core.Growth{}
	case c.verb == "answer":
		ev.Text = w.body(c)
	case c.verb == "summary":
		ev.Growth = core.Growth{Start: e.Seat.End + 2, End: e.Seat.End + 3, Tokens: c.number("leaves")}
	default:
		for _, call := range strings.Split(c.text, ";")[1:] {
			ev.Calls = append(ev.Calls, w.call(parse(call)))
		}
	}
	return ev
}

func (w *world) call(c command) core.Call {
	call := core.Call{Tool: c.verb, Action: core.Action(c.verb), Outside: c.has("outside"), Before: c.has("before"), After: c.has("after")}
	switch c.verb {
	case "read":
		call.Action = core.Look
	case "spawn":
		call.Brief = w.brief(c, c.word(0))
	case "send", "archive":
		call.Target, call.Body = c.word(0), w.body(c)
	case "wait":
		call.Targets, call.Any, call.Timeout = slices.Clone(c.words), c.has("any"), core.Millis(c.number("timeout"))
	case "merge":
		call.Tool, call.Action, call.Target, call.Order.Op = "fs", core.MoveFiles, c.word(0), core.Merge
	case "garbled":
		call.Tool, call.Action, call.Problem = "bash", core.InvalidCall, "its arguments were cut off"
	default:
		call.Action = core.Run
	}
	return call
}

func (w *world) ending(c command) core.Event {
	kind, agent := core.EffectKind(c.word(0)), core.AgentID(c.word(1))
	switch c.verb {
	case "done":
		return w.success(w.take(kind, agent))
	case "withdrawn":
		return core.Withdrawn{Op: w.take(kind, agent).Op}
	case "break":
		if e := w.take(kind, agent); kind != core.DoSync {
			return core.Broke{Op: e.Op, Error: "disk trouble"}
		}
		return core.Synced{Error: "disk trouble"}
	case "fault":
		return core.Faulted{Op: w.take(core.DoAsk, c.agent()).Op, Usage: core.Usage{Input: c.number("tokens")}, Fault: core.Fault{
			Class: core.FaultClass(c.word(1)), Message: "the server said no", Content: c.options["content"],
			RetryAfter: core.Millis(c.number("retry-after")), Elapsed: core.Millis(c.number("elapsed")), Jitter: uint8(c.number("jitter")),
		}}
	case "finish":
		e := w.take(core.DoRun, c.agent())
		if e.Errand.Call.After {
			return core.Staged{Op: e.Op, Body: w.body(c), Job: c.options["job"]}
		}
		return core.Wrote{Op: e.Op, Growth: core.Growth{End: e.Seat.End + 1, Tokens: c.number("tokens")}, Job: c.options["job"]}
	case "exit":
		return core.Exited{Op: w.take(core.DoRun, c.agent()).Op, Text: w.body(c), Error: c.word(1)}
	case "hooked":
		return core.Hooked{Op: w.take(core.DoHook, c.agent()).Op, Blocked: c.has("block"), Body: w.body(c)}
	case "moved":
		return core.Moved{Op: w.take(core.DoTransfer, c.agent()).Op, Code: cmp.Or(core.Code(c.word(1)), core.OK), Body: w.body(c)}
	default:
		w.t.Fatalf("line %d: unknown command %q", w.line, c.verb)
		return nil
	}
}
