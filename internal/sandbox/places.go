package sandbox

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// under joins elem to base, or returns "" if base is not an absolute path.
func under(base string, elem ...string) string {
	if !filepath.IsAbs(base) {
		return ""
	}
	return filepath.Join(append([]string{base}, elem...)...)
}

// folder returns the path in a variable, or else its default in the home folder.
func (env environ) folder(name, inHome string) string {
	return cmp.Or(under(env[name]), under(env["HOME"], inHome))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// credentials returns the usual places of credentials and agent sockets.
func (env environ) credentials(keys []string) []string {
	home, config, uid := env["HOME"], env.folder("XDG_CONFIG_HOME", ".config"), strconv.Itoa(os.Getuid())
	cacheHome := env.folder("XDG_CACHE_HOME", ".cache")
	huggingFace := cmp.Or(under(env["HF_HOME"]), under(cacheHome, "huggingface"))
	paths := []string{
		under(env["SSH_AUTH_SOCK"]), under(env["GNUPGHOME"]), under(env["XDG_RUNTIME_DIR"]),
		under(strings.TrimPrefix(env["DOCKER_HOST"], "unix://")),
		under(env.folder("CARGO_HOME", ".cargo"), "credentials.toml"),
		"/run/user/" + uid, "/run/docker.sock", "/var/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus",
		"/run/systemd/private", under(env["HF_TOKEN_PATH"]), under(cacheHome, "git/credential"),
		under(huggingFace, "token"), under(huggingFace, "stored_tokens"),
		under(env.folder("XDG_DATA_HOME", ".local/share"), "uv/credentials"),
	}
	for _, name := range []string{
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".netrc", ".git-credentials",
		".pypirc", ".pgpass", ".vault-token", ".gem/credentials", ".terraform.d/credentials.tfrc.json",
		".claude/.credentials.json", ".codex/auth.json", ".local/share/keyrings", ".mozilla",
		".bash_history", ".zsh_history", "Library/Keychains", ".huggingface/token", ".cargo/credentials",
		".git-credential-cache", ".kaggle", ".cache/huggingface/token", ".cache/huggingface/stored_tokens",
	} {
		paths = append(paths, under(home, name))
	}
	for _, name := range []string{
		"gh", "glab-cli", "gcloud", "op", "rclone", "git/credentials", "google-chrome", "chromium", "pypoetry/auth.toml",
	} {
		paths = append(paths, under(config, name))
	}
	// These also hold settings that ordinary work needs, so they are hidden
	// only if they hold a credential.
	if npmrc := under(home, ".npmrc"); fileHolds(npmrc, "_auth", "_password") {
		paths = append(paths, npmrc)
	}
	for _, name := range []string{".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", ".env", ".config/fish/config.fish"} {
		if path := under(home, name); len(keys) > 0 && fileHolds(path, keys...) {
			paths = append(paths, path)
		}
	}
	return paths
}

// terminalSockets returns the socket directories of tmux and X11. A private
// /tmp needs no rule for them, since no socket of the host works through it.
func terminalSockets() []string {
	return []string{"/tmp/tmux-" + strconv.Itoa(os.Getuid()), "/tmp/.X11-unix"}
}

func fileHolds(path string, parts ...string) bool {
	return containsAny(readSmall(path), parts...)
}

// readSmall returns the start of a regular file, or "" if there is none to read.
func readSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 1<<20)) // what was read is still worth a look
	return string(text)
}
