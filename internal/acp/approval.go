package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

// The IDs of the options in a permission request.
const (
	optionAllow          = "allow"
	optionAlways         = "always"
	optionDeny           = "deny"
	optionDenyWithReason = "deny_with_reason"
)

// requestApproval puts approval to the person. With no answer it stays open, for
// another client or for the Stop that follows a cancel.
func (s *session) requestApproval(ctx context.Context, approval core.Approval, call sdk.ToolCallUpdate) {
	resp, err := s.editor.RequestPermission(ctx, sdk.RequestPermissionRequest{SessionId: s.id, ToolCall: call, Options: s.listOptions(approval)})
	if selected := resp.Outcome.Selected; err == nil && selected != nil {
		req := wire.Request{Op: wire.Verdict, Approval: approval.N, Always: selected.OptionId == optionAlways}
		req.Allow = req.Always || selected.OptionId == optionAllow
		if selected.OptionId == optionDenyWithReason {
			req.Text = s.requestReason(ctx)
		}
		_, err = s.do(ctx, req)
	}
	if err != nil && ctx.Err() == nil {
		s.config.Note("approval %d of run %s: %v", approval.N, s.id, err)
	}
}

func (s *session) listOptions(approval core.Approval) []sdk.PermissionOption {
	suffix := ""
	if approval.Outside {
		suffix = " OUTSIDE the sandbox"
	}
	options := []sdk.PermissionOption{{OptionId: optionAllow, Name: "Allow" + suffix, Kind: sdk.PermissionOptionKindAllowOnce}}
	if approval.Suggested != "" {
		options = append(options, sdk.PermissionOption{OptionId: optionAlways, Name: "Always allow" + suffix, Kind: sdk.PermissionOptionKindAllowAlways})
	}
	options = append(options, sdk.PermissionOption{OptionId: optionDeny, Name: "Deny", Kind: sdk.PermissionOptionKindRejectOnce})
	if s.hasForms {
		options = append(options, sdk.PermissionOption{OptionId: optionDenyWithReason, Name: "Deny with a reason", Kind: sdk.PermissionOptionKindRejectOnce})
	}
	return options
}

// requestReason asks the person for the reason of a denial. It returns "" if none is given.
func (s *session) requestReason(ctx context.Context) string {
	resp, err := s.editor.CreateElicitation(ctx, sdk.CreateElicitationRequest{Form: &sdk.CreateElicitationForm{
		Mode: "form", Message: "Why is this call denied? The model receives your text.", Session: &sdk.ElicitationSessionScope{SessionId: s.id},
		RequestedSchema: sdk.ElicitationSchema{Properties: map[string]sdk.ElicitationPropertySchema{
			"reason": {String: &sdk.ElicitationPropertySchemaString{Type: "string", Title: new("Reason")}},
		}},
	}})
	if err != nil || resp.Accept == nil || resp.Accept.Content["reason"].String == nil {
		return ""
	}
	return string(*resp.Accept.Content["reason"].String)
}
