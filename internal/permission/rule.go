// Package permission parses permission rules in Claude Code's syntax, and
// reports which of them match a tool call.
//
// It makes no decision: package core applies the precedence of deny over ask
// over allow to the [core.RuleMatches] that [Policy.Match] returns. Matching a
// command's text guards against accidents. Path denials are also enforced by
// the sandbox, which receives them from [Policy.ListDeniedPaths].
package permission

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Decision names the list that a rule is in.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// The tool names that have a specifier syntax of their own.
const (
	toolBash    = "Bash"
	toolOutside = "Outside" // bash with outside set
	toolRead    = "Read"
	toolEdit    = "Edit"
	toolWrite   = "Write"
	toolAgent   = "Agent"
	mcpPrefix   = "mcp__"
)

// maxRuleBytes is the length limit of Rule.Text.
const maxRuleBytes = 16 << 10

// Rule is one permission rule, as it is pinned in a run's settings.
type Rule struct {
	Decision Decision `json:"decision"`
	Text     string   `json:"rule"`          // TOOL or TOOL(SPECIFIER)
	File     string   `json:"file,omitzero"` // the settings file; a negation applies only within it
	// Anchor is the directory that a path with one leading slash is relative
	// to. It is empty for the project directory.
	Anchor string `json:"anchor,omitzero"`
}

// ErrUnsupported marks a well-formed rule that can match no call in harness.
var ErrUnsupported = errors.New("unsupported permission rule")

type unsupportedError string

func (e unsupportedError) Error() string        { return string(e) }
func (e unsupportedError) Is(target error) bool { return target == ErrUnsupported }

// ToolAlias returns the name that Claude Code has for the tool named name, or
// name itself if Claude Code has no such tool.
func ToolAlias(name string) string {
	switch name {
	case "bash", "read", "write", "edit":
		return strings.ToUpper(name[:1]) + name[1:]
	case "spawn", "Task":
		return toolAgent
	default:
		return name
	}
}

// splitRule returns the aliased tool name and the specifier of text. The
// specifier of TOOL, TOOL() and TOOL(*) is empty.
func splitRule(text string) (toolName, specifier string, err error) {
	toolName, rest, hasSpecifier := strings.Cut(strings.TrimSpace(text), "(")
	specifier, closed := strings.CutSuffix(rest, ")")
	toolName = strings.TrimSpace(toolName)
	switch {
	case len(text) > maxRuleBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", "", fmt.Errorf("a rule must be valid UTF-8 of at most %d bytes, without NUL", maxRuleBytes)
	case toolName == "" || strings.ContainsAny(toolName, ") \t\n") || hasSpecifier && !closed:
		return "", "", errors.New("a rule must be TOOL or TOOL(SPECIFIER), such as Bash(git push *)")
	}
	if specifier = strings.TrimSpace(specifier); specifier == "*" {
		specifier = ""
	}
	return ToolAlias(toolName), specifier, nil
}

// Check returns an error if the rule is malformed. The error matches
// [ErrUnsupported] if the rule is well-formed and can match no call.
func (r Rule) Check() error {
	toolName, specifier, err := splitRule(r.Text)
	_, _, isParameter := splitParameter(toolName, specifier)
	isMCP := strings.HasPrefix(toolName, mcpPrefix)
	switch {
	case !slices.Contains([]Decision{Allow, Ask, Deny}, r.Decision):
		return fmt.Errorf("a rule's decision must be allow, ask or deny, got %.64q", r.Decision)
	case err != nil:
		return err
	case r.Decision == Allow && strings.Contains(toolName, "*") && !hasLiteralServer(toolName):
		return unsupportedError("an allow rule can have * in a tool name only after mcp__SERVER__")
	case isParameter && toolName != toolBash && r.Decision == Allow:
		return unsupportedError("an allow rule cannot match a parameter")
	case isParameter:
		return nil
	case toolName == toolBash && strings.HasPrefix(specifier, "command:") && specifier != "command:*":
		return unsupportedError("write the command without command:, as in Bash(rm *)")
	case (toolName == toolRead || toolName == toolEdit) && strings.HasPrefix(specifier, "file_path:"):
		return unsupportedError("write the path without file_path:, as in Read(./.env)")
	case (toolName == toolRead || toolName == toolEdit) && specifier != "":
		_, err := parsePathPattern(specifier, r, "/", "/")
		return err
	case slices.Contains([]string{toolBash, toolOutside, toolAgent}, toolName):
		return nil
	case specifier != "" && slices.Contains([]string{toolWrite, "MultiEdit", "NotebookEdit"}, toolName):
		return unsupportedError("only Edit(PATH) matches the path of a write")
	case specifier != "" && (toolName == "Grep" || toolName == "Glob"):
		return unsupportedError("only Read(PATH) matches the path of a read")
	case !isMCP && !strings.Contains(toolName, "*") && !slices.Contains([]string{toolRead, toolEdit, toolWrite, "fs", "send", "wait", "archive"}, toolName):
		return unsupportedError("harness has no such tool")
	case specifier != "":
		return unsupportedError("this tool takes only the specifier PARAMETER:VALUE")
	default:
		return nil
	}
}

// hasLiteralServer reports whether toolName starts with mcp__SERVER__ and SERVER has no wildcard.
func hasLiteralServer(toolName string) bool {
	rest, isMCP := strings.CutPrefix(toolName, mcpPrefix)
	server, _, hasTool := strings.Cut(rest, "__")
	return isMCP && hasTool && !strings.Contains(server, "*")
}

// splitParameter parses a specifier of the form PARAMETER:VALUE. For a tool
// with a specifier syntax of its own, PARAMETER must be one of its parameters.
func splitParameter(toolName, specifier string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(specifier, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	var parameters []string
	switch toolName {
	case toolBash:
		parameters = []string{"timeout", "run_in_background", "background", "dangerouslyDisableSandbox", "outside", "wake_on"}
	case toolRead:
		parameters = []string{"offset", "limit"}
	case toolEdit:
		parameters = []string{"old_string", "new_string", "replace_all"}
	case toolWrite:
		parameters = []string{"content"}
	case toolAgent, "fs", "send", "wait", "archive":
		return name, value, ok
	default:
		return name, value, ok && strings.HasPrefix(toolName, mcpPrefix)
	}
	return name, value, ok && slices.Contains(parameters, name)
}

// wildcard is a pattern split at each unescaped *, which matches any text.
type wildcard []string

// parseWildcard reads pattern, in which a backslash escapes *, a parenthesis or a backslash.
func parseWildcard(pattern string) wildcard {
	var parts wildcard
	var literal strings.Builder
	for index := 0; index < len(pattern); index++ {
		switch c := pattern[index]; {
		case c == '\\' && index+1 < len(pattern) && strings.IndexByte(`*()\`, pattern[index+1]) >= 0:
			index++
			literal.WriteByte(pattern[index])
		case c == '*':
			parts = append(parts, literal.String())
			literal.Reset()
		default:
			literal.WriteByte(c)
		}
	}
	return append(parts, literal.String())
}

// escapeCharacters puts a backslash before each byte of text that is in special.
func escapeCharacters(text, special string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(c)
	}
	return escaped.String()
}

func (w wildcard) match(text string) bool {
	text, ok := strings.CutPrefix(text, w[0])
	if len(w) == 1 || !ok {
		return ok && text == ""
	}
	for _, part := range w[1 : len(w)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, w[len(w)-1])
}
