// Package plain makes text that agents wrote safe to print on a terminal.
//
// What comes out is valid UTF-8 whose only control characters are LF and tab.
// Colour and cursor sequences (CSI) are dropped. A CR, with or without an LF
// after it, becomes an LF, so no line overwrites another. Every other control
// character, and each that reorders bidirectional text, is shown as a visible
// mark, so the content of any other escape sequence can be read and does nothing.
package plain

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// A longer run is no real sequence, and is shown.
const maxSequenceBytes = 64

// Text returns s made safe.
func Text(s string) string {
	out, afterCR := make([]byte, 0, len(s)), false
	for s != "" {
		n := sequence(s)
		if n == 0 {
			var r rune
			if r, n = utf8.DecodeRuneInString(s); r != '\n' || !afterCR {
				out = appendRune(out, r)
			}
			afterCR = r == '\r'
		}
		s = s[n:]
	}
	return string(out)
}

// Line returns s made safe and put on one line, with each run of white space
// as one space. If that is wider than columns, it is cut and ends in "…".
func Line(s string, columns int) string {
	// Marks that take no room could go on for ever, so the input is bounded too.
	cut := false
	if most := 4096 + 64*max(columns, 0); len(s) > most {
		s, cut = strings.ToValidUTF8(s[:most], ""), true
	}
	line := strings.Join(strings.Fields(Text(s)), " ")
	if !cut && len(prefix(line, columns)) == len(line) {
		return line
	}
	if columns < 1 {
		return ""
	}
	return prefix(line, columns-1) + "…"
}

// prefix returns the longest start of s that fits in columns.
func prefix(s string, columns int) string {
	for i, r := range s {
		if columns -= runeColumns(r); columns < 0 {
			return s[:i]
		}
	}
	return s
}

func runeColumns(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case r == '\uFE0F': // widens the character before it into an emoji
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

// sequence returns the length of the CSI sequence that s starts with, or 0.
func sequence(s string) int {
	if !strings.HasPrefix(s, "\x1b[") {
		return 0
	}
	for i := 2; i < min(len(s), maxSequenceBytes) && s[i] >= '!' && s[i] <= '~'; i++ {
		if s[i] >= '@' {
			return i + 1
		}
	}
	return 0
}

func appendRune(out []byte, r rune) []byte {
	switch {
	case r >= ' ' && r <= '~', r == '\t':
		return append(out, byte(r))
	case r == '\n', r == '\r', r == '\u2028', r == '\u2029':
		return append(out, '\n')
	case r < ' ':
		return utf8.AppendRune(out, '␀'+r)
	case unicode.IsControl(r), r >= '\u202A' && r <= '\u202E', r >= '\u2066' && r <= '\u2069':
		return fmt.Appendf(out, "<U+%04X>", r)
	}
	return utf8.AppendRune(out, r)
}
