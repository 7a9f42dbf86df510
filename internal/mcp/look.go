package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

const (
	logRows     = 40
	logRowBytes = 4000
)

// views returns the views of the agents named, or of all.
func (s *server) views(ctx context.Context, agents ...core.AgentID) ([]core.View, error) {
	resp, err := s.do(ctx, wire.Request{Op: wire.List}, nil)
	if err != nil || len(agents) == 0 {
		return resp.Views, err
	}
	var named []core.View
	for _, id := range agents {
		i := slices.IndexFunc(resp.Views, func(v core.View) bool { return strings.EqualFold(string(v.Agent), string(id)) })
		if i < 0 {
			c, err := s.client(false)
			if err != nil {
				return nil, err
			}
			return nil, fmt.Errorf("there is no agent %.200q; ls shows their names%s", id, c.LocateAgent(id))
		}
		named = append(named, resp.Views[i])
	}
	return named, nil
}

func (s *server) ls(ctx context.Context, _ struct{}) (string, error) {
	views, err := s.views(ctx)
	if err != nil && !errors.Is(err, errNoAgents) {
		return "", err
	}
	var all, working, settled []volume.Status
	for _, v := range views {
		all = append(all, volume.StatusOf(v))
	}
	if text := encode(all); len(text) <= maxPage {
		return text, nil
	}
	// The end will be left out, so those at work go first, and then the newest.
	for _, status := range slices.Backward(all) {
		if status.Settled {
			settled = append(settled, status)
		} else {
			working = append(working, status)
		}
	}
	return array(append(working, settled...)), nil
}

type logArgs struct {
	childArgs
	Before uint32 `json:"before,omitzero" jsonschema:"Show the rows before this one. Leave it out for the latest."`
}

func (s *server) log(ctx context.Context, a logArgs) (string, error) {
	c, err := s.client(false)
	if err != nil {
		return "", err
	}
	views, err := s.views(ctx, core.AgentID(a.Agent))
	if err != nil {
		return "", err
	}
	last := views[0].Rows
	if a.Before > 0 {
		last = min(last, int64(a.Before)-1)
	}
	first := max(1, last-logRows+1)
	var rows []string
	size := 0
	for row, err := range history.NewReader(disk.OS{}, c.Run.Agent(views[0].Agent), first).Rows(last) {
		if err != nil {
			return "", err
		}
		rows = append(rows, clip(strings.TrimSuffix(transcript.Row(row), "\n"), logRowBytes))
		for size += len(rows[len(rows)-1]); size > maxPage; first++ {
			size, rows = size-len(rows[0]), rows[1:]
		}
	}
	switch {
	case len(rows) == 0:
		return "There are no rows to show.", nil
	case first > 1:
		rows = slices.Insert(rows, 0, fmt.Sprintf("[For earlier rows, call log with before set to %d.]", first))
	}
	return strings.Join(rows, "\n"), nil
}

type diffArgs struct {
	childArgs
	Offset uint32 `json:"offset,omitzero" jsonschema:"The byte of the patch to start from."`
}

func (s *server) diff(ctx context.Context, a diffArgs) (string, error) {
	p := page{from: int(a.Offset)}
	req := wire.Request{Op: wire.Diff, Agent: core.AgentID(a.Agent), Redact: true}
	if _, err := s.do(ctx, req, func(u wire.Update) { p.take(u.Data) }); err != nil {
		return "", err
	}
	switch text, next := p.cut(); {
	case p.total == 0:
		return a.Agent + " has no unmerged changes.", nil
	case p.from >= p.total:
		return "", fmt.Errorf("the patch has only %d bytes; use a smaller offset", p.total)
	case next < p.total:
		return fmt.Sprintf("%s\n[The patch has %d bytes. For more, call diff with offset set to %d.]", text, p.total, next), nil
	default:
		return text, nil
	}
}
