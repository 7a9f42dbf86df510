// Package hook is the user's hook commands, in Claude Code's form: which of
// them an event selects, what they read, and what their results mean.
//
// When hooks run, and that each runs at most once, is for package core to
// decide. They run in the sandbox that the caller gives.
package hook

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/permission"
	"github.com/harness/harness/internal/tool"
)

// The names under which a child's [core.SessionStart] and [core.TurnEnd] are configured.
const (
	SubagentStart core.HookPoint = "SubagentStart"
	SubagentStop  core.HookPoint = "SubagentStop"
)

// Hook is one command at one hook point.
type Hook struct {
	Point   core.HookPoint `json:"point"`
	Matcher string         `json:"matcher,omitzero"`
	If      string         `json:"if,omitzero"` // a permission rule
	Command string         `json:"command"`
	Args    []string       `json:"args,omitzero"`    // unless nil, Command is a program and not a script
	Timeout float64        `json:"timeout,omitzero"` // seconds
	Async   bool           `json:"async,omitzero"`   // it is left running, and its result is ignored

	BlockOnFailure bool `json:"block_on_failure,omitzero"`
	RootOnly       bool `json:"root_only,omitzero"` // a SessionStart or Stop hook that does not run for children
}

// Points returns the hook points, in the order in which a session meets them.
func Points() []core.HookPoint {
	return []core.HookPoint{
		core.SessionStart, core.UserPromptSubmit, core.PreToolUse, core.PermissionRequest, core.PostToolUse, SubagentStart, SubagentStop,
		core.PreCompact, core.PostCompact, core.TurnEnd, core.Interrupt, core.SessionEnd,
	}
}

// Check says what is wrong with a hook, apart from its matcher.
func (h Hook) Check() error {
	switch {
	case strings.TrimSpace(h.Command) == "":
		return errors.New("a hook needs a command")
	case strings.ContainsRune(h.Command+strings.Join(h.Args, ""), 0):
		return errors.New("a command cannot hold a NUL byte")
	case h.Timeout < 0 || h.Timeout > tool.MaxTimeout.Seconds():
		return fmt.Errorf("a hook's timeout is in seconds, at most %.0f", tool.MaxTimeout.Seconds())
	case strings.Contains(h.If, "(") && !strings.HasSuffix(h.If, ")"):
		return errors.New(`"if" takes TOOL or TOOL(PATTERN), such as Bash(git *)`)
	default:
		return nil
	}
}

// CheckMatcher says what is wrong with a matcher, if anything.
func CheckMatcher(matcher string) error {
	_, err := compileMatcher(matcher)
	return err
}

// compileMatcher returns a function that reports whether matcher accepts a name.
func compileMatcher(matcher string) (func(name string) bool, error) {
	switch matcher = strings.TrimSpace(matcher); {
	case matcher == "" || matcher == "*":
		return func(string) bool { return true }, nil
	case strings.Trim(strings.ToLower(matcher), "abcdefghijklmnopqrstuvwxyz0123456789_- ,|") == "":
		listed := strings.FieldsFunc(matcher, func(r rune) bool { return r == '|' || r == ',' || r == ' ' })
		return func(name string) bool { return slices.Contains(listed, name) }, nil
	}
	if pattern, err := regexp.Compile(matcher); err == nil {
		return pattern.MatchString, nil
	}
	// RE2 lacks JavaScript's look-around and backreferences.
	pattern, err := regexp2.Compile(matcher, regexp2.ECMAScript)
	if err != nil {
		return nil, fmt.Errorf("the matcher is not a regular expression: %w", err)
	}
	pattern.MatchTimeout = time.Second
	return func(name string) bool {
		matched, err := pattern.MatchString(name)
		return matched || err != nil // after a timeout the hook runs
	}, nil
}

// matches reports whether the hook's matcher accepts one of names.
func (h Hook) matches(names ...string) bool {
	accepts, err := compileMatcher(h.Matcher)
	return err == nil && slices.ContainsFunc(names, accepts)
}

// matchesTool reports whether the matcher accepts the call of e. A regular
// expression is compared with our own name too, unless it has a negative
// look-around: ^(?!Bash) must not accept bash.
func (h Hook) matchesTool(e Event) bool {
	alias := e.getToolAlias()
	if strings.Contains(h.Matcher, "(?!") || strings.Contains(h.Matcher, "(?<!") {
		return h.matches(alias) && (alias == e.Call.Tool || !strings.Contains(h.Matcher, e.Call.Tool) || h.matches(e.Call.Tool))
	}
	return h.matches(e.Call.Tool, alias) || e.Call.Tool == tool.Spawn && h.matches("Task")
}

// isFor reports whether the hook's point and matcher select e.
func (h Hook) isFor(e Event) bool {
	isChild := e.Agent != core.Root
	switch h.Point {
	case core.PreToolUse, core.PermissionRequest, core.PostToolUse:
		return h.Point == e.Point && h.matchesTool(e)
	case SubagentStart:
		return h.If == "" && isChild && e.Point == core.SessionStart && h.matches(permission.AgentType)
	case SubagentStop:
		return h.If == "" && isChild && e.Point == core.TurnEnd && h.matches(permission.AgentType)
	default:
		subject := e.getSubject()
		return h.If == "" && h.Point == e.Point && (!isChild || !h.RootOnly) && (subject == "" || h.matches(subject))
	}
}

// HasMatch reports whether the point and matcher of one of hooks select e. It
// does not evaluate "if", which depends on e.Dir.
func HasMatch(hooks []Hook, e Event) bool {
	return slices.ContainsFunc(hooks, func(h Hook) bool { return h.isFor(e) })
}

// SetLimits records in limits at which points, other than those of a call, hooks may run.
func SetLimits(limits *core.Limits, hooks []Hook) {
	const child core.AgentID = "child"
	has := func(agent core.AgentID, point core.HookPoint, sources ...core.HookSource) bool {
		if len(sources) == 0 {
			return HasMatch(hooks, Event{Point: point, Agent: agent})
		}
		return slices.ContainsFunc(sources, func(s core.HookSource) bool { return HasMatch(hooks, Event{Point: point, Agent: agent, Source: s}) })
	}
	limits.StartHook = has(core.Root, core.SessionStart) || has(child, core.SessionStart)
	limits.EndHook = has(core.Root, core.TurnEnd) || has(child, core.TurnEnd)
	limits.Hooks = core.HookSet{
		Prompt:      has(core.Root, core.UserPromptSubmit),
		Restart:     has(core.Root, core.SessionStart, core.SourceResume, core.SourceClear, core.SourceCompact),
		PreCompact:  has(core.Root, core.PreCompact, core.SourceManual, core.SourceAuto),
		PostCompact: has(core.Root, core.PostCompact, core.SourceManual, core.SourceAuto),
		Interrupt:   has(core.Root, core.Interrupt),
		SessionEnd:  has(core.Root, core.SessionEnd),
	}
}

// selectHooks returns the hooks that run for e. The same command runs once, in its strictest form.
func selectHooks(hooks []Hook, e Event) []Hook {
	var selected []Hook
	for _, h := range hooks {
		if !h.isFor(e) || h.If != "" && !permission.MatchesCondition(h.If, e.Dir, e.Home, e.Call.Tool, e.Call.Arguments) {
			continue
		}
		index := slices.IndexFunc(selected, func(other Hook) bool {
			return other.Point == h.Point && other.Command == h.Command && slices.Equal(other.Args, h.Args)
		})
		if index < 0 {
			selected = append(selected, h)
			continue
		}
		first := &selected[index]
		first.BlockOnFailure, first.Async = first.BlockOnFailure || h.BlockOnFailure, first.Async && h.Async
	}
	return selected
}

// String returns the command as a person would type it.
func (h Hook) String() string { return h.script("${CLAUDE_PROJECT_DIR}") }

func (h Hook) script(dir string) string {
	if h.Args == nil {
		return h.Command
	}
	words := append([]string{h.Command}, h.Args...)
	for i, word := range words {
		word = strings.ReplaceAll(word, "${CLAUDE_PROJECT_DIR}", dir)
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// timeout returns h.Timeout, or Claude Code's default for h.Point.
func (h Hook) timeout() time.Duration {
	timeout := time.Duration(h.Timeout * float64(time.Second))
	switch {
	case h.Point == core.SessionEnd && timeout == 0:
		return 1500 * time.Millisecond
	case h.Point == core.SessionEnd:
		return min(timeout, time.Minute)
	case timeout > 0:
		return timeout
	case h.Point == core.UserPromptSubmit || h.Point == core.Interrupt:
		return 30 * time.Second
	default:
		return 10 * time.Minute
	}
}
