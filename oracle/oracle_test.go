package oracle

import (
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

// The words of the conversation that each client holds.
const (
	system      = "You are agent `root`."
	task        = "Fix <this> & \"that\":\n\t\x00é😀"
	output      = "a.go\nb.go"
	instruction = "Summarise."
	toolName    = "bash"
	toolPurpose = "Run a command."
	schema      = `{"type":"object","properties":{"command":{"type":"string"}}}`
	png         = "\x89PNG\r\n\x1a\npixels"
	cacheKey    = "run/root"
	maxOutput   = 1000
)

func properties() map[string]map[string]string {
	return map[string]map[string]string{"command": {"type": "string"}}
}

func pngBase64() string { return base64.StdEncoding.EncodeToString([]byte(png)) }

func pngURL() string { return "data:image/png;base64," + pngBase64() }

// content is what a client made of one stream.
type content struct {
	Text   string
	Calls  []modeltest.Call
	Finish provider.Finish
	Usage  provider.Usage
}

// A client holds a conversation that starts with the task and an image. Each
// ask adds the reply, and for each call the output and, where the API's results
// can hold one, an image.
type client interface {
	ask(ctx context.Context, summary bool) (content, error)
}

type connect func(baseURL string) client

func sdks() map[modeltest.API]connect {
	return map[modeltest.API]connect{modeltest.Anthropic: newAnthropic, modeltest.Responses: newResponses, modeltest.Chat: newChat}
}

type ours struct {
	api          modeltest.API
	conversation *provider.Conversation
}

func newOurs(t *testing.T, api modeltest.API) connect {
	return func(baseURL string) client {
		env := map[string]string{
			"ANTHROPIC_API_KEY": modeltest.DefaultKey, "ANTHROPIC_BASE_URL": baseURL,
			"OPENAI_API_KEY": modeltest.DefaultKey, "OPENAI_BASE_URL": baseURL + "/v1",
		}
		model, err := provider.Resolve(api.Model(), func(name string) string { return env[name] })
		if err != nil {
			t.Fatal(err)
		}
		c := provider.NewConversation(model, "root", cacheKey)
		c.Append(history.Row{Kind: history.Setup, Text: system, Tools: []history.Tool{{Name: toolName, Description: toolPurpose, Schema: jsontext.Value(schema)}}})
		c.Append(history.Row{Kind: history.Input, Text: task, Images: images()})
		return ours{api, c}
	}
}

func images() []history.Image { return []history.Image{{MediaType: "image/png", Data: []byte(png)}} }

func (o ours) ask(ctx context.Context, summary bool) (content, error) {
	options := provider.Options{MaxOutput: maxOutput}
	if summary {
		options.Summary = &provider.Summary{Instruction: instruction}
	}
	reply, fail := provider.Ask(ctx, o.conversation, options, nil)
	if fail != nil {
		return content{}, fail
	}
	o.conversation.Append(reply.Row)
	got := content{Text: reply.Row.Text, Finish: reply.Finish, Usage: reply.Usage}
	for _, call := range reply.Row.Calls {
		got.Calls = append(got.Calls, modeltest.Call{ID: call.ID, Tool: call.Tool, Arguments: string(call.Arguments)})
		result := history.Row{Kind: history.Result, CallID: call.ID, Text: output}
		if o.api != modeltest.Chat {
			result.Images = images()
		}
		o.conversation.Append(result)
	}
	return got, nil
}

// request is what a client sent, with its body in canonical form.
type request struct {
	Method, Path, Body string
	Header             map[string]string
}

// exchange is one request, and what the client made of the answer.
type exchange struct {
	Request request
	Content content
}

// converse has a client take each reply in turn from a new strict server. The
// last request asks for a summary.
func converse(t *testing.T, api modeltest.API, newClient connect, replies []modeltest.Reply) ([]exchange, error) {
	bodies, heads := make(chan jsontext.Value, 1), make(chan request, 1)
	server, err := modeltest.Start(modeltest.Config{
		NoReasoning: api == modeltest.Chat, // it is not part of that API, and the SDK drops it
		Respond: func(r *modeltest.Request) modeltest.Reply {
			bodies <- r.Body
			return replies[r.Number]
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	c := newClient(recordHeads(t, server.URL, heads))
	var all []exchange
	for i := range replies {
		got, err := c.ask(t.Context(), i == len(replies)-1)
		if rejections := server.Rejections(); len(rejections) > 0 {
			t.Fatalf("%v\n%s", rejections[0], rejections[0].Body)
		}
		if err != nil {
			return all, err
		}
		sent, body := <-heads, (<-bodies).Clone()
		if err := errors.Join(body.Canonicalize(), body.Indent()); err != nil {
			t.Fatal(err)
		}
		sent.Body = string(body)
		all = append(all, exchange{sent, got})
	}
	return all, nil
}

// recordHeads returns the address of a proxy that reports each request's head.
func recordHeads(t *testing.T, target string, heads chan<- request) string {
	parsed, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		head := request{Method: r.In.Method, Path: r.In.RequestURI, Header: map[string]string{}}
		for _, name := range []string{"Authorization", "Anthropic-Version", "Content-Type"} {
			head.Header[name] = r.In.Header.Get(name)
		}
		heads <- head
		r.SetURL(parsed)
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func bash(command string) modeltest.Call {
	return modeltest.NewCall(toolName, map[string]string{"command": command})
}

// Both clients must send the same JSON, and read the same text, calls, finish
// and usage from the streams that come back.
func TestOurClientsAndTheSDKsHoldTheSameConversation(t *testing.T) {
	for name, last := range map[string]modeltest.Finish{"done": modeltest.Done, "cut off": modeltest.OutputLimit, "refused": modeltest.Refusal} {
		replies := []modeltest.Reply{
			{Text: "Größe 📏\n\"first\"", Calls: []modeltest.Call{bash("ls"), bash("echo '😀' \\ \"x\"")}},
			{Calls: []modeltest.Call{bash("pwd")}},
			{Text: "So far, so good.", Finish: last},
		}
		for api, sdk := range sdks() {
			t.Run(string(api)+"/"+name, func(t *testing.T) {
				want, sdkErr := converse(t, api, sdk, replies)
				got, err := converse(t, api, newOurs(t, api), replies)
				if sdkErr != nil || err != nil {
					t.Fatalf("the SDK failed with %v, and our client with %v", sdkErr, err)
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("-SDK +ours:\n%s", diff)
				}
				if first := want[0].Content; first.Text != replies[0].Text || len(first.Calls) != 2 || want[2].Content.Usage.CacheRead == 0 {
					t.Errorf("the SDK read %+v, and last %+v", first, want[2].Content)
				}
			})
		}
	}
}

func TestSDKsReadTheServersErrors(t *testing.T) {
	fault := modeltest.Fault{Status: http.StatusTooManyRequests, Message: "Slow down."}
	for api, sdk := range sdks() {
		_, err := converse(t, api, sdk, []modeltest.Reply{{Fault: fault}})
		want := map[bool]string{true: "rate_limit_error", false: "rate_limit_exceeded"}[api == modeltest.Anthropic]
		if status, code := errorOf(err); status != fault.Status || code != want {
			t.Errorf("%s: got %d %q from %v", api, status, code, err)
		}
	}
}
