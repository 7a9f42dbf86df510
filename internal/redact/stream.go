package redact

import (
	"slices"
	"strings"
	"unsafe"
)

// minTruncatedBytes is the shortest prefix of a secret that is redacted where a
// stream ends.
const minTruncatedBytes = 8

// Stream redacts text that arrives in chunks. It withholds only a suffix that
// could be the start of a secret. The zero value is an empty stream.
type Stream struct {
	// buffer[:pendingStart] has been returned, and its end is kept since it may
	// hold the key of a later value. The rest is withheld.
	buffer       []byte
	pendingStart int
}

// Redact appends chunk to the stream, and returns the redacted form of the text
// that later chunks cannot affect. The result is valid until the next call.
// secrets may grow from call to call.
func (s *Stream) Redact(secrets *Set, chunk []byte) []byte {
	start := min(s.pendingStart, MaxKeyBytes+MaxSeparatorBytes)
	s.buffer = append(slices.Delete(s.buffer, 0, s.pendingStart-start), chunk...)
	// A copy of each chunk would cost more than its scan. text does not outlive this call.
	text := unsafe.String(unsafe.SliceData(s.buffer), len(s.buffer))
	matches, end := secrets.scan(text, start, false)
	if s.pendingStart = end; len(matches) == 0 {
		return s.buffer[start:end]
	}
	return []byte(replaceMatches(text, start, end, matches))
}

// RedactPending returns the redacted form of the withheld text, as if the stream
// ended here, and does not consume it. The start of a secret that the end cuts
// off is redacted too.
func (s *Stream) RedactPending(secrets *Set) string {
	start := min(s.pendingStart, MaxKeyBytes+MaxSeparatorBytes)
	text := string(s.buffer[s.pendingStart-start:])
	if pending := text[start:]; secrets != nil && len(pending) >= minTruncatedBytes {
		for _, p := range secrets.patterns {
			if !p.NeedsKey && len(pending) < p.length && strings.HasPrefix(p.Value, pending) && !secrets.hasValue(pending) {
				return p.placeholder
			}
		}
	}
	matches, end := secrets.scan(text, start, true)
	return replaceMatches(text, start, end, matches)
}

// PendingLength returns the number of bytes that are withheld.
func (s *Stream) PendingLength() int { return len(s.buffer) - s.pendingStart }

// hasValue reports whether value is, in full, a secret that needs no key.
func (s *Set) hasValue(value string) bool {
	best := selectMatch(s.buckets[s.bucketIndexes[getPair(value, 0)]].patterns, value, 0)
	return best != nil && best.length == len(value)
}
