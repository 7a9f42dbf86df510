package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// A child named "child" puts changed into some files. These trials time the ways to bring that home.
const (
	child   = "child"
	changed = "Changed by the child."
	bigFile = "big.txt"
)

// writeBigFile writes numbered lines of 50 bytes, and returns the last and its number.
func (s *scene) writeBigFile(bytes int) (last string, lines int) {
	var text strings.Builder
	for ; text.Len() < bytes; text.WriteString(last + "\n") {
		lines++
		last = fmt.Sprintf("This is line %09d of a file with many lines.", lines)
	}
	check(s.Write(bigFile, text.String()))
	return last, lines
}

// changeBigFile adds a first line.
var changeBigFile = calling(rig.Bash(fmt.Sprintf("sed -i '1i %s' %s", changed, bigFile)))

func tryLargeFile(s *scene, bytes int, note note) {
	last, lines := s.writeBigFile(bytes)
	p := s.drive(changeBigFile)
	note("`read` of the last line", p.call(last, modeltest.NewCall("read", struct {
		Path   string `json:"path"`
		Offset int    `json:"offset"`
	}{bigFile, lines})))
	note("a child that rewrites it", p.call(finished, s.harness().delegate(child)...))
	s.tryMerges(p, bigFile, note)
	if took, req := p.try(rig.Edit(bigFile, last, "Edited.")); req.Latest()[0].Failed {
		holds(req.Latest()[0].Text, "peak_bytes")
		note("`edit`, which refuses it", took)
	}
	p.finish()
}

// tryEditableFile stays under the 32 MiB that `edit` and a merge of lines take.
func tryEditableFile(s *scene, bytes int, note note) {
	last, _ := s.writeBigFile(bytes)
	p := s.drive(changeBigFile)
	p.call(finished, s.harness().delegate(child)...)
	note("`edit`", p.call("", rig.Edit(bigFile, last, "Edited.")))
	note("`diff`", s.cli("+"+changed, "diff", child))
	note("`merge` with both sides changed", s.cli("", "merge", child))
	holds(s.Read(bigFile), changed, "Edited.")
	p.finish()
}

func tryManyFiles(s *scene, n int, note note) {
	s.fill("many", n)
	check(s.Commit())
	change, lastFile := fmt.Sprintf(`for f in many/*/*; do echo %s >>"$f"; done`, changed), fileName("many", n-1)
	p := s.drive(calling(rig.Bash(change)))
	p.call(finished, s.harness().delegate(child)...)

	note("`diff`", s.cli(lastFile, "diff", child))
	note("`fs diff`", p.call(changed, rig.FS("diff agents/"+child)))
	note("MCP `diff`", s.connectMCP().call(changed, "diff", map[string]string{"agent": child}))
	ui, _ := s.openUI(child)
	ui.enter("to "+child, "/follow "+child)
	note("UI, `/diff`", ui.enter("+"+changed, "/diff"))
	note("`exec`", s.cli(changed, "exec", child, "--", "cat", lastFile))
	note("`merge --branch`", s.cli("", "merge", child, "--branch", "work"))
	printed(s.Shell("git show work:"+lastFile), changed)
	s.tryMerges(p, lastFile, note)

	p.call(finished, s.harness().delegate("other")...)
	note("`discard`", s.cli("", "discard", "other"))
	p.call("", rig.Bash(`for f in many/*/*; do echo Changed by the root. >>"$f"; done`))
	note("`sync`", s.cli("", "sync", child))
	s.cli("Changed by the root.", "exec", child, "--", "cat", lastFile)
	p.finish()
	note("`undo`", s.cli("", "undo"))
	require(!strings.Contains(s.Read(lastFile), "Changed by the root."), "undo left the root's change")
	note("`gc --all`", s.cli("", "gc", "--all"))
}

// tryMerges merges the child through each interface. It takes back every merge
// but the last, and looks at one of the changed files each time.
func (s *scene) tryMerges(p puppet, file string, note note) {
	expect := func(merged bool) {
		require(strings.Contains(s.Read(file), changed) == merged, "%s should hold the child's change: %v", file, merged)
	}
	undo := func() time.Duration {
		expect(true)
		took := s.cli("", "merge", "--undo", child)
		expect(false)
		return took
	}
	note("`merge`", s.cli("", "merge", child))
	note("`merge --undo`", undo())
	note("MCP `merge`", s.connectMCP().call("", "merge", map[string]string{"agent": child}))
	undo()
	ui, _ := s.openUI(child)
	ui.enter("to "+child, "/follow "+child)
	note("UI, `/merge`", ui.enter("Merged", "/merge"))
	undo()
	note("`fs merge`", p.call("", rig.FS("merge agents/"+child)))
	expect(true)
}
