package sandbox

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
)

func TestHintsNameTheSettingWhateverTheWording(t *testing.T) {
	t.Parallel()
	for _, k := range roots {
		if !available()[k.level][false] {
			continue
		}
		s := newSceneNamed(t, k, "plain")
		socket := filepath.Join(s.home, "d.sock")
		listener, err := net.Listen("unix", socket)
		must(t, err)
		defer listener.Close()
		s.Environ = append(s.Environ, "DOCKER_HOST=unix://"+socket)
		s.put(s.home, ".aws/credentials", "")
		s.denyInProject([]string{".env"}, []string{"go.sum"})
		h := s.start()
		for output, expected := range map[string]string{
			"Cannot connect to the Docker daemon at unix://~/d.sock. Is the docker daemon running?": `--writable "~/d.sock"`,
			"permission denied while trying to connect to the docker API":                           `--writable "~/d.sock"`,
			"Error: connect ECONNREFUSED ~/d.sock":                                                  `--writable "~/d.sock"`,
			"java.nio.file.AccessDeniedException: ~/out.txt":                                        `--writable "~"`,
			"touch: '~/x' kann nicht berührt werden: Das Dateisystem ist nur lesbar":                `--writable "~"`,
			"no profile in ~/.aws/credentials (giving up)":                                          "--readable",
			"Unable to locate credentials. You can configure credentials":                           `hides "~/.aws"`,
			`sudo: The "no new privileges" flag is set`:                                             "sudo",
			"Error: Read-only file system (os error 30)":                                            "may be the sandbox",
			"cat: .env: Permission denied":                                                          "deny rule, Read",
			"rev: cannot open .env: Permission denied":                                              "deny rule, Read",
			"error: remote unpack failed: unable to create temporary object directory":              "--writable",
			"bash: go.sum: Permission denied":                                                       "deny rule, Edit",
			"bash: ./script.sh: Permission denied":                                                  "",
			"Cannot connect to the Docker daemon at tcp://127.0.0.1:1. Is it running?":              "",
			"FAIL: read /usr/share/x: unexpected EOF":                                               "",
			"To get started with GitHub CLI, please run: gh auth login":                             "",
		} {
			hint := strings.ReplaceAll(h.hint(strings.ReplaceAll(output, "~", s.home), true), s.home, "~")
			if !strings.Contains(hint, expected) || (hint == "") != (expected == "") || hint != "" && !strings.Contains(hint, "sandbox") {
				t.Errorf("%s: %q gives the hint %q, expected %q", k.level, output, hint, expected)
			}
		}
	}
}
