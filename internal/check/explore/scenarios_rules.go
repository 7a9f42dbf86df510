package explore

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/spec"
)

func withRules(c core.Call, rules core.RuleMatches) core.Call {
	c.Rules = rules
	return c
}

func setPolicy(policy core.Policy) func(*core.Limits) {
	return func(l *core.Limits) { l.Approve = policy }
}

func setHooks(hooks core.HookSet) func(*core.Limits) {
	return func(l *core.Limits) { l.Hooks = hooks }
}

// ruleScenarios are about permission rules and the answers to approvals.
func ruleScenarios() []*sim.Scenario {
	deny, ask := core.RuleMatches{Deny: "rule", Ask: "rule", Allow: true}, core.RuleMatches{Ask: "rule", Allow: true, Suggested: "x"}
	suggested := withRules(sim.Bash(), core.RuleMatches{Suggested: "x"})
	allow, always := core.Verdict{ID: "allow", Approval: 1, Allow: true}, core.Verdict{ID: "always", Approval: 1, Allow: true, Always: true}
	hooked := sim.Bash()
	hooked.PermissionHook = true
	hookedOutside := hooked
	hookedOutside.Outside = true
	return []*sim.Scenario{{
		Name: "rule-precedence", Prelude: task(), Tune: setPolicy(core.AskAlways),
		Scripts: scripts{root: {sim.Calls(
			withRules(sim.Bash(), deny), withRules(sim.Bash(), core.RuleMatches{Allow: true}), withRules(sim.Bash(), ask),
			withRules(sim.Read(), deny), withRules(sim.Spawn("a"), deny),
		)}},
		Clients:   clients{once(asking("root"), always, allow)},
		Crashes:   1,
		Sometimes: marks{"denied by a rule", "allowed by a rule", "rule asks about bash", "reply refused", "approved"},
	}, {
		Name: "rule-asks-about-a-spawn", Prelude: task(), Tune: setPolicy(core.AskNever),
		Scripts:   scripts{root: {sim.Calls(sim.Spawn("a"), withRules(sim.Spawn("b"), ask))}},
		Clients:   clients{once(asking("root"), allow), once(asking("root"), core.Verdict{ID: "deny", Approval: 1, Reason: sim.Text("reason")})},
		Sometimes: marks{"rule asks about spawn", "approved", "denied"},
	}, {
		Name: "always-allow", Prelude: append(task(), sim.Child("a")), Tune: setPolicy(core.AskAlways),
		Scripts:   scripts{root: {sim.Calls(suggested, suggested)}, "a": {sim.Calls(suggested)}},
		Clients:   clients{once(func(r *spec.Run) bool { return asking("root")(r) && asking("a")(r) }, always)},
		Sometimes: marks{"approval answered by a new rule", "allowed by a rule"},
	}, {
		Name: "permission-hook", Prelude: task(), Tune: setPolicy(core.AskAlways), Blocks: true, Overrides: true,
		Scripts:   scripts{root: {sim.Calls(hooked, hookedOutside)}},
		Clients:   clients{once(asking("root"), allow)},
		Crashes:   1,
		Sometimes: marks{"hook approves", "hook PermissionRequest blocks", "approved", "crash during hook"},
	}}
}

// lifecycleScenarios are about the hooks on results, messages, compaction and the session.
func lifecycleScenarios() []*sim.Scenario {
	reviewed, large := sim.Watch(), sim.Reply{Calls: []core.Call{sim.Read()}, Tokens: 200_000}
	reviewed.After = true
	compactChild := tidy(core.Compact)
	compactChild.Agent = "a"
	hasResult := func(name string) func(*spec.Run) bool {
		return agentIs(name, func(a *spec.Agent) bool { return a.Last.Turn > 0 })
	}
	return []*sim.Scenario{{
		Name: "hook-replaces-a-result", Prelude: task(), Overrides: true,
		Scripts:   scripts{root: {sim.Calls(reviewed)}},
		Crashes:   1,
		Sometimes: marks{"hook replaces a result", "output withheld", "job lost with its owner"},
	}, {
		Name: "prompt-hook", Prelude: task(), Tune: setHooks(core.HookSet{Prompt: true}), Blocks: true,
		Scripts:   scripts{root: {sim.Calls(sim.Read())}},
		Clients:   clients{sends(manual(root, "more"))},
		Crashes:   1,
		Sometimes: marks{"hook UserPromptSubmit blocks", "blocked message fails its turn", "turn steered", "turn answered", "crash during hook"},
	}, {
		Name: "prompt-hook-against-stop", Prelude: []core.Event{sim.Child("a")}, Tune: setHooks(core.HookSet{Prompt: true}), Blocks: true,
		Clients:   clients{sends(stop("a"), manual("a", "continue"))},
		Sometimes: marks{"Stop during hook", "late hook", "blocked message fails its turn", "turn answered"},
	}, {
		Name: "compaction-hooks", Prelude: task(), Blocks: true, Tune: setHooks(core.HookSet{PreCompact: true, PostCompact: true, Restart: true}),
		Scripts:   scripts{root: {large, {Fault: core.Overflow}}},
		Crashes:   1,
		Sometimes: marks{"hook PreCompact blocks", "hook PostCompact auto", "hook SessionStart compact", "turn failed", "turn answered"},
	}, {
		Name: "idle-compaction-hooks", Prelude: []core.Event{sim.Child("a")}, Blocks: true, Tune: setHooks(core.HookSet{PreCompact: true, PostCompact: true}),
		Clients:   clients{once(hasResult("a"), compactChild), once(hasResult("a"), move(core.Merge, "a"))},
		Crashes:   1,
		Sometimes: marks{"hook PreCompact blocks", "hook PostCompact manual", "compacted on request"},
	}, {
		Name: "session-hooks", Prelude: task(), Tune: setHooks(core.HookSet{Restart: true, Interrupt: true, SessionEnd: true}),
		Clients:   clients{once(inTurn("root"), stop(root), core.Exiting{}, core.Exiting{}, manual(root, "continue"))},
		Crashes:   1,
		Sometimes: marks{"hook Interrupt", "hook SessionEnd", "hook SessionStart resume"},
	}, {
		Name: "start-hook-after-reset", Prelude: task(), Tune: setHooks(core.HookSet{Restart: true}),
		Clients:   clients{once(inTurn("root"), withReset(manual(root, "restart")))},
		Sometimes: marks{"hook SessionStart clear"},
	}}
}
