package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/sandbox/confine"
)

// withDenials returns p with c.DenyRead and c.DenyWrite added, on the paths
// that commands see.
func (c Config) withDenials(p confine.Plan) confine.Plan {
	for _, denial := range slices.Concat(rulesFor(confine.Hidden, c.DenyRead...), rulesFor(confine.Read, c.DenyWrite...)) {
		for _, path := range c.listDeniedPaths(denial.Path) {
			if denial.Path = path; withinAny(c.Project, path) || withinAny(c.WorkDir(), path) || withinAny(c.TmpDir, path) {
				p.Rules = c.denyAncestor(p.Rules, denial)
			} else {
				p.Denials = append(p.Denials, denial)
			}
		}
	}
	p.Replaceable = slices.DeleteFunc(p.Replaceable, func(path string) bool {
		return slices.ContainsFunc(slices.Concat(c.DenyRead, c.DenyWrite), func(denied string) bool { return withinAny(path, c.listDeniedPaths(denied)...) })
	})
	return p
}

// listDeniedPaths returns path as commands see it, and the target of its
// symbolic links. In a fork with namespaces, the helper resolves those.
func (c Config) listDeniedPaths(path string) []string {
	path = filepath.Clean(path)
	for ancestor := path; ancestor != "/" && !confine.Within(path, c.Project); ancestor = filepath.Dir(ancestor) {
		if slices.Contains(resolve(ancestor), c.Project) {
			path = replacePrefix(path, ancestor, c.Project)
		}
	}
	if c.Level == Namespaces && c.isFork() && confine.Within(path, c.Project) {
		return []string{path}
	}
	inWorkspace := replacePrefix(path, c.Project, c.WorkDir())
	paths := []string{path, confine.ResolvePath(path), inWorkspace, confine.ResolvePath(inWorkspace)}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// denyAncestor applies a denial that contains the project, the workspace or
// $TMPDIR. No command could run without those, so $TMPDIR stays writable and the
// workspace stays readable.
func (c Config) denyAncestor(rules []confine.Rule, denial confine.Rule) []confine.Rule {
	var kept []confine.Rule
	for _, r := range rules {
		switch {
		case r.Path == c.TmpDir || r.Source == c.TmpDir || r.Layer != "" && r.Path == "/tmp":
			kept = append(kept, r)
		case confine.Within(r.Path, c.WorkDir()) && r.Access != confine.Hidden:
			if confine.Within(c.Project, denial.Path) && (denial.Access == confine.Read || denial.Path == c.Project) {
				r.Access = confine.Read
			}
			kept = append(kept, r)
		}
	}
	return confine.Sorted(append(kept, confine.ApplyDenials(rules, []confine.Rule{denial})...))
}

// replacePrefix returns path with the directory from replaced by to, or path
// itself if it is not within from.
func replacePrefix(path, from, to string) string {
	if !confine.Within(path, from) {
		return path
	}
	return filepath.Join(to, path[len(from):])
}
