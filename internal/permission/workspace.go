package permission

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Workspace is one agent's view of the project. The zero value is the project directory itself.
type Workspace struct {
	Files     fs.FS  // a child's fork
	Directory string // where the fork is on the host, if commands see it there
}

// maxLinkCount bounds the symbolic links that are followed for one path.
const maxLinkCount = 40

// resolvePath returns the absolute path of name, which may be relative to the
// project, before and after following symbolic links. A path in the workspace
// is returned under the project's path.
func (p *Policy) resolvePath(workspace Workspace, name string) (requested, resolved string) {
	toProject := func(name string) string {
		if relative, ok := relativeTo(workspace.Directory, name); ok && workspace.Directory != "" {
			return path.Join(p.project, relative)
		}
		return name
	}
	if !path.IsAbs(name) {
		name = p.project + "/" + name
	}
	requested, resolved = toProject(path.Clean(name)), "/"
	for linkCount := 0; name != "" && linkCount <= maxLinkCount; {
		var component string
		component, name, _ = strings.Cut(name, "/")
		next := toProject(path.Join(resolved, component))
		target, err := p.readLink(workspace, next)
		if err != nil {
			resolved = next
			continue
		}
		if linkCount++; path.IsAbs(target) {
			resolved = "/"
		}
		name = target + "/" + name
	}
	return requested, resolved
}

func (p *Policy) readLink(workspace Workspace, name string) (string, error) {
	if relative, ok := relativeTo(p.project, name); ok && workspace.Files != nil {
		return fs.ReadLink(workspace.Files, relative)
	}
	return os.Readlink(name)
}

func (p *Policy) readDirectory(workspace Workspace, name string) ([]fs.DirEntry, error) {
	if relative, ok := relativeTo(p.project, name); ok && workspace.Files != nil {
		return fs.ReadDir(workspace.Files, relative)
	}
	return os.ReadDir(name)
}

// FindReadDenial returns the deny rule that forbids reading name in workspace,
// directly or through symbolic links, or nil.
func (p *Policy) FindReadDenial(workspace Workspace, name string) *Rule {
	return p.findPathRule(workspace, p.deny.read, name)
}

// FindWriteDenial is [Policy.FindReadDenial] for a write, which a Read rule forbids too.
func (p *Policy) FindWriteDenial(workspace Workspace, name string) *Rule {
	if rule := p.findPathRule(workspace, p.deny.edit, name); rule != nil {
		return rule
	}
	return p.FindReadDenial(workspace, name)
}

func (p *Policy) findPathRule(workspace Workspace, rules pathRules, name string) *Rule {
	if len(rules) == 0 {
		return nil
	}
	requested, resolved := p.resolvePath(workspace, name)
	if rule := rules.find(requested); rule != nil || resolved == requested {
		return rule
	}
	return rules.find(resolved)
}

// DeniesPaths reports whether the policy has a Read or Edit deny rule with a path.
func (p *Policy) DeniesPaths() bool { return len(p.deny.read)+len(p.deny.edit) > 0 }

// HasPathRules reports whether the policy has any Read or Edit rule with a path.
func (p *Policy) HasPathRules() bool {
	return p.DeniesPaths() || len(p.ask.read)+len(p.ask.edit)+len(p.allow.edit) > 0
}

// NoSandboxWarning is what a user must know if [Policy.DeniesPaths] and there is no sandbox.
const NoSandboxWarning = "there is no sandbox here, so Read and Edit deny rules cover only the file tools and the paths that a command names"

// ResolveInProject returns the project-relative path that name resolves to in
// workspace, or "" and false if that is outside the project.
func (p *Policy) ResolveInProject(workspace Workspace, name string) (string, bool) {
	_, resolved := p.resolvePath(workspace, name)
	if relative, inside := relativeTo(p.project, resolved); inside {
		return relative, true
	}
	return "", false
}

// IsAtOrBelow reports whether the absolute path name is directory or is inside it.
func IsAtOrBelow(directory, name string) bool {
	_, ok := relativeTo(directory, name)
	return ok
}

// DeniedPaths holds the absolute paths that the sandbox must protect. A directory includes its contents.
type DeniedPaths struct{ Read, Write []string }

// ListDeniedPaths expands the deny rules: to each path that a rule names without
// a wildcard, whether or not it exists, and to the existing paths that a wildcard
// matches. It reads the workspace's directories only if there is such a wildcard.
func (p *Policy) ListDeniedPaths(workspace Workspace) DeniedPaths {
	var paths DeniedPaths
	add := func(name string) bool {
		switch {
		case p.deny.read.findExactly(name) != nil:
			paths.Read = append(paths.Read, name)
			return true
		case p.deny.edit.findExactly(name) != nil:
			paths.Write = append(paths.Write, name)
		}
		return false
	}
	walkProject := false
	for _, rule := range slices.Concat(p.deny.read, p.deny.edit) {
		prefix, glob := rule.pattern.splitLiteralPrefix()
		_, insideProject := relativeTo(p.project, prefix)
		_, aboveProject := relativeTo(prefix, p.project)
		if base, ok := strings.CutPrefix(glob, "**/"); ok && aboveProject && !strings.ContainsAny(base, `*?[\`) {
			add(path.Join(p.project, base))
		}
		switch {
		case rule.pattern.negated:
		case glob == "":
			add(prefix)
		case aboveProject && strings.Contains(glob, "**"):
			walkProject = true
		case insideProject && strings.Contains(glob, "**"):
			p.walk(workspace, prefix, add)
		case !strings.Contains(glob, "**"):
			p.expandGlob(workspace, prefix, glob, func(name string) { add(name) })
		}
	}
	if walkProject {
		p.walk(workspace, p.project, add)
	}
	slices.Sort(paths.Read)
	slices.Sort(paths.Write)
	return DeniedPaths{slices.Compact(paths.Read), slices.Compact(paths.Write)}
}

// walk calls visit for each path below directory, and skips the contents of one
// for which visit returns true. It also skips the contents of dependency
// directories, where a rule such as Read(*.pem) would break installed packages.
func (p *Policy) walk(workspace Workspace, directory string, visit func(name string) bool) {
	entries, _ := p.readDirectory(workspace, directory) // a command cannot list it either
	for _, entry := range entries {
		name := path.Join(directory, entry.Name())
		if !visit(name) && entry.IsDir() && !slices.Contains([]string{".git", "node_modules", "site-packages"}, entry.Name()) {
			p.walk(workspace, name, visit)
		}
	}
}

// expandGlob calls visit for each existing path that glob, which has no **, matches below directory.
func (p *Policy) expandGlob(workspace Workspace, directory, glob string, visit func(name string)) {
	if glob == "" {
		visit(directory)
		return
	}
	component, rest, _ := strings.Cut(glob, "/")
	entries, _ := p.readDirectory(workspace, directory)
	for _, entry := range entries {
		if matched, _ := doublestar.Match(strings.ToLower(component), strings.ToLower(entry.Name())); matched {
			p.expandGlob(workspace, path.Join(directory, entry.Name()), rest, visit)
		}
	}
}

// ListUnexpandedRules returns the deny rules whose ** reaches outside the
// project, where [Policy.ListDeniedPaths] does not search.
func (p *Policy) ListUnexpandedRules() []Rule {
	var rules []Rule
	for _, rule := range slices.Concat(p.deny.read, p.deny.edit) {
		prefix, glob := rule.pattern.splitLiteralPrefix()
		if _, inside := relativeTo(p.project, prefix); !inside && strings.Contains(glob, "**") {
			rules = append(rules, rule.Rule)
		}
	}
	return slices.Compact(rules)
}

// FilterFiles returns files, which must be those of workspace, with an error
// in place of the content of each path that a Read rule denies.
func (p *Policy) FilterFiles(workspace Workspace, files fs.FS) fs.FS {
	if len(p.deny.read) == 0 {
		return files
	}
	return filteredFS{files, p, workspace}
}

type filteredFS struct {
	files     fs.FS
	policy    *Policy
	workspace Workspace
}

func (f filteredFS) Open(name string) (fs.File, error) {
	if rule := f.policy.FindReadDenial(f.workspace, name); rule != nil {
		return nil, fmt.Errorf("the user's permission rule %s denies reading it", rule.Text)
	}
	return f.files.Open(name)
}

func (f filteredFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(f.files, name) }
func (f filteredFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.files, name) }
func (f filteredFS) ReadLink(name string) (string, error)   { return fs.ReadLink(f.files, name) }
