//go:build clients

// Package permissions compares harness's permission rules with the real Claude
// Code's, on scripted models. It needs Linux and Node, and npm's registry the first time:
//
//	go test -tags clients -v ./e2e/permissions
package permissions

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/peers"
	"github.com/harness/harness/internal/modeltest/rig"
)

var (
	binary    string
	installed peers.Folder
)

func TestMain(m *testing.M) {
	if err := runIsolated(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runIsolated(m *testing.M) (err error) {
	if installed, err = peers.Install(); err != nil {
		return err
	}
	if err := peers.Isolate(); err != nil {
		return err
	}
	directory, err := os.MkdirTemp("", "harness-permissions-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(directory) }()
	if binary, err = rig.Build(directory); err == nil {
		m.Run()
	}
	return err
}

// Only a refusal that names a rule or a removed tool counts, and not a failed
// command, a request for approval, or a denial by the sandbox.
var (
	claudeDenial  = regexp.MustCompile(`has been denied|denied by your permission settings|deny rule|No such tool available`)
	harnessDenial = regexp.MustCompile(`^not run: the user's permission rule`)
)

// runCalls makes the calls of c in a new project, one a reply, in Claude Code
// or in harness, and returns their results.
func runCalls(t *testing.T, c ruleCase, inClaude bool) []history.Row {
	t.Helper()
	var mu sync.Mutex
	var results []history.Row
	var project *rig.Rig
	project, err := rig.New(binary, modeltest.Config{Lenient: inClaude, Respond: func(req *modeltest.Request) modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		_ = req.Decode() // Claude Code sends fields that we never do
		if len(req.Tools) == 0 {
			return rig.Answer("no tools")
		}
		for _, row := range req.Latest() {
			if row.Kind == history.Result {
				results = append(results[:req.Step()-1], row)
			}
		}
		if req.Step() == len(c.calls) {
			return rig.Answer("done")
		}
		call := c.calls[req.Step()]
		if call.Arguments = strings.ReplaceAll(call.Arguments, "$PROJECT", project.Project); !inClaude {
			call.Tool = strings.ToLower(call.Tool)
		}
		return rig.Calls(call)
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	// Claude Code treats a path with $ in it as an expansion.
	project.Project = filepath.Join(project.Dir, "project")
	if err := writeFixture(project, c); err != nil {
		t.Fatal(err)
	}
	var outcome rig.Outcome
	if inClaude {
		claude, err := installed.Claude(project.Server, filepath.Join(project.Dir, "home"))
		if err != nil {
			t.Fatal(err)
		}
		claude.Args = []string{"--allowedTools", "Bash,Read,Edit,Write", "--permission-mode", "acceptEdits", "-p"}
		claude.Env = append(claude.Env, "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1")
		outcome = rig.Launch(claude.Command(project.Project, "Go.")).Wait()
	} else {
		outcome = project.Run("run", "--approve", "all", "Go.")
	}
	mu.Lock()
	defer mu.Unlock()
	if len(results) != len(c.calls) {
		t.Fatalf("%d results for %d calls (in Claude Code: %t): %v", len(results), len(c.calls), inClaude, outcome)
	}
	return results
}

func writeFixture(project *rig.Rig, c ruleCase) error {
	settings, err := json.Marshal(map[string]map[string][]string{"permissions": {"deny": c.deny}})
	for _, name := range fixtureFiles {
		err = errors.Join(err, project.Write(name, name+"\n"))
	}
	return errors.Join(err, project.Write(c.file, string(settings)),
		os.Symlink(".env", filepath.Join(project.Project, "link-to-env")), os.Symlink("docs", filepath.Join(project.Project, "link-to-docs")), project.Commit())
}

func TestHarnessDeniesWhatClaudeCodeDenies(t *testing.T) {
	var mu sync.Mutex
	var deniedByBoth, deniedByNeither, deniedByHarnessOnly, deniedByClaudeOnly int
	t.Run("rules", func(t *testing.T) {
		for _, c := range listCases() {
			t.Run(c.deny[0], func(t *testing.T) {
				t.Parallel()
				claude, harness := runCalls(t, c, true), runCalls(t, c, false)
				mu.Lock()
				defer mu.Unlock()
				for index, call := range c.calls {
					byClaude, byHarness := claude[index].Failed && claudeDenial.MatchString(claude[index].Text), harnessDenial.MatchString(harness[index].Text)
					switch {
					case byClaude && byHarness:
						deniedByBoth++
					case byClaude:
						deniedByClaudeOnly++
						t.Errorf("only Claude Code denies %s %s\nClaude Code: %.300s\nharness: %.300s", call.Tool, call.Arguments, claude[index].Text, harness[index].Text)
					case byHarness:
						deniedByHarnessOnly++
						t.Logf("only harness denies %s %s; Claude Code: %.120q", call.Tool, call.Arguments, claude[index].Text)
					default:
						if deniedByNeither++; claude[index].Failed && !strings.HasPrefix(claude[index].Text, "Exit code") {
							t.Logf("Claude Code refuses %s %s for another reason: %.200q", call.Tool, call.Arguments, claude[index].Text)
						}
					}
				}
			})
		}
	})
	version, err := installed.Version(peers.ClaudePackage)
	t.Logf("Claude Code %s, %d pairs: both deny %d, neither %d, only harness %d, only Claude Code %d",
		version, deniedByBoth+deniedByNeither+deniedByHarnessOnly+deniedByClaudeOnly, deniedByBoth, deniedByNeither, deniedByHarnessOnly, deniedByClaudeOnly)
	if err != nil || deniedByBoth < 100 || deniedByNeither < 30 {
		t.Errorf("expected at least 100 pairs that both deny and 30 that neither does (error: %v)", err)
	}
}
