package mcp

import (
	"cmp"
	"context"
	"fmt"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/wire"
)

type childArgs struct {
	Agent string `json:"agent" jsonschema:"The child's name."`
}

type mergeArgs struct {
	childArgs
	Markers bool `json:"markers,omitzero" jsonschema:"On a conflict, merge anyway and write conflict markers."`
}

type receipt struct {
	Agent  core.AgentID `json:"agent"`
	Held   bool         `json:"held,omitzero"`
	Reason string       `json:"reason,omitzero"`
}

func (s *server) spawn(ctx context.Context, a tool.SpawnArgs) (string, error) {
	resp, err := s.do(ctx, wire.Request{Op: wire.Spawn, Agent: core.Root, Text: a.Task, Name: a.Name, Grants: a.Grants, Model: a.Model}, nil)
	return encode(receipt{resp.Agent, resp.Text != "", resp.Text}), err
}

func (s *server) send(ctx context.Context, a tool.SendArgs) (string, error) {
	resp, err := s.change(ctx, a.Agent, wire.Request{Op: wire.Send, Text: a.Message})
	return encode(receipt{cmp.Or(resp.Agent, core.AgentID(a.Agent)), resp.Text != "", resp.Text}), err
}

func (s *server) control(ctx context.Context, agent string, verb core.Verb) (string, error) {
	resp, err := s.change(ctx, agent, wire.Request{Op: wire.Control, Verb: verb})
	return encode(receipt{Agent: cmp.Or(resp.Agent, core.AgentID(agent))}), err
}

func (s *server) stop(ctx context.Context, a childArgs) (string, error) {
	return s.control(ctx, a.Agent, core.VerbStop)
}

func (s *server) merge(ctx context.Context, a mergeArgs) (string, error) {
	resp, err := s.change(ctx, a.Agent, wire.Request{Op: wire.Move, Auto: true, Order: core.Order{Op: core.Merge, Markers: a.Markers}})
	if resp.Code == core.Conflict {
		err = fmt.Errorf("%s conflicts with the project; to resolve that in its files, merge again with markers set to true\n%w", a.Agent, err)
	}
	return resp.Text, err
}

func (s *server) discard(ctx context.Context, a childArgs) (string, error) {
	resp, err := s.change(ctx, a.Agent, wire.Request{Op: wire.Move, Order: core.Order{Op: core.Discard}})
	return resp.Text, err
}
