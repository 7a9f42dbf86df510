// Package settings holds what a person chooses about a run. It is kept in the
// run's journal, and a later command changes only what it names.
//
// A new run also takes what the settings files say: see [Load]. Agents can
// write a project's files, so what is dangerous in them needs a person's trust.
package settings

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/hook"
	"github.com/harness/harness/internal/permission"
)

// ErrInvalid marks a setting that cannot be used: a mistake in the command line.
var ErrInvalid = errors.New("invalid setting")

// Invalid returns an error that matches [ErrInvalid] and reads as given.
func Invalid(format string, args ...any) error { return invalidError(fmt.Sprintf(format, args...)) }

type invalidError string

func (e invalidError) Error() string        { return string(e) }
func (e invalidError) Is(target error) bool { return target == ErrInvalid }

// Settings are a run's choices. A zero field is one that was not made.
type Settings struct {
	Model         string       `json:"model,omitzero"`
	ContextWindow int64        `json:"context_window,omitzero"`
	MaxDepth      *int         `json:"max_depth,omitzero"`
	MaxAgents     *int         `json:"max_agents,omitzero"`
	MaxParallel   int          `json:"max_parallel,omitzero"`
	MaxSteps      int          `json:"max_steps,omitzero"`
	MaxTokens     int64        `json:"max_tokens,omitzero"`
	MaxTime       *core.Millis `json:"max_time_ms,omitzero"`
	Fork          string       `json:"fork,omitzero"`    // auto, overlay or copy
	Approve       string       `json:"approve,omitzero"` // auto, ask or all
	Access        Access       `json:",embed"`

	// Permissions are pinned when the run starts, but allow rules can be added later.
	Permissions []permission.Rule `json:"permissions,omitzero"`

	// These are pinned when the run starts. A client adds MCP servers by
	// giving them in the request that makes the run.
	Hooks   []hook.Hook  `json:"hooks,omitzero"`
	Servers []Server     `json:"mcp_servers,omitzero"`
	Tools   []ServerTool `json:"mcp_tools,omitzero"` // the owner lists them
	// ForkExclude and ForkShare hold normalized project-relative paths or doublestar globs.
	ForkExclude []string `json:"fork_exclude,omitzero"`
	ForkShare   []string `json:"fork_share,omitzero"`
}

// Access adjusts the sandbox.
type Access struct {
	Writable  []string `json:"writable,omitzero"` // absolute paths
	Readable  []string `json:"readable,omitzero"`
	Env       []string `json:"env,omitzero"` // names
	NoNetwork *bool    `json:"no_network,omitzero"`
}

// With returns the settings after a change. Lists are added to. What is pinned
// stays, but a server that is given again supplies the values that are not stored.
func (s Settings) With(change Settings) Settings {
	set(&s.Model, change.Model)
	set(&s.ContextWindow, change.ContextWindow)
	set(&s.MaxDepth, change.MaxDepth)
	set(&s.MaxAgents, change.MaxAgents)
	set(&s.MaxParallel, change.MaxParallel)
	set(&s.MaxSteps, change.MaxSteps)
	set(&s.MaxTokens, change.MaxTokens)
	set(&s.MaxTime, change.MaxTime)
	set(&s.Fork, change.Fork)
	set(&s.Approve, change.Approve)
	s.Access = s.Access.With(change.Access)
	s.Permissions = appendAllowRules(s.Permissions, change.Permissions)
	s.Servers = restored(s.Servers, change.Servers)
	return s
}

// With returns the access after a change.
func (a Access) With(change Access) Access {
	a.Writable = union(a.Writable, change.Writable)
	a.Readable = union(a.Readable, change.Readable)
	a.Env = union(a.Env, change.Env)
	set(&a.NoNetwork, change.NoNetwork)
	return a
}

// SetMaxTime reads a time limit. It rounds up, so that a short one is not taken for none.
func (s *Settings) SetMaxTime(text string) error {
	d, err := ParseDuration(text)
	s.MaxTime = new(core.Millis((d + time.Millisecond - 1).Milliseconds()))
	return err
}

// ParseDuration reads a length of time. A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("give a length of time, such as 90s, 15m or 2h")
	}
	return d, nil
}

// Offline reports whether commands are to have no network.
func (a Access) Offline() bool { return a.NoNetwork != nil && *a.NoNetwork }

func set[T comparable](field *T, value T) {
	var unset T
	if value != unset {
		*field = value
	}
}

func union(list, more []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, more))))
}

// Check says what is wrong with the settings, if anything.
func (s Settings) Check() error {
	switch {
	case !slices.Contains([]string{"", "auto", "overlay", "copy"}, s.Fork):
		return Invalid("--fork takes auto, overlay or copy, not %q", s.Fork)
	case !slices.Contains([]string{"", "auto", "ask", "all"}, s.Approve):
		return Invalid("--approve takes auto, ask or all, not %q", s.Approve)
	case s.ContextWindow < 0 || s.MaxParallel < 0 || s.MaxSteps < 0 || s.MaxTokens < 0,
		s.MaxDepth != nil && *s.MaxDepth < 0, s.MaxAgents != nil && *s.MaxAgents < 0, s.MaxTime != nil && *s.MaxTime < 0:
		return Invalid("a limit cannot be negative")
	case s.MaxDepth != nil && *s.MaxDepth > DeepestTree:
		return Invalid("--max-depth can be at most %d", DeepestTree)
	}
	for _, rule := range s.Permissions {
		if err := rule.Check(); err != nil {
			return Invalid("the rule %.200q: %v", rule.Text, err)
		}
	}
	for _, server := range s.Servers {
		if err := server.Check(); err != nil {
			return Invalid("%v", err)
		}
	}
	return cmp.Or(s.checkForkPatterns(), s.Access.Check())
}

// DeepestTree is the highest MaxDepth.
const DeepestTree = 16

// Check says what is wrong with the access, if anything.
func (a Access) Check() error {
	for _, text := range slices.Concat(a.Writable, a.Readable, a.Env) {
		if !utf8.ValidString(text) {
			return Invalid("%.200q is not valid UTF-8", text)
		}
	}
	for _, path := range slices.Concat(a.Writable, a.Readable) {
		if !filepath.IsAbs(path) {
			return Invalid("%q is not an absolute path", path)
		}
	}
	for _, name := range a.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return Invalid("--env takes the name of a variable, without a value")
		}
	}
	return nil
}

// Limits returns the core's limits, with defaults for what was not chosen.
func (s Settings) Limits() core.Limits {
	l := core.DefaultLimits()
	set(&l.Window, s.ContextWindow)
	set(&l.MaxParallel, s.MaxParallel)
	set(&l.MaxSteps, s.MaxSteps)
	set(&l.MaxTokens, s.MaxTokens)
	setFrom(&l.MaxDepth, s.MaxDepth)
	setFrom(&l.MaxAgents, s.MaxAgents)
	setFrom(&l.MaxTime, s.MaxTime)
	hook.SetLimits(&l, s.Hooks)
	if s.Approve != "auto" {
		l.Approve = core.Policy(s.Approve)
	}
	return l
}

func setFrom[T int | core.Millis](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Encode returns the text that stores the settings. It holds no secret.
func (s Settings) Encode() (string, error) {
	s.Servers = slices.Clone(s.Servers)
	for i, server := range s.Servers {
		s.Servers[i] = server.Stored()
	}
	data, err := json.Marshal(s, json.Deterministic(true))
	if err != nil {
		return "", Invalid("the settings cannot be stored: %v", err)
	}
	return string(data), nil
}

// Decode reads stored settings. An unknown one is an error: it may be one that
// narrows the sandbox.
func Decode(text string) (Settings, error) {
	var s Settings
	if err := json.Unmarshal([]byte(text), &s, json.RejectUnknownMembers(true)); err != nil {
		return s, fmt.Errorf("read the run's settings: %w", err)
	}
	return s, nil
}
