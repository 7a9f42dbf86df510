package mux

import "strings"

const (
	// resetKey is enough to go by: mux stores no value under it but "reset".
	resetKey = "contextBoundaryKind"
	// tornKey is the shortest start of resetKey that no other key of mux's has.
	tornKey = len("contextBo")
)

// sighting is what a row showed of the reset marker.
type sighting struct {
	word    bool // resetKey anywhere, or the row ends partway through it
	key     bool // as an object's key, so not inside a string
	mangled bool // such a key, with noise in it
}

// probe looks for resetKey in raw bytes that need not be JSON. It decodes \u
// and \x escapes, and passes over noise: white space, control characters and
// all that is not ASCII, whether raw or escaped. An LF is noise too, so a
// match carries on into the next row.
type probe struct {
	seen    sighting
	matched int
	quoted  bool // the match began right after a quote
	noisy   bool // there has been noise since that quote

	closed      bool // a quote has just ended such a match
	closedNoisy bool

	escaped bool // after a backslash
	digits  int  // still to come in an escape
	code    int
}

func (p *probe) write(piece []byte) {
	for _, c := range piece {
		switch {
		case p.matched == 0 && !p.quoted && !p.escaped && p.digits == 0 && c != resetKey[0] && c != '"' && c != '\\':
		case isNoise(int(c)):
			p.noisy = true
		case p.escaped:
			p.readEscape(c)
		case p.digits > 0:
			p.readDigit(c)
		default:
			p.readPlain(c)
		}
	}
}

func (p *probe) endRow() sighting {
	seen := p.seen
	seen.word = seen.word || p.matched >= tornKey
	p.seen = sighting{}
	return seen
}

func isNoise(code int) bool { return code <= ' ' || code > '~' }

func (p *probe) readPlain(c byte) {
	if p.closed && c == ':' {
		p.seen.key, p.seen.mangled = true, p.seen.mangled || p.closedNoisy
	}
	p.closed = false
	switch c {
	case '\\':
		p.escaped = true
	case '"':
		p.closed, p.closedNoisy = p.quoted && p.matched == len(resetKey), p.noisy
		p.matched, p.quoted, p.noisy = 0, true, false
	default:
		p.match(int(c))
	}
}

func (p *probe) readEscape(c byte) {
	p.escaped, p.code = false, 0
	switch c {
	case 'u':
		p.digits = 4
	case 'x':
		p.digits = 2
	case 'b', 'f', 'n', 'r', 't', 'v', '0':
		p.noisy = true
	default:
		p.match(int(c))
	}
}

func (p *probe) readDigit(c byte) {
	digit := strings.IndexByte("0123456789abcdef", c|0x20)
	if digit < 0 { // a broken escape is noise
		p.digits, p.noisy = 0, true
		p.readPlain(c)
		return
	}
	p.code = p.code<<4 | digit
	if p.digits--; p.digits == 0 {
		p.match(p.code)
	}
}

func (p *probe) match(code int) {
	switch {
	case isNoise(code):
		p.noisy = true
	case p.matched < len(resetKey) && code == int(resetKey[p.matched]):
		p.matched++
		p.seen.word = p.seen.word || p.matched == len(resetKey)
	case code == int(resetKey[0]): // which occurs nowhere else in it
		p.matched, p.quoted = 1, false
	default:
		p.matched, p.quoted = 0, false
	}
}
