package volume

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on files that people and scripts write. To have a file refused
// for its size, it is enough to read one byte past the limit.
const (
	MaxControlBytes   = 256                   // a control file
	MaxTextBytes      = 4 << 20               // a task or a message
	MaxFileBytes      = MaxTextBytes + 64<<10 // a request or an inbox file
	MaxMessageIDBytes = 128
)

// ErrEmpty is the error for a file that holds only white space. A control
// file is like that for a moment while a shell writes it.
var ErrEmpty = errors.New("the file is empty")

// ErrScratch is the error for a name that editors and scripts give to a file
// that they are still writing. Such a file is left alone, with no complaint.
var ErrScratch = errors.New("the file is hidden or temporary")

// Control is the word in a control file.
type Control string

// The controls.
const (
	ControlPause     Control = "pause"
	ControlResume    Control = "resume"
	ControlStop      Control = "stop"
	ControlInterrupt Control = "interrupt"
	ControlCancel    Control = "cancel"
	ControlArchive   Control = "archive"
)

// ParseControl reads a control file: one word, in any letter case.
func ParseControl(data []byte) (Control, error) {
	text, err := typedText(data, MaxControlBytes)
	if err != nil {
		return "", err
	}
	word := strings.TrimSpace(text)
	switch c := Control(strings.ToLower(word)); c {
	case ControlPause, ControlResume, ControlStop, ControlInterrupt, ControlCancel, ControlArchive:
		return c, nil
	}
	return "", fmt.Errorf("%.40q is not a control; write one of pause, resume, stop, interrupt, cancel or archive", word)
}

// FormatControl returns the content of a control file.
func FormatControl(c Control) []byte { return []byte(c + "\n") }

// ParseMessage reads an inbox file. The message is its text with LF line ends,
// less a byte order mark, blank lines at the start and white space at the end.
func ParseMessage(data []byte) (string, error) {
	text, err := typedText(data, MaxFileBytes)
	if err == nil {
		err = checkTextSize(text)
	}
	if err != nil {
		return "", err
	}
	return text, nil
}

// FormatMessage returns the content of an inbox file.
func FormatMessage(message string) []byte { return []byte(message + "\n") }

// ParseMessageName returns the id in the name of an inbox file, ID.md.
func ParseMessageName(name string) (string, error) {
	id, ok := strings.CutSuffix(name, ".md")
	switch {
	case strings.HasPrefix(name, "."), strings.HasSuffix(name, "~"), strings.HasSuffix(name, ".tmp"):
		return "", ErrScratch
	case !ok:
		return "", errors.New("a message's file name must end in .md; rename it")
	case len(id) > MaxMessageIDBytes:
		return "", fmt.Errorf("a message's id has at most %d bytes; rename the file", MaxMessageIDBytes)
	case !utf8.ValidString(id), strings.ContainsFunc(id, func(r rune) bool { return r == '/' || !strconv.IsGraphic(r) }):
		return "", errors.New("a message's id must be printable UTF-8 text with no slash; rename the file")
	}
	return id, nil
}

// FormatMessageName returns the name of the inbox file with this id.
func FormatMessageName(id string) string { return id + ".md" }

// typedText returns a file's text, the same however an editor saved it.
func typedText(data []byte, limit int) (string, error) {
	switch {
	case len(data) > limit:
		return "", fmt.Errorf("the file is larger than %d bytes", limit)
	case bytes.HasPrefix(data, []byte("\xFF\xFE")), bytes.HasPrefix(data, []byte("\xFE\xFF")):
		return "", errors.New("the file is UTF-16; save it as UTF-8")
	case bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("the file holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text")
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d is not valid UTF-8; save the file as UTF-8", number)
		}
	}
	if text = trimBlankLines(text); text == "" {
		return "", ErrEmpty
	}
	return text, nil
}

// trimBlankLines trims white space but keeps the first line's indentation.
func trimBlankLines(text string) string {
	const byteOrderMark = '\uFEFF'
	blank := func(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }
	text = strings.TrimRightFunc(text, blank)
	first := len(text) - len(strings.TrimLeftFunc(text, blank))
	return strings.TrimLeft(text[strings.LastIndexByte(text[:first], '\n')+1:], string(byteOrderMark))
}

func checkTextSize(text string) error {
	if len(text) > MaxTextBytes {
		return fmt.Errorf("the text is longer than %d bytes; put it in a file in the project, and name that file", MaxTextBytes)
	}
	return nil
}
