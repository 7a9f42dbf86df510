package confine

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Command returns the command that runs this binary again, ready for [Prepare].
// Seatbelt confines the whole process.
func Command(p Plan, _, arg string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var cmd *exec.Cmd
	switch p.Level {
	case Seatbelt:
		cmd = exec.Command("/usr/bin/sandbox-exec", append(SeatbeltArgs(p), self, arg)...)
	case None:
		cmd = exec.Command(self, arg)
	default:
		return nil, fmt.Errorf("only Linux has the sandbox level %q", p.Level)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

// Adopt does nothing: macOS has no user namespaces.
func Adopt(Plan, int) error { return nil }

// Devices returns no rules: the Seatbelt profile names the devices.
func Devices(Level) []Rule { return nil }

// Jail runs work inside the sandbox, which here holds every thread.
type Jail struct {
	// ApproveReplacement is never called: macOS cannot intercept a rename.
	ApproveReplacement func(path, current, replacement string) bool
}

// Prepare sets up a process that [Command] started.
func Prepare(p Plan) (jail *Jail, view *os.File, err error) {
	return &Jail{}, nil, os.Chdir(p.WorkDir)
}

// Do runs f.
func (*Jail) Do(f func() error) error { return f() }

// GuardLauncher does nothing: macOS cannot treat one thread apart.
func (*Jail) GuardLauncher() error { return nil }

// EnforceDenials does nothing: the Seatbelt profile holds the denials.
func (*Jail) EnforceDenials() error { return nil }

// Renew does nothing: Seatbelt goes by paths, so its rules do not lapse.
func (*Jail) Renew() error { return nil }
