package servers

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/settings"
)

func TestNamesAreValidDistinctAndTheSameInAnyOrder(t *testing.T) {
	long := strings.Repeat("x", 127)
	tools := []settings.ServerTool{
		{Server: "a", Remote: "b__c"}, {Server: "a__b", Remote: "c"}, {Server: "a", Remote: "b..c"},
		{Server: "é", Remote: long + "1"}, {Server: "é", Remote: long + "2"}, {Server: "a", Remote: "b__c"},
	}
	got, seen := named(slices.Clone(tools)), map[string]bool{}
	for _, tool := range got {
		if seen[tool.Name] = true; !regexp.MustCompile(`^mcp__[A-Za-z0-9_-]{1,59}$`).MatchString(tool.Name) {
			t.Errorf("%q is not valid", tool.Name)
		}
	}
	slices.Reverse(tools)
	if diff := cmp.Diff(got, named(tools)); diff != "" || len(seen) != 5 || len(got) != 5 {
		t.Errorf("got %+v\n%s", got, diff)
	}
}

func TestASchemaIsMadeFitForEveryAPI(t *testing.T) {
	for _, given := range []any{nil, map[string]any{"anyOf": []any{}, "$schema": "x"}} {
		if got, err := schemaOf(&mcp.Tool{InputSchema: given}); string(got) != `{"properties":{},"type":"object"}` {
			t.Errorf("%v gave %s, %v", given, got, err)
		}
	}
	if _, err := schemaOf(&mcp.Tool{InputSchema: "text"}); err == nil {
		t.Error("a string passed for a schema")
	}
}
