package mux

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
)

// maxNesting bounds a call's arguments, far above real use and far below what
// the JSON library could still write inside a request.
const maxNesting = 100

// lenient reads as JSON.parse does: bad text becomes U+FFFD, and keys may repeat.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// as decodes v, and gives the zero T if v is absent or of another kind.
func as[T any](v jsontext.Value) T {
	var out, zero T
	if json.Unmarshal(v, &out, lenient()) != nil {
		return zero
	}
	return out
}

// object leaves its members undecoded, so that a repeated key replaces the
// earlier value where the library would merge the two.
type object map[string]jsontext.Value

func (o object) text(key string) string { return as[string](o[key]) }

// unwrapped returns the string inside any number of arrays of one element.
func unwrapped(v jsontext.Value) string { return as[string](bytes.Trim(v, "[] \t\r")) }

// strict rewrites a value as compact JSON that every API takes: valid UTF-8,
// and of repeated keys the last. Numbers keep their digits.
func strict(v jsontext.Value) (jsontext.Value, error) {
	return appendStrict(nil, jsontext.NewDecoder(bytes.NewBuffer(v), lenient()))
}

func appendStrict(out []byte, dec *jsontext.Decoder) ([]byte, error) {
	token, err := dec.ReadToken()
	switch {
	case err != nil:
		return nil, err
	case dec.StackDepth() > maxNesting:
		return nil, fmt.Errorf("nested deeper than %d levels", maxNesting)
	case token.Kind() == jsontext.KindBeginObject:
		return appendMembers(out, dec)
	case token.Kind() == jsontext.KindBeginArray:
		return appendElements(out, dec)
	case token.Kind() == jsontext.KindString:
		return jsontext.AppendQuote(out, token.String())
	}
	return append(out, token.String()...), nil
}

func appendElements(out []byte, dec *jsontext.Decoder) (_ []byte, err error) {
	out = append(out, '[')
	for dec.PeekKind() != jsontext.KindEndArray {
		if out, err = appendStrict(out, dec); err != nil {
			return nil, err
		}
		out = append(out, ',')
	}
	_, err = dec.ReadToken()
	return append(bytes.TrimSuffix(out, []byte(",")), ']'), err
}

func appendMembers(out []byte, dec *jsontext.Decoder) ([]byte, error) {
	var members [][]byte
	positions := map[string]int{}
	for dec.PeekKind() != jsontext.KindEndObject {
		key, err := appendStrict(nil, dec)
		if err != nil {
			return nil, err
		}
		member, err := appendStrict(append(key, ':'), dec)
		if err != nil {
			return nil, err
		}
		if i, repeated := positions[string(key)]; repeated {
			members[i] = member
		} else {
			positions[string(key)], members = len(members), append(members, member)
		}
	}
	_, err := dec.ReadToken()
	return append(append(append(out, '{'), bytes.Join(members, []byte(","))...), '}'), err
}
