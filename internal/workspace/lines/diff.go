// Package lines compares and merges texts line by line. A line keeps its own
// ending, so no byte is ever normalised.
package lines

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// MaxSize is the largest file that is treated as text.
const MaxSize = 32 << 20

// Binary reports whether content is not text, by git's rule.
func Binary(content string) bool {
	return strings.IndexByte(content[:min(len(content), 8000)], 0) >= 0
}

// Split cuts text after each LF.
func Split(text string) []string { return slices.Collect(strings.Lines(text)) }

// Edit replaces a[Start:End] with b[ReplStart:ReplEnd].
type Edit = lcs.Diff

// Diff returns the edits that turn a into b, in order, with at least one
// unchanged line between any two.
func Diff(a, b []string) []Edit {
	// The library gives up after about a hundred differing lines. Lines that
	// only one side has cannot match, so they are kept out of its sight.
	sharedA, atA := shared(a, b)
	sharedB, atB := shared(b, a)
	var edits []Edit
	nextA, nextB := 0, 0
	keep := func(i, j int) {
		if i > nextA || j > nextB {
			edits = append(edits, Edit{Start: nextA, End: i, ReplStart: nextB, ReplEnd: j})
		}
		nextA, nextB = i+1, j+1
	}
	match(sharedA, sharedB, 0, 0, func(i, j int) { keep(atA[i], atB[j]) })
	keep(len(a), len(b))
	return edits
}

// shared returns the lines of a that occur in b, and their positions.
func shared(a, b []string) (common []string, at []int) {
	inB := make(map[string]bool, len(b))
	for _, line := range b {
		inB[line] = true
	}
	for i, line := range a {
		if inB[line] {
			common, at = append(common, line), append(at, i)
		}
	}
	return common, at
}

// match calls keep for each pair of matched lines, in order. It looks again
// inside each edit, which is where the library leaves what it gave up on.
func match(a, b []string, offA, offB int, keep func(i, j int)) {
	if len(a) == 0 || len(b) == 0 {
		return
	}
	i, j := 0, 0
	for _, e := range append(lcs.DiffLines(a, b), Edit{Start: len(a), End: len(a), ReplStart: len(b), ReplEnd: len(b)}) {
		for ; i < e.Start; i, j = i+1, j+1 {
			keep(offA+i, offB+j)
		}
		if e.End-e.Start < len(a) {
			match(a[e.Start:e.End], b[e.ReplStart:e.ReplEnd], offA+e.Start, offB+e.ReplStart, keep)
		}
		i, j = e.End, e.ReplEnd
	}
}
