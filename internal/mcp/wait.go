package mcp

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// longestWait is under the minute after which clients commonly give a call up.
const longestWait = 50 * time.Second

func patience(asked time.Duration) time.Duration { return min(cmp.Or(asked, longestWait), longestWait) }

// standing is what a wait says of one agent.
type standing struct {
	Agent   core.AgentID `json:"agent"`
	State   core.Status  `json:"state"`
	Settled bool         `json:"settled"`
	Reason  string       `json:"reason,omitzero"`
	Outcome core.Ending  `json:"outcome,omitzero"`
	Error   string       `json:"error,omitzero"`
	Text    string       `json:"text,omitzero"`
	Path    string       `json:"path,omitzero"` // of the whole result, if its text is cut
}

func (s *server) wait(ctx context.Context, a tool.WaitArgs) (string, error) {
	req := wire.Request{Op: wire.Wait, Any: a.Any}
	for _, name := range a.Agents {
		req.Agents = append(req.Agents, core.AgentID(name))
	}
	c, err := s.client(false)
	if err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, patience(a.Timeout))
	defer cancel()
	seen, err := s.await(limited, req)
	if errors.Is(err, context.DeadlineExceeded) {
		seen, err = s.glance(ctx, req.Agents)
	}
	return standings(seen, c.Run.Agent), err
}

// await recovers a run whose owner has died, as resume --auto does.
func (s *server) await(ctx context.Context, req wire.Request) ([]wire.Sighting, error) {
	resp, err := s.do(ctx, req, nil)
	if resp.Code == wire.Stalled {
		if _, err = s.do(ctx, wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbResume, Scope: core.Outages}, nil); err == nil {
			resp, err = s.do(ctx, req, nil)
		}
	}
	return resp.Seen, err
}

// glance says how agents stand now, with the results of those that are settled.
func (s *server) glance(ctx context.Context, agents []core.AgentID) ([]wire.Sighting, error) {
	views, err := s.views(ctx, agents...)
	if err != nil {
		return nil, err
	}
	// A settled agent answers at once, unless it has just been set going again.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	seen := make([]wire.Sighting, len(views))
	for i, v := range views {
		seen[i] = wire.Sighting{Agent: v.Agent, State: v.State, Reason: v.Reason}
		if !v.Settled {
			continue
		}
		if resp, err := s.do(ctx, wire.Request{Op: wire.Wait, Agents: []core.AgentID{v.Agent}}, nil); err == nil && len(resp.Seen) == 1 {
			seen[i] = resp.Seen[0]
		}
	}
	return seen, nil
}

// standings cuts the texts, evenly, until all fit in a result.
func standings(seen []wire.Sighting, folder func(core.AgentID) string) string {
	for share := maxPage; ; share = share * 3 / 4 {
		all := make([]standing, len(seen))
		for i, s := range seen {
			all[i] = standing{Agent: s.Agent, State: s.State, Settled: s.Settled, Reason: clip(s.Reason, share)}
			if r := s.Result; r != nil {
				all[i].Outcome, all[i].Error, all[i].Text = r.Outcome, clip(r.Error, share), clip(r.Text, share)
				if len(r.Text) > share {
					all[i].Path = filepath.Join(folder(s.Agent), volume.ResultPath(r.Turn))
				}
			}
		}
		if text := encode(all); len(text) <= maxPage {
			return text
		} else if share < 100 {
			return array(all)
		}
	}
}
