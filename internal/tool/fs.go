package tool

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxFSBytes is the length of the longest fs command.
const MaxFSBytes = 64 << 10

// Verb is the first word of an fs command.
type Verb string

// The verbs of fs.
const (
	List     Verb = "ls"
	Cat      Verb = "cat"
	Diff     Verb = "diff"
	Merge    Verb = "merge"
	Sync     Verb = "sync"
	Discard  Verb = "discard"
	Checkout Verb = "checkout"
)

// Changes reports whether the verb changes files, and so needs the write tool too.
func (v Verb) Changes() bool { return v != List && v != Cat && v != Diff }

// usage returns the verb's form, or nothing if it is not a verb.
func (v Verb) usage() string {
	switch v {
	case List, Cat:
		return string(v) + " PATH"
	case Diff, Sync, Discard:
		return string(v) + " agents/NAME"
	case Merge:
		return "merge [--markers] agents/NAME"
	case Checkout:
		return "checkout agents/NAME -- PATH..."
	}
	return ""
}

// FSCommand is a call to fs.
type FSCommand struct {
	Verb    Verb
	Agent   string   // the child's bare name, for every verb but List and Cat
	Paths   []string // one for List and Cat, at least one for Checkout
	Markers bool     // Merge
}

// ParseFS reads an fs command. Words are quoted as in a shell, but nothing is expanded.
func ParseFS(command string) (FSCommand, error) {
	words, err := splitWords(command)
	if err != nil {
		return FSCommand{}, err
	}
	if len(words) > 1 && words[0] == FS {
		words = words[1:]
	}
	if len(words) == 0 || Verb(words[0]).usage() == "" {
		return FSCommand{}, fmt.Errorf("%.80q is not a command; use ls, cat, diff, merge, sync, checkout or discard", command)
	}
	c := FSCommand{Verb: Verb(words[0])}
	operands, err := c.takeOptions(words[1:])
	if err == nil {
		err = c.takeOperands(operands)
	}
	if err != nil {
		return FSCommand{}, fmt.Errorf("%w; the form is `%s`", err, c.Verb.usage())
	}
	if len(c.String()) > MaxFSBytes {
		return FSCommand{}, errTooLong
	}
	return c, nil
}

var errTooLong = errors.New("the command is longer than 64 KiB; name fewer paths at a time")

// takeOptions returns the words that are not options.
func (c *FSCommand) takeOptions(words []string) ([]string, error) {
	var operands []string
	for i, word := range words {
		switch {
		case word == "--":
			return append(operands, words[i+1:]...), nil
		case !strings.HasPrefix(word, "-"):
			operands = append(operands, word)
		case c.Verb == Merge && word == "--markers":
			c.Markers = true
		case c.Verb == List && len(word) > 1 && strings.Trim(word[1:], "1AFahl") == "":
			// Typed from habit. A listing always has every entry, one a line.
		default:
			return nil, fmt.Errorf("%s has no option %.40q", c.Verb, word)
		}
	}
	return operands, nil
}

func (c *FSCommand) takeOperands(words []string) error {
	if c.Verb == List && len(words) == 0 {
		words = []string{"."}
	}
	switch {
	case slices.Contains(words, ""):
		return errors.New("one of its words is empty")
	case len(words) == 0, c.Verb == Checkout && len(words) == 1:
		return fmt.Errorf("%s needs more", c.Verb)
	case len(words) > 1 && c.Verb != Checkout:
		return fmt.Errorf("%s takes one name and was given %d (make one call for each, and quote a path that has spaces)", c.Verb, len(words))
	case c.Verb == List || c.Verb == Cat:
		c.Paths = words
		return nil
	case c.Verb == Checkout:
		c.Paths = words[1:]
	}
	c.Agent = childName(words[0])
	if strings.Trim(c.Agent, ".") == "" || strings.Contains(c.Agent, "/") || strings.ContainsFunc(c.Agent, unicode.IsSpace) {
		return fmt.Errorf("%.80q does not name a child", words[0])
	}
	return nil
}

// String spells the command so that [ParseFS] gives it back.
func (c FSCommand) String() string {
	words := []string{string(c.Verb)}
	if c.Markers {
		words = append(words, "--markers")
	}
	if c.Agent != "" {
		words = append(words, quote("agents/"+c.Agent))
	}
	if c.Verb == Checkout || len(c.Paths) > 0 && strings.HasPrefix(c.Paths[0], "-") {
		words = append(words, "--")
	}
	for _, path := range c.Paths {
		words = append(words, quote(path))
	}
	return strings.Join(words, " ")
}

const (
	blanks    = " \t\r\n"
	shellOnly = "|&;<>`*?" // a model that writes these bare expects a shell
)

func quote(word string) string {
	if !strings.ContainsAny(word, blanks+shellOnly+`'"\`) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func splitWords(s string) ([]string, error) {
	if len(s) > MaxFSBytes {
		return nil, errTooLong
	}
	if !utf8.ValidString(s) || strings.Contains(s, "\x00") {
		return nil, errors.New("the command must be UTF-8 text with no NUL byte")
	}
	var words []string
	for s = strings.TrimLeft(s, blanks); s != ""; s = strings.TrimLeft(s, blanks) {
		word, rest, err := cutWord(s)
		if err != nil {
			return nil, err
		}
		words, s = append(words, word), rest
	}
	return words, nil
}

func cutWord(s string) (word, rest string, err error) {
	var out []byte
	var open byte // the quote that is open
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s) && (open == 0 || open == '"' && strings.IndexByte("\"\\$`", s[i+1]) >= 0):
			i++
			out = append(out, s[i])
		case c == open:
			open = 0
		case open != 0:
			out = append(out, c)
		case c == '\'' || c == '"':
			open = c
		case strings.IndexByte(blanks, c) >= 0:
			return string(out), s[i:], nil
		case strings.IndexByte(shellOnly, c) >= 0:
			return "", "", fmt.Errorf("this is not a shell, so %q has no meaning; give one plain command, use bash, or quote it if it is part of a name", c)
		default:
			out = append(out, c)
		}
	}
	if open != 0 {
		return "", "", fmt.Errorf("a %c quote is never closed; close it, or put a backslash before it", open)
	}
	return string(out), "", nil
}
