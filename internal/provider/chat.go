package provider

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"

	"github.com/harness/harness/internal/history"
)

// chat is the dialect of Chat Completions. It sends only what compatible
// servers commonly take: no strict flag, no null and no cache key.
type chat struct{}

type chatMessage struct {
	Role             string         `json:"role"`
	Content          jsontext.Value `json:"content,omitzero"`
	ReasoningContent string         `json:"reasoning_content,omitzero"`
	Reasoning        string         `json:"reasoning,omitzero"`
	Calls            []chatCall     `json:"tool_calls,omitzero"`
	CallID           string         `json:"tool_call_id,omitzero"`
}

type chatCall struct {
	ID       string         `json:"id,omitzero"`
	Type     string         `json:"type"`
	Function chatFunction   `json:"function"`
	Extra    jsontext.Value `json:"extra_content,omitzero"` // Gemini signs its reasoning here
}

// chatFunction is a tool's definition, or a call of it.
type chatFunction struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	Arguments   string         `json:"arguments,omitzero"`
}

type chatPart struct {
	Type  string    `json:"type"`
	Text  string    `json:"text,omitzero"`
	Image chatImage `json:"image_url,omitzero"`
}

type chatImage struct {
	URL string `json:"url"`
}

func (chat) path() string { return "chat/completions" }

func (chat) head(w *wire, model, _ string, setup history.Row) {
	fields := struct {
		Model   string         `json:"model"`
		Stream  bool           `json:"stream"`
		Options jsontext.Value `json:"stream_options"`
		Tools   []chatCall     `json:"tools,omitzero"`
	}{Model: model, Stream: true, Options: jsontext.Value(`{"include_usage":true}`)}
	for _, tool := range setup.Tools {
		function := chatFunction{Name: tool.Name, Description: tool.Description, Parameters: schemaOf(tool)}
		fields.Tools = append(fields.Tools, chatCall{Type: "function", Function: function})
	}
	w.open(fields, "messages")
	if text := instructions(setup); text != "" {
		w.message(chatMessage{Role: "system", Content: w.encode(text)})
	}
}

func (c chat) row(w *wire, row history.Row) {
	switch {
	case row.Kind == history.Input:
		c.user(w, words(row), row.Images)
	case row.Kind == history.Result:
		c.result(w, row)
	case len(row.Raw) > 0:
		w.unanswered = len(row.Calls)
		w.replay(row.Raw)
	default:
		w.unanswered = len(row.Calls)
		w.message(c.assistant(w, row.Text, row.Calls))
	}
}

func (chat) user(w *wire, text string, images []history.Image) {
	if len(images) == 0 {
		w.message(chatMessage{Role: "user", Content: w.encode(text)})
		return
	}
	parts := []chatPart{{Type: "text", Text: text}}
	for _, image := range images {
		parts = append(parts, chatPart{Type: "image_url", Image: chatImage{dataURL(image)}})
	}
	w.message(chatMessage{Role: "user", Content: w.encode(parts)})
}

// result writes a tool message. That cannot hold an image, and nothing may come
// between two of them, so images follow the last as a user message.
func (c chat) result(w *wire, row history.Row) {
	w.message(chatMessage{Role: "tool", CallID: row.CallID, Content: w.encode(flaggedWords(row))})
	w.images = append(w.images, row.Images...)
	if w.unanswered--; w.unanswered <= 0 && len(w.images) > 0 {
		c.user(w, "The images from the tool results above, in order:", w.images)
		w.images = nil
	}
}

func (chat) assistant(w *wire, text string, calls []history.Call) chatMessage {
	message := chatMessage{Role: "assistant"}
	if !blank(text) {
		message.Content = w.encode(text)
	}
	for _, call := range calls {
		function := chatFunction{Name: call.Tool, Arguments: string(w.encode(argumentsOf(call)))}
		message.Calls = append(message.Calls, chatCall{ID: call.ID, Type: "function", Function: function})
	}
	return message
}

func (chat) tail(w *wire, maxOutput int, forbidTools bool) {
	openAITail(w, "max_completion_tokens", maxOutput, forbidTools)
}

func (chat) newAssembler(m *meter) assembler { return &chatAssembler{meter: m} }

type chatAssembler struct {
	*meter
	text, refusal               joined
	reasoningContent, reasoning joined // replayed under the name that it came by
	calls                       []*openCall
	finishReason                string
}

type openCall struct {
	index     int
	id, name  string
	arguments joined
	extra     jsontext.Value
	echo      bool // it began as a repeat of the call before it
}

type chatChunk struct {
	Error   jsontext.Value `json:"error"`
	Object  string         `json:"object"`
	Usage   *chatUsage     `json:"usage"`
	Choices []struct {
		Delta        chatDelta  `json:"delta"`
		FinishReason string     `json:"finish_reason"`
		Usage        *chatUsage `json:"usage"`
	} `json:"choices"`
}

type chatUsage struct {
	Input  int64        `json:"prompt_tokens"`
	Output int64        `json:"completion_tokens"`
	Cache  cacheDetails `json:"prompt_tokens_details"`
}

type chatDelta struct {
	Content          jsontext.Value `json:"content"`
	Refusal          jsontext.Value `json:"refusal"`
	ReasoningContent jsontext.Value `json:"reasoning_content"`
	Reasoning        jsontext.Value `json:"reasoning"`
	Calls            []callPiece    `json:"tool_calls"`
}

type callPiece struct {
	Index    int            `json:"index"`
	ID       string         `json:"id"`
	Extra    jsontext.Value `json:"extra_content"`
	Function struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
}

func (a *chatAssembler) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		if !a.complete() {
			return false, failure(Transient, "the response ended with no finish reason")
		}
		return true, nil
	}
	chunk, err := decode[chatChunk](data)
	if err != nil {
		return false, err
	}
	if present(chunk.Error) || chunk.Object == "error" {
		return false, classify(0, data)
	}
	usage := chunk.Usage
	if len(chunk.Choices) > 0 {
		choice := chunk.Choices[0]
		a.extend(choice.Delta)
		a.finishReason, usage = cmp.Or(choice.FinishReason, a.finishReason), cmp.Or(usage, choice.Usage)
	}
	if usage != nil {
		a.usage = splitUsage(usage.Input, usage.Output, usage.Cache)
	}
	if a.finishReason == "error" {
		return false, failure(Transient, `the response ended with the finish reason "error"`)
	}
	return a.complete() && usage != nil && len(chunk.Choices) == 0, nil
}

func (a *chatAssembler) extend(delta chatDelta) {
	if hasText(delta.ReasoningContent) {
		delta.Reasoning = nil // some servers send the same text under both names
	}
	a.add(&a.reasoningContent, delta.ReasoningContent)
	a.add(&a.reasoning, delta.Reasoning)
	a.add(&a.refusal, delta.Refusal)
	a.show(delta.ReasoningContent, true)
	a.show(delta.Reasoning, true)
	for _, piece := range textPieces(delta.Content) {
		a.add(&a.text, piece)
		a.show(piece, false)
	}
	a.show(delta.Refusal, false)
	for _, piece := range delta.Calls {
		if a.size <= largestReply {
			a.extendCall(piece)
		}
	}
}

// textPieces returns a delta's content, which some servers give as a list of parts.
func textPieces(content jsontext.Value) []jsontext.Value {
	if content.Kind() != '[' {
		return []jsontext.Value{content}
	}
	parts, _ := decode[[]struct {
		Text jsontext.Value `json:"text"`
	}](content) // a part with no text adds none
	pieces := make([]jsontext.Value, len(parts))
	for i, part := range parts {
		pieces[i] = part.Text
	}
	return pieces
}

func (a *chatAssembler) extendCall(piece callPiece) {
	name, arguments := piece.Function.Name, piece.Function.Arguments
	if present(arguments) && arguments.Kind() != '"' { // the value itself, not a string that holds it
		arguments, _ = jsontext.AppendQuote(nil, arguments)
	}
	call := a.find(piece)
	if call == nil || call.endsBefore(piece) {
		echo := call != nil && call.name == name && (piece.ID == "" || piece.ID == call.id) && len(call.arguments) > 0
		call = &openCall{index: piece.Index, echo: echo}
		a.calls = append(a.calls, call)
		a.charge(blockCost)
	}
	before := len(call.id) + len(call.name) + len(call.extra)
	call.id, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.name, name)
	if len(call.extra) == 0 && present(piece.Extra) {
		call.extra = piece.Extra
	}
	a.charge(len(call.id) + len(call.name) + len(call.extra) - before)
	a.add(&call.arguments, arguments)
}

// find returns the latest call at a piece's index, or the one there with its id.
func (a *chatAssembler) find(piece callPiece) *openCall {
	var latest *openCall
	for _, call := range slices.Backward(a.calls) {
		if call.index != piece.Index {
			continue
		}
		if piece.ID == "" || piece.ID == call.id {
			return call
		}
		latest = cmp.Or(latest, call)
	}
	return latest
}

// endsBefore tells two calls apart on servers that give them one index, and
// perhaps one id or none: a piece with a name starts a call, unless it only
// repeats the name of a call whose arguments are still open.
func (c *openCall) endsBefore(piece callPiece) bool {
	switch name := piece.Function.Name; {
	case name == "" || c.name == "":
		return false
	case name != c.name, piece.ID != "" && c.id != "" && piece.ID != c.id:
		return true
	}
	end := bytes.TrimRight(c.arguments, ` \nrt`) // white space, still escaped
	return bytes.HasSuffix(end, []byte("}")) && jsontext.Value(c.arguments.String()).IsValid(lenient())
}

func (a *chatAssembler) complete() bool { return a.finishReason != "" }

func (a *chatAssembler) finish() Finish {
	switch {
	case a.finishReason == "content_filter" || len(a.refusal) > 0:
		return Refusal
	case a.finishReason == "length":
		return OutputLimit
	}
	return Done
}

func (a *chatAssembler) reply(calls *callList) Reply {
	open := slices.DeleteFunc(a.calls, func(call *openCall) bool { return call.echo && len(call.arguments) == 0 })
	for i, call := range open {
		calls.add(call.id, call.name, call.arguments.String(), a.finish() != Done && i == len(open)-1)
	}
	text := a.text.String() + a.refusal.String()
	message := chat{}.assistant(new(wire), text, calls.calls)
	message.ReasoningContent, message.Reasoning = a.reasoningContent.String(), a.reasoning.String()
	for i, call := range open {
		message.Calls[i].Extra = call.extra
	}
	var messages []chatMessage
	if len(message.Content) > 0 || len(message.Calls) > 0 {
		messages = append(messages, message)
	}
	return newReply(text, calls.calls, messages, a.finish())
}
