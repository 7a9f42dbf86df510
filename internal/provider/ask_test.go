package provider_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

func TestToolRound(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		requests := make(chan *modeltest.Request, 2)
		_, c := begin(t, api, modeltest.Config{Respond: func(r *modeltest.Request) modeltest.Reply {
			requests <- r
			return modeltest.Reply{Reasoning: "Hmm, naïve.", Text: "Looking 🔍 now.", Calls: []modeltest.Call{bash("ls"), {Tool: "read"}}}
		}})
		shown := map[bool]string{}
		first, fail := provider.Ask(t.Context(), c, provider.Options{}, func(d provider.Delta) { shown[d.Reasoning] += d.Text })
		if fail != nil {
			t.Fatal(fail)
		}
		if diff := cmp.Diff(map[bool]string{true: "Hmm, naïve.", false: "Looking 🔍 now."}, shown); diff != "" {
			t.Error(diff)
		}
		calls := first.Row.Calls
		if first.Finish != provider.Done || first.Empty || len(calls) != 2 || first.Row.API != string(api) || first.Row.Model != modeltest.DefaultModel {
			t.Fatalf("got %+v", first)
		}
		failed := history.Row{Kind: history.Result, CallID: calls[1].ID, Text: "no path", Failed: true}
		for _, row := range []history.Row{first.Row, result(calls[0], "a.go"), failed, input("See this.", picture())} {
			c.Append(row)
		}
		second := ask(t, c, provider.Options{})

		<-requests
		got := <-requests
		want := []history.Row{
			input("Fix the bug."),
			{Kind: history.Reply, Text: "Looking 🔍 now.", Calls: []history.Call{
				{ID: calls[0].ID, Tool: "bash", Arguments: jsontext.Value(`{"command":"ls"}`)},
				{ID: calls[1].ID, Tool: "read", Arguments: jsontext.Value(`{}`)},
			}},
			result(calls[0], "a.go"), failed, input("See this.", picture()),
		}
		if diff := cmp.Diff(want, got.Rows); diff != "" {
			t.Error(diff)
		}
		if got.Agent != "root" || got.System != setup().Text || got.Summary || !cmp.Equal(got.Tools, []string{"bash", "read"}) {
			t.Errorf("the server saw agent %q, system %q, tools %q, summary %v", got.Agent, got.System, got.Tools, got.Summary)
		}
		if !strings.Contains(string(got.Body), "Hmm, naïve.") {
			t.Error("the reasoning was not replayed")
		}
		sent := first.Usage.Total() - first.Usage.Output
		if read := second.Usage.CacheRead; first.Usage.CacheRead != 0 || read < sent-10 || read > sent {
			t.Errorf("usage was %+v and then %+v, want the first request read from the cache", first.Usage, second.Usage)
		}
	})
}

func TestUsageMeansTheSameOnEveryAPI(t *testing.T) {
	var all []provider.Usage
	for _, api := range modeltest.APIs() {
		config := always(modeltest.Reply{Calls: []modeltest.Call{{ID: "a", Tool: "read", Arguments: "{}"}}})
		config.NoReasoning = true
		_, c := begin(t, api, config)
		step(t, c, "output")
		all = append(all, ask(t, c, provider.Options{}).Usage)
	}
	chat := all[0] // Chat servers report no writes
	chat.Input, chat.CacheWrite = chat.Input+chat.CacheWrite, 0
	if all[0] != all[1] || all[2] != chat || min(all[0].Input, all[0].CacheRead, all[0].CacheWrite, all[0].Output) == 0 {
		t.Errorf("got %+v", all)
	}
}

func TestImagesInResultsReachTheModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		_, c := begin(t, api, modeltest.Config{Respond: func(r *modeltest.Request) modeltest.Reply {
			images := 0
			for _, row := range r.Latest() {
				images += len(row.Images)
			}
			return modeltest.Reply{Text: fmt.Sprint(images), Calls: []modeltest.Call{bash("a"), bash("b")}}
		}})
		reply := ask(t, c, provider.Options{})
		c.Append(reply.Row)
		c.Append(result(reply.Row.Calls[0], "", picture(), picture()))
		c.Append(result(reply.Row.Calls[1], "one more", picture()))
		if got := ask(t, c, provider.Options{}).Row.Text; got != "3" {
			t.Errorf("the model saw %s images, want 3", got)
		}
	})
}

func TestFinishes(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		want := map[modeltest.Finish]provider.Finish{modeltest.OutputLimit: provider.OutputLimit, modeltest.Refusal: provider.Refusal}
		if api == modeltest.Anthropic {
			want[modeltest.Pause], want[modeltest.ContextFull] = provider.Continue, provider.ContextFull
		}
		for sent, finish := range want {
			_, c := begin(t, api, always(modeltest.Reply{Text: "Part", Finish: sent}))
			if got := step(t, c, "").Finish; got != finish {
				t.Errorf("got %s, want %s", got, finish)
			}
			if finish != provider.Continue {
				c.Append(input("Go on."))
			}
			ask(t, c, provider.Options{})
		}
	})
}

func TestEmptyReplyIsFlaggedAndNeverSentBack(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, text := range []string{"", " \n"} {
			_, c := begin(t, api, always(modeltest.Reply{Reasoning: "Only thoughts.", Text: text}))
			before := body(t, c, provider.Options{})
			if reply := step(t, c, ""); !reply.Empty || body(t, c, provider.Options{}) != before {
				t.Errorf("the reply %+v is not empty, or changed the request", reply)
			}
		}
	})
}

func TestACallIsNoSummary(t *testing.T) {
	_, c := begin(t, modeltest.Chat, always(modeltest.Reply{Text: "Let me look.", Calls: []modeltest.Call{bash("ls")}}))
	if reply := ask(t, c, provider.Options{Summary: &provider.Summary{Instruction: "Sum up."}}); !reply.Empty {
		t.Errorf("%q was taken for a summary", reply.Row.Text)
	}
}

func TestAWrongBaseURLShowsInTheError(t *testing.T) {
	c := conversation(served(t, modeltest.Chat, http.NotFound), setup(), input("Hello."))
	if fail := askInVain(t, c, provider.Options{}, provider.Permanent); !strings.HasSuffix(fail.Message, "/chat/completions)") {
		t.Error(fail)
	}
}

func TestUnusableArgumentsAreNeverMended(t *testing.T) {
	cases := []struct {
		call   modeltest.Call
		finish modeltest.Finish
		want   string
	}{
		{modeltest.Call{Tool: "bash", Arguments: `{"command":"rm -r /tmp/a`}, modeltest.OutputLimit, "cut off"},
		{modeltest.Call{Tool: "bash"}, modeltest.OutputLimit, "cut off"},
		{modeltest.Call{Tool: "bash", Arguments: `{"command":}`}, modeltest.Done, "not valid JSON"},
		{modeltest.Call{Tool: "bash", Arguments: `{"a":1}{"a":2}`}, modeltest.Done, "not valid JSON"},
		{modeltest.Call{Tool: "bash", Arguments: `{"a":1,"a":2}`}, modeltest.Done, "not valid JSON"},
		{modeltest.Call{Tool: "bash", Arguments: `{"a":"\ud83d"}`}, modeltest.Done, "not valid JSON"},
		{modeltest.Call{Tool: "bash", Arguments: `["ls"]`}, modeltest.Done, "must be a JSON object"},
		{modeltest.Call{Tool: "bash", Arguments: strings.Repeat(`{"a":`, 65) + "1" + strings.Repeat("}", 65)}, modeltest.Done, "nested"},
		{modeltest.Call{Tool: "functions.bash", Arguments: `{}`}, modeltest.Done, `"functions.bash" is not the name`},
	}
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, test := range cases {
			_, c := begin(t, api, always(modeltest.Reply{Calls: []modeltest.Call{bash("ls"), test.call}, Finish: test.finish}))
			calls := step(t, c, "not run").Row.Calls
			if len(calls) != 2 || calls[0].Broken != "" || !strings.Contains(calls[1].Broken, test.want) || string(calls[1].Arguments) != "{}" {
				t.Errorf("%+v gave %+v, want only the second call broken, by %q", test.call, calls, test.want)
			}
			ask(t, c, provider.Options{})
		}
	})
}

func TestEachCallKeepsItsOwnID(t *testing.T) {
	check := func(t *testing.T, api modeltest.API, reply modeltest.Reply) {
		_, c := begin(t, api, always(reply))
		ids := map[string]bool{}
		for range 3 {
			var got []modeltest.Call
			for i, call := range step(t, c, "ok").Row.Calls {
				ids[call.ID] = true
				got = append(got, modeltest.Call{ID: reply.Calls[i].ID, Tool: call.Tool, Arguments: string(call.Arguments)})
			}
			if diff := cmp.Diff(reply.Calls, got); diff != "" {
				t.Errorf("quirks %b: %s", reply.Fault.IDs, diff)
			}
		}
		if len(ids) != 3*len(reply.Calls) {
			t.Errorf("quirks %b gave the ids %v", reply.Fault.IDs, ids)
		}
	}
	for quirks := range modeltest.ZeroIndexes << 1 {
		calls := []modeltest.Call{bash("a"), bash("a"), bash("{b}"), {Tool: "read", Arguments: "{}"}}
		check(t, modeltest.Chat, modeltest.Reply{Calls: calls, Fault: modeltest.Fault{IDs: quirks}})
	}
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		var calls []modeltest.Call
		for _, id := range []string{"same", "same", "bash:0", strings.Repeat("x", 41), "call00001"} {
			calls = append(calls, modeltest.Call{ID: id, Tool: "read", Arguments: "{}"})
		}
		check(t, api, modeltest.Reply{Calls: calls})
	})
}

func TestUnfinishedStreamGivesNoReply(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for fault, want := range map[modeltest.StreamFault]string{
			modeltest.Cut: "ended before its last event", modeltest.Drop: "broke off",
			modeltest.StreamError: "Overloaded", modeltest.Stall: "no content for 100ms",
		} {
			_, c := begin(t, api, always(modeltest.Reply{Calls: []modeltest.Call{bash("ls")}, Fault: modeltest.Fault{Stream: fault}}))
			var options provider.Options
			if fault == modeltest.Stall {
				options.Idle = 100 * time.Millisecond
			}
			fail := askInVain(t, c, options, provider.Transient)
			if !strings.Contains(fail.Message, want) {
				t.Errorf("got %q, want %q", fail.Message, want)
			}
			if api == modeltest.Anthropic && fault != modeltest.Stall && fail.Usage.CacheWrite == 0 {
				t.Errorf("%q lost the usage that was reported", fail.Message)
			}
		}
	})
}

func TestIdleLimitCoversTheWaitForHeaders(t *testing.T) {
	_, c := begin(t, modeltest.Chat, always(modeltest.Reply{Text: "Late.", Delay: time.Hour}))
	if fail := askInVain(t, c, provider.Options{Idle: time.Millisecond}, provider.Transient); !strings.Contains(fail.Message, "no content for 1ms") {
		t.Error(fail)
	}
}

func TestCancellingEndsAStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		server, c := begin(t, api, always(modeltest.Reply{Text: "Begun", Fault: modeltest.Fault{Stream: modeltest.Stall}}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 2 {
			if _, fail := provider.Ask(ctx, c, provider.Options{}, func(provider.Delta) { cancel() }); fail == nil || fail.Class != provider.Cancelled {
				t.Errorf("got %+v", fail)
			}
		}
		if n := server.Stats().Requests; n != 1 {
			t.Errorf("%d requests were sent, want none after the cancellation", n)
		}
	})
}

func TestStreamHeldOpenAfterItsEndIsAReply(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		_, c := begin(t, api, always(modeltest.Reply{Text: "Whole.", Fault: modeltest.Fault{Stream: modeltest.HoldOpen}}))
		if got := ask(t, c, provider.Options{}); got.Row.Text != "Whole." {
			t.Errorf("got %+v", got)
		}
	})
}

func TestConnectionsAreReused(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		server, c := begin(t, api, always(modeltest.Reply{Text: strings.Repeat("long ", 2000)}))
		for range 40 {
			ask(t, c, provider.Options{})
		}
		// A busy machine can start a request before the last stream has closed.
		if stats := server.Stats(); stats.Requests != 40 || stats.Connections > 8 {
			t.Errorf("got %+v", stats)
		}
	})
}

func TestServerRefusalsAreClassified(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		config := always(modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusTooManyRequests, RetryAfter: 1500 * time.Millisecond}})
		config.Window = 500
		server, c := begin(t, api, config)
		if fail := askInVain(t, c, provider.Options{}, provider.Transient); fail.RetryAfter != 1500*time.Millisecond || server.Stats().Requests != 1 {
			t.Errorf("got %+v after %+v", fail, server.Stats())
		}
		c.Append(input(strings.Repeat("word ", 500)))
		askInVain(t, c, provider.Options{}, provider.Overflow)

		unknown := conversation(resolve(t, string(api)+"/no-such", server.Getenv), setup(), input("Hi."))
		if fail := askInVain(t, unknown, provider.Options{}, provider.Permanent); !strings.Contains(fail.Message, "no-such: HTTP 404") {
			t.Error(fail)
		}
		other := start(t, modeltest.Config{Respond: config.Respond, Key: "sk-another-key"})
		wrongKey := resolve(t, api.Model(), func(name string) string {
			return strings.Replace(other.Getenv(name), "sk-another-key", "sk-wrong-key", 1)
		})
		fail := askInVain(t, conversation(wrongKey, setup(), input("Hi.")), provider.Options{}, provider.Permanent)
		if !strings.Contains(fail.Message, "HTTP 401") || strings.Contains(fail.Message, "sk-wrong") {
			t.Error(fail)
		}
	})
}

func TestRefusedContentIsOmittedOnce(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		_, c := begin(t, api, always(modeltest.Reply{Calls: []modeltest.Call{bash("ls")}}))
		c.Append(input("A good one.", picture()))
		step(t, c, "signed after the image")
		c.Append(input("A bad one.", history.Image{MediaType: "image/png", Data: []byte("not a picture")}))
		fail := askInVain(t, c, provider.Options{}, provider.Refused)
		c.Append(history.Row{Kind: history.Omit, Omits: fail.Content})
		if got := body(t, c, provider.Options{}); fail.Content != history.Images || strings.Count(got, "An image is left out") != 2 {
			t.Errorf("after omitting %q the request is %s", fail.Content, got)
		}
		step(t, c, "ok")
		step(t, c, "ok")

		_, c = begin(t, api, always(modeltest.Reply{Fault: modeltest.Fault{Status: http.StatusBadRequest, Message: "Could not process image"}}))
		askInVain(t, c, provider.Options{}, provider.Permanent) // there is no image to omit
	})
}

func TestStaleReasoningIsOmitted(t *testing.T) {
	server, c := begin(t, modeltest.Anthropic, always(modeltest.Reply{Text: "Yes."}))
	reply := ask(t, c, provider.Options{})
	c = conversation(resolve(t, modeltest.Anthropic.Model(), server.Getenv), setup(), input("Other words."), reply.Row, input("More."))
	if fail := askInVain(t, c, provider.Options{}, provider.Refused); fail.Content != history.Reasoning {
		t.Fatalf("got %+v", fail)
	}
	c.Append(history.Row{Kind: history.Omit, Omits: history.Reasoning, Text: "It is left out."})
	if got := body(t, c, provider.Options{}); !strings.Contains(got, `"More."},{"type":"text","text":"It is left out."}]}]`) {
		t.Errorf("the request does not end with the placeholder: %s", got)
	}
	step(t, c, "")
	c.Append(input("Again."))
	ask(t, c, provider.Options{})
	if n := strings.Count(body(t, c, provider.Options{}), `"signature"`); n != 1 {
		t.Errorf("%d thinking blocks are sent, want the new one alone", n)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	var visits atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	model := served(t, modeltest.Anthropic, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	fail := askInVain(t, conversation(model, setup(), input("Hi.")), provider.Options{}, provider.Permanent)
	if model.Limits(t.Context()) != (provider.Limits{}) || visits.Load() != 0 || !strings.Contains(fail.Message, elsewhere.URL) {
		t.Errorf("%d visits, and %v", visits.Load(), fail)
	}
}

func TestFailureIsOneShortLineWithNoKey(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusForbidden} {
		model := served(t, modeltest.Chat, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, strings.Repeat("<p>\x1b[31m\xff"+r.Header.Get("Authorization")+"\r\n", 500))
		})
		got := askInVain(t, conversation(model, setup(), input("Hi.")), provider.Options{}, provider.Permanent).Message
		if len(got) > 600 || strings.ContainsAny(got, "\n\r\x1b") || strings.Contains(got, "sk-") || !strings.Contains(got, "[redacted]") {
			t.Errorf("got %q", got)
		}
	}
}

func TestBodyIsSentWithItsLength(t *testing.T) {
	sent := make(chan string, 1)
	c := conversation(served(t, modeltest.Chat, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		sent <- fmt.Sprint(r.ContentLength, string(data))
		fmt.Fprint(w, chatStream(`{"content":"No usage follows."}`))
	}), setup())
	for i := range 100 {
		c.Append(input(strings.Repeat("x", i*i)))
	}
	reply, want := ask(t, c, provider.Options{}), body(t, c, provider.Options{})
	if <-sent != fmt.Sprint(len(want), want) {
		t.Error("the server got another length or body")
	}
	if reply.Usage.Input != int64(c.Tokens()) || reply.Usage.Output == 0 {
		t.Errorf("got %+v, want an estimate in place of the missing usage", reply.Usage)
	}
}

func TestLimits(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		config := always(modeltest.Reply{})
		config.Window, config.Models = 12345, []string{"other", "team/model"}
		server := start(t, config)
		if got := resolve(t, string(api)+"/team/model", server.Getenv).Limits(t.Context()); got.ContextWindow != 12345 {
			t.Errorf("got %+v", got)
		}
		if got := resolve(t, api.Model(), server.Getenv).Limits(t.Context()); got != (provider.Limits{}) {
			t.Errorf("got %+v for an unknown model", got)
		}
	})
}
