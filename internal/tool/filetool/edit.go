package filetool

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/workspace/lines"
)

// edit replaces text in the file as it now stands. It needs no earlier read,
// since it keeps every byte that it was not asked to change.
func (j *job) edit(t target) error {
	old, replacement := j.req.OldString, j.req.NewString
	switch old {
	case "":
		return errors.New("old_string is empty; give the text to replace, or use write for a whole file")
	case replacement:
		return errors.New("old_string and new_string are the same, so nothing would change")
	}
	raw := string(t.content)
	if err := detectEncoding(raw).checkText(replacement); err != nil {
		return err
	}
	matches := j.req.Secrets.Find(raw)
	doc := newDocument(raw, !strings.Contains(old, "\r"), matches)
	starts, err := doc.find(old, j.req.ReplaceAll)
	if err == nil {
		err = doc.checkTrailBytes(starts, old, replacement)
	}
	if err != nil {
		return err
	}
	edits, placeholders := diffLines(old, replacement), newPlaceholders(t.name, raw, matches)
	for i := range edits {
		if edits[i].New, err = placeholders.expand(edits[i].New); err != nil {
			return err
		}
	}
	if err := checkChangeSize(Edit, len(t.content)+len(starts)*(len(replacement)+placeholders.addedBytes-len(old))); err != nil {
		return err
	}
	content := doc.replace(starts, edits)
	if err := j.replace(t, content); err != nil {
		return err
	}
	j.resp.Text = fmt.Sprintf("Edited %s: %s, at %s.%s", display(t.name), count(len(starts), "replacement"), doc.where(starts), placeholders.describe())
	// An edit must not vouch for changes by others that the agent has not seen.
	if seen := j.req.Known.Versions[j.resp.Path]; seen == j.version(t.content) {
		j.resp.Version = j.version(content)
		j.resp.Unread = doc.shiftUnread(j.req.Known.getUnread(j.resp.Path), starts, old, replacement)
	} else if seen != "" {
		j.resp.Text += " The file has other changes that you have not read; they were kept."
	}
	return nil
}

// diffLines returns the whole-line edits that turn before into after.
func diffLines(before, after string) []udiff.Edit {
	beforeLines, afterLines := lines.Split(before), lines.Split(after)
	offsets := make([]int, len(beforeLines)+1)
	for i, line := range beforeLines {
		offsets[i+1] = offsets[i] + len(line)
	}
	var edits []udiff.Edit
	for _, e := range lines.Diff(beforeLines, afterLines) {
		edits = append(edits, udiff.Edit{Start: offsets[e.Start], End: offsets[e.End], New: strings.Join(afterLines[e.ReplStart:e.ReplEnd], "")})
	}
	return edits
}

// A document is a file's content, and the view of it that is searched.
type document struct {
	raw string
	// text is raw with placeholders for its secrets, and with
	// each CRLF folded to LF if folded is set.
	text          string
	folded        bool
	substitutions []substitution
}

// A substitution is a range of a document's text that differs from raw.
type substitution struct{ textStart, textEnd, rawEnd int }

func newDocument(raw string, fold bool, secrets []redact.Match) document {
	d := document{raw: raw, folded: fold && strings.Contains(raw, "\r\n")}
	var text strings.Builder
	text.Grow(len(raw))
	copied := 0
	substitute := func(start, end int, shown string) {
		text.WriteString(raw[copied:start])
		text.WriteString(shown)
		d.substitutions = append(d.substitutions, substitution{text.Len() - len(shown), text.Len(), end})
		copied = end
	}
	foldUntil := func(end int) {
		for d.folded {
			index := strings.Index(raw[copied:end], "\r\n")
			if index < 0 {
				return
			}
			substitute(copied+index, copied+index+len("\r\n"), "\n")
		}
	}
	for _, match := range secrets {
		foldUntil(match.Start)
		substitute(match.Start, match.End, match.Placeholder)
	}
	foldUntil(len(raw))
	text.WriteString(raw[copied:])
	d.text = text.String()
	return d
}

// countSubstitutions returns the number of substitutions that end at or before an offset in text.
func (d document) countSubstitutions(offset int) int {
	return sort.Search(len(d.substitutions), func(i int) bool { return d.substitutions[i].textEnd > offset })
}

// rawOffset maps an offset in text to raw. That of a folded LF maps to its CR.
func (d document) rawOffset(at int) int {
	if n := d.countSubstitutions(at); n > 0 {
		return d.substitutions[n-1].rawEnd + at - d.substitutions[n-1].textEnd
	}
	return at
}

// splitsPlaceholder reports whether an offset in text is strictly inside a placeholder.
func (d document) splitsPlaceholder(offset int) bool {
	n := d.countSubstitutions(offset)
	return n < len(d.substitutions) && d.substitutions[n].textStart < offset
}

// occurrences finds sub in text up to most times, going on stride bytes after
// each start. It skips matches that cover only part of a placeholder.
func (d document) occurrences(sub string, stride, most int) []int {
	var starts []int
	for from := 0; len(starts) < most; {
		i := strings.Index(d.text[from:], sub)
		if i < 0 {
			break
		}
		if from += i; d.splitsPlaceholder(from) || d.splitsPlaceholder(from+len(sub)) {
			from++
			continue
		}
		starts = append(starts, from)
		from += stride
	}
	return starts
}

// checkTrailBytes refuses to change an ASCII byte that may be the second half
// of a character in Shift JIS, GBK or Big5, where read shows it as a character.
func (d document) checkTrailBytes(starts []int, old, replacement string) error {
	if old[0] < '@' || strings.HasPrefix(replacement, old[:1]) {
		return nil
	}
	for _, start := range starts {
		if r, size := utf8.DecodeLastRuneInString(d.text[:start]); r == utf8.RuneError && size == 1 {
			return fmt.Errorf("the match at line %d follows a byte that is not UTF-8, and in some encodings the two form one character; "+
				"add surrounding text that leaves it out, or convert the file first with `iconv`", d.lineAt(start))
		}
	}
	return nil
}

// find returns where to replace old. Matches that overlap count as several.
func (d document) find(old string, all bool) ([]int, error) {
	stride, most := 1, maxPlaces+1
	if all {
		stride, most = len(old), len(d.text)
	}
	starts := d.occurrences(old, stride, most)
	switch {
	case len(starts) == 0:
		return nil, d.noMatch(old)
	case len(starts) > 1 && !all:
		return nil, d.severalMatches(starts)
	}
	return starts, nil
}

// replace applies the same edits at each start. They are a diff by lines, so
// a line that was quoted only for context keeps its own line end.
func (d document) replace(starts []int, edits []udiff.Edit) []byte {
	out := make([]byte, 0, len(d.raw))
	copied := 0
	ends := lineEnds{raw: d.raw}
	for _, start := range starts {
		for _, e := range edits {
			from, to := d.rawOffset(start+e.Start), d.rawOffset(start+e.End)
			out = append(out, d.raw[copied:from]...)
			if d.folded {
				out = ends.appendText(out, e.New, from, to)
			} else {
				out = append(out, e.New...)
			}
			copied = to
		}
	}
	return append(out, d.raw[copied:]...)
}

// lineEnds chooses the line ends of new text, for places given in order.
type lineEnds struct {
	raw  string
	past int // just past the LF found last
	crlf bool
}

// appendText appends text that replaces raw[from:to]. Its bare LFs take the
// ends of the lines that it replaces, in order, and then repeat the last one.
func (e *lineEnds) appendText(out []byte, text string, from, to int) []byte {
	for line := range strings.Lines(text) {
		body, ended := strings.CutSuffix(line, "\n")
		out = append(out, body...)
		if !ended {
			break
		}
		e.seek(from)
		if e.past < to {
			from = e.past
		}
		if e.crlf && !strings.HasSuffix(body, "\r") {
			out = append(out, '\r')
		}
		out = append(out, '\n')
	}
	return out
}

// seek finds the end of the line that holds an offset. A last line without
// one goes by the line before it.
func (e *lineEnds) seek(at int) {
	if at < e.past {
		return
	}
	lf := strings.IndexByte(e.raw[at:], '\n')
	if lf >= 0 {
		lf += at
		e.past = lf + 1
	} else {
		lf = strings.LastIndexByte(e.raw, '\n')
		e.past = len(e.raw) + 1
	}
	e.crlf = lf > 0 && e.raw[lf-1] == '\r'
}
