package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/settings"
)

// choices are the settings that a command line gives. Those it leaves out stay zero.
type choices struct{ settings.Settings }

func addSettings(cmd *cobra.Command) *choices {
	s, limits, f := &choices{}, core.DefaultLimits(), cmd.Flags()
	f.SortFlags = false
	count := func(name, help string, least, standard int64, set func(int64)) {
		f.Func(name, fmt.Sprintf("%s (default %d)", help, standard), func(text string) error {
			n, err := strconv.ParseInt(text, 10, 0)
			if err != nil || n < least {
				return fmt.Errorf("give a whole number, at least %d", least)
			}
			set(n)
			return nil
		})
	}
	f.StringVar(&s.Model, "model", "", "the `MODEL`: anthropic/NAME, openai/NAME, chat/NAME or script/FILE (default: HARNESS_MODEL, or by which key is set)")
	count("context-window", "the model's window in `TOKENS`, if its provider does not say", 1, limits.Window, func(n int64) { s.ContextWindow = n })
	count("max-depth", "allow `N` levels of children", 0, int64(limits.MaxDepth), func(n int64) { s.MaxDepth = new(int(n)) })
	count("max-agents", "allow `N` children in the run's lifetime", 0, int64(limits.MaxAgents), func(n int64) { s.MaxAgents = new(int(n)) })
	count("max-parallel", "allow `N` model requests at once", 1, int64(limits.MaxParallel), func(n int64) { s.MaxParallel = int(n) })
	count("max-steps", "allow `N` model requests in a turn", 1, int64(limits.MaxSteps), func(n int64) { s.MaxSteps = int(n) })
	count("max-tokens", "pause when the whole tree has used `N` tokens", 1, limits.MaxTokens, func(n int64) { s.MaxTokens = n })
	f.Func("max-time", "pause after this `DURATION`, such as 30m (default: none)", s.SetMaxTime)
	f.StringVar(&s.Fork, "fork", "", "the `KIND` of fork: auto, overlay or copy (default auto)")
	f.StringVar(&s.Approve, "approve", "", "the `POLICY`: auto asks only without a sandbox, ask always asks, all never does (default auto)")
	f.StringArrayVar(&s.Access.Writable, "writable", nil, "let commands write to this `PATH` too (repeatable)")
	f.StringArrayVar(&s.Access.Readable, "readable", nil, "let commands read this `PATH`, which the sandbox hides (repeatable)")
	f.StringArrayVar(&s.Access.Env, "env", nil, "pass on the variable with this `NAME`, although it is a secret (repeatable)")
	f.BoolFunc("no-network", "keep commands off the network", func(text string) error {
		off, err := strconv.ParseBool(text)
		s.Access.NoNetwork = &off
		return err
	})
	onFlag(cmd, "fork", oneOf("auto", "overlay", "copy"))
	onFlag(cmd, "approve", oneOf("auto", "ask", "all"))
	return s
}

// resolve returns the settings as they mean the same in any working folder.
func (c *choices) resolve(newRun bool) (settings.Settings, error) {
	s := c.Settings
	if s.Model == "" && newRun {
		s.Model = strings.TrimSpace(os.Getenv("HARNESS_MODEL"))
	}
	var err error
	if s.Model, err = absoluteModel(s.Model); err != nil {
		return s, err
	}
	if s.Access.Writable, err = realPaths("--writable", s.Access.Writable); err != nil {
		return s, err
	}
	if s.Access.Readable, err = realPaths("--readable", s.Access.Readable); err != nil {
		return s, err
	}
	return s, s.Check()
}

func absoluteModel(name string) (string, error) {
	const prefix = string(provider.Scripted) + "/"
	file, ok := strings.CutPrefix(name, prefix)
	if !ok || file == "" {
		return name, nil
	}
	file, err := filepath.Abs(file)
	return prefix + file, err
}

// realPaths follows links now, since an agent could change one later.
func realPaths(flag string, paths []string) ([]string, error) {
	var resolved []string
	for _, given := range paths {
		if given == "" {
			return nil, usage("%s needs a path", flag)
		}
		path, err := filepath.Abs(given)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, usage("%s %q: %v", flag, given, cause(err))
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}

// cause drops the operation and the path from a file's error.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
