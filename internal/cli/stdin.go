package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// stdinTimeout is how long a command waits for the first byte of stdin that no argument names.
const stdinTimeout = 3 * time.Second

// stdinOrigin says how this process got its stdin.
type stdinOrigin int

const (
	stdinRedirected stdinOrigin = iota // the parent process has another stdin
	stdinInherited                     // from a parent that is not known to read it
	stdinContested                     // from a shell that may read the rest, as in "while read"
)

// stdinPolicy says which stdin a command appends without being told to.
type stdinPolicy int

const (
	// redirectedStdin is for commands that return at once. Scripts call them many
	// times, so an idle pipe or socket that they inherit must cost no timeout.
	redirectedStdin stdinPolicy = iota
	// uncontestedStdin also takes what a wrapper such as timeout, ssh or a script passes on.
	uncontestedStdin
)

func (policy stdinPolicy) accepts(info fs.FileInfo) bool {
	origin := findStdinOrigin(info)
	if policy == uncontestedStdin {
		return origin != stdinContested
	}
	return origin == stdinRedirected && info.Mode().Type() != fs.ModeSocket
}

// appendStdin attaches stdin to req, if it is a file, pipe or socket that policy
// accepts and that attachments do not already name. noun is what notes call req.
func appendStdin(req *wire.Request, noun string, attachments []string, policy stdinPolicy) error {
	info, err := os.Stdin.Stat()
	if err != nil || !holdsNewInput(info, attachments) {
		return nil //nolint:nilerr // a closed stdin holds no input
	}
	switch {
	case !policy.accepts(info):
		if info.Mode().Type() != fs.ModeSocket && pollStdin(0)&unix.POLLIN != 0 {
			note("stdin is shared with the calling program, and is not read; to append it to the %s, add: --attach -", noun)
		}
		return nil
	case pollStdin(stdinTimeout) == 0:
		note("stdin was silent for %v, so the %s goes without it; --attach - waits for it, and </dev/null does not wait", stdinTimeout, noun)
		return nil
	}
	// A slow producer's output is not cut short.
	reminder := time.AfterFunc(stdinTimeout, func() { note("waiting for the end of stdin") })
	data, err := readSome(os.Stdin)
	reminder.Stop()
	if err == nil {
		err = attachData(req, stdinName, data)
	}
	switch {
	case errors.Is(err, volume.ErrEmpty):
	case err != nil:
		return usage("cannot append stdin to the %s: %v; to leave it out, add: </dev/null", noun, cause(err))
	default:
		note("appended %d bytes of stdin to the %s", len(data), noun)
	}
	return nil
}

// holdsNewInput reports whether stdin, which info describes, is a readable pipe or socket,
// or a file that nobody has begun to read, and is not among attachments.
func holdsNewInput(info fs.FileInfo, attachments []string) bool {
	flags, err := unix.FcntlInt(uintptr(unix.Stdin), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE == unix.O_WRONLY {
		return false
	}
	if slices.ContainsFunc(attachments, func(path string) bool {
		other, err := os.Stat(path)
		return path == "-" || err == nil && os.SameFile(info, other)
	}) {
		return false
	}
	if info.Mode().IsRegular() {
		offset, err := os.Stdin.Seek(0, io.SeekCurrent)
		return err == nil && offset == 0 && info.Size() > 0
	}
	return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// pollStdin waits at most timeout for data or the end of stdin, and returns
// the events of poll(2), which are 0 after a timeout.
func pollStdin(timeout time.Duration) int16 {
	deadline := time.Now().Add(timeout)
	for {
		fds := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, int(max(0, time.Until(deadline).Milliseconds()))); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}
