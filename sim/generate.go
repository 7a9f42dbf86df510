package sim

import (
	"fmt"

	"github.com/harness/harness/core"
)

// Generate makes up a scenario with six agents, three clients, every kind of
// call and request, and every kind of fault. pick(n) returns a number below n.
func Generate(pick func(n int) int) *Scenario {
	g := generator{pick: pick}
	s := &Scenario{
		Name: "generated", Scripts: map[core.AgentID][]Reply{},
		Prelude: []core.Event{Message(core.Root, core.Manual, "task")},
		Crashes: pick(4), Takeovers: pick(2), Faults: pick(6),
		Breaks: []core.EffectKind{
			core.DoSync, core.DoPublish, core.DoAsk, core.DoRun, core.DoHook, core.DoFork, core.DoMark, core.DoTransfer, core.DoDrain,
		},
		Trouble: []core.FaultClass{core.Transient, core.Overflow, core.Quota, core.Permanent, core.Rejected},
		Summary: oneOf[int64](g, 10, 10, 10, 1000), Blocks: g.rarely(), Halts: g.rarely(), Reboots: g.rarely(), Passive: g.rarely(), Noise: true,
		Doubts: g.rarely(), Overrides: g.rarely(), Leaves: g.rarely(),
	}
	limits := g.limits()
	s.Tune = func(l *core.Limits) { *l = limits }
	for _, id := range generatedAgents() {
		s.Scripts[id] = g.script(id)
	}
	for c := range 3 {
		var requests []Request
		for i := range pick(7) {
			requests = append(requests, Request{Event: g.request(fmt.Sprintf("r%d.%d", c, i))})
		}
		s.Clients = append(s.Clients, requests)
	}
	return s
}

func generatedAgents() []core.AgentID { return []core.AgentID{core.Root, "a", "b", "c", "a.a", "a.b"} }

type generator struct{ pick func(int) int }

func oneOf[T any](g generator, choices ...T) T { return choices[g.pick(len(choices))] }

func (g generator) rarely() bool { return g.pick(6) == 5 }

func (g generator) limits() core.Limits {
	return core.Limits{
		MaxDepth: oneOf(g, 3, 3, 1), MaxAgents: oneOf(g, 100, 100, 3), MaxParallel: oneOf(g, 16, 1, 2),
		MaxSteps: oneOf(g, 50, 50, 3), MaxTokens: oneOf[int64](g, 1000, 1000, 1000, 8), MaxTime: oneOf[core.Millis](g, 0, 0, 0, 0, 0, 60_000),
		Window: 1000, Outage: oneOf[core.Millis](g, 60_000, 500),
		Approve: oneOf(g, core.AskOutside, core.AskOutside, core.AskNever, core.AskAlways), StartHook: g.rarely(), EndHook: g.rarely(),
		Hooks: core.HookSet{
			Prompt: g.rarely(), Restart: g.rarely(), PreCompact: g.rarely(), PostCompact: g.rarely(), Interrupt: g.rarely(), SessionEnd: g.rarely(),
		},
	}
}

func (g generator) script(id core.AgentID) (script []Reply) {
	if id == core.Root || id == "a" {
		script = append(script, Calls(Spawn("a"), Spawn("b")))
	}
	for step := range g.pick(6) {
		reply := oneOf(g, Reply{}, Reply{}, Reply{}, Reply{}, Reply{}, Reply{Tokens: 900},
			Reply{Fault: core.Overflow}, Reply{Fault: core.Rejected}, Reply{Finish: core.FinishLimit}, Reply{Finish: core.FinishContinue},
			Reply{Finish: core.FinishRefusal})
		for i := range g.pick(4) {
			reply.Calls = append(reply.Calls, g.call(fmt.Sprint(id, step, "-", i)))
		}
		script = append(script, reply)
	}
	return script
}

func (g generator) call(words string) core.Call {
	child := oneOf(g, "a", "b")
	timed, outside, exec := WaitAll(child), Bash(), Spawn("c")
	timed.Timeout, outside.Outside, exec.Brief.Exec = 1000, true, true
	c := oneOf(g, Bash(), Bash(), Read(), Watch(), outside, Spawn("c", "read"), exec, Tell(child, words), Tell(child, words),
		WaitAll("a", "b"), WaitAny("a", "b"), WaitAll(child), timed, Archive(child), Files(core.Merge, child), Files(core.Discard, child))
	c.Before, c.After, c.PermissionHook = g.rarely(), g.rarely(), g.rarely()
	if g.rarely() {
		c.Rules = oneOf(g, core.RuleMatches{Deny: "rule", Allow: true}, core.RuleMatches{Ask: "rule", Allow: true}, core.RuleMatches{Allow: true})
	}
	c.Rules.Suggested = c.Tool
	return c
}

func (g generator) request(name string) core.Event {
	id, agent := core.RequestID(name), oneOf(g, append(generatedAgents(), core.Root, core.Root, "a")...)
	switch g.pick(13) {
	case 0, 1, 2:
		m := Message(agent, oneOf(g, core.Manual, core.Auto), name)
		m.Reset = g.rarely()
		return m
	case 3, 4:
		verb := oneOf(g, core.VerbStop, core.VerbStop, core.VerbPause, core.VerbPause, core.VerbInterrupt, core.VerbCancel, core.VerbArchive)
		return core.Control{ID: id, Agent: agent, Verb: verb}
	case 5, 6:
		return core.Control{ID: id, Agent: agent, Verb: core.VerbResume, Scope: oneOf(g, core.Own, core.All, core.Outages)}
	case 7:
		return core.Spawn{ID: id, Parent: agent, Origin: core.Manual, Brief: core.Brief{Task: Text(name), Exec: g.rarely()}}
	case 8:
		return core.Await{ID: id, Agents: []core.AgentID{agent, oneOf(g, generatedAgents()...)}, Any: g.pick(2) == 1}
	case 9:
		op := oneOf(g, core.Merge, core.Merge, core.Sync, core.Discard, core.Undo, core.Redo, core.Lend, core.Lend)
		return core.Move{ID: id, Agent: agent, Order: core.Order{Op: op}}
	case 10:
		return core.Tidy{Agent: agent, Chore: core.Chore{ID: id, Kind: oneOf(g, core.Compact, core.Reset)}}
	case 11:
		return core.Adopt{ID: id, Agent: agent}
	default:
		return core.Verdict{ID: id, Approval: 1 + g.pick(2), Allow: !g.rarely(), Always: g.rarely()}
	}
}
