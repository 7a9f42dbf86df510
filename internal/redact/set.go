// Package redact replaces credentials in text with named placeholders, such as
// [redacted:DB_PASSWORD].
//
// [ParseDotenv] and [ParseVariable] extract a [Secret] from its source. A [Set]
// finds secrets in a complete text, and a [Stream] in text that arrives in
// chunks. No secret contains a line break, so redaction preserves line numbers
// and gives the same result for a whole text as for each of its lines.
package redact

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// MinValueBytes is the length of the shortest value that a Set matches.
	MinValueBytes = 2
	// MaxKeyBytes is the length of the longest key that a Set matches.
	MaxKeyBytes = 256
	// MaxSeparatorBytes is the greatest distance between a key and its value.
	MaxSeparatorBytes = 64
	// SeparatorBytes lists the bytes allowed between a key and its value. At
	// least one of them must be "=" or ":".
	SeparatorBytes = " \t=:>\"'`\\]"
	// PlaceholderPrefix starts every placeholder.
	PlaceholderPrefix = "[redacted:"
)

// Secret is one spelling of a credential.
type Secret struct {
	// Name appears in the placeholder. It is the name of a variable.
	Name string
	// Value is the text to replace. It contains no line break.
	Value string
	// Key is the text that precedes Value where it is assigned: the variable's
	// name, or "://USER" for a URL's password.
	Key string
	// NeedsKey restricts matches to those that follow Key and end at a word
	// boundary. It is set for a short or common Value.
	NeedsKey bool
}

// Set is an immutable set of secrets. A nil *Set is empty.
type Set struct {
	patterns []pattern
	// bucketIndexes maps the first two bytes of a value to its index in buckets,
	// so a scan is one load for each byte of text. Bucket 0 is empty.
	bucketIndexes *[1 << 16]uint16
	buckets       []bucket
	// encodeOnce caches the result of MarshalJSON.
	encodeOnce func() ([]byte, error)
}

// A bucket holds the patterns that start with the same two bytes, longest first.
type bucket struct {
	patterns []pattern
	// isThirdByte rejects most occurrences of the two bytes without a comparison.
	isThirdByte [256]bool
}

func (b *bucket) add(p pattern) {
	b.patterns = append(b.patterns, p)
	for c := range b.isThirdByte {
		b.isThirdByte[c] = b.isThirdByte[c] || len(p.Value) == 2 || p.Value[2] == byte(c)
	}
}

// A pattern is a secret prepared for matching. If digest is set, Value holds
// only a prefix of the value.
type pattern struct {
	Secret
	placeholder string
	length      int
	digest      []byte
}

// Match says that text[Start:End] is a secret, to be shown as Placeholder.
type Match struct {
	Start, End  int
	Placeholder string
}

// With returns the union of s and secrets, or s itself if it contains them all.
// Existing placeholders do not change. The second value under one name gets the
// placeholder [redacted:NAME#2], and so on.
func (s *Set) With(secrets ...Secret) *Set {
	var patterns []pattern
	if s != nil {
		patterns = slices.Clip(s.patterns)
	}
	oldCount := len(patterns)
	isPresent, placeholders, valueCounts := map[Secret]bool{}, map[[2]string]string{}, map[string]int{}
	getPlaceholder := func(secret Secret) string {
		key := [2]string{secret.Name, secret.Value}
		if placeholders[key] == "" {
			label := secret.Name
			if valueCounts[secret.Name]++; valueCounts[secret.Name] > 1 {
				label = fmt.Sprintf("%s#%d", label, valueCounts[secret.Name])
			}
			placeholders[key] = PlaceholderPrefix + label + "]"
		}
		isPresent[secret] = true
		return placeholders[key]
	}
	for _, p := range patterns {
		getPlaceholder(p.Secret)
	}
	for _, secret := range secrets {
		if !isPresent[secret] && len(secret.Value) >= MinValueBytes && len(secret.Key) <= MaxKeyBytes {
			patterns = append(patterns, pattern{Secret: secret, placeholder: getPlaceholder(secret), length: len(secret.Value)})
		}
	}
	if len(patterns) == oldCount {
		return s
	}
	return newSet(patterns)
}

func newSet(patterns []pattern) *Set {
	s := &Set{patterns: patterns, bucketIndexes: new([1 << 16]uint16), buckets: make([]bucket, 1)}
	s.encodeOnce = sync.OnceValues(s.encodeDigests)
	for _, p := range patterns {
		// A placeholder matches as itself, so that a second pass does not redact inside it.
		for _, candidate := range []pattern{p, {Value: p.placeholder, length: len(p.placeholder)}} {
			index := &s.bucketIndexes[getPair(candidate.Value, 0)]
			if *index == 0 { // pairs with a line break do not occur, so the count fits
				*index, s.buckets = uint16(len(s.buckets)), append(s.buckets, bucket{})
			}
			s.buckets[*index].add(candidate)
		}
	}
	for i := range s.buckets {
		slices.SortStableFunc(s.buckets[i].patterns, func(a, b pattern) int { return cmp.Compare(b.length, a.length) })
	}
	return s
}

func getPair(text string, offset int) uint16 { return uint16(text[offset]) | uint16(text[offset+1])<<8 }

// Redact returns text with each secret replaced by its placeholder.
func (s *Set) Redact(text string) string { return replaceMatches(text, 0, len(text), s.Find(text)) }

// Find returns the leftmost-longest matches in text, in order and without overlap.
func (s *Set) Find(text string) []Match {
	matches, _ := s.scan(text, 0, true)
	return matches
}

// replaceMatches returns text[start:end] with matches replaced.
func replaceMatches(text string, start, end int, matches []Match) string {
	if len(matches) == 0 {
		return text[start:end]
	}
	var result strings.Builder
	result.Grow(end - start)
	for _, match := range matches {
		result.WriteString(text[start:match.Start])
		result.WriteString(match.Placeholder)
		start = match.End
	}
	result.WriteString(text[start:end])
	return result.String()
}

// scan returns the matches in text[start:end]. If isComplete, end is len(text).
// Otherwise it is the first offset at which more text could change the result.
func (s *Set) scan(text string, start int, isComplete bool) (matches []Match, end int) {
	if s == nil {
		return nil, len(text)
	}
	offset := start
	for {
		if offset = s.findCandidate(text, offset); offset+1 >= len(text) {
			break
		}
		candidates := s.buckets[s.bucketIndexes[getPair(text, offset)]].patterns
		if !isComplete && isUndecided(candidates, text, offset) {
			return matches, offset
		}
		best := selectMatch(candidates, text, offset)
		if best == nil {
			offset++
			continue
		}
		if best.placeholder != "" {
			matches = append(matches, Match{offset, offset + best.length, best.placeholder})
		}
		offset += best.length
	}
	if !isComplete && offset < len(text) && (text[offset] == PlaceholderPrefix[0] || isUndecided(s.patterns, text, offset)) {
		return matches, offset
	}
	return matches, len(text)
}

// findCandidate returns the first offset from start at which a value may
// start, or else one that is followed by fewer than two bytes.
func (s *Set) findCandidate(text string, start int) int {
	bucketIndexes := s.bucketIndexes
	for ; start < len(text)-1; start++ {
		if index := bucketIndexes[getPair(text, start)]; index != 0 && (start+2 == len(text) || s.buckets[index].isThirdByte[text[start+2]]) {
			break
		}
	}
	return start
}

// isUndecided reports whether text ends before one of candidates can be
// accepted or rejected at offset.
func isUndecided(candidates []pattern, text string, offset int) bool {
	rest := text[offset:]
	for i := range candidates {
		p := &candidates[i]
		if strings.HasPrefix(p.Value, rest) && (!p.NeedsKey && len(rest) < p.length || p.NeedsKey && p.followsKey(text, offset)) {
			return true
		}
	}
	return false
}

// selectMatch returns the longest of candidates that matches at offset. Among
// variables that share a value, it prefers the one whose key precedes offset.
func selectMatch(candidates []pattern, text string, offset int) (best *pattern) {
	for i := range candidates {
		p := &candidates[i]
		if best != nil && p.length < best.length {
			break
		}
		if !p.isPrefixOf(text[offset:]) {
			continue
		}
		end := offset + p.length
		switch {
		case p.NeedsKey && end < len(text) && isWordByte(text[end]):
		case p.followsKey(text, offset):
			return p
		case best == nil && !p.NeedsKey:
			best = p
		}
	}
	return best
}

// followsKey reports whether text[:offset] ends with p.Key and a separator.
func (p *pattern) followsKey(text string, offset int) bool {
	hasOperator := false
	for keyEnd := offset - 1; keyEnd >= max(0, offset-MaxSeparatorBytes) && strings.IndexByte(SeparatorBytes, text[keyEnd]) >= 0; keyEnd-- {
		hasOperator = hasOperator || text[keyEnd] == '=' || text[keyEnd] == ':'
		if hasOperator && p.Key != "" && strings.HasSuffix(text[:keyEnd], p.Key) {
			return true
		}
	}
	return false
}

func isWordByte(c byte) bool { return c == '_' || isDigit(rune(c)) || isLetter(rune(c)) }
func isDigit(c rune) bool    { return '0' <= c && c <= '9' }
func isLetter(c rune) bool   { return isUpper(c) || isLower(c) }
func isUpper(c rune) bool    { return 'A' <= c && c <= 'Z' }
func isLower(c rune) bool    { return 'a' <= c && c <= 'z' }

var getPlaceholderRegexp = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[redacted:[\w.-]+(#\d+)?\]`) })

// ReplacePlaceholders returns text with replace applied to each substring that
// has the syntax of a placeholder, whether or not a Set contains it.
func ReplacePlaceholders(text string, replace func(placeholder string) string) string {
	if !strings.Contains(text, PlaceholderPrefix) {
		return text
	}
	return getPlaceholderRegexp().ReplaceAllStringFunc(text, replace)
}

// FindPlaceholder returns a placeholder of s that occurs in text, or "".
func (s *Set) FindPlaceholder(text string) string {
	if s != nil {
		for _, p := range s.patterns {
			if strings.Contains(text, p.placeholder) {
				return p.placeholder
			}
		}
	}
	return ""
}
