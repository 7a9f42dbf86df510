package jsonl

import "unicode/utf8"

// utf8Check finds a row's first byte that is not UTF-8. A piece may end inside
// a character.
type utf8Check struct {
	open [utf8.UTFMax]byte // the character that the last piece left unfinished
	n    int
	at   int64 // where that character, or the bad byte, starts
	bad  bool
}

func (u *utf8Check) write(piece []byte, offset int64) {
	for ; u.n > 0 && len(piece) > 0 && !u.bad; piece, offset = piece[1:], offset+1 {
		u.open[u.n] = piece[0]
		if u.n++; utf8.FullRune(u.open[:u.n]) {
			u.bad, u.n = !utf8.Valid(u.open[:u.n]), 0
		}
	}
	if u.bad || len(piece) == 0 {
		return
	}
	whole := wholeRunes(piece)
	if !utf8.Valid(piece[:whole]) {
		u.bad, u.at = true, offset+int64(firstInvalid(piece))
		return
	}
	u.n, u.at = copy(u.open[:], piece[whole:]), offset+int64(whole)
}

func (u *utf8Check) finish(row *Row) {
	row.ValidUTF8 = !u.bad && u.n == 0
	if !row.ValidUTF8 {
		row.Canonical = false
		if row.Cause == "" {
			row.Cause, row.CauseAt = "a byte that is not UTF-8", u.at
		}
	}
	*u = utf8Check{}
}

// wholeRunes returns the length of b without an unfinished last character.
func wholeRunes(b []byte) int {
	for i := len(b) - 1; i >= 0 && i > len(b)-utf8.UTFMax; i-- {
		if utf8.RuneStart(b[i]) {
			if utf8.FullRune(b[i:]) {
				break
			}
			return i
		}
	}
	return len(b)
}

func firstInvalid(b []byte) int {
	for i := 0; ; {
		r, size := utf8.DecodeRune(b[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}
