// Package sandbox runs an agent's commands and file tools in a resident helper
// process, which holds the agent's sandbox and its mounted workspace.
//
// A program that uses it owes three things:
//
//  1. Call [Main] before anything else, in main and in TestMain.
//  2. Give each agent one [Config.Folder], for all its helpers over time.
//  3. Treat an agent's processes as gone only once [Helper.Close] or [Drained]
//     has returned nil.
//
// A helper ends all its processes when its owner dies, however that happens.
package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/sandbox/confine"
)

// Level names a kind of sandbox. [Probe] finds the best that a machine gives.
type Level = confine.Level

// The levels, strongest first.
const (
	// Namespaces is a user, mount and PID namespace, with Landlock inside.
	Namespaces = confine.Namespaces
	// Landlock is Landlock alone.
	Landlock = confine.Landlock
	// Seatbelt is the sandbox of macOS.
	Seatbelt = confine.Seatbelt
	// None confines nothing. Secrets are still kept out of the environment,
	// and processes still end with the helper.
	None = confine.None
)

// Overlay names the layers of an overlay fork. Lower is topmost first. Lower
// and Upper must exist; Work is made, and emptied around each mount.
type Overlay = confine.Overlay

// MaxLowerLayers is the most lower layers that Linux mounts.
const MaxLowerLayers = 500

// Config describes one agent's sandbox. Paths are absolute and may hold any byte.
type Config struct {
	Level Level

	// Project is the project's own path.
	Project string
	// Dir is where the workspace really is: a copy fork's folder, or else empty
	// or Project. With Namespaces it is mounted over Project.
	Dir string
	// Overlay, if set, is mounted at Project. It needs Namespaces.
	Overlay *Overlay
	// ReadOnly keeps commands and file tools from changing the workspace.
	ReadOnly bool
	// Root says that the workspace is the user's own folder. Its git directory
	// is writable wherever it is, apart from what would make git run a program.
	Root bool

	// TmpDir holds the files of the commands' TMPDIR, which is a shorter path of
	// the same directory. It is made if missing.
	TmpDir string
	// Folder is private to the agent's helpers, and holds their lock, saved
	// output, private /tmp and private caches. It is made if missing.
	Folder string
	// State is hidden from commands, except for Dir and TmpDir inside it.
	State string
	// Hidden names more to hide, such as a socket outside State.
	Hidden []string

	// Writable and Readable widen the sandbox. A path that does not exist is
	// skipped. Links are followed at each start, so resolve a path once, when a
	// person gives it, if an agent could change one of its links.
	Writable, Readable []string
	// DenyRead names paths that commands and file tools can neither read nor
	// write, and DenyWrite paths that they cannot write. A directory includes
	// its contents. A path in the workspace is given by the project's path, and
	// need not exist. Both take precedence over Writable and Readable.
	DenyRead, DenyWrite []string
	// Env names variables to pass on although they are, or look like, secrets.
	Env []string
	// NoNetwork leaves commands only a loopback of their own, and with Landlock
	// alone not even that.
	NoNetwork bool
	// Port becomes HARNESS_PORT, unless it is 0.
	Port int

	// Environ is the environment to start from, as [os.Environ] gives it. It
	// also locates the home folder, the build caches and the agent sockets.
	Environ []string
	// Secrets names the variables that hold provider keys.
	Secrets []string

	// ConfigureOutput, if set, is called with each output buffer of [Helper.Run]
	// and the command's script, before the command starts.
	ConfigureOutput func(script string, output *capture.Buffer) `json:"-"`

	// isProbe omits the temporary directories that a probe does not use.
	isProbe bool
}

// WorkDir returns the path at which commands see the workspace.
func (c Config) WorkDir() string {
	if c.Level == Namespaces || c.Dir == "" {
		return c.Project
	}
	return c.Dir
}

func (c Config) validate() error {
	switch {
	case !slices.Contains([]Level{Namespaces, Landlock, Seatbelt, None}, c.Level):
		return fmt.Errorf("unknown sandbox level %q", c.Level)
	case c.Project == "" || c.TmpDir == "" || c.Folder == "":
		return errors.New("a project, a temporary folder and a private folder are required")
	case c.NoNetwork && c.Level == None:
		return errors.New("--no-network needs a sandbox, and there is none")
	}
	paths := slices.Concat([]string{c.Project, c.Dir, c.TmpDir, c.Folder, c.State}, c.Hidden, c.Writable, c.Readable, c.DenyRead, c.DenyWrite)
	if o := c.Overlay; o != nil {
		switch {
		case c.Level != Namespaces:
			return fmt.Errorf("an overlay needs namespaces, and the sandbox level is %q", c.Level)
		case len(o.Lower) == 0 || len(o.Lower) > MaxLowerLayers:
			return fmt.Errorf("an overlay takes 1 to %d lower layers, not %d", MaxLowerLayers, len(o.Lower))
		case o.Upper == "" || o.Work == "":
			return errors.New("an overlay needs an upper and a work folder")
		}
		paths = slices.Concat(paths, o.Lower, []string{o.Upper, o.Work})
	}
	for _, path := range paths {
		if path != "" && !filepath.IsAbs(path) {
			return fmt.Errorf("the path %q is not absolute", path)
		}
	}
	return nil
}
