// Package provider talks to models: Anthropic Messages, OpenAI Responses, Chat
// Completions and scripts.
//
// A [Conversation] turns history rows into request bytes, and the same rows
// always give the same bytes. [Ask] makes one attempt and says how it ended.
// It never retries and never changes the conversation: the caller decides what
// to do about a [Failure], and appends a [Reply] once that is durable.
package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/harness/harness/internal/script"
)

// API names a wire format. It is the part of a model's name before the slash.
type API string

// The APIs that a model can be reached by.
const (
	Anthropic API = "anthropic"
	Responses API = "openai"
	Chat      API = "chat"
	Scripted  API = "script"
)

const (
	defaultAnthropicModel = "anthropic/claude-opus-5-6"
	defaultOpenAIModel    = "openai/gpt-6.2-sol"
	anthropicVersion      = "2026-10-21"

	// Local servers are given words such as "none" for a key. Hiding those
	// would only garble messages.
	shortestSecret = 6
)

// Model is a model and the way to reach it. It is safe for concurrent use.
type Model struct {
	API  API
	Name string // for a script, the file's absolute path

	base    *url.URL
	header  http.Header
	secrets []string
	script  script.Script
}

// String returns the name that [Resolve] takes, from any working directory.
func (m *Model) String() string { return string(m.API) + "/" + m.Name }

// SecretNames lists the environment variables that can hold a credential.
func SecretNames() []string {
	return []string{
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS",
		"OPENAI_API_KEY", "OPENAI_CUSTOM_HEADERS",
	}
}

// Default names the model to use when none was asked for: HARNESS_MODEL, or
// else one from the provider whose key is set.
func Default(getenv func(string) string) (string, error) {
	env := environment(getenv)
	switch {
	case env.get("HARNESS_MODEL") != "":
		return env.get("HARNESS_MODEL"), nil
	case env.get("ANTHROPIC_API_KEY") != "" || env.get("ANTHROPIC_AUTH_TOKEN") != "":
		return defaultAnthropicModel, nil
	case env.get("OPENAI_API_KEY") != "":
		return defaultOpenAIModel, nil
	}
	return "", errors.New("no model: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model chat/NAME with OPENAI_BASE_URL for a local server")
}

// Resolve checks a model's name, such as "anthropic/claude-opus-5-6", and its
// settings. It reads a script's file, and makes no request.
func Resolve(name string, getenv func(string) string) (*Model, error) {
	prefix, rest, _ := strings.Cut(name, "/")
	m := &Model{API: API(prefix), Name: rest, header: http.Header{}}
	if strings.TrimSpace(rest) == "" || m.API != Scripted && m.API.dialect() == nil {
		return nil, fmt.Errorf("unknown model %q: use anthropic/NAME, openai/NAME, chat/NAME or script/FILE", name)
	}
	env := environment(getenv)
	m.secrets = env.secrets()
	var err error
	switch m.API {
	case Anthropic:
		err = m.useAnthropic(env)
	case Responses, Chat:
		err = m.useOpenAI(env)
	case Scripted:
		return m.loadScript()
	}
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", name, err)
	}
	return m, nil
}

// Redact hides every provider credential in text.
func (m *Model) Redact(text string) string {
	for _, secret := range m.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

func (m *Model) loadScript() (*Model, error) {
	var err error
	if m.script, err = script.Load(m.Name); err != nil {
		return nil, err
	}
	if m.Name, err = filepath.Abs(m.Name); err != nil {
		return nil, fmt.Errorf("find script: %w", err)
	}
	return m, nil
}

func (m *Model) useAnthropic(env environment) error {
	m.header.Set("Anthropic-Version", anthropicVersion)
	var err error
	switch {
	case env.get("ANTHROPIC_API_KEY") != "":
		// The newest SDK sends the first, and many gateways know only the second.
		err = cmp.Or(m.setHeader("Authorization", "Bearer ", env, "ANTHROPIC_API_KEY"), m.setHeader("X-Api-Key", "", env, "ANTHROPIC_API_KEY"))
	case env.get("ANTHROPIC_AUTH_TOKEN") != "":
		err = m.setHeader("Authorization", "Bearer ", env, "ANTHROPIC_AUTH_TOKEN")
	default:
		err = errors.New("ANTHROPIC_API_KEY is not set")
	}
	return cmp.Or(err,
		m.setBase(env, "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
		m.setCustomHeaders(env, "ANTHROPIC_CUSTOM_HEADERS"))
}

func (m *Model) useOpenAI(env environment) error {
	if env.get("OPENAI_API_KEY") == "" {
		if m.API == Responses {
			return errors.New("OPENAI_API_KEY is not set")
		}
		if env.get("OPENAI_BASE_URL") == "" {
			return errors.New("set OPENAI_BASE_URL to the server's address, or OPENAI_API_KEY to use OpenAI")
		}
	}
	return cmp.Or(
		m.setHeader("Authorization", "Bearer ", env, "OPENAI_API_KEY"),
		m.setHeader("OpenAI-Organization", "", env, "OPENAI_ORG_ID"),
		m.setHeader("OpenAI-Project", "", env, "OPENAI_PROJECT_ID"),
		m.setBase(env, "OPENAI_BASE_URL", "https://api.openai.com/v1"),
		m.setCustomHeaders(env, "OPENAI_CUSTOM_HEADERS"))
}

func (m *Model) setHeader(header, prefix string, env environment, variable string) error {
	value := env.get(variable)
	if strings.ContainsFunc(value, unicode.IsControl) {
		return fmt.Errorf("%s holds a line break or another control character", variable)
	}
	if value != "" {
		m.header.Set(header, prefix+value)
	}
	return nil
}

// setBase never quotes the address, which may hold a password.
func (m *Model) setBase(env environment, variable, fallback string) error {
	base, err := url.Parse(cmp.Or(env.get(variable), fallback))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		return fmt.Errorf("%s is not an http or https address, such as %s", variable, fallback)
	}
	if base.User != nil {
		return fmt.Errorf("%s holds a user name or password, which commands could read: give it in a key or a custom header", variable)
	}
	m.base = base
	return nil
}

func (m *Model) setCustomHeaders(env environment, variable string) error {
	for line := range strings.Lines(env.get(variable)) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, ok := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || name == "" || strings.ContainsFunc(name, notNameChar) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf(`each line of %s must read "Name: value"`, variable)
		}
		m.header.Set(name, value)
	}
	return nil
}

type environment func(string) string

func (env environment) get(name string) string { return strings.TrimSpace(env(name)) }

// secrets returns the credentials, longest first, so that one which begins
// another does not leave the other's end in view. A key has one word; of a
// custom header, the last word is the secret.
func (env environment) secrets() []string {
	var secrets []string
	for _, name := range SecretNames() {
		for line := range strings.Lines(env.get(name)) {
			if strings.HasSuffix(name, "_HEADERS") {
				line = strings.TrimSpace(line)
				line = line[strings.LastIndexAny(line, ": ")+1:]
			}
			if secret := strings.TrimSpace(line); len(secret) >= shortestSecret {
				secrets = append(secrets, secret)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
