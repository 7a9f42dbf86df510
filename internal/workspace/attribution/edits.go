package attribution

import (
	"os"
	"time"

	"github.com/harness/harness/internal/workspace/merge"
)

// SharedEdits is the list in which a project's runs record their writes, edits
// and merges, so that a command of one is not taken for the author of another's.
type SharedEdits struct {
	Path string
	Run  string // the run that uses it
}

type edit struct {
	Run   merge.Path   `json:"run"`
	Start int64        `json:"start"`
	End   int64        `json:"end"`
	Paths []merge.Path `json:"paths"`
}

// maxEditsSize is the size past which the list is emptied. Only its recent lines are read.
const maxEditsSize = 256 << 10

// Record adds that the run changed paths between start and now. A failure costs
// only precision, so it is not reported.
func (s SharedEdits) Record(start time.Time, paths []merge.Path) {
	if len(paths) == 0 {
		return
	}
	file, err := os.OpenFile(s.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxEditsSize {
		_ = file.Truncate(0)
	}
	_ = appendLine(file, edit{merge.Path(s.Run), start.UnixNano(), time.Now().UnixNano(), paths})
}

// FindOverlapping returns the paths that other runs changed while one of the
// commands in e was running.
func (s SharedEdits) FindOverlapping(e *Evidence) map[string]bool {
	found := map[string]bool{}
	if !e.OverlapsCommand(0, stillRunning) {
		return found
	}
	for _, line := range readLines[edit](s.Path) {
		if string(line.Run) != s.Run && e.OverlapsCommand(line.Start, line.End) {
			for _, path := range line.Paths {
				found[string(path)] = true
			}
		}
	}
	return found
}
