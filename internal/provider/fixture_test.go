package provider_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func setup() history.Row {
	return history.Row{Kind: history.Setup, Text: "You are agent `root`.\nWork <carefully> & well.", Tools: []history.Tool{
		{Name: "bash", Description: "Run a command.", Schema: jsontext.Value(`{ "type": "object", "properties": {"command": {"type": "string"}} }`)},
		{Name: "read", Description: "Read a file.", Schema: jsontext.Value(`{"type":"object","properties":{"path":{"type":"string"}}}`)},
	}}
}

func input(text string, images ...history.Image) history.Row {
	return history.Row{Kind: history.Input, Text: text, Images: images}
}

func result(call history.Call, text string, images ...history.Image) history.Row {
	return history.Row{Kind: history.Result, CallID: call.ID, Text: text, Images: images}
}

func picture() history.Image {
	return history.Image{MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\npixels")}
}

func bash(command string) modeltest.Call {
	return modeltest.NewCall("bash", map[string]string{"command": command})
}

func always(reply modeltest.Reply) modeltest.Config {
	return modeltest.Config{Respond: func(*modeltest.Request) modeltest.Reply { return reply }}
}

func eachAPI(t *testing.T, test func(*testing.T, modeltest.API)) {
	for _, api := range modeltest.APIs() {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

func env(pairs ...string) func(string) string {
	return func(name string) string {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0] == name {
				return pair[1]
			}
		}
		return ""
	}
}

func resolve(t tester, name string, getenv func(string) string) *provider.Model {
	t.Helper()
	model, err := provider.Resolve(name, getenv)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return model
}

func conversation(model *provider.Model, rows ...history.Row) *provider.Conversation {
	c := provider.NewConversation(model, "root", "run/root")
	for _, row := range rows {
		c.Append(row)
	}
	return c
}

func start(t *testing.T, config modeltest.Config) *modeltest.Server {
	t.Helper()
	server, err := modeltest.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// begin starts a strict server, and a conversation that is ready to ask it.
func begin(t *testing.T, api modeltest.API, config modeltest.Config) (*modeltest.Server, *provider.Conversation) {
	t.Helper()
	server := start(t, config)
	return server, conversation(resolve(t, api.Model(), server.Getenv), setup(), input("Fix the bug."))
}

const handlerKey = "sk-made-up-secret"

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// served returns a model that a bare handler plays.
func served(t *testing.T, api modeltest.API, handler http.HandlerFunc) *provider.Model {
	url := serve(t, handler)
	return resolve(t, api.Model(), env("ANTHROPIC_API_KEY", handlerKey, "ANTHROPIC_BASE_URL", url,
		"OPENAI_API_KEY", handlerKey, "OPENAI_BASE_URL", url))
}

func ask(t *testing.T, c *provider.Conversation, options provider.Options) provider.Reply {
	t.Helper()
	reply, fail := provider.Ask(t.Context(), c, options, nil)
	if fail != nil {
		t.Fatalf("%s failure: %v", fail.Class, fail)
	}
	return reply
}

func askInVain(t *testing.T, c *provider.Conversation, options provider.Options, want provider.Class) provider.Failure {
	t.Helper()
	reply, fail := provider.Ask(t.Context(), c, options, nil)
	if fail == nil {
		t.Fatalf("got the reply %+v, want a %s failure", reply, want)
	}
	if fail.Class != want || reply.Row.Kind != "" {
		t.Fatalf("got a %s failure (%v) with the row %+v, want %s and no row", fail.Class, fail, reply.Row, want)
	}
	return *fail
}

// step asks, and appends the reply and a result for each of its calls.
func step(t *testing.T, c *provider.Conversation, output string) provider.Reply {
	t.Helper()
	reply := ask(t, c, provider.Options{})
	c.Append(reply.Row)
	for _, call := range reply.Row.Calls {
		c.Append(result(call, output))
	}
	return reply
}

func body(t tester, c *provider.Conversation, options provider.Options) string {
	t.Helper()
	data, err := c.Body(options)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(data)
}

// stored returns rows as they are read back from a history.
func stored(t tester, rows []history.Row) []history.Row {
	t.Helper()
	var again []history.Row
	data, err := json.Marshal(rows)
	if err == nil {
		err = json.Unmarshal(data, &again)
	}
	if err != nil {
		t.Fatalf("store rows: %v", err)
	}
	return again
}

// discardThenAnswer plays a Chat server that keeps nothing.
func discardThenAnswer(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, chatStream(`{"content":"Done."}`))
}
