package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/harness/harness/internal/sandbox/confine"
)

const (
	// privateDirectory, in Config.Folder, holds the private /tmp and caches.
	privateDirectory = "private"
	// mountedTmpDir is $TMPDIR in a sandbox that has a private /tmp.
	mountedTmpDir = "/tmp/harness-tmp"
	// maxTmpDirLength leaves 64 bytes of a Unix socket's path, which macOS limits
	// to 104, for the names that programs create in $TMPDIR.
	maxTmpDirLength = 40
)

// hashPath returns a short file name that identifies path.
func hashPath(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:6])
}

// temporaryRules returns the rules that make the system's temporary directory
// writable, given all other rules. They are empty if one of those covers it.
func (c Config) temporaryRules(env environ, rules []confine.Rule) []confine.Rule {
	var added []confine.Rule
	switch {
	case c.isProbe:
	case c.Level == Namespaces && isRealDir("/tmp"):
		added = []confine.Rule{
			{Path: "/tmp", Access: confine.Write, Layer: filepath.Join(c.Folder, privateDirectory, "tmp")},
			{Path: mountedTmpDir, Access: confine.Write, Source: c.TmpDir},
		}
	case c.Level == Seatbelt:
		added = rulesFor(confine.Write, resolve(env.darwinUserDirectory("T"))...)
	}
	if len(added) == 0 || confine.Governing(rules, added[0].Path) != (confine.Rule{Path: "/", Access: confine.Read}) {
		return nil
	}
	paths := append(resolve(env["HOME"]), c.Project)
	for _, r := range rules {
		paths = append(paths, r.Path)
	}
	return append(added, rulesFor(confine.Read, topLevelEntries(added[0].Path, paths)...)...)
}

// topLevelEntries returns the entries of directory that are or contain one of
// paths. A home or project in a temporary directory is not a temporary file,
// so a write beside it must fail as it would elsewhere.
func topLevelEntries(directory string, paths []string) []string {
	var entries []string
	for _, path := range paths {
		if relative, found := strings.CutPrefix(path, directory+"/"); found {
			name, _, _ := strings.Cut(relative, "/")
			entries = append(entries, filepath.Join(directory, name))
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// tmpDirLinks returns the candidate paths, best first, of the symbolic link
// that shortens $TMPDIR for the helpers that use helperDirectory.
func tmpDirLinks(helperDirectory string) []string {
	name := "harness-" + hashPath(helperDirectory)
	return []string{filepath.Join("/tmp", name), filepath.Join("/var/tmp", name), filepath.Join(os.TempDir(), name)}
}

// linkTmpDir returns a short path of c.TmpDir, and the symbolic link that it
// created for that, if any. The link's target is the parent of c.TmpDir, because
// commands such as find do not follow a link in the last path component.
func (c Config) linkTmpDir() (path, link string) {
	if c.isProbe || len(c.TmpDir) <= maxTmpDirLength {
		return c.TmpDir, ""
	}
	parent, name := filepath.Dir(c.TmpDir), filepath.Base(c.TmpDir)
	for _, link := range tmpDirLinks(c.Folder) {
		if len(link) < len(parent) && !withinAny(link, c.Project) && (os.Symlink(parent, link) == nil || isOwnLink(link, parent)) {
			return filepath.Join(link, name), link
		}
	}
	return c.TmpDir, ""
}

// isOwnLink reports whether link is this user's symbolic link to target.
func isOwnLink(link, target string) bool {
	info, err := os.Lstat(link)
	actual, _ := os.Readlink(link) // "" if it is not a link
	return err == nil && actual == target && ownerOf(info) == os.Geteuid()
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// tmuxRules grants a short directory for tmux's sockets, if tmux is installed
// and rules leave /tmp read-only. tmux resolves symbolic links in the path, so
// $TMPDIR would be too long.
func (c Config) tmuxRules(env environ, rules []confine.Rule) []confine.Rule {
	if confine.Governing(rules, "/tmp").Access == confine.Write || !env.isInstalled("tmux") {
		return nil
	}
	if directory := c.tmuxDirectory(); directory != "" && os.MkdirAll(directory, 0o700) == nil {
		return rulesFor(confine.Write, directory)
	}
	return nil
}

// tmuxDirectory returns the directory of tmuxRules, or "" without c.State.
func (c Config) tmuxDirectory() string {
	return under(strings.Join(resolve(c.State), ""), "tmux", hashPath(c.Folder))
}

// prepareTemporaryPaths returns the variables that locate temporary files, and
// the paths that the helper is to remove when it ends. Java and tmux ignore
// TMPDIR, so they need their own variables unless /tmp is writable.
func (c Config) prepareTemporaryPaths(env environ, plan confine.Plan) (variables environ, transient []string) {
	if confine.Governing(plan.Rules, mountedTmpDir).Source != "" {
		return environ{"TMPDIR": mountedTmpDir}, nil
	}
	tmpDir, link := c.linkTmpDir()
	if variables = (environ{"TMPDIR": tmpDir}); link != "" {
		transient = append(transient, link)
	}
	if directory := c.tmuxDirectory(); confine.Governing(plan.Rules, directory).Path == directory {
		variables["TMUX_TMPDIR"], transient = directory, append(transient, directory)
	}
	// On macOS, Java uses the user's temporary directory.
	if c.Level == Landlock && confine.Governing(plan.Rules, "/tmp").Access != confine.Write && !strings.Contains(env["JAVA_TOOL_OPTIONS"], "java.io.tmpdir") {
		maps.Copy(variables, env.appendOptions("JAVA_TOOL_OPTIONS", `-Djava.io.tmpdir="`+tmpDir+`"`))
	}
	return variables, transient
}

// RemoveTemporaryFiles deletes what the helpers that use helperDirectory as
// their [Config.Folder] can recreate: its "tmp" directory, the private /tmp, the
// private caches and the short link to $TMPDIR. Call it only after [Drained].
func RemoveTemporaryFiles(helperDirectory string) error {
	for _, resolved := range resolve(helperDirectory) {
		for _, link := range tmpDirLinks(resolved) {
			if isOwnLink(link, resolved) {
				_ = os.Remove(link) // a remaining link occupies no space
			}
		}
	}
	return errors.Join(removeTree(filepath.Join(helperDirectory, "tmp")), removeTree(filepath.Join(helperDirectory, privateDirectory)))
}

// removeTree is [os.RemoveAll] for a tree that may contain read-only directories.
func removeTree(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what this leaves
		}
		return nil
	})
	return os.RemoveAll(path)
}
