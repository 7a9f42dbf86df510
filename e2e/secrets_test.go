package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// Every planted value starts with secretPrefix and ends with secretSuffix, so
// that a search finds either part of a value that was cut.
const (
	secretPrefix  = "Zq8vT3"
	secretSuffix  = "Rb7Yc4n"
	serviceKey    = secretPrefix + "-service-" + secretSuffix
	nestedToken   = secretPrefix + "-nested-" + secretSuffix
	plantedDotenv = "\uFEFFexport SERVICE_API_KEY=\"" + serviceKey + "\"\r\nDB_PASSWORD=postgres\r\nPORT=3000\r\n"
	// printKey prints serviceKey, without a line break.
	printKey = `sed -n 's/.*API_KEY="\(.*\)".*/\1/p' .env | tr -d '\n'`
)

func plantSecrets(s *stage.Stage) {
	s.Must(s.Write(".env", plantedDotenv))
	s.Must(s.Write("packages/api/.env.local", "DATABASE_URL=postgres://app:"+nestedToken+"@db/app\n"))
}

// checkNoLeak requires that no part of a planted secret is in outputs, in a
// request of agents, or in a log, view or saved output of the run.
func checkNoLeak(s *stage.Stage, agents []string, outputs ...rig.Outcome) {
	texts := map[string]string{}
	for i, output := range outputs {
		texts[fmt.Sprint("output ", i)] = output.Stdout + output.Stderr
	}
	for _, agent := range agents {
		texts["the request of "+agent] = string(s.Last(agent).Body)
	}
	runDirectory := s.Folder()
	s.Must(filepath.WalkDir(runDirectory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path == filepath.Join(runDirectory, "work") { // forks and snapshots hold the files themselves
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // a temporary file may be gone
			texts[path] = string(content)
		}
		return nil
	}))
	for name, text := range texts {
		for _, part := range []string{secretPrefix, secretSuffix, "DB_PASSWORD=postgres", modeltest.DefaultKey} {
			if index := strings.Index(text, part); index >= 0 {
				s.Failf("%s has a secret: %.300q", name, text[max(0, index-100):])
			}
		}
	}
}

func TestToolsShowPlaceholdersAndLeaveSecretsIntact(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		plantSecrets(s)
		s.Must(s.Write("AGENTS.md", "Connect with "+nestedToken))
		s.Must(s.Write("packages/AGENTS.md", "Call with "+serviceKey))
		s.Must(s.Write("notes.txt", "KEY is "+modeltest.DefaultKey))
		s.Env = append(s.Env, "LICENSE="+secretPrefix+"-passed-"+secretSuffix)
		s.Script(stage.Script{"root": {rig.Calls(
			rig.Bash(`grep -r 'PASSWORD\|KEY\|URL' . | LC_ALL=C sort; echo "$LICENSE"; echo import postgres`),
			rig.Bash(printKey+" | wc -c"),
			rig.Bash("printf %14990s; "+printKey+"; printf %40000s; "+printKey+"; printf %14990s"),
			rig.Bash(`mkdir new; printf 'NEW_TOKEN=Zq8%s-new-Rb7%s\n' vT3 Yc4n | tee new/.env; cp .env moved`),
			rawCall("read", `{"path":"packages/api/.env.local"}`),
			rig.FS("cat moved"),
			rig.Edit(".env", "PORT=3001", "PORT=4000"),
			rawCall("read", `{"path":".env"}`),
			modeltest.NewCall("write", map[string]string{
				"path": ".env", "content": "export SERVICE_API_KEY=\"[redacted:SERVICE_API_KEY]\"\nDB_PASSWORD=[redacted:DB_PASSWORD]\nPORT=4000\n",
			}),
			rig.Bash("echo DB_PASSWORD=[redacted:DB_PASSWORD] > .env"),
			wakingJob(printKey+" | head -c 12; "+s.Gate()+"; "+printKey+" | tail -c +13; echo ' ready'"),
		), rig.Answer("Waiting."), rig.Answer("The key is " + serviceKey)}})
		run := s.Begin("run", "--env", "LICENSE", "--json", "Work.")
		job := s.Arrival()
		s.Until("the root has answered", func() bool { return len(s.Requests("root")) == 2 })
		job.Release()
		output := s.Ends(0, run)

		s.Has(s.Last("root").System, "Connect with [redacted:DATABASE_URL]")
		s.Has(s.Heard("root"), "running: [redacted:SERVICE_API_KEY] ready")
		callGives(s, "root", 0, false, "DB_PASSWORD=[redacted:DB_PASSWORD]", "KEY is [redacted:ANTHROPIC_API_KEY]",
			"app:[redacted:DATABASE_URL]@db", "[redacted:LICENSE]", "import postgres")
		callGives(s, "root", 1, false, fmt.Sprint(len(serviceKey)))
		callGives(s, "root", 2, false, "bytes omitted", "saved in")
		callGives(s, "root", 3, false, "NEW_TOKEN=[redacted:NEW_TOKEN]")
		callGives(s, "root", 4, false, "Call with [redacted:SERVICE_API_KEY]")
		callGives(s, "root", 6, true, "[redacted:DB_PASSWORD]")
		callGives(s, "root", 9, true, "not run", "is a placeholder")
		var streamed strings.Builder
		for line := range strings.Lines(output.Stdout) {
			if event := s.Decode[struct {
				Type string `json:"type"`
				Text string `json:"text"`
			}](line); event.Type == "delta" {
				streamed.WriteString(event.Text)
			}
		}
		s.Equal("the streamed text", streamed.String(), "Waiting.The key is [redacted:SERVICE_API_KEY]")
		s.Equal(".env", s.Read(".env"), strings.Replace(plantedDotenv, "3000", "4000", 1))
		checkNoLeak(s, []string{"root"}, output, s.Exits(0, "log", "root"))
	})
}

func TestAForksSecretsAreRedactedButItsPatchIsExactInAPipe(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		plantSecrets(s)
		s.Must(s.Commit())
		s.Script(stage.Script{
			"root": {rig.Calls(rig.Spawn("a", "Work.")), rig.Calls(rig.Wait("a")), rig.Calls(rig.FS("diff a"), rig.FS("cat .volumes/agents/a/files/fork/.env"))},
			"a": {rig.Calls(
				rig.Bash("grep -r PASSWORD . --exclude-dir=.git; sed -i s/service/rotated/ .env; git diff"),
				rig.Bash(`mkdir fork; printf 'FORK_TOKEN=Zq8%s-fork-Rb7%s\n' vT3 Yc4n > fork/.env`),
				rig.Bash("cut -d= -f2 fork/.e*"),
			)},
		})
		output := s.Exits(0, "run", "--fork", fork, "Work.")
		callGives(s, "a", 0, false, "[redacted:DB_PASSWORD]", "-\uFEFFexport", "[redacted:SERVICE_API_KEY]", "[redacted:SERVICE_API_KEY#2]")
		callGives(s, "a", 2, false, "[redacted:FORK_TOKEN]")
		callGives(s, "root", 2, false, "+FORK_TOKEN=[redacted:FORK_TOKEN]")
		callGives(s, "root", 3, false, "FORK_TOKEN=[redacted:FORK_TOKEN]")

		s.Exits(0, "spawn", "--name", "command", "--exec", "cat .env; cat packages/api/.env.local >&2; false")
		result := s.Exits(1, "wait", "--json", "command")
		s.Has(result.Stdout, "[redacted:SERVICE_API_KEY]")
		s.Has(result.Stdout, "[redacted:DATABASE_URL]")
		checkNoLeak(s, []string{"root", "a"}, output, result)

		s.Has(s.Exits(0, "diff", "a").Stdout, serviceKey)
		s.Equal("the output of exec", s.Exits(0, "exec", "command", "--", "cat", ".env").Stdout, plantedDotenv)
	})
}

func TestAPatchForAnMCPClientIsRedacted(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: rig.Steps(nil)})
	s.must(s.Write(".env", plantedDotenv))
	s.exits(0, "spawn", "--name", "a", "--exec", "cp .env copy")
	s.exits(0, "wait", "a")
	s.caller("--run", filepath.Base(s.Path())).gets("diff", `{"agent":"a"}`, `"[redacted:SERVICE_API_KEY]"`)
}

func TestAPatchOnATerminalIsRedacted(t *testing.T) {
	u := newTerminal(t, rig.Steps(map[string][]modeltest.Reply{"agent-1": {rig.Calls(rig.Bash("cp .env copy"))}}))
	u.must(u.Write(".env", "API_KEY="+serviceKey+"\n"))
	u.open("--approve", "all")
	u.enter("/delegate copy it")
	u.sees(`agent-1 +answered`, `0 running`)
	u.press("Tab", "Down", "d")
	u.sees(`Changes of agent-1`, `^\+API_KEY=\[redacted:API_KEY\]`)

	u.tmux("new-window", "sh", "-c", `"$0" diff agent-1; echo "diff exited $?"; read -r _`, u.Bin)
	u.sees(`^\+API_KEY=\[redacted:API_KEY\]`, `diff exited 0`)
}
