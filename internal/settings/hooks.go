package settings

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/hook"
)

// The hooks of a file are decoded one by one, so that an error in one of Claude
// Code's files skips only that hook.
type hookGroupForm struct {
	Matcher string           `json:"matcher"`
	Hooks   []jsontext.Value `json:"hooks"`
}

type hookForm struct {
	Type      string   `json:"type"`
	Command   string   `json:"command"`
	Args      []string `json:"args"`
	If        string   `json:"if"`
	Timeout   float64  `json:"timeout"`
	Async     bool     `json:"async"`
	OnFailure string   `json:"onFailure"`
	Shell     string   `json:"shell"`

	StatusMessage string `json:"statusMessage"` // ignored
}

// addHooks adds the hooks in value, the file's "hooks" member.
func (s *source) addHooks(value jsontext.Value) error {
	var events map[core.HookPoint]jsontext.Value
	if ok, err := s.decodeMember(value, &events, "hooks"); !ok {
		return err
	}
	for _, point := range slices.Sorted(maps.Keys(events)) {
		if err := s.addHookEvent(point, events[point]); err != nil {
			return err
		}
	}
	// Claude Code runs SessionStart and Stop only for the root. The first release
	// ran them for children too, which stays so where a file has no Subagent hook.
	for index := range s.settings.Hooks {
		switch h := &s.settings.Hooks[index]; h.Point {
		case core.SessionStart:
			h.RootOnly = !s.inFirstRelease || events[hook.SubagentStart] != nil
		case core.TurnEnd:
			h.RootOnly = !s.inFirstRelease || events[hook.SubagentStop] != nil
		default:
		}
	}
	return nil
}

func (s *source) addHookEvent(point core.HookPoint, value jsontext.Value) error {
	path := []string{"hooks", string(point)}
	if !slices.Contains(hook.Points(), point) {
		if s.foreign {
			return s.unusable(fmt.Errorf("harness has no hook %.64q", point), path...)
		}
		return s.wrong(fmt.Errorf("harness has no hook %.64q, only %v", point, hook.Points()), path...)
	}
	var groups []jsontext.Value
	_, err := s.decodeMember(value, &groups, path...)
	for index := 0; index < len(groups) && err == nil; index++ {
		err = s.addHookGroup(point, groups[index], append(slices.Clip(path), strconv.Itoa(index)))
	}
	return err
}

func (s *source) addHookGroup(point core.HookPoint, value jsontext.Value, path []string) error {
	var group hookGroupForm
	if ok, err := s.decodeMember(value, &group, path...); !ok {
		return err
	}
	if err := hook.CheckMatcher(group.Matcher); err != nil {
		return s.unusable(err, append(path, "matcher")...)
	}
	if group.Hooks == nil {
		return s.unusable(errors.New(`each entry needs a list of "hooks"`), path...)
	}
	for index, value := range group.Hooks {
		if err := s.addHook(point, group.Matcher, value, append(slices.Clip(path), "hooks", strconv.Itoa(index))); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) addHook(point core.HookPoint, matcher string, value jsontext.Value, path []string) error {
	var f hookForm
	if ok, err := s.decodeMember(value, &f, path...); !ok {
		return err
	}
	h := hook.Hook{
		Point: point, Matcher: matcher, If: f.If, Command: f.Command, Args: f.Args, Timeout: f.Timeout, Async: f.Async,
		BlockOnFailure: f.OnFailure != "" && f.OnFailure != "continue",
	}
	err := h.Check()
	switch {
	case f.Type != "" && f.Type != "command":
		err = fmt.Errorf(`a %s hook has the type %.64q, and harness runs only hooks of type "command"`, point, f.Type)
	case f.Shell != "" && f.Shell != "bash" && f.Args == nil:
		err = fmt.Errorf(`a %s hook has the shell %.64q, and harness runs hooks only with bash`, point, f.Shell)
	case h.BlockOnFailure && f.OnFailure != "block" && !s.foreign:
		err = fmt.Errorf(`onFailure must be "block" or "continue", got %.64q`, f.OnFailure)
	}
	if err != nil {
		return s.unusable(err, path...)
	}
	s.settings.Hooks = append(s.settings.Hooks, h)
	return nil
}
