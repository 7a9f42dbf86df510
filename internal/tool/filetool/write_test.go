package filetool_test

import (
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/harness/harness/budgets"
)

func TestWriteCreatesFoldersAndSyncsEach(t *testing.T) {
	a := newAgent(t, nil)
	resp := a.ok(write("a/b/f", "x"))
	if !slices.Equal(resp.Written, []string{"a", "a/b", "a/b/f"}) || resp.Work[budgets.Syncs] != 4 {
		t.Errorf("wrote %q with %d syncs", resp.Written, resp.Work[budgets.Syncs])
	}
	if resp := a.ok(write("a/b/f", "")); !slices.Equal(resp.Written, []string{"a/b/f"}) || resp.Work[budgets.Syncs] != 2 {
		t.Errorf("rewrote %q with %d syncs", resp.Written, resp.Work[budgets.Syncs])
	}
	a.holds("a/b/f", "")
	a.says(ls("a/b"), "f\n")
}

func TestAChangeIsAtomicAndKeepsModeAndLinks(t *testing.T) {
	a := newAgent(t, map[string]string{"dir/script": "old"})
	must(t, os.Chmod(a.abs("dir/script"), 0o751))
	a.link("relative", "dir/script")
	a.link("absolute", a.abs("relative"))
	a.link("dangling", "dir/new")
	reader, err := os.Open(a.abs("dir/script"))
	must(t, err)
	defer reader.Close()

	a.ok(read("relative"))
	a.ok(write("absolute", "new"))
	a.ok(edit("relative", "new", "newer"))
	a.ok(write("dangling", "made"))

	a.holds("dir/script", "newer")
	a.holds("dir/new", "made")
	a.says(ls("."), "absolute@\ndangling@\ndir/\nrelative@\n")
	info, err := os.Stat(a.abs("dir/script"))
	must(t, err)
	if info.Mode() != fs.FileMode(0o751) {
		t.Errorf("the mode is %v", info.Mode())
	}
	if seen, _ := io.ReadAll(reader); string(seen) != "old" {
		t.Errorf("an open reader saw %q", seen)
	}
}

func TestOverwritingNeedsTheCurrentVersion(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "one", "empty": ""})
	a.refused(write("f", "blind"), "read it first")
	a.ok(write("empty", "nothing was there to lose"))
	a.ok(cat("f"))
	a.put("f", "two")
	a.refused(write("f", "stale"), "changed since you read it")
	a.holds("f", "two")
	a.ok(lines("f", 1, 1))
	a.ok(write("f", "three"))
	a.ok(edit("f", "three", "four"))
	a.ok(edit("f", "four", "five"))
	a.ok(write("f", "six"))
	a.holds("f", "six")
	must(t, os.Remove(a.abs("f")))
	a.says(write("f", "seven"), "Created f (5 bytes).")
}

func TestNoAliasDodgesTheVersion(t *testing.T) {
	a := newAgent(t, map[string]string{"d/f": "one"})
	a.project = "/the/project"
	a.link("link", "d/f")
	a.link("folder", "d")
	a.ok(read("d/f"))
	a.put("d/f", "the user's")
	for _, path := range []string{"./d//f", "d/../d/f", "link", "folder/f", a.abs("d/f"), "/the/project/d/f"} {
		a.refused(write(path, "stale"), "changed since you read it")
	}
	must(t, os.Link(a.abs("d/f"), a.abs("hard")))
	a.refused(write("hard", "stale"), "read it first")
	a.holds("d/f", "the user's")
}

func TestAnEditDoesNotVouchForUnseenChanges(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "one\n", "unread": "one\n"})
	a.ok(read("f"))
	a.put("f", "one\nthe user's\n")
	a.says(edit("f", "one", "two"), "Edited f: 1 replacement, at line 1. The file has other changes that you have not read; they were kept.")
	a.refused(write("f", "two\n"), "changed since you read it")
	a.holds("f", "two\nthe user's\n")
	a.ok(edit("unread", "one", "two"))
	a.refused(write("unread", "three"), "read it first")
}

func TestAFileThatIsNotUTF8TakesNoOtherText(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "caf\xE9 noir\n"})
	a.ok(read("f"))
	a.refused(write("f", "caf\uFFFD au lait\n"), "not UTF-8")
	a.refused(edit("f", "noir", "crème"), "not UTF-8")
	a.refused(edit("f", "caf\uFFFD", "tea"), "search for ASCII text only")
	a.holds("f", "caf\xE9 noir\n")
}

func TestAWriteDoesNothingThatTheModelWouldNotExpect(t *testing.T) {
	a := newAgent(t, map[string]string{"locked": "a", "marked": "\uFEFFa", "$id/route": "x x\nx"})
	must(t, os.Chmod(a.abs("locked"), 0o444))
	a.ok(read("locked"))
	a.refused(write("locked", "b"), "marked read-only")
	a.refused(edit("locked", "a", "b"), "marked read-only")
	a.holds("locked", "a")

	a.refused(write("$TMPDIR/notes", "x"), "variables are not expanded")
	a.refused(write("${HOME}/notes", "x"), "variables are not expanded")
	a.ok(write("./$TMPDIR/notes", "x"))
	a.refused(edit("$id/route", "x", "y"), "(lines 1, 2)")

	a.ok(read("marked"))
	a.says(write("marked", "b"), "Replaced marked (4 bytes). Its byte order mark was kept.")
}
