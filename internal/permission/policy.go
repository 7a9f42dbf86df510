package permission

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/tool/filetool"
)

// AgentType is the subagent type that rules and hook matchers see for every child.
const AgentType = "general-purpose"

// Policy is a list of rules, parsed for one project. It is immutable.
type Policy struct {
	project, home    string
	allow, ask, deny ruleList
}

// ruleList holds the rules that have one decision.
type ruleList struct {
	read, edit pathRules
	other      []toolRule
}

// toolRule is a rule without a path.
type toolRule struct {
	Rule
	toolName, specifier string
}

// NewPolicy parses rules for the absolute directories project and home. It
// skips a rule that fails [Rule.Check].
func NewPolicy(rules []Rule, project, home string) *Policy {
	p := &Policy{project: project, home: home}
	lists := map[Decision]*ruleList{Allow: &p.allow, Ask: &p.ask, Deny: &p.deny}
	for _, rule := range rules {
		if rule.Check() != nil {
			continue
		}
		list := lists[rule.Decision]
		toolName, specifier, _ := splitRule(rule.Text)
		_, _, isParameter := splitParameter(toolName, specifier)
		switch {
		case specifier == "" || isParameter || toolName != toolRead && toolName != toolEdit:
			list.other = append(list.other, toolRule{rule, toolName, specifier})
		case toolName == toolRead:
			list.read = p.appendPathRule(list.read, rule, specifier)
		default:
			list.edit = p.appendPathRule(list.edit, rule, specifier)
		}
	}
	return p
}

func (p *Policy) appendPathRule(rules pathRules, rule Rule, specifier string) pathRules {
	pattern, _ := parsePathPattern(specifier, rule, p.project, p.home)
	rules = append(rules, pathRule{rule, pattern})
	if rule.Decision != Allow && !pattern.relative {
		if resolved, differs := pattern.resolveLinks(); differs {
			rules = append(rules, pathRule{rule, resolved})
		}
	}
	return rules
}

// request is a tool call in the terms of rules.
type request struct {
	toolNames []string // the aliased name, then the names of rules that also cover it
	arguments jsontext.Value
	args      tool.Args // nil for an MCP tool
	script    *script
	spellings []string
	accesses  []fileAccess
}

func listToolNames(name string) []string {
	if name == tool.Write {
		return []string{toolWrite, toolEdit}
	}
	return []string{ToolAlias(name)}
}

func (p *Policy) newRequest(name string, arguments jsontext.Value) *request {
	r := &request{toolNames: listToolNames(name), arguments: arguments}
	r.args, _ = tool.Parse(name, arguments)
	if file, ok := tool.FileRequest(r.args); ok {
		r.accesses = []fileAccess{{name: file.Path, writes: file.Op.Changes()}}
		if file.Op == filetool.Cat {
			r.toolNames = append(r.toolNames, toolRead)
		}
	}
	switch args := r.args.(type) {
	case tool.BashArgs:
		if args.Outside {
			r.toolNames = append(r.toolNames, toolOutside)
		}
		r.script = parseScript(args.Command, p.home)
	case tool.FSCommand:
		if args.Verb == tool.Checkout {
			for _, name := range args.Paths {
				r.accesses = append(r.accesses, fileAccess{name: name, writes: true})
			}
		}
	}
	return r
}

// analyzeScript adds what deny and ask rules are compared with.
func (r *request) analyzeScript() {
	if r.script != nil {
		invocations := r.script.listInvocations(0)
		r.spellings, r.accesses = r.script.listSpellings(invocations), r.script.listFileAccesses(invocations)
	}
}

// IsEmpty reports whether the policy has no rules.
func (p *Policy) IsEmpty() bool { return p.allow.isEmpty() && p.ask.isEmpty() && p.deny.isEmpty() }

func (l *ruleList) isEmpty() bool { return len(l.read)+len(l.edit)+len(l.other) == 0 }

// Match reports which rules match a call to the tool named name in workspace.
// If no allow rule does, it suggests rules that would allow exactly this call.
func (p *Policy) Match(workspace Workspace, name string, arguments jsontext.Value) core.RuleMatches {
	var matches core.RuleMatches
	r := p.newRequest(name, arguments)
	var suggested []string
	matches.Allow, suggested = p.matchAllowRules(workspace, r)
	const maxSuggestionBytes = 1000
	if text := strings.Join(suggested, "\n"); len(text) <= maxSuggestionBytes && !slices.ContainsFunc(suggested, isUnsavable) {
		matches.Suggested = text
	}
	r.analyzeScript()
	matches.Ask, matches.Deny = p.findRestriction(workspace, &p.ask, r).describe(), p.findRestriction(workspace, &p.deny, r).describe()
	return matches
}

// isUnsavable reports whether the allow rule text would not be read back as it is from a line of a file.
func isUnsavable(text string) bool {
	toolName, specifier, _ := splitRule(text)
	isVerbatim := text == toolName && strings.HasPrefix(text, mcpPrefix) || specifier != "" && text == toolName+"("+specifier+")"
	return !isVerbatim || strings.Contains(text, "\n") || Rule{Decision: Allow, Text: text}.Check() != nil
}

func (r *Rule) describe() string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%.200s", r.Text)
}

// MatchesCondition reports whether the rule text, the "if" of a hook, may match
// a call. It also returns true if that cannot be determined.
func MatchesCondition(text, project, home, name string, arguments jsontext.Value) bool {
	rule := Rule{Decision: Ask, Text: text}
	toolName, specifier, _ := splitRule(text)
	if toolName == toolWrite && specifier != "" && name == tool.Write {
		rule.Text, toolName = toolEdit+"("+specifier+")", toolEdit
	}
	rules := []Rule{rule}
	if toolName == toolEdit || toolName == toolRead { // the pattern may also match the end of a path
		rules = append(rules, Rule{Decision: Ask, Text: toolName + "(//**/" + strings.TrimLeft(strings.TrimPrefix(specifier, "./"), "~/") + ")"})
	}
	p := NewPolicy(rules, project, home)
	r := p.newRequest(name, arguments)
	if !(toolRule{toolName: toolName}).matchesTool(r.toolNames) {
		return false
	}
	r.analyzeScript()
	isDynamic := func(c command) bool {
		return slices.ContainsFunc(c.words[:min(2, len(c.words))], func(w word) bool { return w.dynamic }) &&
			(c.words[0].dynamic || strings.HasPrefix(specifier, c.words[0].value+" "))
	}
	return rule.Check() != nil || r.script != nil && slices.ContainsFunc(r.script.commands, isDynamic) || p.findRestriction(Workspace{}, &p.ask, r) != nil
}

// DeniesTool reports whether a deny rule without a specifier matches the tool named name.
func (p *Policy) DeniesTool(name string) bool {
	return slices.ContainsFunc(p.deny.other, func(rule toolRule) bool { return rule.specifier == "" && rule.matchesTool(listToolNames(name)) })
}

func (rule toolRule) matchesTool(toolNames []string) bool {
	return slices.ContainsFunc(toolNames, func(name string) bool {
		isServer := strings.HasPrefix(rule.toolName, mcpPrefix) && strings.Count(rule.toolName, "__") == 1
		return parseWildcard(rule.toolName).match(name) || isServer && strings.HasPrefix(name, rule.toolName+"__")
	})
}

// findRestriction returns a rule in list, the ask or deny rules, that matches any part of r, or nil.
func (p *Policy) findRestriction(workspace Workspace, list *ruleList, r *request) *Rule {
	for index := range list.other {
		if rule := &list.other[index]; rule.matchesTool(r.toolNames) && rule.matchesAnyPart(r) {
			return &rule.Rule
		}
	}
	if len(list.read)+len(list.edit) == 0 {
		return nil
	}
	for _, access := range r.accesses {
		names := []string{access.name}
		if access.glob {
			requested, _ := p.resolvePath(workspace, access.name)
			prefix, glob := pathPattern{directory: "/", glob: requested[1:]}.splitLiteralPrefix()
			p.expandGlob(workspace, prefix, glob, func(name string) {
				// The shell's wildcards do not match a leading dot.
				if !strings.HasPrefix(path.Base(name), ".") || strings.HasPrefix(path.Base(glob), ".") {
					names = append(names, name)
				}
			})
		}
		for _, name := range names {
			rule := p.findPathRule(workspace, list.read, name)
			if access.writes {
				rule = cmp.Or(rule, p.findPathRule(workspace, list.edit, name))
			}
			if rule != nil {
				return rule
			}
		}
	}
	return nil
}

func (rule toolRule) matchesAnyPart(r *request) bool {
	name, value, isParameter := splitParameter(rule.toolName, rule.specifier)
	switch {
	case rule.specifier == "" || isParameter && r.matchesParameter(name, value):
		return true
	case r.script == nil:
		return rule.toolName == toolAgent && parseWildcard(rule.specifier).match(AgentType)
	}
	pattern := parseCommandPattern(rule.specifier)
	if slices.ContainsFunc(r.spellings, pattern.match) || pattern.isExact() && pattern.match(strings.TrimSpace(r.script.source)) {
		return true
	}
	// Only a pattern that itself has an operator, such as "curl * | sh", can span commands.
	spansCommands := strings.ContainsAny(rule.specifier, "|&;<>\n") || strings.HasPrefix(rule.specifier, "time ")
	return spansCommands && (pattern.match(strings.TrimSpace(r.script.source)) || slices.ContainsFunc(r.script.statements, pattern.match))
}

// matchesParameter reports whether the argument name has a value that matches
// pattern, ignoring letter case. Any element of a list may match, and an object always does.
func (r *request) matchesParameter(name, pattern string) bool {
	var members map[string]jsontext.Value
	if json.Unmarshal(r.arguments, &members, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return true
	}
	setFlag := func(value bool, names ...string) {
		for _, name := range names {
			if value {
				members[name] = jsontext.Value("true")
			}
		}
	}
	switch args := r.args.(type) {
	case tool.BashArgs:
		setFlag(args.Background, "background", "run_in_background")
		setFlag(args.Outside, "outside", "dangerouslyDisableSandbox")
	case tool.SpawnArgs:
		members["subagent_type"], members["prompt"] = jsontext.Value(`"`+AgentType+`"`), members["task"]
	}
	for key, value := range members {
		if strings.EqualFold(key, name) && matchesValue(parseWildcard(strings.ToLower(pattern)), value) {
			return true
		}
	}
	return false
}

func matchesValue(pattern wildcard, value jsontext.Value) bool {
	switch value.Kind() {
	case '{':
		return true
	case 'n':
		return false
	case '[':
		var elements []jsontext.Value
		return json.Unmarshal(value, &elements) != nil || slices.ContainsFunc(elements, func(element jsontext.Value) bool { return matchesValue(pattern, element) })
	case '"':
		var text string
		return json.Unmarshal(value, &text) != nil || pattern.match(strings.ToLower(text))
	default:
		return pattern.match(string(value))
	}
}
