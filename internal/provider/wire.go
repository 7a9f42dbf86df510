package provider

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
)

// A dialect is one API's way to write a request and read its stream. A request
// is an object that ends with its list of messages and then the settings that
// vary between attempts, so that all but its tail only ever grows.
type dialect interface {
	path() string
	// head writes everything up to the first message.
	head(w *wire, model, cacheKey string, setup history.Row)
	// row writes an Input, Reply or Result row. A Reply has Raw only if that
	// is to be replayed.
	row(w *wire, row history.Row)
	// tail ends the list of messages and the request.
	tail(w *wire, maxOutput int, forbidTools bool)
	newAssembler(*meter) assembler
}

func (a API) dialect() dialect {
	switch a {
	case Anthropic:
		return anthropic{}
	case Responses:
		return responses{}
	case Chat:
		return chat{}
	}
	return nil
}

const (
	smallestPage = 512
	largestPage  = 256 << 10
)

// wire is a request body in the making. Bytes are never moved or changed once
// written, so a request in flight can share them.
type wire struct {
	pages [][]byte
	size  int64
	err   error // the first value that could not be encoded
	cursor
}

// cursor is what a dialect must know to write the next row.
type cursor struct {
	started    bool            // the list of messages is not empty
	userOpen   bool            // the last user message can take more blocks
	unanswered int             // calls of the last reply with no result yet
	images     []history.Image // results' images that wait for the last result
}

func (w *wire) write(p []byte) {
	w.size += int64(len(p))
	if n := len(w.pages); n > 0 && len(p) <= cap(w.pages[n-1])-len(w.pages[n-1]) {
		w.pages[n-1] = append(w.pages[n-1], p...)
		return
	}
	room := max(len(p), smallestPage, int(min(w.size, largestPage)))
	w.pages = append(w.pages, append(make([]byte, 0, room), p...))
}

func (w *wire) text(s string) { w.write([]byte(s)) }

// encode gives compact JSON with the shortest escapes, also for the raw values
// inside v. That is why a row reads the same before and after it is stored.
func (w *wire) encode[T any](v T) []byte {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		w.fail(err)
		return []byte("{}")
	}
	return data
}

func (w *wire) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *wire) value[T any](v T) { w.write(w.encode(v)) }

// open writes a struct without its closing brace, and then starts a list.
func (w *wire) open[T any](fields T, list string) {
	data := w.encode(fields)
	w.write(data[:len(data)-1])
	w.text(`,"` + list + `":[`)
}

// next separates a message from the one before it.
func (w *wire) next() {
	if w.started {
		w.text(",")
	}
	w.started = true
}

func (w *wire) message[T any](v T) {
	w.next()
	w.value(v)
}

// elements writes the members of a reply's Raw, without its brackets.
func (w *wire) elements(raw jsontext.Value) {
	data := w.encode(raw)
	if data[0] != '[' || len(data) == len("[]") {
		w.fail(errors.New("a reply's raw form is not a list of blocks"))
		return
	}
	if len(raw) > largestPage && bytes.Equal(data, raw) {
		// The conversation keeps the row, so its bytes serve as a page, which is full.
		members := slices.Clip(raw[1 : len(raw)-1])
		w.pages, w.size = append(w.pages, members), w.size+int64(len(members))
		return
	}
	w.write(data[1 : len(data)-1])
}

// replay writes each member of a reply's Raw as a message.
func (w *wire) replay(raw jsontext.Value) {
	w.next()
	w.elements(raw)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// words returns an Input or Result row's text. No API takes an empty block.
func words(row history.Row) string {
	switch {
	case !blank(row.Text):
		return row.Text
	case len(row.Images) > 0:
		return "(image)"
	case row.Kind == history.Result:
		return "(no output)"
	}
	return "(empty message)"
}

// flaggedWords is for APIs with no field to say that a call failed.
func flaggedWords(row history.Row) string {
	if row.Failed {
		return "[error] " + words(row)
	}
	return words(row)
}

func instructions(setup history.Row) string {
	if blank(setup.Text) {
		return ""
	}
	return setup.Text
}

func dataURL(image history.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func argumentsOf(call history.Call) jsontext.Value {
	if call.Arguments.Kind() != '{' {
		return jsontext.Value("{}")
	}
	return call.Arguments
}

func schemaOf(tool history.Tool) jsontext.Value {
	if tool.Schema.Kind() != '{' {
		return jsontext.Value(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}
