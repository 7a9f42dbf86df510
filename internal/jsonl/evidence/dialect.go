// Package evidence reads a history, which is a live file and its archive, and
// says which rows are copies, which collide, and which witness a Stop's nonce.
//
// Rows with the same bytes are one row. Digests only reject: equality is shown
// on the bytes, read through the handles that were scanned. Different rows that
// share an id, a sequence number or a nonce collide, and none of them is a
// witness. If either file changes meanwhile there is no evidence at all.
//
// No payload is kept: memory grows with the number of rows, not their size.
package evidence

import (
	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/scalar"
	"github.com/harness/harness/internal/jsonl/shape"
)

// Dialect is one format of history row. It may hold state, and serves one survey.
type Dialect struct {
	Schema *shape.Schema
	// Raw, unless nil, gets each row's bytes before Claims is called.
	Raw func(piece []byte)
	// Claims says what a row stands for. Of an unreadable row only Boundary counts.
	Claims func(row jsonl.Row, v shape.Value, readable bool) Claims
}

// Claims is a row's identity and standing.
type Claims struct {
	ID, Nonce scalar.Text // empty when the row has none
	Seq       float64
	HasSeq    bool
	// Barred says why the row could not be a witness, whatever its nonce.
	Barred   string
	Boundary Boundary
}

// Boundary says whether a row ends a context.
type Boundary uint8

// The kinds of boundary.
const (
	NoBoundary Boundary = iota
	Compaction
	Reset
	PossibleReset // a damaged row that must be taken for a reset
)

// Native returns the dialect of harness's own histories. It leaves each row's
// checksum to package log.
func Native() Dialect {
	return Dialect{Schema: nativeSchema(), Claims: nativeClaims}
}

func nativeSchema() *shape.Schema {
	need, may := shape.Need, shape.May
	str, object := shape.Of(shape.String), shape.Of(shape.Object)
	images := may("images", shape.ArrayOf(shape.ObjectOf(need("media_type", str), need("data", str))))
	tool := shape.ObjectOf(need("name", str), need("description", str), need("schema", shape.Any()))
	call := shape.ObjectOf(need("id", str), need("tool", str), need("arguments", object), may("broken", str))
	s := shape.Union("kind",
		shape.When("setup", may("tools", shape.ArrayOf(tool))),
		shape.When("input", images, may("source", str), may("origin", shape.OneOf("manual", "auto"))),
		shape.When("reply", may("api", str), may("model", str), may("calls", shape.ArrayOf(call))),
		shape.When("result", need("call_id", str), images, may("failed", shape.Of(shape.Bool))),
		shape.When("omit", need("omits", shape.OneOf("reasoning", "images"))),
		shape.When("boundary", need("cause", shape.OneOf("compaction", "reset"))),
	)
	s.Fields = append(s.Fields,
		need("seq", shape.Integer(1)), may("text", str), may("id", shape.Identifier()), may("nonce", shape.Identifier()))
	return s
}

func nativeClaims(row jsonl.Row, v shape.Value, readable bool) Claims {
	c := Claims{ID: v.Get("id").Text, Nonce: v.Get("nonce").Text, Seq: v.Get("seq").Number, HasSeq: true}
	if !v.Get("kind").Is("input") {
		c.Barred = "it is not an input"
	}
	switch {
	case !readable || !row.ValidUTF8 || row.DuplicateKeys && v.Get("kind").Is("input"):
		c.Boundary = PossibleReset // harness writes no such row, so it could have been anything
	case !v.Get("kind").Is("boundary"):
	case v.Get("cause").Is("reset"):
		c.Boundary = Reset
	default:
		c.Boundary = Compaction
	}
	return c
}
