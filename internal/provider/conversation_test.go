package provider_test

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

var update = flag.Bool("update", false, "rewrite the golden requests; stored histories then lose their cache and their reasoning")

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil { // the command line, read later, overrides these
			panic(err)
		}
	}
	m.Run()
}

// The history holds a reply from each API, so each request shows replay,
// translation, images, placeholders and escapes.
func TestStoredHistoryGivesTheGoldenRequest(t *testing.T) {
	data, err := os.ReadFile("testdata/history.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var rows []history.Row
	for line := range strings.Lines(string(data)) {
		var row history.Row
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		model := resolve(t, api.Model(), env("ANTHROPIC_API_KEY", "made-up", "OPENAI_API_KEY", "made-up"))
		got, path := body(t, conversation(model, rows...), provider.Options{}), filepath.Join("testdata", string(api)+".json")
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); got != string(want) {
			t.Errorf("got\n%s\nwant (%v)\n%s", got, err, want)
		}
		if again := body(t, conversation(model, stored(t, rows)...), provider.Options{}); again != got {
			t.Errorf("stored again, the rows give\n%s", again)
		}
	})
}

func TestStepCostDoesNotGrowWithTheContext(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		config := always(modeltest.Reply{Calls: []modeltest.Call{{ID: "only", Tool: "read", Arguments: "{}"}}})
		_, c := begin(t, api, config)
		reply := ask(t, c, provider.Options{}).Row
		cost := func(steps int) (work budgets.Ledger) {
			for range steps {
				before := c.Ledger()
				c.Append(reply)
				c.Append(result(reply.Calls[0], strings.Repeat("output\n", 100)))
				after := c.Ledger()
				work = after.Since(before)
			}
			return work
		}
		if early, late := cost(10), cost(1000); early != late || late[budgets.Items] != 2 || late[budgets.BytesEncoded] < 800 {
			t.Errorf("a step cost %v, and later %v", early, late)
		}
	})
}

// The runtime's count backs the ledger's: sending makes no copy of the context.
func TestSendingAllocatesFarLessThanTheContext(t *testing.T) {
	c := conversation(served(t, modeltest.Chat, discardThenAnswer), setup())
	const size = 8 << 20
	for range 1024 {
		c.Append(input(strings.Repeat("x", size/1024)))
	}
	var before, after runtime.MemStats
	earlier := c.Ledger()
	runtime.ReadMemStats(&before)
	ask(t, c, provider.Options{})
	runtime.ReadMemStats(&after)
	later := c.Ledger()
	if allocated, work := after.TotalAlloc-before.TotalAlloc, later.Since(earlier); allocated > size/16 || work[budgets.BytesEncoded] != int64(len("]}")) {
		t.Errorf("one request allocated %d bytes, and did the work %v", allocated, work)
	}
}

func TestBoundaryStartsAfresh(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		server, c := begin(t, api, always(modeltest.Reply{Calls: []modeltest.Call{bash("secret")}}))
		step(t, c, "secret")
		for _, row := range []history.Row{{Kind: history.Boundary, Cause: history.Reset}, setup(), input("New.")} {
			c.Append(row)
		}
		fresh := conversation(resolve(t, api.Model(), server.Getenv), setup(), input("New."))
		if got := body(t, c, provider.Options{}); got != body(t, fresh, provider.Options{}) || c.Tokens() != fresh.Tokens() {
			t.Errorf("got %s", got)
		}
	})
}

func TestDamagedRowIsAFailureNotARequest(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, row := range []history.Row{
			{Kind: "mystery"},
			{Kind: history.Reply, API: string(api), Model: modeltest.DefaultModel, Raw: jsontext.Value(`[{`)},
			{Kind: history.Reply, API: string(api), Model: modeltest.DefaultModel, Raw: jsontext.Value(`7`)},
		} {
			server, c := begin(t, api, always(modeltest.Reply{}))
			c.Append(row)
			if fail := askInVain(t, c, provider.Options{}, provider.Permanent); server.Stats().Requests != 0 {
				t.Errorf("a request was sent: %v", fail)
			}
		}
	})
}

func anyText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", " \n", "\x00\x1b\u2028</script>😀", strings.Repeat("é long ", 900)}))
}

func anyReply() *rapid.Generator[modeltest.Reply] {
	call := rapid.Custom(func(t *rapid.T) modeltest.Call {
		valid := bash(anyText().Draw(t, "command")).Arguments
		return modeltest.Call{
			ID:        rapid.SampledFrom([]string{"", "a", "a.b"}).Draw(t, "id"),
			Tool:      rapid.SampledFrom([]string{"bash", "bash", "no such", ""}).Draw(t, "tool"),
			Arguments: rapid.SampledFrom([]string{valid, valid, "", `{ "a" : "\u00e9\/" }`, `{"a":"`}).Draw(t, "arguments"),
		}
	})
	return rapid.Custom(func(t *rapid.T) modeltest.Reply {
		return modeltest.Reply{
			Reasoning: rapid.String().Draw(t, "reasoning"),
			Text:      anyText().Draw(t, "text"),
			Calls:     rapid.SliceOfN(call, 0, 3).Draw(t, "calls"),
			Finish:    rapid.SampledFrom([]modeltest.Finish{modeltest.Done, modeltest.Done, modeltest.OutputLimit, modeltest.Refusal}).Draw(t, "finish"),
		}
	})
}

// An agent changes provider, restarts, omits content and asks for summaries at
// random. The strict server must accept every request, and a restart must
// change no byte.
func TestEveryHistoryGivesValidRequests(t *testing.T) {
	next := make(chan modeltest.Reply, 1)
	server := start(t, modeltest.Config{Respond: func(*modeltest.Request) modeltest.Reply { return <-next }})
	rapid.Check(t, func(t *rapid.T) {
		var rows []history.Row
		var model *provider.Model
		var c *provider.Conversation
		add := func(row history.Row) {
			rows = append(rows, row)
			c.Append(row)
		}
		images := func() []history.Image {
			return slices.Repeat([]history.Image{picture()}, rapid.IntRange(0, 2).Draw(t, "images"))
		}
		request := func(reply modeltest.Reply, options provider.Options) provider.Reply {
			next <- reply
			got, fail := provider.Ask(context.Background(), c, options, nil)
			if fail != nil {
				select {
				case <-next:
				default:
				}
				t.Fatalf("%v\n%s", fail, body(t, c, options))
			}
			return got
		}
		change := func(t *rapid.T) {
			model = resolve(t, rapid.SampledFrom(modeltest.APIs()).Draw(t, "api").Model(), server.Getenv)
			c = conversation(model, stored(t, rows)...)
		}
		change(t)
		add(setup())
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			if len(rows) == 1 || rows[len(rows)-1].Kind != history.Result || rapid.Bool().Draw(t, "steer") {
				add(input(anyText().Draw(t, "input"), images()...))
			}
			switch rapid.IntRange(0, 7).Draw(t, "event") {
			case 1, 2:
				change(t)
			case 3:
				add(history.Row{Kind: history.Omit, Omits: rapid.SampledFrom([]history.Content{history.Images, history.Reasoning}).Draw(t, "omits")})
			case 4, 5:
				summary := &provider.Summary{Instruction: "Summarise.", Budget: rapid.IntRange(0, 12000).Draw(t, "budget")}
				request(modeltest.Reply{Text: "So far."}, provider.Options{Summary: summary})
			}
			reply := request(anyReply().Draw(t, "reply"), provider.Options{}).Row
			add(reply)
			for _, call := range reply.Calls {
				add(result(call, anyText().Draw(t, "output"), images()...))
			}
			if live, rebuilt := body(t, c, provider.Options{}), body(t, conversation(model, stored(t, rows)...), provider.Options{}); live != rebuilt {
				t.Fatalf("live:\n%s\nrebuilt:\n%s", live, rebuilt)
			}
		}
	})
}

func TestSummaryThatFitsKeepsThePrefix(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		_, c := begin(t, api, modeltest.Config{Respond: func(r *modeltest.Request) modeltest.Reply {
			if r.Summary {
				return modeltest.Reply{Text: fmt.Sprint(len(r.Rows), r.Tools, r.Rows[len(r.Rows)-1].Text)}
			}
			return modeltest.Reply{Calls: []modeltest.Call{bash("ls")}}
		}})
		step(t, c, "one")
		step(t, c, "two")
		before := body(t, c, provider.Options{})
		got := ask(t, c, provider.Options{Summary: &provider.Summary{Instruction: "Sum up.", Budget: 10_000}})
		if got.Row.Text != "6 [bash read]Sum up." || got.Usage.CacheRead == 0 || body(t, c, provider.Options{}) != before {
			t.Errorf("got %+v, or the conversation changed", got)
		}
	})
}

func TestSummaryOfAnOverflowingContextFits(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		seen := make(chan []history.Row, 1)
		long := strings.Repeat("ünï ", 1000)
		respond := func(r *modeltest.Request) modeltest.Reply {
			if r.Summary {
				seen <- r.Rows
			}
			return modeltest.Reply{Calls: []modeltest.Call{bash(long), bash("ls")}}
		}
		roomy := start(t, modeltest.Config{Respond: respond})
		rows := []history.Row{setup(), input("The task. " + long + long)}
		c := conversation(resolve(t, api.Model(), roomy.Getenv), rows...)
		for i := range 12 {
			reply := ask(t, c, provider.Options{}).Row
			more := []history.Row{reply, result(reply.Calls[0], long, picture()), result(reply.Calls[1], fmt.Sprint("step ", i))}
			for _, row := range more {
				c.Append(row)
			}
			rows = append(rows, more...)
		}
		for budget, whole := range map[int]bool{30_000: true, 6000: false, 3000: false} {
			small := start(t, modeltest.Config{Respond: respond, Window: budget})
			c := conversation(resolve(t, api.Model(), small.Getenv), rows...)
			before := body(t, c, provider.Options{})
			askInVain(t, c, provider.Options{}, provider.Overflow)
			ask(t, c, provider.Options{Summary: &provider.Summary{Instruction: "Sum up.", Budget: budget}})
			got := <-seen
			if !strings.HasPrefix(got[0].Text, "The task.") || got[len(got)-2].Text != "step 11" || whole != (len(got) == len(rows)) {
				t.Errorf("budget %d: %d rows were sent, or the task or the last step was not", budget, len(got))
			}
			if body(t, c, provider.Options{}) != before {
				t.Errorf("budget %d: the conversation changed", budget)
			}
		}
	})
}

// BenchmarkAsk times one request and its reply, the lenient server's work
// included, with 100 KiB of context.
func BenchmarkAsk(b *testing.B) {
	config := always(modeltest.Reply{Calls: []modeltest.Call{bash("true")}})
	config.Lenient = true
	server, err := modeltest.Start(config)
	if err != nil {
		b.Fatal(err)
	}
	defer server.Close()
	for _, api := range modeltest.APIs() {
		b.Run(string(api), func(b *testing.B) {
			c := conversation(resolve(b, api.Model(), server.Getenv), setup(), input(strings.Repeat("x", 100<<10)))
			for b.Loop() {
				if _, fail := provider.Ask(b.Context(), c, provider.Options{}, nil); fail != nil {
					b.Fatal(fail)
				}
			}
		})
	}
}
