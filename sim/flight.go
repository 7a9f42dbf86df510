package sim

import (
	"fmt"
	"slices"

	"github.com/harness/harness/core"
	"github.com/harness/harness/sim/translate"
	"github.com/harness/harness/spec"
)

// flight is an effect that has been released, and whose end the owner has not heard.
type flight struct {
	effect  *core.Effect
	killed  bool
	running bool // its process has started
	retries bool // it is the timer that follows a failed drain
	ending  ending
	growth  core.Growth
	step    int // of the script, for a model request
}

// ending is how an effect happened. It may also be a [core.FaultClass].
type ending string

const (
	well      ending = "ends"
	broke     ending = "breaks"
	withdrawn ending = "is withdrawn"
	blocks    ending = "blocks"
	doubts    ending = "asks for approval"
	approves  ending = "approves"
	replaces  ending = "replaces the result"
	halts     ending = "ends the work"
	unsaved   ending = "fails to save the files"
	cancelled ending = "is cancelled"
)

// unfinished is the text of a reply that the model did not finish.
const unfinished = "cut off"

func (f flight) name() string {
	switch e := f.effect; {
	case e.Kind == core.DoAsk && e.Question.Summary:
		return "summary"
	case e.Kind == core.DoTransfer:
		return string(e.Moving.Transfer.Order.Op)
	case e.Kind == core.DoRun && e.Errand.Call.Action == core.Look:
		return "read"
	case e.Kind == core.DoPublish && e.Publication.Batch.Nonce != "":
		return "witness"
	default:
		return string(e.Kind)
	}
}

// touchesFiles reports whether the effect is a process in the agent's workspace.
func (f flight) touchesFiles() bool {
	return f.effect.Starts() && f.effect.Kind != core.DoAsk && f.name() != "read"
}

// clashes reports whether one is a transfer and the other uses the same files.
func (f flight) clashes(g flight) bool {
	uses := func(f flight) bool {
		return f.effect.Kind != core.DoAsk && f.effect.Kind != core.DoPublish && f.effect.Kind != core.DoTimer
	}
	return uses(f) && uses(g) && (f.effect.Kind == core.DoTransfer || g.effect.Kind == core.DoTransfer)
}

// endings lists the ways that an effect can happen without a fault.
func (w *World) endings(f flight) []ending {
	switch kind := f.effect.Kind; {
	case f.killed && kind == core.DoAsk:
		return []ending{withdrawn, cancelled}
	case f.killed && kind == core.DoMark:
		return []ending{cancelled}
	case f.killed && !f.running:
		return []ending{withdrawn}
	case kind == core.DoDrain && w.scenario.SnapshotsFail && f.effect.Op.Agent != core.Root:
		return []ending{unsaved}
	case kind == core.DoHook:
		return w.verdicts(f.effect.Hook.Point)
	default:
		return []ending{well}
	}
}

func (w *World) verdicts(point core.HookPoint) []ending {
	list := []ending{well}
	if w.scenario.Blocks {
		list = append(list, blocks)
	}
	if w.scenario.Doubts && point == core.PreToolUse {
		list = append(list, doubts)
	}
	if w.scenario.Overrides && point == core.PermissionRequest {
		list = append(list, approves)
	}
	if w.scenario.Overrides && point == core.PostToolUse {
		list = append(list, replaces)
	}
	if w.scenario.Halts {
		list = append(list, halts)
	}
	return list
}

// startProcess begins a command or a hook, which must not have begun before.
func (w *World) startProcess(f *flight) {
	e, p := f.effect, w.place(f.effect.Op.Agent)
	rule, name := spec.CommandOnce, ""
	switch e.Kind {
	case core.DoHook:
		rule, name = spec.HookOnce, fmt.Sprintf("the hook %+v", translate.Moment(*e.Hook))
	case core.DoTransfer:
		name = "the command of " + string(e.Moving.Transfer.ID)
	default:
		name = fmt.Sprintf("call %d of row %d", e.Errand.Call.N, e.Seat.CallRow)
	}
	if slices.Contains(p.ran, name) {
		w.found.Breach(rule, "%s of %s runs a second time", name, p.agent)
	} else if e.Hook == nil || !translate.Moment(*e.Hook).Repeatable() {
		p.ran = with(p.ran, name)
	}
	f.running, p.processes, p.unsaved = true, true, true
}

// happen changes the world as the effect does. The owner does not know yet.
func (w *World) happen(f *flight, how ending) {
	e := f.effect
	if f.ending = how; e.Kind == core.DoTimer {
		return
	}
	p := w.place(e.Op.Agent)
	switch {
	case e.Kind == core.DoMark:
		p.marked = e.Turn // a turn whose mark failed runs all the same
	case how == unsaved:
		p.processes, p.unsaved, p.jobs = false, false, nil // the attempt is all that is owed
	case how != well:
	case e.Kind == core.DoPublish:
		f.growth = p.write(e.Seat, publicationRows(e.Publication))
	case e.Kind == core.DoAsk:
		w.consult(f, p)
	case e.Kind == core.DoRun && !e.Seat.Exec && !e.Errand.Call.After:
		f.growth = p.write(e.Seat, []spec.Row{{Kind: spec.ResultRow, N: e.Errand.Call.N}})
	case e.Kind == core.DoFork:
		p.snapshot, p.forked = e.Forking.Cut, len(e.Forking.Children)
	case e.Kind == core.DoTransfer:
		p.unsaved = p.unsaved || !e.Moving.Seal
	case e.Kind == core.DoDrain && e.Keep:
		p.unsaved = false
	case e.Kind == core.DoDrain:
		p.processes, p.unsaved, p.jobs = false, false, nil
	}
}

// write appends rows after the last committed one, and cuts whatever was there.
func (p *place) write(seat *core.Seat, rows []spec.Row) core.Growth {
	kept := min(seat.End, int64(len(p.history)))
	p.history = with(p.history[:kept], rows...)
	g := core.Growth{End: int64(len(p.history))}
	for i, row := range rows {
		if row.Kind == spec.ResetRow {
			g.Start = kept + int64(i) + 2
		}
	}
	return g
}

func publicationRows(pub *core.Publication) (rows []spec.Row) {
	for _, c := range pub.Calls {
		row := spec.Row{Kind: spec.ResultRow, N: c.N, Body: translate.Body(c.Outcome.Replacement), Seen: translate.Sightings(c.Outcome.Wait.Seen)}
		if o := c.Outcome; row.Body == 0 && o.Kind == core.Succeeded && !o.Withheld && (c.Action == core.Run || c.Action == core.Look) {
			row.Body = translate.Body(o.Body)
		}
		rows = append(rows, row)
	}
	if pub.Batch.Omit != "" || pub.Batch.Rebooted {
		rows = append(rows, spec.Row{})
	}
	for _, in := range pub.Inputs {
		if in.Reset {
			rows = append(rows, spec.Row{Kind: spec.ResetRow})
		}
		row := spec.Row{Kind: spec.InputRow, N: in.N, Body: translate.Body(in.Body) + translate.Body(in.Result.Text)}
		if in.Blocked {
			row.Body = 0
		}
		if in.N == pub.Witness {
			row.Witness = pub.Batch.Nonce
		}
		rows = append(rows, row)
	}
	if pub.Batch.Reset {
		rows = append(rows, spec.Row{Kind: spec.ResetRow})
	}
	return rows
}

// consult has the scripted model answer. Its step is the number of replies in the history.
func (w *World) consult(f *flight, p *place) {
	seat, q := f.effect.Seat, f.effect.Question
	if q.Summary {
		recalled := []spec.Row{{}, {Body: translate.Body(q.Brief)}, {Body: translate.Body(q.Latest)}}
		f.growth = p.write(seat, recalled)
		f.growth.Start, f.growth.Tokens = f.growth.End-1, w.scenario.Summary
		return
	}
	mended := false
	for _, row := range p.history[:min(seat.End, int64(len(p.history)))] {
		if mended = row.Kind == spec.OtherRow; row.Kind == spec.ReplyRow {
			f.step++
		}
	}
	switch reply := w.scripted(f); {
	case reply.Fault != "" && !mended:
		f.ending = ending(reply.Fault)
	case !reply.Empty:
		f.growth = p.write(seat, []spec.Row{{Kind: spec.ReplyRow, N: len(reply.Calls)}})
		f.growth.Tokens = reply.Tokens
	}
}

func (w *World) scripted(f *flight) Reply {
	if script := w.scenario.Scripts[f.effect.Op.Agent]; f.step < len(script) && !f.effect.Question.Summary {
		return script[f.step]
	}
	return Reply{}
}

// report tells the owner how the effect at an index ended.
func (w *World) report(i int) {
	f := w.flights[i]
	w.flights = slices.Delete(w.flights, i, i+1)
	if f.killed && f.ending == well {
		w.found.Mark("late " + f.name())
	}
	if f.effect.Kind == core.DoDrain && f.ending == broke {
		w.place(f.effect.Op.Agent).unproven = true
	}
	if f.effect.Kind == core.DoHook && canBlock(f.effect.Hook.Point) && !f.killed {
		w.place(f.effect.Op.Agent).verdict = f.ending
	}
	ev := w.completion(&f)
	if f.effect.Kind == core.DoRun && f.ending == well && f.effect.Errand.Call.Target == Background {
		p := w.place(f.effect.Op.Agent)
		p.jobs = with(p.jobs, f.effect.Errand.Job)
	}
	if w.observer.Completed != nil {
		w.observer.Completed(ev)
	}
	w.tell(ev)
	if f.ending == halts && !f.killed && canHalt(f.effect.Hook.Point) {
		w.found.Mark("hook " + string(f.effect.Hook.Point) + " ends the work")
		if p := w.place(f.effect.Op.Agent); !p.killed {
			w.found.Breach(spec.HooksObeyed, "a hook ends the work of %s, and it is not stopped", p.agent)
		}
	}
}

func canBlock(point core.HookPoint) bool {
	return point == spec.BeforeTool || point == spec.AtPrompt || point == spec.BeforeSummary
}

func canHalt(point core.HookPoint) bool {
	return point == spec.AtStart || point == spec.BeforeTool || point == spec.BeforeApproval || point == spec.AfterTool
}

func (w *World) completion(f *flight) core.Event {
	switch e, op := f.effect, f.effect.Op; {
	case f.ending == withdrawn:
		return core.Withdrawn{Op: op}
	case f.ending == unsaved:
		w.found.Mark("snapshot failed")
		return core.SnapshotFailed{Op: op, Error: "no space left on device"}
	case f.ending == broke || f.ending == cancelled && e.Kind == core.DoMark:
		w.found.Mark(f.name() + " broke")
		return core.Broke{Op: op, Error: "input/output error"}
	case e.Kind == core.DoAsk:
		return w.modelsWord(f)
	case e.Kind == core.DoRun && e.Seat.Exec:
		return core.Exited{Op: op, Text: Text("output")}
	case e.Kind == core.DoRun && e.Errand.Call.After:
		staged := core.Staged{Op: op, Body: Text("output " + e.Errand.Job)}
		if e.Errand.Call.Target == Background {
			staged.Job = e.Errand.Job
		}
		return staged
	case e.Kind == core.DoRun && e.Errand.Call.Target == Background:
		return core.Wrote{Op: op, Growth: f.growth, Job: e.Errand.Job}
	case e.Kind == core.DoRun || e.Kind == core.DoPublish:
		return core.Wrote{Op: op, Growth: f.growth}
	case e.Kind == core.DoHook && f.ending == blocks:
		return core.Hooked{Op: op, Blocked: true, Body: Text(fmt.Sprint("objection", e.Seat.End))}
	case e.Kind == core.DoHook && f.ending == replaces:
		return core.Hooked{Op: op, Output: Text(fmt.Sprint("replacement ", e.Hook.Row, e.Hook.Call))}
	case e.Kind == core.DoHook:
		return core.Hooked{Op: op, Ask: f.ending == doubts, Allow: f.ending == approves, Halt: f.ending == halts}
	case e.Kind == core.DoTransfer:
		return core.Moved{Op: op, Code: core.OK, Body: Text(fmt.Sprint("report", e.Moving.Transfer.N))}
	case e.Kind == core.DoTimer:
		return core.Fired{Op: op}
	default:
		return core.Done{Op: op}
	}
}

func (w *World) modelsWord(f *flight) core.Event {
	op, reply := f.effect.Op, w.scripted(f)
	if f.ending != well {
		fault := core.Fault{Class: core.FaultClass(f.ending), Message: "no luck"}
		if f.ending == cancelled {
			fault.Class = core.Transient
		} else if reply.Fault == core.Rejected && !reply.Empty {
			fault.Content = "images"
		}
		w.found.Mark("model fault: " + string(fault.Class))
		return core.Faulted{Op: op, Fault: fault}
	}
	ev := core.Replied{Op: op, Growth: f.growth, Usage: core.Usage{Output: 1}, Finish: core.FinishDone, Calls: reply.Calls}
	if reply.Finish != "" {
		ev.Finish, ev.Text = reply.Finish, Text(unfinished)
	} else if len(reply.Calls) == 0 && !reply.Empty {
		ev.Text = Text(fmt.Sprint(op.Agent, f.step))
	}
	return ev
}
