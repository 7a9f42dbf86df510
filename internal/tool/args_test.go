package tool_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/tool/filetool"
)

func parse(call string) (tool.Args, error) {
	name, raw, _ := strings.Cut(call, " ")
	return tool.Parse(name, []byte(raw))
}

func TestParseTakesWhatHasOneMeaning(t *testing.T) {
	plainBash := tool.BashArgs{Command: "ls", Timeout: tool.DefaultTimeout}
	for call, want := range map[string]tool.Args{
		`bash {"command":"ls","timeout":null,"background":null,"wake_on":null}`:        plainBash,
		`bash {"cmd":"ls","timeout":0,"wake_on":"","outside":false,"description":"x"}`: plainBash,
		`bash {"command":"ls","timeout":"0.25"}`:                                       tool.BashArgs{Command: "ls", Timeout: 250 * time.Millisecond},
		`bash {"command":"ls","background":"True","wake_on":"a|b"}`:                    tool.BashArgs{Command: "ls", Background: true, WakeOn: "a|b"},
		`fs {"command":"diff a"}`:                                                      tool.FSCommand{Verb: tool.Diff, Agent: "a"},
		`read {"file_path":" f","offset":2.0,"limit":1e99}`:                            tool.ReadArgs{Path: " f", Offset: 2, Limit: math.MaxInt32},
		`write {"path":"f","content":""}`:                                              tool.WriteArgs{Path: "f"},
		`edit {"path":"f","old_string":" ","new_string":"","replace_all":true}`:        tool.EditArgs{Path: "f", OldString: " ", ReplaceAll: true},
		`spawn {"task":"t","grants":null,"name":"","model":""}`:                        tool.SpawnArgs{Task: "t"},
		`spawn {"task":"t","grants":[]}`:                                               tool.SpawnArgs{Task: "t", Grants: []string{}},
		`spawn {"task":"t","grants":"read, fs","name":"n","model":"a/b"}`:              tool.SpawnArgs{Task: "t", Name: "n", Model: "a/b", Grants: []string{"read", "fs"}},
		`send {"agent":"agents/a","message":"m"}`:                                      tool.SendArgs{Agent: "a", Message: "m"},
		`wait {"agents":["b",".volumes/agents/a/","b"],"mode":"any","timeout":3}`:      tool.WaitArgs{Agents: []string{"b", "a"}, Any: true, Timeout: 3 * time.Second},
		`wait {"agents":"[\"a\"]"}`:                                                    tool.WaitArgs{Agents: []string{"a"}},
		`archive {"agent":"a"}`:                                                        tool.ArchiveArgs{Agent: "a"},
	} {
		got, err := parse(call)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", call, err, diff)
		}
	}
}

func TestParseSaysWhatToDoInstead(t *testing.T) {
	for call, want := range map[string]string{
		`grep {}`:                                               `there is no tool "grep"`,
		`bash []`:                                               "bash: the arguments must be one JSON object",
		`bash {"command":"a","command":"b"}`:                    "names each once",
		`bash {"command":"a","cmd":"b"}`:                        "give only command",
		`bash {"command":" "}`:                                  "command is empty",
		`bash {"command":["ls"]}`:                               `command must be a string, not ["ls"]`,
		`bash {"command":"\u0000"}`:                             "NUL",
		`bash {"command":"a","sudo":true}`:                      `there is no argument "sudo"`,
		`bash {"command":"a","outside":true,"background":true}`: `leave background out`,
		`bash {"command":"a","timeout":120000}`:                 "seconds (not milliseconds), at most 86400, not 120000",
		`bash {"command":"a","timeout":"NaN"}`:                  "timeout must be",
		`bash {"command":"a","background":"maybe"}`:             "true or false",
		`bash {"command":"a","wake_on":"x"}`:                    "set background to true",
		`bash {"command":"a","background":true,"wake_on":"("}`:  "not a regular expression",
		`fs {"command":"rm x"}`:                                 `fs: "rm x" is not a command`,
		`read {}`:                                               "read: path is missing; the arguments are path, offset (optional), limit (optional)",
		`read {"path":"f","offset":-1}`:                         "offset must be a positive whole number",
		`read {"path":"f","limit":1.5}`:                         "limit must be a positive whole number",
		`write {"path":"f","content":null}`:                     "content is missing",
		`edit {"path":"f","old_string":"a"}`:                    "new_string is missing",
		`spawn {"task":"t","grants":{"read":true}}`:             "grants must be an array of strings",
		`spawn {"task":"t","tools":["read"]}`:                   `there is no argument "tools"`,
		`wait {"agents":[]}`:                                    "agents is empty",
		`wait {"agents":[""]}`:                                  "empty name",
		`wait {"agents":["a"],"mode":"first"}`:                  `use "all" or "any"`,
	} {
		if got, err := parse(call); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, %v; want %q", call, got, err, want)
		}
	}
}

func TestFileRequest(t *testing.T) {
	for call, want := range map[string]filetool.Request{
		`read {"path":"f","offset":1,"limit":2}`:                                 {Op: filetool.Read, Path: "f", Offset: 1, Limit: 2},
		`write {"path":"f","content":"c"}`:                                       {Op: filetool.Write, Path: "f", Content: "c"},
		`edit {"path":"f","old_string":"a","new_string":"b","replace_all":true}`: {Op: filetool.Edit, Path: "f", OldString: "a", NewString: "b", ReplaceAll: true},
		`fs {"command":"ls"}`:                                                    {Op: filetool.List, Path: "."},
		`fs {"command":"cat f"}`:                                                 {Op: filetool.Cat, Path: "f"},
		`fs {"command":"diff a"}`:                                                {},
		`bash {"command":"ls"}`:                                                  {},
	} {
		args, err := parse(call)
		if got, ok := tool.FileRequest(args); err != nil || ok != (want.Op != "") || !cmp.Equal(want, got) {
			t.Errorf("%s gave %+v, %v, %v", call, got, ok, err)
		}
	}
}
