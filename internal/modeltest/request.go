package modeltest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
)

// Request is a model request, the same on every API.
type Request struct {
	API API
	// Agent is the NAME in a system prompt that begins "You are agent `NAME`".
	Agent string
	// Number counts this agent's earlier valid requests to this server, failed
	// attempts included. Use [Request.Step] to follow the conversation.
	Number int
	Body   []byte
	// Context ends when the client goes away or the server closes.
	Context context.Context

	// A lenient server sets the rest only in [Request.Decode].

	Model  string
	System string
	Tools  []string
	// Rows is the conversation as Input, Reply and Result rows, with their
	// Text, Images, Calls, CallID and Failed.
	Rows []history.Row
	// Summary says that the request forbids tool calls, as compaction's does.
	Summary bool

	decoded   bool
	problem   *Rejection
	tools     []history.Tool
	blocks    []block
	prefixes  []prefix // before each block, and after the last
	caching   bool
	hideUsage bool
}

// Step returns the number of replies in the conversation.
func (r *Request) Step() int {
	step := 0
	for _, row := range r.Rows {
		if row.Kind == history.Reply {
			step++
		}
	}
	return step
}

// Latest returns the results and inputs that follow the last reply.
func (r *Request) Latest() []history.Row {
	for i, row := range slices.Backward(r.Rows) {
		if row.Kind == history.Reply {
			return r.Rows[i+1:]
		}
	}
	return r.Rows
}

// Decode fills in the request from its body, as far as it can be read, and
// returns the first fault in its form.
func (r *Request) Decode() error {
	if !r.decoded {
		r.decoded = true
		switch r.API {
		case Anthropic:
			r.decodeAnthropic()
		case Responses:
			r.decodeResponses()
		case Chat:
			r.decodeChat()
		}
		r.Rows, r.prefixes = rowsOf(r.blocks), r.measure()
	}
	if r.problem != nil {
		return r.problem
	}
	return nil
}

func agentOf(body []byte) string {
	_, rest, _ := bytes.Cut(body, []byte("\"You are agent `"))
	name, _, _ := bytes.Cut(rest, []byte("`"))
	return string(name)
}

// require notes a broken rule, if it is the first, and lets decoding go on.
func (r *Request) require(ok bool, rule Rule, format string, args ...any) bool {
	if !ok && r.problem == nil {
		r.problem = broke(rule, format, args...)
	}
	return ok
}

// parse decodes strictly: invalid UTF-8, a lone surrogate, a repeated name or
// a field that the type does not have breaks a rule.
func (r *Request) parse[T any](data []byte, where string) T {
	var v T
	if err := json.Unmarshal(data, &v, json.RejectUnknownMembers(true)); err != nil {
		r.require(false, RuleForm, "%s: %v", where, err)
		_ = json.Unmarshal(data, &v, jsontext.AllowInvalidUTF8(true)) // as much as a lenient server can use
	}
	return v
}

// parts decodes content that is a list, or a string that stands for one text part.
func (r *Request) parts[T any](content jsontext.Value, where string, text func(string) T) []T {
	if content.Kind() == '"' {
		return []T{text(r.parse[string](content, where))}
	}
	if len(content) == 0 {
		return nil
	}
	return r.parse[[]T](content, where)
}

// allow checks the top-level fields that the server does not look into.
func (r *Request) allow(others map[string]jsontext.Value, names string) {
	for name := range others {
		r.require(slices.Contains(strings.Fields(names), name), RuleForm, "Unknown parameter: '%s'.", name)
	}
}

func (r *Request) addTool(name, description string, schema jsontext.Value) {
	r.require(wellFormed(name, 64), RuleTools, "tool name %q does not match ^[a-zA-Z0-9_-]{1,64}$", name)
	r.require(!slices.Contains(r.Tools, name), RuleTools, "tools: Tool names must be unique.")
	var top struct {
		Type string `json:"type"`
	}
	r.require(json.Unmarshal(schema, &top) == nil && top.Type == "object", RuleTools, "tool %q: its schema must have the type 'object'", name)
	r.Tools = append(r.Tools, name)
	r.tools = append(r.tools, history.Tool{Name: name, Description: description, Schema: schema})
}

func wellFormed(name string, longest int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= longest && strings.Trim(name, allowed) == ""
}

type blockKind uint8

const (
	userText blockKind = iota
	userImage
	toolResult
	modelText // this and the kinds below are the model's
	toolCall
	reasoning
	serverTool
)

// block is the smallest part of a conversation, on any API.
type block struct {
	kind      blockKind
	message   int // index of the message or item that holds it
	text      string
	id        string // of a call, or of the call that a result answers
	name      string
	arguments jsontext.Value
	failed    bool
	images    []history.Image
	item      string // a Responses item's id
	signature string
}

func (b block) byModel() bool { return b.kind >= modelText }

func rowsOf(blocks []block) []history.Row {
	var rows []history.Row
	for i, b := range blocks {
		switch {
		case b.kind == toolResult:
			rows = append(rows, history.Row{Kind: history.Result, CallID: b.id, Failed: b.failed})
		case b.kind == userText, b.kind == userImage && (i == 0 || blocks[i-1].kind > userImage):
			rows = append(rows, history.Row{Kind: history.Input})
		case b.byModel() && (i == 0 || !blocks[i-1].byModel() || blocks[i-1].kind == serverTool):
			rows = append(rows, history.Row{Kind: history.Reply})
		}
		row := &rows[len(rows)-1]
		row.Images = append(row.Images, b.images...)
		if b.kind == toolCall {
			row.Calls = append(row.Calls, history.Call{ID: b.id, Tool: b.name, Arguments: b.arguments})
		} else if b.kind != reasoning {
			row.Text += b.text
		}
	}
	return rows
}

type digest [16]byte

// prefix describes the setup and the blocks up to some point. Its digest leaves
// out what the real API lets a client change: the order of tools and of keys,
// cache marks, and reasoning.
type prefix struct {
	digest digest
	tokens int
}

const (
	bytesPerToken = 4
	blockTokens   = 4
	imageTokens   = 1600
)

func (p prefix) add(parts ...string) prefix {
	hash := sha256.New()
	hash.Write(p.digest[:])
	size := 0
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
		size += len(part)
	}
	return prefix{digest(hash.Sum(nil)), p.tokens + blockTokens + size/bytesPerToken}
}

func (r *Request) measure() []prefix {
	var p prefix
	byName := func(a, b history.Tool) int { return strings.Compare(a.Name, b.Name) }
	for _, tool := range slices.SortedFunc(slices.Values(r.tools), byName) {
		p = p.add(tool.Name, tool.Description, canonical(tool.Schema))
	}
	p = p.add(r.System)
	prefixes := append(make([]prefix, 0, len(r.blocks)+1), p)
	for _, b := range r.blocks {
		if b.kind == reasoning {
			p.tokens += len(b.text) / bytesPerToken
		} else {
			p = p.add(fmt.Sprint(b.kind, b.failed), b.text, b.id, b.name, canonical(b.arguments))
		}
		for _, image := range b.images {
			p = prefix{p.add(string(image.Data)).digest, p.tokens + imageTokens}
		}
		prefixes = append(prefixes, p)
	}
	return prefixes
}

func canonical(value jsontext.Value) string {
	if value = value.Clone(); len(value) > 0 {
		_ = value.Canonicalize() // an invalid value stays as it is
	}
	return string(value)
}

// whole describes the entire request. One that was not decoded has only a size.
func (r *Request) whole() prefix {
	if len(r.prefixes) == 0 {
		return prefix{tokens: len(r.Body) / bytesPerToken}
	}
	return r.prefixes[len(r.prefixes)-1]
}
