package owner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/redact/discovery"
	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// maxFullScans is how many full scans the output of one command can cause.
const maxFullScans = 4

// secrets is the state of redaction for the whole run.
type secrets struct {
	initOnce, prefetchOnce sync.Once
	index                  *discovery.Index
	// ancestors lists the directories above the project, up to the top of its repository.
	ancestors []string
	// passedNames holds each --env name whose value is in index.
	passedNames sync.Map
}

// getSecretIndex returns the run's index, which starts with the credentials in the environment.
func (o *Owner) getSecretIndex() *discovery.Index {
	s := &o.secrets
	s.initOnce.Do(func() {
		s.index, s.ancestors = discovery.NewIndex(snapshot.IsGenerated), findRepositoryAncestors(o.config.Run.Project.Path)
		s.index.Add(redact.ParseEnviron(o.config.Environ, provider.SecretNames()))
	})
	return s.index
}

// findRepositoryAncestors returns the directories above project that belong to its git repository.
func findRepositoryAncestors(project string) (ancestors []string) {
	for directory := project; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Lstat(filepath.Join(directory, ".git")); err == nil {
			return ancestors
		}
		ancestors = append(ancestors, filepath.Dir(directory))
	}
	return nil
}

// addPassedVariables treats the variables that --env names as credentials.
func (o *Owner) addPassedVariables(names []string) {
	for _, name := range names {
		if _, isAdded := o.secrets.passedNames.Load(name); !isAdded {
			o.getSecretIndex().Add(redact.ParseVariable(name, o.setup.getenv(name), true))
			o.secrets.passedNames.Store(name, true)
		}
	}
}

// addServerSecrets adds the credentials in the definition of an MCP server.
func (o *Owner) addServerSecrets(server settings.Server) {
	server, _, _ = server.Expanded(o.setup.getenv) // the connection reports an unset variable
	found := redact.ParseVariable("MCP_URL", server.URL, false)
	for _, argument := range server.Args {
		found = append(found, redact.ParseVariable("MCP_ARGUMENT", argument, false)...)
	}
	for _, variables := range []map[string]string{server.Env, server.Headers} {
		for name, value := range variables {
			found = append(found, redact.ParseVariable(name, value, false)...)
		}
	}
	o.getSecretIndex().Add(found)
}

// prefetchSecrets starts the first scan of the project, so that it overlaps the
// first model request. The caller must be an effect.
func (o *Owner) prefetchSecrets() {
	o.secrets.prefetchOnce.Do(func() { o.effects.Go(func() { o.scanSecrets(core.Root, discovery.Incremental) }) })
}

// scanSecrets checks the dotenv files of the project and of agent's fork, and
// returns all secrets that the run has found.
func (o *Owner) scanSecrets(agent core.AgentID, mode discovery.Mode) *redact.Set {
	index := o.getSecretIndex()
	o.addPassedVariables(o.setup.current().Access.Env)
	index.Scan(o.config.Run.Project.Path, mode)
	for _, directory := range o.secrets.ancestors {
		index.Scan(directory, discovery.Shallow)
	}
	if agent == core.Root || mode == discovery.Shallow {
		return index.Secrets()
	}
	switch placement, err := o.workspaces().Place(string(agent)); {
	case err != nil: // it has no files
	case placement.Upper == "":
		index.Scan(placement.Dir, mode)
	default:
		for _, layer := range placement.Lower {
			index.Scan(layer, discovery.Immutable)
		}
		index.Scan(placement.Upper, mode)
	}
	return index.Secrets()
}

// selectScanMode returns Full if text, a command or a path, names a dotenv file, which may be new.
func selectScanMode(text string) discovery.Mode {
	if redact.MentionsDotenv([]byte(text)) || redact.IsDotenvName(filepath.Base(text)) {
		return discovery.Full
	}
	return discovery.Incremental
}

// scanFileSecrets is scanSecrets for a file tool that agent uses on filePath.
// That may be a dotenv file in a directory that no scan covers.
func (o *Owner) scanFileSecrets(agent core.AgentID, filePath string) *redact.Set {
	secrets := o.scanSecrets(agent, selectScanMode(filePath))
	if !redact.IsDotenvName(filepath.Base(filePath)) {
		return secrets
	}
	if !filepath.IsAbs(filePath) {
		filePath = filepath.Join(o.config.Run.Project.Path, filePath)
	}
	o.getSecretIndex().Scan(filepath.Dir(filePath), discovery.Shallow)
	return o.getSecretIndex().Secrets()
}

// redactOutput makes output redact what agent's command writes. It scans now,
// since the command may delete a dotenv file, and again for each batch of
// output, since it may write one.
func (o *Owner) redactOutput(agent core.AgentID, command string, output *capture.Buffer) {
	mode := selectScanMode(command)
	o.scanSecrets(agent, mode)
	fullScanCount := 0
	output.Redact(func(batch []byte) *redact.Set {
		if fullScanCount < maxFullScans && (mode == discovery.Full || redact.MentionsDotenv(batch)) {
			fullScanCount++
			return o.scanSecrets(agent, discovery.Full)
		}
		return o.scanSecrets(agent, discovery.Incremental)
	})
}

// redactText replaces the secrets found so far. It does not block.
func (o *Owner) redactText(text string) string {
	return redactUTF8(o.getSecretIndex().Secrets(), text)
}

// redactUTF8 redacts text and keeps it valid, although a value that is not UTF-8 can match inside a character.
func redactUTF8(secrets *redact.Set, text string) string {
	if redacted := secrets.Redact(text); redacted != text {
		return strings.ToValidUTF8(redacted, "\uFFFD")
	}
	return text
}

// checkPlaceholders refuses the arguments of a command or an MCP call if they hold
// a placeholder, since the callee would use or store it instead of the value.
func (o *Owner) checkPlaceholders(arguments string) error {
	if !strings.Contains(arguments, redact.PlaceholderPrefix) {
		return nil
	}
	if placeholder := o.scanSecrets(core.Root, discovery.Incremental).FindPlaceholder(arguments); placeholder != "" {
		return fmt.Errorf("%s is a placeholder for a secret, and only write and edit restore its value; "+
			"let the program load the value itself, for example with `set -a; . ./.env`", placeholder)
	}
	return nil
}
