package conform

import (
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func files() []scenario {
	return []scenario{
		{"merge-keeps-users-edits", merge},
		{"merge-conflict", conflict},
		{"diff-and-discard", discard},
		{"undo-keeps-later-edits", undo},
	}
}

// edited gives the project a file, and a settled child that has run a command on it.
func edited(s *stage.Stage, command string) {
	s.Must(s.Write("f", "1\n2\n3\n4\n5\n"))
	s.Script(stage.Script{"a": {rig.Calls(rig.Bash(command))}})
	spawn(s, "a")
	s.Exits(0, "wait", "a")
	s.Equal("the file before any merge", s.Read("f"), "1\n2\n3\n4\n5\n")
}

const editFirstLine = `printf 'child\n2\n3\n4\n5\n' > f`

func merge(s *stage.Stage) {
	edited(s, editFirstLine+"; echo new > added")
	s.Must(s.Write("f", "1\n2\n3\n4\nuser\n"))
	for range 2 {
		s.Exits(0, "merge", "a")
		s.Equal("the merged files", s.Read("f")+s.Read("added"), "child\n2\n3\n4\nuser\nnew\n")
	}
	s.Exits(0, "merge", "--undo", "a")
	s.Equal("the files after --undo", s.Read("f")+s.Read("added"), "1\n2\n3\n4\nuser\n")
}

func conflict(s *stage.Stage) {
	edited(s, editFirstLine+"; echo new > added")
	s.Must(s.Write("f", "user\n2\n3\n4\n5\n"))
	s.Exits(5, "merge", "a")
	s.Equal("the files after a conflict", s.Read("f")+s.Read("added"), "user\n2\n3\n4\n5\n")
	s.Run("merge", "--markers", "a")
	s.Has(s.Read("f"), "<<<<<<<", "user", "=======", "child", ">>>>>>>")
}

func discard(s *stage.Stage) {
	edited(s, editFirstLine)
	patch := s.Exits(0, "diff", "a").Stdout
	s.Exits(0, "discard", "a")
	s.Run("merge", "a")
	s.Equal("the file after a discard", s.Read("f"), "1\n2\n3\n4\n5\n")
	s.Must(os.WriteFile(filepath.Join(s.Dir, "patch"), []byte(patch), 0o600))
	s.Sh("git apply ../patch")
	s.Equal("the patched file", s.Read("f"), "child\n2\n3\n4\n5\n")
}

func undo(s *stage.Stage) {
	s.Must(s.Write("precious", "mine\n"))
	s.Script(stage.Script{"root": {rig.Calls(rig.Bash("rm precious; echo junk > junk"))}})
	s.Exits(0, run()...)
	s.Equal("what the turn left", s.Read("precious")+s.Read("junk"), "junk\n")
	s.Must(s.Write("later", "later\n"))
	s.Exits(0, "undo")
	s.Equal("what undo left", s.Read("precious")+s.Read("junk")+s.Read("later"), "mine\nlater\n")
}
