package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/sandbox"
)

const (
	// MaxWords is how many characters of one hook's text reach the model.
	MaxWords = 10_000
	// maxOutput is how many bytes of a hook's stdout are read as JSON.
	maxOutput = 1 << 20
	// blocking is the exit status with which a hook says no.
	blocking = 2
)

// withheldOutput replaces a result that a hook may have been meant to change.
const withheldOutput = "[The call succeeded. Its output is withheld, because the user's PostToolUse hooks did not give one usable result for it.]"

// Verdict is the combined result of the hooks for one event.
type Verdict struct {
	Blocked bool     // what follows the event must not happen
	Ask     bool     // a person is to approve the call
	Allow   bool     // PermissionRequest: the call is approved
	Halt    bool     // the agent is to stop
	Output  string   // PostToolUse: unless empty, it replaces the call's result
	Words   []string // for the model
	Notes   []string // for the person
}

// Run runs the hooks that e selects, in parallel, and waits for them.
func Run(ctx context.Context, helper *sandbox.Helper, hooks []Hook, e Event) Verdict {
	e.Dir = helper.WorkDir()
	hooks = selectHooks(hooks, e)
	verdicts := make([]Verdict, len(hooks))
	var running sync.WaitGroup
	for i, h := range hooks {
		running.Go(func() { verdicts[i] = runHook(ctx, helper, h, e) })
	}
	running.Wait()
	return combine(verdicts)
}

func runHook(ctx context.Context, helper *sandbox.Helper, h Hook, e Event) Verdict {
	stdin, err := e.encodeInput(h)
	if err != nil {
		return FailClosed(e.Point, err)
	}
	async := h.Async && e.Point != core.Interrupt && e.Point != core.SessionEnd // the owner may exit next
	r, err := helper.Run(ctx, sandbox.Command{
		Script: h.script(e.Dir), Timeout: h.timeout(), Background: async, SplitStdout: true, Keep: maxOutput,
		Stdin: stdin, Env: []string{"CLAUDE_PROJECT_DIR=" + e.Dir},
	})
	switch {
	case err != nil:
		return FailClosed(e.Point, err)
	case async:
		return Verdict{}
	default:
		return interpretResult(h, e, r)
	}
}

func combine(verdicts []Verdict) Verdict {
	var all Verdict
	for _, v := range verdicts {
		all.Blocked, all.Ask, all.Allow, all.Halt = all.Blocked || v.Blocked, all.Ask || v.Ask, all.Allow || v.Allow, all.Halt || v.Halt
		all.Words, all.Notes = append(all.Words, v.Words...), append(all.Notes, v.Notes...)
		if all.Output != "" && v.Output != "" && all.Output != v.Output {
			// Either replacement would undo the other's redaction.
			all.note("two PostToolUse hooks replaced one result differently, so its output is withheld; combine them into one hook")
			v.Output = withheldOutput
		}
		all.Output = cmp.Or(v.Output, all.Output)
	}
	return all
}

// FailClosed returns the verdict of a hook at point that could not be run to
// its end because of cause: the most restrictive one that the hook could have given.
func FailClosed(point core.HookPoint, cause error) Verdict {
	var v Verdict
	v.note("a %s hook could not be run: %v", point, cause)
	switch point {
	case core.PreToolUse:
		v.block(v.Notes[0])
	case core.PostToolUse:
		v.Output = withheldOutput
	default:
		v.Blocked = point.CanBlock()
	}
	return v
}

// output is what a hook may print, in place of plain text.
type output struct {
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Specific      struct {
		Permission string         `json:"permissionDecision"`
		Reason     string         `json:"permissionDecisionReason"`
		Context    string         `json:"additionalContext"`
		Input      jsontext.Value `json:"updatedInput"`
		Output     jsontext.Value `json:"updatedToolOutput"`
		MCPOutput  jsontext.Value `json:"updatedMCPToolOutput"`
		Decision   struct {
			Behavior  string         `json:"behavior"`
			Message   string         `json:"message"`
			Interrupt bool           `json:"interrupt"`
			Input     jsontext.Value `json:"updatedInput"`
		} `json:"decision"`
	} `json:"hookSpecificOutput"`
}

// acceptsBlock reports whether exit status 2 has an effect at point.
func acceptsBlock(point core.HookPoint) bool {
	return point.CanBlock() || point == core.PostToolUse || point == core.TurnEnd
}

// interpretResult returns the verdict of h, which ended with r. JSON on stdout
// counts whatever the exit status, but cannot lift a block.
func interpretResult(h Hook, e Event, r sandbox.Result) Verdict {
	if r.Killed {
		return FailClosed(e.Point, fmt.Errorf("%.100q was cut off", h))
	}
	name := fmt.Sprintf("the %s hook %.100q", h.Point, h)
	stdout, stderr := strings.TrimSpace(r.Stdout.Text()), strings.TrimSpace(r.Output.Text())
	var v Verdict
	var failure string
	hasJSON := false
	switch {
	case r.TimedOut:
		failure = fmt.Sprintf("timed out after %v", h.timeout())
	case strings.HasPrefix(stdout, "{"):
		var out output
		err := json.Unmarshal([]byte(stdout), &out, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if hasJSON = err == nil; hasJSON {
			v.applyOutput(name, e, out, stderr)
		} else if failure = fmt.Sprintf("printed JSON that cannot be used: %v", err); strings.Contains(stdout, `ToolOutput"`) {
			v.Output = withheldOutput
		}
	case r.OK() && (e.Point == core.SessionStart || e.Point == core.UserPromptSubmit || e.Point == core.PreCompact):
		v.addWords(stdout)
	}
	if r.Status == blocking && !r.TimedOut && acceptsBlock(e.Point) {
		if failure = ""; !v.Blocked {
			v.block(stderr)
		}
	} else if !r.OK() && !r.TimedOut && (!hasJSON || h.BlockOnFailure && r.Status != blocking) {
		firstLine, _, _ := strings.Cut(stderr, "\n")
		failure = fmt.Sprintf("ended with status %d: %.500s %s", r.Status, cmp.Or(firstLine, "it gave no reason"), r.Hint)
	}
	v.applyFailure(h, name, strings.TrimSpace(failure))
	if v.Blocked && (e.Point == core.UserPromptSubmit || e.Point == core.PreCompact) {
		v.note("%s blocked: %s", name, strings.Join(v.Words, "\n"))
		v.Words = nil // the reason is for the person
	}
	return v
}

// applyFailure blocks or notes that the hook h, called name, has failed, unless failure is empty.
func (v *Verdict) applyFailure(h Hook, name, failure string) {
	switch {
	case failure == "":
	case h.BlockOnFailure && (h.Point.CanBlock() || h.Point == core.PostToolUse || h.Point == core.PermissionRequest):
		v.note(`%s failed and has "onFailure": "block"; it %s`, name, failure)
		v.block(v.Notes[len(v.Notes)-1])
	default:
		v.note("%s has no effect; it %s", name, failure)
	}
}

func (v *Verdict) applyOutput(name string, e Event, out output, stderr string) {
	if out.SystemMessage != "" {
		v.note("%s says: %s", name, out.SystemMessage)
	}
	if v.Halt = out.Continue != nil && !*out.Continue; v.Halt {
		v.note("%s ended the work: %s", name, cmp.Or(out.StopReason, "it gave no reason"))
	}
	guard, s := e.Point == core.PreToolUse, out.Specific
	if e.Point == core.PermissionRequest {
		s.Input, s.Reason, v.Halt = s.Decision.Input, s.Decision.Message, v.Halt || s.Decision.Behavior == "deny" && s.Decision.Interrupt
	}
	switch {
	case out.Decision == "block" && acceptsBlock(e.Point), guard && s.Permission == "deny", e.Point == core.PermissionRequest && s.Decision.Behavior == "deny":
		v.block(cmp.Or(s.Reason, out.Reason, stderr))
	case (guard || e.Point == core.PermissionRequest) && s.Input.Kind() == '{' && !e.hasInput(s.Input):
		// A call's arguments are history by now, so only the model can change them.
		v.block("Make the call again with these arguments: " + string(s.Input))
	case guard && (s.Permission == "ask" || s.Permission == "defer"):
		v.Ask = true
		v.note("%s asks for approval of this call: %s", name, cmp.Or(s.Reason, "it gave no reason"))
	case e.Point == core.PermissionRequest:
		v.Allow = s.Decision.Behavior == "allow"
	}
	if e.Point == core.PostToolUse {
		if len(s.Output) == 0 && strings.HasPrefix(e.Call.Tool, "mcp__") {
			s.Output = s.MCPOutput
		}
		if text, ok := decodeToolOutput(s.Output, e.Text); ok && text != e.Text {
			v.Output = cmp.Or(strings.ToValidUTF8(text, "\uFFFD"), "(no output)")
		}
	}
	v.addWords(s.Context)
}

// decodeToolOutput returns the text of value, an updatedToolOutput, and reports
// whether there is one. A value of an unknown shape is returned as JSON.
func decodeToolOutput(value jsontext.Value, original string) (string, bool) {
	decode := func(into any) bool {
		return json.Unmarshal(value, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) == nil
	}
	var text string
	var blocks []struct {
		Text string `json:"text"`
	}
	var r response
	switch {
	case len(value) == 0 || value.Kind() == 'n':
		return "", false
	case decode(&text):
		return text, true
	case decode(&blocks):
		texts := make([]string, len(blocks))
		for index, block := range blocks {
			texts[index] = block.Text
		}
		return strings.Join(texts, "\n"), true
	case !decode(&r):
		return string(value), true
	}
	if r.Stdout != nil && r.Stderr != nil && *r.Stderr != "" {
		*r.Stdout += "\n" + *r.Stderr
	}
	candidates := []*string{r.Stdout, r.Output}
	if r.File != nil {
		candidates = append(candidates, r.File.Content)
	}
	// tool_response holds the text twice, and a hook may have changed one copy only.
	text = string(value)
	for _, candidate := range candidates {
		if candidate != nil {
			if text = *candidate; text != original {
				break
			}
		}
	}
	return text, true
}

// hasInput reports whether the call already has every one of these arguments.
func (e Event) hasInput(updated jsontext.Value) bool {
	var current, expected map[string]jsontext.Value
	given, err := e.toolInput()
	if err != nil || json.Unmarshal(given, &current) != nil || json.Unmarshal(updated, &expected) != nil {
		return false
	}
	delete(expected, "description") // a remark, which no tool takes
	for key, value := range expected {
		old := current[key]
		if value.Canonicalize() != nil || old.Canonicalize() != nil || !bytes.Equal(old, value) {
			return false
		}
	}
	return true
}

func (v *Verdict) block(reason string) {
	v.Blocked = true
	v.addWords(cmp.Or(strings.TrimSpace(reason), "It said no, and gave no reason."))
}

func (v *Verdict) addWords(words string) {
	if kept := fmt.Sprintf("%.*s", MaxWords, words); len(kept) < len(words) {
		words = kept + "\n[The rest was cut.]"
	}
	if words = strings.TrimSpace(words); words != "" {
		v.Words = append(v.Words, words)
	}
}

func (v *Verdict) note(format string, args ...any) {
	v.Notes = append(v.Notes, strings.TrimSpace(fmt.Sprintf("%.*s", MaxWords, fmt.Sprintf(format, args...))))
}
