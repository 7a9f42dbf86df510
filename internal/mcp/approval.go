package mcp

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/wire"
)

type approvalArgs struct {
	Approval int `json:"approval" jsonschema:"The approval's number, from the reason that wait or ls gives."`
}

type denyArgs struct {
	approvalArgs
	Reason string `json:"reason,omitzero" jsonschema:"What the child is told."`
}

// verdictResult is the result of ask_user and deny.
type verdictResult struct {
	Agent    core.AgentID `json:"agent"`
	Decision string       `json:"decision"`
	Reason   string       `json:"reason,omitzero"`
}

// The decisions in the form that the user fills in.
const (
	decisionDeny   = "deny"
	decisionAllow  = "allow"
	decisionAlways = "always allow"
)

// findApproval returns the open approval numbered n. The root's are not the caller's to answer.
func (s *server) findApproval(ctx context.Context, n int) (core.Approval, error) {
	views, err := s.views(ctx)
	if err != nil {
		return core.Approval{}, err
	}
	index := slices.IndexFunc(views, func(v core.View) bool { return n != 0 && v.Approval.N == n && v.Agent != core.Root })
	if index < 0 {
		return core.Approval{}, fmt.Errorf("no child is waiting for approval %d; ls shows those that are", n)
	}
	return views[index].Approval, nil
}

func (s *server) deny(ctx context.Context, args denyArgs) (string, error) {
	approval, err := s.findApproval(ctx, args.Approval)
	if err != nil {
		return "", err
	}
	return s.sendVerdict(ctx, approval, decisionDeny, args.Reason)
}

func (s *server) sendVerdict(ctx context.Context, approval core.Approval, decision, reason string) (string, error) {
	req := wire.Request{Op: wire.Verdict, Approval: approval.N, Always: decision == decisionAlways}
	if req.Allow = req.Always || decision == decisionAllow; !req.Allow {
		decision, req.Text = decisionDeny, reason
	}
	_, err := s.do(ctx, req, nil)
	return encode(verdictResult{approval.Agent, decision, req.Text}), err
}

// askUser has the client put an approval to its user. The calling model cannot
// approve a call: the answer comes from an elicitation, which only the client can fill in.
func (s *server) askUser(ctx context.Context, req *sdk.CallToolRequest, args approvalArgs) (*sdk.CallToolResult, any, error) {
	approval, err := s.findApproval(ctx, args.Approval)
	if err != nil {
		return result("", err), nil, nil
	}
	key := fmt.Sprint("approval-", approval.N)
	answer, isAnswered := req.Params.InputResponses[key].(*sdk.ElicitResult)
	switch capabilities := req.ClientCapabilities(); {
	case isAnswered && answer.Action == "cancel":
		return result("", fmt.Errorf("the user gave no answer, so approval %d is still open", approval.N)), nil, nil
	case isAnswered && answer.Action == "accept":
		decision, _ := answer.Content["decision"].(string)
		reason, _ := answer.Content["reason"].(string)
		return result(s.sendVerdict(ctx, approval, decision, reason)), nil, nil
	case isAnswered:
		return result(s.sendVerdict(ctx, approval, decisionDeny, "")), nil, nil
	case capabilities == nil || capabilities.Elicitation == nil:
		return result("", fmt.Errorf("this client cannot show a form; ask the user to answer in a terminal, with: harness approve %d [--always], or: harness deny %[1]d [--reason TEXT]", approval.N)), nil, nil
	}
	form, err := s.newApprovalForm(approval)
	if err != nil {
		return result("", err), nil, nil
	}
	return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{key: form}}, nil, nil
}

func (s *server) newApprovalForm(approval core.Approval) (*sdk.ElicitParams, error) {
	c, err := s.client(false)
	if err != nil {
		return nil, err
	}
	decisions := fmt.Sprintf("%q, %q", decisionDeny, decisionAllow)
	if approval.Suggested != "" {
		decisions += fmt.Sprintf(", %q", decisionAlways)
	}
	message, err := transcript.DescribeApproval(c.Run, approval)
	return &sdk.ElicitParams{Mode: "form", Message: message, RequestedSchema: jsontext.Value(`{"type": "object", "required": ["decision"], "properties": {
		"decision": {"type": "string", "title": "Decision", "enum": [` + decisions + `]},
		"reason": {"type": "string", "title": "Reason for a denial"}}}`)}, err
}
