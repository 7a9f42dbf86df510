package userdata

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/harness/harness/internal/modeltest/rig"
)

// planSave returns an atomic replacement of filePath by the user.
func (e *execution) planSave(filePath string) fileEdit {
	edit := e.planEdit(e.project, step{actor: userActor, verb: "write", path: filePath})
	edit.inPlace = false
	return edit
}

// startUserGit repeats the git script of verb in the background. The function
// that it returns ends the loop. The script may fail, as it races with the binary.
func (e *execution) startUserGit(verb string) (stop func()) {
	if !e.project.hasRepository() {
		return func() {}
	}
	stopFile := filepath.Join(e.scratch.Dir, "stop-git")
	_ = os.Remove(stopFile) // absent before the first loop
	loop := rig.Launch(e.scratch.Command("bash", "-c",
		"for _ in 1 2 3 4; do "+gitScripts[verb]+"; [ -e "+quote(stopFile)+" ] && break; done"))
	e.processes = append(e.processes, loop)
	return func() {
		e.requireNoError(os.WriteFile(stopFile, nil, 0o600))
		<-loop.Done
	}
}

// spawnRacing spawns a new child while the user saves s.path, commits, rebases or runs git gc.
func (e *execution) spawnRacing(s step) {
	if c := e.children[s.actor]; c != nil && c.state == usable {
		return
	}
	r := e.getRunOfChild(s.actor)
	e.activateRun(r)
	verb := []string{"commit", "commit", "repack", "rebase", "commit"}[s.variant%5]
	stopGit := e.startUserGit(verb)
	saved := make(chan error, 1)
	if save := e.planSave(s.path); verb == "rebase" { // a save would make the rebase fail
		saved <- nil
	} else {
		time.AfterFunc(time.Duration(s.variant)*300*time.Microsecond, func() { saved <- e.applyAsUser(save) })
	}
	c := e.spawnChild(r, s)
	stopGit()
	e.requireNoError(<-saved)

	before, after, observed := e.project, e.readProject(), e.listFork(c, false)
	e.recordCommit(before)
	e.recordCommit(after)
	difference := e.recordChange(userActor, after)
	if verb == "rebase" {
		difference.paths.addAll(e.committedPaths)
		difference.paths[ignoreFile] = true
	}
	for _, filePath := range sortKeys(diffTrees(c.files, observed).paths) {
		isRewritten := verb == "rebase" && difference.paths[filePath] // a checkout passes through older versions
		if observed[filePath] != after[filePath] && !isRewritten {
			e.fail(forkIsolation, "torn-snapshot", "%s in the fork of %s is %q, expected %q or %q",
				filePath, c.id, observed[filePath], before[filePath], after[filePath])
		}
	}
	if verb == "rebase" {
		// The listing omits a file that git had created and not yet written, so the fork's tree is not known exactly.
		c.state = released
	}
	c.setFiles(observed)
	c.initialFiles = observed
	e.runInFork(c, ":", false)
	e.markIf(c.hasRepository, markSpawnDuringGit(verb))
	if c.state == released {
		e.settleChild(c)
	}
}

// watchMerge returns a function that reports whether the merge of c has changed a file of the project.
func (e *execution) watchMerge(c *child) func() bool {
	paths := sortKeys(collectPaths(findUnapplied(c, e.project)))
	if len(paths) > 2 {
		paths = []string{paths[0], paths[len(paths)-1]}
	}
	return func() bool {
		return slices.ContainsFunc(paths, func(filePath string) bool {
			content, _ := os.ReadFile(filepath.Join(e.scratch.Project, filePath)) // an absent file has no content
			return string(content) != e.project[filePath]
		})
	}
}

// mergeRacing merges a child while the user saves s.path, and in some variants commits.
func (e *execution) mergeRacing(s step) {
	m := e.prepareMerge(s.actor, isByRoot(s))
	if m == nil {
		return
	}
	save, stopGit, hasStarted := e.planSave(s.path), func() {}, e.watchMerge(m.child)
	if s.variant%5 == 0 {
		stopGit = e.startUserGit("commit")
	}
	waitForMerge := e.startMerge(m)
	deadline := time.Now().Add(time.Duration(s.variant) * time.Millisecond)
	e.pollUntil("the merge has started", func() bool {
		return hasStarted() || !m.isRunning() || time.Now().After(deadline)
	})
	e.markIf(m.isRunning(), markSaveDuringMerge)
	e.requireNoError(e.applyAsUser(save))
	waitForMerge()
	stopGit()
	after := e.readProject()
	if s.variant%5 == 0 {
		e.recordCommit(e.project)
		e.recordCommit(after)
	}
	e.completeRacedMerge(m, after, save)
}

// isSavedPath reports whether filePath is one that save writes, or the name under which a merge keeps such a file.
func isSavedPath(save fileEdit, filePath string) bool {
	original, _, _ := strings.Cut(filePath, "~saved")
	return save.writes.hasFile(original)
}

// requireSaved checks that after has every line of save.
func (e *execution) requireSaved(save fileEdit, after tree) {
	remainingTokens := collectTokens(after.listLines())
	for _, l := range sortLines(save.writes.listLines()) {
		if !remainingTokens[l.token] {
			e.fail(conservation, "concurrent-save-lost", "a merge removed %v, which the user saved during it", l)
		}
	}
}

// completeRacedMerge is completeMerge for a merge during which the user performed save, and may have committed.
func (e *execution) completeRacedMerge(m *mergeAttempt, after tree, save fileEdit) {
	e.requireSaved(save, after)
	racedPaths := diffTrees(e.project, after).paths.filter(func(filePath string) bool {
		return isRef(filePath) || isSavedPath(save, filePath)
	})
	e.completeMerge(m, after, racedPaths)
	e.recordChange(userActor, after)
}

// mergeKilled kills a merge once it has changed a file. In some variants the
// user then saves s.path. A tool of the other run must find the merge complete
// or absent, and so must a tool of the merge's own run.
func (e *execution) mergeKilled(s step) {
	m := e.prepareMerge(s.actor, isByRoot(s))
	if m == nil {
		return
	}
	c, hasStarted := m.child, e.watchMerge(m.child)
	waitForMerge := e.startMerge(m)
	e.pollUntil("the merge has started", func() bool { return hasStarted() || !m.isRunning() })
	if !m.isRunning() {
		waitForMerge()
		e.completeMerge(m, e.readProject(), nil)
		return
	}
	if m.client != nil {
		m.client.Signal(syscall.SIGKILL) // first, or it would become the owner and repeat the merge
	}
	if c.run.state == active {
		e.killOwner(c.run, syscall.SIGKILL)
	}
	if m.client != nil {
		e.waitForExit(m.client)
	}
	e.markIf(len(findUnapplied(c, e.readProject())) > 0, markMergeKilledHalfway)
	var save fileEdit
	if s.variant%3 == 0 {
		save = e.planSave(s.path)
		e.requireNoError(e.applyAsUser(save))
	}
	if s.variant%5 > 0 {
		e.observeKilledMerge(m, e.getOtherRun(c.run), save)
	}
	after := e.observeKilledMerge(m, c.run, save)
	if m.succeeded {
		e.completeRacedMerge(m, after, save)
		return
	}
	e.requireSaved(save, after)
	e.recordChange(userActor, after)
	if len(findUnapplied(c, after).filter(func(l line) bool { return !isSavedPath(save, l.path) })) == 0 {
		// The merge has no visible effect, so it is unknown whether it completed.
		c.state, c.merges = released, nil
		c.run.currentTurn.hasUntrackedEffect, c.run.currentTurn.mayBeRefused = true, true
	}
}

// observeKilledMerge runs a tool of r, and requires that m is then complete or
// absent, apart from the path of save. It sets m.succeeded, and returns the project's tree.
func (e *execution) observeKilledMerge(m *mergeAttempt, r *run, save fileEdit) tree {
	e.activateRun(r)
	e.callTools(r.root, rig.Bash(":"))
	c, after := m.child, e.readProject()
	isUnraced := func(filePath string) bool { return !isSavedPath(save, filePath) }
	changedPaths := diffTrees(e.project, after).paths.filter(isUnraced)
	unappliedPaths, leftovers := collectPaths(findUnapplied(c, after)).filter(isUnraced), changedPaths.subtract(c.written.paths)
	// A merge that an earlier tool found complete must remain so.
	if m.succeeded = m.succeeded || len(changedPaths) > 0; m.succeeded && len(unappliedPaths)+len(leftovers) > 0 {
		e.fail(singleWriter, "partial-merge", "after the merge of %s was killed, a tool of %s ran with %q unmerged and %q left over",
			c.id, r.name, sortKeys(unappliedPaths), sortKeys(leftovers))
	}
	return after
}

// mergeConcurrently merges a child of each run at the same time.
func (e *execution) mergeConcurrently(s step) {
	first := e.children[s.actor]
	otherIndex := slices.IndexFunc(childActors, func(actor string) bool {
		other := e.children[actor]
		return first != nil && other != nil && other.run != first.run && other.state != released && len(other.written.paths) > 0
	})
	if otherIndex < 0 || first.state == released {
		e.mergeChild(s)
		return
	}
	attempts := []*mergeAttempt{e.prepareMerge(s.actor, isByRoot(s)), e.prepareMerge(childActors[otherIndex], isByRoot(s))}
	waitForFirst := e.startMerge(attempts[0])
	time.Sleep(time.Duration(s.variant/2) * 100 * time.Microsecond) // varies the overlap
	waitForSecond := e.startMerge(attempts[1])
	waitForFirst()
	waitForSecond()
	after := e.readProject()
	e.markIf(attempts[0].succeeded && attempts[1].succeeded, markConcurrentMerges)
	if !attempts[0].succeeded {
		slices.Reverse(attempts)
	}
	sharedPaths := attempts[0].child.written.paths.intersect(attempts[1].child.written.paths)
	if !attempts[1].succeeded {
		sharedPaths = nil
	}
	e.checkConcurrentMerges(attempts, after, sharedPaths)
}

// checkConcurrentMerges requires that after is the result of attempts in some
// order. The lines of sharedPaths, which both merges may have changed, are
// checked against both children together.
func (e *execution) checkConcurrentMerges(attempts []*mergeAttempt, after tree, sharedPaths set[string]) {
	total, permitted := diffTrees(e.project, after), newChange()
	for _, m := range attempts {
		if m.succeeded {
			permitted.accumulate(m.child.written)
		}
	}
	for _, l := range sortLines(total.added.subtract(permitted.added)) {
		e.fail(singleWriter, "concurrent-merges-wrong-content", "two concurrent merges added %v, which no merged child wrote there", l)
	}
	for _, l := range sortLines(total.removed.subtract(permitted.removed)) {
		e.fail(singleWriter, "concurrent-merges-removed-line", "two concurrent merges removed %v, which no merged child removed", l)
	}
	for i, m := range attempts {
		difference := total.filter(func(filePath string) bool {
			return m.succeeded && m.child.written.paths[filePath] && !sharedPaths[filePath] || i == 1 && !permitted.paths[filePath]
		})
		for _, l := range sortLines(findUnapplied(m.child, after)) {
			if m.succeeded && (!sharedPaths[l.path] || strings.HasSuffix(l.token, m.child.actor) && m.child.files.hasLine(l)) {
				e.fail(singleWriter, "concurrent-merges-lost-change", "the merge of %s succeeded during another, without its change to %v", m.child.id, l)
			}
		}
		if v := e.checkMerge(m, difference, after, sharedPaths); v != nil && v.symptom == "merge-refused" {
			e.fail(singleWriter, "concurrent-merges-refused", "%s", v.detail)
		} else {
			e.report(v)
		}
		e.recordMerge(m, difference, after, sharedPaths)
		e.project = overlayPaths(e.project, after, difference.paths)
	}
	e.recordChange(userActor, after)
}
