package settings

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hook"
	"github.com/harness/harness/internal/permission"
)

// Request is the part of one project file that needs trust: whatever does not
// only tighten the user's own settings.
type Request struct {
	File     string   `json:"file"`
	Settings Settings `json:"settings"`
	Skipped  []string `json:"skipped,omitzero"`
}

// split divides s into the settings that only tighten base, and those that need trust.
func (s Settings) split(base Settings) (free, guarded Settings) {
	free = s
	guarded.Hooks, guarded.Servers, guarded.Access, guarded.ForkShare = s.Hooks, s.Servers, s.Access, s.ForkShare
	free.Hooks, free.Servers, free.Access, free.ForkShare, free.Permissions = nil, nil, Access{}, nil, nil
	if s.Access.Offline() {
		free.Access.NoNetwork, guarded.Access.NoNetwork = s.Access.NoNetwork, nil
	}
	for _, rule := range s.Permissions {
		if rule.Decision == permission.Allow {
			guarded.Permissions = append(guarded.Permissions, rule)
		} else {
			free.Permissions = append(free.Permissions, rule)
		}
	}
	current, next := base.Limits(), base.With(s).Limits()
	timeLimit := func(l core.Limits) core.Millis { return cmp.Or(l.MaxTime, math.MaxInt64) }
	moveIf(s.Model != base.Model || strings.HasPrefix(s.Model, scriptModel), &free.Model, &guarded.Model)
	moveIf(s.Approve != "ask", &free.Approve, &guarded.Approve)
	moveIf(base.Fork != "" && s.Fork != base.Fork, &free.Fork, &guarded.Fork)
	// Without a value from the user, the window is the model's, which is not known here.
	moveIf(s.ContextWindow > base.ContextWindow, &free.ContextWindow, &guarded.ContextWindow)
	moveIf(next.MaxDepth > current.MaxDepth, &free.MaxDepth, &guarded.MaxDepth)
	moveIf(next.MaxAgents > current.MaxAgents, &free.MaxAgents, &guarded.MaxAgents)
	moveIf(next.MaxParallel > current.MaxParallel, &free.MaxParallel, &guarded.MaxParallel)
	moveIf(next.MaxSteps > current.MaxSteps, &free.MaxSteps, &guarded.MaxSteps)
	moveIf(next.MaxTokens > current.MaxTokens, &free.MaxTokens, &guarded.MaxTokens)
	moveIf(timeLimit(next) > timeLimit(current), &free.MaxTime, &guarded.MaxTime)
	return free, guarded
}

func moveIf[T comparable](condition bool, from, to *T) {
	if condition {
		*from, *to = *to, *from
	}
}

func (s Settings) isEmpty() bool { return reflect.DeepEqual(s, Settings{}) }

// A trust record is a list of SHA-256 digests, one a line.
//
// The first release wrote one digest, of the bytes of all project files that ran
// a command or widened the sandbox, and that digest is still computed the same
// way. Any other file has a digest of its guarded settings, and one for each
// allow rule: Claude Code adds allow rules to settings.local.json all the time,
// and that must not switch the file's hooks off.

// getFirstReleaseRequest reports whether s is part of the combined digest, and
// returns the resolved paths that the digest covers beside the file's bytes.
func (s *source) getFirstReleaseRequest() (resolved Settings, isIncluded bool) {
	resolved.Access = s.guarded.Access
	if strings.HasPrefix(s.guarded.Model, scriptModel) {
		resolved.Model = s.guarded.Model
	}
	hasHook := slices.ContainsFunc(s.guarded.Hooks, func(h hook.Hook) bool {
		return slices.Contains([]core.HookPoint{core.SessionStart, core.PreToolUse, core.PostToolUse, core.TurnEnd}, h.Point)
	})
	return resolved, s.inFirstRelease && (hasHook || len(s.guarded.Servers) > 0 || s.guarded.Approve != "" || !resolved.isEmpty())
}

// checkTrust finds what the project's files need trust for, and sets each
// source's effective settings according to the trust record.
func (f *Files) checkTrust() error {
	var base Settings
	combined := sha256.New()
	for _, s := range f.sources {
		if s.effective = s.settings; !s.project {
			base = base.With(s.settings)
			continue
		}
		if s.effective, s.guarded = s.settings.split(base); s.guarded.isEmpty() {
			continue
		}
		base = base.With(s.effective)
		f.Requests = append(f.Requests, Request{File: s.path, Settings: s.guarded, Skipped: s.skipped})
		if resolved, isIncluded := s.getFirstReleaseRequest(); isIncluded {
			fmt.Fprintf(combined, "%q %q ", s.path, s.data)
			if err := json.MarshalWrite(combined, resolved, jsontext.AllowInvalidUTF8(true)); err != nil {
				return err
			}
		}
	}
	if len(f.Requests) == 0 {
		return nil
	}
	record, err := os.ReadFile(trustFile(f.project))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.Trusted = true
	recorded := strings.Fields(string(record))
	for _, s := range f.sources {
		if err := f.applyTrust(s, recorded, fmt.Sprintf("%x", combined.Sum(nil))); err != nil {
			return err
		}
	}
	return nil
}

// applyTrust moves the guarded settings of s whose digests are in recorded to
// s.effective, and the others to s.ignored.
func (f *Files) applyTrust(s *source, recorded []string, combinedDigest string) error {
	isRecorded := func(digest string) bool {
		f.digests = union(f.digests, []string{digest})
		found := slices.Contains(recorded, digest)
		f.Trusted = f.Trusted && found
		return found
	}
	if _, isIncluded := s.getFirstReleaseRequest(); isIncluded {
		if isRecorded(combinedDigest) {
			s.effective = s.settings
		} else {
			s.ignored = s.guarded
		}
		return nil
	}
	digestOf := func(text string) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", s.path, text)))
	}
	withoutRules := s.guarded
	if withoutRules.Permissions = nil; !withoutRules.isEmpty() {
		encoded, err := json.Marshal(withoutRules, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		if isRecorded(digestOf(string(encoded))) {
			s.effective = s.effective.over(withoutRules)
		} else {
			s.ignored = withoutRules
		}
	}
	for _, rule := range s.guarded.Permissions {
		if isRecorded(digestOf(rule.Text)) {
			s.effective.Permissions = append(s.effective.Permissions, rule)
		} else {
			s.ignored.Permissions = append(s.ignored.Permissions, rule)
		}
	}
	return nil
}

// trustFile is outside the project's own state directory, whose presence would
// make it a project with runs.
func trustFile(p home.Project) string {
	return filepath.Join(p.Home, "trust", filepath.Base(p.Dir()))
}

// Trust allows the requests as they were read, and no others.
func (f *Files) Trust() error {
	path := trustFile(f.project)
	if err := disk.MkdirAll(disk.OS{}, filepath.Dir(path)); err != nil {
		return err
	}
	return disk.Replace(disk.OS{}, path, []byte(strings.Join(f.digests, "\n")+"\n"))
}

// Revoke takes a project's trust back, and reports whether it had any.
func Revoke(p home.Project) (bool, error) {
	err := os.Remove(trustFile(p))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, disk.OS{}.SyncDir(filepath.Dir(trustFile(p)))
}

// ListScalars returns each setting of s that has one value, apart from
// no_network, as its key and that value.
func (s Settings) ListScalars() (pairs [][2]string) {
	add := func(key string, isSet bool, value string) {
		if isSet {
			pairs = append(pairs, [2]string{key, value})
		}
	}
	limits := s.Limits()
	add("model", s.Model != "", s.Model)
	add("approve", s.Approve != "", s.Approve)
	add("fork", s.Fork != "", s.Fork)
	add("context_window", s.ContextWindow != 0, fmt.Sprint(s.ContextWindow))
	add("max_depth", s.MaxDepth != nil, fmt.Sprint(limits.MaxDepth))
	add("max_agents", s.MaxAgents != nil, fmt.Sprint(limits.MaxAgents))
	add("max_parallel", s.MaxParallel != 0, fmt.Sprint(s.MaxParallel))
	add("max_steps", s.MaxSteps != 0, fmt.Sprint(s.MaxSteps))
	add("max_tokens", s.MaxTokens != 0, fmt.Sprint(s.MaxTokens))
	add("max_time", s.MaxTime != nil, (time.Duration(limits.MaxTime) * time.Millisecond).String())
	return pairs
}

// listKinds names the settings that s has.
func (s Settings) listKinds() []string {
	var names []string
	add := func(name string, set bool) {
		if set {
			names = append(names, name)
		}
	}
	add("hooks", len(s.Hooks) > 0)
	add("MCP servers", len(s.Servers) > 0)
	for _, pair := range s.ListScalars() {
		add(pair[0], true)
	}
	add("allow rules", len(s.Permissions) > 0)
	add("fork_share", len(s.ForkShare) > 0)
	add("sandbox settings", !reflect.DeepEqual(s.Access, Access{}))
	return names
}
