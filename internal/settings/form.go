package settings

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/core"
)

// scriptModel starts the name of a model that is a file.
const scriptModel = "script/"

// form is the content of one of our own settings files.
type form struct {
	Schema        string   `json:"$schema"`
	Model         string   `json:"model"`
	ContextWindow int64    `json:"context_window"`
	MaxDepth      *int     `json:"max_depth"`
	MaxAgents     *int     `json:"max_agents"`
	MaxParallel   int      `json:"max_parallel"`
	MaxSteps      int      `json:"max_steps"`
	MaxTokens     int64    `json:"max_tokens"`
	MaxTime       string   `json:"max_time"`
	Fork          string   `json:"fork"`
	Approve       string   `json:"approve"`
	Writable      []string `json:"writable"`
	Readable      []string `json:"readable"`
	Env           []string `json:"env"`
	NoNetwork     *bool    `json:"no_network"`
	ForkExclude   []string `json:"fork_exclude"`
	ForkShare     []string `json:"fork_share"`

	Permissions permissionsForm `json:"permissions"`
	Hooks       jsontext.Value  `json:"hooks"`
	Servers     serverForms     `json:"mcpServers"`
}

type serverForms map[string]struct {
	Type           string            `json:"type"`
	Command        string            `json:"command"`
	Args           []string          `json:"args"`
	Env            map[string]string `json:"env"`
	URL            string            `json:"url"`
	Headers        map[string]string `json:"headers"`
	Timeout        core.Millis       `json:"timeout"`
	StartupTimeout core.Millis       `json:"startup_timeout"`
	Sandbox        *bool             `json:"sandbox"`
	Disabled       bool              `json:"disabled"`
}

// source is one file, and what it was found to say.
type source struct {
	*document
	base, home     string // for relative paths, and for ~
	project        bool   // agents can write it
	foreign        bool   // as in sourceFile
	inFirstRelease bool
	ruleAnchor     string // see [permission.Rule]

	settings        Settings
	disabledServers []string // of .mcp.json
	skipped         []string // a line for each thing that is not used

	// These are parts of settings: what needs trust, what lacks it, and what is in force.
	guarded, ignored, effective Settings
}

// decodeMember decodes value, the member that path leads to, into into, and
// reports whether it is present and usable. See [source.unusable] for the error.
func (s *source) decodeMember[T any](value jsontext.Value, into *T, path ...string) (bool, error) {
	if len(value) == 0 {
		return false, nil
	}
	err := json.Unmarshal(value, into, json.RejectUnknownMembers(!s.foreign), jsontext.AllowDuplicateNames(true))
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		*into = *new(T)
		path = slices.AppendSeq(slices.Clip(path), e.JSONPointer.Tokens())
		if errors.Is(err, json.ErrUnknownName) {
			return false, s.unusable(fmt.Errorf("there is no setting %.64q", e.JSONPointer.LastToken()), path...)
		}
		return false, s.unusable(fmt.Errorf("/%.200s must be %s", strings.Join(path, "/"), kindOf(e.GoType)), path...)
	}
	return err == nil, err
}

// unusable reports a part that we lack: an error only in a file of our own.
func (s *source) unusable(cause error, path ...string) error {
	err := s.wrong(cause, path...)
	if !s.foreign {
		return err
	}
	s.skipped = append(s.skipped, err.Error()+"; it is skipped")
	return nil
}

func (s *source) readOurs() error {
	var f form
	if err := s.decode(&f, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if f.MaxTime != "" {
		if err := s.settings.SetMaxTime(f.MaxTime); err != nil {
			return s.wrong(fmt.Errorf("max_time: %w", err), "max_time")
		}
	}
	var err error
	if f.Model, err = s.model(f.Model); err != nil {
		return s.wrong(err, "model")
	}
	if s.settings.ForkExclude, err = s.readForkPatterns("fork_exclude", f.ForkExclude); err != nil {
		return err
	}
	if s.settings.ForkShare, err = s.readForkPatterns("fork_share", f.ForkShare); err != nil {
		return err
	}
	for _, part := range []struct {
		name     string
		settings Settings
	}{
		{"model", Settings{Model: f.Model}},
		{"context_window", Settings{ContextWindow: f.ContextWindow}},
		{"max_depth", Settings{MaxDepth: f.MaxDepth}},
		{"max_agents", Settings{MaxAgents: f.MaxAgents}},
		{"max_parallel", Settings{MaxParallel: f.MaxParallel}},
		{"max_steps", Settings{MaxSteps: f.MaxSteps}},
		{"max_tokens", Settings{MaxTokens: f.MaxTokens}},
		{"fork", Settings{Fork: f.Fork}},
		{"approve", Settings{Approve: f.Approve}},
		{"writable", Settings{Access: Access{Writable: s.paths(f.Writable)}}},
		{"readable", Settings{Access: Access{Readable: s.paths(f.Readable)}}},
		{"env", Settings{Access: Access{Env: f.Env}}},
		{"no_network", Settings{Access: Access{NoNetwork: f.NoNetwork}}},
	} {
		if err := part.settings.Check(); err != nil {
			flag := "--" + strings.ReplaceAll(part.name, "_", "-")
			return s.wrong(errors.New(strings.Replace(err.Error(), flag, part.name, 1)), part.name)
		}
		s.settings = s.settings.With(part.settings)
	}
	return cmp.Or(s.addPermissions(f.Permissions), s.addHooks(f.Hooks), s.addServers(f.Servers))
}

func (s *source) model(name string) (string, error) {
	file, scripted := strings.CutPrefix(name, scriptModel)
	if !scripted {
		return name, nil
	}
	file, err := filepath.EvalSymlinks(s.absolute(file))
	return scriptModel + file, err
}

func (s *source) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok && s.home != "" {
		return filepath.Join(s.home, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.base, path)
}

// paths follows links now, since an agent could change one later. For the same
// reason a path that does not exist is left out.
func (s *source) paths(given []string) []string {
	var resolved []string
	for _, path := range given {
		if found, err := filepath.EvalSymlinks(s.absolute(path)); err == nil {
			resolved = append(resolved, found)
		} else {
			s.skipped = append(s.skipped, fmt.Sprintf("%s: %v; that path is skipped", s.path, err))
		}
	}
	return resolved
}

func (s *source) readServers() error {
	var f struct {
		Servers serverForms `json:"mcpServers"`
	}
	if err := s.decode(&f); err != nil {
		return err
	}
	return s.addServers(f.Servers)
}

func (s *source) addServers(forms serverForms) error {
	for _, name := range slices.Sorted(maps.Keys(forms)) {
		f := forms[name]
		server := Server{
			Name: name, Command: f.Command, Args: f.Args, Env: f.Env, URL: f.URL, Headers: f.Headers,
			Timeout: f.Timeout, StartupTimeout: f.StartupTimeout, Unconfined: f.Sandbox != nil && !*f.Sandbox,
			File: s.path, Project: s.project,
		}
		var err error
		switch problem := server.Check(); {
		case f.Disabled:
		case !slices.Contains([]string{"", "stdio", "http", "streamable-http"}, f.Type):
			err = s.unusable(fmt.Errorf(`harness has MCP servers of type "stdio" and "http", not %.64q`, f.Type), "mcpServers", name, "type")
		case problem != nil:
			err = s.wrong(problem, "mcpServers", name)
		default:
			s.settings.Servers = append(s.settings.Servers, server)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
