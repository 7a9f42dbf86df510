// Package jsonltest compares the streaming reader with the standard library.
// Each Check function takes any bytes, and returns an error on a disagreement.
package jsonltest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/internal/jsonl"
)

// Chunked returns a reader of data that gives at most size bytes at a time.
func Chunked(data []byte, size int) io.Reader { return &chunked{bytes.NewReader(data), size} }

type chunked struct {
	r    io.Reader
	size int
}

func (c *chunked) Read(p []byte) (int, error) { return c.r.Read(p[:min(len(p), c.size)]) }

// Walked is a row with its tokens, each joined from its pieces.
type Walked struct {
	jsonl.Row
	Tokens []jsonl.Token
}

// Walk reads data in chunks of one size. A token that a fault cut short is dropped.
func Walk(data []byte, size int) ([]Walked, error) {
	var rows []Walked
	var tokens []jsonl.Token
	var raw, text []byte
	err := jsonl.Walk(context.Background(), Chunked(data, size), jsonl.Visitor{
		Raw: func(piece []byte) error {
			raw = append(raw, piece...)
			clear(piece) // which must not reach the parser
			return nil
		},
		Token: func(t jsonl.Token) error {
			if text = append(text, t.Text...); !t.More {
				tokens, text = append(tokens, jsonl.Token{Kind: t.Kind, Text: text}), nil
			}
			return nil
		},
		Row: func(row jsonl.Row) error {
			if !bytes.Equal(raw, data[row.Start:row.End]) {
				return fmt.Errorf("line %d: the raw pieces make %q", row.Line, raw)
			}
			rows, tokens, raw, text = append(rows, Walked{row, tokens}), nil, nil, nil
			return nil
		},
	})
	return rows, err
}

// CheckRows compares ranges, digests, verdicts and tokens with jsontext's, and
// requires the same of Walk and Scan at several chunk sizes.
func CheckRows(data []byte) error { return CheckRowsAt(data, 1, 2+len(data)%29) }

// CheckRowsAt is [CheckRows] at the given chunk sizes.
func CheckRowsAt(data []byte, sizes ...int) error {
	whole, err := Walk(data, len(data)+1)
	if err != nil {
		return err
	}
	if err := checkLines(data, whole); err != nil {
		return err
	}
	for _, size := range sizes {
		rows, err := Walk(data, size)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(rows, whole) {
			return fmt.Errorf("walk in chunks of %d gives %+v; in one, %+v", size, rows, whole)
		}
	}
	for _, size := range append(slices.Clip(sizes), len(data)+1) {
		if err := checkScan(data, size, whole); err != nil {
			return err
		}
	}
	return nil
}

func checkScan(data []byte, size int, walked []Walked) error {
	var got, want []jsonl.Row
	for _, row := range walked {
		if !row.Blank {
			want = append(want, row.Row)
		}
	}
	summary, err := jsonl.Scan(context.Background(), Chunked(data, size), func(row jsonl.Row) error {
		got = append(got, row)
		return nil
	}, nil)
	if err != nil {
		return err
	}
	if !slices.Equal(got, want) || summary.Bytes != int64(len(data)) || summary.Rows != int64(len(want)) {
		return fmt.Errorf("scan in chunks of %d gives %+v, %+v; walk gives %+v", size, got, summary, want)
	}
	return nil
}

func checkLines(data []byte, rows []Walked) error {
	body := bytes.TrimPrefix(data, []byte(jsonl.BOM))
	lines, start := slices.Collect(bytes.Lines(body)), int64(len(data)-len(body))
	if len(lines) != len(rows) {
		return fmt.Errorf("%d rows in %d lines", len(rows), len(lines))
	}
	for i, row := range rows {
		line, terminated := bytes.CutSuffix(lines[i], []byte("\n"))
		if row.Line != int64(i+1) || row.Start != start || row.End != start+int64(len(line)) ||
			row.Terminated != terminated || row.SHA256 != sha256.Sum256(line) {
			return fmt.Errorf("line %d, %q, is framed as %+v", i+1, line, row.Row)
		}
		if fact := wrongFact(line, row); fact != "" {
			return fmt.Errorf("line %d, %q: wrong %s in %+v", i+1, line, fact, row)
		}
		start = row.End + 1
	}
	return nil
}

func wrongFact(line jsontext.Value, row Walked) string {
	anyText, anyKeys := jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)
	switch {
	case row.ValidUTF8 != utf8.Valid(line):
		return "ValidUTF8"
	case row.Blank != (len(bytes.Trim(line, " \t\r")) == 0):
		return "Blank"
	case row.Valid() != (row.Cause == "") || !row.Valid() && (row.CauseAt < row.Start || row.CauseAt > row.End):
		return "Cause"
	case !jsontext.Value(row.AppendJSON(nil)).IsValid():
		return "AppendJSON"
	case strings.HasPrefix(row.Cause, "more keys than"): // the library has no such limit
		return ""
	case row.ValidJSON != line.IsValid(anyText, anyKeys):
		return "ValidJSON"
	case row.Canonical && (!row.Valid() || row.DuplicateKeys):
		return "Canonical"
	case !row.ValidJSON:
		return ""
	}
	// The library makes U+FFFD of all bad text, and so cannot tell it apart.
	goodText := line.IsValid(anyKeys)
	switch duplicates := !line.IsValid(anyText); {
	case row.DuplicateKeys != duplicates && (goodText || row.DuplicateKeys):
		return "DuplicateKeys"
	case !sameTokens(line, row.Tokens):
		return "tokens"
	case goodText && !duplicates && row.Canonical != spelledCanonically(line) && (row.Canonical || !hasIntegerKey(row.Tokens)):
		return "Canonical"
	}
	return ""
}

func spelledCanonically(line jsontext.Value) bool {
	respelled := line.Clone()
	err := respelled.Format(jsontext.CanonicalizeRawInts(true), jsontext.CanonicalizeRawFloats(true))
	return err == nil && bytes.Equal(line, respelled)
}

// hasIntegerKey reports whether the order of keys matters, which only Node can judge.
func hasIntegerKey(tokens []jsonl.Token) bool {
	return slices.ContainsFunc(tokens, func(t jsonl.Token) bool {
		return t.Kind == jsonl.Key && len(t.Text) > 0 && len(bytes.Trim(t.Text, "0123456789")) == 0
	})
}

func sameTokens(line []byte, tokens []jsonl.Token) bool {
	const kinds = "?nft0\"\"{}[]" // jsontext's kind for each of ours
	dec := jsontext.NewDecoder(bytes.NewReader(line), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for _, t := range tokens {
		container, count := dec.StackIndex(dec.StackDepth())
		want, err := dec.ReadToken()
		if err != nil || byte(want.Kind()) != kinds[t.Kind] {
			return false
		}
		isKey := want.Kind() == '"' && container == '{' && count%2 == 0
		hasText := want.Kind() == '"' || want.Kind() == '0'
		if isKey != (t.Kind == jsonl.Key) || hasText && goodRunes(want.String()) != goodRunes(string(t.Text)) {
			return false
		}
	}
	return dec.StackDepth() == 0 && len(tokens) > 0
}

// goodRunes drops U+FFFD and all that it stands for.
func goodRunes(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, ""), "\uFFFD", "")
}
