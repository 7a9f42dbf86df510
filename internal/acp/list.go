package acp

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/plain"
)

const sessionsInPage = 100

// ListSessions lists runs, each project's newest first. A cursor counts those already listed.
func (a *agent) ListSessions(_ context.Context, p sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	resp := sdk.ListSessionsResponse{Sessions: []sdk.SessionInfo{}}
	runs, err := a.runs(p.Cwd)
	if err != nil {
		return resp, worded(err)
	}
	from := 0
	if p.Cursor != nil {
		if from, err = strconv.Atoi(*p.Cursor); err != nil || from < 0 {
			return resp, problem(codeInvalid, "%.64q is not a cursor from an earlier list", *p.Cursor)
		}
	}
	if runs = runs[min(from, len(runs)):]; len(runs) > sessionsInPage {
		runs, resp.NextCursor = runs[:sessionsInPage], new(strconv.Itoa(from+sessionsInPage))
	}
	for _, run := range runs {
		resp.Sessions = append(resp.Sessions, infoOf(run))
	}
	return resp, nil
}

func (a *agent) runs(cwd *string) ([]home.Run, error) {
	if cwd != nil {
		project, err := a.project(*cwd)
		if err != nil {
			return nil, err
		}
		return project.Runs()
	}
	projects, err := home.Projects(a.config.Home)
	var all []home.Run
	for _, project := range projects {
		if !project.IsPresent() {
			continue // its sessions cannot be loaded
		}
		runs, err := project.Runs()
		if err != nil {
			return nil, err
		}
		all = append(all, runs...)
	}
	return all, err
}

// infoOf leaves out what cannot be read: loading the session says why.
func infoOf(run home.Run) sdk.SessionInfo {
	info := sdk.SessionInfo{SessionId: sdk.SessionId(run.ID), Cwd: run.Project.Path}
	if file, err := os.Stat(filepath.Join(run.Dir(), journal.File)); err == nil {
		info.UpdatedAt = new(file.ModTime().UTC().Format(time.RFC3339))
	}
	const firstInput = 2 // after the system prompt
	for row, err := range history.NewReader(disk.OS{}, run.Agent(core.Root), firstInput).Rows(firstInput) {
		if err == nil {
			info.Title = new(plain.Line(row.Text, 100))
		}
	}
	return info
}
