// Package transcript puts history rows and the tree of agents into words.
//
// All that it returns is plain text that is safe to print on a terminal. An
// agent's words are always indented, so they cannot pass for a heading.
package transcript

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/plain"
)

// Row returns a row's heading and its indented body. It ends in a line break.
func Row(row history.Row) string {
	return fmt.Sprintf("[%d] %s\n%s", row.Seq, Heading(row), Indent(Body(row), "    "))
}

// Heading says in one line what kind of row this is.
func Heading(row history.Row) string { return plain.Line(heading(row), 200) }

func heading(row history.Row) string {
	switch row.Kind {
	case history.Setup:
		return fmt.Sprintf("system prompt (%d bytes) and %s", len(row.Text), Count(len(row.Tools), "tool"))
	case history.Input:
		if row.Origin == "manual" {
			return cmp.Or(row.Source, "input") + " from the user"
		}
		return cmp.Or(row.Source, "input")
	case history.Result:
		if row.Failed {
			return "result: failed"
		}
	case history.Omit:
		return fmt.Sprintf("the provider refused earlier %s, so none of that is sent again", row.Omits)
	case history.Boundary:
		return fmt.Sprintf("%s: nothing above is sent to the model again", row.Cause)
	}
	return string(row.Kind)
}

// Body returns a row's words, images and calls. A system prompt is left out.
func Body(row history.Row) string {
	var parts []string
	if text := strings.TrimRight(plain.Text(row.Text), "\n"); text != "" && row.Kind != history.Setup {
		parts = append(parts, text)
	}
	for _, image := range row.Images {
		parts = append(parts, fmt.Sprintf("[%s, %d bytes]", plain.Line(image.MediaType, 40), len(image.Data)))
	}
	for _, call := range row.Calls {
		parts = append(parts, "→ "+Call(call))
	}
	return strings.Join(parts, "\n")
}

// Call shows a tool call in full: its tool and main argument on the first line,
// and the others below. It hides no byte, so a person can approve what it shows.
func Call(call history.Call) string {
	args := arguments(call.Arguments)
	var text strings.Builder
	text.WriteString(plain.Line(call.Tool, 80))
	main := slices.IndexFunc(args, func(a argument) bool {
		return slices.Contains([]string{"command", "path", "name", "agent", "agents"}, a.name) && !strings.Contains(a.value, "\n")
	})
	if main >= 0 {
		text.WriteString(" " + args[main].value)
		args = slices.Delete(args, main, main+1)
	}
	if call.Broken != "" {
		args = append(args, argument{"not run", visible(call.Broken)})
	}
	for _, a := range args {
		if strings.Contains(a.value, "\n") {
			text.WriteString("\n    " + a.name + ":\n" + strings.TrimSuffix(Indent(a.value, "      │ "), "\n"))
		} else {
			text.WriteString("\n    " + a.name + ": " + a.value)
		}
	}
	return text.String()
}

type argument struct{ name, value string }

// arguments lists an object's members in order. Strings are unquoted.
func arguments(object jsontext.Value) []argument {
	var args []argument
	in := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, _ := in.ReadToken(); open.Kind() != '{' {
		return nil
	}
	for in.PeekKind() == '"' {
		key, _ := in.ReadToken()
		name := plain.Line(key.String(), 80)
		value, err := in.ReadValue()
		if err != nil {
			break
		}
		if value.Kind() == '"' {
			value, _ = jsontext.AppendUnquote(nil, value) // invalid bytes are replaced
		}
		args = append(args, argument{name, visible(string(value))})
	}
	return args
}

// visible also marks what [plain.Text] would drop, or turn into a line break.
func visible(s string) string { return plain.Text(marks.Replace(s)) }

var marks = strings.NewReplacer("\x1b", "␛", "\r", "␍", "\u2028", "<U+2028>", "\u2029", "<U+2029>")

// Indent puts prefix before each line of text, and ends each in a line break.
func Indent(text, prefix string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); line == "" {
			b.WriteString(strings.TrimRight(prefix, " "))
		} else {
			b.WriteString(prefix + line)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// Count returns a number with its noun, such as "1 row" or "2 rows".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
