package confine

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// fileCapabilities is the set that [Plan.AllUsers] leaves to commands.
const fileCapabilities = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_CHOWN

// mapIDs gives a new user namespace the same user and group as outside it.
func mapIDs(uid, gid int) error {
	return cmp.Or(
		os.WriteFile("/proc/self/uid_map", fmt.Appendf(nil, "%d %[1]d 1", uid), 0),
		os.WriteFile("/proc/self/setgroups", []byte("deny"), 0),
		os.WriteFile("/proc/self/gid_map", fmt.Appendf(nil, "%d %[1]d 1", gid), 0),
	)
}

// Adopt completes the user namespace of process pid, which [Command] started for
// p, before it calls [Prepare]. Only its parent can map more than one id.
func Adopt(p Plan, pid int) error {
	if p.Level != Namespaces || !p.AllUsers {
		return nil
	}
	for _, name := range []string{"uid_map", "gid_map"} {
		own, err := os.ReadFile("/proc/self/" + name)
		if err != nil {
			return err
		}
		var identity []byte
		for line := range strings.Lines(string(own)) {
			fields := strings.Fields(line)
			identity = fmt.Appendf(identity, "%s %[1]s %s\n", fields[0], fields[2])
		}
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, name), identity, 0); err != nil {
			return err
		}
	}
	return nil
}

// dropCapabilities leaves the calling thread at most the capabilities in the
// bit set keep, also across exec.
func dropCapabilities(keep uint32) error {
	for c := uintptr(0); keep>>c&1 == 1 || unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) == nil; {
		c++
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var current [2]unix.CapUserData
	if err := unix.Capget(&header, &current[0]); err != nil {
		return err
	}
	keep &= current[0].Permitted
	return unix.Capset(&header, &(&[2]unix.CapUserData{{Effective: keep, Permitted: keep}})[0])
}
