// Package confine has the operating system enforce a [Plan]: with mounts and
// Landlock on Linux, and with a Seatbelt profile on macOS. It chooses no paths
// of its own but the system's devices and name-service sockets.
package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Level names the means by which a plan is enforced.
type Level string

// The levels, strongest first.
const (
	Namespaces Level = "namespaces"
	Landlock   Level = "landlock"
	Seatbelt   Level = "seatbelt"
	None       Level = "none"
)

// Access is what commands may do with a path.
type Access uint8

// Each kind of access includes those before it.
const (
	Hidden Access = iota
	Read
	Write
)

// Rule gives the access to a path and all beneath it, up to a deeper rule.
type Rule struct {
	// Path is absolute and holds no symbolic link.
	Path   string
	Access Access `json:",omitzero"`
	// Source is the folder to mount at Path, if it is not Path itself.
	Source string `json:",omitzero"`
	// Layer, with Namespaces, is a directory that receives the writes to Path.
	Layer string `json:",omitzero"`
}

// LayerOverlay returns the overlay that implements r.Layer.
func (r Rule) LayerOverlay() Overlay {
	return Overlay{Lower: []string{r.Path}, Upper: filepath.Join(r.Layer, "upper"), Work: filepath.Join(r.Layer, "work")}
}

// CreateLayers prepares the directory of each rule's Layer for a mount. It
// ignores errors, since [Prepare] falls back to a mount that needs no disk space.
func (p Plan) CreateLayers() {
	for _, layered := range p.Rules {
		if layered.Layer == "" {
			continue
		}
		overlay := layered.LayerOverlay()
		if os.MkdirAll(layered.Layer, 0o700) != nil || os.Mkdir(overlay.Work, 0o700) != nil {
			_ = overlay.EmptyWork()
		}
		if os.Mkdir(overlay.Upper, 0o700) != nil {
			p.clearMountPoints(layered)
		} else if info, err := os.Stat(layered.Path); err == nil {
			_ = os.Chmod(overlay.Upper, info.Mode())
		}
	}
}

// clearMountPoints removes from layered's upper directory the files, links and
// whiteouts that earlier commands left on the path of a deeper rule.
func (p Plan) clearMountPoints(layered Rule) {
	for _, r := range p.Rules {
		relative, found := strings.CutPrefix(r.Path, layered.Path+"/")
		if !found {
			continue
		}
		path := layered.LayerOverlay().Upper
		for name := range strings.SplitSeq(relative, "/") {
			path = filepath.Join(path, name)
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				_ = os.Remove(path)
				break
			}
		}
	}
}

// Overlay names the layers of an overlay mount.
type Overlay struct {
	// Lower holds the frozen layers, topmost first.
	Lower []string
	// Upper takes the changes.
	Upper string
	// Work is scratch space on Upper's filesystem.
	Work string
}

// EmptyWork removes what a volatile mount leaves to forbid the next mount.
func (o Overlay) EmptyWork() error {
	o.unlockWork()
	return os.RemoveAll(filepath.Join(o.Work, "work"))
}

// unlockWork lets a fork be deleted like any folder: the kernel makes these
// with mode 0.
func (o Overlay) unlockWork() {
	for _, name := range []string{"work", "work/incompat", "work/incompat/volatile"} {
		_ = os.Chmod(filepath.Join(o.Work, name), 0o700) // if this matters, a removal will say so
	}
}

// Plan is a sandbox as plain data. What no rule covers can only be read.
type Plan struct {
	Level Level
	// Rules is sorted by [Sorted].
	Rules []Rule
	// Denials lower the access to a path and all beneath it, whatever Rules say.
	// Their paths need not exist, and may contain symbolic links.
	Denials []Rule `json:",omitzero"`
	// Absent lists paths to hide if they appear.
	Absent []string `json:",omitzero"`
	// Replaceable lists read-only files over which a command may rename the
	// file's name plus ".lock", subject to [Jail.ApproveReplacement].
	Replaceable []string `json:",omitzero"`
	// WorkDir is where commands start, and where Overlay is mounted.
	WorkDir   string
	Overlay   *Overlay `json:",omitzero"`
	NoNetwork bool     `json:",omitzero"`
	// UID and GID are the user's, which a new user namespace cannot see.
	UID, GID int
	// AllUsers leaves uid 0 the capabilities to use other users' files where
	// Rules allow it.
	AllUsers bool `json:",omitzero"`
}

// Sorted puts each rule after those that enclose it. Of two rules for one
// path, it keeps the earlier.
func Sorted(rules []Rule) []Rule {
	slices.SortStableFunc(rules, func(a, b Rule) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(rules, func(a, b Rule) bool { return a.Path == b.Path })
}

// Within reports whether path is dir or lies beneath it. Both are clean.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == filepath.Separator || dir == "/")
}

// Governing returns the deepest of the sorted rules that covers path.
func Governing(rules []Rule, path string) Rule {
	for _, r := range slices.Backward(rules) {
		if Within(path, r.Path) {
			return r
		}
	}
	return Rule{Path: "/", Access: Read}
}

// ApplyDenials returns the sorted rules with the access to each denial's path,
// and to all beneath it, lowered to at most that denial's Access.
func ApplyDenials(rules, denials []Rule) []Rule {
	rules = slices.Clone(rules)
	for _, denial := range denials {
		for i, r := range rules {
			if Within(r.Path, denial.Path) {
				rules[i].Access = min(r.Access, denial.Access)
			}
		}
		if Governing(rules, denial.Path).Access > denial.Access {
			rules = Sorted(append(rules, denial))
		}
	}
	return rules
}
