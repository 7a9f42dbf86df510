package plain_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/harness/harness/internal/plain"
)

var cases = map[string]string{
	"tabs\tand é, 日本, שלום, 👩‍💻\n":          "tabs\tand é, 日本, שלום, 👩‍💻\n",
	"\x1b[1;31mred\x1b[0m\x1b[2J\x1b[?25l":  "red",
	"\x1b]52;c;ZXZpbA==\x07":                "␛]52;c;ZXZpbA==␇",
	"\x1bP$q\x1b\\ \x1bc":                   "␛P$q␛\\ ␛c",
	"\x1b\x1b[m[31m":                        "␛[31m",
	"\x1b[1\n":                              "␛[1\n",
	"cut \x1b[3":                            "cut ␛[3",
	"rm -rf\rharmless\r\nnext":              "rm -rf\nharmless\nnext",
	"a\b\x00\x7f":                           "a␈␀<U+007F>",
	"\u009b31m \x9b31m \xE6\x97":            "<U+009B>31m \uFFFD31m \uFFFD\uFFFD",
	"a\u202Eb\u2066c\u2028":                 "a<U+202E>b<U+2066>c\n",
	"\x1b[" + strings.Repeat("1", 70) + "m": "␛[" + strings.Repeat("1", 70) + "m",
}

func TestText(t *testing.T) {
	for in, want := range cases {
		if got := plain.Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for _, c := range []struct {
		in      string
		columns int
		want    string
	}{
		{" one\r\n\ttwo\x1b[0m ", 7, "one two"},
		{"one two", 6, "one t…"},
		{"日本語", 6, "日本語"},
		{"日本語", 4, "日…"},
		{"e\u0301e\u0301", 2, "e\u0301e\u0301"},
		{"a" + strings.Repeat(" ", 1<<20) + "b", 9, "a…"},
		{"abc", 1, "…"},
		{"abc", 0, ""},
		{"abc", -1, ""},
	} {
		if got := plain.Line(c.in, c.columns); got != c.want {
			t.Errorf("Line(%.20q, %d) = %q, want %q", c.in, c.columns, got, c.want)
		}
	}
}

func FuzzOutputIsSafe(f *testing.F) {
	for in := range cases {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		want := plain.Text(in)
		unsafe := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(want) || strings.ContainsFunc(want, unsafe) || plain.Text(want) != want {
			t.Fatalf("Text(%q) = %q", in, want)
		}
	})
}
