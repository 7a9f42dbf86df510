package modeltest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
)

type anthropicRequest struct {
	Model     string         `json:"model"`
	MaxTokens int            `json:"max_tokens"`
	Stream    bool           `json:"stream"`
	System    jsontext.Value `json:"system"`
	Cache     jsontext.Value `json:"cache_control"`
	Tools     []struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Schema      jsontext.Value `json:"input_schema"`
		Cache       jsontext.Value `json:"cache_control"`
	} `json:"tools"`
	Choice struct {
		Type string `json:"type"`
	} `json:"tool_choice"`
	Messages []struct {
		Role    string         `json:"role"`
		Content jsontext.Value `json:"content"`
	} `json:"messages"`
	Others map[string]jsontext.Value `json:",embed"`
}

type anthropicBlock struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Citations jsontext.Value `json:"citations"`
	Thinking  *string        `json:"thinking"`
	Signature string         `json:"signature"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	Caller    jsontext.Value `json:"caller"`
	CallID    string         `json:"tool_use_id"`
	Content   jsontext.Value `json:"content"`
	IsError   bool           `json:"is_error"`
	Cache     jsontext.Value `json:"cache_control"`
	Source    struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
}

func (r *Request) anthropicBlocks(content jsontext.Value) []anthropicBlock {
	return r.parts(content, "content", func(text string) anthropicBlock { return anthropicBlock{Type: "text", Text: text} })
}

func (r *Request) decodeAnthropic() {
	body := r.parse[anthropicRequest](r.Body, "request")
	r.allow(body.Others, "thinking output_config metadata stop_sequences service_tier")
	r.require(body.Stream, RuleForm, "stream: this server only streams")
	r.require(body.MaxTokens > 0 && body.MaxTokens <= maxOutput, RuleForm, "max_tokens: must be from 1 to %d", maxOutput)
	r.require(len(body.Messages) > 0, RuleEmpty, "messages: at least one message is required")
	r.require(body.Choice.Type == "" || len(body.Tools) > 0, RuleTools, "tool_choice may only be specified while providing tools")
	r.Model, r.Summary = body.Model, body.Choice.Type == "none"
	marks := []jsontext.Value{body.Cache}
	for _, tool := range body.Tools {
		r.addTool(tool.Name, tool.Description, tool.Schema)
		marks = append(marks, tool.Cache)
	}
	for _, b := range r.anthropicBlocks(body.System) {
		r.require(b.Type == "text" && strings.TrimSpace(b.Text) != "", RuleEmpty, "system: text content blocks must contain non-whitespace text")
		r.System += b.Text
		marks = append(marks, b.Cache)
	}
	for i, message := range body.Messages {
		marks = append(marks, r.addAnthropicMessage(i, message.Role, message.Content)...)
	}
	marks = slices.DeleteFunc(marks, func(mark jsontext.Value) bool { return len(mark) == 0 })
	r.require(len(marks) <= 4, RuleForm, "A maximum of 4 blocks with cache_control may be provided. Found %d.", len(marks))
	r.caching = len(marks) > 0
	if n := len(r.blocks); n > 0 {
		last := r.blocks[n-1]
		r.require(!last.byModel() || last.kind == serverTool, RuleForm,
			"This model does not support assistant message prefill. The conversation must end with a user message.")
	}
}

// addAnthropicMessage returns the cache marks of the message's blocks.
func (r *Request) addAnthropicMessage(i int, role string, content jsontext.Value) (marks []jsontext.Value) {
	blocks := r.anthropicBlocks(content)
	r.require(role == "user" || role == "assistant", RuleForm, "messages.%d: unexpected role %q", i, role)
	if r.require(len(blocks) > 0, RuleEmpty, "messages.%d: all messages must have non-empty content", i) {
		r.require(blocks[len(blocks)-1].Type != "thinking", RuleReasoning, "messages.%d: The final block in an assistant message cannot be `thinking`.", i)
	}
	for _, b := range blocks {
		marks = append(marks, b.Cache)
		switch user := role == "user"; {
		case b.Type == "text":
			r.addText(i, role, b.Text, "")
		case b.Type == "image":
			r.addImage(i, role, r.anthropicImage(b))
		case b.Type == "tool_result" && user:
			r.addAnthropicResult(i, b)
		case b.Type == "tool_use" && !user:
			r.addCall(i, b.ID, b.Name, b.Input, "")
		case b.Type == "server_tool_use" && !user:
			r.blocks = append(r.blocks, block{kind: serverTool, message: i, id: b.ID, name: b.Name, arguments: b.Input})
		case b.Type == "thinking" && !user && b.Thinking != nil:
			r.blocks = append(r.blocks, block{kind: reasoning, message: i, text: *b.Thinking, signature: b.Signature})
		default:
			r.require(false, RuleForm, "messages.%d: a %s message cannot hold this %q block", i, role, b.Type)
		}
	}
	return marks
}

func (r *Request) anthropicImage(b anthropicBlock) history.Image {
	r.require(b.Source.Type == "base64", RuleForm, "source.type: unexpected %q", b.Source.Type)
	return r.image(b.Source.MediaType, b.Source.Data)
}

func (r *Request) addAnthropicResult(i int, b anthropicBlock) {
	result := block{kind: toolResult, message: i, id: b.CallID, failed: b.IsError}
	parts := r.anthropicBlocks(b.Content)
	r.require(len(parts) > 0 || !b.IsError, RuleEmpty, "messages.%d: content cannot be empty if is_error is true", i)
	for _, part := range parts {
		if part.Type == "image" {
			result.images = append(result.images, r.anthropicImage(part))
			continue
		}
		r.require(part.Type == "text" && strings.TrimSpace(part.Text) != "", RuleEmpty, "messages.%d: text content blocks must contain non-whitespace text", i)
		result.text += part.Text
	}
	r.blocks = append(r.blocks, result)
}

// A signature has three parts: the digest of all that came before the block
// but thinking, the seal of the thinking block before it, and its own seal.
func sign(before digest, previous, thinking string) string {
	return fmt.Sprintf("%x.%s.%s", before, previous, seal(fmt.Sprintf("%x", before), previous, thinking))
}

func seal(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

// checkThinking lets a client remove thinking from the front or the back, and
// change nothing else.
func (r *Request) checkThinking() *Rejection {
	previous := ""
	for i, b := range r.blocks {
		if b.kind != reasoning {
			continue
		}
		parts := strings.Split(b.signature, ".")
		if len(parts) != 3 || parts[2] != seal(parts[0], parts[1], b.text) {
			return broke(RuleReasoning, "messages.%d: Invalid `signature` in `thinking` block", b.message)
		}
		if parts[0] != fmt.Sprintf("%x", r.prefixes[i].digest) || previous != "" && parts[1] != previous {
			return broke(RuleReasoning, "messages.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", b.message)
		}
		previous = parts[2]
	}
	return nil
}

func (r *Request) lastSeal() string {
	for _, b := range slices.Backward(r.blocks) {
		if b.kind == reasoning {
			_, own, _ := strings.CutLast(b.signature, ".")
			return own
		}
	}
	return ""
}

func (st *stream) anthropic() writer {
	return writer{
		content: st.anthropicContent,
		finish:  st.anthropicFinish,
		fail:    func() { st.event("error", sprint(`,"error":%s`, st.Fault.anthropicError())) },
		ping:    func() { st.event("ping", nil) },
	}
}

func (st *stream) anthropicContent() {
	u := st.usage
	st.event("message_start", sprint(`,"message":{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[],"stop_reason":null,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":1}}`,
		st.id, quote(st.request.Model), u.input, u.cacheRead, u.cacheWrite))
	st.event("ping", nil)
	if st.Reasoning != "" {
		signature := sign(st.request.whole().digest, st.request.lastSeal(), st.Reasoning)
		st.anthropicBlock(raw(`{"type":"thinking","thinking":"","signature":""}`),
			append(deltas("thinking_delta", "thinking", st.Reasoning), sprint(`{"type":"signature_delta","signature":%q}`, signature)))
	}
	if st.Text != "" {
		st.anthropicBlock(raw(`{"type":"text","text":""}`), deltas("text_delta", "text", st.Text))
	}
	for i, call := range st.Calls {
		st.anthropicBlock(sprint(`{"type":"tool_use","id":%s,"name":%s,"input":{},"caller":{"type":"direct"}}`, quote(st.callID("toolu_", i)), quote(call.Tool)),
			deltas("input_json_delta", "partial_json", call.Arguments))
	}
	if st.Finish == Pause {
		st.anthropicBlock(sprint(`{"type":"server_tool_use","id":"srvtoolu_%s","name":"web_search","input":{}}`, st.id),
			deltas("input_json_delta", "partial_json", `{"query":"more"}`))
	}
}

func deltas(kind, field, text string) []raw {
	all := pieces(text)
	for i, piece := range all {
		all[i] = sprint(`{"type":%q,%q:%s}`, kind, field, piece)
	}
	return all
}

func (st *stream) anthropicBlock(start raw, deltas []raw) {
	index := len(st.items)
	st.items = append(st.items, start)
	st.event("content_block_start", sprint(`,"index":%d,"content_block":%s`, index, start))
	for _, delta := range deltas {
		st.event("content_block_delta", sprint(`,"index":%d,"delta":%s`, index, delta))
	}
	st.event("content_block_stop", sprint(`,"index":%d`, index))
}

func (st *stream) anthropicFinish() {
	reason := map[Finish]string{
		OutputLimit: "max_tokens", Refusal: "refusal", Pause: "pause_turn", ContextFull: "model_context_window_exceeded",
	}[st.Finish]
	if reason == "" && len(st.Calls) > 0 {
		reason = "tool_use"
	}
	st.event("message_delta", sprint(`,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":%d}`, cmp.Or(reason, "end_turn"), st.usage.output))
	st.event("message_stop", nil)
}
