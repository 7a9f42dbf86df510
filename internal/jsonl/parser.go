package jsonl

import (
	"fmt"
	"strconv"
)

// state says what the parser expects of the next byte.
type state uint8

const (
	wantValue state = iota
	wantValueOrClose
	wantKey
	wantKeyOrClose
	wantColon
	wantCommaOrClose
	wantNothing // the row's value is complete
	inString
	inEscape
	inHex
	inNumber
	inLiteral
	failed
)

// level is one open array or object.
type level struct {
	object   bool
	firstKey int32 // its first entry in the key stack
	// nextIndex is the least integer key that JSON.stringify could write next.
	nextIndex uint32
}

// parser checks the grammar of one row at a time, and can rest after any byte.
// Its zero value is ready.
type parser struct {
	emit func(Token) // nil when nobody wants tokens

	state  state
	offset int64 // in the file, of the piece being read
	stack  []level
	keys   keyStack
	str    stringState
	num    numberState

	literal     string // the letters of true, false or null that are still to come
	literalKind Kind

	duplicate bool
	respelled bool // JSON.stringify would write something differently
	cause     string
	causeAt   int64
}

// write reads a piece of the row that starts at offset in the file. Each step
// takes the index of its first byte and returns that of the next step's.
func (p *parser) write(b []byte, offset int64) {
	p.offset = offset
	for i := 0; i < len(b); {
		switch p.state {
		case inString:
			i = p.readString(b, i)
		case inEscape:
			i = p.readEscape(b, i)
		case inHex:
			i = p.readHex(b, i)
		case inNumber:
			i = p.readNumber(b, i)
		case inLiteral:
			i = p.readLiteral(b, i)
		case failed:
			return
		default:
			i = p.readStructure(b, i)
		}
	}
	if inString <= p.state && p.state <= inHex {
		p.flushText()
	}
}

// finish gives the verdict on the grammar, and readies p for the next row.
func (p *parser) finish(row *Row) {
	if p.state == inNumber && p.num.complete() {
		p.endNumber(nil)
	}
	switch {
	case p.state == wantNothing:
		row.ValidJSON, row.Canonical = true, !p.respelled && !p.duplicate
	case p.state == failed:
		row.Cause, row.CauseAt = p.cause, p.causeAt
	case p.state == wantValue && len(p.stack) == 0:
		row.Blank, row.Cause, row.CauseAt = true, "a blank line", row.Start
	default:
		row.Cause, row.CauseAt = "the row is cut off before its value ends", row.End
	}
	row.DuplicateKeys = p.duplicate
	p.keys.reset()
	p.str = stringState{text: p.str.text[:0]}
	p.state, p.stack, p.duplicate, p.respelled = wantValue, p.stack[:0], false, false
}

func (p *parser) readStructure(b []byte, i int) int {
	switch c := b[i]; {
	case c == ':' && p.state == wantColon:
		p.state = wantValue
	case c == ',' && p.state == wantCommaOrClose:
		p.state = wantValue
		if p.top().object {
			p.state = wantKey
		}
	case c == '"' && p.state <= wantKeyOrClose:
		p.beginString(p.state >= wantKey)
	case c == ' ' || c == '\t' || c == '\r':
		p.respelled = true
	case c == '}' && (p.state == wantKeyOrClose || p.state == wantCommaOrClose && p.top().object):
		p.close(EndObject)
	case c == ']' && (p.state == wantValueOrClose || p.state == wantCommaOrClose && !p.top().object):
		p.close(EndArray)
	case p.state <= wantValueOrClose:
		return p.beginValue(b, i)
	default:
		return p.unexpected(b, i, p.wanted())
	}
	return i + 1
}

func (p *parser) beginValue(b []byte, i int) int {
	switch c := b[i]; {
	case (c == '{' || c == '[') && len(p.stack) == MaxDepth:
		return p.fail(i, fmt.Sprintf("nesting deeper than the limit of %d", MaxDepth))
	case c == '{':
		p.open(BeginObject, wantKeyOrClose)
		return i + 1
	case c == '[':
		p.open(BeginArray, wantValueOrClose)
		return i + 1
	case c == 't':
		p.state, p.literal, p.literalKind = inLiteral, "true", True
	case c == 'f':
		p.state, p.literal, p.literalKind = inLiteral, "false", False
	case c == 'n':
		p.state, p.literal, p.literalKind = inLiteral, "null", Null
	case c == '-' || isDigit(c):
		p.state, p.num = inNumber, numberState{}
	default:
		return p.unexpected(b, i, "a value")
	}
	return i
}

func (p *parser) readLiteral(b []byte, i int) int {
	for ; i < len(b); i++ {
		if b[i] != p.literal[0] {
			return p.unexpected(b, i, "the rest of true, false or null")
		}
		if p.literal = p.literal[1:]; p.literal == "" {
			p.token(p.literalKind, nil, false)
			p.endValue()
			return i + 1
		}
	}
	return i
}

func (p *parser) top() *level { return &p.stack[len(p.stack)-1] }

func (p *parser) open(kind Kind, next state) {
	p.stack = append(p.stack, level{object: kind == BeginObject, firstKey: p.keys.size()})
	p.token(kind, nil, false)
	p.state = next
}

func (p *parser) close(kind Kind) {
	p.keys.popTo(p.top().firstKey)
	p.stack = p.stack[:len(p.stack)-1]
	p.token(kind, nil, false)
	p.endValue()
}

func (p *parser) endValue() {
	p.state = wantCommaOrClose
	if len(p.stack) == 0 {
		p.state = wantNothing
	}
}

func (p *parser) token(kind Kind, text []byte, more bool) {
	if p.emit != nil {
		p.emit(Token{Kind: kind, Text: text, More: more})
	}
}

func (p *parser) wanted() string {
	switch {
	case p.state == wantNothing:
		return "the end of the row"
	case p.state == wantColon:
		return "':'"
	case p.state != wantCommaOrClose:
		return "a key"
	case p.top().object:
		return "',' or '}'"
	}
	return "',' or ']'"
}

func (p *parser) unexpected(b []byte, i int, wanted string) int {
	return p.fail(i, "found "+describe(b[i])+", wanted "+wanted)
}

func (p *parser) fail(i int, cause string) int {
	p.state, p.cause, p.causeAt = failed, cause, p.offset+int64(i)
	return i
}

func describe(c byte) string {
	switch {
	case c == 0:
		return "a zero byte"
	case c >= 0xfe: // never in UTF-8
		return fmt.Sprintf("byte 0x%02x, as at the start of UTF-16 text", c)
	case c < ' ' || c > '~':
		return fmt.Sprintf("byte 0x%02x", c)
	}
	return strconv.QuoteRune(rune(c))
}

func isDigit(c byte) bool { return c-'0' <= 9 }
