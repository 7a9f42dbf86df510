package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func TestAProjectsOwnVolumesDirectoryIsReadAndEdited(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		s.Must(s.Write(".volumes/db/init.sql", "old\n"))
		s.Script(stage.Script{"root": {rig.Calls(
			rig.FS("ls .volumes"), rig.FS("cat .volumes/db/init.sql"), rig.Edit(".volumes/db/init.sql", "old", "new"), rig.FS("ls .volumes/agents"),
		)}})
		s.Exits(0, "run", "Work.")
		callGives(s, "root", 0, false, "agents/\noutput/\ndb/\n")
		callGives(s, "root", 1, false, "old")
		callGives(s, "root", 3, false, "(empty)")
		s.Equal("init.sql", s.Read(".volumes/db/init.sql"), "new\n")
	})
}

// A user namespace maps only the user's primary group, so a new file cannot be given this one.
func TestAnEditKeepsAGroupThatTheSandboxCannotSet(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file an arbitrary group")
	}
	behaves(t, func(s *stage.Stage) {
		const groupID = 4321
		path := filepath.Join(s.Project, "f")
		s.Must(s.Write("f", "a long line\n"))
		s.Must(os.Chown(path, -1, groupID))
		s.Script(stage.Script{"root": {rig.Calls(rig.Edit("f", "a long", "a"), rig.FS("ls ."))}})
		s.Exits(0, "run", "Work.")
		info, err := os.Stat(path)
		s.Must(err)
		s.Equal("the group", info.Sys().(*syscall.Stat_t).Gid, groupID)
		s.Equal("the content", s.Read("f"), "a line\n")
		s.Equal("the listing", s.Result("root", 1).Text, "f\n")
	})
}
