package provider

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"strings"

	"github.com/harness/harness/internal/history"
)

// anthropic is the dialect of the Messages API.
type anthropic struct{}

// anthropicBlock is a content block of any type.
type anthropicBlock struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	Thinking  *string        `json:"thinking,omitzero"`
	Signature *string        `json:"signature,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	Cache     anthropicCache `json:"cache_control,omitzero"`
	Unknown   jsontext.Value `json:",embed"`
}

// anthropicPart is a block of a user message.
type anthropicPart struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitzero"`
	Source  anthropicImage  `json:"source,omitzero"`
	CallID  string          `json:"tool_use_id,omitzero"`
	Content []anthropicPart `json:"content,omitzero"`
	IsError bool            `json:"is_error,omitzero"`
}

type anthropicImage struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type anthropicCache struct {
	Type string `json:"type"`
}

type anthropicTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"input_schema"`
	Cache       anthropicCache `json:"cache_control,omitzero"`
}

func (anthropic) path() string { return "v1/messages" }

// head sets three cache marks: on the tools, which agents share; on the system
// prompt, which outlasts compaction; and at the top, which the server moves to
// the last block, so that no stored message is ever edited.
func (anthropic) head(w *wire, model, _ string, setup history.Row) {
	mark := anthropicCache{Type: "ephemeral"}
	fields := struct {
		Model  string           `json:"model"`
		Stream bool             `json:"stream"`
		Cache  anthropicCache   `json:"cache_control"`
		Tools  []anthropicTool  `json:"tools,omitzero"`
		System []anthropicBlock `json:"system,omitzero"`
	}{Model: model, Stream: true, Cache: mark}
	for _, tool := range setup.Tools {
		fields.Tools = append(fields.Tools, anthropicTool{Name: tool.Name, Description: tool.Description, Schema: schemaOf(tool)})
	}
	if n := len(fields.Tools); n > 0 {
		fields.Tools[n-1].Cache = mark
	}
	if text := instructions(setup); text != "" {
		fields.System = []anthropicBlock{{Type: "text", Text: text, Cache: mark}}
	}
	w.open(fields, "messages")
}

func (a anthropic) row(w *wire, row history.Row) {
	if row.Kind == history.Reply {
		a.assistant(w, row)
		return
	}
	parts := []anthropicPart{{Type: "text", Text: words(row)}}
	for _, image := range row.Images {
		parts = append(parts, anthropicPart{Type: "image", Source: anthropicImage{"base64", image.MediaType, image.Data}})
	}
	if row.Kind == history.Result {
		parts = []anthropicPart{{Type: "tool_result", CallID: row.CallID, Content: parts, IsError: row.Failed}}
	}
	for _, part := range parts {
		if w.next(); !w.userOpen {
			w.text(`{"role":"user","content":[`)
			w.userOpen = true
		}
		w.value(part)
	}
}

func (a anthropic) assistant(w *wire, row history.Row) {
	a.closeUser(w)
	content := row.Raw
	if len(content) == 0 {
		var blocks []anthropicBlock
		if !blank(row.Text) {
			blocks = append(blocks, anthropicBlock{Type: "text", Text: row.Text})
		}
		for _, call := range row.Calls {
			blocks = append(blocks, anthropicBlock{Type: "tool_use", ID: call.ID, Name: call.Tool, Input: argumentsOf(call)})
		}
		content = w.encode(blocks)
	}
	w.next()
	w.text(`{"role":"assistant","content":[`)
	w.elements(content)
	w.text("]}")
}

func (anthropic) closeUser(w *wire) {
	if w.userOpen {
		w.text("]}")
		w.userOpen = false
	}
}

func (a anthropic) tail(w *wire, maxOutput int, forbidTools bool) {
	a.closeUser(w)
	w.text(`],"max_tokens":` + strconv.Itoa(cmp.Or(maxOutput, DefaultMaxOutput)))
	if forbidTools {
		w.text(`,"tool_choice":{"type":"none"}`)
	}
	w.text("}")
}

func (anthropic) newAssembler(m *meter) assembler {
	return &anthropicAssembler{meter: m, byIndex: map[int]*openBlock{}}
}

type anthropicAssembler struct {
	*meter
	blocks     []*openBlock
	byIndex    map[int]*openBlock
	stopReason string
}

// openBlock is a block as it started, and the pieces that came after.
type openBlock struct {
	start                            anthropicBlock
	text, thinking, signature, input joined
}

type anthropicEvent struct {
	Index   int            `json:"index"`
	Block   jsontext.Value `json:"content_block"`
	Usage   anthropicUsage `json:"usage"`
	Message struct {
		Usage anthropicUsage `json:"usage"`
	} `json:"message"`
	Delta struct {
		Text       jsontext.Value `json:"text"`
		Thinking   jsontext.Value `json:"thinking"`
		Signature  jsontext.Value `json:"signature"`
		Input      jsontext.Value `json:"partial_json"`
		StopReason string         `json:"stop_reason"`
	} `json:"delta"`
}

type anthropicUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

// over lays cumulative counts over earlier ones. An absent count changes nothing.
func (u anthropicUsage) over(old Usage) Usage {
	return Usage{
		Input:      cmp.Or(count(u.Input), old.Input),
		CacheRead:  cmp.Or(count(u.CacheRead), old.CacheRead),
		CacheWrite: cmp.Or(count(u.CacheWrite), old.CacheWrite),
		Output:     cmp.Or(count(u.Output), old.Output),
	}
}

func (a *anthropicAssembler) event(data []byte) (bool, error) {
	kind, err := eventType(data)
	switch kind {
	case "error":
		return false, classify(0, data)
	case "message_stop":
		if a.stopReason == "" {
			return false, failure(Transient, "the response ended with no stop reason")
		}
		return true, nil
	case "message_start", "message_delta", "content_block_start", "content_block_delta":
		return false, a.update(kind, data)
	}
	return false, err
}

func (a *anthropicAssembler) update(kind string, data []byte) error {
	event, err := decode[anthropicEvent](data)
	if err != nil {
		return err
	}
	switch kind {
	case "message_start":
		if len(a.blocks) > 0 {
			return failure(Transient, "the response started over midway")
		}
		a.usage = event.Message.Usage.over(a.usage)
	case "message_delta":
		a.usage = event.Usage.over(a.usage)
		a.stopReason = cmp.Or(event.Delta.StopReason, a.stopReason)
	case "content_block_start":
		return a.start(event)
	default:
		return a.extend(event)
	}
	return nil
}

func (a *anthropicAssembler) start(event anthropicEvent) error {
	start, err := decode[anthropicBlock](event.Block)
	if err != nil {
		return err
	}
	block := &openBlock{start: start}
	a.blocks, a.byIndex[event.Index] = append(a.blocks, block), block
	a.charge(blockCost + len(event.Block))
	return nil
}

func (a *anthropicAssembler) extend(event anthropicEvent) error {
	block, delta := a.byIndex[event.Index], event.Delta
	if block == nil {
		return fmt.Errorf("block %d was never started", event.Index)
	}
	a.add(&block.text, delta.Text)
	a.add(&block.thinking, delta.Thinking)
	a.add(&block.signature, delta.Signature)
	a.add(&block.input, delta.Input)
	a.show(delta.Text, false)
	a.show(delta.Thinking, true)
	return nil
}

func (*anthropicAssembler) complete() bool { return false }

func (a *anthropicAssembler) finish() Finish {
	switch a.stopReason {
	case "max_tokens":
		return OutputLimit
	case "refusal":
		return Refusal
	case "pause_turn", "compaction":
		return Continue
	case "model_context_window_exceeded":
		return ContextFull
	}
	return Done
}

func (a *anthropicAssembler) reply(calls *callList) Reply {
	var blocks []anthropicBlock
	var text strings.Builder
	said := 0 // a message may not end with thinking
	for i, open := range a.blocks {
		block := open.close(calls, a.finish() != Done && i == len(a.blocks)-1)
		if block.Type == "text" {
			text.WriteString(block.Text)
		}
		if block.Type == "" || block.Type == "text" && blank(block.Text) {
			continue
		}
		blocks = append(blocks, block)
		if block.Type != "thinking" && block.Type != "redacted_thinking" {
			said = len(blocks)
		}
	}
	return newReply(text.String(), calls.calls, blocks[:said], a.finish())
}

func (b *openBlock) close(calls *callList, mayBeCut bool) anthropicBlock {
	block := b.start
	block.Text += b.text.String()
	input := b.input.String()
	if input == "" && present(block.Input) && string(block.Input) != "{}" {
		input = string(block.Input) // some gateways send it whole at the start
	}
	switch {
	case block.Type == "thinking":
		block.Thinking = new(*cmp.Or(block.Thinking, new("")) + b.thinking.String())
		block.Signature = new(cmp.Or(b.signature.String(), *cmp.Or(block.Signature, new(""))))
	case block.Type == "tool_use":
		call := calls.add(block.ID, block.Name, input, mayBeCut)
		block.ID, block.Name, block.Input = call.ID, call.Tool, call.Arguments
	case input != "":
		if arguments, broken := parseArguments(input, mayBeCut); broken == "" {
			block.Input = arguments
		}
	}
	return block
}
