package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func chatStream(deltas ...string) string {
	var stream string
	for _, delta := range deltas {
		stream += events(`{"choices":[{"delta":` + delta + `}]}`)
	}
	return stream + events(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`, "[DONE]")
}

func read(t *testing.T, api provider.API, stream string) provider.Reply {
	t.Helper()
	reply, fail := provider.ReadStream(api, strings.NewReader(stream), nil)
	if fail != nil {
		t.Fatal(fail)
	}
	return reply
}

// recorded returns the bytes of one of the strict server's streams.
func recorded(t *testing.T, api modeltest.API) string {
	config := always(modeltest.Reply{Reasoning: "Hmm.", Text: "Größe 📏", Calls: []modeltest.Call{bash("ls")}})
	config.Lenient = true
	path := map[modeltest.API]string{modeltest.Anthropic: "messages", modeltest.Responses: "responses", modeltest.Chat: "chat/completions"}[api]
	response, err := http.Post(start(t, config).URL+"/v1/"+path, "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	stream, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(stream)
}

func TestStreamCutAtAnyByteIsTransient(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		stream := recorded(t, api)
		whole, end := read(t, provider.API(api), stream), len(stream)
		if api == modeltest.Chat { // its finish reason is enough
			const finish = `"finish_reason":"tool_calls"}]}` + "\n\n"
			end = strings.Index(stream, finish) + len(finish)
		}
		for cut := range len(stream) {
			got, fail := provider.ReadStream(provider.API(api), strings.NewReader(stream[:cut]), nil)
			if cut < end && (fail == nil || fail.Class != provider.Transient) || cut >= end && !cmp.Equal(got.Row, whole.Row) {
				t.Fatalf("cut at byte %d of %d: got %+v and %+v", cut, len(stream), got, fail)
			}
		}
	})
}

func TestFramingDoesNotMatter(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		stream := recorded(t, api)
		want := read(t, provider.API(api), stream)
		for name, other := range map[string]string{
			"one byte a read": stream,
			"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(stream, "\n", "\r\n"),
			"no space":        strings.ReplaceAll(stream, "data: ", "data:"),
			"split data":      strings.ReplaceAll(stream, "data: {", "data: {\n: comment\ndata: "),
			"unknown events":  strings.ReplaceAll(stream, "\n\n", "\n\n"+events(`{"type":"new.thing","index":"x","delta":7}`)+"\n"),
		} {
			got, fail := provider.ReadStream(provider.API(api), iotest.OneByteReader(strings.NewReader(other)), nil)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: %v %s", name, fail, diff)
			}
		}
	})
}

func TestCharactersSplitBetweenDeltas(t *testing.T) {
	got := read(t, provider.Chat, chatStream(`{"content":"a\ud83d"}`, `{"content":"\ude00b`+"\xc3"+`"}`, `{"content":"`+"\xa9"+` \ud83d!"}`))
	if want := "a😀bé \uFFFD!"; got.Row.Text != want || !got.Row.Raw.IsValid() {
		t.Errorf("got %q and %s, want %q", got.Row.Text, got.Row.Raw, want)
	}
}

func TestChatCallsFromCompatibleServers(t *testing.T) {
	piece := func(index int, id, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}]}`, index, id, name, arguments)
	}
	for name, test := range map[string]struct {
		deltas []string
		want   string
	}{
		"interleaved":         {[]string{piece(0, "x", "a", `{"n"`), piece(1, "y", "b", `{"n"`), piece(0, "", "", `:1}`), piece(1, "", "", `:2}`)}, `a{"n":1} b{"n":2} `},
		"interleaved by id":   {[]string{piece(0, "x", "a", `{"n"`), piece(0, "y", "a", `{"n"`), piece(0, "x", "", `:1}`), piece(0, "y", "", `:2}`)}, `a{"n":1} a{"n":2} `},
		"index -1":            {[]string{piece(-1, "x", "a", `{"n"`), piece(-1, "", "", `:1}`)}, `a{"n":1} `},
		"name on every piece": {[]string{piece(0, "x", "a", `{"n":{}`), piece(0, "x", "a", `}`), piece(0, "x", "a", ``)}, `a{"n":{}} `},
		"new id every piece":  {[]string{piece(0, "x", "a", `{"n"`), piece(0, "y", "", `:1}`)}, `a{"n":1} `},
		"late name":           {[]string{piece(0, "x", "", ``), piece(0, "", "a", `{}`)}, `a{} `},
		"whole and alike":     {[]string{piece(0, "", "a", "{}\n\n"), piece(0, "", "a", `{}`)}, `a{} a{} `},
		"object arguments":    {[]string{`{"tool_calls":[{"function":{"name":"a","arguments":{"n":"\""}}}]}`}, `a{"n":"\""} `},
	} {
		var got string
		for _, call := range read(t, provider.Chat, chatStream(test.deltas...)).Row.Calls {
			got += call.Tool + string(call.Arguments) + call.Broken + " "
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestChatContentMayComeInParts(t *testing.T) {
	stream := chatStream(`{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"a"}]}`, `{"content":"b"}`)
	if text := read(t, provider.Chat, stream).Row.Text; text != "ab" {
		t.Errorf("the text is %q", text)
	}
}

func TestBlocksKeepUnknownFields(t *testing.T) {
	for api, test := range map[provider.API]struct{ stream, want string }{
		provider.Anthropic: {events(
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"xyz"}}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"t","name":"a","input":{},"new":[1]}}`,
			`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"n\": 1.50}"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"sig"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`),
			`[{"type":"thinking","thinking":"","signature":"sig"},{"type":"redacted_thinking","data":"xyz"},{"type":"tool_use","id":"t","name":"a","input":{"n":1.50},"new":[1]}]`},
		provider.Responses: {events(
			`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","id":"m","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Hi"}]}}`,
			`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"r","summary":[],"encrypted_content":"e"}}`,
			`{"type":"response.completed","response":{"output":[]}}`),
			`[{"type":"reasoning","encrypted_content":"e","id":"r","summary":[]},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Hi"}],"id":"m","phase":"commentary"}]`},
		provider.Chat: {chatStream(`{"reasoning":"Hm","reasoning_content":"Hm"}`, `{"tool_calls":[{"id":"t","function":{"name":"a"},"extra_content":{"sig":"s"}}]}`),
			`[{"role":"assistant","reasoning_content":"Hm","tool_calls":[{"id":"t","type":"function","function":{"name":"a","arguments":"{}"},"extra_content":{"sig":"s"}}]}]`},
	} {
		if got := read(t, api, test.stream).Row.Raw; string(got) != test.want {
			t.Errorf("%s:\n got %s\nwant %s", api, got, test.want)
		}
	}
}

func TestReasoningThatWasNotEncryptedIsNotReplayed(t *testing.T) {
	got := read(t, provider.Responses, events(`{"type":"response.completed","response":{"output":[`+
		`{"type":"reasoning","id":"rs_1","summary":[]},{"type":"function_call","id":"fc_1","call_id":"c","name":"a","arguments":"{}"}]}}`))
	if got.Row.Raw != nil || len(got.Row.Calls) != 1 {
		t.Errorf("got %+v", got.Row)
	}
}

// endless repeats a text for ever, and counts what was read.
type endless struct {
	text []byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestEndlessStreamIsEnded(t *testing.T) {
	long := strings.Repeat("x", 32<<10)
	for name, test := range map[string]struct {
		api  provider.API
		text string
	}{
		"one line":  {provider.Chat, long},
		"one event": {provider.Chat, "data: " + long + "\n"},
		"values":    {provider.Chat, events(`{"choices":[` + strings.Repeat("{},", 1<<20) + `{}]}`)},
		"text":      {provider.Chat, events(`{"choices":[{"delta":{"content":"` + long + `"}}]}`)},
		"calls":     {provider.Chat, events(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"a","arguments":"{}"}}]}}]}`)},
		"blocks":    {provider.Anthropic, events(`{"type":"content_block_start","content_block":{"type":"text"}}`)},
		"deltas":    {provider.Responses, events(`{"type":"response.function_call_arguments.delta","delta":"` + long + `"}`)},
		"items":     {provider.Responses, events(`{"type":"response.output_item.done","item":{}}`)},
	} {
		source := &endless{text: []byte(test.text)}
		if _, fail := provider.ReadStream(test.api, source, nil); fail == nil || !strings.Contains(fail.Message, "passed the limit") || source.read > 17<<20 {
			t.Errorf("%s: got %v after %d bytes", name, fail, source.read)
		}
	}
}
