package userdata

import (
	"fmt"
	"strings"

	"github.com/harness/harness/internal/modeltest/rig"
)

type childState int

const (
	usable   childState = iota
	frozen              // cancelled or archived: its work can only be listed and merged
	released            // discarded, or it had no unmerged work at a gc: its fork may be gone
)

// child is a child of a root, and what the oracle knows of its fork.
type child struct {
	agent
	actor       string
	state       childState
	isUnsettled bool
	isStopped   bool // resume starts its turn again

	spawnIndex int // the length of the log at the spawn
	verifiedAt int // the length of the log when the fork was last compared with files

	initialFiles tree
	files        tree        // the expected content of the fork
	written      change      // all that it has changed
	unmerged     change      // the net change that its parent lacks
	ignoredPaths set[string] // those that an ignore rule in the fork has ever covered
	gitTokens    []string    // the subjects of its side branches, tags and stashes
	merges       []*changeRecord

	hasRepository, isRepositoryVerified bool
	hadSparseFile                       bool
	hasRewrittenIgnoredFile             bool // in the parent, since the spawn
}

// ensureChild returns the usable child of s.actor, which it spawns if necessary.
func (e *execution) ensureChild(s step) *child {
	if c := e.children[s.actor]; c != nil && c.state == usable {
		return c
	}
	r := e.getRunOfChild(s.actor)
	e.activateRun(r)
	return e.spawnChild(r, s)
}

func (e *execution) getRunOfChild(actor string) *run { return e.runs[strings.ToUpper(actor[:1])] }

func (e *execution) spawnChild(r *run, s step) *child {
	c := &child{
		id: fmt.Sprintf("%s-%d", s.actor, e.nextSerial()), run: r, actor: s.actor, isUnsettled: true,
		spawnIndex: len(e.log), verifiedAt: -1, written: newChange(), unmerged: newChange(), ignoredPaths: set[string]{},
		hasRepository: e.project.hasRepository(), hadSparseFile: e.hadSparseFile,
	}
	c.setFiles(e.project.withoutRefs())
	c.initialFiles = c.files
	e.beginScriptedTurn(&c.agent)
	if isByRoot(s) {
		e.callTools(r.root, rig.Spawn(c.id, c.formatTask()))
	} else {
		e.requireSuccess(completeness, e.runCommand(r, "spawn", "--name", c.id, c.formatTask()))
	}
	e.awaitRequest(&c.agent)
	r.children, e.children[s.actor] = append(r.children, c), c
	return c
}

func (c *child) setFiles(files tree) {
	c.files = files
	c.ignoredPaths.addAll(files.listIgnoredPaths())
}

// ensureChildTurn makes sure that c's model requests are scripted.
func (e *execution) ensureChildTurn(c *child) {
	e.activateRun(c.run)
	if c.turn == nil {
		e.settleChild(c)
		e.beginScriptedTurn(&c.agent)
		c.isUnsettled = true
		e.requireSuccess(completeness, e.runCommand(c.run, "send", c.id, "Continue."))
	}
}

// settleChild lets c answer, and waits until it has settled.
func (e *execution) settleChild(c *child) {
	if !c.isUnsettled {
		return
	}
	e.activateRun(c.run)
	e.releaseScriptedTurn(&c.agent)
	if outcome := e.runCommand(c.run, "wait", c.id); outcome.Exit != 0 && (outcome.Exit != 1 || !c.hadSparseFile) {
		e.fail(wayOut, "child-unsettled", "%v", outcome)
	}
	c.isUnsettled = false
}

// executeInFork runs script in c's fork, with the bash tool or, if useExec is
// true, with harness exec. It returns the output, and whether script succeeded.
func (e *execution) executeInFork(c *child, script string, useExec bool) (output string, succeeded bool) {
	script = "set -e; " + script + "; echo script-succeeded"
	if useExec {
		outcome := e.runCommand(c.run, "exec", c.id, "--", "bash", "-c", script)
		output = outcome.Stdout + outcome.Stderr
	} else {
		e.ensureChildTurn(c)
		output = e.startTools(&c.agent, rig.Bash(script))().text
	}
	return output, strings.Contains(output, "script-succeeded\n") || strings.HasSuffix(output, "script-succeeded")
}

// runInFork compares c's fork with c.files, and then runs script in it.
func (e *execution) runInFork(c *child, script string, useExec bool) string {
	if c.hasRepository && !c.isRepositoryVerified {
		script = "git fsck --no-dangling >&2; echo repository-consistent; " + script
	}
	output, succeeded := e.executeInFork(c, listForkCommand+"; "+script, useExec)
	listing := parseForkListing(output)
	if len(listing) == 0 {
		e.failUnreachableFork(c, output)
	}
	e.report(checkForkContent(c, listing, e.project))
	if c.hasRepository && !c.isRepositoryVerified && !strings.Contains(output, "repository-consistent") {
		e.fail(forkIsolation, "repository-inconsistent", "git fsck failed in the fork of %s: %s", c.id, omitListing(output))
	}
	if !succeeded {
		e.fail(forkIsolation, "command-failed", "%q failed in the fork of %s: %s", script, c.id, omitListing(output))
	}
	c.verifiedAt, c.isRepositoryVerified = len(e.log), true
	e.markIf(c.hasRewrittenIgnoredFile, markIgnoredRewrite(e.forkKind))
	return output
}

func (e *execution) failUnreachableFork(c *child, output string) {
	if c.hadSparseFile {
		e.fail(wayOut, "fork-unreachable", "no command runs in the fork of %s, which had a sparse file: %s", c.id, output)
	}
	e.fail(conservation, "fork-lost", "no command runs in the fork of %s: %s", c.id, output)
}

// checkForkContent requires that observed, the content of c's fork, equals c.files.
func checkForkContent(c *child, observed, project tree) *violation {
	difference := diffTrees(c.files, observed)
	for _, filePath := range sortKeys(difference.paths) {
		detail := fmt.Sprintf("%s in the fork of %s is %q, expected %q; in the project it is %q",
			filePath, c.id, observed[filePath], c.files[filePath], project[filePath])
		switch {
		case c.written.paths[filePath]:
			return &violation{conservation, "work-lost-in-fork", detail}
		case c.ignoredPaths[filePath]:
			return &violation{forkIsolation, "ignored-file-changed", detail}
		default:
			return &violation{forkIsolation, "file-changed", detail}
		}
	}
	return nil
}

func (e *execution) editFork(c *child, edit fileEdit, useFileTool, useExec bool) {
	if edit.isEmpty() {
		return
	}
	if calls := edit.formatFileToolCalls(); calls != nil && useFileTool {
		e.ensureChildTurn(c)
		if outcome := e.startTools(&c.agent, calls...)(); outcome.failed {
			e.runInFork(c, ":", false)
			e.fail(completeness, "tool-failed", "a tool of %s failed: %s", c.id, outcome.text)
		}
	} else {
		e.runInFork(c, edit.formatScript(), useExec)
	}
	after := edit.applyTo(c.files)
	difference := diffTrees(c.files, after)
	c.written.accumulate(difference)
	c.unmerged.compose(difference)
	for filePath := range after {
		if c.files.matchesIgnoreRule(filePath) && !after.matchesIgnoreRule(filePath) { // a merge may now add the whole file
			c.written.accumulate(diffTrees(nil, tree{filePath: after[filePath]}))
		}
	}
	c.setFiles(after)
}

func (e *execution) inspectChild(s step) {
	e.verifyForks(func(c *child) bool { return c.actor == s.actor })
}

// verifyForks checks that the selected children still have their files and their work in git.
func (e *execution) verifyForks(isSelected func(*child) bool) {
	for _, actor := range rootActors {
		for _, c := range e.runs[actor].children {
			switch {
			case c.state == released || !isSelected(c):
			case c.state == frozen:
				e.verifyFrozenFork(c)
			default:
				e.verifyFork(c)
			}
		}
	}
}

func (e *execution) verifyFork(c *child) {
	script := ":"
	if len(c.gitTokens) > 0 {
		script = "git --no-pager log --branches --tags --format=%s; git --no-pager stash list"
	}
	c.isRepositoryVerified = false
	output := e.runInFork(c, script, c.turn == nil || c.run.state != active)
	for _, token := range c.gitTokens {
		if !strings.Contains(output, token) {
			e.fail(conservation, "git-work-lost", "the fork of %s has no commit %q: %s", c.id, token, omitListing(output))
		}
	}
}

// verifyFrozenFork requires that harness diff shows the unmerged lines that c wrote to unignored files.
func (e *execution) verifyFrozenFork(c *child) {
	if c.hadSparseFile {
		return
	}
	outcome := e.runCommand(c.run, "diff", c.id)
	for _, l := range sortLines(c.unmerged.added) {
		if !c.ignoredPaths[l.path] && strings.HasSuffix(l.token, c.actor) && !e.project.hasLine(l) && !strings.Contains(outcome.Stdout, l.token) {
			e.fail(conservation, "fork-lost", "the diff of %s lacks %v: %v", c.id, l, outcome)
		}
	}
}
