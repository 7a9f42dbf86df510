package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Hang is how long a command may take before it is killed as stuck.
var Hang = 3 * time.Minute

// Outcome is how a command ended. Exit is -1 if a signal ended it, or it did not start.
type Outcome struct {
	Args           []string
	Stdout, Stderr string
	Exit           int
}

func (o Outcome) String() string {
	return fmt.Sprintf("%q: exit %d\nstdout: %.2000s\nstderr: %s", o.Args, o.Exit, o.Stdout, o.Stderr[max(0, len(o.Stderr)-2000):])
}

// Err returns an error that shows the outcome, unless the command succeeded.
func (o Outcome) Err() error {
	if o.Exit == 0 {
		return nil
	}
	return fmt.Errorf("%v", o)
}

// Process is a command that has been started.
type Process struct {
	cmd     *exec.Cmd
	outcome Outcome
	// Done is closed when it has ended.
	Done chan struct{}
}

// Command prepares any program to run in the project, with the rig's environment.
func (r *Rig) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.Project, r.Env, &syscall.SysProcAttr{Credential: r.user}
	return cmd
}

// Start starts harness.
func (r *Rig) Start(args ...string) *Process { return Launch(r.Command(r.Bin, args...)) }

// Run runs harness to its end.
func (r *Rig) Run(args ...string) Outcome { return r.Start(args...).Wait() }

// Shell runs a script in the project, as the user would.
func (r *Rig) Shell(script string) Outcome { return Launch(r.Command("bash", "-c", script)).Wait() }

// Launch starts a command, and gathers its output.
func Launch(cmd *exec.Cmd) *Process {
	p := &Process{cmd: cmd, outcome: Outcome{Args: cmd.Args[1:], Exit: -1}, Done: make(chan struct{})}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	if err := cmd.Start(); err != nil {
		p.outcome.Stderr = err.Error()
		close(p.Done)
		return p
	}
	stuck := time.AfterFunc(Hang, func() { p.Signal(syscall.SIGQUIT) })
	go func() {
		_ = cmd.Wait()
		stuck.Stop()
		p.outcome.Stdout, p.outcome.Stderr, p.outcome.Exit = stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()
		close(p.Done)
	}()
	return p
}

// Wait returns once the process has ended.
func (p *Process) Wait() Outcome {
	<-p.Done
	return p.outcome
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(s os.Signal) {
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Signal(s)
	}
}

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() Outcome {
	p.Signal(syscall.SIGKILL)
	return p.Wait()
}

// PID returns the id of a process that started.
func (p *Process) PID() int { return p.cmd.Process.Pid }
