package sandbox

import "errors"

func candidates() []Support { return []Support{{Level: Seatbelt}} }

func overlayKeepsMarks(string) error { return errors.ErrUnsupported }

func describe(level Level) string {
	if level == Seatbelt {
		return "Seatbelt"
	}
	return string(level)
}

// Details lists what this sandbox does not prevent on this machine, beyond
// what no sandbox does.
func (s Support) Details() []string {
	if s.Level == None {
		return []string{"Commands can do anything that you can."}
	}
	return []string{
		"Commands can use system services, the keychain among them, and can signal their own helper.",
		"A process that leaves both its session and its parent is not ended.",
		"A child's workspace is not at the project's own path.",
	}
}

// Advice says how to get a better sandbox, if that is possible.
func (s Support) Advice() []string {
	if s.Level == Seatbelt {
		return nil
	}
	return []string{"Seatbelt needs /usr/bin/sandbox-exec, and cannot be used inside another sandbox."}
}

// Certain is false here: only [Probe] can tell whether Seatbelt holds.
func Certain() bool { return false }
