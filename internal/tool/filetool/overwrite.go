package filetool

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/workspace/lines"
)

// An overwrite maps the content of a write back to the bytes of the file that
// it replaces. read hides a byte order mark, line ends, bytes that are not text,
// secrets and the ends of long lines, so a line that the model repeats as it
// was shown keeps its original bytes.
type overwrite struct {
	content      string // without the byte order mark
	hasBOM       bool
	encoding     encoding
	lines        []oldLine
	unread       []LineRange
	placeholders *placeholders
}

// An oldLine is one line of the file that is being replaced.
type oldLine struct {
	body, lineEnd string
	// shown is body as cat shows it, and truncated as read shows it, if that differs.
	shown, truncated string
}

// overwriteResult is the new content of a file.
type overwriteResult struct {
	content []byte
	unread  []LineRange
	note    string // sentences for the model
}

// noSource is the source index of a line that the model added or changed.
const noSource = -1

func newOverwrite(t target, secrets *redact.Set, unread []LineRange) *overwrite {
	o := &overwrite{unread: unread}
	o.content, o.hasBOM = strings.CutPrefix(string(t.content), bom)
	o.encoding = detectEncoding(o.content)
	o.placeholders = newPlaceholders(t.name, o.content, secrets.Find(o.content))
	for text := range strings.Lines(o.content) {
		var line oldLine
		line.body, line.lineEnd = splitLineEnd(text)
		redacted := secrets.Redact(line.body)
		line.shown = valid(redacted)
		if truncated, isTruncated := truncateLine(redacted, int64(len(text)), false); isTruncated {
			line.truncated = valid(truncated)
		}
		o.lines = append(o.lines, line)
	}
	return o
}

// apply returns the file's content after a write of text, or an error if that
// would change bytes that the model has not seen.
func (o *overwrite) apply(text string) (result overwriteResult, err error) {
	var content strings.Builder
	if o.hasBOM && text != "" {
		content.WriteString(bom)
		if !strings.HasPrefix(o.content, bom) {
			text = strings.TrimPrefix(text, bom)
		}
	}
	newLines := lines.Split(text)
	sources, neighbors, err := o.align(newLines)
	if err != nil {
		return result, err
	}
	for i, line := range newLines {
		body, lineEnd, err := o.restoreLine(line, sources[i], neighbors[i], i == len(newLines)-1)
		if err != nil {
			return result, fmt.Errorf("line %d of content: %w", i+1, err)
		}
		// read shows a line end after the last line, whether or not the file has one.
		if i == len(newLines)-1 && body != "" && o.content != "" && !strings.HasSuffix(o.content, "\n") {
			if !strings.HasSuffix(o.content, "\r") || !strings.HasSuffix(line, "\r\n") || strings.HasSuffix(body, "\r") {
				lineEnd = ""
			}
			lineEnd = strings.TrimSuffix(lineEnd, "\n") // the file's lines end with CR alone
		}
		if content.WriteString(body + lineEnd); content.Len() > MaxChangeBytes {
			return result, checkChangeSize(Write, content.Len())
		}
		if sources[i] != noSource && o.isUnread(sources[i]) && o.lines[sources[i]].truncated != "" && !strings.HasPrefix(line, o.lines[sources[i]].shown) {
			result.unread = appendLine(result.unread, i+1)
		}
	}
	result.content, result.note = []byte(content.String()), o.describe(text, content.String())
	return result, nil
}

func (o *overwrite) isUnread(index int) bool {
	_, isFound := findRange(o.unread, index+1)
	return isFound
}

// align returns two indexes of old lines for each of newLines: the line that it
// repeats, or noSource; and the line whose position it takes.
func (o *overwrite) align(newLines []string) (sources, neighbors []int, err error) {
	oldKeys, newKeys, indexesByKey := o.buildKeys(newLines)
	sources, neighbors = make([]int, 0, len(newLines)), make([]int, 0, len(newLines))
	removed := map[string][]int{}
	oldIndex := 0
	for _, e := range append(lines.Diff(oldKeys, newKeys), lines.Edit{Start: len(oldKeys), End: len(oldKeys)}) {
		for ; oldIndex < e.Start; oldIndex++ {
			sources, neighbors = append(sources, oldIndex), append(neighbors, oldIndex)
		}
		for i := range e.ReplEnd - e.ReplStart {
			sources, neighbors = append(sources, noSource), append(neighbors, max(e.Start, min(e.Start+i, e.End-1)))
		}
		for ; oldIndex < e.End; oldIndex++ {
			removed[oldKeys[oldIndex]] = append(removed[oldKeys[oldIndex]], oldIndex)
		}
	}
	// A line that was moved or copied keeps its bytes too.
	isDisplaced := map[string]bool{}
	for key := range removed {
		isDisplaced[key] = true
	}
	for i, key := range newKeys {
		switch {
		case sources[i] != noSource || len(indexesByKey[key]) == 0:
		case len(removed[key]) > 0:
			sources[i], removed[key] = removed[key][0], removed[key][1:]
		default:
			sources[i], isDisplaced[key] = indexesByKey[key][0], true
		}
	}
	for _, key := range newKeys {
		if isDisplaced[key] {
			delete(isDisplaced, key)
			if err := o.checkDistinguishable(indexesByKey[key]); err != nil {
				return nil, nil, err
			}
		}
	}
	return sources, neighbors, o.checkUnreadKept(sources)
}

// buildKeys returns the texts by which old and new lines are compared, and the
// indexes of the old lines for each. A key ignores line ends, and is the same
// for each form in which a model can have seen a line.
func (o *overwrite) buildKeys(newLines []string) (oldKeys, newKeys []string, indexesByKey map[string][]int) {
	newKeys, isNewKey := make([]string, len(newLines)), make(map[string]bool, len(newLines))
	for i, line := range newLines {
		newKeys[i] = strings.TrimRight(line, "\r\n")
		isNewKey[newKeys[i]] = true
	}
	oldKeys, indexesByKey = make([]string, len(o.lines)), make(map[string][]int, len(o.lines))
	for i, line := range o.lines {
		key := strings.TrimRight(line.shown, "\r")
		if line.truncated != "" && !isNewKey[key] {
			key = line.truncated
		}
		oldKeys[i], indexesByKey[key] = key, append(indexesByKey[key], i)
	}
	return oldKeys, newKeys, indexesByKey
}

// checkDistinguishable refuses to pick among old lines that look alike and differ in hidden bytes.
func (o *overwrite) checkDistinguishable(indexes []int) error {
	for _, index := range indexes[1:] {
		if strings.TrimRight(o.lines[index].body, "\r") != strings.TrimRight(o.lines[indexes[0]].body, "\r") {
			return fmt.Errorf("lines %d and %d look alike but differ in bytes that read does not show, so it is unclear which one content keeps; use edit or bash",
				indexes[0]+1, index+1)
		}
	}
	return nil
}

// checkUnreadKept refuses to drop or change a line that the agent has not read in full.
func (o *overwrite) checkUnreadKept(sources []int) error {
	isKept := make([]bool, len(o.lines))
	for _, source := range sources {
		if source != noSource {
			isKept[source] = true
		}
	}
	for i, line := range o.lines {
		switch rangeIndex, isUnread := findRange(o.unread, i+1); {
		case isKept[i] || !isUnread:
		case line.truncated != "":
			return fmt.Errorf("content would drop or change line %d, which is too long for read to show in full; "+
				"repeat that line exactly as read shows it, or use edit, or delete the file first to replace all of it", i+1)
		default:
			return fmt.Errorf("content would drop or change line %d, and you have not read lines %d-%d; read them first with offset=%[2]d, or use edit",
				i+1, o.unread[rangeIndex].First, min(o.unread[rangeIndex].Last, len(o.lines)))
		}
	}
	return nil
}

// restoreLine returns the bytes to store for line, given the indexes that align found for it.
func (o *overwrite) restoreLine(line string, source, neighbor int, isLast bool) (body, lineEnd string, err error) {
	if source == noSource {
		body, lineEnd = splitLineEnd(line)
		if lineEnd == "\n" {
			lineEnd = o.getLineEnd(neighbor)
		}
		if strings.Contains(body, truncationMarker) && !strings.Contains(o.content, truncationMarker) && o.hasTruncatedLine() {
			return "", "", errors.New("it holds the marker that read puts after a truncated line; use edit to change that line")
		}
		if err := o.encoding.checkText(body); err != nil {
			return "", "", err
		}
		body, err = o.placeholders.expand(body)
		return body, lineEnd, err
	}
	old := o.lines[source]
	text, hasLF := strings.CutSuffix(line, "\n")
	switch {
	case text != old.shown && (old.truncated == "" || text != old.truncated): // the model gave other CRs than read showed
		return strings.TrimRight(old.body, "\r"), line[len(strings.TrimRight(line, "\r\n")):], nil
	case isLast && source == len(o.lines)-1:
		return old.body, old.lineEnd, nil
	case !hasLF:
		return old.body, "", nil
	}
	return old.body, o.getLineEnd(source), nil
}

// getLineEnd returns the line end of the old line at index or, if that has
// none or does not exist, of the last line before it.
func (o *overwrite) getLineEnd(index int) string {
	for index = min(index, len(o.lines)-1); index >= 0; index-- {
		if lineEnd := o.lines[index].lineEnd; lineEnd != "" {
			return lineEnd
		}
	}
	return "\n"
}

func (o *overwrite) hasTruncatedLine() bool {
	return slices.ContainsFunc(o.lines, func(line oldLine) bool { return line.truncated != "" })
}

// describe says where content, the stored bytes, differs from text, the model's.
func (o *overwrite) describe(text, content string) (note string) {
	if o.hasBOM && text != "" {
		note += " Its byte order mark was kept."
	}
	if strings.Count(content, "\r\n") > strings.Count(text, "\r\n") {
		note += ` Its CRLF line ends were kept; to convert them, edit "\r\n" to "\n" with replace_all.`
	}
	switch hasLF := strings.HasSuffix(content, "\n"); {
	case hasLF && !strings.HasSuffix(text, "\n"):
		note += " Its unchanged last line keeps its line end; use edit to remove that."
	case !hasLF && strings.HasSuffix(text, "\n"):
		note += " Its last line still has no line end; use edit to add one."
	}
	return note + o.placeholders.describe()
}
