package modeltest

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness/internal/history"
)

type responsesRequest struct {
	Model        string         `json:"model"`
	Stream       bool           `json:"stream"`
	Instructions string         `json:"instructions"`
	CacheKey     string         `json:"prompt_cache_key"`
	MaxOutput    *int           `json:"max_output_tokens"`
	Choice       jsontext.Value `json:"tool_choice"`
	Input        jsontext.Value `json:"input"`
	Tools        []struct {
		Type        string         `json:"type"`
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Strict      *bool          `json:"strict"`
	} `json:"tools"`
	Others map[string]jsontext.Value `json:",embed"`
}

type responsesItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Status    string         `json:"status"`
	Role      string         `json:"role"`
	Phase     string         `json:"phase"`
	Content   jsontext.Value `json:"content"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments string         `json:"arguments"`
	Output    jsontext.Value `json:"output"`
	Summary   jsontext.Value `json:"summary"`
	Encrypted string         `json:"encrypted_content"`
}

type responsesPart struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Refusal     string         `json:"refusal"`
	Image       string         `json:"image_url"`
	Detail      string         `json:"detail"`
	Annotations jsontext.Value `json:"annotations"`
	Logprobs    jsontext.Value `json:"logprobs"`
}

func (r *Request) decodeResponses() {
	body := r.parse[responsesRequest](r.Body, "request")
	r.allow(body.Others, "store include reasoning text metadata parallel_tool_calls truncation prompt_cache_options service_tier")
	r.require(body.Stream, RuleForm, "stream: this server only streams")
	r.require(len(body.CacheKey) <= 64, RuleForm, "Invalid 'prompt_cache_key': string too long.")
	r.require(body.MaxOutput == nil || *body.MaxOutput >= 16, RuleForm, "Invalid 'max_output_tokens': expected a value >= 16.")
	r.Model, r.System, r.caching = body.Model, body.Instructions, true
	for _, tool := range body.Tools {
		r.require(tool.Type == "function" && tool.Strict != nil, RuleTools, "tool %q: 'type' must be 'function', and 'strict' is required", tool.Name)
		r.addTool(tool.Name, tool.Description, tool.Parameters)
	}
	r.chooseTools(body.Choice)
	items := r.parts(body.Input, "input", func(text string) responsesItem {
		return responsesItem{Role: "user", Content: jsontext.Value(quote(text))}
	})
	r.require(len(items) > 0, RuleEmpty, "'input' must be provided.")
	for i, item := range items {
		r.addItem(i, item)
	}
}

func (r *Request) chooseTools(choice jsontext.Value) {
	r.require(len(choice) == 0 || len(r.Tools) > 0, RuleTools, "'tool_choice' is only allowed when 'tools' are specified.")
	r.require(choice.Kind() != '"' || slices.Contains([]string{`"none"`, `"auto"`, `"required"`}, string(choice)), RuleForm, "Invalid value for 'tool_choice'.")
	r.Summary = string(choice) == `"none"`
}

func (r *Request) addItem(i int, item responsesItem) {
	r.require(item.ID == "" || wellFormed(item.ID, 64), RuleID, "Invalid 'input[%d].id': %q", i, item.ID)
	switch item.Type {
	case "", "message":
		r.addResponsesMessage(i, item)
	case "function_call":
		r.require(item.ID == "" || strings.HasPrefix(item.ID, "fc"), RuleID, "Invalid 'input[%d].id': expected an ID that begins with 'fc'.", i)
		r.addCall(i, item.CallID, item.Name, jsontext.Value(item.Arguments), item.ID)
	case "function_call_output":
		var text strings.Builder
		var images []history.Image
		for _, part := range r.responsesParts(i, item.Output, "input_text") {
			if text.WriteString(part.Text); part.Type == "input_image" {
				images = append(images, r.imageAt(part.Image))
			}
		}
		r.addOutput(i, item.CallID, text.String(), images)
	case "reasoning":
		r.require(item.ID != "" && item.Summary.Kind() == '[', RuleForm, "Missing required parameter: 'input[%d].id' or 'summary'.", i)
		r.blocks = append(r.blocks, block{kind: reasoning, message: i, item: item.ID, signature: item.Encrypted})
	default:
		r.require(false, RuleForm, "Invalid value for 'input[%d].type': %q", i, item.Type)
	}
}

func (r *Request) responsesParts(i int, content jsontext.Value, textType string) []responsesPart {
	parts := r.parts(content, "content", func(text string) responsesPart { return responsesPart{Type: textType, Text: text} })
	r.require(len(parts) > 0, RuleEmpty, "Invalid 'input[%d]': its content is empty.", i)
	other := map[string]string{"input_text": "input_image", "output_text": "refusal"}[textType]
	for _, part := range parts {
		r.require(part.Type == textType || part.Type == other, RuleForm, "Invalid 'input[%d]': a part cannot have the type %q here.", i, part.Type)
	}
	return parts
}

func (r *Request) addResponsesMessage(i int, item responsesItem) {
	textType := "input_text"
	if item.Role == "assistant" {
		textType = "output_text"
	}
	for _, part := range r.responsesParts(i, item.Content, textType) {
		switch {
		case item.Role == "system" || item.Role == "developer":
			r.System += part.Text
		case part.Type == "input_image":
			r.addImage(i, item.Role, r.imageAt(part.Image))
		default:
			r.require(item.Role == "user" || item.Role == "assistant", RuleForm, "Invalid 'input[%d].role': %q", i, item.Role)
			r.addText(i, item.Role, part.Text+part.Refusal, item.ID)
		}
	}
}

// The id of the item that follows a reasoning item ends with that item's id,
// so that the pair can be checked with no state.
const afterReasoning = "_after_"

func (r *Request) checkReasoningItems() *Rejection {
	var before block
	for _, b := range append(slices.Clip(r.blocks), block{message: -1}) {
		if b.message == before.message && b.item == before.item {
			continue // another part of the same item
		}
		_, needs, _ := strings.Cut(b.item, afterReasoning)
		switch {
		case before.kind == reasoning && needs != before.item:
			return broke(RuleReasoning, "Item '%s' of type 'reasoning' was provided without its required following item.", before.item)
		case before.kind != reasoning && needs != "":
			return broke(RuleReasoning, "Item '%s' was provided without its required 'reasoning' item: '%s'.", b.item, needs)
		case b.kind == reasoning && b.signature == "":
			return broke(RuleReasoning, "Item with id '%s' not found. Items are not persisted when `store` is set to false.", b.item)
		case b.kind == reasoning && b.signature != seal(b.item):
			return broke(RuleReasoning, "The encrypted content for item %s could not be verified.", b.item)
		}
		before = b
	}
	return nil
}

func (st *stream) responses() writer {
	return writer{
		content: st.responsesContent,
		finish:  st.responsesFinish,
		fail:    func() { st.responseEvent("response.failed", "failed", sprint(`"error":%s`, st.Fault.openAIError())) },
		ping:    func() { st.numbered("keepalive", nil) },
	}
}

func (st *stream) numbered(name string, fields raw) {
	st.event(name, sprint(`,"sequence_number":%d%s`, st.events, fields))
	st.events++
}

func (st *stream) responseEvent(name, status string, fields raw) {
	st.numbered(name, sprint(`,"response":{"id":"resp_%s","object":"response","created_at":0,"status":%q,"model":%s,"output":%s,%s}`,
		st.id, status, quote(st.request.Model), list(st.items), fields))
}

func (st *stream) responsesContent() {
	st.responseEvent("response.created", "in_progress", raw(`"error":null,"usage":null`))
	st.responseEvent("response.in_progress", "in_progress", raw(`"error":null,"usage":null`))
	if st.Reasoning != "" {
		id := "rs_" + st.id
		st.item(id, "reasoning", raw(`"summary":[],"encrypted_content":"partial"`),
			sprint(`"summary":[{"type":"summary_text","text":%s}],"encrypted_content":%q`, quote(st.Reasoning), seal(id)),
			func(at raw) {
				st.responseDeltas("reasoning_summary_text", sprint(`%s,"summary_index":0`, at), "text", st.Reasoning)
			})
	}
	if st.Text != "" {
		st.responsesMessage()
	}
	for i, call := range st.Calls {
		head := sprint(`"call_id":%s,"name":%s`, quote(st.callID("call_", i)), quote(call.Tool))
		st.item(st.itemID("fc_"), "function_call", sprint(`"status":"in_progress",%s,"arguments":""`, head),
			sprint(`"status":"completed",%s,"arguments":%s`, head, quote(call.Arguments)),
			func(at raw) { st.responseDeltas("function_call_arguments", at, "arguments", call.Arguments) })
	}
}

func (st *stream) responsesMessage() {
	phase := "final_answer"
	if len(st.Calls) > 0 {
		phase = "commentary"
	}
	part := func(text string) raw { return sprint(`{"type":"output_text","text":%s,"annotations":[]}`, quote(text)) }
	st.item(st.itemID("msg_"), "message", raw(`"status":"in_progress","role":"assistant","content":[]`),
		sprint(`"status":"completed","role":"assistant","phase":%q,"content":[%s]`, phase, part(st.Text)),
		func(at raw) {
			at = sprint(`%s,"content_index":0`, at)
			st.numbered("response.content_part.added", sprint(`%s,"part":%s`, at, part("")))
			st.responseDeltas("output_text", at, "text", st.Text)
			st.numbered("response.content_part.done", sprint(`%s,"part":%s`, at, part(st.Text)))
		})
}

func (st *stream) itemID(prefix string) string {
	id := prefix + st.id + strconv.Itoa(len(st.items))
	if st.Reasoning != "" && len(st.items) == 1 {
		id += afterReasoning + "rs_" + st.id
	}
	return id
}

// item writes an output item. Between its two forms, inner writes the events
// that belong to it, with the fields that say so.
func (st *stream) item(id, kind string, added, done raw, inner func(at raw)) {
	index := len(st.items)
	st.numbered("response.output_item.added", sprint(`,"output_index":%d,"item":{"id":%q,"type":%q,%s}`, index, id, kind, added))
	inner(sprint(`,"item_id":%q,"output_index":%d`, id, index))
	st.items = append(st.items, sprint(`{"id":%q,"type":%q,%s}`, id, kind, done))
	st.numbered("response.output_item.done", sprint(`,"output_index":%d,"item":%s`, index, st.items[index]))
}

func (st *stream) responseDeltas(name string, at raw, field, text string) {
	for _, piece := range pieces(text) {
		st.numbered("response."+name+".delta", sprint(`%s,"delta":%s`, at, piece))
	}
	st.numbered("response."+name+".done", sprint(`%s,%q:%s`, at, field, quote(text)))
}

func (st *stream) responsesFinish() {
	u := st.usage
	fields := sprint(`"error":null,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d},"total_tokens":%d}`,
		u.allInput(), u.cacheRead, u.cacheWrite, u.output, len(st.Reasoning)/bytesPerToken, u.allInput()+u.output)
	reason := map[Finish]string{OutputLimit: "max_output_tokens", ContextFull: "max_output_tokens", Refusal: "content_filter"}[st.Finish]
	if reason == "" {
		st.responseEvent("response.completed", "completed", sprint(`"incomplete_details":null,%s`, fields))
		return
	}
	st.responseEvent("response.incomplete", "incomplete", sprint(`"incomplete_details":{"reason":%q},%s`, reason, fields))
}
