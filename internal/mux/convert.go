package mux

import (
	"cmp"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/jsonl/evidence"
	"github.com/harness/harness/internal/tool/filetool"
)

// What the strictest API takes.
const (
	maxCallID   = 40
	maxToolName = 64
)

// converter converts the rows of one context, in order.
type converter struct {
	note    func(evidence.Place, string)
	place   evidence.Place // of the row in hand
	started bool
	callIDs map[string]bool
}

// convert takes a row that fits the schema. An Input made from it gets the id.
func (c *converter) convert(src source, id string, data []byte) []history.Row {
	c.place = src.place
	row := as[object](data)
	parts, meta := as[[]object](row["parts"]), as[object](row["metadata"])
	if src.boundary == evidence.NoBoundary && as[bool](meta["compactionBoundary"]) {
		c.note(c.place, "its compaction marker is incomplete, so, as in mux, it ends no context")
	}
	input := history.Row{Kind: history.Input, ID: id, Source: "notice", Origin: "auto"}
	switch role := unwrapped(row["role"]); {
	case src.boundary == evidence.Compaction:
		input.Source = "summary"
	case role == "assistant":
		rows := c.replies(parts, meta.text("model"))
		if len(rows) > 0 && !c.started {
			input.Text, c.started = "This conversation was imported, and starts partway through.", true
			rows = slices.Insert(rows, 0, input)
		}
		return rows
	case role == "user" && !as[bool](meta["synthetic"]):
		input.Source, input.Origin = "message", "manual"
	}
	if c.fill(&input, parts, src.boundary != evidence.Compaction); input.Text == "" && input.Images == nil {
		return nil
	}
	c.started = true
	return []history.Row{input}
}

// fill gives an Input its content. A model's text parts are pieces of one
// stream, and a person's are separate paragraphs.
func (c *converter) fill(input *history.Row, parts []object, paragraphs bool) {
	var text []string
	for _, part := range parts {
		switch part.text("type") {
		case "text":
			text = append(text, part.text("text"))
		case "file":
			if words := c.attach(input, part); words != "" {
				text = append(text, words)
			}
		case "dynamic-tool":
			c.note(c.place, "a tool call outside a reply is left out")
		}
	}
	separator := ""
	if paragraphs {
		separator = "\n\n"
	}
	input.Text = unlessBlank(strings.Join(text, separator))
}

func unlessBlank(s string) string {
	if strings.TrimSpace(s) == "" {
		return ""
	}
	return s
}

// replies splits an assistant row, which holds a whole turn, into its steps:
// words that follow a call begin the next reply.
func (c *converter) replies(parts []object, model string) (rows []history.Row) {
	for len(parts) > 0 {
		reply := history.Row{Kind: history.Reply, API: "mux", Model: model}
		var text strings.Builder
		var results []history.Row
		for ; len(parts) > 0; parts = parts[1:] {
			part, kind := parts[0], parts[0].text("type")
			if kind != "dynamic-tool" && len(results) > 0 {
				break
			}
			switch kind {
			case "dynamic-tool":
				call := c.call(part)
				reply.Calls, results = append(reply.Calls, call), append(results, c.result(call.ID, part))
			case "text":
				text.WriteString(part.text("text"))
			case "file":
				text.WriteString(c.leaveOut(part))
			}
		}
		if reply.Text = unlessBlank(text.String()); reply.Text != "" || len(results) > 0 {
			rows = append(append(rows, reply), results...)
		}
	}
	return rows
}

func (c *converter) call(part object) history.Call {
	call := history.Call{ID: c.callID(part.text("toolCallId")), Tool: cmp.Or(apiName(part.text("toolName"), maxToolName), "unnamed")}
	args, err := strict(part["input"])
	if err == nil && args.Kind() != jsontext.KindBeginObject {
		err = errors.New("not an object")
	}
	if call.Arguments = args; err != nil {
		call.Arguments, call.Broken = jsontext.Value("{}"), "the arguments are "+err.Error()
		c.note(c.place, "call "+call.ID+": "+call.Broken+", and are left out")
	}
	return call
}

// callID keeps mux's id if every API takes it and it is new to the context.
func (c *converter) callID(id string) string {
	if c.callIDs == nil {
		c.callIDs = map[string]bool{}
	}
	for n := len(c.callIDs) + 1; id == "" || id != apiName(id, maxCallID) || c.callIDs[id]; n++ {
		id = fmt.Sprintf("mux_%d", n)
	}
	c.callIDs[id] = true
	return id
}

// apiName bends a name to [a-zA-Z0-9_-], and cuts it to length.
func apiName(name string, longest int) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	return name[:min(len(name), longest)]
}

func (c *converter) result(callID string, part object) history.Row {
	row := history.Row{Kind: history.Result, CallID: callID}
	switch part.text("state") {
	case "input-available":
		row.Text, row.Failed = "The outcome of this call is unknown: the imported history has no result for it.", true
	case "output-redacted":
		row.Text, row.Failed = "The output of this call was redacted.", as[bool](part["failed"])
	default:
		c.output(&row, part["output"])
	}
	if row.Text = unlessBlank(row.Text); row.Text == "" {
		row.Text = "(no text)"
	}
	return row
}

func (c *converter) output(row *history.Row, output jsontext.Value) {
	if output.Kind() == jsontext.KindString {
		row.Text = as[string](output)
		return
	}
	fields := as[object](output)
	row.Failed = fields["success"].Kind() == jsontext.KindFalse
	if items := as[[]jsontext.Value](fields["value"]); fields.text("type") == "content" && len(items) > 0 {
		var text []string
		for _, item := range items {
			text = append(text, c.contentItem(row, item))
		}
		row.Text = strings.Trim(strings.Join(text, "\n"), "\n")
		return
	}
	row.Text = jsonText(output)
}

// contentItem takes one item of an output that mixes text and pictures.
func (c *converter) contentItem(row *history.Row, raw jsontext.Value) string {
	switch item := as[object](raw); item.text("type") {
	case "text":
		return item.text("text")
	case "media":
		if data, err := base64.StdEncoding.DecodeString(item.text("data")); err != nil || !addImage(row, data) {
			return c.leaveOut(item)
		}
		return ""
	}
	return jsonText(raw)
}

func jsonText(v jsontext.Value) string {
	if compact, err := strict(v); err == nil {
		return string(compact)
	}
	return strings.ToValidUTF8(string(v), "\uFFFD")
}

// attach adds a file part to the row's images, or returns the words that stand for it.
func (c *converter) attach(row *history.Row, part object) string {
	data, ok := dataURL(part.text("url"))
	switch {
	case ok && addImage(row, data):
		return ""
	case ok && strings.HasPrefix(part.text("mediaType"), "text/"):
		return fmt.Sprintf("[attachment %s]\n%s", attachmentName(part), strings.ToValidUTF8(string(data), "\uFFFD"))
	}
	return c.leaveOut(part)
}

func (c *converter) leaveOut(part object) string {
	text := "attachment " + attachmentName(part) + " is left out"
	c.note(c.place, text)
	return "[" + text + "]"
}

func attachmentName(part object) string {
	return fmt.Sprintf("%.100q", cmp.Or(part.text("filename"), part.text("mediaType")))
}

// addImage goes by the bytes, since APIs refuse a picture whose stated type is wrong.
func addImage(row *history.Row, data []byte) bool {
	image, err := filetool.Image(data)
	if err == nil {
		row.Images = append(row.Images, image)
	}
	return err == nil
}

// dataURL returns the content of a data: URL. No other kind is followed.
func dataURL(s string) ([]byte, bool) {
	header, body, ok := strings.Cut(s, ",")
	if !ok || !strings.HasPrefix(header, "data:") {
		return nil, false
	}
	if strings.HasSuffix(header, ";base64") {
		data, err := base64.StdEncoding.DecodeString(body)
		return data, err == nil
	}
	text, err := url.PathUnescape(body)
	return []byte(text), err == nil
}
