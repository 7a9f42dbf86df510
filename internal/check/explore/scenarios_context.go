package explore

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/sim"
)

// contextScenarios are about compaction and reset.
func contextScenarios() []*sim.Scenario {
	const window = 200_000
	large := sim.Reply{Calls: []core.Call{sim.Read()}, Tokens: window}
	adopt := core.Adopt{ID: "adopt", Agent: root}
	return []*sim.Scenario{{
		Name: "compaction", Prelude: task(), Trouble: trouble{core.Transient, core.Overflow, core.Permanent},
		Scripts: scripts{root: {large, {Fault: core.Overflow}}},
		Crashes: 2, Faults: 1,
		Sometimes: marks{"compacted", "crash during summary", "model fault: overflow", "turn answered"},
	}, {
		Name: "compaction-frees-too-little", Prelude: task(), Summary: window, Tune: func(l *core.Limits) { l.MaxSteps = 5 },
		Scripts:   scripts{root: {large}},
		Clients:   clients{once(paused("root"), resume(root, core.Own))},
		Crashes:   1,
		Sometimes: marks{"compacted", "paused by the harness", "pause lifted"},
	}, {
		Name: "stop-a-compaction", Prelude: task(),
		Scripts:   scripts{root: {large}},
		Clients:   clients{once(inTurn("root"), stop(root))},
		Crashes:   1,
		Sometimes: marks{"Stop during summary", "late summary", "crash during summary", "compacted"},
	}, {
		Name: "stop-a-compaction-and-send", Prelude: task(),
		Scripts:   scripts{root: {large}},
		Clients:   clients{once(inTurn("root"), stop(root), resume(root, core.Outages)), once(stopped, auto(root, "cron"))},
		Crashes:   1,
		Sometimes: marks{"Stop during summary", "late summary", "auto deferred", "compacted"},
	}, {
		Name: "compact-on-request", Prelude: task(), Trouble: trouble{core.Permanent},
		Scripts: scripts{root: {sim.Calls(sim.Bash())}},
		Clients: clients{once(inTurn("root"), tidy(core.Compact)), once(inTurn("root"), stop(root))},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"compacted on request", "chore abandoned", "reply stopped", "late summary"},
	}, {
		Name: "reset-floor", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(sim.Read()), large}},
		Clients:   clients{once(inTurn("root"), withReset(manual(root, "afresh")))},
		Crashes:   1,
		Sometimes: marks{"reset", "turn steered", "compacted"},
	}, {
		Name: "reset-on-request", Prelude: task(),
		Scripts:   scripts{root: {{}, large}},
		Clients:   clients{once(inTurn("root"), tidy(core.Reset), manual(root, "afresh"))},
		Crashes:   1,
		Sometimes: marks{"reset", "compacted", "reply refused"},
	}, {
		Name: "repair", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(sim.Read()), large}},
		Clients:   clients{once(inTurn("root"), stop(root), adopt, manual(root, "go on"))},
		Crashes:   1,
		Sometimes: marks{"history adopted over open calls", "compacted", "crash cuts uncommitted rows", "recorded request retried"},
	}, {
		Name: "import", Passive: true,
		Clients:   clients{sends(adopt), sends(manual(root, "task"))},
		Crashes:   1,
		Sometimes: marks{"history adopted", "reply refused", "turn answered"},
	}}
}

// guardScenarios are about approvals and hooks.
func guardScenarios() []*sim.Scenario {
	outside, hooked, hookedSpawn, hookedWait := sim.Bash(), guarded(sim.Bash()), guarded(sim.Spawn("b")), sim.WaitAll("a")
	outside.Outside, hooked.After, hookedWait.After = true, true, true
	allow, deny := core.Verdict{ID: "allow", Approval: 1, Allow: true}, core.Verdict{ID: "deny", Approval: 1}
	return []*sim.Scenario{{
		Name: "approval", Prelude: task(), Tune: func(l *core.Limits) { l.Approve = core.AskAlways },
		Scripts:   scripts{root: {sim.Calls(sim.Bash(), sim.Bash())}},
		Clients:   clients{once(asking("root"), allow), once(asking("root"), deny)},
		Crashes:   1,
		Sometimes: marks{"approved", "denied", "crash with an approval open", "reply not_found"},
	}, {
		Name:      "approval-against-stop",
		Prelude:   []core.Event{sim.Child("a")},
		Scripts:   scripts{"a": {sim.Calls(outside)}},
		Clients:   clients{sends(await(false, root), allow), once(asking("a"), stop("a"), resume("a", core.Own))},
		Crashes:   1,
		Sometimes: marks{"approved", "Stop during an approval", "client's wait returned", "reply not_found"},
	}, {
		Name: "tool-hooks", Prelude: task(), Blocks: true, Breaks: breaks{core.DoHook}, Tune: func(l *core.Limits) { l.StartHook = true },
		Scripts: scripts{root: {sim.Calls(hooked)}},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"hook SessionStart", "hook PreToolUse blocks", "hook PostToolUse", "crash during hook", "hook broke"},
	}, {
		Name: "hook-asks", Prelude: task(), Doubts: true, Tune: func(l *core.Limits) { l.Approve = core.AskNever },
		Scripts:   scripts{root: {sim.Calls(guarded(sim.Read()), guarded(sim.Bash()))}},
		Clients:   clients{once(asking("root"), allow), once(asking("root"), deny)},
		Crashes:   1,
		Sometimes: marks{"hook asks about read", "hook asks about bash", "approved", "denied", "crash with an approval open"},
	}, {
		Name: "hook-asks-about-a-spawn", Prelude: task(), Doubts: true,
		Scripts:   scripts{root: {sim.Calls(hookedSpawn)}},
		Clients:   clients{once(asking("root"), allow), once(asking("root"), deny)},
		Sometimes: marks{"hook asks about spawn", "approved", "denied"},
	}, {
		Name: "hook-against-stop", Prelude: task(), Blocks: true, Tune: func(l *core.Limits) { l.EndHook = true; l.MaxSteps = 2 },
		Scripts:   scripts{root: {sim.Calls(hooked)}},
		Clients:   clients{once(inTurn("root"), stop(root))},
		Crashes:   1,
		Sometimes: marks{"Stop during hook", "late hook", "hook Stop blocks", "start withdrawn before its sync"},
	}, {
		Name: "hook-ends-the-work", Prelude: task(), Halts: true, Tune: func(l *core.Limits) { l.StartHook, l.EndHook = true, true },
		Scripts:   scripts{root: {sim.Calls(hooked)}},
		Crashes:   1,
		Sometimes: marks{"hook SessionStart ends the work", "hook PreToolUse ends the work", "hook PostToolUse ends the work", "turn answered"},
	}, {
		Name: "hook-always-blocks", Prelude: task(), Blocks: true, Tune: func(l *core.Limits) { l.EndHook, l.MaxSteps = true, 12 },
		Crashes:   1,
		Sometimes: marks{"hook overridden", "crash during hook"},
	}, {
		Name: "hooks-on-child-calls", Prelude: task(), Blocks: true,
		Scripts:   scripts{root: {sim.Calls(sim.Spawn("a"), hookedSpawn, hookedWait)}},
		Clients:   clients{once(inTurn("a"), withReset(manual(root, "afresh")))},
		Bounds:    sim.Bounds{},
		Sometimes: marks{"hook PreToolUse blocks", "hook PostToolUse blocks", "reset"},
	}}
}

// guarded gives a call a hook that must allow it.
func guarded(c core.Call) core.Call {
	c.Before = true
	return c
}
