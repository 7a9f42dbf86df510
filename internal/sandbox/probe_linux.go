package sandbox

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/sandbox/confine"
)

func candidates() []Support {
	return []Support{{Level: Namespaces, Overlay: true}, {Level: Namespaces}, {Level: Landlock}}
}

// overlayKeepsMarks checks for user extended attributes. Without them an
// overlay mounts, but cannot replace a folder of a lower layer.
func overlayKeepsMarks(upper string) error {
	if err := unix.Setxattr(upper, "user.probe", []byte("y"), 0); err != nil {
		return fmt.Errorf("the state folder's filesystem has no user extended attributes: %w", err)
	}
	return nil
}

func describe(level Level) string {
	switch {
	case level == Namespaces && confine.LandlockABI() >= confine.ABIRename:
		return "namespaces and Landlock"
	case level == Landlock:
		return "Landlock alone"
	}
	return string(level)
}

// Details lists what this sandbox does not prevent on this machine, beyond
// what no sandbox does.
func (s Support) Details() []string {
	if s.Level == None {
		return []string{"Commands can do anything that you can."}
	}
	abi, alone := confine.LandlockABI(), s.Level == Landlock
	details := []string{fmt.Sprintf("The kernel has Landlock ABI %d.", abi)}
	for _, gap := range []struct {
		applies bool
		text    string
	}{
		{alone, "Commands can change the modes and times of your files, list hidden folders, and use your other terminals."},
		{alone, "A change to git's hooks, or to config that names a program, is reverted after the command rather than refused."},
		{alone, "/tmp is read-only; commands have a private $TMPDIR."},
		{alone, "A child's workspace is not at the project's own path."},
		{alone && abi < confine.ABIRename, "Renaming a file into another folder fails."},
		{alone && abi < confine.ABITruncate, "Commands can truncate your files."},
		{alone && abi < confine.ABITCP, "--no-network is not available."},
		{alone && abi >= confine.ABITCP && abi < confine.ABIUDP, "--no-network does not stop UDP."},
		{alone && abi < confine.ABIScopes, "Commands can signal your other processes."},
		{abi < confine.ABIScopes, "Commands can connect to abstract Unix sockets."},
		{alone && abi < confine.ABISockets, "Commands can connect to any Unix socket that you can, such as the ssh agent's or Docker's."},
		{!alone && abi < confine.ABISockets, "Commands can connect to Unix sockets other than the usual agent sockets."},
	} {
		if gap.applies {
			details = append(details, gap.text)
		}
	}
	return details
}

// Advice says how to get a better sandbox or faster forks, if that is possible.
func (s Support) Advice() []string {
	self, err := os.Executable()
	if err != nil {
		self = "/path/to/harness"
	}
	return s.advice(self, confine.LandlockABI(), func(path string) (string, bool) {
		return strings.TrimSpace(readSmall(path)), exists(path)
	})
}

// advice reads the machine's settings through read.
func (s Support) advice(self string, abi int, read func(path string) (text string, found bool)) []string {
	is := func(path, want string) bool {
		text, found := read(path)
		return found && text == want
	}
	var advice []string
	switch {
	case s.Overlay:
	case s.Level == Namespaces:
		advice = append(advice, "For overlay forks, set HARNESS_HOME to a folder on a local filesystem such as ext4, XFS or Btrfs.")
	case is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		advice = append(advice, fmt.Sprintf(appArmorAdvice, self))
	case is("/proc/sys/user/max_user_namespaces", "0"):
		advice = append(advice, "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000")
	case is("/proc/sys/kernel/unprivileged_userns_clone", "0"):
		advice = append(advice, "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1")
	case is("/.dockerenv", "") || is("/run/.containerenv", ""):
		advice = append(advice, "This container forbids user namespaces or mounts. They need --security-opt seccomp=unconfined "+
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined, which weaken the container itself.")
	default:
		advice = append(advice, "Namespaces need Linux 5.12 or later, with unprivileged user namespaces allowed, and cannot be used inside another sandbox.")
	}
	if abi == 0 {
		advice = append(advice, "Landlock needs Linux 5.13 or later, with landlock in the kernel's lsm= list.")
	}
	return advice
}

const appArmorAdvice = `AppArmor restricts user namespaces here. Save this as /etc/apparmor.d/harness:

  abi <abi/4.0>,
  include <tunables/global>
  profile harness %q flags=(unconfined) {
    userns,
  }

and load it: sudo apparmor_parser -r /etc/apparmor.d/harness`

// Certain reports, much sooner than [Probe], that there is some sandbox. If it
// does, Probe gives one or fails, and never gives [None].
func Certain() bool { return confine.LandlockHolds() }
