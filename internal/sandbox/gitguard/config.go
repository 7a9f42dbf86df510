package gitguard

import (
	"fmt"
	"strings"
)

// entry is one assignment in a git config file.
type entry struct {
	// key is "section.name" or "section.subsection.name". Only the subsection
	// keeps its case.
	key, value string
	// start and end delimit the assignment's text, up to its newline.
	start, end int
}

func (e entry) section() string {
	section, _, _ := strings.Cut(e.key, ".")
	return section
}

func (e entry) name() string { return e.key[strings.LastIndexByte(e.key, '.')+1:] }

// configParser reads the syntax that git-config(1) defines.
type configParser struct {
	text   string
	offset int
}

// next returns the next byte. It reads CRLF and the end of the text as '\n'.
func (p *configParser) next() byte {
	if strings.HasPrefix(p.text[p.offset:], "\r\n") {
		p.offset++
	}
	if p.offset == len(p.text) {
		return '\n'
	}
	p.offset++
	return p.text[p.offset-1]
}

func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isKeyByte(c byte) bool {
	return isLetter(c) || '0' <= c && c <= '9' || c == '-'
}

// parseConfig returns the entries of text in order. It rejects what git rejects,
// and also a NUL byte, at which git would truncate a key or value.
func parseConfig(text string) ([]entry, error) {
	if i := strings.IndexByte(text, 0); i >= 0 {
		return nil, fmt.Errorf("byte %d of the git config is NUL", i)
	}
	p := configParser{text: text, offset: len(text) - len(strings.TrimPrefix(text, "\xef\xbb\xbf"))}
	var entries []entry
	for prefix, ok := "", true; p.offset < len(text); {
		start := p.offset
		switch c := p.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			prefix, ok = p.parseHeader()
		case isLetter(c):
			var e entry
			e, ok = p.parseAssignment(start)
			e.key = prefix + e.key
			entries = append(entries, e)
		default:
			ok = false
		}
		if !ok {
			return nil, fmt.Errorf("line %d of the git config is invalid", 1+strings.Count(text[:start], "\n"))
		}
	}
	return entries, nil
}

func (p *configParser) skipLine() {
	for c := p.next(); c != '\n'; {
		c = p.next()
	}
}

// parseHeader returns the key prefix of the section header after a '['.
func (p *configParser) parseHeader() (prefix string, ok bool) {
	start := p.offset
	c := p.next()
	for isKeyByte(c) || c == '.' {
		c = p.next()
	}
	if c == '\n' {
		return "", false
	}
	section := strings.ToLower(p.text[start : p.offset-1])
	if c == ']' || !isSpace(c) {
		return section + ".", c == ']' && section != ""
	}
	for isSpace(c) && c != '\n' {
		c = p.next()
	}
	if c != '"' {
		return "", false
	}
	var subsection []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		subsection = append(subsection, c)
	}
	return section + "." + string(subsection) + ".", p.next() == ']'
}

// parseAssignment parses the entry whose name begins at start.
func (p *configParser) parseAssignment(start int) (e entry, ok bool) {
	for p.offset < len(p.text) && isKeyByte(p.text[p.offset]) {
		p.offset++
	}
	e = entry{key: strings.ToLower(p.text[start:p.offset]), start: start}
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	if ok = c == '\n'; c == '=' {
		e.value, ok = p.parseValue()
	}
	e.end = start + len(strings.TrimSuffix(p.text[start:p.offset], "\n"))
	return e, ok
}

func (p *configParser) parseValue() (string, bool) {
	var value []byte
	length, isQuoted := 0, false // length excludes trailing whitespace
	for c := p.next(); c != '\n'; c = p.next() {
		switch {
		case !isQuoted && isSpace(c):
			if length > 0 {
				value = append(value, c)
			}
			continue
		case !isQuoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:length]), true
		case c == '"':
			isQuoted = !isQuoted
		case c != '\\':
			value = append(value, c)
		default:
			if c = p.next(); c != '\n' {
				i := strings.IndexByte(`tbn\"`, c)
				if i < 0 {
					return "", false
				}
				value = append(value, "\t\b\n\\\""[i])
			}
		}
		length = len(value)
	}
	return string(value[:length]), !isQuoted
}
