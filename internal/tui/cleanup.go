package tui

import (
	"errors"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/internal/cleanup"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/workspace"
)

// collectGarbage collects this run, which is not over, and the project's shared layers.
func (m *model) collectGarbage() tea.Cmd {
	ctx, c := m.link.ctx, m.config.Client
	return func() tea.Msg {
		var collected workspace.Collected
		var runErr error
		if c.Run.Exists() {
			collected, runErr = cleanup.CollectRun(ctx, c, false)
		}
		shared, err := cleanup.CollectProject(ctx, c.Run.Project)
		if err = errors.Join(runErr, err); err != nil {
			return notice{err.Error(), bad}
		}
		collected.Add(shared)
		return notice{collected.String(), faint}
	}
}

// removeRun deletes another run of the project, unless it has unmerged work.
func (m *model) removeRun(runID string) tea.Cmd {
	ctx, current := m.link.ctx, m.config.Client
	return func() tea.Msg {
		run, err := current.Run.Project.Run(runID)
		if err != nil || !run.Exists() || run.ID == current.Run.ID {
			return notice{fmt.Sprintf("This project has no other run %.200q; see: harness runs", runID), bad}
		}
		if _, err = cleanup.RemoveRun(ctx, &client.Client{Run: run, Environ: current.Environ}, false); err == nil {
			_, err = cleanup.CollectProject(ctx, run.Project)
		}
		if err != nil {
			return notice{fmt.Sprintf("harness rm %s: %v", run.ID, err), bad}
		}
		return notice{fmt.Sprintf("Removed run %s.", run.ID), faint}
	}
}
