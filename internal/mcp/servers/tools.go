package servers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/settings"
)

// The limits on what servers offer.
const (
	MaxTools       = 200 // of all servers together
	MaxNameBytes   = 64
	MaxDescription = 4000 // characters
	MaxSchemaBytes = 64 << 10
)

// List asks servers, side by side, for their tools, and returns them in a fixed
// order. It also returns a line for each server or tool that is left out.
func List(ctx context.Context, servers map[string]*Server) (tools []settings.ServerTool, problems []string) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for name, s := range servers {
		asking.Go(func() {
			listed, err := s.list(ctx)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				problems = append(problems, fmt.Sprintf("the MCP server %.64q is left out of this run: %v", name, err))
			}
			for _, t := range listed {
				if schema, err := schemaOf(t); err != nil {
					problems = append(problems, fmt.Sprintf("the tool %.64q of the MCP server %.64q is left out: %v", t.Name, name, err))
				} else {
					description := cmp.Or(fmt.Sprintf("%.*s", MaxDescription, t.Description), t.Name)
					tools = append(tools, settings.ServerTool{Server: name, Remote: t.Name, Description: description, Schema: schema})
				}
			}
		})
	}
	asking.Wait()
	slices.Sort(problems)
	if tools = named(tools); len(tools) > MaxTools {
		problems = append(problems, fmt.Sprintf("a run takes %d MCP tools, so those from %s on are left out", MaxTools, tools[MaxTools].Name))
		tools = tools[:MaxTools]
	}
	return tools, problems
}

func (s *Server) list(ctx context.Context) ([]*mcp.Tool, error) {
	l, err := s.use(ctx)
	if err != nil {
		return nil, err
	}
	var tools []*mcp.Tool
	err = s.request(ctx, l, func(ctx context.Context) error {
		for t, err := range l.session.Tools(ctx, nil) {
			if err != nil || len(tools) > MaxTools {
				return err
			}
			if t != nil {
				tools = append(tools, t)
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "outcome unknown: "))
	}
	return tools, nil
}

// schemaOf returns a schema that every model API takes: an object with
// properties, and no choice at its top. The server still checks the arguments.
func schemaOf(t *mcp.Tool) (jsontext.Value, error) {
	var schema map[string]jsontext.Value
	given, err := json.Marshal(t.InputSchema, json.Deterministic(true))
	if err != nil || json.Unmarshal(given, &schema) != nil {
		return nil, errors.New("its schema is not an object")
	}
	if len(given) > MaxSchemaBytes {
		return nil, fmt.Errorf("its schema has more than %d bytes", MaxSchemaBytes)
	}
	if schema == nil {
		schema = map[string]jsontext.Value{}
	}
	for _, keyword := range []string{"$schema", "anyOf", "oneOf", "allOf", "enum", "not"} {
		delete(schema, keyword)
	}
	if schema["type"] = jsontext.Value(`"object"`); schema["properties"].Kind() != '{' {
		schema["properties"] = jsontext.Value(`{}`)
	}
	return json.Marshal(schema, json.Deterministic(true))
}

// named sorts tools, drops repeats, and gives each a name of its own.
func named(tools []settings.ServerTool) []settings.ServerTool {
	order := func(a, b settings.ServerTool) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Remote, b.Remote))
	}
	slices.SortStableFunc(tools, order)
	tools = slices.CompactFunc(tools, func(a, b settings.ServerTool) bool { return order(a, b) == 0 })
	taken := map[string]bool{}
	for i, t := range tools {
		name := strings.Map(nameRune, "mcp__"+t.Server+"__"+t.Remote)
		for try := 0; len(name) > MaxNameBytes || taken[name]; try++ {
			sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", t.Server, t.Remote, try))
			name = fmt.Sprintf("%.*s_%x", MaxNameBytes-9, name, sum[:4])
		}
		tools[i].Name, taken[name] = name, true
	}
	return tools
}

func nameRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}
