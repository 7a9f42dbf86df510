package lines

import (
	"cmp"
	"slices"
	"strings"
)

// Labels name the two sides in conflict markers.
type Labels struct{ Ours, Theirs string }

// change is one side's edit. Among repeated lines the same edit can be placed
// anywhere in base[lo:hi], so all of that counts as touched.
type change struct {
	start, end int
	lo, hi     int
	repl       []string
	theirs     bool
}

// Merge applies to base the edits of both sides. Edits that overlap or touch
// conflict unless they have the same result; then clean is false, and merged
// holds both versions between markers.
func Merge(base, ours, theirs string, labels Labels) (merged string, clean bool) {
	old := Split(base)
	all := append(changes(old, Split(ours), false), changes(old, Split(theirs), true)...)
	slices.SortStableFunc(all, func(a, b change) int { return cmp.Compare(a.lo, b.lo) })
	var out []string
	clean = true
	next := 0
	for len(all) > 0 {
		lo, hi, n := all[0].lo, all[0].hi, 1
		for ; n < len(all) && all[n].lo <= hi; n++ {
			hi = max(hi, all[n].hi)
		}
		left, right := apply(old, lo, hi, all[:n], false), apply(old, lo, hi, all[:n], true)
		out = append(out, old[next:lo]...)
		switch {
		case slices.Equal(right, old[lo:hi]), slices.Equal(left, right):
			out = append(out, left...)
		case slices.Equal(left, old[lo:hi]):
			out = append(out, right...)
		default:
			out, clean = append(out, marked(left, right, labels, lineEnd(ours))...), false
		}
		all, next = all[n:], hi
	}
	return strings.Join(append(out, old[next:]...), ""), clean
}

func changes(old, side []string, theirs bool) []change {
	edits := Diff(old, side)
	out := make([]change, len(edits))
	for i, e := range edits {
		upOld, downOld := slack(old, e.Start, e.End)
		upNew, downNew := slack(side, e.ReplStart, e.ReplEnd)
		floor, ceiling := 0, len(old)
		if i > 0 {
			floor = edits[i-1].End
		}
		if i+1 < len(edits) {
			ceiling = edits[i+1].Start
		}
		out[i] = change{
			start: e.Start, end: e.End, repl: side[e.ReplStart:e.ReplEnd], theirs: theirs,
			lo: max(floor, e.Start-max(upOld, upNew)), hi: min(ceiling, e.End+max(downOld, downNew)),
		}
	}
	return out
}

// slack returns how far the block text[start:end] can slide each way and
// leave the same text around it.
func slack(text []string, start, end int) (up, down int) {
	if start == end {
		return 0, 0
	}
	for up < start && text[start-up-1] == text[end-up-1] {
		up++
	}
	for end+down < len(text) && text[start+down] == text[end+down] {
		down++
	}
	return up, down
}

// apply returns one side's version of old[lo:hi].
func apply(old []string, lo, hi int, group []change, theirs bool) (out []string) {
	for _, c := range group {
		if c.theirs == theirs {
			out, lo = append(append(out, old[lo:c.start]...), c.repl...), c.end
		}
	}
	return append(out, old[lo:hi]...)
}

const opening, closing = "<<<<<<< ", ">>>>>>> "

// marked puts markers around the part in which two versions differ.
func marked(left, right []string, labels Labels, eol string) []string {
	head, tail := 0, 0
	for head < min(len(left), len(right)) && left[head] == right[head] {
		head++
	}
	for head+tail < min(len(left), len(right)) && left[len(left)-1-tail] == right[len(right)-1-tail] {
		tail++
	}
	middle := func(side []string) []string {
		text := strings.Join(side[head:len(side)-tail], "")
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += eol
		}
		return []string{text}
	}
	return slices.Concat(left[:head],
		[]string{opening + labels.Ours + eol}, middle(left),
		[]string{"=======" + eol}, middle(right),
		[]string{closing + labels.Theirs + eol}, left[len(left)-tail:])
}

func lineEnd(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

// Marked reports whether text still holds a marker that [Merge] wrote with
// these labels.
func Marked(text string, labels Labels) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); line == opening+labels.Ours || line == closing+labels.Theirs {
			return true
		}
	}
	return false
}
