package acp

import (
	"fmt"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/transcript"
)

// call is a tool call as an editor shows it.
type call struct {
	history.Call
	id      sdk.ToolCallId // a model's ids may repeat after a compaction
	title   string
	kind    sdk.ToolKind
	places  []sdk.ToolCallLocation
	change  []sdk.ToolCallContent // the edit that it makes
	running bool
}

// newCall describes call n, from 1, of a reply.
func newCall(run home.Run, agent core.AgentID, reply history.Row, n int) call {
	c := call{Call: reply.Calls[n-1], id: sdk.ToolCallId(fmt.Sprintf("%s/%d/%d", agent, reply.Seq, n)), kind: sdk.ToolKindOther}
	c.title, _, _ = strings.Cut(transcript.Call(c.Call), "\n")
	if agent != core.Root {
		c.title = fmt.Sprintf("%s: %s", agent, c.title)
	}
	c.title = plain.Line(c.title, 200)
	at := func(path string) string {
		if !filepath.IsAbs(path) {
			path = filepath.Join(run.Project.Path, path)
		}
		if agent == core.Root { // a child's file is in its fork
			c.places = []sdk.ToolCallLocation{{Path: path}}
		}
		return path
	}
	args, _ := tool.Parse(c.Tool, c.Arguments) // a mistake is shown by the call's result
	switch a := args.(type) {
	case tool.BashArgs:
		c.kind = sdk.ToolKindExecute
	case tool.ReadArgs:
		c.kind = sdk.ToolKindRead
		at(a.Path)
	case tool.WriteArgs:
		c.kind, c.change = sdk.ToolKindEdit, []sdk.ToolCallContent{sdk.ToolDiffContent(at(a.Path), a.Content)}
	case tool.EditArgs:
		c.kind, c.change = sdk.ToolKindEdit, []sdk.ToolCallContent{sdk.ToolDiffContent(at(a.Path), a.NewString, a.OldString)}
	case tool.FSCommand:
		if c.kind = sdk.ToolKindRead; a.Verb.Changes() {
			c.kind = sdk.ToolKindEdit
		}
	}
	return c
}

func (c call) start() sdk.SessionUpdate {
	return sdk.SessionUpdate{ToolCall: &sdk.SessionUpdateToolCall{
		ToolCallId: c.id, Title: c.title, Kind: c.kind, Status: sdk.ToolCallStatusPending,
		RawInput: []byte(c.Arguments), Locations: c.places, Content: c.change,
	}}
}

// question shows the whole of the call, since a title may hide some of it.
func (c call) question(approval core.Approval) sdk.ToolCallUpdate {
	title, text := c.title, transcript.Call(c.Call)+"\n"+transcript.DescribeApprovalRules(approval)
	if approval.Outside {
		title, text = "OUTSIDE THE SANDBOX: "+title, transcript.OutsideWarning+"\n"+text
	}
	return sdk.ToolCallUpdate{
		ToolCallId: c.id, Title: sdk.PatchSet(title), Kind: sdk.PatchSet(c.kind), RawInput: sdk.PatchSet(c.Arguments),
		Content: sdk.PatchSet(append([]sdk.ToolCallContent{verbatim(text)}, c.change...)),
	}
}

func (c call) end(result history.Row) sdk.SessionUpdate {
	status, content := sdk.ToolCallStatusCompleted, append([]sdk.ToolCallContent{verbatim(plain.Text(result.Text))}, c.change...)
	if result.Failed {
		status, content = sdk.ToolCallStatusFailed, content[:1]
	}
	for _, image := range result.Images {
		content = append(content, sdk.ToolContent(imageBlock(image)))
	}
	return sdk.UpdateToolCall(c.id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content))
}

// verbatim fences text, which editors would otherwise render as Markdown.
func verbatim(text string) sdk.ToolCallContent {
	longest := 2
	for _, ticks := range strings.FieldsFunc(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(ticks))
	}
	fence := strings.Repeat("`", longest+1)
	return sdk.ToolContent(sdk.TextBlock(fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence))
}
