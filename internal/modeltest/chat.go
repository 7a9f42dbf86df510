package modeltest

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"strings"
)

type chatRequest struct {
	Model   string         `json:"model"`
	Stream  bool           `json:"stream"`
	Choice  jsontext.Value `json:"tool_choice"`
	Options struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Type     string `json:"type"`
		Function struct {
			Name        string         `json:"name"`
			Description string         `json:"description"`
			Parameters  jsontext.Value `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	Messages []chatMessage             `json:"messages"`
	Others   map[string]jsontext.Value `json:",embed"`
}

type chatMessage struct {
	Role      string         `json:"role"`
	Content   jsontext.Value `json:"content"`
	Reasoning string         `json:"reasoning_content"`
	CallID    string         `json:"tool_call_id"`
	Calls     []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Image struct {
		URL    string `json:"url"`
		Detail string `json:"detail"`
	} `json:"image_url"`
}

// decodeChat takes the strictest side where compatible servers differ: it
// rejects the strict flag, null content and an empty assistant message.
func (r *Request) decodeChat() {
	body := r.parse[chatRequest](r.Body, "request")
	r.allow(body.Others, "max_completion_tokens max_tokens temperature top_p stop parallel_tool_calls reasoning_effort")
	r.require(body.Stream, RuleForm, "stream: this server only streams")
	r.require(body.Tools == nil || len(body.Tools) > 0, RuleTools, "Invalid 'tools': empty array.")
	r.Model, r.caching, r.hideUsage = body.Model, true, !body.Options.IncludeUsage
	for _, tool := range body.Tools {
		r.require(tool.Type == "function", RuleTools, "Invalid tool type %q.", tool.Type)
		r.addTool(tool.Function.Name, tool.Function.Description, tool.Function.Parameters)
	}
	r.chooseTools(body.Choice)
	for i, message := range body.Messages {
		r.addChatMessage(i, message)
	}
	r.require(len(r.blocks) > 0, RuleEmpty, "Invalid 'messages': there is nothing to answer.")
}

func (r *Request) addChatMessage(i int, m chatMessage) {
	parts := r.parts(m.Content, "content", func(text string) chatPart { return chatPart{Type: "text", Text: text} })
	r.require(m.Content.Kind() != 'n' && len(parts)+len(m.Calls) > 0, RuleEmpty, "Invalid 'messages[%d]': its content is null or empty.", i)
	r.require(m.Calls == nil || len(m.Calls) > 0 && m.Role == "assistant", RuleForm, "Invalid 'messages[%d].tool_calls'.", i)
	if m.Reasoning != "" && r.require(m.Role == "assistant", RuleForm, "Invalid 'messages[%d]': only the assistant reasons.", i) {
		r.blocks = append(r.blocks, block{kind: reasoning, message: i, text: m.Reasoning})
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "image_url" {
			r.addImage(i, m.Role, r.imageAt(part.Image.URL))
			continue
		}
		r.require(part.Type == "text", RuleForm, "Invalid 'messages[%d]': a part cannot have the type %q.", i, part.Type)
		if text.WriteString(part.Text); m.Role == "user" || m.Role == "assistant" {
			r.addText(i, m.Role, part.Text, "")
		}
	}
	switch m.Role {
	case "system", "developer":
		r.System += text.String()
	case "tool":
		r.addOutput(i, m.CallID, text.String(), nil)
	default:
		r.require(m.Role == "user" || m.Role == "assistant", RuleForm, "Invalid 'messages[%d].role': %q", i, m.Role)
	}
	for _, call := range m.Calls {
		r.require(call.Type == "function", RuleForm, "Invalid 'messages[%d]': a call cannot have the type %q.", i, call.Type)
		r.addCall(i, call.ID, call.Function.Name, jsontext.Value(call.Function.Arguments), "")
	}
}

func (st *stream) chat() writer {
	return writer{
		content: st.chatContent,
		finish:  st.chatFinish,
		fail:    func() { fmt.Fprintf(&st.out, "data: {\"error\":%s}\n\n", st.Fault.openAIError()) },
		ping: func() {
			st.out.WriteString(": keep-alive\n\n")
			st.chatDelta(raw(`"content":""`), raw("null"))
		},
	}
}

func (st *stream) chunk(fields raw) {
	fmt.Fprintf(&st.out, `data: {"id":"chatcmpl-%s","object":"chat.completion.chunk","created":0,"model":%s,%s}`+"\n\n",
		st.id, quote(st.request.Model), fields)
}

func (st *stream) chatDelta(fields, finishReason raw) {
	st.chunk(sprint(`"choices":[{"index":0,"delta":{%s},"finish_reason":%s}]`, fields, finishReason))
}

func (st *stream) chatContent() {
	null := raw("null")
	st.chatDelta(raw(`"role":"assistant","content":null`), null)
	for _, piece := range pieces(st.Reasoning) {
		st.chatDelta(sprint(`"reasoning_content":%s`, piece), null)
	}
	for _, piece := range pieces(st.Text) {
		st.chatDelta(sprint(`"content":%s`, piece), null)
	}
	for i, call := range st.Calls {
		index, id := i, sprint(`"id":%s,`, quote(st.callID("call_", i)))
		if st.Fault.IDs&ZeroIndexes != 0 {
			index = 0
		}
		if st.Fault.IDs&RepeatedIDs != 0 {
			id = raw(`"id":"call_0",`)
		}
		if st.Fault.IDs&MissingIDs != 0 {
			id = nil
		}
		st.chatDelta(sprint(`"tool_calls":[{"index":%d,%s"type":"function","function":{"name":%s,"arguments":""}}]`, index, id, quote(call.Tool)), null)
		for _, piece := range pieces(call.Arguments) {
			st.chatDelta(sprint(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, index, piece), null)
		}
	}
}

func (st *stream) chatFinish() {
	reason := map[Finish]string{OutputLimit: "length", ContextFull: "length", Refusal: "content_filter"}[st.Finish]
	if reason == "" && len(st.Calls) > 0 {
		reason = "tool_calls"
	}
	st.chatDelta(nil, quote(cmp.Or(reason, "stop")))
	if u := st.usage; !st.request.hideUsage {
		st.chunk(sprint(`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
			u.allInput(), u.output, u.allInput()+u.output, u.cacheRead))
	}
	st.out.WriteString("data: [DONE]\n\n")
}
