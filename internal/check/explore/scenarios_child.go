package explore

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/sim"
)

// childScenarios are about a parent and one or two children.
func childScenarios() []*sim.Scenario {
	spawnA, spawnB := sim.Spawn("a"), sim.Spawn("b")
	command, timed := sim.Child("a"), sim.WaitAll("a")
	command.Brief.Exec, timed.Timeout = true, 1000
	return []*sim.Scenario{{
		Name: "spawn-admission", Breaks: breaks{core.DoFork},
		Clients: clients{sends(sim.Child("a"))},
		Crashes: 2, Faults: 1,
		Sometimes: marks{"crash during fork", "fork failed", "recorded request retried", "second crash"},
	}, {
		Name:      "spawn-snapshots",
		Prelude:   []core.Event{control(core.VerbPause, root)},
		Clients:   clients{sends(sim.Child("a")), sends(sim.Child("b"))},
		Crashes:   1,
		Sometimes: marks{"crash during fork"},
	}, {
		Name: "spawn-refusals", Prelude: task(), Tune: func(l *core.Limits) { l.MaxDepth, l.MaxAgents = 1, 1 },
		Scripts: scripts{
			root: {sim.Calls(sim.Spawn("x", "sudo"), sim.Spawn("a", "spawn", "read"), spawnB, sim.WaitAll("a"))},
			"a":  {sim.Calls(sim.Bash(), sim.Read())},
		},
		Crashes:   1,
		Sometimes: marks{"call refused", "wait took a report"},
	}, {
		Name: "depth-limit", Tune: func(l *core.Limits) { l.MaxDepth = 1 },
		Prelude:   []core.Event{sim.Child("a")},
		Scripts:   scripts{"a": {sim.Calls(spawnB, sim.WaitAll("a"), sim.Tell("root", "hello"))}},
		Crashes:   1,
		Sometimes: marks{"call refused"},
	}, {
		Name: "one-permit", Tune: func(l *core.Limits) { l.MaxParallel = 1 }, Trouble: trouble{core.Transient},
		Prelude: []core.Event{sim.Child("a"), sim.Child("b")},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"every permit taken", "model fault: transient"},
	}, {
		Name: "result-publication", Prelude: task(), Breaks: breaks{core.DoDrain},
		Scripts: scripts{root: {sim.Calls(spawnA)}, "a": {sim.Calls(sim.Bash())}},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"report starts a turn / no Stop", "drain broke", "crash during drain"},
	}, {
		Name: "send-as-turn-ends", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(spawnA, sim.Read(), sim.Tell("a", "more"), sim.WaitAll("a"))}},
		Crashes:   1,
		Sometimes: marks{"turn steered", "auto starts a turn / no Stop", "wait took a report"},
	}, {
		Name: "wait-any", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(spawnA, spawnB, sim.Read(), sim.WaitAny("a", "b"))}},
		Crashes:   1,
		Sometimes: marks{"wait chose a later argument", "wait had a choice", "crash after a wait chose", "snapshot shared"},
	}, {
		Name: "wait-all", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(spawnA, spawnB, sim.WaitAll("b", "a"))}},
		Clients:   clients{once(settled("b"), manual("b", "more"))},
		Crashes:   1,
		Sometimes: marks{"wait took a report", "crash after a wait chose"},
	}, {
		Name: "wait-ends-early", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(spawnA, timed, sim.WaitAll("a"))}},
		Clients:   clients{once(inTurn("a"), manual(root, "news"))},
		Crashes:   1,
		Sometimes: marks{"wait ended early", "crash during timer"},
	}, {
		Name: "wait-on-paused", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(spawnA, sim.WaitAll("a"))}, "a": {sim.Calls(sim.Watch())}},
		Clients:   clients{once(inTurn("a"), control(core.VerbPause, "a"), await(false, "a"))},
		Bounds:    sim.Bounds{},
		Sometimes: marks{"wait saw a pause", "client's wait returned"},
	}, {
		Name: "client-leaves", Prelude: task(), Leaves: true,
		Clients:   clients{sends(await(false, root)), sends(core.Await{ID: "other", Agents: []core.AgentID{root}})},
		Crashes:   1,
		Sometimes: marks{"client left", "client's wait returned"},
	}, {
		Name:      "client-waits",
		Prelude:   []core.Event{sim.Child("a"), sim.Child("b")},
		Clients:   clients{sends(await(true, "a", "b"), await(false, "a", "b"))},
		Crashes:   1,
		Sometimes: marks{"client's wait returned"},
	}, {
		Name: "archive-by-call", Prelude: task(),
		Scripts:   scripts{root: {sim.Calls(spawnA, sim.Read(), sim.Archive("a"), sim.Tell("a", "late"))}, "a": {sim.Calls(sim.Bash())}},
		Crashes:   1,
		Sometimes: marks{"archived", "Stop during run", "crash while stopping", "call refused"},
	}, {
		Name:    "racing-controls",
		Prelude: []core.Event{sim.Child("a")},
		Clients: clients{
			sends(control(core.VerbCancel, "a"), resume("a", core.Own), manual("a", "late")),
			sends(control(core.VerbArchive, "a")),
		},
		Crashes:   1,
		Sometimes: marks{"archived", "control repeated", "reply refused"},
	}, {
		Name: "merge-by-call", Prelude: task(), Breaks: breaks{core.DoTransfer},
		Scripts: scripts{root: {
			sim.Calls(spawnA, sim.Files(core.Merge, "a"), sim.WaitAll("a"), sim.Files(core.Merge, "a"), sim.Files(core.Discard, "a")),
		}},
		Crashes: 2, Faults: 1,
		Sometimes: marks{"crash during merge", "merge broke", "call refused", "order discard"},
	}, {
		Name:      "merge-against-turns",
		Prelude:   []core.Event{sim.Child("a")},
		Scripts:   scripts{root: {sim.Calls(sim.Bash())}},
		Clients:   clients{once(settled("a"), move(core.Merge, "a")), once(settled("a"), manual("a", "more"), manual(root, "task"))},
		Crashes:   1,
		Sometimes: marks{"turn waited for a merge", "reply refused", "crash during merge"},
	}, {
		Name:      "exec-child",
		Prelude:   []core.Event{command},
		Clients:   clients{sends(stop("a"), resume("a", core.Own))},
		Crashes:   2,
		Sometimes: marks{"turn answered", "turn failed", "turn cancelled", "start withdrawn before its sync"},
	}, {
		Name:      "person-runs-a-command",
		Prelude:   []core.Event{sim.Child("a")},
		Clients:   clients{once(settled("a"), move(core.Lend, "a")), once(settled("a"), stop("a"))},
		Crashes:   1,
		Sometimes: marks{"Stop during exec", "crash during exec", "reply stopped", "reply failed"},
	}}
}

// treeScenarios have three children or a grandchild, and two crashes.
func treeScenarios() []*sim.Scenario {
	a, b, c := sim.Spawn("a"), sim.Spawn("b"), sim.Spawn("c")
	bounds := sim.Bounds{Crashes: 2}
	return []*sim.Scenario{{
		Name: "nested-waits-one-permit", Prelude: task(), Tune: func(l *core.Limits) { l.MaxParallel = 1 },
		Scripts:   scripts{root: {sim.Calls(a, sim.WaitAll("a"))}, "a": {sim.Calls(b, sim.WaitAll("b"))}},
		Crashes:   2,
		Sometimes: marks{"grandchild", "every permit taken", "second crash"},
	}, {
		Name: "three-children-two-permits", Prelude: task(), Tune: func(l *core.Limits) { l.MaxParallel = 2 },
		Scripts: scripts{root: {sim.Calls(a, b, c, sim.WaitAll("a", "b", "c"))}}, Bounds: bounds,
		Sometimes: marks{"every permit taken", "group of records torn", "snapshot shared", "second crash"},
	}, {
		Name: "three-children-wait-any", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(a, b, c, sim.WaitAny("a", "b", "c"), sim.WaitAll("a", "b", "c"))}}, Bounds: bounds,
		Sometimes: marks{"wait chose a later argument", "crash after a wait chose", "second crash"},
	}, {
		Name:    "drain-with-siblings",
		Prelude: []core.Event{sim.Child("a"), sim.Child("c")},
		Scripts: scripts{"a": {sim.Calls(b, sim.WaitAll("b"))}, "a.b": {sim.Calls(sim.Bash())}},
		Clients: clients{once(inTurn("a.b"), control(core.VerbArchive, "a"))}, Bounds: bounds,
		Sometimes: marks{"grandchild", "archived", "report / stopping", "crash while stopping", "second crash"},
	}, {
		Name: "stop-and-resume-a-tree", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(a, sim.WaitAll("a"))}, "a": {sim.Calls(b, sim.WaitAll("b"))}},
		Clients: clients{once(inTurn("a.b"), stop(root), resume(root, core.All))}, Bounds: bounds,
		Sometimes: marks{"grandchild", "held report published", "crash while stopping", "second crash"},
	}, {
		Name:      "merge-level-by-level",
		Prelude:   []core.Event{sim.Child("a")},
		Scripts:   scripts{"a": {sim.Calls(b, sim.WaitAll("b"), sim.Files(core.Merge, "b"))}},
		Clients:   clients{once(inTurn("a.b"), control(core.VerbInterrupt, "a"), move(core.Merge, "a"))},
		Crashes:   2,
		Sometimes: marks{"grandchild", "Stop during merge", "crash during merge", "second crash"},
	}}
}
