package userdata

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/internal/modeltest/rig"
)

const exitConflict = 5

// changeRecord is a change that a command can reverse: a turn (undo), an undo
// (redo) or a merge (merge --undo).
type changeRecord struct {
	// author is the root whose log entries belong to a turn. It is empty for the other kinds.
	author               string
	startIndex, endIndex int // its range in the log

	total, net change
	newTokens  set[string] // those that it wrote, as opposed to moved
	// racedPaths are those that the user saved during the change, in an unknown order.
	racedPaths set[string]

	wasKilled          bool
	mayBeRefused       bool
	hasUntrackedEffect bool // it may have changed something that a tree does not show

	merges   []*changeRecord // those that a turn performed, or that an undo reversed
	turn     *changeRecord   // of an undo
	child    *child          // of a merge
	accepted change          // of a merge: the part of child.unmerged that it applied
}

func (e *execution) newRecord(author string) *changeRecord {
	return &changeRecord{
		author: author, startIndex: len(e.log), endIndex: len(e.log),
		total: newChange(), net: newChange(), newTokens: set[string]{}, racedPaths: set[string]{},
	}
}

func (r *changeRecord) extend(next change) {
	r.total.accumulate(next)
	r.net.compose(next)
	// A token is new if the change added more copies of it than it removed.
	copyCounts := map[string]int{}
	for l := range next.added {
		copyCounts[l.token]++
	}
	for l := range next.removed {
		copyCounts[l.token]--
	}
	for token, count := range copyCounts {
		if count > 0 {
			r.newTokens[token] = true
		}
	}
}

// interference describes what others changed after a record started.
type interference struct {
	paths       set[string]
	superseded  set[string] // paths where they replaced the record's own change
	directories set[string] // those that they changed before the record ended
	sharedPaths set[string] // paths that they and the record both changed before it ended
}

func (e *execution) findInterference(record *changeRecord) interference {
	found := interference{set[string]{}, set[string]{}, set[string]{}, set[string]{}}
	for offset, entry := range e.log[record.startIndex:] {
		if entry.author == record.author {
			continue
		}
		found.paths.addAll(entry.paths)
		found.superseded.addAll(collectPaths(entry.removed.intersect(record.total.added)))
		for filePath := range entry.paths {
			if record.startIndex+offset < record.endIndex {
				found.directories[path.Dir(filePath)] = true
				if record.total.paths[filePath] {
					found.sharedPaths[filePath] = true
				}
			}
		}
		// Recreating a file supersedes its deletion.
		found.superseded.addAll(entry.paths.intersect(record.total.paths).subtract(collectPaths(record.total.added)))
	}
	return found
}

// findUnreversed returns the lines of record whose reversal is required and is missing from files.
func (e *execution) findUnreversed(record *changeRecord, files tree) set[line] {
	superseded, addedPaths := e.findInterference(record).superseded, collectPaths(record.total.added)
	unreversed := record.net.added.filter(files.hasLine)
	unreversed.addAll(record.net.removed.filter(func(l line) bool { return !files.hasLine(l) && !superseded[l.path] }))
	return unreversed.filter(func(l line) bool {
		isMovedRef := isRef(l.path) && addedPaths[l.path] // undo keeps commits, and restores only deleted refs
		return !isMovedRef && !record.racedPaths[l.path] && (record.author == "" || !isBuildOutput(l.path))
	})
}

// checkReversal checks outcome and the project's new tree, after, as a reversal of record.
func (e *execution) checkReversal(record *changeRecord, outcome rig.Outcome, after tree) *violation {
	command, difference, others := strings.Join(outcome.Args, " "), diffTrees(e.project, after), e.findInterference(record)
	if outcome.Exit != 0 {
		mayConflict := len(others.paths.intersect(record.total.paths))+len(record.racedPaths) > 0 || e.hasKilledTurn(record.author)
		switch {
		case len(difference.paths) > 0:
			return newViolation(conservation, "refusal-changed-files", "%q changed by %v", sortKeys(difference.paths), outcome)
		case len(e.findUnreversed(record, after)) == 0, record.mayBeRefused, outcome.Exit == exitConflict && mayConflict, e.hadSparseFile:
			return nil
		}
		return newViolation(completeness, "reversal-refused", "nothing prevents the reversal of %q: %v", sortKeys(record.total.paths), outcome)
	}
	for _, l := range sortLines(difference.removed.subtract(record.total.added)) {
		return newViolation(attribution, e.describeOrigin(record, l), "%s removed %v, which the reversed change did not write", command, l)
	}
	for _, l := range sortLines(difference.added.subtract(record.total.removed)) {
		if !record.racedPaths[l.path] {
			return newViolation(attribution, "deletion-reversed", "%s added %v, which the reversed change did not remove", command, l)
		}
	}
	for _, filePath := range sortKeys(difference.paths.subtract(record.total.paths)) {
		return newViolation(attribution, "unrelated-file-changed", "%s changed %s, which the reversed change did not", command, filePath)
	}
	remainingTokens := collectTokens(after.listLines())
	for _, l := range sortLines(difference.removed) {
		if !remainingTokens[l.token] && !record.newTokens[l.token] && !isRef(l.path) && !isBuildOutput(l.path) {
			return newViolation(conservation, "moved-file-lost-in-reversal", "%s removed the last copy of %v, which the reversed change only moved", command, l)
		}
	}
	for _, l := range sortLines(e.findUnreversed(record, after)) {
		isNamed := strings.Contains(outcome.Stdout+outcome.Stderr, strings.TrimPrefix(l.path, refDirectory+"heads/"))
		switch {
		case isNamed && e.mayLeaveFile(record, l.path, after):
		case record.net.removed[l] && !remainingTokens[l.token]:
			return newViolation(conservation, "original-not-restored", "%s did not restore %v", command, l)
		default:
			return newViolation(completeness, "change-not-reversed", "%s did not reverse the change to %v", command, l)
		}
	}
	return nil
}

// mayLeaveFile reports whether the reversal of record, which resulted in after,
// has a cause to leave filePath unreversed, provided that it names the file.
func (e *execution) mayLeaveFile(record *changeRecord, filePath string, after tree) bool {
	others := e.findInterference(record)
	isAmbiguous := record.wasKilled || others.directories[path.Dir(filePath)]
	// A conflict in an ignored file leaves that file, where one in any other file refuses the undo.
	isIgnoredConflict := record.child == nil && e.ignoredPaths[filePath] && others.paths[filePath]
	// The destination of a move stays while its source cannot be restored.
	tokens := collectTokens(after.parseFile(filePath))
	unrestoredSources := record.total.removed.filter(func(l line) bool { return l.path != filePath && tokens[l.token] && !after.hasLine(l) })
	holdsMovedFile := len(unrestoredSources) > 0 && len(others.paths.intersect(record.total.paths))+len(others.directories) > 0
	return isAmbiguous || isIgnoredConflict || holdsMovedFile
}

func (e *execution) hasKilledTurn(author string) bool {
	r := e.runs[author]
	return r != nil && (slices.ContainsFunc(r.turns, func(turn *changeRecord) bool { return turn.wasKilled }) ||
		slices.ContainsFunc(r.undos, func(undo *changeRecord) bool { return undo.turn.wasKilled }))
}

// describeOrigin returns the symptom for the wrongful removal of l: the state of record's run when l was written.
func (e *execution) describeOrigin(record *changeRecord, l line) string {
	if state := e.origins[l.token][record.author]; state == interrupted || state == active {
		return fmt.Sprintf("edit-while-%s-reversed", state)
	}
	return "edit-reversed"
}

// matchReversal checks a command that reverses the last of records. The binary
// may skip a record in which nothing remains to be reversed. It returns the
// index of the reversed record, or -1 if there is none.
func (e *execution) matchReversal(records []*changeRecord, outcome rig.Outcome, after tree) int {
	var firstViolation *violation
	for i, record := range slices.Backward(records) {
		if len(record.total.paths) == 0 && !record.hasUntrackedEffect {
			continue
		}
		v := e.checkReversal(record, outcome, after)
		switch {
		case v == nil && outcome.Exit == 0:
			return i
		case v == nil:
			return -1
		case len(e.findUnreversed(record, e.project)) > 0:
			e.report(v)
		case firstViolation == nil:
			firstViolation = v
		}
	}
	if v := e.checkReversal(e.newRecord(""), outcome, after); v != nil {
		e.report(firstViolation)
		e.report(v)
	}
	return -1
}

func (e *execution) undoTurn(s step) {
	r := e.runs[s.actor]
	if r.state == absent {
		return
	}
	if s.variant%3 == 0 {
		e.stopRun(r)
	}
	e.finishRun(r)
	if s.variant%10 == 1 {
		e.runCommand(r, "undo", "--dry-run")
		e.requireUnchangedProject("undo --dry-run")
	}
	outcome, after := e.runCommand(r, "undo"), e.readProject()
	index := e.matchReversal(r.turns, outcome, after)
	e.markIf(outcome.Exit == exitConflict, markUndoConflict)
	if index < 0 {
		return
	}
	turn := r.turns[index]
	e.markUndo(turn, after)
	if !e.project.hasRepository() && after.hasRepository() {
		if fsck := e.scratch.Shell("git fsck --no-dangling"); fsck.Exit != 0 {
			e.fail(conservation, "repository-damaged", "undo restored an inconsistent repository: %v", fsck)
		}
	}
	difference := e.recordChange(r.actor, after)
	undo := e.newRecord("")
	undo.extend(difference)
	undo.turn, undo.hasUntrackedEffect = turn, true
	r.turns, r.undos = slices.Delete(r.turns, index, index+1), append(r.undos, undo)
	for _, merge := range slices.Backward(turn.merges) {
		if slices.Contains(merge.child.merges, merge) {
			e.reopenMerge(merge)
			undo.merges = slices.Insert(undo.merges, 0, merge)
		}
	}
}

func (e *execution) markUndo(turn *changeRecord, after tree) {
	if len(diffTrees(e.project, after).paths) == 0 {
		return
	}
	e.markIf(len(e.findInterference(turn).sharedPaths) > 0, markUndoSharedFile)
	e.markIf(len(turn.merges) > 0, markUndoMerge)
	e.markIf(turn.wasKilled, markUndoKilledTurn)
	e.markIf(slices.ContainsFunc(sortKeys(turn.total.paths), after.matchesIgnoreRule), markUndoIgnoredFile)
	e.markIf(len(e.runs[turn.author].undos) > 0, markSecondUndo)
	for _, entry := range e.log[turn.startIndex:turn.endIndex] {
		e.markIf(entry.author != turn.author && entry.author != userActor, markUndoOtherRun)
		for l := range entry.added {
			e.markIf(entry.author == userActor && e.origins[l.token][turn.author] == interrupted, markUndoAfterInterruption)
		}
	}
}

func (e *execution) redoTurn(s step) {
	r := e.runs[s.actor]
	if len(r.undos) == 0 {
		return
	}
	e.finishRun(r)
	outcome, after := e.runCommand(r, "redo"), e.readProject()
	index := e.matchReversal(r.undos, outcome, after)
	if index < 0 {
		return
	}
	undo := r.undos[index]
	e.markIf(len(e.recordChange(r.actor, after).paths) > 0, markRedo)
	r.undos, r.turns = slices.Delete(r.undos, index, index+1), append(r.turns, undo.turn)
	slices.SortStableFunc(r.turns, func(a, b *changeRecord) int { return a.startIndex - b.startIndex })
	for _, merge := range undo.merges {
		e.closeMerge(merge)
	}
}

func (e *execution) undoMerge(s step) {
	c := e.children[s.actor]
	if c == nil || len(c.merges) == 0 {
		return
	}
	e.settleChild(c)
	outcome, after := e.runCommand(c.run, "merge", "--undo", c.id), e.readProject()
	if index := e.matchReversal(c.merges, outcome, after); index >= 0 {
		e.recordChange(userActor, after)
		e.reopenMerge(c.merges[index])
		e.marks[markMergeUndo] = true
		e.markIf(c.state == released, markMergeUndoAfterRelease)
	}
}

// reopenMerge records that merge was reversed, so that its child's work is unmerged again.
func (e *execution) reopenMerge(merge *changeRecord) {
	c := merge.child
	c.merges = slices.DeleteFunc(c.merges, func(other *changeRecord) bool { return other == merge })
	c.unmerged.compose(change{
		added:   merge.accepted.added.filter(func(l line) bool { return !e.project.hasLine(l) && (c.files.hasLine(l) || c.unmerged.removed[l]) }),
		removed: merge.accepted.removed.filter(func(l line) bool { return e.project.hasLine(l) && (!c.files.hasLine(l) || c.unmerged.added[l]) }),
	})
}

// closeMerge records that the reversal of merge was itself reversed.
func (e *execution) closeMerge(merge *changeRecord) {
	c := merge.child
	c.merges = append(c.merges, merge)
	slices.SortStableFunc(c.merges, func(a, b *changeRecord) int { return a.startIndex - b.startIndex })
	c.unmerged.compose(change{
		added:   merge.accepted.removed.filter(func(l line) bool { return !e.project.hasLine(l) && (c.files.hasLine(l) || c.unmerged.removed[l]) }),
		removed: merge.accepted.added.filter(func(l line) bool { return e.project.hasLine(l) && (!c.files.hasLine(l) || c.unmerged.added[l]) }),
	})
}
