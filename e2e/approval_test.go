package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

const denialReason = "stay in the sandbox"

// newApprovalScript returns replies that need two approvals if the first is answered with "always".
func newApprovalScript() []modeltest.Reply {
	outside := modeltest.Call{Tool: "bash", Arguments: `{"command": "echo outside", "outside": true}`}
	return []modeltest.Reply{rig.Calls(rig.Bash("pwd")), rig.Calls(rig.Bash("pwd")), rig.Calls(outside)}
}

// expectAlwaysAndReason checks the effects of the two answers to agent's newApprovalScript.
func (s scene) expectAlwaysAndReason(agent string) {
	s.t.Helper()
	s.contains("the rules", s.exits(0, "permissions").Stdout, "Bash(pwd)")
	s.contains("the transcript", s.exits(0, "log", agent).Stdout, denialReason)
}

func (e *editor) CreateElicitation(context.Context, acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	content := map[string]acp.ElicitationContentValue{"reason": acp.NewElicitationContentValueString(denialReason)}
	return acp.CreateElicitationResponse{Accept: &acp.CreateElicitationAccept{Action: "accept", Content: content}}, nil
}

func TestACPAllowsAlwaysAndDeniesWithAReason(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: rig.Steps(map[string][]modeltest.Reply{"root": newApprovalScript()})})
	e := s.editor("--approve", "ask").open()
	titles := make(chan string, 3)
	e.permit = func(_ context.Context, req acp.RequestPermissionRequest) acp.PermissionOptionKind {
		title, _ := req.ToolCall.Title.Value()
		if titles <- title; strings.HasPrefix(title, "OUTSIDE THE SANDBOX") {
			return "deny_with_reason"
		}
		return acp.PermissionOptionKindAllowAlways
	}
	e.ends(e.prompt("Work."), "end_turn")
	if s.expectAlwaysAndReason("root"); len(titles) != 2 {
		t.Errorf("%d permission requests, expected 2", len(titles))
	}
}

func TestMCPPutsApprovalsToTheUser(t *testing.T) {
	t.Parallel()
	s := newScene(t, modeltest.Config{Respond: rig.Steps(map[string][]modeltest.Reply{"kid": append(newApprovalScript(), rig.Calls(rig.Bash("id")))})})
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if strings.HasPrefix(req.Params.Message, "!! OUTSIDE THE SANDBOX") {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "deny", "reason": denialReason}}, nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "always allow"}}, nil
		},
	})
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: s.Command(s.Bin, "mcp", "--approve", "ask")}, nil)
	s.must(err)
	defer session.Close()
	c := caller{s, session}
	c.gets("spawn", `{"name": "kid", "task": "Work."}`, "kid")
	c.gets("wait", `{"agents": ["kid"]}`, "needs approval 1")
	s.caller().refused("ask_user", `{"approval": 1}`, "harness approve 1") // this client has no forms
	c.gets("ask_user", `{"approval": 1}`, "always allow")
	c.gets("wait", `{"agents": ["kid"]}`, "needs approval 2")
	c.gets("ask_user", `{"approval": 2}`, denialReason)
	c.gets("wait", `{"agents": ["kid"]}`, "needs approval 3")
	c.gets("deny", `{"approval": 3, "reason": "not needed"}`, "deny")
	c.gets("wait", `{"agents": ["kid"]}`, "answered")
	c.gets("log", `{"agent": "kid"}`, "not needed")
	s.expectAlwaysAndReason("kid")
}
