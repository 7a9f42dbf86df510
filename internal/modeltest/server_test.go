package modeltest_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/script"
)

func start(t *testing.T, config modeltest.Config) *modeltest.Server {
	t.Helper()
	if config.Respond == nil {
		config.Respond = func(*modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Yes."} }
	}
	server, err := modeltest.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// post sends a body with valid headers, but for those given as name and value.
// It returns the response, and the rule that was broken, if one was.
func post(t *testing.T, server *modeltest.Server, api modeltest.API, body string, header ...string) (string, modeltest.Rule) {
	t.Helper()
	path := map[modeltest.API]string{modeltest.Anthropic: "messages", modeltest.Responses: "responses", modeltest.Chat: "chat/completions"}[api]
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	header = append([]string{"Content-Type", "application/json", "Authorization", "Bearer " + modeltest.DefaultKey, "Anthropic-Version", "2026-10-21"}, header...)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	before := len(server.Rejections())
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	rejections := server.Rejections()[before:]
	if err != nil || (response.StatusCode == http.StatusOK) != (len(rejections) == 0) {
		t.Fatalf("got %s and %v, with the rejections %v", response.Status, err, rejections)
	}
	if len(rejections) == 0 {
		return string(data), ""
	}
	return string(data), rejections[0].Rule
}

// valid returns a request with two calls, their results and an image.
func valid(api modeltest.API) string {
	const system, png = "\"You are agent `fix.tests`.\"", "iVBORw0KGgo="
	return `{"model":"test-model","stream":true,` + map[modeltest.API]string{
		modeltest.Anthropic: `"max_tokens":99,"tools":[{"name":"ls","input_schema":{"type":"object"}}],"system":` + system + `,"messages":[
			{"role":"user","content":[{"type":"text","text":"Hi"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + png + `"}}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"ls","input":{}},{"type":"tool_use","id":"c2","name":"ls","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"out"},BETWEEN{"type":"tool_result","tool_use_id":"c2","content":"out"}]}]}`,
		modeltest.Responses: `"tools":[{"type":"function","name":"ls","strict":false,"parameters":{"type":"object"}}],"instructions":` + system + `,"input":[
			{"role":"user","content":[{"type":"input_text","text":"Hi"},{"type":"input_image","image_url":"data:image/png;base64,` + png + `"}]},
			{"type":"function_call","call_id":"c1","name":"ls","arguments":"{}"},{"type":"function_call","call_id":"c2","name":"ls","arguments":"{}"},
			{"type":"function_call_output","call_id":"c1","output":"out"},BETWEEN{"type":"function_call_output","call_id":"c2","output":"out"}]}`,
		modeltest.Chat: `"tools":[{"type":"function","function":{"name":"ls","parameters":{"type":"object"}}}],"messages":[{"role":"system","content":` + system + `},
			{"role":"user","content":[{"type":"text","text":"Hi"},{"type":"image_url","image_url":{"url":"data:image/png;base64,` + png + `"}}]},
			{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"ls","arguments":"{}"}},{"id":"c2","type":"function","function":{"name":"ls","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"c1","content":"out"},BETWEEN{"role":"tool","tool_call_id":"c2","content":"out"}]}`,
	}[api]
}

func edited(api modeltest.API, pattern, replacement string) string {
	return strings.ReplaceAll(regexp.MustCompile(pattern).ReplaceAllString(valid(api), replacement), "BETWEEN", "")
}

func TestEachRuleRejects(t *testing.T) {
	const anthropic, responses, chat = "anthropic", "openai", "chat"
	server := start(t, modeltest.Config{Window: 2000})
	for _, test := range []struct {
		only, pattern, replacement string
		want                       modeltest.Rule
	}{
		{"", `"Hi"`, `"Hello"`, ""},
		{"", `test-model`, `other`, modeltest.RuleModel},
		{"", `"stream":true`, `"stream":true,"mystery":1`, modeltest.RuleForm},
		{"", `"stream":true`, `"stream":true,"stream":true`, modeltest.RuleForm},
		{"", `"Hi"`, `"\ud83d"`, modeltest.RuleForm},
		{"", `"Hi"`, "\"\xff\"", modeltest.RuleForm},
		{"", `"Hi"`, `"Hi","mystery":1`, modeltest.RuleForm},
		{"", `"user"`, `"person"`, modeltest.RuleForm},
		{"", `\]\}$`, ``, modeltest.RuleForm},
		{"", `"Hi"`, `" "`, modeltest.RuleEmpty},
		{"", `"out"`, `""`, modeltest.RuleEmpty},
		{"", `"ls"`, `"l.s"`, modeltest.RuleTools},
		{"", `"object"`, `"array"`, modeltest.RuleTools},
		{"", `"c2"`, `"c:2"`, modeltest.RuleID},
		{"", `"c2"`, `"c1"`, modeltest.RuleID},
		{"", `"c2"`, `"` + strings.Repeat("c", 65) + `"`, modeltest.RuleID},
		{"", `,BETWEEN[^}]*\}`, ``, modeltest.RulePairing},
		{"", `"c2","(content|output)"`, `"c1","$1"`, modeltest.RulePairing},
		{"", `iVBOR`, `AAAAA`, modeltest.RuleImage},
		{"", `"Hi"`, `"` + strings.Repeat("word", 400) + `"`, modeltest.RuleOverflow},
		{anthropic, `BETWEEN`, `{"type":"text","text":"Hi"},`, modeltest.RulePairing},
		{anthropic, `,BETWEEN`, `]},{"role":"user","content":[`, modeltest.RulePairing},
		{anthropic, `"input":\{\}`, `"input":"{}"`, modeltest.RuleArguments},
		{anthropic, `"max_tokens":99,`, ``, modeltest.RuleForm},
		{anthropic, `"max_tokens":99,`, `"max_tokens":99,"temperature":1,`, modeltest.RuleForm},
		{anthropic, `"name":"ls"|"stream":true|"text":"Hi"`, `$0,"cache_control":{"type":"ephemeral"}`, modeltest.RuleForm},
		{anthropic, `\]\}$`, `,{"role":"assistant","content":"Well"}]}`, modeltest.RuleForm},
		{anthropic, `\]\}$`, `,{"role":"user","content":[]}]}`, modeltest.RuleEmpty},
		{responses + chat, `BETWEEN`, `{"role":"user","content":"Hi"},`, modeltest.RulePairing},
		{responses + chat, `"\{\}"`, `"{"`, modeltest.RuleArguments},
		{responses, `"strict":false,`, ``, modeltest.RuleTools},
		{responses, `"input_text"`, `"output_text"`, modeltest.RuleForm},
		{chat, `"c2"`, `"` + strings.Repeat("c", 41) + `"`, modeltest.RuleID},
		{chat, `"tool_calls"`, `"content":null,"tool_calls"`, modeltest.RuleEmpty},
	} {
		for _, api := range modeltest.APIs() {
			if test.only != "" && !strings.Contains(test.only, string(api)) {
				continue
			}
			if got, rule := post(t, server, api, edited(api, test.pattern, test.replacement)); rule != test.want {
				t.Errorf("%s with %s as %.50s: broke %q, want %q: %.300s", api, test.pattern, test.replacement, rule, test.want, got)
			}
		}
	}
}

func TestHeadersAndRoutes(t *testing.T) {
	server := start(t, modeltest.Config{})
	for _, test := range []struct {
		api    modeltest.API
		header []string
		want   modeltest.Rule
	}{
		{modeltest.Anthropic, []string{"Authorization", "", "X-Api-Key", modeltest.DefaultKey}, ""},
		{modeltest.Anthropic, []string{"Authorization", "", "X-Api-Key", "wrong"}, modeltest.RuleKey},
		{modeltest.Anthropic, []string{"Anthropic-Version", ""}, modeltest.RuleVersion},
		{modeltest.Responses, []string{"Authorization", modeltest.DefaultKey}, modeltest.RuleKey},
		{modeltest.Chat, []string{"Authorization", "", "X-Api-Key", modeltest.DefaultKey}, modeltest.RuleKey},
		{modeltest.Chat, []string{"Content-Type", "text/plain"}, modeltest.RuleForm},
		{"elsewhere", nil, modeltest.RuleRoute},
	} {
		if _, rule := post(t, server, test.api, edited(test.api, "BETWEEN", ""), test.header...); rule != test.want {
			t.Errorf("%+v: broke %q", test, rule)
		}
	}
}

func TestThinkingIsBoundToItsPrefix(t *testing.T) {
	const tools = `{"name":"a","input_schema":{"type":"object"}},{"name":"b","input_schema":{"type":"object","title":"B"}}`
	body := `{"model":"test-model","stream":true,"max_tokens":9,"system":"Rules","tools":[` + tools + `],"messages":[{"role":"user","content":"First"}]}`
	var thinking []string
	for i := range 3 {
		stream, _ := post(t, start(t, modeltest.Config{}), modeltest.Anthropic, body)
		signature := regexp.MustCompile(`"signature":"[^"]+"`).FindString(stream)
		thinking = append(thinking, `{"type":"thinking","thinking":"Let me think.",`+signature+`},`)
		body = fmt.Sprintf(`%s,{"role":"assistant","content":[%s{"type":"text","text":"Yes."}]},{"role":"user","content":"More %d"}]}`, body[:len(body)-2], thinking[i], i)
	}
	server := start(t, modeltest.Config{})
	for name, test := range map[string]struct {
		old, replacement string
		want             modeltest.Rule
	}{
		"last message":     {"More 2", "Other", ""},
		"tools reordered":  {tools, `{"name":"b","input_schema":{"title":"B","type":"object"}},{"name":"a","input_schema":{"type":"object"}}`, ""},
		"cache mark":       {`"First"`, `[{"type":"text","text":"First","cache_control":{"type":"ephemeral"}}]`, ""},
		"first removed":    {thinking[0], "", ""},
		"last removed":     {thinking[2], "", ""},
		"middle removed":   {thinking[1], "", modeltest.RuleReasoning},
		"system changed":   {"Rules", "Rules!", modeltest.RuleReasoning},
		"tool changed":     {`"B"`, `"C"`, modeltest.RuleReasoning},
		"message changed":  {"More 1", "Less", modeltest.RuleReasoning},
		"thinking changed": {"Let me think.", "Hm.", modeltest.RuleReasoning},
		"ends in thinking": {`,{"type":"text","text":"Yes."}]},{"role":"user","content":"More 2"}`, `]},{"role":"user","content":"More 2"}`, modeltest.RuleReasoning},
	} {
		if got, rule := post(t, server, modeltest.Anthropic, strings.Replace(body, test.old, test.replacement, 1)); rule != test.want {
			t.Errorf("%s: broke %q, want %q: %.300s", name, rule, test.want, got)
		}
	}
}

func TestReasoningItemNeedsItsFollower(t *testing.T) {
	server := start(t, modeltest.Config{})
	const user, plain = `{"role":"user","content":"Hi"}`, `{"role":"assistant","content":"Yes."}`
	request := func(items ...string) (string, modeltest.Rule) {
		return post(t, server, modeltest.Responses, `{"model":"test-model","stream":true,"input":[`+strings.Join(items, ",")+`]}`)
	}
	stream, _ := request(user)
	_, last, _ := strings.CutLast(stream, "data: ")
	var end struct {
		Response struct{ Output []jsontext.Value }
	}
	if err := json.Unmarshal([]byte(last), &end, json.MatchCaseInsensitiveNames(true)); err != nil {
		t.Fatal(err)
	}
	reasoning, message := string(end.Response.Output[0]), string(end.Response.Output[1])
	bare := regexp.MustCompile(`,"encrypted_content":"\w+"`).ReplaceAllString(reasoning, "")
	for want, inputs := range map[modeltest.Rule][][]string{
		"": {{user, reasoning, message, user}, {user, plain, user}},
		modeltest.RuleReasoning: {
			{user, reasoning}, {user, reasoning, plain, user}, {user, message, user}, {user, message, reasoning, user},
			{user, bare, message, user}, {user, strings.Replace(reasoning, `_content":"`, `_content":"x`, 1), message, user},
		},
	} {
		for _, items := range inputs {
			if _, rule := request(items...); rule != want {
				t.Errorf("%s: broke %q, want %q", items, rule, want)
			}
		}
	}
}

func TestLenientServerDecodesOnDemand(t *testing.T) {
	server := start(t, modeltest.Config{Lenient: true, Respond: func(r *modeltest.Request) modeltest.Reply {
		before := len(r.Rows)
		err := r.Decode()
		return modeltest.Reply{Text: fmt.Sprintf("%s %d %d %d %d %v", r.Agent, r.Number, before, r.Step(), len(r.Latest()), err != nil)}
	}})
	for i := range 2 {
		got, _ := post(t, server, modeltest.Responses, edited(modeltest.Responses, `"stream"`, `"mystery"`), "Authorization", "")
		if want := fmt.Sprintf("fix.tests %d 0 1 2 true", i); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestScriptAnswers(t *testing.T) {
	s := script.Script{"fix.tests": {{Text: "first"}, {Calls: []script.Call{{Tool: "second"}}}}}
	server := start(t, modeltest.Config{Respond: modeltest.FromScript(s)})
	for edit, want := range map[string]string{`"stream":true`: `"name":"second"`, `"stream":true,"tool_choice":"none"`: "goes on from reply 2."} {
		if got, _ := post(t, server, modeltest.Responses, edited(modeltest.Responses, `"stream":true`, edit)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}
