package provider_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

func TestHTTPErrors(t *testing.T) {
	for _, test := range []struct {
		status       int
		header, body string
		class        provider.Class
		wait         time.Duration
		says         string
	}{
		{529, "", `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, provider.Transient, 0, "HTTP 529 overloaded_error: Overloaded"},
		{502, "", ``, provider.Transient, 0, "HTTP 502: Bad Gateway"},
		{408, "Retry-After: 7", `slow`, provider.Transient, 7 * time.Second, "slow"},
		{409, "Retry-After-Ms: 250", `{"error":"busy"}`, provider.Transient, 250 * time.Millisecond, ": busy"},
		{503, "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT", ``, provider.Transient, 24 * time.Hour, ""},
		{503, "Retry-After: NaN", ``, provider.Transient, 0, ""},
		{503, "Retry-After: -3", ``, provider.Transient, 0, ""},
		{500, "X-Should-Retry: false", ``, provider.Permanent, 0, ""},
		{400, "X-Should-Retry: true", ``, provider.Transient, 0, ""},
		{429, "", `{"error":{"code":"rate_limit_exceeded","message":"The prompt is too long for your rate. Please try again in 1.5s."}}`, provider.Transient, 1500 * time.Millisecond, ""},
		{429, "", `{"error":{"code":null,"message":"Try again in 35 seconds."}}`, provider.Transient, 35 * time.Second, ""},
		{429, "", `{"error":{"type":"insufficient_quota","code":null,"message":"Pay."}}`, provider.Quota, 0, "insufficient_quota"},
		{429, "", `{"error":{"type":"rate_limit_error","message":"Spent.","details":{"error_code":"enforced_spend_limit_reached"}}}`, provider.Quota, 0, "Spent."},
		{400, "", `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, provider.Quota, 0, ""},
		{402, "", ``, provider.Quota, 0, ""},
		{413, "", `<html>`, provider.Overflow, 0, ""},
		{400, "", `{"object":"error","message":"This model's maximum context length is 8 tokens.","code":400}`, provider.Overflow, 0, ""},
		{500, "", `{"error":{"code":500,"message":"the request exceeds the available context size"}}`, provider.Overflow, 0, ""},
		{400, "", `{"error":{"code":"invalid_image_format","message":"No."}}`, provider.Refused, 0, ""},
		{403, "", `{"error":{"message":"This key may not send an image."}}`, provider.Permanent, 0, ""},
		{200, "", `{"error":{"code":429,"message":"Later."}}`, provider.Transient, 0, "Later."},
		{200, "", `{"choices":[]}`, provider.Permanent, 0, "not an event stream"},
		{200, "", ``, provider.Transient, 0, "ended before"},
	} {
		model := served(t, modeltest.Chat, func(w http.ResponseWriter, _ *http.Request) {
			if name, value, ok := strings.Cut(test.header, ": "); ok {
				w.Header().Set(name, value)
			}
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		})
		_, fail := provider.Ask(t.Context(), conversation(model, setup(), input("Hi.", picture())), provider.Options{}, nil)
		if fail == nil || fail.Class != test.class || fail.RetryAfter != test.wait || !strings.Contains(fail.Message, test.says) {
			t.Errorf("got %#v, want %+v", fail, test)
		}
	}
}

func TestErrorsAfterA200(t *testing.T) {
	for _, test := range []struct {
		api     provider.API
		event   string
		class   provider.Class
		content history.Content
	}{
		{provider.Anthropic, `{"type":"error","error":{"type":"api_error","message":"Oops"}}`, provider.Transient, ""},
		{provider.Anthropic, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`, provider.Overflow, ""},
		{provider.Anthropic, `{"type":"error","error":{"type":"permission_error","message":"No"}}`, provider.Permanent, ""},
		{provider.Anthropic, `{"type":"message_stop"}`, provider.Transient, ""},
		{provider.Anthropic, `{"type":"content_block_delta","index":3,"delta":{"text":"x"}}`, provider.Transient, ""},
		{provider.Responses, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Big"}}}`, provider.Overflow, ""},
		{provider.Responses, `{"type":"response.failed","response":{"error":null}}`, provider.Transient, ""},
		{provider.Responses, `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"interrupted"}}}`, provider.Transient, ""},
		{provider.Responses, `{"type":"error","code":"credit_balance_exhausted","message":"Pay"}`, provider.Quota, ""},
		{provider.Responses, `{"type":"error","error":{"code":"invalid_prompt","message":"No"}}`, provider.Permanent, ""},
		{provider.Responses, `{"type":"error","error":{"code":"invalid_encrypted_content","message":"No"}}`, provider.Refused, history.Reasoning},
		{provider.Responses, `{"type":"error","error":{"code":"server_error","message":"The image service is down"}}`, provider.Transient, ""},
		{provider.Responses, `{"type":`, provider.Transient, ""},
		{provider.Chat, `{"error":{"code":401,"message":"No"}}`, provider.Permanent, ""},
		{provider.Chat, `{"choices":[{"delta":{},"finish_reason":"error"}]}`, provider.Transient, ""},
		{provider.Chat, `[DONE]`, provider.Transient, ""},
	} {
		_, fail := provider.ReadStream(test.api, strings.NewReader(events(test.event)), nil)
		if fail == nil || fail.Class != test.class || fail.Content != test.content || strings.Contains(fail.Message, "before its last event") {
			t.Errorf("got %#v, want %+v", fail, test)
		}
	}
}

func TestConnectionErrors(t *testing.T) {
	dropped := served(t, modeltest.Chat, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	askInVain(t, conversation(dropped, setup(), input("Hi.")), provider.Options{}, provider.Transient)

	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(discardThenAnswer))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	model := resolve(t, "chat/any", env("OPENAI_BASE_URL", untrusted.URL))
	if fail := askInVain(t, conversation(model, setup(), input("Hi.")), provider.Options{}, provider.Permanent); !strings.Contains(fail.Message, "certificate") {
		t.Error(fail)
	}
}
