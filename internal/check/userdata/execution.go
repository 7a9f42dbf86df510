package userdata

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// environment is what the executions of one check share.
type environment struct {
	binary, templateDirectory string
	timeout                   time.Duration // of each wait for the binary; exceeding it violates wayOut
}

// violation is one failure of an invariant. Its symptom distinguishes the ways
// in which an invariant can fail.
type violation struct{ invariant, symptom, detail string }

func (v *violation) kind() string { return v.invariant + "/" + v.symptom }

func newViolation(invariant, symptom, format string, args ...any) *violation {
	return &violation{invariant, symptom, fmt.Sprintf(format, args...)}
}

// result is the outcome of one execution.
type result struct {
	violation *violation
	stepCount int // steps started
	marks     set[mark]
	trace     []string
}

// execution is one history in progress. Only the goroutine that runs the steps
// may use it, apart from the field scriptedTurns.
type execution struct {
	environment
	result
	ctx           context.Context
	err           error
	scratch       *rig.Rig
	forkKind      string
	processes     []*rig.Process
	scriptedTurns sync.Map // an agent's id to its *scriptedTurn
	serial        int      // makes tokens, names and call ids unique

	runs     map[string]*run   // by actor
	children map[string]*child // by actor

	project tree       // as last observed
	log     []logEntry // every change to the project, in order
	// origins describes, for each token, the state of each root's run when it was written.
	origins map[string]map[string]runState
	// committedPaths has every path that a commit may have made tracked.
	committedPaths set[string]
	// ignoredPaths has every path that an ignore rule of the project has covered.
	ignoredPaths set[string]
	// hadSparseFile is true once the project has held sparseFile, which the binary may refuse to copy.
	hadSparseFile bool
}

// logEntry is one change to the project.
type logEntry struct {
	change
	author string // userActor or a root
	source *child // the child that was merged, if any
}

// executeHistory runs h in a copy of the template. An error means that ctx was
// cancelled, or that the check itself could not proceed.
func (env environment) executeHistory(ctx context.Context, h history) (result, error) {
	e := &execution{
		environment: env, ctx: ctx, marks: set[mark]{}, forkKind: h.forkKind, runs: map[string]*run{}, children: map[string]*child{},
		origins: map[string]map[string]runState{}, committedPaths: set[string]{"src/a": true, "src/b": true},
		ignoredPaths: set[string]{},
	}
	var err error
	if e.scratch, err = rig.New(e.binary, modeltest.Config{Respond: e.respond, Lenient: true}); err != nil {
		return result{}, err
	}
	defer e.close()
	if mutant := os.Getenv(mutantVariable); mutant != "" {
		e.scratch.Env = append(e.scratch.Env, mutantVariable+"="+mutant)
	}
	if err := os.CopyFS(e.scratch.Project, os.DirFS(e.templateDirectory)); err != nil {
		return result{}, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		e.executeSteps(h.steps)
	}()
	<-done
	return e.result, e.err
}

func (e *execution) executeSteps(steps []step) {
	e.project = e.readProject()
	for _, actor := range rootActors {
		e.runs[actor] = e.newRun(actor)
	}
	for _, s := range steps {
		e.ignoredPaths.addAll(e.project.listIgnoredPaths())
		e.stepCount++
		e.trace = append(e.trace, s.String())
		op, _ := findOperation(s.actor, s.verb)
		op.execute(e, s)
		e.requireUnchangedProject(s.verb)
	}
	e.trace = append(e.trace, "(end)")
	e.verifyForks(func(c *child) bool { return c.verifiedAt < len(e.log) && c.turn != nil })
}

func (e *execution) close() {
	for _, p := range e.processes {
		p.Signal(syscall.SIGKILL)
		<-p.Done
	}
	e.scratch.Close()
}

// report ends the execution if v is not nil.
func (e *execution) report(v *violation) {
	if v != nil {
		e.violation = v
		runtime.Goexit()
	}
}

func (e *execution) fail(invariant, symptom, format string, args ...any) {
	e.report(newViolation(invariant, symptom, format, args...))
}

// requireNoError ends the execution if err, an error of the check itself, is not nil.
func (e *execution) requireNoError(err error) {
	if err != nil {
		e.err = err
		runtime.Goexit()
	}
}

func (e *execution) markIf(condition bool, m mark) {
	if condition {
		e.marks[m] = true
	}
}

func (e *execution) addTrace(format string, args ...any) {
	text := strings.TrimSpace(fmt.Sprintf("%.400s", fmt.Sprintf(format, args...)))
	e.trace = append(e.trace, "    "+strings.ReplaceAll(text, "\n", "\n      "))
}

func (e *execution) nextSerial() int {
	e.serial++
	return e.serial
}

func (e *execution) newToken(author string) string {
	token := fmt.Sprintf("%s%d-%s", tokenPrefix, e.nextSerial(), author)
	e.origins[token] = map[string]runState{}
	for actor, r := range e.runs {
		e.origins[token][actor] = r.state
	}
	return token
}

func (e *execution) readProject() tree {
	files, err := readTree(e.scratch.Project)
	e.requireNoError(err)
	return files
}

// recordChange makes after the current project, and logs the difference as author's.
func (e *execution) recordChange(author string, after tree) change {
	difference := diffTrees(e.project, after)
	e.project = after
	e.appendLog(logEntry{change: difference, author: author})
	return difference
}

func (e *execution) appendLog(entry logEntry) {
	e.log = append(e.log, entry)
	if r := e.runs[entry.author]; r != nil && r.currentTurn != nil {
		r.currentTurn.extend(entry.change)
	}
}

// requireUnchangedProject checks that operation changed nothing that has not been recorded.
func (e *execution) requireUnchangedProject(operation string) {
	difference := diffTrees(e.project, e.readProject())
	if len(difference.paths) > 0 {
		e.fail(conservation, "unrequested-change", "%s changed %q in the project: removed %v, added %v",
			operation, sortKeys(difference.paths), sortLines(difference.removed), sortLines(difference.added))
	}
}

func (e *execution) startCommand(args ...string) *rig.Process {
	p := e.scratch.Start(args...)
	e.processes = append(e.processes, p)
	return p
}

func (e *execution) waitForExit(p *rig.Process) rig.Outcome {
	select {
	case <-p.Done:
	case <-e.ctx.Done():
		e.requireNoError(e.ctx.Err())
	case <-time.After(e.timeout):
		e.fail(wayOut, "timeout", "a command did not exit within %v: %v", e.timeout, p.Kill())
	}
	outcome := p.Wait()
	switch verb := outcome.Args[0]; verb {
	case "run", "resume":
		e.addTrace("the owner of %s exited with %d", outcome.Args[2], outcome.Exit)
	case "exec":
		e.addTrace("harness exec %s: exit %d", outcome.Args[3], outcome.Exit)
	case "path", "send", "wait":
	default:
		e.addTrace("harness %s: exit %d\n%s%s", strings.Join(outcome.Args, " "), outcome.Exit, outcome.Stdout, outcome.Stderr)
	}
	return outcome
}

// omitListing removes the lines of listForkCommand from output.
func omitListing(output string) string {
	var rest strings.Builder
	for text := range strings.Lines(output) {
		if !strings.HasPrefix(text, "./") {
			rest.WriteString(text)
		}
	}
	return rest.String()
}

// runCommand runs the subcommand verb on r, and waits for its exit.
func (e *execution) runCommand(r *run, verb string, args ...string) rig.Outcome {
	return e.waitForExit(e.startCommand(append([]string{verb, "--run", r.name}, args...)...))
}

// requireSuccess reports a violation of invariant unless outcome has exit status 0.
func (e *execution) requireSuccess(invariant string, outcome rig.Outcome) {
	if outcome.Exit != 0 {
		e.fail(invariant, outcome.Args[0]+"-failed", "%v", outcome)
	}
}

// pollUntil waits until condition is true, for events that have no handshake.
func (e *execution) pollUntil(description string, condition func() bool) {
	for deadline := time.Now().Add(e.timeout); !condition(); time.Sleep(100 * time.Microsecond) {
		e.requireNoError(e.ctx.Err())
		if time.Now().After(deadline) {
			e.fail(wayOut, "timeout", "waited %v until %s", e.timeout, description)
		}
	}
}

func hasExited(p *rig.Process) bool {
	select {
	case <-p.Done:
		return true
	default:
		return false
	}
}
