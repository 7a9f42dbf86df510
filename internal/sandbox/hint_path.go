package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/sandbox/confine"
)

// findPathHint checks the paths in line against the rules. A hidden path
// explains a failure whatever the wording; a read-only one needs a denial's text.
func (h *Helper) findPathHint(line outputLine) string {
	isMissing := line.contains("no such file", "connection refused")
	for _, path := range pathsIn(line.text, h.WorkDir()) {
		var hint string
		switch {
		case (line.isDenial || isMissing || line.contains("connect")) && isSocket(path):
			hint = h.socketHint(path)
		case line.isDenial:
			target := confine.ResolvePath(path)
			hint = cmp.Or(h.hiddenHint(path), h.hiddenHint(target), h.writeHint(target))
		case isMissing || !confine.Within(path, "/dev"):
			hint = h.hiddenHint(path)
		}
		if hint != "" {
			return hint
		}
	}
	return ""
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeSocket != 0
}

// socketHint explains why commands cannot connect to the host's socket at path.
func (h *Helper) socketHint(path string) string {
	resolved := confine.ResolvePath(path)
	if rule := confine.Governing(h.rules, resolved); rule.Access == confine.Write && rule.Layer == "" || unix.Access(path, unix.W_OK) != nil {
		return ""
	}
	if confine.Within(resolved, h.config.State) {
		return h.hiddenHint(resolved)
	}
	return fmt.Sprintf("The sandbox blocks the socket %q. A person can allow it with --writable %[1]q.", path)
}

// denialHint explains a deny rule that gives path less than the required access.
func (h *Helper) denialHint(path string, required confine.Access) string {
	path = replacePrefix(path, h.WorkDir(), h.config.Project)
	denied, verb := h.config.DenyRead, "Read"
	if required == confine.Write && !withinAny(path, denied...) {
		denied, verb = h.config.DenyWrite, "Edit"
	}
	if i := slices.IndexFunc(denied, func(d string) bool { return confine.Within(path, d) }); i >= 0 {
		return fmt.Sprintf("The sandbox enforces a deny rule, %s on %q, from the user's settings. Do not work around it.", verb, denied[i])
	}
	return ""
}

func (h *Helper) hiddenHint(path string) string {
	path = filepath.Clean(path)
	switch rule := confine.Governing(h.rules, path); {
	case rule.Access != confine.Hidden:
		return ""
	case h.denialHint(path, confine.Read) != "":
		return h.denialHint(path, confine.Read)
	case rule.Path == h.config.Project:
		return h.parentHint()
	case confine.Within(h.config.Folder, rule.Path) || rule.Path == h.config.State:
		return "The sandbox hides the harness's own files."
	case rule.Path != "/dev":
		return fmt.Sprintf("The sandbox hides %q. A person can allow it with --readable, or with --writable if it is a socket.", rule.Path)
	case exists(path):
		return fmt.Sprintf("The sandbox hides most devices. A person can allow this one with --writable %q.", path)
	}
	return ""
}

// findHiddenByName returns the hint for the hidden path whose last component is name.
func (h *Helper) findHiddenByName(name string) string {
	for _, rule := range h.rules {
		if rule.Access == confine.Hidden && filepath.Base(rule.Path) == name {
			return h.hiddenHint(rule.Path)
		}
	}
	return ""
}

func (h *Helper) parentHint() string {
	return fmt.Sprintf("The sandbox keeps this agent out of its parent's files in %q. Its own copy is %q: "+
		"use that path, and regenerate any file that names the parent's.", h.config.Project, h.WorkDir())
}

func (h *Helper) writeHint(path string) string {
	switch rule := confine.Governing(h.rules, path); {
	case rule.Access == confine.Write:
		return cmp.Or(h.carvedHint(filepath.Dir(path)), ownerHint(path))
	case h.denialHint(path, confine.Write) != "":
		return h.denialHint(path, confine.Write)
	case rule.Path == h.WorkDir():
		return readOnlyHint
	case h.config.Root && slices.Contains(strings.Split(rule.Path, "/"), ".git"):
		return gitHint
	case rule.Path == h.config.Project:
		return h.parentHint()
	}
	existing := findExistingAncestor(path)
	switch {
	case unix.Access(existing, unix.W_OK) != nil:
		return "" // it would fail outside the sandbox too
	case existing == "/tmp" || existing == "/private/tmp":
		return "The sandbox cannot give commands a private /tmp on this machine. Use $TMPDIR, or a person can allow the host's with --writable /tmp."
	}
	return fmt.Sprintf("The sandbox lets commands change only the workspace, $TMPDIR and build caches. "+
		"A person can allow more with --writable %q.", existing)
}

func findExistingAncestor(path string) string {
	for !exists(path) {
		path = filepath.Dir(path)
	}
	return path
}

// ownerHint explains a denial that uid 0 gets only because it has no capabilities.
func ownerHint(path string) string {
	if path = findExistingAncestor(path); os.Geteuid() != 0 || !hasOtherOwner(path) {
		return ""
	}
	return fmt.Sprintf("The sandbox drops the capabilities of uid 0, and %q belongs to another user. A person can change its owner with chown.", path)
}

// carvedHint explains a writable directory in which Landlock allows no new files.
func (h *Helper) carvedHint(directory string) string {
	for _, rule := range h.rules {
		if h.config.Level == Landlock && rule.Access != confine.Write && confine.Within(rule.Path, directory) && h.denialHint(rule.Path, confine.Write) == "" {
			return fmt.Sprintf("To protect %q, the sandbox cannot allow files to be created or removed directly in %q. Use a subdirectory.", rule.Path, directory)
		}
	}
	return ""
}

// pathsIn returns what may be paths in an error message, last first: a message
// starts with its program and ends with its cause.
func pathsIn(line, workDir string) []string {
	var absolute, relative []string
	parts := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(":'\"`‘’„“”«»\n", r) })
	for i, part := range slices.Backward(parts) {
		part = strings.TrimSpace(part)
		switch at := strings.Index(" "+part, " /"); {
		case at == 0 && i > 0 && strings.HasPrefix(part, "//") && !strings.HasPrefix(part, "///"): // a URL's host
		case at >= 0 && (i > 0 || at > 0 || len(parts) <= 2):
			word, _, _ := strings.Cut(part[at:], " ")
			absolute = append(absolute, filepath.Clean(part[at:]), filepath.Clean(strings.TrimRight(word, ".,;)]")))
		case i > 0 && i < len(parts)-1 && part != "" && !strings.Contains(part, " "):
			relative = append(relative, filepath.Join(workDir, part))
		case i < len(parts)-1 && containsAny(strings.ToLower(part), "open ", "read ", "create ", "write "): // as in "cannot open NAME"
			relative = append(relative, filepath.Join(workDir, part[strings.LastIndexByte(part, ' ')+1:]))
		}
	}
	return slices.Compact(append(absolute, relative...))
}
