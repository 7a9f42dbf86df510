package client

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/volume"
)

// LocateAgent returns a suffix for a "no agent" message. It names the project's
// other runs that have the first of agents that c.Run lacks, and is empty if
// there is none. The request is never redirected: a name such as "docs" recurs,
// and an earlier run's result would pass for the current one.
func (c *Client) LocateAgent(agents ...core.AgentID) string {
	missing := slices.IndexFunc(agents, func(id core.AgentID) bool { return id != "" && !hasAgent(c.Run, id) })
	if missing < 0 {
		return ""
	}
	runs, _ := c.Run.Project.Runs() // without them the message only lacks its suffix
	switch runs = slices.DeleteFunc(runs, func(r home.Run) bool { return !hasAgent(r, agents[missing]) }); len(runs) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; it is in another run, which this flag selects: --run %s", runs[0].ID)
	default:
		return fmt.Sprintf("; %d other runs have one, so select one with --run: %s", len(runs), FormatRunIDs(runs))
	}
}

// hasAgent reports whether the volume of run shows an agent named id, in any letter case.
func hasAgent(run home.Run, id core.AgentID) bool {
	return slices.ContainsFunc(volume.Intake{Run: run}.Folders(), func(name core.AgentID) bool {
		if !strings.EqualFold(string(name), string(id)) {
			return false
		}
		_, err := os.Stat(filepath.Join(run.Agent(name), volume.StatusFile))
		return err == nil
	})
}

// FormatRunIDs lists the ids of the first five of runs, for a one-line message.
func FormatRunIDs(runs []home.Run) string {
	var ids []string
	for _, run := range runs[:min(len(runs), 5)] {
		ids = append(ids, run.ID)
	}
	if len(ids) < len(runs) {
		ids = append(ids, "...")
	}
	return strings.Join(ids, ", ")
}
