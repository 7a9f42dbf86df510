package confine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// In a Seatbelt profile the last rule that matches wins.
const seatbeltBase = `(version 1)
(allow default)
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny network-outbound (remote unix-socket))
`

const (
	seatbeltNetwork = `(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
`
	seatbeltNoNetwork = `(deny network-outbound (remote ip))
(deny network-inbound (local ip))
(allow network-outbound (remote ip "localhost:*"))
(allow network-inbound (local ip "localhost:*"))
`
)

// SeatbeltArgs returns the arguments with which sandbox-exec enforces a plan.
// Paths are parameters, so none is ever read as part of the profile.
func SeatbeltArgs(p Plan) []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if p.NoNetwork {
		profile.WriteString(seatbeltNoNetwork)
	} else {
		profile.WriteString(seatbeltNetwork)
	}
	rules := ApplyDenials(p.Rules, p.Denials)
	for i, r := range rules {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, r.Path))
		fmt.Fprintf(&profile, "(%[2]s file-read-data (subpath (param \"P%[1]d\")))\n"+
			"(%[3]s file-write* (subpath (param \"P%[1]d\")))\n"+
			"(%[3]s network-outbound (remote unix-socket (subpath (param \"P%[1]d\"))))\n",
			i, verdict(r.Access >= Read), verdict(r.Access == Write))
	}
	for i, directory := range listPinnedDirectories(rules) {
		args = append(args, "-D", fmt.Sprintf("A%d=%s", i, directory))
		fmt.Fprintf(&profile, "(deny file-write-unlink (literal (param \"A%d\")))\n", i)
	}
	for i, path := range p.Absent {
		args = append(args, "-D", fmt.Sprintf("H%d=%s", i, path))
		fmt.Fprintf(&profile, "(deny file-read-data (subpath (param \"H%d\")))\n", i)
	}
	return append(args, "-p", profile.String())
}

// listPinnedDirectories returns the writable directories above each protected
// path. Renaming one would move that path away from its rule.
func listPinnedDirectories(rules []Rule) []string {
	var directories []string
	for i, r := range rules {
		outer := Governing(rules[:i], r.Path)
		for d := filepath.Dir(r.Path); r.Access != Write && outer.Access == Write && d != outer.Path; d = filepath.Dir(d) {
			directories = append(directories, d)
		}
	}
	slices.Sort(directories)
	return slices.Compact(directories)
}

func verdict(allowed bool) string {
	if allowed {
		return "allow"
	}
	return "deny"
}
