package provider

import (
	"strings"
	"testing"
)

func TestOnlyContentResetsTheIdleLimit(t *testing.T) {
	for _, test := range []struct {
		api                API
		keepAlive, content string
	}{
		{Anthropic, `{"type":"ping"}`, `{"type":"content_block_start","content_block":{"type":"text"}}`},
		{Responses, `{"type":"response.in_progress"}`, `{"type":"response.reasoning_summary_text.delta","delta":"a"}`},
		{Responses, `{"type":"response.output_text.delta","delta":""}`, `{"type":"response.function_call_arguments.delta","delta":"{"}`},
		{Chat, `{"choices":[{"delta":{"role":"assistant","content":""}}]}`, `{"choices":[{"delta":{"reasoning":"a"}}]}`},
	} {
		for event, want := range map[string]int{test.keepAlive: 0, test.content: 3} {
			resets := 0
			stream := strings.NewReader(strings.Repeat(": comment\n\ndata: "+event+"\n\n", 3))
			if _, fail := readStream(test.api.dialect(), stream, &meter{onProgress: func() { resets++ }}, nil); fail == nil || resets != want {
				t.Errorf("%s gave %d resets and %v, want %d and no reply", event, resets, fail, want)
			}
		}
	}
}
