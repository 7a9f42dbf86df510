package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// denialTexts holds the lower-case texts of EACCES, EROFS, EPERM and EBUSY, as
// C libraries, their translations and language runtimes print them.
var denialTexts = []string{
	"permission denied", "read-only file system", "operation not permitted", "resource busy",
	"eacces", "erofs", "eperm", "accessdenied", "permissiondenied", "permissionerror", "unauthorizedaccess",
	"not writable", "not writeable", "no write permission", "readonly database", "read-only filesystem",
	"keine berechtigung", "nur lesbar", "permission non accordée", "lecture seule", "permiso denegado", "lo lectura",
	"permissão negada", "somente para leitura", "отказано в доступе", "только для чтения",
	"許可がありません", "読み込み専用", "权限不够", "只读文件系统",
}

// outputLine is one line of a command's output, classified.
type outputLine struct {
	text, lower string
	// isDenial says that it contains one of denialTexts, and failed that the
	// command's exit status was not 0.
	isDenial, failed bool
}

func (l outputLine) contains(parts ...string) bool { return containsAny(l.lower, parts...) }

// hint names the setting that would allow what the output shows was denied.
// A denial is only an errno to a program, so this reads its messages and checks
// the paths in them against the rules.
func (h *Helper) hint(output string, failed bool) string {
	if h.config.Level == None {
		return ""
	}
	var specific, fallback string
	hasExplainedDenial := false
	for text := range strings.Lines(output) {
		line := outputLine{text: text, lower: strings.ToLower(text), failed: failed}
		if !failed && !line.contains(denialTexts[:4]...) && !line.contains("cannot connect", "failed to connect") {
			continue
		}
		line.isDenial = line.contains(denialTexts...)
		if hint := h.findServiceHint(line); hint != "" {
			return hint
		}
		if specific == "" {
			specific = cmp.Or(h.findPathHint(line), h.findVariableHint(line))
		}
		if line.isDenial && len(pathsIn(text, h.WorkDir())) > 0 {
			hasExplainedDenial = true // the sandbox allows its path, so the cause is elsewhere
		} else if failed && line.contains(denialTexts[:3]...) {
			fallback = generalHint
		}
	}
	if specific != "" || hasExplainedDenial {
		return specific
	}
	return fallback
}

const (
	generalHint = "This may be the sandbox, which lets commands change only the workspace, $TMPDIR and build caches. " +
		"A person can allow a path, socket or device with --writable PATH."
	gitHint = "The sandbox protects the git hooks and config keys that would run a program outside it. " +
		"Use `git -c NAME=VALUE`, or a person can allow changes with --writable .git."
	readOnlyHint = "This agent's workspace is read-only: it was granted neither write nor edit. Use $TMPDIR for scratch files."
)

// findServiceHint recognises the messages of programs that do not print the
// path that the sandbox denied.
func (h *Helper) findServiceHint(line outputLine) string {
	switch {
	case line.contains("connection to your authentication agent", "error connecting to agent", "permission denied (publickey", "host key verification failed"):
		return "The sandbox hides the ssh agent and ~/.ssh. A person can allow them with " +
			`--env SSH_AUTH_SOCK --writable "$SSH_AUTH_SOCK" --readable ~/.ssh.`
	case line.contains(`"no new privileges" flag`, "sudo.conf is owned by uid", "must be owned by uid 0", "effective uid is not 0"):
		return "The sandbox grants no privileges, so sudo and other setuid programs fail. A person can run the command, or approve it outside the sandbox."
	case line.contains("no usable sandbox", "failed to move to new namespace", "suid sandbox helper"):
		return "The sandbox does not let this browser start its own sandbox. Start it with --no-sandbox; it stays inside this one."
	case h.config.NoNetwork && isNetworkFailure(line):
		return "The sandbox has the network off for this agent. A person can turn it on by leaving out --no-network."
	case line.contains("docker daemon", "docker api") && line.contains("connect") && !line.contains("tcp://", "ssh://"):
		return h.findDockerHint(line)
	case line.contains("unable to create temporary object directory"):
		return "The sandbox keeps a repository outside the workspace read-only. If the remote is a local path, a person can allow it with --writable PATH."
	case h.config.Root && line.isDenial && line.contains("config file") && line.contains(".git/"):
		return gitHint
	}
	for _, login := range [][2]string{
		{"gh auth login", "gh"}, {"glab auth login", "glab-cli"}, {"gcloud auth login", "gcloud"}, {"unable to locate credentials", ".aws"},
		{"az login", ".azure"}, {"localhost:8080 was refused", ".kube"}, {"eneedauth", ".npmrc"}, {"no secret key", ".gnupg"},
		{"gpg failed to sign", ".gnupg"}, {"could not read username", ".git-credentials"},
	} {
		if line.contains(login[0]) {
			return h.findHiddenByName(login[1])
		}
	}
	return ""
}

func isNetworkFailure(line outputLine) bool {
	return line.contains("network is unreachable", "could not resolve", "name resolution", "no such host", "enetunreach", "eai_again", "unknownhostexception") ||
		line.isDenial && line.contains("connect", "dial ", "listen", "bind", "socket", "/dev/tcp/", "/dev/udp/") && !line.contains("unix", ".sock")
}

// findDockerHint names the socket that Docker's client tried, or the hidden
// directory that would have selected another.
func (h *Helper) findDockerHint(line outputLine) string {
	paths := pathsIn(line.text, h.WorkDir())
	if host, isSocket := strings.CutPrefix(parseEnviron(h.config.Environ)["DOCKER_HOST"], "unix://"); isSocket {
		paths = append(paths, host)
	} else if !line.contains("unix://") {
		paths = append(paths, "/var/run/docker.sock")
	}
	if i := slices.IndexFunc(paths, isSocket); i >= 0 {
		if hint := h.socketHint(paths[i]); hint != "" {
			return hint + " Docker then lets commands leave the sandbox."
		}
		return ""
	}
	return h.findHiddenByName(".docker")
}

func (h *Helper) findVariableHint(line outputLine) string {
	for _, name := range h.withheld {
		if line.failed && strings.Contains(line.text, name) {
			return fmt.Sprintf("The sandbox keeps %s out of the environment. A person can pass it with --env %[1]s.", name)
		}
	}
	return ""
}
