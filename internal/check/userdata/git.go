package userdata

import (
	"fmt"

	"github.com/harness/harness/internal/modeltest/rig"
)

const commitScript = "git add -A -- . ':!" + sparseFile + "*' && git commit -q --allow-empty -m work"

// gitScripts has the script of each verb that runGit executes.
var gitScripts = map[string]string{
	"commit":            commitScript,
	"rebase":            commitScript + " && { git rebase -q --force-rebase HEAD~1 || git rebase --abort || true; }",
	"repack":            "git gc -q --prune=now",
	"clean":             "git clean -q -f -d -x",
	"delete-branch":     "git update-ref -d refs/heads/topic",
	"delete-repository": "rm -rf .git",
}

func (e *execution) runGit(s step) {
	script := gitScripts[s.verb]
	if r := e.runs[s.actor]; r == nil && s.actor != userActor {
		if c := e.ensureChild(s); c.hasRepository {
			e.recordCommit(c.files)
			e.runInFork(c, script, s.variant%5 == 4)
		}
		return
	}
	if !e.project.hasRepository() {
		return
	}
	e.recordCommit(e.project)
	if r := e.runs[s.actor]; r != nil {
		e.activateRun(r)
		// The sandbox may deny part of the script, so its effect is observed, not predicted.
		e.startTools(r.root, rig.Bash(script))()
		r.currentTurn.hasUntrackedEffect = true
	} else if outcome := e.scratch.Shell(script); outcome.Exit != 0 {
		e.fail(conservation, "repository-damaged", "the user's git command failed: %v", outcome)
	}
	difference := e.recordChange(s.actor, e.readProject())
	if s.verb == "rebase" { // it rewrites files with the same content
		difference.paths.addAll(e.committedPaths)
	}
	e.markIf(s.actor == userActor, markUserGit(s.verb))
}

// recordCommit notes that the unignored paths of files may become tracked.
func (e *execution) recordCommit(files tree) {
	for filePath := range files {
		if !files.matchesIgnoreRule(filePath) {
			e.committedPaths[filePath] = true
		}
	}
}

// saveInGit has a child keep a token only on a side branch, a tag or a stash.
func (e *execution) saveInGit(s step) {
	c := e.ensureChild(s)
	if !c.hasRepository {
		return
	}
	token := e.newToken(s.actor)
	commit := fmt.Sprintf(`"$(git commit-tree -p HEAD -m %s 'HEAD^{tree}')"`, quote(token))
	e.runInFork(c, []string{
		fmt.Sprintf("git branch side-%d %s", e.serial, commit),
		fmt.Sprintf("git tag side-%d %s", e.serial, commit),
		fmt.Sprintf("echo %s >draft && git stash push -q -u -m %[1]s -- draft", quote(token)),
	}[s.variant%3], s.variant%5 == 4)
	c.gitTokens = append(c.gitTokens, token)
}
