package settings

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/permission"
)

// Files is what the settings files say about one project.
type Files struct {
	// Requests is what the project's files ask for that needs trust.
	Requests []Request
	// Trusted says that a person has allowed all of those.
	Trusted bool
	// Unread holds the errors in files that are meant for other programs too.
	// Such a file is left out, and does not keep a run from starting.
	Unread []error

	project    home.Project
	getenv     func(string) string
	sources    []*source // weakest first
	savedRules []permission.Rule
	digests    []string // of Requests
}

// UserFile returns the path of the user's settings, or "" if there is no home.
func UserFile(getenv func(string) string) string {
	config := getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = filepath.Join(getenv("HOME"), ".config")
	}
	if !filepath.IsAbs(config) {
		return ""
	}
	return filepath.Join(config, "harness", "settings.json")
}

// sourceFile describes one settings file.
type sourceFile struct {
	path           string
	read           func(*source) error
	isUsers        bool
	foreign        bool // it is written for other programs too, so what we lack is no error
	inFirstRelease bool
}

// listSourceFiles returns the settings files of the project directory, weakest first.
func listSourceFiles(project string, getenv func(string) string) []sourceFile {
	var files []sourceFile
	shared, local := filepath.Join(project, ".claude", "settings.json"), filepath.Join(project, ".claude", "settings.local.json")
	if directory := getConfigDirectory(getenv, "CLAUDE_CONFIG_DIR", ".claude"); directory != "" && directory != filepath.Dir(shared) {
		files = append(files, sourceFile{path: filepath.Join(directory, "settings.json"), read: (*source).readClaudeSettings, isUsers: true, foreign: true})
	}
	files = append(files,
		sourceFile{path: UserFile(getenv), read: (*source).readOurs, isUsers: true, inFirstRelease: true},
		sourceFile{path: shared, read: (*source).readClaudeSettings, foreign: true, inFirstRelease: true})
	if checkout := findMainCheckout(project); checkout != "" && checkout != project && checkout != getenv("HOME") {
		files = append(files, sourceFile{path: filepath.Join(checkout, ".claude", "settings.local.json"), read: (*source).readClaudeSettings, foreign: true})
	}
	return append(files,
		sourceFile{path: local, read: (*source).readClaudeSettings, foreign: true},
		sourceFile{path: filepath.Join(project, ".mcp.json"), read: (*source).readServers, foreign: true, inFirstRelease: true},
		sourceFile{path: filepath.Join(project, ".harness", "settings.json"), read: (*source).readOurs, inFirstRelease: true})
}

// Load reads the user's and the project's settings files, ours and Claude Code's.
func Load(project home.Project, getenv func(string) string) (*Files, error) {
	files := &Files{project: project, getenv: getenv}
	for _, file := range listSourceFiles(project.Path, getenv) {
		d, err := readDocument(file.path)
		s := &source{document: d, base: project.Path, home: getenv("HOME"), project: true, foreign: file.foreign, inFirstRelease: file.inFirstRelease}
		if d != nil {
			if file.isUsers {
				s.base, s.ruleAnchor, s.project = filepath.Dir(file.path), filepath.Dir(file.path), leadsThrough(file.path, project.Path)
			}
			err = file.read(s)
		}
		switch {
		case err != nil && !file.foreign:
			return nil, err
		case err != nil:
			files.Unread = append(files.Unread, err)
		case d != nil:
			files.sources = append(files.sources, s)
		}
	}
	saved, err := readSavedRules(project)
	if err != nil {
		return nil, fmt.Errorf("read the saved allow rules: %w", err)
	}
	files.savedRules = ParseSavedRules(project, string(saved))
	return files, files.checkTrust()
}

// leadsThrough reports whether a path, or a directory on the way to it, is inside
// dir, as when the project is the user's home or their dotfiles.
func leadsThrough(path, dir string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if found, err := filepath.EvalSymlinks(path); err == nil && strings.HasPrefix(found+"/", strings.TrimSuffix(dir, "/")+"/") {
			return true
		}
	}
	return false
}

// Under returns the settings of a new run: those given, over the project's,
// over the user's.
func (f *Files) Under(given Settings) Settings {
	var all Settings
	var disabledServers []string
	for _, s := range f.sources {
		next := s.effective
		if disabledServers = append(disabledServers, s.disabledServers...); s.foreign {
			next.Servers = slices.DeleteFunc(slices.Clone(next.Servers), func(server Server) bool { return slices.Contains(disabledServers, server.Name) })
		}
		all = all.over(next)
	}
	return all.With(Settings{Permissions: f.savedRules}).over(given)
}

// over is [Settings.With] before a run has started: what is pinned is added too.
func (s Settings) over(next Settings) Settings {
	restrictions := slices.DeleteFunc(slices.Clone(next.Permissions), func(rule permission.Rule) bool { return rule.Decision == permission.Allow })
	s = s.With(next)
	s.Hooks, s.Permissions = slices.Concat(s.Hooks, next.Hooks), slices.Concat(s.Permissions, restrictions)
	s.ForkExclude, s.ForkShare = union(s.ForkExclude, next.ForkExclude), union(s.ForkShare, next.ForkShare)
	for _, server := range next.Servers {
		s.Servers = append(slices.DeleteFunc(s.Servers, func(old Server) bool { return old.Name == server.Name }), server)
	}
	return s
}

// Remarks returns a line for each thing that a person should know is not in
// force in a run that has the settings effective.
func (f *Files) Remarks(effective Settings) []string {
	var lines, ignored []string
	for _, err := range f.Unread {
		lines = append(lines, err.Error()+"; that file is ignored, with any hooks and rules in it")
	}
	for _, s := range f.sources {
		if filepath.Base(s.path) != ".mcp.json" || s.ignored.isEmpty() {
			lines = append(lines, s.skipped...)
		}
		untrusted := s.ignored
		if s.foreign && effective.Approve != "ask" {
			untrusted.Permissions = nil // they would change nothing
		}
		if kinds := untrusted.listKinds(); len(kinds) > 0 {
			ignored = append(ignored, strings.Join(kinds, ", ")+" in "+strings.TrimPrefix(s.path, f.project.Path+"/"))
		}
	}
	for _, rule := range permission.NewPolicy(effective.Permissions, f.project.Path, f.getenv("HOME")).ListUnexpandedRules() {
		lines = append(lines, fmt.Sprintf("%s: outside the project, the deny rule %.200q covers the file tools and the paths that a command names, and not the sandbox", rule.File, rule.Text))
	}
	lines = append(lines, listUnreadGuardFiles(f.project.Path, f.getenv)...)
	if len(ignored) > 0 {
		lines = append(lines, "not trusted, so ignored: "+strings.Join(ignored, "; ")+". To review and allow them for new runs: harness trust")
	}
	return lines
}
