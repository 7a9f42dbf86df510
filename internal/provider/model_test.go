package provider_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

func TestDefault(t *testing.T) {
	for want, pairs := range map[string][]string{
		"chat/mine":  {"HARNESS_MODEL", "chat/mine", "ANTHROPIC_API_KEY", "a"},
		"anthropic/": {"ANTHROPIC_API_KEY", "a", "OPENAI_API_KEY", "o"},
		"openai/":    {"ANTHROPIC_API_KEY", " ", "OPENAI_API_KEY", "o"},
	} {
		if got, err := provider.Default(env(pairs...)); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	if _, err := provider.Default(env()); err == nil || !strings.Contains(err.Error(), "ANTHROPIC_API_KEY") {
		t.Errorf("with no key, got %v", err)
	}
}

func TestResolveSaysWhatIsWrong(t *testing.T) {
	for _, test := range []struct {
		name string
		env  []string
		want string
	}{
		{"gpt", nil, `unknown model "gpt": use anthropic/NAME`},
		{"google/x\ny", nil, "unknown model"},
		{"anthropic/", nil, "unknown model"},
		{"anthropic/x", nil, "ANTHROPIC_API_KEY is not set"},
		{"openai/x", []string{"OPENAI_BASE_URL", "http://127.0.0.1"}, "OPENAI_API_KEY is not set"},
		{"chat/x", nil, "set OPENAI_BASE_URL"},
		{"chat/x", []string{"OPENAI_BASE_URL", "localhost:8080"}, "OPENAI_BASE_URL is not an http or https address"},
		{"chat/x", []string{"OPENAI_BASE_URL", "http://me:hidden@127.0.0.1"}, "holds a user name or password"},
		{"openai/x", []string{"OPENAI_API_KEY", "hidden\nmore"}, "OPENAI_API_KEY holds a line break"},
		{"openai/x", []string{"OPENAI_API_KEY", "k", "OPENAI_CUSTOM_HEADERS", "hidden"}, `must read "Name: value"`},
		{"script/no such\nfile", nil, "no such file"},
		{"script/testdata", nil, "not a regular file"},
		{"script/testdata/history.jsonl", nil, `line 1: agent "seq" needs a list of replies`},
	} {
		_, err := provider.Resolve(test.name, env(test.env...))
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hidden") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %q, want one line with %q", test.name, err, test.want)
		}
	}
}

func TestSettingsReachTheServer(t *testing.T) {
	requests := make(chan *http.Request, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { requests <- r })
	send := func(name string, pairs ...string) *http.Request {
		askInVain(t, conversation(resolve(t, name, env(pairs...)), setup(), input("Hi.")), provider.Options{}, provider.Transient)
		return <-requests
	}
	r := send("anthropic/x", "ANTHROPIC_AUTH_TOKEN", " token\r\n", "ANTHROPIC_BASE_URL", url+"/gate/?v=1",
		"ANTHROPIC_CUSTOM_HEADERS", "anthropic-version: 2023-06-01\r\n\r\nX-Team: a b\r\n")
	if h := r.Header; r.RequestURI != "/gate/v1/messages?v=1" || h.Get("Authorization") != "Bearer token" ||
		h.Get("Anthropic-Version") != "2023-06-01" || h.Get("X-Team") != "a b" || h["X-Api-Key"] != nil {
		t.Errorf("got %s with %v", r.RequestURI, h)
	}
	if r = send("chat/x", "OPENAI_BASE_URL", url, "ANTHROPIC_API_KEY", "other"); r.RequestURI != "/chat/completions" || r.Header["Authorization"] != nil {
		t.Errorf("got %s with %v", r.RequestURI, r.Header)
	}
}

func TestRedactHidesEveryCredential(t *testing.T) {
	model := resolve(t, modeltest.Chat.Model(), env("OPENAI_API_KEY", "sk-made-up", "ANTHROPIC_API_KEY", "sk-made-up-longer\n",
		"ANTHROPIC_AUTH_TOKEN", "none", "OPENAI_CUSTOM_HEADERS", "Proxy-Authorization: Bearer gate-token"))
	got := model.Redact("sk-made-up, sk-made-up-longer, gate-token, none")
	if want := "[redacted], [redacted], [redacted], none"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestScriptedModel(t *testing.T) {
	t.Chdir(t.TempDir())
	const file, text = "my script, v1.json", `{"root": [
		{"text": "Slow.", "delay": "1h", "calls": [{"tool": "bash", "arguments": { "command": "ls" }}]},
		{"calls": [{"tool": "read"}]}]}`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	model := resolve(t, "script/"+file, env())
	if !filepath.IsAbs(model.Name) || resolve(t, model.String(), env()).Name != model.Name {
		t.Errorf("%q does not name the file from everywhere", model)
	}
	synctest.Test(t, func(t *testing.T) {
		c := conversation(model, setup(), input("Go."))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, fail := provider.Ask(ctx, c, provider.Options{}, nil); fail == nil || fail.Class != provider.Cancelled {
			t.Errorf("during the delay, got %v", fail)
		}
		if got := step(t, c, "ok"); string(got.Row.Calls[0].Arguments) != `{"command":"ls"}` || got.Row.API != "script" || got.Usage.Input == 0 {
			t.Errorf("got %+v", got)
		}
		summary := ask(t, c, provider.Options{Summary: &provider.Summary{Instruction: "Sum up.", Budget: 1}})
		for _, row := range []history.Row{{Kind: history.Boundary}, setup(), input("So far:\n" + summary.Row.Text + "\nGo on.")} {
			c.Append(row)
		}
		if got := step(t, c, "ok"); got.Row.Calls[0].Tool != "read" {
			t.Errorf("after compaction, got %+v", got)
		}
		if fail := askInVain(t, c, provider.Options{}, provider.Permanent); !strings.Contains(fail.Message, "ran out") {
			t.Error(fail)
		}
	})
}
