package cli

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// checkSamePrompt returns a usage error if run has recorded a prompt other than
// prompt, attachments included. A journal that cannot be read is left for the owner to report.
func checkSamePrompt(run home.Run, prompt wire.Request) error {
	recorded, found := readPrompt(run)
	sameImage := func(a, b history.Image) bool { return bytes.Equal(a.Data, b.Data) }
	if !found || recorded.Text == prompt.Text && slices.EqualFunc(recorded.Images, prompt.Images, sameImage) {
		return nil
	}
	return usage("run %s began with another prompt, so nothing ran; give --run a new name, or add to that run with: harness send --run %[1]s root TEXT, or recover it with: harness resume --auto --run %[1]s", run.ID)
}

func readPrompt(run home.Run) (prompt journal.Body, found bool) {
	view, err := journal.Load(disk.OS{}, run.Dir())
	if err != nil {
		return prompt, false
	}
	receipt, found := view.State.Receipts[core.MailID(core.Root, client.PromptID)]
	prompt, err = view.Read(receipt.Body)
	return prompt, found && err == nil
}

// finishedRun is how a run stood before a command, if all its work had ended.
type finishedRun struct {
	views      []core.View // nil if it had not finished
	finishTime time.Time   // of the root's last turn
}

// inspectFinishedRun loads the run of c only if the root's status.json shows a finished turn.
func inspectFinishedRun(c *client.Client) finishedRun {
	var status volume.Status
	dir := c.Run.Agent(core.Root)
	data, _ := os.ReadFile(filepath.Join(dir, volume.StatusFile))
	if json.Unmarshal(data, &status) != nil || !status.Settled || status.State != core.StatusRunning || status.Turns == 0 {
		return finishedRun{}
	}
	finished := finishedRun{finishTime: c.Run.Written()}
	if result, err := os.Stat(filepath.Join(dir, volume.ResultPath(status.Turns))); err == nil {
		finished.finishTime = result.ModTime()
	}
	finished.views, _ = list(c) // the command itself reports a failure
	return finished
}

// noteIfUnchanged says that nothing ran if views, from the end of the command, show no new work.
func (f finishedRun) noteIfUnchanged(run home.Run, views []core.View) {
	sameWork := func(a, b core.View) bool { return a.Turns == b.Turns && a.Rows == b.Rows && a.Settled && b.Settled }
	if len(f.views) > 0 && slices.EqualFunc(f.views, views, sameWork) {
		note("run %s finished at %s, and nothing ran now; its earlier result is repeated", run.ID, f.finishTime.Format("2006-01-02 15:04:05 MST"))
	}
}
