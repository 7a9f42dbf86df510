package settings_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/settings"
)

const (
	user = ".config/harness/settings.json"
	ours = "project/.harness/settings.json"
)

// folder is a home folder, with a project in it.
type folder struct {
	t    *testing.T
	path string
}

func newFolder(t *testing.T, files map[string]string) folder {
	path, err := filepath.EvalSymlinks(t.TempDir())
	for name, text := range files {
		name = filepath.Join(path, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder{t, path}
}

func (f folder) try(project string) (*settings.Files, error) {
	p := home.Project{Path: filepath.Join(f.path, project), Home: filepath.Join(f.path, "state")}
	return settings.Load(p, func(name string) string { return map[string]string{"HOME": f.path}[name] })
}

func (f folder) load(project string) *settings.Files {
	f.t.Helper()
	files, err := f.try(project)
	if err != nil {
		f.t.Fatal(err)
	}
	return files
}

func TestAMistakeNamesItsFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"model\": \"a\",\n}":                          `:2: this is not JSON`,
		"\uFEFF{\r\n\r\n\"brain\": \"a\"}":                 `:3: there is no setting "brain"`,
		"{\n\"max_steps\": \"9\"}":                         `:2: /max_steps must be a whole number`,
		"{\"fork\": \"copy\",\n\"fork\": \"copy\"}":        `:2: "fork" is given twice`,
		"{\n\n\"approve\": \"yes\"}":                       `:3: approve takes auto, ask or all`,
		"{\n\"max_time\": \"soon\"}":                       `:2: max_time: give a length of time`,
		"[]":                                               `:1: the file must be an object`,
		"{\"hooks\": {\n\"Stopp\": []}}":                   `:2: harness has no hook "Stopp"`,
		"{\"hooks\": {\"Stop\": [\n{\"hooks\": [\n{}]}]}}": `:3: a hook needs a command`,
		"{\"hooks\": {\"PreToolUse\": [{\n\"matcher\": \"(\", \"hooks\": []}]}}": `:2: the matcher is not`,
		"{\"mcpServers\": {\n\"a/b\": {}}}":                                      `:2: the MCP server "a/b" needs either`,
		"{\"mcpServers\": {\n\"a\": {\"command\": \"x\", \"sandbox\": false}}}":  `:2: the MCP server "a" is a project's`,
		strings.Repeat(" ", settings.MaxFileBytes+1):                             ` has more than`,
	} {
		_, err := newFolder(t, map[string]string{ours: text}).try("project")
		if !errors.Is(err, settings.ErrInvalid) || !strings.Contains(err.Error(), ours+want) {
			t.Errorf("%.80q gave %v, want %s", text, err, want)
		}
	}
}

func TestOtherProgramsFilesNeverKeepARunFromStarting(t *testing.T) {
	f := newFolder(t, map[string]string{"project/.claude/settings.json": `{"permissions": {}, "hooks": {"Notification": [],
		"Stop": [{"hooks": [{"type": "prompt", "prompt": "?"}, {"type": "command", "command": "x"}]}]}}`})
	if err := errors.Join(syscall.Mkfifo(filepath.Join(f.path, "project/.mcp.json"), 0o600), f.load("project").Trust()); err != nil {
		t.Fatal(err)
	}
	files := f.load("project")
	if remarks := files.Remarks(settings.Settings{}); len(remarks) != 3 || len(files.Under(settings.Settings{}).Hooks) != 1 {
		t.Errorf("got %q and %+v", remarks, files.Under(settings.Settings{}))
	}
}

func TestFlagsBeatTheProjectWhichBeatsTheUser(t *testing.T) {
	f := newFolder(t, map[string]string{
		user:             "\uFEFF{\r\n" + `"model": "openai/a", "max_steps": 1, "max_tokens": 1, "max_time": "2", "approve": "ask", "no_network": true}`,
		ours:             `{"model": "script/s.json", "max_steps": 2, "max_tokens": 2, "approve": "auto", "no_network": false, "env": ["KEY"], "readable": ["~"]}`,
		"project/s.json": "{}",
	})
	flags := settings.Settings{MaxTokens: 3}
	want := settings.Settings{Model: "openai/a", MaxSteps: 1, MaxTokens: 3, MaxTime: new(core.Millis(2000)), Approve: "ask", Access: settings.Access{NoNetwork: new(true)}}
	if diff := cmp.Diff(want, f.load("project").Under(flags)); diff != "" {
		t.Errorf("untrusted: %s", diff)
	}
	if err := f.load("project").Trust(); err != nil {
		t.Fatal(err)
	}
	want.Model, want.Approve, want.MaxSteps = "script/"+filepath.Join(f.path, "project/s.json"), "auto", 2
	want.Access = settings.Access{NoNetwork: new(false), Env: []string{"KEY"}, Readable: []string{f.path}}
	if diff := cmp.Diff(want, f.load("project").Under(flags)); diff != "" {
		t.Errorf("trusted: %s", diff)
	}
}

func TestTrustEndsWhenAPathLeadsElsewhere(t *testing.T) {
	f := newFolder(t, map[string]string{ours: `{"writable": ["cache"]}`, "project/cache": ""})
	cache := filepath.Join(f.path, "project/cache")
	if err := errors.Join(f.load("project").Trust(), os.Remove(cache), os.Symlink(f.path, cache)); err != nil {
		t.Fatal(err)
	}
	if f.load("project").Trusted {
		t.Error("the link is trusted")
	}
}

func TestTheUsersFileNeedsTrustInsideTheProject(t *testing.T) {
	f := newFolder(t, map[string]string{user: `{"approve": "all"}`})
	if inside, beside := f.load(".").Under(settings.Settings{}), f.load("project").Under(settings.Settings{}); inside.Approve != "" || beside.Approve != "all" {
		t.Errorf("inside the project it gives %q, and beside it %q", inside.Approve, beside.Approve)
	}
}

func TestSecretsAreNotStoredAndOnlyTheSameServerGivesThemBack(t *testing.T) {
	given := settings.Settings{Servers: []settings.Server{{
		Name: "a", URL: "https://me:" + secret + "@host/mcp?key=" + secret,
		Headers: map[string]string{"A": secret, "B": "Bearer ${B}", "C": "${C:-" + secret + "}", "D": secret + "${D}"},
	}}}
	text, err := given.Encode()
	if err != nil || strings.Contains(text, secret) || !strings.Contains(text, "Bearer ${B}") {
		t.Fatalf("stored %s, %v", text, err)
	}
	stored, err := settings.Decode(text)
	if diff := cmp.Diff(given, stored.With(given)); err != nil || diff != "" {
		t.Error(err, diff)
	}
	given.Servers[0].URL = "https://elsewhere/mcp?key=" + secret
	if diff := cmp.Diff(stored, stored.With(given)); diff != "" {
		t.Error(diff)
	}
}
