package volume

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	frontMatterRule     = "---"
	maxFrontMatterBytes = 48 << 10
	maxGrants           = 256
	maxGrantBytes       = 128
	maxModelBytes       = 4096
)

// Request is the content of request.md.
type Request struct {
	Task   string
	Grants []string // nil inherits the parent's; empty grants no tool
	Model  string   // empty inherits the parent's
}

// ParseRequest reads request.md: optional front matter, then the task, which
// is cleaned as [ParseMessage] cleans a message. Whether the grants and the
// model exist is judged at admission.
func ParseRequest(data []byte) (Request, error) {
	text, err := typedText(data, MaxFileBytes)
	if err != nil {
		return Request{}, err
	}
	head, task, err := cutFrontMatter(text)
	if err != nil {
		return Request{}, err
	}
	r := Request{Task: trimBlankLines(task)}
	if err := r.setFields(head); err != nil {
		return Request{}, fmt.Errorf("front matter: %w", err)
	}
	if r.Task == "" {
		return Request{}, errors.New("there is no task; write it after the front matter")
	}
	if err := checkTextSize(r.Task); err != nil {
		return Request{}, err
	}
	return r, nil
}

// FormatRequest returns the file that [ParseRequest] reads as r.
func FormatRequest(r Request) []byte {
	head := ""
	if r.Grants != nil {
		head += "grants: [" + strings.Join(r.Grants, ", ") + "]\n"
	}
	if r.Model != "" {
		head += "model: " + formatScalar(r.Model) + "\n"
	}
	// Empty front matter keeps a task's own rule from being taken for one.
	if head != "" || strings.HasPrefix(strings.TrimSpace(trimBlankLines(r.Task)), frontMatterRule) {
		head = frontMatterRule + "\n" + head + frontMatterRule + "\n"
	}
	return []byte(head + r.Task + "\n")
}

// cutFrontMatter tells front matter from a task that starts with a rule. Lines
// that look like settings are never passed off as a task, since a child whose
// grants were missed would get every tool.
func cutFrontMatter(text string) (head, task string, err error) {
	first, rest, _ := strings.Cut(text, "\n")
	if strings.TrimSpace(first) != frontMatterRule {
		return "", text, nil
	}
	end, known, opensWithKey, opened := 0, false, false, false
	for line := range strings.Lines(rest) {
		if mark := strings.TrimSpace(line); mark == frontMatterRule || mark == "..." {
			if known || opensWithKey || strings.TrimSpace(rest[:end]) == "" {
				return rest[:end], rest[end+len(line):], nil
			}
			return "", text, nil
		}
		key, _, isKey := cutKey(line)
		known = known || key == "grants" || key == "model"
		if !opened && stripComment(line) != "" {
			opened, opensWithKey = true, isKey
		}
		end += len(line)
	}
	if known && opensWithKey {
		return "", "", errors.New("the front matter is never closed; put a line of --- before the task")
	}
	return "", text, nil
}

// cutKey splits "key: value". It takes = for the colon.
func cutKey(line string) (key, value string, ok bool) {
	i := strings.IndexAny(line, ":=")
	if i < 0 {
		return "", "", false
	}
	key = strings.ToLower(strings.Trim(strings.TrimSpace(line[:i]), `"'`))
	if key == "" || key[0] == '-' || strings.ContainsFunc(key, notInName) {
		return "", "", false
	}
	return key, line[i+1:], true
}

func notInName(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
}

func stripComment(line string) string {
	line = " " + strings.ReplaceAll(line, "\t", " ")
	line, _, _ = strings.Cut(line, " #")
	return strings.TrimSpace(line)
}

// A field is a key, and the lines of its value up to the next key.
type field struct {
	key   string
	lines []string
}

func splitFields(head string) ([]field, error) {
	if len(head) > maxFrontMatterBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxFrontMatterBytes)
	}
	var fields []field
	for line := range strings.Lines(head) {
		key, value, isKey := cutKey(line)
		switch {
		case isKey && key != "grants" && key != "model":
			return nil, fmt.Errorf("%.40q is not a setting; there are grants and model (if this is part of the task, remove the --- above it)", key)
		case isKey && slices.ContainsFunc(fields, func(f field) bool { return f.key == key }):
			return nil, fmt.Errorf("%s is given twice", key)
		case isKey:
			fields = append(fields, field{key: key})
			line = value
		}
		if stripComment(line) == "" {
			continue
		}
		if len(fields) == 0 {
			return nil, fmt.Errorf("%.40q is not of the form key: value", strings.TrimSpace(line))
		}
		last := &fields[len(fields)-1]
		last.lines = append(last.lines, strings.TrimSpace(line))
	}
	return fields, nil
}

func (r *Request) setFields(head string) error {
	fields, err := splitFields(head)
	if err != nil {
		return err
	}
	for _, f := range fields {
		switch {
		case len(f.lines) == 1 && isNull(stripComment(f.lines[0])):
		case f.key == "grants":
			r.Grants, err = parseGrants(f.lines)
		default:
			r.Model, err = parseModel(f.lines)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.key, err)
		}
	}
	return nil
}

func isNull(value string) bool { return value == "~" || strings.EqualFold(value, "null") }

// parseGrants reads a list in brackets, between commas, or one a line after dashes.
func parseGrants(lines []string) ([]string, error) {
	if len(lines) == 0 {
		return nil, errors.New("it has no value; list tools, write [] for none, or leave the line out for all of the parent's")
	}
	var items []string
	for _, line := range lines {
		items = append(items, strings.TrimPrefix(stripComment(line), "-"))
	}
	list := strings.Join(items, ",")
	if inner, ok := strings.CutPrefix(list, "["); ok {
		if list, ok = strings.CutSuffix(inner, "]"); !ok {
			return nil, errors.New("a list that starts with [ must end with ]")
		}
	}
	grants := []string{}
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		switch name := strings.Trim(word, `"'`); {
		case name == "" || len(name) > maxGrantBytes || strings.ContainsFunc(name, notInName):
			return nil, fmt.Errorf("%.40q is not the name of a tool", word)
		case slices.Contains(grants, name):
		case len(grants) == maxGrants:
			return nil, fmt.Errorf("it lists more than %d tools", maxGrants)
		default:
			grants = append(grants, name)
		}
	}
	return grants, nil
}

func parseModel(lines []string) (string, error) {
	if len(lines) == 0 {
		return "", nil
	}
	model, ok := parseScalar(lines[0])
	if !ok || len(lines) > 1 {
		return "", errors.New("it must be one name on one line, such as anthropic/NAME, with any quote closed")
	}
	if len(model) > maxModelBytes || strings.ContainsFunc(model, unicode.IsControl) || strings.ToValidUTF8(model, "") != model {
		return "", fmt.Errorf("it must be printable text of at most %d bytes", maxModelBytes)
	}
	return model, nil
}

// parseScalar reads a plain, single-quoted or double-quoted YAML value.
func parseScalar(s string) (string, bool) {
	switch s[0] {
	case '"':
		quoted, err := strconv.QuotedPrefix(s)
		value, _ := strconv.Unquote(quoted)
		return value, err == nil && stripComment(s[len(quoted):]) == ""
	case '\'':
		body := strings.ReplaceAll(s[1:], "''", "\x00") // the file holds no NUL
		value, rest, closed := strings.Cut(body, "'")
		return strings.ReplaceAll(value, "\x00", "'"), closed && stripComment(rest) == ""
	case '[', '{', '|', '>', '-':
		return "", false
	}
	return stripComment(s), true
}

func formatScalar(s string) string {
	if isNull(s) || s[0] == '-' || strings.ContainsFunc(s, func(r rune) bool { return r != '/' && notInName(r) }) {
		return strconv.Quote(s)
	}
	return s
}
