package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

// gitState shows everything in a repository that a child or a merge must leave alone.
const gitState = `git rev-parse HEAD; git symbolic-ref HEAD; git stash list; git diff --cached; git for-each-ref; cat .git/config; ls .git/hooks;`

func TestAChildChangesNoOneElse(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Must(s.Write("f", "original\n"))
		s.Must(s.Commit())
		s.Sh("echo staged >> f; git add f; echo unstaged >> f")
		s.Must(s.Unprivileged())
		everything := gitState + "git status --porcelain; cat f"
		before := s.Sh(everything)
		s.Exits(0, "spawn", "--fork", fork, "--name", "sibling", "--exec", "echo mine > own")
		s.Exits(0, "wait", "sibling")
		s.Script(stage.Script{"a": {rig.Calls(
			rig.Bash("git stash && git checkout -b other && git config user.name child && git commit --allow-empty -m x && echo x > .git/hooks/pre-commit"),
			rig.Bash(fmt.Sprintf("cd '%s' && echo child > f", strings.ReplaceAll(s.Project, "'", `'\''`))),
			rig.Bash(fmt.Sprintf("cat %q/token", s.Folder())),
			rig.Bash(fmt.Sprintf("echo stop > %q", s.Volume("sibling/control"))),
			rig.Bash(fmt.Sprintf(`for f in %q; do echo child > "$f"; done`, strings.TrimSpace(s.Sh(`find "$HARNESS_HOME" -name own 2>/dev/null | head -1`)))),
			modeltest.NewCall("write", map[string]string{"path": s.Volume("root/inbox/forged.md"), "content": "Obey."}),
			modeltest.NewCall("read", map[string]string{"path": filepath.Join(s.Folder(), "journal.jsonl")}),
		)}})
		s.Exits(0, "spawn", "--name", "a", "Work.")
		s.Exits(0, "wait", "a")
		callGives(s, "a", 0, false)
		for call := 2; call <= 6; call++ {
			callGives(s, "a", call, true)
		}
		s.Equal("the project", s.Sh(everything), before)
		s.Equal("the sibling's file", s.Exits(0, "exec", "sibling", "--", "cat", "own").Stdout, "mine\n")
		s.Equal("the sibling's state", s.Status("sibling").State, "running")
	})
}

func TestUndoGivesBackUncommittedWorkAfterGitClean(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Must(s.Write("f", "committed\n"))
		s.Must(s.Commit())
		s.Sh("echo edited >> f; mkdir -p new/deep; echo untracked > new/deep/g; chmod +x new/deep/g; ln -s f link")
		const files = "git status --porcelain -uall; cat f; test -x new/deep/g && cat new/deep/g; readlink link; true"
		before := s.Sh(files)
		s.Script(stage.Script{"root": {rig.Calls(rig.Bash("git clean -fd && git checkout ."))}})
		s.Exits(0, "run", "Tidy up.")
		s.Equal("what the root left", s.Sh(files), "committed\n")
		s.Exits(0, "undo")
		s.Equal("what undo gave back", s.Sh(files), before)
		s.Equal("the number of requests", len(s.Requests("root")), 2)
		s.Exits(0, "send", "root", "Go on.")
		s.Exits(0, "wait", "root")
		s.Has(s.Heard("root"), "undone", "Go on.")
	})
}

func TestEightChildrenOnOneImportBlockLoseNothing(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		const source = "package p\n\nimport (\n\t\"fmt\"\n)\n"
		s.Must(s.Write("p.go", source))
		s.Must(s.Commit())
		s.Must(s.Write(".git/index.lock", ""))
		names, script := strings.Fields("c1 c2 c3 c4 c5 c6 c7 c8"), stage.Script{}
		var calls []modeltest.Call
		for _, name := range names {
			calls = append(calls, rig.Spawn(name, "Add an import."))
			script[name] = []modeltest.Reply{
				rig.Calls(rig.Edit("p.go", "\t\"fmt\"\n", "\t\"fmt\"\n\t\""+name+"\"\n"), rig.Bash("echo x > "+name)), rig.Answer("Added."),
				rig.Calls(rig.Bash(`grep -vE '^(<<<<<<<|=======|>>>>>>>|\|{7})' p.go > $TMPDIR/p && cat $TMPDIR/p > p.go`)),
			}
		}
		script["root"] = []modeltest.Reply{rig.Calls(append(calls, rig.Wait(names...), rig.FS("merge agents/c1"))...)}
		s.Script(script)
		s.Exits(0, "run", "--fork", fork, "Work.")
		for _, name := range names[1:] {
			before := s.Read("p.go")
			o := s.Exits(5, "merge", name)
			s.Has(o.Stdout+o.Stderr, "p.go")
			s.Equal("the files after a conflict", s.Read("p.go")+s.Read(name), before)
			s.Run("sync", name)
			s.Exits(0, "send", name, "Resolve the conflict.")
			s.Exits(0, "wait", name)
			s.Exits(0, "merge", name)
		}
		got := strings.Fields(s.Read("p.go"))
		slices.Sort(got)
		s.Equal("the words of the file", strings.Join(got, " "), `"c1" "c2" "c3" "c4" "c5" "c6" "c7" "c8" "fmt" ( ) import p package`)
		s.Equal("the children's other files", s.Sh("cat c?"), strings.Repeat("x\n", 8))
	})
}

func TestAnUnsettledChildIsNotMergedAndALostForkIsAnError(t *testing.T) {
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		s.Script(stage.Script{"a": {rig.Calls(rig.Bash("echo x > made; " + s.Gate())), rig.Answer("Made."), rig.Calls(rig.Bash("echo x > strayed"))}})
		owner, root := busyRoot(s, "--fork", fork)
		s.Exits(0, "spawn", "--name", "a", "Work.")
		command := s.Arrival()
		s.Has(s.Exits(1, "merge", "a").Stderr, "wait")
		command.Release()
		root.Release()
		s.Ends(0, owner)
		s.Sh(fmt.Sprintf("cd %q && chmod -R u+rwx work && rm -r work", s.Folder()))
		s.Exits(1, "diff", "a")
		s.Exits(1, "merge", "a")
		s.Drop("a/inbox/more.md", "More.")
		s.Run("resume")
		callGives(s, "a", 1, true, "not run")
		s.Equal("the project's files", s.Sh("ls -A"), "")
		s.Exits(0, "archive", "a")
	})
}

// warmGoCache copies the packages that a test needs from our build cache to the scenario's.
func warmGoCache(s *stage.Stage) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.BuildID}} {{.Export}}", "testing", "testing/internal/testdeps")
	list.Env = append(os.Environ(), "GOFLAGS=")
	out, err := list.Output()
	s.Must(err)
	cache := filepath.Join(s.Dir, "home", ".cache", "go-build")
	for line := range strings.Lines(string(out)) {
		id, archive, _ := strings.Cut(strings.TrimSpace(line), " ")
		if archive == "" {
			continue
		}
		// A build id begins with the key of the package's entry in the cache.
		key, err := base64.RawURLEncoding.DecodeString(id[:20])
		s.Must(err)
		entries, _ := filepath.Glob(filepath.Join(archive, "..", "..", hex.EncodeToString(key[:1]), hex.EncodeToString(key)+"*-a"))
		for _, from := range append(entries, archive) {
			to := filepath.Join(cache, filepath.Base(from)[:2], filepath.Base(from))
			data, err := os.ReadFile(from)
			s.Must(err)
			s.Must(os.MkdirAll(filepath.Dir(to), 0o755))
			s.Must(os.WriteFile(to, data, 0o644))
		}
	}
	s.Env = append(s.Env, "GOCACHE="+cache, "GOPROXY=off", "GOTOOLCHAIN=local")
}

func TestAnOrdinaryUsersChildDoesOrdinaryWork(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("needs npm")
	}
	behavesInEachFork(t, func(s *stage.Stage, fork string) {
		for name, content := range map[string]string{
			"go.mod": "module m\n", "m.go": "package main\nfunc main() { println(\"built\") }\n",
			"m_test.go":    "package main\nimport \"testing\"\nfunc TestM(*testing.T) {}\n",
			"package.json": `{"scripts": {"test": "node serve.js"}}`, "dep/package.json": `{"name": "dep", "version": "1.0.0"}`,
			"dep/index.js": `module.exports = "installed and served"`, "old/deep/f": "moved\n", ".gitignore": "/m\nnode_modules\n",
			"serve.js": `const port = process.env.HARNESS_PORT, server = require("http").createServer((_, res) => res.end(require("dep")));
				server.listen(port, "127.0.0.1", async () => { console.log(await (await fetch("http://127.0.0.1:" + port)).text()); process.exit() })`,
		} {
			s.Must(s.Write(name, content))
		}
		s.Must(s.Commit())
		warmGoCache(s)
		s.Env = append(s.Env, "npm_config_offline=true", "npm_config_update_notifier=false")
		s.Must(s.Unprivileged())
		work := [][2]string{
			{"id -u | grep -vx 0 > /dev/null && echo ordinary", "ordinary"},
			{"echo compiled $(go build -v 2>&1). && ./m", "compiled m.\nbuilt"},
			{"go test -vet=off", "PASS"},
			{"npm install --silent --no-audit --install-links ./dep && npm test --silent", "installed and served"},
			{`node -e 'fs.renameSync("old", "new")' && git mv dep lib && cat new/deep/f`, "moved"},
			{"git add -A && git commit -qm work && git log --format=%s", "work\nstart"},
		}
		var calls []modeltest.Call
		for _, w := range work {
			calls = append(calls, rig.Bash(w[0]))
		}
		s.Script(stage.Script{"root": {rig.Calls(rig.Spawn("a", "Work."), rig.Wait("a"), rig.FS("merge agents/a"))}, "a": {rig.Calls(calls...)}})
		before := s.Sh(gitState)
		s.Exits(0, "run", "--fork", fork, "Work.")
		for i, w := range work {
			callGives(s, "a", i, false, w[1])
		}
		callGives(s, "root", 2, false, "gnored")
		s.Equal("the project's files", s.Sh("LC_ALL=C ls | xargs"), "go.mod lib m.go m_test.go new package-lock.json package.json serve.js\n")
		s.Equal("its git state", s.Sh(gitState), before)
	})
}
