package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/wire"
	"github.com/harness/harness/internal/workspace/relocate"
)

// prepared makes c's own folders, and returns c with no links in its paths.
func (c Config) prepared() (Config, error) {
	if err := c.validate(); err != nil {
		return c, err
	}
	if c.Dir == "" || c.Overlay != nil {
		c.Dir = c.Project
	}
	for _, dir := range []string{c.Folder, c.TmpDir} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return c, err
		}
	}
	for _, path := range []*string{&c.Project, &c.Dir, &c.Folder, &c.TmpDir} {
		resolved, err := filepath.EvalSymlinks(*path)
		if err != nil {
			return c, fmt.Errorf("the folder %q is lost: %w", *path, err)
		}
		*path = resolved
	}
	c.Writable, c.Readable = resolve(c.Writable...), resolve(c.Readable...)
	return c, nil
}

// resolve returns the paths that exist, with their links followed.
func resolve(paths ...string) []string {
	var found []string
	for _, path := range paths {
		if !exists(path) {
			continue
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			found = append(found, resolved)
		}
	}
	return found
}

func rulesFor(access confine.Access, paths ...string) []confine.Rule {
	rules := make([]confine.Rule, len(paths))
	for i, path := range paths {
		rules[i] = confine.Rule{Path: path, Access: access}
	}
	return rules
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return confine.Within(path, dir) })
}

// HiddenPaths returns the existing paths that a sandbox with configuration c
// hides, sorted and with symbolic links resolved: credentials, c.State and
// c.Hidden, except those that c.Readable names. It uses only those fields,
// c.Environ, c.Secrets and c.Env.
func (c Config) HiddenPaths() []string {
	env := parseEnviron(c.Environ)
	c.Readable = resolve(c.Readable...)
	credentials := c.withoutReadable(resolve(append(env.credentials(env.keys(c)), terminalSockets()...)...))
	paths := slices.Concat(credentials, resolve(c.State), resolve(c.Hidden...))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// basePlan returns the plan of c without its rules.
func (c Config) basePlan(env environ) confine.Plan {
	return confine.Plan{
		Level: c.Level, WorkDir: c.WorkDir(), Overlay: c.Overlay, NoNetwork: c.NoNetwork, UID: os.Geteuid(), GID: os.Getegid(),
		AllUsers: os.Geteuid() == 0 && slices.ContainsFunc([]string{c.Project, env["HOME"]}, hasOtherOwner),
	}
}

// plan turns a prepared config into rules. A deeper rule beats a shallower
// one; for one path, the order here decides.
func (c Config) plan(env environ) (wire.Setup, cachePlan) {
	p := c.basePlan(env)
	if c.Level == None {
		return wire.Setup{Plan: p}, cachePlan{}
	}
	private := resolve(append([]string{c.State}, c.Hidden...)...)
	if !withinAny(c.Folder, private...) {
		private = append(private, c.Folder)
	}
	credentials := c.withoutReadable(resolve(env.credentials(env.keys(c))...))
	caches := c.planCaches(env, slices.Concat(private, credentials))
	git := c.planGit(env, slices.Concat(private, credentials))
	p.Replaceable = git.replaceable
	if c.Level != Landlock { // there, an entry that appears beside a hidden one is unreadable already
		p.Absent = c.listAbsent(env.credentials(nil))
	}
	devices := slices.DeleteFunc(confine.Devices(c.Level), func(r confine.Rule) bool {
		_, err := os.Lstat(r.Path)
		return err != nil
	})
	rules := confine.Sorted(slices.Concat(
		c.workspaceRules(env),
		rulesFor(confine.Write, c.TmpDir),
		rulesFor(confine.Hidden, private...),
		rulesFor(confine.Write, c.widening(c.Writable)...),
		git.rules,
		rulesFor(confine.Hidden, credentials...),
		caches.rules,
		devices,
	))
	rules = confine.Sorted(append(rules, c.temporaryRules(env, rules)...))
	if confine.Governing(rules, "/tmp").Layer == "" {
		sockets := rulesFor(confine.Hidden, c.withoutReadable(resolve(terminalSockets()...))...)
		rules = confine.Sorted(slices.Concat(rules, sockets, c.tmuxRules(env, rules)))
	}
	// A readable path needs a rule only where it would be hidden.
	readable := slices.DeleteFunc(slices.Clone(c.Readable), func(path string) bool {
		return confine.Governing(rules, path).Access != confine.Hidden || c.isFork() && confine.Within(path, c.WorkDir())
	})
	p.Rules = confine.Sorted(append(rulesFor(confine.Read, slices.DeleteFunc(readable, func(path string) bool {
		return slices.Contains(private, path)
	})...), rules...))
	return wire.Setup{Plan: c.withDenials(p), Git: git.guard}, caches
}

// listAbsent returns those of paths that do not exist and are outside the project.
func (c Config) listAbsent(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || confine.Within(path, c.Project) || exists(path) })
}

// withoutReadable removes from paths those that c.Readable names.
func (c Config) withoutReadable(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(c.Readable, path) })
}

// hasOtherOwner reports whether path exists and belongs to another user.
func hasOtherOwner(path string) bool {
	info, err := os.Stat(path)
	return err == nil && ownerOf(info) != os.Geteuid()
}

func (c Config) isFork() bool { return c.Overlay != nil || c.Dir != c.Project }

func (c Config) workspaceRules(env environ) []confine.Rule {
	workspace := confine.Rule{Path: c.WorkDir(), Access: confine.Write}
	if c.ReadOnly {
		workspace.Access = confine.Read
	}
	if c.Dir == c.Project {
		return []confine.Rule{workspace}
	}
	if c.Level == Namespaces {
		workspace.Source = c.Dir
		return []confine.Rule{workspace}
	}
	if c.getRelocation(env) == (relocate.Mapping{}) {
		return []confine.Rule{workspace, {Path: c.Project, Access: confine.Read}}
	}
	// A file that still names the project's path must fail, not use the parent's
	// files. A fork may borrow git's objects, and Seatbelt has to start this program.
	exceptions := []string{filepath.Join(c.Project, ".git", "objects")}
	if self, err := os.Executable(); err == nil && c.Level == Seatbelt {
		exceptions = append(exceptions, resolve(self)...)
	}
	exceptions = slices.DeleteFunc(exceptions, func(path string) bool {
		return !confine.Within(path, c.Project) || !slices.Equal(resolve(path), []string{path})
	})
	return append(rulesFor(confine.Read, exceptions...), workspace, confine.Rule{Path: c.Project, Access: confine.Hidden})
}

// getRelocation returns the mapping for a fork that runs at a path of its own.
// It is zero otherwise, and if the project contains the home directory, whose
// configuration and programs the fork needs at their usual paths.
func (c Config) getRelocation(env environ) relocate.Mapping {
	if c.WorkDir() == c.Project || slices.ContainsFunc(resolve(env["HOME"]), func(home string) bool { return confine.Within(home, c.Project) }) {
		return relocate.Mapping{}
	}
	return relocate.Mapping{Project: c.Project, Fork: c.Dir}
}

// widening drops the paths that would lead a fork into its parent's files, or
// open a read-only workspace.
func (c Config) widening(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return (c.isFork() || c.ReadOnly) && withinAny(path, c.Project, c.Dir)
	})
}
