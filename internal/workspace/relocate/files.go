package relocate

import (
	"path"
	"slices"
	"strings"
)

// MaxFileSize is the size in bytes of the largest file that is rewritten.
const MaxFileSize = 16 << 20

// maxScriptSize keeps the programs in a bin directory from being read.
const maxScriptSize = 64 << 10

// Class says when a file is rewritten.
type Class uint8

const (
	// Never is the class of most files.
	Never Class = iota
	// IfGenerated files have names that source files can have too. They are
	// rewritten if git ignores them or they are in a virtualenv.
	IfGenerated
	// Always files are written by tools that store absolute paths.
	Always
)

// VirtualenvMarker is the file that marks its directory as a virtualenv.
const VirtualenvMarker = "pyvenv.cfg"

// Classify returns the class of a regular file of size bytes. directory is
// relative to the project.
func Classify(directory, name string, size int64) Class {
	parent, extension := path.Base(directory), path.Ext(name)
	isInstalled := parent == "site-packages" || parent == "dist-packages"
	switch {
	case size > MaxFileSize:
		return Never
	case name == VirtualenvMarker,
		isInstalled && (extension == ".pth" || extension == ".egg-link" || extension == ".py" && strings.Contains(name, "editable")),
		name == "direct_url.json" && strings.HasSuffix(parent, ".dist-info"),
		parent == ".git" && name == "config",
		parent == "hooks" && path.Base(path.Dir(directory)) == ".git" && extension != ".sample":
		return Always
	case (parent == "bin" || parent == ".bin") && size <= maxScriptSize, isBuildFile(directory, name), isToolState(parent, name):
		return IfGenerated
	}
	return Never
}

// isBuildFile reports whether CMake, Meson or Autoconf may have generated a file.
func isBuildFile(directory, name string) bool {
	switch name {
	case "CMakeCache.txt", "Makefile", "Makefile2", "build.ninja", "rules.ninja", "compile_commands.json", "config.status",
		"cmake_install.cmake", "CTestTestfile.cmake":
		return true
	}
	return strings.Contains(directory, "CMakeFiles") && slices.Contains([]string{".make", ".cmake", ".txt", ".d", ".rsp"}, path.Ext(name))
}

func isToolState(parent, name string) bool {
	switch parent {
	case "node_modules":
		return name == ".modules.yaml" || strings.HasPrefix(name, ".pnpm-workspace-state")
	case ".dart_tool":
		return name == "package_config.json"
	case ".bundle":
		return name == "config"
	case ".cargo":
		return name == "config.toml"
	}
	return name == ".env" || name == ".envrc" || strings.HasPrefix(name, ".env.") || name == "go.work" || name == "project.assets.json" || name == "local.properties"
}
