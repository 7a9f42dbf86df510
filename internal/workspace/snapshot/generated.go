package snapshot

import (
	"path"
	"slices"
	"strings"
)

// isGeneratedName reports whether name is the conventional name of a dependency
// directory, a build directory, a tool's cache or a compiler's output file.
func isGeneratedName(name string) bool {
	switch name {
	case "node_modules", "bower_components", ".pnpm-store", "vendor", "deps", "Pods", ".venv", "venv", ".terraform",
		"target", "build", "_build", ".build", "dist", "obj", "DerivedData", "zig-out", "dist-newstyle", ".stack-work",
		".next", ".nuxt", ".svelte-kit", ".angular", ".turbo", ".parcel-cache", ".gradle", ".dart_tool", ".zig-cache", ".cache",
		"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".eslintcache", ".coverage", ".DS_Store":
		return true
	}
	switch path.Ext(name) {
	case ".o", ".pyc", ".class", ".egg-info", ".tsbuildinfo":
		return true
	}
	return false
}

// IsGenerated reports whether a component of filePath has the conventional name
// of a tool's output. It is meaningful only for a path that git ignores.
func IsGenerated(filePath string) bool {
	return slices.ContainsFunc(strings.Split(filePath, "/"), isGeneratedName)
}
