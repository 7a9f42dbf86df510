package userdata

import "slices"

// shrinkHistory returns a subsequence of h for which stillFails is true, and
// from which no single step can be removed. It then tries variant 0 of each step.
func shrinkHistory(h history, stillFails func(history) bool) history {
	tryReplace := func(steps []step) bool {
		candidate := history{h.forkKind, steps}
		if len(steps) == 0 || !stillFails(candidate) {
			return false
		}
		h = candidate
		return true
	}
	for chunkSize := max(len(h.steps)/4, 1); ; chunkSize = max(chunkSize/2, 1) {
		initialCount := len(h.steps)
		for end := len(h.steps); end > 0; end -= chunkSize {
			tryReplace(slices.Delete(slices.Clone(h.steps), max(end-chunkSize, 0), end))
		}
		if chunkSize == 1 && len(h.steps) == initialCount {
			break
		}
	}
	for i, s := range h.steps {
		if s.variant != 0 {
			steps := slices.Clone(h.steps)
			steps[i].variant = 0
			tryReplace(steps)
		}
	}
	return h
}
