package sandbox

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// minSecret is the shortest key that is searched for in other values. Shorter
// ones, such as a local server's "none", would match by chance.
const minSecret = 12

// environ is an environment by name.
type environ map[string]string

func parseEnviron(entries []string) environ {
	env := environ{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

// keys returns the values of the secrets that c does not pass on.
func (env environ) keys(c Config) []string {
	var keys []string
	for _, name := range c.Secrets {
		if key := strings.TrimSpace(env[name]); len(key) >= minSecret && !slices.Contains(c.Env, name) {
			keys = append(keys, key)
		}
	}
	return keys
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// forCommands returns the commands' environment with overrides applied, and the
// names kept out of it.
func (env environ) forCommands(c Config, overrides environ) (entries, withheld []string) {
	out := environ{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	keys := env.keys(c)
	for name, value := range env {
		switch {
		case slices.Contains(c.Env, name):
			out[name] = value
		case slices.Contains(c.Secrets, name) || looksSecret(name) || containsAny(value, keys...):
			withheld = append(withheld, name)
		case !leadsOutside(name):
			out[name] = value
		}
	}
	relocation := c.getRelocation(env)
	for name, value := range out {
		out[name] = relocation.ToFork(value) // such as an active virtualenv's PATH
	}
	for name, value := range unattended() {
		if _, set := env[name]; !set || !slices.Contains(c.Env, name) {
			out[name] = value
		}
	}
	maps.Copy(out, overrides)
	out["PWD"] = c.WorkDir()
	if c.Port != 0 {
		out["HARNESS_PORT"] = strconv.Itoa(c.Port)
	}
	for _, name := range slices.Sorted(maps.Keys(out)) {
		entries = append(entries, name+"="+out[name])
	}
	slices.Sort(withheld)
	return entries, withheld
}

// unattended keeps programs from waiting for a pager, an editor or a password.
func unattended() environ {
	return environ{
		"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat",
		"EDITOR": "false", "VISUAL": "false", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0",
	}
}

// looksSecret reports whether a name is of the kind that holds a credential,
// or leads to a program that hands them out.
func looksSecret(name string) bool {
	name = strings.ToUpper(name)
	for word := range strings.SplitSeq(name, "_") {
		for _, end := range []string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIALS"} {
			if strings.HasSuffix(word, end) {
				return true
			}
		}
	}
	return strings.HasSuffix(name, "_KEY") || containsAny(name, "_API_KEY", "_ACCESS_KEY", "_PRIVATE_KEY") ||
		slices.Contains([]string{"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS"}, name)
}

// leadsOutside reports whether a variable would point a command at the user's
// repository or terminal.
func leadsOutside(name string) bool {
	return slices.Contains([]string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
		"GIT_ASKPASS", "SSH_ASKPASS", "GIT_SEQUENCE_EDITOR", "OLDPWD", "TMP", "TEMP", "TMUX", "TMUX_PANE", "GPG_TTY",
	}, name)
}
