package jsonltest

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/shape"
)

// Projected is the verdict of a schema on one row.
type Projected struct {
	Value shape.Value
	Fault string
}

// Project judges each row of data, read in chunks of one size.
func Project(schema *shape.Schema, data []byte, size int) ([]Projected, error) {
	var rows []Projected
	p := shape.NewProjector(schema, 0)
	err := jsonl.Walk(context.Background(), Chunked(data, size), jsonl.Visitor{
		Token: func(t jsonl.Token) error { p.Token(t); return nil },
		Row: func(row jsonl.Row) error {
			v, fault := p.Finish(row)
			rows = append(rows, Projected{v, fault})
			return nil
		},
	})
	return rows, err
}

// CheckProjection requires the same facts at any chunk size, and that a row has
// only finite numbers just when its decoded value does, the last equal key winning.
func CheckProjection(data []byte) error {
	schema := shape.FiniteJSON()
	schema.Fields = []shape.Field{shape.May("a", schema)} // so that both kinds of field occur
	whole, err := Project(schema, data, len(data)+1)
	if err != nil {
		return err
	}
	bytewise, err := Project(schema, data, 1)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(whole, bytewise) {
		return fmt.Errorf("byte by byte %+v; at once %+v", bytewise, whole)
	}
	for i, line := range slices.Collect(bytes.Lines(bytes.TrimPrefix(data, []byte(jsonl.BOM)))) {
		anyKeys := jsontext.AllowDuplicateNames(true)
		if len(line) > 700 || !jsontext.Value(line).IsValid(anyKeys) { // where strconv and jsontext are exact
			continue
		}
		if want := allFinite(jsontext.NewDecoder(bytes.NewReader(line), anyKeys)); want != (whole[i].Fault == "") {
			return fmt.Errorf("%q: finite is %v, and the fault is %q", line, want, whole[i].Fault)
		}
	}
	return nil
}

// allFinite reads one value, which is known to be valid.
func allFinite(dec *jsontext.Decoder) bool {
	token, _ := dec.ReadToken()
	kind := token.Kind()
	if kind == '0' {
		f, _ := strconv.ParseFloat(token.String(), 64)
		return !math.IsInf(f, 0)
	}
	if kind != '{' && kind != '[' {
		return true
	}
	members := map[string]bool{}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		name := strconv.Itoa(len(members))
		if kind == '{' {
			key, _ := dec.ReadToken()
			name = key.String()
		}
		members[name] = allFinite(dec)
	}
	_, _ = dec.ReadToken()
	return !slices.Contains(slices.Collect(maps.Values(members)), false)
}
