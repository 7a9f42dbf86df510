package jsonl

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// stringState is the parser's place in a string or key.
type stringState struct {
	kind   Kind   // String or Key
	decode bool   // its text is wanted
	text   []byte // unescaped, since the last flush; never longer than a piece
	high   rune   // a high surrogate that waits for its pair
	unit   rune   // the \u escape being read
	digits int
}

// unescaped maps the letter of each short escape that JSON.stringify writes to its byte.
var unescaped = [256]byte{'"': '"', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (p *parser) beginString(key bool) {
	p.state, p.str.kind, p.str.decode = inString, String, key || p.emit != nil
	if key {
		p.str.kind = Key
	}
}

func (p *parser) readString(b []byte, i int) int {
	s := &p.str
	if b[i] != '\\' {
		s.settle()
	}
	end := i
	if s.decode {
		end = skipPlain(b, i)
	} else if s.high == 0 {
		end = skipText(b, i)
	}
	if end < len(b) && b[end] == '"' {
		return p.endString(b[i:end], end)
	}
	if s.decode {
		s.text = append(s.text, b[i:end]...)
	}
	switch {
	case end == len(b):
		return end
	case b[end] != '\\':
		return p.fail(end, "found "+describe(b[end])+" in a string")
	}
	p.state = inEscape
	return end + 1
}

func (p *parser) readEscape(b []byte, i int) int {
	s, c := &p.str, unescaped[b[i]]
	switch {
	case b[i] == 'u':
		p.state, s.unit, s.digits = inHex, 0, 0
		return i + 1
	case b[i] == '/':
		c, p.respelled = '/', true
	case c == 0:
		return p.unexpected(b, i, "an escape")
	}
	s.settle()
	s.put(rune(c))
	p.state = inString
	return i + 1
}

func (p *parser) readHex(b []byte, i int) int {
	s := &p.str
	for ; i < len(b); i++ {
		switch c := b[i]; {
		case isDigit(c):
			s.unit = s.unit<<4 | rune(c-'0')
		case (c|0x20)-'a' < 6:
			s.unit = s.unit<<4 | rune((c|0x20)-'a'+10)
			p.respelled = p.respelled || c < 'a'
		default:
			return p.unexpected(b, i, "a hex digit")
		}
		if s.digits++; s.digits == 4 {
			p.endHex()
			return i + 1
		}
	}
	return i
}

// endHex takes a whole \u escape. JSON.stringify writes one only for a lone
// surrogate, and for a control character that has no short escape.
func (p *parser) endHex() {
	s, r := &p.str, p.str.unit
	p.state = inString
	if s.high != 0 && 0xdc00 <= r && r < 0xe000 {
		r, s.high = utf16.DecodeRune(s.high, r), 0
	}
	s.settle()
	if 0xd800 <= r && r < 0xdc00 {
		s.high = r
		return
	}
	s.put(r)
	short := r == '\b' || r == '\f' || r == '\n' || r == '\r' || r == '\t'
	p.respelled = p.respelled || short || r >= ' ' && !utf16.IsSurrogate(r)
}

// settle writes a waiting high surrogate as a lone one.
func (s *stringState) settle() {
	if s.high != 0 {
		s.put(s.high)
		s.high = 0
	}
}

func (s *stringState) put(r rune) {
	switch {
	case !s.decode:
	case utf16.IsSurrogate(r):
		s.text = append(s.text, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	default:
		s.text = utf8.AppendRune(s.text, r)
	}
}

// flushText hands on what a piece held of an unfinished string.
func (p *parser) flushText() {
	s := &p.str
	if len(s.text) == 0 {
		return
	}
	if s.kind == Key {
		p.keys.write(s.text)
	}
	p.token(s.kind, s.text, true)
	s.text = s.text[:0]
}

// endString takes the last run of a string, whose closing quote is at i.
func (p *parser) endString(text []byte, i int) int {
	s := &p.str
	if len(s.text) > 0 {
		text = append(s.text, text...)
		s.text = text[:0]
	}
	p.token(s.kind, text, false)
	if s.kind == String {
		p.endValue()
		return i + 1
	}
	p.keys.write(text)
	object := p.top()
	name, fresh := p.keys.push(object.firstKey)
	if p.keys.size() > MaxKeys {
		return p.fail(i, fmt.Sprintf("more keys than the limit of %d", MaxKeys))
	}
	p.duplicate = p.duplicate || !fresh
	p.respelled = p.respelled || !object.inOrder(name)
	p.state = wantColon
	return i + 1
}
