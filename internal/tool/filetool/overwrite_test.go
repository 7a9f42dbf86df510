package filetool_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/tool/filetool"
)

// readShownLines reads path in windows of lineLimit lines, and returns the
// lines as a model would copy them: without numbers, notes or line ends.
func (a *agent) readShownLines(path string, lineLimit int) (shown []string) {
	a.t.Helper()
	for hasMore := true; hasMore; {
		text := a.ok(lines(path, len(shown)+1, lineLimit)).Text
		hasMore = strings.Contains(text, "Read on with offset=")
		for line := range strings.Lines(text) {
			if !strings.HasPrefix(line, "[") {
				_, body, _ := strings.Cut(line, "\t")
				shown = append(shown, strings.TrimSuffix(body, "\n"))
			}
		}
	}
	return shown
}

func joinLines(bodies []string) string { return strings.Join(bodies, "\n") + "\n" }

func TestWriteKeepsTheBytesThatReadHides(t *testing.T) {
	padding := strings.Repeat("p\n", 4100) // a NUL in the first 8 KiB makes a file binary
	for name, c := range map[string]struct{ before, content, expected string }{
		"byte order mark and CRLF":   {"\uFEFFa\r\nb\r\n", "a\nB\nc\n", "\uFEFFa\r\nB\r\nc\r\n"},
		"every line is new":          {"\uFEFFa\r\n", "x\ny\n", "\uFEFFx\r\ny\r\n"},
		"explicit mark and CRLF":     {"\uFEFFa\r\n", "\uFEFFa\r\nb\r\n", "\uFEFFa\r\nb\r\n"},
		"conversion to CRLF":         {"a\nb\n", "a\r\nb\r\n", "a\r\nb\r\n"},
		"mixed line ends":            {"a\r\nb\nc\r\nd\n", "a\nb\nC\nD\n", "a\r\nb\nC\r\nD\n"},
		"moved lines":                {"a\r\n\xE9\nc\r\nd\r\n", "a\nc\nd\n\uFFFD\n", "a\r\nc\r\nd\r\n\xE9\n"},
		"doubled CR":                 {"a\r\r\nb\r\n", "a\r\nB\n", "a\r\r\nB\r\n"},
		"no last line end":           {"a\r\nb", "A\nb\n", "A\r\nb"},
		"omitted last line end":      {"a\r\nb\r\n", "A\nb", "A\r\nb\r\n"},
		"appended after a last line": {"a\r\nb", "a\nb\nc\n", "a\r\nb\r\nc"},
		"changed last line":          {"a\nb", "a\nB\n", "a\nB"},
		"CR alone":                   {"a\rb\r", "a\rB\r\n", "a\rB\r"},
		"Latin-1":                    {"caf\xE9\nx\n", "caf\uFFFD\ny\n", "caf\xE9\ny\n"},
		"lines that look alike":      {"\xE9\nx\n\xE8\n", "\uFFFD\ny\n\uFFFD\n", "\xE9\ny\n\xE8\n"},
		"NUL":                        {padding + "a\x00b\nx\n", padding + "a\uFFFDb\ny\n", padding + "a\x00b\ny\n"},
		"control characters":         {"\x1B[1m\f\u200B\rz\nx\n", "\x1B[1m\f\u200B\rz\ny\n", "\x1B[1m\f\u200B\rz\ny\n"},
		"emptied":                    {"\uFEFFa\r\n", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, map[string]string{"f": c.before})
			a.readShownLines("f", 5000)
			a.ok(write("f", c.content))
			a.holds("f", c.expected)
		})
	}
}

func TestWriteReportsTheBytesThatItKept(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "\uFEFFa\r\nb"})
	a.ok(read("f"))
	a.says(write("f", "A\nb\n"), `Replaced f (7 bytes). Its byte order mark was kept. Its CRLF line ends were kept; to convert them, edit "\r\n" to "\n" `+
		"with replace_all. Its last line still has no line end; use edit to add one.")
}

func TestChangesToHiddenBytesAreRefused(t *testing.T) {
	files := map[string]string{"alike": "\xE9\n\xE8\n", "nul": strings.Repeat("p", 8<<10) + "\na\x00b\n", "shift_jis": "\x95\\ \\\n"}
	a := newAgent(t, files)
	for path := range files {
		a.ok(cat(path))
	}
	a.refused(write("alike", "\uFFFD\n"), "lines 1 and 2 look alike")
	a.refused(write("nul", "a\uFFFDc\n"), "NUL bytes")
	a.refused(edit("nul", "b", "\uFFFD"), "NUL bytes")
	request := edit("shift_jis", `\`, "/")
	request.ReplaceAll = true
	a.refused(request, "form one character")
	for path, content := range files {
		a.holds(path, content)
	}
}

func TestWriteDropsNoUnreadLine(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "1\n2\n3\n4\n5\n"})
	a.ok(lines("f", 1, 2))
	a.refused(write("f", "one\n2\n"), "you have not read lines 3-5; read them first with offset=3")
	a.ok(edit("f", "1\n", "0\none\n"))
	a.refused(write("f", "0\none\n2\n"), "you have not read lines 4-6")
	a.ok(lines("f", 6, 1))
	a.refused(write("f", "x\n"), "you have not read lines 4-5")
	a.ok(lines("f", 4, 2))
	a.ok(write("f", "x\n"))
	a.holds("f", "x\n")
}

func TestAHookDoesNotMarkUnreadLinesAsRead(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "1\n2\n"})
	a.ok(lines("f", 1, 1))
	a.put("f", "0\n1\n2\n")
	a.known.Versions["f"] = filetool.Do(a.dir, read("f")).Version // as the owner does after a formatter
	a.refused(write("f", "0\n1\n"), "you have not read lines 1-3")
}

func TestWriteKeepsOrRefusesATruncatedLine(t *testing.T) {
	longLine := strings.Repeat("é", 40_000) + "end"
	a := newAgent(t, map[string]string{"f": "\uFEFF" + longLine + "\r\nx\r\n"})
	shown := a.readShownLines("f", 10)[0]
	for range 2 {
		a.refused(write("f", "x\n"), "too long for read to show")
		a.refused(write("f", "changed"+shown+"\nx\n"), "too long for read to show")
		a.refused(write("f", shown+"\nchanged"+shown+"\n"), "marker")
		a.ok(write("f", shown+"\ny\n"))
		a.holds("f", "\uFEFF"+longLine+"\r\ny\r\n")
	}
	a.ok(cat("f"))
	a.ok(write("f", "x\n"))
}

// TestAChangeToOneLineKeepsEveryOtherByte changes one line of a random file
// through the text that read showed. The oracle makes the same change to the bytes.
func TestAChangeToOneLineKeepsEveryOtherByte(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	const secret = "Zq8vT3kLm9Xw2Rb7"
	fragments := []string{
		"", "a", " b", "\t", "é", "\xE9 ", "\xFF\xFD ", "\uFFFD", " \uFEFF", "\x1B[0m", "\f", "\r.", "\u200B", "\u2028", secret, "PIN=1234 ",
		strings.Repeat("long ", filetool.MaxLineBytes/5),
	}
	a := newAgent(t, nil)
	a.secrets = a.secrets.With(redact.ParseDotenv("TOKEN=" + secret + "\nPIN=1234")...)
	rapid.Check(t, func(rt *rapid.T) {
		lineEnds := rapid.SampledFrom([][]string{{"\n"}, {"\r\n"}, {"\n", "\r\n", "\r\r\n"}}).Draw(rt, "lineEnds")
		raw := make([]string, rapid.IntRange(1, 8).Draw(rt, "lineCount"))
		for i := range raw {
			raw[i] = strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 3).Draw(rt, "fragments"), "") + rapid.SampledFrom(lineEnds).Draw(rt, "lineEnd")
		}
		if rapid.Bool().Draw(rt, "hasUnterminatedLine") {
			raw = append(raw, "last")
		}
		index, lineEnd := rapid.IntRange(0, len(raw)-1).Draw(rt, "index"), strings.Replace(rapid.SampledFrom(lineEnds).Draw(rt, "lineEnd"), "\r\r", "\r", 1)
		mark := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(rt, "byteOrderMark")
		build := func(body string) string {
			return mark + strings.Join(slices.Insert(slices.Clone(raw), index, body+lineEnd), "")
		}
		a.put("f", build("old"))

		shown := a.readShownLines("f", rapid.IntRange(1, 9).Draw(rt, "lineLimit"))
		if text := joinLines(shown); strings.Contains(text, secret[:4]) || strings.Contains(text, "PIN=1") {
			rt.Fatalf("read showed a secret: %q", text)
		}
		request := edit("f", "old", "new")
		if shown[index] = "new"; rapid.Bool().Draw(rt, "usesWrite") {
			request = write("f", joinLines(shown))
		}
		response := a.do(request)
		actual, err := os.ReadFile(a.abs("f"))
		if expected := build("new"); err != nil || response.Failed || string(actual) != expected {
			rt.Fatalf("%s returned %q (%v); the file holds\n%q, expected\n%q", request.Op, response.Text, err, actual, expected)
		}
	})
}
