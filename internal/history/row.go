// Package history stores an agent's conversation exactly as it was sent.
//
// Rows are numbered from 1 and only ever appended. A row counts once it is
// durable and a journal record commits it; the rows after the committed one
// are cut before the next append.
package history

import "encoding/json/jsontext"

// Kind says what a row holds.
type Kind string

// The kinds of row. A context is one Setup row followed by Input, Reply,
// Result and Omit rows; each context but the first comes after a Boundary.
const (
	Setup    Kind = "setup"    // the system prompt and the tool list
	Input    Kind = "input"    // words for the model: a request, a message, a child's result, a notice
	Reply    Kind = "reply"    // one finished model response
	Result   Kind = "result"   // the answer to one call of the latest reply
	Omit     Kind = "omit"     // content in the rows above that the provider refuses is no longer sent; its text, if any, is
	Boundary Kind = "boundary" // nothing above it is sent
)

// Row is one line of a history. Its strings are valid UTF-8.
type Row struct {
	Seq  int64 `json:"seq"`
	Kind Kind  `json:"kind"`

	// Text is the system prompt of a Setup row, and otherwise the row's words.
	Text   string  `json:"text,omitzero"`
	Images []Image `json:"images,omitzero"` // Input and Result
	Tools  []Tool  `json:"tools,omitzero"`  // Setup

	// Input rows say where they came from. The one that replaces a Stop, its
	// witness, carries that Stop's nonce.
	ID     string `json:"id,omitzero"`
	Source string `json:"source,omitzero"` // request, message, report, wake, resume, notice or summary
	Origin string `json:"origin,omitzero"` // manual or auto
	Nonce  string `json:"nonce,omitzero"`

	// Reply rows keep the provider's own blocks in Raw, which is replayed to
	// the same API. Text and Calls say the same to every other reader.
	API   string         `json:"api,omitzero"`
	Model string         `json:"model,omitzero"`
	Raw   jsontext.Value `json:"raw,omitzero"`
	Calls []Call         `json:"calls,omitzero"`

	CallID string `json:"call_id,omitzero"` // Result
	Failed bool   `json:"failed,omitzero"`  // Result

	Omits Content `json:"omits,omitzero"` // Omit
	Cause Cause   `json:"cause,omitzero"` // Boundary
}

// Content is a kind of content that a provider can refuse for good.
type Content string

// The content that an Omit row can name.
const (
	Reasoning Content = "reasoning"
	Images    Content = "images"
)

// Cause says why a context ended.
type Cause string

// The causes of a Boundary row.
const (
	Compaction Cause = "compaction"
	Reset      Cause = "reset"
)

// Tool is a tool as the model is told of it.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"schema"`
}

// Call is one tool call in a reply.
type Call struct {
	// ID is unique in its context, and valid on every API.
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Arguments is always a JSON object. It is empty when Broken is set.
	Arguments jsontext.Value `json:"arguments"`
	// Broken says why the model's arguments could not be used. Such a call never runs.
	Broken string `json:"broken,omitzero"`
}

// Image is a picture shown to the model.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}
