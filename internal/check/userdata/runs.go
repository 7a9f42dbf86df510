package userdata

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/harness/harness/internal/modeltest/rig"
)

type runState string

const (
	absent      runState = "absent"
	idle        runState = "idle"        // no owner, and no open turn
	active      runState = "active"      // the root is blocked in a model request
	interrupted runState = "interrupted" // killed, terminated or paused during a turn
)

// run is one run of the binary. It has an owner, which the check started in the
// foreground, exactly while it is active.
type run struct {
	actor, name string
	root        *agent
	state       runState
	owner       *rig.Process
	directory   string
	children    []*child

	currentTurn *changeRecord
	turns       []*changeRecord // those that are not undone, oldest first
	undos       []*changeRecord // those that are not redone, oldest first
}

func (e *execution) newRun(actor string) *run {
	r := &run{actor: actor, name: fmt.Sprintf("%s-%d", strings.ToLower(actor), e.nextSerial()), state: absent}
	r.root = &agent{id: r.name, run: r}
	return r
}

func (e *execution) getOtherRun(r *run) *run {
	if r.actor == rootActors[0] {
		return e.runs[rootActors[1]]
	}
	return e.runs[rootActors[0]]
}

// activateRun starts or resumes a turn of r's root, and waits for its model request.
func (e *execution) activateRun(r *run) {
	if r.state == active {
		return
	}
	if r.state != interrupted {
		e.beginScriptedTurn(r.root)
		r.currentTurn = e.newRecord(r.actor)
		r.turns = append(r.turns, r.currentTurn)
		for _, undo := range r.undos {
			undo.mayBeRefused = true
		}
	}
	if r.state == idle {
		e.sendThroughInbox(r)
	}
	if r.state == absent {
		r.owner = e.startCommand("run", "--run", r.name, "--fork", e.forkKind, "--approve", "all", "--writable", e.scratch.Shared, r.root.formatTask())
	} else {
		r.owner = e.startCommand("resume", "--run", r.name, "--all")
	}
	r.state = active
	for _, c := range r.children {
		c.isUnsettled = c.isUnsettled || c.isStopped
		c.isStopped = false
	}
	e.awaitRequest(r.root)
}

// sendThroughInbox leaves a message for r's root. Unlike harness send, it starts no background owner.
func (e *execution) sendThroughInbox(r *run) {
	if r.directory == "" {
		outcome := e.runCommand(r, "path")
		e.requireSuccess(completeness, outcome)
		r.directory = strings.TrimSpace(outcome.Stdout)
	}
	message := filepath.Join(r.directory, "agents/root/inbox", fmt.Sprintf("%d.md", e.nextSerial()))
	e.requireNoError(writeFile(message, "Continue.", message+".tmp"))
}

// finishRun lets every agent of r answer, and waits for the owner's exit.
func (e *execution) finishRun(r *run) {
	if r.state != active && r.state != interrupted {
		return
	}
	e.activateRun(r)
	e.endTurns(r)
	if outcome := e.waitForExit(r.owner); outcome.Exit != 0 {
		e.fail(wayOut, "run-failed", "the run did not finish: %v", outcome)
	}
}

func (e *execution) stopRun(r *run) {
	if r.state != active && r.state != interrupted {
		return
	}
	e.requireSuccess(wayOut, e.runCommand(r, "stop"))
	e.marks[markStop] = true
	if r.state == active {
		e.waitForExit(r.owner)
	}
	for _, c := range r.children {
		c.isStopped = c.isUnsettled
	}
	e.endTurns(r)
}

func (e *execution) endTurns(r *run) {
	for _, c := range r.children {
		e.releaseScriptedTurn(&c.agent)
		c.isUnsettled = false
	}
	e.releaseScriptedTurn(r.root)
	r.currentTurn.endIndex = len(e.log)
	r.state, r.currentTurn = idle, nil
}

func (r *run) listScriptedAgents() []*agent {
	agents := []*agent{r.root}
	for _, c := range r.children {
		if c.turn != nil {
			agents = append(agents, &c.agent)
		}
	}
	return agents
}

func (e *execution) pauseRun(s step) {
	r := e.runs[s.actor]
	if r.state != active {
		return
	}
	for _, a := range r.listScriptedAgents() {
		e.awaitRequest(a)
	}
	e.requireSuccess(completeness, e.runCommand(r, "pause"))
	for _, a := range r.listScriptedAgents() {
		e.startTools(a, rig.FS("ls ."))
	}
	e.waitForExit(r.owner)
	r.state, e.marks[markPause] = interrupted, true
}

func (e *execution) signalOwner(s step) {
	if r := e.runs[s.actor]; r.state == active {
		e.killOwner(r, []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[s.variant%3])
	}
}

func (e *execution) killOwner(r *run, signal syscall.Signal) {
	r.owner.Signal(signal)
	e.waitForExit(r.owner)
	for _, a := range r.listScriptedAgents() {
		a.turn.current = nil
	}
	r.state, r.currentTurn.wasKilled = interrupted, true
}

// killInCommand kills the owner while a command of the root, which has edited s.path, is running.
func (e *execution) killInCommand(s step) {
	r := e.runs[s.actor]
	e.activateRun(r)
	edit := e.planEdit(e.project, step{actor: s.actor, verb: "edit", path: s.path, variant: s.variant})
	marker := filepath.Join(e.scratch.Shared, fmt.Sprint(e.nextSerial()))
	e.startTools(r.root, rig.Bash(edit.formatScript()+"; : >"+quote(marker)+"; exec sleep 600"))
	e.pollUntil("the command has started", func() bool {
		_, err := os.Stat(marker)
		return err == nil
	})
	e.killOwner(r, syscall.SIGKILL)
	e.recordChange(s.actor, edit.applyTo(e.project))
	e.marks[markKillInCommand] = true
}
