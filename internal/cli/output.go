package cli

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/transcript"
)

// boundless stands for the size of an output that is no terminal.
const boundless = math.MaxInt16

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// redraws reports whether f is a terminal that can move its cursor.
func redraws(f *os.File) bool { return isTerminal(f) && os.Getenv("TERM") != "dumb" }

func colours(f *os.File) bool { return redraws(f) && os.Getenv("NO_COLOR") == "" }

// size returns the columns and rows that f shows.
func size(f *os.File) (columns, rows int) {
	columns, rows, err := term.GetSize(int(f.Fd()))
	switch {
	case err != nil:
		return boundless, boundless
	case columns < 1 || rows < 1:
		return 80, 24
	default:
		return columns, rows
	}
}

func paint(line transcript.Line, colour bool) string {
	code := [...]string{transcript.Held: "33", transcript.Busy: "", transcript.Bad: "31", transcript.Good: "32", transcript.Ended: "2"}[line.Tone]
	if !colour || code == "" {
		return line.Text
	}
	return "\x1b[" + code + "m" + line.Text + "\x1b[0m"
}

// note writes one line on stderr.
func note(format string, args ...any) { fmt.Fprintln(os.Stderr, noteLine(format, args...)) }

func noteLine(format string, args ...any) string {
	return "harness: " + plain.Line(fmt.Sprintf(format, args...), 4000)
}

// output is stdout, buffered. Its first error sticks, and flush returns it.
type output struct {
	buffer   *bufio.Writer
	terminal bool
}

func newOutput() *output {
	return &output{buffer: bufio.NewWriterSize(os.Stdout, 64<<10), terminal: isTerminal(os.Stdout)}
}

// text writes s: exactly, unless it goes to a terminal.
func (o *output) text(s string) *output {
	if o.terminal {
		s = plain.Text(s)
	}
	_, _ = o.buffer.WriteString(s)
	return o
}

// lines writes s, and ends its last line. It writes nothing for "".
func (o *output) lines(s string) *output {
	if o.text(s); s != "" && !strings.HasSuffix(s, "\n") {
		o.text("\n")
	}
	return o
}

// json writes a value on one line.
func (o *output) json[T any](value T) *output {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		panic(fmt.Sprintf("output-encodes: %T: %v", value, err))
	}
	return o.lines(string(data))
}

func (o *output) flush() error { return outputFailed(o.buffer.Flush()) }

// print writes a command's whole output: value with --json, and otherwise text.
func (p *program) print[T any](value T, text string) error {
	if p.json {
		return newOutput().json(value).flush()
	}
	return newOutput().lines(text).flush()
}
