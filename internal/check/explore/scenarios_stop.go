package explore

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/sim"
)

// stopScenarios go through the Stop table. A mark "ROW / COLUMN" is an input
// accepted in that cell, and the others say what became of it.
func stopScenarios() []*sim.Scenario {
	interrupt := control(core.VerbInterrupt, root)
	oneCrash := sim.Bounds{Crashes: 1}
	return []*sim.Scenario{{
		Name: "stop-a-command", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(sim.Bash(), sim.Bash())}},
		Clients: clients{sends(stop(root), resume(root, core.Outages))}, Bounds: oneCrash,
		Sometimes: marks{
			"start withdrawn before its sync", "late run", "Stop during ask", "Stop during mark",
			"crash while stopping", "crash after a Stop settled", "manual stays held / settled",
		},
	}, {
		Name: "stop-a-retry", Prelude: task(), Trouble: trouble{core.Transient},
		Clients: clients{sends(stop(root), resume(root, core.Own))},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"Stop during timer", "late ask", "resume / settled", "Stop lifted with no turn", "manual starts a turn / settled"},
	}, {
		Name: "stop-unproven", Prelude: task(), Breaks: breaks{core.DoDrain},
		Clients: clients{sends(stop(root), auto(root, "cron"))},
		Crashes: 1, Faults: 1,
		Sometimes: marks{"reply unproven", "auto deferred"},
	}, {
		Name: "stop-with-a-failed-snapshot", SnapshotsFail: true, Prelude: []core.Event{sim.Child("a")},
		Clients:   clients{sends(stop("a"), move(core.Discard, "a"))},
		Crashes:   1,
		Sometimes: marks{"snapshot failed", "order discard"},
	}, {
		Name: "stop-then-manual", Prelude: task(),
		Clients: clients{sends(stop(root)), sends(manual(root, "fresh"))}, Bounds: oneCrash,
		Sometimes: marks{
			"manual / no Stop", "manual / stopping", "manual / settled", "manual starts a turn / settled",
			"held manual published", "manual stays held / settled", "crash during witness",
		},
	}, {
		Name: "stop-then-auto", Prelude: task(),
		Clients: clients{sends(stop(root)), sends(auto(root, "cron"))}, Bounds: oneCrash,
		Sometimes: marks{
			"auto / no Stop", "auto deferred", "crash with deferred input", "auto / settled",
			"auto starts a turn / settled", "auto stays held / settled",
		},
	}, {
		Name: "retained-stop", Prelude: task(),
		Clients: clients{sends(interrupt), sends(auto(root, "cron"), manual(root, "fresh"))}, Bounds: oneCrash,
		Sometimes: marks{"auto deferred", "auto / retained", "manual / retained", "manual starts a turn / retained", "held auto published"},
	}, {
		Name: "retained-resume", Prelude: task(),
		Clients: clients{sends(interrupt, stop(root), auto(root, "cron")), once(stopped, resume(root, core.Own))}, Bounds: oneCrash,
		Sometimes: marks{"resume / stopping", "resume / retained", "Stop on retained", "auto stays held / retained"},
	}, {
		Name: "stop-and-auto-reset", Prelude: task(),
		Clients: clients{sends(stop(root)), sends(withReset(auto(root, "cron")))}, Bounds: oneCrash,
		Sometimes: marks{"auto reset / no Stop", "auto deferred", "auto reset / settled", "auto reset stays held / settled", "reset"},
	}, {
		Name: "witness-fails", Breaks: breaks{core.DoPublish, core.DoSync},
		Clients: clients{sends(stop(root), manual(root, "fresh"))},
		Crashes: 1, Faults: 2,
		Sometimes: marks{"witness broke", "sync failed", "crash during witness", "manual starts a turn / settled"},
	}, {
		Name: "second-stop", Prelude: task(), Breaks: breaks{core.DoPublish},
		Clients: clients{sends(stop(root)), once(stopped, manual(root, "fresh")), once(stopped, stop(root, "again"))},
		Crashes: 1, Faults: 1,
		Sometimes: marks{
			"Stop on stopping", "Stop on settled", "Stop supersedes a trigger", "Stop during witness", "witness broke",
		},
	}, {
		Name: "second-stop-holds-deferred", Prelude: task(),
		Clients: clients{sends(stop(root)), once(stopped, auto(root, "cron"), stop(root, "again"))}, Bounds: oneCrash,
		Sometimes: marks{"auto deferred", "Stop on stopping", "auto stays held / settled"},
	}, {
		Name: "stop-and-wake", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(sim.Watch())}},
		Clients: clients{once(inTurn("root"), stop(root), resume(root, core.Own))}, Bounds: oneCrash,
		Sometimes: marks{"wake / no Stop", "wake / stopping", "wake starts a turn / no Stop", "held wake published", "job lost with its owner"},
	}, {
		Name: "stop-and-report", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(sim.Spawn("a"))}},
		Clients: clients{once(inTurn("a"), stop(root)), once(stopped, auto("a", "go on"))}, Bounds: oneCrash,
		Sometimes: marks{"report / stopping", "report / settled", "report starts a turn / settled", "held report published"},
	}, {
		Name: "retained-stop-and-report", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(sim.Spawn("a"), sim.WaitAll("a"))}},
		Clients: clients{once(inTurn("a"), interrupt, stop(root), auto("a", "go on"))}, Bounds: oneCrash,
		Sometimes: marks{"report / stopping", "report stays held / retained", "reply refused"},
	}, {
		Name: "stop-a-child", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(sim.Spawn("a"), sim.WaitAll("a"), sim.Tell("a", "go on"))}},
		Clients: clients{once(exists("a"), stop("a"))}, Bounds: oneCrash,
		Sometimes: marks{"auto / retained", "auto stays held / retained", "turn cancelled"},
	}, {
		Name: "stop-against-spawn", Prelude: task(),
		Scripts: scripts{root: {sim.Calls(sim.Spawn("a"), sim.WaitAll("a"))}},
		Clients: clients{sends(stop(root))}, Bounds: oneCrash,
		Sometimes: marks{"Stop during a fork", "report stays held / settled", "crash during fork"},
	}, {
		Name:    "stop-against-client-spawn",
		Clients: clients{sends(stop(root)), sends(sim.Child("a"))}, Bounds: oneCrash,
		Sometimes: marks{"Stop during a fork", "reply refused", "turn answered"},
	}, {
		Name: "resume-against-failed-fork", Breaks: breaks{core.DoFork}, Faults: 1,
		Clients:   clients{sends(sim.Child("a")), once(exists("a"), stop("a")), once(stopped, resume("a", core.Own))},
		Sometimes: marks{"fork of a resumed child failed"},
	}}
}
