package hook

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"path/filepath"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/permission"
	"github.com/harness/harness/internal/tool"
)

// Event is what hooks receive on stdin.
type Event struct {
	Point      core.HookPoint
	Source     core.HookSource
	Run        string
	Agent      core.AgentID
	Model      string
	Dir        string // where commands see the workspace
	Home       string
	Transcript string

	Call  history.Call // PreToolUse, PermissionRequest and PostToolUse
	Text  string       // the prompt, the call's result, the answer or the summary
	Again bool         // Stop: a hook has already kept this turn going
}

// File returns the path that the event's call reads or changes, if any.
func (e Event) File() string {
	args, _ := tool.Parse(e.Call.Tool, e.Call.Arguments)
	req, _ := tool.FileRequest(args)
	return req.Path
}

// getToolAlias returns Claude Code's name for the call's tool. "fs cat" is a
// Read, so that a guard on reads sees it.
func (e Event) getToolAlias() string {
	if e.Call.Tool == tool.FS {
		args, _ := tool.Parse(e.Call.Tool, e.Call.Arguments)
		if command, ok := args.(tool.FSCommand); ok && command.Verb == tool.Cat {
			return permission.ToolAlias(tool.Read)
		}
	}
	return permission.ToolAlias(e.Call.Tool)
}

// getToolName returns the tool_name for h: the alias, except that a hook which
// can only have been written for our spawn or fs receives that name.
func (e Event) getToolName(h Hook) string {
	alias := e.getToolAlias()
	if e.Call.Tool == tool.Spawn && h.matches(tool.Spawn) || e.Call.Tool == tool.FS && !h.matches(alias) {
		return e.Call.Tool
	}
	return alias
}

// getSubject returns what a matcher is compared with at a point that is not
// about a call, or "" if the point ignores matchers.
func (e Event) getSubject() string {
	switch e.Point {
	case core.SessionStart:
		return cmp.Or(string(e.Source), "startup")
	case core.Interrupt:
		return "user"
	case core.SessionEnd:
		return "other"
	default:
		return string(e.Source)
	}
}

type input struct {
	SessionID      string         `json:"session_id"`
	TranscriptPath string         `json:"transcript_path"`
	Cwd            string         `json:"cwd"`
	PermissionMode string         `json:"permission_mode"`
	Event          core.HookPoint `json:"hook_event_name"`
	AgentID        core.AgentID   `json:"agent_id,omitzero"`
	AgentType      string         `json:"agent_type,omitzero"`

	Source  string  `json:"source,omitzero"`
	Model   string  `json:"model,omitzero"`
	Prompt  *string `json:"prompt,omitzero"`
	Trigger string  `json:"trigger,omitzero"`
	Summary string  `json:"compact_summary,omitzero"`
	Reason  string  `json:"reason,omitzero"`

	ToolName     string         `json:"tool_name,omitzero"`
	ToolInput    jsontext.Value `json:"tool_input,omitzero"`
	ToolUseID    string         `json:"tool_use_id,omitzero"`
	ToolResponse *response      `json:"tool_response,omitzero"`

	StopHookActive  *bool   `json:"stop_hook_active,omitzero"`
	LastMessage     *string `json:"last_assistant_message,omitzero"`
	AgentTranscript string  `json:"agent_transcript_path,omitzero"`
}

// response is a call's result as Output, and in the shape of Claude Code's Bash and Read.
type response struct {
	Success  bool          `json:"success"`
	Output   *string       `json:"output"`
	Stdout   *string       `json:"stdout,omitzero"`
	Stderr   *string       `json:"stderr,omitzero"`
	FilePath string        `json:"filePath,omitzero"`
	File     *fileResponse `json:"file,omitzero"`
}

type fileResponse struct {
	FilePath string  `json:"filePath"`
	Content  *string `json:"content"`
}

// arguments has the members of the tools that Claude Code has too, under both
// their names here and Claude Code's.
type arguments struct {
	Command    string  `json:"command,omitzero"`
	Timeout    int64   `json:"timeout,omitzero"` // milliseconds
	Background bool    `json:"run_in_background,omitzero"`
	Outside    bool    `json:"outside,omitzero"`
	Path       string  `json:"path,omitzero"`
	FilePath   string  `json:"file_path,omitzero"`
	Offset     int     `json:"offset,omitzero"`
	Limit      int     `json:"limit,omitzero"`
	Content    *string `json:"content,omitzero"`
	OldString  *string `json:"old_string,omitzero"`
	NewString  *string `json:"new_string,omitzero"`
	ReplaceAll bool    `json:"replace_all,omitzero"`

	Unsandboxed bool `json:"dangerouslyDisableSandbox,omitzero"`

	Task      string   `json:"task,omitzero"`
	Prompt    string   `json:"prompt,omitzero"`
	Name      string   `json:"name,omitzero"`
	Model     string   `json:"model,omitzero"`
	Grants    []string `json:"grants,omitzero"`
	AgentType string   `json:"subagent_type,omitzero"`
}

// encodeInput returns the line that h reads.
func (e Event) encodeInput(h Hook) ([]byte, error) {
	in := input{SessionID: e.Run, TranscriptPath: e.Transcript, Cwd: e.Dir, PermissionMode: "default", Event: h.Point}
	if e.Agent != core.Root {
		in.AgentID, in.AgentType = e.Agent, permission.AgentType
	}
	var err error
	switch h.Point {
	case core.SessionStart:
		in.Source, in.Model = e.getSubject(), e.Model
	case core.UserPromptSubmit:
		in.Prompt = &e.Text
	case core.PreCompact, core.PostCompact:
		in.Trigger, in.Summary = e.getSubject(), e.Text
	case core.TurnEnd:
		in.StopHookActive, in.LastMessage = &e.Again, &e.Text
	case SubagentStop:
		in.StopHookActive, in.LastMessage, in.AgentTranscript = &e.Again, &e.Text, e.Transcript
	case core.Interrupt:
		in.Source, in.Reason = e.getSubject(), "stop"
	case core.SessionEnd:
		in.Reason = e.getSubject()
	case core.PreToolUse, core.PermissionRequest, core.PostToolUse:
		in.ToolName, in.ToolUseID, in.ToolResponse = e.getToolName(h), e.Call.ID, e.getToolResponse()
		if in.ToolInput, err = e.toolInput(); err != nil {
			return nil, err
		}
	}
	line, err := json.Marshal(in, jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}

func (e Event) getToolResponse() *response {
	if e.Point != core.PostToolUse {
		return nil
	}
	r := &response{Success: true, Output: &e.Text, FilePath: e.absolute(e.File())}
	switch e.getToolAlias() {
	case "Bash":
		r.Stdout, r.Stderr = &e.Text, new("")
	case "Read":
		r.File = &fileResponse{r.FilePath, &e.Text}
	}
	return r
}

// toolInput gives the arguments as they were understood, so that no other
// spelling of one gets past a guard.
func (e Event) toolInput() (jsontext.Value, error) {
	var in arguments
	switch a, _ := tool.Parse(e.Call.Tool, e.Call.Arguments); a := a.(type) {
	case tool.BashArgs:
		in = arguments{Command: a.Command, Timeout: a.Timeout.Milliseconds(), Background: a.Background, Outside: a.Outside, Unsandboxed: a.Outside}
	case tool.ReadArgs:
		in = arguments{Path: a.Path, Offset: a.Offset, Limit: a.Limit}
	case tool.WriteArgs:
		in = arguments{Path: a.Path, Content: &a.Content}
	case tool.EditArgs:
		in = arguments{Path: a.Path, OldString: &a.OldString, NewString: &a.NewString, ReplaceAll: a.ReplaceAll}
	case tool.FSCommand:
		if a.Verb != tool.Cat {
			return e.Call.Arguments, nil
		}
		in = arguments{Command: a.String(), Path: a.Paths[0]}
	case tool.SpawnArgs:
		in = arguments{Task: a.Task, Prompt: a.Task, Name: a.Name, Model: a.Model, Grants: a.Grants, AgentType: permission.AgentType}
	default:
		return e.Call.Arguments, nil
	}
	in.FilePath = e.absolute(in.Path)
	return json.Marshal(in, jsontext.AllowInvalidUTF8(true))
}

func (e Event) absolute(path string) string {
	switch {
	case path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	default:
		return filepath.Join(e.Dir, path)
	}
}
