package peers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/modeltest"
)

// Launch says how to run a peer once, without a terminal.
type Launch struct {
	Path string
	Args []string // the prompt goes after these
	Env  []string // all of it: a scratch HOME, a made-up key, no telemetry, no updates
}

// Command prepares the peer to work on a prompt in dir. More flags may follow the prompt.
func (l Launch) Command(dir, prompt string, flags ...string) *exec.Cmd {
	cmd := exec.Command(l.Path, slices.Concat(l.Args, []string{prompt}, flags)...)
	cmd.Dir, cmd.Env = dir, l.Env
	return cmd
}

// children is how many children a peer may have at work together.
const children = 64

func environment(home string, more ...string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, more...)
}

func put(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// Claude runs Claude Code on the Messages API of a lenient server. It may use
// Bash {command}, Agent {description, prompt, subagent_type, run_in_background,
// isolation} and the tools of an MCP server named harness. It also makes
// requests that offer no tools, which any text answers. Transcripts go under
// .claude/projects in home.
func (f Folder) Claude(server *modeltest.Server, home string) (Launch, error) {
	return Launch{
		Path: f.Bin("claude"),
		Args: []string{"--allowedTools", "Bash,Agent,mcp__harness", "--permission-mode", "acceptEdits", "-p"},
		Env: environment(home,
			"ANTHROPIC_BASE_URL="+server.URL, "ANTHROPIC_API_KEY="+server.Getenv("ANTHROPIC_API_KEY"),
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1",
			fmt.Sprint("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS=", children)),
	}, os.MkdirAll(home, 0o755)
}

const codexConfig = `model = %q
model_provider = "scripted"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
agents.max_threads = %d
features.plugins = false
features.apps = false
features.daemon_auto_start = false

[model_providers.scripted]
name = "scripted"
base_url = %q
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`

// Codex runs Codex's native binary, not its npm launcher, in its own sandbox,
// on the Responses API of a lenient server. The folder must be a git
// repository. Its tools are exec_command {cmd} and, in namespace
// multi_agent_v1, spawn_agent {message} and wait_agent {targets, timeout_ms}.
// Transcripts go under .codex/sessions in home.
func (f Folder) Codex(server *modeltest.Server, home string) (Launch, error) {
	found, err := fs.Glob(os.DirFS(string(f)), "node_modules/@openai/codex-*/vendor/*/bin/codex")
	if err != nil || len(found) != 1 {
		return Launch{}, errors.Join(err, fmt.Errorf("%s holds %d native binaries of Codex, and should hold one", f, len(found)))
	}
	config := fmt.Sprintf(codexConfig, modeltest.DefaultModel, children, server.URL+"/v1")
	return Launch{
		Path: filepath.Join(string(f), found[0]),
		Args: []string{"exec", "--json", "-s", "workspace-write"},
		Env:  environment(home, "OPENAI_API_KEY="+server.Getenv("OPENAI_API_KEY")),
	}, put(filepath.Join(home, ".codex", "config.toml"), config)
}

const piModels = `{"providers":{"scripted":{"baseUrl":%q,"api":"openai-completions","apiKey":%q,"models":[{"id":%q}]}}}`

// piSettings has a compaction keep nothing but its summary, as the others' do.
const piSettings = `{"compaction":{"keepRecentTokens":1}}`

// Pi runs pi on the Chat Completions API of a lenient server. Its tool is
// bash {command}. Transcripts go under .pi/agent/sessions in home.
func (f Folder) Pi(server *modeltest.Server, home string) (Launch, error) {
	dir := filepath.Join(home, ".pi", "agent")
	models := fmt.Sprintf(piModels, server.URL+"/v1", server.Getenv("OPENAI_API_KEY"), modeltest.DefaultModel)
	return Launch{
		Path: f.Bin("pi"),
		Args: []string{"--provider", "scripted", "--model", modeltest.DefaultModel, "-p"},
		Env:  environment(home, "PI_OFFLINE=1", "PI_TELEMETRY=0"),
	}, errors.Join(put(filepath.Join(dir, "models.json"), models), put(filepath.Join(dir, "settings.json"), piSettings))
}
