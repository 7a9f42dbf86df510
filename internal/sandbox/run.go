package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/harness/harness/internal/sandbox/capture"
)

const (
	// DefaultKeep is how many bytes of output a result holds by default.
	DefaultKeep = 30_000
	// MaxSaved is the most output that is saved in a file.
	MaxSaved = capture.FileLimit
	// MaxScript is the longest script, in bytes.
	MaxScript = 768 << 10
	// argLimit stays under Linux's limit on one argument.
	argLimit = 120 << 10
)

// Output is the head and tail of what a command wrote, and where more is saved.
type Output = capture.Output

// Command is a script for bash. It gets no terminal, pager or editor.
type Command struct {
	Script string
	// Timeout ends the command's processes, a background job's too. Zero means
	// no limit.
	Timeout time.Duration
	// Background makes Run return once the command has started. The job then
	// outlives Run's context, and ends at the latest with the helper.
	Background bool
	// WakeOn is a regular expression for one line of a background job's output.
	WakeOn string
	// OutputFile is where output is saved, relative to the helper's Folder
	// unless absolute. A foreground command makes it only if its output is
	// longer than Keep. If it is empty, nothing is saved.
	OutputFile string
	// SplitStdout puts stdout in Result.Stdout, and in OutputFile + ".stdout".
	SplitStdout bool
	// Keep is how many bytes of head and tail to return; 0 means DefaultKeep.
	Keep int
	// Stdin and Env are for hooks: its input, and NAME=VALUE entries to add.
	// A person writes a hook for the project's path, so in a fork at its own path
	// the Script of a command with Stdin has that path replaced by the fork's.
	Stdin []byte
	Env   []string
}

// Result is how a command ended, or for a background job, that it started.
type Result struct {
	Exit
	// Output is stdout and stderr in the order written, or with SplitStdout
	// stderr alone.
	Output Output
	Stdout Output
	// Hint says which setting to use, if the output shows that the sandbox
	// denied something, or if the sandbox reverted a change.
	Hint string
	// Wake gets exactly one value if WakeOn was set, also when the helper ends.
	Wake <-chan Wake
}

// Wake is a background job's first match or, failing that, its end.
type Wake struct {
	// Matched says that Line matched WakeOn. The job may still be running.
	Matched bool
	Line    string
	// Result has the output so far. Unless Matched, it says how the job ended.
	Result Result
	// Err is set if the job's end is unknown.
	Err error
}

// job is a command and its output.
type job struct {
	helper         *Helper
	command        Command
	output, stdout *capture.Buffer
	matched        <-chan string
	streams        *streams
	call           call
}

// Run runs a command, and returns when its shell exits; a process that the
// shell leaves behind lives on until Close. Cancelling ctx ends the command's
// processes, and if ctx has already ended the command never starts. The errors
// are those of [Exit].
func (h *Helper) Run(ctx context.Context, c Command) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if len(c.Stdin) > 0 {
		c.Script = h.relocation.ToFork(c.Script)
	}
	j, err := h.newJob(c)
	if err != nil {
		return Result{}, err
	}
	var exit Exit
	j.call, exit, err = h.spawn(ctx, Process{Argv: bashArgv(c.Script), Env: c.Env, isGuarded: true, isForeground: !c.Background}, j.streams.files()...)
	j.streams.handOver()
	switch {
	case err != nil:
		j.streams.settle()
		return j.result(exit), err
	case c.Background:
		return j.detach(), nil
	}
	return j.wait(ctx)
}

// bashArgv passes a script that is too long for one argument in several.
func bashArgv(script string) []string {
	if len(script) <= argLimit {
		return []string{"bash", "-c", "--", script}
	}
	argv := []string{"bash", "-c", `IFS=; eval "IFS=\$' \t\n'; set --; $*"`, "bash"}
	for len(script) > 0 {
		n := min(len(script), argLimit)
		argv, script = append(argv, script[:n]), script[n:]
	}
	return argv
}

func (h *Helper) newJob(c Command) (*job, error) {
	switch {
	case len(c.Script) > MaxScript:
		return nil, fmt.Errorf("the command is %d bytes long and the limit is %d: put it in a file and run that", len(c.Script), MaxScript)
	case c.WakeOn != "" && !c.Background:
		return nil, errors.New("wake_on needs background: set both, or neither")
	}
	j := &job{helper: h, command: c, output: h.buffer(c, "")}
	if c.WakeOn != "" {
		pattern, err := regexp.Compile(c.WakeOn)
		if err != nil {
			return nil, fmt.Errorf("wake_on is not a regular expression: %w", err)
		}
		j.matched = j.output.Watch(pattern)
	}
	if c.Background && c.OutputFile != "" {
		if err := j.output.SaveAll(); err != nil {
			return nil, fmt.Errorf("save the job's output: %w", err)
		}
	}
	sinks := []io.WriteCloser{j.output}
	if c.SplitStdout {
		j.stdout = h.buffer(c, ".stdout")
		sinks = []io.WriteCloser{j.stdout, j.output}
	}
	var err error
	j.streams, err = newStreams(c.Stdin, sinks...)
	return j, err
}

func (h *Helper) buffer(c Command, suffix string) *capture.Buffer {
	var path string
	if c.OutputFile != "" {
		path = cmp.Or(under(c.OutputFile), filepath.Join(h.config.Folder, c.OutputFile)) + suffix
	}
	output := capture.New(cmp.Or(c.Keep, DefaultKeep), path)
	if h.config.ConfigureOutput != nil {
		h.config.ConfigureOutput(c.Script, output)
	}
	return output
}

func (j *job) wait(ctx context.Context) (Result, error) {
	exit, notices, err := j.helper.wait(ctx, j.call, j.command.Timeout)
	j.streams.settle()
	result := j.result(exit)
	if len(notices) > 0 {
		result.Hint = strings.Join(notices, "\n")
	}
	return result, err
}

func (j *job) result(exit Exit) Result {
	r := Result{Exit: exit, Output: j.output.Output()}
	if j.stdout != nil {
		r.Stdout = j.stdout.Output()
	}
	r.Hint = j.helper.hint(r.Output.Text(), exit.Status != 0)
	return r
}

// detach leaves the job running, and returns the result of starting it.
func (j *job) detach() Result {
	started := Result{Started: true, Output: Output{File: j.output.Output().File}}
	ended := make(chan Wake, 1)
	go func() {
		result, err := j.wait(context.Background())
		ended <- Wake{Result: result, Err: err}
	}()
	if j.matched != nil {
		wake := make(chan Wake, 1)
		go func() { wake <- j.firstWake(ended) }()
		started.Wake = wake
	}
	return started
}

func (j *job) firstWake(ended <-chan Wake) Wake {
	select {
	case line := <-j.matched:
		return Wake{Matched: true, Line: line, Result: j.result(Exit{Started: true})}
	case end := <-ended:
		select {
		case end.Line = <-j.matched: // the match came first, or we would not have it
			end.Matched = true
		default:
		}
		return end
	}
}
