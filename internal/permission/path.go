package permission

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// pathPattern is the specifier of a Read or Edit rule: a gitignore pattern below a directory.
type pathPattern struct {
	directory string // absolute
	glob      string // doublestar syntax, relative to directory; empty for directory itself
	foldCase  bool   // deny and ask rules ignore letter case, as some filesystems do
	negated   bool
	relative  bool // written without a leading / or ~, so a negation can apply
}

// parsePathPattern parses the specifier of rule for the given project and home directories.
func parsePathPattern(specifier string, rule Rule, project, home string) (pathPattern, error) {
	p := pathPattern{directory: project, foldCase: rule.Decision != Allow}
	glob, negated := strings.CutPrefix(specifier, "!")
	switch p.negated = negated; {
	case negated && rule.Decision == Allow:
		return p, unsupportedError("an allow rule cannot be negated")
	case negated:
		p.relative = true
	case strings.HasPrefix(glob, "//"):
		p.directory = "/"
	case strings.HasPrefix(glob+"/", "~/"):
		p.directory, glob = cmp.Or(home, "/nonexistent"), "/"+glob[1:]
	case strings.HasPrefix(glob, "/"):
		p.directory = cmp.Or(rule.Anchor, project)
	default:
		p.relative = true
	}
	anchored := strings.HasPrefix(glob, "/")
	glob = path.Clean("./" + glob)
	for glob == ".." || strings.HasPrefix(glob, "../") {
		p.directory, glob, anchored = path.Dir(p.directory), path.Clean("./"+glob[2:]), true
	}
	// A pattern that matches a directory matches its contents.
	glob, isTree := strings.CutSuffix(glob, "/**")
	switch {
	case glob == "." || glob == "**":
		glob = ""
	case !anchored && !strings.Contains(glob, "/") && (!isTree || rule.Decision != Allow):
		glob = "**/" + glob
	}
	if p.glob = escapeCharacters(glob, "{}"); !doublestar.ValidatePattern(p.glob) {
		return p, errors.New("the path is not a valid gitignore pattern")
	}
	return p, nil
}

// splitLiteralPrefix returns the longest path that every match is at or below,
// and the rest of the glob, which is empty if the pattern has no wildcard.
func (p pathPattern) splitLiteralPrefix() (prefix, glob string) {
	prefix, glob = p.directory, p.glob
	for glob != "" {
		component, rest, _ := strings.Cut(glob, "/")
		if strings.ContainsAny(component, `*?[\`) {
			break
		}
		prefix, glob = path.Join(prefix, component), rest
	}
	return prefix, glob
}

// resolveLinks returns the pattern at the real location of its literal prefix,
// and reports whether that differs.
func (p pathPattern) resolveLinks() (pathPattern, bool) {
	prefix, glob := p.splitLiteralPrefix()
	resolved, err := filepath.EvalSymlinks(prefix)
	p.directory, p.glob = resolved, glob
	return p, err == nil && resolved != prefix
}

// matchExactly reports whether the pattern matches the absolute path name
// itself, as opposed to one of its parent directories.
func (p pathPattern) matchExactly(name string) bool {
	directory, glob := p.directory, p.glob
	if p.foldCase {
		name, directory, glob = strings.ToLower(name), strings.ToLower(directory), strings.ToLower(glob)
	}
	relative, below := relativeTo(directory, name)
	if !below || relative == "." {
		return below && glob == ""
	}
	if base, anyDepth := strings.CutPrefix(glob, "**/"); anyDepth && !strings.Contains(base, "/") {
		glob, relative = base, path.Base(relative)
	}
	return doublestar.MatchUnvalidated(glob, relative)
}

// relativeTo returns name relative to directory, if name is at or below it.
func relativeTo(directory, name string) (string, bool) {
	if name == directory {
		return ".", true
	}
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(directory, "/"))
	rest, below := strings.CutPrefix(rest, "/")
	return rest, ok && below
}

// pathRules is a list of Read or Edit rules with one decision, in file order.
type pathRules []pathRule

type pathRule struct {
	Rule
	pattern pathPattern
}

// find returns the rule that matches the absolute path name or one of its
// parent directories, or nil.
func (rules pathRules) find(name string) *Rule {
	for len(rules) > 0 {
		if rule := rules.findExactly(name); rule != nil {
			return rule
		}
		if name == path.Dir(name) {
			break
		}
		name = path.Dir(name)
	}
	return nil
}

func (rules pathRules) findExactly(name string) *Rule {
	for index := range rules {
		if rule := &rules[index]; !rule.pattern.negated && rule.pattern.matchExactly(name) && !rules[index+1:].negate(rule, name) {
			return &rule.Rule
		}
	}
	return nil
}

// negate reports whether one of rules is an exception to the earlier rule for name.
func (rules pathRules) negate(earlier *pathRule, name string) bool {
	for _, rule := range rules {
		if rule.pattern.negated && earlier.pattern.relative && rule.File == earlier.File && rule.pattern.matchExactly(name) {
			return true
		}
	}
	return false
}
