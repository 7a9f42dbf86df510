package redact

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"strings"
)

// maxPrefixBytes bounds the part of a value that its encoded form reveals.
const maxPrefixBytes = 16

// encodedPattern is the JSON form of a pattern.
type encodedPattern struct {
	Placeholder string `json:"placeholder"`
	Key         []byte `json:"key"`
	NeedsKey    bool   `json:"needs_key,omitzero"`
	Prefix      []byte `json:"prefix"`
	Length      int    `json:"length"`
	Digest      []byte `json:"digest"`
}

// MarshalJSON encodes each value as a short prefix, its length and its SHA-256
// digest. The decoded Set finds the same matches, so a sandboxed process can
// redact a file without being given a credential.
func (s *Set) MarshalJSON() ([]byte, error) { return s.encodeOnce() }

func (s *Set) encodeDigests() ([]byte, error) {
	encoded := make([]encodedPattern, len(s.patterns))
	for i, p := range s.patterns {
		if p.digest == nil {
			p.digest, p.Value = computeDigest(p.Value), p.Value[:max(MinValueBytes, min(p.length/4, maxPrefixBytes))]
		}
		encoded[i] = encodedPattern{p.placeholder, []byte(p.Key), p.NeedsKey, []byte(p.Value), p.length, p.digest}
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON decodes the result of MarshalJSON. The Set has no complete
// values, so it supports neither [Set.With] nor a [Stream].
func (s *Set) UnmarshalJSON(data []byte) error {
	var encoded []encodedPattern
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	patterns := make([]pattern, len(encoded))
	for i, e := range encoded {
		if len(e.Prefix) < MinValueBytes || e.Length < len(e.Prefix) || len(e.Digest) != sha256.Size || !strings.HasPrefix(e.Placeholder, PlaceholderPrefix) {
			return fmt.Errorf("pattern %d of the secret set has an invalid prefix, length, digest or placeholder", i)
		}
		patterns[i] = pattern{Secret{Value: string(e.Prefix), Key: string(e.Key), NeedsKey: e.NeedsKey}, e.Placeholder, e.Length, e.Digest}
	}
	*s = *newSet(patterns)
	return nil
}

// isPrefixOf reports whether text starts with the pattern's complete value.
func (p *pattern) isPrefixOf(text string) bool {
	return len(text) >= p.length && strings.HasPrefix(text, p.Value) &&
		(p.digest == nil || bytes.Equal(p.digest, computeDigest(text[:p.length])))
}

func computeDigest(value string) []byte {
	digest := sha256.Sum256([]byte(value))
	return digest[:]
}
