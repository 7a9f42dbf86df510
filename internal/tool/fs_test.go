package tool_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/tool"
)

var fsCommands = map[string]tool.FSCommand{
	"ls":                                {Verb: tool.List, Paths: []string{"."}},
	" fs ls -la agents/a\r\n":           {Verb: tool.List, Paths: []string{"agents/a"}},
	`cat "my \"dir\""/it\'s\ '$a*\'`:    {Verb: tool.Cat, Paths: []string{`my "dir"/it's $a*\`}},
	"cat -- '-two\nlines'":              {Verb: tool.Cat, Paths: []string{"-two\nlines"}},
	"diff a":                            {Verb: tool.Diff, Agent: "a"},
	"merge agents/a/":                   {Verb: tool.Merge, Agent: "a"},
	"merge .volumes/agents/a --markers": {Verb: tool.Merge, Agent: "a", Markers: true},
	"sync ./.volumes/agents/a":          {Verb: tool.Sync, Agent: "a"},
	"discard agents":                    {Verb: tool.Discard, Agent: "agents"},
	"checkout agents/a -- 'x y' -- -z":  {Verb: tool.Checkout, Agent: "a", Paths: []string{"x y", "--", "-z"}},
	"checkout a x":                      {Verb: tool.Checkout, Agent: "a", Paths: []string{"x"}},
}

func TestParseFS(t *testing.T) {
	for command, want := range fsCommands {
		got, err := tool.ParseFS(command)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", command, err, diff)
		}
	}
}

func TestParseFSRefusals(t *testing.T) {
	for command, want := range map[string]string{
		"":                     "is not a command",
		"cat":                  "cat needs more; the form is `cat PATH`",
		"cat my file":          "quote a path that has spaces",
		"cat ''":               "empty",
		"cat it's":             "quote is never closed",
		"cat a | head":         "not a shell",
		"ls *.go":              "not a shell",
		"ls -R":                `ls has no option "-R"`,
		"diff --markers a":     "no option",
		"merge a b":            "one call for each",
		"merge agents/":        "does not name a child",
		"merge agents/..":      "does not name a child",
		"merge agents/a/files": "does not name a child",
		"checkout a --":        "checkout agents/NAME -- PATH...",
		"cat \xFF":             "UTF-8",

		"cat " + strings.Repeat("x", tool.MaxFSBytes): "longer than",
	} {
		if _, err := tool.ParseFS(command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v, want %q", command, err, want)
		}
	}
}

func TestOnlyLookingNeedsNoWrite(t *testing.T) {
	for verb, want := range map[tool.Verb]bool{"ls": false, "cat": false, "diff": false, "merge": true, "sync": true, "discard": true, "checkout": true} {
		if verb.Changes() != want {
			t.Errorf("%s: Changes is %v", verb, !want)
		}
	}
}

func FuzzFSCommandsRoundTrip(f *testing.F) {
	for command := range fsCommands {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if want, err := tool.ParseFS(command); err == nil {
			if got, err := tool.ParseFS(want.String()); !cmp.Equal(want, got) {
				t.Errorf("%#v, spelled %q, became %#v, %v", want, want.String(), got, err)
			}
		}
	})
}
