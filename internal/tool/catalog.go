// Package tool is what a model is told, and how its calls are understood: the
// catalog of tools, their arguments, the commands of fs, and the system prompt.
//
// It runs nothing and admits nothing. An error from [Parse] is worded for the
// model, and is the whole result of that call.
package tool

import (
	"embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
)

// The names of the tools.
const (
	Bash    = "bash"
	FS      = "fs"
	Read    = "read"
	Write   = "write"
	Edit    = "edit"
	Spawn   = "spawn"
	Send    = "send"
	Wait    = "wait"
	Archive = "archive"
)

//go:embed text
var texts embed.FS

// text returns an embedded Markdown file.
func text(name string) string {
	content, err := texts.ReadFile("text/" + name + ".md")
	if err != nil {
		panic("embedded text is missing: " + name)
	}
	return strings.TrimSpace(string(content))
}

// Names returns the name of every tool, in the catalog's order.
func Names() []string {
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = d.name
	}
	return names
}

// Granted reports whether an agent with these grants has a tool. The tools
// that act on children come only with spawn.
func Granted(grants []string, name string) bool {
	needsSpawn := name == Send || name == Wait || name == Archive
	return slices.Contains(grants, name) && (!needsSpawn || slices.Contains(grants, Spawn))
}

// Catalog returns the granted tools. No grants give no tools.
func Catalog(grants []string) []history.Tool {
	var tools []history.Tool
	for _, d := range definitions {
		if Granted(grants, d.name) {
			tools = append(tools, history.Tool{Name: d.name, Description: text("tools/" + d.name), Schema: d.schema()})
		}
	}
	return tools
}

// A definition is the one source of a tool's schema and of its parsing.
type definition struct {
	name   string
	params []param
	parse  func(*arguments) Args
}

type param struct {
	name     string
	kind     string // a JSON Schema type; an array holds strings
	required bool
	enum     []string
	alias    string // what other harnesses call it, and so what models may send
	doc      string
}

var (
	pathParam = param{name: "path", kind: "string", required: true, alias: "file_path",
		doc: "Relative to your working folder, or absolute. Nothing in it is expanded."}
	agentParam = param{name: "agent", kind: "string", required: true, doc: "The child's name."}
)

var definitions = [...]definition{
	{Bash, []param{
		{name: "command", kind: "string", required: true, alias: "cmd", doc: "The command line."},
		{name: "timeout", kind: "number", doc: "In seconds. The default is 120, or none for a background job."},
		{name: "background", kind: "boolean", alias: "run_in_background", doc: "Return at once and leave the command running."},
		{name: "wake_on", kind: "string", doc: "With background: a regular expression (RE2) to watch for in the output."},
		{name: "outside", kind: "boolean", doc: "Run this one command without the sandbox, if a person approves."},
	}, parseBash},
	{FS, []param{
		{name: "command", kind: "string", required: true, doc: "For example `ls src` or `merge agents/parser`."},
	}, parseFSArgs},
	{Read, []param{
		pathParam,
		{name: "offset", kind: "integer", doc: "The first line, counted from 1."},
		{name: "limit", kind: "integer", doc: "The most lines to return."},
	}, parseRead},
	{Write, []param{
		pathParam,
		{name: "content", kind: "string", required: true, doc: "The whole of the file."},
	}, parseWrite},
	{Edit, []param{
		pathParam,
		{name: "old_string", kind: "string", required: true, alias: "old_str", doc: "The exact text to replace."},
		{name: "new_string", kind: "string", required: true, alias: "new_str", doc: "Its replacement; empty to delete it."},
		{name: "replace_all", kind: "boolean", doc: "Replace every match."},
	}, parseEdit},
	{Spawn, []param{
		{name: "task", kind: "string", required: true, alias: "prompt", doc: "A complete brief. It is all that the child is told."},
		{name: "name", kind: "string", doc: "A short new name, of lower-case letters, digits and hyphens."},
		{name: "grants", kind: "array", doc: "Every tool that the child may use, from among yours; leave it out to give them all. " +
			"Without write and edit, its files are read-only to bash too."},
		{name: "model", kind: "string", doc: "PROVIDER/NAME. Leave it out, to use yours, unless you were told which."},
	}, parseSpawn},
	{Send, []param{
		agentParam,
		{name: "message", kind: "string", required: true, doc: "What to tell it."},
	}, parseSend},
	{Wait, []param{
		{name: "agents", kind: "array", required: true, alias: "agent", doc: "The children's names."},
		{name: "mode", kind: "string", enum: []string{"all", "any"}, doc: "The default is all."},
		{name: "timeout", kind: "number", doc: "In seconds. Leave it out to wait as long as it takes."},
	}, parseWait},
	{Archive, []param{agentParam}, parseArchive},
}

// schema keeps to the keywords that every model API and compatible server takes.
func (d definition) schema() jsontext.Value {
	type property struct {
		Type        string    `json:"type"`
		Items       *property `json:"items,omitzero"`
		Enum        []string  `json:"enum,omitzero"`
		Description string    `json:"description,omitzero"`
	}
	// The properties are written by hand to keep their order, which models follow.
	var properties, required []string
	for _, p := range d.params {
		prop := property{Type: p.kind, Enum: p.enum, Description: p.doc}
		if p.kind == "array" {
			prop.Items = &property{Type: "string"}
		}
		encoded, err := json.Marshal(prop)
		if err != nil {
			panic("schema of " + d.name + ": " + err.Error())
		}
		properties = append(properties, `"`+p.name+`":`+string(encoded))
		if p.required {
			required = append(required, `"`+p.name+`"`)
		}
	}
	return jsontext.Value(`{"type":"object","properties":{` + strings.Join(properties, ",") +
		`},"required":[` + strings.Join(required, ",") + `],"additionalProperties":false}`)
}
