package jsonl

import (
	"encoding/binary"
	"math/bits"
)

// special sets the top bit of each byte in w that is a quote, a backslash or a
// control character. A byte just after a marked one may be marked wrongly.
func special(w uint64) uint64 {
	const ones = 0x0101010101010101
	// Flipping bit 1 moves the quote to 0x20, next to the control characters.
	return (((w ^ ones*0x02) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & (ones * 0x80)
}

func isPlain(c byte) bool { return c >= ' ' && c != '"' && c != '\\' }

// skipPlain returns the index of the first special byte from i on, or len(b).
func skipPlain(b []byte, i int) int {
	for ; i+16 <= len(b); i += 16 {
		words := b[i : i+16 : i+16]
		lo, hi := special(binary.LittleEndian.Uint64(words)), special(binary.LittleEndian.Uint64(words[8:]))
		if lo|hi != 0 {
			// The second count matters only when the first is 64.
			n := bits.TrailingZeros64(lo)
			return i + (n+bits.TrailingZeros64(hi)&-(n>>6))>>3
		}
	}
	for i < len(b) && isPlain(b[i]) {
		i++
	}
	return i
}

// skipText is skipPlain that also passes the short escapes.
func skipText(b []byte, i int) int {
	for {
		i = skipPlain(b, i)
		if i+1 >= len(b) || b[i] != '\\' || unescaped[b[i+1]] == 0 {
			return i
		}
		i = skipEscapes(b, i+2)
	}
}

// skipEscapes goes on through text that is thick with short escapes, as code is,
// and may stop early. Marking 64 bytes at once spares a mispredicted branch for
// each escape.
func skipEscapes(b []byte, i int) int {
	for i+65 <= len(b) {
		window := (*[65]byte)(b[i:])
		marks, next := specials(window), i+64
		if marks == 0 {
			return next
		}
		for marks != 0 {
			n := bits.TrailingZeros64(marks) & 63
			if window[n] != '\\' || unescaped[window[n+1]] == 0 {
				return i + n
			}
			marks &^= 3 << n
			next += (n + 1) >> 6 // an escape across the window's end
		}
		i = next
	}
	return i
}

// specials gathers the marks of the first 64 bytes, one bit each.
func specials(b *[65]byte) uint64 {
	word := func(i int) uint64 {
		return special(binary.LittleEndian.Uint64(b[i:])) * 0x0002040810204081 >> 56 << i
	}
	return word(0) | word(8) | word(16) | word(24) | word(32) | word(40) | word(48) | word(56)
}
