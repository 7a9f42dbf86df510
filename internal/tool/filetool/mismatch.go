package filetool

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxPlaces    = 8   // the matches that one result names
	excerptBytes = 300 // what it shows of each line
	minLikeness  = 4   // the bytes that a near match must share
)

// lineAt returns the number of the line that holds an offset in text.
func (d document) lineAt(at int) int { return 1 + strings.Count(d.text[:at], "\n") }

// where names the lines of the first few offsets.
func (d document) where(starts []int) string {
	var lines []string
	for _, at := range d.firstLines(starts) {
		lines = append(lines, strconv.Itoa(d.lineAt(at)))
	}
	if len(starts) > maxPlaces {
		lines = append(lines, "and more")
	}
	if len(lines) == 1 {
		return "line " + lines[0]
	}
	return "lines " + strings.Join(lines, ", ")
}

// firstLines returns the first few offsets, and only one of those on a line.
func (d document) firstLines(starts []int) []int {
	first := slices.Clone(starts[:min(len(starts), maxPlaces)])
	return slices.CompactFunc(first, func(a, b int) bool { return d.lineAt(a) == d.lineAt(b) })
}

// excerpt numbers the line that holds an offset, and a few on each side.
func (d document) excerpt(at, around int) string {
	from := strings.LastIndexByte(d.text[:at], '\n') + 1
	last := d.lineAt(at) + around
	for i := 0; i < around && from > 0; i++ {
		from = strings.LastIndexByte(d.text[:from-1], '\n') + 1
	}
	var text strings.Builder
	number := d.lineAt(from)
	for line := range strings.Lines(d.text[from:]) {
		line = strings.TrimRight(strings.TrimPrefix(line, bom), "\r\n")
		if len(line) > excerptBytes {
			line = clip(line, excerptBytes) + "…"
		}
		text.WriteString(numbered(number, line))
		if number++; number > last {
			break
		}
	}
	return text.String()
}

func (d document) severalMatches(starts []int) error {
	var shown strings.Builder
	for _, at := range d.firstLines(starts) {
		shown.WriteString(d.excerpt(at, 0))
	}
	return fmt.Errorf("old_string matches several places (%s); add surrounding text to single one out, or set replace_all:\n%s",
		d.where(starts), shown.String())
}

func (d document) noMatch(old string) error {
	text := "old_string is not in the file; "
	if !isASCII(old) && !utf8.ValidString(d.text) {
		text += "the file is not UTF-8, so search for ASCII text only; "
	}
	if strings.Contains(d.text, old) {
		return errors.New("old_string starts or ends inside a placeholder, which stands for a secret; include all of the placeholder or none of it")
	}
	at, ok := d.nearest(old)
	if !ok {
		return errors.New(text + "nothing like it is there either, so read the file again")
	}
	return fmt.Errorf("%scopy it exactly, with its indentation and without line numbers. The nearest text differs at line %d:\n%s",
		text, d.lineAt(at), d.excerpt(at, 3))
}

// nearest finds the longest start or end of old that the text holds, and
// returns the offset at which the two part.
func (d document) nearest(old string) (int, bool) {
	old = strings.TrimSpace(old)
	head := sort.Search(len(old), func(n int) bool { return !strings.Contains(d.text, old[:n+1]) })
	tail := sort.Search(len(old), func(n int) bool { return !strings.Contains(d.text, old[len(old)-n-1:]) })
	switch {
	case max(head, tail) < minLikeness:
		return 0, false
	case head >= tail:
		return min(strings.Index(d.text, old[:head])+head, len(d.text)-1), true
	}
	return max(strings.Index(d.text, old[len(old)-tail:])-1, 0), true
}
