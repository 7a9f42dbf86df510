// Package acp lets an editor drive runs over the Agent Client Protocol.
//
// A session is a run in the session's folder, and its id is the run's. The run
// is made by the first prompt, so an unused session leaves nothing behind. All
// goes through package client: a background owner does the work, and other
// clients can join it.
//
// A prompt is a person's message to the root, and lasts until the run is quiet.
// However it is cancelled, the Stop is in the journal before the answer says so.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/settings"
)

// Config is what the person who started the server chose.
type Config struct {
	Version string
	Home    string // the state folder
	Environ []string
	// Settings returns what goes with a request that starts work.
	Settings func(newRun bool) (settings.Settings, error)
	// Note tells a person something outside the conversation.
	Note func(format string, args ...any)
}

// Serve answers an editor until it leaves or ctx ends. Open prompts are then cancelled.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) {
	a := &agent{config: config, sessions: map[sdk.SessionId]*session{}}
	a.mu.Lock() // the connection starts calling at once
	a.editor = sdk.NewAgentSideConnection(a, out, in)
	a.mu.Unlock()
	select {
	case <-a.editor.Done():
	case <-ctx.Done():
	}
	a.mu.Lock()
	sessions := a.sessions
	a.sessions = nil
	a.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range sessions {
		closing.Go(s.close)
	}
	closing.Wait()
}

type agent struct {
	config Config

	mu       sync.Mutex
	editor   *sdk.AgentSideConnection
	hasForms bool                       // the editor supports form elicitation
	sessions map[sdk.SessionId]*session // nil once the editor has left
}

// The error codes of the protocol. The SDK's own constructors would hide the
// cause in the error's data, which editors do not show.
const (
	codeInvalid  = -32602
	codeFailed   = -32603
	codeNotFound = -32002
)

func problem(code int, format string, args ...any) error {
	return sdk.NewRequestError(code, fmt.Sprintf(format, args...), nil)
}

// worded gives any error the protocol's form.
func worded(err error) error {
	switch _, has := errors.AsType[*sdk.RequestError](err); {
	case err == nil || has:
		return err
	case errors.Is(err, settings.ErrInvalid):
		return problem(codeInvalid, "%v", err)
	default:
		return problem(codeFailed, "%v", err)
	}
}

func (a *agent) Initialize(_ context.Context, req sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hasForms = req.ClientCapabilities.Elicitation != nil && req.ClientCapabilities.Elicitation.Form != nil
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "harness", Version: a.config.Version},
		AuthMethods:     []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:    sdk.McpCapabilities{Http: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

func (a *agent) project(cwd string) (home.Project, error) {
	if !filepath.IsAbs(cwd) {
		return home.Project{}, problem(codeInvalid, "cwd must be an absolute path, not %.200q", cwd)
	}
	project, err := home.NewProject(a.config.Home, cwd)
	if err != nil {
		return project, problem(codeInvalid, "%v", err)
	}
	return project, nil
}

// open returns the session of a run, which it makes if need be.
func (a *agent) open(run home.Run, offered []sdk.McpServer) (*session, error) {
	servers, err := serversOf(offered)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	id := sdk.SessionId(run.ID)
	switch s := a.sessions[id]; {
	case a.sessions == nil:
		return nil, problem(codeFailed, "harness is exiting")
	case s == nil:
		a.sessions[id] = newSession(a.config, a.editor, &client.Client{Run: run, Environ: a.config.Environ, Attended: true})
		a.sessions[id].hasForms = a.hasForms
	case s.client.Run != run:
		return nil, problem(codeInvalid, "a session %s is open in %s; close it first", id, s.client.Run.Project.Path)
	}
	a.sessions[id].servers.Store(&servers)
	return a.sessions[id], nil
}

func (a *agent) find(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		return s, nil
	}
	return nil, problem(codeNotFound, "there is no open session %.200q; load it first", id)
}

func (a *agent) NewSession(_ context.Context, p sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	project, err := a.project(p.Cwd)
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	run := project.NewRun()
	_, err = a.open(run, p.McpServers)
	return sdk.NewSessionResponse{SessionId: sdk.SessionId(run.ID)}, err
}

func (a *agent) LoadSession(ctx context.Context, p sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	return sdk.LoadSessionResponse{}, worded(a.reopen(ctx, p.Cwd, p.SessionId, p.McpServers, true))
}

func (a *agent) ResumeSession(ctx context.Context, p sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return sdk.ResumeSessionResponse{}, worded(a.reopen(ctx, p.Cwd, p.SessionId, p.McpServers, false))
}

func (a *agent) reopen(ctx context.Context, cwd string, id sdk.SessionId, offered []sdk.McpServer, replay bool) error {
	project, err := a.project(cwd)
	if err != nil {
		return err
	}
	run, err := project.Run(string(id))
	if _, closed := a.find(id); err != nil || closed != nil && !run.Exists() {
		return problem(codeNotFound, "there is no session %.200q in %s", id, project.Path)
	}
	s, err := a.open(run, offered)
	if err != nil || !run.Exists() {
		return err
	}
	return s.attach(ctx, replay)
}

func (a *agent) Prompt(ctx context.Context, p sdk.PromptRequest) (sdk.PromptResponse, error) {
	s, err := a.find(p.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	req, err := requestOf(p.Prompt)
	if err != nil {
		return sdk.PromptResponse{}, problem(codeInvalid, "%v", err)
	}
	resp, err := s.prompt(ctx, req)
	return resp, worded(err)
}

// Cancel comes after the SDK has cancelled an open prompt's context.
func (a *agent) Cancel(_ context.Context, p sdk.CancelNotification) error {
	s, err := a.find(p.SessionId)
	if err != nil {
		return err
	}
	return worded(s.cancel())
}

func (a *agent) CloseSession(_ context.Context, p sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s, err := a.find(p.SessionId)
	if err != nil {
		return sdk.CloseSessionResponse{}, err
	}
	s.close()
	err = s.cancel()
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.sessions, p.SessionId)
	return sdk.CloseSessionResponse{}, worded(err)
}

// The rest belong to capabilities that Initialize does not offer.

func (*agent) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*agent) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*agent) SetSessionMode(context.Context, sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	return sdk.SetSessionModeResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetMode)
}

func (*agent) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	return sdk.SetSessionConfigOptionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}
