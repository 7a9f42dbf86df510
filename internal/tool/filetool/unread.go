package filetool

import (
	"math"
	"slices"
	"strings"
)

// LineRange is the lines from First to Last inclusive, counted from 1. Lists of
// ranges are sorted and do not overlap.
type LineRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// UnreadLines lists the lines of one version of a file that no read has shown in full.
type UnreadLines struct {
	Version Version     `json:"version"`
	Ranges  []LineRange `json:"ranges"`
}

// getUnread returns the unread lines of k.Versions[path]. If a hook has changed
// a partly read file, the recorded ranges are stale and every line is unread.
func (k *Known) getUnread(path string) []LineRange {
	unread, isPartial := k.Unread[path]
	if isPartial && unread.Version != k.Versions[path] {
		return []LineRange{{1, math.MaxInt32}}
	}
	return unread.Ranges
}

// updateUnread records resp.Unread. It must run before k.Versions is updated.
func (k *Known) updateUnread(resp Response) {
	ranges := resp.Unread
	if k.Versions[resp.Path] == resp.Version {
		ranges = intersectRanges(ranges, k.getUnread(resp.Path))
	}
	if len(ranges) == 0 {
		delete(k.Unread, resp.Path)
		return
	}
	if k.Unread == nil {
		k.Unread = map[string]UnreadLines{}
	}
	k.Unread[resp.Path] = UnreadLines{resp.Version, ranges}
}

func intersectRanges(a, b []LineRange) (intersection []LineRange) {
	for len(a) > 0 && len(b) > 0 {
		if first, last := max(a[0].First, b[0].First), min(a[0].Last, b[0].Last); first <= last {
			intersection = append(intersection, LineRange{first, last})
		}
		if a[0].Last < b[0].Last {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return intersection
}

// appendLine adds lineNumber, which is not less than any line in ranges.
func appendLine(ranges []LineRange, lineNumber int) []LineRange {
	if last := len(ranges) - 1; last >= 0 && ranges[last].Last >= lineNumber-1 {
		ranges[last].Last = lineNumber
		return ranges
	}
	return append(ranges, LineRange{lineNumber, lineNumber})
}

// findRange returns the index of the range that contains lineNumber, if one does.
func findRange(ranges []LineRange, lineNumber int) (index int, isFound bool) {
	index, _ = slices.BinarySearchFunc(ranges, lineNumber, func(r LineRange, n int) int { return r.Last - n })
	return index, index < len(ranges) && ranges[index].First <= lineNumber
}

// shiftUnread returns the unread lines of the file that results from replacing
// old with replacement at each of starts. A new line is unread if it holds any
// text from an unread line outside the matches.
func (d document) shiftUnread(unread []LineRange, starts []int, old, replacement string) (shifted []LineRange) {
	if len(unread) == 0 {
		return nil
	}
	oldNumber, newNumber, copied := 1, 1, 0
	copyUntil := func(end int) {
		for line := range strings.Lines(d.text[copied:end]) {
			if _, isUnread := findRange(unread, oldNumber); isUnread && (line != "\n" || copied == 0 || d.text[copied-1] == '\n') {
				shifted = appendLine(shifted, newNumber)
			}
			if copied += len(line); strings.HasSuffix(line, "\n") {
				oldNumber, newNumber = oldNumber+1, newNumber+1
			}
		}
	}
	for _, start := range starts {
		copyUntil(start)
		oldNumber, newNumber, copied = oldNumber+strings.Count(old, "\n"), newNumber+strings.Count(replacement, "\n"), start+len(old)
	}
	copyUntil(len(d.text))
	return shifted
}
