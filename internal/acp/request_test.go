package acp

import (
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/settings"
)

func TestPromptsBecomeText(t *testing.T) {
	pdf := sdk.ResourceBlock(sdk.EmbeddedResourceResource{BlobResourceContents: &sdk.BlobResourceContents{Uri: "file:///a.pdf", Blob: "JVBERg=="}})
	for want, prompt := range map[string][]sdk.ContentBlock{
		"one\ntwo":                  {sdk.TextBlock("one"), sdk.TextBlock("two")},
		"fix </a, b.go#L3:9> now":   {sdk.TextBlock("fix "), sdk.ResourceLinkBlock("b", "file:///a,%20b.go#L3:9"), sdk.TextBlock(" now")},
		"<https://example.com/%20>": {sdk.ResourceLinkBlock("page", "https://example.com/%20")},
		"</a.pdf>":                  {pdf},
		"/resume the download":      {sdk.TextBlock("/resume the download")},
	} {
		if req, err := requestOf(prompt); err != nil || req.Text != want || len(req.Images) > 0 {
			t.Errorf("got %q and %v, want %q", req.Text, err, want)
		}
	}
	for _, block := range []sdk.ContentBlock{sdk.AudioBlock("", "audio/wav"), sdk.ImageBlock("!", "image/png"), {}} {
		if _, err := requestOf([]sdk.ContentBlock{block}); err == nil {
			t.Errorf("%+v was taken", block)
		}
	}
}

func TestServersBecomeSettings(t *testing.T) {
	stdio := &sdk.McpServerStdio{Name: "notes", Command: "/bin/notes", Args: []string{"-v"}, Env: []sdk.EnvVariable{{Name: "A", Value: "b"}}}
	got, err := serversOf([]sdk.McpServer{{Stdio: stdio}})
	want := []settings.Server{{Name: "notes", Command: "/bin/notes", Args: []string{"-v"}, Env: map[string]string{"A": "b"}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for _, server := range []sdk.McpServer{{Sse: &sdk.McpServerSseInline{Name: "old"}}, {Stdio: &sdk.McpServerStdio{Name: "no command"}}} {
		if _, err := serversOf([]sdk.McpServer{server}); err == nil {
			t.Errorf("%+v was taken", server)
		}
	}
}

func TestOutputCannotEndItsFence(t *testing.T) {
	if got, want := verbatim("a\n````\n# b\n").Content.Content.Text.Text, "`````\na\n````\n# b\n`````"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
