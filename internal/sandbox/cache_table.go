package sandbox

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
)

// sharing says whether a child's writes to a cache reach the user's copy.
type sharing uint8

const (
	// private caches keep a child's writes from everyone else.
	private sharing = iota
	// shared caches name each entry by a hash or a verified version.
	shared
	// privateInOverlay caches are private in an overlay fork. Elsewhere they are
	// shared, since builds depend on their path and another path would be cold.
	privateInOverlay
)

// cache is a path where a build tool keeps what it can download or build again.
type cache struct {
	path    string
	sharing sharing
	// tool is the program whose presence causes a missing path to be created,
	// which the program could not do inside the sandbox.
	tool string
	// redirect returns the variables that select directory in place of path.
	// Without it, a private cache is read-only unless it is an overlay.
	redirect func(directory string) environ
	// downloads holds glob patterns, relative to path, of installed programs that
	// a redirected cache links to read-only.
	downloads []string
}

// setVariables returns a redirect that assigns the directory to each of names.
func setVariables(names ...string) func(string) environ {
	return func(directory string) environ {
		variables := environ{}
		for _, name := range names {
			variables[name] = directory
		}
		return variables
	}
}

// appendOptions returns the variable name with options added to its value.
func (env environ) appendOptions(name string, options ...string) environ {
	return environ{name: strings.TrimSpace(env[name] + " " + strings.Join(options, " "))}
}

// listCaches returns all known caches, each after those that contain it.
func (env environ) listCaches() []cache {
	caches := slices.Concat(env.listGeneralCaches(), env.listJavaScriptCaches(), env.listCompilerCaches())
	caches = slices.DeleteFunc(caches, func(c cache) bool { return c.path == "" })
	slices.SortStableFunc(caches, func(a, b cache) int { return cmp.Compare(a.path, b.path) })
	return caches
}

func (env environ) listGeneralCaches() []cache {
	xdg := env.folder("XDG_CACHE_HOME", ".cache")
	caches := []cache{
		{path: xdg, tool: "sh", redirect: setVariables("XDG_CACHE_HOME"), downloads: []string{
			"ms-playwright/*-*", "puppeteer/*/*", "Cypress/*", "node/corepack/v1/*/*", "node-gyp/*",
		}},
		{path: under(xdg, "huggingface/hub"), sharing: shared},
		{path: under(env["PIP_CACHE_DIR"]), sharing: shared, tool: "pip"},
		{path: under(env["UV_CACHE_DIR"]), tool: "uv", redirect: setVariables("UV_CACHE_DIR")},
	}
	platform := xdg
	if runtime.GOOS == "darwin" {
		platform = under(env["HOME"], "Library/Caches")
		caches = append(caches, cache{path: platform}, cache{path: env.darwinUserDirectory("C")},
			cache{path: under(env.darwinUserDirectory("C"), "clang"), sharing: shared, tool: "clang"})
	}
	for _, entry := range [][2]string{
		{"go-build", "go"}, {"golangci-lint", ""}, {"staticcheck", ""}, {"pip", ""},
		{"yarn", ""}, {"Yarn", ""}, {"ccache", ""}, {"sccache", ""}, {"Mozilla.sccache", ""},
	} {
		caches = append(caches, cache{path: under(platform, entry[0]), sharing: shared, tool: entry[1]})
	}
	return caches
}

func (env environ) listJavaScriptCaches() []cache {
	home := env["HOME"]
	npm := cmp.Or(under(env["NPM_CONFIG_CACHE"]), env.folder("npm_config_cache", ".npm"))
	return []cache{
		{path: npm, tool: "npm", redirect: setVariables("npm_config_cache", "NPM_CONFIG_CACHE")},
		{path: under(npm, "_cacache"), sharing: shared, tool: "npm"},
		{path: env.pnpmStore(), sharing: privateInOverlay, tool: "pnpm"},
		{path: under(home, ".yarn/berry"), sharing: shared},
		{
			path: env.folder("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"), tool: "bun",
			redirect: setVariables("BUN_INSTALL_CACHE_DIR"),
		},
	}
}

func (env environ) pnpmStore() string {
	if runtime.GOOS == "darwin" {
		return under(env["HOME"], "Library/pnpm/store")
	}
	return under(env.folder("XDG_DATA_HOME", ".local/share"), "pnpm/store")
}

func (env environ) listCompilerCaches() []cache {
	home, cargo, gradle := env["HOME"], env.folder("CARGO_HOME", ".cargo"), env.folder("GRADLE_USER_HOME", ".gradle")
	gopath, _, _ := strings.Cut(env["GOPATH"], ":")
	maven, nuget := under(home, ".m2/repository"), env.folder("NUGET_PACKAGES", ".nuget/packages")
	return []cache{
		{path: under(cmp.Or(gopath, under(home, "go")), "pkg"), sharing: shared, tool: "go"},
		{path: under(env["GOCACHE"]), sharing: shared, tool: "go"},
		{path: under(env["GOMODCACHE"]), sharing: shared, tool: "go"},
		{path: env.folder("CCACHE_DIR", ".ccache"), sharing: shared},
		{path: under(cargo, "registry"), sharing: privateInOverlay, tool: "cargo"},
		{path: under(cargo, "registry/cache"), sharing: shared},
		{path: under(cargo, "git"), sharing: privateInOverlay, tool: "cargo"},
		{path: under(cargo, ".package-cache"), sharing: shared},
		{path: maven, tool: "mvn", redirect: func(directory string) environ {
			return env.appendOptions("MAVEN_OPTS", "-Dmaven.repo.local="+directory, "-Dmaven.repo.local.tail="+maven)
		}},
		{path: under(gradle, "caches"), sharing: shared},
		{path: under(gradle, "wrapper"), sharing: shared},
		{path: under(gradle, "native"), sharing: shared},
		{path: under(gradle, ".tmp"), sharing: shared},
		// Through a shared registry, a child's build would run in another agent's daemon.
		{path: under(gradle, "daemon"), redirect: func(directory string) environ {
			return env.appendOptions("GRADLE_OPTS", "-Dorg.gradle.daemon.registry.base="+directory)
		}},
		{path: nuget, tool: "dotnet", redirect: func(directory string) environ {
			return environ{"NUGET_PACKAGES": directory, "NUGET_FALLBACK_PACKAGES": nuget}
		}},
	}
}
