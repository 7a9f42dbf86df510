// Package peers installs other agent programs from npm, and starts them on a
// model server of ours, for tests and benchmarks.
//
// They are other people's programs, so a caller does three things in order:
//
//  1. [Install], which needs the network.
//  2. [Isolate], which leaves only loopback.
//  3. Start a model server, and run a [Launch] with nothing but its environment.
package peers

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

//go:embed package.json
var manifest []byte

// Folder holds installed packages.
type Folder string

// The packages of the agent programs.
const (
	ClaudePackage = "@anthropic-ai/claude-code"
	CodexPackage  = "@openai/codex"
	PiPackage     = "@mariozechner/pi-coding-agent"
)

// Install installs the versions of Claude Code, Codex and pi that tests use.
func Install() (Folder, error) { return InstallManifest(manifest) }

// InstallLatest asks npm for each package's latest version, and installs that.
func InstallLatest(packages ...string) (Folder, error) {
	versions := map[string]string{}
	for _, name := range packages {
		var complaint strings.Builder
		cmd := exec.Command("npm", "view", name+"@latest", "version")
		cmd.Stderr = &complaint
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("npm view %s: %w\n%s", name, err, &complaint)
		}
		versions[name] = strings.TrimSpace(string(out))
	}
	packageJSON, err := json.Marshal(map[string]map[string]string{"dependencies": versions}, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	return InstallManifest(packageJSON)
}

// InstallManifest installs what a package.json names, in the user's cache
// folder. It needs no network once it has succeeded for the same bytes.
func InstallManifest(packageJSON []byte) (Folder, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(packageJSON)
	dir := filepath.Join(cache, "harness-peers", fmt.Sprintf("%x", digest[:8]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, done := flock.New(filepath.Join(dir, "lock")), filepath.Join(dir, "installed")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(done); !errors.Is(err, os.ErrNotExist) {
		return Folder(dir), err
	}
	if err := os.WriteFile(filepath.Join(dir, "package.json"), packageJSON, 0o644); err != nil {
		return "", err
	}
	if out, err := exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "--no-package-lock").CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm install in %s: %w\n%s", dir, err, out)
	}
	return Folder(dir), os.WriteFile(done, nil, 0o644)
}

// Bin returns the path of a program that an installed package provides.
func (f Folder) Bin(name string) string {
	return filepath.Join(string(f), "node_modules", ".bin", name)
}

// Version returns the version of an installed package.
func (f Folder) Version(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(string(f), "node_modules", name, "package.json"))
	if err != nil {
		return "", err
	}
	var installed struct {
		Version string `json:"version"`
	}
	err = json.Unmarshal(data, &installed)
	return installed.Version, err
}
