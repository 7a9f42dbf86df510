package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/sandbox/confine"
)

// cachePlan is how one sandbox accesses the build caches.
type cachePlan struct {
	rules []confine.Rule
	// variables selects the redirected caches.
	variables environ
	// directory holds the redirected caches, and links maps each symbolic link
	// to create in it, by relative path, to its target in the user's cache.
	directory      string
	subdirectories []string
	links          map[string]string
}

// cachePlanner builds a cachePlan from caches in the order of listCaches.
type cachePlanner struct {
	cachePlan
	config Config
	env    environ
	// writable holds the paths that commands can write already, and hidden those
	// that they must not read.
	writable, hidden []string
	// outer is the last cache that no other contains.
	outer resolvedCache
}

type resolvedCache struct {
	cache
	// resolved is path without symbolic links, or "" if the cache is not granted.
	resolved string
	// name is the subdirectory to which it is redirected, or "".
	name string
}

// planCaches grants the build caches, except the hidden paths. The root writes
// to the user's caches, and a child only to the shared ones.
func (c Config) planCaches(env environ, hidden []string) cachePlan {
	p := cachePlanner{
		config: c, env: env, hidden: hidden, writable: append([]string{c.Project, c.Dir}, c.Writable...),
		variables: environ{}, links: map[string]string{}, directory: filepath.Join(c.Folder, privateDirectory, "caches"),
	}
	for _, cache := range env.listCaches() {
		if p.outer.path != "" && confine.Within(cache.path, p.outer.path) {
			p.addNested(cache)
		} else {
			p.addOuter(cache)
		}
	}
	if len(p.subdirectories) > 0 {
		p.rules = append(p.rules, confine.Rule{Path: p.directory, Access: confine.Write})
	}
	// pnpm hard-links its store into node_modules, unless a mount separates them.
	if c.isFork() && c.Level != Namespaces && exists(env.pnpmStore()) {
		maps.Copy(p.variables, setVariables("npm_config_package_import_method", "pnpm_config_package_import_method")("clone-or-copy"))
	}
	return p.cachePlan
}

func (p *cachePlanner) isPrivate(c cache) bool {
	return p.config.isFork() && (c.sharing == private || c.sharing == privateInOverlay && p.config.Overlay != nil)
}

// addOuter skips a cache inside a writable directory: an agent could have
// replaced it with a symbolic link to anywhere.
func (p *cachePlanner) addOuter(c cache) {
	p.outer = resolvedCache{cache: c}
	isWritable := func(path string) bool { return withinAny(path, p.writable...) }
	if isWritable(c.path) || !p.env.ensureCache(c) || slices.ContainsFunc(resolve(filepath.Dir(c.path)), isWritable) {
		return
	}
	path, err := filepath.EvalSymlinks(c.path)
	if err != nil || isWritable(path) || withinAny(path, p.hidden...) {
		return
	}
	p.outer.resolved, p.writable = path, append(p.writable, path)
	rule := confine.Rule{Path: path, Access: confine.Write}
	switch {
	case !p.isPrivate(c):
		p.rules = append(p.rules, rule)
		// Landlock cannot allow new entries in a directory that contains a hidden path.
		if p.config.Level == Landlock && p.containsHidden(path) && p.redirect(&p.outer) {
			p.linkVisibleEntries(path, p.outer.name)
		}
	case p.config.Overlay != nil:
		rule.Layer = filepath.Join(p.config.Folder, privateDirectory, hashPath(path))
		p.rules = append(p.rules, rule)
	case p.redirect(&p.outer):
		p.linkUserEntries()
	}
}

// linkUserEntries links, in the redirected p.outer, its downloads and the
// entries that a person made writable.
func (p *cachePlanner) linkUserEntries() {
	targets := slices.DeleteFunc(slices.Clone(p.config.Writable), func(path string) bool { return !confine.Within(path, p.outer.resolved) })
	for _, pattern := range p.outer.downloads {
		matches, _ := fs.Glob(os.DirFS(p.outer.resolved), pattern) // the patterns are valid
		for _, match := range matches {
			if target := filepath.Join(p.outer.resolved, match); !withinAny(target, targets...) {
				targets = append(targets, target)
			}
		}
	}
	for _, target := range targets {
		p.links[replacePrefix(target, p.outer.resolved, p.outer.name)] = target
	}
}

// addNested handles a cache inside p.outer. The root can write there, so a
// symbolic link on the way to a shared cache is not followed.
func (p *cachePlanner) addNested(c cache) {
	if p.outer.resolved == "" || !p.isPrivate(p.outer.cache) {
		return
	}
	if p.isPrivate(c) {
		if p.config.Overlay == nil {
			p.redirect(&resolvedCache{cache: c})
		}
		return
	}
	path := replacePrefix(c.path, p.outer.path, p.outer.resolved)
	if !p.env.ensureCache(c) || !slices.Equal(resolve(path), []string{path}) || withinAny(path, p.hidden...) {
		return
	}
	p.rules = append(p.rules, confine.Rule{Path: path, Access: confine.Write})
	if p.outer.name != "" && path != p.outer.resolved {
		p.links[replacePrefix(path, p.outer.resolved, p.outer.name)] = path
	}
}

// redirect points c's tool at a private directory, and reports whether it can.
func (p *cachePlanner) redirect(c *resolvedCache) bool {
	if c.redirect == nil {
		return false
	}
	c.name = hashPath(c.path)
	p.subdirectories = append(p.subdirectories, c.name)
	maps.Copy(p.variables, c.redirect(filepath.Join(p.directory, c.name)))
	return true
}

func (p *cachePlanner) containsHidden(directory string) bool {
	return slices.ContainsFunc(p.hidden, func(path string) bool { return confine.Within(path, directory) })
}

// linkVisibleEntries links all of directory but the hidden paths under name.
func (p *cachePlanner) linkVisibleEntries(directory, name string) {
	entries, _ := os.ReadDir(directory) // an unreadable cache is cold
	for _, entry := range entries {
		switch path, link := filepath.Join(directory, entry.Name()), filepath.Join(name, entry.Name()); {
		case !p.containsHidden(path):
			p.links[link] = path
		case !slices.Contains(p.hidden, path):
			p.linkVisibleEntries(path, link)
		}
	}
}

// createDirectories creates the redirected caches. Failures leave a cache cold
// or unwritable, and must not keep a helper from starting on a full disk.
func (p cachePlan) createDirectories() {
	if len(p.subdirectories) == 0 || os.MkdirAll(p.directory, 0o700) != nil {
		return
	}
	root, err := os.OpenRoot(p.directory) // commands may have left symbolic links in it
	if err != nil {
		return
	}
	defer root.Close()
	for _, name := range p.subdirectories {
		_ = root.Mkdir(name, 0o700)
	}
	for link, target := range p.links {
		if errors.Is(root.Symlink(target, link), fs.ErrNotExist) && root.MkdirAll(filepath.Dir(link), 0o700) == nil {
			_ = root.Symlink(target, link)
		}
	}
}

// ensureCache creates c's directory if it is missing and its tool is installed,
// and reports whether it exists.
func (env environ) ensureCache(c cache) bool {
	if found := exists(c.path); found || c.tool == "" {
		return found
	}
	return env.isInstalled(c.tool) && exists(env["HOME"]) && os.MkdirAll(c.path, 0o700) == nil
}

// isInstalled reports whether program is in one of PATH's directories.
func (env environ) isInstalled(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(env["PATH"]), func(directory string) bool { return exists(under(directory, program)) })
}
