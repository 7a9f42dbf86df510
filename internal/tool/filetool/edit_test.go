package filetool_test

import (
	"strings"
	"testing"
)

func TestEditChangesOnlyTheBytesAskedFor(t *testing.T) {
	for name, c := range map[string]struct {
		before, old, replacement, after string
		all                             bool
	}{
		"byte order mark":     {before: "\uFEFFa\n", old: "a", replacement: "é", after: "\uFEFFé\n"},
		"Latin-1":             {before: "\xE9 a \xFF\n", old: "a", replacement: "b", after: "\xE9 b \xFF\n"},
		"no last newline":     {before: "a\nb", old: "b", replacement: "c", after: "a\nc"},
		"LF finds CRLF":       {before: "a\r\nb\r\nc\r\n", old: "a\nb", replacement: "x\ny\nz", after: "x\r\ny\r\nz\r\nc\r\n"},
		"a line is split":     {before: "a b\r\n", old: " ", replacement: "\n", after: "a\r\nb\r\n"},
		"lines are joined":    {before: "a\r\nb\r\n", old: "\nb", replacement: " b", after: "a b\r\n"},
		"a line is deleted":   {before: "a\r\nb\nc\r\n", old: "b\n", after: "a\r\nc\r\n"},
		"added at the end":    {before: "a\r\nb", old: "b", replacement: "b\nc", after: "a\r\nb\r\nc"},
		"changed lines' ends": {before: "a\r\nb\nc\r\n", old: "a\nb\nc\n", replacement: "x\ny\nz\n", after: "x\r\ny\nz\r\n"},
		"context lines' ends": {before: "a\r\nb\nc\r\nd\n", old: "a\nb\nc\nd", replacement: "0\na\nb\nc\nD", after: "0\r\na\r\nb\nc\r\nD\n"},
		"CRLF is not doubled": {before: "a\r\n", old: "a", replacement: "a\r\nb", after: "a\r\nb\r\n"},
		"CR is taken as is":   {before: "a\r\nb\r\n", old: "\r\n", replacement: "\n", after: "a\nb\n", all: true},
		"a lone CR":           {before: "a\rb\r\n", old: "b", replacement: "c", after: "a\rc\r\n"},
		"every match":         {before: "a\r\na\na", old: "a", replacement: "a\na", after: "a\r\na\r\na\na\na\na", all: true},
		"no overlap":          {before: "aaa", old: "aa", replacement: "b", after: "ba", all: true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, map[string]string{"f": c.before})
			req := edit("f", c.old, c.replacement)
			req.ReplaceAll = c.all
			a.ok(req)
			a.holds("f", c.after)
		})
	}
}

func TestAFailedEditShowsWhere(t *testing.T) {
	const content = "func a() {\n\treturn 1\n}\n\nfunc b() {\n\treturn 1\n}\n// xxx\n"
	a := newAgent(t, map[string]string{"f": content, "empty": ""})
	a.refused(edit("f", "return 1", "x"), "(lines 2, 6); add surrounding text to single one out, or set replace_all:\n     2\t\treturn 1\n     6\t\treturn 1\n")
	a.refused(edit("f", "xx", "y"), "several places")
	a.refused(edit("f", "func b() {\n    return 1", "x"), "differs at line 6:\n     3\t}\n     4\t\n     5\tfunc b() {\n     6\t\treturn 1\n")
	a.refused(edit("f", "     5\tfunc b() {", "x"), "     5\tfunc b() {\n")
	a.refused(edit("f", "zebra", "x"), "nothing like it")
	a.refused(edit("empty", "zebra", "x"), "nothing like it")
	a.refused(edit("f", "", "x"), "old_string is empty")
	a.refused(edit("f", "a", "a"), "the same")
	a.holds("f", content)
}

func TestAnEditCannotBlowAFileUp(t *testing.T) {
	a := newAgent(t, map[string]string{"f": strings.Repeat("a", 1<<16)})
	req := edit("f", "a", strings.Repeat("b", 1<<16))
	req.ReplaceAll = true
	a.refused(req, "peak_bytes")
}
