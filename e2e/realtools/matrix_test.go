//go:build realtools && linux

// Package realtools runs real development tools through the built binary, as a
// user who is not root: in the root and in a child, with namespaces and with
// Landlock alone. Each must behave as it does outside the sandbox.
//
//	.ci/run realtools
package realtools

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// target is where a list of cases runs.
type target struct {
	// agent is "root", "child", or "" for outside the sandbox.
	agent         string
	landlockAlone bool
}

func (t target) String() string {
	if t.agent == "" {
		return "outside"
	}
	return map[bool]string{false: "namespaces-", true: "landlock-"}[t.landlockAlone] + t.agent
}

// targets starts outside, which checks the expected outputs and warms the caches.
var targets = []target{{}, {"root", false}, {"child", false}, {"root", true}, {"child", true}}

func TestToolsBehaveAsOutside(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/project.txtar")
	must(t, err)
	for _, target := range targets {
		t.Run(target.String(), func(t *testing.T) {
			m := newMatrixRun(t, target, toolCases)
			for _, file := range archive.Files {
				must(t, m.Write(file.Name, string(file.Data)))
			}
			m.prepare(prepareTools)
			m.runCases()
			if target.agent == "child" {
				m.checkIsolation()
			}
		})
	}
}

func TestGitBehavesAsOutside(t *testing.T) {
	for layout, script := range gitLayouts {
		for _, target := range targets {
			if layout == "subdirectory" && target == (targets[4]) {
				continue // a copy fork holds only the subdirectory, which is no repository
			}
			t.Run(layout+"/"+target.String(), func(t *testing.T) {
				t.Parallel()
				m := newMatrixRun(t, target, gitCases)
				m.prepare(prepareGit + script)
				m.runCases()
			})
		}
	}
}

// matrixRun is one project in which cases run at one target.
type matrixRun struct {
	*rig.Rig
	t      *testing.T
	target target
	cases  []toolCase

	mu sync.Mutex
	// results holds the tool results that the target's agent received.
	results []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wrapScript prints the script's stdout between markers, and its stderr only if it fails.
func wrapScript(script string) string {
	return fmt.Sprintf(`stdout=$(exec 2> >(cat >"$TMPDIR/stderr"); set -eo pipefail
%s
); status=$?; printf '<stdout>%%s</stdout>\n' "$stdout"; [ $status = 0 ] || { sleep 0.2; tail -20 "$TMPDIR/stderr"; exit $status; }`, script)
}

func newMatrixRun(t *testing.T, target target, cases []toolCase) *matrixRun {
	m := &matrixRun{t: t, target: target, cases: cases}
	steps := map[string][]modeltest.Reply{"root": {rig.Calls(rig.Spawn("child", "Run the tools.")), rig.Calls(rig.Wait("child"))}}
	steps[target.agent] = nil
	for _, c := range cases {
		steps[target.agent] = append(steps[target.agent], rig.Calls(rig.Bash(wrapScript(c.script))))
	}
	respond := rig.Steps(steps)
	var err error
	m.Rig, err = rig.New(fixture.harness, modeltest.Config{Respond: func(request *modeltest.Request) modeltest.Reply {
		if request.Agent == target.agent && request.Step() > 0 {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.results = append(m.results, request.Latest()[0].Text)
		}
		return respond(request)
	}})
	must(t, err)
	t.Cleanup(m.Close)
	m.Project = filepath.Join(m.Dir, "project")
	must(t, os.Mkdir(m.Project, 0o755))
	m.Env = append(m.Env, "HOME="+fixture.home, "PATH="+fixture.path, "TMPDIR="+m.Shared, "NODE_MODULES="+fixture.nodeModules,
		"GOTOOLCHAIN=local", "GOPROXY=off", "npm_config_update_notifier=false", "LC_ALL=C.UTF-8", "SHELL=/bin/sh")
	if target.agent == "" {
		m.Env = append(m.Env, "TMUX_TMPDIR="+m.Shared)
	}
	return m
}

// prepare runs script as the user, and makes its last directory the project.
func (m *matrixRun) prepare(script string) {
	must(m.t, m.Unprivileged())
	outcome := m.Shell("set -e\n" + script + "\necho; printf %s \"$PWD\"")
	must(m.t, outcome.Err())
	_, m.Project, _ = strings.CutLast(outcome.Stdout, "\n")
}

func (m *matrixRun) runHarness(args ...string) rig.Outcome {
	command := m.Command(m.Bin, args...)
	if m.target.landlockAlone {
		command = m.Command(fixture.launcher, slices.Concat([]string{withoutNamespacesFlag, m.Bin}, args)...)
	}
	outcome := rig.Launch(command).Wait()
	must(m.t, outcome.Err())
	return outcome
}

func (m *matrixRun) runCases() {
	if m.target.agent == "" {
		for _, c := range m.cases {
			m.results = append(m.results, m.Shell(wrapScript(c.script)).Stdout)
		}
	} else {
		level := map[bool]string{false: "namespaces and Landlock; overlay forks", true: "Landlock alone; copy forks"}[m.target.landlockAlone]
		if stderr := m.runHarness("run", "Run the tools.").Stderr; !strings.Contains(stderr, level) {
			m.t.Fatalf("the sandbox is not %q:\n%s", level, stderr)
		}
	}
	if len(m.results) != len(m.cases) {
		m.t.Fatalf("got %d results for %d cases", len(m.results), len(m.cases))
	}
	for i, c := range m.cases {
		result, expected := strings.TrimSpace(strings.TrimPrefix(m.results[i], "exit status 0")), "<stdout>"+strings.TrimSpace(c.expected)+"</stdout>"
		if c.landlockRemedy != "" && m.target.landlockAlone {
			if _, hint, _ := strings.CutLast(result, "\n"); !strings.HasPrefix(hint, "The sandbox") || !strings.Contains(hint, c.landlockRemedy) {
				m.t.Errorf("%s: the result does not name the sandbox and %s:\n%s", c.name, c.landlockRemedy, result)
			}
		} else if result != expected {
			m.t.Errorf("%s: expected %s, got:\n%s", c.name, expected, result)
		}
	}
}

// checkIsolation requires that the child left the project alone, and that its
// patch holds nothing of the fork's path.
func (m *matrixRun) checkIsolation() {
	if status := m.Shell("git status --short; .venv/bin/example"); status.Stdout != "original [1, 2]\n" {
		m.t.Errorf("the project changed: %v", status)
	}
	patch := m.runHarness("diff", "child").Stdout
	if !strings.Contains(patch, `+SOURCE = "edited"`) || strings.Contains(patch, "absolute-link") || strings.Contains(patch, m.State) {
		m.t.Errorf("the child's patch is:\n%.3000s", patch)
	}
}
