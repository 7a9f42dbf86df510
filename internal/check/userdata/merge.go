package userdata

import (
	"slices"
	"strings"

	"github.com/harness/harness/internal/modeltest/rig"
)

// mergeAttempt is one merge, and how it ended.
type mergeAttempt struct {
	child  *child
	author string       // userActor for harness merge, or the root for its fs tool
	client *rig.Process // harness merge

	succeeded, conflicted bool
	output                string
}

// prepareMerge settles the child of actor. It returns nil if there is none to merge.
func (e *execution) prepareMerge(actor string, byRoot bool) *mergeAttempt {
	c := e.children[actor]
	if c == nil || c.state == released {
		return nil
	}
	m := &mergeAttempt{child: c, author: userActor}
	if byRoot {
		m.author = c.run.actor
		e.activateRun(c.run)
	}
	e.settleChild(c)
	return m
}

// startMerge starts m, and returns a function that waits for its end.
func (e *execution) startMerge(m *mergeAttempt) func() {
	r := m.child.run
	if m.author != userActor {
		waitForResult := e.startTools(r.root, rig.FS("merge agents/"+m.child.id))
		return func() {
			outcome := waitForResult()
			m.succeeded, m.output = !outcome.failed, outcome.text
			m.conflicted = outcome.failed && strings.Contains(strings.ToLower(outcome.text), "conflict")
		}
	}
	m.client = e.startCommand("merge", "--run", r.name, m.child.id)
	return func() {
		outcome := e.waitForExit(m.client)
		m.succeeded, m.conflicted, m.output = outcome.Exit == 0, outcome.Exit == exitConflict, outcome.Stdout+outcome.Stderr
	}
}

// isRunning reports whether m, which has started, may still be in progress.
func (m *mergeAttempt) isRunning() bool {
	if m.client != nil {
		return !hasExited(m.client)
	}
	turn := m.child.run.root.turn
	select {
	case turn.current = <-turn.requests:
	default:
	}
	return turn.current == nil && !hasExited(m.child.run.owner)
}

func (e *execution) mergeChild(s step) {
	if m := e.prepareMerge(s.actor, isByRoot(s)); m != nil {
		e.startMerge(m)()
		e.completeMerge(m, e.readProject(), nil)
	}
}

// completeMerge checks and records m, after which the project is after. The
// checks exclude racedPaths, which the caller must check and record.
func (e *execution) completeMerge(m *mergeAttempt, after tree, racedPaths set[string]) {
	difference := diffTrees(e.project, after).filter(func(filePath string) bool { return !racedPaths[filePath] })
	e.report(e.checkMerge(m, difference, after, racedPaths))
	e.recordMerge(m, difference, after, racedPaths)
	e.project = overlayPaths(e.project, after, difference.paths)
}

// overlayPaths returns a copy of base in which paths are as they are in source.
func overlayPaths(base, source tree, paths set[string]) tree {
	edit := fileEdit{writes: tree{}}
	for filePath := range paths {
		if source.hasFile(filePath) {
			edit.writes[filePath] = source[filePath]
		} else {
			edit.deletes = append(edit.deletes, filePath)
		}
	}
	return edit.applyTo(base)
}

// checkMerge checks difference, which m made to the project, against what m's child wrote.
func (e *execution) checkMerge(m *mergeAttempt, difference change, after tree, racedPaths set[string]) *violation {
	c := m.child
	if !m.succeeded {
		if len(difference.paths) > 0 {
			return newViolation(conservation, "refusal-changed-files", "a failed merge of %s changed %q: %s", c.id, sortKeys(difference.paths), m.output)
		}
		if c.hadSparseFile || e.hadSparseFile || len(racedPaths.intersect(c.written.paths)) > 0 || m.conflicted && e.mayConflict(c) {
			return nil
		}
		return newViolation(completeness, "merge-refused", "nothing conflicts with the work of %s: %s", c.id, m.output)
	}
	remainingTokens := collectTokens(after.listLines())
	for _, l := range sortLines(difference.removed) {
		switch {
		case !c.written.removed[l]:
			return newViolation(conservation, "merge-removed-line", "the merge of %s removed %v, which the child did not remove", c.id, l)
		case e.isIgnored(c, l.path):
			return newViolation(conservation, "ignored-file-overwritten", "the merge of %s removed %v, an ignored file", c.id, l)
		case !remainingTokens[l.token] && e.wasMovedUnchanged(c, l.path, racedPaths):
			return newViolation(conservation, "moved-file-lost", "the merge of %s removed %v, which the child only moved", c.id, l)
		}
	}
	for _, l := range sortLines(difference.added.subtract(c.written.added)) {
		return newViolation(conservation, "merge-added-line", "the merge of %s added %v, which the child did not write", c.id, l)
	}
	for _, filePath := range sortKeys(difference.paths.subtract(c.written.paths)) {
		return newViolation(conservation, "unrequested-change", "the merge of %s changed %s, which the child did not", c.id, filePath)
	}
	for _, l := range sortLines(findUnapplied(c, after)) {
		if !racedPaths[l.path] {
			return newViolation(completeness, "change-not-merged", "the merge of %s did not apply the change to %v: %s", c.id, l, m.output)
		}
	}
	return nil
}

// findUnapplied returns the unmerged lines of c's unignored files whose addition or removal is missing from files.
func findUnapplied(c *child, files tree) set[line] {
	unapplied := c.unmerged.removed.filter(files.hasLine)
	unapplied.addAll(c.unmerged.added.filter(func(l line) bool { return !files.hasLine(l) }))
	return unapplied.filter(func(l line) bool { return !c.ignoredPaths[l.path] })
}

// isIgnored reports whether filePath is certainly ignored in the project, and was when c was spawned.
func (e *execution) isIgnored(c *child, filePath string) bool {
	isRuleStable := !slices.ContainsFunc(e.log[c.spawnIndex:], func(entry logEntry) bool {
		return entry.paths[ignoreFile] || entry.source == c && entry.paths[filePath]
	})
	return c.hasRepository && e.project.hasRepository() && !e.committedPaths[filePath] && isRuleStable && c.initialFiles.matchesIgnoreRule(filePath)
}

// wasMovedUnchanged reports whether c has the project's filePath at another path, as unmerged work.
func (e *execution) wasMovedUnchanged(c *child, filePath string, racedPaths set[string]) bool {
	for target := range collectPaths(c.unmerged.added) {
		// If filePath exists again, the fork is as after a build that copied it, and then an overwrite.
		isBuildCopy := isBuildOutput(target) && c.files.hasFile(filePath)
		if c.files[target] == e.project[filePath] && !racedPaths[target] && !isBuildCopy {
			return true
		}
	}
	return false
}

// mayConflict reports whether c changed a file that was ignored, or that anyone else has changed since the spawn.
func (e *execution) mayConflict(c *child) bool {
	return len(c.written.paths.intersect(c.ignoredPaths)) > 0 ||
		slices.ContainsFunc(sortKeys(c.written.paths), e.project.matchesIgnoreRule) ||
		slices.ContainsFunc(e.log[c.spawnIndex:], func(entry logEntry) bool {
			return entry.source != c && len(entry.paths.intersect(c.written.paths)) > 0
		})
}

func (e *execution) recordMerge(m *mergeAttempt, difference change, after tree, racedPaths set[string]) {
	c := m.child
	e.markIf(m.conflicted, markMergeConflict)
	if !m.succeeded {
		return
	}
	// In racedPaths, the merge's part is the lines that its child wrote or removed.
	raced := diffTrees(e.project, after).filter(func(filePath string) bool { return racedPaths[filePath] && c.written.paths[filePath] })
	raced.added, raced.removed = raced.added.intersect(c.written.added), raced.removed.intersect(c.written.removed)
	raced.accumulate(difference)
	difference = raced
	accepted := change{
		added:   c.unmerged.added.filter(func(l line) bool { return after.hasLine(l) || racedPaths[l.path] }),
		removed: c.unmerged.removed.filter(func(l line) bool { return !after.hasLine(l) }),
	}
	c.unmerged.added, c.unmerged.removed = c.unmerged.added.subtract(accepted.added), c.unmerged.removed.subtract(accepted.removed)
	e.appendLog(logEntry{change: difference, author: m.author, source: c})
	merge := e.newRecord("")
	merge.extend(difference)
	merge.child, merge.accepted = c, accepted
	merge.racedPaths = racedPaths.intersect(c.written.paths)
	merge.hasUntrackedEffect = c.hadSparseFile || len(merge.racedPaths)+len(accepted.added)+len(accepted.removed) > 0
	c.merges = append(c.merges, merge)
	if r := e.runs[m.author]; r != nil {
		r.currentTurn.merges = append(r.currentTurn.merges, merge)
		r.currentTurn.racedPaths.addAll(merge.racedPaths)
		r.currentTurn.hasUntrackedEffect = r.currentTurn.hasUntrackedEffect || merge.hasUntrackedEffect
	}
	e.hadSparseFile = e.hadSparseFile || c.hadSparseFile
	if len(difference.paths) > 0 {
		e.markIf(m.author == userActor, markMergeByUser)
		e.markIf(m.author != userActor, markMergeByRoot)
		e.markIf(difference.paths[ignoreFile], markMergeIgnoreRule)
		e.markIf(slices.ContainsFunc(sortKeys(collectPaths(difference.added)), c.files.matchesIgnoreRule), markMergeIntoIgnored)
	}
}
