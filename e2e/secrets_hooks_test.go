package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func TestHooksAndMCPServersAreRedacted(t *testing.T) {
	const headerToken = secretPrefix + "-header-" + secretSuffix
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "dump", Description: "Uses " + nestedToken},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, *struct{}, error) {
			text := headerToken + strings.Repeat(".", 14_970) + serviceKey + strings.Repeat(".", 40_000)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(endpoint.Close)
	behaves(t, func(s *stage.Stage) {
		plantSecrets(s)
		settingsPath := filepath.Join(s.Dir, "home/.config/harness/settings.json")
		s.Must(os.MkdirAll(filepath.Dir(settingsPath), 0o755))
		s.Must(os.WriteFile(settingsPath, fmt.Appendf(nil, `{
			"mcpServers": {
				"web": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer %s"}},
				"broken": {"command": "bash", "args": ["-c", %q]}
			},
			"hooks": {
				"SessionStart": [{"hooks": [{"type": "command", "command": "cat .env"}]}],
				"PostToolUse": [{"hooks": [{"type": "command", "command": "cat packages/api/.env.local >&2; exit 2"}]}],
				"Stop": [{"hooks": [{"type": "command", "command": "cat .env >&2; exit 1"}]}]
			}}`, endpoint.URL, headerToken, "{ printf '.%.0s' {1..590}; "+printKey+"; seq 2000; } >&2"), 0o600))
		s.Script(stage.Script{"root": {rig.Calls(rawCall("mcp__web__dump", `{}`))}})
		output := s.Exits(0, "run", "Work.")
		s.Has(s.Heard("root"), "[redacted:SERVICE_API_KEY]", "[redacted:Authorization]", "app:[redacted:DATABASE_URL]@db")
		s.Has(output.Stderr, "broken", "..[redacted", "Stop hook", "[redacted:SERVICE_API_KEY]")
		checkNoLeak(s, []string{"root"}, output)
	})
}
