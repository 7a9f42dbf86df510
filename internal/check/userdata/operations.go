package userdata

import "slices"

// The files that steps name. The template commits those under src, leaves those
// under notes untracked, and ignores the rest. Each directory's last is absent.
var (
	movablePaths = []string{"src/a", "src/b", "src/c", "notes/a", "notes/b", ".env", "results/a", "results/b"}
	filePaths    = append(slices.Clone(movablePaths), "dist/app", "dist/lib")
	// switchableRules are the ignore rules that steps add and remove.
	switchableRules = []string{".env", "results/", "notes/"}
	ignoreRules     = append(slices.Clone(switchableRules), buildDirectory)
)

// operation describes the steps that have one verb.
type operation struct {
	actors     []string
	verb       string
	parameters [][]string // the allowed values of step.path and step.target
	weight     int        // relative frequency in generated histories
	execute    func(*execution, step)
}

func listOperations() []operation {
	user, roots, children := []string{userActor}, rootActors, childActors
	everyone := slices.Concat(user, roots, children)
	onePath := [][]string{filePaths}
	return []operation{
		{everyone, "edit", onePath, 40, (*execution).changeFiles},
		{everyone, "write", onePath, 14, (*execution).changeFiles},
		{everyone, "delete", onePath, 10, (*execution).changeFiles},
		{everyone, "move", [][]string{movablePaths, filePaths}, 20, (*execution).changeFiles},
		{everyone, "ignore", [][]string{switchableRules}, 16, (*execution).changeFiles},
		{children, "generate", nil, 4, (*execution).changeFiles},
		{slices.Concat(roots, children), "sparse", nil, 2, (*execution).toggleSparseFile},

		{everyone, "commit", nil, 6, (*execution).runGit},
		{user, "rebase", nil, 5, (*execution).runGit},
		{slices.Concat(user, children), "repack", nil, 3, (*execution).runGit},
		{roots, "clean", nil, 2, (*execution).runGit},
		{roots, "delete-branch", nil, 1, (*execution).runGit},
		{roots, "delete-repository", nil, 1, (*execution).runGit},
		{children, "save-in-git", nil, 4, (*execution).saveInGit},

		{roots, "finish", nil, 24, func(e *execution, s step) { e.finishRun(e.runs[s.actor]) }},
		{roots, "resume", nil, 4, func(e *execution, s step) { e.activateRun(e.runs[s.actor]) }},
		{roots, "stop", nil, 10, func(e *execution, s step) { e.stopRun(e.runs[s.actor]) }},
		{roots, "pause", nil, 14, (*execution).pauseRun},
		{roots, "kill", nil, 20, (*execution).signalOwner},
		{roots, "kill-in-command", onePath, 6, (*execution).killInCommand},
		{roots, "undo", nil, 24, (*execution).undoTurn},
		{roots, "redo", nil, 12, (*execution).redoTurn},
		{roots, "rm", nil, 5, (*execution).removeRun},
		{user, "gc", nil, 6, (*execution).collectGarbage},

		{children, "spawn", nil, 4, func(e *execution, s step) { e.ensureChild(s) }},
		{children, "spawn-racing", onePath, 12, (*execution).spawnRacing},
		{children, "inspect", nil, 3, (*execution).inspectChild},
		{children, "merge", nil, 16, (*execution).mergeChild},
		{children, "merge-racing", onePath, 8, (*execution).mergeRacing},
		{children, "merge-killed", onePath, 5, (*execution).mergeKilled},
		{children, "merge-concurrent", nil, 12, (*execution).mergeConcurrently},
		{children, "unmerge", nil, 12, (*execution).undoMerge},
		{children, "sync", nil, 14, (*execution).syncChild},
		{children, "discard", nil, 5, (*execution).discardChild},
		{children, "cancel", nil, 2, (*execution).cancelChild},
	}
}

func findOperation(actor, verb string) (operation, bool) {
	for _, op := range listOperations() {
		if op.verb == verb && slices.Contains(op.actors, actor) {
			return op, true
		}
	}
	return operation{}, false
}
