package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

const (
	maxRecoveries = 3 // deaths of the run's owner that one prompt outlasts
	cancelGrace   = 30 * time.Second
)

// session is one run, as long as an editor has it open.
type session struct {
	id       sdk.SessionId
	config   Config
	editor   *sdk.AgentSideConnection
	client   *client.Client
	servers  atomic.Pointer[[]settings.Server]
	feed     *feed
	hasForms bool // the editor supports form elicitation

	ctx      context.Context // ends when it is closed
	end      context.CancelFunc
	turn     sync.Mutex // held through a prompt, a load and a cancel
	watching atomic.Bool
}

func newSession(config Config, editor *sdk.AgentSideConnection, c *client.Client) *session {
	s := &session{id: sdk.SessionId(c.Run.ID), config: config, editor: editor, client: c}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.feed = newFeed(c.Run, s.tell, s.requestApproval)
	return s
}

// tell drops an error: it means that the editor has left, which Serve sees.
func (s *session) tell(update sdk.SessionUpdate) {
	_ = s.editor.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: s.id, Update: update})
}

// do carries out a request. A refusal is an error too. The servers go with each
// request that may start an owner, since their secrets are not stored.
func (s *session) do(ctx context.Context, req wire.Request) (resp wire.Response, err error) {
	if req.StartsWork() {
		if req.Settings, err = s.config.Settings(!s.client.Run.Exists()); err != nil {
			return resp, err
		}
		req.Settings.Servers = slices.Concat(req.Settings.Servers, *s.servers.Load())
	}
	resp, err = s.client.Do(ctx, req, nil)
	return resp, cmp.Or(err, resp.Err())
}

// attach joins a run that exists. It starts no work.
func (s *session) attach(ctx context.Context, replay bool) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	resp, err := s.do(ctx, wire.Request{Op: wire.List})
	if err != nil {
		return err
	}
	if err := s.feed.begin(resp.Views[0], replay); err != nil {
		return err
	}
	s.tellUsage()
	s.watch()
	return nil
}

// watch keeps the editor told, also between prompts, and keeps the run's owner,
// so that the root's background jobs last as long as the session.
func (s *session) watch() {
	if s.watching.Swap(true) {
		return
	}
	s.tell(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: []sdk.AvailableCommand{
		{Name: resumeCommand, Description: "Go on after a pause, a cancel or a crash"},
	}}})
	go func() {
		defer s.watching.Store(false)
		resp, err := s.client.Do(s.ctx, wire.Request{Op: wire.Watch, Stay: true}, s.take)
		if s.ctx.Err() == nil {
			s.config.Note("run %s is no longer followed: %v", s.id, cmp.Or(err, resp.Err()))
		}
	}()
}

func (s *session) take(u wire.Update) {
	if u.Sandbox != "" {
		s.config.Note("%s; run %s", u.Sandbox, s.id)
	}
	if u.Note != "" {
		s.config.Note("%s: %s", cmp.Or(string(u.Agent), string(s.id)), u.Note)
	}
	if err := s.feed.take(s.ctx, u); err != nil {
		s.config.Note("%v", err)
	}
}

func (s *session) prompt(ctx context.Context, req wire.Request) (sdk.PromptResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	s.turn.Lock()
	defer s.turn.Unlock()
	if ctx.Err() != nil || s.ctx.Err() != nil {
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil // it started nothing
	}
	if err := s.deliver(ctx, req); err != nil {
		return sdk.PromptResponse{}, err
	}
	s.watch()
	views, err := s.untilQuiet(ctx)
	cancelled := ctx.Err() != nil
	if cancelled {
		views, err = s.stop()
	}
	if err == nil {
		err = s.feed.finish(views[0])
	}
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	s.tellUsage()
	resp := sdk.PromptResponse{StopReason: sdk.StopReasonCancelled, Usage: usageOf(views)}
	if !cancelled {
		resp.StopReason, err = stopReason(views)
	}
	return resp, err
}

// deliver makes a cancel wait for the message, or its Stop could come first and
// miss it. If the owner is silent that long, nothing can be promised.
func (s *session) deliver(ctx context.Context, req wire.Request) error {
	sending, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, func() { giveUp(client.ErrSilent) }) })()
	s.feed.typed(req.Text)
	_, err := s.do(sending, req)
	return err
}

// untilQuiet returns the views of the quiet run. Work that is unfinished for no
// reason was cut off by the owner's death, and is recovered as by resume --auto.
func (s *session) untilQuiet(ctx context.Context) ([]core.View, error) {
	for recovered := 0; ; recovered++ {
		resp, err := s.client.Do(ctx, wire.Request{Op: wire.Watch, Attend: true}, nil)
		switch {
		case err != nil:
			return nil, err
		case len(resp.Views) == 0:
			return nil, errors.New(resp.Text)
		case resp.Views[0].Settled || recovered == maxRecoveries || slices.ContainsFunc(resp.Views, needsResume):
			return resp.Views, nil
		}
		if _, err := s.do(ctx, wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbResume, Scope: core.Outages}); err != nil {
			return nil, err
		}
	}
}

func needsResume(v core.View) bool {
	return v.State == core.StatusPaused && !v.Settled && v.Cause != core.ByApproval
}

// stop returns once the Stop is in the journal and the processes are gone.
func (s *session) stop() ([]core.View, error) {
	if _, err := s.do(context.Background(), wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbStop}); err != nil {
		return nil, err
	}
	resp, err := s.do(context.Background(), wire.Request{Op: wire.List})
	return resp.Views, err
}

// cancel waits for a prompt that has been cancelled, and then stops any work
// that is left, such as that of a run which was loaded while it was going.
func (s *session) cancel() error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if !s.client.Run.Exists() {
		return nil
	}
	resp, err := s.do(context.Background(), wire.Request{Op: wire.List})
	if err == nil && !resp.Views[0].Settled {
		_, err = s.stop()
	}
	return err
}

// close cancels an open prompt, waits for its Stop, and lets the owner go.
func (s *session) close() {
	s.end()
	s.turn.Lock()
	defer s.turn.Unlock()
	s.feed.withdraw()
}

// stopReason says how a quiet run stands. What the protocol has no word for is an error.
func stopReason(views []core.View) (sdk.StopReason, error) {
	root := views[0]
	if i := slices.IndexFunc(views, needsResume); i >= 0 {
		return "", fmt.Errorf("%s is paused: %s; to go on, send /%s", views[i].Agent, views[i].Reason, resumeCommand)
	}
	switch failure := root.Last.Error; {
	case root.State == core.StatusInterrupted || root.State == core.StatusCancelled || root.State == core.StatusArchived:
		return sdk.StopReasonCancelled, nil
	case !root.Settled:
		return "", fmt.Errorf("%s; to go on, send /%s", cmp.Or(root.Reason, "the work is unfinished"), resumeCommand)
	case root.Last.Outcome != core.TurnFailed:
		return sdk.StopReasonEndTurn, nil
	case strings.HasPrefix(failure, core.FailedAtOutput):
		return sdk.StopReasonMaxTokens, nil
	case strings.HasPrefix(failure, core.FailedAtSteps):
		return sdk.StopReasonMaxTurnRequests, nil
	case strings.HasPrefix(failure, core.FailedByRefusal):
		return sdk.StopReasonRefusal, nil
	default:
		return "", errors.New(failure)
	}
}

// usageOf counts the tokens of the whole tree.
func usageOf(views []core.View) *sdk.Usage {
	var sum core.Usage
	for _, v := range views {
		sum = sum.Plus(v.Usage)
	}
	return &sdk.Usage{
		InputTokens: sum.Input, OutputTokens: sum.Output, CachedReadTokens: &sum.CacheRead, CachedWriteTokens: &sum.CacheWrite,
		TotalTokens: sum.Total(),
	}
}

// tellUsage says how full the root's context is, which only the journal knows.
func (s *session) tellUsage() {
	view, err := journal.Load(disk.OS{}, s.client.Run.Dir())
	if err != nil {
		s.config.Note("%v", err)
	} else if root := view.State.Agent(core.Root); root != nil {
		s.tell(sdk.SessionUpdate{UsageUpdate: &sdk.SessionUsageUpdate{Used: root.Context.Tokens, Size: view.State.Limits.Window}})
	}
}
