package permission

import (
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/internal/tool"
)

// matchAllowRules reports whether allow rules cover every part of r. If not, it
// returns the narrowest rules that would, or none if no rule can.
func (p *Policy) matchAllowRules(workspace Workspace, r *request) (allowed bool, suggested []string) {
	toolNames := r.toolNames
	if bash, ok := r.args.(tool.BashArgs); ok && bash.Outside {
		toolNames = []string{toolOutside} // a Bash rule allows a command only in the sandbox
	}
	var patterns []commandPattern
	for _, rule := range p.allow.other {
		switch {
		case !rule.matchesTool(toolNames):
		case rule.specifier == "":
			return true, nil
		case r.script != nil:
			patterns = append(patterns, parseCommandPattern(rule.specifier))
		}
	}
	switch {
	case r.script != nil:
		return p.matchAllowedScript(workspace, r.script, toolNames[0], patterns)
	case strings.HasPrefix(toolNames[0], mcpPrefix):
		return false, toolNames[:1]
	case !slices.Contains(toolNames, toolEdit) || len(r.accesses) == 0:
		return false, nil
	case p.allowsWrite(workspace, r.accesses[0].name):
		return true, nil
	}
	requested, resolved := p.resolvePath(workspace, r.accesses[0].name)
	relative, inside := relativeTo(p.project, requested)
	if !inside || relative == "." || requested != resolved || relative != strings.TrimSpace(relative) {
		return false, nil
	}
	return false, []string{toolEdit + "(/" + escapeCharacters(relative, `*?[]\`) + ")"}
}

// allowsWrite reports whether Edit rules allow both name and the path that it resolves to.
func (p *Policy) allowsWrite(workspace Workspace, name string) bool {
	requested, resolved := p.resolvePath(workspace, name)
	_, inside := relativeTo(p.project, resolved)
	allowsAll := slices.ContainsFunc(p.allow.other, func(rule toolRule) bool { return rule.toolName == toolEdit && rule.specifier == "" })
	return allowsAll && inside || p.allow.edit.find(requested) != nil && p.allow.edit.find(resolved) != nil
}

func (p *Policy) matchAllowedScript(workspace Workspace, s *script, toolName string, patterns []commandPattern) (allowed bool, suggested []string) {
	source := strings.TrimSpace(s.source)
	formatRule := func(text string) string { return toolName + "(" + escapeCharacters(text, `*\`) + ")" }
	if slices.ContainsFunc(patterns, func(p commandPattern) bool { return p.isExact() && p.match(source) }) {
		return true, nil
	}
	changesDirectory := slices.ContainsFunc(s.commands, func(c command) bool {
		return slices.ContainsFunc(c.words, func(w word) bool { return w.value == "cd" || w.value == "pushd" })
	})
	isUncovered := func(r redirection) bool {
		isNetwork := strings.HasPrefix(path.Clean(r.target.value), "/dev/") // bash implements /dev/tcp
		return r.target.dynamic || isNetwork || toolName == toolOutside || r.writes && (changesDirectory || !p.allowsWrite(workspace, r.target.value))
	}
	if s.opaque || len(s.commands) == 0 || slices.ContainsFunc(s.redirections, isUncovered) {
		return false, []string{formatRule(source)}
	}
	for _, c := range s.commands {
		if rule := formatRule(joinSources(slices.Concat(c.assignments, c.words))); !c.isAllowed(patterns) && !slices.Contains(suggested, rule) {
			suggested = append(suggested, rule)
		}
		if len(suggested) > maxSuggestionCount {
			return false, []string{formatRule(source)}
		}
	}
	if toolName == toolOutside && len(suggested) > 0 {
		return false, []string{formatRule(source)} // its parts must not be usable in other combinations
	}
	return len(suggested) == 0, suggested
}

// maxSuggestionCount is the most rules that are suggested for one script.
const maxSuggestionCount = 5
