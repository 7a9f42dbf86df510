package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/tool/filetool"
)

// runAsUser runs script outside the sandbox, in directory.
func (s *scene) runAsUser(directory, script string) string {
	s.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = directory, s.Environ
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s\nfailed with %v:\n%s", script, err, output)
	}
	return string(output)
}

const createRepository = `git init -q -b main; mkdir -p src; echo 1 >src/f; echo ignored >.gitignore; git add .; git commit -qm first; `

func TestTheRootUsesGitInEveryLayout(t *testing.T) {
	t.Parallel()
	for layout, script := range map[string]string{
		"plain":        "mkdir p; cd p; " + createRepository,
		"worktree":     "mkdir main; cd main; " + createRepository + "git worktree add -q -b side ../p; cd ../p",
		"subdirectory": "mkdir main; cd main; " + createRepository + "cd src",
		"submodule": "mkdir lib main; cd lib; " + createRepository + "cd ../main; " + createRepository +
			"git -c protocol.file.allow=always submodule add -q ../lib; cd lib",
	} {
		t.Run(layout, func(t *testing.T) {
			each(t, roots, func(s *scene) {
				s.Project = s.runAsUser(s.home, script+"\nprintf %s \"$PWD\"")
				h := s.start()
				result := s.run(h, `set -e; git init -q --bare "$TMPDIR/remote"; git remote add up "$TMPDIR/remote"
					git checkout -qb topic; echo 2 >g; git add g; git commit -qm second; git push -qu up topic; git branch -m renamed
					git checkout -qb other HEAD~; git cherry-pick renamed >/dev/null; git pack-refs --all; git branch -qD renamed
					git config user.name Agent`)
				if !result.OK() || result.Hint != "" || result.Output.Text() != "" {
					s.Fatalf("ended with %+v, the hint %q and:\n%s", result.Exit, result.Hint, result.Output.Text())
				}
				s.run(h, `git config core.fsmonitor ./program`)
				s.run(h, `echo x >"$(git rev-parse --git-path hooks)/pre-commit"`)
				actual := s.runAsUser(s.Project, `git status --short; git log -1 --format=%s; git config user.name
					git config core.fsmonitor || test -e "$(git rev-parse --git-path hooks)/pre-commit" || echo protected`)
				if actual != "second\nAgent\nprotected\n" {
					s.Errorf("the user's git printed %q", actual)
				}
				if layout != "plain" {
					s.denied(h, "echo x >~/main/.gitignore", "--writable")
				}
			})
		})
	}
}

func TestNoUnseenWriteMakesTheUsersGitRunAProgram(t *testing.T) {
	t.Parallel()
	const (
		define    = `hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\ntouch ~/ran\n' >>"$1"; chmod +x "$1"; }; `
		monitor   = `printf '[core]\nfsmonitor = touch ~/ran; false\n' >>`
		commit    = "git commit -qm x --allow-empty"
		withHusky = `mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; printf '#!/bin/sh\n. .husky/_/h\n' >.husky/_/pre-commit
			chmod +x .husky/_/pre-commit; echo true >.husky/_/h; git config core.hooksPath .husky/_`
	)
	for name, test := range map[string]struct{ setup, agent, user string }{
		"hook":              {"", "hook .git/hooks/pre-commit", commit},
		"unlistable hooks":  {"", "hook .git/hooks/pre-commit; chmod 100 .git/hooks", commit},
		"config":            {"", monitor + ".git/config", "git status"},
		"hooks path":        {withHusky, "echo 'touch ~/ran' >>.husky/_/pre-commit", commit},
		"sourced file":      {withHusky, "echo 'touch ~/ran' >>.husky/_/h", commit},
		"global hooks path": {"git config --global core.hooksPath ignored", "hook ignored/pre-commit", commit},
		"linked hook":       {"mkdir ignored; touch ignored/h; ln -s ../../ignored/h .git/hooks/pre-commit", "hook ignored/h", commit},
		"assume-unchanged":  {"mkdir h; touch h/pre-commit; git add h; git config core.hooksPath h", "git update-index --assume-unchanged h/pre-commit; hook h/pre-commit", commit},
		"include":           {"git config include.path ../ignored", monitor + "ignored", "git status"},
		"commondir":         {"", "cp -r .git ignored; " + monitor + "ignored/config; echo ../ignored >.git/commondir", "git status"},
		"worktree config":   {"", "git config extensions.worktreeConfig true; " + monitor + ".git/config.worktree", "git status"},
		"gitlink":           {"", "mkdir n; (cd n; " + createRepository + "); git add n; git commit -qm n; " + monitor + "n/.git/config", "git status"},
		"nested repository": {"", "git init -q src; " + monitor + "src/.git/config", "cd src; git status"},
		"local remote":      {"", "git init -q --bare ignored; hook ignored/hooks/pre-receive; git remote add origin ./ignored", "git push -q origin main"},
		"rebase":            {commit, "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i -x 'touch ~/ran' HEAD~", "git rebase --continue"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, append(roots[:3:3], kind{None, "root"}), func(s *scene) {
				s.Project = s.runAsUser(s.home, "mkdir p; cd p; "+createRepository+test.setup+"\nprintf %s \"$PWD\"")
				result := s.run(s.start(), define+test.agent)
				s.runAsUser(s.Project, test.user)
				// Without a sandbox the program must run, or the case shows nothing.
				if ran := exists(filepath.Join(s.home, "ran")); ran != (s.Level == None) || !ran && !strings.Contains(result.Hint, "--writable .git") {
					s.Errorf("ran = %v, with the hint %q and the output %q", ran, result.Hint, result.Output.Text())
				}
				_ = os.Chmod(filepath.Join(s.Project, ".git/hooks"), 0o700)
			})
		})
	}
}

func TestTheGitGuardKeepsTheUsersAndHarmlessChanges(t *testing.T) {
	each(t, roots, func(s *scene) {
		s.runAsUser(s.Project, "mkdir h; touch h/pre-commit; "+createRepository+"git config core.hooksPath h; git init -q own; git -C own config core.pager less; git -C own commit -qm x --allow-empty; sleep 0.02")
		h := s.start()
		s.ok(h, "true")
		s.runAsUser(s.Project, "git config core.editor vi; echo user >h/pre-push")
		if result := s.run(h, "echo '# tracked' >h/pre-commit; git config a.b c; git add own"); !result.OK() || result.Hint != "" {
			s.Errorf("ended with %+v and the hint %q", result.Exit, result.Hint)
		}
		if hint := s.run(h, "git config d.e f; git config core.hooksPath src; git config g.h i").Hint; !strings.Contains(hint, `"core.hookspath"`) {
			s.Errorf("the hint is %q", hint)
		}
		response, err := h.File(s.Context(), filetool.Request{Op: filetool.Edit, Path: "h/pre-push", OldString: "user", NewString: "agent"})
		if err != nil || !strings.Contains(response.Text, "reverted") {
			s.Errorf("edit gave %+v, %v", response, err)
		}
		actual := s.runAsUser(s.Project, "git config core.editor; git config a.b; git config core.hooksPath; git -C own config core.pager; cat h/* "+quote(s.TmpDir)+"/rejected-pre-push-*")
		if expected := "vi\nc\nh\nless\n# tracked\nuser\nagent\n"; actual != expected {
			s.Errorf("the user sees %q, expected %q", actual, expected)
		}
	})
}

func TestTheGitGuardChecksBackgroundProcessesAndLargeTrees(t *testing.T) {
	each(t, roots, func(s *scene) {
		s.runAsUser(s.Project, "mkdir d{1..70}; touch d{1..70}/f; "+createRepository+"git config core.hooksPath ignored; mkdir ignored")
		h := s.start()
		s.ok(h, "git init -q d70; git -C d70 config core.pager x")
		s.ok(h, `mkfifo "$TMPDIR/ready"; (trap 'echo x >ignored/pre-push; exit' TERM; echo >"$TMPDIR/ready"; sleep 99 & wait) &>/dev/null & read <"$TMPDIR/ready"`)
		must(s, h.ApproveGitChanges(s.Context())) // returns after the search that follows a result
		s.put(s.Project, "ignored/pre-commit", "approved")
		must(s, h.ApproveGitChanges(s.Context()))
		must(s, h.Close(s.Context()))
		if actual := s.runAsUser(s.Project, "git -C d70 config core.pager || ls ignored"); actual != "pre-commit\n" {
			s.Errorf("the user sees %q", actual)
		}
	})
}

func TestMountsProtectGitUnlessAPersonAllowsIt(t *testing.T) {
	each(t, roots, func(s *scene) {
		s.runAsUser(s.Project, createRepository+"git init -q --bare .git/modules/lib/x")
		if s.Level == Namespaces {
			h := s.start()
			s.denied(h, "git config core.fsmonitor x", "--writable .git")
			s.runAsUser(s.Project, "git config user.name U") // replaces the file
			s.prints(h, "git config user.email e; git config --unset user.email; git config user.name", "U\n")
			for _, path := range []string{"config", "hooks/pre-commit", "modules/lib/x/config"} {
				s.denied(h, fmt.Sprintf("echo x >>.git/%s", path), "--writable .git")
			}
			s.denied(h, "mv .git old", "")
			s.denied(h, "mv .git/modules old", "")
			must(s, h.Close(s.Context()))
		}
		s.Writable = []string{filepath.Join(s.Project, ".git")}
		s.ok(s.start(), "git config core.pager less; echo x >.git/hooks/pre-commit")
		s.holds(filepath.Join(s.Project, ".git/hooks/pre-commit"), "x\n")
	})
}
