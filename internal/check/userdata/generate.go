package userdata

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// generator draws one history. It is a swarm test: each history uses a random
// subset of the operations, actors and paths, so that its steps interact.
type generator struct {
	random     *rand.Rand
	operations []operation
	actors     []string // with repetition, by frequency
	hotPaths   []string
	steps      []step

	// These estimate which steps would apply.
	hasChanges  set[string] // roots and children
	hasReversal set[string] // roots after an undo, and children after a merge
}

// generateHistory returns the history of seed. Consecutive seeds alternate between the kinds in allowedForkKinds.
func generateHistory(seed uint64, allowedForkKinds []string) history {
	random := rand.New(rand.NewPCG(seed, 0))
	g := generator{random: random, hasChanges: set[string]{}, hasReversal: set[string]{}}
	for _, op := range listOperations() {
		if op.verb == "edit" || random.IntN(2) == 0 {
			g.operations = append(g.operations, op)
		}
	}
	g.actors = g.pick([][]string{
		{userActor, userActor, "A", "A", "A", "B"},
		{userActor, "A", "a1", "a1"},
		{userActor, "A", "a1", "a1", "a2"},
		{userActor, "A", "a1", "a1", "B"},
		{userActor, "A", "B", "a1", "a1", "b1", "b1"},
		{userActor, "a1", "a1", "b1", "b1", "b2"},
	})
	for range 2 + random.IntN(3) {
		g.hotPaths = append(g.hotPaths, g.pick(filePaths))
	}
	for stepCount := 8 + random.IntN(9); len(g.steps) < stepCount; {
		g.tryRandomStep()
	}
	g.appendClosingSteps()
	return history{forkKind: allowedForkKinds[seed%uint64(len(allowedForkKinds))], steps: g.steps}
}

func (g *generator) pick[T any](values []T) T { return values[g.random.IntN(len(values))] }

func (g *generator) tryRandomStep() {
	const maximumWeight = 40
	op, actor := g.pick(g.operations), g.pick(g.actors)
	if g.random.IntN(maximumWeight) < op.weight && slices.Contains(op.actors, actor) && g.isUseful(actor, op.verb) {
		g.appendStep(actor, op.verb)
	}
}

func (g *generator) isUseful(actor, verb string) bool {
	switch verb {
	case "merge-concurrent":
		return g.hasChanges[actor] && slices.ContainsFunc(childActors, func(other string) bool {
			return g.hasChanges[other] && other[0] != actor[0]
		})
	case "merge", "merge-racing", "merge-killed", "sync", "discard", "cancel", "undo", "finish", "stop", "pause", "kill", "resume":
		return g.hasChanges[actor]
	case "unmerge", "redo":
		return g.hasReversal[actor]
	case "spawn", "spawn-racing":
		return !slices.ContainsFunc(g.steps, func(s step) bool { return s.actor == actor })
	case "gc", "rm":
		return len(g.steps) > 4
	}
	return true
}

func (g *generator) appendStep(actor, verb string) {
	op, _ := findOperation(actor, verb)
	var arguments []string
	for _, allowed := range op.parameters {
		argument := g.pick(allowed)
		hotArguments := slices.DeleteFunc(slices.Clone(allowed), func(value string) bool {
			return slices.Contains(arguments, value) ||
				!slices.ContainsFunc(g.hotPaths, func(hotPath string) bool { return strings.HasPrefix(hotPath, value) })
		})
		if len(hotArguments) > 0 && g.random.IntN(3) > 0 {
			argument = g.pick(hotArguments)
		}
		arguments = append(arguments, argument)
	}
	g.steps = append(g.steps, newStep(actor, verb, arguments, uint8(g.random.IntN(variantCount))))
	switch verb {
	case "merge", "merge-racing", "merge-killed", "merge-concurrent":
		g.hasChanges[actor], g.hasReversal[actor] = false, true
		if root := strings.ToUpper(actor[:1]); isByRoot(g.steps[len(g.steps)-1]) {
			g.hasChanges[root] = true
		}
	case "undo":
		g.hasChanges[actor], g.hasReversal[actor] = g.random.IntN(2) == 0, true
	case "unmerge", "redo":
		g.hasChanges[actor], g.hasReversal[actor] = true, false
	case "discard", "rm":
		g.hasChanges[actor] = false
	case "spawn", "spawn-racing", "inspect", "commit", "repack":
	default:
		g.hasChanges[actor] = true
	}
	if g.random.IntN(2) == 0 {
		g.appendFollowUp(actor, verb, arguments)
	}
}

// appendFollowUp adds a step that depends on the state which the previous one left.
func (g *generator) appendFollowUp(actor, verb string, arguments []string) {
	switch verb {
	case "kill", "kill-in-command", "pause", "stop":
		g.appendStep(userActor, g.pick([]string{"edit", "write", "delete", "move"}))
	case "undo":
		g.appendStep(actor, g.pick([]string{"undo", "redo"}))
	case "finish", "redo":
		g.appendStep(actor, g.pick([]string{"edit", "write", "undo"}))
	case "ignore":
		hotPaths := g.hotPaths
		g.hotPaths = slices.DeleteFunc(slices.Clone(filePaths), func(filePath string) bool { return !strings.HasPrefix(filePath, arguments[0]) })
		g.appendStep(actor, g.pick([]string{"edit", "write"}))
		g.hotPaths = hotPaths
	case "generate":
		g.appendStep(actor, "merge-killed")
	case "save-in-git":
		g.appendStep(userActor, "gc")
	case "sparse":
		if slices.Contains(childActors, actor) {
			g.appendStep(actor, g.pick([]string{"discard", "cancel"}))
		}
	}
}

// appendClosingSteps merges, collects and reverses some of the outstanding
// changes, since those operations are where a loss becomes visible.
func (g *generator) appendClosingSteps() {
	appendSometimes := func(actors []string, verb string, percent int) {
		for _, actor := range actors {
			if g.isUseful(actor, verb) && g.random.IntN(100) < percent {
				g.appendStep(actor, verb)
			}
		}
	}
	appendSometimes(childActors, "merge-concurrent", 40)
	appendSometimes(childActors, "merge", 60)
	appendSometimes([]string{userActor}, "gc", 25)
	appendSometimes(rootActors, "undo", 70)
	appendSometimes(childActors, "unmerge", 30)
	if slices.ContainsFunc(childActors, func(actor string) bool { return g.hasReversal[actor] }) && g.random.IntN(4) == 0 {
		g.appendStep(userActor, "gc")
		appendSometimes(childActors, "unmerge", 100)
	}
}

// variantCount is a multiple of every modulus that is applied to step.variant.
const variantCount = 60

// isByRoot reports whether the root performs s with a tool, rather than the user with a command.
func isByRoot(s step) bool { return s.variant%2 == 1 }
