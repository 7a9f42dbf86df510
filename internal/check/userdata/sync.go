package userdata

import (
	"fmt"
	"slices"
	"strings"
)

func isConflictMarker(text string) bool {
	return slices.ContainsFunc([]string{"<<<<<<<", "|||||||", "=======", ">>>>>>>"}, func(marker string) bool {
		return strings.HasPrefix(text, marker)
	})
}

// syncChild brings the project's files into a child, which then resolves each conflict by keeping both sides.
func (e *execution) syncChild(s step) {
	c := e.children[s.actor]
	if c == nil || c.state != usable {
		return
	}
	e.settleChild(c)
	outcome := e.runCommand(c.run, "sync", c.id)
	if outcome.Exit != 0 && outcome.Exit != exitConflict {
		if !c.hadSparseFile && !e.hadSparseFile {
			e.requireSuccess(completeness, outcome)
		}
		return
	}
	observed := e.listFork(c, true)
	e.report(e.checkSync(c, observed))
	e.markIf(len(diffTrees(c.files, observed).paths) > 0, markSync)
	c.hadSparseFile = c.hadSparseFile || e.hadSparseFile

	resolution := fileEdit{writes: tree{}, inPlace: true}
	for _, filePath := range sortKeys(observed) {
		lines := splitLines(observed[filePath])
		if strings.Contains(filePath, "~root") {
			resolution.deletes = append(resolution.deletes, filePath)
			resolution.writes[fmt.Sprintf("src/resolved-%d", e.nextSerial())] = observed[filePath]
		} else if slices.ContainsFunc(lines, isConflictMarker) {
			resolution.writes[filePath] = joinLines(slices.DeleteFunc(lines, isConflictMarker))
		}
	}
	c.setFiles(observed)
	e.editFork(c, resolution, false, true)
	e.markIf(!resolution.isEmpty(), markSyncConflict)

	// The child's work is now its difference from the project, in the files that it has changed.
	work := diffTrees(e.project, c.files).filter(func(filePath string) bool { return c.written.paths[filePath] })
	c.written.accumulate(work)
	work.added = work.added.filter(func(l line) bool { return !c.ignoredPaths[l.path] || c.unmerged.added[l] })
	c.unmerged = work.filter(func(filePath string) bool {
		return !e.project.matchesIgnoreRule(filePath) || collectPaths(c.unmerged.added)[filePath]
	})
}

// listFork returns the content of c's fork, without comparing it with c.files.
func (e *execution) listFork(c *child, useExec bool) tree {
	output, succeeded := e.executeInFork(c, listForkCommand, useExec)
	if !succeeded {
		e.failUnreachableFork(c, output)
	}
	return parseForkListing(output)
}

// checkSync checks observed, the content of c's fork after a sync.
func (e *execution) checkSync(c *child, observed tree) *violation {
	observedTokens, knownTokens := collectTokens(observed.listLines()), collectTokens(e.project.listLines())
	for _, l := range sortLines(c.unmerged.added) {
		if !observedTokens[l.token] && !e.wasEverInProject(l) {
			return newViolation(conservation, "sync-lost-work", "the sync of %s removed %v, which was unmerged", c.id, l)
		}
	}
	knownTokens.addAll(collectTokens(c.files.listLines()))
	for _, l := range sortLines(observed.listLines()) {
		if !knownTokens[l.token] && !isConflictMarker(l.token) {
			return newViolation(forkIsolation, "sync-added-line", "the sync of %s added %v, which the project does not have", c.id, l)
		}
	}
	for _, filePath := range sortKeys(diffTrees(e.project.withoutRefs(), observed).paths) {
		isIgnored := c.ignoredPaths[filePath] || e.project.matchesIgnoreRule(filePath)
		if !isIgnored && !c.written.paths[filePath] && !strings.Contains(filePath, "~root") {
			return newViolation(completeness, "change-not-synced", "after the sync of %s, %s is %q, and in the project it is %q",
				c.id, filePath, observed[filePath], e.project[filePath])
		}
	}
	return nil
}

func (e *execution) wasEverInProject(l line) bool {
	return slices.ContainsFunc(e.log, func(entry logEntry) bool { return entry.added[l] })
}
