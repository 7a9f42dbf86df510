package provider

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness/internal/history"
)

// responses is the dialect of OpenAI's Responses API, used with nothing stored
// on the server.
type responses struct{}

type responsesTool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      bool           `json:"strict"`
}

// responsesItem is an input or output item of any type.
type responsesItem struct {
	Type      string         `json:"type"`
	Role      string         `json:"role,omitzero"`
	Content   jsontext.Value `json:"content,omitzero"`
	CallID    string         `json:"call_id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Arguments string         `json:"arguments,omitzero"`
	Output    jsontext.Value `json:"output,omitzero"`
	Encrypted string         `json:"encrypted_content,omitzero"`
	Status    string         `json:"status,omitzero"`
	Unknown   jsontext.Value `json:",embed"`
}

type responsesPart struct {
	Type    string `json:"type"`
	Text    string `json:"text,omitzero"`
	Refusal string `json:"refusal,omitzero"`
	Image   string `json:"image_url,omitzero"`
	Detail  string `json:"detail,omitzero"`
}

func (responses) path() string { return "responses" }

func (responses) head(w *wire, model, cacheKey string, setup history.Row) {
	fields := struct {
		Model        string          `json:"model"`
		Stream       bool            `json:"stream"`
		Store        bool            `json:"store"`
		Include      []string        `json:"include"`
		CacheKey     string          `json:"prompt_cache_key,omitzero"`
		Tools        []responsesTool `json:"tools,omitzero"`
		Instructions string          `json:"instructions,omitzero"`
	}{
		Model: model, Stream: true, Include: []string{"reasoning.encrypted_content"},
		CacheKey: cacheKey, Instructions: instructions(setup),
	}
	for _, tool := range setup.Tools {
		fields.Tools = append(fields.Tools, responsesTool{Type: "function", Name: tool.Name, Description: tool.Description, Parameters: schemaOf(tool)})
	}
	w.open(fields, "input")
}

func (r responses) row(w *wire, row history.Row) {
	switch {
	case row.Kind == history.Input:
		w.message(responsesItem{Type: "message", Role: "user", Content: r.content(w, row)})
	case row.Kind == history.Result:
		w.message(responsesItem{Type: "function_call_output", CallID: row.CallID, Output: r.content(w, row)})
	case len(row.Raw) > 0:
		w.replay(row.Raw)
	default:
		// These items have no ids: an id is refused without its reasoning.
		if !blank(row.Text) {
			w.message(responsesItem{Type: "message", Role: "assistant", Content: w.encode(row.Text)})
		}
		for _, call := range row.Calls {
			w.message(responsesItem{Type: "function_call", CallID: call.ID, Name: call.Tool, Arguments: string(w.encode(argumentsOf(call)))})
		}
	}
}

func (responses) content(w *wire, row history.Row) jsontext.Value {
	if len(row.Images) == 0 {
		return w.encode(flaggedWords(row))
	}
	parts := []responsesPart{{Type: "input_text", Text: flaggedWords(row)}}
	for _, image := range row.Images {
		parts = append(parts, responsesPart{Type: "input_image", Image: dataURL(image), Detail: "auto"})
	}
	return w.encode(parts)
}

func (responses) tail(w *wire, maxOutput int, forbidTools bool) {
	openAITail(w, "max_output_tokens", maxOutput, forbidTools)
}

func openAITail(w *wire, limitField string, maxOutput int, forbidTools bool) {
	w.text("]")
	if maxOutput > 0 {
		w.text(`,"` + limitField + `":` + strconv.Itoa(maxOutput))
	}
	if forbidTools {
		w.text(`,"tool_choice":"none"`)
	}
	w.text("}")
}

func (responses) newAssembler(m *meter) assembler { return &responsesAssembler{meter: m} }

// responsesAssembler keeps finished items only. Deltas are for display.
type responsesAssembler struct {
	*meter
	items  []placedItem
	finish Finish
}

type placedItem struct {
	Index int           `json:"output_index"`
	Item  responsesItem `json:"item"`
}

type responsesEnd struct {
	Response struct {
		Output     []jsontext.Value `json:"output"`
		Error      jsontext.Value   `json:"error"`
		Incomplete struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
		Usage struct {
			Input  int64        `json:"input_tokens"`
			Output int64        `json:"output_tokens"`
			Cache  cacheDetails `json:"input_tokens_details"`
		} `json:"usage"`
	} `json:"response"`
}

func (a *responsesAssembler) event(data []byte) (bool, error) {
	kind, err := eventType(data)
	switch kind {
	case "error":
		return false, classify(0, data)
	case "response.output_item.added":
		a.charge(blockCost / 2)
	case "response.output_item.done":
		item, err := decode[placedItem](data)
		a.items = append(a.items, item)
		a.charge(blockCost/2 + len(data))
		return false, err
	case "response.output_text.delta", "response.refusal.delta", "response.function_call_arguments.delta",
		"response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		return false, a.delta(kind, data)
	case "response.completed", "response.incomplete", "response.failed":
		return true, a.end(kind, data)
	}
	return false, err
}

func (a *responsesAssembler) delta(kind string, data []byte) error {
	event, err := decode[struct {
		Delta jsontext.Value `json:"delta"`
	}](data)
	if hasText(event.Delta) {
		a.charge(len(event.Delta))
	}
	if kind != "response.function_call_arguments.delta" {
		a.show(event.Delta, strings.HasPrefix(kind, "response.reasoning"))
	}
	return err
}

func (a *responsesAssembler) end(kind string, data []byte) error {
	event, err := decode[responsesEnd](data)
	if err != nil {
		return err
	}
	response := event.Response
	a.usage = splitUsage(response.Usage.Input, response.Usage.Output, response.Usage.Cache)
	switch reason := response.Incomplete.Reason; {
	case present(response.Error):
		return classify(0, response.Error)
	case kind == "response.completed":
		a.finish = Done
	case reason == "max_output_tokens" || reason == "max_messages":
		a.finish = OutputLimit
	case reason == "content_filter":
		a.finish = Refusal
	default:
		return failure(Transient, "the server ended with %s: %s", kind, cmp.Or(reason, "no reason given"))
	}
	slices.SortStableFunc(a.items, func(x, y placedItem) int { return cmp.Compare(x.Index, y.Index) })
	return a.addUnannounced(response.Output)
}

// addUnannounced takes the last items from the terminal event, if they had no
// event of their own, as when they were cut off.
func (a *responsesAssembler) addUnannounced(output []jsontext.Value) error {
	for i := len(a.items); i < len(output) && a.size <= largestReply; i++ {
		item, err := decode[responsesItem](output[i])
		if err != nil {
			return err
		}
		a.items = append(a.items, placedItem{Item: item})
		a.charge(blockCost + len(output[i]))
	}
	return nil
}

func (*responsesAssembler) complete() bool { return false }

func (a *responsesAssembler) reply(calls *callList) Reply {
	var items []responsesItem
	var texts []string
	finish, replayable := a.finish, true
	said := 0 // reasoning is refused without the item that followed it
	for i, placed := range a.items {
		item := placed.Item
		switch item.Type {
		case "function_call":
			mayBeCut := item.Status == "incomplete" || a.finish != Done && i == len(a.items)-1
			call := calls.add(item.CallID, item.Name, item.Arguments, mayBeCut)
			item.CallID, item.Name, item.Arguments = call.ID, call.Tool, string(call.Arguments)
		case "message":
			text, refused := item.words()
			if refused {
				finish = Refusal
			}
			if blank(text) {
				replayable = false
				continue
			}
			texts = append(texts, text)
		case "reasoning":
			replayable = replayable && item.Encrypted != "" // the server stored no copy
		case "":
			continue
		}
		if items = append(items, item); item.Type != "reasoning" {
			said = len(items)
		}
	}
	if !replayable {
		said = 0
	}
	return newReply(strings.Join(texts, "\n\n"), calls.calls, items[:said], finish)
}

func (item responsesItem) words() (text string, refused bool) {
	parts, _ := decode[[]responsesPart](item.Content) // a bare string has no parts
	var all strings.Builder
	all.WriteString(unquote(item.Content))
	for _, part := range parts {
		all.WriteString(part.Text + part.Refusal)
		refused = refused || part.Type == "refusal"
	}
	return all.String(), refused
}
