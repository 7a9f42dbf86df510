// Package jsonl reads JSON Lines of any size in bounded memory.
//
// A row ends at LF or at the end of the file, and a bad row never ends the
// reading. There are three ways in, cheapest first:
//
//   - [Frames] finds lines and judges nothing.
//   - [Scan] judges rows, on all cores.
//   - [Walk] judges rows in order, and shows their bytes and tokens on the way.
//
// The last two never assemble a row, a string, a key or a number, and take a BOM
// at the start of the file for no part of the first row.
//
// The packages below build on Walk: scalar reduces strings and numbers to facts,
// shape checks rows against a schema, and evidence finds witnesses and
// collisions in a history.
package jsonl

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"hash"
	"strconv"
	"sync"
)

// A row past either limit is invalid, and the rest of it is not parsed.
const (
	// MaxDepth bounds nesting. It is the JSON library's own bound.
	MaxDepth = 10_000
	// MaxKeys bounds the distinct keys of the objects that are open at one time.
	MaxKeys = 100_000
)

const chunkSize = 64 << 10

// Row is the verdict on one line.
type Row struct {
	Line       int64             // counted from 1
	Start, End int64             // the row's bytes, without its LF
	SHA256     [sha256.Size]byte // of those bytes
	Terminated bool              // an LF stands at End
	Blank      bool              // nothing but white space

	// ValidJSON is about grammar alone: strings may hold bytes that are not
	// UTF-8, and escapes of lone surrogates.
	ValidJSON bool
	ValidUTF8 bool
	// DuplicateKeys says that an object has two keys that are equal once unescaped.
	DuplicateKeys bool
	// Canonical says that the bytes are what ECMAScript's JSON.stringify would
	// write for the value that JSON.parse reads from them.
	Canonical bool

	// Cause says why the row is not valid, and CauseAt is the offset in the file
	// where that shows. Cause is printable ASCII.
	Cause   string
	CauseAt int64
}

// Valid reports whether the row is JSON in UTF-8.
func (r Row) Valid() bool { return r.ValidJSON && r.ValidUTF8 }

// AppendJSON appends the row's verdict as one line of JSON, with its LF.
func (r Row) AppendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"line":`...), r.Line, 10)
	b = strconv.AppendInt(append(b, `,"start":`...), r.Start, 10)
	b = strconv.AppendInt(append(b, `,"end":`...), r.End, 10)
	b = hex.AppendEncode(append(b, `,"sha256":"`...), r.SHA256[:])
	b = strconv.AppendBool(append(b, `","valid_json":`...), r.ValidJSON)
	b = strconv.AppendBool(append(b, `,"valid_utf8":`...), r.ValidUTF8)
	b = strconv.AppendBool(append(b, `,"duplicate_keys":`...), r.DuplicateKeys)
	b = strconv.AppendBool(append(b, `,"canonical":`...), r.Canonical)
	if r.Cause != "" {
		b, _ = jsontext.AppendQuote(append(b, `,"cause":`...), r.Cause) // ASCII cannot fail
		b = strconv.AppendInt(append(b, `,"cause_at":`...), r.CauseAt, 10)
	}
	return append(b, "}\n"...)
}

// judge takes one row after another, each in pieces of any size.
type judge struct {
	start, end int64
	digest     hash.Hash
	sum        []byte
	encoding   utf8Check
	parser     parser
}

func newJudge(start int64) *judge {
	return &judge{start: start, end: start, digest: sha256.New()}
}

// seek places an idle judge at the start of a row.
func (j *judge) seek(offset int64) { j.start, j.end = offset, offset }

// write takes the next piece of the row, which holds no LF.
func (j *judge) write(piece []byte) {
	j.digest.Write(piece)
	j.inspect(piece)
}

// writeOnTwoCores is write for a piece large enough to pay for a goroutine.
func (j *judge) writeOnTwoCores(piece []byte) {
	var wg sync.WaitGroup
	wg.Go(func() { j.inspect(piece) })
	j.digest.Write(piece)
	wg.Wait()
}

func (j *judge) inspect(piece []byte) {
	j.encoding.write(piece, j.end)
	j.parser.write(piece, j.end)
	j.end += int64(len(piece))
}

// finish ends the row. It leaves Line for the caller to set.
func (j *judge) finish(terminated bool) Row {
	row := Row{Start: j.start, End: j.end, Terminated: terminated}
	j.sum = j.digest.Sum(j.sum[:0])
	copy(row.SHA256[:], j.sum)
	j.digest.Reset()
	j.parser.finish(&row)
	j.encoding.finish(&row)
	j.seek(j.end + 1)
	return row
}
