package volume

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
	"uuid"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

// ControlID is the request that carries out the file controls/NAME of an agent.
func ControlID(agent core.AgentID, name string) core.RequestID {
	return core.RequestID("control/" + string(agent) + "/" + name)
}

// PutControl durably leaves a control for the owner, present or future. name
// must come from [wire.NewID], so that the file keeps it.
func PutControl(run home.Run, agent core.AgentID, name string, verb core.Verb) error {
	dir := filepath.Join(run.Agent(agent), ControlsDir)
	if err := disk.MkdirAll(disk.OS{}, dir); err != nil {
		return err
	}
	return disk.Replace(disk.OS{}, filepath.Join(dir, name), FormatControl(Control(verb)))
}

// Controls lists the controls of agents, oldest first.
//
// A file's name is its request id, and the journal accepts an id once. So each
// file that has content is first renamed to NAME.ID with a unique ID. Its writer
// can then reuse NAME at any time, and a file that a crash left is still
// recorded once. Drop.Name is the writer's NAME, and Drop.Path the renamed file.
func (in Intake) Controls(agents ...core.AgentID) []Drop {
	var drops []Drop
	for _, agent := range agents {
		dir := filepath.Join(in.Run.Agent(agent), ControlsDir)
		claimControl(filepath.Join(in.Run.Agent(agent), ControlFile), dir, wire.NewID())
		for _, d := range in.list(IsControl, agent, ControlsDir, isTemporaryControl) {
			switch name, id, found := strings.CutLast(d.Name, "."); {
			case found && isRequestID(id):
				d.Name = name
			case isRequestID(d.Name) || !utf8.ValidString(d.Name):
			default:
				// 50 code points and an id fit in the 255 bytes of a file name.
				d.Path = claimControl(d.Path, dir, fmt.Sprintf("%.50s.%s", d.Name, wire.NewID()))
			}
			drops = append(drops, d)
		}
	}
	return oldestFirst(drops)
}

// claimControl moves the file at path to dir/name unless it is absent or empty,
// and returns its path afterwards. The rename is synced: if a power loss undid
// it after the control was recorded, the control would be recorded again.
func claimControl(path, dir, name string) string {
	if info, err := os.Lstat(path); err != nil || info.Size() == 0 {
		return path
	}
	claimed := filepath.Join(dir, name)
	_ = os.Mkdir(dir, 0o700) // the rename fails if it is still missing
	if os.Rename(path, claimed) != nil {
		return path
	}
	_ = disk.OS{}.SyncDir(dir) // a failing disk must not delay a Stop
	return claimed
}

func isTemporaryControl(name string) bool {
	_, stemErr := ParseMessageName(name + ".md")
	_, nameErr := ParseMessageName(name)
	return errors.Is(stemErr, ErrScratch) || errors.Is(nameErr, ErrScratch)
}

// isRequestID reports whether text has the form that [wire.NewID] gives: a version 7 UUID.
func isRequestID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && id[6]>>4 == 7
}
