package explore

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/sim"
)

// turnScenarios are about one agent: its input, calls, model faults, limits and owners.
func turnScenarios() []*sim.Scenario {
	raised, timed := core.DefaultLimits(), sim.WaitAll("a")
	raised.MaxSteps, timed.Timeout = 2, 1000
	return []*sim.Scenario{{
		Name: "three-calls", Prelude: task(), Reboots: true,
		Scripts:   scripts{root: {sim.Calls(sim.Read(), sim.Bash(), sim.Bash())}},
		Crashes:   2,
		Sometimes: marks{"outcome unknown", "crash during read", "crash cuts uncommitted rows", "second crash"},
	}, {
		Name:      "delivery",
		Clients:   clients{sends(manual(root, "one"), auto(root, "two"))},
		Scripts:   scripts{root: {sim.Calls(sim.Read())}},
		Crashes:   1,
		Sometimes: marks{"turn steered", "recorded request retried", "manual starts a turn / no Stop", "auto starts a turn / no Stop"},
	}, {
		Name:      "input-against-control",
		Clients:   clients{sends(manual(root, "one")), sends(control(core.VerbPause, root), control(core.VerbCancel, root))},
		Crashes:   1,
		Sometimes: marks{"reply refused", "turn cancelled", "turn answered", "records share a sync"},
	}, {
		Name: "pause", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{sends(control(core.VerbPause, root), resume(root, core.Outages), resume(root, core.Own))},
		Crashes:   1,
		Sometimes: marks{"pause lifted", "turn answered"},
	}, {
		Name: "bad-replies", Prelude: task(),
		Scripts:   scripts{root: {{Finish: core.FinishContinue}, {Finish: core.FinishLimit}, {Empty: true}}},
		Clients:   clients{once(settled("root"), manual(root, "again"))},
		Crashes:   1,
		Sometimes: marks{"turn failed"},
	}, {
		Name: "truncated-reply", Prelude: task(),
		Scripts: scripts{root: {
			{Finish: core.FinishLimit, Calls: []core.Call{sim.Bash(), sim.Bash()}},
			{Finish: core.FinishLimit, Calls: []core.Call{sim.Read()}},
			{Finish: core.FinishLimit, Calls: []core.Call{sim.Spawn("a"), sim.Spawn("b")}},
		}},
		Crashes:   1,
		Sometimes: marks{"truncated reply has calls", "outcome unknown", "turn answered"},
	}, {
		Name: "refused-reply", Prelude: task(),
		Scripts:   scripts{root: {{Finish: core.FinishRefusal, Calls: []core.Call{sim.Bash(), sim.Spawn("a")}}}},
		Clients:   clients{sends(manual(root, "again"))},
		Crashes:   1,
		Sometimes: marks{"refused reply has calls", "turn failed", "turn answered"},
	}, {
		Name: "rejected-content", Prelude: task(),
		Scripts:   scripts{root: {{Fault: core.Rejected, Calls: []core.Call{sim.Read()}}, {Fault: core.Rejected, Empty: true}}},
		Crashes:   1,
		Sometimes: marks{"model fault: rejected", "turn failed"},
	}, {
		Name: "outage", Prelude: task(), Tune: func(l *core.Limits) { l.Outage = 500 },
		Trouble: trouble{core.Transient, core.Quota, core.Permanent},
		Clients: clients{once(paused("root"), resume(root, core.Outages))},
		Crashes: 1, Faults: 2,
		Sometimes: marks{"paused by an outage", "pause lifted", "crash during timer", "turn failed"},
	}, {
		Name: "broken-history", Prelude: task(), Breaks: breaks{core.DoPublish, core.DoRun, core.DoAsk, core.DoMark},
		Scripts: scripts{root: {sim.Calls(sim.Bash())}},
		Clients: clients{once(paused("root"), resume(root, core.Own))},
		Crashes: 1, Faults: 3,
		Sometimes: marks{"publish broke", "run broke", "paused by the harness", "outcome unknown"},
	}, {
		Name: "steps-and-tokens", Prelude: task(), Tune: func(l *core.Limits) { l.MaxSteps, l.MaxTokens = 2, 1 },
		Scripts:   scripts{root: {sim.Calls(sim.Read()), sim.Calls(sim.Read()), sim.Calls(sim.Read())}},
		Clients:   clients{once(paused("root"), core.Configure{Limits: raised}, resume(root, core.Own))},
		Crashes:   1,
		Sometimes: marks{"paused by the harness", "pause lifted", "turn failed"},
	}, {
		Name: "time-limit", Prelude: task(), Tune: func(l *core.Limits) { l.MaxTime = 60_000 },
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{once(paused("root"), resume(root, core.Own))},
		Crashes:   1,
		Sometimes: marks{"paused by the harness", "pause lifted"},
	}, {
		Name: "failed-sync", Prelude: task(), Breaks: breaks{core.DoSync},
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{sends(stop(root)), sends(auto(root, "news"))},
		Faults:    1,
		Sometimes: marks{"sync failed", "kill after the journal failed", "group of records torn"},
	}, {
		Name: "two-owners", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{sends(manual(root, "more"))},
		Takeovers: 1,
		Sometimes: marks{"fenced owner writes", "fenced owner halts"},
	}, {
		Name: "passive-owner", Prelude: task(), Passive: true,
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{sends(stop(root))},
		Crashes:   1,
		Sometimes: marks{"control acknowledged by a passive owner", "turn answered"},
	}, {
		Name: "refusal-changes-nothing", Prelude: task(), Passive: true, Commissions: true, Noise: true,
		Clients:   clients{sends(manual("nobody", "mistyped"), manual(root, "more"))},
		Crashes:   1,
		Sometimes: marks{"reply not_found", "message sets the owner working", "noise ignored"},
	}, {
		Name: "passive-reset", Prelude: task(), Passive: true, Breaks: breaks{core.DoPublish},
		Clients: clients{once(settled("root"), tidy(core.Reset))},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"reset", "publish broke"},
	}, {
		Name: "pause-with-timers", Prelude: task(), Trouble: trouble{core.Transient},
		Scripts:   scripts{root: {sim.Calls(sim.Spawn("a"), timed)}},
		Clients:   clients{once(inTurn("a"), control(core.VerbPause, root), resume(root, core.Own))},
		Faults:    1,
		Sometimes: marks{"paused with a timer", "pause lifted"},
	}, {
		Name: "stale-events", Prelude: task(), Noise: true,
		Scripts:   scripts{root: {sim.Calls(sim.Watch())}},
		Clients:   clients{sends(stop(root))},
		Crashes:   1,
		Sometimes: marks{"noise ignored"},
	}, {
		Name: "undo", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{sends(move(core.Undo, root), manual(root, "again"))},
		Crashes:   1,
		Sometimes: marks{"crash during undo", "crash during mark", "reply refused"},
	}, {
		Name: "preview-and-redo", Prelude: task(),
		Clients:   clients{sends(move(core.PreviewUndo, root), move(core.Redo, root), manual(root, "again"))},
		Crashes:   1,
		Sometimes: marks{"crash during redo", "order undo-preview", "reply refused"},
	}}
}
