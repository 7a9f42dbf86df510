package tool_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/tool"
)

type schema struct {
	Type       string `json:"type"`
	Properties map[string]struct {
		Type        string            `json:"type"`
		Items       map[string]string `json:"items"`
		Enum        []string          `json:"enum"`
		Description string            `json:"description"`
	} `json:"properties"`
	Required             []string `json:"required"`
	AdditionalProperties bool     `json:"additionalProperties"`
}

func TestTheCatalogIsNineToolsWhoseSchemasParse(t *testing.T) {
	want := map[string]string{
		"bash": "background? command outside? timeout? wake_on?", "fs": "command", "read": "limit? offset? path",
		"write": "content path", "edit": "new_string old_string path replace_all?", "spawn": "grants? model? name? task",
		"send": "agent message", "wait": "agents mode? timeout?", "archive": "agent",
	}
	samples := map[string]jsontext.Value{"string": []byte(`"ls"`), "number": []byte(`1.5`), "integer": []byte(`1`), "boolean": []byte(`true`), "array": []byte(`["a"]`)}
	got := map[string]string{}
	for _, entry := range tool.Catalog(tool.Names()) {
		var s schema
		if err := json.Unmarshal(entry.Schema, &s, json.RejectUnknownMembers(true)); err != nil || s.Type != "object" {
			t.Fatalf("%s has the schema %s: %v", entry.Name, entry.Schema, err)
		}
		var names []string
		call := map[string]jsontext.Value{}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			p := s.Properties[name]
			if p.Description == "" || (p.Type == "array") != (p.Items["type"] == "string") {
				t.Errorf("%s.%s is %+v", entry.Name, name, p)
			}
			if call[name] = samples[p.Type]; p.Enum != nil {
				call[name] = []byte(`"` + p.Enum[0] + `"`)
			}
			if !slices.Contains(s.Required, name) {
				name += "?"
			}
			names = append(names, name)
		}
		got[entry.Name] = strings.Join(names, " ")
		if call["outside"] != nil {
			call["outside"] = []byte("false") // it does not go with background
		}
		raw, _ := json.Marshal(call)
		if _, err := tool.Parse(entry.Name, raw); err != nil || entry.Description == "" {
			t.Errorf("%s with %s: %v", entry.Name, raw, err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheCatalogFollowsGrants(t *testing.T) {
	for grants, want := range map[string]string{
		"": "", "read bash other": "bash read", "read send wait archive": "read", "wait spawn": "spawn wait",
	} {
		var got []string
		for _, entry := range tool.Catalog(strings.Fields(grants)) {
			got = append(got, entry.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("grants %q gave %q, want %q", grants, got, want)
		}
	}
}
