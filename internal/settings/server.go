package settings

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/tool"
)

// Server is an MCP server: a Command that speaks on stdio, or a URL for
// streamable HTTP. Its strings may hold ${NAME} and ${NAME:-DEFAULT}.
type Server struct {
	Name    string            `json:"name"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`

	Timeout        core.Millis `json:"timeout_ms,omitzero"` // of a call
	StartupTimeout core.Millis `json:"startup_timeout_ms,omitzero"`
	Unconfined     bool        `json:"unconfined,omitzero"` // it runs without a sandbox

	File    string `json:"file,omitzero"`    // that names it; empty if a client does
	Project bool   `json:"project,omitzero"` // agents can write that file
	// Withheld says that values which may be secrets were left out when the
	// settings were stored. [Settings.With] puts them back.
	Withheld bool `json:"withheld,omitzero"`
}

// ServerTool is one tool of a server, as it was listed when the run started.
type ServerTool struct {
	Name        string         `json:"name"` // for the model, and in grants
	Server      string         `json:"server"`
	Remote      string         `json:"remote"` // the server's name for it
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"schema"`
}

// Check says what is wrong with a server, if anything.
func (s Server) Check() error {
	const most = core.Millis(tool.MaxTimeout / 1e6)
	switch {
	case strings.TrimSpace(s.Name) == "":
		return errors.New("an MCP server needs a name")
	case (s.Command == "") == (s.URL == ""):
		return fmt.Errorf("the MCP server %.64q needs either a command or a url", s.Name)
	case s.URL != "" && !strings.HasPrefix(s.URL, "http://") && !strings.HasPrefix(s.URL, "https://") && !strings.HasPrefix(s.URL, "${"):
		return fmt.Errorf("the url of the MCP server %.64q must start with http:// or https://", s.Name)
	case min(s.Timeout, s.StartupTimeout) < 0 || max(s.Timeout, s.StartupTimeout) > most:
		return fmt.Errorf("the timeouts of the MCP server %.64q are in milliseconds, at most %d", s.Name, most)
	case s.Unconfined && s.Project:
		return fmt.Errorf("the MCP server %.64q is a project's, so it cannot leave the sandbox", s.Name)
	}
	for name := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("%.64q, in the env of the MCP server %.64q, cannot be a variable's name", name, s.Name)
		}
	}
	return nil
}

// Stored returns the server without whatever may be a secret: each value in
// Env and Headers that is more than a reference, and a URL that has a password
// or a query.
func (s Server) Stored() Server {
	withhold := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for name, value := range values {
			if !isReference(value) {
				values[name], s.Withheld = "", true
			}
		}
		return values
	}
	env, headers := withhold(s.Env), withhold(s.Headers)
	s.Env, s.Headers = env, headers
	if strings.ContainsAny(s.URL, "?@") {
		scheme, rest, _ := strings.Cut(s.URL, "//")
		rest, _, _ = strings.Cut(rest, "?")
		s.URL, s.Withheld = scheme+"//"+rest[strings.LastIndex(rest, "@")+1:], true
	}
	return s
}

// isReference reports whether a value only names a variable, as "Bearer ${TOKEN}" does.
func isReference(value string) bool {
	scheme, name, _ := strings.Cut(value, "${")
	name, closed := strings.CutSuffix(name, "}")
	return value == "" || closed && !strings.ContainsAny(name, ":}") &&
		slices.Contains([]string{"", "bearer ", "basic ", "token "}, strings.ToLower(scheme))
}

// restored replaces each server by an offered one that differs only in what is not stored.
func restored(pinned, offered []Server) []Server {
	pinned = slices.Clone(pinned)
	for i, old := range pinned {
		for _, s := range offered {
			if !s.Withheld && reflect.DeepEqual(s.Stored(), old.Stored()) {
				pinned[i] = s
			}
		}
	}
	return pinned
}

// Expanded returns the server with its references replaced, and the values
// that must not be shown.
func (s Server) Expanded(lookUp func(string) string) (Server, []string, error) {
	x := expansion{lookUp: lookUp}
	s.Command, s.Args, s.Env, s.Headers = x.of(s.Command), slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	for i, arg := range s.Args {
		s.Args[i] = x.of(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			values[name] = x.of(values[name])
			x.secrets = append(x.secrets, values[name])
		}
	}
	s.URL = x.of(s.URL)
	if _, query, found := strings.Cut(s.URL, "?"); found {
		x.secrets = append(x.secrets, query)
	}
	return s, x.secrets, x.err
}

type expansion struct {
	lookUp  func(string) string
	secrets []string
	err     error
}

func (x *expansion) of(text string) string {
	var b strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		reference, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return b.String() + text
		}
		name, value, optional := strings.Cut(reference, ":-")
		if set := x.lookUp(name); set != "" {
			value, x.secrets = set, append(x.secrets, set)
		} else if !optional && x.err == nil {
			x.err = fmt.Errorf("it needs the variable %.64s, which is not set", name)
		}
		b.WriteString(before + value)
		text = after
	}
}

// SecretFiles returns the user's own files that hold what may be a server's
// secrets. The sandbox hides them.
func (s Settings) SecretFiles() []string {
	var files []string
	for _, server := range s.Servers {
		if server.File != "" && !server.Project && server.Stored().Withheld {
			files = union(files, []string{server.File})
		}
	}
	return files
}
