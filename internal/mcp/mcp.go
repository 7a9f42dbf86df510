// Package mcp lends a run's children to another agent program, as the tools of
// a Model Context Protocol server.
//
// Each call is one request of package client, so the children belong to the
// run's owner and outlive the server. The caller is a model: what it sends is
// automatic input, it chooses no settings, and it cannot change the root. Its
// mistakes come back as error results, and every result is bounded.
package mcp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/wire"
)

// Config is what the person who started the server chose.
type Config struct {
	Version string
	// Open returns a client of the run, which need not exist. It is called for
	// each tool call, until a run exists or a spawn has set out to make one.
	Open func() (*client.Client, error)
	// Settings returns what goes with a request that starts work.
	Settings func(newRun bool) (settings.Settings, error)
}

// Serve answers on stdin and stdout until the client leaves or ctx ends.
func Serve(ctx context.Context, config Config) error {
	s := &server{config: config}
	mcp := sdk.NewServer(&sdk.Implementation{Name: "harness", Version: config.Version}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, own := range tool.Catalog([]string{tool.Spawn, tool.Send, tool.Wait, tool.Archive}) {
		t := describe(own.Name)
		t.InputSchema = own.Schema
		mcp.AddTool(t, s.ownTool)
	}
	add(mcp, "ls", s.ls)
	add(mcp, "log", s.log)
	add(mcp, "diff", s.diff)
	add(mcp, "merge", s.merge)
	add(mcp, "discard", s.discard)
	add(mcp, "stop", s.stop)
	add(mcp, "deny", s.deny)
	sdk.AddTool(mcp, describe("ask_user"), s.askUser)
	return mcp.Run(ctx, &sdk.StdioTransport{})
}

// add registers a tool whose schema is that of its argument type.
func add[Args any](mcp *sdk.Server, name string, call func(context.Context, Args) (string, error)) {
	sdk.AddTool(mcp, describe(name), func(ctx context.Context, _ *sdk.CallToolRequest, args Args) (*sdk.CallToolResult, any, error) {
		return result(call(ctx, args)), nil, nil
	})
}

func result(text string, err error) *sdk.CallToolResult {
	if err != nil {
		text = err.Error()
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: clip(text, maxResult)}}, IsError: err != nil}
}

type server struct {
	config Config

	mu     sync.Mutex
	chosen *client.Client
}

var errNoAgents = errors.New("there are no agents in this project yet; start one with spawn")

// client returns the run's client. Only a spawn gets one for a run that does not exist.
func (s *server) client(toSpawn bool) (*client.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.chosen
	if c == nil {
		var err error
		if c, err = s.config.Open(); err != nil {
			return nil, err
		}
	}
	if !toSpawn && !c.Run.Exists() {
		return nil, errNoAgents
	}
	s.chosen = c
	return c, nil
}

// do carries out a request. A refusal is an error too.
func (s *server) do(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	c, err := s.client(req.Op == wire.Spawn)
	if err == nil && req.StartsWork() {
		req.Auto = true
		req.Settings, err = s.config.Settings(!c.Run.Exists())
	}
	if err != nil {
		return wire.Response{}, err
	}
	resp, err := c.Do(ctx, req, update)
	return resp, cmp.Or(err, resp.Err())
}

// change carries out a request on a child. The root is the user's: it works in
// their own folder, and ending it would end the run.
func (s *server) change(ctx context.Context, agent string, req wire.Request) (wire.Response, error) {
	if req.Agent = core.AgentID(agent); agent == "" || strings.EqualFold(agent, string(core.Root)) {
		return wire.Response{}, fmt.Errorf("%q is not a child; ls shows their names", agent)
	}
	return s.do(ctx, req, nil)
}

// ownTool carries out a call to one of the tools that our own agents have.
func (s *server) ownTool(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	raw := req.Params.Arguments
	if len(raw) == 0 {
		raw = jsontext.Value("{}")
	}
	args, err := tool.Parse(req.Params.Name, raw)
	switch a := args.(type) {
	case tool.SpawnArgs:
		return result(s.spawn(ctx, a)), nil
	case tool.SendArgs:
		return result(s.send(ctx, a)), nil
	case tool.WaitArgs:
		return result(s.wait(ctx, a)), nil
	case tool.ArchiveArgs:
		return result(s.control(ctx, a.Agent, core.VerbArchive)), nil
	default:
		return result("", err), nil
	}
}
