package settings

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/harness/harness/internal/permission"
)

// claudeForm holds the members of a Claude Code settings file that restrict an agent.
type claudeForm struct {
	Hooks           jsontext.Value `json:"hooks"`
	DisableAllHooks jsontext.Value `json:"disableAllHooks"`
	Permissions     jsontext.Value `json:"permissions"`
	Sandbox         jsontext.Value `json:"sandbox"`
	DisabledServers jsontext.Value `json:"disabledMcpjsonServers"`
	DeniedServers   jsontext.Value `json:"deniedMcpServers"`
	AllowedServers  jsontext.Value `json:"allowedMcpServers"`
	Plugins         jsontext.Value `json:"enabledPlugins"`
}

type claudePermissionsForm struct {
	Rules         permissionsForm `json:",embed"`
	DefaultMode   jsontext.Value  `json:"defaultMode"`
	BlockReads    jsontext.Value  `json:"blockReadsOutsideWorkingDirectories"`
	DisableBypass jsontext.Value  `json:"disableBypassPermissionsMode"`
}

type claudeSandboxForm struct {
	Enabled          *bool `json:"enabled"`
	AllowUnsandboxed *bool `json:"allowUnsandboxedCommands"`
	Filesystem       struct {
		DenyRead  []string       `json:"denyRead"`
		DenyWrite []string       `json:"denyWrite"`
		AllowRead []string       `json:"allowRead"`
		Ask       jsontext.Value `json:"ask"`
	} `json:"filesystem"`
	Credentials struct {
		Files []struct {
			Path string `json:"path"`
		} `json:"files"`
		Variables jsontext.Value `json:"envVars"`
	} `json:"credentials"`
	Network struct {
		Allowed jsontext.Value `json:"allowedDomains"`
		Denied  jsontext.Value `json:"deniedDomains"`
	} `json:"network"`
}

// readClaudeSettings reads one of Claude Code's settings files. Each restriction
// in it is either added to s.settings or named in s.skipped.
func (s *source) readClaudeSettings() error {
	var f claudeForm
	if err := s.decode(&f, jsontext.AllowDuplicateNames(true)); err != nil {
		return err
	}
	// In a foreign file these return no error: they add to s.skipped.
	var permissions claudePermissionsForm
	_, _ = s.decodeMember(f.Permissions, &permissions, "permissions")
	_ = s.addPermissions(permissions.Rules)
	_, _ = s.decodeMember(f.DisabledServers, &s.disabledServers, "disabledMcpjsonServers")
	if f.DisableAllHooks.Kind() != 't' {
		_ = s.addHooks(f.Hooks)
	}
	var sandbox claudeSandboxForm
	if ok, _ := s.decodeMember(f.Sandbox, &sandbox, "sandbox"); ok && (sandbox.Enabled == nil || *sandbox.Enabled) {
		s.addSandboxRules(sandbox)
	}
	var mode string
	_ = json.Unmarshal(permissions.DefaultMode, &mode)
	s.nameUnenforced(mode == "plan" || mode == "dontAsk", "permissions.defaultMode", "--approve ask has each change approved")
	s.nameUnenforced(permissions.BlockReads.Kind() == 't', "permissions.blockReadsOutsideWorkingDirectories", "deny the paths with Read rules")
	s.nameUnenforced(isSet(permissions.DisableBypass), "permissions.disableBypassPermissionsMode", "--approve all stays available")
	s.nameUnenforced(isSet(f.DeniedServers), "deniedMcpServers", "deny a server's tools with the rule mcp__SERVER")
	s.nameUnenforced(f.AllowedServers.Kind() == '[', "allowedMcpServers", "deny a server's tools with the rule mcp__SERVER")
	s.nameUnenforced(bytes.Contains(f.Plugins, []byte("true")), "enabledPlugins", "the hooks of plugins do not run")
	return nil
}

// isSet reports whether value is present, and is not null, an empty string or an empty list.
func isSet(value jsontext.Value) bool {
	return len(bytes.Trim(value, "[]\" \t\r\n")) > 0 && value.Kind() != 'n'
}

func (s *source) nameUnenforced(isPresent bool, key, advice string) {
	if isPresent {
		s.skipped = append(s.skipped, fmt.Sprintf("%s: %s is not enforced; %s", s.path, key, advice))
	}
}

// addSandboxRules adds the deny rules that are equivalent to f.
func (s *source) addSandboxRules(f claudeSandboxForm) {
	deny := func(toolName string, paths ...string) {
		for _, path := range paths {
			switch {
			case filepath.IsAbs(path):
				path = "/" + filepath.Clean(path)
			case !strings.HasPrefix(path+"/", "~/"):
				path = "/" + filepath.Clean(path) // relative to s.ruleAnchor
			}
			rule := s.newRule(permission.Deny, toolName+"("+path+")")
			if err := rule.Check(); err != nil {
				s.nameUnenforced(true, fmt.Sprintf("the sandbox path %.200q", path), err.Error())
			} else {
				s.settings.Permissions = append(s.settings.Permissions, rule)
			}
		}
	}
	hasExceptions := len(f.Filesystem.AllowRead) > 0
	if !hasExceptions {
		deny("Read", f.Filesystem.DenyRead...)
	}
	deny("Edit", f.Filesystem.DenyWrite...)
	for _, file := range f.Credentials.Files {
		deny("Read", cmp.Or(file.Path, "\x00"))
	}
	if f.AllowUnsandboxed != nil && !*f.AllowUnsandboxed {
		s.settings.Permissions = append(s.settings.Permissions, s.newRule(permission.Deny, "Outside"))
	}
	s.nameUnenforced(hasExceptions && len(f.Filesystem.DenyRead) > 0, "sandbox.filesystem.denyRead", "harness has no allowRead; deny the paths with Read rules")
	s.nameUnenforced(isSet(f.Filesystem.Ask), "sandbox.filesystem.ask", "deny the paths with Read or Edit rules")
	s.nameUnenforced(isSet(f.Credentials.Variables), "sandbox.credentials.envVars", "commands lose only variables whose names look like credentials")
	s.nameUnenforced(isSet(f.Network.Allowed) || isSet(f.Network.Denied), "sandbox.network", "--no-network blocks every domain")
}

// getConfigDirectory returns the directory that the variable names, or else
// name in the home directory. It returns "" if neither is absolute.
func getConfigDirectory(getenv func(string) string, variable, name string) string {
	if directory := cmp.Or(getenv(variable), filepath.Join(getenv("HOME"), name)); filepath.IsAbs(directory) {
		return directory
	}
	return ""
}

// findMainCheckout returns the top directory of the git repository that
// contains directory, or of its main checkout if that is a linked worktree.
// Claude Code keeps settings.local.json there. It returns "" if there is none.
func findMainCheckout(directory string) string {
	for ; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		info, err := os.Stat(filepath.Join(directory, ".git"))
		if err != nil {
			continue
		}
		if !info.IsDir() {
			link, _ := readDocument(filepath.Join(directory, ".git"))
			gitDirectory := strings.TrimSpace(strings.TrimPrefix(string(cmp.Or(link, &document{}).data), "gitdir:"))
			if !filepath.IsAbs(gitDirectory) {
				gitDirectory = filepath.Join(directory, gitDirectory)
			}
			if checkout, _, isWorktree := strings.CutLast(gitDirectory, "/.git/worktrees/"); isWorktree {
				return checkout
			}
		}
		return directory
	}
	return ""
}

// listUnreadGuardFiles returns a remark for each file of hooks or rules that
// Claude Code or Codex would apply in project, and that harness does not read.
func listUnreadGuardFiles(project string, getenv func(string) string) []string {
	managed := "/etc/claude-code/managed-settings.json"
	if runtime.GOOS == "darwin" {
		managed = "/Library/Application Support/ClaudeCode/managed-settings.json"
	}
	paths := []string{managed}
	for _, directory := range slices.Compact([]string{getConfigDirectory(getenv, "CODEX_HOME", ".codex"), filepath.Join(project, ".codex")}) {
		if _, err := os.Stat(directory); err != nil {
			continue
		}
		paths = append(paths, filepath.Join(directory, "hooks.json"))
		entries, _ := os.ReadDir(filepath.Join(directory, "rules"))
		for _, entry := range entries {
			d, _ := readDocument(filepath.Join(directory, "rules", entry.Name()))
			if d != nil && (bytes.Contains(d.data, []byte("forbidden")) || bytes.Contains(d.data, []byte("prompt"))) {
				paths = append(paths, d.path)
			}
		}
	}
	var remarks []string
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			remarks = append(remarks, path+" is not read, so its hooks and rules are not enforced; copy them to harness's settings")
		}
	}
	return remarks
}
