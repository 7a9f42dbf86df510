package userdata

// mark names a situation that some history must reach.
type mark string

const (
	markStop          mark = "stop during a turn"
	markPause         mark = "pause during a turn"
	markKillInCommand mark = "kill during a command"

	markMergeByUser        mark = "merge by the user"
	markMergeByRoot        mark = "merge by the root"
	markMergeConflict      mark = "merge conflict"
	markMergeIgnoreRule    mark = "merge of an ignore rule"
	markMergeIntoIgnored   mark = "merge of a move into an ignored directory"
	markSaveDuringMerge    mark = "user save during a merge"
	markMergeKilledHalfway mark = "merge killed halfway"
	markConcurrentMerges   mark = "concurrent merges by two runs"
	markSync               mark = "sync"
	markSyncConflict       mark = "sync conflict"

	markMergeUndo             mark = "merge --undo"
	markMergeUndoAfterRelease mark = "merge --undo after gc or discard"
	markUndoConflict          mark = "undo conflict"
	markUndoSharedFile        mark = "undo of a file that another also changed during the turn"
	markUndoOtherRun          mark = "undo of a turn during which the other run wrote"
	markUndoAfterInterruption mark = "undo after a user edit in an interrupted turn"
	markUndoKilledTurn        mark = "undo of a killed turn"
	markUndoIgnoredFile       mark = "undo of an ignored file"
	markUndoMerge             mark = "undo of a turn with a merge"
	markSecondUndo            mark = "second undo"
	markRedo                  mark = "redo"

	markGCUnmergedWork     mark = "gc with unmerged work"
	markGCGitWork          mark = "gc with a side branch, tag or stash"
	markRemoveUnmergedWork mark = "rm with unmerged work"
	markDiscardUndo        mark = "discard --undo"
	markSparseChildEnded   mark = "discard or cancel after a huge sparse file"
)

// listRequiredMarks returns the marks that histories with usedForkKinds must reach together.
func listRequiredMarks(usedForkKinds []string) []mark {
	marks := []mark{
		markStop, markPause, markKillInCommand,
		markMergeByUser, markMergeByRoot, markMergeConflict, markMergeIgnoreRule, markMergeIntoIgnored,
		markSaveDuringMerge, markMergeKilledHalfway, markConcurrentMerges, markSync, markSyncConflict,
		markMergeUndo, markMergeUndoAfterRelease, markUndoConflict, markUndoSharedFile, markUndoOtherRun,
		markUndoAfterInterruption, markUndoKilledTurn, markUndoIgnoredFile, markUndoMerge, markSecondUndo, markRedo,
		markGCUnmergedWork, markGCGitWork, markRemoveUnmergedWork, markDiscardUndo, markSparseChildEnded,
	}
	for _, verb := range []string{"commit", "rebase", "repack"} {
		marks = append(marks, markUserGit(verb), markSpawnDuringGit(verb))
	}
	for _, forkKind := range usedForkKinds {
		marks = append(marks, markIgnoredRewrite(forkKind))
	}
	return marks
}

func markUserGit(verb string) mark { return mark("user git " + verb) }

func markSpawnDuringGit(verb string) mark { return "spawn during " + markUserGit(verb) }

func markIgnoredRewrite(forkKind string) mark {
	return mark(forkKind + " fork read after an in-place rewrite of an ignored file")
}
