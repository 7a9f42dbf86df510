// Package scalar reduces a JSON string or number of any length to a few facts,
// from the pieces that jsonl.Walk yields. How it was cut into pieces changes nothing.
package scalar

import (
	"crypto/sha256"
	"hash"
)

// Text is what is known of a string.
type Text struct {
	Prefix string // may end inside a character
	Len    int64  // in bytes
	Units  int64  // in UTF-16 code units, which is JavaScript's length

	digest [sha256.Size]byte // set only when Prefix is not all of it
}

// Whole reports whether Prefix is all of the string.
func (t Text) Whole() bool { return t.Len == int64(len(t.Prefix)) }

// Is reports whether the string is exactly s. It compares bytes, never digests,
// so the prefix that was kept must have had room for s.
func (t Text) Is(s string) bool { return t.Whole() && t.Prefix == s }

// Digest returns the SHA-256 of the whole string. For a string longer than its
// prefix, it is zero unless it was asked for in [TextReader.Reset].
func (t Text) Digest() [sha256.Size]byte {
	if t.Whole() {
		return sha256.Sum256([]byte(t.Prefix))
	}
	return t.digest
}

// TextReader makes a [Text] from pieces.
type TextReader struct {
	keep       int
	digested   bool
	prefix     []byte
	len, units int64
	hash       hash.Hash
}

// Reset starts a string, of which keep bytes will be kept.
func (r *TextReader) Reset(keep int, digest bool) {
	*r = TextReader{keep: keep, digested: digest, prefix: r.prefix[:0], hash: r.hash}
}

// Add takes the next piece.
func (r *TextReader) Add(piece []byte) {
	if r.digested && r.len+int64(len(piece)) > int64(r.keep) {
		if r.len <= int64(r.keep) {
			r.startDigest()
		}
		r.hash.Write(piece)
	}
	r.prefix = append(r.prefix, piece[:min(len(piece), r.keep-len(r.prefix))]...)
	r.len += int64(len(piece))
	r.units += countUnits(piece)
}

func (r *TextReader) startDigest() {
	if r.hash == nil {
		r.hash = sha256.New()
	}
	r.hash.Reset()
	r.hash.Write(r.prefix)
}

// Text returns the facts of the pieces so far.
func (r *TextReader) Text() Text {
	t := Text{Prefix: string(r.prefix), Len: r.len, Units: r.units}
	if r.digested && !t.Whole() {
		t.digest = [sha256.Size]byte(r.hash.Sum(nil))
	}
	return t
}

// countUnits goes by the top four bits of each byte: a continuation adds
// nothing, and the start of a four-byte character adds a surrogate pair.
func countUnits(piece []byte) (n int64) {
	const units = "\x01\x01\x01\x01\x01\x01\x01\x01\x00\x00\x00\x00\x01\x01\x01\x02"
	for _, c := range piece {
		n += int64(units[c>>4])
	}
	return n
}
