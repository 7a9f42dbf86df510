package userdata

import (
	"slices"

	"github.com/harness/harness/internal/modeltest/rig"
)

// hasUniqueWork reports whether freeing c's fork would lose work that cannot be rebuilt.
func (e *execution) hasUniqueWork(c *child) bool {
	projectTokens := collectTokens(e.project.listLines())
	writes := c.unmerged.added.filter(func(l line) bool { return !projectTokens[l.token] && !isBuildOutput(l.path) })
	deletions := c.unmerged.removed.filter(func(l line) bool { return e.project.hasLine(l) && !c.ignoredPaths[l.path] })
	return c.state != released && len(writes)+len(deletions)+len(c.gitTokens) > 0
}

func (e *execution) collectGarbage(s step) {
	if e.runs["A"].state == absent && e.runs["B"].state == absent {
		return
	}
	for _, actor := range rootActors {
		if s.variant%3 > 0 {
			e.finishRun(e.runs[actor])
		}
	}
	e.requireSuccess(completeness, e.waitForExit(e.startCommand("gc", "--all")))
	for _, r := range e.runs {
		for _, c := range r.children {
			isUnique := e.hasUniqueWork(c)
			e.markIf(isUnique && r.state == idle, markGCUnmergedWork)
			e.markIf(isUnique && r.state == idle && len(c.gitTokens) > 0, markGCGitWork)
			if !isUnique && c.turn == nil {
				c.state = released
			}
		}
	}
	e.verifyForks(func(*child) bool { return true })
}

// removeRun deletes a run, with --force if that is needed, and checks the other run's forks.
func (e *execution) removeRun(s step) {
	r := e.runs[s.actor]
	if r.state == absent {
		return
	}
	if r.state == active || s.variant%2 == 0 {
		e.stopRun(r)
	}
	hasUniqueWork := slices.ContainsFunc(r.children, e.hasUniqueWork)
	outcome := e.waitForExit(e.startCommand("rm", r.name))
	if outcome.Exit == 0 && hasUniqueWork {
		e.fail(conservation, "rm-unmerged-work", "rm without --force deleted the run %s, which had unmerged work", r.name)
	}
	if outcome.Exit != 0 {
		e.verifyForks(func(c *child) bool { return c.run == r && e.hasUniqueWork(c) })
		e.requireSuccess(wayOut, e.waitForExit(e.startCommand("rm", "--force", r.name)))
	}
	e.markIf(hasUniqueWork, markRemoveUnmergedWork)
	for _, c := range r.children {
		delete(e.children, c.actor)
	}
	e.runs[s.actor] = e.newRun(s.actor)
	e.verifyForks(func(*child) bool { return true })
}

// discardChild drops a child's work, and in some variants restores it.
func (e *execution) discardChild(s step) {
	c := e.children[s.actor]
	if c == nil || c.state == released {
		return
	}
	if isByRoot(s) {
		e.activateRun(c.run)
		e.settleChild(c)
		if outcome := e.startTools(c.run.root, rig.FS("discard agents/"+c.id))(); outcome.failed {
			e.fail(wayOut, "discard-failed", "%s", outcome.text)
		}
	} else {
		if c.isUnsettled {
			e.requireSuccess(wayOut, e.runCommand(c.run, "stop", c.id))
		}
		e.requireSuccess(wayOut, e.runCommand(c.run, "discard", c.id))
	}
	e.endChild(c, released)
	if s.variant%3 == 0 {
		e.requireSuccess(conservation, e.runCommand(c.run, "discard", "--undo", c.id))
		c.state, e.marks[markDiscardUndo] = frozen, true
		e.verifyFrozenFork(c)
	}
}

func (e *execution) cancelChild(s step) {
	if c := e.children[s.actor]; c != nil && c.state == usable {
		e.requireSuccess(wayOut, e.runCommand(c.run, "cancel", c.id))
		e.endChild(c, frozen)
	}
}

func (e *execution) endChild(c *child, state childState) {
	e.releaseScriptedTurn(&c.agent)
	c.state, c.isUnsettled, c.isStopped = state, false, false
	e.markIf(c.hadSparseFile, markSparseChildEnded)
}
